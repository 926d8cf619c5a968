defmodule Taskweft.TimeTest do
  use Taskweft.Test.Case, async: true

  defp total(durations, args \\ []) do
    actions = for duration <- durations, into: %{}, do: {duration, %{duration: duration}}

    with %{"temporal" => %{"total" => total}} <-
           answer(%{actions: actions, tasks: Enum.map(durations, &[&1])}, args),
         do: total
  end

  defp times(document),
    do:
      for(
        step <- answer(document)["temporal"]["steps"],
        do: {step["action"], step["start"], step["after"]}
      )

  test "durations are exact to the millisecond" do
    for {durations, sum} <- [
          {~w(PT0.1S PT0.2S), "PT0.3S"},
          {~w(PT0.001H), "PT3.6S"},
          {~w(PT86400.001S), "PT24H0.001S"},
          {~w(P100.1D), "PT2402H24M"},
          {~w(P1W P0,5D), "PT180H"},
          {~w(P1Y1M), "PT9480H"}
        ],
        do: assert(total(durations) == sum)

    for bad <- ~w(PT-5M -PT5M PTnanS P PT 5M P1.5DT1H),
        do: assert({:error, "action " <> _} = total([bad]))
  end

  test "with a reference date, each step is measured from where it starts" do
    assert total(~w(P1M), ["PT0S", "2023-12-15"]) == "PT744H"
    assert total(~w(P1M), ["P31D", "2024-01-01"]) == "PT696H"
    assert total(~w(P1M P1Y), ["PT0S", "2024-01-01"]) == "PT#{(31 + 366) * 24}H"
    assert {:error, "origin: invalid duration \"noon\"" <> _} = total(~w(PT1S), ["noon"])

    assert {:error, "invalid reference date \"2023-02-29\"" <> _} =
             total(~w(PT1S), ["PT0S", "2023-02-29"])
  end

  test "check_temporal takes steps or a whole answer, from any origin" do
    document = text(%{actions: %{nap: %{duration: "PT5M"}}})

    for plan <- [~s([["nap"]]), ~s({"plan": [["nap"]]})],
        do:
          assert(
            %{"total" => "PT5M", "steps" => [%{"start" => "PT1H", "end" => "PT1H5M"}]} =
              decoded(Taskweft.check_temporal(document, plan, "PT1H"))["temporal"]
          )

    assert {:error, "plan: unknown action at step 0: `nop`; did you mean `nap`?" <> _} =
             Taskweft.check_temporal(document, ~s([["nop"]]))
  end

  test "steps side by side wait for resources, for data, and for what ruled out another way" do
    timed = &Map.put(&1, :duration, "PT1M")

    actions = %{
      shut: timed.(%{body: [set("/open", false)], resources: [:crew]}),
      paint: timed.(%{resources: [:crew]}),
      sing: timed.(%{}),
      fly: timed.(%{})
    }

    methods = %{travel: method([%{check: [need("/open", true)]}, [[:fly]]])}

    document = %{
      variables: vars(open: true),
      actions: actions,
      methods: methods,
      tasks: [%{parallel: [[:shut], [:paint], [:sing], [:travel]]}, [:sing]]
    }

    assert times(document) == [
             {"shut", "PT0S", []},
             {"paint", "PT1M", [0]},
             {"sing", "PT0S", []},
             {"fly", "PT1M", [0]},
             {"sing", "PT2M", [0, 1, 2, 3]}
           ]
  end

  test "max_span delays an early step, and latest_start follows deadlines" do
    actions = %{
      thaw: %{duration: "PT10M"},
      inject: %{duration: "PT1M", earliest: "PT1H", deadline: "PT2H"}
    }

    document = %{
      actions: actions,
      methods: %{dose: method([%{max_span: "PT30M", subtasks: [[:thaw], [:inject]]}])},
      tasks: [[:dose]]
    }

    assert for(
             step <- answer(document)["temporal"]["steps"],
             do: {step["start"], step["latest_start"]}
           ) == [{"PT31M", "PT1H49M"}, {"PT1H", "PT1H59M"}]
  end

  test "a missed deadline makes the planner try another way, and is named where there is none" do
    actions = %{
      walk: %{duration: "PT1H"},
      taxi: %{duration: math(:mul, 60, 10)},
      board: %{deadline: "PT30M"}
    }

    document = &%{actions: actions, methods: %{go: method(&1)}, tasks: [[:go], [:board]]}
    assert steps(document.([[[:walk]], [[:taxi]]])) == [["taxi"], ["board"]]

    assert [
             %{
               "message" => "`board()`: would end at PT1H, after its deadline of PT30M",
               "pointer" => "/actions/board/deadline"
             }
           ] = explain(document.([[[:walk]]]))["explain"]["reasons"]

    assert %{
             "consistent" => false,
             "violations" => [%{"step" => 1, "pointer" => "/actions/board/deadline"}]
           } =
             decoded(
               Taskweft.check_temporal(text(document.([[[:walk]]])), ~s([["walk"], ["board"]]))
             )["temporal"]
  end

  test "check_temporal knows the start of a plan, and says when it had to assume a sequence" do
    document =
      text(%{
        actions: %{a: %{duration: "PT1M"}, b: %{duration: "PT1M"}},
        tasks: [%{parallel: [[:a], [:b]]}, [:a]]
      })

    check = &decoded(Taskweft.check_temporal(document, text(&1)))

    assert {check.([[:a], [:b]])["temporal"]["total"], check.([[:a], [:b]])["assumed"]} ==
             {"PT1M", nil}

    assert {check.([[:b], [:b]])["temporal"]["total"], check.([[:b], [:b]])["assumed"]} ==
             {"PT2M", "sequence"}
  end

  test "only minimize changes which plan is found, and its bounds never hide the best" do
    variables = [%{name: :takes, init: %{slow: 100}, default: "PT1S"}]

    domain =
      Taskweft.compile!(%{
        variables: variables,
        actions: %{do: %{params: [:k], duration: get("/takes/{k}")}},
        methods: %{m: method([[[:do, :slow]], [[:do, :quick]]])}
      })

    assert %{steps: [~w(do slow)], optimal: nil} = Taskweft.solve!(domain, tasks: [[:m]], seed: 1)

    assert %{steps: [~w(do quick)], optimal: true} =
             Taskweft.solve!(domain, tasks: [[:m]], minimize: :makespan)
  end

  test "when the budget ends, the best plan so far is given" do
    free = put_in(endless().actions.count[:cost], 0)

    document = %{
      free
      | actions: Map.put(free.actions, :stop, %{}),
        methods: %{go: method([[[:stop]], [[:count], [:go]], %{check: [%{eval: false}]}])}
    }

    assert %{steps: [["stop"]], optimal: false} =
             Taskweft.solve!(Taskweft.compile!(document),
               minimize: :cost,
               memory_limit: 2_000_000
             )
  end

  test "a fraction of a day keeps its sign, in either case, and a reference date its time of day" do
    assert total(["p1.5d"]) == "PT36H"

    assert answer(%{tasks: []}, ["-P0.5D"]) ==
             {:error, ~s(origin: invalid duration "-P0.5D": it is negative)}

    assert total(["PT2H", "P1M"], ["PT0S", "2023-02-28T23:00:00Z"]) == "PT#{2 + 31 * 24}H"
  end

  test "a reference date may be any of Elixir's" do
    domain =
      Taskweft.compile!(%{
        actions: %{nap: %{duration: "PT2H"}, wait: %{duration: "P1M"}},
        tasks: [[:nap], [:wait]]
      })

    for {date, days} <- [
          {~D[2023-02-28], 28},
          {~N[2023-02-28 23:00:00], 31},
          {~U[2023-02-28 23:00:00Z], 31}
        ] do
      [_nap, wait] = Plan.schedule(Taskweft.solve!(domain, reference_date: date))
      assert wait.duration == days * 86_400_000
    end
  end
end
