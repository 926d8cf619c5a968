defmodule Taskweft.Diagnostic do
  @moduledoc """
  One error or warning, and its place. `line` and `column` count from 1, the column in
  characters. `excerpt` is the source line with the fault underlined.
  """

  defstruct [:severity, :message, :help, :file, :pointer, :line, :column, :excerpt]

  @type t :: %__MODULE__{
          severity: :error | :warning,
          message: String.t(),
          help: String.t() | nil,
          file: String.t() | nil,
          pointer: String.t() | nil,
          line: pos_integer() | nil,
          column: pos_integer() | nil,
          excerpt: String.t() | nil
        }

  @doc ~S"""
  The diagnostic as a compiler would print it.

      iex> [found | _] = Taskweft.check(~s({"actions": {"wave": {}}, "tasks": [["wvae"]]}))
      iex> found |> Taskweft.Diagnostic.format() |> String.split("\n")
      ["error: tasks[0]: unknown task `wvae`",
       " --> 1:38 (/tasks/0/0)",
       "  |",
       ~s(1 | {"actions": {"wave": {}}, "tasks": [["wvae"]]}),
       "  |                                      ^^^^^^",
       "  = help: did you mean `wave`?"]
  """
  @spec format(t()) :: String.t()
  def format(%__MODULE__{} = found) do
    margin = String.duplicate(" ", byte_size("#{found.line}"))
    help = if found.help, do: ["#{margin} = help: #{found.help}"], else: []
    lines = place(found, margin) ++ source(found, margin) ++ help
    Enum.join(["#{found.severity}: #{found.message}" | lines], "\n")
  end

  defp place(found, margin) do
    position = [found.file, found.line, found.column] |> Enum.reject(&is_nil/1) |> Enum.join(":")
    pointer = if found.pointer not in [nil, ""], do: "(#{printable(found.pointer)})"
    place = String.trim("#{position} #{pointer}")
    if place == "", do: [], else: ["#{margin}--> #{place}"]
  end

  defp source(%{excerpt: nil}, _margin), do: []

  defp source(found, margin) do
    [line, underline] = String.split(found.excerpt, "\n")
    ["#{margin} |", "#{found.line} | #{line}", "#{margin} | #{underline}"]
  end

  # The pointer alone is kept exact for programs, so it may hold control characters.
  defp printable(text), do: String.replace(text, ~r/[\p{Cc}\p{Cf}]/u, "?")

  defimpl String.Chars do
    def to_string(found), do: Taskweft.Diagnostic.format(found)
  end
end
