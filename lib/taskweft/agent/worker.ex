defmodule Taskweft.Agent.Worker do
  @moduledoc false
  # Runs an operator in a process of its own. A keeper stands between the driver and that process, so
  # that `abort` is called once even if the operator is stuck in a tick.

  alias Taskweft.{Operator, Step}

  # Milliseconds that an operator has to notice an abort before it is killed.
  @grace 100
  # And that it has for its `abort`, which the next step waits for.
  @longest_abort 5000

  @doc "Gives the keeper, which is linked to the caller. The operator begins once the `awaited` keepers are gone."
  @spec start(Operator.resolved(), Step.t(), %{context: term(), interval: pos_integer()}, [pid()]) ::
          pid()
  def start(operator, step, %{context: context, interval: interval}, awaited) do
    {driver, callers} = {self(), [self() | Process.get(:"$callers", [])]}

    spawn_link(fn ->
      Process.flag(:trap_exit, true)
      keeper = self()

      for monitor <- Enum.map(awaited, &Process.monitor/1),
          do: receive(do: ({:DOWN, ^monitor, _, _, _} -> :ok))

      work = fn ->
        Process.put(:"$callers", callers)
        work(keeper, Operator.start(operator, tl(step.call), context), step, interval)
      end

      receive do
        :abort -> :ok
        {:EXIT, ^driver, _reason} -> :ok
      after
        0 -> keep(driver, spawn_link(work), nil)
      end
    end)
  end

  @spec abort(pid()) :: term()
  def abort(keeper), do: send(keeper, :abort)

  @doc "The step's result, from the reason with which its keeper exited."
  @spec result(term()) :: Operator.result()
  def result({:shutdown, {__MODULE__, result}}), do: result
  def result(crash), do: {:error, {:crashed, crash}}

  defp work(keeper, {:running, started}, step, interval) do
    send(keeper, {:unfinished, started})

    case Operator.poll(started, step) do
      {:running, started} ->
        send(keeper, {:unfinished, started})

        receive do
          :abort ->
            send(keeper, {:unfinished, nil})
            Operator.stop(started)
        after
          interval -> work(keeper, {:running, started}, step, interval)
        end

      result ->
        finish(result)
    end
  end

  defp work(_keeper, failure, _step, _interval), do: finish(failure)

  @spec finish(Operator.result()) :: no_return()
  defp finish(result), do: exit({:shutdown, {__MODULE__, result}})

  defp keep(driver, worker, started) do
    receive do
      {:unfinished, started} -> keep(driver, worker, started)
      {:EXIT, ^worker, reason} -> exit(reason)
      {:EXIT, ^driver, _reason} -> wind_down(worker, started)
      :abort -> wind_down(worker, started)
    end
  end

  defp wind_down(worker, {function, _args}) when is_function(function),
    do: Process.exit(worker, :kill)

  defp wind_down(worker, started) do
    send(worker, :abort)
    Process.send_after(self(), :overdue, @grace)
    await(worker, started)
  end

  defp await(worker, started) do
    receive do
      {:unfinished, nil} ->
        await_abort(worker)

      {:unfinished, started} ->
        await(worker, started)

      :overdue ->
        Process.exit(worker, :kill)
        await(worker, started)

      # It has ended by itself after all.
      {:EXIT, ^worker, {:shutdown, {__MODULE__, _result}}} ->
        :ok

      {:EXIT, ^worker, _reason} ->
        started && await_abort(spawn_link(fn -> Operator.stop(started) end))
    end
  end

  defp await_abort(process) do
    receive do
      {:EXIT, ^process, _reason} -> :ok
    after
      @longest_abort -> Process.exit(process, :kill)
    end
  end
end
