defmodule Taskweft.RepairTest do
  use Taskweft.Test.Case, async: true

  @actions Map.put(Map.new(~w(charge pack van bike note post)a, &{&1, %{}}), :sign, %{
             body: [%{eval: false}]
           })

  defp shipping(ways),
    do: %{
      actions: @actions,
      methods: %{ship: method(for way <- ways, do: Enum.map(way, &[&1]))},
      tasks: [[:charge], [:ship], [:note]]
    }

  defp calls(names), do: Enum.map(names, &[&1])

  defp outcome(document, plan, fail_step),
    do:
      with(
        %{} = repair <- replan(document, calls(plan), fail_step),
        do: {repair["strategy"], repair["fail_step"], repair["new_plan"], repair["repeats"]}
      )

  describe "replan" do
    test "complete, and continue without doing anything twice" do
      document = shipping([~w(pack van), ~w(pack bike)])
      assert outcome(document, ~w(charge pack van note), -1) == {"complete", -1, [], []}
      assert outcome(document, ~w(charge pack), -1) == {"continue", -1, calls(~w(van note)), []}

      assert outcome(document, ~w(charge pack van note), 2) ==
               {"continue", 2, calls(~w(bike note)), []}

      assert outcome(document, ~w(charge pack sign note), -1) ==
               {"continue", 2, calls(~w(van note)), []}
    end

    test "retry keeps finished tasks finished, and repeats a call only where it must" do
      plan = ~w(charge pack van note)

      assert outcome(shipping([~w(pack van), ~w(bike pack), ~w(post)]), plan, 2) ==
               {"retry", 2, calls(~w(post note)), []}

      assert outcome(shipping([~w(pack van), ~w(bike pack)]), plan, 2) ==
               {"retry", 2, calls(~w(bike pack note)), [["pack"]]}

      assert outcome(shipping([~w(pack van)]), plan, 2) == {nil, 2, nil, []}
    end

    test "restart is only for a plan that does not come from the tasks" do
      assert outcome(shipping([~w(van)]), ~w(post charge sign), -1) ==
               {"restart", 2, calls(~w(charge van note)), [["charge"]]}
    end

    test "bad arguments are errors" do
      document = shipping([~w(van)])
      assert {:error, "fail_step 2 is out of range" <> _} = outcome(document, ~w(charge van), 2)

      assert {:error, "plan: unknown action at step 1: `vna`" <> _} =
               outcome(document, ~w(charge vna), -1)

      assert {:error, "step 0 comes before fail_step 1 but cannot run" <> _} =
               outcome(document, ~w(sign van), 1)

      assert {:error, "plan: invalid JSON" <> _} = replan(document, "no plan", -1)

      assert {:error, "action pay: math/ge needs" <> _} =
               replan(
                 %{
                   actions: %{pay: %{params: [:n], body: [%{eval: math(:ge, 5, "{n}")}]}},
                   tasks: []
                 },
                 [[:pay, "2"]],
                 -1
               )

      assert_raise RuntimeError, ~r/fail_step must be an integer/, fn ->
        Taskweft.NIF.replan(text(document), "[]", "1")
      end
    end
  end

  describe "repair" do
    test "a 50-step deployment loses a zone and two steps, and nothing runs twice" do
      zones = for n <- 10..23, do: "z#{n}"

      state = %{
        up: Map.new(zones -- ["z22", "z23"], &{&1, true}),
        migrated: %{mail: false, logs: false}
      }

      plan = Taskweft.solve!(compiled("deployment"), state: state)
      assert {length(plan.steps), Enum.at(plan.steps, 24)} == {50, ~w(upgrade z13)}

      second = Taskweft.repair!(plan, 24, observed: %{up: %{z15: false}}, removed: ["/up/z16"])

      assert Enum.take(second.steps, 8) == [
               ~w(reimage z13),
               ~w(admit z13),
               ~w(drain z14),
               ~w(upgrade z14),
               ~w(admit z14),
               ~w(drain z17),
               ~w(upgrade z17),
               ~w(admit z17)
             ]

      assert Taskweft.repair!(second, 2, retry: true).steps == Enum.drop(second.steps, 2)
      third = Taskweft.repair!(second, 3)
      all = third.finished ++ third.steps
      assert {hd(third.steps), all, third.repeats} == {~w(reimage z14), Enum.uniq(all), []}
      assert ~w(upgrade z13) not in all and Enum.count(all, &(hd(&1) == "migrate")) == 4

      assert hd(Plan.schedule(third)).start ==
               :timer.minutes(4 * 6 + 5 * 4 + 2 + 1 + 20 + 1) + 60_000

      assert {:error, %{reason: :no_plan}} = Taskweft.repair(third, 0)
    end

    test "a loop is redone a key at a time" do
      loop = %{
        for_each: %{name: :k, in: "/todo"},
        check: [need("/todo/{k}", true)],
        subtasks: [[:pack, "{k}"], [:send, "{k}"]]
      }

      plan =
        Taskweft.solve!(
          Taskweft.compile!(%{
            variables: vars(todo: %{a: true, b: true, c: true}),
            actions: %{pack: %{params: [:k]}, send: %{params: [:k]}},
            tasks: [loop]
          })
        )

      assert Taskweft.repair!(plan, 3, retry: true, observed: %{todo: %{c: false}}).steps == [
               ~w(send b)
             ]

      assert %{steps: [~w(pack c), ~w(send c)], strategy: :retry} =
               Taskweft.repair!(plan, 3, removed: ["/todo/b"])
    end

    test "later repairs still avoid, or own up to, what an earlier attempt finished" do
      retried = &(shipping(&1) |> Taskweft.compile!() |> Taskweft.solve!() |> Taskweft.repair!(2))
      first = retried.([~w(pack van), ~w(note pack), ~w(bike), ~w(post)])

      assert {first.steps, Taskweft.repair!(first, 0).steps} ==
               {calls(~w(bike note)), calls(~w(post note))}

      assert Taskweft.repair!(retried.([~w(pack van), ~w(bike pack)]), 0, retry: true).repeats ==
               [["pack"]]
    end

    test "a task whose last check now fails is tried again" do
      actions = %{install: %{body: [set("/ok", true)]}, reinstall: %{body: [set("/ok", true)]}}

      methods = %{
        verify: method([%{check: [need("/ok", true)]}]),
        deploy: method([[[:install], [:verify]], [[:reinstall], [:verify]]])
      }

      plan =
        Taskweft.solve!(
          Taskweft.compile!(%{actions: actions, methods: methods, tasks: [[:deploy]]})
        )

      assert %{steps: [], strategy: :complete} = Taskweft.repair!(plan, -1)

      assert %{steps: [["reinstall"]], strategy: :retry} =
               Taskweft.repair!(plan, -1, observed: %{ok: false})
    end

    test "time that has passed counts, and what has run is not moved" do
      ways = [%{max_span: "PT30M", subtasks: [[:thaw], [:inject]]}, [[:discard]]]

      plan =
        Taskweft.solve!(
          Taskweft.compile!(%{
            actions: %{thaw: %{duration: "PT10M"}, inject: %{}, discard: %{}},
            methods: %{dose: method(ways)},
            tasks: [[:dose]]
          })
        )

      assert [%{step: ["inject"], start: 1_200_000}] =
               Plan.schedule(Taskweft.repair!(plan, 1, retry: true, elapsed: :timer.minutes(20)))

      assert Taskweft.repair!(plan, 1, retry: true, elapsed: :timer.hours(5)).steps == [
               ["discard"]
             ]
    end

    test "predicates are asked again" do
      ways =
        for road <- [:north, :south],
            do: %{
              check: [%{eval: %{type: "host/check", name: :clear, args: [road]}}],
              subtasks: [[:drive, road]]
            }

      domain =
        Taskweft.compile!(%{
          actions: %{start: %{}, drive: %{params: [:road]}},
          methods: %{go: method(ways)},
          tasks: [[:start], [:go]]
        })

      plan = Taskweft.solve!(domain, predicates: %{clear: fn _ -> true end})

      assert Taskweft.repair!(plan, 1, retry: true, predicates: %{clear: &(&1 == ["south"])}).steps ==
               [~w(drive south)]
    end
  end

  test "a loop over a list keeps as many rounds of an item as the list still has" do
    loop = %{for_each: %{name: :dish, in: "/order"}, subtasks: [[:serve, "{dish}"]]}

    plan =
      Taskweft.solve!(
        Taskweft.compile!(%{
          variables: vars(order: ~w(pie tea tea tea)),
          actions: %{serve: %{params: [:dish]}},
          tasks: [loop]
        })
      )

    left = &length(Taskweft.repair!(plan, &1, retry: true, observed: %{order: &2}).steps)
    assert {left.(1, ~w(pie tea)), left.(2, ~w(tea tea)), left.(1, [])} == {1, 2, 0}
  end
end
