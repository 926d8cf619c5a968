defmodule Taskweft.Runner.Planning do
  @moduledoc false
  # When a runner plans, and how long it waits if it finds no plan. The planner decides what the plan is to be.

  import Taskweft.Runner.State, only: [step: 2]

  require Taskweft.Telemetry

  alias Taskweft.{Error, NIF, Predicates, Telemetry}
  alias Taskweft.Runner.{Adoption, Board, Sketch, State, Steps}

  @spec due?(State.t()) :: boolean()
  def due?(%{wanted: [], search: nil}), do: false
  def due?(%{status: {:failed, _error}}), do: false
  def due?(%{status: :waiting, is_checked: false}), do: true

  def due?(%{wake: wake, now: now, search: search}),
    do: search != nil or wake == nil or wake <= now

  @doc "Plans for at most `allowed` decomposition steps, and gives the number that it used."
  @spec run(State.t(), non_neg_integer()) :: {State.t(), non_neg_integer()}
  def run(runner, 0), do: {check(Sketch.catch_up(%{runner | waited: runner.waited + 1})), 0}

  def run(runner, allowed) do
    {runner, left} = search(Sketch.catch_up(%{runner | waited: 0}), allowed)
    {runner |> State.count(:decompositions, allowed - left) |> check(), allowed - left}
  end

  # Tests the plan with no search, so that a `while` takes effect however little budget there is.
  defp check(%{is_checked: false, plan: %{}} = runner) do
    case Board.call(runner, &request(runner, &1, &2, report(runner), 0)) do
      {runner, {:halts, places}} ->
        runner |> halt(places) |> check()

      {runner, {:checked, true}} ->
        %{
          runner
          | is_checked: :operator_failed not in runner.wanted and runner.status != :waiting
        }

      {runner, _broken} ->
        %{runner | dispatch: nil, is_checked: runner.status != :waiting}
    end
  end

  defp check(runner), do: runner

  @doc "Whether the planner can read a runner that has been loaded."
  @spec verify(State.t()) :: :ok | {:error, Error.t()}
  def verify(%{plan: nil, finished: [], running: running}) when running == %{}, do: :ok

  def verify(%{plan: nil}),
    do: Error.result(:invalid_argument, "dump/plan: there are steps, but no plan")

  def verify(runner) do
    case Board.call(runner, &request(runner, &1, &2, report(runner), 0)) do
      {_runner, {:error, %{reason: reason}} = error} when reason != :predicate -> error
      _checked -> :ok
    end
  end

  defp halt(runner, places) do
    running = List.to_tuple(State.running(runner))
    Enum.reduce(places, %{runner | dispatch: nil}, &Steps.abort(&2, step(elem(running, &1), :id)))
  end

  defp request(runner, handle, board, report, allowed),
    do: {:deliberate, handle, runner.setup.problem, board, report, allowed}

  defp report(%{wanted: wanted} = runner) do
    # With no plan, every call gets another chance once the wait is over.
    lifts_bans = runner.status == :waiting and runner.wake <= runner.now

    %{
      course: runner.plan && runner.plan.course,
      finished: runner.finished,
      running: State.running(runner),
      stopped: runner.stopped,
      failed: if(lifts_bans, do: [], else: Map.keys(runner.failed)),
      news: for({_turn, reversal} <- Enum.sort(Map.values(runner.news), :desc), do: reversal),
      now: State.plan_time(runner),
      reconsiders: :world_changed in wanted or :requested in wanted,
      # What predicates say is news too, but of a kind that cannot be taken back.
      needs_news: :requested not in wanted and runner.setup.predicates == %{},
      may_keep: runner.dispatch != nil,
      lifts_bans: lifts_bans,
      may_sketch:
        runner.plan == nil and runner.setup.interval == nil and runner.setup.predicates == %{},
      step_limit: runner.setup.step_limit
    }
  end

  defp search(%{search: nil} = runner, allowed) do
    runner = if runner.plan, do: runner, else: %{runner | epoch: runner.now}
    report = report(runner)
    {runner, reply} = begin(runner, report, allowed)

    case reply do
      {:halts, places} ->
        runner |> halt(places) |> search(allowed)

      reply ->
        search = %{
          wanted: runner.wanted,
          news: runner.news,
          running: report.running,
          pending: nil
        }

        hear(
          %{
            runner
            | search: search,
              wanted: [],
              news: %{},
              is_checked: not match?({:paused, _, _}, reply)
          },
          reply,
          allowed
        )
    end
  end

  defp search(runner, allowed) do
    case check(runner) do
      %{search: nil} = runner ->
        search(runner, allowed)

      runner ->
        hear(
          runner,
          Telemetry.span(:tick, do: resume(runner, runner.search.pending, allowed, nil)),
          allowed
        )
    end
  end

  # A question that comes before the search has begun starts the call again, with its answer.
  defp begin(runner, report, allowed) do
    Board.call(runner, &request(runner, &1, &2, report, allowed), fn setup, request ->
      Telemetry.span(:tick,
        do: Predicates.until_search(setup.domain, request, setup.predicates, setup.limits)
      )
    end)
  end

  defp resume(runner, pending, allowed, answer),
    do: NIF.call({:resume, pending, allowed, answer}, runner.setup.limits)

  defp hear(runner, reply, allowed) do
    case reply do
      {:ok, outcome, used} ->
        {Adoption.conclude(runner, outcome), allowed - used}

      {:paused, used, pending} ->
        {%{runner | search: %{runner.search | pending: pending}}, allowed - used}

      {:question, [question], {used, pending}} ->
        # A question counts as a step, so that a frame's budget bounds those too.
        allowed = max(allowed - max(used, 1), 0)

        reply =
          with {:ok, answer} <- Predicates.answer(runner.setup.predicates, question),
               do: resume(runner, pending, allowed, answer)

        hear(runner, reply, allowed)

      {:exhausted, used} ->
        {fail(runner, Error.no_plan([])), allowed - used}

      {:error, error} ->
        {fail(runner, error), 0}

      # A copy of the runner has taken the search.
      :stale ->
        runner |> Steps.drop_search() |> search(allowed)
    end
  end

  # A plan whose steps can still run stays, unless it is proved that no plan is left.
  defp fail(%{search: search} = runner, error) do
    news_came = runner.wanted != []

    runner =
      runner
      |> State.count(:plan_failures)
      |> State.trace({:plan_failed, Adoption.trigger(search.wanted), error})

    later = runner.wanted
    runner = check(%{Steps.drop_search(runner) | wanted: []})
    is_stuck = runner.dispatch == nil or error.reason == :no_plan

    cond do
      runner.setup.gives_up and (runner.failed != %{} or is_stuck) and not news_came ->
        State.give_up(runner, error)

      is_stuck ->
        wait(%{runner | wanted: Enum.uniq(later ++ runner.wanted ++ search.wanted)}, news_came)

      true ->
        %{runner | wanted: later, is_checked: true}
    end
  end

  defp wait(%{setup: %{gives_up: true}} = runner, _news_came), do: %{runner | dispatch: nil}

  # News may end the wait early, but neither shortens nor lengthens it. A change that came during the
  # search, or that an aborted step makes, is tried at the next tick.
  defp wait(runner, news_came) do
    runner =
      if runner.status == :waiting and runner.wake > runner.now,
        do: runner,
        else: %{
          runner
          | wake: State.wait(runner, runner.now, runner.setbacks),
            setbacks: runner.setbacks + 1,
            draws: runner.draws + 1
        }

    %{runner | status: :waiting, is_checked: not news_came} |> Steps.abort_all()
  end
end
