defmodule Taskweft.Runner.Board do
  @moduledoc false
  # A runner's blackboard: the writes that make it differ from its domain's initial state. Each call
  # makes them again, so once they are many they are settled into a domain of the runner's own.

  alias Taskweft.{Domain, Error, Plan, Predicates, Problem}
  alias Taskweft.Runner.State

  @typedoc "`[keys, value]` sets a key, and `[keys]` clears it."
  @type write :: list()
  @typedoc "With the writes that would undo the change. Those of a step name every key that it wrote."
  @type changed(result) :: {:ok, State.t(), reversal :: [write()], result} | {:error, Error.t()}

  @spec get(State.t(), String.t()) :: term()
  def get(runner, pointer), do: Error.unwrap!(call(runner, :get, [pointer]))

  @doc "Sets a key to the value in the list or, with none, clears it."
  @spec put(State.t(), String.t(), list()) :: changed(nil)
  def put(runner, pointer, value), do: change(runner, :put, [pointer, value])

  @spec merge(State.t(), map()) :: changed(nil)
  def merge(runner, state), do: change(runner, :merge, [state])

  @doc "Rechecks a step and applies its `on_start` effects. Gives the names that it bound, or nil if it cannot run."
  @spec begin(State.t(), Plan.step()) :: changed(list() | nil)
  def begin(runner, step), do: change(runner, :begin, [[step], runner.position])

  @spec finish(State.t(), Plan.step(), list()) :: changed(nil)
  def finish(runner, step, bound), do: change(runner, :finish, [[step], runner.position, bound])

  @doc "Keeps every value, even those that the new domain would start differently."
  @spec move_to(State.t(), Domain.t()) :: State.t()
  def move_to(%{setup: setup} = runner, domain) do
    settled = Error.unwrap!(Domain.settle(setup.domain, runner.writes, setup.limits))
    writes = Domain.settled(settled) ++ Error.unwrap!(call(runner, :snapshot, []))

    case merge(%{runner | setup: %{setup | domain: domain}, writes: writes}, %{}) do
      {:ok, runner, _reversal, nil} -> runner
      {:error, error} -> raise error
    end
  end

  defp change(runner, operation, args) do
    case call(runner, operation, args) do
      {:ok, {writes, reversal, bytes, settles?, result}} ->
        # The reversals of steps are kept until their plan ends.
        kept = if operation in [:begin, :finish], do: runner.kept + bytes, else: runner.kept

        with {:ok, runner} <- keep(%{runner | kept: kept}, writes, settles?),
             do: {:ok, runner, reversal, result}

      error ->
        error
    end
  end

  defp keep(runner, writes, false), do: {:ok, %{runner | writes: writes}}

  defp keep(%{setup: setup} = runner, writes, true) do
    with {:ok, domain} <- Domain.settle(setup.domain, writes, setup.limits),
         do: {:ok, %{runner | writes: [], setup: %{setup | domain: domain}}}
  end

  defp call(%{setup: setup} = runner, operation, args) do
    problem = Problem.at_step(setup.problem, runner.writes)
    request = List.to_tuple([operation, setup.domain.handle, problem | args])
    setup.domain |> Predicates.run(request, setup.predicates, setup.limits) |> elem(0)
  end
end
