defmodule Taskweft.PicturesTest do
  use Taskweft.Test.Case, async: true

  defp page_data(plan) do
    [_all, json] = Regex.run(~r{type="application/json">(.*?)</script>}s, Plan.draw(plan, :html))
    JSON.decode(json)
  end

  defp parcels(names) do
    pack = %{params: [:p], duration: "PT1S", resources: ["{p}"], body: [%{do: "todo[p] = false"}]}
    methods = %{send: method([:p], [[[:pack, "{p}"], [:pack, "{p}"]]])}
    loop = %{for_each: %{name: :p, in: "/todo"}, parallel: true, subtasks: [[:send, "{p}"]]}

    Taskweft.solve!(
      Taskweft.compile!(%{
        variables: vars(todo: Map.new(names, &{&1, true})),
        actions: %{pack: pack},
        methods: methods,
        tasks: [loop]
      })
    )
  end

  test "a page has each step's times, resources, changes and waits, and users' text cannot end its script" do
    name = "</script><!--<b>"
    data = page_data(parcels([name]))
    label = "pack(#{name})"
    change = ["/todo/<~1script><!--<b>", "true", "false"]

    assert data["steps"] == [
             [[label, 0, 1000, [name], [change]], []],
             [[label, 1000, 2000, [name], []], [0]]
           ]

    assert data["summary"] == "2 steps, PT2S"
  end

  test "a page shows a PDDL fact once, and only the changes of the steps that a repair has left" do
    plan = Taskweft.solve!(compiled("ferry.pddl", ["ferry_two_cars.pddl"]))

    changes = fn plan ->
      for [[_, _, _, _, changes], _] <- page_data(plan)["steps"], do: changes
    end

    assert [[["/aboard/Red", "unset", "true"]] | _] = changes.(plan)

    assert Enum.sort(for [key, "unset", "true"] <- Enum.at(changes.(plan), 2), do: key) ==
             ~w(/at/Blue/isle /at/Red/isle /ferry-at/isle)

    assert changes.(Taskweft.repair!(plan, 3, retry: true)) == Enum.drop(changes.(plan), 3)
  end

  test "a Mermaid picture stays within Mermaid's limits, and accounts for every step" do
    for count <- [3, 200, 3000], plan = parcels(Enum.map(1..count, &"parcel (#{&1})")) do
      [tree, gantt] = for format <- [:mermaid, :mermaid_gantt], do: Plan.draw(plan, format)

      sum = fn regex, text ->
        Enum.sum(for [_, n] <- Regex.scan(regex, text), do: String.to_integer(n))
      end

      count_of = &length(Regex.scan(&1, &2))

      assert byte_size(tree) in 1..50_000 and byte_size(gantt) in 1..50_000
      assert count_of.(~r/->/, tree) <= 500
      assert count_of.(~r/ pack/, tree) + sum.(~r/"(\d+)(?: more)? steps"/, tree) == 2 * count
      assert count_of.(~r/ pack/, gantt) + sum.(~r/and (\d+) more/, gantt) == 2 * count
      assert tree =~ "steps\"" == count > 3
    end
  end
end
