defmodule Taskweft.Runner.Sharing do
  @moduledoc false
  # Ticks many runners, which share one budget of decomposition steps.

  alias Taskweft.Runner.{Acting, Planning, Shell}

  # A smaller share would pause most searches, and pausing costs more than they do.
  @smallest_share 64

  @doc "A crowd does not fit the processor's cache, so a runner that need not plan is looked at only once."
  @spec tick([Shell.t()], pos_integer()) :: [Shell.t()]
  def tick(runners, budget) do
    case sort_out(runners, 0, [], []) do
      {ticked, []} -> Enum.reverse(ticked)
      {ticked, due} -> due |> serve(budget) |> fill_in(ticked, [])
    end
  end

  # Both lists come last first, and `:due` stands in for each runner that is.
  defp sort_out([], _index, ticked, due), do: {ticked, due}

  defp sort_out([runner | rest], index, ticked, due) do
    case Shell.act(runner) do
      {:due, runner} ->
        sort_out(rest, index + 1, [:due | ticked], [{turn(runner, index), runner} | due])

      runner ->
        sort_out(rest, index + 1, [runner | ticked], due)
    end
  end

  # Those with no plan to go on with come first, and then those that have waited longest.
  defp turn(runner, index),
    do: {runner.dispatch != nil and runner.failed == %{}, -runner.waited, index}

  defp serve(due, budget) do
    {served, _left} = due |> List.keysort(0) |> Enum.map_reduce({budget, length(due)}, &plan/2)
    served |> List.keysort(0) |> Enum.reduce([], &[elem(&1, 1) | &2])
  end

  defp plan({{has_plan, _waited, index}, runner}, {budget, others}) do
    share =
      if has_plan,
        do: budget |> div(others) |> max(@smallest_share),
        else: max(div(budget, others), 4 * @smallest_share)

    {runner, used} = Planning.run(runner, min(share, budget))
    {{index, Shell.close(Acting.run(runner))}, {budget - used, others - 1}}
  end

  defp fill_in(_served, [], runners), do: runners

  defp fill_in([runner | served], [:due | ticked], runners),
    do: fill_in(served, ticked, [runner | runners])

  defp fill_in(served, [runner | ticked], runners),
    do: fill_in(served, ticked, [runner | runners])
end
