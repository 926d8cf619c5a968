defmodule Taskweft.ExamplesTest do
  use Taskweft.Test.Case, async: true

  @examples [
    {"blocks_world", "blocks_world_multigoal", "PT13S",
     [~w(lift c), ~w(set_down c), ~w(lift b), ~w(stack b c), ~w(lift a), ~w(stack a b)]},
    {"blocks_world", "blocks_world_binding_order", "PT15S",
     [~w(lift c), ~w(stack c d), ~w(lift b), ~w(stack b c), ~w(lift a), ~w(stack a b)]},
    {"entity_capabilities", "entity_amphibious", "PT50M",
     [~w(a_swim amphibious_1 harbour), ~w(a_walk amphibious_1 city)]},
    {"temporal_travel", "travel_walk", "PT25M", [~w(walk ada bakery)]},
    {"temporal_travel", "travel_taxi", "PT1H9M30S",
     [~w(hail ada), ~w(ride ada airport), ~w(pay ada)]}
  ]

  for {domain, problem, total, plan} <- @examples do
    @example {domain, problem, total, plan}

    test "#{problem} gives its plan and its times through every interface" do
      {domain, problem, total, plan} = @example
      document = merged(domain, problem)
      assert JSON.decode(Taskweft.NIF.plan(document)) == plan
      assert steps(document) == plan
      assert %{"consistent" => true, "total" => ^total} = answer(document)["temporal"]
      assert Taskweft.solve!(compiled(domain, [problem])).steps == plan
      assert {:ok, _json} = Taskweft.JSONLD.Loader.load_file(example("problems/#{problem}"))
    end

    test "#{problem} is repaired, or proved beyond repair, after a failure at each step" do
      {domain, problem, _total, plan} = @example
      document = merged(domain, problem)

      for {failed, index} <- Enum.with_index(plan) do
        repair = JSON.decode(Taskweft.NIF.replan(document, text(plan), index))

        assert {repair["fail_step"], repair["completed_steps"], repair["original_plan"]} ==
                 {index, index, plan}

        expected = %{
          ~w(a_swim amphibious_1 harbour) => [
            ~w(a_walk amphibious_1 harbour),
            ~w(a_walk amphibious_1 city)
          ],
          ~w(walk ada bakery) => [~w(hail ada), ~w(ride ada bakery), ~w(pay ada)]
        }

        assert {repair["recovered"], repair["new_plan"]} ==
                 {Map.has_key?(expected, failed), expected[failed]}
      end
    end
  end

  test "each entity moves in its own way, and not at all where it cannot" do
    domain = compiled("entity_capabilities")

    assert Taskweft.solve!(domain).steps == [
             ~w(a_fly drone_1 city),
             ~w(a_swim boat_1 island),
             ~w(a_walk human_1 city)
           ]

    assert {:error, %{reason: :no_plan}} =
             Taskweft.solve(domain, tasks: [~w(move human_1 island)])
  end

  test "steps follow one another in time" do
    times =
      for step <- answer(File.read!(example("domains/temporal_travel")))["temporal"]["steps"],
          do: {step["start"], step["end"]}

    assert times == [
             {"PT0S", "PT25M"},
             {"PT25M", "PT29M"},
             {"PT29M", "PT1H34M"},
             {"PT1H34M", "PT1H34M30S"}
           ]
  end

  test "the fleet's best plan beats the first, and the best in written order" do
    best = Taskweft.solve!(compiled("fleet"))

    first =
      "domains/fleet"
      |> example()
      |> File.read!()
      |> String.replace(~s("minimize": "cost",), "")
      |> Taskweft.compile!()
      |> Taskweft.solve!()

    assert best.cost < 175 and 175 < first.cost
    assert {best.optimal, first.optimal} == {false, nil}
    assert Enum.count(best.steps, &(hd(&1) == "hand_over")) == 12
  end

  test "crafting follows recipes that are only data" do
    plan =
      Taskweft.solve!(compiled("crafting"),
        state: %{recipe: %{torch: %{coal: 3}}},
        tasks: [["obtain", "torch", 1]]
      )

    assert plan.steps == [["gather", "coal", 2], ["set_aside", "coal", 3], ["craft", "torch"]]
  end

  test "no theatre or surgeon is booked twice" do
    slots = Plan.schedule(Taskweft.solve!(compiled("theatres")))
    assert slots |> Enum.map(& &1.end) |> Enum.max() == :timer.minutes(280)

    for a <- slots,
        b <- slots -- [a],
        a.resources -- b.resources != a.resources,
        do: assert(a.end <= b.start or b.end <= a.start)
  end
end
