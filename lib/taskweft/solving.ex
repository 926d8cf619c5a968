defmodule Taskweft.Solving do
  @moduledoc false
  # The calls that put a problem to a domain.

  alias Taskweft.{Domain, Error, Limits, Plan, Predicates, Problem}

  @type job :: {Problem.t(), Predicates.t(), Limits.t()}

  @doc "Reads the options of `Taskweft.solve/2`, and leaves the keys in `others` to the caller."
  @spec job(keyword(), [atom()]) :: job()
  def job([], _others), do: {nil, %{}, Limits.configured()}

  def job(options, others) do
    problem = Problem.new(options, [:predicates | others])
    {problem, Predicates.new(options[:predicates]), Limits.from(options)}
  end

  @spec solve(Domain.t(), job(), boolean()) :: {:ok, Plan.t()} | {:error, Error.t()}
  def solve(domain, job, explain?), do: find(domain, :solve, job, explain?)

  @spec validate(Domain.t(), list() | String.t(), job()) :: {:ok, Plan.t()} | {:error, Error.t()}
  def validate(domain, json, job) when is_binary(json),
    do: find(domain, :judge, job, {:taskweft_json, json})

  def validate(domain, steps, job), do: find(domain, :judge, job, steps)

  defp find(domain, operation, {problem, predicates, limits} = job, argument) do
    request = {operation, domain.handle, problem, argument}

    case Predicates.run(domain, request, predicates, limits) do
      {{:ok, found}, problem} -> {:ok, plan(found, domain, problem, job)}
      {error, _problem} -> error
    end
  end

  defp plan({steps, trace, cost, optimal}, domain, problem, {_asked, predicates, limits}) do
    %Plan{
      steps: steps,
      trace: trace,
      cost: cost,
      optimal: optimal,
      domain: domain,
      problem: problem,
      predicates: predicates,
      limits: limits
    }
  end

  @spec plans(Domain.t(), job()) :: Enumerable.t()
  def plans(domain, {problem, predicates, limits} = job) do
    Stream.unfold({problem, nil}, fn {problem, last} ->
      request = {:plans, domain.handle, problem}

      reply =
        case last do
          nil -> Predicates.run(domain, request, predicates, limits)
          {_plan, search} -> Predicates.resume(domain, search, request, predicates, limits)
        end

      case {reply, last} do
        {{{:ok, {nil, _search}}, _problem}, _last} ->
          nil

        {{{:ok, {found, search}}, problem}, _last} ->
          plan = plan(found, domain, problem, job)
          {plan, {problem, {plan, search}}}

        # As in `solve`, a limit only ends the search for a better plan.
        {{{:error, %{reason: reason}}, _problem}, {%{optimal: false}, _search}}
        when reason in [:time_limit, :memory_limit] ->
          nil

        {{{:error, error}, _problem}, _last} ->
          raise error

        {{:stale, _problem}, _last} ->
          raise ArgumentError, "a stream of plans that has been suspended can go on only once"
      end
    end)
  end

  @spec ask(Domain.t(), :applicable | :dead_ends, job()) :: {:ok, term()} | {:error, Error.t()}
  def ask(domain, question, {problem, predicates, limits}),
    do:
      domain |> Predicates.run({question, domain.handle, problem}, predicates, limits) |> elem(0)
end
