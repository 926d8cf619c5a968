defmodule Taskweft.Predicates do
  @moduledoc false
  # The caller's functions for `host/check`, and the dialogue in which a call asks them.

  alias Taskweft.{Budget, Domain, Error, Limits, NIF, Problem}

  @type t :: %{optional(String.t()) => function()}
  @type progress :: {:cost | :makespan, value :: number(), bound :: number() | nil}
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
  Gives the reply, and the problem with the answers. A search that reports each better plan has
  `watch` called with what is minimised, its value and the bound.
  """
  @spec run(Domain.t(), tuple(), t(), Limits.t(), (progress() -> term()) | nil) ::
          {term(), Problem.t()}
  def run(domain, request, predicates, limits, watch \\ nil) do
    budget = if predicates != %{}, do: Budget.start(limits)

    domain
    |> Domain.call(request, limits)
    |> converse(request, {domain, predicates, limits, budget, watch})
  end

  @doc "Runs a request, and answers only what it asks before its search has begun."
  @spec until_search(Domain.t(), tuple(), t(), Limits.t()) :: term()
  def until_search(domain, request, predicates, limits) do
    budget = if predicates != %{}, do: Budget.start(limits)

    with {:question, question, nil} <- Domain.call(domain, request, limits),
         {:ok, answer} <- answer(predicates, question),
         {:ok, left} <- Budget.left(budget),
         do: until_search(domain, knowing(request, answer), predicates, left)
  end

  @doc "As `run/5`, for a search that has been put down. `request` is the one that began it."
  @spec resume(Domain.t(), reference(), tuple(), t(), Limits.t()) :: {term(), Problem.t()}
  def resume(domain, search, request, predicates, limits) do
    {:resume, search, nil, nil}
    |> NIF.call(limits)
    |> converse(request, {domain, predicates, limits, nil, nil})
  end

  defp converse(
         {:question, question, pending},
         request,
         {_domain, predicates, limits, _budget, _watch} = talk
       ) do
    case {answer(predicates, question), pending} do
      # A search keeps its own clock, so that it can stop in time to give its best plan.
      {{:ok, answer}, {_used, search}} ->
        {:resume, search, nil, answer}
        |> NIF.call(limits)
        |> converse(knowing(request, answer), talk)

      {{:ok, answer}, nil} ->
        ask_again(knowing(request, answer), talk)

      {error, _pending} ->
        {error, nil}
    end
  end

  defp converse(
         {:better, {value, {_optimal, bound}, makespan?}, search},
         request,
         {_domain, _predicates, limits, _budget, watch} = talk
       ) do
    watch.({if(makespan?, do: :makespan, else: :cost), value, bound})
    {:resume, search, nil, nil} |> NIF.call(limits) |> converse(request, talk)
  end

  defp converse(reply, request, _talk), do: {reply, elem(request, 2)}

  defp knowing(request, answer),
    do: put_elem(request, 2, Problem.answered(elem(request, 2), answer))

  defp ask_again(request, {domain, _predicates, _limits, budget, _watch} = talk) do
    with({:ok, limits} <- Budget.left(budget), do: Domain.call(domain, request, limits))
    |> converse(request, talk)
  end

  @spec answer(t(), question()) :: {:ok, list()} | {:error, Error.t()}
  def answer(predicates, {name, _args, _epoch}) when not is_map_key(predicates, name),
    do: Error.result(:predicate, "no predicate #{inspect(name)} was given in `predicates:`")

  def answer(predicates, {name, args, epoch}) do
    case predicates[name].(args) do
      holds when is_boolean(holds) -> {:ok, [name, args, epoch, holds]}
      other -> fault(name, "must give true or false, got: #{inspect(other, limit: 8)}")
    end
  catch
    kind, reason ->
      banner = Exception.format_banner(kind, reason, __STACKTRACE__)
      fault(name, "failed on #{inspect(args, limit: 8)}: #{banner}")
  end

  defp fault(name, what), do: Error.result(:predicate, "the predicate #{inspect(name)} #{what}")
end
