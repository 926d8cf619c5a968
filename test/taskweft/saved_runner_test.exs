defmodule Taskweft.SavedRunnerTest do
  use Taskweft.Test.Case, async: true

  @fixtures Path.expand("../fixtures/running", __DIR__)

  defp inn(more \\ %{}),
    do: Taskweft.compile!([File.read!(Path.join(@fixtures, "inn.jsonld")), more])

  defp ticked(runner), do: Enum.reduce(1..20, runner, fn _, runner -> Runner.tick(runner) end)

  defp telling(names) do
    test = self()
    Map.new(names, fn name -> {name, &(send(test, {[name | &1], &2.id}) && :ok)} end)
  end

  test "a saved game of version 1 goes on, under its own domain or an edited one" do
    json = File.read!(Path.join(@fixtures, "runner_1.json"))

    for {domain, last} <- [
          {inn(), []},
          {inn(%{actions: %{nap: %{}}, tasks: [[:dine], [:nap]]}), [[:nap]]}
        ] do
      {:ok, runner} =
        Runner.load(json, domain, operators: telling([:walk, :pay, :eat] ++ Enum.concat(last)))

      runner = ticked(runner)
      assert [{[:eat], id} | rest] = received()

      assert {json =~ hd(String.split(id, "-")), String.ends_with?(id, "-3"),
              Enum.map(rest, &elem(&1, 0))} == {true, true, last}

      assert {Runner.status(runner),
              Enum.map(~w(/gold /at /plates /seen), &Runner.get(runner, &1))} ==
               {:done, [90, "inn", 2, %{"fox" => [1.5, "x"]}]}
    end
  end

  @tag :tmp_dir
  test "a journal of version 1 goes on", %{tmp_dir: folder} do
    File.cp!(Path.join(@fixtures, "journal_1.log"), Path.join(folder, "log"))

    done =
      Taskweft.run!(inn(),
        operators: telling([:walk, :pay, :eat]),
        journal: Path.join(folder, "log")
      )

    assert [{[:eat], _id}] = received()

    assert {done.steps, Map.take(done.state, ~w(gold plates))} ==
             {[~w(walk inn), ["pay"], ["eat"]], %{"gold" => 90, "plates" => 2}}
  end

  test "every value comes back as it was" do
    values = %{
      "far" => [{:float, :infinity}, 0.1],
      "tag" => [%{"@float" => "inf", "@@float" => %{}}],
      "名" => "\n\"\\"
    }

    {:ok, runner} =
      inn() |> Runner.new(state: %{seen: values}) |> Runner.dump() |> Runner.load(inn())

    assert Runner.get(runner, "/seen") == values
  end

  test "assigned tasks, bans and waits are saved" do
    ways = %{actions: %{beg: %{}}, methods: %{settle: method([[[:pay]], [[:beg]]])}}
    options = [operators: %{pay: fn [] -> {:error, :declined} end, beg: fn [] -> :running end}]
    runner = ways |> inn() |> Runner.new(options) |> Runner.assign([[:settle]]) |> ticked()
    {:ok, loaded} = runner |> Runner.dump() |> Runner.load(inn(ways), options)
    loaded = loaded |> Runner.replan() |> ticked()
    assert {Runner.steps(loaded), Runner.stats(loaded).operator_failures} == {[["beg"]], 1}
  end

  test "text that is no saved runner is an error that says where" do
    json = File.read!(Path.join(@fixtures, "runner_1.json"))

    for {text, said} <- [
          {"[", "invalid JSON"},
          {String.replace(json, ~s("tasks": null), ~s("tasks": "[")), "invalid JSON"},
          {String.replace(json, ~r/"clock": \[\d+/, ~s("clock": [#{2 ** 63 - 1})), "dump/clock"},
          {Plan.dump(Taskweft.solve!(inn())), ~s(dump/format: expected "taskweft-runner")},
          {String.replace(json, ~s("version": 1), ~s("version": 2)),
           "dump/version: expected 1; got 2"},
          {String.replace(json, ~s("running": [), ~s("running": [7,)), "dump/running"},
          {String.replace(json, ~S({\"step\":1}), ~S({\"step\":9})),
           "expected a whole number below 3"}
        ] do
      assert {:error, %{reason: :invalid_argument, message: message}} = Runner.load(text, inn())
      assert message =~ said
    end
  end

  test "a dump opens in a VM that has not run anything yet" do
    wanted = ~s("wanted": ["operator_failed", "recheck_failed", "world_changed", "deferred"])

    dump =
      Regex.replace(
        ~r/"wanted": \[.*?\]/,
        File.read!("test/fixtures/running/runner_1.json"),
        wanted
      )

    script = """
    Application.ensure_all_started(:taskweft_nif)
    domain = Taskweft.compile!(File.read!("test/fixtures/running/inn.jsonld"))
    {:ok, runner} = Taskweft.Runner.load(System.fetch_env!("DUMP"), domain)
    IO.write(Taskweft.Runner.get(runner, "/gold"))
    """

    arguments = ["-pa", Application.app_dir(:taskweft_nif, "ebin"), "-e", script]
    assert System.cmd("elixir", arguments, env: [{"DUMP", dump}]) == {"90", 0}
  end
end
