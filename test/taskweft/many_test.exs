defmodule Taskweft.ManyTest do
  use Taskweft.Test.Case

  setup_all do
    {_home, home} = start_node()
    %{home: home}
  end

  defp counting, do: %{actions: %{say: %{params: [:n], body: [%{eval: math(:neq, "{n}", 3)}]}}}

  defp start_node do
    {:ok, socket} = :gen_tcp.listen(0, ip: {127, 0, 0, 1})
    {:ok, port} = :inet.port(socket)
    :gen_tcp.close(socket)

    paths =
      Enum.flat_map([:elixir, :logger, :taskweft_nif], &["-pa", Application.app_dir(&1, "ebin")])

    args =
      paths ++
        ~w(-setcookie taskweft -start_epmd false -epmd_module Elixir.Taskweft.Test.Ports -kernel inet_dist_use_interface {127,0,0,1})

    {:ok, peer, node} =
      :peer.start_link(%{
        name: ~c"n#{port}",
        host: ~c"127.0.0.1",
        longnames: true,
        connection: :standard_io,
        args: Enum.map(args, &to_charlist/1)
      })

    {:ok, _started} = :peer.call(peer, Application, :ensure_all_started, [:taskweft_nif])
    {node, peer}
  end

  test "results stream in order, with errors in their places" do
    problems = Stream.map(Stream.iterate(0, &(&1 + 1)), &[tasks: [[:say, &1]]])
    results = counting() |> Taskweft.compile!() |> Taskweft.solve_many(problems) |> Enum.take(100)

    assert for({:ok, plan} <- results, do: plan.steps) ==
             for(n <- 0..99, n != 3, do: [["say", n]])

    assert {:error, %{reason: :no_plan}} = Enum.at(results, 3)
  end

  test "a domain and a plan work on another node", %{home: home} do
    plan = Taskweft.solve!(compiled("temporal_travel"))
    assert :peer.call(home, Taskweft, :solve!, [plan.domain]).steps == plan.steps
    assert :peer.call(home, Plan, :draw, [plan, :tree]) == Plan.draw(plan, :tree)
  end

  test "no problem is lost when a node dies", %{home: home} do
    [{doomed, _}, {sound, _}] = [start_node(), start_node()]
    Process.flag(:trap_exit, true)

    script = """
    asking = %{eval: %{type: "host/check", name: "alive", args: ["{n}"]}}
    domain = Taskweft.compile!(%{actions: %{say: %{params: [:n], body: [asking]}}})
    asker = self()
    alive = fn [n] -> if node() == doomed and n > 20, do: :erlang.halt(), else: send(asker, node()) != nil end
    problems = for n <- 1..60, do: [tasks: [["say", n]]]
    steps = for plan <- Taskweft.solve_many!(domain, problems, nodes: [doomed, sound], predicates: %{alive: alive}), do: plan.steps
    {steps, self() |> Process.info(:messages) |> elem(1) |> Enum.uniq() |> Enum.sort(), Node.list()}
    """

    {{steps, used, left}, _bindings} =
      :peer.call(home, Code, :eval_string, [script, [doomed: doomed, sound: sound]], 60_000)

    assert steps == for(n <- 1..60, do: [["say", n]])
    assert {used, left} == {Enum.sort([doomed, sound]), [sound]}
  end
end
