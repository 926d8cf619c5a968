defmodule Taskweft.NetworkTest do
  use Taskweft.Test.Case, async: true

  defp solve(document, options),
    do: with({:ok, domain} <- Taskweft.compile(document), do: Taskweft.solve(domain, options))

  defp starts(document, options \\ []) do
    {:ok, plan} = solve(document, options)
    Map.new(Plan.schedule(plan), &{Enum.join(&1.step, " "), div(&1.start, 1000)})
  end

  defp fault(document, options \\ []) do
    {:error, %{reason: :invalid_document, diagnostics: [first | _]}} = solve(document, options)
    {first.pointer, first.message}
  end

  defp job(seconds, more \\ []), do: Enum.into(more, %{duration: "PT#{seconds}S"})

  defp each(range, subtasks, more \\ []),
    do: Enum.into(more, %{for_each: %{name: :k, in: range}, parallel: true, subtasks: subtasks})

  describe "the order of branches" do
    @talk %{
      variables: vars(asked: false, told: false),
      actions: %{
        ask: %{body: [set("/asked", true)]},
        answer: %{body: [need("/asked", true), set("/told", true)]},
        hear: %{body: [need("/told", true)]}
      },
      methods: %{call: method([[[:ask], [:hear]]])}
    }

    test "is the planner's choice, and their steps mix only with interleave" do
      assert {:ok, %{steps: [["ask"], ["answer"], ["hear"]]}} =
               solve(@talk, tasks: [%{parallel: [[:hear], [:answer], [:ask]]}])

      both = %{parallel: [[:answer], [:call]]}
      assert {:error, %{reason: :no_plan}} = solve(@talk, tasks: [both])

      assert {:ok, %{steps: [["ask"], ["answer"], ["hear"]]}} =
               solve(@talk, tasks: [Map.put(both, :interleave, true)])
    end

    test "follows after, on the state and in time" do
      ordered = %{parallel: %{a: [:answer], b: [:ask]}, after: %{b: [:a]}}
      assert {:error, %{reason: :no_plan}} = solve(@talk, tasks: [ordered])

      site = %{
        variables: vars(needs: %{api: %{db: true, old: true}, db: nil, old: []}),
        actions: %{ship: job(5, params: [:k])}
      }

      checks = [%{eval: math(:neq, "{k}", "old")}]
      loop = each("/needs", [[:ship, "{k}"]], after: "/needs/{k}", check: checks)
      assert starts(site, tasks: [loop]) == %{"ship db" => 0, "ship api" => 5}
    end

    test "many branches with deadlines find the one order that keeps them" do
      run = job(1, params: [:k], resources: [:press], deadline: get("/due/{k}"))
      due = Map.new(1..60, &{&1, 61 - &1})
      document = %{variables: vars(due: due), actions: %{run: run}}

      assert starts(document, tasks: [each("/due", [[:run, "{k}"]])]) ==
               Map.new(1..60, &{"run #{&1}", 60 - &1})
    end

    test "no_plan comes at once for a hopeless branch, a hopeless sequel or independent branches" do
      actions = %{
        load: %{params: [:k], body: [add("/load", get("/kg/{k}")), need("/load", 900, :le)]},
        mark: %{params: [:k], body: [add("/marks/{k}", 1)]},
        leave: %{body: [need("/load", 0, :lt)]},
        audit: %{body: [need("/marks/1", 2)]}
      }

      keys = &Map.new(1..50, fn key -> {key, &1} end)
      document = %{variables: vars(load: 0, kg: keys.(1), marks: keys.(0)), actions: actions}

      for {tasks, state, culprit} <- [
            {[each("/kg", [[:load, "{k}"]])], %{kg: %{37 => 901}}, "`load(37)`"},
            {[each("/kg", [[:load, "{k}"]]), [:leave]], %{}, "`leave()`"},
            {[each("/kg", [[:mark, "{k}"]]), [:audit]], %{}, "`audit()`"}
          ] do
        assert {:error, %{reason: :no_plan, diagnostics: [reason]}} =
                 solve(document, tasks: tasks, state: state, explain: true)

        assert reason.message =~ culprit
      end
    end

    test "the reason for a hopeless branch is not a check that another branch would make hold" do
      actions = %{
        cook: %{body: [set("/ready", true)]},
        plate: %{body: [%{eval: "ready"}]},
        bill: %{body: [%{eval: "licensed"}]}
      }

      document = %{
        variables: vars(ready: false, licensed: false),
        actions: actions,
        methods: %{serve: method([[[:plate], [:bill]]])}
      }

      assert {:error, %{diagnostics: [reason]}} =
               solve(document, tasks: [%{parallel: [[:cook], [:serve]]}], explain: true)

      assert reason.message =~ "`licensed` does not hold: `bill`"
    end

    test "steps that add the keys of a later loop are listed in the order that the loop has" do
      actions = %{
        wait: job(10),
        put: job(1, params: [:k], resources: [:desk], body: [set("/s/{k}", true)]),
        use: %{params: [:k], body: [%{eval: "k == next"}, set("/next", "b")]}
      }

      domain =
        Taskweft.compile!(%{
          variables: vars(s: %{}, next: "a"),
          actions: actions,
          methods: %{late: method([[[:wait], [:put, :a]]])},
          tasks: [
            %{parallel: [[:late], [:put, :b]]},
            %{for_each: %{name: :k, in: "/s"}, subtasks: [[:use, "{k}"]]}
          ],
          minimize: :makespan
        })

      assert {:ok, _plan} = Taskweft.validate(domain, Taskweft.solve!(domain).steps)
    end

    test "a conflict among thousands of claims stays within the memory limit" do
      run = job(1, params: [:k], resources: [:slot], deadline: "PT1S")

      document = %{
        variables: vars(s: Map.new(1..3001, &{&1, true})),
        resources: %{slot: 3000},
        actions: %{run: run}
      }

      options = [tasks: [each("/s", [[:run, "{k}"]])], memory_limit: 30_000_000]
      assert {:error, %{reason: :no_plan}} = solve(document, options)
    end

    test "a search that ends at a limit says how far it got" do
      stop = %{actions: %{stop: %{body: [need("/n", 0, :lt)]}}}
      methods = %{methods: %{go: method([[[:stop]], [[:count], [:go]]])}}

      assert {:error, %{reason: :memory_limit, diagnostics: [reason | _]}} =
               solve([endless(), stop, methods], explain: true, memory_limit: 300_000)

      assert reason.message =~ "`stop()`"
    end
  end

  describe "resources" do
    test "are taken in any order, which may differ from machine to machine" do
      run = %{params: [:job, :machine, :time], duration: "{time}", resources: ["{machine}"]}

      methods = %{
        a: method([[[:run, :a, :saw, 3], [:run, :a, :drill, 2]]]),
        b: method([[[:run, :b, :drill, 3], [:run, :b, :saw, 2]]])
      }

      shop = %{actions: %{run: run}, methods: methods, tasks: [%{parallel: [[:a], [:b]]}]}

      assert %{"optimal" => true, "temporal" => times} =
               answer(Map.put(shop, :minimize, :makespan))

      assert {times["total"], Enum.map(times["steps"], & &1["after"])} ==
               {"PT5S", [[], [], [0, 1], [0, 1]]}

      assert answer(shop)["temporal"]["total"] == "PT10S"
    end

    test "have capacities and amounts, which may come from the state" do
      bake = job(10, params: [:k], resources: [%{"{oven}": get("/trays/{k}")}])

      kitchen = %{
        variables: vars(trays: %{a: 1.5, b: 1, c: 0.5, d: 0}, oven: "big", room: %{big: 2.5}),
        resources: "{room}",
        actions: %{bake: bake},
        tasks: [each("/trays", [[:bake, "{k}"]])]
      }

      assert starts(kitchen) == %{"bake a" => 0, "bake b" => 0, "bake c" => 10, "bake d" => 0}
      assert starts(kitchen, state: %{room: %{big: 3}})["bake c"] == 0

      assert fault(kitchen, state: %{room: %{big: 1}}) ==
               {"/actions/bake/resources/0",
                "action bake: this needs 1.5 of `big`, whose capacity is 1"}
    end

    test "are kept between two steps that name them, and held through an alternative" do
      actions = %{
        first: job(1, resources: [:room]),
        pause: job(1),
        last: job(1, resources: [:room], earliest: "PT5S"),
        other: job(1, resources: [:room], earliest: "PT1S", deadline: "PT4S")
      }

      has_plan? = fn way ->
        document = %{actions: actions, methods: %{visit: method([way])}}
        actions = put_in(actions.first[:deadline], "PT1S")

        match?(
          {:ok, _},
          solve(%{document | actions: actions}, tasks: [%{parallel: [[:visit], [:other]]}])
        )
      end

      refute has_plan?.([[:first], [:last]])
      assert has_plan?.([[:first], [:pause], [:last]])
      refute has_plan?.(%{subtasks: [[:first], [:pause], [:last]], holds: [:room]})
    end
  end

  test "faults of order and of amounts are located" do
    named = &%{actions: idle([:go]), tasks: [%{parallel: %{api: [:go], db: [:go]}, after: &1}]}
    assert {"/tasks/0/after", cycle} = fault(named.(%{api: [:db], db: [:api]}))
    assert cycle =~ "`api` waits for `db` waits for `api`"
    assert {"/tasks/0/after/db/0", unknown} = fault(named.(%{db: [:apu]}))
    assert unknown =~ "unknown branch `apu`"

    loop = &%{variables: vars(needs: &1), tasks: [each("/needs", [], after: "/needs/{k}")]}

    for {needs, words} <- [
          {%{api: [:api]}, "`api` waits for `api`"},
          {%{api: [:apu]}, "did you mean `api`?"},
          {%{api: "db"}, "must give a list"}
        ] do
      assert {"/tasks/0/after", message} = fault(loop.(needs))
      assert message =~ words
    end

    services = %{variables: vars(svc: %{}), tasks: [each("/svc", [], after: "/svc/{k}/neds")]}

    assert {"/tasks/0/after", typo} =
             fault(services, state: %{svc: %{api: %{needs: [:db]}, db: %{}}})

    assert typo =~ "did you mean `needs`?"
    assert {:ok, _} = solve(services, state: %{svc: %{api: %{port: 80}}})

    ovens = %{actions: %{bake: job(1, resources: [:oven])}, tasks: [[:bake]]}
    assert {"/resources/ovn", _} = fault(Map.put(ovens, :resources, %{ovn: 2}))
    assert {:ok, _} = solve(Map.put(ovens, :resources, %{oven: 2, hob: 4}), [])

    assert {"/tasks/0/after", _} = fault(%{tasks: [%{parallel: [], after: %{}}]})
    assert {"/resources/oven", _} = fault(%{resources: %{oven: -1}, tasks: []})
    assert {"/resources", _} = fault(%{resources: ["oven"], tasks: []})
  end

  describe "plans" do
    @trip %{
      actions: %{go: %{params: [:fare], cost: "{fare}"}},
      methods: %{leg: method(for fare <- [3, 1, 1, 2], do: [[:go, fare]])},
      tasks: [[:leg], [:leg]]
    }

    defp fares(plans), do: for(plan <- plans, do: Enum.map(plan.steps, &List.last/1))

    test "gives each different plan once, in written order" do
      assert fares(Taskweft.plans(Taskweft.compile!(@trip))) ==
               for(first <- [3, 1, 2], second <- [3, 1, 2], do: [first, second])
    end

    test "gives ever better plans with minimize" do
      assert fares(Taskweft.plans(Taskweft.compile!(@trip), minimize: :cost)) == [
               [3, 3],
               [3, 1],
               [1, 1]
             ]
    end

    test "is lazy, and raises at a fault" do
      counting =
        Taskweft.compile!([endless(), %{methods: %{go: method([[], [[:count], [:go]]])}}])

      assert counting |> Taskweft.plans() |> Stream.map(&length(&1.steps)) |> Enum.take(3) == [
               0,
               1,
               2
             ]

      assert_raise Taskweft.Error, fn ->
        counting |> Taskweft.plans(tasks: [[:og]]) |> Enum.take(1)
      end
    end
  end
end
