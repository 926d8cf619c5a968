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
  def solve(domain, {problem, predicates, limits}, explain?) do
    case Predicates.run(domain, {:solve, domain.handle, problem, explain?}, predicates, limits) do
      {{:ok, {steps, trace, cost, optimal}}, problem} ->
        {:ok,
         %Plan{
           steps: steps,
           trace: trace,
           cost: cost,
           optimal: optimal,
           domain: domain,
           problem: problem,
           predicates: predicates,
           limits: limits
         }}

      {error, _problem} ->
        error
    end
  end

  @spec ask(Domain.t(), :applicable | :dead_ends, job()) ::
          {:ok, term()} | {:error, Error.t()}
  def ask(domain, question, {problem, predicates, limits}),
    do:
      domain |> Predicates.run({question, domain.handle, problem}, predicates, limits) |> elem(0)
end
