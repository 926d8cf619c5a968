defmodule Taskweft.RelationsTest do
  use Taskweft.Test.Case, async: true

  alias Taskweft.NIF

  @unbanned %{type: :difference, a: %{type: :base, rel: :READS}, b: %{type: :base, rel: :BANNED}}

  defp graph(edges, definitions \\ %{}),
    do: %{
      edges: for({s, rel, o} <- edges, do: %{subject: s, rel: rel, object: o}),
      definitions: definitions
    }

  defp groups(count), do: for(n <- 1..count, do: {"g#{n - 1}", :IS_MEMBER_OF, "g#{n}"})

  defp check(graph, subject, expression, fuel \\ 8),
    do: Taskweft.rebac_check(text(graph), subject, JSON.encode(expression), "doc", fuel)

  test "fuel bounds a grant, and never hides a ban" do
    far = graph([{"g9", :READS, :doc} | groups(9)])
    assert {check(far, "g0", "READS", 9), check(far, "g0", "READS", 10)} == {false, true}

    refute check(
             graph([{"g0", :READS, :doc}, {"g40", :BANNED, :doc} | groups(40)]),
             "g0",
             @unbanned
           )
  end

  test "a group cannot lift a member's ban" do
    graph =
      graph(
        [
          {:ann, :IS_MEMBER_OF, :staff},
          {:bo, :IS_MEMBER_OF, :staff},
          {:staff, :READS, :doc},
          {:ann, :BANNED, :doc}
        ],
        %{VIEWS: @unbanned}
      )

    assert Taskweft.rebac_expand(text(graph), "VIEWS", "doc") == ["bo", "staff"]
  end

  test "a typo or a definition with no meaning raises" do
    graph = graph([{:ann, :READS, :doc}, {:ann, :BANNED, :doc}])

    assert_raise RuntimeError, ~r/unknown relation type `baes`/, fn ->
      check(graph, "ann", put_in(@unbanned.b.type, :baes))
    end

    assert_raise RuntimeError, ~r/did you mean `BANNED`/, fn ->
      check(graph, "ann", put_in(@unbanned.b.rel, :BANED))
    end

    assert_raise RuntimeError, ~r/excludes itself/, fn ->
      check(graph([], %{BANNED: @unbanned}), "ann", "READS")
    end

    assert_raise RuntimeError, ~r/graph: invalid JSON/, fn -> check("{", "ann", "READS") end
  end

  test "guards are exact at any depth and on cycles" do
    ring = [{"g20000", :IS_MEMBER_OF, "g0"}, {"g19999", :HAS_CAPABILITY, :fly} | groups(20_000)]
    refute check(graph(ring), "g0", "READS", 1_000_000)
    methods = %{go: method([[[:swim, "g0"]], [[:fly, "g0"]]])}
    capabilities = %{graph: graph(ring), actions: %{swim: [:swim], fly: [:fly]}}

    assert steps(%{
             capabilities: capabilities,
             actions: %{swim: %{params: [:x]}, fly: %{params: [:x]}},
             methods: methods,
             tasks: [[:go]]
           }) == [~w(fly g0)]
  end

  test "edges are added, and found in sentences" do
    assert "{}"
           |> NIF.rebac_add_edge("doc", "a \"b\"", "DELEGATED_TO")
           |> check("a \"b\"", "CONTROLS")

    facts = [
      %{content: "Zoë is member of Ops. Later: Ops HAS CAPABILITY deploy."},
      %{content: "Eve owns Ops", trust_score: 0.2}
    ]

    edges =
      for edge <- JSON.decode(NIF.rebac_parse_relation_edges(text(facts), 0.5))["edges"],
          do: {edge["subject"], edge["rel"], edge["object"]}

    assert edges == [{"Zoë", "IS_MEMBER_OF", "Ops"}, {"Ops", "HAS_CAPABILITY", "deploy"}]
  end
end
