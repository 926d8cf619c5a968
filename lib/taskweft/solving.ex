defmodule Taskweft.Solving do
  @moduledoc false
  # The calls that put a problem to a domain.

  alias Taskweft.{Domain, Error, Limits, Plan, Predicates, Problem, Workers}

  @type job :: {Problem.t(), Predicates.t(), Limits.t()}

  @doc "Reads the options of `Taskweft.solve/2`, and leaves the keys in `others` to the caller."
  @spec job(keyword(), [atom()]) :: job()
  def job([], _others), do: {nil, %{}, Limits.configured()}

  def job(options, others) do
    problem = Problem.new(options, [:predicates | others])
    {problem, Predicates.new(options[:predicates]), Limits.from(options)}
  end

  @doc "Of the options it takes `:explain`, `:workers` and `:watch`, which hears of each better plan."
  @spec solve(Domain.t(), job(), keyword()) :: {:ok, Plan.t()} | {:error, Error.t()}
  def solve(domain, {_problem, _predicates, limits} = job, options) do
    Workers.best(Workers.count(options), limits, fn worker, own ->
      manner = {!!options[:explain], options[:watch] != nil, worker}
      find(domain, {:solve, manner}, job, own, options[:watch])
    end)
  end

  @spec validate(Domain.t(), term(), job()) :: {:ok, Plan.t()} | {:error, Error.t()}
  def validate(domain, json, job) when is_binary(json),
    do: validate(domain, {:taskweft_json, json}, job)

  def validate(domain, steps, {_problem, _predicates, limits} = job) do
    with {:ok, plan, _value} <- find(domain, {:judge, steps}, job, limits, nil), do: {:ok, plan}
  end

  defp find(domain, {operation, argument}, {problem, predicates, _limits} = job, limits, watch) do
    request = {operation, domain.handle, problem, argument}

    case Predicates.run(domain, request, predicates, limits, watch) do
      {{:ok, found}, problem} -> rated(found, domain, problem, job)
      {error, _problem} -> error
    end
  end

  defp rated({steps, trace, cost, quality, value}, domain, problem, {_asked, predicates, limits}) do
    {optimal, bound} = quality || {nil, nil}

    plan = %Plan{
      steps: steps,
      trace: trace,
      cost: cost,
      optimal: optimal,
      bound: bound,
      domain: domain,
      problem: problem,
      predicates: predicates,
      limits: limits
    }

    {:ok, plan, value}
  end

  @spec plans(Domain.t(), job(), pos_integer()) :: Enumerable.t()
  def plans(domain, {_problem, _predicates, limits} = job, workers),
    do: Workers.better(workers, limits, &search(domain, job, &1, &2))

  defp search(domain, {problem, predicates, _limits} = job, worker, limits) do
    Stream.unfold({problem, nil}, fn
      :over ->
        nil

      {problem, search} ->
        request = {:plans, domain.handle, problem, {false, false, worker}}

        reply =
          if search,
            do: Predicates.resume(domain, search, request, predicates, limits),
            else: Predicates.run(domain, request, predicates, limits)

        case reply do
          {{:ok, {{:over, {false, _bound}}, _search}}, _problem} when search != nil ->
            nil

          {{:ok, {{:over, _quality}, _search}}, _problem} ->
            {:done, :over}

          {{:ok, {found, search}}, problem} ->
            {rated(found, domain, problem, job), {problem, search}}

          {{:error, _error} = error, _problem} ->
            {error, :over}

          {:stale, _problem} ->
            raise ArgumentError, "a stream of plans that has been suspended can go on only once"
        end
    end)
  end

  @spec ask(Domain.t(), :applicable | :dead_ends, job()) :: {:ok, term()} | {:error, Error.t()}
  def ask(domain, question, {problem, predicates, limits}),
    do:
      domain |> Predicates.run({question, domain.handle, problem}, predicates, limits) |> elem(0)
end
