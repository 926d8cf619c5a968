# Watch a sentry in the terminal: mix run priv/watch_sentry.exs
alias Taskweft.Runner

defmodule Sentry.Walk do
  @moduledoc "A walk takes six frames."
  @behaviour Taskweft.Operator

  @impl true
  def begin([_to], _context), do: {:ok, 6}

  @impl true
  def tick(0), do: :ok
  def tick(frames), do: {:running, frames - 1}

  @impl true
  def abort(_frames), do: :ok
end

news = %{
  9 => {"/noise", "barn"},
  12 => {"/intruder", "wolf"},
  17 => {"/wounded", true},
  19 => {"/noise", "gate"},
  34 => {"/intruder", nil}
}

narrate = fn
  {:preempted, why, old, new} ->
    IO.puts(
      "    switches plans (#{why}): #{inspect(new, charlists: :as_lists)} beats #{inspect(old, charlists: :as_lists)}"
    )

  {:discarded, why, _old, _new} ->
    IO.puts("    keeps its plan (#{why}): the new one is no better")

  {:step_aborted, step} ->
    IO.puts("    gives up: #{Enum.join(step, " ")}")

  _other ->
    :ok
end

domain =
  Taskweft.compile_file!(Application.app_dir(:taskweft_nif, "priv/plans/domains/sentry.jsonld"))

sentry = Runner.new(domain, operators: %{walk: Sentry.Walk}, continuous: true, notify: narrate)

Enum.reduce(1..50, sentry, fn frame, sentry ->
  sentry =
    case news[frame] do
      {pointer, value} ->
        IO.puts("! #{pointer} is now #{inspect(value)}") && Runner.put(sentry, pointer, value)

      nil ->
        sentry
    end
    |> Runner.tick()

  doing = Enum.map_join(Runner.steps(sentry), " → ", &Enum.join(&1, " "))

  IO.puts(
    "#{String.pad_leading("#{frame}", 2)}  at #{String.pad_trailing(Runner.get(sentry, "/at"), 8)} #{Runner.get(sentry, "/arrows")} arrows  #{doing}"
  )

  Process.sleep(120)
  sentry
end)
