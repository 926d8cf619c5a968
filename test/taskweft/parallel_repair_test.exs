defmodule Taskweft.ParallelRepairTest do
  use Taskweft.Test.Case, async: true

  @minute 60_000

  # Each van packs its parcel and then crosses, by the bridge if it can; or else the parcel is posted.
  defp vans(count, changes \\ %{}) do
    actions = %{
      pack: %{params: [:van], duration: "PT10M"},
      cross: %{
        params: [:van, :way],
        duration: "PT10M",
        body: [need("/open/{way}", true), set("/at/{van}", "{way}")]
      },
      post: %{params: [:van], body: [need("/open/office", true)]}
    }

    ways = for way <- [:bridge, :ford], do: [[:pack, "{van}"], [:cross, "{van}", way]]

    %{
      variables:
        vars(
          at: Enum.map(1..count, &{:"#{&1}", "shop"}),
          open: %{bridge: true, ford: true, office: true}
        ),
      actions: Map.merge(actions, changes, fn _name, own, more -> Map.merge(own, more) end),
      methods: %{deliver: method([:van], ways ++ [[[:post, "{van}"]]])},
      tasks: [
        %{for_each: %{name: :van, in: "/at"}, parallel: true, subtasks: [[:deliver, "{van}"]]}
      ]
    }
    |> Taskweft.compile!()
    |> Taskweft.solve!()
  end

  defp packing(plan), do: for({["pack", _], step} <- Enum.with_index(plan.steps), do: step)

  test "a step that finished in another branch is not planned again, and keeps a deadline within reach" do
    plan = vans(2, %{cross: %{deadline: "PT25M"}})
    rest = Taskweft.repair!(plan, 1, finished: [0, 2], retry: true, elapsed: 12 * @minute)

    assert {rest.strategy, rest.steps, rest.finished} ==
             {:continue, [~w(cross 1 bridge), ~w(cross 2 bridge)], [~w(pack 1), ~w(pack 2)]}

    assert Enum.map(Plan.schedule(rest), & &1.end) == [22 * @minute, 22 * @minute]
  end

  test "a step before the failed one that has not run stays in the plan" do
    assert Taskweft.repair!(vans(2), 2, finished: [0]).steps == [~w(cross 1 bridge), ~w(post 2)]
  end

  test "each of many half-done branches goes on in another way, or is given up, over repeated repairs" do
    plan = vans(60)

    forded =
      Taskweft.repair!(plan, 1, finished: packing(plan), observed: %{open: %{bridge: false}})

    assert {forded.strategy, forded.steps} ==
             {:continue, for(van <- 1..60, do: ~w(cross #{van} ford))}

    posted =
      Taskweft.repair!(forded, 0,
        finished: Enum.to_list(1..59//2),
        observed: %{open: %{ford: false}}
      )

    assert {posted.strategy, posted.repeats, posted.steps} ==
             {:retry, [], for(van <- 1..59//2, do: ~w(post #{van}))}

    last =
      Taskweft.repair!(:erlang.binary_to_term(:erlang.term_to_binary(posted)), -1,
        finished: Enum.to_list(1..29)
      )

    assert {last.strategy, last.steps, Plan.final_state(last)["at"]["60"]} ==
             {:continue, [~w(post 1)], "ford"}

    assert [%{name: "deliver", args: ["1"], children: [%{name: "post"}]}] =
             Plan.tree(last).children
  end

  test "with no way left, the reasons are given" do
    plan = vans(2)
    shut = %{open: %{bridge: false, ford: false, office: false}}

    assert {:error, error} =
             Taskweft.repair(plan, 1, finished: [0, 2], observed: shut, explain: true)

    assert error.reason == :no_plan
    assert Enum.any?(error.diagnostics, &(&1.message =~ "`/open/ford` is false"))

    late = vans(2, %{cross: %{deadline: "PT25M"}, post: %{deadline: "PT15M"}})
    options = [finished: 0..2//2, elapsed: 16 * @minute, explain: true]
    assert {:error, %{diagnostics: reasons}} = Taskweft.repair(late, 1, options)
    assert Enum.any?(reasons, &(&1.message =~ "after its deadline of PT25M"))
  end

  test "steps that cannot have finished are refused" do
    refusal = fn plan, failed, finished ->
      elem(Taskweft.repair(plan, failed, finished: finished), 1).message
    end

    assert refusal.(vans(2), 0, [3]) =~ "step 3 is given as finished, but it waits for step 2"
    assert refusal.(vans(2), 0, [0]) =~ "cannot both have failed and have finished"
    assert refusal.(vans(2), 0, [4]) =~ "out of range"

    sequence = Taskweft.solve!(Taskweft.compile!(%{actions: idle([:a]), tasks: [[:a], [:a]]}))
    assert refusal.(sequence, 0, [1]) =~ "waits for step 0"
  end

  test "a plan that has drawn a random number is repaired in any order" do
    plan = vans(2, %{pack: %{cost: %{type: "math/random"}}})

    assert Taskweft.repair!(plan, 3, finished: [0, 1, 2]).steps == [~w(cross 2 ford)]

    assert Taskweft.repair!(plan, 1, finished: [0, 2]).steps ==
             [~w(cross 1 ford), ~w(cross 2 bridge)]
  end

  test "where nothing has failed, a branch keeps its way, over several repairs" do
    plan =
      Taskweft.solve!(
        Taskweft.compile!(%{
          actions: %{insure: %{}, pack: %{}},
          methods: %{cover: method([[[:insure]], [], [[:pack]]])},
          tasks: [%{parallel: [[:cover], [:pack]]}]
        })
      )

    rest = Taskweft.repair!(plan, -1, finished: [1])
    assert {rest.steps, rest.strategy} == {[["insure"]], :continue}
    assert Taskweft.repair!(rest, -1, finished: []).steps == [["insure"]]
  end

  test "a finished step counts for its own branch, where another has the same call" do
    plan =
      Taskweft.solve!(
        Taskweft.compile!(%{
          actions: %{stir: %{duration: "PT10S"}, soup: %{}, sauce: %{}},
          methods: %{a: method([[[:stir], [:soup]]]), b: method([[[:stir], [:sauce]]])},
          tasks: [%{parallel: [[:a], [:b]]}]
        })
      )

    rest = Taskweft.repair!(plan, -1, finished: [2], elapsed: 10_000)

    assert Enum.map(Plan.schedule(rest), &{&1.step, &1.start}) == [
             {["stir"], 10_000},
             {["soup"], 20_000},
             {["sauce"], 10_000}
           ]

    assert Plan.draw(Taskweft.repair!(plan, -1, finished: [0, 2]), :tree) =~
             ~r/ a.*soup.* b.*sauce/s
  end

  test "a predicate may be asked in the middle of a long repair" do
    guard = %{eval: %{type: "host/check", name: "open", args: ["{gate}"]}}
    jobs = %{for_each: %{name: :job, in: "/jobs"}, parallel: true, subtasks: [[:job, "{job}"]]}

    job = [
      %{parallel: [[:cut, "{job}"], [:weld, "{job}"]]} | List.duplicate([:sand, "{job}"], 300)
    ]

    step = %{params: [:job], duration: "PT1S"}

    plan =
      Taskweft.compile!(%{
        variables: vars(jobs: Map.new(1..6, &{&1, 0})),
        actions: %{cut: step, weld: step, sand: step, enter: %{params: [:gate], body: [guard]}},
        methods: %{
          job: method([:job], [job]),
          shift: method(for gate <- 1..4, do: [%{parallel: [[:enter, gate], jobs]}])
        },
        tasks: [[:shift]]
      })
      |> Taskweft.solve!(predicates: %{open: fn _gate -> true end})

    welded = for {["weld", _job], index} <- Enum.with_index(plan.steps), do: index
    rest = Taskweft.repair!(plan, -1, finished: welded, predicates: %{open: &(&1 == [4])})
    assert {hd(rest.steps), length(rest.steps)} == {["enter", 4], 1807}
  end

  test "running steps come first and keep their times, and may fail later" do
    plan = vans(2, %{cross: %{deadline: "PT25M"}})
    rest = Taskweft.repair!(plan, [], finished: [0, 2], running: [3], elapsed: 15 * @minute)

    assert Enum.map(Plan.schedule(rest), &{&1.step, div(&1.start, @minute)}) ==
             [{~w(cross 2 bridge), 10}, {~w(cross 1 bridge), 15}]

    assert Taskweft.repair!(rest, 0, running: [1], elapsed: 15 * @minute).steps ==
             [~w(cross 1 bridge), ~w(cross 2 ford)]

    assert {:error, %{message: "step 1 is given as running, but it waits for step 0" <> _}} =
             Taskweft.repair(plan, [], finished: [], running: [1])
  end

  test "real end times count, several steps may fail, and new tasks come after the rest" do
    ends = %{0 => 13 * @minute, 2 => 11 * @minute}
    rest = Taskweft.repair!(vans(2), [1, 3], finished: ends, add_tasks: [[:post, 9]])

    assert Enum.map(Plan.schedule(rest), &{&1.step, div(&1.start, @minute)}) ==
             [{~w(cross 1 ford), 13}, {~w(cross 2 ford), 13}, {["post", 9], 23}]

    assert Taskweft.repair!(rest, -1, finished: [0, 1], add_tasks: [[:post, 8]]).steps ==
             [["post", 9], ["post", 8]]
  end

  test "no other branch comes into the middle of a half-done one" do
    actions = %{
      drive: %{params: [:to], body: [set("/van", "{to}")]},
      unload: %{params: [:what]},
      walk: %{}
    }

    methods = %{
      light: method([[[:walk]], [[:drive, :inn], [:unload, :letter]]]),
      heavy: method([[[:drive, :mill], [:unload, :flour]]])
    }

    document = %{variables: vars(van: "home"), actions: actions, methods: methods}

    plan =
      Taskweft.solve!(Taskweft.compile!(document), tasks: [%{parallel: [[:light], [:heavy]]}])

    assert Taskweft.repair!(plan, 0, finished: [1]).steps ==
             [~w(unload flour), ~w(drive inn), ~w(unload letter)]
  end

  test "that many half-done branches cannot be repaired is proved at once" do
    plan = vans(80)
    shut = %{open: %{ford: false, office: false}}

    assert {:error, %{reason: :no_plan}} =
             Taskweft.repair(plan, 159, finished: packing(plan), observed: shut)
  end

  test "a plan that another VM repaired and stored opens whole" do
    plan = "test/fixtures/reordered_plan_v2.etf" |> File.read!() |> :erlang.binary_to_term()

    assert Enum.map(Plan.schedule(plan), &{&1.step, &1.start}) == [
             {["stir"], 10_000},
             {["soup"], 20_000},
             {["sauce"], 10_000}
           ]

    assert Taskweft.repair!(plan, -1, finished: [0, 2]).steps == [["soup"]]
  end

  test "a max_span counts from a finished step, in whichever branch that is and whatever is held" do
    for branches <- [[[:a], [:b]], [[:b], [:a]]], holds <- [[], [:room]] do
      span = %{max_span: "PT5S", holds: holds, subtasks: [%{parallel: branches}]}
      actions = %{a: %{duration: "PT2S"}, b: %{duration: "PT1S", resources: holds}}

      plan =
        Taskweft.solve!(
          Taskweft.compile!(%{
            actions: actions,
            methods: %{m: %{alternatives: [span]}},
            tasks: [[:m]]
          })
        )

      [a, b] = for step <- [["a"], ["b"]], do: Enum.find_index(plan.steps, &(&1 == step))
      repair = &Taskweft.repair!(plan, a, finished: [b], elapsed: &1, retry: true).strategy
      assert {repair.(3000), repair.(3001)} == {:continue, :retry}
    end
  end
end
