defmodule Taskweft.Budget do
  @moduledoc false
  # What is left of one call's limits, where that call enters Rust more than once or reads files.

  alias Taskweft.{Error, Limits, NIF}

  @enforce_keys [:limits, :deadline]
  defstruct @enforce_keys ++ [input: 0]

  @type t :: %__MODULE__{limits: Limits.t(), deadline: integer(), input: non_neg_integer()}

  @spec start(Limits.t()) :: t()
  def start(limits),
    do: %__MODULE__{limits: limits, deadline: now() + Limits.get(limits, :time_limit)}

  @doc "The call's limits, with only the time that is left."
  @spec left(t()) :: {:ok, Limits.t()} | {:error, Error.t()}
  def left(budget) do
    case budget.deadline - now() do
      time when time > 0 -> {:ok, Limits.from([time_limit: time], budget.limits)}
      _none -> Error.result(:time_limit, "planner_time_budget_exceeded")
    end
  end

  @spec call(t(), tuple()) :: term()
  def call(budget, request),
    do: with({:ok, limits} <- left(budget), do: NIF.call(request, limits))

  @doc "The bytes of input that may still be taken."
  @spec room(t()) :: non_neg_integer()
  def room(budget), do: Limits.get(budget.limits, :input_limit) - budget.input

  @doc "Counts a text against the limit on input."
  @spec take(t(), binary()) :: {:ok, t()} | {:error, Error.t()}
  def take(budget, text) do
    if byte_size(text) <= room(budget) do
      with {:ok, _limits} <- left(budget),
           do: {:ok, %{budget | input: budget.input + byte_size(text)}}
    else
      limit = Limits.get(budget.limits, :input_limit)
      Error.result(:invalid_argument, "the input is too large: over #{limit} bytes (input_limit)")
    end
  end

  defp now, do: System.monotonic_time(:millisecond)
end
