defmodule Taskweft.Plan do
  @moduledoc """
  A plan, from `Taskweft.solve/2` or `Taskweft.repair/3`.

  | Field | Holds |
  |---|---|
  | `steps` | the calls to make, each `[action | arguments]` |
  | `cost` | the sum of their costs |
  | `optimal` | whether it is proved best; `nil` unless something was minimised |
  | `strategy` | how a repair found it; `nil` for a first plan |
  | `repeats` | the steps of a repair that do a finished call again |
  | `finished` | the steps that ran before the repairs that led to it |

  A plan is plain data: it can be sent to another node or stored. Its schedule, tree and final
  state cost nothing until they are asked for.
  """

  alias Taskweft.{Domain, Error, Limits, Problem}

  @enforce_keys [:steps, :cost, :domain, :trace]
  defstruct @enforce_keys ++
              [
                :optimal,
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
          strategy: :complete | :continue | :retry | nil,
          repeats: [step()],
          finished: [step()]
        }

  @typedoc """
  Times are milliseconds, and include the origin. `latest_start` is `nil`, and the two lists are
  empty, unless the document has a temporal network.
  """
  @type slot :: %{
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

  @type format :: :table | :tree | :gantt | :mermaid | :mermaid_gantt | :json | :ipc

  @doc """
  When each step starts and ends.

      iex> domain = Taskweft.compile!(%{actions: %{nap: %{duration: "PT2S"}}})
      iex> plan = Taskweft.solve!(domain, tasks: [["nap"], ["nap"]])
      iex> for slot <- Taskweft.Plan.schedule(plan), do: {slot.start, slot.end}
      [{0, 2000}, {2000, 4000}]
  """
  @spec schedule(t()) :: [slot()]
  def schedule(plan) do
    Enum.zip_with(plan.steps, view(plan, :schedule), fn step,
                                                        {start, duration, latest, waits,
                                                         resources} ->
      %{
        step: step,
        start: start,
        end: start + duration,
        duration: duration,
        latest_start: latest,
        after: waits,
        resources: resources
      }
    end)
  end

  @doc "The decomposition: the tasks, the alternative that each took, and the steps under them."
  @spec tree(t()) :: tree()
  def tree(plan), do: plan |> view(:tree) |> branch()

  defp branch({kind, name, args, alternative, first_step, children}) do
    %{
      kind: kind,
      name: name,
      args: args,
      alternative: alternative,
      first_step: first_step,
      children: Enum.map(children, &branch/1)
    }
  end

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
  The plan as text: for a terminal, as Mermaid, as JSON, or in the planning competition's format.

      iex> domain = Taskweft.compile!(%{actions: %{wave: %{}}, tasks: [["wave"]]})
      iex> domain |> Taskweft.solve!() |> Taskweft.Plan.draw(:tree)
      "plan\n└─ 0. wave()\n"
  """
  @spec draw(t(), format()) :: String.t()
  def draw(plan, format \\ :table)
  def draw(plan, :tree), do: view(plan, :outline)

  def draw(plan, format) when format in [:table, :gantt, :mermaid, :mermaid_gantt, :json, :ipc],
    do: view(plan, format)

  def draw(_plan, other), do: raise(ArgumentError, "unknown format #{inspect(other)}")

  defp view(%__MODULE__{domain: domain} = plan, what) do
    request =
      {:inspect, domain.handle, plan.problem, what, length(plan.finished), plan.optimal,
       history(plan, [])}

    # A plan that was found under tight limits should still be drawn.
    limits =
      [plan.limits, Limits.configured()]
      |> Enum.map(&Tuple.to_list/1)
      |> Enum.zip_with(&Enum.max/1)

    {reply, _problem} = Problem.run(domain, request, plan.predicates, List.to_tuple(limits))
    Error.unwrap!(reply)
  end

  defp history(plan, newly_seen),
    do: {plan.finished ++ plan.steps, plan.trace, plan.observations, plan.banned, newly_seen}

  @doc false
  @spec solve(Domain.t(), Problem.t(), Problem.predicates(), Limits.t()) ::
          {:ok, t()} | {:error, Error.t()}
  def solve(domain, problem, predicates, limits) do
    case Problem.run(domain, {:solve, domain.handle, problem, nil}, predicates, limits) do
      {{:ok, {steps, trace, cost, optimal}}, problem} ->
        {:ok,
         %__MODULE__{
           steps: steps,
           trace: trace,
           cost: cost,
           optimal: optimal,
           domain: domain,
           problem: problem,
           predicates: predicates,
           limits: limits
         }}

      {error, _problem} ->
        error
    end
  end

  @doc false
  @spec repair(t(), non_neg_integer(), keyword()) :: {:ok, t()} | {:error, Error.t()}
  def repair(%__MODULE__{domain: domain} = plan, fail_step, options) do
    {ran, rest} = Enum.split(plan.steps, fail_step)
    finished = plan.finished ++ ran
    seen = [length(finished), options[:observed], options[:removed], options[:elapsed]]
    banned = if options[:retry], do: [], else: Enum.take(rest, 1)
    predicates = Map.merge(plan.predicates, Problem.predicates(options[:predicates]))
    limits = Limits.from(options, plan.limits)

    request =
      {:repair, domain.handle, plan.problem, length(finished), banned != [],
       history(plan, [seen])}

    case Problem.run(domain, request, predicates, limits) do
      {{:ok, {{steps, trace, cost, optimal}, strategy, repeats}}, problem} ->
        strategy =
          Map.fetch!(
            %{"complete" => :complete, "continue" => :continue, "retry" => :retry},
            strategy
          )

        found = [
          steps: steps,
          trace: trace,
          cost: cost,
          optimal: optimal,
          strategy: strategy,
          repeats: repeats
        ]

        past = [
          finished: finished,
          observations: plan.observations ++ [seen],
          banned: plan.banned ++ banned
        ]

        {:ok, struct!(plan, found ++ past ++ [problem: problem, predicates: predicates])}

      {error, _problem} ->
        error
    end
  end

  defimpl Inspect do
    import Inspect.Algebra

    def inspect(plan, options) do
      shown =
        for key <- [:steps, :cost, :optimal, :strategy, :repeats],
            Map.fetch!(plan, key) not in [nil, []] or key == :steps,
            do: {key, Map.fetch!(plan, key)}

      container_doc("#Taskweft.Plan<", shown, ">", options, fn {key, value}, options ->
        concat("#{key}: ", to_doc(value, options))
      end)
    end
  end
end
