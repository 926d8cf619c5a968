defmodule Bench.Features do
  @moduledoc "Each feature through the interface that people call, at a usual size and at ten times that."

  import Bench.Timing
  import Bench.Workloads

  alias Taskweft.{JSONLD.Loader, Plan, Runner}

  def all(_options) do
    IO.puts(
      "#{String.pad_trailing("", 44)}#{String.pad_leading("1,000", 12)}   #{String.pad_leading("10,000", 12)}"
    )

    for {{name, usual}, {_name, large}} <- Enum.zip(calls(1000), calls(10_000)),
        do: row(name, ours(usual), ours(large))
  end

  defp calls(size),
    do: reading(size) ++ planning(size) ++ repairing(size) ++ running(size) ++ tasks(size)

  defp reading(size) do
    {map, document, hddl} = {kitchen(size), text(kitchen(size)), post_round(size)}
    faulty = String.replace(document, ~s(["fill","order#{size}"]), ~s(["flil"]))

    [
      {"compile text", fn -> Taskweft.compile!(document) end},
      {"compile a map", fn -> Taskweft.compile!(map) end},
      {"compile HDDL", fn -> Taskweft.compile!(hddl) end},
      {"check", fn -> Taskweft.check!(document) end},
      {"check, with a fault", fn -> [%{severity: :error} | _] = Taskweft.check(faulty) end},
      {"Loader.validate", fn -> :ok = Loader.validate(map, %{}) end},
      {"Loader.load_string", fn -> {:ok, _} = Loader.load_string(document) end}
    ]
  end

  defp planning(size) do
    [orders, lamps, jobs, round, idle] =
      Enum.map(
        [kitchen(size), lamps(size), workshop(size), post_round(size), kitchen(1)],
        &Taskweft.compile!/1
      )

    {plan, problems} = {Taskweft.solve!(orders), List.duplicate([], size)}
    lit = %{lit: Map.new(1..size, &{&1, true})}

    guarded =
      Taskweft.compile!(%{
        actions: %{
          go: %{params: [:n], body: [%{eval: %{type: "host/check", name: :clear, args: ["{n}"]}}]}
        }
      })

    asking = [tasks: for(n <- 1..size, do: [:go, n]), predicates: %{clear: fn _ -> true end}]
    asked = Taskweft.solve!(guarded, asking)

    [
      {"solve tasks", fn -> Taskweft.solve!(orders) end},
      {"solve a multigoal", fn -> Taskweft.solve!(lamps, tasks: [%{multigoal: lit}]) end},
      {"solve in parallel", fn -> Taskweft.solve!(jobs) end},
      {"solve HDDL", fn -> Taskweft.solve!(round) end},
      {"solve with predicates", fn -> Taskweft.solve!(guarded, asking) end},
      {"repair with predicates",
       fn -> Taskweft.repair!(asked, 1, retry: true, time_limit: 60_000) end},
      {"solve_many", fn -> Stream.run(Taskweft.solve_many!(idle, problems)) end},
      {"applicable", fn -> Taskweft.applicable!(lamps) end},
      {"schedule", fn -> Plan.schedule(plan) end},
      {"tree", fn -> Plan.tree(plan) end},
      {"final_state", fn -> Plan.final_state(plan) end}
    ] ++
      for format <- [:table, :tree, :gantt, :mermaid],
          do: {"draw #{format}", fn -> Plan.draw(plan, format) end}
  end

  defp repairing(size) do
    {document, jobs} = {text(kitchen(size)), Taskweft.solve!(Taskweft.compile!(workshop(size)))}
    {:ok, answer} = Taskweft.plan(document)
    plan = Taskweft.solve!(Taskweft.compile!(document))
    one_machine = Enum.to_list(1..(size - 1)//100)

    [
      {"plan", fn -> {:ok, _} = Taskweft.plan(document) end},
      {"plan_explain", fn -> {:ok, _} = Taskweft.plan_explain(document) end},
      {"replan", fn -> {:ok, _} = Taskweft.replan(document, answer, -1) end},
      {"check_temporal", fn -> {:ok, _} = Taskweft.check_temporal(document, answer) end},
      {"repair", fn -> Taskweft.repair!(plan, size, retry: true) end},
      {"repair a loop, with news",
       fn -> Taskweft.repair!(jobs, 1, retry: true, removed: ["/job/#{size}"]) end},
      {"repair out of order",
       fn -> Taskweft.repair!(jobs, 0, retry: true, finished: one_machine) end}
    ]
  end

  defp running(size) do
    lamps = Taskweft.compile!(lamps(1))
    fresh = Runner.new(lamps, tasks: for(lamp <- 1..size, do: [:light, lamp]))
    full = Runner.new(lamps, tasks: [[:light, 0]], state: %{lit: Map.new(1..size, &{&1, true})})

    [
      {"Runner.put on a large blackboard", fn -> Runner.put(full, "/lit/7", false) end},
      {"Runner.tick on it", fn -> :done = Runner.status(Runner.tick(full)) end},
      {"Runner.put, key by key",
       fn -> Enum.reduce(1..size, fresh, &Runner.put(&2, "/lit/#{&1}", true)) end},
      {"a runner's whole plan",
       fn -> :done = Runner.status(Runner.tick(fresh, budget: 2 * size)) end},
      {"an agent's whole plan", fn -> through_agent(lamps, size) end}
    ]
  end

  defp through_agent(domain, size) do
    tasks = for lamp <- 1..size, do: [:light, lamp]
    caller = self()
    notify = &(&1 == :plan_finished and send(caller, &1))

    {:ok, agent} =
      Taskweft.Agent.start_link(
        domain: domain,
        tasks: tasks,
        operators: %{light: fn _ -> :ok end},
        notify: notify,
        interval: 0
      )

    receive(do: (:plan_finished -> GenServer.stop(agent)))
  end

  defp tasks(size) do
    path = Path.join(Mix.Project.build_path(), "kitchen#{size}.jsonld")
    File.write!(path, text(kitchen(size) |> update_in([:variables], &List.delete_at(&1, -1))))

    for task <- [Mix.Tasks.Taskweft.Plan, Mix.Tasks.Taskweft.Check] do
      {"mix #{Mix.Task.task_name(task)}",
       fn ->
         {:ok, sink} = File.open(path <> ".out", [:write])
         Process.group_leader(self(), sink)
         task.run([path])
         File.close(sink)
       end}
    end
  end
end
