defmodule Taskweft.Runner.State do
  @moduledoc false
  # What a runner holds, and the records that it keeps of itself. All of it is plain data.

  require Record

  @stats Map.from_keys(
           ~w(plans preemptions mtr_discards plan_failures steps operator_failures recheck_failures decompositions)a,
           0
         )
  @traced 8
  @longest_wait 256

  # A step that has begun. Its times are the plan's, and `begun` and `ended` are the JSON of what it did.
  Record.defrecord(:step, [:place, :call, :id, :attempt, :start, :end, :begun, ended: ""])

  # What belongs to one plan and its repairs.
  @mission [
    plan: nil,
    # Nil while no step may start.
    dispatch: nil,
    # The steps that have finished since the last repair, and those before it; last first.
    finished: [],
    past: [],
    # The places of the steps that have failed or been aborted since then.
    stopped: [],
    # For each call: the time, the id and the number of each attempt that it waits to make.
    retries: %{},
    # For each call whose planned effect had not come about when it ended: that time, or nil once it is to
    # run again; and how often in a row it has run.
    hopes: %{},
    # The calls that have used their attempts and are not banned yet, each with why it failed.
    failed: %{},
    # For each set of keys that has been written since the last search: its turn, and how to take it back.
    news: %{},
    # The bytes that the finished steps hold.
    kept: 0
  ]

  defstruct @mission ++
              [
                :setup,
                :board,
                # A paused search, with what it began from.
                :search,
                # No search begins before this time.
                :wake,
                sensors: %{},
                revision: 0,
                status: :planning,
                # The reasons to plan, last first, and whether the plan has been tested since they came.
                wanted: [:start],
                is_checked: false,
                # The steps by their ids, each with when it began if that is measured; and their operators.
                running: %{},
                polls: [],
                # What a process that drives the runner is to do, last first.
                outbox: [],
                # Ticks, or milliseconds if it is driven; and what that was when the plan began.
                now: 0,
                epoch: 0,
                # Failures to plan in a row, and ticks spent waiting for a share of the budget.
                setbacks: 0,
                waited: 0,
                # The last id of a step, and the number that varies the seed.
                serial: 0,
                draws: 0,
                stats: @stats,
                trace: []
              ]

  @type t :: %__MODULE__{}
  @type step :: record(:step)

  @spec forget_plan(t()) :: t()
  def forget_plan(runner),
    do: %{
      Map.merge(runner, unquote(Macro.escape(Map.new(@mission))))
      | search: nil,
        draws: runner.draws + 1
    }

  @spec give_up(t(), Taskweft.Error.t()) :: t()
  def give_up(runner, error), do: %{runner | status: {:failed, error}, dispatch: nil, wanted: []}

  @doc "Asks for a search at the next tick. No step starts until the plan has been tested."
  @spec want(t(), atom()) :: t()
  def want(%{wanted: wanted} = runner, reason),
    do: %{
      runner
      | wanted: if(reason in wanted, do: wanted, else: [reason | wanted]),
        is_checked: false
    }

  @doc "As `want/2`, but a driven runner lets an interval pass, so that it cannot spin."
  @spec want_later(t(), atom()) :: t()
  def want_later(runner, reason),
    do: %{want(runner, reason) | wake: runner.now + (runner.setup.interval || 1)}

  @doc "The end of a wait of 2 to the power `doublings` ticks, and of at most #{@longest_wait}."
  @spec wait(t(), integer(), non_neg_integer()) :: integer()
  def wait(runner, from, doublings),
    do:
      from + 1 +
        (runner.setup.interval || 1) * min(Bitwise.bsl(1, min(doublings, 16)), @longest_wait)

  @doc "The milliseconds since the plan began. A runner that only has ticks stays at 0."
  @spec plan_time(t()) :: non_neg_integer()
  def plan_time(%{setup: %{interval: nil}}), do: 0
  def plan_time(runner), do: runner.now - runner.epoch

  @spec running(t()) :: [step()]
  def running(runner), do: for({_id, {step, _since}} <- Enum.sort(runner.running), do: step)

  @doc "The id of a step as its operator sees it."
  @spec label(t(), pos_integer()) :: String.t()
  def label(runner, id), do: "#{runner.setup.job}-#{id}"

  @spec count(t(), atom(), non_neg_integer()) :: t()
  def count(%{stats: stats} = runner, name, more \\ 1),
    do: %{runner | stats: %{stats | name => Map.fetch!(stats, name) + more}}

  @spec status(t()) :: :planning | :running | :waiting | :done
  def status(%{status: status}), do: with({:failed, _error} <- status, do: :done)

  @spec post(t(), tuple()) :: t()
  def post(runner, order), do: %{runner | outbox: [order | runner.outbox]}

  @spec notify(t(), term()) :: t()
  def notify(%{setup: %{interval: nil, notify: notify}} = runner, event) do
    if notify, do: notify.(event)
    runner
  end

  def notify(runner, event), do: post(runner, {:event, event})

  @doc "Has the driver, if there is one, tell its subscribers of a new plan."
  @spec report_progress(t()) :: t()
  def report_progress(%{setup: %{interval: nil}} = runner), do: runner
  def report_progress(runner), do: post(runner, {:progress, %{runner | outbox: []}})

  @spec trace(t(), term()) :: t()
  def trace(runner, event),
    do: notify(%{runner | trace: Enum.take([event | runner.trace], @traced)}, event)
end
