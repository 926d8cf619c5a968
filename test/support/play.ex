defmodule Taskweft.Test.Play do
  @moduledoc false
  # Plays a scene with a runner, and says which steps began in each turn.

  import Taskweft.Test.Case, only: [received: 0]

  alias Taskweft.Runner

  @doc """
  The `slow` calls, as text, run until they are completed. A turn is news, `:finish`, `:fail`, or a function
  of the runner. An aborted step is shown with a minus sign. A scene must go the same on any budget.
  """
  def play(document, slow, turns, options \\ []) do
    domain = Taskweft.compile!(document)
    whole = play(domain, slow, turns, options, 2048)
    sliced = play(domain, slow, turns, options, 7)
    if whole == sliced, do: whole, else: {:differs_by_budget, whole, sliced}
  end

  defp play(domain, slow, turns, options, budget) do
    test = self()

    notify = fn
      {:step_started, step} -> send(test, Enum.join(step, " "))
      {:step_aborted, step} -> send(test, "-" <> Enum.join(step, " "))
      _other -> :ok
    end

    operators =
      Map.new(Taskweft.Domain.actions(domain), fn action ->
        {action, &if(Enum.join([action | &1], " ") in slow, do: :running, else: :ok)}
      end)

    runner = Runner.new(domain, Keyword.merge([operators: operators, notify: notify], options))

    [(& &1) | turns]
    |> Enum.map_reduce(runner, fn turn, runner ->
      runner =
        Enum.reduce(1..60, take(runner, turn), fn _, runner ->
          Runner.tick(runner, budget: budget)
        end)

      {Enum.join(received(), ", "), runner}
    end)
    |> elem(0)
  end

  defp take(runner, :finish), do: Runner.complete(runner, :ok)
  defp take(runner, :fail), do: Runner.complete(runner, {:error, :strike})
  defp take(runner, {step, result}), do: Runner.complete(runner, String.split(step), result)
  defp take(runner, %{} = news), do: Runner.merge(runner, news)
  defp take(runner, turn), do: turn.(runner)
end
