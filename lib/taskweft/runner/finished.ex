defmodule Taskweft.Runner.Finished do
  @moduledoc false
  # The steps of a plan that have been run and whose writes still stand, so that the next plan need
  # not run them again. The last may only have begun.

  alias Taskweft.Plan
  alias Taskweft.Runner.Board

  @typedoc "Last first, each with the writes that undo it, and the keys of those and of all before."
  @type t :: [{:begun | :ended, Plan.step(), [Board.write()], %{optional(list()) => true}}]

  @spec begin(t(), Plan.step(), [Board.write()]) :: t()
  def begin(finished, step, reversal),
    do: [{:begun, step, reversal, with_keys(keys(finished), reversal)} | finished]

  @spec finish(t(), [Board.write()]) :: t()
  def finish([{:begun, step, at_start, keys} | before], reversal),
    do: [{:ended, step, reversal ++ at_start, with_keys(keys, reversal)} | before]

  def finish(finished, reversal), do: disturb(finished, reversal)

  @doc "After writes from outside. What a step that is forgotten wrote counts as such too."
  @spec disturb(t(), [Board.write()]) :: t()
  def disturb([], _writes), do: []

  def disturb([{_stage, _step, reversal, keys} | before] = finished, writes) do
    if writes_any?(writes, keys),
      do: disturb(before, Enum.filter(writes ++ reversal, &is_map_key(keys(before), hd(&1)))),
      else: finished
  end

  @doc "The first of them, as far as `steps` begin with them."
  @spec shared(t(), [Plan.step()]) :: t()
  def shared(finished, steps) do
    finished
    |> Enum.reverse()
    |> Enum.zip(steps)
    |> Enum.take_while(fn {entry, step} -> elem(entry, 1) == step end)
    |> Enum.reduce([], fn {entry, _step}, shared -> [entry | shared] end)
  end

  @spec steps(t()) :: [Plan.step()]
  def steps(finished), do: Enum.reduce(finished, [], &[elem(&1, 1) | &2])

  @spec ended(t()) :: t()
  def ended([{:begun, _step, _reversal, _keys} | before]), do: before
  def ended(finished), do: finished

  @doc "Those that have ended, with the one that has only begun if it has written over them."
  @spec undoable(t()) :: t()
  def undoable([{:begun, _step, reversal, _keys} | before] = finished),
    do: if(writes_any?(reversal, keys(before)), do: finished, else: before)

  def undoable(finished), do: finished

  @doc "The first `count` of them, or as many as the others have not written over."
  @spec first(t(), non_neg_integer()) :: t()
  def first(finished, count) do
    {later, first} = Enum.split(finished, length(finished) - count)
    disturb(first, reversal(later))
  end

  @doc "The writes that undo the step that has only begun."
  @spec begun(t()) :: [Board.write()]
  def begun([{:begun, _step, reversal, _keys} | _before]), do: reversal
  def begun(_finished), do: []

  @doc "The writes that undo them all."
  @spec reversal(t()) :: [Board.write()]
  def reversal(finished), do: Enum.flat_map(finished, &elem(&1, 2))

  defp keys([]), do: %{}
  defp keys([{_stage, _step, _reversal, keys} | _before]), do: keys

  defp with_keys(keys, writes), do: Enum.reduce(writes, keys, &Map.put(&2, hd(&1), true))
  defp writes_any?(writes, keys), do: Enum.any?(writes, &is_map_key(keys, hd(&1)))
end
