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

  @doc "Everyday jobs: one document again and again, and documents that neither planner has seen."
  def jobs(options) do
    peer = peer(options)

    for mode <- [:repeated, :fresh] do
      mean(
        for job <- Bench.Jobs.all() do
          steps = length(Taskweft.solve!(Taskweft.compile!(job)).steps)
          named = &if(mode == :fresh, do: %{job | name: "#{job.name}#{&1}"}, else: job)
          documents = for n <- 1..101, do: text(named.(n))

          row(
            "#{job.name}, #{div(byte_size(hd(documents)), 1000)} KB, #{steps} steps, #{mode}",
            median_of(nil, documents),
            peer && median_of(peer, documents)
          )
        end
      )
    end
  end
end
