defmodule Taskweft.Runner.Board do
  @moduledoc false
  # A runner's blackboard: only the writes that make it differ from the domain's initial state.

  alias Taskweft.{Domain, Error, Plan, Problem}
  alias Taskweft.Runner.State

  @doc "Lays a map of variables over the blackboard."
  @spec merge(State.t(), map()) :: {State.t(), changed? :: boolean()}
  def merge(runner, state) do
    {writes, nil} = Error.unwrap!(call(runner, Problem.new([state: state], []), [:settle, nil]))
    {written_outside(runner, writes), writes != runner.writes}
  end

  @spec get(State.t(), String.t()) :: term()
  def get(runner, pointer), do: Error.unwrap!(call(runner, nil, [:get, pointer]))

  @spec put(State.t(), list()) :: {State.t(), changed? :: boolean()}
  def put(runner, assignment) do
    {writes, changed?} = Error.unwrap!(call(runner, nil, [:put, assignment]))
    {written_outside(runner, writes), changed?}
  end

  @doc "Rechecks a step and applies its `on_start` effects. Gives the names that it bound."
  @spec begin(State.t(), Plan.step()) :: {:ok, State.t(), list()} | {:error, term()}
  def begin(runner, step) do
    case call(runner, runner.setup.problem, [:begin, [step], runner.position, []]) do
      {:ok, {_writes, nil}} -> {:error, :conditions_failed}
      {:ok, {writes, bound}} -> {:ok, written(runner, writes), bound}
      error -> error
    end
  end

  @spec finish(State.t(), Plan.step(), list()) :: {:ok, State.t()} | {:error, Error.t()}
  def finish(runner, step, bound) do
    with {:ok, {writes, nil}} <-
           call(runner, runner.setup.problem, [:finish, [step], runner.position, bound]),
         do: {:ok, written(runner, writes)}
  end

  @doc "Keeps every value, even those that the new domain would start differently."
  @spec move_to(State.t(), Domain.t()) :: State.t()
  def move_to(runner, domain) do
    all = runner.writes ++ Error.unwrap!(call(runner, nil, [:snapshot, nil]))
    runner = %{runner | setup: %{runner.setup | domain: domain}, writes: all}
    {writes, nil} = Error.unwrap!(call(runner, nil, [:settle, nil]))
    %{runner | writes: writes}
  end

  defp written(%{writes: same} = runner, same), do: runner

  defp written(runner, writes) do
    finished =
      with {steps, keys} <- runner.finished,
           do: {steps, Enum.uniq(changed_keys(runner, writes) ++ keys)}

    %{runner | writes: writes, revision: runner.revision + 1, finished: finished}
  end

  defp written_outside(runner, writes) do
    finished =
      with {_steps, [_ | _] = keys} <- runner.finished,
           do:
             if(Enum.any?(changed_keys(runner, writes), &(&1 in keys)),
               do: nil,
               else: runner.finished
             )

    %{runner | writes: writes, revision: runner.revision + 1, finished: finished}
  end

  defp changed_keys(%{writes: old}, new), do: Enum.map((new -- old) ++ (old -- new), &hd/1)

  defp call(%{setup: setup} = runner, problem, operation) do
    request =
      List.to_tuple([
        :board,
        setup.domain.handle,
        Problem.on_board(problem, runner.writes) | operation
      ])

    {reply, _problem} = Problem.run(setup.domain, request, setup.predicates, setup.limits)
    reply
  end
end
