defmodule Taskweft.LimitsTest do
  use Taskweft.Test.Case

  defp configure(key, value) do
    Application.put_env(:taskweft_nif, key, value)
    on_exit(fn -> Application.delete_env(:taskweft_nif, key) end)
  end

  test "a limit is an error of its own, from an option or from the config" do
    domain = Taskweft.compile!(endless())
    assert {:error, %{reason: :time_limit}} = Taskweft.solve(domain, time_limit: 1)
    assert {:error, %{reason: :memory_limit}} = Taskweft.solve(domain, memory_limit: 1_000_000)

    assert {:error, %{message: "the input is too large" <> _}} =
             Taskweft.compile(text(endless()), input_limit: 20)

    configure(:memory_limit, 1_000_000)
    assert steps(endless()) == "planner_memory_budget_exceeded"
    assert replan(endless(), [[:count]], -1) == {:error, "planner_memory_budget_exceeded"}
  end

  test "values, strings and states that grow at each step are stopped" do
    for {start, grow} <- [
          {"ab", set("/v", "{v}{v}")},
          {[1], set("/v", ["{v}", "{v}"])},
          {[1], set("/v", ["{v}"])},
          {%{}, set("/v/inner", get("/v"))}
        ] do
      domain =
        Taskweft.compile!(%{
          variables: vars(v: start),
          actions: %{grow: %{body: [grow]}},
          tasks: List.duplicate([:grow], 500)
        })

      assert {:error, error} = Taskweft.solve(domain, memory_limit: 5_000_000)
      assert error.reason == :memory_limit or error.message =~ "nested more than 128 deep"
    end
  end

  # The padding sends each call to a dirty scheduler, whose stack is the smallest.
  test "the deepest nesting that can be allowed fits the stack, and deeper is refused" do
    padded = &Map.put(&1, :description, String.duplicate(" ", 400_000))
    guarded = &padded.(%{actions: %{a: %{body: [%{eval: &1}]}}, tasks: [[:a]]})
    relation = nest(248, "R", &%{type: :union, a: &1, b: "R"})

    for document <- [
          guarded.(nest(250, true, &math(:not, &1))),
          guarded.(nest(250, true, &%{type: :select, condition: true, a: &1, b: 0})),
          guarded.(nest(250, true, &%{type: :switch, selection: 0, default: &1})),
          guarded.(nest(250, true, &math(:eq, &1, true))),
          guarded.(math(:neq, nest(248, %{type: "math/random"}, &[&1]), 0)),
          guarded.(math(:not, %{type: "rebac/check", rel: relation, subject: "s", object: "o"})),
          padded.(%{
            variables: vars(v: nest(250, 1, &%{k: &1})),
            actions: %{a: %{body: [set("/w", get("/v"))]}},
            tasks: [[:a]]
          }),
          padded.(%{
            variables: vars(v: [1]),
            actions: idle([:a]),
            tasks: nest(125, [[:a]], &[%{for_each: %{name: :k, in: "/v"}, subtasks: &1}])
          }),
          padded.(%{actions: idle([:a]), tasks: nest(125, [[:a]], &[%{parallel: &1}])})
        ] do
      assert Taskweft.solve!(Taskweft.compile!(document, depth_limit: 256),
               depth_limit: 256,
               state: %{}
             ).steps == [["a"]]

      assert steps(document) =~ "nested more than 128 deep"
    end

    assert steps(String.duplicate("[", 1_000_000)) =~ "nested more than 128 deep"
    assert {:error, %{message: message}} = Taskweft.compile(%{tasks: nest(100_000, [], &[&1])})
    assert message =~ "nested more than 128 deep"
  end

  @tag :tmp_dir
  test "an answer that long names, escapes or imports would swell is refused", %{tmp_dir: dir} do
    configure(:memory_limit, 8_000_000)

    long = %{
      methods: %{m: method([%{name: String.duplicate("n", 100_000)}])},
      tasks: List.duplicate([:m], 200)
    }

    assert explain(long) == {:error, "planner_memory_budget_exceeded"}

    assert steps(%{
             actions: %{a: %{params: [:x]}},
             variables: vars(v: String.duplicate("\x01", 100_000)),
             methods: %{m: method([[[:a, "{v}"]]])},
             tasks: List.duplicate([:m], 20)
           }) == "planner_memory_budget_exceeded"

    File.write!(Path.join(dir, "leaf"), text(%{description: String.duplicate("d", 100_000)}))

    importing =
      text(%{"@type": "domain:Problem", name: "p", imports: Map.new(1..200, &{"i#{&1}", "leaf"})})

    assert Taskweft.JSONLD.Loader.load_string(importing, base_dir: dir) ==
             {:error, "planner_memory_budget_exceeded"}
  end

  # Each case would take gigabytes if its memory went uncounted, and so would end a VM with this cap.
  if :os.type() == {:unix, :linux} do
    test "inputs that ask for too much end at the limit, in a VM whose memory is capped" do
      ebin = Application.app_dir(:taskweft_nif, "ebin")

      script =
        ~s(ulimit -d 1500000 && exec elixir --erl "+S 2 +MIscs 64" -pa "$0" test/support/capped.exs)

      assert {output, 0} = System.cmd("sh", ["-c", script, ebin], stderr_to_stdout: true)
      endings = for line <- String.split(output, "\n", trim: true), do: String.split(line)
      assert length(endings) == 10
      assert Enum.reject(endings, &match?([_name, "memory_limit"], &1)) == []
    end
  end

  test "a library that is loaded again keeps the configured limits" do
    script = """
    Application.put_env(:taskweft_nif, :input_limit, 5)
    {:ok, _started} = Application.ensure_all_started(:taskweft_nif)
    :code.delete(Taskweft.NIF)
    :code.purge(Taskweft.NIF)
    Taskweft.NIF.plan(~s({"tasks": []}))
    """

    ebin = Application.app_dir(:taskweft_nif, "ebin")
    assert {output, 1} = System.cmd("elixir", ["-pa", ebin, "-e", script], stderr_to_stdout: true)
    assert output =~ "over 5 bytes"
  end

  test "a term that shares its parts counts at its full size" do
    assert {:error, %{reason: :memory_limit}} =
             Taskweft.compile(%{tasks: nest(100, [], &[&1, &1])}, memory_limit: 1_000_000)
  end

  test "searches stop when their callers die, and give the dirty schedulers back" do
    domain =
      Taskweft.compile!(%{
        endless()
        | methods: %{go: method([[[:go], [:count]], []])},
          tasks: [[:go], %{goal: [%{pointer: "/n", eq: -1}]}]
      })

    callers =
      for _ <- 1..System.schedulers_online(),
          do: spawn(fn -> Taskweft.solve(domain, time_limit: :timer.hours(1)) end)

    is_searching =
      &(Process.info(&1, :current_function) == {:current_function, {Taskweft.NIF, :fully, 2}})

    Enum.find(Stream.repeatedly(fn -> Process.sleep(20) end), fn _ ->
      Enum.all?(callers, is_searching)
    end)

    Enum.each(callers, &Process.exit(&1, :kill))
    assert Taskweft.NIF.plan(~s({"tasks": []})) == "[]"
  end

  test "a search that minimises and asks predicates gives its best plan when time runs out" do
    double = math(:mul, get("/n"), 2)
    cost = math(:add, 1, math(:mul, 0, get("/n")))
    asks = %{eval: %{type: "host/check", name: "fine", args: [get("/n")]}}

    domain =
      Taskweft.compile!(%{
        variables: vars(n: 0),
        actions: %{
          one: %{cost: cost, body: [set("/n", math(:add, double, 1))]},
          zero: %{cost: cost, body: [asks, set("/n", double)]}
        },
        methods: %{digit: method([[[:one]], [[:zero]]])},
        tasks: List.duplicate([:digit], 40)
      })

    slowly = fn _args -> Process.sleep(60) == :ok end
    plan = Taskweft.solve!(domain, minimize: :cost, time_limit: 500, predicates: %{fine: slowly})
    assert {length(plan.steps), plan.optimal} == {40, false}
  end
end
