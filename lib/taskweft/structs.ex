defmodule Taskweft.Structs do
  @moduledoc false
  # Replaces the structs in a term by what `Taskweft.Value` gives. The planner asks for this when it
  # meets one, so a term with none pays nothing.

  alias Taskweft.{Error, Limits, Value}

  # Parts that are shared are copied apart, so their number is held to the memory limit.
  @bytes_for_a_part 64

  @spec replace(term(), Limits.t()) :: {:ok, term()} | {:error, Error.t()}
  def replace(term, limits) do
    {:ok, elem(walk(term, div(Limits.get(limits, :memory_limit), @bytes_for_a_part)), 0)}
  catch
    __MODULE__ -> Error.result(:memory_limit, "planner_memory_budget_exceeded")
  end

  defp walk(_term, 0), do: throw(__MODULE__)

  defp walk(%{__struct__: name} = struct, left) when is_atom(name),
    do: walk(Value.plain(struct), left - 1)

  defp walk(%{} = map, left) do
    {values, left} = walk(Map.values(map), left - 1)
    {map |> Map.keys() |> Enum.zip(values) |> Map.new(&plain_key/1), left}
  end

  defp walk([head | tail], left) do
    {head, left} = walk(head, left - 1)
    {tail, left} = walk(tail, left)
    {[head | tail], left}
  end

  defp walk(tuple, left) when is_tuple(tuple),
    do:
      with(
        {items, left} <- walk(Tuple.to_list(tuple), left - 1),
        do: {List.to_tuple(items), left}
      )

  defp walk(scalar, left), do: {scalar, left}

  # No map may keep the key that marks a struct, or the planner would ask again.
  defp plain_key({:__struct__, value}), do: {"__struct__", value}
  defp plain_key({%_{} = key, value}), do: {Value.plain(key), value}
  defp plain_key(entry), do: entry
end
