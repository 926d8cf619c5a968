defmodule Taskweft.Repair do
  @moduledoc false
  # Repairs a plan, and adds to the history that it carries.

  alias Taskweft.{Error, Limits, Plan, Predicates}

  @options [
    :predicates,
    :finished,
    observed: %{},
    removed: [],
    elapsed: 0,
    retry: false,
    explain: false
  ]
  @strategies Map.new([:complete, :continue, :retry], &{Atom.to_string(&1), &1})

  @spec run(Plan.t(), integer(), keyword()) :: {:ok, Plan.t()} | {:error, Error.t()}
  def run(plan, fail_step, options) do
    options = Keyword.validate!(options, @options ++ Limits.keys())

    unless is_list(options[:removed]), do: raise(ArgumentError, "removed must be a list")

    unless is_list(options[:finished] || []) or is_struct(options[:finished], Range),
      do: raise(ArgumentError, "finished must be a list or a range")

    unless is_integer(options[:elapsed]) and options[:elapsed] >= 0,
      do: raise(ArgumentError, "elapsed must be a non-negative integer")

    with {:ok, ran, ahead} <- progress(length(plan.steps), fail_step, options[:finished]) do
      banned = if fail_step >= 0 and !options[:retry], do: fail_step
      request(plan, {ran, ahead, banned}, options)
    end
  end

  # The number of steps that have run in order, and the later ones that have too.
  defp progress(count, fail_step, _finished) when fail_step not in -1..(count - 1)//1,
    do: out_of_range("fail_step", fail_step, count)

  defp progress(count, fail_step, nil),
    do: {:ok, if(fail_step == -1, do: count, else: fail_step), []}

  defp progress(count, fail_step, finished) do
    case finished
         |> Stream.reject(&(&1 in 0..(count - 1)//1 and &1 != fail_step))
         |> Enum.take(1) do
      [] ->
        numbered = finished |> Enum.sort() |> Enum.dedup() |> Enum.with_index()
        {ran, ahead} = Enum.split_while(numbered, fn {step, place} -> step == place end)
        {:ok, length(ran), Enum.map(ahead, &elem(&1, 0))}

      [^fail_step | _] when fail_step >= 0 ->
        Error.result(
          :invalid_argument,
          "step #{fail_step} cannot both have failed and have finished"
        )

      [step | _] ->
        out_of_range("the finished step", step, count)
    end
  end

  defp out_of_range(what, step, count),
    do:
      Error.result(
        :invalid_argument,
        "#{what} #{inspect(step)} is out of range for a plan of #{count} step(s)"
      )

  defp request(plan, {ran, ahead, banned}, options) do
    {steps, before} = {List.to_tuple(plan.steps), length(plan.finished)}
    finished = plan.finished ++ Enum.take(plan.steps, ran) ++ Enum.map(ahead, &elem(steps, &1))
    seen = [length(finished), options[:observed], options[:removed], options[:elapsed]]
    predicates = Map.merge(plan.predicates, Predicates.new(options[:predicates]))

    request =
      {:repair, plan.domain.handle, plan.problem, before + ran, Enum.map(ahead, &(before + &1)),
       banned && before + banned, !!options[:explain], Plan.history(plan, [seen])}

    case Predicates.run(plan.domain, request, predicates, Limits.from(options, plan.limits)) do
      {{:ok, {{rest, trace, cost, optimal}, strategy, repeats}}, problem} ->
        {:ok,
         %{
           plan
           | steps: rest,
             trace: trace,
             cost: cost,
             optimal: optimal,
             strategy: Map.fetch!(@strategies, strategy),
             repeats: repeats,
             finished: finished,
             observations: plan.observations ++ [seen],
             banned: plan.banned ++ if(banned, do: [elem(steps, banned)], else: []),
             problem: problem,
             predicates: predicates
         }}

      {error, _problem} ->
        error
    end
  end
end
