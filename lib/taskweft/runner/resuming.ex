defmodule Taskweft.Runner.Resuming do
  @moduledoc false
  # Decides which plan a runner that has finished some steps should weigh, and which steps it skips.
  #
  # A plan from the present blackboard is misled by what those steps wrote: it may hold them again,
  # leave out what should follow them, or rank higher only because they are done. So the runner
  # also plans with their writes undone, and a plan which then begins with them is resumed.

  alias Taskweft.{Error, Plan}
  alias Taskweft.Runner.{Board, Finished, News, State}

  @type outcome :: {:ok, {[Plan.step()], record :: [non_neg_integer()]}} | {:error, Error.t()}
  @typedoc "What a search is for. The later ones keep the outcome of the first."
  @type stage ::
          :present
          | {:without_news, outcome()}
          | {:without_steps, Finished.t(), outcome(), news_matters :: boolean()}

  @doc "The writes that take the blackboard back to where a search starts."
  @spec reversal(State.t(), stage()) :: [Board.write()]
  def reversal(runner, {:without_news, _present}), do: News.reversal(runner.news)
  def reversal(_runner, {:without_steps, undone, _present, _}), do: Finished.reversal(undone)

  @spec judge(State.t(), atom(), stage(), outcome()) ::
          {:search, stage()} | {:weigh, outcome(), skipped :: Finished.t()}
  def judge(runner, trigger, :present, present) do
    ended = Finished.ended(runner.finished)

    cond do
      not could_be_taken?(runner, present) -> {:weigh, present, []}
      Finished.reversal(ended) == [] -> {:weigh, present, Finished.shared(ended, steps(present))}
      News.none?(runner.news) -> judge(runner, trigger, {:without_news, present}, present)
      true -> {:search, {:without_news, present}}
    end
  end

  def judge(runner, trigger, {:without_news, present}, outcome) do
    news_matters =
      outcome != present or (trigger == :requested and not within?(steps(present), runner.plan))

    # What predicates say is news too, but of a kind that cannot be undone.
    if runner.record && !news_matters && runner.setup.predicates == %{},
      do: {:weigh, {:ok, {runner.plan, runner.record}}, []},
      else: {:search, {:without_steps, Finished.undoable(runner.finished), present, news_matters}}
  end

  def judge(runner, _trigger, {:without_steps, undone, present, news_matters}, outcome) do
    shared = length(Finished.shared(runner.finished, steps(outcome)))

    # News that changes nothing here counts only together with what the later steps wrote.
    if shared >= length(undone) and not (news_matters and steps(outcome) == runner.plan) do
      {:weigh, outcome, Finished.ended(undone)}
    else
      count = min(shared, length(undone) - 1)
      count = if shared > count, do: min(count, repeated(runner, present)), else: count

      case Finished.first(runner.finished, count) do
        [] -> {:weigh, present, []}
        fewer -> {:search, {:without_steps, fewer, present, news_matters}}
      end
    end
  end

  defp could_be_taken?(%{record: old}, {:ok, {_steps, record}}), do: old == nil or record < old
  # There may be no plan only because the finished steps have used up what they needed.
  defp could_be_taken?(%{record: old}, {:error, error}),
    do: old == nil and error.reason == :no_plan

  defp steps({:ok, {steps, _record}}), do: steps
  defp steps({:error, _error}), do: []

  # The number of finished steps up to the last one that a plan would begin by running again.
  defp repeated(runner, outcome),
    do: runner.finished |> Finished.steps() |> follow(steps(outcome)) |> elem(0)

  defp within?(steps, plan), do: elem(follow(plan, steps), 1) == []

  # Finds steps in a plan, in order. Gives how far into it that leads, and those that were not found.
  defp follow(plan, steps) do
    for {step, place} <- Enum.with_index(plan, 1), reduce: {0, steps} do
      {_reached, [^step | rest]} -> {place, rest}
      unchanged -> unchanged
    end
  end
end
