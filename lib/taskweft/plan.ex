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

  alias Taskweft.{Error, Limits, Predicates}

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
    for {step, times} <- Enum.zip(plan.steps, view(plan, :schedule)) do
      {start, duration, latest, waits, resources} = times

      %{
        step: step,
        start: start,
        end: start + duration,
        duration: duration,
        latest_start: latest,
        after: waits,
        resources: resources
      }
    end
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
    limits = Limits.widest(plan.limits, Limits.configured())
    {reply, _problem} = Predicates.run(domain, request, plan.predicates, limits)
    Error.unwrap!(reply)
  end

  @doc false
  @spec history(t(), list()) :: tuple()
  def history(plan, newly_seen),
    do: {plan.finished ++ plan.steps, plan.trace, plan.observations, plan.banned, newly_seen}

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
