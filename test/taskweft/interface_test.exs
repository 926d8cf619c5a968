defmodule Taskweft.InterfaceTest do
  use Taskweft.Test.Case, async: true

  test "state is laid over init key by key, and leaves the domain as it was" do
    domain = compiled("temporal_travel")

    plan =
      Taskweft.solve!(domain,
        tasks: [[:travel, :ada, :airport]],
        state: %{km: %{home: %{airport: 2}}}
      )

    assert {plan.steps, Plan.final_state(plan)["km"]["home"]} ==
             {[~w(walk ada airport)], %{"airport" => 2, "bakery" => 1}}

    assert Plan.traversal_record(Taskweft.solve!(domain)) == [0, 1]
  end

  test "a large state is overlaid, changed and undone like a small one" do
    keys = for n <- 1..2000, do: "k#{n}"
    sweep = %{for_each: %{name: :k, in: "/n"}, subtasks: [[:up, "{k}"]]}
    actions = %{up: %{params: [:k], body: [add("/n/{k}", 1)]}, fail: %{body: [%{eval: false}]}}

    domain =
      Taskweft.compile!(%{
        variables: vars(n: Map.new(keys, &{&1, 0})),
        actions: actions,
        methods: %{m: method([[sweep, [:fail]], [sweep]])},
        tasks: [[:m]]
      })

    assert Plan.final_state(Taskweft.solve!(domain, state: %{n: %{k7: 5, new: 1}}))["n"] ==
             Map.merge(Map.new(keys, &{&1, 1}), %{"k7" => 6, "new" => 2})
  end

  test "a map's keys are taken in sorted order, and atoms in any script as strings" do
    domain =
      Taskweft.compile!(%{
        variables: [%{name: :todo}],
        actions: %{do: %{params: [:k]}},
        tasks: [%{for_each: %{name: :k, in: "/todo"}, subtasks: [[:do, "{k}"]]}]
      })

    keys = Enum.to_list(1..40) ++ ["a", :é, :東京]

    assert Taskweft.solve!(domain, state: %{todo: Map.new(keys, &{&1, 1})}).steps ==
             for(key <- keys, do: ["do", if(is_atom(key), do: "#{key}", else: key)])
  end

  test "bad tasks and states are errors that name the place, and bad options raise" do
    domain = compiled("blocks_world")

    for {options, words} <- [
          {[tasks: [[:mvoe, 1, 2]]], "tasks[0]: unknown task `mvoe`; did you mean `move`?"},
          {[state: %{pso: %{}}], "unknown variable `pso`"},
          {[state: %{clear: %{a: 1}}], "`/clear/a` must be a bool"},
          {[state: %{pos: %{a: self()}}], "state/pos/a: a process"},
          {[state: %{pos: %{"a" => 1, a: 2}}], "duplicate key `a`"},
          {[state: %{pos: [a: {1, self()}]}],
           "state/pos/a/1: a process, a port or a reference has no place"},
          {[tasks: [[:move, <<255>>, 2 ** 64]]], "not UTF-8"},
          {[tasks: [%{multigoal: %{holding: %{hnad: nil}}}]], "did you mean `hand`?"}
        ] do
      assert {:error, %Taskweft.Error{message: message}} = Taskweft.solve(domain, options)
      assert message =~ words
    end

    assert_raise Taskweft.Error, "no_plan", fn -> Taskweft.solve!(domain, tasks: [~w(lift a)]) end

    for options <- [[taks: []], [time_limit: -1], [minimize: :effort]],
        do: assert_raise(ArgumentError, fn -> Taskweft.solve(domain, options) end)

    assert_raise ArgumentError, fn -> Taskweft.compile("{}", strict: true) end
  end

  test "keys that the document leaves to the caller must come with the call" do
    domain =
      Taskweft.compile!(%{
        variables: [%{name: :door}],
        actions: %{enter: %{body: [need("/door/open", true)]}},
        tasks: [[:enter]]
      })

    assert Taskweft.solve!(domain, state: %{door: %{open: true}}).steps == [["enter"]]

    assert {:error, %{message: "action enter: `/door/open` is read, but" <> _}} =
             Taskweft.solve(domain)
  end

  test "a predicate is asked once for each arguments, and one that raises is an error" do
    ask =
      &%{
        check: [%{eval: %{type: "host/check", name: :free, args: [&1]}}],
        subtasks: [[:park, &1]]
      }

    domain =
      Taskweft.compile!(%{
        actions: %{park: %{params: [:bay]}},
        methods: %{m: method([ask.(1), ask.(2)])},
        tasks: [[:m], [:m]]
      })

    test = self()
    plan = Taskweft.solve!(domain, predicates: %{free: &(send(test, {:asked, &1}) && &1 == [2])})

    assert {plan.steps, Plan.traversal_record(plan)} == {[["park", 2], ["park", 2]], [1, 1]}
    assert Process.info(test, :messages) == {:messages, [asked: [1], asked: [2]]}

    for predicates <- [%{}, %{free: fn _ -> raise "sensor down" end}, %{free: fn _ -> nil end}],
        do:
          assert({:error, %{reason: :predicate}} = Taskweft.solve(domain, predicates: predicates))
  end

  test "check gives every error and warning at once, each with its place" do
    document = """
    {"variables": [{"name": "unread", "init": 1}], "remarks": 1,
     "actions": {"wave": {}, "idle": {"bdoy": []}},
     "methods": {"挨拶": {"alternatives": [{"subtasks": [["wvae"], ["wave"]]}, {"name": "b", "subtasks": [["wvae"], ["wave"]]}]},
                 "spare": {"alternatives": []}},
     "tasks": [["挨拶"]]}
    """

    assert for(
             found <- Taskweft.check(document),
             do: {found.severity, found.line, found.column, found.message}
           ) == [
             {:error, 2, 35, "action idle: unknown key `bdoy`"},
             {:error, 3, 53, "method 挨拶: unknown task `wvae`"},
             {:error, 3, 102, "method 挨拶: unknown task `wvae`"},
             {:warning, 1, 25, "variable `unread` is never read"},
             {:warning, 1, 48, "top-level key `remarks` is ignored"},
             {:warning, 2, 26, "action `idle` is never called"},
             {:warning, 3, 74,
              "method 挨拶: alternative 1 is a copy of alternative 0, so it can never give a new plan"},
             {:warning, 4, 14, "method `spare` is never called"}
           ]

    assert [_line, underline] = String.split(Enum.at(Taskweft.check(document), 1).excerpt, "\n")
    assert underline == String.duplicate(" ", 54) <> "^^^^^^"
    assert_raise Taskweft.Error, fn -> Taskweft.check!(document) end
  end

  test "names stay text in every picture" do
    name = ~s(a"]<b>#1;\e[2J 東京)

    plan =
      Taskweft.solve!(
        Taskweft.compile!(%{
          actions: %{name => %{duration: "PT1M", resources: [name]}},
          tasks: [[name]]
        })
      )

    for format <- [:table, :tree, :gantt, :ipc],
        do: assert(Plan.draw(plan, format) =~ ~S(a"]<b>#1;\u{1b}[2J 東京))

    for format <- [:mermaid, :mermaid_gantt],
        do:
          assert(
            Plan.draw(plan, format) =~ "a#34;#93;#60;b#62;#35;1#59;#92;u#123;1b#125;#91;2J 東京"
          )

    assert JSON.decode(Plan.draw(plan, :json))["plan"] == [[name]]

    assert %{"step" => 0, "call" => [^name]} =
             get_in(
               JSON.decode(Plan.draw(plan, :xstate)),
               ~w(states step0 states running entry params)
             )
  end

  test "structs show what matters" do
    domain = compiled("temporal_travel")

    assert inspect(domain) ==
             ~s(#Taskweft.Domain<"temporal_travel", actions: 4, methods: 1, variables: 4>)

    assert inspect(Taskweft.solve!(domain, tasks: [~w(hail ada)])) ==
             ~s(#Taskweft.Plan<steps: [["hail", "ada"]], cost: 1>)
  end

  test "a plan that another VM stored opens whole" do
    plan = "test/fixtures/repaired_plan_v1.etf" |> File.read!() |> :erlang.binary_to_term()
    assert [%{step: ~w(reimage east), start: 780_000} | _] = Plan.schedule(plan)
    assert %{children: [%{name: "deploy"}]} = Plan.tree(plan)
    assert Taskweft.repair!(plan, 1, retry: true).steps == [~w(admit east)]
  end

  test "check warns of a capability that nobody holds, a missing range and a parameter without braces" do
    go = %{params: [:who, :to], ranges: %{who: "/at"}, resources: ["who"]}
    capabilities = %{entities: %{ann: [:drive]}, actions: %{go: [:drvie]}}

    found =
      Taskweft.check(%{
        variables: vars(at: %{ann: 1}),
        actions: %{go: go},
        capabilities: capabilities,
        tasks: [[:go, :ann, 2]]
      })

    assert Enum.map(found, &{&1.message, &1.help}) == [
             {"action go: parameter `to` has no range, so `achieve` cannot use this action", nil},
             {"action go: every call shares the one resource `who`",
              ~s(write "{who}" for the parameter's value)},
             {"capabilities: nobody holds the capability `drvie`", "did you mean `drive`?"}
           ]
  end
end
