defmodule Taskweft.TelemetryTest do
  use Taskweft.Test.Case

  # As much of the library as is called, since it is no dependency.
  setup do
    Process.register(self(), __MODULE__)

    body =
      quote do
        def execute(event, measured, metadata),
          do: send(Taskweft.TelemetryTest, {event, measured, metadata}) && :ok

        def span(event, _metadata, run) do
          {result, metadata} = run.()
          execute(event, %{}, metadata) && result
        end
      end

    Module.create(:telemetry, body, __ENV__)
    on_exit(fn -> :code.delete(:telemetry) && :code.purge(:telemetry) end)
  end

  test "planning and steps are reported" do
    domain = Taskweft.compile!(%{actions: %{pay: %{attempts: 2}}, tasks: [[:pay]]})
    assert {:ok, _plan} = Taskweft.solve(domain)
    assert {:error, _text} = Taskweft.plan("{")

    Taskweft.run!(domain,
      interval: 1,
      operators: %{pay: fn [], step -> if step.attempt == 1, do: {:error, :busy}, else: :ok end}
    )

    assert [
             {[:taskweft, :plan], _, %{call: :solve, result: :ok}},
             {[:taskweft, :plan], _, %{call: :plan, result: {:error, _}}},
             {[:taskweft, :plan], _, %{call: :tick, result: :ok}},
             {[:taskweft, :step, :start], %{system_time: _},
              %{step: ["pay"], id: id, attempt: 1}},
             {[:taskweft, :step, :stop], %{duration: _}, %{id: id, result: {:error, :busy}}},
             {[:taskweft, :step, :start], _, %{id: id, attempt: 2}},
             {[:taskweft, :step, :stop], _, %{id: id, result: :ok}}
           ] = received()
  end
end
