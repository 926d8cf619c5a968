defmodule Taskweft.RunningPropertiesTest do
  use Taskweft.Test.Case, async: true

  alias Taskweft.Test.PlainRunner

  @cases String.to_integer(System.get_env("RUNNING_CASES", "300"))
  @sensors ~w(s t)
  @own ~w(x y)
  @actions ~w(a b c d)

  defmodule Watched do
    @moduledoc false
    def begin(args, {test, name}),
      do: send(test, {:begin, [name | args]}) && {:ok, {test, [name | args]}}

    def tick(_state), do: :running
    def abort({test, call}), do: send(test, {:abort, call})
  end

  defp some(counts, make), do: for(_ <- 1..Enum.random(counts)//1, do: make.())

  defp pairs(counts, keys),
    do: Enum.uniq_by(some(counts, fn -> {Enum.random(keys), Enum.random(0..1)} end), &elem(&1, 0))

  defp checks(pairs), do: for({key, value} <- pairs, do: need("/#{key}", value))

  defp effects(pairs, phase),
    do: for({key, value} <- pairs, do: Map.put(set("/#{key}", value), :phase, phase))

  defp options, do: [operators: Map.new(@actions, &{&1, {Watched, {self(), &1}}})]
  defp blackboard(runner), do: Map.new(@sensors ++ @own, &{&1, Runner.get(runner, "/#{&1}")})

  defp saved(runner, domain),
    do: runner |> Runner.dump() |> Runner.load(domain, options()) |> elem(1)

  defp callee(below),
    do:
      Enum.random(@actions ++ for(number <- 0..(below - 1)//1, _twice <- 1..2, do: "m#{number}"))

  describe "beside the plain model" do
    # A step's checks, and the last alternative's, are of sensors alone. So no finished step is needed again.
    defp sequential do
      way = fn below, keys ->
        {pairs(0..2, keys), pairs(Enum.random([0..0, 0..1]), @sensors),
         some(0..3, fn -> callee(below) end)}
      end

      last = &{[], [], some(0..3, fn -> callee(&1) end)}

      %{
        actions:
          Map.new(
            @actions,
            &{&1, {pairs(Enum.random([0..0, 0..1]), @sensors), pairs(0..2, @own)}}
          ),
        methods:
          Map.new(
            0..3,
            &{"m#{&1}", some(1..2, fn -> way.(&1, @sensors ++ @own) end) ++ [last.(&1)]}
          )
      }
    end

    defp document(plain, state) do
      way = fn {{own, whiles, subtasks}, way} ->
        %{
          check: checks(own),
          while: checks(whiles),
          subtasks: Enum.with_index(subtasks, &[&1, "{p}/#{way}.#{&2}"])
        }
      end

      %{
        variables: vars(state),
        actions:
          Map.new(plain.actions, fn {name, {own, writes}} ->
            {name, %{params: [:p], body: checks(own) ++ effects(writes, :on_success)}}
          end),
        methods:
          Map.new(plain.methods, fn {name, ways} ->
            {name, method([:p], Enum.map(Enum.with_index(ways), way))}
          end),
        tasks: [~w(m3 0), ~w(m2 1)]
      }
    end

    test "a runner has the same steps left after any news, failure, reload or save" do
      turns =
        for seed <- 1..@cases do
          :rand.seed(:exsss, seed)
          {plain, state} = {sequential(), Map.new(@sensors ++ @own, &{&1, Enum.random(0..1)})}
          domain = Taskweft.compile!(document(plain, state))

          compare(
            Runner.new(domain, options()),
            PlainRunner.new(plain, ~w(m3 m2), state),
            domain,
            [seed]
          )
        end

      assert Enum.sum(turns) > 4 * @cases
    end

    defp compare(runner, model, domain, log) do
      runner = Runner.tick(runner, budget: 1_000_000)

      model =
        for {:begin, call} <- received(),
            reduce: model,
            do: (model -> PlainRunner.start(model, call))

      expected = PlainRunner.steps(model)

      assert {log, if(Runner.status(runner) != :waiting, do: Runner.steps(runner))} ==
               {log, expected}

      assert {log, blackboard(runner)} == {log, model.state}

      if expected in [nil, []] or length(log) > 40 do
        length(log)
      else
        key = Enum.random(@sensors)
        news = %{key => 1 - model.state[key]}

        turn =
          Enum.random([:news, :news, :news, :finish, :finish, :finish, :fail, :reload, :save])

        {runner, model} =
          case turn do
            # A write that nothing reads is no news.
            :news ->
              {Runner.merge(runner, news),
               if(reads?(model.domain, key),
                 do: PlainRunner.hear(model, news),
                 else: update_in(model.state, &Map.merge(&1, news))
               )}

            :reload ->
              {Runner.reload(runner, domain), PlainRunner.reload(model)}

            :save ->
              {saved(runner, domain), PlainRunner.load(model)}

            _ when model.running == nil ->
              {runner, model}

            :finish ->
              {Runner.complete(runner, :ok), PlainRunner.finish(model, model.running)}

            :fail ->
              {Runner.complete(runner, {:error, :broken}), PlainRunner.fail(model)}
          end

        compare(runner, model, domain, log ++ [turn])
      end
    end

    defp reads?(plain, key) do
      guards =
        for({_name, {own, _effects}} <- plain.actions, do: own) ++
          for({_name, ways} <- plain.methods, {own, whiles, _subtasks} <- ways, do: own ++ whiles)

      List.keymember?(Enum.concat(guards), key, 0)
    end
  end

  describe "with branches, resources, goals and deferred tasks" do
    defp rich do
      action = fn ->
        %{
          checks: pairs(Enum.random([0..0, 0..1]), @sensors ++ @own),
          start: pairs(Enum.random([0..0, 0..0, 0..1]), @own),
          success: pairs(0..1, @own),
          abort: pairs(Enum.random([0..0, 0..1]), @own),
          uses: Enum.take_random(~w(one two), Enum.random(0..2)),
          attempts: Enum.random(1..2)
        }
      end

      actions = Map.new(@actions, &{&1, action.()})

      task = fn below, path ->
        call = &[callee(below), "#{path}#{&1}"]

        Enum.random([
          call.(""),
          call.(""),
          %{defer: call.("")},
          %{parallel: Enum.map(~w(i j k), call)},
          %{parallel: Enum.map(~w(i j), call), interleave: true}
        ])
      end

      way = fn below, way ->
        %{
          check: checks(pairs(if(way == 2, do: 0..0, else: 0..1), @sensors ++ @own)),
          while: checks(pairs(Enum.random([0..0, 0..0, 0..1]), @sensors)),
          holds: if(below == 0 and :rand.uniform(4) == 1, do: [:two], else: []),
          subtasks: [
            [Enum.random(@actions), "{p}/#{way}.0"]
            | for(at <- 1..Enum.random(0..2)//1, do: task.(below, "{p}/#{way}.#{at}"))
          ]
        }
      end

      body =
        &(checks(&1.checks) ++
            effects(&1.start, :on_start) ++
            effects(&1.success, :on_success) ++ effects(&1.abort, :on_abort))

      reach = method([:value], [[[:put, "{value}"]]])

      document = %{
        variables: vars(Map.new(["goal" | @sensors ++ @own], &{&1, 0})),
        resources: %{two: 2},
        actions:
          actions
          |> Map.new(fn {name, own} ->
            {name, %{params: [:p], body: body.(own), resources: own.uses, attempts: own.attempts}}
          end)
          |> Map.put("put", %{params: [:value], body: [set("/goal", "{value}")]}),
        methods:
          Map.new(0..2, fn below ->
            {"m#{below}", method([:p], Enum.map(Enum.random(0..2)..2, &way.(below, &1)))}
          end)
          |> Map.put("goal", reach),
        tasks: [~w(m2 0), %{multigoal: %{goal: 1}}]
      }

      {actions, Taskweft.compile!(document)}
    end

    test "guards and capacities hold, each operator ends once, and nothing is repeated without cause" do
      ends =
        for seed <- 1..@cases do
          :rand.seed(:exsss, seed)
          {actions, domain} = rich()
          test = self()
          options = [notify: &send(test, &1)] ++ options()

          watch = %{
            seed: seed,
            actions: actions,
            state: Map.new(@sensors ++ @own, &{&1, 0}),
            running: [],
            begun: [],
            finished: [],
            ways: %{},
            disturbed: false,
            is_loaded: false
          }

          Enum.reduce_while(1..150, {Runner.new(domain, options), watch}, fn _turn,
                                                                             {runner, watch} ->
            turn(runner, watch, domain, options)
          end)
        end

      assert Enum.count(ends, &(&1 == :done)) > div(@cases, 3)
    end

    defp turn(runner, watch, domain, options) do
      [key] = Enum.take_random(@sensors ++ @sensors ++ @own, 1)
      value = Enum.random(0..1)

      {runner, watch} =
        case {:rand.uniform(20), watch.begun} do
          {1, _begun} ->
            {Runner.reload(runner, domain), watch}

          {2, _begun} ->
            {runner |> Runner.dump() |> Runner.load(domain, options) |> elem(1),
             %{watch | begun: [], is_loaded: true}}

          {3, _begun} ->
            {Runner.put(runner, "/goal", 0), watch}

          {roll, _begun} when roll < 7 ->
            {Runner.put(runner, "/#{key}", value),
             %{
               watch
               | state: %{watch.state | key => value},
                 disturbed: watch.disturbed or key in @own
             }}

          {_roll, []} ->
            {runner, watch}

          {roll, begun} ->
            with call <- Enum.random(begun),
                 do:
                   {Runner.complete(runner, call, if(roll < 9, do: {:error, :broken}, else: :ok)),
                    %{watch | begun: begun -- [call]}}
        end

      runner = Runner.tick(runner, budget: Enum.random([5, 2048, 2048]))
      watch = Enum.reduce(received(), watch, &see/2)

      assert {watch.seed, blackboard(runner), Enum.sort(watch.begun)} ==
               {watch.seed, watch.state, Enum.sort(watch.running)}

      if Runner.status(runner) == :done do
        assert {watch.seed, Runner.get(runner, "/goal"), watch.running} == {watch.seed, 1, []}
        {:halt, :done}
      else
        {:cont, {runner, %{note_ways(watch, Runner.steps(runner)) | is_loaded: false}}}
      end
    end

    defp see({_event, ["put", _value]}, watch), do: watch
    defp see({:begin, call}, watch), do: %{watch | begun: [call | watch.begun]}

    defp see({:abort, call}, watch) do
      assert {watch.seed, call in watch.begun} == {watch.seed, true}
      %{watch | begun: watch.begun -- [call]}
    end

    defp see({:step_started, [name, _path] = call}, watch) do
      if watch.is_loaded and call in watch.running do
        watch
      else
        %{checks: checks, start: start, success: success} = watch.actions[name]
        watch = note_ways(%{watch | running: [call | watch.running]}, [call])
        users = &Enum.count(watch.running, fn [name, _path] -> &1 in watch.actions[name].uses end)
        may_repeat = watch.disturbed and start ++ success != []

        assert {watch.seed, call, PlainRunner.holds?(checks, watch.state), users.("one") <= 1,
                users.("two") <= 2, call not in watch.finished or may_repeat} ==
                 {watch.seed, call, true, true, true, true}

        %{watch | state: Enum.into(start, watch.state)}
      end
    end

    defp see({:step_finished, call}, watch),
      do: %{stop(watch, call, :success) | finished: [call | watch.finished]}

    defp see({:step_aborted, call}, watch), do: %{stop(watch, call, :abort) | disturbed: true}

    defp see({:step_failed, call, :broken}, watch),
      do: %{stop(watch, call, :abort) | disturbed: true}

    defp see({:plan_failed, _trigger, error}, watch),
      do: assert({watch.seed, error.reason} == {watch.seed, :no_plan}) && watch

    defp see(_other, watch), do: watch

    defp stop(watch, [name, _path] = call, phase) do
      assert {watch.seed, call in watch.running} == {watch.seed, true}

      %{
        watch
        | running: watch.running -- [call],
          state: Enum.into(watch.actions[name][phase], watch.state)
      }
    end

    # A task that has gone over to another alternative brings its own steps if it comes back.
    defp note_ways(watch, calls) do
      for [_name, path] when is_binary(path) <- calls,
          [task, way] <- Regex.scan(~r/^(.*)\/(\d)\.0$/, path, capture: :all_but_first),
          reduce: watch do
        %{ways: %{^task => ^way}} = watch ->
          watch

        watch ->
          {left, finished} =
            Enum.split_with(watch.finished, fn [_name, path] ->
              String.starts_with?(path, task <> "/")
            end)

          %{
            watch
            | ways: Map.put(watch.ways, task, way),
              finished: finished,
              disturbed: watch.disturbed or left != []
          }
      end
    end
  end
end
