defmodule Taskweft.StatechartTest do
  use Taskweft.Test.Case, async: true

  defp chart(plan), do: JSON.decode(Plan.draw(plan, :xstate))

  defp solve(tasks, methods \\ %{}) do
    Taskweft.solve!(
      Taskweft.compile!(%{
        resources: %{crew: 2},
        actions: %{
          rest: %{},
          work: %{params: [:on, :seconds], duration: "{seconds}", resources: ["{on}"]}
        },
        methods: methods,
        tasks: tasks
      })
    )
  end

  test "a task is a nested state, and branches are regions" do
    both = %{parallel: [[:work, :saw, 1], [:work, :drill, 1]]}
    plan = solve([[:job]], %{job: %{alternatives: [%{subtasks: [[:rest], both, [:rest]]}]}})

    assert %{"initial" => "task1", "states" => %{"task1" => job}} = chart(plan)

    assert %{
             "step0" => %{"onDone" => "parallel3"},
             "parallel3" => %{"type" => "parallel", "onDone" => "step3", "states" => regions},
             "step3" => %{"onDone" => "done", "initial" => "running"}
           } = job["states"]

    assert Map.keys(regions) == ["step1", "step2"]
  end

  test "a plan with no steps is done at once" do
    assert [] |> solve() |> chart() |> enter() |> done?()
  end

  test "a long recursion gives a shallow chart" do
    methods =
      Map.new(0..200, fn level ->
        subtasks = if level < 200, do: [[:rest], ["m#{level + 1}"]], else: []
        {"m#{level}", %{alternatives: [%{subtasks: subtasks}]}}
      end)

    chart = [[:m0]] |> solve(methods) |> chart()
    assert depth(chart) == 19
    assert_runs(chart, for(step <- 0..199, do: if(step > 0, do: [step - 1], else: [])))
  end

  test "whatever ends first, the running steps are those whose waits are over" do
    :rand.seed(:exsss, 1)

    for _ <- 1..150 do
      methods = Map.new(1..4, &{"m#{&1}", %{alternatives: [%{subtasks: random_tasks(&1 - 1)}]}})
      plan = solve(random_tasks(4), methods)
      assert_runs(chart(plan), Enum.map(Plan.schedule(plan), & &1.after))
    end
  end

  defp random_tasks(level), do: for(_ <- 1..Enum.random(1..3), do: random_task(level))

  defp random_task(level) do
    case Enum.random(if level > 0, do: 1..3, else: [1]) do
      1 -> [:work, Enum.random(~w(saw drill lathe crew crew)), Enum.random(1..5)]
      2 -> ["m#{Enum.random(1..level)}"]
      3 -> %{parallel: [random_task(level - 1) | random_tasks(level - 1)]}
    end
  end

  defp assert_runs(chart, waits) do
    {last, _ended} =
      Enum.reduce(waits, {enter(chart), []}, fn _, {active, ended} ->
        ready =
          for {awaited, step} <- Enum.with_index(waits),
              step not in ended and awaited -- ended == [],
              do: step

        refute done?(active)
        assert Enum.sort(running(active)) == ready
        step = Enum.random(ready)
        {signal(active, "done.#{step}"), [step | ended]}
      end)

    assert done?(last)
  end

  defp depth(state),
    do: 1 + Enum.max([0 | for({_name, part} <- state["states"] || %{}, do: depth(part))])

  # A plain reading of statecharts. An active state is `{state, active states within it}`.
  defp enter(%{"type" => "parallel", "states" => regions} = state),
    do: {state, for({_name, region} <- regions, do: enter(region))}

  defp enter(%{"initial" => name} = state), do: go(state, name)
  defp enter(state), do: {state, []}

  defp go(state, name), do: settle(state, enter(Map.fetch!(state["states"], name)))

  defp settle(state, {part, _} = active),
    do: if(done?(active), do: go(state, part["onDone"]), else: {state, [active]})

  defp signal({%{"initial" => _} = state, [{part, _} = active]}, event) do
    if target = part["on"][event],
      do: go(state, target),
      else: settle(state, signal(active, event))
  end

  defp signal({state, regions}, event), do: {state, Enum.map(regions, &signal(&1, event))}

  defp done?({%{"type" => "parallel"}, regions}), do: Enum.all?(regions, &done?/1)
  defp done?(active), do: match?({_state, [{%{"type" => "final"}, []}]}, active)

  defp running({%{"entry" => %{"type" => "start", "params" => %{"step" => step}}}, []}),
    do: [step]

  defp running({_state, within}), do: Enum.flat_map(within, &running/1)
end
