defmodule Taskweft.Runner.Finished do
  @moduledoc false
  # The steps of a plan that have finished, with what they wrote, so that the next plan need not run them again.

  alias Taskweft.Plan
  alias Taskweft.Runner.Board

  @typedoc "Each step with the writes that undo it, last first, and the keys of those. Nil once the world has undone one."
  @type t :: {[{Plan.step(), [Board.write()]}], %{optional(list()) => true}} | nil

  @spec none() :: t()
  def none, do: {[], %{}}

  @spec add(t(), Plan.step(), [Board.write()]) :: t()
  def add(nil, _step, _reversal), do: nil

  def add({steps, keys}, step, reversal),
    do: {[{step, reversal} | steps], Enum.into(reversal, keys, &{hd(&1), true})}

  @doc "After a write from outside."
  @spec disturb(t(), [Board.write()]) :: t()
  def disturb(nil, _reversal), do: nil

  def disturb({_steps, keys} = finished, reversal),
    do: unless(writes_any?(reversal, keys), do: finished)

  @doc "The first finished steps, as far as `steps` begin with them."
  @spec shared(t(), [Plan.step()]) :: t()
  def shared(nil, _steps), do: none()

  def shared({finished, _keys}, steps) do
    finished
    |> Enum.reverse()
    |> Enum.zip(steps)
    |> Enum.take_while(fn {{done, _reversal}, step} -> done == step end)
    |> Enum.reduce(none(), fn {{step, reversal}, _step}, shared -> add(shared, step, reversal) end)
  end

  @doc "The shared steps, or all the finished ones where a later one has written over them."
  @spec undoable(t(), t()) :: t()
  def undoable({finished, _keys} = all, {_steps, keys} = shared) do
    later = Enum.drop(finished, -count(shared))
    if Enum.any?(later, &writes_any?(elem(&1, 1), keys)), do: all, else: shared
  end

  @spec count(t()) :: non_neg_integer()
  def count({steps, _keys}), do: length(steps)

  @doc "The writes that undo them all."
  @spec reversal(t()) :: [Board.write()]
  def reversal({steps, _keys}), do: Enum.flat_map(steps, &elem(&1, 1))

  defp writes_any?(writes, keys), do: Enum.any?(writes, &is_map_key(keys, hd(&1)))
end
