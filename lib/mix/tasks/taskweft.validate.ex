defmodule Mix.Tasks.Taskweft.Validate do
  @shortdoc "Judges a plan against a domain and its problems"

  @moduledoc """
  Says whether a plan carries out the tasks of a domain and its problems.

      mix taskweft.validate DOMAIN [PROBLEM...] PLAN [options]

  `PLAN` is a JSON array of steps, or anything that `mix taskweft.plan` prints with `--format json`
  or, unless its actions are durative, with `--format ipc`. `-` reads standard input. For a wrong plan, the first wrong step goes to
  standard error, with a status of 1.

  It takes the limits of `mix taskweft.plan`, and its `--seed`, `--origin` and `--reference-date`.
  """

  use Mix.Task

  alias Mix.Taskweft.CLI
  alias Taskweft.Domain

  @switches [seed: :integer, origin: :string, reference_date: :string]
  @usage "mix taskweft.validate DOMAIN [PROBLEM...] PLAN"

  @impl true
  def run(args) do
    {options, limits, paths} = CLI.parse(args, @switches, @usage)
    {paths, [plan_path]} = Enum.split(paths, -1)
    if paths == [], do: Mix.raise("Usage: " <> @usage)

    with {:ok, text} <- CLI.text(plan_path, limits),
         {:ok, sources} <- CLI.sources(paths, limits),
         {:ok, domain} <- Domain.compile(sources),
         options = Keyword.take(options, Keyword.keys(@switches)) ++ CLI.limit_options(limits),
         {:ok, plan} <- Taskweft.validate(domain, steps(text), options) do
      IO.puts("valid: #{length(plan.steps)} step(s), cost #{plan.cost}")
    else
      {:error, error} -> CLI.fail(CLI.describe(error))
    end
  end

  # The competition's formats have a step on each line: after a number, or in brackets.
  defp steps(text) do
    text = String.trim_leading(text, "\uFEFF")

    cond do
      not String.valid?(text) or text =~ ~r/\A\s*[[{]/ ->
        text

      text =~ ~r/(*ANYCRLF)^\s*==>/m ->
        [_before, plan | _] = Regex.split(~r/(*ANYCRLF)^\s*(==>|root\b|<==)/m, text)
        for [_number | call] <- words(plan), do: call

      text =~ ~r/\A\s*([(;]|\z)/ ->
        words(text)

      text =~ ~r/\A\s*[\d.]+\s*:\s*\(/ ->
        CLI.fail(
          "a plan with start times cannot be judged; give its steps, as `--format json` prints them"
        )

      true ->
        text
    end
  end

  defp words(text) do
    for line <- String.split(text, ["\r\n", "\n", "\r"]),
        words = line |> String.replace(~r/;.*|[()]/, " ") |> String.split(),
        words != [],
        do: words
  end
end
