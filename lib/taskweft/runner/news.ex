defmodule Taskweft.Runner.News do
  @moduledoc false
  # What has been written to a blackboard since its plan was taken up, other than by finished steps.

  alias Taskweft.Runner.Board

  @typedoc "For each key, its turn and the write that puts it back. A sensor's later writes add nothing."
  @type t :: %{optional(list()) => {non_neg_integer(), Board.write()}}

  @spec add(t(), [Board.write()]) :: t()
  def add(news, reversal),
    do: List.foldr(reversal, news, &Map.put_new(&2, hd(&1), {map_size(&2), &1}))

  @spec none?(t()) :: boolean()
  def none?(news), do: map_size(news) == 0

  @spec reversal(t()) :: [Board.write()]
  def reversal(news), do: for({_turn, write} <- Enum.sort(Map.values(news), :desc), do: write)
end
