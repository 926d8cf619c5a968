defmodule Bench.Calls do
  @moduledoc "The JSON calls, beside the C++ NIF's."

  import Bench.Timing
  import Bench.Workloads

  def calls(options) do
    peer = peer(options)

    for {size, orders, people} <- [{"small", 1, 3}, {"large", 100, 5000}] do
      {document, graph} = {text(kitchen(orders)), text(graph(people))}
      plan = Taskweft.NIF.plan(document)

      for {module, function, args} <- [
            {Taskweft, :plan, [document]},
            {Taskweft.NIF, :plan, [document]},
            {Taskweft, :plan_explain, [document]},
            {Taskweft, :replan, [document, plan, 1]},
            {Taskweft, :check_temporal, [document, plan, "PT0S", "2025-01-31"]},
            {Taskweft.MCExecutor, :execute, [document, plan, "[]", 1]},
            {Taskweft, :rebac_check, [graph, "p1", ~s({"type": "base", "rel": "OWNS"}), "van"]},
            {Taskweft, :rebac_expand, [graph, "OWNS", "van"]},
            {Taskweft.NIF, :rebac_add_edge, [graph, "p1", "bus", "OWNS"]},
            {Taskweft.NIF, :rebac_parse_relation_edges, [text(facts(people)), 0.5]}
          ] do
        row(
          "#{inspect(module)}.#{function}, #{size}",
          ours(module, function, args),
          theirs(peer, module, function, args)
        )
      end

      row("Loader.load_string, #{size}", ours(Taskweft.JSONLD.Loader, :load_string, [document]))

      row(
        "Loader.validate, #{size}",
        ours(Taskweft.JSONLD.Loader, :validate, [kitchen(orders), %{}])
      )

      row("Taskweft.check, #{size}", ours(Taskweft, :check, [document]))
    end
  end

  @doc "Mid-sized jobs, each document new to both planners."
  def jobs(options) do
    peer = peer(options)

    mean(
      for orders <- [10, 20, 45, 80, 110] do
        document = text(kitchen(orders))
        steps = length(Taskweft.solve!(Taskweft.compile!(document)).steps)
        fresh = for n <- 1..41, do: [String.replace(document, ~s("kitchen"), ~s("kitchen#{n}"))]

        row(
          "#{div(byte_size(document), 1000)} KB, #{steps} steps",
          median(fresh, &:timer.tc(Taskweft, :plan, &1)),
          peer && median(fresh, &:peer.call(peer, :timer, :tc, [Taskweft, :plan, &1]))
        )
      end
    )
  end

  defp median(inputs, timed),
    do: inputs |> Enum.map(&elem(timed.(&1), 0)) |> Enum.sort() |> Enum.at(div(length(inputs), 2))
end
