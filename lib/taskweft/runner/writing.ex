defmodule Taskweft.Runner.Writing do
  @moduledoc false
  # Writes from outside, and which of them are news.
  #
  # Sensors write the same keys in every frame, so the runner remembers the last value of each variable
  # that no action writes. The same value again changes nothing. And if nothing reads the variable, a
  # value of the same shape is sure to fit, and is only held here until someone asks for it.

  alias Taskweft.Error
  alias Taskweft.Runner.{Board, State}

  @type written :: {:ok, State.t()} | {:error, Error.t()}

  @spec merge(State.t(), term()) :: written()
  def merge(runner, %{} = state) do
    case absorb(:maps.to_list(state), runner.sensors, []) do
      {sensors, []} ->
        {:ok, %{runner | sensors: sensors, revision: runner.revision + 1}}

      {sensors, rest} ->
        write(%{runner | sensors: sensors}, :merge, [:maps.from_list(rest)], rest, rest)
    end
  end

  def merge(runner, other), do: write(runner, :merge, [other], [], [])

  @doc "Sets a key to the value in the list or, with none, clears it."
  @spec put(State.t(), term(), [term()]) :: written()
  def put(runner, pointer, value) do
    {name, is_whole} = variable(pointer)
    entries = for value <- value, is_whole and not is_map(value), do: {name, value}

    case absorb(entries, runner.sensors, []) do
      {sensors, []} when entries != [] ->
        {:ok, %{runner | sensors: sensors, revision: runner.revision + 1}}

      _unknown ->
        write(runner, :put, [pointer, value], [{name, nil}], entries)
    end
  end

  defp variable("/" <> path) do
    [name | keys] = :binary.split(path, "/")

    {if(String.contains?(name, "~"),
       do: name |> String.replace("~1", "/") |> String.replace("~0", "~"),
       else: name
     ), keys == []}
  end

  defp variable(_other), do: {nil, false}

  defp absorb([], sensors, rest), do: {sensors, rest}

  defp absorb([{key, value} = entry | entries], sensors, rest) do
    case sensors do
      %{^key => {_name, _is_held, ^value}} ->
        absorb(entries, sensors, rest)

      %{^key => {name, true, last}} ->
        if alike?(last, value),
          do: absorb(entries, %{sensors | key => {name, true, value}}, rest),
          else: absorb(entries, sensors, [entry | rest])

      _other ->
        absorb(entries, sensors, [entry | rest])
    end
  end

  defp alike?(last, value) when is_float(last), do: is_float(value)
  defp alike?([last | lasts], [value | values]), do: alike?(last, value) and alike?(lasts, values)

  defp alike?(last, value) when is_integer(last),
    do: is_integer(value) and abs(value) < 0x7FFFFFFFFFFFFFF

  defp alike?(last, value) when is_boolean(last), do: is_boolean(value)

  defp alike?(last, value) when is_binary(last),
    do: is_binary(value) and byte_size(value) <= 256 and String.valid?(value)

  defp alike?(%{} = last, %{} = value) when map_size(last) == map_size(value),
    do:
      Enum.all?(:maps.to_list(last), fn {key, last} ->
        is_map_key(value, key) and alike?(last, value[key])
      end)

  defp alike?(last, value), do: last === value

  defp write(runner, operation, args, touched, entries) do
    names = for {key, _value} <- touched, do: name(key)
    {stale, sensors} = Enum.split_with(runner.sensors, &(elem(elem(&1, 1), 0) in names))

    with {:ok, flushed} <- flush(runner, stale),
         {:ok, written, news} <- Board.change(flushed, [operation], args) do
      sensors = Map.new(sensors ++ Enum.flat_map(entries, &remember(&1, runner.setup.usage)))
      {:ok, hear(%{written | sensors: sensors, revision: runner.revision + 1}, news)}
    end
  end

  defp name(key) when is_atom(key) or is_integer(key), do: to_string(key)
  defp name(key), do: key

  # A large map is a table that is being filled, and no sensor.
  defp remember({_key, value}, _usage) when map_size(value) > 16, do: []

  defp remember({key, value}, usage) do
    name = name(key)

    case usage do
      %{^name => {is_read, true, is_int}} ->
        [{key, {name, not is_read and (is_integer(value) or not is_int), value}}]

      _written_by_actions ->
        []
    end
  end

  @doc "Puts the values that are held here on the blackboard."
  @spec flush(State.t()) :: State.t()
  def flush(runner), do: %{Error.unwrap!(flush(runner, runner.sensors)) | sensors: %{}}

  defp flush(runner, sensors) do
    case for({key, {_name, true, value}} <- sensors, do: {key, value}) do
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
    held = Enum.filter(runner.sensors, &match?({_key, {^name, _is_held, _value}}, &1))
    runner |> flush(held) |> Error.unwrap!() |> Board.read(:get, [pointer])
  end

  @doc "Takes note of the changes to variables that are read."
  @spec hear(State.t(), [{String.t(), integer(), binary()}]) :: State.t()
  def hear(%{status: :done} = runner, _changes), do: runner

  def hear(runner, changes) do
    for {name, key, reversal} <- changes,
        not match?(%{^name => {false, _, _}}, runner.setup.usage),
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
