defmodule Taskweft.Runner.Saving do
  @moduledoc false
  # Turns a runner into its saved form, and back.

  import Taskweft.Runner.State, only: [step: 1]

  alias Taskweft.{Domain, Error, NIF, Problem}
  alias Taskweft.Runner.{Board, Planning, Saved, Setup, State, Steps}

  @spec dump(State.t()) :: String.t()
  def dump(runner),
    do:
      Error.unwrap!(
        Saved.write(%{whole(runner) | board: texts(Board.portable(runner))}, runner.setup.limits)
      )

  @doc "Its blackboard is only what differs from its own domain's."
  @spec whole(State.t()) :: Saved.t()
  def whole(%{setup: setup, plan: plan} = runner) do
    problem = Problem.to_fields(setup.problem)

    Map.merge(changing(runner), %{
      domain: Domain.digest(setup.domain),
      job: setup.job,
      continuous: !!setup.continuous,
      tasks: problem[:tasks] && Error.unwrap!(Saved.json(problem[:tasks], setup.limits)),
      minimize: problem[:minimize],
      seed: Problem.signed(setup.seed),
      fast: problem[:fast],
      origin: problem[:origin],
      reference_date: problem[:reference_date],
      stats: runner.stats,
      plan:
        plan && [IO.iodata_to_binary(plan.course), plan.dropped, plan.first_number, plan.is_timed],
      past: rows(runner.past),
      board: texts(Board.writes(runner.board)),
      finished: rows(runner.finished),
      running: rows(State.running(runner))
    })
  end

  @doc "What has happened since `old`: `:nothing`, `:too_much` to say by itself, or a record."
  @spec since(State.t(), State.t()) :: :nothing | :too_much | Saved.t()
  def since(runner, old) do
    added = length(runner.board.settled) - length(old.board.settled)
    {settled, earlier} = Enum.split(runner.board.settled, max(added, 0))
    kept = [:plan, :board, :running, :status, :failed, :retries]

    cond do
      runner.plan != old.plan or runner.setup !== old.setup or earlier != old.board.settled or
          runner.draws != old.draws ->
        :too_much

      runner.stats.steps == old.stats.steps and Map.take(runner, kept) === Map.take(old, kept) ->
        :nothing

      true ->
        started =
          for {id, {step, _since} = entry} <- runner.running, old.running[id] !== entry, do: step

        Map.merge(changing(runner), %{
          more: true,
          board: texts(Enum.reverse([runner.board.recent | settled])),
          finished: rows(Enum.take(runner.finished, runner.stats.steps - old.stats.steps)),
          running: rows(started),
          stopped: for({id, entry} <- old.running, runner.running[id] !== entry, do: id)
        })
    end
  end

  @doc "A record that changes nothing."
  @spec unchanged(State.t()) :: Saved.t()
  def unchanged(runner),
    do:
      Map.merge(changing(runner), %{
        more: true,
        board: texts([runner.board.recent]),
        finished: [],
        running: []
      })

  defp changing(runner) do
    runner = Steps.drop_search(runner)
    {status, failure} = with status when is_atom(status) <- runner.status, do: {status, nil}

    %{
      status: status,
      failure: failure && failure.message,
      wanted: runner.wanted,
      interrupted: runner.stopped,
      clock: [runner.now, runner.epoch],
      counters: [runner.revision, runner.serial, runner.draws, runner.setbacks],
      retries:
        for({call, waits} <- runner.retries, wait <- waits, do: [call | Tuple.to_list(wait)]),
      hopes: for({call, {time, runs}} <- runner.hopes, do: [call, time, runs]),
      failed: for({call, reason} <- runner.failed, do: [call, describe(reason)]),
      news: for({key, {turn, reversal}} <- runner.news, do: [key, turn | texts([reversal])])
    }
  end

  @doc "Why a step failed, as text."
  @spec describe(term()) :: String.t()
  def describe({:described, text}), do: text
  def describe(%Error{message: message}), do: message

  def describe({:crashed, {%{__exception__: true} = exception, _stack}}),
    do: "#{inspect(exception.__struct__)}: #{Exception.message(exception)}"

  def describe(reason), do: inspect(reason, limit: 20, printable_limit: 500)

  defp texts(list), do: Enum.map(list, &IO.iodata_to_binary/1)

  defp rows(steps) do
    for step <- steps do
      [:step | fields] = Tuple.to_list(step)
      {plain, json} = Enum.split(fields, -2)
      plain ++ texts(json)
    end
  end

  defp steps(rows), do: for(row <- rows, do: List.to_tuple([:step | row]))

  @spec restore(Saved.t(), Setup.t()) :: {:ok, State.t()} | {:error, Error.t()}
  def restore(%{more: true}, _setup),
    do: Error.result(:invalid_argument, "this is one record of a journal, and no whole runner")

  def restore(saved, setup) do
    runner = resume(saved, Setup.with_problem(%{setup | job: saved.job}, problem(saved)))
    is_edited = saved.domain != Domain.digest(setup.domain)

    # What a step bound as it began may mean something else under an edited domain, so it begins afresh.
    {unbegun, running} =
      if is_edited, do: {steps(saved.running), []}, else: {[], steps(saved.running)}

    runner = %{
      runner
      | running: Map.new(running, fn step(id: id) = step -> {id, {step, nil}} end),
        polls: Enum.sort(for(step(id: id) <- running, do: {id, :unbegun}), :desc),
        retries:
          Enum.reduce(unbegun, runner.retries, fn step(call: call, id: id, attempt: attempt),
                                                  retries ->
            Map.update(retries, call, [{0, id, attempt}], &[{0, id, attempt} | &1])
          end),
        stopped:
          :ordsets.union(runner.stopped, Enum.sort(for step(place: place) <- unbegun, do: place)),
        failed: if(is_edited, do: %{}, else: runner.failed)
    }

    with {:ok, _tasks} <- NIF.call({:from_json, saved.tasks || "[]"}, setup.limits),
         {:ok, plan} <- plan(saved.plan, setup.limits),
         {:ok, restored, nil} <-
           Board.change(%{runner | plan: plan}, [:restore], [
             saved.board,
             for(step(begun: begun) <- unbegun, do: begun)
           ]),
         :ok <- Planning.verify(restored),
         do: {:ok, %{restored | revision: runner.revision}}
  end

  defp resume(
         %{clock: [now, epoch], counters: [revision, serial, draws, setbacks]} = saved,
         setup
       ) do
    # `Saved` lets only its own few words through. A new VM may not have them as atoms yet.
    status =
      with :failed <- String.to_atom(saved.status),
           do: {:failed, %Error{reason: :failed, message: saved.failure || ""}}

    runner = %State{
      setup: setup,
      board: %Board{},
      status: status,
      wanted: Enum.map(saved.wanted, &String.to_atom/1),
      wake: now,
      now: now,
      epoch: min(epoch, now),
      revision: revision,
      serial: serial,
      draws: draws,
      setbacks: setbacks,
      finished: steps(saved.finished),
      past: steps(saved.past),
      stopped: Enum.sort(saved.interrupted),
      retries: Enum.group_by(saved.retries, &hd/1, &List.to_tuple(tl(&1))),
      hopes: Map.new(saved.hopes, fn [call, time, runs] -> {call, {time, runs}} end),
      failed: Map.new(saved.failed, fn [call, text] -> {call, {:described, text}} end),
      news: Map.new(saved.news, fn [key, turn, reversal] -> {key, {turn, reversal}} end)
    }

    runner = %{
      runner
      | stats: Map.new(runner.stats, fn {name, 0} -> {name, saved.stats["#{name}"] || 0} end)
    }

    if status in [:planning, :running, :waiting], do: State.want(runner, :reloaded), else: runner
  end

  defp problem(saved) do
    options = Map.to_list(Map.take(saved, [:minimize, :seed, :fast, :origin, :reference_date]))
    Problem.new([tasks: saved.tasks && {:taskweft_json, saved.tasks}] ++ options, [])
  end

  defp plan(nil, _limits), do: {:ok, nil}

  defp plan([course, dropped, first_number, is_timed], limits) do
    with {:ok, steps} <- NIF.call({:planned_steps, course}, limits) do
      plan = %{course: course, dropped: dropped, first_number: first_number, is_timed: is_timed}

      {:ok,
       Map.merge(plan, %{
         steps: List.to_tuple(steps),
         is_sketch: false,
         is_partial: false,
         doubts_goals: false
       })}
    end
  end
end
