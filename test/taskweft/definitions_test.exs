defmodule Taskweft.DefinitionsTest do
  use ExUnit.Case, async: true

  alias Taskweft.Plan

  defmodule Depot do
    use Taskweft.Domain, resources: %{dock: 2}

    @most 10

    variable :km, init: %{depot: %{mill: 4, quay: 9}, mill: %{quay: 2}}
    variable :at, default: "depot"
    variable :vans, init: [:red, :blue]

    variable :parcel,
      init: %{p1: %{kg: 3, to: :mill}, p2: %{kg: 12, to: :quay}, p3: %{kg: 8, to: :quay}}

    variable :load, type: :int
    variable :log, init: []
    variable :tired?, init: false

    action drive(van, to),
      cost: km[at[van]][to],
      duration: 60 * km[at[van]][to],
      resources: [van, dock: 1] do
      check at[van] != to
      at[van] = to
    end

    action pack(van, p), bind: [kg: parcel[p].kg] do
      check load[van] + kg <= @most
      add load[van], kg
    end

    action note(text) do
      for i <- 1..2 do
        if i == 1, do: append(log, text), else: append(log, [-(i + 1) * 2, "it's", ^(6 * 7)])
      end

      on_start do
        tired? = count(for p <- parcel, parcel[p].kg > 5, do: p) not in [0, 1]
      end
    end

    action wind_down do
      while load.red > 1, do: sub(load.red, 1)
      clear at.red
    end

    method at(van, to) do
      drive(van, to)
    end

    method deliver(p) do
      check parcel[p].kg <= @most
      alternative :nothing, check: not isSet(parcel[p].to)

      alternative :by_van, choose: [van: vans], bind: [to: parcel[p].to] do
        pack(van, p)
        goal at[van] == to
      end
    end

    method sign_off do
      note("{done}")
      achieve load.red == 1
    end

    tasks do
      for p <- parcel, parcel[p].kg < 10, parallel: true, do: deliver(p)
      defer sign_off()
    end
  end

  test "a module plans as its document does" do
    plan = Taskweft.solve!(Depot.domain())

    assert Enum.map(plan.steps, &Enum.join(&1, " ")) ==
             [
               "pack red p1",
               "drive red mill",
               "pack blue p3",
               "drive blue quay",
               "note {done}",
               "wind_down"
             ]

    assert %{"log" => ["{done}", [-6, "it's", 42]], "tired?" => true} = Plan.final_state(plan)

    assert for(%{step: ["drive" | _]} = slot <- Plan.schedule(plan), do: {slot.start, slot.end}) ==
             [{0, 240_000}, {0, 540_000}]

    assert Taskweft.solve!(Taskweft.compile!(Depot.document())).steps == plan.steps
    assert Depot.domain().handle == Depot.domain().handle
  end

  defp define(module, body),
    do:
      Code.compile_string(
        "defmodule #{module} do\nuse Taskweft.Domain\nvariable :fuel, init: 1\n#{body}\nend",
        "van.ex"
      )

  test "a fault is a compile error at its own line" do
    for {{body, line, said}, number} <-
          Enum.with_index([
            {"action go do\ncheck fuel > 0\ncheck feul < 9\nend", 6, "did you mean `fuel`?"},
            {"action go do\nif fuel > 0 do\nfuel = 1\nfuel = mxa(1, 2)\nend\nend", 7,
             "did you mean `max`?"},
            {"action go,\ncots: 1 + fuel", 5, "did you mean `cost`?"},
            {"action go\nmethod trip do\ngo()\ngo(1)\nend", 7, "expects 0 arg(s)"},
            {"action go\ntasks do\ngo()\nfly()\nend", 7, "unknown task `fly`"},
            {"variable :km, type: :integer", 4, "unknown type `integer`"},
            {"action go do\nfuel > 0\nend", 5, "`fuel > 0` is not a step"},
            {"action go do\ncheck Enum.empty?(fuel)\nend", 5, "cannot run while planning"},
            {"action go do\ncheck fuel > 0\nfeul = fuel - 1\nend", 6, "`feul` is no `variable`"},
            {"action go\nmethod trip do\nfor v <- [:a], do: go()\nend", 6,
             "put it in a `variable`"},
            {"action go(x)\nmethod trip(item) do\ngo(%{item => 1})\nend", 6,
             "cannot be the key of a map"},
            {"action go\naction go(far)", 5, "`go` is defined twice"}
          ]) do
      error = assert_raise CompileError, fn -> define("Faulty#{number}", body) end
      assert {body, error.line} == {body, line}
      assert error.description =~ said
    end
  end

  test "`add` is a function inside an expression, and a map keeps its keys" do
    body = """
    action go(n, data) do
      check add(n, 1) > 2
      if n > 0, do: fuel = sub(n, 1)
    end
    method trip, do: go(5, %{1 => 2, "{a}" => 3})
    """

    [{module, _code}] = define("Adding", body)
    plan = Taskweft.solve!(module.domain(), tasks: [[:trip]])

    assert {plan.steps, Plan.final_state(plan)} ==
             {[["go", 5, %{1 => 2, "{a}" => 3}]], %{"fuel" => 4}}
  end

  test "a module that is compiled again gives its new domain" do
    for action <- ["go", "fly"] do
      [{module, _code}] = define("Edited", "action #{action}")
      assert Taskweft.Domain.actions(module.domain()) == [action]
      :code.delete(module)
      :code.purge(module)
    end
  end
end
