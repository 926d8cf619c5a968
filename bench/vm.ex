defmodule Bench.VM do
  @moduledoc "How the VM fares around the planner. Resident memory is read from /proc, so these need Linux."

  import Bench.Workloads

  @endless ~s({"variables": [{"name": "n", "init": 0}], "actions": {"up": {"body": [{"pointer/add": "/n", "value": 1}]}},
    "methods": {"m": {"alternatives": [{"subtasks": [["m"], ["up"]]}, {}]}}, "tasks": [["m"], {"goal": [{"pointer": "/n", "eq": -1}]}]})

  def latency(_options) do
    searches =
      for _ <- 1..(2 * :erlang.system_info(:dirty_cpu_schedulers_online)),
          do: spawn(fn -> Taskweft.plan(@endless) end)

    report_lateness("while searches fill every dirty scheduler", for(_ <- 1..200, do: lateness()))
    Enum.each(searches, &Process.exit(&1, :kill))
    {freed, _} = :timer.tc(Taskweft.NIF, :plan, [~s({"tasks": []})])
    IO.puts("a dirty scheduler is free #{freed} µs after its callers are killed")

    {large, domain} = {kitchen(100_000), Taskweft.compile!(@endless)}
    state = %{stage: Map.new(1..100_000, &{&1, "taken"})}

    calls = [
      {domain, []},
      {Taskweft.compile!(kitchen(3)), [state: state]},
      {Taskweft.compile!(large), []}
    ]

    requests =
      for {domain, options} <- calls,
          do: {:solve, domain.handle, Taskweft.Problem.new(options, []), false}

    requests =
      requests ++
        for orders <- [50, 300, 1000, 100_000],
            do: {:plan, text(kitchen(orders)), "PT0S", "", :explain}

    lamps = Taskweft.compile!(lamps(1)).handle
    writes = for lamp <- 1..100_000, do: ~s([["lit", "#{lamp}"], true])

    requests =
      requests ++
        for count <- [100, 1000, 100_000],
            json = "[#{Enum.join(Enum.take(writes, count), ",")}]",
            board = {nil, json, 0},
            request <- [
              {:put, lamps, nil, board, "/lit/1", [false]},
              {:settle, lamps, nil, nil, [json], nil}
            ],
            do: request

    holds =
      for request <- requests,
          do: Bench.Timing.ours(Taskweft.NIF, :briefly, [request, Taskweft.Limits.configured()])

    IO.puts(
      "the longest that any of #{length(holds)} heavy calls holds a normal scheduler: #{round(Enum.max(holds))} µs (median)"
    )

    {time, {:error, _}} = :timer.tc(Taskweft, :solve, [domain, [time_limit: 1000]])
    IO.puts("a search with a limit of 1,000 ms ends after #{div(time, 1000)} ms")
  end

  def memory(_options) do
    document = text(kitchen(9))

    sizes =
      for batch <- 1..10 do
        # Each comes twice, so that the cache takes it in.
        for n <- 1..10_000,
            other = String.replace(document, ~s("kitchen"), ~s("k#{batch}_#{n}")),
            _ <- 1..2,
            reduce: nil,
            do: (_ -> Taskweft.plan(other))

        resident()
      end

    IO.puts("resident MiB after each 10,000 different documents: #{Enum.join(sizes, " ")}")
  end

  @doc "A million mixed calls from 200 processes, some of which are killed as they go."
  def soak(_options) do
    {document, graph, domain, endless} =
      {text(kitchen(3)), text(graph(20)), Taskweft.compile_file!(example("deployment")),
       Taskweft.compile!(@endless)}

    {plan, runner, done} =
      {Taskweft.solve!(domain), Taskweft.Runner.new(domain), :counters.new(1, [])}

    fleet = Taskweft.compile_file!(example("fleet"))
    rarely = &(:rand.uniform(200) == 1 && &1.())

    calls =
      {fn -> Taskweft.plan(String.replace(document, "kitchen", "k#{:rand.uniform(5000)}")) end,
       fn -> Taskweft.plan_explain(document) end,
       fn -> Taskweft.replan(document, ~s([["scrub", "wok"]]), 0) end,
       fn -> Taskweft.plan(binary_part(document, 0, :rand.uniform(500))) end,
       fn -> Taskweft.rebac_expand(graph, "OWNS", "van") end,
       fn -> Taskweft.compile(document) end, fn -> Taskweft.solve(domain) end,
       fn -> Taskweft.repair(plan, :rand.uniform(9)) end,
       fn -> Taskweft.Runner.tick(runner, budget: 3) end,
       fn -> rarely.(fn -> Taskweft.solve(endless, time_limit: 10) end) end,
       fn ->
         rarely.(fn -> Taskweft.solve(fleet, time_limit: 10, workers: :rand.uniform(2)) end)
       end, fn -> :rand.uniform(10) == 1 && Taskweft.run(domain) end}

    caller = fn ->
      Enum.each(Stream.cycle([1]), fn one ->
        elem(calls, :rand.uniform(tuple_size(calls)) - 1).() && :ok
        :counters.add(done, 1, one)
      end)
    end

    Process.flag(:priority, :high)

    {samples, callers} =
      Enum.map_reduce(1..10, for(_ <- 1..200, do: spawn(caller)), fn tenth, callers ->
        {late, callers} =
          churn(callers, caller, fn -> :counters.get(done, 1) >= tenth * 100_000 end, [])

        {{resident(), late}, callers}
      end)

    Enum.each(callers, &Process.exit(&1, :kill))
    IO.puts("resident MiB after each 100,000 calls: #{Enum.map_join(samples, " ", &elem(&1, 0))}")
    report_lateness("during the soak, at high priority", Enum.flat_map(samples, &elem(&1, 1)))
  end

  defp churn(callers, caller, done?, late) do
    if done?.() do
      {late, callers}
    else
      [victim | others] = Enum.shuffle(callers)
      Process.exit(victim, :kill)
      churn([spawn(caller) | others], caller, done?, [lateness() | late])
    end
  end

  defp lateness, do: elem(:timer.tc(Process, :sleep, [10]), 0) - 10_000

  defp report_lateness(situation, late),
    do:
      IO.puts(
        "a 10 ms sleep #{situation}: #{Enum.at(Enum.sort(late), div(length(late), 2))} µs late in the median, #{Enum.max(late)} µs at worst"
      )

  defp resident do
    :erlang.garbage_collect()

    [kib] =
      Regex.run(~r/VmRSS:\s+(\d+)/, File.read!("/proc/self/status"), capture: :all_but_first)

    div(String.to_integer(kib), 1024)
  end
end
