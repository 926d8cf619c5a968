defmodule Taskweft.Runner.Adoption do
  @moduledoc false
  # Takes up the planner's answer: keeps the running plan, or moves the running steps over to a new one.

  import Taskweft.Runner.State, only: [step: 1, step: 2]

  alias Taskweft.Error
  alias Taskweft.Runner.{Dispatch, Hopes, State, Steps}

  @remembered 256

  @spec conclude(State.t(), tuple()) :: State.t()
  def conclude(%{search: search} = runner, {plan, _old, _new, _has_no_repair} = outcome) do
    has_stumbled = plan != :kept and Enum.any?([:recheck_failed, :goals], &(&1 in search.wanted))

    case if(has_stumbled, do: Hopes.in_vain(runner, redone(plan, search)), else: []) do
      [] -> take_up(runner, outcome)
      calls -> Enum.reduce(calls, Steps.drop_search(runner), &give_up_on(&2, &1))
    end
  end

  defp redone(plan, search),
    do: if(:goals in search.wanted, do: Tuple.to_list(plan.steps), else: plan.redone)

  defp give_up_on(runner, call),
    do:
      State.notify(
        %{runner | failed: Map.put(runner.failed, call, :no_effect), dispatch: nil},
        {:step_failed, call, :no_effect}
      )

  defp take_up(%{search: search} = runner, {plan, old, new, has_no_repair}) do
    trigger = trigger(search.wanted)
    runner = %{runner | search: nil, wake: nil, setbacks: 0}

    cond do
      has_no_repair and runner.setup.gives_up ->
        State.give_up(runner, Error.no_plan([]))

      plan == :kept and runner.dispatch == nil ->
        State.want(runner, :recheck_failed)

      plan == :kept and trigger in [:world_changed, :requested] ->
        runner |> State.count(:mtr_discards) |> State.trace({:discarded, trigger, old, new})

      plan == :kept ->
        runner

      true ->
        event =
          if plan.is_better and runner.plan != nil,
            do: {:preempted, trigger, old, new},
            else: {:planned, trigger, new}

        runner = if has_no_repair, do: runner, else: %{runner | failed: %{}}
        adopt(runner, plan, search, event)
    end
  end

  @doc "The one reason to name for a search that had several."
  @spec trigger([atom()]) :: atom()
  def trigger(wanted) do
    case Enum.find([:operator_failed, :reloaded], List.last(wanted), &(&1 in wanted)) do
      :goals -> :recheck_failed
      trigger -> trigger
    end
  end

  # The steps that were running when the search began are the first of the new plan. Some may have ended since.
  defp adopt(runner, plan, search, event) do
    places = Map.new(Enum.with_index(search.running, &{step(&1, :id), &2}))
    dropped = for step(id: id) <- search.running, places[id] in plan.dropped, do: id

    runner = Enum.reduce(dropped, runner, &drop(&2, &1))
    move = &step(&1, place: places[step(&1, :id)])

    {carried, past} =
      Enum.split_with(
        runner.finished,
        &(is_map_key(places, step(&1, :id)) and step(&1, :id) not in dropped)
      )

    finished = Enum.map(carried, move)
    epoch = if runner.setup.interval, do: runner.epoch
    dispatch = Dispatch.new(plan.graph, tuple_size(plan.steps), map_size(places), epoch)

    %{
      runner
      | status: :running,
        plan: %{plan | graph: nil, redone: []},
        dispatch:
          Enum.reduce(
            plan.dropped ++ Enum.map(finished, &step(&1, :place)),
            dispatch,
            &Dispatch.finish(&2, &1)
          ),
        running:
          Map.new(runner.running, fn {id, {step, since}} -> {id, {move.(step), since}} end),
        finished: finished,
        past:
          recent(runner, for(step <- past, do: step(step, begun: "", ended: "")) ++ runner.past),
        stopped: [],
        kept: 0,
        is_checked: runner.wanted == []
    }
    |> Hopes.allow_for_lag(redone(plan, search))
    |> announce(event, search.wanted == [:goals] and plan.steps == {})
  end

  # The new plan assumes this abort, so its effects are no news. If the step has finished instead, it must be repaired.
  defp drop(runner, id) when is_map_key(runner.running, id),
    do: %{Steps.abort(runner, id) | wanted: runner.wanted, news: runner.news}

  defp drop(runner, _id), do: State.want(runner, :recheck_failed)

  # A job must undo every step, but an agent's plan may never end.
  defp recent(%{setup: %{gives_up: true}}, past), do: past
  defp recent(_agent, past), do: Enum.take(past, @remembered)

  defp announce(runner, _event, true = _only_confirms_goals), do: runner

  defp announce(runner, event, false) do
    runner = if elem(event, 0) == :preempted, do: State.count(runner, :preemptions), else: runner
    runner |> State.count(:plans) |> State.trace(event) |> State.report_progress()
  end
end
