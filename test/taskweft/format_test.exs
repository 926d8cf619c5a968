defmodule Taskweft.FormatTest do
  use Taskweft.Test.Case, async: true

  @say %{say: %{params: [:x]}}

  defp guarded(guard, variables \\ []),
    do: steps(%{variables: variables, actions: %{go: %{body: [%{eval: guard}]}}, tasks: [[:go]]})

  test "arguments keep their types, their digits and their text" do
    args = [
      7,
      0.1234567890123,
      1.0e21,
      false,
      nil,
      [1, "b"],
      %{"k" => 2},
      ~s(a "b" \\n\n\t),
      "移動 🚚",
      "{not} a {template"
    ]

    assert steps(%{actions: @say, tasks: for(arg <- args, do: [:say, arg])}) ===
             for(arg <- args, do: ["say", arg])

    assert steps(
             ~S({"actions": {"say": {"params": ["x"]}}, "tasks": [["say", "\u00e9\ud83d\ude9a"]]})
           ) == [["say", "é🚚"]]
  end

  test "a byte order mark and any line ends change nothing" do
    for line_end <- ["\n", "\r\n", "\r"] do
      document =
        Enum.join(["\uFEFF{", ~s("actions": {"go": {}},), ~s("tasks": [["go"]]), "}"], line_end)

      assert steps(document) == [["go"]]
      assert steps(String.replace(document, ~s([["go"]]), ~s([["og"]]))) =~ "line 3, column 12"
    end
  end

  test "broken JSON is refused with its place" do
    for {document, words} <- [
          {"", "the input is empty"},
          {~s({"actions": {"a": {}}, "tasks": [["a"]), "line 1, column 39"},
          {~s({"tasks": []} more), "trailing characters"},
          {~s({"actions": {"a": {}, "a": {}}, "tasks": []}),
           "duplicate key `a` (at line 1, column 23)"},
          {~s({"tasks": [["a", 1e400]]}), "number out of range"},
          {~s({"tasks": [["a", 123456789012345678901234]]}), "number out of range"},
          {~s({“tasks”: []}), "plain double quotes"},
          {<<0xFF, 0xFE, ?{, 0>>, "not UTF-8"}
        ],
        do: assert(steps(document) =~ words)
  end

  test "nothing is silently ignored" do
    base = %{variables: vars(fuel: %{van: 3}), actions: %{drive: %{params: [:v]}}, tasks: []}
    calling = &%{methods: %{m: method([:who], [&1])}}
    body = &%{actions: %{a: %{body: [&1]}}}

    for {changed, words} <- [
          {%{tasks: [[:drvie, 1]]}, "unknown task `drvie`; did you mean `drive`?"},
          {%{tasks: [[:drive]]}, "drive expects 1 arg(s), got 0"},
          {%{tasks: %{}}, "expected tasks to be array"},
          {%{methds: %{}}, "unknown key `methds`; did you mean `methods`?"},
          {%{methods: %{drive: method([])}}, "both an action and a method"},
          {calling.(%{checks: []}), "unknown key `checks`; did you mean `check`?"},
          {calling.(%{subtask: []}), "did you mean `subtasks`?"},
          {calling.([[:drive, "{woh}"]]), "undeclared variable {woh}; did you mean `who`?"},
          {calling.([[:drive, "{who"]]), "unmatched brace"},
          {body.(%{eval: math(:eqq, 1, 1)}), "unknown node `math/eqq`; did you mean `math/eq`?"},
          {body.(%{eval: %{type: "fruit/eq", a: 1, b: 1}}), "unknown node `fruit/eq`"},
          {body.(%{eval: %{type: "flow/branch"}}), "not supported"},
          {body.(%{eval: %{type: "math/eq", x: 1, y: 1}}), ~s(math/eq is missing its input "a")},
          {body.(%{eval: Map.put(math(:not, true), :b, 1)}), "unknown key of math/not `b`"},
          {body.(%{eval: %{op: "eq"}}), "a guard must be a node or a boolean"},
          {body.(need("/feul/van", 1)), "unknown variable `feul`; did you mean `fuel`?"},
          {body.(need("/fuel/vna", 1)),
           "`/fuel/vna` is read, but neither the state nor any action sets it; did you mean `van`?"},
          {body.(need("fuel", 1)), "invalid pointer"},
          {body.(Map.put(set("/fuel/van", 1), :eval, true)),
           ~s(a step is one "eval", or one effect)},
          {%{variables: [%{name: :fuel, type: :int, init: %{van: "full"}}]},
           "`/fuel/van` must be an int"},
          {%{variables: vars(a: 1, a: 2)}, "duplicate variable `a`"},
          {%{capabilities: %{actions: %{driev: [:licence]}}}, "did you mean `drive`?"},
          {%{actions: %{a: %{duration: "ten minutes"}}}, ~s(invalid duration "ten minutes")},
          {%{actions: %{a: %{duration: 60}}}, ~s(such as "PT60S")}
        ],
        do: assert(steps(Map.merge(base, changed)) =~ words)

    assert steps(Map.delete(base, :tasks)) =~ "nothing to plan"
    assert steps(Map.merge(base, %{version: 2, remarks: "kept", state: %{}})) == []
  end

  test "a literal key after a template is checked too" do
    document = %{
      variables: vars(robot: %{r1: %{battery: 9}}),
      actions: %{a: %{params: [:r], body: [need("/robot/{r}/batery", 9)]}},
      tasks: []
    }

    assert steps(document) =~ "did you mean `battery`?"
  end

  test "a bad value ends the call, and names the node, the values and the action" do
    assert guarded(math(:ge, get("/cash"), 5), vars(cash: "9")) =~
             ~s(action go: math/ge needs two numbers or two strings, got "9" and 5)

    assert guarded(math(:lt, math(:add, 2 ** 63 - 1, 1), 0)) =~ "overflow in math/add"
    assert guarded(math(:lt, math(:div, -(2 ** 63), -1), 0)) =~ "overflow in math/div"
    assert guarded(math(:ge, math(:sqrt, -1.0), 0)) == "no_plan"

    assert steps(%{
             variables: vars(n: %{}),
             actions: %{a: %{params: [:k], body: [add("/n/{k}", 1)]}},
             tasks: [[:a, :x]]
           }) =~ "`/n/x` is not set: set it, or give its variable a `default`"

    assert steps(%{
             actions: @say,
             methods: %{m: method([[[:say, %{type: "math/Inf"}]]])},
             tasks: [[:m]]
           }) =~ "only finite numbers"
  end

  test "pointers reach scalars, nested keys, escaped keys and items of lists" do
    variables =
      vars(fuel: 5, deep: %{a: %{"x/y~": 1}}, path: [10, %{to: "b"}]) ++
        [%{name: :n, type: :int}, %{name: :d, default: "none"}]

    assert value(
             [
               get("/fuel"),
               "{fuel}",
               get("/deep/a/x~1y~0"),
               get("/path/1/to"),
               get("/path/01"),
               get("/n"),
               get("/d/any")
             ],
             variables
           ) == [5, 5, 1, "b", nil, 0, "none"]

    assert guarded(math(:eq, get("/deep"), %{a: %{"x/y~": 1.0}}), variables) == [["go"]]

    body = [
      set("/fuel", 4),
      set("/path/0", 11),
      set("/path/-", 0),
      set("/deep/b/{k}", 2),
      %{"pointer/clear": "/deep/a"}
    ]

    plan =
      Taskweft.solve!(
        Taskweft.compile!(%{variables: variables, actions: %{a: %{params: [:k], body: body}}}),
        tasks: [[:a, "p/q"]]
      )

    assert Plan.final_state(plan) == %{
             "fuel" => 4,
             "path" => [11, %{"to" => "b"}, 0],
             "deep" => %{"b" => %{"p/q" => 2}}
           }
  end

  test "templates keep a lone value's type, and arguments may be nodes" do
    ways = [
      %{
        bind: [%{name: :m, value: math(:add, "{n}", 1)}],
        subtasks:
          for(
            arg <- ["{m}", "{n}_{m}", "{{{n}}}", ["{n}"], math(:mul, "{m}", 2)],
            do: [:say, arg]
          )
      }
    ]

    assert steps(%{actions: @say, methods: %{m: method([:n], ways)}, tasks: [[:m, 1]]}) ===
             for(arg <- [2, "1_2", "{1}", [1], 4], do: ["say", arg])
  end

  test "a failed step undoes the effects before it" do
    actions = %{half: %{body: [set("/n", 1), %{eval: false}]}, clean: %{body: [need("/n", 0)]}}

    assert steps(%{
             variables: vars(n: 0),
             actions: actions,
             methods: %{m: method([[[:half]], [[:clean]]])},
             tasks: [[:m]]
           }) == [["clean"]]
  end

  test "merging replaces by name, keeps type and default, and adds capabilities up" do
    domain = %{
      variables: [%{name: :n, type: :float, default: 7, init: %{a: 1, b: 2}}],
      capabilities: %{actions: %{a: [:c, :d]}, entities: %{x: [:c]}},
      actions: %{a: %{params: [:who]}},
      tasks: [[:absent]]
    }

    problem = %{
      variables: vars(n: %{b: 3}),
      capabilities: %{entities: %{x: [:d]}},
      actions: %{a: %{params: [:who], body: [set("/out", [get("/n/a"), get("/n/b")])]}},
      todo_list: [[:a, :x]]
    }

    assert Plan.final_state(Taskweft.solve!(Taskweft.compile!([domain, problem])))["out"] === [
             7.0,
             3.0
           ]
  end

  test "imported tasks are called under a prefix, and share variables and goal methods" do
    nav = %{
      variables: vars(at: %{me: "a"}),
      actions: %{step: %{params: [:to], body: [set("/at/me", "{to}")]}},
      goals: %{at: method([:who, :to], [[[:step, "{to}"]]])}
    }

    assert steps(%{
             imports: %{nav: nav},
             tasks: [["nav.step", "b"], %{goal: [%{pointer: "/at/me", eq: "c"}]}]
           }) == [~w(nav.step b), ~w(nav.step c)]
  end

  test "a pointer leads into the list that an unset key reads as" do
    variables = [
      %{name: :queue, default: []},
      %{name: :log},
      %{name: :at, type: :float2, default: [1, 2]},
      %{name: :home, type: :float2, default: [1, 2]},
      %{name: :grid, init: %{0 => %{0 => [7, 7]}}, default: [1, 2]}
    ]

    body = [
      set("/queue/{who}/-", 1),
      set("/queue/{who}/-", 2),
      set("/log/-", get("/at/{who}/1")),
      set("/log/-", get("/grid/1/1")),
      add("/at/{who}/0", 8),
      set("/home/1", 5)
    ]

    domain =
      Taskweft.compile!(%{variables: variables, actions: %{go: %{params: [:who], body: body}}})

    plan = Taskweft.solve!(domain, tasks: [%{goal: [%{pointer: "/home/0", eq: 1}]}, [:go, :ann]])

    assert Map.delete(Plan.final_state(plan), "grid") == %{
             "queue" => %{"ann" => [1, 2]},
             "log" => [2, [1, 2]],
             "at" => %{"ann" => [9, 2]},
             "home" => [1, 5]
           }

    runner = Runner.new(domain, tasks: [])
    assert {Runner.get(runner, "/at/1"), Runner.get(runner, "/at/bo/1")} == {[1, 2], 2}

    writes = [{"/at/1", [3, 4]}, {"/at/bo/0", 6}, {"/queue/bo/-", [1]}, {"/queue/bo/-", 2}]

    runner =
      Enum.reduce(writes, runner, fn {pointer, value}, runner ->
        Runner.put(runner, pointer, value)
      end)

    assert {Runner.get(runner, "/at"), Runner.get(runner, "/queue")} ==
             {%{"1" => [3, 4], "bo" => [6, 2]}, %{"bo" => [[1], 2]}}
  end
end
