defmodule Taskweft.PDDLTest do
  use Taskweft.Test.Case, async: true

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
              "(board Red north)\n(board Blue north)\n(sail north isle)\n(sail isle south)\n(land Red)\n(land Blue)\n"}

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

  @kitchen """
  (:types dish) (:predicates (raw ?d) (done ?d) (served ?d) (oven-free)) (:functions (minutes ?d))
  (:durative-action cook :parameters (?d - dish) :duration (= ?duration (* 60 (minutes ?d)))
    :condition (at start (raw ?d)) :effect (and (at start (not (raw ?d))) (at end (done ?d))))
  (:durative-action serve :parameters (?d - dish) :duration (= ?duration 10)
    :condition (over all (done ?d)) :effect (at end (served ?d)))
  """
  @dinner """
  (:objects rice egg - dish) (:init (raw rice) (raw egg) (= (minutes rice) 2) (= (minutes egg) 1))
  (:goal (forall (?d - dish) (served ?d))) (:metric minimize (total-time))
  """

  test "durative actions make a network, which is drawn, stored, repaired and run" do
    {:ok, kitchen} = pddl(@kitchen, @dinner)
    plan = Taskweft.solve!(kitchen)

    times =
      Map.new(
        Plan.schedule(plan),
        &{Enum.join(&1.step, " "), {div(&1.start, 1000), div(&1.end, 1000)}}
      )

    assert times == %{
             "cook rice" => {0, 120},
             "cook egg" => {0, 60},
             "serve rice" => {120, 130},
             "serve egg" => {60, 70}
           }

    assert Plan.draw(plan, :gantt) =~ "PT2M – PT2M10S"
    assert Plan.draw(plan, :ipc) =~ "60.01: (serve egg) [10]\n120.01: (serve rice) [10]\n"
    assert plan |> Plan.dump() |> Plan.load!(kitchen) |> Plan.schedule() == Plan.schedule(plan)

    [rice, egg] =
      for dish <- ~w(rice egg), do: Enum.find_index(plan.steps, &(&1 == ["cook", dish]))

    rest = Taskweft.repair!(plan, -1, finished: [egg], running: [rice], elapsed: 60_000)
    assert [~w(cook rice) | others] = rest.steps
    assert Enum.sort(others) == [~w(serve egg), ~w(serve rice)]
    assert Enum.max(for slot <- Plan.schedule(rest), do: slot.end) == 130_000

    test = self()

    cook = fn [dish] ->
      send(test, {dish, self()})
      receive do: (:go -> :ok)
    end

    job = Task.async(fn -> Taskweft.run!(kitchen, operators: %{cook: cook}) end)
    assert_receive {"rice", rice}, 5000
    assert_receive {"egg", egg}, 5000
    Enum.each([rice, egg], &send(&1, :go))
    assert Enum.sort(Task.await(job).steps) == Enum.sort(plan.steps)
  end

  test "actions that must overlap are named as such, and are not taken for no plan" do
    cellar = """
    (:predicates (match) (light) (mended))
    (:durative-action burn :duration (= ?duration 8) :condition (at start (match))
      :effect (and (at start (not (match))) (at start (light)) (at end (not (light)))))
    (:durative-action mend :duration (= ?duration 5) :condition (over all (light)) :effect (at end (mended)))
    """

    solve = &Taskweft.solve(elem(pddl(cellar, "(:init #{&1}) (:goal (mended))"), 1))
    assert {:error, %{reason: :invalid_document, message: message}} = solve.("(match)")
    assert message =~ "must overlap"
    assert {:error, %{reason: :no_plan}} = solve.("")
  end

  test "a metric over numbers is minimised, and one that cannot be is a warning" do
    tank = """
    (:functions (level) (noise))
    (:action pour :effect (and (increase (level) 1) (increase (noise) 1)))
    (:action pump :effect (and (increase (level) 4) (increase (noise) 9)))
    """

    problem = &"(:init (= (level) 0) (= (noise) 0)) (:goal (>= (level) 4)) #{&1}"
    assert {:ok, shortest} = pddl(tank, problem.(""))
    assert %{steps: [["pump"]], optimal: true} = Taskweft.solve!(shortest)
    assert {:ok, quietest} = pddl(tank, problem.("(:metric minimize (* 2 (noise)))"))
    assert %{cost: 8, optimal: true} = Taskweft.solve!(quietest, workers: 2)

    assert {:ok, %{warnings: [%{message: warning}]} = odd} =
             pddl(tank, problem.("(:metric minimize (* (level) (noise)))"))

    assert warning =~ "metric"
    assert %{optimal: false} = Taskweft.solve!(odd)
  end

  test "a metric that an action may lower is a warning, however the amount comes to be negative" do
    domain = """
    (:predicates (bought) (claimed)) (:functions (paid) (rebate))
    (:action buy :effect (and (bought) (increase (paid) 3)))
    (:action claim :precondition (bought) :effect (and (claimed) (increase (paid) (rebate))))
    """

    for {more, rebate, optimal} <- [
          {"", 2, true},
          {"", -9, false},
          {"(:action wait :effect (decrease (rebate) 1))", 2, false}
        ] do
      {:ok, shop} =
        pddl(
          domain <> more,
          "(:init (= (paid) 0) (= (rebate) #{rebate})) (:goal (claimed)) (:metric minimize (paid))"
        )

      assert %{steps: [["buy"], ["claim"]], optimal: ^optimal} = Taskweft.solve!(shop)
      assert Enum.empty?(shop.warnings) == optimal
    end
  end

  test "an action cannot both assign and add to one number" do
    pour =
      "(:functions (level ?j)) (:action pour :parameters (?a ?b) :effect (and (assign (level ?a) 0) (increase (level ?b) 1)))"

    {:ok, jugs} =
      pddl(pour, "(:objects x y) (:init (= (level x) 1) (= (level y) 1)) (:goal (> (level x) 1))")

    assert Taskweft.applicable!(jugs) == [~w(pour x y), ~w(pour y x)]
  end

  test "a duration with bounds gives no_plan only where no length would help" do
    charge =
      &"(:predicates (plugged)) (:functions (level)) (:durative-action charge :duration (and (>= ?duration 1) (<= ?duration 9)) #{&1})"

    solve =
      &Taskweft.solve(elem(pddl(charge.(&1), "(:init (= (level) 0)) (:goal (= (level) 0.5))"), 1))

    assert {:error, %{reason: :no_plan}} =
             solve.(":condition (at start (plugged)) :effect (at end (assign (level) 0.5))")

    assert {:error, %{message: message}} =
             solve.(":effect (at end (assign (level) (/ ?duration 4)))")

    assert message =~ "or must take longer than their least duration"
  end

  test "a durative step that fails leaves no effect, so a job takes a detour" do
    move = """
    (:predicates (in ?x) (road ?x ?y))
    (:durative-action move :parameters (?x ?y) :duration (= ?duration 5)
      :condition (at start (and (in ?x) (road ?x ?y))) :effect (and (at start (not (in ?x))) (at end (in ?y))))
    """

    {:ok, roads} =
      pddl(
        move,
        "(:objects a b c) (:init (in a) (road a c) (road a b) (road b c)) (:goal (in c))"
      )

    operators = %{move: &if(&1 == ~w(a c), do: {:error, :blocked}, else: :ok)}
    assert Taskweft.run!(roads, operators: operators).steps == [~w(move a b), ~w(move b c)]
  end

  test "in the competition's format, a fact does not change just as a disjunction names it" do
    actions = """
    (:predicates (sun) (lamp) (read) (lit))
    (:durative-action read :duration (= ?duration 2) :condition (at start (or (sun) (lamp))) :effect (at end (read)))
    (:durative-action light :duration (= ?duration 2) :effect (and (at start (lamp)) (at end (lit))))
    """

    {:ok, room} = pddl(actions, "(:init (sun)) (:goal (and (read) (lit)))")
    assert Plan.draw(Taskweft.solve!(room), :ipc) =~ ~r/\A0\.0: .*\n0\.01: /
  end

  test "a file as people write it is taken, with a warning for what stands twice" do
    paint =
      "(:types wall wall) (:predicates (red)) (:action paint :effect (and (red) (increase total-cost (* 2 4)))) ; se" <>
        <<0xF1>> <> "al\n"

    assert {:ok, domain} =
             pddl(
               paint,
               "(:objects a a - wall) (:goal (red)) (:length (:serial 1)) (:metric minimize total-cost)"
             )

    assert Taskweft.solve!(domain).cost == 8
    assert Enum.count(domain.warnings, &(&1.message =~ "twice")) == 2
  end

  defp outcome(domain, problem) do
    with {:ok, domain} <- pddl(domain, problem), {:ok, plan} <- Taskweft.solve(domain) do
      plan.steps
    else
      {:error, error} -> error.message
    end
  end

  test "the proof of the best plan allows for an assignment that goes part of the way" do
    actions = """
    (:predicates (on ?o)) (:functions (x))
    (:action inc :effect (increase (x) 1)) (:action jump :effect (assign (x) 5))
    (:action flip :parameters (?o) :effect (on ?o))
    """

    objects = Enum.map_join(1..20, " ", &"o#{&1}")
    goal = "(:goal (and (>= (x) 10) (forall (?o) (on ?o))))"
    assert length(outcome(actions, "(:objects #{objects}) (:init (= (x) 0)) #{goal}")) == 26
  end

  test "a quantifier does not pass over a number with no value, nor change one number twice" do
    declared = "(:predicates (done)) (:functions (fuel ?t) (f))"
    one = "(:objects a b) (:init (= (fuel a) 5) (= (f) 0)) (:goal (done))"
    both = String.replace(one, "(:init", "(:init (= (fuel b) 5)")
    go = &"#{declared} (:action go :precondition #{&1} :effect (and (done) #{&2}))"

    for condition <- ["(forall (?t) (>= (fuel ?t) 1))", "(not (exists (?t) (< (fuel ?t) 1)))"] do
      assert outcome(go.(condition, ""), one) =~ "no_plan"
      assert outcome(go.(condition, ""), both) == [["go"]]
    end

    assert outcome(go.("(exists (?t) (>= (fuel ?t) 1))", ""), one) == [["go"]]
    assert outcome(go.("(and)", "(forall (?t) (increase (f) (fuel ?t)))"), both) == [["go"]]
    assert outcome(go.("(and)", "(forall (?t) (assign (f) (fuel ?t)))"), both) =~ "no_plan"
  end

  test "a durative action sees its own start through a rule, and its own duration at its end" do
    work = """
    (:predicates (on) (lit) (done)) (:derived (lit) (on))
    (:durative-action work :duration (= ?duration 1) :condition (over all (lit)) :effect (and (at start (on)) (at end (done))))
    """

    assert outcome(work, "(:goal (done))") == [["work"]]

    mend = """
    (:predicates (lit) (done)) (:functions (fuel))
    (:durative-action light :duration (= ?duration 100) :effect (and (at start (lit)) (at end (not (lit)))))
    (:durative-action mend :duration (= ?duration 1)
      :condition (and (over all (lit)) (at end (>= (fuel) ?duration))) :effect (at end (done)))
    """

    assert outcome(mend, "(:init (= (fuel) 5)) (:goal (done))") =~ "must overlap"
  end

  test "numbers too large to pack still give a durative plan" do
    actions = """
    (:predicates (idle) (done)) (:functions (f))
    (:durative-action rest :duration (= ?duration 1) :effect (at end (idle)))
    (:durative-action work :duration (= ?duration 1) :condition (at start (< (f) (* 1e9 1e9)))
      :effect (and (at end (increase (f) 1)) (at end (done))))
    """

    assert outcome(actions, "(:init (= (f) 0)) (:goal (done))") == [["work"]]
  end

  test "a wrong plan is told which argument has the wrong type, or which goal it misses" do
    {:ok, domain} =
      pddl(
        "(:types car boat) (:predicates (gone ?x)) (:action go :parameters (?x - car) :effect (gone ?x))",
        "(:objects a b - car c - boat) (:goal (and (gone a) (gone b)))"
      )

    for {step, said} <- [{~w(go c), "`/car/c` is false"}, {~w(go a), "`/gone/b` is false"}] do
      assert {:error, %{message: message}} = Taskweft.validate(domain, [step])
      assert message =~ said
    end
  end

  test "`either` is the same type wherever it stands" do
    take =
      "(:types a b) (:predicates (has ?p)) (:action take :parameters (?p - (either a b)) :effect (has ?p))"

    assert outcome(take, "(:objects x - (either b a)) (:goal (has x))") == [~w(take x)]
  end

  test "wide sums count towards the limit on nesting" do
    sum = nest(40, "(f)", &"(+ #{&1}#{String.duplicate(" 1", 63)})")

    assert outcome("(:functions (f))", "(:init (= (f) 0)) (:goal (> #{sum} 0))") =~
             "nested more than 128 deep"
  end

  test "a task that may go on for ever is not padded" do
    ways =
      for verb <- ~w(open shut),
          into: "",
          do:
            "(:method to-#{verb} :parameters (?d) :task (rounds) :ordered-subtasks (and (#{verb} ?d) (rounds)))"

    {:ok, doors} =
      pddl(
        """
        (:predicates (ajar ?d)) (:task rounds) #{ways} (:method stop :task (rounds) :subtasks ())
        (:action open :parameters (?d) :precondition (not (ajar ?d)) :effect (ajar ?d))
        (:action shut :parameters (?d) :precondition (ajar ?d) :effect (not (ajar ?d)))
        """,
        "(:objects a b c d e f g h) (:htn :tasks (rounds)) (:init (ajar a)) (:goal (and (not (ajar a)) (ajar h)))"
      )

    assert Enum.sort(Taskweft.solve!(doors).steps) == [~w(open h), ~w(shut a)]
  end
end
