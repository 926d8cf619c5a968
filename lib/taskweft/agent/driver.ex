defmodule Taskweft.Agent.Driver do
  @moduledoc false
  # Drives a runner from a process that traps exits: an agent's, or a job's. It keeps the clock, and does
  # what the runner has put in its outbox, but only once the journal has the runner's new state.

  import Taskweft.Runner.State, only: [step: 2]

  alias Taskweft.{Domain, Error, Runner, Solving}
  alias Taskweft.Agent.Worker
  alias Taskweft.Journal.Log

  alias Taskweft.Runner.{
    Acting,
    Dispatch,
    Planning,
    Progress,
    Setup,
    Shell,
    State,
    Steps,
    Writing
  }

  defstruct [
    :runner,
    :journal,
    :log,
    # The monotonic time at which the runner's clock was 0.
    :origin,
    # A timer, and the time that it is set for.
    :timer,
    subscribers: %{},
    # The keepers of the running steps, with their ids; and those of aborted steps that have yet to end.
    workers: %{},
    aborting: []
  ]

  @type t :: %__MODULE__{}
  @longest_timer 3_600_000
  @options [:interval, :subscribers, :journal]

  @doc "Raises for a wrong option, so it is for the caller's process."
  @spec new(Domain.t(), keyword(), boolean()) :: t()
  def new(domain, options, gives_up) do
    Solving.job(options, Setup.options() ++ @options ++ if(gives_up, do: [:undo], else: []))
    {own, options} = Keyword.split(options, @options)

    own =
      Map.new([interval: 20, subscribers: [], journal: nil], fn {key, default} ->
        {key, option(key, own[key] || default)}
      end)

    runner = Shell.open(Runner.new(domain, options))
    setup = %{runner.setup | interval: own.interval, gives_up: gives_up}

    %__MODULE__{
      runner: %{runner | setup: setup},
      journal: own.journal,
      subscribers: own.subscribers
    }
  end

  defp option(:interval, millis) when is_integer(millis) and millis >= 0, do: max(millis, 1)
  defp option(:subscribers, list) when is_list(list), do: Enum.map(list, &subscriber/1)
  defp option(:journal, path) when is_nil(path) or is_binary(path) or is_list(path), do: path

  defp option(:journal, {module, _argument} = journal) when is_atom(module) do
    if Code.ensure_loaded?(module) and function_exported?(module, :append, 2),
      do: journal,
      else: raise(ArgumentError, "#{inspect(module)} is no Taskweft.Journal")
  end

  defp option(key, value) do
    wanted = [
      interval: "a number of milliseconds",
      subscribers: "a list of processes",
      journal: "a path or {module, argument}"
    ]

    raise ArgumentError, "#{key} must be #{wanted[key]}, got: #{inspect(value)}"
  end

  defp subscriber(process),
    do:
      GenServer.whereis(process) ||
        raise(ArgumentError, "the subscriber #{inspect(process)} is no process")

  @spec open(t()) :: {:ok, t()} | {:error, Error.t()}
  def open(%{runner: runner} = driver) do
    Process.flag(:trap_exit, true)

    with {:ok, log, runner} <-
           if(driver.journal, do: Log.open(driver.journal, runner), else: {:ok, nil, runner}) do
      opened = %{driver | runner: runner, log: log, origin: now() - runner.now, subscribers: %{}}
      {:ok, Enum.reduce(driver.subscribers, opened, &subscribe(&2, &1))}
    end
  end

  defp now, do: System.monotonic_time(:millisecond)

  @spec subscribe(t(), pid()) :: t()
  def subscribe(driver, pid),
    do: %{
      driver
      | subscribers: Map.put_new_lazy(driver.subscribers, pid, fn -> Process.monitor(pid) end)
    }

  @doc "Brings the runner up to the present. A step that has just ended must not be aborted or run again."
  @spec catch_up(t()) :: t()
  def catch_up(%{workers: workers} = driver) do
    receive do
      {:EXIT, keeper, _reason} = exit when is_map_key(workers, keeper) ->
        driver |> handle(exit) |> catch_up()
    after
      0 -> at_present(driver)
    end
  end

  defp at_present(driver), do: %{driver | runner: %{driver.runner | now: now() - driver.origin}}

  @spec tick(t()) :: t()
  def tick(driver) do
    driver = catch_up(driver)

    %{driver | runner: driver.runner |> Shell.close() |> Runner.tick() |> Shell.open()}
    |> commit()
    |> set_timer()
  end

  @spec commit(t()) :: t()
  def commit(%{runner: %{outbox: orders}} = driver) do
    runner = %{driver.runner | outbox: []}
    # A job that has never had a plan has nothing to resume, and may do better next time.
    is_void = runner.plan == nil and runner.setup.gives_up
    log = if driver.log && not is_void, do: Log.commit(driver.log, runner), else: driver.log
    List.foldr(orders, %{driver | runner: runner, log: log}, &carry_out(&2, &1))
  end

  defp carry_out(driver, {:start, step, operator}) do
    keeper = start(driver, operator, Acting.describe(driver.runner, step, reader(self())))
    %{driver | workers: Map.put(driver.workers, keeper, step(step, :id))}
  end

  defp carry_out(driver, {:abort, id}) do
    {aborted, workers} = Enum.split_with(driver.workers, &(elem(&1, 1) == id))
    keepers = for {keeper, _id} <- aborted, do: tap(keeper, &Worker.abort/1)
    %{driver | workers: Map.new(workers), aborting: keepers ++ driver.aborting}
  end

  defp carry_out(driver, {:progress, runner}),
    do:
      if(driver.subscribers == %{},
        do: driver,
        else: send_all(driver, {:progress, Progress.all(runner)})
      )

  defp carry_out(driver, {:event, event}), do: publish(driver, event)

  @spec start(t(), Taskweft.Operator.resolved(), Taskweft.Step.t()) :: pid()
  def start(%{runner: runner} = driver, operator, step),
    do:
      Worker.start(
        operator,
        step,
        Map.take(runner.setup, [:context, :interval]),
        driver.aborting
      )

  @spec publish(t(), term()) :: t()
  def publish(%{runner: %{setup: %{notify: notify}}} = driver, event) do
    if notify, do: notify.(event)
    send_all(driver, event)
  end

  defp send_all(driver, event) do
    for {subscriber, _monitor} <- driver.subscribers,
        do: send(subscriber, {:taskweft, self(), event})

    driver
  end

  # The reading itself is done by whoever asks, so a bad pointer raises there.
  defp reader(driver) do
    fn pointer ->
      monitor = Process.monitor(driver)
      send(driver, {:blackboard, self(), monitor})

      receive do
        {^monitor, view} -> Process.demonitor(monitor, [:flush]) && Writing.get(view, pointer)
        {:DOWN, ^monitor, _, _, reason} -> exit(reason)
      end
    end
  end

  @doc "As much of the runner as it takes to read its blackboard."
  @spec view(t()) :: State.t()
  def view(%{runner: %{setup: setup} = runner}) do
    setup = %Setup{domain: setup.domain, limits: setup.limits, seed: 0, predicates: %{}}
    %State{setup: setup, board: runner.board, sensors: runner.sensors}
  end

  @doc "Takes a message. A tick must follow."
  @spec handle(t(), term()) :: t()
  def handle(%{workers: workers} = driver, {:EXIT, keeper, reason})
      when is_map_key(workers, keeper) do
    {{id, workers}, %{runner: runner}} = {Map.pop!(workers, keeper), at_present(driver)}
    %{driver | workers: workers, runner: Steps.conclude(runner, id, Worker.result(reason))}
  end

  def handle(driver, {:EXIT, keeper, _reason}),
    do: %{driver | aborting: List.delete(driver.aborting, keeper)}

  def handle(%{timer: {timer, _time}} = driver, {:timeout, timer, :tick}),
    do: %{driver | timer: nil}

  def handle(driver, {:DOWN, _monitor, :process, pid, _reason}),
    do: %{driver | subscribers: Map.delete(driver.subscribers, pid)}

  def handle(driver, {:blackboard, pid, tag}) do
    send(pid, {tag, view(driver)})
    driver
  end

  def handle(driver, _stray), do: driver

  defp set_timer(driver) do
    %{runner: runner} = driver = at_present(driver)

    time =
      cond do
        match?({:failed, _error}, runner.status) -> nil
        Planning.due?(runner) -> runner.now
        runner.wanted != [] -> runner.wake
        true -> Dispatch.alarm(runner.dispatch)
      end

    cond do
      time == nil or match?({_timer, earlier} when earlier <= time, driver.timer) ->
        driver

      # Even a timer of no length waits for the next millisecond.
      time <= runner.now ->
        %{driver | timer: {elem(send(self(), {:timeout, make_ref(), :tick}), 1), time}}

      true ->
        %{
          driver
          | timer:
              {:erlang.start_timer(min(time - runner.now, @longest_timer), self(), :tick), time}
        }
    end
  end
end
