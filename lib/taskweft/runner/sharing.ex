defmodule Taskweft.Runner.Sharing do
  @moduledoc false
  # Ticks many runners, which share one budget of decomposition steps.

  alias Taskweft.Runner.{Acting, Planning, State}

  # A smaller share would pause most searches, and pausing costs more than they do.
  @smallest_share 64

  @doc "A crowd does not fit the processor's cache, so a runner that need not plan is looked at only once."
  @spec tick([State.t()], pos_integer()) :: [State.t()]
  def tick(runners, budget) do
    case sort_out(runners, 0, [], []) do
      {ticked, []} -> Enum.reverse(ticked)
      {ticked, due} -> due |> serve(budget) |> fill_in(ticked, [])
    end
  end

  # Both lists come last first, and `:due` stands in for each runner that is.
  defp sort_out([], _index, ticked, due), do: {ticked, due}

  defp sort_out([runner | rest], index, ticked, due) do
    if Planning.due?(runner),
      do: sort_out(rest, index + 1, [:due | ticked], [{turn(runner, index), runner} | due]),
      else: sort_out(rest, index + 1, [Acting.run(runner) | ticked], due)
  end

  # Those with no plan to go on with come first, and then those that have waited longest.
  defp turn(runner, index),
    do: {runner.dispatch != nil and runner.failed == %{}, -runner.waited, index}

  defp serve(due, budget) do
    {served, _left} = due |> List.keysort(0) |> Enum.map_reduce({budget, length(due)}, &plan/2)
    for({_index, runner} <- List.keysort(served, 0), do: Acting.run(runner)) |> Enum.reverse()
  end

  defp plan({{has_plan, _waited, index}, runner}, {budget, others}) do
    share =
      if has_plan,
        do: budget |> div(others) |> max(@smallest_share),
        else: max(div(budget, others), 4 * @smallest_share)

    {runner, used} = Planning.run(runner, min(share, budget))
    {{index, runner}, {budget - used, others - 1}}
  end

  defp fill_in(_served, [], runners), do: runners

  defp fill_in([runner | served], [:due | ticked], runners),
    do: fill_in(served, ticked, [runner | runners])

  defp fill_in(served, [runner | ticked], runners),
    do: fill_in(served, ticked, [runner | runners])
end
