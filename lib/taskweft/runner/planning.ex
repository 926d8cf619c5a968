defmodule Taskweft.Runner.Planning do
  @moduledoc false
  # When a runner plans, how runners share a budget, and what is done with the plan that comes.

  alias Taskweft.{Domain, Error, Native, Problem}
  alias Taskweft.Runner.{Acting, State}

  @longest_backoff 256
  # A smaller share would pause most searches, and pausing costs more than they do.
  @smallest_share 64

  @spec want(State.t(), atom()) :: State.t()
  def want(%{status: status} = runner, trigger) when status in [:waiting, :done],
    do: %{runner | status: :planning, wanted: trigger, backoff: 0}

  def want(runner, trigger), do: %{runner | wanted: runner.wanted || trigger}

  @spec due?(State.t()) :: boolean()
  def due?(%State{wanted: nil, search: nil}), do: false
  def due?(%State{backoff: ticks}), do: ticks == 0

  @doc "Plans for the runners that are due, longest waiting first, and then passes each runner through `act`."
  @spec share([State.t()], pos_integer(), (State.t() -> State.t())) :: [State.t()]
  def share(runners, budget, act) do
    due = runners |> due(0, []) |> Enum.sort_by(fn {index, runner} -> {-runner.waited, index} end)

    {served, _left} =
      Enum.map_reduce(due, {budget, length(due)}, fn
        {index, runner}, {budget, others} when budget > 0 ->
          {runner, used} =
            run(runner, budget |> div(others) |> max(@smallest_share) |> min(budget))

          {{index, runner}, {budget - used, others - 1}}

        {index, runner}, spent ->
          {{index, %{runner | waited: runner.waited + 1}}, spent}
      end)

    merge(runners, 0, List.keysort(served, 0), act, [])
  end

  defp due([], _index, found), do: found

  defp due([runner | rest], index, found),
    do: due(rest, index + 1, if(due?(runner), do: [{index, runner} | found], else: found))

  defp merge([], _index, [], _act, done), do: Enum.reverse(done)

  defp merge([_ | rest], index, [{index, runner} | served], act, done),
    do: merge(rest, index + 1, served, act, [act.(runner) | done])

  defp merge([runner | rest], index, served, act, done),
    do: merge(rest, index + 1, served, act, [act.(runner) | done])

  @doc "Plans for at most `allowed` decomposition steps, and gives the number that it used."
  @spec run(State.t(), pos_integer()) :: {State.t(), non_neg_integer()}
  def run(%{search: {nil, trigger}} = runner, allowed),
    do: run(%{runner | search: nil, wanted: trigger}, allowed)

  def run(%{search: {pending, trigger}, setup: setup} = runner, allowed) do
    case Native.call({:resume, pending, allowed, nil}, setup.limits) do
      :stale -> run(%{runner | search: {nil, trigger}}, allowed)
      reply -> settle(reply, runner, trigger, allowed, 0)
    end
  end

  def run(%{setup: setup} = runner, allowed) do
    request =
      {:solve, setup.domain.handle, Problem.on_board(setup.problem, runner.writes), allowed}

    setup.domain
    |> Domain.call(request, setup.limits)
    |> settle(%{runner | wanted: nil}, runner.wanted, allowed, 0)
  end

  defp settle(
         {:question, name, args, epoch, {pending, used}},
         %{setup: setup} = runner,
         trigger,
         allowed,
         spent
       ) do
    # A question counts as a step, so that a frame's budget bounds those too.
    spent = min(spent + max(used, 1), allowed)

    with(
      {:ok, holds} <- Problem.ask(setup.predicates, name, args),
      do:
        Native.call({:resume, pending, allowed - spent, [name, args, epoch, holds]}, setup.limits)
    )
    |> settle(runner, trigger, allowed, spent)
  end

  defp settle(reply, runner, trigger, allowed, spent) do
    runner = %{runner | search: nil, waited: 0}

    {runner, used} =
      case reply do
        {:ok, steps, record, used} ->
          {offer(runner, trigger, steps, record), used}

        {:paused, pending, used} ->
          {%{runner | search: {pending, trigger}}, used}

        {:exhausted, used} ->
          {fail(runner, trigger, %Error{reason: :no_plan, message: "no_plan"}), used}

        {:error, error} ->
          {fail(runner, trigger, error), allowed - spent}

        :stale ->
          {want(runner, trigger), 0}
      end

    {State.count(runner, :decompositions, spent + used), spent + used}
  end

  defp offer(%{record: nil} = runner, trigger, steps, record),
    do: runner |> State.trace({:planned, trigger, record}) |> adopt(steps, record)

  defp offer(%{record: old} = runner, trigger, steps, record) when record < old do
    # The steps with which both plans begin, and which have finished, are not run again.
    {finished, keys} = runner.finished || {[], []}

    shared =
      finished |> Enum.reverse() |> Enum.zip(steps) |> Enum.take_while(fn {a, b} -> a == b end)

    {done, left} = Enum.split(steps, length(shared))

    %{Acting.drop_plan(runner) | finished: {Enum.reverse(done), keys}, position: length(done)}
    |> State.count(:preemptions)
    |> State.trace({:preempted, trigger, old, record})
    |> adopt(left, record)
  end

  defp offer(runner, trigger, _steps, record),
    do:
      runner
      |> State.count(:mtr_discards)
      |> State.trace({:discarded, trigger, runner.record, record})

  defp adopt(runner, steps, record),
    do:
      State.count(
        %{runner | status: :running, steps: steps, record: record, next_backoff: 1},
        :plans
      )

  defp fail(runner, trigger, error) do
    runner = runner |> State.count(:plan_failures) |> State.trace({:plan_failed, trigger, error})

    # A plan that is running stays, and a change that came during the search is tried at once.
    if runner.record || runner.wanted do
      runner
    else
      # The tick that is under way counts down one of these.
      %{
        runner
        | status: :waiting,
          wanted: trigger,
          backoff: runner.next_backoff + 1,
          next_backoff: min(2 * runner.next_backoff, @longest_backoff)
      }
    end
  end
end
