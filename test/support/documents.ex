defmodule Taskweft.Test.Documents do
  @moduledoc false
  # Short ways to write documents and to read answers.

  alias Taskweft.Test.JSON

  def get(pointer), do: %{type: "pointer/get", pointer: pointer}
  def math(node, a), do: %{type: "math/#{node}", a: a}
  def math(node, a, b), do: %{type: "math/#{node}", a: a, b: b}
  def need(pointer, value, node \\ :eq), do: %{eval: math(node, get(pointer), value)}
  def set(pointer, value), do: %{"pointer/set": pointer, value: value}
  def add(pointer, value), do: %{"pointer/add": pointer, value: value}
  def vars(inits), do: for({name, init} <- inits, do: %{name: name, init: init})
  def idle(names), do: Map.new(names, &{&1, %{}})

  @doc "Each alternative is a list of subtasks, or is written out."
  def method(params \\ [], alternatives),
    do: %{
      params: params,
      alternatives: for(way <- alternatives, do: if(is_map(way), do: way, else: %{subtasks: way}))
    }

  def text(document), do: if(is_binary(document), do: document, else: JSON.encode(document))
  def decoded({:ok, json}), do: JSON.decode(json)
  def decoded({:error, _message} = error), do: error

  def answer(document, args \\ []), do: decoded(apply(Taskweft, :plan, [text(document) | args]))

  def replan(document, plan, fail_step),
    do: decoded(Taskweft.replan(text(document), text(plan), fail_step))

  def explain(document), do: decoded(Taskweft.plan_explain(text(document)))

  @doc "The steps of the plan, which must meet the soundness contract; or the error's text."
  def steps(document) do
    case Taskweft.plan(text(document)) do
      {:ok, json} ->
        %{"plan" => steps} = JSON.decode(json)
        count = length(steps)

        %{"fail_step" => -1, "completed_steps" => ^count, "new_plan" => []} =
          replan(document, json, -1)

        steps

      {:error, message} ->
        message
    end
  end

  @doc "The value of an expression, or the error's text."
  def value(expression, variables \\ []) do
    document = %{
      variables: variables,
      actions: %{keep: %{body: [set("/out", expression)]}},
      tasks: [[:keep]]
    }

    with {:ok, domain} <- Taskweft.compile(document), {:ok, plan} <- Taskweft.solve(domain) do
      Taskweft.Plan.final_state(plan)["out"]
    else
      {:error, error} -> {:error, error.message}
    end
  end

  def nest(depth, inner, wrap), do: Enum.reduce(1..depth, inner, fn _, inner -> wrap.(inner) end)

  def example(name),
    do:
      Application.app_dir(
        :taskweft_nif,
        "priv/plans/#{name}#{if Path.extname(name) == "", do: ".jsonld"}"
      )

  def compiled(domain, problems \\ []),
    do:
      Taskweft.compile_file!([
        example("domains/#{domain}") | Enum.map(problems, &example("problems/#{&1}"))
      ])

  @doc "A bundled domain as text, with a problem's variables and tasks in place of its own."
  def merged(domain, problem) do
    [domain, problem] =
      for name <- ["domains/#{domain}", "problems/#{problem}"],
          do: JSON.decode(File.read!(example(name)))

    variables =
      for own <- domain["variables"],
          do:
            Map.merge(
              own,
              Enum.find(problem["variables"] || [], %{}, &(&1["name"] == own["name"]))
            )

    JSON.encode(%{domain | "variables" => variables, "tasks" => problem["tasks"]})
  end

  @doc "Counts for ever, and never comes back to a state."
  def endless,
    do: %{
      variables: vars(n: 0),
      actions: %{count: %{body: [add("/n", 1)]}},
      methods: %{go: method([[[:count], [:go]]])},
      tasks: [[:go]]
    }
end
