defmodule Taskweft.RulesTest do
  use Taskweft.Test.Case, async: true

  import Taskweft.Test.Play

  defp phase(effect, phase), do: Map.put(effect, :phase, phase)
  defp is(name), do: need("/#{name}", true)
  defp way(checks, subtasks), do: %{check: checks, subtasks: subtasks}

  defp world(methods, tasks, actions \\ %{}) do
    own = %{
      walk: %{params: [:to], body: [set("/at", "{to}")]},
      pay: %{body: [add("/gold", -10)]},
      pack: %{body: [set("/packed", true)]},
      dig: %{body: [need("/at", "mine")]},
      ship: %{body: [is(:road)]}
    }

    %{
      variables:
        vars(at: "home", gold: 100, wood: 0, packed: false, road: true, alarm: false, rain: false),
      actions: idle(~w(wait hide note card fly)a) |> Map.merge(own) |> Map.merge(actions),
      methods:
        Map.put(methods, :go, method([:to], [way([need("/at", "{to}")], []), [[:walk, "{to}"]]])),
      tasks: tasks
    }
  end

  describe "history" do
    test "a finished task keeps its choice, whatever the news" do
      ways = %{buy: method([way([need("/gold", 100, :ge)], [[:pay]]), [[:card]]])}

      assert play(world(ways, [[:buy], [:go, :home], [:wait], [:note]]), ["wait"], [
               %{gold: 5, at: "away"},
               :finish
             ]) == ["pay, wait", "", "note"]

      assert play(world(%{}, [[:go, :home], [:wait]]), ["wait"], [%{at: "away"}, :fail]) == [
               "wait",
               "",
               "wait"
             ]
    end

    test "only the steps that bring a lost effect about run again, and only if it is still lost" do
      scene = world(%{}, [[:walk, :mine], [:pay], [:wait], [:dig]])

      assert play(scene, ["wait"], [%{at: "ditch", gold: 7}, :finish]) == [
               "walk mine, pay, wait",
               "",
               "walk mine, dig"
             ]

      assert play(scene, ["wait"], [%{at: "ditch"}, %{at: "mine"}, :finish]) == [
               "walk mine, pay, wait",
               "",
               "",
               "dig"
             ]
    end

    test "so do the steps that those need" do
      actions = %{
        chop: %{body: [need("/at", "wood"), add("/wood", 1)]},
        build: %{body: [need("/at", "yard"), need("/wood", 2, :ge)]}
      }

      scene =
        world(
          %{},
          [[:walk, :wood], [:chop], [:pay], [:chop], [:walk, :yard], [:wait], [:build]],
          actions
        )

      assert [_start, "", "walk wood, chop, walk yard, build"] =
               play(scene, ["wait"], [%{wood: 1}, :finish])

      assert [_start, "", "walk wood, chop, chop, walk yard, build"] =
               play(scene, ["wait"], [%{wood: 0}, :finish])
    end

    test "a task that had nothing to do, or whose steps cannot run from here, is planned again" do
      scene = world(%{}, [[:go, :mine], [:pay], [:wait], [:dig]])

      assert play(scene, ["wait"], [%{at: "ditch"}, :finish], state: %{at: "mine"}) == [
               "pay, wait",
               "",
               "walk mine, dig"
             ]

      drive = %{drive: %{params: [:from, :to], body: [need("/at", "{from}"), set("/at", "{to}")]}}

      scene =
        world(
          %{reach: method([:to], [[[:drive, "{at}", "{to}"]]])},
          [[:reach, :mine], [:pay], [:wait], [:dig]],
          drive
        )

      assert play(scene, ["wait"], [%{at: "ditch"}, :finish]) == [
               "drive home mine, pay, wait",
               "",
               "drive ditch mine, dig"
             ]
    end

    test "a lost effect that a method's check needs is brought about too" do
      scene =
        world(%{work: method([way([need("/at", "mine")], [[:note]])])}, [
          [:walk, :mine],
          [:pay],
          [:wait],
          [:work]
        ])

      assert [_start, "", "walk mine, note"] = play(scene, ["wait"], [%{at: "ditch"}, :finish])
    end

    test "another alternative counts the calls that it begins with, and brings its other steps" do
      for {better, began} <- [
            {[[:pay], [:walk, :mine], [:wait], [:hide]], ["", "hide"]},
            {[[:pay], [:hide]], ["-wait, hide", ""]},
            {[[:hide], [:pay]], ["-wait, hide, pay", ""]},
            {[[:walk, :mine], [:hide]], ["-wait, walk mine, hide", ""]},
            {[[:pay], [:go, :mine], [:wait], [:hide]], ["", "hide"]}
          ] do
        day = method([way([is(:alarm)], better), [[:pay], [:walk, :mine], [:wait], [:note]]])

        assert play(world(%{day: day}, [[:day]]), ["wait"], [%{alarm: true}, :finish]) == [
                 "pay, walk mine, wait" | began
               ]
      end
    end

    test "a task that has arrived stands for its old steps, and a counted step runs again only if it must" do
      day = &method([way([is(:alarm)], &1), [[:go, :mine], [:pay], [:walk, :gate], [:wait]]])

      assert [_, "-wait, walk mine, dig"] =
               play(world(%{day: day.([[:walk, :mine], [:pay], [:dig]])}, [[:day]]), ["wait"], [
                 %{alarm: true}
               ])

      assert [_, "-wait, hide"] =
               play(world(%{day: day.([[:go, :gate], [:pay], [:hide]])}, [[:day]]), ["wait"], [
                 %{alarm: true}
               ])
    end

    test "steps that are more of the same kind are not taken for the finished ones" do
      stock = method([way([need("/wood", 3, :ge)], []), [[:chop], [:stock]]])
      scene = world(%{stock: stock}, [[:stock], [:note]], %{chop: %{body: [add("/wood", 1)]}})

      assert play(scene, ["chop"], [:finish, %{at: "x"}, :fail, :finish, %{at: "y"}, :finish]) ==
               ["chop", "chop", "", "chop", "chop", "", "note"]
    end

    test "a reload plans only what is new, and so does one of a runner that is done" do
      edit =
        &fn runner ->
          Runner.reload(runner, Taskweft.compile!(world(%{day: method([&1])}, [[:day]])))
        end

      scene = world(%{day: method([[[:pay], [:wait]]])}, [[:day]])

      assert play(scene, ["wait"], [edit.([[:pay], [:wait]]), :finish, edit.([[:pay], [:wait]])]) ==
               ["pay, wait", "-wait, wait", "", ""]

      assert play(scene, ["wait"], [edit.([[:pack], [:pay], [:note]])]) == [
               "pay, wait",
               "-wait, pack, note"
             ]
    end
  end

  describe "news" do
    test "a way that only the runner's own steps have opened is no news, though a request takes it" do
      day =
        method([way([is(:packed)], [[:fly]]), way([is(:alarm)], [[:hide]]), [[:pack], [:wait]]])

      scene = world(%{day: day}, [[:day]])

      assert play(scene, ["wait"], [%{at: "x"}, &Runner.replan/1]) == [
               "pack, wait",
               "",
               "-wait, fly"
             ]

      assert play(scene, ["wait"], [%{alarm: true}]) == ["pack, wait", "-wait, hide"]
    end

    test "news preempts where it counts only with what a step wrote, or undoes what a step will write" do
      day =
        method([
          way([is(:packed), is(:alarm)], [[:fly]]),
          way([need("/gold", 5, :lt)], [[:hide]]),
          [[:pack], [:earn]]
        ])

      scene = world(%{day: day}, [[:day]], %{earn: %{body: [set("/gold", 500)]}})
      assert play(scene, ["earn"], [%{alarm: true}]) == ["pack, earn", "-earn, fly"]
      assert play(scene, ["earn"], [%{gold: 0}]) == ["pack, earn", "-earn, hide"]
    end

    test "a sensor that confirms a planned effect does not cut its task short" do
      ride = %{ride: %{body: [phase(set("/at", "park"), :plan_only)]}}

      scene =
        world(
          %{trip: method([way([need("/at", "park")], []), [[:ride], [:wait], [:pay]]])},
          [[:trip]],
          ride
        )

      assert play(scene, ["wait"], [%{at: "park"}, :finish]) == ["ride, wait", "", "pay"]
    end

    test "a task that has not begun is entered only if its check still holds" do
      scene = world(%{send: method([way([is(:road)], [[:note]]), [[:fly]]])}, [[:wait], [:send]])
      assert play(scene, ["wait"], [%{road: false}, :finish]) == ["wait", "", "fly"]
    end

    test "an equal plan does not replace one that still works" do
      pick = %{
        bind: [%{name: :k, each: "/open"}],
        check: [need("/open/{k}", true)],
        subtasks: [[:walk, "{k}"]]
      }

      scene = [
        world(%{pick: method([pick])}, [[:wait], [:pick]]),
        %{variables: vars(open: %{a: false, b: true})}
      ]

      assert play(scene, ["wait"], [%{open: %{a: true}}, :finish]) == ["wait", "", "walk b"]

      assert play(scene, ["wait"], [%{open: %{a: true, b: false}}, :finish]) == [
               "wait",
               "",
               "walk a"
             ]
    end

    test "with no plan left, nothing runs until the world allows one" do
      scene = world(%{}, [[:pay], [:wait], [:ship]])

      assert play(scene, ["wait"], [%{road: false}, %{road: true}, :finish]) == [
               "pay, wait",
               "-wait",
               "wait",
               "ship"
             ]
    end

    test "a goal that comes to hold is dropped, and one that is undone is pursued again" do
      at = method([:place], [[[:walk, "{place}"], [:wait]]])
      scene = world(%{at: at}, [%{multigoal: %{at: "mine"}}, [:note]])
      assert play(scene, ["walk mine"], [%{at: "mine"}]) == ["walk mine", "-walk mine, note"]

      assert play(scene, ["wait"], [%{at: "ditch"}, :finish, :finish]) == [
               "walk mine, wait",
               "",
               "walk mine, wait",
               "note"
             ]
    end

    test "with minimize, only a cheaper plan preempts" do
      actions = %{fly: %{cost: get("/gold")}, wait: %{cost: 1}, card: %{cost: 50}}
      scene = world(%{day: method([[[:fly]], [[:wait], [:card]]])}, [[:day]], actions)

      assert play(scene, ["wait"], [%{gold: 60}, %{gold: 50}, %{gold: 49}], minimize: :cost) == [
               "wait",
               "",
               "",
               "-wait, fly"
             ]
    end
  end

  describe "while" do
    test "a check is not tested again, and a while is" do
      for {key, began} <- [check: "", while: "-wait, hide"] do
        day = method([%{key => [is(:road)], subtasks: [[:pay], [:wait]]}, [[:hide]]])

        assert play(world(%{day: day}, [[:day]]), ["wait"], [%{road: false}]) == [
                 "pay, wait",
                 began
               ]

        guarded = %{wait: %{if(key == :check, do: :body, else: key) => [is(:road)]}}

        assert play(world(%{day: method([[[:wait]], [[:hide]]])}, [[:day]], guarded), ["wait"], [
                 %{road: false}
               ]) == ["wait", began]
      end
    end

    test "it sees the names that its alternative has bound, which may bind others" do
      hunt = %{
        bind: [%{name: :k, each: "/open"}],
        while: [need("/open/{k}", true)],
        subtasks: [[:pay], [:walk, "{k}"]]
      }

      scene = [
        world(%{hunt: method([hunt])}, [[:hunt]]),
        %{variables: vars(open: %{a: false, b: true})}
      ]

      assert play(scene, ["walk a", "walk b"], [%{open: %{a: true}}, %{open: %{b: false}}]) == [
               "pay, walk b",
               "",
               "-walk b, walk a"
             ]
    end

    test "what an aborted step writes is there for the next plan" do
      actions = %{
        wait: %{
          while: [is(:road)],
          body: [phase(set("/packed", true), :on_start), phase(set("/packed", false), :on_abort)]
        },
        hide: %{body: [need("/packed", false)]}
      }

      assert play(
               world(%{day: method([[[:wait]], [[:hide]], [[:fly]]])}, [[:day]], actions),
               ["wait"],
               [%{road: false}]
             ) == ["wait", "-wait, hide"]
    end

    test "a better way that the abort would spoil does not preempt" do
      actions = %{wait: %{body: [phase(set("/road", false), :on_abort)]}}
      day = method([way([is(:alarm)], [[:ship]]), [[:pay], [:wait]]])

      assert play(world(%{day: day}, [[:day]], actions), ["wait"], [%{alarm: true}]) == [
               "pay, wait",
               ""
             ]
    end

    test "the sentry does not shoot a wolf that has left" do
      sentry = File.read!(example("domains/sentry"))

      began =
        play(sentry, ["walk armoury", "walk gate"], [%{intruder: nil}],
          state: %{intruder: "wolf", arrows: 0}
        )

      assert began == ["walk armoury", "-walk armoury, walk gate"]
    end
  end

  describe "failure" do
    test "a call has its attempts, is then banned, and stays so" do
      scene =
        world(%{day: method([[[:pay], [:fly]], [[:pay], [:wait]]])}, [[:day]], %{
          fly: %{attempts: 2}
        })

      assert play(scene, ["fly", "wait"], [:fail, :fail, &Runner.replan/1, :fail]) == [
               "pay, fly",
               "fly",
               "wait",
               "",
               "wait"
             ]
    end

    test "a call with no repair gives way once news brings one" do
      scene = world(%{day: method([[[:fly]], way([is(:alarm)], [[:hide]])])}, [[:pay], [:day]])

      fail_and_hear =
        &(&1 |> Runner.complete({:error, :fog}) |> Runner.tick() |> Runner.put("/alarm", true))

      assert play(scene, ["fly"], [fail_and_hear]) == ["pay, fly", "hide"]
    end

    test "what a failed operator writes is news" do
      scene =
        world(%{day: method([way([is(:alarm)], [[:hide]]), [[:fly]]])}, [[:day]], %{
          fly: %{attempts: 9}
        })

      assert play(scene, ["fly"], [{"fly", {:error, :shot_at, %{alarm: true}}}]) == [
               "fly",
               "hide"
             ]
    end

    test "a step whose planned effect never comes is run once more, and then counts as failed" do
      hope = %{hope: %{body: [phase(set("/at", "mine"), :plan_only)]}}

      assert play(
               world(%{day: method([[[:pay], [:hope], [:dig]], [[:hide]]])}, [[:day]], hope),
               [],
               []
             ) == ["pay, hope, hope, hide"]

      goal =
        world(
          %{at: method([:place], [[[:hope]], [[:walk, "{place}"]]])},
          [%{multigoal: %{at: "mine"}}],
          hope
        )

      assert play(goal, [], []) == ["hope, hope, walk mine"]
    end

    test "a failed attempt does not count as a run with no effect" do
      hope = %{hope: %{attempts: 3, body: [phase(set("/at", "mine"), :plan_only)]}}
      scene = world(%{day: method([[[:hope], [:dig]], [[:hide]]])}, [[:day]], hope)
      ticks = &Enum.reduce(1..3, &1, fn _, runner -> Runner.tick(runner) end)
      late = &(&1 |> Runner.complete([:hope], :ok) |> ticks.() |> Runner.put("/at", "mine"))

      assert play(scene, ["hope"], [&Runner.complete(&1, {:error, :slipped}), late])
             |> List.last() == "dig"
    end

    test "a sensor that lags a few ticks costs no second run" do
      scene =
        world(%{}, [[:wait], [:dig]], %{wait: %{body: [phase(set("/at", "mine"), :plan_only)]}})

      late = &Enum.reduce(1..5, Runner.complete(&1, :ok), fn _, runner -> Runner.tick(runner) end)

      assert play(scene, ["wait"], [&(&1 |> late.() |> Runner.put("/at", "mine"))]) == [
               "wait",
               "dig"
             ]
    end
  end

  describe "side by side" do
    defp site(branches, more \\ %{}) do
      uses = %{params: [:s], duration: "PT1M", resources: [:slot]}

      methods = %{
        both: method([:s], [[[:deploy, "{s}"], [:verify, "{s}"]]]),
        held: method([:s], [%{holds: [:slot], subtasks: [[:walk, "{s}"], [:verify, "{s}"]]}])
      }

      [
        world(methods, [%{parallel: branches}], %{
          deploy: uses,
          verify: uses,
          walk: %{params: [:s]}
        }),
        Map.merge(%{resources: %{slot: 2}}, more)
      ]
    end

    test "a free resource goes to the next step, whichever the schedule had in mind" do
      for {task, first} <- [deploy: "deploy", both: "deploy", held: "walk"] do
        slow = for s <- ~w(a b c), do: "#{first} #{s}"

        assert [_start, next] =
                 play(site(for s <- ~w(a b c), do: [task, s]), slow, [{"#{first} b", :ok}])

        assert String.ends_with?(next, "#{first} c") and next =~ "verify b" == (task != :deploy)

        assert [_start, next] =
                 play(site(for s <- ~w(a b c), do: [task, s]), slow, [{"#{first} a", :ok}])

        assert String.ends_with?(next, "#{first} c")
      end
    end

    test "a repair lets the running steps go on" do
      scene =
        site([[:both, :a], [:try]], %{methods: %{try: method([[[:deploy, :b]], [[:deploy, :c]]])}})

      assert play(scene, ["deploy a", "deploy b"], [{"deploy b", {:error, :down}}, :finish]) == [
               "deploy a, deploy b",
               "deploy c",
               "verify a"
             ]
    end

    test "no other branch is given up to make room for a repaired one" do
      ways = method([:s], [[[:deploy, "{s}"], [:verify, "{s}"]], [[:verify, "new {s}"]]])

      scene =
        site(for(s <- ~w(a b c d), do: [:try, s]), %{methods: %{try: ways}, resources: %{slot: 3}})

      slow = for s <- ~w(a b c d), do: "deploy #{s}"

      for first <- ~w(a b c), second <- ~w(a b c d) -- [first] do
        began =
          play(scene, slow, [{"deploy #{first}", :ok}, {"deploy #{second}", {:error, :down}}])

        assert List.last(began) == "verify new #{second}"
      end
    end

    test "a deferred task holds up only what must follow it" do
      react = method([way([is(:alarm)], [[:hide]])])
      branches = %{scout: [:scout], pack: [:pack], report: [:note]}

      scene =
        world(%{react: react, scout: method([[[:wait], %{defer: [:react]}, [:pay]]])}, [
          %{parallel: branches, after: %{report: [:scout]}},
          [:fly]
        ])

      assert play(scene, ["wait"], [%{at: "x"}, {"wait", {:ok, %{alarm: true}}}]) == [
               "pack, wait",
               "",
               "hide, pay, note, fly"
             ]
    end
  end

  test "a deferred call takes its arguments when it is reached, and solve plans it at once" do
    scene = world(%{day: method([[[:wait], %{defer: [:walk, "{at}"]}]])}, [[:day]])
    assert play(scene, ["wait"], [{"wait", {:ok, %{at: "cave"}}}]) == ["wait", "walk cave"]
    assert steps(scene) == [["wait"], ~w(walk home)]
  end

  test "ways whose deferred tasks have no plan are not taken in turn without end" do
    stuck = method([way([is(:alarm)], [[:hide]])])
    day = method(for first <- [:pay, :card], do: [[first], %{defer: [:stuck]}])
    assert [began] = play(world(%{stuck: stuck, day: day}, [[:day]]), [], [])
    assert began == "pay, card"
  end

  test "a task that defers itself for ever stays small, and is still preempted" do
    watch = method([way([is(:alarm)], [[:hide]]), [[:pay], %{defer: [:watch]}]])
    runner = Runner.new(Taskweft.compile!(world(%{watch: watch}, [[:watch]])))

    [young, old] =
      runner |> Stream.iterate(&Runner.tick/1) |> Stream.take_every(300) |> Enum.slice(1..2)

    assert Runner.get(old, "/gold") == 100 - 10 * 600
    assert byte_size(Runner.dump(old)) < 1.5 * byte_size(Runner.dump(young))

    assert old |> Runner.put("/alarm", true) |> Runner.tick() |> Runner.progress() |> List.last() ==
             {["hide"], :done}
  end

  test "random choices repeat for a seed" do
    coin = method([way([%{eval: math(:lt, %{type: "math/random"}, 0.5)}], [[:fly]]), [[:hide]]])

    [one, same, other] =
      for seed <- [1, 1, 2],
          do: play(world(%{coin: coin}, [[:coin]]), [], [], continuous: true, seed: seed)

    assert one == same and one != other and hd(one) =~ "fly" and hd(one) =~ "hide"
  end
end
