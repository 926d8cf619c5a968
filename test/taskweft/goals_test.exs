defmodule Taskweft.GoalsTest do
  use Taskweft.Test.Case, async: true

  test "a range that lists an item twice does not mix up the calls" do
    actions = %{
      dec: %{params: [:x], ranges: %{x: "/items"}, body: [%{do: "n -= 1"}]},
      inc: %{body: [%{eval: "host.check('may')"}, %{do: "n += 1"}]}
    }

    domain = Taskweft.compile!(%{variables: vars(n: 0, items: ~w(a a)), actions: actions})
    options = [tasks: [%{achieve: "n >= 3"}], fast: true, predicates: %{may: fn [] -> true end}]
    assert Taskweft.solve!(domain, options).steps == [["inc"], ["inc"], ["inc"]]
  end

  test "listing what nested loops do ends at a limit" do
    loops = nest(5, %{do: "done = true"}, &%{"flow/for": %{endIndex: 255, loopBody: [&1]}})

    domain =
      Taskweft.compile!(%{variables: vars(done: false), actions: %{spin: %{body: [loops]}}})

    assert {:error, %{reason: :memory_limit}} =
             Taskweft.solve(domain, tasks: [%{achieve: "done"}], memory_limit: 2_000_000)
  end

  test "achieve plans, replays, is repaired and explained" do
    document = File.read!(example("domains/quest"))

    assert [["go", "forest"], ["take_key"], _, _, ["take_relic"], _, ["go", "village"]] =
             plan = steps(document)

    assert replan(document, Enum.take(plan, 2), -1)["new_plan"] == Enum.drop(plan, 2)
    assert replan(document, plan, 1)["recovered"] == false

    shortcut =
      Taskweft.repair!(Taskweft.solve!(compiled("quest")), 5,
        observed: %{road: %{crypt: %{village: true}}}
      )

    assert {shortcut.steps, hd(Plan.tree(shortcut).children).kind} == {[~w(go village)], :goal}

    assert {:error, %{diagnostics: [reason]}} =
             Taskweft.solve(compiled("quest"),
               state: %{flag: %{key_in_stump: false}},
               explain: true
             )

    assert reason.message =~
             "`/flag/has_relic` is false, needs true, and no steps can bring that about"
  end

  test "inside a method, it tries other ways to its goal when what follows fails" do
    light = &%{body: [set("/lit/#{&1}/on", true), set("/by", &2)]}

    actions = %{
      a: light.(:hall, "a"),
      b: light.(:hall, "b"),
      thank_b: %{body: [need("/by", "b")]}
    }

    assert steps(%{
             actions: actions,
             methods: %{
               m: method([:room], [[%{achieve: %{lit: %{"{room}": %{on: true}}}}, [:thank_b]]])
             },
             tasks: [[:m, :hall]]
           }) == [["b"], ["thank_b"]]
  end

  test "a dearer way is taken where the cheapest misses a deadline" do
    arrive = [set("/there", true)]

    actions = %{
      walk: %{duration: "PT2H", body: arrive},
      taxi: %{cost: 9, duration: "PT5M", body: arrive},
      board: %{deadline: "PT1H", params: [:gate]}
    }

    assert steps(%{actions: actions, tasks: [%{achieve: %{there: true}}, [:board, 1]]}) == [
             ["taxi"],
             ["board", 1]
           ]
  end

  test "a long fast search gives a plan that runs, also where a range shrinks" do
    crates = for n <- 1..120, do: "c#{n}"
    each = &Map.new(crates, fn crate -> {crate, &1} end)
    action = &%{params: [:c], ranges: %{c: "/yard"}, body: &1}
    label = action.([set("/labelled/{c}", true)])

    for leaving <- [[], [%{"pointer/clear" => "/yard/{c}"}]] do
      ship = action.([need("/packed/{c}", true), set("/shipped/{c}", true)] ++ leaving)

      plan =
        steps(%{
          variables:
            vars(
              yard: each.(1),
              packed: each.(false),
              labelled: each.(false),
              shipped: each.(false)
            ),
          actions: %{label: label, pack: action.([set("/packed/{c}", true)]), ship: ship},
          tasks: [%{achieve: %{shipped: each.(true), labelled: each.(true)}, fast: true}]
        })

      for crate <- crates do
        done = for [name, ^crate] <- plan, do: name
        assert Enum.sort(done) == ~w(label pack ship)
        assert done -- ["label"] == ~w(pack ship)
        assert leaving == [] or List.last(done) == "ship"
      end
    end
  end

  test "the value wanted of a scalar may be a node in a subtask, and is refused at top level" do
    goal = %{achieve: %{n: math(:add, 1, 1)}}

    document = %{
      variables: vars(n: 0),
      actions: %{up: %{body: [add("/n", 1)]}},
      methods: %{m: method([[goal]])}
    }

    assert steps(Map.put(document, :tasks, [[:m]])) == [["up"], ["up"]]

    keyed = %{document | variables: vars(n: 0, v: %{a: 0})}
    two = %{v: %{a: %{type: "add", a: 1, b: 1}}}

    for task <- [
          goal,
          %{achieve: two},
          %{multigoal: two},
          %{goal: [%{pointer: "/v/a", eq: two.v.a}]}
        ],
        do:
          assert(
            steps(Map.put(keyed, :tasks, [task])) =~ "a top-level goal is taken as it stands"
          )
  end

  test "a range may grow on the way" do
    actions = %{
      find: %{body: [set("/known/cave", true)]},
      go: %{params: [:to], ranges: %{to: "/known"}, body: [set("/at", "{to}")]}
    }

    assert steps(%{
             variables: vars(known: %{camp: true}),
             actions: actions,
             tasks: [%{achieve: %{at: "cave"}}]
           }) == [["find"], ~w(go cave)]
  end

  test "applicable and dead_ends, with and without a proof" do
    assert Taskweft.applicable!(compiled("quest"), state: %{at: "forest"}) == [
             ~w(go village),
             ~w(go crypt),
             ["take_key"]
           ]

    assert %{dead_end: [~w(go forest), ["take_key"], ~w(go village), ["sell_key"]], proved: true} =
             Taskweft.dead_ends!(compiled("quest"))

    assert %{dead_end: nil, proved: true} =
             Taskweft.dead_ends!(compiled("quest"), goal: %{at: "crypt"})

    assert %{dead_end: nil, proved: false} =
             Taskweft.dead_ends!(Taskweft.compile!(endless()),
               goal: %{n: 1_000_000_000},
               memory_limit: 1_000_000
             )
  end

  test "counters guide the search, and show at once that a tool is missing" do
    actions = %{
      chop: %{body: [%{eval: "axe"}, %{do: "wood += 1"}]},
      quarry: %{body: [%{do: "stone += 1"}]}
    }

    camp = Taskweft.compile!(%{variables: vars(wood: 0, stone: 0, axe: true), actions: actions})
    tasks = [%{achieve: "wood >= 200 and stone >= 200"}]
    assert %{cost: 400, optimal: true} = Taskweft.solve!(camp, tasks: tasks)

    assert {:error, %{reason: :no_plan}} =
             Taskweft.solve(camp, tasks: tasks, state: %{axe: false})
  end

  test "a plan that is late is not called optimal unless lateness was minimised" do
    arrive = [set("/there", true)]

    actions = %{
      walk: %{duration: "PT100S", due: "PT1S", body: arrive},
      taxi: %{cost: 5, body: arrive}
    }

    domain = Taskweft.compile!(%{actions: actions, tasks: [%{achieve: %{there: true}}]})
    assert %{cost: 100, optimal: false, bound: 1} = Taskweft.solve!(domain)
    assert %{cost: 5, optimal: true} = Taskweft.solve!(domain, minimize: :cost)
  end

  test "a limit says what to try" do
    assert {:error, %{reason: :memory_limit, message: message}} =
             Taskweft.solve(Taskweft.compile!(endless()), memory_limit: 1_000_000)

    assert message =~ "planner_memory_budget_exceeded. Raise `memory_limit:`, or give `explain:`"
  end
end
