defmodule Taskweft.Repair do
  @moduledoc false
  # Checks what a caller says of a plan's progress, and has the plan repaired.

  alias Taskweft.{Error, Limits, Plan, Predicates, Problem, Workers}

  @options [
    :predicates,
    :finished,
    :workers,
    running: [],
    observed: %{},
    removed: [],
    add_tasks: [],
    elapsed: 0,
    retry: false,
    explain: false
  ]

  @spec run(Plan.t(), integer() | [integer()], keyword()) :: {:ok, Plan.t()} | {:error, Error.t()}
  def run(plan, failed, options) do
    options = Keyword.validate!(options, @options ++ Limits.keys())

    for key <- [:removed, :add_tasks],
        not is_list(options[key]),
        do: raise(ArgumentError, "#{key} must be a list")

    unless time?(options[:elapsed]),
      do: raise(ArgumentError, "elapsed must be a non-negative integer")

    count = length(plan.steps)

    with {:ok, failed} <-
           steps("fail_step", if(failed == -1, do: [], else: List.wrap(failed)), count),
         {:ok, running} <- steps("the running step", options[:running], count),
         {finished, ends} = finished(options[:finished], Enum.min(failed ++ running ++ [count])),
         {:ok, finished} <- steps("the finished step", finished, count),
         :ok <- apart("have failed": failed, "have finished": finished, "be running": running) do
      request(plan, options, %{
        finished: for(step <- finished, do: [step, ends[step]]),
        running: running,
        banned: if(options[:retry], do: [], else: failed),
        seen: [0, options[:observed], options[:removed], options[:elapsed]]
      })
    end
  end

  defp time?(time), do: is_integer(time) and time >= 0

  # The finished steps, and the times at which they ended.
  defp finished(nil, first_left), do: {0..(first_left - 1)//1, %{}}

  defp finished(%{} = ends, _first_left) when not is_struct(ends) do
    unless Enum.all?(Map.values(ends), &time?/1),
      do: raise(ArgumentError, "finished must map steps to non-negative integers of milliseconds")

    {Map.keys(ends), ends}
  end

  defp finished(steps, _first_left), do: {steps, %{}}

  defp steps(what, steps, count) do
    unless is_list(steps) or is_struct(steps, Range) or is_struct(steps, MapSet),
      do: raise(ArgumentError, "#{what}s must be given as a list or a range")

    case steps |> Stream.reject(&(is_integer(&1) and &1 in 0..(count - 1)//1)) |> Enum.take(1) do
      [] ->
        {:ok, steps |> Enum.sort() |> Enum.dedup()}

      [step] ->
        message = "#{what} #{inspect(step)} is out of range for a plan of #{count} step(s)"
        Error.result(:invalid_argument, message)
    end
  end

  defp apart([]), do: :ok

  defp apart([{state, steps} | others]) do
    case for(
           {other, theirs} <- others,
           step <- :ordsets.intersection(steps, theirs),
           do: {step, other}
         ) do
      [] ->
        apart(others)

      [{step, other} | _] ->
        Error.result(:invalid_argument, "step #{step} cannot both #{state} and #{other}")
    end
  end

  defp request(plan, options, report) do
    predicates = Map.merge(plan.predicates, Predicates.new(options[:predicates]))
    problem = Problem.adding(Plan.problem(plan), options[:add_tasks])
    stored = Plan.stored(plan, length(options[:add_tasks]))
    plan = %{plan | predicates: predicates}

    Workers.best(Workers.count(options), Limits.from(options, plan.limits), fn worker, limits ->
      report = Map.put(report, :manner, {!!options[:explain], false, worker})
      request = {:repair, plan.domain.handle, problem, report, stored}

      case Predicates.run(plan.domain, request, predicates, limits) do
        {{:ok, repaired}, problem} ->
          {:ok, Plan.repaired(%{plan | problem: problem}, repaired), elem(repaired.found, 4)}

        {error, _problem} ->
          error
      end
    end)
  end
end
