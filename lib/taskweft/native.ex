defmodule Taskweft.Native do
  @moduledoc false
  # The one way into Rust: a short slice on this scheduler, then a dirty one if that was not enough.

  alias Taskweft.{Error, Limits, NIF}

  @spec call(tuple(), Limits.t()) :: term()
  def call(request, limits) do
    reply = with :slice_spent <- NIF.briefly(request, limits), do: NIF.fully(request, limits)

    with {:error, reason, message, diagnostics} <- reply,
         do: {:error, %Error{reason: reason, message: message, diagnostics: diagnostics}}
  end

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
