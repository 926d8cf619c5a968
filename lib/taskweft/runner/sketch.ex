defmodule Taskweft.Runner.Sketch do
  @moduledoc false
  # A short first plan goes as it was planned until something else is written, or a step fails. So its
  # steps are only counted, and the blackboard stays as the plan found it. Whatever needs more than that
  # has the runner catch up first.

  import Taskweft.Runner.State, only: [step: 2]

  alias Taskweft.{Domain, Error, Limits}
  alias Taskweft.Runner.{Board, State}

  @doc "Gives the runner its plan's course, and the effects of the steps so far."
  @spec catch_up(State.t()) :: State.t()
  def catch_up(%{plan: %{is_sketch: true} = plan, setup: setup} = runner) do
    request = &{:course, &1, setup.problem, &2, plan.course, Tuple.to_list(plan.steps)}
    {runner, course} = Board.call(runner, request, &call/2)
    {runner, effects} = enact(runner)
    {ended, begun} = Enum.split(effects, length(runner.finished))
    fill = fn step, {begun, ended} -> step(step, begun: begun, ended: ended) end

    %{
      runner
      | plan: %{plan | is_sketch: false, course: Error.unwrap!(course)},
        finished: Enum.zip_with(runner.finished, Enum.reverse(ended), fill),
        running:
          Map.new(
            Enum.zip_with(runner.running, begun, fn {id, {step, since}}, effects ->
              {id, {fill.(step, effects), since}}
            end)
          )
    }
  end

  def catch_up(runner), do: runner

  @doc "The runner with its blackboard up to date, and with no plan."
  @spec settle(State.t()) :: State.t()
  def settle(%{plan: %{is_sketch: true}} = runner), do: %{elem(enact(runner), 0) | plan: nil}
  def settle(runner), do: runner

  defp enact(%{finished: [], running: running} = runner) when running == %{}, do: {runner, []}

  defp enact(%{finished: finished} = runner) do
    calls =
      runner.plan.steps
      |> Tuple.to_list()
      |> Enum.take(length(finished) + map_size(runner.running))

    {:ok, enacted, effects} =
      with {:error, error} <- Board.change(runner, [:enact], [calls, length(finished)], &call/2),
           do: raise(error)

    {%{enacted | revision: runner.revision}, effects}
  end

  # All this work has been done within the limits before, and a busy machine must not make it fail now.
  defp call(setup, request),
    do: Domain.call(setup.domain, request, Limits.from([time_limit: 3_600_000], setup.limits))
end
