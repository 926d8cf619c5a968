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
             {:discarded, :world_changed, [2], [2]},
             {:discarded, :requested, [2], [2]}
           ]

    assert %{plans: 2, preemptions: 1, mtr_discards: 3} = Runner.stats(runner)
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
             Enum.reduce(1..40, runner, fn _, runner -> Runner.tick(runner, budget: 1) end)
           ).preemptions == 1
  end

  test "a sensor's values are kept and checked, however alike they are" do
    variables = [
      %{name: :hp, type: :int, init: 100},
      %{name: :at, type: :float2, init: [0, 0]},
      %{name: :count, type: :int, init: 0}
    ]

    ways = [%{check: [need("/hp", 20, :le)], subtasks: [[:flee]]}, [[:rest]]]

    domain =
      Taskweft.compile!(%{
        variables: variables,
        actions: idle([:flee, :rest]),
        methods: %{live: method(ways)},
        tasks: [[:live]]
      })

    slow = fn _args -> :running end
    sense = &(&2 |> Runner.merge(%{hp: &1, at: [&1 / 2, 0.5], count: 2.0}) |> Runner.tick())

    runner =
      Enum.reduce([99, 98], Runner.new(domain, operators: %{flee: slow, rest: slow}), sense)

    hurt = Enum.reduce(97..21//-1, runner, sense)

    assert Runner.stats(hurt) == Runner.stats(runner)
    assert Enum.map(~w(/hp /at /at/0), &Runner.get(hurt, &1)) == [21, [10.5, 0.5], 10.5]
    assert hurt |> Runner.put("/at/1", 7) |> Runner.get("/at") == [10.5, 7.0]
    assert hurt |> Runner.put("/hp", 50) |> Runner.merge(%{hp: 21}) |> Runner.get("/hp") == 21
    assert Runner.steps(sense.(20, hurt)) == [["flee"]]

    for wrong <- [%{hp: 30.5}, %{count: 2.5}, %{at: [1.0]}, %{hp: 0x1_0000_0000_0000_0000}],
        do: assert_raise(Taskweft.Error, fn -> Runner.merge(hurt, wrong) end)
  end

  test "a variable that only the runner's own tasks read is news" do
    domain =
      Taskweft.compile!(%{
        variables: vars(lit: false),
        actions: %{light: %{body: [set("/done", true)]}}
      })

    runner = Runner.tick(Runner.new(domain, tasks: [%{multigoal: %{lit: true}}]))
    assert Runner.status(runner) == :waiting
    assert runner |> Runner.put("/lit", true) |> Runner.tick() |> Runner.status() == :done
  end

  test "old copies of a runner keep their own blackboards, however large" do
    fresh = Runner.new(Taskweft.compile!(%{variables: vars(map: %{}), tasks: []}))
    copies = Enum.scan(1..400, fresh, &Runner.put(&2, "/map/k#{rem(&1, 250)}", &1))

    for {copy, count} <- Enum.take_every(Enum.with_index(copies, 1), 7) do
      expected = Map.new(1..count, &{"k#{rem(&1, 250)}", &1})
      assert Runner.get(copy, "/map") == expected

      assert copy |> Runner.put("/map/new", 0) |> Runner.get("/map") ==
               Map.put(expected, "new", 0)
    end
  end

  test "those with no plan are served first" do
    busy = sentry(:forever) |> Runner.tick() |> Runner.put("/arrows", 7) |> List.duplicate(30)
    waited = Runner.tick_all(busy, budget: 1)

    assert (waited ++ [sentry(:forever)])
           |> Runner.tick_all(budget: 10)
           |> List.last()
           |> Runner.status() == :running
  end

  test "a search over actions keeps to each tick's budget, and to the step limit" do
    domain = compiled("crafting")
    slow = Map.new(Taskweft.Domain.actions(domain), &{&1, fn _args -> :running end})
    ticks = domain |> Runner.new(operators: slow) |> Stream.iterate(&Runner.tick(&1, budget: 3))

    {planning, [planned]} =
      ticks
      |> Enum.take(1000)
      |> Enum.split_while(&(Runner.steps(&1) == []))
      |> then(fn {before, later} -> {before, Enum.take(later, 1)} end)

    assert length(planning) > 5 and Runner.steps(planned) == Taskweft.solve!(domain).steps
    assert Runner.stats(planned).decompositions <= 3 * length(planning)
    limited = Runner.tick(Runner.new(domain, step_limit: 10))

    assert {:waiting, [{:plan_failed, :start, %{reason: :step_limit}}]} =
             {Runner.status(limited), Runner.trace(limited)}
  end

  test "each step has a status" do
    actions = %{dig: %{}, lift: %{resources: [:crane]}, seal: %{}}

    domain =
      Taskweft.compile!(%{
        actions: actions,
        tasks: [[:dig], %{parallel: [[:lift], [:lift]]}, [:seal]]
      })

    runner = Runner.tick(Runner.new(domain, operators: %{lift: fn _args -> :running end}))

    assert Runner.progress(runner) == [
             {["dig"], :done},
             {["lift"], :running},
             {["lift"], :applicable},
             {["seal"], :pending}
           ]
  end

  test "with nothing new there is no planning" do
    runner = Runner.tick(sentry(:forever))

    assert Runner.stats(runner |> Runner.put("/wounded", false) |> ticked(10)) ==
             Runner.stats(runner)
  end

  test "it plans again after a failure, a failed recheck, a finished plan and a reload" do
    last = &(&1 |> Runner.trace() |> List.last() |> elem(1))

    falls = %{walk: fn _ -> {:error, :fell} end}

    assert last.(
             ticked(Runner.new(compiled("sentry"), operators: falls, state: %{noise: "barn"}), 2)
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
