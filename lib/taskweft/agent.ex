defmodule Taskweft.Agent do
  @moduledoc """
  A process around a `Taskweft.Runner`, for apps that have no frame loop.

      children = [{Taskweft.Agent, domain: domain, operators: operators, name: :sentry}]

  Each operator runs in a process of its own, so it may take long or crash; a crash counts as the
  step's failure. An agent with nothing to do does nothing: it has no timer running.

  The options are those of `Taskweft.Runner.new/2`, and:

  | Option | Meaning |
  |---|---|
  | `:domain` | required |
  | `:name` | as for `GenServer` |
  | `:interval` | milliseconds between the ticks of an operator, a search or a backoff; 20 by default |
  | `:subscribers` | processes that get its events from the start |
  """

  use GenServer

  alias Taskweft.{Domain, Error, Operator, Runner}
  alias Taskweft.Agent.Worker

  @doc """
  For a supervisor. The child's `id` is the agent's name, so named agents can share one.

      iex> Taskweft.Agent.child_spec(name: :sentry).id
      :sentry
  """
  @spec child_spec(keyword()) :: Supervisor.child_spec()
  def child_spec(options), do: %{super(options) | id: options[:name] || __MODULE__}

  @doc "Starts an agent, which plans at once."
  @spec start_link(keyword()) :: GenServer.on_start()
  def start_link(options) do
    {server, options} = Keyword.split(options, [:name])
    {domain, options} = Keyword.pop!(options, :domain)
    {interval, options} = Keyword.pop(options, :interval, 20)
    {subscribers, options} = Keyword.pop(options, :subscribers, [])

    operators =
      for {name, operator} <- Operator.table(options[:operators] || %{}, domain),
          do: {name, {Worker, {operator, options[:context], interval}}}

    notify = fn event ->
      if options[:notify], do: options[:notify].(event)
      send(self(), {:event, event})
    end

    runner = Runner.new(domain, Keyword.merge(options, operators: operators, notify: notify))

    GenServer.start_link(
      __MODULE__,
      %{runner: runner, interval: interval, subscribers: subscribers, worker: nil, timer: nil},
      server
    )
  end

  @doc "Sends the caller `{:taskweft, agent_pid, event}` for each `t:Taskweft.Runner.event/0` from now on."
  @spec subscribe(GenServer.server()) :: :ok
  def subscribe(agent), do: GenServer.call(agent, {:subscribe, self()}, :infinity)

  @doc "See `Taskweft.Runner.put/3`. A bad write is an error for the caller, and leaves the agent as it was."
  @spec put(GenServer.server(), String.t(), term()) :: :ok | {:error, Error.t()}
  def put(agent, pointer, value), do: change(agent, :put, [pointer, value])

  @doc "See `Taskweft.Runner.clear/2`."
  @spec clear(GenServer.server(), String.t()) :: :ok | {:error, Error.t()}
  def clear(agent, pointer), do: change(agent, :clear, [pointer])

  @doc "See `Taskweft.Runner.merge/2`."
  @spec merge(GenServer.server(), map()) :: :ok | {:error, Error.t()}
  def merge(agent, state), do: change(agent, :merge, [state])

  @doc "See `Taskweft.Runner.replan/1`."
  @spec replan(GenServer.server()) :: :ok | {:error, Error.t()}
  def replan(agent), do: change(agent, :replan, [])

  @doc "See `Taskweft.Runner.reload/2`."
  @spec reload(GenServer.server(), Domain.t()) :: :ok | {:error, Error.t()}
  def reload(agent, %Domain{} = domain), do: change(agent, :reload, [domain])

  @doc "See `Taskweft.Runner.get/2`."
  @spec get(GenServer.server(), String.t()) :: term()
  def get(agent, pointer), do: agent |> runner() |> Runner.get(pointer)

  @doc "See `Taskweft.Runner.stats/1`."
  @spec stats(GenServer.server()) :: %{atom() => non_neg_integer()}
  def stats(agent), do: agent |> runner() |> Runner.stats()

  @doc "A copy of the agent's runner, to read its status, steps and trace."
  @spec runner(GenServer.server()) :: Runner.t()
  def runner(agent), do: GenServer.call(agent, :runner, :infinity)

  defp change(agent, function, args),
    do: GenServer.call(agent, {:change, function, args}, :infinity)

  @impl true
  def init(agent) do
    Process.flag(:trap_exit, true)

    {:ok, %{agent | subscribers: Map.new(agent.subscribers, &{&1, Process.monitor(&1)})},
     {:continue, :tick}}
  end

  @impl true
  def handle_call(:runner, _from, agent), do: {:reply, agent.runner, agent}

  def handle_call({:subscribe, pid}, _from, agent),
    do:
      {:reply, :ok,
       update_in(agent.subscribers, &Map.put_new_lazy(&1, pid, fn -> Process.monitor(pid) end))}

  def handle_call({:change, function, args}, _from, agent) do
    agent = collect(agent)

    try do
      {:reply, :ok, %{agent | runner: apply(Runner, function, [agent.runner | args])},
       {:continue, :tick}}
    rescue
      error in Error -> {:reply, {:error, error}, agent, {:continue, :tick}}
    end
  end

  @impl true
  def handle_continue(:tick, agent) do
    agent = collect(agent)
    runner = Runner.tick(agent.runner)

    timer =
      agent.timer ||
        if(Runner.wants_tick?(runner), do: Process.send_after(self(), :tick, agent.interval))

    {:noreply, %{agent | runner: runner, worker: Runner.operator_state(runner), timer: timer}}
  end

  @impl true
  def handle_info(:tick, agent), do: {:noreply, %{agent | timer: nil}, {:continue, :tick}}

  def handle_info({:EXIT, worker, reason}, %{worker: worker} = agent) do
    # A step that fails at once, again and again, must not spin.
    case ended(agent, reason) do
      {:ok, agent} ->
        {:noreply, agent, {:continue, :tick}}

      {_failed, agent} ->
        {:noreply,
         %{agent | timer: agent.timer || Process.send_after(self(), :tick, agent.interval)}}
    end
  end

  def handle_info({:event, event}, agent) do
    for {subscriber, _monitor} <- agent.subscribers,
        do: send(subscriber, {:taskweft, self(), event})

    {:noreply, agent}
  end

  def handle_info({:DOWN, _monitor, :process, pid, _reason}, agent),
    do: {:noreply, update_in(agent.subscribers, &Map.delete(&1, pid))}

  def handle_info(_stray_or_aborted, agent), do: {:noreply, agent}

  # A step that has just ended must count as ended, and not be aborted or run again.
  defp collect(%{worker: worker} = agent) do
    receive do
      {:EXIT, ^worker, reason} -> agent |> ended(reason) |> elem(1)
    after
      0 -> agent
    end
  end

  defp ended(agent, reason) do
    result = Worker.result(reason)
    {result, %{agent | runner: Runner.complete(agent.runner, result), worker: nil}}
  end
end
