defmodule Taskweft.Workers do
  @moduledoc false
  # Several searches for the best plan at once, each in a linked process and in a way of its own.
  # Only the first can prove a plan the best, so only its result stops the others.

  alias Taskweft.{Error, Limits}

  @typedoc "A plan with the value of what is minimised, or nil if nothing is."
  @type rated :: {:ok, map(), number() | nil} | {:error, Error.t()}

  @doc "Reads the option. More searches than dirty schedulers would only wait for each other."
  @spec count(keyword()) :: pos_integer()
  def count(options) do
    case Keyword.get(options, :workers, 1) do
      1 ->
        1

      count when is_integer(count) and count > 1 ->
        min(count, :erlang.system_info(:dirty_cpu_schedulers_online))

      other ->
        raise ArgumentError, "workers must be a positive integer, got: #{inspect(other)}"
    end
  end

  @doc "The best that any finds. Of equal plans it is that of the first, so a race decides nothing."
  @spec best(pos_integer(), Limits.t(), (non_neg_integer(), Limits.t() -> rated())) ::
          {:ok, map()} | {:error, Error.t()}
  def best(1, limits, search), do: unrated(search.(0, limits))

  def best(count, limits, search) do
    count
    |> merge(&[search.(&1, share(limits, count))])
    |> Enum.reduce_while([], fn
      {0, result}, results ->
        if final?(result), do: {:halt, [{0, result}]}, else: {:cont, [{0, result} | results]}

      other, results ->
        {:cont, [other | results]}
    end)
    |> Enum.sort()
    |> Enum.map(&elem(&1, 1))
    |> choose()
  end

  defp unrated({:ok, plan, _value}), do: {:ok, plan}
  defp unrated(error), do: error

  defp final?({:ok, plan, _value}), do: plan.optimal != false
  defp final?({:error, error}), do: error.reason not in [:time_limit, :memory_limit]

  defp choose(results) do
    case for({:ok, plan, value} <- results, do: {plan, value}) do
      [] ->
        hd(results)

      found ->
        {plan, value} = Enum.min_by(found, &elem(&1, 1))
        plans = Enum.map(found, &elem(&1, 0))
        optimal? = Enum.any?(plans, & &1.optimal)
        bound = plans |> Enum.map(& &1.bound) |> Enum.max()
        {:ok, if(value, do: %{plan | bound: bound, optimal: optimal?}, else: plan)}
    end
  end

  @doc """
  Ever better plans from all of them. Each gives a stream of rated plans, which may end with an error,
  or with `:done` if no other has anything to add.
  """
  @spec better(pos_integer(), Limits.t(), (non_neg_integer(), Limits.t() -> Enumerable.t())) ::
          Enumerable.t()
  def better(count, limits, search) do
    events =
      if count == 1,
        do: Stream.map(search.(0, limits), &{0, &1}),
        else: merge(count, &search.(&1, share(limits, count)))

    Stream.transform(events, nil, fn
      {0, {:ok, plan, nil}}, least ->
        {[plan], least}

      {_worker, {:ok, plan, value}}, least
      when is_number(value) and (is_nil(least) or value < least) ->
        {[plan], value}

      {0, :done}, least ->
        {:halt, least}

      # As in `solve`, a limit only ends the search for a better plan.
      {0, {:error, error} = result}, least ->
        if final?(result) or is_nil(least), do: raise(error), else: {[], least}

      _other, least ->
        {[], least}
    end)
  end

  defp share(limits, count),
    do: Limits.from([memory_limit: div(Limits.get(limits, :memory_limit), count)], limits)

  # What the workers give, as it comes. Each waits until its last has been taken.
  defp merge(count, work), do: Stream.resource(fn -> start(count, work) end, &next/1, &stop/1)

  defp start(count, work) do
    {owner, tag} = {self(), make_ref()}

    # A link does not tell of an owner that ends normally, with its stream put down.
    run = fn worker ->
      monitor = Process.monitor(owner)

      for event <- work.(worker) do
        send(owner, {tag, self(), {worker, event}})

        receive do
          ^tag -> :ok
          {:DOWN, ^monitor, :process, _owner, _reason} -> exit(:shutdown)
        end
      end

      :ok
    end

    tasks = for worker <- 0..(count - 1), do: Task.async(fn -> run.(worker) end)
    {tag, Map.new(tasks, &{&1.ref, &1})}
  end

  defp next({_tag, tasks} = state) when tasks == %{}, do: {:halt, state}

  defp next({tag, tasks} = state) do
    receive do
      {^tag, worker, event} ->
        send(worker, tag)
        {[event], state}

      {ref, :ok} when is_map_key(tasks, ref) ->
        dismiss(tasks[ref])
        {[], {tag, Map.delete(tasks, ref)}}

      {:DOWN, ref, :process, _worker, reason} when is_map_key(tasks, ref) ->
        exit(reason)
    end
  end

  defp stop({tag, tasks}) do
    Enum.each(Map.values(tasks), &dismiss/1)
    flush(tag)
  end

  # An owner that traps exits may have heard of it already.
  defp dismiss(%Task{pid: pid} = task) do
    Task.shutdown(task, :brutal_kill)

    receive do
      {:EXIT, ^pid, _reason} -> :ok
    after
      0 -> :ok
    end
  end

  defp flush(tag) do
    receive do
      {^tag, _worker, _event} -> flush(tag)
    after
      0 -> :ok
    end
  end
end
