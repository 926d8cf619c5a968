defmodule Taskweft.ExpressionTextTest do
  use Taskweft.Test.Case, async: true

  test "`in` finds an integer key of a value, and its item does not depend on earlier steps" do
    orders = vars(orders: %{2 => "x"})
    assert value(%{expr: "all(2 in o and not (3 in o) for o in [orders])"}, orders) == true

    actions = %{pass: %{params: [:x]}, toss: %{body: [%{do: "out = floor(random() * 2) in [0]"}]}}
    domain = Taskweft.compile!(%{variables: vars(out: nil), actions: actions})

    for seed <- 1..10 do
      tosses =
        for x <- 1..4,
            do:
              Plan.final_state(Taskweft.solve!(domain, tasks: [[:pass, x], [:toss]], seed: seed))

      assert [_same] = Enum.uniq(tosses)
    end
  end

  alias Taskweft.Runner

  @state [
    n: 7,
    on: true,
    needs: [:db, :dns],
    none: [],
    up: %{db: true, dns: false},
    size: %{a: 3, b: 4},
    at: %{van: :a},
    order: %{o1: %{sku: :b, qty: 2}},
    "odd-name": 5,
    next: %{1 => 1},
    größe: 2
  ]

  defp document(body, more \\ %{}),
    do: Map.merge(%{variables: vars(@state), actions: %{a: %{params: [:x], body: body}}}, more)

  defp after_running(body, x) do
    body
    |> document()
    |> Taskweft.compile!()
    |> Taskweft.solve!(tasks: [[:a, x]])
    |> Taskweft.Plan.final_state()
  end

  defp value_of(text, x \\ nil), do: after_running([%{do: "out = #{text}"}], x)["out"]

  test "a task can be written as a call" do
    domain = fn call ->
      %{
        variables: vars(n: 7),
        actions: %{"say-it": %{params: [:a, :b]}},
        methods: %{m: %{params: [:x], alternatives: [%{subtasks: [call]}]}}
      }
    end

    assert Taskweft.solve!(Taskweft.compile!(domain.("say-it (x + n, ['a'])")), tasks: ["m(-1)"]).steps ==
             [["say-it", 6, ["a"]]]

    for {call, fault} <- [
          {"say-it(x)", "say-it expects 2 arg(s), got 1"},
          {"say-if(x, x)", "unknown task `say-if`"},
          {"say-it(x, y)", "unknown name `y`"},
          {"say-it(x, x) + 1", "the end of the call"},
          {"say-it(x, n[-1])", "a list has no index below 0"}
        ] do
      assert {:error, %{message: message}} = Taskweft.compile(domain.(call))
      assert message =~ fault
    end

    assert {:error, %{message: message}} =
             Taskweft.solve(Taskweft.compile!(domain.("say-it(x, x)")), tasks: ["m(n)"])

    assert message =~ "must be literals"
  end

  test "`+=` on an empty list is refused, since it would add to no item" do
    assert {:error, %{diagnostics: [%{help: help}]}} =
             Taskweft.compile(document([%{do: "log += x"}], %{variables: vars(log: [])}))

    assert help =~ "list['-'] = item"
  end

  test "text gives the values that the manual says" do
    for {text, wanted} <- [
          {"1 + 2 * 3 - -4", 11},
          {"(1 + 2) * 3 % 5", 4},
          {"10 - 3 - 2", 5},
          {"n / 2", 3},
          {"n / 2.0 + 1e1", 13.5},
          {"not n == 7 or on && !on", false},
          {"'it\\'s' == \"it's\"", true},
          {"'{n}'", "{n}"},
          {"[n, [1], null,]", [7, [1], nil]},
          {"size[at.van] + size[order['o1'].sku]", 7},
          {"needs[n - 6]", "dns"},
          {"variable.get('odd-name') + größe + get('/size/a')", 10},
          {"\n n\u00A0+\t1 ", 8},
          {"[count(needs), count(size), count(none), length([3, 4])]", [2, 2, 0, 5.0]},
          {"['db' in needs, 'b' in size, 4 in size, 2.0 in [1, 2], 'x' not in none]",
           [true, true, false, true, true]},
          {"[all(up[d] for d in needs), any(up[d] for d in needs), all(none), any(none)]",
           [false, true, true, false]},
          {"[count(up[d] for d in needs), count(k for k in size if size[k] > 3)]", [1, 1]},
          {"[sum(size[k] for k in size), sum(none), sum([[1, 2], [3, 4]])]", [7, 0, [4.0, 6.0]]},
          {"[min(size[k] for k in size), max([1, n]), max(1, 9, n), min(none) > 1e300]",
           [3, 7, 9, true]},
          {"sum(sum(size[k] * size[j] for j in size) for k in size)", 49},
          {"[select(on, 1, 2), switch(n, 0, 7, 70), extract2([5, 6], 1), clamp(n, 0, 3)]",
           [1, 70, 6, 3]},
          {"[isSet(at.van), isSet(at.bike), normalize([0, 0], 'isValid')]", [true, false, false]}
        ],
        do: assert({text, value_of(text)} === {text, wanted})

    assert value_of("[x.kg, x.tags[1], x.other, 'kg' in x, count(x.tags)]", %{kg: 2, tags: [8, 9]}) ==
             [2, 9, nil, true, 2]
  end

  defp random(kind, depth) do
    binary = fn table, inner ->
      {sign, node} = Enum.random(table)
      [{a, left}, {b, right}] = [random(inner, depth - 1), random(inner, depth - 1)]
      {"(#{a} #{sign} #{b})", %{type: node, a: left, b: right}}
    end

    case {kind, if(depth == 0, do: 0, else: Enum.random(0..3))} do
      {:number, 0} ->
        Enum.random(
          [{"n", "{n}"}, {"x", "{x}"}, {"size.b", get("/size/b")}] ++
            for(n <- [-2, 0, 3, 1.5], do: {"#{n}", n})
        )

      {:number, 1} ->
        [{test, condition}, {a, left}, {b, right}] =
          Enum.map([:flag, :number, :number], &random(&1, depth - 1))

        {"select(#{test}, #{a}, -#{b})",
         %{type: "select", condition: condition, a: left, b: %{type: "neg", a: right}}}

      {:number, _} ->
        binary.([+: "add", -: "sub", *: "mul", /: "div", %: "rem"], :number)

      {:flag, 0} ->
        Enum.random([{"on", "{on}"}, {"up['dns']", get("/up/dns")}])

      {:flag, 1} ->
        with {text, node} <- random(:flag, depth - 1),
             do: {"(not #{text})", %{type: "not", a: node}}

      {:flag, 2} ->
        binary.([and: "and", or: "or", &&: "and", ||: "or"], :flag)

      {:flag, 3} ->
        binary.([==: "eq", !=: "neq", <: "lt", <=: "le", >: "gt", >=: "ge"], :number)
    end
  end

  test "random expressions give the same values as text and as nodes" do
    :rand.seed(:exsss, 16)

    for _case <- 1..1000 do
      {text, node} = random(Enum.random([:number, :flag]), 4)

      assert {text, value_of(text, 2)} ===
               {text, after_running([%{"pointer/set": "/out", value: node}], 2)["out"]}
    end
  end

  test "any jumble of tokens gives a plan or an error" do
    :rand.seed(:exsss, 17)

    tokens =
      ~w|n x up needs size.a 1 -2.5 'é' ' \\ ( ) [ ] , . + - % == < = += not and in for if count( max( sum( get( switch( clear( “ 😀 ?|

    for _case <- 1..String.to_integer(System.get_env("TEXT_CASES", "2000")) do
      text =
        Enum.map_join(1..Enum.random(1..7), Enum.random(["", " "]), fn _ ->
          Enum.random(tokens)
        end)

      step = Enum.random([%{eval: text}, %{do: text}, %{do: "n = " <> text}])

      with {:ok, domain} <- Taskweft.compile(document([step])),
           {:ok, plan} <- Taskweft.solve(domain, tasks: [[:a, [1]]], explain: true) do
        assert plan.steps == [["a", [1]]]
      else
        {:error, error} -> assert error.reason in [:invalid_document, :no_plan], text
      end
    end
  end

  test "an error points at its token, and says how to mend it" do
    for {step, token, said} <- [
          {%{eval: "1 + sizee.a > 0"}, "sizee", "did you mean `size`?"},
          {%{eval: "'\"é😀\"' == depot"}, "depot", "for text, write 'depot'"},
          {%{eval: "on == True"}, "True", "write `true`"},
          {%{eval: "n = 7"}, "=", "compare with `==`"},
          {%{eval: "{n} > {x}"}, "{", "without braces"},
          {%{eval: "1 < n < 9"}, "< 9", "do not chain"},
          {%{eval: "n ≥ 1"}, "≥", "the comparisons are"},
          {%{eval: "x == “a”"}, "“", "straight quotes"},
          {%{eval: "x == 'a"}, "'a", "no closing quote"},
          {%{eval: "(n > 1"}, "\"", "expected `)`, but the text ends"},
          {%{eval: "len(needs) > 1"}, "len", "`count`"},
          {%{eval: "clamp(n) > 1"}, "clamp", "write clamp(a, b, c)"},
          {%{eval: "n > 99999999999999999999"}, "9999", "64 bits"},
          {%{eval: "on and 5"}, "5", "true or false"},
          {%{do: "n == 1"}, "==", "set a key with `=`"},
          {%{do: "x = 1"}, "x =", "only a variable"}
        ] do
      {:ok, json} = Taskweft.NIF.call({:to_json, document([step])}, Taskweft.Limits.configured())

      for json <- [json, String.replace(json, "é😀", "\\u00e9\\ud83d\\ude00")] do
        assert {:error, %{diagnostics: [found]}} = Taskweft.compile(json)
        line = Enum.at(String.split(json, "\n"), found.line - 1)

        assert String.starts_with?(String.slice(line, (found.column - 1)..-1//1), token),
               inspect({step, found})

        assert "#{found.message}; #{found.help}" =~ said
      end
    end
  end

  # Its stack is the smallest.
  defp on_a_dirty_scheduler(body) do
    limits = Taskweft.Limits.from(depth_limit: 256)
    {:ok, json} = Taskweft.NIF.call({:to_json, document(body, %{tasks: [[:a, 1]]})}, limits)
    assert {:ok, answer} = Taskweft.NIF.fully({:plan, json, "PT0S", "", :explain}, limits)
    answer
  end

  test "the deepest text in the deepest document runs, and a deeper or longer one is refused" do
    wrap = fn count, open, close ->
      String.duplicate(open, count) <> "x" <> String.duplicate(close, count)
    end

    forms = [
      {"(", ")"},
      {"abs(", ")"},
      {"-", ""},
      {"1 + ", ""},
      {"[", "]"},
      {"next[", "]"},
      {"count(", " for k in at)"}
    ]

    for {open, close} <- forms do
      deep =
        nest(
          240,
          %{expr: wrap.(98, open, close)},
          &%{type: "select", condition: true, a: &1, b: 0}
        )

      assert on_a_dirty_scheduler([%{eval: %{type: "neq", a: deep, b: "?"}}]) =~ ~s([["a",1]])

      assert {:error, %{message: message}} =
               Taskweft.compile(document([%{do: "n = " <> wrap.(102, open, close)}]))

      assert message =~ "more than 100 levels deep"
    end

    flows =
      nest(
        82,
        %{do: "n = " <> wrap.(98, "abs(", ")")},
        &%{"flow/for": %{endIndex: 1, loopBody: [&1]}}
      )

    assert on_a_dirty_scheduler([flows]) =~ ~s([["a",1]])

    assert {:error, %{message: message}} =
             Taskweft.compile(document([%{eval: String.duplicate(" ", 10_001)}]))

    assert message =~ "may have 10000 bytes"
  end

  test "a reason quotes the guard as it was written" do
    domain = Taskweft.compile!(document([%{eval: "on and size[x] >= n"}]))

    assert {:error, %{diagnostics: [why]}} =
             Taskweft.solve(domain, tasks: [[:a, :b]], explain: true)

    assert why.message =~ "`on and size[x] >= n` does not hold: `/size/b` is 4, needs at least 7"
  end

  test "a body branches and loops" do
    note = &%{do: "none['-'] = #{&1}"}

    body = [
      %{"flow/branch": %{condition: "x > 1", true: [note.("'big'")], false: [note.("'small'")]}},
      %{"flow/switch": %{selection: "{x}", "1": [note.("'one'")], default: [note.("'other'")]}},
      %{
        "flow/for": %{
          startIndex: "{x}",
          endIndex: 3,
          loopBody: [note.("index")],
          completed: [note.("-index")]
        }
      },
      %{
        "flow/while": %{condition: "n > 3", loopBody: [%{do: "n -= 2"}], completed: [note.("n")]}
      },
      %{"flow/sequence": %{"9": [note.("9")], "10": [note.("10"), %{do: "clear(at.van)"}]}}
    ]

    assert %{"none" => ["small", "one", 1, 2, -3, 3, 10, 9], "at" => at} = after_running(body, 1)
    assert at == %{}
    assert after_running(body, 5)["none"] == ["big", "other", -5, 3, 10, 9]

    solve =
      &Taskweft.solve(
        Taskweft.compile!(document([%{"flow/while": %{condition: true, loopBody: &1}}])),
        tasks: [[:a, 1]],
        time_limit: 30
      )

    assert {:error, %{reason: :time_limit}} = solve.([])
    assert {:error, %{reason: :no_plan}} = solve.([%{do: "n -= 1"}, %{eval: "n > 0"}])
  end

  test "what a collection or a flow reads and writes orders steps" do
    timed = &%{duration: "PT1S", body: &1}

    actions = %{
      start:
        timed.([
          %{
            "flow/branch": %{
              condition: "on",
              true: [%{do: "up.dns = true"}],
              false: [%{do: "n = 0"}]
            }
          }
        ]),
      serve: timed.([%{eval: "all(up[d] for d in needs)"}]),
      count: timed.([%{eval: "n > 0"}])
    }

    domain =
      Taskweft.compile!(
        document([], %{actions: actions, tasks: [%{parallel: [[:serve], [:start], [:count]]}]})
      )

    starts = Map.new(Taskweft.Plan.schedule(Taskweft.solve!(domain)), &{hd(&1.step), &1.start})
    assert starts == %{"start" => 0, "count" => 0, "serve" => 1000}
  end

  test "a runner hears news of what a collection reads, and runs a flow in its phase" do
    halt = %{"flow/branch": %{condition: "n > 5", true: [%{do: "n = 0"}]}, phase: :on_abort}
    actions = %{serve: %{while: [%{eval: "count(up[d] for d in needs) > 0"}], body: [halt]}}
    domain = Taskweft.compile!(document([], %{actions: actions, tasks: [[:serve]]}))

    runner =
      domain
      |> Runner.new(operators: %{serve: fn [] -> :running end})
      |> Runner.tick()

    assert Runner.get(runner, "/n") == 7
    runner = runner |> Runner.put("/up/db", false) |> Runner.tick()
    assert {Runner.status(runner), Runner.get(runner, "/n")} == {:waiting, 0}
  end

  test "a step runs again for a key that a collection has lost" do
    for guard <- ["'a' in lit", "count(lit) == 1", "any(lit[k] for k in lit)"] do
      actions = %{
        start: %{body: [%{do: "lit.a = true"}]},
        wait: %{},
        go: %{body: [%{eval: guard}]}
      }

      domain =
        Taskweft.compile!(%{
          variables: [%{name: :lit, default: false}],
          actions: actions,
          tasks: [[:start], [:wait], [:go]]
        })

      runner = domain |> Runner.new(operators: %{wait: fn [] -> :running end}) |> Runner.tick()

      assert runner |> Runner.clear("/lit/a") |> Runner.tick() |> Runner.steps() == [
               ["wait"],
               ["start"],
               ["go"]
             ]
    end
  end

  test "achieve takes a condition with parameters, which survives a dump and a repair" do
    chop = %{
      "flow/branch": %{condition: "axe", true: [%{do: "wood += 2"}], false: [%{do: "wood += 1"}]}
    }

    domain =
      Taskweft.compile!(%{
        variables: vars(wood: 0, axe: false, tools: [:saw, :axe]),
        actions: %{
          chop: %{body: [chop]},
          take: %{
            params: [:tool],
            ranges: %{tool: "/tools"},
            body: [%{do: "axe = tool == 'axe'"}]
          }
        },
        methods: %{
          gather: %{
            params: [:wanted],
            alternatives: [%{subtasks: [%{achieve: "wood >= wanted and wood < 9"}]}]
          }
        }
      })

    plan = Taskweft.solve!(domain, tasks: [[:gather, 8]])
    assert plan.steps == [["take", "axe"] | List.duplicate(["chop"], 4)]
    rest = Taskweft.repair!(plan, 2, observed: %{wood: 6}, retry: true)

    assert {:ok, %{steps: [["chop"]]}} =
             rest |> Taskweft.Plan.dump() |> Taskweft.Plan.load(domain)
  end

  test "a method's own check holds for all its alternatives" do
    ways = [
      %{
        bind: [%{name: :k, each: "/size"}],
        check: [%{eval: "size[k] > x"}],
        subtasks: [[:a, "{k}"]]
      },
      %{subtasks: []}
    ]

    domain =
      Taskweft.compile!(
        document([], %{
          methods: %{
            m: %{
              params: [:x],
              check: [%{eval: "any(x < size[k] + 2 for k in size)"}],
              alternatives: ways
            }
          }
        })
      )

    solve = &with({:ok, plan} <- Taskweft.solve(domain, tasks: [[:m, &1]]), do: plan.steps)
    assert [[["a", "b"]], [], {:error, %{reason: :no_plan}}] = Enum.map([3, 5, 6], solve)
  end
end
