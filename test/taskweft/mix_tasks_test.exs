defmodule Taskweft.MixTasksTest do
  use Taskweft.Test.Case

  import ExUnit.CaptureIO

  alias Mix.Tasks.Taskweft.{Check, Validate}
  alias Mix.Tasks.Taskweft.Plan, as: Task

  defp taxi, do: [example("domains/temporal_travel"), example("problems/travel_taxi")]

  defp printed(args, input \\ ""),
    do: capture_io([input: input, capture_prompt: false], fn -> Task.run(args) end)

  defp failure(task, args, input),
    do:
      capture_io(:stderr, fn ->
        assert capture_io([input: input, capture_prompt: false], fn ->
                 assert catch_exit(task.run(args)) == {:shutdown, 1}
               end) ==
                 ""
      end)

  test "validate reads the plans that plan prints, and names the first wrong step" do
    courier = [example("domains/courier.hddl"), example("problems/courier_one_letter.hddl")]
    ferry = [example("domains/ferry.pddl"), example("problems/ferry_two_cars.pddl")]

    for {files, format} <- [{taxi(), "json"}, {courier, "ipc"}, {ferry, "ipc"}],
        plan = printed(files ++ ["--format", format]),
        saved <- [
          plan,
          String.replace(plan, "\n", "\r"),
          "\uFEFF" <> String.replace(plan, "\n", "\r\n")
        ] do
      path = Path.join(System.tmp_dir!(), "plan-#{System.unique_integer([:positive])}")
      File.write!(path, saved)
      assert capture_io(fn -> Validate.run(files ++ [path]) end) =~ ~r/^valid: \d+ step/
      File.rm!(path)
    end

    assert failure(Validate, taxi() ++ ["-"], ~s([["hail", "ada"]])) =~ "stops short after 1 step"
  end

  test "prints a table, a tree, a chart or JSON" do
    assert printed(taxi()) == """
           #  step                start   end        duration
           0  hail(ada)           PT0S    PT4M       PT4M
           1  ride(ada, airport)  PT4M    PT1H9M     PT1H5M
           2  pay(ada)            PT1H9M  PT1H9M30S  PT30S
           3 steps, PT1H9M30S
           """

    assert printed(taxi() ++ ~w(--format tree)) =~
             "└─ travel(ada, airport) [by_taxi]\n   ├─ 0. hail(ada)"

    assert printed([
             example("domains/theatres") | ~w(--format gantt --time-limit 60s --memory-limit 1G)
           ]) =~ ~r/^north +│█/mu

    assert JSON.decode(printed(taxi() ++ ~w(--format json))) ==
             answer(merged("temporal_travel", "travel_taxi"))
  end

  test "reads standard input, and shows a repair" do
    assert printed(
             [hd(taxi()), "-", "--replan", "0"],
             ~s({"tasks": [["travel", "ada", "bakery"]]})
           ) =~ ~r/strategy: continue.*ride\(ada, bakery\)/s
  end

  test "errors go to standard error, with a status of 1" do
    poor = ~s({"variables": [{"name": "cash", "init": {"ada": 1}}]})

    assert failure(Task, taxi() ++ ["-", "--explain"], poor) =~
             "`pay(ada)`: `/cash/ada` is 1.0, needs at least 30.5 (`/fare/ada`)"

    assert failure(Task, ["absent.jsonld"], "") =~ "failed to read"
    assert failure(Check, ["-"], ~s({"tasks": [["a"], ["b"]]})) =~ "2 error(s), 0 warning(s)"
    assert capture_io(fn -> Check.run(taxi()) end) == "0 error(s), 0 warning(s)\n"
  end
end
