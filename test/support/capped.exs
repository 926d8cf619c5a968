# Small inputs that ask for far more than the limits allow. Prints how each call ends.
{:ok, _started} = Application.ensure_all_started(:taskweft_nif)
Application.put_env(:taskweft_nif, :memory_limit, 32 * 1024 * 1024)
Application.put_env(:taskweft_nif, :time_limit, 60_000)

import Taskweft.Test.Documents
alias Taskweft.{Plan, Runner}

keys = &Map.new(1..&1, fn n -> {"k#{n}", &2} end)
long = Enum.to_list(1..20_000)
each = &%{for_each: %{name: :k, in: "/keys"}, subtasks: [&1]}

world =
  &Taskweft.compile!(
    Map.put(&1, :variables, vars(keys: keys.(20_000, 1), lists: [long], long: long, copy: 0))
  )

failure = fn domain ->
  domain
  |> Runner.new(
    notify:
      &with(
        {failed, _what, error} when failed in [:step_failed, :plan_failed] <- &1,
        do: raise(error)
      )
  )
  # A short plan with no news would not need its steps' names.
  |> Runner.tick(budget: 1)
  |> Runner.put("/copy", 1)
  |> Runner.tick(budget: 1_000_000)
end

cases = [
  arguments: fn ->
    Taskweft.applicable!(
      world.(%{actions: %{a: %{params: [:k, :v], ranges: %{k: "/keys", v: "/lists"}}}})
    )
  end,
  resources: fn ->
    %{actions: %{a: %{resources: ["{long}"]}}, tasks: [each.([:a])]}
    |> world.()
    |> Taskweft.solve!()
    |> Plan.schedule()
  end,
  state: fn ->
    %{
      actions: %{a: %{params: [:k], body: [set("/keys/{k}", "{long}")]}},
      tasks: [each.([:a, "{k}"])]
    }
    |> world.()
    |> Taskweft.solve!()
    |> Plan.final_state()
  end,
  questions: fn ->
    ask = %{eval: %{type: "host/check", name: "yes", args: ["{k}", "{long}"]}}

    %{actions: %{a: %{params: [:k], body: [ask]}}, tasks: [each.([:a, "{k}"])]}
    |> world.()
    |> Taskweft.solve!(predicates: %{yes: fn _args -> true end})
  end,
  binds: fn ->
    failure.(
      world.(%{
        actions: %{a: %{bind: for(n <- 1..1000, do: %{name: "b#{n}", pointer: "/long"})}},
        tasks: [[:a]]
      })
    )
  end,
  reversals: fn ->
    failure.(world.(%{actions: %{a: %{body: [set("/copy", "{long}")]}}, tasks: [each.([:a])]}))
  end,
  effects: fn ->
    Taskweft.solve!(
      Taskweft.compile!([
        "(define (domain d) (:predicates (g) (p ?a ?b ?c ?d)) (:action a :effect (and (g) (forall (?a ?b ?c ?d) (p ?a ?b ?c ?d)))))",
        "(define (problem p) (:domain d) (:objects #{Enum.join(Map.keys(keys.(300, 1)), " ")}) (:goal (g)))"
      ])
    )
  end,
  prefixes: fn ->
    Taskweft.compile!(%{
      imports: %{String.duplicate("p", 4_000_000) => %{imports: keys.(900, %{})}}
    })
  end,
  names: fn ->
    Taskweft.compile!(%{
      imports: %{String.duplicate("p", 1_000_000) => %{actions: keys.(5000, %{})}}
    })
  end,
  search: fn -> Taskweft.solve!(Taskweft.compile!(endless())) end
]

for {name, call} <- cases do
  ending = fn ->
    try do
      call.() && :ok
    rescue
      error in Taskweft.Error -> error.reason
    end
  end

  IO.puts("#{name} #{ending |> Task.async() |> Task.await(:infinity)}")
end
