defmodule Taskweft.ResumingTest do
  use Taskweft.Test.Case, async: true

  @actions %{
    pack: %{body: [set("/packed", true)]},
    note: %{},
    charge: %{body: [add("/paid", 10)]},
    ship: %{body: [need("/road", true)]},
    fly: %{},
    walk: %{params: [:to], body: [set("/at", "{to}")]},
    arrest: %{}
  }

  # The `slow` steps run until they are completed. Gives the steps that began in each turn.
  defp run(document, slow, turns, budget) do
    test = self()

    variables =
      vars(packed: false, paid: 0, road: true, plane: false, at: "home", thief: false, rain: 0)

    domain = Taskweft.compile!([%{variables: variables, actions: @actions}, document])

    operators =
      Map.new(slow, fn [action | _] ->
        {action, fn args -> if [action | args] in slow, do: :running, else: :ok end}
      end)

    notify = &with({:step_started, step} <- &1, do: send(test, Enum.join(step, " ")))

    [(& &1) | turns]
    |> Enum.map_reduce(Runner.new(domain, operators: operators, notify: notify), fn turn,
                                                                                    runner ->
      runner =
        Enum.reduce(1..60, turn.(runner), fn _, runner -> Runner.tick(runner, budget: budget) end)

      {Enum.join(received(), ", "), runner}
    end)
    |> elem(0)
  end

  defp run(document, slow, turns) do
    whole = run(document, slow, turns, 2048)
    assert run(document, slow, turns, 2) == whole
    whole
  end

  defp tell(news), do: &Runner.merge(&1, Map.new(news))
  defp fail, do: &Runner.complete(&1, {:error, :strike})
  defp finish, do: &Runner.complete(&1, :ok)

  defp order(when_packed, last) do
    methods = %{
      prepare: method([%{check: [need("/packed", true)], subtasks: when_packed}, [[:pack]]]),
      send: method([%{check: [need("/plane", true)], subtasks: [[:fly]]}, [[:ship]]]),
      guard:
        method([
          %{check: [need("/at", "gate"), need("/thief", true)], subtasks: [[:arrest]]},
          [[:walk, :gate], [:walk, :tower]]
        ])
    }

    %{methods: methods, tasks: [[:prepare], [:charge], last]}
  end

  test "a way that is better only because a step is done does not preempt, or run the others again" do
    for when_packed <- [[], [[:note]]] do
      assert run(order(when_packed, [:send]), [["ship"]], [
               tell(rain: 1),
               fail(),
               &(&1 |> fail().() |> tell(rain: 2).()),
               tell(plane: true)
             ]) == ["pack, charge, ship", "", "ship", "ship", "fly"]
    end

    assert run(order([], [:send]), [["ship"]], [&Runner.replan/1]) == ["pack, charge, ship", ""]
    assert run(order([], [:send]), [["charge"]], [tell(rain: 1)]) == ["pack, charge", ""]
  end

  test "news that counts only with what a finished step wrote preempts, and earlier tasks stay done" do
    for turn <- [tell(thief: true), &(&1 |> fail().() |> tell(thief: true).())] do
      assert run(order([], [:guard]), [~w(walk tower)], [turn]) ==
               ["pack, charge, walk gate, walk tower", "arrest"]
    end
  end

  test "a request takes a way that the runner's own steps have opened" do
    assert run(order([], [:guard]), [~w(walk gate), ~w(walk tower)], [
             tell(thief: true),
             finish(),
             &Runner.replan/1
           ]) == ["pack, charge, walk gate", "", "walk tower", "arrest"]
  end

  test "a step whose conditions the world has broken is waited for, with the finished ones kept" do
    document = update_in(order([], [:note]).tasks, &(&1 ++ [[:ship]]))

    assert run(document, [["note"]], [tell(road: false), finish(), tell(road: true)]) ==
             ["pack, charge, note", "", "", "ship"]
  end

  test "a failed step is tried again though a finished one has taken its key out of the loop" do
    loop = %{
      for_each: %{name: :box, in: "/due"},
      check: [need("/due/{box}", true)],
      subtasks: [[:take, "{box}"], [:post, "{box}"]]
    }

    document = %{
      variables: vars(due: %{a: true, b: true}),
      actions: %{
        take: %{params: [:box], body: [set("/due/{box}", false)]},
        post: %{params: [:box]}
      },
      tasks: [loop]
    }

    assert run(document, [~w(post a)], [fail(), finish()]) ==
             ["take a, post a", "post a", "take b, post b"]
  end

  test "a finished step is not run again with the arguments that its own effect gives" do
    document = %{
      actions: %{bill: %{params: [:sum], body: [add("/paid", 1)]}},
      methods: %{sell: method([[[:bill, "{paid}"], [:ship]]])},
      tasks: [[:sell]]
    }

    assert run(document, [["ship"]], [fail(), &(&1 |> fail().() |> tell(rain: 1).())]) ==
             ["bill 0, ship", "ship", "ship"]
  end

  test "what a failed step wrote as it began can lead to another way" do
    ways = [
      %{check: [need("/at", "gate"), need("/rain", 2, :ge)], subtasks: [[:fly]]},
      [[:walk, :gate], [:knock]]
    ]

    document = %{
      actions: %{knock: %{body: [Map.put(add("/rain", 1), :phase, "on_start")]}},
      methods: %{enter: method(ways)},
      tasks: [[:charge], [:enter]]
    }

    assert run(document, [["knock"]], [fail(), fail()]) == [
             "charge, walk gate, knock",
             "knock",
             "fly"
           ]
  end

  test "a step whose expected effect never came is run again, whatever else is written" do
    hope = %{body: [add("/paid", 1), Map.put(set("/road", true), :phase, "plan_only")]}
    document = %{variables: vars(road: false), actions: %{hope: hope}, tasks: [[:hope], [:ship]]}

    assert run(document, [["hope"]], [&(&1 |> tell(rain: 1).() |> finish().()), finish()]) ==
             ["hope", "hope", "hope"]
  end

  test "whatever the domain, failures and writes that nothing reads leave the steps that are done as planned" do
    planned =
      for seed <- 1..400,
          :rand.seed(:exsss, seed),
          domain = Taskweft.compile!(random_document()),
          {:ok, %{steps: [_, _ | _] = steps}} <- [Taskweft.solve(domain)] do
        test = self()
        notify = &with({:step_finished, step} <- &1, do: send(test, step))
        operators = Map.new(0..3, &{"a#{&1}", fn _args -> :running end})

        Runner.new(domain, operators: operators, notify: notify)
        |> Stream.iterate(fn runner ->
          turn = Enum.random([finish(), finish(), fail(), tell(rain: :rand.uniform(9))])
          runner |> turn.() |> Runner.tick(budget: Enum.random([3, 2048]))
        end)
        |> Stream.take(5000)
        |> Enum.find(&(Runner.status(&1) == :done))

        assert {seed, received()} == {seed, steps}
      end

    assert length(planned) > 100
  end

  # Each method calls only those before it, so every search ends.
  defp random_document do
    some = fn counts, make -> for _ <- 1..Enum.random(counts)//1, do: make.() end
    key = fn -> "/v/#{Enum.random(~w(x y z))}" end
    check = fn -> need(key.(), Enum.random(0..2), Enum.random([:eq, :ge, :lt])) end
    effect = fn -> Enum.random([set(key.(), Enum.random(0..2)), add(key.(), 1)]) end

    task = fn below ->
      Enum.random([
        ["a#{Enum.random(0..3)}", get(key.())] | for(m <- 0..(below - 1)//1, do: ["m#{m}"])
      ])
    end

    loop = fn below ->
      %{
        for_each: %{name: :k, in: "/v"},
        check: [need("/v/{k}", 1, :lt)],
        subtasks: [task.(below)]
      }
    end

    way = fn below ->
      subtasks = some.(0..3, fn -> Enum.random([task, task, task, loop]).(below) end)
      %{check: some.(0..1, check), subtasks: subtasks}
    end

    %{
      variables: vars(v: %{x: 0, y: 0, z: 1}, rain: 0),
      actions:
        Map.new(
          0..3,
          &{"a#{&1}", %{params: [:n], body: some.(0..1, check) ++ some.(0..2, effect)}}
        ),
      methods: Map.new(0..3, &{"m#{&1}", method(some.(1..3, fn -> way.(&1) end))}),
      tasks: [["m3"], ["m2"]]
    }
  end
end
