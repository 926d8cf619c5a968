defmodule Taskweft.GoalsTest do
  use Taskweft.Test.Case, async: true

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

  describe "PDDL and HDDL" do
    defp pddl(domain, problem),
      do:
        Taskweft.compile([
          "(define (domain d) #{domain})",
          "(define (problem p) (:domain d) #{problem})"
        ])

    test "costs, conditional effects and quantifiers, with names in any case" do
      plan = Taskweft.solve!(compiled("ferry.pddl", ["ferry_two_cars.pddl"]))

      assert {plan.cost, Plan.draw(plan, :ipc)} ==
               {13,
                "(board Blue north)\n(board Red north)\n(sail north isle)\n(sail isle south)\n(land Red)\n(land Blue)\n"}

      assert Plan.final_state(plan)["at"] == %{
               "Red" => %{"south" => true},
               "Blue" => %{"south" => true}
             }

      assert hd(Taskweft.repair!(plan, 2).steps) == ~w(sail north south)

      assert Taskweft.repair!(plan, 3,
               retry: true,
               observed: %{at: %{RED: %{isle: false, south: true}}, aboard: %{red: false}}
             ).steps == [~w(sail isle south), ~w(land Blue)]

      assert {:error, %{message: "observed: unknown object `Rde`" <> _}} =
               Taskweft.repair(plan, 3, observed: %{aboard: %{Rde: false}})
    end

    test "disjunction, implication, equality, constants, and a predicate that is never declared" do
      domain =
        "(:constants k) (:predicates (p?x) (same ?x ?y)) (:action A :parameters (?x) :precondition (and (or (= ?x k) (exists (?y) (p ?y))) (imply (p ?x) (q)) (same ?x ?x)) :effect (P ?x))"

      assert {:ok, domain} =
               pddl(
                 domain,
                 "(:objects a b) (:init (same k k) (same a a) (same a b)) (:goal (p a))"
               )

      assert [%{severity: :warning, message: "predicate `q` is used but never declared"}] =
               domain.warnings

      for fast <- [true, false],
          do: assert(Taskweft.solve!(domain, fast: fast).steps == [~w(A k), ~w(A a)])
    end

    test "a hierarchy with left recursion and late variables, in the competition's format" do
      plan = Taskweft.solve!(compiled("courier.hddl", ["courier_one_letter.hddl"]))

      assert Enum.map(plan.steps, &Enum.join(&1, " ")) == [
               "Ride Ash Birch",
               "Ride Birch Cedar",
               "Take Summons Cedar",
               "Ride Cedar Birch",
               "Ride Birch Ash",
               "Drop Summons Ash"
             ]

      assert Plan.draw(plan, :ipc) =~
               "root 1\n1 Deliver Summons Ash -> FetchAndBring 2 7 8 13\n2 Reach Cedar -> ByWayOf 3 6\n"

      assert Taskweft.repair!(plan, 3,
               retry: true,
               observed: %{Road: %{Cedar: %{Ash: true, Birch: false}}}
             ).steps == [~w(Ride Cedar Ash), ~w(Drop Summons Ash)]
    end

    test "a hopeless first method is left for another, and no plan is still proved" do
      maze = fn lamps, other_method ->
        {:ok, domain} =
          pddl(
            """
            (:constants first) (:predicates (on ?l)) (:task top) (:task wander)
            (:action switch :parameters (?l) :precondition (not (on ?l)) :effect (on ?l))
            (:action never :precondition (and (on first) (not (on first))))
            (:method more :parameters (?l) :task (wander) :ordered-tasks (and (switch ?l) (wander)))
            (:method enough :task (wander) :subtasks ())
            (:method hopeless :task (top) :ordered-tasks (and (wander) (never))) #{other_method}
            """,
            "(:objects #{Enum.map_join(1..lamps, " ", &"l#{&1}")}) (:htn :tasks (top))"
          )

        Taskweft.solve(domain, time_limit: 60_000)
      end

      direct = "(:method direct :parameters (?l) :task (top) :subtasks (switch ?l))"
      assert {:ok, %{steps: [["switch", _lamp] = step]} = plan} = maze.(60, direct)
      assert %{children: [%{alternative: "direct"}]} = Plan.tree(plan)
      assert {:ok, %{steps: [^step]}} = maze.(60, direct)
      assert {:error, %{reason: :no_plan}} = maze.(13, "")
    end

    test "the goal holds at the end even after a repair, and a metric is minimised" do
      action = &"(:action #{&1} :effect (and (#{&2}) (increase (total-cost) #{&3})))"

      methods =
        for way <- ~w(lamp candle),
            into: "",
            do: "(:method by-#{way} :task (light) :subtasks (#{way}))"

      domain =
        "(:predicates (lit) (fed)) (:task light) #{methods} #{action.("lamp", "lit", 9)} #{action.("candle", "lit", 1)} #{action.("eat", "fed", 1)}"

      {:ok, domain} =
        pddl(
          domain,
          "(:htn :ordered-tasks (and (light) (eat))) (:goal (and (lit) (fed))) (:metric minimize (total-cost))"
        )

      assert %{steps: [["candle"], ["eat"]], optimal: true} = plan = Taskweft.solve!(domain)

      assert Taskweft.repair!(plan, 1, retry: true, observed: %{lit: false}).steps == [
               ["lamp"],
               ["eat"]
             ]
    end

    test "partially ordered subtasks mix, and a precondition need not last until the first" do
      {:ok, domain} =
        pddl(
          """
          (:predicates (quiet) (asked) (told)) (:task call)
          (:method phone :task (call) :precondition (quiet) :ordered-subtasks (and (hear) (ask)))
          (:action ring :effect (and (not (quiet)) (told)))
          (:action hear :precondition (told)) (:action ask :effect (asked))
          (:action answer :precondition (asked))
          """,
          "(:htn :subtasks (and (answer) (ring) (call))) (:init (quiet))"
        )

      plan = Taskweft.solve!(domain)
      assert plan.steps == [["ring"], ["hear"], ["ask"], ["answer"]]
      assert Plan.draw(plan, :ipc) =~ ~r/^\d+ call -> phone \d+ \d+$/m
      assert {:ok, _plan} = Taskweft.validate(domain, plan.steps)
      assert Taskweft.repair!(plan, 2, retry: true).steps == [["ask"], ["answer"]]
    end

    test "faults are located, and what is not supported is refused by name" do
      for {domain, problem, words} <- [
            {"(:action a) (:task t) (:method m :task (t) :subtasks (and (x (a)) (y (a))) " <>
               ":ordering (and (< x y) (< y x)))", "", "the ordering has a cycle"},
            {"(:durative-action a)", "", "a durative action needs a :duration"},
            {"(:durative-action a :duration (= ?duration 1) :effect (p))", "",
             "expected (at start …)"},
            {"(:durative-action a :duration (= ?duration 1) :effect (increase (f) (* #t 2)))", "",
             "continuous effects"},
            {"(:process a)", "", "processes"},
            {"(:types t) (:functions (owner) - t)", "", "object fluents"},
            {"(:action a :effect (oneof (p) (q)))", "", "uncertain effects"},
            {"(:predicates (p))", "(:goal (preference nice (p)))", "preferences"},
            {"(:predicates (p))", "(:init (at 5 (p)))", "timed initial literals"},
            {"(:derived (p) (not (p)))", "", "`p` is derived from its own negation"},
            {"(:derived (p) (q)) (:action a :effect (p))", "",
             "cannot be about a derived predicate"},
            {"(:predicates (caf" <> <<0xE9>> <> "))", "", "not UTF-8"},
            {"(:predicates (p ?x))", "(:objects apple) (:goal (p aple))",
             "unknown object `aple`; did you mean `apple`? (at line 1, column 60)"},
            {"(:predicates (p ?x)) (:action a :effect (p))", "", "p expects 1 arg(s), got 0"},
            {"(:types fruit)", "(:objects apple – fruit)", "this is a typographic dash"},
            {"(:action a :effect (p", "", "this `(` is never closed"}
          ] do
        assert {:error, %{reason: :invalid_document, message: message}} = pddl(domain, problem)
        assert message =~ words
      end
    end
  end
end
