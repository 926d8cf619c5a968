defmodule Bench.Jobs do
  @moduledoc "Everyday jobs of 5 to 20 KB, in the node format that the C++ NIF reads too."

  import Bench.Workloads

  def all do
    [
      kitchen(20),
      kitchen(110),
      rollout(16),
      rollout(40),
      warehouse(15),
      warehouse(60),
      ward(14),
      ward(45),
      farm(8),
      farm(36)
    ]
  end

  # Each server is drained and upgraded. Every fourth has an old schema, and every fifth a full disk.
  defp rollout(servers) do
    each = &Map.new(1..servers, fn n -> {"eu-west-app-#{n}", &1.(n)} end)

    job("rollout", for(n <- 1..servers, do: ["upgrade", "eu-west-app-#{n}", "2.14.0"]),
      variables: [
        version: each.(fn _ -> "2.13.5" end),
        serving: each.(fn _ -> true end),
        schema: each.(&if(rem(&1, 4) == 0, do: 40, else: 41)),
        free_gb: each.(&if(rem(&1, 5) == 0, do: 1, else: 30)),
        owner: each.(&"platform team #{rem(&1, 3)}, on call by rota"),
        pool: %{healthy: servers}
      ],
      actions: [
        drain:
          {[:s], "PT90S",
           [need("/pool/healthy", :gt, 2), set("/serving/{s}", false), add("/pool/healthy", -1)]},
        prune: {[:s], "PT3M", [add("/free_gb/{s}", 12)]},
        migrate: {[:s], "PT6M", [need("/serving/{s}", :eq, false), set("/schema/{s}", 41)]},
        install:
          {[:s, :v], "PT2M",
           [
             need("/free_gb/{s}", :ge, 4),
             need("/schema/{s}", :eq, 41),
             add("/free_gb/{s}", -4),
             set("/version/{s}", "{v}")
           ]},
        probe: {[:s, :v], "PT20S", [need("/version/{s}", :eq, "{v}")]},
        enlist: {[:s], "PT10S", [set("/serving/{s}", true), add("/pool/healthy", 1)]}
      ],
      methods: %{
        upgrade:
          ways([:s, :v], [
            {[need("/version/{s}", :eq, "{v}")], []},
            {[],
             [~w(drain {s}), ~w(prepare {s}), ~w(install {s} {v}), ~w(probe {s} {v})] ++
               [~w(enlist {s})]}
          ]),
        prepare:
          ways([:s], [
            {[need("/free_gb/{s}", :lt, 4)], [~w(prune {s}), ~w(prepare {s})]},
            {[need("/schema/{s}", :lt, 41)], [~w(migrate {s})]},
            {[], []}
          ])
      }
    )
  end

  # A robot fetches each line of an order, and unloads or charges when it must.
  defp warehouse(lines) do
    each = &Map.new(1..(lines + 50), fn n -> {"sku-#{4000 + n}", &1.(n)} end)

    job("warehouse", for(n <- 1..lines, do: ["fetch", "sku-#{4000 + n}"]),
      variables: [
        aisle: each.(&"aisle-#{rem(&1 * 5, 9)}"),
        kg: each.(&(1 + rem(&1 * 7, 6))),
        stock: each.(&(2 + rem(&1, 11))),
        robot: %{at: "dock", load: 0, charge: 100}
      ],
      actions: [
        drive:
          {[:to], "PT40S",
           [need("/robot/charge", :ge, 6), add("/robot/charge", -6), set("/robot/at", "{to}")]},
        scan: {[:sku], "PT2S", [need("/robot/at", :eq, get("/aisle/{sku}"))]},
        pick:
          {[:sku], "PT12S",
           [
             need("/stock/{sku}", :gt, 0),
             add("/stock/{sku}", -1),
             add("/robot/load", get("/kg/{sku}"))
           ]},
        unload: {[], "PT1M", [need("/robot/at", :eq, "dock"), set("/robot/load", 0)]},
        charge: {[], "PT25M", [need("/robot/at", :eq, "dock"), set("/robot/charge", 100)]}
      ],
      methods: %{
        go: ways([:to], [{[need("/robot/at", :eq, "{to}")], []}, {[], [~w(drive {to})]}]),
        tend:
          ways([], [
            {[need("/robot/charge", :lt, 20)], [~w(go dock), ~w(unload), ~w(charge)]},
            {[need("/robot/load", :gt, 24)], [~w(go dock), ~w(unload)]},
            {[], []}
          ]),
        fetch: %{
          params: [:sku],
          alternatives: [
            %{
              name: "from_its_aisle",
              bind: [%{name: :there, pointer: "/aisle/{sku}"}],
              subtasks: [~w(tend), ~w(go {there}), ~w(scan {sku}), ~w(pick {sku})]
            }
          ]
        }
      }
    )
  end

  # A round of a ward. Penicillin is tried first, and fails only at its step for those with an allergy.
  defp ward(patients) do
    each = &Map.new(1..patients, fn n -> {"patient-#{n}", &1.(n)} end)
    give = &[need("/cabinet/#{&1}", :gt, 0), add("/cabinet/#{&1}", -1), set("/fever/{p}", 37.0)]

    job("ward", for(n <- 1..patients, do: ["visit", "patient-#{n}"]),
      variables: [
        fever: each.(&(36.5 + rem(&1 * 3, 7) / 2)),
        allergy: each.(&if(rem(&1, 3) == 0, do: "penicillin", else: "none")),
        bed: each.(&"east wing, room #{div(&1, 4) + 1}, bed #{rem(&1, 4) + 1}"),
        history: each.(&"admitted on day #{rem(&1, 6)} after a referral; mobile with help"),
        seen: each.(fn _ -> false end),
        cabinet: %{penicillin: patients, macrolide: patients},
        nurse: %{clean: false}
      ],
      actions: [
        wash: {[], "PT30S", [set("/nurse/clean", true)]},
        examine: {[:p], "PT6M", [need("/nurse/clean", :eq, true), set("/nurse/clean", false)]},
        swab: {[:p], "PT2M", [need("/fever/{p}", :ge, 38.0)]},
        give_penicillin: {[:p], "PT4M", [need("/allergy/{p}", :eq, "none") | give.(:penicillin)]},
        give_macrolide: {[:p], "PT4M", give.(:macrolide)},
        chart: {[:p], "PT3M", [need("/fever/{p}", :lt, 38.0), set("/seen/{p}", true)]}
      ],
      methods: %{
        visit: ways([:p], [{[], [~w(wash), ~w(examine {p}), ~w(treat {p}), ~w(chart {p})]}]),
        treat:
          ways([:p], [
            {[need("/fever/{p}", :lt, 38.0)], []},
            {[], [~w(swab {p}), ~w(give_penicillin {p})]},
            {[], [~w(swab {p}), ~w(give_macrolide {p})]}
          ])
      }
    )
  end

  # A character's day: each plot is taken from the stage that it is in to its harvest.
  defp farm(plots) do
    each = &Map.new(1..(plots + 60), fn n -> {"plot_#{n}", &1.(n)} end)
    stages = ~w(fallow tilled sown ripe picked)
    move = &[need("/stage/{plot}", :eq, &1), set("/stage/{plot}", &2), add("/farmer/energy", -3)]
    from = &{[need("/stage/{plot}", :eq, &1)], &2 ++ [~w(grow {plot})]}

    job("farm", for(n <- 1..plots, do: ["grow", "plot_#{n}"]),
      variables: [
        stage: each.(&Enum.at(stages, rem(&1 * 3, 4))),
        crop: each.(&Enum.at(~w(turnip barley pumpkin), rem(&1, 3))),
        farmer: %{energy: 40, water: 0, coins: 0}
      ],
      actions: [
        till: {[:plot], "PT8M", move.("fallow", "tilled")},
        sow: {[:plot], "PT3M", move.("tilled", "sown")},
        water:
          {[:plot], "PT2M",
           [need("/farmer/water", :gt, 0), add("/farmer/water", -1) | move.("sown", "ripe")]},
        harvest: {[:plot], "PT5M", move.("ripe", "picked") ++ [add("/farmer/coins", 14)]},
        refill: {[], "PT6M", [set("/farmer/water", 5)]},
        rest: {[], "PT30M", [set("/farmer/energy", 40)]}
      ],
      methods: %{
        grow:
          ways([:plot], [
            {[need("/stage/{plot}", :eq, "picked")], []},
            {[need("/farmer/energy", :lt, 3)], [~w(rest), ~w(grow {plot})]},
            from.("fallow", [~w(till {plot})]),
            from.("tilled", [~w(sow {plot})]),
            from.("sown", [~w(water {plot})]),
            from.("sown", [~w(refill), ~w(water {plot})]),
            from.("ripe", [~w(harvest {plot})])
          ])
      }
    )
  end

  defp job(name, tasks, parts) do
    action = fn {name, {params, duration, body}} ->
      {name, %{params: params, duration: duration, body: body}}
    end

    %{
      "@type": "domain:Definition",
      name: name,
      variables: for({name, init} <- parts[:variables], do: %{name: name, init: init}),
      actions: Map.new(parts[:actions], action),
      methods: parts[:methods],
      todo_list: tasks
    }
  end

  defp add(pointer, amount), do: set(pointer, math(:add, get(pointer), amount))
end
