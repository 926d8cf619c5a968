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
  pause goes on from where it was; any other starts again, knowing more answers.
  Gives the reply, and the problem with the answers. A search that reports each better plan has
  `watch` called with what is minimised, its value and the bound.
  """
  @spec run(Domain.t(), tuple(), t(), Limits.t(), (progress() -> term()) | nil) ::
          {term(), Problem.t()}
  def run(domain, request, predicates, limits, watch \\ nil) do
    budget = if predicates != %{}, do: Budget.start(limits)

    domain
    |> Domain.call(request, limits)
    |> converse(request, %{
      domain: domain,
      predicates: predicates,
      limits: limits,
      budget: budget,
      watch: watch
    })
  end

  @doc "Runs a request, and answers only what it asks before its search has begun."
  @spec until_search(Domain.t(), tuple(), t(), Limits.t()) :: term()
  def until_search(domain, request, predicates, limits) do
    budget = if predicates != %{}, do: Budget.start(limits)

    with {:question, questions, nil} <- Domain.call(domain, request, limits),
         {:ok, request} <- answer_all(request, predicates, questions, budget),
         {:ok, left} <- Budget.left(budget),
         do: until_search(domain, request, predicates, left)
  end

  @doc "As `run/5`, for a search that has been put down. `request` is the one that began it."
  @spec resume(Domain.t(), reference(), tuple(), t(), Limits.t()) :: {term(), Problem.t()}
  def resume(domain, search, request, predicates, limits) do
    {:resume, search, nil, nil}
    |> NIF.call(limits)
    |> converse(request, %{
      domain: domain,
      predicates: predicates,
      limits: limits,
      budget: nil,
      watch: nil
    })
  end

  # A search keeps its own clock, so that it can stop in time to give its best plan.
  defp converse({:question, [question], {_used, search}}, request, talk) do
    case answer(talk.predicates, question) do
      {:ok, answer} ->
        {:resume, search, nil, answer}
        |> NIF.call(talk.limits)
        |> converse(knowing(request, answer), talk)

      error ->
        {error, nil}
    end
  end

  defp converse({:question, questions, nil}, request, talk) do
    with {:ok, request} <- answer_all(request, talk.predicates, questions, talk.budget),
         {:ok, limits} <- Budget.left(talk.budget) do
      talk.domain |> Domain.call(request, limits) |> converse(request, talk)
    else
      error -> {error, nil}
    end
  end

  defp converse(
         {:better, {value, {_optimal, bound}, makespan?}, search},
         request,
         talk
       ) do
    talk.watch.({if(makespan?, do: :makespan, else: :cost), value, bound})
    {:resume, search, nil, nil} |> NIF.call(talk.limits) |> converse(request, talk)
  end

  defp converse(reply, request, _talk), do: {reply, elem(request, 2)}

  defp knowing(request, answer),
    do: put_elem(request, 2, Problem.answered(elem(request, 2), answer))

  # The later questions may never come, so a fault in one is left until it does.
  defp answer_all(request, predicates, questions, budget) do
    [first | later] = Enum.uniq(questions)

    with {:ok, answer} <- answer(predicates, first) do
      {:ok,
       Enum.reduce_while(later, knowing(request, answer), fn question, request ->
         with {:ok, _limits} <- Budget.left(budget),
              {:ok, answer} <- answer(predicates, question) do
           {:cont, knowing(request, answer)}
         else
           {:error, _error} -> {:halt, request}
         end
       end)}
    end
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
