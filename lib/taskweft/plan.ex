defmodule Taskweft.Plan do
  @moduledoc """
  A plan, from `Taskweft.solve/2`, `Taskweft.validate/3`, `Taskweft.repair/3` or `load/3`.

  | Field | Holds |
  |---|---|
  | `steps` | the calls to make, each `[action | arguments]`, in an order in which they can run one at a time |
  | `cost` | the sum of their costs, and of what they cost by being late |
  | `optimal` | whether it is proved best; `nil` unless something was minimised, as it is for PDDL and for a lone `achieve` |
  | `bound` | no plan costs less or, for `:makespan`, takes fewer milliseconds; `nil` likewise |
  | `strategy` | how a repair found it; `nil` for a first plan |
  | `repeats` | the steps of a repair that do a finished call again |
  | `finished` | the steps that ran before the repairs that led to it |

  A plan is plain data: it can be sent to another node or stored. Its schedule, tree and final
  state cost nothing until they are asked for. To keep one while its domain is edited, use `dump/1`.
  """

  alias Taskweft.{Domain, Dump, Error, Limits, Predicates, Problem}

  @strategies Map.new([:complete, :continue, :retry], &{Atom.to_string(&1), &1})

  @enforce_keys [:steps, :cost, :domain, :trace]
  defstruct @enforce_keys ++
              [
                :optimal,
                :bound,
                :strategy,
                :problem,
                :limits,
                repeats: [],
                finished: [],
                observations: [],
                banned: [],
                predicates: %{}
              ]

  @type step :: [term(), ...]
  @type t :: %__MODULE__{
          steps: [step()],
          cost: number(),
          optimal: boolean() | nil,
          bound: number() | nil,
          strategy: :complete | :continue | :retry | nil,
          repeats: [step()],
          finished: [step()]
        }

  @typedoc """
  Times are milliseconds, and include the origin. `latest_start` is `nil`, and the two lists are
  empty, unless the document has a temporal network. With a reference date, a slot also has
  `starts_at` and `ends_at`, in UTC.
  """
  @type slot :: %{
          optional(:starts_at | :ends_at) => DateTime.t() | nil,
          step: step(),
          start: integer(),
          end: integer(),
          duration: integer(),
          latest_start: integer() | nil,
          after: [non_neg_integer()],
          resources: [term()]
        }

  @type tree :: %{
          kind: :root | :task | :goal | :multigoal | :action,
          name: String.t(),
          args: list(),
          alternative: String.t() | nil,
          first_step: non_neg_integer(),
          children: [tree()]
        }

  @type format ::
          :table | :tree | :gantt | :mermaid | :mermaid_gantt | :html | :xstate | :json | :ipc

  @doc """
  When each step starts and ends.

      iex> domain = Taskweft.compile!(%{actions: %{nap: %{duration: "PT2S"}}})
      iex> plan = Taskweft.solve!(domain, tasks: [["nap"], ["nap"]])
      iex> for slot <- Taskweft.Plan.schedule(plan), do: {slot.start, slot.end}
      [{0, 2000}, {2000, 4000}]
  """
  @spec schedule(t()) :: [slot()]
  def schedule(plan) do
    case view(plan, :schedule) do
      {slots, nil} ->
        slots

      {slots, zero} ->
        for slot <- slots,
            do:
              Map.merge(slot, %{
                starts_at: date(zero + slot.start),
                ends_at: date(zero + slot.end)
              })
    end
  end

  defp date(millis) do
    case DateTime.from_unix(millis, :millisecond) do
      {:ok, date} -> date
      {:error, _past_the_year_9999} -> nil
    end
  end

  @doc "The decomposition: the tasks, the alternative that each took, and the steps under them."
  @spec tree(t()) :: tree()
  def tree(plan), do: view(plan, :tree)

  @doc "The method traversal record: the index of the alternative that each method took. Lower is preferred."
  @spec traversal_record(t()) :: [non_neg_integer()]
  def traversal_record(plan), do: view(plan, :record)

  @doc """
  The state after the last step.

      iex> domain = Taskweft.compile!(%{actions: %{light: %{body: [%{"pointer/set": "/lit", value: true}]}}})
      iex> domain |> Taskweft.solve!(tasks: [["light"]]) |> Taskweft.Plan.final_state()
      %{"lit" => true}
  """
  @spec final_state(t()) :: map()
  def final_state(plan), do: view(plan, :state)

  @doc ~S"""
  The plan as text: for a terminal, as Mermaid, as one HTML page, as an XState statechart, as JSON, or
  in the planning competition's format.

      iex> domain = Taskweft.compile!(%{actions: %{wave: %{}}, tasks: [["wave"]]})
      iex> domain |> Taskweft.solve!() |> Taskweft.Plan.draw(:tree)
      "plan\n└─ 0. wave()\n"
  """
  @spec draw(t(), format()) :: String.t()
  def draw(plan, format \\ :table)
  def draw(plan, :tree), do: view(plan, :outline)

  def draw(plan, format)
      when format in [:table, :gantt, :mermaid, :mermaid_gantt, :html, :xstate, :json, :ipc],
      do: view(plan, format)

  def draw(_plan, other), do: raise(ArgumentError, "unknown format #{inspect(other)}")

  @doc """
  The plan as JSON, with its problem and its history. It holds names, and no part of the domain.

      iex> domain = Taskweft.compile!(%{actions: %{wave: %{}}, tasks: [["wave"]]})
      iex> json = domain |> Taskweft.solve!() |> Taskweft.Plan.dump()
      iex> Taskweft.Plan.load!(json, domain).steps
      [["wave"]]
  """
  @spec dump(t()) :: String.t()
  def dump(plan),
    do: Dump.write(%{plan | problem: problem(plan)}, view(plan, :history), generous_limits(plan))

  @doc """
  Opens what `dump/1` gave, under the same domain or an edited one. If the steps no longer carry out
  the tasks, the plan is repaired, and finished steps stay finished.

  It takes `:predicates` and the limits of `Taskweft.Limits`.
  """
  @spec load(String.t(), Domain.t(), [{:predicates, map()} | Limits.option()]) ::
          {:ok, t()} | {:error, Error.t()}
  def load(json, %Domain{} = domain, options \\ []) do
    options = Keyword.validate!(options, [:predicates | Limits.keys()])
    {predicates, limits} = {Predicates.new(options[:predicates]), Limits.from(options)}

    with {:ok, loaded, problem} <- Dump.read(json, domain, predicates, limits) do
      fields = [domain: domain, problem: problem, predicates: predicates, limits: limits]
      {:ok, repaired(struct(__MODULE__, fields), loaded)}
    end
  end

  @doc "As `load/3`, but raises `Taskweft.Error`."
  @spec load!(String.t(), Domain.t(), keyword()) :: t()
  def load!(json, domain, options \\ []), do: Error.unwrap!(load(json, domain, options))

  defp view(%__MODULE__{domain: domain} = plan, what) do
    # A struct that release 0.4.0 stored has no bound.
    quality = {plan.optimal, Map.get(plan, :bound)}
    request = {:inspect, domain.handle, problem(plan), what, quality, stored(plan, 0)}
    {reply, _problem} = Predicates.run(domain, request, plan.predicates, generous_limits(plan))
    Error.unwrap!(reply)
  end

  # A plan that was found under tight limits should still be drawn.
  defp generous_limits(plan), do: Limits.widest(plan.limits, Limits.configured())

  @doc false
  # Release 0.4.0, whose struct has no bound, took integer keys as strings, and its steps say so.
  @spec problem(t()) :: Problem.t()
  def problem(%{bound: _bound} = plan), do: plan.problem
  def problem(plan), do: Problem.with_string_keys(plan.problem)

  @doc false
  # Only release 0.4.0 kept `observations` in the struct. Since then, the trace holds all history.
  @spec stored(t(), non_neg_integer()) :: map()
  def stored(plan, new_tasks) do
    old = if plan.observations == [], do: %{finished: [], banned: []}, else: plan

    %{
      steps: plan.steps,
      trace: plan.trace,
      observations: {:taskweft_string_keys, plan.observations},
      finished: old.finished,
      banned: old.banned,
      new_tasks: new_tasks
    }
  end

  @doc false
  @spec repaired(map(), map()) :: t()
  def repaired(plan, %{found: {steps, trace, cost, quality, _value}} = repaired) do
    {optimal, bound} = quality || {nil, nil}

    %{
      Map.put(plan, :bound, bound)
      | steps: steps,
        trace: trace,
        cost: cost,
        optimal: optimal,
        strategy: @strategies[repaired.strategy],
        repeats: repaired.repeats,
        finished: repaired.finished,
        banned: repaired.banned,
        observations: []
    }
  end

  defimpl Inspect do
    import Inspect.Algebra

    def inspect(plan, options) do
      shown =
        for key <- [:steps, :cost, :optimal, :bound, :strategy, :repeats],
            Map.get(plan, key) not in [nil, []] or key == :steps,
            do: {key, Map.fetch!(plan, key)}

      container_doc("#Taskweft.Plan<", shown, ">", options, fn {key, value}, options ->
        concat("#{key}: ", to_doc(value, options))
      end)
    end
  end
end
