defmodule Taskweft.Test.Recorder do
  @moduledoc false
  # An operator that tells a process of each call, and runs for as many ticks as its context says.
  @behaviour Taskweft.Operator

  @impl true
  def begin(args, {listener, ticks}) do
    send(listener, {:begin, args})
    {:ok, {listener, args, ticks}}
  end

  @impl true
  def tick({_listener, _args, 0}), do: :ok
  def tick({_listener, _args, :forever}), do: :running

  def tick({listener, args, :stuck}),
    do: send(listener, {:stuck, args}) && Process.sleep(:infinity)

  def tick({listener, args, ticks}), do: {:running, {listener, args, ticks - 1}}

  @impl true
  def abort({listener, args, _ticks}), do: send(listener, {:abort, args})
end
