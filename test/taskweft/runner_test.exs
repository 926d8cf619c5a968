defmodule Taskweft.RunnerTest do
  use Taskweft.Test.Case, async: true

  alias Taskweft.Test.Recorder

  defp sentry(ticks, options \\ []),
    do:
      Runner.new(
        compiled("sentry"),
        [operators: %{walk: Recorder}, context: {self(), ticks}] ++ options
      )

  defp ticked(runner, count),
    do: Enum.reduce(1..count, runner, fn _, runner -> Runner.tick(runner) end)

  test "the blackboard is typed, has defaults, and counts its writes" do
    runner =
      sentry(0, state: %{arrows: 9})
      |> Runner.put("/intruder", "fox")
      |> Runner.put("/at", "gate")
      |> Runner.clear("/arrows")

    assert {Enum.map(~w(/intruder /at /arrows /noise), &Runner.get(runner, &1)),
            Runner.revision(runner)} == {["fox", "gate", 0, nil], 3}

    assert_raise Taskweft.Error, ~r/`\/arrows` must be an int/, fn ->
      Runner.put(runner, "/arrows", "many")
    end

    assert_raise Taskweft.Error, ~r/unknown variable `arows`; did you mean `arrows`/, fn ->
      Runner.put(runner, "/arows", 1)
    end

    assert_raise ArgumentError, ~r/names no action/, fn ->
      Runner.new(compiled("sentry"), operators: %{wakl: Recorder})
    end
  end

  test "effects land by phase, each step runs once, and the runner then stops" do
    walking = Runner.tick(sentry(1))
    assert {Runner.get(walking, "/moving"), Runner.get(walking, "/at")} == {true, "tower"}
    assert Runner.get(Runner.tick(walking), "/at") == "gate"
    assert [{:begin, ["gate"]}, {:begin, ["tower"]}] = received()

    shot = sentry(0) |> Runner.put("/intruder", "fox") |> ticked(5)

    assert {Runner.get(shot, "/arrows"), Runner.get(shot, "/intruder"), Runner.status(shot),
            Runner.stats(shot).plans} == {1, "fox", :done, 1}
  end

  test "only a strictly better plan preempts, and its operator is aborted once" do
    runner =
      sentry(:forever)
      |> Runner.tick()
      |> Runner.put("/noise", "barn")
      |> Runner.tick()
      |> Runner.put("/arrows", 5)
      |> Runner.tick()

    runner = runner |> Runner.clear("/noise") |> Runner.tick() |> Runner.replan() |> ticked(3)

    assert received() == [begin: ["gate"], abort: ["gate"], begin: ["barn"]]

    assert Runner.trace(runner) == [
             {:planned, :start, [3]},
             {:preempted, :world_changed, [3], [2]},
             {:discarded, :world_changed, [2], [2]},
             {:discarded, :world_changed, [2], [3]},
             {:discarded, :requested, [2], [3]}
           ]

    assert %{plans: 2, preemptions: 1, mtr_discards: 3} = Runner.stats(runner)
  end

  test "a better plan does not repeat the steps that have finished, unless the world has undone them" do
    ways = [%{check: [need("/taxi", true)], subtasks: [[:ride]]}, [[:walk]]]
    actions = %{pay: %{body: [add("/paid", 1)]}, ride: %{}, walk: %{}}

    domain =
      Taskweft.compile!(%{
        variables: vars(taxi: false, paid: 0),
        actions: actions,
        methods: %{go: method(ways)},
        tasks: [[:pay], [:go]]
      })

    walking = Runner.tick(Runner.new(domain, operators: %{walk: fn _ -> :running end}))
    assert walking |> Runner.put("/taxi", true) |> Runner.tick() |> Runner.get("/paid") == 1

    assert walking
           |> Runner.merge(%{taxi: true, paid: -5})
           |> Runner.tick()
           |> Runner.get("/paid") == -4
  end

  test "steps that are more of the same kind are not taken for the finished ones" do
    ways = [%{check: [need("/wood", 3, :ge)]}, [[:chop], [:stock]]]
    actions = %{chop: %{body: [add("/wood", 1)]}}

    domain =
      Taskweft.compile!(%{
        variables: vars(wood: 0, rain: 0),
        actions: actions,
        methods: %{stock: method(ways)},
        tasks: [[:stock]]
      })

    start = Runner.tick(Runner.new(domain, operators: %{chop: fn _ -> :running end}))

    for results <- [[:ok, :ok, :ok], [:ok, {:error, :blunt}, :ok, {:error, :blunt}, :ok]],
        budget <- [1, 100] do
      runner =
        for {result, rain} <- Enum.with_index(results, 1), reduce: start do
          runner ->
            assert Runner.status(runner) == :running
            disturbed = runner |> Runner.complete(result) |> Runner.put("/rain", rain)
            Enum.reduce(1..30, disturbed, fn _, runner -> Runner.tick(runner, budget: budget) end)
        end

      assert {Runner.status(runner), Runner.get(runner, "/wood")} == {:done, 3}
    end
  end

  test "the steps before one whose operator fails are not run again" do
    actions = %{pay: %{body: [add("/paid", 1)]}, wrap: %{}, ship: %{}}

    domain =
      Taskweft.compile!(%{
        variables: vars(paid: 0),
        actions: actions,
        tasks: [[:pay], [:wrap], [:ship]]
      })

    runner = ticked(Runner.new(domain, operators: %{ship: fn _ -> {:error, :strike} end}), 10)

    assert {Runner.get(runner, "/paid"), Runner.stats(runner).steps,
            Runner.stats(runner).operator_failures} == {1, 2, 10}
  end

  test "a finished step is skipped exactly while what it wrote stands" do
    actions = %{
      go: %{params: [:to], body: [set("/at", "{to}")]},
      leave: %{body: [Map.put(set("/at", "road"), :phase, "on_start")]},
      forget: %{body: [%{"pointer/clear": "/notes/key"}]},
      pay: %{body: [add("/coins", -3)]},
      wait: %{},
      hide: %{}
    }

    [home, field] = [~w(go home), ~w(go field)]

    for {first, old, news, again} <- [
          {home, [["wait"]], %{}, []},
          {home, [["wait"]], %{at: "moved"}, [home]},
          {home, [field, ["wait"]], %{}, [home]},
          {home, [["leave"]], %{}, [home]},
          {["forget"], [["wait"]], %{}, []},
          {["forget"], [["wait"]], %{notes: %{key: 1}}, [["forget"]]},
          {["pay"], [field, ["wait"]], %{at: "moved"}, []}
        ] do
      ways = [%{check: [need("/alarm", true)], subtasks: [first, [:hide]]}, [first | old]]
      variables = vars(at: "home", coins: 10, notes: %{}, alarm: false)

      domain =
        Taskweft.compile!(%{
          variables: variables,
          actions: actions,
          methods: %{day: method(ways)},
          tasks: [[:day]]
        })

      test = self()
      slow = fn _args -> :running end
      notify = &with({:step_started, step} <- &1, do: send(test, step))

      runner =
        Runner.tick(Runner.new(domain, operators: %{wait: slow, leave: slow}, notify: notify))

      assert received() == [first | old]
      runner |> Runner.merge(Map.put(news, :alarm, true)) |> Runner.tick()
      assert received() == again ++ [["hide"]]
    end
  end

  test "a failed step is tried again though the steps before it have used up what they needed" do
    actions = %{
      pay: %{body: [need("/coins", 3, :ge), add("/coins", -3)]},
      ship: %{body: [Map.put(add("/coins", -1), :phase, "on_start")]}
    }

    domain =
      Taskweft.compile!(%{variables: vars(coins: 3), actions: actions, tasks: [[:pay], [:ship]]})

    runner = Runner.tick(Runner.new(domain, operators: %{ship: fn _ -> :running end}))
    runner = runner |> Runner.complete({:error, :strike}) |> Runner.tick()
    assert {Runner.steps(runner), Runner.stats(runner).steps} == {[["ship"]], 1}
  end

  test "an object that is put keeps its key's place, and a reload does not depend on the blackboard's size" do
    visits = fn rooms ->
      Taskweft.compile!(%{
        variables: vars(rooms: rooms),
        actions: %{visit: %{params: [:room]}},
        tasks: [%{for_each: %{name: :room, in: "/rooms"}, subtasks: [[:visit, "{room}"]]}]
      })
    end

    runner =
      Runner.new(visits.(%{a: %{lit: true}, b: 1}), operators: %{visit: fn _ -> :running end})

    changed = runner |> Runner.put("/rooms/a", %{size: 2}) |> Runner.tick()

    assert {Runner.steps(changed), Runner.get(changed, "/rooms/a")} ==
             {[~w(visit a), ~w(visit b)], %{"size" => 2}}

    for count <- [3, 200] do
      filled = Runner.merge(runner, %{rooms: Map.new(1..count, &{"r#{&1}", 1})})
      reloaded = filled |> Runner.clear("/rooms/r1") |> Runner.reload(visits.(%{r1: 9}))
      assert Runner.get(reloaded, "/rooms/r1") == 9
    end
  end

  test "a large blackboard keeps its keys and their order, through planning, reloading and storing" do
    visit = %{
      for_each: %{name: :cell, in: "/map"},
      check: [need("/map/{cell}", 7)],
      subtasks: [[:dig, "{cell}"]]
    }

    source = %{
      variables: vars(map: %{start: 7}),
      actions: %{dig: %{params: [:cell]}},
      tasks: [visit]
    }

    fresh = Runner.new(Taskweft.compile!(source), operators: %{dig: fn _ -> :running end})

    fill = fn ->
      Enum.reduce(
        500..1//-1,
        Runner.clear(fresh, "/map/start"),
        &Runner.put(&2, "/map/c#{&1}", rem(&1, 100))
      )
    end

    # The task's end frees what only this VM could hold.
    stored = Task.await(Task.async(fn -> :erlang.term_to_binary(fill.()) end))

    for runner <- [
          fill.(),
          Runner.reload(fill.(), Taskweft.compile!(source)),
          :erlang.binary_to_term(stored)
        ] do
      assert {Runner.get(runner, "/map/c499"), Runner.get(runner, "/map/start")} == {99, nil}

      assert Runner.steps(Runner.tick(runner)) ==
               for(n <- 4..0//-1, do: ["dig", "c#{100 * n + 7}"])
    end
  end

  test "a slow search ends even while short steps keep finishing" do
    runner = sentry(1, continuous: true) |> ticked(1) |> Runner.put("/wounded", true)

    assert Runner.stats(
             Enum.reduce(1..20, runner, fn _, runner -> Runner.tick(runner, budget: 1) end)
           ).preemptions == 1
  end

  test "with nothing new there is no planning" do
    runner = Runner.tick(sentry(:forever))

    assert Runner.stats(runner |> Runner.put("/wounded", false) |> ticked(10)) ==
             Runner.stats(runner)
  end

  test "it plans again after a failure, a failed recheck, a finished plan and a reload" do
    last = &(&1 |> Runner.trace() |> List.last() |> elem(1))

    assert last.(
             ticked(
               Runner.new(compiled("sentry"), operators: %{walk: fn _ -> {:error, :fell} end}),
               2
             )
           ) == :operator_failed

    assert last.(ticked(sentry(0, continuous: true), 2)) == :completed

    drift = %{
      variables: vars(ready: false),
      actions: %{
        hope: %{body: [Map.put(set("/ready", true), :phase, :plan_only)]},
        go: %{body: [need("/ready", true)]}
      },
      tasks: [[:hope], [:go]]
    }

    assert last.(ticked(Runner.new(Taskweft.compile!(drift)), 2)) == :recheck_failed

    changed =
      Taskweft.compile!([
        File.read!(example("domains/sentry")),
        %{variables: vars(arrows: 50, new: 1), tasks: [[:walk, :home]]}
      ])

    reloaded =
      sentry(:forever)
      |> Runner.put("/at", "yard")
      |> Runner.tick()
      |> Runner.reload(changed)
      |> Runner.tick()

    assert {last.(reloaded), Runner.steps(reloaded),
            Enum.map(~w(/at /arrows /new), &Runner.get(reloaded, &1))} ==
             {:reloaded, [~w(walk home)], ["yard", 2, 1]}
  end

  test "after a failure to plan it waits longer each time, until the world changes" do
    runner = Runner.new(compiled("sentry"), tasks: [[:bind_wound]])

    failures =
      runner
      |> Stream.iterate(&Runner.tick/1)
      |> Enum.take(21)
      |> Enum.map(&Runner.stats(&1).plan_failures)

    assert failures |> tl() |> Enum.chunk_by(& &1) |> Enum.map(&length/1) == [2, 3, 5, 9, 1]

    assert runner |> ticked(12) |> Runner.put("/at", "well") |> Runner.tick() |> Runner.status() ==
             :done
  end

  test "runners share a budget, none starves, and each finds the plan of a whole search" do
    domain = compiled("blocks_world", ["blocks_world_binding_order"])
    runners = List.duplicate(Runner.new(domain, operators: %{lift: fn _ -> :running end}), 20)
    spent = &(&1 |> Enum.map(fn runner -> Runner.stats(runner).decompositions end) |> Enum.sum())
    frames = runners |> Stream.iterate(&Runner.tick_all(&1, budget: 30)) |> Enum.take(400)

    assert Enum.all?(Enum.zip_with(frames, tl(frames), &(spent.(&2) - spent.(&1) <= 30)))
    assert Enum.all?(Enum.at(frames, 20), &(Runner.stats(&1).decompositions > 0))

    assert Enum.uniq(Enum.map(List.last(frames), &Runner.steps/1)) == [
             Taskweft.solve!(domain).steps
           ]
  end

  test "predicates are asked in planning and at each recheck, and one that raises fails the planning" do
    domain =
      Taskweft.compile!(%{
        actions: %{go: %{body: [%{eval: %{type: "host/check", name: :clear}}]}},
        tasks: [[:go]]
      })

    test = self()

    assert Runner.status(
             Runner.tick(Runner.new(domain, predicates: %{clear: &(send(test, &1) == [])}))
           ) == :done

    assert received() == [[], []]

    assert [{:plan_failed, :start, %{reason: :predicate}}] =
             Runner.trace(
               Runner.tick(Runner.new(domain, predicates: %{clear: fn _ -> exit(:down) end}))
             )
  end

  test "a write into a list changes one item, and a vector keeps its length" do
    variables = [%{name: :list, init: [1]}, %{name: :at, type: :float2, init: [0, 0]}]
    runner = Runner.new(Taskweft.compile!(%{variables: variables, tasks: []}))

    changed =
      runner
      |> Runner.put("/list/-", %{a: 1, b: 2})
      |> Runner.put("/list/0", %{c: 3})
      |> Runner.put("/at/1", 4)

    assert {Runner.get(changed, "/list"), Runner.get(changed, "/at")} ===
             {[%{"c" => 3}, %{"a" => 1, "b" => 2}], [0.0, 4.0]}

    assert_raise Taskweft.Error, ~r/fixed length/, fn -> Runner.put(runner, "/at/-", 4) end
  end
end
