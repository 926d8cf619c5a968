defmodule Mix.Taskweft.Progress do
  @moduledoc false
  # Shows on a terminal that a long search is alive, how much of its time it has used, and how good its best plan is.

  @quiet_for 1000
  @width 20

  @doc "`work` gets a function to call with each better plan's progress, or nil if nobody looks."
  @spec during(non_neg_integer(), ((Taskweft.Predicates.progress() -> term()) | nil -> result)) ::
          result
        when result: term()
  def during(time_limit, work) do
    if match?({:ok, _}, :io.columns(:standard_io)) and IO.ANSI.enabled?() do
      owner = self()
      task = Task.async(fn -> work.(&send(owner, {__MODULE__, &1})) end)
      watch(task, @quiet_for, {System.monotonic_time(:millisecond), time_limit}, nil)
    else
      work.(nil)
    end
  end

  defp watch(task, wait, {began, time_limit} = clock, best) do
    case {Task.yield(task, wait), latest(best)} do
      {{:ok, result}, _best} ->
        if wait != @quiet_for, do: IO.write(:stderr, "\r" <> IO.ANSI.clear_line())
        result

      {nil, best} ->
        line = line(System.monotonic_time(:millisecond) - began, time_limit, best)
        IO.write(:stderr, "\r" <> line <> "\e[K")
        watch(task, 100, clock, best)
    end
  end

  defp latest(best) do
    receive do
      {__MODULE__, {objective, value, bound} = progress} ->
        {_objective, least, highest} = best || progress
        latest({objective, min(least, value), bound && max(highest || bound, bound)})
    after
      0 -> best
    end
  end

  @spec line(non_neg_integer(), non_neg_integer(), Taskweft.Predicates.progress() | nil) ::
          String.t()
  def line(elapsed, time_limit, best) do
    filled = min(div(@width * elapsed, max(time_limit, 1)), @width)
    bar = "#" |> String.duplicate(filled) |> String.pad_trailing(@width)

    found =
      with {objective, value, bound} <- best,
           do: ", best #{show(objective, value)}#{bound && ", bound #{show(objective, bound)}"}"

    "searching [#{bar}] #{Float.round(elapsed / 1000, 1)} s of #{time_limit / 1000} s#{found}"
  end

  defp show(:cost, cost), do: number(cost)
  defp show(:makespan, milliseconds), do: "#{number(milliseconds / 1000)} s"

  defp number(number) when number == trunc(number), do: trunc(number)
  defp number(number), do: Float.round(number, 3)
end
