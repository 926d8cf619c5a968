defmodule Taskweft.Runner.Acting do
  @moduledoc false
  # One tick of a runner's plan: it polls the running operators, and starts every step that may start.

  import Taskweft.Runner.State, only: [step: 2]

  alias Taskweft.{Budget, Error, Limits, Operator, Step}
  alias Taskweft.Runner.{Dispatch, Sketch, State, Steps, Writing}

  # Steps that end at once share the tick's time limit. The clock is read after this many.
  @between_looks 32

  @spec run(State.t()) :: State.t()
  def run(%{polls: polls} = runner),
    do: polls |> Enum.reverse() |> Enum.reduce(%{runner | polls: []}, &advance(&2, &1)) |> go_on()

  @doc "The rest of a tick in which the only operator has ended."
  @spec follow(State.t(), Operator.result()) :: State.t()
  def follow(%{polls: [{id, _started}]} = runner, result),
    do: %{runner | polls: []} |> Steps.conclude(id, result) |> go_on()

  defp go_on(runner) do
    runner = start(runner, @between_looks, nil)
    %{runner | now: runner.now + 1}
  end

  defp advance(runner, {id, :unbegun}), do: runner |> Steps.announce(id) |> launch(id)

  defp advance(runner, {id, started}), do: note(runner, id, poll(runner, id, started))

  defp poll(runner, id, started) do
    step =
      if Operator.wants_step?(started),
        do: describe(runner, elem(runner.running[id], 0), &Writing.get(runner, &1))

    Operator.poll(started, step)
  end

  defp note(runner, id, {:running, started}),
    do: %{runner | polls: [{id, started} | runner.polls]}

  defp note(runner, id, result), do: Steps.conclude(runner, id, result)

  @spec describe(State.t(), State.step(), (String.t() -> term())) :: Step.t()
  def describe(runner, step, reader),
    do: %Step{
      id: State.label(runner, step(step, :id)),
      attempt: step(step, :attempt),
      call: step(step, :call),
      reader: reader
    }

  defp launch(%{setup: setup} = runner, id) do
    {step, _since} = runner.running[id]
    [action | args] = step(step, :call)

    case setup.operators do
      %{^action => operator} when setup.interval != nil ->
        State.post(runner, {:start, step, operator})

      %{^action => operator} ->
        case Operator.start(operator, args, setup.context) do
          {:running, started} -> advance(runner, {id, started})
          failure -> Steps.conclude(runner, id, failure)
        end

      _none ->
        Steps.conclude(runner, id, :ok)
    end
  end

  # No step starts during a search, or the plan that it finds might do that step again.
  defp start(%{dispatch: dispatch} = runner, _left, _budget)
       when dispatch == nil or runner.search != nil or not runner.is_checked,
       do: runner

  defp start(runner, 0, budget) do
    budget = budget || Budget.start(runner.setup.limits)

    case Budget.left(budget) do
      {:ok, _limits} -> start(runner, @between_looks, budget)
      {:error, _error} -> runner
    end
  end

  defp start(runner, left, budget) do
    case Dispatch.take(runner.dispatch, runner.now) do
      {nil, dispatch} ->
        rest(%{runner | dispatch: dispatch}, Dispatch.stage(dispatch))

      {place, dispatch} ->
        %{runner | dispatch: dispatch} |> begin(place) |> start(left - 1, budget)
    end
  end

  defp begin(runner, place) do
    call = elem(runner.plan.steps, place)

    cond do
      until = Steps.waits_until(runner, call) ->
        %{runner | dispatch: Dispatch.put_back(runner.dispatch, place, until)}

      runner.kept > 4096 and 2 * runner.kept > Limits.get(runner.setup.limits, :memory_limit) ->
        Steps.balk(runner, call, %Error{
          reason: :memory_limit,
          message: "planner_memory_budget_exceeded"
        })

      true ->
        case Steps.begin(runner, place, call) do
          {:ok, runner, id} -> launch(runner, id)
          {:error, reason} -> Steps.balk(runner, call, reason)
        end
    end
  end

  defp rest(%{wanted: [], plan: plan} = runner, :over) when not plan.is_partial do
    cond do
      plan.doubts_goals and runner.finished != [] ->
        Steps.request_repair(runner, :goals)

      runner.setup.continuous ->
        %{State.forget_plan(Sketch.settle(runner)) | status: :planning}
        |> State.notify(:plan_finished)
        |> State.want_later(:completed)

      true ->
        State.notify(%{runner | status: :done, dispatch: nil}, :plan_finished)
    end
  end

  defp rest(%{plan: %{is_partial: true}} = runner, stage) when stage != :under_way,
    do: State.want(%{runner | dispatch: nil}, :deferred)

  # Steps that started out of their planned order can leave the others in a deadlock, which a repair ends.
  defp rest(%{running: running} = runner, :under_way) when running == %{} do
    if Dispatch.alarm(runner.dispatch),
      do: runner,
      else: Steps.request_repair(runner, :recheck_failed)
  end

  defp rest(runner, _stage), do: runner
end
