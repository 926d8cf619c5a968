defmodule Taskweft.Runner.Hopes do
  @moduledoc false
  # The steps whose `plan_only` effects no sensor had reported when they ended. If a repair wants such a
  # step again, it first waits for the sensor. If it is wanted a third time, its call has failed.

  alias Taskweft.Plan
  alias Taskweft.Runner.State

  # A sensor has 2 to this power of ticks to confirm an effect.
  @lag 3

  @spec after_step(State.t(), Plan.step(), boolean()) :: map()
  def after_step(%{hopes: hopes}, call, false = _is_unconfirmed), do: Map.delete(hopes, call)

  def after_step(%{hopes: hopes, now: now}, call, true) do
    case hopes do
      %{^call => {nil, runs}} -> %{hopes | call => {now, runs + 1}}
      _first -> Map.put(hopes, call, {now, 1})
    end
  end

  @doc "Those of the calls that have twice had no effect, and do not yet count as failed."
  @spec in_vain(State.t(), [Plan.step()]) :: [Plan.step()]
  def in_vain(runner, calls) do
    for {call, {time, runs}} <- Map.take(runner.hopes, calls),
        time != nil and runs > 1 and not is_map_key(runner.failed, call),
        do: call
  end

  @doc "Makes those of the calls wait that have been made lately, and whose effects may yet be seen."
  @spec allow_for_lag(State.t(), [Plan.step()]) :: State.t()
  def allow_for_lag(runner, calls) do
    for {call, {time, runs}} when time != nil <- Map.take(runner.hopes, calls), reduce: runner do
      runner ->
        retry = {State.wait(runner, time, @lag + runs - 1), nil, runs + 1}

        %{
          runner
          | retries: Map.put_new(runner.retries, call, [retry]),
            hopes: %{runner.hopes | call => {nil, runs}}
        }
    end
  end
end
