defmodule Bench.Agents do
  @moduledoc "Runners in a frame loop."

  import Bench.Timing

  alias Taskweft.Runner

  def engine(options) do
    path = options[:agent] || Bench.Workloads.example("sentry")

    {_, 0} =
      System.cmd(
        "cargo",
        ~w(run --release --quiet --target-dir _build/cargo --example engine) ++ [path],
        into: IO.stream()
      )

    row("the same through Taskweft.solve", ours(Taskweft, :solve, [Taskweft.compile_file!(path)]))
  end

  @doc "In each frame a tenth of the sentries are wounded or healed."
  def frames(_options) do
    domain = Taskweft.compile_file!(Bench.Workloads.example("sentry"))
    fresh = Runner.new(domain, operators: %{walk: fn _args -> :running end}, continuous: true)

    for count <- [1000, 10_000, 100_000] do
      Task.await(Task.async(fn -> crowd(fresh, count) end), :infinity)
    end
  end

  @doc "Jobs of 10 ms steps, beside the same sleeps with no planner."
  def jobs(_options) do
    domain = Taskweft.compile!(%{actions: %{work: %{params: [:n]}}})
    tasks = Enum.map(1..100, &[:work, &1])
    work = fn _args -> Process.sleep(10) end
    time = &elem(:timer.tc(&1), 0)
    journal = Path.join(System.tmp_dir!(), "bench-#{System.os_time()}.journal")
    run = &Taskweft.run!(domain, [tasks: tasks, operators: %{work: work}] ++ &1)

    row("100 sleeps of 10 ms", time.(fn -> Enum.each(tasks, work) end))
    row("as a job", time.(fn -> run.([]) end))
    row("as a job with a journal", time.(fn -> run.(journal: journal) end))
    Enum.each([journal, journal <> ".lock"], &File.rm!/1)
  end

  defp crowd(fresh, count) do
    tick = &Runner.tick_all(&1, budget: 10 * count)

    change = fn runners, frame ->
      Enum.with_index(
        runners,
        &if(rem(&2, 10) == rem(frame, 10),
          do: Runner.put(&1, "/wounded", rem(div(frame, 10), 2) == 0),
          else: &1
        )
      )
    end

    {times, runners} =
      Enum.map_reduce(0..89, tick.(List.duplicate(fresh, count)), fn frame, runners ->
        :timer.tc(fn -> tick.(change.(runners, frame)) end)
      end)

    row("#{count} agents, a tenth changing", Enum.at(Enum.sort(times), 45))

    row(
      "#{count} agents, nothing new",
      1..9
      |> Enum.map(fn _ -> elem(:timer.tc(tick, [runners]), 0) end)
      |> Enum.sort()
      |> Enum.at(4)
    )

    IO.puts(
      "#{div(:erts_debug.size_shared(runners) * :erlang.system_info(:wordsize), count)} bytes an agent"
    )
  end
end
