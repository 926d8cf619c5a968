defmodule Taskweft.MCExecutorTest do
  use Taskweft.Test.Case, async: true

  defp run(plan, chances, seed \\ 1),
    do:
      decoded(
        Taskweft.MCExecutor.execute(
          text(%{
            variables: vars(n: 0),
            actions: %{up: %{body: [need("/n", 2, :lt), add("/n", 1)]}}
          }),
          text(plan),
          text(chances),
          seed
        )
      )

  test "runs until a step fails, by chance or by its guard" do
    assert %{"completed" => 2, "failed_at" => 2, "steps" => steps} =
             run([[:up], [:up], [:up]], [])

    assert Enum.map(steps, & &1["state_json"]) == [~s({"n":1}), ~s({"n":2}), nil]
    assert %{"completed" => 1, "failed_at" => 1} = run([[:up], [:up]], [1, 0])
  end

  test "the seed decides the run, at the given rate" do
    runs = fn -> for seed <- 1..1000, do: run([[:up]], %{up: 0.3}, seed)["completed"] end
    assert runs.() == runs.()
    assert_in_delta Enum.sum(runs.()), 300, 50
  end

  test "an unknown action or an impossible probability is an error" do
    assert {:error, "plan: unknown action at step 0" <> _} = run([[:down]], [])
    assert {:error, "probabilities: unknown action `down`" <> _} = run([[:up]], %{down: 1})

    assert {:error, "the probability of step 0 must be a number from 0 to 1, got 1.5"} =
             run([[:up]], [1.5])
  end
end
