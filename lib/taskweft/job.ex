defmodule Taskweft.Job do
  @moduledoc """
  A job that `Taskweft.run/2` has finished: its `steps` in the order in which they ended, and the
  `state` after them.
  """

  import Taskweft.Runner.State, only: [step: 1]

  alias Taskweft.{Domain, Error, Operator, Plan}
  alias Taskweft.Agent.{Driver, Worker}
  alias Taskweft.Journal.Log
  alias Taskweft.Runner.{Acting, Board, Progress, Saving, Writing}

  @enforce_keys [:steps, :state]
  defstruct @enforce_keys

  @type t :: %__MODULE__{steps: [Plan.step()], state: map()}

  @doc false
  # The job has a process of its own, since it must trap exits and may be sent any message.
  @spec run(Domain.t(), keyword()) :: {:ok, t()} | {:error, Error.t()}
  def run(domain, options) do
    if options[:continuous],
      do: raise(ArgumentError, "a job is not continuous; use Taskweft.Agent")

    {undo, options} = Keyword.pop(options, :undo)
    {driver, undo} = {Driver.new(domain, options, true), Operator.table(undo, domain)}
    callers = [self() | Process.get(:"$callers", [])]

    {_job, monitor} =
      spawn_monitor(fn ->
        Process.put(:"$callers", callers)
        exit({:shutdown, {__MODULE__, carry_out(driver, undo, Process.monitor(hd(callers)))}})
      end)

    receive do
      {:DOWN, ^monitor, :process, _job, {:shutdown, {__MODULE__, result}}} -> result
      {:DOWN, ^monitor, :process, _job, reason} -> exit(reason)
    end
  rescue
    error in Error -> {:error, error}
  end

  defp carry_out(driver, undo, caller) do
    with {:ok, driver} <- Driver.open(driver) do
      {result, driver} = driver |> drive(caller) |> conclude(undo, caller)
      Log.close(driver.log)
      result
    end
  rescue
    error in Error -> {:error, error}
  end

  # The running steps of a job that has failed are left to end, so that they can be undone.
  defp drive(driver, caller) do
    %{runner: %{status: status}} = driver = Driver.tick(driver)

    if (status == :done or is_tuple(status)) and driver.workers == %{} and driver.aborting == [] do
      driver
    else
      receive do
        {:DOWN, ^caller, _, _, _} -> exit(:shutdown)
        message -> driver |> Driver.handle(message) |> drive(caller)
      end
    end
  end

  defp conclude(%{runner: %{status: :done} = runner} = driver, _undo, _caller) do
    state = Board.read(Writing.flush(runner), :contents, [])
    {{:ok, %__MODULE__{steps: Progress.calls(Progress.finished(runner)), state: state}}, driver}
  end

  defp conclude(%{runner: %{status: {:failed, error}, plan: nil}} = driver, _undo, _caller),
    do: {{:error, error}, driver}

  defp conclude(%{runner: %{status: {:failed, error}} = runner} = driver, undo, caller) do
    undone = MapSet.new(if driver.log, do: driver.log.undone, else: [])

    {faults, driver} =
      for(
        step(id: id, call: [action | _]) = step <- Enum.reverse(Progress.finished(runner)),
        is_map_key(undo, action) and id not in undone,
        do: {step, undo[action]}
      )
      |> Enum.flat_map_reduce(driver, &undo(&2, &1, caller))

    causes =
      for {call, reason} <- runner.failed, do: "#{label(call)} failed: #{Saving.describe(reason)}"

    stuck = "the rest of the plan can no longer run, and has no repair (#{error.message})"
    causes = if causes == [], do: [stuck], else: causes

    {Error.result(:failed, Enum.join(causes ++ faults, "; ")), driver}
  end

  defp undo(driver, {step(id: id, call: call) = step, operator}, caller) do
    view = Driver.view(driver)
    done = Acting.describe(driver.runner, step, &Writing.get(view, &1))

    # With the step's own id as its idempotency key, the undo would be taken for a repeat of the step.
    keeper = Driver.start(driver, operator, %{done | id: done.id <> "-undo", attempt: 1})

    receive do
      {:DOWN, ^caller, _, _, _} ->
        exit(:shutdown)

      {:EXIT, ^keeper, reason} ->
        case Worker.result(reason) do
          failure when elem(failure, 0) == :error ->
            fault = "#{label(call)} could not be undone: #{Saving.describe(elem(failure, 1))}"
            {[fault], Driver.publish(driver, {:undo_failed, call, elem(failure, 1)})}

          _ok ->
            {[],
             Driver.publish(
               %{driver | log: driver.log && Log.note_undone(driver.log, id)},
               {:step_undone, call}
             )}
        end
    end
  end

  defp label(call), do: inspect(call, limit: 10, printable_limit: 100)
end
