defmodule Taskweft.DocsTest do
  use ExUnit.Case, async: true

  for module <- [
        Taskweft,
        Taskweft.Agent,
        Taskweft.Diagnostic,
        Taskweft.Domain,
        Taskweft.Domain.Definitions,
        Taskweft.JSONLD.Loader,
        Taskweft.Limits,
        Taskweft.MCExecutor,
        Taskweft.NIF,
        Taskweft.Plan,
        Taskweft.Runner,
        Taskweft.Step,
        Taskweft.Value
      ] do
    doctest module
  end

  # A page's Elixir blocks run as one script, in which each match is an assertion.
  for page <- ["README.md" | Path.wildcard("docs/*.md")],
      blocks = Regex.scan(~r/^```elixir\n(.*?)^```/ms, File.read!(page), capture: :all_but_first),
      blocks != [] do
    @external_resource page
    test "the examples in #{page} run" do
      assert {_last, _bindings} =
               Code.eval_string(unquote(Enum.join(blocks)), [], file: unquote(page))
    end
  end
end
