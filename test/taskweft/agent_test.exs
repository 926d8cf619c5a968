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

  test "an operator that crashes fails its step, and writes do not cut its waits short" do
    operators = %{walk: fn _args -> exit(:tripped) end}

    agent =
      start_supervised!(
        {Agent,
         domain: compiled("sentry"), operators: operators, subscribers: [self()], interval: 60_000}
      )

    assert_receive {:taskweft, ^agent, {:step_failed, ["walk", "gate"], {:crashed, :tripped}}}
    for arrows <- 3..30, do: :ok = Agent.put(agent, "/arrows", arrows)
    assert Agent.stats(agent).operator_failures == 1
  end

  test "nor do writes hurry the next plan of a continuous agent" do
    agent =
      start_supervised!(
        {Agent,
         domain: compiled("sentry"), continuous: true, subscribers: [self()], interval: 60_000}
      )

    assert_receive {:taskweft, ^agent, :plan_finished}
    for arrows <- 3..30, do: :ok = Agent.put(agent, "/arrows", arrows)
    assert Agent.stats(agent).plans == 1
  end

  test "a subscriber is shown each plan whole, and new orders replace it" do
    agent = start({Recorder, {self(), :forever}})

    assert_receive {:taskweft, ^agent,
                    {:progress, [{~w(walk gate), :applicable}, {~w(walk tower), :pending}]}}

    assert {:error, %{reason: :invalid_document}} = Agent.assign(agent, [[:wlak, :home]])

    assert {:error, %{reason: :invalid_argument}} =
             Agent.reload(agent, compiled("sentry"), operators: %{run: Recorder})

    assert Agent.assign(agent, [[:walk, :home]]) == :ok
    assert_receive {:begin, ["home"]}
    assert Agent.progress(agent) == [{~w(walk home), :running}]
  end

  @tag :tmp_dir
  test "with a journal, a restarted agent goes on where it was", %{tmp_dir: folder} do
    options = [
      domain: compiled("sentry"),
      operators: %{walk: {Recorder, {self(), :forever}}},
      journal: Path.join(folder, "log")
    ]

    first = start_supervised!({Agent, options}, restart: :temporary)
    assert_receive {:begin, ["gate"]}
    :ok = Agent.merge(first, %{noise: "barn", arrows: 9})
    assert_receive {:begin, ["barn"]}
    assert {:error, %{reason: :journal}} = Agent.start_link(options)
    Process.exit(first, :kill)

    second = start_supervised!({Agent, options}, id: :second)
    assert_receive {:begin, ["barn"]}

    assert {Agent.get(second, "/arrows"), Agent.progress(second)} ==
             {9, [{~w(walk barn), :running}, {["look_around"], :pending}]}
  end
end
