defmodule Taskweft.Agent.Worker do
  @moduledoc false
  # An operator that runs another in a process of its own. A keeper stands between the agent and
  # that process, so that `abort` is called once even if the operator is stuck in a tick.

  @behaviour Taskweft.Operator

  alias Taskweft.Operator

  # Milliseconds that an operator has to notice an abort before it is killed.
  @grace 100

  @impl true
  def begin(args, {operator, context, interval}) do
    agent = self()

    keeper = fn ->
      Process.flag(:trap_exit, true)
      keeper = self()

      keep(
        agent,
        spawn_link(fn -> work(keeper, Operator.start(operator, args, context), interval) end),
        nil
      )
    end

    {:ok, spawn_link(keeper)}
  end

  @impl true
  def tick(_keeper), do: :running

  @impl true
  def abort(keeper), do: send(keeper, :abort)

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
        work(keeper, result, interval)
    end
  end

  defp work(_keeper, result, _interval), do: exit({:shutdown, {__MODULE__, result}})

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
      # It is in its `abort`, which may take as long as it likes.
      {:unfinished, nil} -> Process.unlink(worker)
      {:unfinished, started} -> await(worker, started)
      :overdue -> Process.exit(worker, :kill) && await(worker, started)
      {:EXIT, ^worker, :killed} -> started && Operator.stop(started)
      {:EXIT, ^worker, _ended} -> :ok
    end
  end
end
