defmodule Taskweft.Agent.Worker do
  @moduledoc false
  # An operator that runs another in a process of its own. A keeper stands between the agent and
  # that process, so that `abort` is called once even if the operator is stuck in a tick.

  @behaviour Taskweft.Operator

  alias Taskweft.Operator

  # Milliseconds that an operator has to notice an abort before it is killed.
  @grace 100
  # And that it has for its `abort`, which the next step waits for.
  @longest_abort 5000

  @impl true
  def begin(args, {operator, context, interval}) do
    {agent, aborted} = {self(), Process.delete({__MODULE__, :aborted})}

    keeper = fn ->
      Process.flag(:trap_exit, true)
      {keeper, monitor} = {self(), aborted && Process.monitor(aborted)}
      if monitor, do: receive(do: ({:DOWN, ^monitor, _, _, _} -> :ok))

      receive do
        :abort -> :ok
        {:EXIT, ^agent, _reason} -> :ok
      after
        0 ->
          keep(
            agent,
            spawn_link(fn -> work(keeper, Operator.start(operator, args, context), interval) end),
            nil
          )
      end
    end

    {:ok, spawn_link(keeper)}
  end

  @impl true
  def tick(_keeper), do: :running

  @impl true
  def abort(keeper) do
    Process.put({__MODULE__, :aborted}, keeper)
    send(keeper, :abort)
  end

  @doc "The step's result, from the reason with which its keeper exited."
  @spec result(term()) :: :ok | {:error, term()}
  def result({:shutdown, {__MODULE__, result}}), do: result
  def result(crash), do: {:error, {:crashed, crash}}

  defp work(keeper, {:ok, started}, interval) do
    send(keeper, {:unfinished, started})

    case Operator.poll(started) do
      {:running, started} ->
        send(keeper, {:unfinished, started})

        receive do
          :abort ->
            send(keeper, {:unfinished, nil})
            Operator.stop(started)
        after
          interval -> work(keeper, {:ok, started}, interval)
        end

      result ->
        finish(result)
    end
  end

  defp work(_keeper, error, _interval), do: finish(error)

  @spec finish(:ok | {:error, term()}) :: no_return()
  defp finish(result), do: exit({:shutdown, {__MODULE__, result}})

  defp keep(agent, worker, started) do
    receive do
      {:unfinished, started} -> keep(agent, worker, started)
      {:EXIT, ^worker, reason} -> exit(reason)
      {:EXIT, ^agent, _reason} -> wind_down(worker, started)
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
