defmodule Taskweft.AgentTest do
  use Taskweft.Test.Case, async: true

  alias Taskweft.{Agent, Test.Recorder}

  defp start(walk),
    do:
      start_supervised!(
        {Agent,
         domain: compiled("sentry"), operators: %{walk: walk}, subscribers: [self()], interval: 1}
      )

  test "runs a plan to its end, and tells its subscribers" do
    agent = start({Recorder, {self(), 2}})

    for event <- [{:planned, :start, [3]}, {:step_finished, ~w(walk gate)}, :plan_finished],
        do: assert_receive({:taskweft, ^agent, ^event})

    assert {Agent.get(agent, "/at"), Agent.stats(agent).steps} == {"tower", 2}
    assert {:error, %{reason: :invalid_document}} = Agent.put(agent, "/arrows", "many")
  end

  test "two named agents share a supervisor" do
    names = [__MODULE__.North, __MODULE__.South]
    for name <- names, do: start_supervised!({Agent, domain: compiled("sentry"), name: name})

    stop_supervised!(__MODULE__.North)
    assert Enum.filter(names, &Process.whereis/1) == [__MODULE__.South]
  end

  test "an operator that is stuck does not block it, and is aborted once" do
    agent = start({Recorder, {self(), :stuck}})
    assert_receive {:stuck, ["gate"]}
    assert Agent.put(agent, "/wounded", true) == :ok
    assert_receive {:begin, ["well"]}
    assert_received {:abort, ["gate"]}
    assert_receive {:stuck, ["well"]}
    stop_supervised!(Agent)
    assert_receive {:abort, ["well"]}
    refute_received {:abort, _}
  end

  test "an operator that crashes fails its step, and the agent plans again" do
    agent = start(fn _args -> exit(:tripped) end)
    assert_receive {:taskweft, ^agent, {:step_failed, ["walk", "gate"], {:crashed, :tripped}}}
    assert_receive {:taskweft, ^agent, {:planned, :operator_failed, _record}}
  end
end
