defmodule Taskweft.AppDataTest do
  use Taskweft.Test.Case, async: true

  alias Taskweft.Test.Money
  alias Taskweft.{Plan, Runner}

  defp shop(more \\ %{}) do
    ship = %{
      params: [:id],
      duration: "PT1H",
      earliest: %{expr: "order[id].ready"},
      deadline: %{expr: "order[id].by"}
    }

    Taskweft.compile!(%{
      variables: vars(order: %{}),
      actions: %{ship: Map.merge(ship, more)},
      tasks: [[:ship, :a]]
    })
  end

  defp ship(order, date, more \\ %{}),
    do: Taskweft.solve(shop(more), state: [order: [a: order]], reference_date: date)

  test "structs, keyword lists, tuples and sets go in as they are, and survive a dump" do
    order = [
      tags: MapSet.new([:frail, :cold]),
      at: {1, {2}},
      price: %Money{cents: 250},
      on: ~D[2027-01-05],
      span: 1..3
    ]

    {:ok, plan} = ship(order, "")
    {:ok, loaded} = plan |> Plan.dump() |> Plan.load(shop())

    for plan <- [plan, loaded] do
      assert Plan.final_state(plan)["order"]["a"] ==
               %{
                 "tags" => ["cold", "frail"],
                 "at" => [1, [2]],
                 "price" => 2.5,
                 "on" => "2027-01-05",
                 "span" => %{"first" => 1, "last" => 3, "step" => 1}
               }
    end

    assert {:error, %{message: "state/order/a: duplicate key `by`"}} = ship([by: 1, by: 2], "")

    assert {:error, %{message: "state/order/a/n: the integer has more than 64 bits" <> _}} =
             ship([on: ~D[2027-01-05], n: 2 ** 64], "")
  end

  test "a number that JSON lacks is refused, and never stored as null" do
    {:ok, plan} = ship([km: [{:float, :infinity}]], "")
    assert Plan.final_state(plan)["order"]["a"]["km"] == [{:float, :infinity}]

    assert_raise Taskweft.Error, ~r"^/state/order/a/km/0: JSON has no infinity", fn ->
      Plan.dump(plan)
    end

    assert {:error, %{message: "/variables/0/init: JSON has no" <> _}} =
             Taskweft.compile(%{variables: vars(km: {:float, :nan})})
  end

  test "a struct beside many shared parts ends at the memory limit" do
    shared = Enum.reduce(1..100, [], fn _level, inner -> [inner, inner] end)
    state = [order: [a: ~D[2027-01-05], b: shared]]

    assert {:error, %{reason: :memory_limit}} =
             Taskweft.solve(shop(), state: state, memory_limit: 1_000_000)
  end

  test "a runner takes the same data" do
    runner = Runner.new(shop(), state: [order: %Money{cents: 100}])
    assert runner |> Runner.merge(%{order: %Money{cents: 150}}) |> Runner.get("/order") == 1.5
    runner = runner |> Runner.merge(%{order: [a: 1]}) |> Runner.merge(order: [b: 2])
    assert Runner.get(runner, "/order") == %{"a" => 1, "b" => 2}
    assert runner |> Runner.put("/order", b: 2) |> Runner.get("/order") == %{"b" => 2}
  end

  test "a runner starts a step that has timestamps" do
    options = [
      state: [order: [a: [by: ~U[2030-01-01 00:00:00Z]]]],
      reference_date: ~D[2027-01-05]
    ]

    assert shop() |> Runner.new(options) |> Runner.tick() |> Runner.progress() == [
             {["ship", "a"], :done}
           ]
  end

  test "timestamps are ordered in time, and calls may be tuples" do
    domain =
      Taskweft.compile!(%{
        actions: %{later: %{params: [:t], body: [%{eval: "t > '2027-01-05T09:00:00Z'"}]}}
      })

    solve = &elem(Taskweft.solve(domain, tasks: [later: &1, later: &1], state: []), 0)

    assert Enum.map([~U[2027-01-05 09:00:00.500Z], "2027-01-05T10:00:00+02:00", "soon"], solve) ==
             [:ok, :error, :ok]
  end

  describe "an integer key" do
    defp orders do
      Taskweft.compile!(%{
        variables: vars(order: %{1 => %{kg: 5}}, shipped: %{}, labels: %{"7" => true}),
        actions: %{
          ship: %{params: [:id], body: [%{do: "shipped[id] = order[id]"}]},
          bill: %{params: [:id], body: [%{eval: "id + 1 > 1"}]},
          label: %{params: [:name], body: [%{eval: "name == '7'"}]}
        },
        methods: %{shipped: %{params: [:id, :order], alternatives: [%{subtasks: ["ship(id)"]}]}},
        tasks:
          for {range, call} <- [order: "ship(k)", shipped: "bill(k)", labels: "label(k)"] do
            %{for_each: %{name: :k, in: "/#{range}"}, subtasks: [call]}
          end
      })
    end

    @steps [["ship", 1], ["ship", 10], ["bill", 1], ["bill", 10], ["label", "7"]]
    @more %{order: %{10 => %{lines: [%{3 => :nail}]}}}
    @shipped %{1 => %{"kg" => 5}, 10 => %{"lines" => [%{3 => "nail"}]}}

    test "stays one in loops, writes, dumps and repairs" do
      plan = Taskweft.solve!(orders(), state: @more)
      assert plan.steps == @steps
      repaired = Taskweft.repair!(plan, -1, finished: 0..1)
      assert repaired.steps == Enum.drop(@steps, 2)

      for plan <- [plan, repaired], plan <- [plan, Plan.load!(Plan.dump(plan), orders())] do
        assert Plan.final_state(plan)["shipped"] == @shipped
      end
    end

    test "stays one in a goal" do
      goal = %{multigoal: %{shipped: %{1 => %{kg: 5}}}}
      assert Taskweft.solve!(orders(), tasks: [goal]).steps == [["ship", 1]]
    end

    test "stays one on a runner's blackboard, and beside others in a pointer" do
      runner = orders() |> Runner.new() |> Runner.merge(@more) |> Runner.put("/order/4", 0)
      {:ok, loaded} = runner |> Runner.dump() |> Runner.load(orders(), [])
      assert Runner.get(loaded, "/order") == Map.put(@shipped, 4, 0)

      assert {:ok, %{steps: @steps, state: %{"shipped" => @shipped}}} =
               Taskweft.run(orders(), state: @more)
    end

    test "is a string in a document that has only JSON's keys and pointers" do
      mark = %{params: [:n], body: [set("/seen/{n}", true)]}
      domain = Taskweft.compile!(%{actions: %{mark: mark}, tasks: [[:mark, 2]]})
      assert Plan.final_state(Taskweft.solve!(domain)) == %{"seen" => %{"2" => true}}
    end
  end

  test "times may be timestamps in any offset, or nil" do
    for date <- [~U[2027-01-05 08:00:00Z], ~N[2027-01-05 08:00:00], "2027-01-05T10:00:00+02:00"],
        {ready, start} <- [
          {~U[2027-01-05 09:00:00Z], ~U[2027-01-05 09:00:00.000Z]},
          {"2027-01-05T04:30:00-05:00", ~U[2027-01-05 09:30:00.000Z]},
          {~U[2020-01-01 00:00:00Z], ~U[2027-01-05 08:00:00.000Z]},
          {nil, ~U[2027-01-05 08:00:00.000Z]}
        ] do
      {:ok, plan} = ship([ready: ready, by: ~U[2027-01-05 10:30:00Z]], date)
      assert [%{starts_at: ^start, ends_at: ends}] = Plan.schedule(plan)
      assert DateTime.diff(ends, start) == 3600
    end

    now = ~U[2027-01-05 08:00:00Z]

    for by <- [~U[2027-01-05 08:59:59Z], ~U[2027-01-01 00:00:00Z]],
        do: assert({:error, %{reason: :no_plan}} = ship([by: by], now))

    assert {:ok, %{cost: 3611}} = ship([], now, %{due: ~U[2027-01-05 07:59:50Z]})
    assert {:error, %{message: message}} = ship([by: now], "")
    assert message =~ "needs a reference date"
  end
end
