defmodule Taskweft.Runner do
  @moduledoc """
  Runs plans for one agent, from the caller's own loop.

  A runner is a value. It holds a blackboard, plans when something calls for it, and carries out
  each step through an operator (see `Taskweft.Operator`).

      iex> domain = Taskweft.compile_file!(Application.app_dir(:taskweft_nif, "priv/plans/domains/sentry.jsonld"))
      iex> runner = Taskweft.Runner.new(domain, operators: %{"walk" => fn _args -> :running end})
      iex> runner = Taskweft.Runner.tick(runner)
      iex> Taskweft.Runner.steps(runner)
      [["walk", "gate"], ["walk", "tower"]]
      iex> runner = runner |> Taskweft.Runner.put("/wounded", true) |> Taskweft.Runner.tick()
      iex> {Taskweft.Runner.steps(runner), Taskweft.Runner.stats(runner).preemptions}
      {[["walk", "well"], ["bind_wound"]], 1}
  """

  alias Taskweft.{Domain, Error, Operator, Solving}
  alias Taskweft.Runner.{Acting, Board, Finished, News, Planning, Sharing, State}

  @opaque t :: State.t()

  @typedoc "Why a runner planned."
  @type trigger ::
          :start
          | :operator_failed
          | :recheck_failed
          | :completed
          | :world_changed
          | :requested
          | :reloaded

  @type event ::
          {:planned, trigger(), record :: [non_neg_integer()]}
          | {:preempted | :discarded, trigger(), old :: [non_neg_integer()],
             new :: [non_neg_integer()]}
          | {:plan_failed, trigger(), Error.t()}
          | {:step_started | :step_finished | :step_aborted, Taskweft.Plan.step()}
          | {:step_failed, Taskweft.Plan.step(), reason :: term()}
          | :plan_finished

  @budget 2048
  @own_options [:operators, :context, :continuous, :notify]

  @doc """
  A runner that will plan at its first tick.

  | Option | Meaning |
  |---|---|
  | `:operators` | action names to operators; an action with none succeeds at once |
  | `:context` | passed to each operator's `begin` |
  | `:continuous` | plan again whenever a plan is done |
  | `:notify` | a function that is called with each `t:event/0` |

  The options of `Taskweft.solve/2` apply too; `:state` starts the blackboard.
  """
  @spec new(Domain.t(), keyword()) :: t()
  def new(%Domain{} = domain, options \\ []) do
    domain = Error.unwrap!(Domain.localize(domain))
    {state, options} = Keyword.pop(options, :state)

    {problem, predicates, limits} = Solving.job(options, @own_options)

    setup = %{
      domain: domain,
      problem: problem,
      predicates: predicates,
      limits: limits,
      operators: Operator.table(options[:operators] || %{}, domain),
      context: options[:context],
      continuous: options[:continuous] || false,
      notify: options[:notify]
    }

    runner = %State{setup: setup}
    if state, do: %{merge(runner, state) | revision: 0}, else: runner
  end

  @doc """
  Writes to the blackboard. A change makes the runner look for a better plan at its next tick,
  unless it is `:done`.

  Raises `Taskweft.Error` if the variable is not declared or the value does not fit its type.
  """
  @spec put(t(), String.t(), term()) :: t()
  def put(%State{} = runner, pointer, value),
    do: runner |> Board.put(pointer, [value]) |> notice()

  @doc "Unsets a key, so that it reads as its variable's default."
  @spec clear(t(), String.t()) :: t()
  def clear(%State{} = runner, pointer), do: runner |> Board.put(pointer, []) |> notice()

  @doc "Writes many keys in one go: a map of variables is laid over the blackboard, key by key."
  @spec merge(t(), map()) :: t()
  def merge(%State{} = runner, state), do: runner |> Board.merge(state) |> notice()

  defp notice({:error, error}), do: raise(error)

  defp notice({:ok, runner, reversal, nil}) do
    runner = %{
      runner
      | revision: runner.revision + 1,
        finished: Finished.disturb(runner.finished, reversal),
        news:
          if(runner.record || runner.finished != [],
            do: News.add(runner.news, reversal),
            else: %{}
          )
    }

    if reversal != [] and runner.status != :done,
      do: Planning.want(runner, :world_changed),
      else: runner
  end

  @doc "Reads the blackboard."
  @spec get(t(), String.t()) :: term()
  def get(%State{} = runner, pointer), do: Board.get(runner, pointer)

  @doc "A number that each write to the blackboard raises."
  @spec revision(t()) :: non_neg_integer()
  def revision(%State{revision: revision}), do: revision

  @doc "Asks for planning at the next tick. A running plan gives way only to a better one."
  @spec replan(t()) :: t()
  def replan(%State{} = runner), do: Planning.want(runner, :requested)

  @doc "Swaps the domain and keeps the blackboard. The running step is aborted, and the next tick plans afresh."
  @spec reload(t(), Domain.t()) :: t()
  def reload(%State{} = runner, %Domain{} = domain) do
    runner
    |> Board.move_to(Error.unwrap!(Domain.localize(domain)))
    |> stop()
    |> Planning.want(:reloaded)
  end

  @doc "Aborts the running step and drops the plan. `replan/1` starts the runner again."
  @spec stop(t()) :: t()
  def stop(%State{} = runner),
    do: %{Acting.drop_plan(runner) | status: :done, wanted: nil, search: nil}

  @doc """
  Plans if there is cause to, within `budget:` decomposition steps (#{@budget} by default), and then
  runs steps until an operator is still running, the plan ends, or the time limit has passed.
  """
  @spec tick(t(), [{:budget, pos_integer()}]) :: t()
  def tick(%State{} = runner, options \\ []) do
    budget = budget(options)

    Acting.run(
      if Planning.due?(runner), do: runner |> Planning.run(budget) |> elem(0), else: runner
    )
  end

  @doc """
  Ticks many runners, which share one `budget:`. Those that have waited longest plan first, so
  none starves; a search that is cut off goes on in a later tick, and finds the same plan.
  """
  @spec tick_all([t()], [{:budget, pos_integer()}]) :: [t()]
  def tick_all(runners, options \\ []),
    do: Sharing.tick(runners, budget(options))

  defp budget([]), do: @budget
  defp budget(budget: steps) when is_integer(steps) and steps > 0, do: steps

  defp budget(other),
    do: raise(ArgumentError, "the one option is a positive :budget, got: #{inspect(other)}")

  @doc "Ends the running step with a result that came from outside its operator's `tick`."
  @spec complete(t(), :ok | {:error, term()}) :: t()
  def complete(%State{} = runner, result), do: Acting.complete(runner, result)

  @doc false
  @spec wants_tick?(t()) :: boolean()
  def wants_tick?(%State{} = runner),
    do:
      runner.wanted != nil or runner.search != nil or
        (runner.status == :running and runner.running == nil)

  @doc false
  @spec operator_state(t()) :: term()
  def operator_state(%State{running: running}),
    do: with({{_operator, state}, _bound} <- running, do: state)

  @doc "`:planning` with no plan yet, `:running`, `:waiting` after a failure to plan, or `:done`."
  @spec status(t()) :: :planning | :running | :waiting | :done
  def status(%State{status: status}), do: status

  @doc "The steps that are left, the running one first."
  @spec steps(t()) :: [Taskweft.Plan.step()]
  def steps(%State{steps: steps}), do: steps

  @doc """
  Counts of `plans` taken up, `preemptions`, `mtr_discards`, `plan_failures`, `steps` finished,
  `operator_failures`, `recheck_failures` and `decompositions`.
  """
  @spec stats(t()) :: %{atom() => non_neg_integer()}
  def stats(%State{stats: stats}), do: stats

  @doc "The last eight outcomes of planning, oldest first: why the runner switched plans, or did not."
  @spec trace(t()) :: [event()]
  def trace(%State{trace: trace}), do: Enum.reverse(trace)
end
