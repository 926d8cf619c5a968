defprotocol Taskweft.Value do
  @moduledoc """
  Says what a struct is to the planner, in a document, a state or a task.

  | Struct | Becomes |
  |---|---|
  | `Date`, `Time`, `NaiveDateTime`, `DateTime`, `Duration` | its ISO 8601 text |
  | `MapSet` | a sorted list |
  | any other | a map of its fields |

  Implement it where the fields are not what you mean:

      defimpl Taskweft.Value, for: Decimal do
        def plain(decimal), do: Decimal.to_float(decimal)
      end
  """

  @fallback_to_any true

  @doc """
  The struct as data, which may hold further structs.

      iex> Taskweft.Value.plain(~D[2027-01-05])
      "2027-01-05"
  """
  @spec plain(t()) :: term()
  def plain(struct)
end

defimpl Taskweft.Value, for: Any do
  def plain(struct), do: Map.from_struct(struct)
end

defimpl Taskweft.Value, for: MapSet do
  def plain(set), do: Enum.sort(set)
end

# `Duration` came with Elixir 1.17.
for module <- [Date, Time, NaiveDateTime, DateTime, Duration], Code.ensure_loaded?(module) do
  defimpl Taskweft.Value, for: module do
    def plain(time), do: @for.to_iso8601(time)
  end
end
