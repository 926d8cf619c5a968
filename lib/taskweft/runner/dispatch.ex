defmodule Taskweft.Runner.Dispatch do
  @moduledoc false
  # Says which steps of a plan may start. Steps are known by their places in it.
  #
  # A sequence is a tuple: the next place, the number of steps, and `:busy` or the time from which that
  # step may start. Any other plan comes with a graph, whose first nodes are the steps. A node is passed
  # once enough of those before it are; a step is then ready, and starts when its resources are free.

  defstruct [
    :nodes,
    :count,
    :left,
    :free,
    # What the times of the nodes count from; nil if they are not to be waited for.
    :epoch,
    needs: %{},
    taken: MapSet.new(),
    ready: :gb_sets.new(),
    # For each pool, the ready steps that found too little of it.
    queues: %{},
    timers: :gb_sets.new(),
    is_paused: false
  ]

  @type place :: non_neg_integer()
  @type t :: {place(), non_neg_integer(), :busy | integer()} | %__MODULE__{}

  @doc "The first `running` steps have started."
  @spec new({[tuple()], [integer()]} | nil, non_neg_integer(), non_neg_integer(), integer() | nil) ::
          t()
  def new(nil, count, running, _epoch), do: {0, count, if(running > 0, do: :busy, else: 0)}

  def new({nodes, free}, count, running, epoch) do
    free = Map.new(Enum.with_index(free, &{&2, &1}))

    graph = %__MODULE__{
      nodes: List.to_tuple(nodes),
      count: count,
      left: count,
      free: free,
      epoch: epoch
    }

    for {node, number} <- Enum.with_index(nodes),
        number >= running and elem(node, 0) == 0,
        reduce: graph do
      graph -> reach(graph, number)
    end
  end

  @doc "Gives a step that may start now, or nil, and takes its resources."
  @spec take(t(), integer()) :: {place() | nil, t()}
  def take({next, count, from}, now) when next < count and is_integer(from) and from <= now,
    do: {next, {next, count, :busy}}

  def take({_next, _count, _from} = sequence, _now), do: {nil, sequence}

  def take(graph, now) do
    cond do
      not :gb_sets.is_empty(graph.timers) and elem(:gb_sets.smallest(graph.timers), 0) <= now ->
        {{_time, number}, timers} = :gb_sets.take_smallest(graph.timers)
        graph = %{graph | timers: timers}
        take(if(number < graph.count, do: reach(graph, number), else: pass(graph, number)), now)

      graph.is_paused or :gb_sets.is_empty(graph.ready) ->
        {nil, graph}

      true ->
        {number, ready} = :gb_sets.take_smallest(graph.ready)
        with {nil, graph} <- claim(%{graph | ready: ready}, number), do: take(graph, now)
    end
  end

  defp claim(graph, place) do
    takes = Enum.reject(elem(elem(graph.nodes, place), 2), &(elem(&1, 0) in graph.taken))

    case Enum.find(takes, fn {_claim, pool, amount} -> graph.free[pool] < amount end) do
      {_claim, pool, _amount} ->
        queues =
          Map.update(graph.queues, pool, :gb_sets.singleton(place), &:gb_sets.add(place, &1))

        # It may have been woken for another pool, whose queue must then move on.
        {nil, Enum.reduce(takes, %{graph | queues: queues}, &wake(&2, elem(&1, 1)))}

      nil ->
        graph =
          for {claim, pool, amount} <- takes, reduce: graph do
            graph ->
              wake(
                %{
                  graph
                  | free: %{graph.free | pool => graph.free[pool] - amount},
                    taken: MapSet.put(graph.taken, claim)
                },
                pool
              )
          end

        {place, graph}
    end
  end

  # Makes the first step that waits for a pool, and could have it now, ready again.
  defp wake(graph, pool) do
    with %{^pool => free} when free > 0 <- graph.free,
         %{^pool => queue} <- graph.queues,
         place when place != nil <- first_to_fit(:gb_sets.iterator(queue), graph, pool) do
      %{
        graph
        | queues: %{graph.queues | pool => :gb_sets.delete(place, queue)},
          ready: :gb_sets.add(place, graph.ready)
      }
    else
      _none -> graph
    end
  end

  defp first_to_fit(queue, graph, pool) do
    case :gb_sets.next(queue) do
      {place, rest} ->
        lacks? = fn {claim, own, amount} ->
          own == pool and amount > graph.free[pool] and claim not in graph.taken
        end

        if Enum.any?(elem(elem(graph.nodes, place), 2), lacks?),
          do: first_to_fit(rest, graph, pool),
          else: place

      :none ->
        nil
    end
  end

  @doc "Lets a step that was taken start again from some time. It keeps its resources."
  @spec put_back(t() | nil, place(), integer()) :: t() | nil
  def put_back(nil, _place, _time), do: nil
  def put_back({next, count, _busy}, _place, time), do: {next, count, time}

  def put_back(graph, place, time),
    do: %{graph | timers: :gb_sets.add({time, place}, graph.timers)}

  @spec finish(t() | nil, place()) :: t() | nil
  def finish(nil, _place), do: nil
  def finish({next, count, _busy}, _place), do: {next + 1, count, 0}
  def finish(graph, place), do: pass(%{graph | left: graph.left - 1}, place)

  defp reach(graph, number) when number < graph.count,
    do: %{graph | ready: :gb_sets.add(number, graph.ready)}

  defp reach(graph, number) do
    time = graph.epoch && elem(elem(graph.nodes, number), 4)
    if time, do: put_back(graph, number, graph.epoch + time), else: pass(graph, number)
  end

  defp pass(graph, number) do
    {_needs, next, _takes, frees, _time, is_pause} = elem(graph.nodes, number)

    graph =
      for {pool, amount} <- frees, reduce: %{graph | is_paused: graph.is_paused or is_pause} do
        graph -> wake(%{graph | free: %{graph.free | pool => graph.free[pool] + amount}}, pool)
      end

    for number <- next, reduce: graph do
      graph ->
        needs = needs(graph, number) - 1
        graph = %{graph | needs: Map.put(graph.needs, number, needs)}
        if needs == 0, do: reach(graph, number), else: graph
    end
  end

  defp needs(graph, number), do: Map.get(graph.needs, number, elem(elem(graph.nodes, number), 0))

  @doc "Whether all that a step waits for has ended."
  @spec reached?(t() | nil, place()) :: boolean()
  def reached?(nil, _place), do: false
  def reached?({next, _count, _from}, place), do: place == next
  def reached?(graph, place), do: needs(graph, place) <= 0

  @doc "`:over` once every step has finished, and `:paused` once a deferred task is reached."
  @spec stage(t()) :: :over | :paused | :under_way
  def stage({count, count, _from}), do: :over
  def stage(%{is_paused: true}), do: :paused
  def stage(%{left: 0}), do: :over
  def stage(_dispatch), do: :under_way

  @doc "The next time at which a step may start without another having ended."
  @spec alarm(t() | nil) :: integer() | nil
  def alarm(nil), do: nil
  def alarm({_next, _count, from}), do: if(from != :busy, do: from)

  def alarm(graph) do
    cond do
      not :gb_sets.is_empty(graph.ready) -> 0
      not :gb_sets.is_empty(graph.timers) -> elem(:gb_sets.smallest(graph.timers), 0)
      true -> nil
    end
  end
end
