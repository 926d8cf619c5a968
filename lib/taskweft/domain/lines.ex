defmodule Taskweft.Domain.Lines do
  @moduledoc false
  # A document whose parts are marked with the lines on which they were written.

  @doc "Quoted code that marks what `code` gives with the line of `ast`."
  @spec mark(Macro.t(), Macro.t()) :: Macro.t()
  def mark(code, ast),
    do: if(line = line(ast), do: {:{}, [], [__MODULE__, line, code]}, else: code)

  @spec line(Macro.t()) :: pos_integer() | nil
  def line({_form, meta, _args}), do: meta[:line]
  def line(_literal), do: nil

  @spec strip(term()) :: term()
  def strip({__MODULE__, _line, part}), do: strip(part)
  def strip(list) when is_list(list), do: Enum.map(list, &strip/1)

  def strip(%{} = map) when not is_struct(map),
    do: Map.new(map, fn {key, part} -> {key, strip(part)} end)

  def strip(other), do: other

  @doc "The line of the innermost marked part on the way to a JSON pointer."
  @spec find(term(), String.t() | nil, pos_integer()) :: pos_integer()
  def find(document, pointer, default) do
    keys =
      for key <- String.split(pointer || "", "/"),
          do: key |> String.replace("~1", "/") |> String.replace("~0", "~")

    descend(document, tl(keys), default)
  end

  defp descend({__MODULE__, line, part}, keys, _outer), do: descend(part, keys, line)

  defp descend(part, [key | keys], line) when is_list(part) or is_map(part) do
    entries = if is_list(part), do: Enum.with_index(part, &{&2, &1}), else: Map.to_list(part)

    Enum.find_value(entries, line, fn {name, inner} ->
      to_string(name) == key && descend(inner, keys, line)
    end)
  end

  defp descend(_part, _keys, line), do: line
end
