defmodule Mix.Tasks.Taskweft.Check do
  @shortdoc "Reports every error and warning in a domain"

  @moduledoc """
  Merges a domain with its problems, and reports every error and warning on standard error.

      mix taskweft.check DOMAIN [PROBLEM...] [--warnings-as-errors]

  It takes the files and the limits of `mix taskweft.plan`. The status is 1 if there is an error.
  """

  use Mix.Task

  alias Mix.Taskweft.CLI

  @impl true
  def run(args) do
    {options, _limits, sources} =
      CLI.read(args, [warnings_as_errors: :boolean], "mix taskweft.check DOMAIN [PROBLEM...]")

    found = Taskweft.Sources.check(sources)
    Enum.each(found, &IO.puts(:stderr, "#{&1}\n"))
    errors = Enum.count(found, &(&1.severity == :error))
    summary = "#{errors} error(s), #{length(found) - errors} warning(s)"

    if errors > 0 or (found != [] and options[:warnings_as_errors]),
      do: CLI.fail(summary),
      else: IO.puts(summary)
  end
end
