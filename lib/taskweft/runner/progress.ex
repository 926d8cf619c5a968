defmodule Taskweft.Runner.Progress do
  @moduledoc false
  # How far each step of a runner's plan has come.

  import Taskweft.Runner.State, only: [step: 2]

  alias Taskweft.Plan
  alias Taskweft.Runner.{Board, Dispatch, Sketch, State}

  @doc "In the order in which they ended."
  @spec finished(State.t()) :: [State.step()]
  def finished(runner), do: Enum.reverse(runner.finished ++ runner.past)

  @spec left(State.t()) :: [Plan.step()]
  def left(runner),
    do: calls(State.running(runner)) ++ for({call, _place} <- unbegun(runner), do: call)

  @spec all(State.t()) :: [{Plan.step(), :done | :running | :applicable | :pending}]
  def all(runner) do
    for(call <- calls(finished(runner)), do: {call, :done}) ++
      for(call <- calls(State.running(runner)), do: {call, :running}) ++
      for {call, place} <- unbegun(runner),
          do: {call, if(applicable?(runner, call, place), do: :applicable, else: :pending)}
  end

  @spec calls([State.step()]) :: [Plan.step()]
  def calls(steps), do: Enum.map(steps, &step(&1, :call))

  defp unbegun(%{status: :running, plan: plan} = runner) do
    begun =
      MapSet.new(
        plan.dropped ++ Enum.map(runner.finished ++ State.running(runner), &step(&1, :place))
      )

    plan.steps |> Tuple.to_list() |> Enum.with_index() |> Enum.reject(&(elem(&1, 1) in begun))
  end

  defp unbegun(_runner), do: []

  defp applicable?(runner, call, place) do
    Dispatch.reached?(runner.dispatch, place) and
      match?(
        {:ok, _runner, {_, _}},
        Board.change(Sketch.settle(runner), [:begin, false], [
          [call],
          runner.plan.first_number + place,
          ""
        ])
      )
  end
end
