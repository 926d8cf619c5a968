defmodule Taskweft.Runner.Acting do
  @moduledoc false
  # Carries out a runner's plan.

  alias Taskweft.{Budget, Error, Limits, Operator}
  alias Taskweft.Runner.{Board, Finished, News, State}

  @spec run(State.t()) :: State.t()
  def run(%{running: {_operator, _bound}} = runner), do: poll(runner, nil)

  def run(%{status: :waiting, backoff: ticks} = runner) when ticks > 0,
    do: %{runner | backoff: ticks - 1}

  def run(runner), do: go_on(runner, nil)

  defp poll(%{running: {operator, bound}} = runner, budget) do
    case Operator.poll(operator) do
      {:running, ^operator} -> runner
      {:running, operator} -> %{runner | running: {operator, bound}}
      result -> runner |> complete(result) |> go_on(budget)
    end
  end

  defp go_on(%{status: :running, steps: []} = runner, _budget) do
    runner = runner |> drop_plan() |> State.notify(:plan_finished)

    if runner.setup.continuous,
      do: lose_plan(runner, :completed),
      else: %{runner | status: :done, wanted: nil, search: nil}
  end

  # No step begins while a search is under way, or the plan that it finds might do that step again.
  # The steps of one tick share one time limit, and those of one plan one memory limit.
  defp go_on(%{status: :running, search: nil, setup: %{limits: limits}} = runner, budget) do
    runner = if runner.finished == [], do: %{runner | kept: 0}, else: runner

    cond do
      budget && match?({:error, _}, Budget.left(budget)) ->
        runner

      2 * runner.kept > Limits.get(limits, :memory_limit) ->
        error = %Error{reason: :memory_limit, message: "planner_memory_budget_exceeded"}
        fail(runner, :recheck_failures, :recheck_failed, error)

      true ->
        begin(runner, budget || Budget.start(limits))
    end
  end

  defp go_on(runner, _budget), do: runner

  defp begin(%{steps: [[action | args] = step | _]} = runner, budget) do
    case Board.begin(runner, step) do
      {:ok, _runner, _reversal, nil} ->
        balk(runner, :conditions_failed)

      {:ok, runner, reversal, bound} ->
        runner = %{
          runner
          | finished: Finished.begin(runner.finished, step, reversal),
            balked: false
        }

        runner = runner |> revise(reversal) |> State.notify({:step_started, step})
        operator = runner.setup.operators[action]

        case if(operator, do: Operator.start(operator, args, runner.setup.context), else: :ok) do
          {:ok, started} -> poll(%{runner | running: {started, bound}}, budget)
          result -> runner |> conclude(bound, result) |> go_on(budget)
        end

      {:error, reason} ->
        balk(runner, reason)
    end
  end

  @spec complete(State.t(), :ok | {:error, term()}) :: State.t()
  def complete(%{running: {_operator, bound}} = runner, result),
    do: conclude(%{runner | running: nil}, bound, result)

  def complete(runner, _result), do: runner

  defp conclude(%{steps: [step | rest]} = runner, bound, result) do
    with :ok <- result, {:ok, runner, reversal, nil} <- Board.finish(runner, step, bound) do
      # A search that began before this step ended has planned for a world that is gone.
      search = with {_pending, trigger, _stage} <- runner.search, do: {nil, trigger, :present}
      finished = Finished.finish(runner.finished, reversal)

      %{runner | steps: rest, position: runner.position + 1, search: search, finished: finished}
      |> revise(reversal)
      |> State.count(:steps)
      |> State.notify({:step_finished, step})
    else
      {:error, reason} -> fail(runner, :operator_failures, :operator_failed, reason)
    end
  end

  defp revise(runner, []), do: runner
  defp revise(runner, _reversal), do: %{runner | revision: runner.revision + 1}

  # If nothing outside explains it, or planning has not helped, a finished step did not have its effect.
  defp balk(runner, reason) do
    is_unexplained = News.none?(runner.news) and runner.setup.predicates == %{}
    finished = if is_unexplained or runner.balked, do: [], else: runner.finished
    fail(%{runner | finished: finished, balked: true}, :recheck_failures, :recheck_failed, reason)
  end

  defp fail(%{finished: finished, news: news} = runner, counter, trigger, reason) do
    failed =
      runner |> State.count(counter) |> State.notify({:step_failed, hd(runner.steps), reason})

    news = News.add(news, Finished.begun(finished))
    lose_plan(%{drop_plan(failed) | finished: finished, news: news}, trigger)
  end

  defp lose_plan(runner, trigger), do: %{runner | status: :planning, wanted: trigger, search: nil}

  @doc "Drops the plan, and aborts its running step."
  @spec drop_plan(State.t()) :: State.t()
  def drop_plan(%{running: {operator, _bound}, steps: [step | _]} = runner) do
    Operator.stop(operator)
    drop_plan(State.notify(%{runner | running: nil}, {:step_aborted, step}))
  end

  def drop_plan(runner),
    do: %{runner | steps: [], position: 0, record: nil, finished: []}
end
