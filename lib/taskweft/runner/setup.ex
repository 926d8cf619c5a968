defmodule Taskweft.Runner.Setup do
  @moduledoc false
  # What a runner is given. Copies of a runner share it.

  alias Taskweft.{Domain, Error, Operator, Problem, Solving}

  defstruct [
    :domain,
    :problem,
    :seed,
    :predicates,
    :limits,
    :step_limit,
    :operators,
    :context,
    :notify,
    # For each variable: its thresholds (nil if it is read in another way), whether it is plain, and
    # whether it is an int.
    :usage,
    # What the ids of its steps begin with.
    :job,
    # If a process drives it: the milliseconds of a tick.
    :interval,
    continuous: false,
    # It ends as `{:failed, error}` where another would wait.
    gives_up: false
  ]

  @type t :: %__MODULE__{}

  @options [:operators, :context, :continuous, :notify, :step_limit]

  @spec options() :: [atom()]
  def options, do: @options

  @spec new(Domain.t(), keyword()) :: t()
  def new(domain, options) do
    domain = Error.unwrap!(Domain.localize(domain))
    {problem, predicates, limits} = Solving.job(options, @options)
    {bytes, _random} = :rand.bytes_s(10, :rand.seed_s(:exsss))

    setup = %__MODULE__{
      domain: domain,
      predicates: predicates,
      limits: limits,
      step_limit: step_limit(options[:step_limit]),
      operators: Operator.table(options[:operators], domain),
      context: options[:context],
      continuous: options[:continuous] || false,
      notify: options[:notify],
      job: Base.encode32(bytes, case: :lower)
    }

    if options[:tasks], do: with_problem!(setup, problem), else: with_problem(setup, problem)
  end

  @doc "A fault in the tasks is for planning to report. Until then, any variable may be read."
  @spec with_problem(t(), Problem.t()) :: t()
  def with_problem(setup, problem),
    do:
      put_problem(setup, problem, with({:error, _error} <- usage(setup, problem), do: {:ok, %{}}))

  @doc "Raises if the tasks are wrong."
  @spec with_problem!(t(), Problem.t()) :: t()
  def with_problem!(setup, problem), do: put_problem(setup, problem, usage(setup, problem))

  defp put_problem(setup, problem, usage),
    do: %{setup | problem: problem, seed: Problem.seed(problem), usage: Error.unwrap!(usage)}

  defp usage(%{domain: domain} = setup, problem) do
    with {:ok, usage} <- Domain.call(domain, {:usage, domain.handle, problem}, setup.limits),
         do: {:ok, Map.new(usage, &{elem(&1, 0), Tuple.delete_at(&1, 0)})}
  end

  defp step_limit(steps) when is_nil(steps) or steps in 1..0xFFFFFFFFFFFF, do: steps

  defp step_limit(other),
    do: raise(ArgumentError, "step_limit must be a positive integer, got: #{inspect(other)}")
end
