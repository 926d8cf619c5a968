defmodule Taskweft.OptimisingTest do
  use Taskweft.Test.Case, async: true

  defp span(plan), do: plan |> Plan.schedule() |> Enum.map(& &1.end) |> Enum.max()

  defp side_by_side(name, pointer, subtasks),
    do: %{for_each: %{name: name, in: pointer}, parallel: true, subtasks: subtasks}

  # Each job starts on another machine and goes round, so all can work all the time.
  defp shop(size) do
    route = fn job -> for turn <- 0..(size - 1), do: "m#{rem(job + turn, size)}" end

    %{
      variables: vars(route: Map.new(1..size, &{"j#{&1}", route.(&1)})),
      actions: %{run: %{params: [:job, :m], duration: "PT1S", resources: ["{m}"]}},
      tasks: [
        side_by_side(:j, "/route", [
          %{for_each: %{name: :m, in: "/route/{j}"}, subtasks: [[:run, "{j}", "{m}"]]}
        ])
      ],
      minimize: :makespan
    }
  end

  # The stops lie along a road on both sides of the depot, and are written in no useful order.
  # With room for half of them, the best is for one van to take each side.
  defp road(count, more \\ %{}) do
    stops =
      for n <- 1..count, do: {"s#{n}", (rem(7 * n, count + 1) - div(count + 1, 2) - 0.5) * 2}

    far = math(:abs, math(:sub, get("/km/{here}"), get("/km/{to}")))
    checks = Map.get(more, :check, [])

    %{
      variables:
        vars(
          km: Map.new([{"depot", 0} | stops]),
          stop: Enum.map(stops, &elem(&1, 0)),
          at: %{a: :depot, b: :depot},
          load: %{a: 0, b: 0}
        ),
      actions: %{
        drive: %{
          params: [:v, :to],
          bind: [%{name: :here, pointer: "/at/{v}"}],
          cost: far,
          duration: far,
          body: [set("/at/{v}", "{to}")]
        },
        drop: %{
          params: [:v, :s],
          cost: 0,
          body: [
            need("/at/{v}", "{s}"),
            add("/load/{v}", 1),
            need("/load/{v}", div(count, 2), :le)
          ]
        }
      },
      methods: %{
        deliver:
          method([:s], [
            %{
              bind: [%{name: :v, each: "/at"}],
              check: checks,
              subtasks: [[:drive, "{v}", "{s}"], [:drop, "{v}", "{s}"]]
            }
          ])
      },
      tasks: [
        side_by_side(:s, "/stop", [[:deliver, "{s}"]]),
        side_by_side(:v, "/at", [[:drive, "{v}", :depot]])
      ],
      minimize: :cost
    }
  end

  describe "due and late_cost" do
    test "lateness is part of the cost, at 1 a second unless a rate is given" do
      slow = %{cost: 2, duration: "PT10S", due: "PT4S"}

      cost =
        &Taskweft.solve!(Taskweft.compile!(%{actions: %{slow: &1}, tasks: [[:slow], [:slow]]})).cost

      assert cost.(slow) == 2 + 6 + 2 + 16
      assert cost.(Map.put(slow, :late_cost, 0.5)) == 2 + 3 + 2 + 8
    end

    test "the urgent job goes first, and the JSON has the bound" do
      job = &%{cost: 0, duration: "PT#{&1}S", due: "PT0S", late_cost: &2, resources: [:desk]}

      document = %{
        actions: %{long: job.(10, 1), short: job.(1, 5)},
        tasks: [%{parallel: [[:long], [:short]]}],
        minimize: :cost
      }

      assert %{"plan" => [["short"], ["long"]], "cost" => 16, "bound" => 16, "optimal" => true} =
               answer(document)
    end

    test "a huge rate does not round the bound up" do
      job =
        &%{cost: 300, duration: "PT#{&1}S", due: "PT#{&2}S", late_cost: &3, resources: [:desk]}

      actions = %{a: job.(3, 0, 1), b: job.(2, 0, 1), rush: job.(1, 1, 1.0e18)}
      tasks = [%{parallel: List.duplicate([:a], 5) ++ List.duplicate([:b], 5) ++ [[:rush]]}]
      domain = Taskweft.compile!(%{actions: actions, tasks: tasks, minimize: :cost})
      best = 3300 + Enum.sum([3, 5, 7, 9, 11, 14, 17, 20, 23, 26])
      plans = Enum.to_list(Taskweft.plans(domain))
      assert List.last(plans).cost == best and Enum.all?(plans, &(&1.bound <= best))
    end

    test "a rate with no due time, or a negative one, is an error" do
      assert {:error, %{message: message}} = Taskweft.compile(%{actions: %{a: %{late_cost: 2}}})
      assert message =~ "due"

      assert {:error, message} =
               answer(%{actions: %{a: %{due: "PT1S", late_cost: -1}}, tasks: [[:a]]})

      assert message =~ "late_cost"
    end
  end

  test "a job shop that is too large to search through is proved by its bound" do
    domain = Taskweft.compile!(shop(12))
    plan = Taskweft.solve!(domain)
    assert {span(plan), plan.bound, plan.optimal} == {12_000, 12_000, true}
    assert {:ok, _plan} = Taskweft.validate(domain, plan.steps)
    assert %{"bound" => "PT12S"} = answer(shop(12))
    assert %{bound: 12_000, optimal: true} = plan |> Plan.dump() |> Plan.load!(domain)
  end

  test "a dump keeps the schedule and a fractional bound, and without its trace no proof" do
    job = &%{cost: 0.25, duration: "PT#{&1}S", due: "PT0S", resources: [:desk]}
    methods = %{twice: method([[[:short], [:wait], [:short]]])}
    actions = %{long: job.(5), short: job.(1), wait: %{cost: 0, duration: "PT2S"}}

    domain =
      Taskweft.compile!(%{
        actions: actions,
        methods: methods,
        tasks: [%{parallel: [[:long], [:twice], [:short]]}]
      })

    plan = Taskweft.solve!(domain, minimize: :cost, seed: 1)

    for plan <- [plan, Taskweft.repair!(plan, [], finished: [0])] do
      loaded = plan |> Plan.dump() |> Plan.load!(domain)

      assert {Plan.schedule(loaded), loaded.optimal, loaded.bound} ==
               {Plan.schedule(plan), true, plan.cost}

      assert {loaded.finished, loaded.strategy} == {plan.finished, plan.strategy}
      bare = plan |> Plan.dump() |> JSON.decode() |> Map.delete("trace") |> text()
      assert %{optimal: false} = Plan.load!(bare, domain)
    end
  end

  test "work that cannot fit before its deadline is no plan, however many orders it has" do
    bake = %{params: [:n], duration: "PT10M", deadline: "PT35M", resources: [:oven]}

    bakes =
      &%{
        resources: %{oven: 3},
        actions: %{bake: bake},
        tasks: [%{parallel: for(n <- 1..&1, do: [:bake, n])}]
      }

    assert length(steps(bakes.(9))) == 9
    assert steps(bakes.(10)) == "no_plan"
  end

  test "each of many choices outside parallel gets its cheaper way" do
    prices = Map.new(1..200, &{"i#{&1}", %{post: rem(&1, 7), courier: rem(&1, 5)}})

    document = %{
      variables: vars(price: prices),
      actions: %{send: %{params: [:i, :by], cost: get("/price/{i}/{by}")}},
      methods: %{ship: method([:i], [[[:send, "{i}", :post]], [[:send, "{i}", :courier]]])},
      tasks: [%{for_each: %{name: :i, in: "/price"}, subtasks: [[:ship, "{i}"]]}]
    }

    plan = Taskweft.solve!(Taskweft.compile!(document), minimize: :cost)
    assert plan.optimal
    # Where both cost the same, the first stays.
    assert plan.steps ==
             for(
               {i, price} <- Enum.sort(prices),
               do: ["send", i, if(price.courier < price.post, do: "courier", else: "post")]
             )
  end

  describe "deliveries along a road" do
    setup do: %{domain: Taskweft.compile!(road(12))}

    test "the search ends by itself, with the best routes and the same ones each time", %{
      domain: domain
    } do
      [plan, again] = for _run <- 1..2, do: Taskweft.solve!(domain, time_limit: 600_000)
      assert {plan.cost, plan.optimal} == {44, false}
      assert plan.steps == again.steps and plan.bound <= 44
      assert Plan.draw(plan, :table) =~ "the best found"
    end

    test "a stream gives ever better plans, from one worker or two", %{domain: domain} do
      for workers <- 1..2 do
        plans = domain |> Taskweft.plans(workers: workers) |> Enum.take_while(&(&1.cost > 44))
        costs = Enum.map(plans, & &1.cost)
        assert length(costs) > 1 and costs == Enum.sort(Enum.uniq(costs), :desc)
        assert Enum.all?(plans, &match?({:ok, _plan}, Taskweft.validate(domain, &1.steps)))
      end

      assert received() == []
    end

    test "predicates are heeded, and each is asked once" do
      check = [%{eval: %{type: "host/check", name: "may", args: ["{v}", "{s}"]}}]

      may = fn args ->
        send(self(), args)
        args != ["a", "s1"] and args != ["b", "s2"]
      end

      plan =
        Taskweft.solve!(Taskweft.compile!(road(12, %{check: check})), predicates: %{may: may})

      assert plan.cost == 44 and ["drop", "b", "s1"] in plan.steps and
               ["drop", "a", "s2"] in plan.steps

      asked = received()
      assert asked == Enum.uniq(asked)
    end

    test "a predicate is not asked past a check that has failed" do
      is_near = %{eval: math(:lt, math(:abs, math(:sub, get("/km/{here}"), get("/km/{to}"))), 20)}

      ask = %{
        eval: %{type: "host/check", name: "clear", args: [get("/km/{here}"), get("/km/{to}")]}
      }

      document = update_in(road(12), [:actions, :drive, :body], &[is_near, ask | &1])
      clear = fn [from, to] when abs(from - to) < 20 -> true end
      assert Taskweft.solve!(Taskweft.compile!(document), predicates: %{clear: clear}).cost == 44
    end

    test "a runner spreads the search over its ticks, and follows the same plan", %{
      domain: domain
    } do
      runner = Runner.new(domain, operators: %{"drive" => fn _args -> :running end})
      ticks = Stream.iterate(runner, &Runner.tick(&1, budget: 20_000))

      {planned, count} =
        ticks
        |> Stream.take(1000)
        |> Stream.with_index()
        |> Enum.find(&(Runner.steps(elem(&1, 0)) != []))

      assert count > 3

      assert Enum.take(Runner.steps(planned), -20) ==
               Enum.take(Taskweft.solve!(domain).steps, -20)
    end
  end

  test "a repair is optimised too, and a failure that leaves a branch no way is no plan" do
    domain = Taskweft.compile!(shop(12))
    plan = Taskweft.solve!(domain)
    done = for {%{end: 1000}, step} <- Enum.with_index(Plan.schedule(plan)), do: step
    assert span(Taskweft.repair!(plan, [], finished: done, elapsed: 3000)) == 14_000
    assert {:error, %{reason: :no_plan}} = Taskweft.repair(plan, length(done), finished: done)
  end

  describe "workers" do
    test "give the first worker's proof, and refuse a count that is none" do
      domain = Taskweft.compile!(shop(4))
      assert Taskweft.solve!(domain, workers: 2) == Taskweft.solve!(domain, workers: 1)
      assert_raise ArgumentError, ~r/workers/, fn -> Taskweft.solve(domain, workers: 0) end
    end

    test "leave a caller that traps exits no message, and prove no more than one would" do
      Process.flag(:trap_exit, true)
      actions = %{big: %{cost: 2 ** 53}, a: %{cost: 1}, b: %{cost: 0}}

      domain =
        Taskweft.compile!(%{
          actions: actions,
          methods: %{m: method([[[:a]], [[:b]]])},
          tasks: [[:big], [:m]]
        })

      refute Taskweft.solve!(domain, minimize: :cost, workers: 2).optimal
      assert received() == []
    end

    test "add nothing where nothing is minimised" do
      domain =
        Taskweft.compile!(%{
          actions: idle([:a, :b]),
          methods: %{m: method([[[:a]], [[:b]]])},
          tasks: [[:m]]
        })

      assert Taskweft.solve!(domain, workers: 2).steps == [["a"]]
      assert for(plan <- Taskweft.plans(domain, workers: 2), do: plan.steps) == [[["a"]], [["b"]]]
    end

    test "stop when the caller dies" do
      test = self()
      check = [%{eval: %{type: "host/check", name: "may", args: []}}]
      domain = Taskweft.compile!(road(200, %{check: check}))
      may = fn [] -> send(test, {:worker, self()}) && true end

      caller =
        spawn(fn ->
          Taskweft.solve(domain, workers: 2, time_limit: 600_000, predicates: %{may: may})
        end)

      monitors =
        for _worker <- 1..min(2, :erlang.system_info(:dirty_cpu_schedulers_online)) do
          assert_receive {:worker, worker}, 10_000
          Process.monitor(worker)
        end

      Process.exit(caller, :kill)

      for monitor <- monitors,
          do: assert_receive({:DOWN, ^monitor, :process, _worker, :killed}, 10_000)
    end
  end

  test "the Mix task's progress line has the best plan so far and the bound" do
    assert Mix.Taskweft.Progress.line(2500, 5000, {:makespan, 934_000.0, 808_500}) ==
             "searching [##########          ] 2.5 s of 5.0 s, best 934 s, bound 808.5 s"

    {domain, test} = {Taskweft.compile!(shop(8)), self()}

    {:ok, plan} =
      Taskweft.Solving.solve(domain, Taskweft.Solving.job([], []), watch: &send(test, &1))

    assert plan == Taskweft.solve!(domain)
    assert List.last(received()) == {:makespan, 8000.0, 8000}
  end
end
