defmodule Taskweft.Runner.Sharing do
  @moduledoc false
  # Shares one budget of decomposition steps among many runners.

  alias Taskweft.Runner.{Planning, State}

  # A smaller share would pause most searches, and pausing costs more than they do.
  @smallest_share 64

  @doc "Plans for the runners that are due, longest waiting first, and then passes each runner through `act`."
  @spec run([State.t()], pos_integer(), (State.t() -> State.t())) :: [State.t()]
  def run(runners, budget, act) do
    due = runners |> due(0, []) |> Enum.sort_by(fn {index, runner} -> {-runner.waited, index} end)

    {served, _left} =
      Enum.map_reduce(due, {budget, length(due)}, fn
        {index, runner}, {budget, others} when budget > 0 ->
          {runner, used} =
            Planning.run(runner, budget |> div(others) |> max(@smallest_share) |> min(budget))

          {{index, runner}, {budget - used, others - 1}}

        {index, runner}, spent ->
          {{index, %{runner | waited: runner.waited + 1}}, spent}
      end)

    merge(runners, 0, List.keysort(served, 0), act, [])
  end

  defp due([], _index, found), do: found

  defp due([runner | rest], index, found),
    do:
      due(rest, index + 1, if(Planning.due?(runner), do: [{index, runner} | found], else: found))

  defp merge([], _index, [], _act, done), do: Enum.reverse(done)

  defp merge([_ | rest], index, [{index, runner} | served], act, done),
    do: merge(rest, index + 1, served, act, [act.(runner) | done])

  defp merge([runner | rest], index, served, act, done),
    do: merge(rest, index + 1, served, act, [act.(runner) | done])
end
