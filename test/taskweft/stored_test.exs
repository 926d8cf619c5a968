defmodule Taskweft.StoredTest do
  use Taskweft.Test.Case, async: true

  defp views(plan) do
    times = Enum.map(Plan.schedule(plan), &Map.take(&1, [:step, :start, :end]))
    %{times: times, state: Plan.final_state(plan), tree: Plan.draw(plan, :tree)}
  end

  # Each holds a plan, and what the release that stored it showed of it.
  for path <- Path.wildcard("test/fixtures/v?_*.etf") do
    test "#{Path.basename(path)} opens whole, and can be repaired and dumped" do
      {plan, views} = unquote(path) |> File.read!() |> :erlang.binary_to_term()
      assert views(plan) == views
      assert Taskweft.repair!(plan, -1).strategy == :complete
      assert Plan.load!(Plan.dump(plan), plan.domain).steps == plan.steps
    end
  end

  test "a dump of version 1 opens" do
    {plan, _views} =
      "test/fixtures/v2_retried_twice.etf" |> File.read!() |> :erlang.binary_to_term()

    loaded = Plan.load!(File.read!("test/fixtures/dump_v1.json"), plan.domain)

    assert Map.take(loaded, [:steps, :finished, :strategy]) ==
             Map.take(plan, [:steps, :finished, :strategy])

    assert Plan.final_state(loaded) == Plan.final_state(plan)
  end

  describe "a dump" do
    defp shop(ways, changes \\ %{}) do
      Taskweft.compile!([
        %{
          variables: vars(till: 10),
          actions:
            Map.put(idle([:pack, :wrap, :van, :bike, :foot]), :pay, %{body: [add("/till", -3)]}),
          methods: %{
            ship:
              method(for {name, way} <- ways, do: %{name: name, subtasks: Enum.map(way, &[&1])})
          },
          tasks: [[:pay], [:ship]]
        },
        changes
      ])
    end

    @ways [van: [:pack, :van], bike: [:pack, :bike]]

    defp dumped, do: @ways |> shop() |> Taskweft.solve!() |> Taskweft.repair!(2) |> Plan.dump()

    test "keeps the steps, the history and the bans" do
      plan = Plan.load!(dumped(), shop([{:foot, [:pack, :foot]} | @ways]))

      assert {plan.steps, plan.finished, plan.strategy} ==
               {[["bike"]], [["pay"], ["pack"]], :continue}

      assert Taskweft.repair!(plan, 0).steps == [["foot"]]
      assert Plan.dump(Plan.load!(dumped(), shop(@ways))) == dumped()
    end

    test "is repaired where the domain has changed, and what has run stays as it ran" do
      left = &Plan.load!(dumped(), shop(&1, &2)).steps
      assert left.([bike: [:pack, :wrap, :bike]], %{}) == [["wrap"], ["bike"]]
      assert left.([foot: [:foot]], %{}) == [["foot"]]
      assert left.(@ways, %{tasks: [[:pay], [:ship], [:wrap]]}) == [["bike"], ["wrap"]]

      dearer = shop(@ways, %{actions: %{pay: %{body: [add("/till", -9)]}}})
      assert Plan.final_state(Plan.load!(dumped(), dearer)) == %{"till" => 7}
    end

    test "runs no finished step again when an edit puts new steps among them" do
      edited = fn steps, changes -> Plan.load!(dumped(), shop([bike: steps], changes)) end

      for {plan, steps} <- [
            {edited.([:wrap, :pack, :bike], %{}), [["wrap"], ["bike"]]},
            {edited.([:wrap, :bike], %{}), [["wrap"], ["bike"]]},
            {edited.([:pack, :bike], %{tasks: [[:wrap], [:pay], [:ship]]}), [["wrap"], ["bike"]]},
            {edited.([:pack, :bike], %{tasks: [[:foot], [:ship], [:wrap]]}),
             [["foot"], ["bike"], ["wrap"]]}
          ],
          plan <- [
            plan,
            Plan.load!(Plan.dump(plan), plan.domain),
            Taskweft.repair!(plan, -1, finished: [])
          ] do
        assert {plan.steps, plan.finished, plan.repeats} == {steps, [["pay"], ["pack"]], []}
        assert Plan.final_state(plan)["till"] == 7
        assert Taskweft.repair!(plan, -1, finished: [0]).steps == tl(steps)
      end
    end

    test "keeps its facts when an edit to HDDL looks them up by another argument" do
      depot = fn precondition ->
        Taskweft.compile!([
          """
          (define (domain depot) (:predicates (at ?x ?p) (box ?x))
            (:task fetch :parameters (?p))
            (:method any :parameters (?p ?x) :task (fetch ?p) :precondition #{precondition}
              :ordered-subtasks (take ?x))
            (:action move :parameters (?x ?a ?b) :effect (and (not (at ?x ?a)) (at ?x ?b)))
            (:action take :parameters (?x)))
          """,
          """
          (define (problem swap) (:domain depot) (:objects a b p q)
            (:htn :ordered-subtasks (and (move a p q) (move b q p) (fetch p)))
            (:init (at a p) (at b q) (box a) (box b)))
          """
        ])
      end

      plan = "(box ?x)" |> depot.() |> Taskweft.solve!() |> Taskweft.repair!(-1, finished: [0, 1])
      assert plan.steps == [["take", "a"]]
      assert Plan.load!(Plan.dump(plan), depot.("(at ?x ?p)")).steps == [["take", "b"]]
    end

    test "keeps the order of a state's keys, and a proof only for its own domain" do
      loop = %{for_each: %{name: :k, in: "/bays"}, subtasks: [[:sweep, "{k}"]]}
      document = %{variables: vars(bays: %{}), actions: %{sweep: %{params: [:k]}}, tasks: [loop]}
      domain = Taskweft.compile!(document)

      json =
        domain
        |> Taskweft.solve!(state: %{bays: %{2 => 0, 10 => 0}}, minimize: :cost)
        |> Plan.dump()

      assert %{steps: [["sweep", 2], ["sweep", 10]], optimal: true, strategy: nil} =
               Plan.load!(json, domain)

      assert %{optimal: false} =
               Plan.load!(json, Taskweft.compile!(Map.put(document, :name, "edited")))
    end

    test "whose half-done goal has been changed by hand still gives a plan that can be shown" do
      quest = compiled("quest")
      plan = Taskweft.repair!(Taskweft.solve!(quest), -1, running: [0])

      json =
        String.replace(
          Plan.dump(plan),
          [~s("form"), ~s("steps": [)],
          &if(&1 == ~s("form"), do: ~s("again"), else: &1 <> ~s(["go"],))
        )

      assert length(Plan.schedule(Plan.load!(json, quest))) == length(plan.steps)
    end

    test "that is cut short, later or changed is refused at its place" do
      refusal = &elem(Plan.load(&1, shop(@ways)), 1).message
      assert refusal.(binary_part(dumped(), 0, 200)) =~ ~r/^dump: invalid JSON.* line \d+/s

      assert refusal.(String.replace(dumped(), ~s("version": 1), ~s("version": 2))) =~
               "dump/version"

      assert refusal.("[]") =~ "dump/format"
      assert refusal.(String.replace(dumped(), ~s("history"), ~s("story"))) =~ "dump/history"

      assert refusal.(String.replace(dumped(), ~s("step": 1), ~s("step": 7))) =~
               "/history/tasks/0/parts/0/step"
    end
  end
end
