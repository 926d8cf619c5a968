defmodule Bench.Network do
  @moduledoc "Plans whose branches wait for each other and share a resource."

  import Bench.Timing

  alias Taskweft.Plan

  def all(_options) do
    for size <- [1000, 10_000] do
      domain = rollout(size)
      plan = Taskweft.solve!(domain)
      {failed, progress} = halfway(plan)
      repaired = Taskweft.repair!(plan, failed, progress)
      dump = Plan.dump(repaired)

      for {name, work} <- [
            solve: fn -> Taskweft.solve!(domain) end,
            validate: fn -> {:ok, _} = Taskweft.validate(domain, plan.steps) end,
            repair: fn -> Taskweft.repair!(plan, failed, progress) end,
            dump: fn -> Plan.dump(repaired) end,
            load: fn -> Plan.load!(dump, domain) end
          ] do
        row("#{size} branches, #{name}", ours(work))
      end
    end
  end

  # The middle deployment fails as it starts.
  defp halfway(plan) do
    slots = Enum.with_index(Plan.schedule(plan))
    deployments = Enum.filter(slots, &match?({%{step: ["deploy", _]}, _}, &1))
    {%{start: now}, failed} = Enum.at(deployments, div(length(deployments), 2))
    started = Enum.filter(slots, fn {slot, _} -> slot.start <= now end)
    {finished, begun} = Enum.split_with(started, fn {slot, _} -> slot.end <= now end)
    places = &Enum.map(&1, fn {_slot, place} -> place end)
    {failed, finished: places.(finished), running: places.(begun) -- [failed], elapsed: now}
  end

  # Each service needs up to three others, which are not in written order.
  defp rollout(size) do
    :rand.seed(:exsss, size)
    names = 1..size |> Enum.shuffle() |> Enum.map(&"s#{&1}") |> List.to_tuple()
    earlier = &if(&1 < 20, do: [], else: for(_ <- 1..3, do: elem(names, :rand.uniform(&1) - 1)))
    needs = Map.new(0..(size - 1), &{elem(names, &1), Enum.uniq(earlier.(&1))})
    step = &%{params: [:s], duration: &1, resources: &2}
    ways = for last <- [:deploy, :reimage], do: %{subtasks: [[:build, "{s}"], [last, "{s}"]]}

    Taskweft.compile!(%{
      variables: [%{name: :needs, init: needs}],
      resources: %{slot: 5},
      actions: %{
        build: step.("PT2M", []),
        deploy: step.("PT1M", [:slot]),
        reimage: step.("PT3M", [:slot])
      },
      methods: %{ship: %{params: [:s], alternatives: ways}},
      tasks: [
        %{
          for_each: %{name: :s, in: "/needs"},
          parallel: true,
          after: "/needs/{s}",
          subtasks: [[:ship, "{s}"]]
        }
      ]
    })
  end
end
