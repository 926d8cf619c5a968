defmodule Taskweft.Runner.State do
  @moduledoc false
  # What a runner holds, and the records that it keeps of itself.

  @stats Map.from_keys(
           ~w(plans preemptions mtr_discards plan_failures steps operator_failures recheck_failures decompositions)a,
           0
         )
  @traced 8

  defstruct [
    :setup,
    # The running step's operator, with the names that its action bound.
    :running,
    # The traversal record of the plan, while there is one.
    :record,
    # A paused search (or nil for one that must start again), its trigger, and its stage.
    :search,
    status: :planning,
    wanted: :start,
    writes: [],
    revision: 0,
    # The last plan whole, and its steps that are left.
    plan: [],
    steps: [],
    position: 0,
    finished: [],
    # The bytes that it takes to undo the finished steps.
    kept: 0,
    news: %{},
    # A step's conditions have failed, and no step has begun since.
    balked: false,
    # Ticks spent waiting for a share of the budget.
    waited: 0,
    # Ticks left before planning again, and the length of the next such wait.
    backoff: 0,
    next_backoff: 1,
    stats: @stats,
    trace: []
  ]

  @type t :: %__MODULE__{}

  @spec count(t(), atom(), non_neg_integer()) :: t()
  def count(%{stats: stats} = runner, name, more \\ 1),
    do: %{runner | stats: %{stats | name => Map.fetch!(stats, name) + more}}

  @spec notify(t(), term()) :: t()
  def notify(%{setup: %{notify: notify}} = runner, event) do
    if notify, do: notify.(event)
    runner
  end

  @spec trace(t(), term()) :: t()
  def trace(runner, event),
    do: notify(%{runner | trace: Enum.take([event | runner.trace], @traced)}, event)

  defimpl Inspect do
    def inspect(runner, options),
      do:
        Inspect.Algebra.concat([
          "#Taskweft.Runner<#{runner.status}, steps: ",
          Inspect.Algebra.to_doc(runner.steps, options),
          ">"
        ])
  end
end
