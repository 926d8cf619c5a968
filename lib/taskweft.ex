defmodule Taskweft do
  @moduledoc """
  A hierarchical task network planner.

  Compile a domain once, and solve it for many states:

      iex> domain = Taskweft.compile_file!(Application.app_dir(:taskweft_nif, "priv/plans/domains/entity_capabilities.jsonld"))
      iex> {:ok, plan} = Taskweft.solve(domain, tasks: [["move", "drone_1", "city"]])
      iex> plan.steps
      [["a_fly", "drone_1", "city"]]

  `plan/3`, `replan/3` and the other calls under "JSON" take and give text instead.

  Every call runs for at most 0.5 ms on the caller's scheduler, and moves to a dirty one if that
  is not enough. `Taskweft.Limits` bounds its time and memory, and it stops if its caller dies.
  """

  require Taskweft.Telemetry

  alias Taskweft.{
    Diagnostic,
    Domain,
    Error,
    Job,
    Limits,
    Many,
    NIF,
    Plan,
    Repair,
    Solving,
    Sources,
    Telemetry,
    Workers
  }

  @typedoc "JSON-LD, PDDL or HDDL text, a document as a map, or a list of them to merge from left to right."
  @type source :: String.t() | map() | [String.t() | map()]
  @type result(value) :: {:ok, value} | {:error, Error.t()}
  @type json_result :: {:ok, String.t()} | {:error, String.t()}

  @type solve_option ::
          {:tasks, list()}
          | {:state, map()}
          | {:minimize, :cost | :makespan}
          | {:seed, integer()}
          | {:fast, boolean()}
          | {:predicates, %{optional(String.t() | atom()) => (list() -> boolean())}}
          | {:origin, String.t()}
          | {:reference_date, String.t() | Date.t() | NaiveDateTime.t() | DateTime.t()}
          | Limits.option()

  @type repair_option ::
          {:finished, [non_neg_integer()] | %{optional(non_neg_integer()) => number()}}
          | {:running, [non_neg_integer()]}
          | {:add_tasks, list()}
          | {:observed, map()}
          | {:removed, [String.t()]}
          | {:elapsed, non_neg_integer()}
          | {:retry | :explain, boolean()}
          | {:workers, pos_integer()}
          | {:predicates, map()}
          | Limits.option()

  @type run_option ::
          {:undo, Enumerable.t()} | Taskweft.Agent.driver_option() | Taskweft.Runner.option()

  @doc """
  Reads and checks a domain. With `base_dir:`, its `imports` may name files inside that folder.

  A map's keys are taken in sorted order, and atoms as strings.

      iex> {:error, error} = Taskweft.compile(%{actions: %{wave: %{}}, tasks: [[:wvae]]})
      iex> {error.reason, hd(error.diagnostics).help}
      {:invalid_document, "did you mean `wave`?"}
  """
  @spec compile(source(), [{:base_dir, Path.t()} | Limits.option()]) :: result(Domain.t())
  def compile(source, options \\ []) do
    limits = limits(options, [:base_dir])

    with {:ok, sources} <- Sources.given(source, options[:base_dir], limits),
         do: Domain.compile(sources)
  end

  @doc "As `compile/2`, from one or more `.jsonld`, `.pddl` or `.hddl` files."
  @spec compile_file(Path.t() | [Path.t()], [Limits.option()]) :: result(Domain.t())
  def compile_file(paths, options \\ []) do
    limits = limits(options, [])
    with {:ok, sources} <- Sources.files(paths, limits), do: Domain.compile(sources)
  end

  @doc """
  Every error and warning in a source, errors first. It takes the options of `compile/2`.

      iex> for found <- Taskweft.check(~s({"actions": {"wave": {}}, "tasks": []})), do: {found.severity, found.message, found.column}
      [{:warning, "action `wave` is never called", 14}]
  """
  @spec check(source(), [{:base_dir, Path.t()} | Limits.option()]) :: [Diagnostic.t()]
  def check(source, options \\ []) do
    limits = limits(options, [:base_dir])
    source |> Sources.given(options[:base_dir], limits) |> Sources.check()
  end

  @doc "As `check/2`, for files."
  @spec check_file(Path.t() | [Path.t()], [Limits.option()]) :: [Diagnostic.t()]
  def check_file(paths, options \\ []) do
    limits = limits(options, [])
    paths |> Sources.files(limits) |> Sources.check()
  end

  @doc """
  Finds the first plan in declared order, or the best with `minimize:`.

  | Option | Meaning |
  |---|---|
  | `:tasks` | what to plan; the document's tasks by default |
  | `:state` | laid over the document's `init`, key by key |
  | `:minimize` | `:cost` or `:makespan` |
  | `:workers` | how many cores look for the best plan; 1 by default. They share the memory limit |
  | `:predicates` | for `host/check`: names to functions of the list of arguments |
  | `:seed` | for `math/random`; 0 by default |
  | `:fast` | PDDL and every `achieve` give the first good plan, and do not look for the best |
  | `:origin`, `:reference_date` | when the plan begins, and the date of time zero |
  | `:explain` | with no plan, or at a limit, fill the error's `diagnostics` with the furthest failures |

  The limits of `Taskweft.Limits` are options too.
  """
  @spec solve(Domain.t(), [solve_option() | {:explain, boolean()} | {:workers, pos_integer()}]) ::
          result(Plan.t())
  def solve(%Domain{} = domain, options \\ []) do
    Telemetry.span :solve do
      with {:error, error} <-
             Solving.solve(domain, Solving.job(options, [:explain, :workers]), options),
           do: {:error, Error.advised(error, &"`#{&1}:`")}
    end
  end

  @doc """
  A lazy stream of different plans, in written order. With `minimize:`, each is better than the last.

  It takes the options of `solve/2`. Each different plan has the whole time limit, and better plans
  share one. It raises `Taskweft.Error` for a fault or a limit, except that a limit just ends a stream
  of better plans.

      iex> ways = for way <- [:van, :bike], do: %{subtasks: [[way]]}
      iex> domain = Taskweft.compile!(%{actions: %{van: %{}, bike: %{}}, methods: %{ship: %{alternatives: ways}}})
      iex> for plan <- Taskweft.plans(domain, tasks: [[:ship]]), do: plan.steps
      [[["van"]], [["bike"]]]
  """
  @spec plans(Domain.t(), [solve_option() | {:workers, pos_integer()}]) :: Enumerable.t()
  def plans(%Domain{} = domain, options \\ []),
    do: Solving.plans(domain, Solving.job(options, [:workers]), Workers.count(options))

  @doc """
  Judges steps that a person or a model wrote, as a list or as JSON text. They may come in any order
  that the document allows. It takes the options of `solve/2`.

  If they carry out the tasks, the result is a plan like any other. If not, the error's `reason` is
  `:invalid_plan`, and its `step` is the first wrong one, or their number if they stop short.

      iex> domain = Taskweft.compile!(%{actions: %{pack: %{}, ship: %{}}, tasks: [[:pack], [:ship]]})
      iex> {:ok, _plan} = Taskweft.validate(domain, [[:pack], [:ship]])
      iex> {:error, error} = Taskweft.validate(domain, [[:pack], [:pack]])
      iex> {error.reason, error.step}
      {:invalid_plan, 1}
  """
  @spec validate(Domain.t(), [Plan.step()] | String.t(), [solve_option()]) :: result(Plan.t())
  def validate(%Domain{} = domain, steps, options \\ []),
    do: Solving.validate(domain, steps, Solving.job(options, []))

  @doc """
  Solves many problems on all cores, and streams their results in order.

  Each problem is a list of `solve/2` options, laid over those given here. Further options are
  `:nodes` (each must run this application; the problems of a node that dies go to the others),
  `:max_concurrency` and `:chunk_size`.

      iex> domain = Taskweft.compile!(%{actions: %{greet: %{params: [:who]}}})
      iex> problems = for who <- ["ann", "bo"], do: [tasks: [["greet", who]]]
      iex> for {:ok, plan} <- Taskweft.solve_many(domain, problems), do: plan.steps
      [[["greet", "ann"]], [["greet", "bo"]]]
  """
  @spec solve_many(Domain.t(), Enumerable.t(), keyword()) :: Enumerable.t()
  def solve_many(%Domain{} = domain, problems, options \\ []),
    do: Many.stream(domain, problems, options)

  @doc """
  Gives what is left to do after the steps before `fail_step` have run and that one has failed.
  `fail_step` may be a list of steps that have failed; -1 or `[]` says that none has.

  | Option | Meaning |
  |---|---|
  | `:finished` | the numbers of the steps that have run, where those are not just the ones before `fail_step`; or a map from them to the times at which they ended |
  | `:running` | the numbers of the steps that go on undisturbed. They are the first steps of the new plan |
  | `:add_tasks` | tasks to plan after those that are left |
  | `:observed` | laid over the state after the finished steps |
  | `:removed` | pointers to keys that are gone |
  | `:elapsed` | milliseconds since the origin; no new step starts earlier |
  | `:retry` | `true` lets the failed calls be planned again |
  | `:explain` | with no plan, fill the error's `diagnostics` with the reasons |
  | `:workers` | as for `solve/2` |
  | `:predicates` | in place of those of the same name that the plan was made with |

  The new plan remembers what has run and what has failed, and can be repaired in its turn.

      iex> ways = for way <- [:van, :bike], do: %{subtasks: [[way]]}
      iex> domain = Taskweft.compile!(%{actions: %{charge: %{}, van: %{}, bike: %{}}, methods: %{ship: %{alternatives: ways}}})
      iex> plan = Taskweft.solve!(domain, tasks: [[:charge], [:ship]])
      iex> Taskweft.repair!(plan, 1).steps
      [["bike"]]
  """
  @spec repair(Plan.t(), integer() | [integer()], [repair_option()]) :: result(Plan.t())
  def repair(%Plan{} = plan, fail_step, options \\ []),
    do: Telemetry.span(:repair, do: Repair.run(plan, fail_step, options))

  @doc """
  Carries out one job to its end, with each step in a process of its own and as many at once as the
  plan allows. A failed step is tried again, or the plan is repaired, as for a `Taskweft.Runner`.

  If the job cannot be finished, its finished steps are undone, last first, and the error's `reason`
  is `:failed`. It takes the options of `Taskweft.Runner.new/2`, other than `:continuous`, and:

  | Option | Meaning |
  |---|---|
  | `:undo` | action names to the operators that undo them |
  | `:journal` | a path, or `{module, argument}` for a `Taskweft.Journal`. The same call then goes on from it |
  | `:subscribers`, `:interval` | as for `Taskweft.Agent` |

      iex> domain = Taskweft.compile!(%{actions: %{book: %{params: [:what]}}})
      iex> {:ok, done} = Taskweft.run(domain, tasks: [[:book, :room]], operators: %{book: fn ["room"] -> :ok end})
      iex> done.steps
      [["book", "room"]]
  """
  @spec run(Domain.t(), [run_option()]) :: result(Job.t())
  def run(%Domain{} = domain, options \\ []), do: Job.run(domain, options)

  @doc """
  The calls that can run now, of the actions whose parameters all have `ranges`. It takes the
  options of `solve/2`.

      iex> Taskweft.applicable(Taskweft.compile!(%{actions: %{wave: %{}, fly: %{body: [%{eval: false}]}}}))
      {:ok, [["wave"]]}
  """
  @spec applicable(Domain.t(), [solve_option()]) :: result([Plan.step()])
  def applicable(%Domain{} = domain, options \\ []),
    do: Solving.ask(domain, :applicable, Solving.job([{:tasks, []} | options], []))

  @doc """
  Looks for a reachable state from which the goal can never be reached.

  The goal is `goal:`, written as for `achieve`, or else the first `achieve` among the tasks. The
  search does not go on past a state in which it holds. `dead_end` is the shortest way into a dead end that was
  found, or `nil`. If the budget ran out first, `proved` is false: there may be a dead end that
  was not found, or a shorter way.

      iex> burn = %{body: [%{"pointer/set": "/map", value: "ash"}]}
      iex> sail = %{body: [%{eval: %{type: "math/eq", a: "{map}", b: "whole"}}, %{"pointer/set": "/home", value: true}]}
      iex> domain = Taskweft.compile!(%{variables: [%{name: :map, init: "whole"}], actions: %{burn: burn, sail: sail}})
      iex> Taskweft.dead_ends(domain, goal: %{home: true})
      {:ok, %{dead_end: [["burn"]], proved: true, states: 3}}
  """
  @spec dead_ends(Domain.t(), [solve_option() | {:goal, map()}]) ::
          result(%{dead_end: [Plan.step()] | nil, proved: boolean(), states: pos_integer()})
  def dead_ends(%Domain{} = domain, options \\ []) do
    {goal, options} = Keyword.pop(options, :goal)
    options = if goal, do: [{:tasks, [%{achieve: goal}]} | options], else: options

    with {:ok, {steps, proved, states}} <-
           Solving.ask(domain, :dead_ends, Solving.job(options, [])),
         do: {:ok, %{dead_end: steps, proved: proved, states: states}}
  end

  for {name, subject, value} <- [
        {:compile, quote(do: source()), quote(do: Domain.t())},
        {:compile_file, quote(do: Path.t() | [Path.t()]), quote(do: Domain.t())},
        {:solve, quote(do: Domain.t()), quote(do: Plan.t())},
        {:run, quote(do: Domain.t()), quote(do: Job.t())},
        {:applicable, quote(do: Domain.t()), quote(do: [Plan.step()])},
        {:dead_ends, quote(do: Domain.t()), quote(do: map())}
      ] do
    @doc "As `#{name}/2`, but raises `Taskweft.Error`."
    @spec unquote(:"#{name}!")(unquote(subject), keyword()) :: unquote(value)
    def unquote(:"#{name}!")(subject, options \\ []),
      do: Error.unwrap!(unquote(name)(subject, options))
  end

  @doc "As `validate/3`, but raises `Taskweft.Error`."
  @spec validate!(Domain.t(), [Plan.step()] | String.t(), keyword()) :: Plan.t()
  def validate!(domain, steps, options \\ []), do: Error.unwrap!(validate(domain, steps, options))

  @doc "As `repair/3`, but raises `Taskweft.Error`."
  @spec repair!(Plan.t(), integer() | [integer()], keyword()) :: Plan.t()
  def repair!(plan, fail_step, options \\ []), do: Error.unwrap!(repair(plan, fail_step, options))

  @doc "As `solve_many/3`, but streams bare plans and raises at the first error."
  @spec solve_many!(Domain.t(), Enumerable.t(), keyword()) :: Enumerable.t()
  def solve_many!(domain, problems, options \\ []),
    do: domain |> solve_many(problems, options) |> Stream.map(&Error.unwrap!/1)

  @doc "As `check/2`, but raises `Taskweft.Error` if there is an error, and so gives only warnings."
  @spec check!(source(), keyword()) :: [Diagnostic.t()]
  def check!(source, options \\ []), do: source |> check(options) |> Error.raise_errors!()

  @doc "As `check!/2`, for files."
  @spec check_file!(Path.t() | [Path.t()], keyword()) :: [Diagnostic.t()]
  def check_file!(paths, options \\ []), do: paths |> check_file(options) |> Error.raise_errors!()

  @doc """
  The first plan of a document and its schedule, as JSON with `plan` and `temporal`.

  The errors `"no_plan"`, `"planner_time_budget_exceeded"` and `"planner_memory_budget_exceeded"`
  are exactly those texts. With a `reference_date`, months and years are measured on the calendar.

      iex> Taskweft.plan(~s({"actions": {"nap": {"duration": "PT5M"}}, "tasks": [["nap"]]}))
      {:ok, ~s({"plan":[["nap"]],"temporal":{"consistent":true,"origin":"PT0S","total":"PT5M",) <>
            ~s("steps":[{"action":"nap","duration":"PT5M","start":"PT0S","end":"PT5M"}]}})}
  """
  @doc group: "JSON"
  @spec plan(String.t(), String.t(), String.t()) :: json_result()
  def plan(document, origin \\ "PT0S", reference_date \\ ""),
    do: Telemetry.span(:plan, do: NIF.text({:plan, document, origin, reference_date, :answer}))

  @doc "As `plan/3`, with `status` and `explain`: the plan's tree, or the reasons why there is no plan."
  @doc group: "JSON"
  @spec plan_explain(String.t(), String.t(), String.t()) :: json_result()
  def plan_explain(document, origin \\ "PT0S", reference_date \\ ""),
    do: Telemetry.span(:plan, do: NIF.text({:plan, document, origin, reference_date, :explain}))

  @doc """
  Repairs a plan, which is a bare array of steps or a whole answer of `plan/3`.

  With a `fail_step` of -1 the plan is replayed to find the first step that cannot run. Any other
  `fail_step` bans that call. `new_plan` holds only the steps that are still to run.
  """
  @doc group: "JSON"
  @spec replan(String.t(), String.t(), integer()) :: json_result()
  def replan(document, plan, fail_step \\ -1),
    do: Telemetry.span(:replan, do: NIF.text({:replan, document, plan, fail_step}))

  @doc "The answer of `plan/3` for a given plan. One that breaks a time constraint has `violations`."
  @doc group: "JSON"
  @spec check_temporal(String.t(), String.t(), String.t(), String.t()) :: json_result()
  def check_temporal(document, plan, origin \\ "PT0S", reference_date \\ ""),
    do: NIF.text({:check_temporal, document, plan, origin, reference_date})

  @doc """
  Whether `subject` meets a relation expression for `object`, by a proof at most `fuel` deep.
  Spent fuel never grants. Bad input raises.

      iex> graph = ~s({"edges": [{"subject": "ann", "rel": "OWNS", "object": "van"}]})
      iex> Taskweft.rebac_check(graph, "ann", ~s({"type": "base", "rel": "OWNS"}), "van")
      true
      iex> Taskweft.rebac_expand(graph, "OWNS", "van")
      ["ann"]
  """
  @doc group: "JSON"
  @spec rebac_check(String.t(), String.t(), String.t(), String.t(), integer()) :: boolean()
  def rebac_check(graph, subject, expression, object, fuel \\ 8),
    do: NIF.rebac_check(graph, subject, expression, object, fuel)

  @doc "Every subject for whom `rebac_check/5` grants `relation` to `object`, sorted."
  @doc group: "JSON"
  @spec rebac_expand(String.t(), String.t(), String.t(), integer()) :: [String.t()]
  def rebac_expand(graph, relation, object, fuel \\ 8),
    do: NIF.rebac_expand(graph, relation, object, fuel)

  defp limits(options, others),
    do: options |> Keyword.validate!(others ++ Limits.keys()) |> Limits.from()
end
