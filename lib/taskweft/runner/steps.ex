defmodule Taskweft.Runner.Steps do
  @moduledoc false
  # What happens when a step begins, finishes, fails or is aborted.

  import Taskweft.Runner.State, only: [step: 1, step: 2]

  require Taskweft.Telemetry

  alias Taskweft.{Operator, Plan, Telemetry}
  alias Taskweft.Runner.{Board, Dispatch, Hopes, Sketch, State, Writing}

  @doc "The time before which a call is not to be made, if that is still to come."
  @spec waits_until(State.t(), Plan.step()) :: integer() | nil
  def waits_until(%{retries: retries, now: now}, call) do
    case retries do
      %{^call => [{until, _id, _attempt} | _others]} when until > now -> until
      _none -> nil
    end
  end

  @doc "Tests a step's conditions and applies its `on_start` effects. Gives its id."
  @spec begin(State.t(), Dispatch.place(), Plan.step()) ::
          {:ok, State.t(), pos_integer()} | {:error, term()}
  def begin(runner, place, call) do
    case apply_effects(
           runner,
           [:begin, runner.plan.is_timed],
           step(place: place, call: call, begun: "")
         ) do
      {:ok, runner, {begun, duration}} ->
        {id, attempt, runner} = number(runner, call)
        time = State.plan_time(runner)

        step =
          step(
            place: place,
            call: call,
            id: id,
            attempt: attempt,
            start: time,
            end: time + duration,
            begun: begun
          )

        {:ok, announce(%{runner | running: Map.put(runner.running, id, {step, nil})}, id), id}

      {:ok, _runner, nil} ->
        {:error, :conditions_failed}

      error ->
        error
    end
  end

  defp number(%{retries: retries, serial: serial} = runner, call) do
    case retries do
      %{^call => [{_until, id, attempt} | others]} ->
        retries =
          if others == [], do: Map.delete(retries, call), else: %{retries | call => others}

        {id || serial + 1, attempt,
         %{runner | retries: retries, failed: Map.delete(runner.failed, call), serial: serial + 1}}

      _none ->
        {serial + 1, 1, %{runner | serial: serial + 1}}
    end
  end

  @spec announce(State.t(), pos_integer()) :: State.t()
  def announce(runner, id) do
    {step, _since} = runner.running[id]
    runner = State.notify(runner, {:step_started, step(step, :call)})

    if Telemetry.on?() do
      Telemetry.emit(:start, %{system_time: System.system_time()}, metadata(runner, step))
      %{runner | running: %{runner.running | id => {step, System.monotonic_time()}}}
    else
      runner
    end
  end

  defp metadata(runner, step(call: call, id: id, attempt: attempt)),
    do: %{step: call, id: State.label(runner, id), attempt: attempt}

  defp remove(runner, id, result) do
    {{step, since}, running} = Map.pop!(runner.running, id)

    if since,
      do:
        Telemetry.emit(
          :stop,
          %{duration: System.monotonic_time() - since},
          Map.put(metadata(runner, step), :result, result)
        )

    {step, %{runner | running: running}}
  end

  defp apply_effects(%{plan: %{is_sketch: true}} = runner, [:begin, _is_timed], _step),
    do: {:ok, runner, {"", 0}}

  defp apply_effects(%{plan: %{is_sketch: true}} = runner, [:finish], _step),
    do: {:ok, %{runner | revision: runner.revision + 1}, {"", false}}

  defp apply_effects(runner, operation, step(place: place, call: call, begun: begun)),
    do: Board.change(runner, operation, [[call], runner.plan.first_number + place, begun])

  @doc "Ends a running step with what its operator gave."
  @spec conclude(State.t(), pos_integer(), Operator.result()) :: State.t()
  def conclude(runner, id, {:error, reason}), do: fail(runner, id, reason, nil)
  def conclude(runner, id, {:error, reason, writes}), do: fail(runner, id, reason, writes)

  def conclude(runner, id, result) do
    runner = if result == :ok, do: runner, else: Sketch.catch_up(runner)

    with {:ok, changed, {ended, has_hopes}} <-
           apply_effects(runner, [:finish], elem(runner.running[id], 0)),
         {:ok, changed} <- write(changed, with({:ok, writes} <- result, do: writes)) do
      {step(place: place, call: call) = step, runner} = remove(changed, id, :ok)

      %{
        runner
        | finished: [step(step, ended: ended, end: State.plan_time(runner)) | runner.finished],
          dispatch: Dispatch.finish(runner.dispatch, place),
          hopes: Hopes.after_step(runner, call, has_hopes),
          kept: runner.kept + IO.iodata_length([step(step, :begun) | ended])
      }
      |> State.count(:steps)
      |> State.notify({:step_finished, call})
    else
      {:error, error} -> fail(runner, id, error, nil)
    end
  end

  defp write(runner, writes) when is_map(writes), do: Writing.merge(runner, writes)
  defp write(runner, _none), do: {:ok, runner}

  defp fail(runner, id, reason, writes) do
    {step(place: place, call: call, attempt: attempt) = step, runner} =
      remove(Sketch.catch_up(runner), id, {:error, reason})

    {runner, attempts, had_written} = take_back(runner, step)

    {runner, reason} =
      case write(runner, writes) do
        {:ok, runner} -> {runner, reason}
        {:error, error} -> {runner, error}
      end

    until = State.wait(runner, runner.now, attempt - 1)
    retry = {until, id, attempt + 1}

    runner =
      %{
        runner
        | retries: Map.update(runner.retries, call, [retry], &(&1 ++ [retry])),
          dispatch: Dispatch.put_back(runner.dispatch, place, until)
      }
      |> State.count(:operator_failures)
      |> State.notify({:step_failed, call, reason})

    cond do
      attempt >= attempts ->
        State.want(%{runner | failed: Map.put(runner.failed, call, reason)}, :operator_failed)

      # What it wrote as it began may stand in the way of the rest.
      had_written ->
        State.want(runner, :recheck_failed)

      true ->
        runner
    end
  end

  # Applies a step's `on_abort` effects. A search that is under way has counted on the step.
  defp take_back(runner, step) do
    runner =
      drop_search(%{runner | stopped: :ordsets.add_element(step(step, :place), runner.stopped)})

    case apply_effects(runner, [:abort], step) do
      {:ok, runner, {attempts, had_written, news}} ->
        {Writing.hear(runner, news), attempts, had_written}

      {:error, error} ->
        {State.notify(runner, {:step_failed, step(step, :call), error}), 1, true}
    end
  end

  @doc "Gives up a paused search, and wants another for the same reasons."
  @spec drop_search(State.t()) :: State.t()
  def drop_search(%{search: nil} = runner), do: runner

  def drop_search(%{search: search} = runner),
    do: %{
      runner
      | search: nil,
        wanted: Enum.uniq(runner.wanted ++ search.wanted),
        news: Map.merge(runner.news, search.news),
        is_checked: false
    }

  @doc "Gives up a running step. The caller must see to the dispatch."
  @spec abort(State.t(), pos_integer()) :: State.t()
  def abort(runner, id) do
    {step, runner} = remove(Sketch.catch_up(runner), id, :aborted)

    runner =
      case List.keytake(runner.polls, id, 0) do
        {{^id, started}, polls} ->
          if started != :unbegun, do: Operator.stop(started)
          %{runner | polls: polls}

        nil ->
          State.post(runner, {:abort, id})
      end

    runner |> take_back(step) |> elem(0) |> State.notify({:step_aborted, step(step, :call)})
  end

  @spec abort_all(State.t()) :: State.t()
  def abort_all(runner),
    do:
      runner.running
      |> Map.keys()
      |> Enum.sort()
      |> Enum.reduce(%{runner | dispatch: nil}, &abort(&2, &1))

  @doc "Follows a step that could not begin."
  @spec balk(State.t(), Plan.step(), term()) :: State.t()
  def balk(runner, call, reason),
    do:
      runner
      |> State.count(:recheck_failures)
      |> State.notify({:step_failed, call, reason})
      |> request_repair(:recheck_failed)

  @spec request_repair(State.t(), atom()) :: State.t()
  def request_repair(runner, reason), do: State.want_later(%{runner | dispatch: nil}, reason)
end
