defmodule Taskweft.GrowthTest do
  # Large inputs take ways that small ones do not. Each is held against a plain model, or to a small memory limit.
  use Taskweft.Test.Case, async: true

  defp keys(count, value), do: Map.new(1..count, &{"k#{1000 + &1}", value})
  defp does(texts), do: Enum.map(texts, &%{do: &1})

  defp each(task, more \\ %{}),
    do: Map.merge(%{for_each: %{name: :k, in: "/s"}, subtasks: [task]}, more)

  test "given steps and a running plan put their questions together, and each once" do
    step = %{params: [:k], body: [%{eval: "not host.check('shut', k)"}, %{do: "s[k] = false"}]}

    domain =
      Taskweft.compile!(%{
        variables: vars(s: keys(5000, true)),
        actions: %{a: step},
        tasks: [each([:a, "{k}"])]
      })

    asked = :counters.new(1, [])
    options = [predicates: %{shut: fn [_key] -> :counters.add(asked, 1, 1) != :ok end}]
    steps = for key <- Enum.sort(Map.keys(keys(5000, true))), do: ["a", key]

    assert {Taskweft.validate!(domain, steps, options).steps, :counters.get(asked, 1)} ==
             {steps, 5000}

    tick = &Runner.tick(&1, budget: 100_000)

    runner =
      domain |> Runner.new([operators: %{a: fn _args -> :running end}] ++ options) |> tick.()

    assert Runner.stats(runner |> Runner.replan() |> tick.()).mtr_discards == 1

    shut = [predicates: %{shut: fn ["k1001"] -> true end}]
    assert {:error, %{reason: :invalid_plan, step: 0}} = Taskweft.validate(domain, steps, shut)
  end

  test "a recursion with no repair is not tried again at each of its levels" do
    scan = %{scan: %{over: :s, recurse: :m, branches: [%{subtasks: [[:a, "{_key}"]]}]}}
    clear = %{params: [:k], body: [%{"pointer/clear": "/s/{k}"}]}

    domain =
      Taskweft.compile!(%{
        variables: vars(s: keys(8000, true)),
        actions: %{a: clear},
        methods: %{m: scan}
      })

    assert {:error, %{reason: :no_plan}} =
             Taskweft.repair(Taskweft.solve!(domain, tasks: [[:m]]), 7999)
  end

  test "a long list keeps its items through appending, setting and backtracking" do
    actions = %{
      push: %{params: [:v], body: does(["q['-'] = v"])},
      put: %{params: [:i, :v], body: does(["q[i] = v"])},
      swap: %{params: [:i, :v], body: does(["old = q", "q[i] = v", "q = select(v > 1, old, q)"])},
      tally: %{params: [:i, :v], body: does(["total += q[i] * v + count(q)"])},
      never: %{body: [%{eval: "total < 0"}]}
    }

    detour = method([:i], [[[:put, "{i}", 7], [:push, 8], [:tally, "{i}", 1], [:never]], []])
    start = %{q: List.duplicate(0, 60), total: 0}

    domain =
      Taskweft.compile!(%{
        variables: vars(q: start.q, total: 0, old: []),
        actions: actions,
        methods: %{detour: detour}
      })

    :rand.seed(:exsss, 1)

    for _case <- 1..10 do
      {tasks, model} =
        Enum.map_reduce(1..300, start, fn _step, %{q: q} = model ->
          {i, v} = {Enum.random([0, 1, length(q) - 1]), Enum.random(0..2)}

          case Enum.random([:push, :put, :put, :swap, :tally, :detour]) do
            :push ->
              {[:push, v], %{model | q: q ++ [v]}}

            :tally ->
              {[:tally, i, v], %{model | total: model.total + Enum.at(q, i) * v + length(q)}}

            :detour ->
              {[:detour, i], model}

            :swap when v > 1 ->
              {[:swap, i, v], model}

            name ->
              {[name, i, v], %{model | q: List.replace_at(q, i, v)}}
          end
        end)

      state = Plan.final_state(Taskweft.solve!(domain, tasks: tasks))
      assert {state["q"], state["total"]} == {model.q, model.total}
    end
  end

  test "a loop that changes a long list and changes it back is seen to be a loop" do
    flip = %{params: [:i], body: does(["q[i] = 1 - q[i]"])}
    wander = method([[[:flip, 3], [:wander]], [[:flip, 90], [:wander]]])

    assert steps(%{
             variables: vars(q: List.duplicate(0, 100)),
             actions: %{flip: flip},
             methods: %{wander: wander},
             tasks: [[:wander]]
           }) == "no_plan"
  end

  test "a long scan takes the first key that passes, whatever its steps change" do
    actions = %{
      wash: %{
        params: [:k],
        body:
          does([
            "dirty[k] = false",
            "dirty[splash[k]] = true",
            "splash[k] = 'none'",
            "clear(s[drop[k]])"
          ])
      }
    }

    branch = %{check: "dirty[_key]", subtasks: [[:wash, "{_key}"]]}
    methods = %{tidy: %{scan: %{over: :s, recurse: :tidy, branches: [branch]}}}
    names = Enum.sort(Map.keys(keys(200, 0)))
    :rand.seed(:exsss, 2)

    for _case <- 1..10 do
      [splash, drop] =
        for _ <- 1..2,
            do:
              Map.new(
                names,
                &{&1, if(:rand.uniform(30) == 1, do: Enum.random(names), else: "none")}
              )

      variables = vars(s: keys(200, 0), dirty: keys(200, true), splash: splash, drop: drop)

      expected =
        Stream.unfold({names, keys(200, true), splash}, fn {left, dirty, splash} ->
          if key = Enum.find(left, &dirty[&1]),
            do:
              {["wash", key],
               {left -- [drop[key]], Map.put(%{dirty | key => false}, splash[key], true),
                %{splash | key => "none"}}}
        end)

      assert steps(%{variables: variables, actions: actions, methods: methods, tasks: [[:tidy]]}) ==
               Enum.to_list(expected)
    end
  end

  test "appending, max_span and a multigoal in a branch take memory in proportion" do
    actions = %{
      push: %{params: [:k], body: does(["q['-'] = k"])},
      wait: %{params: [:k], duration: "PT1S", earliest: %{expr: "10 * n"}, body: does(["n += 1"])},
      mark: %{params: [:k], duration: "PT1S", body: does(["t[k] = true"])}
    }

    methods = %{
      brisk: %{alternatives: [%{max_span: "PT3005S", subtasks: [each([:wait, "{k}"])]}]},
      t: method([:k, :v], [[[:mark, "{k}"]]])
    }

    domain =
      Taskweft.compile!(%{
        variables: vars(s: keys(3000, 0), t: keys(3000, false), q: [], n: 0),
        actions: actions,
        methods: methods
      })

    solve = &Taskweft.solve!(domain, tasks: [&1], memory_limit: 20_000_000)

    assert length(Plan.final_state(solve.(each([:push, "{k}"])))["q"]) == 3000

    assert length(solve.(%{parallel: [%{multigoal: %{t: keys(3000, true)}}, [:push, 1]]}).steps) ==
             3001

    slots = Plan.schedule(solve.([:brisk]))

    assert {hd(slots).start, Enum.at(slots, 1).start, List.last(slots).end} ==
             {26_986_000, 26_987_000, 29_991_000}
  end

  test "each step of one parallel block waits for all those of the block before" do
    domain =
      Taskweft.compile!(%{
        variables: vars(s: keys(40, 0)),
        actions: %{a: %{params: [:k], duration: "PT1S", body: does(["s[k] += 1"])}}
      })

    block = each([:a, "{k}"], %{parallel: true})
    plan = Taskweft.solve!(domain, tasks: [block, block])
    expected = List.duplicate([], 40) ++ List.duplicate(Enum.to_list(0..39), 40)
    assert Enum.map(Plan.schedule(plan), & &1.after) == expected

    assert Enum.map(JSON.decode(Plan.draw(plan, :json))["temporal"]["steps"], & &1["after"]) ==
             expected
  end

  test "a loop asks a predicate once of each key that it comes to, in order" do
    test = self()
    actions = %{a: %{params: [:k], ranges: %{k: "/s"}, body: [%{eval: "host.check('big', k)"}]}}

    first = %{
      alternatives: [
        %{bind: [%{name: :k, each: "/s"}], check: "host.check('big', k)", subtasks: [[:a, "{k}"]]}
      ]
    }

    domain =
      Taskweft.compile!(%{
        variables: vars(s: [1, 2, 3, 4]),
        actions: actions,
        methods: %{first: first}
      })

    options = [predicates: %{big: fn [k] -> send(test, k) > 2 end}]

    assert {Taskweft.solve!(domain, [tasks: [[:first]]] ++ options).steps, received()} ==
             {[["a", 3]], [1, 2, 3]}

    loop = each([:a, "{k}"], %{check: "host.check('big', k)"})

    assert {Taskweft.solve!(domain, [tasks: [loop]] ++ options).steps, received()} ==
             {[["a", 3], ["a", 4]], [1, 2, 3, 4]}

    assert {Taskweft.applicable!(domain, options), received()} ==
             {[["a", 3], ["a", 4]], [1, 2, 3, 4]}
  end

  test "a capability comes down a long chain of groups, and not up it" do
    edges =
      for n <- 1..100, do: %{subject: "k#{1000 + n}", rel: "IS_MEMBER_OF", object: "k#{1001 + n}"}

    capabilities = %{
      entities: %{k1050: [:flight]},
      actions: %{fly: [:flight]},
      graph: %{edges: edges}
    }

    domain =
      Taskweft.compile!(%{
        variables: vars(s: []),
        actions: %{fly: %{params: [:k], ranges: %{k: "/s"}}},
        capabilities: capabilities
      })

    for order <- [:asc, :desc], names = Enum.sort(Map.keys(keys(100, 0)), order) do
      assert Taskweft.applicable!(domain, state: %{s: names}) ==
               for(name <- names, name <= "k1050", do: ["fly", name])
    end
  end
end
