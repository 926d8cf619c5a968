defmodule Taskweft.NodesTest do
  use Taskweft.Test.Case, async: true

  @nan %{type: "math/NaN"}
  @inf %{type: "math/Inf"}
  @half :math.sqrt(0.5)
  @quarter :math.pi() / 2

  defp node(name, inputs), do: value(Map.put(Map.new(inputs), :type, name))

  defp near?(got, wanted) when is_list(wanted),
    do: length(got) == length(wanted) and Enum.all?(Enum.zip_with(got, wanted, &near?/2))

  defp near?(got, wanted), do: is_number(got) and abs(got - wanted) < 1.0e-6

  test "scalars follow the specification at its edges" do
    for {name, inputs, wanted} <- [
          {"div", [a: 7, b: 2], 3},
          {"div", [a: 7, b: 0], 0},
          {"div", [a: 7, b: 2.0], 3.5},
          {"div", [a: 1.0, b: 0.0], {:float, :infinity}},
          {"rem", [a: -7, b: 2], -1},
          {"rem", [a: 1.0, b: 0], {:float, :nan}},
          {"clamp", [a: 5, b: 10, c: 0], 5},
          {"min", [a: @nan, b: 1], {:float, :nan}},
          {"max", [a: 1, b: @nan], {:float, :nan}},
          {"sign", [a: @nan], {:float, :nan}},
          {"div", [a: 1, b: math(:min, 0.0, math(:neg, 0.0))], {:float, :neg_infinity}},
          {"pow", [a: 1, b: @nan], {:float, :nan}},
          {"pow", [a: -1, b: @inf], {:float, :nan}},
          {"round", [a: -2.5], -3.0},
          {"fract", [a: -0.25], 0.75},
          {"mix", [a: 2, b: 4, t: 0.5], 3.0},
          {"smoothStep", [a: 0, b: 2, c: 1], 0.5},
          {"eq", [a: 1, b: 1.0], true},
          {"eq", [a: 2 ** 53 + 1, b: 2.0 ** 53], false},
          {"eq", [a: @nan, b: @nan], false},
          {"le", [a: @nan, b: 1], false},
          {"lt", [a: "a", b: "b"], true},
          {"and", [a: 6, b: 3], 2},
          {"or", [a: nil, b: true], true},
          {"not", [a: 0], -1},
          {"lsl", [a: 1, b: 63], -(2 ** 31)},
          {"asr", [a: -8, b: 1], -4},
          {"clz", [a: 0], 32},
          {"floatToInt", [a: 2.0 ** 32 + 5.9], 2 ** 32 + 5},
          {"floatToInt", [a: @nan], 0},
          {"floatToBool", [a: @nan], false},
          {"select", [a: false, b: 1, c: 2], 2},
          {"switch", [selection: 2, default: 0, "2": 9], 9}
        ],
        do: assert({name, inputs, node(name, inputs)} === {name, inputs, wanted})
  end

  test "and, or, select and switch evaluate only what they need" do
    fault = math(:add, "a", 1)
    assert {:error, _} = value(fault)

    assert [
             node("and", a: false, b: fault),
             node("or", a: true, b: fault),
             node("select", condition: true, a: 1, b: fault),
             node("switch", selection: 0, default: 1, "5": fault)
           ] == [false, true, 1, 1]
  end

  test "vectors, row-major matrices, quaternions and colour" do
    about_z = [0, 0, @half, @half]

    for {name, inputs, wanted} <- [
          {"add", [a: [1, 2], b: [10, 20]], [11, 22]},
          {"mul", [a: [1, 2], b: 3], [3, 6]},
          {"max", [a: [1, 9], b: [5, 5]], [5, 9]},
          {"sin", [a: [0, @quarter]], [0, 1]},
          {"length", [a: [3, 4]], 5},
          {"normalize", [a: -3], -1},
          {"normalize", [a: [0, 0]], [0, 0]},
          {"cross", [a: [1, 0, 0], b: [0, 1, 0]], [0, 0, 1]},
          {"rotate2D", [a: [1, 0], angle: @quarter], [0, 1]},
          {"rotate3D", [a: [1, 0, 0], rotation: about_z], [0, 1, 0]},
          {"slerp", [a: [2, 0], b: [0, -4], c: 0.5], [3 * @half, -3 * @half]},
          {"slerp", [a: [1, 0, 0], b: [0, 0, 1], c: 0.5], [@half, 0, @half]},
          {"slerp", [a: [1, 0], b: [-1, -1.0e-10], c: 0.5], [0, -1]},
          {"div", [a: %{type: "slerp", a: [1.0e200, 0], b: [0, 1.0e200], c: 0.5}, b: 1.0e200],
           [@half, @half]},
          {"asinh", [a: 1.0e308], 709.889355822726},
          {"mul", [a: math(:inverse, [1.0e-155, 0, 0, 1.0e-155]), b: 1.0e-155], [1, 0, 0, 1]},
          {"inverse", [a: [0.1, 0.1, 0.3, 0.7, 0.7, 0.2, 0.9, 0.9, 0.6]], List.duplicate(0, 9)},
          {"extract4x4",
           [
             a: %{
               type: "matCompose",
               translation: [0, 0, 0],
               rotation: about_z,
               scale: [@inf, 1, 1]
             },
             output: 12
           ], 0},
          {"quatFromDirections", [a: [1, 0, 0], b: [0, 1, 0]], about_z},
          {"div", [a: math(:extract2, math(:combine2, 1, 2)), b: 2], 0.5},
          {"transform", [a: [1, 0], b: [1, 2, 3, 4]], [1, 3]},
          {"matMul", [a: [1, 2, 3, 4], b: [0, 1, 1, 0]], [2, 1, 4, 3]},
          {"inverse", [a: [1, 2, 0, 1]], [1, -2, 0, 1]},
          {"determinant", [a: [2, 0, 0, 0, 3, 0, 1, 1, 4]], 24},
          {"transpose", [a: [1, 2, 3, 4]], [1, 3, 2, 4]},
          {"extract2x2", [a: [1, 2, 3, 4], b: 2], 3},
          {"matCompose", [translation: [7, 8, 9], rotation: about_z, scale: [2, 1, 1]],
           [0, -1, 0, 7, 2, 0, 0, 8, 0, 0, 1, 9, 0, 0, 0, 1]},
          {"matDecompose",
           [a: [0, -1, 0, 7, 2, 0, 0, 8, 0, 0, 1, 9, 0, 0, 0, 1], output: "rotation"], about_z},
          {"quatSlerp", [a: [0, 0, 0, 1], b: [0, 0, 1, 0], c: 0.5], about_z},
          {"quatFromUpForward", [up: [-1, 0, 0], forward: [0, 0, 1]], about_z},
          {"quatFromAngles", [x: @quarter, y: @quarter, z: 0], [0.5, 0.5, -0.5, 0.5]},
          {"quatFromAngles", [x: @quarter, y: @quarter, z: 0, configuration: %{order: "xyz"}],
           [0.5, 0.5, 0.5, 0.5]},
          {"rgbToOkLCh", [r: 1, g: 1, b: 1], 1},
          {"rgbToOkLCh", [r: 1, g: 0, b: 0, output: "c"], 0.257683},
          {"rgbFromOkLCh", [l: 0.5, c: 0, h: 0, b: 2], 0.125}
        ],
        do:
          assert(
            near?(node(name, inputs), wanted),
            "#{name} of #{inspect(inputs)} is #{inspect(node(name, inputs))}"
          )

    assert node("length", a: [@inf, @nan]) == {:float, :infinity}
    assert node("inverse", a: [1, 2, 2, 4], b: 1) == false

    assert {:error, "action keep: math/add needs numbers, or lists of numbers of one length" <> _} =
             node("add", a: [1, 2], b: [1, 2, 3])
  end

  test "the turn between opposite directions reverses them" do
    for x <- -3..3, y <- -3..3, z <- 1..3 do
      from = math(:normalize, [x, y, z])
      turn = math(:quatFromDirections, from, math(:neg, from))

      assert near?(node("add", a: from, b: %{type: "rotate3D", a: from, rotation: turn}), [
               0,
               0,
               0
             ])
    end
  end

  test "the components of a typed vector are floats" do
    assert value(math(:div, get("/v/0"), 2), [%{name: :v, type: :float2, init: [1, 2]}]) === 0.5
  end

  test "no case or setting of a node is passed over" do
    assert node("switch", selection: 1, default: 0, "1": 9, cases: [1.0]) == 9

    assert {:error, "action keep: unknown key of math/switch `01`" <> _} =
             node("switch", selection: 1, default: 0, "01": 7)

    assert {:error, "action keep: unknown key of configuration `output`" <> _} =
             node("pointer/get", configuration: %{pointer: "/out", output: "isValid"})
  end
end
