defmodule Taskweft.SearchTest do
  use Taskweft.Test.Case, async: true

  defp looping(ways, actions),
    do:
      steps(%{
        variables: vars(n: 0),
        actions: actions,
        methods: %{m: method(ways)},
        tasks: [[:m]]
      })

  test "there is no depth limit" do
    assert length(
             looping([%{check: [need("/n", 5000)]}, [[:up], [:m]]], %{up: %{body: [add("/n", 1)]}})
           ) == 5000
  end

  test "loops do not pad a plan" do
    assert looping([[[:wait], [:m]], [[:go]]], idle([:wait, :go])) == [["go"]]
    assert looping([[[:m], [:go]], [[:go]]], idle([:go])) == [["go"]]
    assert looping([[[:wait], [:m]]], idle([:wait])) == "no_plan"
  end

  test "left recursion deepens only as far as it must" do
    actions = %{up: %{body: [add("/n", 1)]}, top: %{body: [need("/n", 3)]}}

    assert steps(%{
             variables: vars(n: 0),
             actions: actions,
             methods: %{m: method([[[:m], [:up]], []])},
             tasks: [[:m], [:top]]
           }) == [["up"], ["up"], ["up"], ["top"]]
  end

  test "each call tries the first alternative first" do
    actions = %{best: %{body: [need("/n", 1)]}, worse: %{}, mend: %{body: [set("/n", 1)]}}

    assert steps(%{
             variables: vars(n: 0),
             actions: actions,
             methods: %{m: method([[[:best]], [[:worse]]])},
             tasks: [[:m], [:mend], [:m]]
           }) == [["worse"], ["mend"], ["best"]]
  end

  test "a goal keeps its written order where a multigoal searches it, at top level and as a subtask" do
    put_on = %{params: [:item], body: [need("/worn/shoe", false), set("/worn/{item}", true)]}

    base = %{
      variables: vars(worn: %{shoe: false, sock: false}),
      actions: %{put_on: put_on},
      capabilities: %{entities: %{ann: [:walk]}}
    }

    goal = %{goal: for(item <- ~w(shoe sock), do: %{pointer: "/worn/#{item}", eq: true})}

    for {task, expected} <- [
          {goal, "no_plan"},
          {%{multigoal: %{worn: [shoe: true, sock: true]}}, [~w(put_on sock), ~w(put_on shoe)]}
        ],
        top <- [task, [:dress]] do
      methods = %{worn: method([:item, :_], [[[:put_on, "{item}"]]]), dress: method([[task]])}
      assert steps(Map.merge(base, %{methods: methods, tasks: [top]})) == expected
    end
  end

  test "a goal on a relation holds when the relation does" do
    owns =
      &steps(%{
        capabilities: %{graph: %{edges: [%{subject: :ann, rel: :OWNS, object: :van}]}},
        goals: [%{pointer: "/OWNS/ann", eq: &1}]
      })

    assert {owns.(:van), owns.(:bus)} == {[], "no_plan"}
  end

  test "a scan commits to its first match, in written order; each comes back for the next" do
    base = %{
      variables: vars(job: [z: 1, a: 1]),
      actions: %{do: %{params: [:k], body: [%{eval: math(:neq, "{k}", "z")}]}},
      tasks: [[:pick]]
    }

    assert steps(
             Map.put(base, :methods, %{
               pick: %{scan: %{over: :job, branches: [%{subtasks: [[:do, "{_key}"]]}]}}
             })
           ) == "no_plan"

    assert steps(
             Map.put(base, :methods, %{
               pick: method([%{bind: [%{name: :k, each: "/job"}], subtasks: [[:do, "{k}"]]}])
             })
           ) == [~w(do a)]
  end

  test "states that differ only in the order of their keys are told apart where that order counts" do
    actions = %{
      mark: %{params: [:k], body: [set("/seen/{k}", true)]},
      is_b: %{params: [:k], body: [%{eval: math(:eq, "{k}", "b")}]}
    }

    marks = for order <- [~w(a a b), ~w(a b), ~w(b a)], do: for(key <- order, do: [:mark, key])

    methods = %{
      both: method(marks),
      first: %{scan: %{over: :seen, branches: [%{subtasks: [[:is_b, "{_key}"]]}]}}
    }

    assert steps(%{actions: actions, methods: methods, tasks: [[:both], [:first]]}) == [
             ~w(mark b),
             ~w(mark a),
             ~w(is_b b)
           ]
  end

  test "a check that is tested early does not raise what an earlier check prevents" do
    bind = [%{name: :a, each: "/size"}, %{name: :b, each: "/size"}]

    checks = [
      %{eval: math(:and, math(:neq, get("/size/{a}"), nil), math(:eq, "{a}", "{b}"))},
      need("/size/{a}", 1, :gt)
    ]

    ways = [%{bind: bind, check: checks, subtasks: [[:use, "{b}"]]}]

    assert steps(%{
             variables: vars(size: [none: nil, big: 2]),
             actions: %{use: %{params: [:k]}},
             methods: %{m: method(ways)},
             tasks: [[:m]]
           }) == [~w(use big)]
  end

  test "random draws replay, and follow the seed" do
    actions = %{toss: %{body: [%{eval: math(:lt, %{type: "math/random"}, 0.1)}]}, wait: %{}}

    document = %{
      actions: actions,
      methods: %{m: method([[[:toss]], [[:wait], [:m]]])},
      tasks: List.duplicate([:m], 5)
    }

    by_seed =
      for seed <- [0, 0, 1], do: Taskweft.solve!(Taskweft.compile!(document), seed: seed).steps

    assert [same, same, other] = by_seed
    assert steps(document) == same and same != other
  end

  test "the explanation is the true tree" do
    explain = explain(merged("temporal_travel", "travel_taxi"))["explain"]

    shape =
      for node <- explain["solution_tree"],
          do: {node["kind"], node["parent"], node["name"], node["alternative"], node["plan_step"]}

    assert shape == [
             {"root", -1, nil, nil, nil},
             {"task", 0, "travel", "by_taxi", nil},
             {"action", 1, "hail", nil, 0},
             {"action", 1, "ride", nil, 1},
             {"action", 1, "pay", nil, 2}
           ]

    assert %{
             "mode" => "native",
             "status" => "ok",
             "action_nodes" => [2, 3, 4],
             "plan_steps" => [_, _, _]
           } = explain
  end

  test "with no plan, it names the tasks, the guard, its values and its place" do
    load = %{params: [:v, :p], body: [need("/load/{v}", 40, :le)]}

    ways = [
      %{name: :by_air, check: [%{eval: math(:not, true)}]},
      %{name: :by_van, subtasks: [[:load, :van, "{p}"]]}
    ]

    explained =
      explain(%{
        variables: vars(load: %{van: 48}),
        actions: %{load: load},
        methods: %{deliver: method([:p], ways)},
        tasks: [[:deliver, :p3]]
      })

    assert %{
             "status" => "no_plan",
             "explain" => %{
               "failure_tree" => [%{"name" => "deliver", "args" => ["p3"]}],
               "reasons" => [by_air, by_van]
             }
           } = explained

    assert by_air["message"] == "`deliver(p3)` [by_air]: the guard can never hold"

    assert by_van["message"] ==
             "`deliver(p3)` → `load(van, p3)`: `/load/van` is 48, needs at most 40"

    assert %{"operands" => [48, 40], "pointer" => "/actions/load/body/0/eval", "line" => 1} =
             by_van
  end

  test "among many keys, a loop takes just those that pass, whatever they hold" do
    held = %{1500 => 1, 1501 => 1.0, 2900 => %{a: 1}, 2901 => [1], 2902 => nil, 2903 => 1}
    weights = 1..3000 |> Map.new(&{&1, 0}) |> Map.merge(held) |> Map.delete(2999)

    passing = fn check ->
      loop = %{for_each: %{name: :box, in: "/box"}, check: check, subtasks: [[:take, "{box}"]]}

      variables = [
        %{name: :weight, init: weights, default: 1} | vars(box: Map.new(1..3000, &{&1, &1}))
      ]

      document = %{variables: variables, actions: %{take: %{params: [:box]}}, tasks: [loop]}
      for [_take, box] <- steps(document), do: String.to_integer(box)
    end

    assert passing.([need("/weight/{box}", 1)]) == [1500, 1501, 2903, 2999]

    assert passing.([need("/weight/{box}", 0, :neq), need("/box/{box}", 2903, :neq)]) ==
             [1500, 1501, 2900, 2901, 2902, 2999]
  end

  test "each check of an action sees the names that it binds, in whatever order they are needed" do
    bind = for name <- ~w(a b c), do: %{name: name, pointer: "/v/#{name}"}
    checks = [need("/v/a", 1), need("/v/b", "{b}"), need("/v/a", "{a}"), need("/w/{c}", true)]

    for order <- [checks, Enum.reverse(checks)] do
      action = %{bind: bind, body: order ++ [set("/sum", math(:add, "{a}", "{b}"))]}
      variables = vars(v: %{a: 1, b: 2, c: "k"}, w: %{k: true})
      domain = Taskweft.compile!(%{variables: variables, actions: %{go: action}, tasks: [[:go]]})
      assert Plan.final_state(Taskweft.solve!(domain))["sum"] == 3
    end
  end
end
