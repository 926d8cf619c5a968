defmodule Taskweft.MisreadingTest do
  use Taskweft.Test.Case, async: true

  defp guarded(guard, variables),
    do: steps(%{variables: variables, actions: %{go: %{body: [%{eval: guard}]}}, tasks: [[:go]]})

  test "{\"pointer/get\": p} is a read wherever an expression may stand" do
    read = &%{"pointer/get": &1}
    assert guarded(math(:neq, read.("/door"), "locked"), vars(door: "locked")) == "no_plan"

    document = %{
      variables: vars(wait: 90, level: 0, full: 3),
      actions: %{fill: %{params: [:to], duration: read.("/wait"), body: [set("/level", "{to}")]}},
      methods: %{
        level: method([:to], [[[:fill, "{to}"]]]),
        top: method([[%{multigoal: %{level: read.("/full")}}]])
      },
      tasks: [[:top]]
    }

    assert %{"plan" => [["fill", 3]], "temporal" => %{"total" => "PT1M30S"}} = answer(document)
  end

  test "what only looks like a node is refused, and other objects are data" do
    for lookalike <- [
          %{pointer: "/door"},
          %{"variable/get": "door"},
          %{get: "/door"},
          %{"math/add": [1, 2]},
          %{not: get("/door")},
          %{op: "add", a: 1, b: 2},
          %{"@type": "pointer/get", path: "door"},
          %{eval: true}
        ],
        do:
          assert(
            guarded(math(:neq, lookalike, "locked"), vars(door: "locked")) =~ "looks like a node"
          )

    assert guarded(math(:neq, "/door", "locked"), vars(door: "locked")) =~ "compared as text"
    assert steps(%{actions: %{go: %{params: [:x]}}, tasks: [[:go, get("/x")]]}) =~ "as they stand"

    for data <- [%{"min" => 0, "max" => 5}, %{"length" => 3}, %{"a" => 1, "b" => 2}],
        do: assert(value(data) == data)
  end

  test "a literal that a typed variable can never hold is an error" do
    typed = &[%{name: :v, type: &1, init: %{k: &2}}]

    for {type, init, literal} <- [
          {:bool, false, "true"},
          {:bool, false, 1},
          {:int, 1, "1"},
          {:int, 1, 1.5},
          {:int, 1, nil},
          {:string, "1", 1},
          {:float3, [0, 0, 0], [0, 0]}
        ],
        guard <- [math(:neq, get("/v/k"), literal), math(:eq, literal, get("/v/k"))],
        do: assert(guarded(guard, typed.(type, init)) =~ "can never be compared")

    assert guarded(math(:lt, get("/v/k"), 1.5), typed.(:int, 1)) == [["go"]]
    assert guarded(math(:eq, get("/v"), %{k: 1.0}), typed.(:int, 1)) == [["go"]]

    bound = %{bind: [%{name: :on, pointer: "/v/k"}], body: [%{eval: math(:eq, "{on}", "yes")}]}

    assert steps(%{variables: typed.(:bool, true), actions: %{go: bound}, tasks: []}) =~
             "holds a bool"

    lamp = Taskweft.compile!(%{variables: typed.(:bool, true)})

    for task <- [%{multigoal: %{v: %{k: "true"}}}, %{achieve: %{v: %{k: "true"}}}],
        do: assert({:error, %{reason: :invalid_document}} = Taskweft.solve(lamp, tasks: [task]))

    # An action is not held to the type, so what it writes can be compared.
    clear = %{body: [set("/v/k", "none"), need("/v/k", "none")]}
    assert steps(%{variables: typed.(:int, 1), actions: %{go: clear}, tasks: [[:go]]}) == [["go"]]
  end

  test "ref takes anything, string only strings, and int a whole float" do
    assert value(get("/v"), [%{name: :v, type: :ref, init: %{a: true, b: [1.5]}}]) == %{
             "a" => true,
             "b" => [1.5]
           }

    assert value(get("/v"), [%{name: :v, type: :int, init: 18.0}]) === 18

    for {type, init} <- [string: 1, string: nil, int: 18.5, int: 1.0e30],
        do:
          assert(
            {:error, "variables[0]: `/v` must be " <> _} =
              value(1, [%{name: :v, type: type, init: init}])
          )
  end

  test "each resource of a list is booked, and what is no name is an error" do
    crews =
      &%{
        variables: vars(crew: %{a: [:ann, :bo], b: [:bo, :cy], c: [:di], d: [nil], e: true}),
        actions: %{op: %{params: [:c], duration: "PT1S", resources: [get("/crew/{c}")]}},
        tasks: [%{parallel: Enum.map(&1, fn crew -> [:op, crew] end)}]
      }

    assert answer(crews.([:a, :b]))["temporal"]["total"] == "PT2S"
    assert answer(crews.([:a, :c]))["temporal"]["total"] == "PT1S"
    for crew <- [:d, :e, :unset], do: assert(steps(crews.([crew])) =~ "a resource needs a name")
  end

  test "each, for_each, scan and ranges go through a default list or object" do
    for default <- [[:x], %{x: 1}],
        task <- [
          [:pick],
          [:first],
          %{for_each: %{name: :k, in: "/v/unset"}, subtasks: [[:use, "{k}"]]},
          %{achieve: %{used: "x"}}
        ] do
      assert steps(%{
               variables: [%{name: :v, init: %{}, default: default}, %{name: :used, init: ""}],
               actions: %{
                 use: %{params: [:k], ranges: %{k: "/v/unset"}, body: [set("/used", "{k}")]}
               },
               methods: %{
                 pick:
                   method([%{bind: [%{name: :k, each: "/v/unset"}], subtasks: [[:use, "{k}"]]}]),
                 first: %{scan: %{over: "/v/unset", branches: [%{subtasks: [[:use, "{_key}"]]}]}}
               },
               tasks: [task]
             }) == [["use", "x"]]
    end
  end

  test "whole costs are exact as far as a float holds them, and past that nothing is called optimal" do
    solved = fn fine ->
      actions = %{fine: %{cost: fine}, dear: %{cost: 2}, cheap: %{cost: 1}}

      domain =
        Taskweft.compile!(%{actions: actions, methods: %{pick: method([[[:dear]], [[:cheap]]])}})

      Taskweft.solve!(domain, tasks: [[:fine], [:pick]], minimize: :cost)
    end

    assert %{cost: 9_000_000_000_000_001, optimal: true} = plan = solved.(9 * 10 ** 15)
    assert Taskweft.repair!(plan, 1, retry: true).cost == 1
    assert %{optimal: false} = solved.(10 ** 18)

    lit = &%{cost: &1, body: [set("/lit", true)]}

    lamp = %{
      variables: vars(lit: false),
      actions: [dear: lit.(10 ** 14 + 1), cheap: lit.(10 ** 14)]
    }

    assert steps(Map.put(lamp, :tasks, [%{achieve: %{lit: true}}])) == [["cheap"]]
  end

  test "advice names a fence, and offers no other meaning" do
    assert steps("Here it is:\n```json\n{}\n```") =~ "Markdown"
    assert steps("{}\n```") =~ "Markdown"

    assert [%{message: "the document is inside a Markdown" <> _}] =
             Taskweft.check("(define (domain d))\n```")

    assert [%{help: nil}] = Taskweft.check("(define (domain d) (:constraints (and)))")
    assert {:error, message} = value(math(:gte, 1, 1))
    assert message =~ "did you mean `math/ge`?"
  end

  test "floatToInt does not wrap, and rounding makes no NaN of a rotation" do
    assert value(%{type: "floatToInt", a: -1.798e12}) == -1_798_000_000_000
    assert {:error, message} = value(%{type: "floatToInt", a: 1.0e19})
    assert message =~ "overflow"
    turn = [0, 0, 0.7071067811865476, 0.7071067811865476]
    assert value(math(:quatAngleBetween, turn, turn)) == 0.0
    assert value(%{type: "quatToAxisAngle", a: [0, 0, 0, 1.001], output: "angle"}) == 0.0
  end

  test "a chart starts at the reference date and the origin, and elapsed has a limit" do
    nap = Taskweft.compile!(%{actions: %{nap: %{duration: "PT1M"}}, tasks: [[:nap]]})
    plan = Taskweft.solve!(nap, reference_date: "2027-03-01", origin: "PT9H")
    assert Plan.draw(plan, :mermaid_gantt) =~ ":2027-03-01 09:00:00.000, 60000ms"

    assert {:error, %{reason: :invalid_argument, message: "elapsed must be" <> _}} =
             Taskweft.repair(plan, 0, retry: true, elapsed: 2 ** 63 - 1)
  end

  test "JSON and messages spell out what a terminal would obey" do
    name = List.to_string([?a, 0x7F, 0x9B, 0x200F, 0x202E, ?é])
    {:ok, json} = Taskweft.plan(text(%{actions: %{name => %{}}, tasks: [[name]]}))
    assert json =~ ~S([["a\u007f\u009b\u200f\u202eé"]])
    assert {:error, message} = Taskweft.plan("{}", "PT0S", "\e[2J")
    refute message =~ "\e"
  end

  test "solve_many explains" do
    shut = Taskweft.compile!(%{actions: %{go: %{body: [%{eval: false}]}}, tasks: [[:go]]})

    assert [{:error, %{diagnostics: [_]}}] =
             Enum.to_list(Taskweft.solve_many(shut, [[]], explain: true))
  end
end
