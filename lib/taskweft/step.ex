defmodule Taskweft.Step do
  @moduledoc """
  The step that an operator is carrying out. An operator of two arguments gets it as its second.

  | Field | Holds |
  |---|---|
  | `id` | text that is the same for every attempt at this step, after a restart too, and for no other step |
  | `attempt` | 1, and then one more after each failure |
  | `call` | the action's name and its arguments |

  A step that was running when its VM died is run again. Give its `id` to a payment or a deployment
  service as the idempotency key, and the service will do the work only once. An undo
  gets the `id` of its step, with `-undo` after it.
  """

  @derive {Inspect, except: [:reader]}
  @enforce_keys [:id, :attempt, :call, :reader]
  defstruct @enforce_keys

  @type t :: %__MODULE__{
          id: String.t(),
          attempt: pos_integer(),
          call: Taskweft.Plan.step(),
          reader: (String.t() -> term())
        }

  @doc """
  Reads the blackboard as it is now.

      iex> domain = Taskweft.compile!(%{variables: [%{name: :n, init: 20}], actions: %{double: %{}}, tasks: [[:double]]})
      iex> double = fn [], step -> {:ok, %{n: 2 * Taskweft.Step.get(step, "/n")}} end
      iex> {:ok, done} = Taskweft.run(domain, operators: %{double: double})
      iex> done.state
      %{"n" => 40}
  """
  @spec get(t(), String.t()) :: term()
  def get(%__MODULE__{reader: reader}, pointer), do: reader.(pointer)
end
