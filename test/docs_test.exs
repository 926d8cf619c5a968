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

  test "ExDoc has a group for each page and each documented module, and links lead somewhere" do
    docs = Mix.Project.config()[:docs]
    assert Enum.sort(docs[:extras]) == ["CHANGELOG.md", "README.md" | Path.wildcard("docs/*.md")]

    documented =
      for module <- Application.spec(:taskweft_nif, :modules),
          match?({:docs_v1, _, _, _, %{}, _, _}, Code.fetch_docs(module)),
          not String.starts_with?(inspect(module), ["Mix.", "Taskweft.Test."]),
          do: module

    assert Enum.sort(documented) ==
             Enum.sort(Enum.concat(Keyword.values(docs[:groups_for_modules])))

    for page <- docs[:extras],
        [_link, file, anchor] <- Regex.scan(~r/\]\(([\w.\/]*)#?([\w-]*)\)/, File.read!(page)) do
      text = File.read!(if file == "", do: page, else: Path.join(Path.dirname(page), file))

      slug =
        &(&1 |> String.downcase() |> String.replace(~r/[^\w -]/, "") |> String.replace(" ", "-"))

      headings =
        for "#" <> _ = line <- String.split(text, "\n"),
            do: slug.(String.replace(line, ~r/^#+ /, ""))

      assert anchor in ["" | headings], "#{page} links to #{file}##{anchor}"
    end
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
