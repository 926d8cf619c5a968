defmodule Taskweft.Runner.Planning do
  @moduledoc false
  # When a runner plans, and what is done with the plan that comes.

  alias Taskweft.{Domain, Error, NIF, Predicates, Problem}
  alias Taskweft.Runner.{Acting, Resuming, State}

  @longest_backoff 256

  @spec want(State.t(), atom()) :: State.t()
  def want(%{status: status} = runner, trigger) when status in [:waiting, :done],
    do: %{runner | status: :planning, wanted: trigger, backoff: 0}

  def want(runner, trigger), do: %{runner | wanted: runner.wanted || trigger}

  @spec due?(State.t()) :: boolean()
  def due?(%State{wanted: nil, search: nil}), do: false
  def due?(%State{backoff: ticks}), do: ticks == 0

  @doc "Plans for at most `allowed` decomposition steps, and gives the number that it used."
  @spec run(State.t(), non_neg_integer()) :: {State.t(), non_neg_integer()}
  def run(runner, allowed) do
    {runner, used} = search(runner, allowed)
    {State.count(%{runner | waited: 0}, :decompositions, used), used}
  end

  defp search(%{search: nil} = runner, allowed),
    do: search(%{runner | search: {nil, runner.wanted, :present}}, allowed)

  defp search(%{search: {nil, _trigger, stage}, setup: setup} = runner, allowed) do
    {runner, writes} =
      if stage == :present,
        do: {%{runner | wanted: nil}, runner.writes},
        else: {runner, runner.writes ++ Resuming.reversal(runner, stage)}

    request =
      {:solve_within, setup.domain.handle, Problem.on_board(setup.problem, writes), allowed}

    setup.domain |> Domain.call(request, setup.limits) |> receive_reply(runner, allowed)
  end

  defp search(%{search: {pending, _trigger, _stage}} = runner, allowed),
    do:
      {:resume, pending, allowed, nil}
      |> NIF.call(runner.setup.limits)
      |> receive_reply(runner, allowed)

  defp receive_reply(
         reply,
         %{search: {_pending, trigger, stage}, setup: setup} = runner,
         allowed
       ) do
    case reply do
      {:ok, steps, record, used} ->
        end_search(runner, {:ok, {steps, record}}, used, allowed)

      {:paused, used, pending} ->
        {%{runner | search: {pending, trigger, stage}}, used}

      {:question, question, {used, pending}} ->
        # A question counts as a step, so that a frame's budget bounds those too.
        used = used |> max(1) |> min(allowed)

        with(
          {:ok, answer} <- Predicates.answer(setup.predicates, question),
          do: NIF.call({:resume, pending, allowed - used, answer}, setup.limits)
        )
        |> receive_reply(runner, allowed - used)
        |> plus(used)

      {:exhausted, used} ->
        end_search(runner, {:error, Error.no_plan([])}, used, allowed)

      {:error, error} ->
        end_search(runner, {:error, error}, allowed, allowed)

      :stale ->
        search(%{runner | search: {nil, trigger, :present}}, allowed)
    end
  end

  defp end_search(%{search: {_pending, trigger, stage}} = runner, outcome, used, allowed) do
    runner = %{runner | search: nil}

    case Resuming.judge(runner, trigger, stage, outcome) do
      {:search, next} ->
        %{runner | search: {nil, trigger, next}} |> search(allowed - used) |> plus(used)

      {:weigh, {:ok, plan}, skipped} ->
        {offer(runner, trigger, plan, skipped), used}

      {:weigh, {:error, error}, _skipped} ->
        {fail(runner, trigger, error), used}
    end
  end

  defp plus({runner, used}, more), do: {runner, used + more}

  defp offer(%{record: old} = runner, trigger, {steps, record}, skipped) do
    cond do
      old == nil ->
        runner |> State.trace({:planned, trigger, record}) |> adopt(steps, record, skipped)

      record < old ->
        runner
        |> Acting.drop_plan()
        |> State.count(:preemptions)
        |> State.trace({:preempted, trigger, old, record})
        |> adopt(steps, record, skipped)

      true ->
        runner |> State.count(:mtr_discards) |> State.trace({:discarded, trigger, old, record})
    end
  end

  defp adopt(runner, steps, record, skipped) do
    position = length(skipped)

    State.count(
      %{
        runner
        | status: :running,
          steps: Enum.drop(steps, position),
          plan: steps,
          record: record,
          # What came during the search is still to be weighed.
          news: if(runner.wanted, do: runner.news, else: %{}),
          finished: skipped,
          position: position,
          next_backoff: 1
      },
      :plans
    )
  end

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
