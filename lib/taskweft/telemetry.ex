defmodule Taskweft.Telemetry do
  @moduledoc """
  Events for the `:telemetry` library. They are emitted if the app has it, and Taskweft does not
  depend on it.

  | Event | Measurements | Metadata |
  |---|---|---|
  | `[:taskweft, :plan, :start]` | as for `:telemetry.span/3` | `call` |
  | `[:taskweft, :plan, :stop]` | `duration` | `call`, `result` |
  | `[:taskweft, :step, :start]` | `system_time` | `step`, `id`, `attempt` |
  | `[:taskweft, :step, :stop]` | `duration` | those, and `result` |

  `call` is `:plan`, `:replan`, `:solve`, `:repair`, or `:tick` for a runner's planning in one tick.
  A plan's `result` is `:ok` or `{:error, reason}`. A step's may also be `:aborted`. Times are in
  the `:native` unit.
  """

  @compile {:no_warn_undefined, :telemetry}
  # Elixir 1.14 does not know this option.
  if Version.match?(System.version(), ">= 1.19.0"),
    do: @dialyzer({:no_unknown, [measure: 2, emit: 3]})

  @doc false
  # The module is loaded once a handler has been attached.
  defmacro on?, do: quote(do: function_exported?(:telemetry, :execute, 3))

  @doc false
  # A macro, so that a small plan does not pay for a closure.
  defmacro span(call, do: block) do
    quote do
      if Taskweft.Telemetry.on?(),
        do: Taskweft.Telemetry.measure(unquote(call), fn -> unquote(block) end),
        else: unquote(block)
    end
  end

  @doc false
  @spec measure(atom(), (-> result)) :: result when result: term()
  def measure(call, plan) do
    :telemetry.span([:taskweft, :plan], %{call: call}, fn ->
      reply = plan.()
      {reply, %{call: call, result: result(reply)}}
    end)
  end

  defp result({:error, _reason} = error), do: error
  defp result({:exhausted, _used}), do: {:error, Taskweft.Error.no_plan([])}
  defp result(_plan_or_pause), do: :ok

  @doc false
  @spec emit(:start | :stop, map(), map()) :: :ok
  def emit(event, measurements, metadata),
    do: :telemetry.execute([:taskweft, :step, event], measurements, metadata)
end
