defmodule Taskweft.Runner.Writing do
  @moduledoc false
  # Writes from outside, and which of them are news.
  #
  # Sensors write the same keys in every frame, so the runner remembers the last value of each variable
  # that no action writes. The same value again changes nothing. Nor does a value of the same shape, if
  # nothing reads the variable, or if it is only compared with numbers and has crossed none of them. Such
  # a value is sure to fit, and is just held here until someone asks for it.

  alias Taskweft.{Error, Value}
  alias Taskweft.Runner.{Board, Sketch, State}

  @type written :: {:ok, State.t()} | {:error, Error.t()}

  @spec merge(State.t(), term()) :: written()
  def merge(runner, %_{} = struct), do: merge(runner, Value.plain(struct))

  def merge(runner, %{} = state) do
    case absorb(runner.sensors, state) do
      {sensors, []} ->
        {:ok, %{runner | sensors: sensors, revision: runner.revision + 1}}

      {sensors, rest} ->
        write(%{runner | sensors: sensors}, :merge, [:maps.from_list(rest)], rest, rest)
    end
  end

  def merge(runner, other) do
    if Keyword.keyword?(other),
      do: merge(runner, Map.new(other)),
      else: write(runner, :merge, [other], [], [])
  end

  @doc "Sets a key to the value in the list or, with none, clears it."
  @spec put(State.t(), term(), [term()]) :: written()
  def put(runner, pointer, value) do
    entries = :maps.to_list(as_merge(pointer, value) || %{})
    write(runner, :put, [pointer, value], [{elem(variable(pointer), 0), nil}], entries)
  end

  @doc "The same write as a map, if there is one."
  @spec as_merge(term(), [term()]) :: map() | nil
  def as_merge(_pointer, [[{_key, _value} | _keywords]]), do: nil

  def as_merge(pointer, [value]) when not is_map(value),
    do: with({name, true} <- variable(pointer), do: %{name => value}, else: (_part -> nil))

  def as_merge(_pointer, _object_or_none), do: nil

  defp variable("/" <> path) do
    [name | keys] = :binary.split(path, "/")

    {if(String.contains?(name, "~"),
       do: name |> String.replace("~1", "/") |> String.replace("~0", "~"),
       else: name
     ), keys == []}
  end

  defp variable(_other), do: {nil, false}

  @doc "Takes in the entries that need no more than that, and gives the others."
  @spec absorb(map(), map()) :: {map(), [{term(), term()}]}
  def absorb(sensors, state), do: absorb(:maps.to_list(state), sensors, [])

  defp absorb([], sensors, rest), do: {sensors, rest}

  defp absorb([{key, value} = entry | entries], sensors, rest) do
    case sensors do
      %{^key => {_name, _thresholds, ^value}} ->
        absorb(entries, sensors, rest)

      %{^key => {name, thresholds, last}} when thresholds != nil ->
        if alike?(last, value) and same_side?(thresholds, last, value),
          do: absorb(entries, %{sensors | key => {name, thresholds, value}}, rest),
          else: absorb(entries, sensors, [entry | rest])

      _other ->
        absorb(entries, sensors, [entry | rest])
    end
  end

  defp same_side?([], _last, _value), do: true

  defp same_side?([threshold | others], last, value),
    do:
      is_number(value) and
        ((last < threshold and value < threshold) or (last > threshold and value > threshold)) and
        same_side?(others, last, value)

  defp alike?(last, value) when is_float(last), do: is_float(value)
  defp alike?([last | lasts], [value | values]), do: alike?(last, value) and alike?(lasts, values)

  defp alike?(last, value) when is_integer(last),
    do: is_integer(value) and abs(value) < 0x7FFFFFFFFFFFFFF

  defp alike?(last, value) when is_boolean(last), do: is_boolean(value)

  defp alike?(last, value) when is_binary(last),
    do: is_binary(value) and byte_size(value) <= 256 and String.valid?(value)

  defp alike?(%{} = last, %{} = value)
       when map_size(last) == map_size(value) and not is_struct(last),
       do:
         Enum.all?(:maps.to_list(last), fn {key, last} ->
           is_map_key(value, key) and alike?(last, value[key])
         end)

  defp alike?(last, value), do: last === value

  defp write(runner, operation, args, touched, entries) do
    names = for {key, _value} <- touched, do: name(key)
    {stale, sensors} = Enum.split_with(runner.sensors, &(elem(elem(&1, 1), 0) in names))

    # A value that is replaced whole need not reach the blackboard first.
    stale =
      Enum.reject(stale, fn {key, {_name, _thresholds, value}} ->
        not is_map(value) and
          match?({_key, new} when not is_map(new), List.keyfind(entries, key, 0))
      end)

    with {:ok, flushed} <- flush(Sketch.catch_up(runner), stale),
         {:ok, written, news} <- Board.change(flushed, [operation], args) do
      sensors = Map.new(sensors ++ Enum.flat_map(entries, &remember(&1, runner.setup.usage)))
      {:ok, hear(%{written | sensors: sensors, revision: runner.revision + 1}, news)}
    end
  end

  defp name(key) when is_atom(key) or is_integer(key), do: to_string(key)
  defp name(key), do: key

  # A large map is a table that is being filled, and no sensor. What a struct stands for is not known here.
  defp remember({_key, value}, _usage) when map_size(value) > 16 or is_struct(value), do: []

  defp remember({key, value}, usage) do
    name = name(key)

    case usage do
      %{^name => {thresholds, true, is_int}} ->
        [{key, {name, if(is_integer(value) or not is_int, do: thresholds), value}}]

      _written_by_actions ->
        []
    end
  end

  @doc "Brings the blackboard up to date."
  @spec flush(State.t()) :: State.t()
  def flush(runner),
    do: %{Error.unwrap!(flush(Sketch.catch_up(runner), runner.sensors)) | sensors: %{}}

  defp flush(runner, sensors) do
    case for({key, {_name, thresholds, value}} <- sensors, thresholds != nil, do: {key, value}) do
      [] ->
        {:ok, runner}

      held ->
        with {:ok, written, _news} <- Board.change(runner, [:merge], [Map.new(held)]),
             do: {:ok, %{written | revision: runner.revision}}
    end
  end

  @doc "Reads the blackboard."
  @spec get(State.t(), String.t()) :: term()
  def get(runner, pointer) do
    {name, _is_whole} = variable(pointer)
    held = Enum.filter(runner.sensors, &match?({_key, {^name, _thresholds, _value}}, &1))

    runner =
      if match?(%{^name => {_thresholds, true, _is_int}}, runner.setup.usage),
        do: runner,
        else: Sketch.settle(runner)

    runner |> flush(held) |> Error.unwrap!() |> Board.read(:get, [pointer])
  end

  @doc "Takes note of the changes to variables that are read."
  @spec hear(State.t(), [{String.t(), integer(), iodata()}]) :: State.t()
  def hear(%{status: :done} = runner, _changes), do: runner

  def hear(runner, changes) do
    for {name, key, reversal} <- changes,
        not match?(%{^name => {[], _, _}}, runner.setup.usage),
        reduce: runner do
      %{plan: nil, search: nil} = runner ->
        State.want(runner, :world_changed)

      runner ->
        news = Map.put_new(runner.news, key, {runner.revision, reversal})
        # A job that was to give up may be saved by a step that was still running.
        status = with {:failed, _error} <- runner.status, do: :running
        State.want(%{runner | news: news, status: status}, :world_changed)
    end
  end
end
