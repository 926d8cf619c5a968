# mix run fuzz/stored.exs plan|runner|journal SECONDS [SEED]
#
# Changes parts of what Taskweft has stored, and opens it. Any error is a fine answer; a crash or a hang is not.
Code.require_file("../test/support/json.ex", __DIR__)

defmodule Fuzz do
  alias Taskweft.{Plan, Runner, Test.JSON}

  @odd [
    nil,
    true,
    -1,
    0,
    1,
    2,
    7,
    1.5,
    2 ** 32,
    2 ** 63 - 1,
    "",
    "x",
    "/gold",
    [],
    [[]],
    [0],
    %{}
  ]

  defmodule Records do
    @behaviour Taskweft.Journal
    def open({records, listener}), do: {:ok, listener, records}
    def append(nil, _record), do: {:ok, nil}
    def append(listener, record), do: send(listener, {:record, record}) && {:ok, listener}
    def replace(listener, record), do: append(listener, record)
    def close(_listener), do: :ok
  end

  def samples("plan") do
    for name <- ~w(deployment theatres quest crafting),
        domain = Taskweft.compile_file!("priv/plans/domains/#{name}.jsonld"),
        plan = Taskweft.solve!(domain),
        plan <- [
          plan,
          Taskweft.repair!(plan, 2, retry: true),
          Taskweft.repair!(plan, -1, running: [0])
        ],
        do: {domain, JSON.decode(Plan.dump(plan))}
  end

  def samples("runner") do
    slow = &if(:erlang.phash2(&1, 3) == 0, do: :running, else: :ok)

    for name <- ~w(deployment theatres quest crafting sentry),
        path = "priv/plans/domains/#{name}.jsonld",
        domain = Taskweft.compile_file!(path),
        operators =
          Map.new(JSON.decode(File.read!(path))["actions"], fn {name, _} -> {name, slow} end),
        runner <-
          Enum.take(Stream.iterate(Runner.new(domain, operators: operators), &Runner.tick/1), 4),
        do: {domain, JSON.decode(Runner.dump(runner))}
  end

  def samples("journal") do
    for name <- ~w(deployment quest crafting),
        domain = Taskweft.compile_file!("priv/plans/domains/#{name}.jsonld"),
        Taskweft.run!(domain, journal: {Records, {[], self()}}),
        records = records(),
        count <- 1..min(length(records), 6),
        do: {domain, Enum.take(records, count)}
  end

  defp records,
    do: receive(do: ({:record, text} -> [JSON.decode(text) | records()]), after: (0 -> []))

  def open("plan", domain, dump) do
    with {:ok, plan} <- Plan.load(JSON.encode(dump), domain, time_limit: 50) do
      {Plan.draw(plan, :html), Plan.dump(plan), Taskweft.repair(plan, 0)}
      :ok
    end
  end

  def open("runner", domain, dump) do
    with {:ok, runner} <- Runner.load(JSON.encode(dump), domain, time_limit: 50) do
      runner = Enum.reduce(1..4, runner, fn _, runner -> Runner.tick(runner) end)
      {Runner.progress(runner), Runner.dump(runner)}
      :ok
    end
  end

  def open("journal", domain, records) do
    journal = {Records, {Enum.map(List.wrap(records), &JSON.encode/1), nil}}
    with {:ok, _job} <- Taskweft.run(domain, journal: journal, interval: 1), do: :ok
  end

  @doc "Replaces one part by an odd value or by another part, or drops it."
  def mutate(whole) do
    paths = with [] <- paths(whole), do: [[Access.at(0)]]
    path = Enum.random(paths)

    case :rand.uniform(4) do
      1 -> elem(pop_in(whole, path), 1)
      2 -> put_in(whole, path, get_in(whole, Enum.random(paths)))
      _ -> put_in(whole, path, Enum.random(@odd))
    end
  end

  defp paths(value) do
    parts =
      cond do
        is_map(value) -> Enum.to_list(value)
        is_list(value) -> Enum.with_index(value, &{Access.at(&2), &1})
        true -> []
      end

    for {key, part} <- parts, path <- [[] | paths(part)], do: [key | path]
  end

  def outcome(kind, domain, stored) do
    task =
      Task.async(fn ->
        try do
          with {:error, %Taskweft.Error{reason: reason}} <- open(kind, domain, stored), do: reason
        catch
          class, reason -> {:crash, Exception.format(class, reason, Enum.take(__STACKTRACE__, 3))}
        end
      end)

    case Task.yield(task, 10_000) || Task.shutdown(task, :brutal_kill) do
      {:ok, outcome} -> outcome
      other -> {:crash, "no answer: #{inspect(other)}"}
    end
  end
end

[kind, seconds | seed] = System.argv()
:rand.seed(:exsss, :erlang.phash2(seed))
Process.flag(:trap_exit, true)
{samples, deadline} = {Fuzz.samples(kind), System.os_time(:second) + String.to_integer(seconds)}

counts =
  Stream.repeatedly(fn -> Enum.random(samples) end)
  |> Stream.take_while(fn _sample -> System.os_time(:second) < deadline end)
  |> Enum.frequencies_by(fn {domain, stored} ->
    stored =
      Enum.reduce(1..Enum.random([1, 1, 2, 3]), stored, fn _, stored -> Fuzz.mutate(stored) end)

    receive do: ({:EXIT, _task, _reason} -> :ok), after: (0 -> :ok)

    with {:crash, report} <- Fuzz.outcome(kind, domain, stored) do
      IO.puts("#{report}\n#{Taskweft.Test.JSON.encode(stored)}\n")
      :crash
    end
  end)

IO.inspect(counts)
if counts[:crash], do: System.halt(1)
