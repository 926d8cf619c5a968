defmodule Taskweft.CharactersTest do
  # What users of other planners for games expect to be able to write.
  use Taskweft.Test.Case, async: true

  import Taskweft.Test.Play

  defp lamp(on, off),
    do: %{
      variables: vars(lit: true),
      actions: %{read: on, sleep: off},
      methods: %{live: method([[[:read]], [[:sleep]]])},
      tasks: [[:live]]
    }

  defp guarded(key), do: lamp(%{key => [need("/lit", true)]}, %{key => [need("/lit", false)]})
  defp toggle, do: [%{lit: false}, %{lit: true}]

  test "a check lets a better behaviour in, and only a while lets a worse one in" do
    assert play(guarded(:body), ~w(read sleep), toggle()) == ["read", "", ""]

    assert play(guarded(:body), ~w(read sleep), tl(toggle()), state: %{lit: false}) == [
             "sleep",
             "-sleep, read"
           ]

    assert play(guarded(:while), ~w(read sleep), toggle()) == [
             "read",
             "-read, sleep",
             "-sleep, read"
           ]
  end

  test "an operator can watch the blackboard, and end its behaviour by success or by failure" do
    for result <- [:ok, {:error, :dark}] do
      watching = fn lit ->
        fn [], step -> if Taskweft.Step.get(step, "/lit") == lit, do: :running, else: result end
      end

      operators = %{read: watching.(true), sleep: watching.(false)}

      runner =
        Runner.new(Taskweft.compile!(guarded(:body)), operators: operators, continuous: true)

      {doing, _runner} =
        Enum.map_reduce([true, false, true], runner, fn lit, runner ->
          runner =
            Enum.reduce(1..5, Runner.put(runner, "/lit", lit), fn _, runner ->
              Runner.tick(runner)
            end)

          {Runner.steps(runner), runner}
        end)

      assert doing == [[["read"]], [["sleep"]], [["read"]]]
    end
  end

  test "a condition that only the game can judge is asked again on request" do
    lit = start_supervised!({Agent, fn -> true end})
    scene = lamp(%{while: [%{eval: %{type: "host/check", name: :lit}}]}, %{})
    set = fn value -> &(Agent.update(lit, fn _ -> value end) && Runner.replan(&1)) end

    assert play(scene, ~w(read sleep), [set.(false), set.(true)],
             predicates: %{lit: fn [] -> Agent.get(lit, & &1) end}
           ) == ["read", "-read, sleep", "-sleep, read"]
  end

  test "a behaviour that ends at once runs once in each tick, and no tasks are done at once" do
    runner = Runner.new(Taskweft.compile!(lamp(%{}, %{})), continuous: true)

    assert Runner.stats(Enum.reduce(1..5, runner, fn _, runner -> Runner.tick(runner) end)).steps ==
             5

    assert %{tasks: []} |> Taskweft.compile!() |> Runner.new() |> Runner.tick() |> Runner.status() ==
             :done
  end

  test "a plan may pause in several places, one inside another" do
    methods = %{
      outer: method([[[:inner], [:c], %{defer: [:last]}]]),
      inner: method([[[:a], %{defer: [:b]}]]),
      last: method([[[:d]]])
    }

    domain =
      Taskweft.compile!(%{
        actions: idle(~w(a b c d e)a),
        methods: methods,
        tasks: [[:outer], [:e]]
      })

    runner = Runner.new(domain, operators: Map.new(~w(a b c d e), &{&1, fn [] -> :running end}))

    {planned, _runner} =
      Enum.map_reduce(1..5, runner, fn _, runner ->
        runner = runner |> Runner.tick() |> Runner.tick()
        {Enum.join(Runner.steps(runner), " "), Runner.complete(runner, :ok)}
      end)

    assert planned == ["a", "b c", "c", "d e", "e"]
  end
end
