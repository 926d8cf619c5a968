defmodule Taskweft.NIF do
  @moduledoc """
  The native calls, on JSON text. Each raises a `RuntimeError` with the error's text.

  `plan/1` and `replan/3` are dirty CPU NIFs. They use the limits that the application's config
  had when it started.
  """

  alias Taskweft.{Error, Limits, Structs}

  # While it is being compiled, the module has no file beside which to find the library.
  @compile {:autoload, false}
  @on_load :load

  defp load do
    # Old code that still holds the library would make a recompiled module fail to load it.
    :code.purge(__MODULE__)
    ebin = Path.dirname(:code.where_is_file(~c"Elixir.Taskweft.NIF.beam"))
    library = String.to_charlist(Path.join(ebin, "taskweft_nif"))
    :erlang.load_nif(library, :persistent_term.get(__MODULE__, nil))
  end

  @doc false
  # A library that is loaded again starts with fresh memory, so the limits are kept outside it too.
  @spec keep_limits(Limits.t()) :: :ok
  def keep_limits(limits) do
    :persistent_term.put(__MODULE__, limits)
    configure(limits)
  end

  @doc """
  The first plan, as a bare array of steps.

      iex> Taskweft.NIF.plan(~s({"actions": {"wave": {}}, "tasks": [["wave"]]}))
      ~s([["wave"]])
  """
  @spec plan(String.t()) :: String.t()
  def plan(_document), do: :erlang.nif_error(:not_loaded)

  @doc "The answer of `Taskweft.replan/3`."
  @spec replan(String.t(), String.t(), integer()) :: String.t()
  def replan(_document, _plan, _fail_step), do: :erlang.nif_error(:not_loaded)

  @doc "The answer of `Taskweft.check_temporal/3`."
  @spec check_temporal(String.t(), String.t(), String.t()) :: String.t()
  def check_temporal(document, plan, origin), do: check_temporal_civil(document, plan, origin, "")

  @doc "The answer of `Taskweft.check_temporal/4`."
  @spec check_temporal_civil(String.t(), String.t(), String.t(), String.t()) :: String.t()
  def check_temporal_civil(document, plan, origin, reference_date),
    do: text!({:check_temporal, document, plan, origin, reference_date})

  @doc """
  The graph with one more edge.

      iex> Taskweft.NIF.rebac_add_edge("{}", "ann", "van", "OWNS")
      ~s({"edges":[{"subject":"ann","object":"van","rel":"OWNS"}],"definitions":{}})
  """
  @spec rebac_add_edge(String.t(), String.t(), String.t(), String.t()) :: String.t()
  def rebac_add_edge(graph, subject, object, relation),
    do: text!({:rebac_add_edge, graph, subject, object, relation})

  @doc "See `Taskweft.rebac_check/5`."
  @spec rebac_check(String.t(), String.t(), String.t(), String.t(), integer()) :: boolean()
  def rebac_check(graph, subject, expression, object, fuel),
    do: text!({:rebac_check, graph, subject, expression, object, fuel})

  @doc "See `Taskweft.rebac_expand/4`."
  @spec rebac_expand(String.t(), String.t(), String.t(), integer()) :: [String.t()]
  def rebac_expand(graph, relation, object, fuel),
    do: text!({:rebac_expand, graph, relation, object, fuel})

  @doc """
  A graph of the relations that facts state, leaving out facts trusted less than the threshold.

      iex> Taskweft.NIF.rebac_parse_relation_edges(~s([{"content": "Ann owns Van 3."}]), 0.5)
      ~s({"edges":[{"subject":"Ann","object":"Van 3","rel":"OWNS"}],"definitions":{}})
  """
  @spec rebac_parse_relation_edges(String.t(), number()) :: String.t()
  def rebac_parse_relation_edges(facts, trust_threshold),
    do: text!({:relation_edges, facts, trust_threshold})

  # Runs a request: a short slice on this scheduler, then a dirty one if that was not enough.
  # A search goes on there from where it was; any other work starts again.
  @doc false
  @spec call(tuple(), Limits.t()) :: term()
  def call(request, limits) do
    reply =
      case briefly(request, limits) do
        :slice_spent -> fully(request, limits)
        {:slice_spent, rest} -> fully(rest, limits)
        reply -> reply
      end

    case reply do
      {:ok, _value} ->
        reply

      :needs_plain_data ->
        with {:ok, plain} <- Structs.replace(request, limits), do: call(plain, limits)

      _other ->
        result(reply)
    end
  end

  defp result({:error, {reason, step}, message, diagnostics}),
    do: {:error, %Error{reason: reason, step: step, message: message, diagnostics: diagnostics}}

  defp result({:error, reason, message, diagnostics}),
    do: {:error, %Error{reason: reason, message: message, diagnostics: diagnostics}}

  defp result({:no_plan, reasons}), do: {:error, Error.no_plan(reasons)}
  defp result(reply), do: reply

  @doc false
  @spec text(tuple()) :: {:ok, term()} | {:error, String.t()}
  def text(request), do: request |> call(Limits.configured()) |> Error.to_text()

  defp text!(request) do
    case text(request) do
      {:ok, value} -> value
      {:error, message} -> raise message
    end
  end

  @doc false
  @spec briefly(tuple(), Limits.t()) :: term()
  def briefly(_request, _limits), do: :erlang.nif_error(:not_loaded)

  @doc false
  @spec fully(tuple(), Limits.t()) :: term()
  def fully(_request, _limits), do: :erlang.nif_error(:not_loaded)

  @doc false
  @spec lock(String.t()) :: {:ok, reference() | nil} | {:error, String.t()}
  def lock(_path), do: :erlang.nif_error(:not_loaded)

  @doc false
  @spec unlock(reference()) :: :ok
  def unlock(_lock), do: :erlang.nif_error(:not_loaded)

  @doc false
  @spec configure(Limits.t()) :: :ok
  def configure(_limits), do: :erlang.nif_error(:not_loaded)
end
