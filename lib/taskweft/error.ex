defmodule Taskweft.Error do
  @moduledoc """
  Why a call gave no answer.

  | `reason` | Meaning |
  |---|---|
  | `:no_plan` | It is proved that there is no plan |
  | `:time_limit`, `:memory_limit`, `:step_limit` | A limit was reached first |
  | `:invalid_document` | The document, the tasks or the state is wrong; see `diagnostics` |
  | `:invalid_argument` | Another argument is wrong |
  | `:invalid_plan` | Steps that were to be validated are no plan; `step` is the first wrong one |
  | `:file` | A file cannot be read |
  | `:predicate` | A predicate is missing, raised, or gave no boolean |
  | `:failed` | A job could not be finished, and has been undone as far as it could be |
  | `:journal` | A journal is in use, is another job's, or cannot be read or written |
  """

  defexception [:reason, :message, :step, diagnostics: []]

  @type reason ::
          :no_plan
          | :time_limit
          | :memory_limit
          | :invalid_document
          | :invalid_argument
          | :invalid_plan
          | :file
          | :predicate
          | :step_limit
          | :failed
          | :journal

  @type t :: %__MODULE__{
          reason: reason(),
          message: String.t(),
          step: non_neg_integer() | nil,
          diagnostics: [Taskweft.Diagnostic.t()]
        }

  @doc false
  @spec result(reason(), String.t()) :: {:error, t()}
  def result(reason, message), do: {:error, %__MODULE__{reason: reason, message: message}}

  @doc false
  @spec no_plan([Taskweft.Diagnostic.t()]) :: t()
  def no_plan(reasons),
    do: %__MODULE__{reason: :no_plan, message: "no_plan", diagnostics: reasons}

  @doc false
  # `spell` writes an option as its caller would.
  @spec advised(t(), (atom() -> String.t())) :: t()
  def advised(%{reason: limit, diagnostics: []} = error, spell)
      when limit in [:time_limit, :memory_limit] do
    advice =
      ". Raise #{spell.(limit)}, or give #{spell.(:explain)} to see how far the search gets. " <>
        "For PDDL or `achieve`, #{spell.(:fast)} puts all the effort into a first plan"

    %{error | message: error.message <> advice}
  end

  def advised(error, _spell), do: error

  @doc false
  @spec unwrap!({:ok, value} | {:error, t()}) :: value when value: term()
  def unwrap!({:ok, value}), do: value
  def unwrap!({:error, error}), do: raise(error)

  @doc false
  @spec raise_errors!([Taskweft.Diagnostic.t()]) :: [Taskweft.Diagnostic.t()]
  def raise_errors!([%{severity: :error} | _] = found),
    do:
      raise(%__MODULE__{
        reason: :invalid_document,
        message: Enum.join(found, "\n\n"),
        diagnostics: found
      })

  def raise_errors!(warnings), do: warnings

  @doc false
  @spec to_text({:ok, value} | {:error, t()}) :: {:ok, value} | {:error, String.t()}
        when value: term()
  def to_text({:error, error}), do: {:error, error.message}
  def to_text({:ok, _value} = ok), do: ok
end
