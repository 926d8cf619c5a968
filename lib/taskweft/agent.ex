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
  | `:interval` | the milliseconds of one tick, for polling operators and for waits; 20 by default |
  | `:subscribers` | processes that get its events from the start |
  | `:journal` | a path, or `{module, argument}` for a `Taskweft.Journal`. A restarted agent goes on from it |
  """

  use GenServer

  alias Taskweft.{Domain, Error, Runner}
  alias Taskweft.Agent.Driver
  alias Taskweft.Journal.Log
  alias Taskweft.Runner.Shell

  @type answer :: :ok | {:error, Error.t()}

  @typedoc "The options that `Taskweft.run/2` takes too."
  @type driver_option ::
          {:interval, non_neg_integer()}
          | {:subscribers, [GenServer.server()]}
          | {:journal, Path.t() | {module(), term()}}

  @type option ::
          {:domain, Domain.t()} | {:name, GenServer.name()} | driver_option() | Runner.option()

  @doc """
  For a supervisor. The child's `id` is the agent's name, so named agents can share one.

      iex> Taskweft.Agent.child_spec(name: :sentry).id
      :sentry
  """
  @spec child_spec([option()]) :: Supervisor.child_spec()
  def child_spec(options), do: %{super(options) | id: options[:name] || __MODULE__}

  @doc "Starts an agent, which plans at once. A journal that cannot be used gives `{:error, %Taskweft.Error{}}`."
  @spec start_link([option()]) :: GenServer.on_start()
  def start_link(options) do
    {server, options} = Keyword.split(options, [:name])
    {domain, options} = Keyword.pop!(options, :domain)
    GenServer.start_link(__MODULE__, Driver.new(domain, options, false), server)
  end

  @doc """
  Sends the caller `{:taskweft, agent_pid, event}` for each `t:Taskweft.Runner.event/0` from now on.
  Each new plan also brings the event `{:progress, steps}`, with what `progress/1` gives.
  """
  @spec subscribe(GenServer.server()) :: :ok
  def subscribe(agent), do: GenServer.call(agent, {:subscribe, self()}, :infinity)

  @doc "See `Taskweft.Runner.put/3`. A bad write is an error for the caller, and leaves the agent as it was."
  @spec put(GenServer.server(), String.t(), term()) :: answer()
  def put(agent, pointer, value), do: change(agent, :put, [pointer, value])

  @doc "See `Taskweft.Runner.clear/2`."
  @spec clear(GenServer.server(), String.t()) :: answer()
  def clear(agent, pointer), do: change(agent, :clear, [pointer])

  @doc "See `Taskweft.Runner.merge/2`."
  @spec merge(GenServer.server(), map()) :: answer()
  def merge(agent, state), do: change(agent, :merge, [state])

  @doc "See `Taskweft.Runner.replan/1`."
  @spec replan(GenServer.server()) :: answer()
  def replan(agent), do: change(agent, :replan, [])

  @doc "See `Taskweft.Runner.assign/2`."
  @spec assign(GenServer.server(), list()) :: answer()
  def assign(agent, tasks) when is_list(tasks), do: change(agent, :assign, [tasks])

  @doc "See `Taskweft.Runner.reload/3`."
  @spec reload(GenServer.server(), Domain.t(), keyword()) :: answer()
  def reload(agent, %Domain{} = domain, options \\ []) when is_list(options),
    do: change(agent, :reload, [domain, options])

  @doc "See `Taskweft.Runner.get/2`."
  @spec get(GenServer.server(), String.t()) :: term()
  def get(agent, pointer), do: agent |> GenServer.call(:view, :infinity) |> Runner.get(pointer)

  @doc "See `Taskweft.Runner.stats/1`."
  @spec stats(GenServer.server()) :: %{atom() => non_neg_integer()}
  def stats(agent), do: agent |> runner() |> Runner.stats()

  @doc "See `Taskweft.Runner.progress/1`."
  @spec progress(GenServer.server()) :: Runner.progress()
  def progress(agent), do: agent |> runner() |> Runner.progress()

  @doc "A copy of the agent's runner, to read its status, steps and trace, or to dump it."
  @spec runner(GenServer.server()) :: Runner.t()
  def runner(agent), do: GenServer.call(agent, :runner, :infinity)

  defp change(agent, function, args),
    do: GenServer.call(agent, {:change, function, args}, :infinity)

  @impl true
  def init(driver) do
    with {:error, error} <-
           with({:ok, driver} <- Driver.open(driver), do: {:ok, driver, {:continue, :tick}}) do
      # `{:stop, error}` would also kill a caller that does not trap exits.
      :proc_lib.init_ack({:error, error})
      exit(:normal)
    end
  end

  @impl true
  def handle_call(:runner, _from, driver), do: {:reply, Shell.close(driver.runner), driver}
  def handle_call(:view, _from, driver), do: {:reply, Shell.close(Driver.view(driver)), driver}

  def handle_call({:subscribe, pid}, _from, driver),
    do: {:reply, :ok, Driver.subscribe(driver, pid)}

  def handle_call({:change, function, args}, _from, driver) do
    driver = Driver.catch_up(driver)
    {answer, runner} = attempt(driver.runner, function, args)
    {:reply, answer, Driver.commit(%{driver | runner: runner}), {:continue, :tick}}
  end

  defp attempt(runner, function, args) do
    {:ok, Shell.open(apply(Runner, function, [Shell.close(runner) | args]))}
  rescue
    error in Error -> {{:error, error}, runner}
    error -> {Error.result(:invalid_argument, Exception.message(error)), runner}
  end

  @impl true
  def handle_continue(:tick, driver), do: {:noreply, Driver.tick(driver)}

  @impl true
  def handle_info(message, driver),
    do: {:noreply, Driver.handle(driver, message), {:continue, :tick}}

  @impl true
  def terminate(_reason, driver) do
    # A step that has just ended must not be run again after a restart.
    if driver.log,
      do: driver |> Driver.catch_up() |> Driver.commit() |> Map.fetch!(:log) |> Log.close()
  end
end
