defmodule Mix.Tasks.Taskweft.Plan do
  @shortdoc "Plans a domain and its problems"

  @moduledoc """
  Merges a domain with its problems, and prints the plan.

      mix taskweft.plan DOMAIN [PROBLEM...] [options]

  The files are JSON-LD, PDDL or HDDL; `-` reads standard input. Errors go to standard error, with
  a status of 1.

    * `--format` - `table` (the default), `json`, `tree`, `gantt`, `mermaid`, `mermaid-gantt`,
      `html`, `xstate` or `ipc`
    * `--explain` - with no plan, or at a limit, says how far the search got
    * `--replan STEP` - shows what is left to do if that step fails; steps count from 0. Give it again for
      each further step that fails
    * `--minimize` - `cost` or `makespan`
    * `--workers` - how many cores look for the best plan
    * `--fast` - for `achieve` and PDDL, gives the first good plan, and does not look for the best
    * `--time-limit` - such as `500ms` or `5s`; a bare number is milliseconds
    * `--memory-limit`, `--input-limit` - such as `512M` or `4G`; a bare number is bytes
    * `--seed`, `--origin`, `--reference-date` - as for `Taskweft.solve/2`
  """

  use Mix.Task

  alias Mix.Taskweft.{CLI, Progress}
  alias Taskweft.{Domain, Error, Plan, Solving}

  @formats Map.new(
             ~w(table json tree gantt mermaid mermaid_gantt html xstate ipc)a,
             &{String.replace("#{&1}", "_", "-"), &1}
           )
  @solve_switches [
    explain: :boolean,
    minimize: :string,
    workers: :integer,
    fast: :boolean,
    seed: :integer,
    origin: :string,
    reference_date: :string
  ]

  @impl true
  def run(args) do
    switches = [format: :string, replan: [:integer, :keep]] ++ @solve_switches
    {options, limits, sources} = CLI.read(args, switches, "mix taskweft.plan DOMAIN [PROBLEM...]")

    format =
      @formats[options[:format] || "table"] ||
        Mix.raise("Unknown format; the formats are #{Enum.join(Map.keys(@formats), ", ")}")

    unless options[:minimize] in [nil, "cost", "makespan"],
      do: Mix.raise("--minimize takes cost or makespan")

    unless Keyword.get(options, :workers, 1) > 0,
      do: Mix.raise("--workers takes a positive number")

    solve_options =
      Keyword.take(options, Keyword.keys(@solve_switches)) ++
        CLI.limit_options(limits)

    with {:ok, sources} <- sources,
         {:ok, domain} <- Domain.compile(sources),
         :ok <- Enum.each(domain.warnings, &IO.puts(:stderr, "#{&1}\n")),
         {:ok, plan} <-
           Progress.during(solve_options[:time_limit], fn watch ->
             solve(domain, solve_options, watch, Keyword.get_values(options, :replan))
           end) do
      if plan.strategy,
        do:
          IO.puts(if(format in [:table, :tree, :gantt], do: :stdio, else: :stderr), heading(plan))

      IO.write(Plan.draw(plan, format))
    else
      {:error, error} -> CLI.fail(describe(error, options))
    end
  rescue
    error in Error -> CLI.fail(describe(error, []))
  end

  defp solve(domain, options, watch, failed) do
    {job, manner} =
      {Solving.job(options, [:explain, :workers]), Keyword.take(options, [:explain, :workers])}

    with {:ok, plan} when failed != [] <- Solving.solve(domain, job, [watch: watch] ++ manner),
         do: Taskweft.repair(plan, failed -- [-1], manner)
  end

  defp heading(plan) do
    failed = Enum.map(plan.banned, &" #{inspect(&1)} failed after")
    repeats = if plan.repeats != [], do: ", repeating #{inspect(plan.repeats)}"

    "Repair:#{failed} #{length(plan.finished)} finished step(s); strategy: #{plan.strategy}#{repeats}. Left to do:"
  end

  defp describe(%Error{reason: :no_plan, diagnostics: []}, options),
    do:
      if(options[:explain],
        do: "no_plan",
        else: "no_plan (--explain says why)"
      )

  defp describe(error, _options),
    do: error |> Error.advised(&String.replace("--#{&1}", "_", "-")) |> CLI.describe()
end
