defmodule Taskweft.Native do
  @moduledoc false
  # The one way into Rust: a short slice on this scheduler, then a dirty one if that was not enough.
  # A search goes on there from where it was; any other work starts again.

  alias Taskweft.{Error, Limits, NIF}

  @spec call(tuple(), Limits.t()) :: term()
  def call(request, limits) do
    case NIF.briefly(request, limits) do
      {:ok, _value} = ok -> ok
      :slice_spent -> request |> NIF.fully(limits) |> result()
      {:slice_spent, rest} -> rest |> NIF.fully(limits) |> result()
      reply -> result(reply)
    end
  end

  defp result({:error, reason, message, diagnostics}),
    do: {:error, %Error{reason: reason, message: message, diagnostics: diagnostics}}

  defp result(reply), do: reply

  @doc "For the calls whose errors are text."
  @spec text(tuple()) :: {:ok, term()} | {:error, String.t()}
  def text(request), do: request |> call(Limits.configured()) |> Error.to_text()

  @spec text!(tuple()) :: term()
  def text!(request) do
    case text(request) do
      {:ok, value} -> value
      {:error, message} -> raise message
    end
  end
end
