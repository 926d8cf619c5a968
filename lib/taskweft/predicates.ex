defmodule Taskweft.Predicates do
  @moduledoc false
  # The caller's functions for `host/check`, and the dialogue in which a call asks them.

  alias Taskweft.{Domain, Error, Limits, Native, Problem}

  @type t :: %{optional(String.t()) => function()}
  @type question :: {name :: String.t(), args :: list(), epoch :: non_neg_integer()}

  @spec new(Enumerable.t() | nil) :: t()
  def new(nil), do: %{}

  def new(given) do
    Map.new(given, fn
      {name, function} when is_function(function) -> {to_string(name), function}
      {name, _other} -> raise ArgumentError, "the predicate #{inspect(name)} must be a function"
    end)
  end

  @doc """
  Runs a request, whose third element is its problem, and answers what it asks. A search that can
  pause goes on from where it was; any other starts again, knowing one more answer.
  Gives the reply, and the problem with the answers.
  """
  @spec run(Domain.t(), tuple(), t(), Limits.t()) :: {term(), Problem.t()}
  def run(domain, request, predicates, limits) do
    case Domain.call(domain, request, limits) do
      {:question, _question, _pending} = reply ->
        deadline = now() + Limits.get(limits, :time_limit)
        converse(reply, request, {domain, predicates, limits, deadline})

      reply ->
        {reply, elem(request, 2)}
    end
  end

  defp converse(
         {:question, question, pending},
         request,
         {domain, predicates, limits, deadline} = talk
       ) do
    with {:ok, answer} <- answer(predicates, question),
         {:ok, left} <- time_left(deadline) do
      request = put_elem(request, 2, Problem.answered(elem(request, 2), answer))

      case pending do
        {_used, search} -> Native.call({:resume, search, nil, answer}, limits)
        nil -> Domain.call(domain, request, Limits.from([time_limit: left], limits))
      end
      |> converse(request, talk)
    else
      error -> {error, nil}
    end
  end

  defp converse(reply, request, _talk), do: {reply, elem(request, 2)}

  defp time_left(deadline) do
    left = deadline - now()
    if left > 0, do: {:ok, left}, else: Error.result(:time_limit, "planner_time_budget_exceeded")
  end

  defp now, do: System.monotonic_time(:millisecond)

  @spec answer(t(), question()) :: {:ok, list()} | {:error, Error.t()}
  def answer(predicates, {name, _args, _epoch}) when not is_map_key(predicates, name),
    do: Error.result(:predicate, "no predicate #{inspect(name)} was given in `predicates:`")

  def answer(predicates, {name, args, epoch}) do
    case predicates[name].(args) do
      holds when is_boolean(holds) -> {:ok, [name, args, epoch, holds]}
      other -> fault(name, "must give true or false, got: #{inspect(other)}")
    end
  catch
    kind, reason ->
      banner = Exception.format_banner(kind, reason, __STACKTRACE__)
      fault(name, "failed on #{inspect(args)}: #{banner}")
  end

  defp fault(name, what), do: Error.result(:predicate, "the predicate #{inspect(name)} #{what}")
end
