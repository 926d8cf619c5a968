defmodule Bench.Best do
  @moduledoc "How good a plan is after half a second and after five, and with two workers."

  import Bench.Problems

  def all(_options) do
    IO.puts(line(["", "0.5 s", "5 s", "5 s, 2 workers"]))

    for seed <- [2, 3],
        {name, document} <- [
          {"roster, 12 nurses", roster(12, 2, seed)},
          {"roster, 30 nurses", roster(30, 4, seed)},
          {"20 pickups", pickups(20, 5, seed)},
          {"60 pickups", pickups(60, 12, seed)},
          {"20 operations", theatres(20, 3, seed)},
          {"60 operations", theatres(60, 5, seed)}
        ] do
      domain = Taskweft.compile!(document)

      costs =
        for options <- [[time_limit: 500], [], [workers: 2]],
            do: Taskweft.solve!(domain, options).cost

      IO.puts(line(["#{name}, seed #{seed}" | costs]))
    end
  end

  defp line([name | cells]),
    do: [String.pad_trailing(name, 28) | Enum.map(cells, &String.pad_leading("#{&1}", 16))]
end
