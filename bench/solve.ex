defmodule Bench.Solve do
  @moduledoc "The Elixir interface."

  import Bench.Timing
  import Bench.Workloads

  def documents(options) do
    peer = peer(options)

    paths =
      if dir = options[:documents],
        do: Path.wildcard(Path.join(dir, "*")),
        else: Enum.map(~w(blocks_world temporal_travel crafting fleet quest), &example/1)

    mean(
      for path <- paths do
        document = File.read!(path)

        row(
          Path.basename(path),
          ours(Taskweft, :solve, [Taskweft.compile!(document)]),
          options[:documents] && theirs(peer, Taskweft, :plan, [document])
        )
      end
    )
  end

  def state(_options) do
    state = %{"stage" => Map.new(1..10, &{"order#{&1}", "taken"})}

    for keys <- [1000, 1_000_000] do
      domain =
        Taskweft.compile!(
          [
            kitchen(3),
            %{variables: [%{name: :stage, init: Map.new(1..keys, &{"order#{&1}", "served"})}]}
          ],
          time_limit: 60_000
        )

      %{steps: [_ | _]} = Taskweft.solve!(domain, state: state)
      row("ten-key state on #{keys} keys", ours(Taskweft, :solve, [domain, [state: state]]))
    end
  end

  def cores(_options) do
    domain = Taskweft.compile_file!(example("crafting"))
    work = fn -> Enum.each(1..200_000, fn _ -> Taskweft.solve!(domain) end) end

    time =
      &elem(
        :timer.tc(fn ->
          1..&1 |> Enum.map(fn _ -> Task.async(work) end) |> Task.await_many(:infinity)
        end),
        0
      )

    ratios = Enum.sort(for _ <- 1..5, do: 2 * time.(1) / time.(2))

    IO.puts(
      "two processes have #{Float.round(Enum.at(ratios, 2), 2)} times the throughput of one"
    )
  end

  def scale(_options) do
    for steps <- [10_000, 100_000] do
      {domain, document} = {Taskweft.compile!(workshop(steps)), text(workshop(steps))}
      row("#{steps} steps on 100 resources, solve", ours(Taskweft, :solve!, [domain]))

      row(
        "#{steps} steps on 100 resources, plan",
        ours(fn -> {:ok, _} = Taskweft.plan(document) end)
      )
    end
  end

  def fleet(_options) do
    row("the bundled fleet", ours(Taskweft, :solve, [Taskweft.compile_file!(example("fleet"))]))

    for vehicles <- [3, 5] do
      solved =
        Stream.map(
          Stream.iterate(2, &(&1 + 1)),
          &{&1, :timer.tc(Taskweft, :solve, [fleet(vehicles, &1)])}
        )

      is_settled = fn {_parcels, {_time, result}} ->
        match?({:ok, %{optimal: true}}, result) or match?({:error, %{reason: :no_plan}}, result)
      end

      {parcels, {time, _plan}} =
        solved
        |> Enum.take_while(is_settled)
        |> Enum.filter(&match?({_, {_, {:ok, _}}}, &1))
        |> List.last()

      row("largest proved: #{vehicles} vehicles, #{parcels} parcels", time)
    end
  end
end
