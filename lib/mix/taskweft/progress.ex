defmodule Mix.Taskweft.Progress do
  @moduledoc false
  # Shows on a terminal that a long search is alive, and how much of its time it has used.

  @quiet_for 1000
  @width 20

  @spec during(non_neg_integer(), (-> result)) :: result when result: term()
  def during(time_limit, work) do
    if match?({:ok, _}, :io.columns(:standard_io)) and IO.ANSI.enabled?() do
      work |> Task.async() |> watch(@quiet_for, System.monotonic_time(:millisecond), time_limit)
    else
      work.()
    end
  end

  defp watch(task, wait, began, time_limit) do
    case Task.yield(task, wait) do
      {:ok, result} ->
        if wait != @quiet_for, do: IO.write(:stderr, "\r" <> IO.ANSI.clear_line())
        result

      nil ->
        elapsed = System.monotonic_time(:millisecond) - began

        bar =
          "#"
          |> String.duplicate(min(div(@width * elapsed, max(time_limit, 1)), @width))
          |> String.pad_trailing(@width)

        IO.write(
          :stderr,
          "\rsearching [#{bar}] #{Float.round(elapsed / 1000, 1)} s of #{time_limit / 1000} s"
        )

        watch(task, 100, began, time_limit)
    end
  end
end
