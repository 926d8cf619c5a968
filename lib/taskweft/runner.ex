defmodule Taskweft.Runner do
  @moduledoc """
  Runs plans for one agent, from the caller's own loop.

  A runner is a value. It holds a blackboard, plans when something calls for it, and carries out
  each step through an operator (see `Taskweft.Operator`). The manual's page on agents has its rules.

      iex> domain = Taskweft.compile_file!(Application.app_dir(:taskweft_nif, "priv/plans/domains/sentry.jsonld"))
      iex> runner = Taskweft.Runner.new(domain, operators: %{"walk" => fn _args -> :running end})
      iex> runner = Taskweft.Runner.tick(runner)
      iex> Taskweft.Runner.steps(runner)
      [["walk", "gate"], ["walk", "tower"]]
      iex> runner = runner |> Taskweft.Runner.put("/wounded", true) |> Taskweft.Runner.tick()
      iex> {Taskweft.Runner.steps(runner), Taskweft.Runner.stats(runner).preemptions}
      {[["walk", "well"], ["bind_wound"]], 1}
  """

  import Taskweft.Runner.State, only: [step: 1]

  alias Taskweft.{Domain, Error, Operator, Plan, Problem}

  alias Taskweft.Runner.{
    Acting,
    Board,
    Planning,
    Progress,
    Saved,
    Saving,
    Setup,
    Sharing,
    Shell,
    Sketch,
    State,
    Steps,
    Writing
  }

  @typedoc "A runner. Its fields are private."
  @type t :: Shell.t()

  @type option ::
          {:operators, Enumerable.t()}
          | {:context, term()}
          | {:continuous, boolean()}
          | {:step_limit, pos_integer()}
          | {:notify, (event() -> term())}
          | Taskweft.solve_option()

  @typedoc "Why a runner planned."
  @type trigger ::
          :start
          | :operator_failed
          | :recheck_failed
          | :completed
          | :world_changed
          | :requested
          | :reloaded
          | :deferred

  @type event ::
          {:planned, trigger(), record :: [non_neg_integer()]}
          | {:preempted | :discarded, trigger(), old :: [non_neg_integer()],
             new :: [non_neg_integer()]}
          | {:plan_failed, trigger(), Error.t()}
          | {:step_started | :step_finished | :step_aborted, Plan.step()}
          | {:step_undone, Plan.step()}
          | {:step_failed | :undo_failed, Plan.step(), reason :: term()}
          | :plan_finished

  @typedoc "A step is `:applicable` once those before it have ended and its conditions hold."
  @type progress :: [{Plan.step(), :done | :running | :applicable | :pending}]

  @budget 2048

  @doc """
  A runner that will plan at its first tick.

  | Option | Meaning |
  |---|---|
  | `:operators` | action names to operators; an action with none succeeds at once |
  | `:context` | passed to each operator's `begin` |
  | `:continuous` | plan again whenever a plan is done |
  | `:step_limit` | decomposition steps for one search, over all its ticks; past it, planning fails |
  | `:notify` | a function that is called with each `t:event/0` |

  The options of `Taskweft.solve/2` apply too; `:state` starts the blackboard. It raises
  `Taskweft.Error` if that or `:tasks` is wrong.
  """
  @spec new(Domain.t(), [option()]) :: t()
  def new(%Domain{} = domain, options \\ []) do
    {state, options} = Keyword.pop(options, :state)
    runner = %State{setup: Setup.new(domain, options), board: %Board{}}

    Shell.close(
      if state,
        do: %{Error.unwrap!(Writing.merge(runner, state)) | revision: 0, wanted: runner.wanted},
        else: runner
    )
  end

  @doc """
  Writes to the blackboard. If that changes a variable which the domain reads, the runner looks at
  its plan again at the next tick, unless it is `:done`.

  Raises `Taskweft.Error` if the variable is not declared or the value does not fit its type.
  """
  @spec put(t(), String.t(), term()) :: t()
  def put(%Shell{} = runner, pointer, value),
    do:
      Shell.absorb(runner, Writing.as_merge(pointer, [value])) ||
        written(Writing.put(Shell.open(runner), pointer, [value]))

  @doc "Unsets a key, so that it reads as its variable's default."
  @spec clear(t(), String.t()) :: t()
  def clear(%Shell{} = runner, pointer), do: written(Writing.put(Shell.open(runner), pointer, []))

  @doc "Writes many keys in one go: a map of variables is laid over the blackboard, key by key."
  @spec merge(t(), map()) :: t()
  def merge(%Shell{} = runner, state),
    do: Shell.absorb(runner, state) || written(Writing.merge(Shell.open(runner), state))

  defp written(result), do: Shell.close(Error.unwrap!(result))

  @doc "Reads the blackboard."
  @spec get(t(), String.t()) :: term()
  def get(%Shell{} = runner, pointer), do: Writing.get(Shell.open(runner), pointer)

  @doc "A number that each write to the blackboard raises."
  @spec revision(t()) :: non_neg_integer()
  def revision(%Shell{revision: revision}), do: revision

  @doc """
  Asks for planning at the next tick. A running plan gives way only to a better one, and a runner
  that is `:done` begins its tasks again.
  """
  @spec replan(t()) :: t()
  def replan(%Shell{} = runner) do
    runner =
      with %{status: :done, plan: %{}} = done <- Shell.open(runner),
           do: State.forget_plan(Sketch.settle(done))

    rouse(runner, :requested)
  end

  defp rouse(runner, reason) do
    status = if runner.status == :running, do: :running, else: :planning
    Shell.close(%{State.want(runner, reason) | status: status, wake: nil, setbacks: 0})
  end

  @doc """
  Gives the runner new tasks in place of its own. Its running steps are aborted, and the next tick
  plans afresh. Raises `Taskweft.Error` if the tasks are wrong.

      iex> domain = Taskweft.compile!(%{actions: %{walk: %{params: [:to]}}, tasks: [[:walk, :gate]]})
      iex> runner = Taskweft.Runner.new(domain, operators: %{walk: fn _args -> :running end})
      iex> runner |> Taskweft.Runner.assign([[:walk, :well]]) |> Taskweft.Runner.tick() |> Taskweft.Runner.steps()
      [["walk", "well"]]
  """
  @spec assign(t(), list()) :: t()
  def assign(%Shell{state: %{setup: setup}} = runner, tasks) when is_list(tasks) do
    setup = Setup.with_problem!(setup, Problem.with_tasks(setup.problem, tasks))
    rouse(%{Writing.flush(Shell.open(stop(runner))) | setup: setup}, :requested)
  end

  @doc """
  Swaps the domain, and keeps the blackboard and the finished steps. The running steps are aborted,
  and the next tick repairs the plan under the new domain.

  `operators:` replaces the operators. It raises if one of them names no action of the new domain.
  """
  @spec reload(t(), Domain.t(), [{:operators, Enumerable.t()}]) :: t()
  def reload(%Shell{state: %{setup: setup}} = runner, %Domain{} = domain, options \\ []) do
    domain = Error.unwrap!(Domain.localize(domain))

    operators =
      case Keyword.validate!(options, [:operators]) do
        [] -> Operator.check_names!(setup.operators, domain)
        [operators: operators] -> Operator.table(operators, domain)
      end

    setup = Setup.with_problem(%{setup | domain: domain, operators: operators}, setup.problem)
    # The move is tried before any operator is disturbed.
    runner = Writing.flush(Shell.open(runner))
    moved = move(runner, setup)
    moved = if runner.running == %{}, do: moved, else: move(Steps.abort_all(runner), setup)

    rouse(%{Steps.drop_search(moved) | dispatch: nil, failed: %{}}, :reloaded)
  end

  defp move(runner, setup) do
    case Board.change(%{runner | setup: setup, board: %Board{}}, [:restore], [
           Board.portable(runner),
           []
         ]) do
      {:ok, runner, nil} -> runner
      {:error, error} -> raise error
    end
  end

  @doc "Aborts the running steps and drops the plan. `replan/1` starts the runner again."
  @spec stop(t()) :: t()
  def stop(%Shell{} = runner) do
    runner = runner |> Shell.open() |> Steps.abort_all() |> Sketch.settle() |> State.forget_plan()
    Shell.close(%{runner | status: :done, wanted: [], wake: nil})
  end

  @doc """
  The runner as JSON text, for a saved game: its tasks, its blackboard, and how far its plan has come.

      iex> domain = Taskweft.compile!(%{actions: %{pay: %{}, eat: %{}}, tasks: [[:pay], [:eat]]})
      iex> options = [operators: %{eat: fn _args -> :running end}]
      iex> saved = domain |> Taskweft.Runner.new(options) |> Taskweft.Runner.tick() |> Taskweft.Runner.dump()
      iex> {:ok, runner} = Taskweft.Runner.load(saved, domain, options)
      iex> Taskweft.Runner.progress(runner)
      [{["pay"], :done}, {["eat"], :running}]
  """
  @spec dump(t()) :: String.t()
  def dump(%Shell{} = runner), do: runner |> Shell.open() |> Writing.flush() |> Saving.dump()

  @doc """
  Opens what `dump/1` gave, under the same domain or an edited one. It takes the options of `new/2`,
  but the saved runner keeps its own `:tasks`, `:state`, `:minimize`, `:seed`, `:fast`, `:origin` and
  `:reference_date`.

  The operators of the steps that were running begin again at the next tick.
  """
  @spec load(String.t(), Domain.t(), [option()]) :: {:ok, t()} | {:error, Error.t()}
  def load(json, %Domain{} = domain, options \\ []) do
    setup = Setup.new(domain, Keyword.drop(options, [:state, :tasks]))

    with {:ok, saved} <- Saved.read(json, setup.limits),
         continuous = Keyword.get(options, :continuous, saved[:continuous]),
         {:ok, runner} <- Saving.restore(saved, %{setup | continuous: continuous}),
         do: {:ok, Shell.close(runner)}
  end

  @doc """
  Plans if there is cause to, within `budget:` decomposition steps (#{@budget} by default). Then it
  polls the running operators, and starts every step that may start.
  """
  @spec tick(t(), [{:budget, pos_integer()}]) :: t()
  def tick(%Shell{} = runner, options \\ []) do
    budget = budget(options)

    with {:due, runner} <- Shell.act(runner),
         do: runner |> Planning.run(budget) |> elem(0) |> Acting.run() |> Shell.close()
  end

  @doc """
  Ticks many runners, which share one `budget:`. Those with no plan are served first, and then those
  that have waited longest. A search that is cut off goes on in a later tick, and finds the same plan.
  """
  @spec tick_all([t()], [{:budget, pos_integer()}]) :: [t()]
  def tick_all(runners, options \\ []), do: Sharing.tick(runners, budget(options))

  defp budget([]), do: @budget
  defp budget(budget: steps) when is_integer(steps) and steps > 0, do: min(steps, 0xFFFFFFFFFFFF)

  defp budget(other),
    do: raise(ArgumentError, "the one option is a positive :budget, got: #{inspect(other)}")

  @doc """
  Ends a running step with a result that came from outside its operator. With no `step`, it is the
  one that began first.
  """
  @spec complete(t(), Plan.step() | nil, Operator.result()) :: t()
  def complete(%Shell{} = shell, step \\ nil, result) do
    {runner, step} = {Shell.open(shell), as_planned(step)}

    case Enum.find(State.running(runner), fn step(call: call) -> step in [nil, call] end) do
      step(id: id) ->
        %{runner | polls: List.keydelete(runner.polls, id, 0)}
        |> Steps.conclude(id, Operator.result(result))
        |> Shell.close()

      nil ->
        shell
    end
  end

  defp as_planned(list) when is_list(list), do: Enum.map(list, &as_planned/1)
  defp as_planned(name) when is_atom(name) and name not in [nil, true, false], do: "#{name}"
  defp as_planned(other), do: other

  @doc "`:planning` with no plan yet, `:running`, `:waiting` after a failure to plan, or `:done`."
  @spec status(t()) :: :planning | :running | :waiting | :done
  def status(%Shell{state: runner}), do: State.status(runner)

  @doc "The steps that are left, the running ones first."
  @spec steps(t()) :: [Plan.step()]
  def steps(%Shell{state: runner}), do: Progress.left(runner)

  @doc "Every step of the plan with its status: those that are done, the running ones, and the rest."
  @spec progress(t()) :: progress()
  def progress(%Shell{state: runner}), do: Progress.all(runner)

  @doc """
  Counts of `plans` taken up, `preemptions`, `mtr_discards`, `plan_failures`, `steps` finished,
  `operator_failures`, `recheck_failures` and `decompositions`.
  """
  @spec stats(t()) :: %{atom() => non_neg_integer()}
  def stats(%Shell{state: %{stats: stats}}), do: stats

  @doc "The last eight outcomes of planning, oldest first: why the runner switched plans, or did not."
  @spec trace(t()) :: [event()]
  def trace(%Shell{state: %{trace: trace}}), do: Enum.reverse(trace)
end
