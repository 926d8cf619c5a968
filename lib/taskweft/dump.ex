defmodule Taskweft.Dump do
  @moduledoc false
  # The JSON form of a plan. The manual describes its format.

  alias Taskweft.{Diagnostic, Domain, Error, Limits, NIF, Predicates, Problem}

  @format "taskweft-plan"
  @version 1
  @strategies ~w(complete continue retry)

  @doc "`history` is the planner's record of a repair, which is empty for a first plan."
  @spec write(map(), String.t(), Limits.t()) :: String.t()
  def write(plan, history, limits) do
    problem = plan.problem |> Problem.to_fields() |> Keyword.delete(:writes)

    dump =
      Map.merge(Map.new(problem), %{
        format: @format,
        version: @version,
        domain: Domain.digest(plan.domain),
        seed: Problem.signed(problem[:seed]),
        steps: plan.steps,
        optimal: plan.optimal,
        bound: Map.get(plan, :bound),
        trace: if(plan.optimal != nil and plan.observations == [], do: Base.encode64(plan.trace)),
        strategy: plan.strategy,
        history: if(history != "", do: {:taskweft_json, history})
      })

    Error.unwrap!(NIF.call({:to_json, dump}, limits))
  end

  @doc "Gives the planner's answer for a repaired plan, and the problem that it is for."
  @spec read(String.t(), Domain.t(), Predicates.t(), Limits.t()) ::
          {:ok, map(), Problem.t()} | {:error, Error.t()}
  def read(json, domain, predicates, limits) do
    with {:ok, entries} <- NIF.call({:entries, json}, limits),
         dump = Map.new(entries),
         :ok <- check(dump) do
      same? = dump["domain"] == Domain.digest(domain)
      run = &Predicates.run(domain, &1, predicates, limits)

      with {:ok, trace} when same? <- Base.decode64(dump["trace"] || "-"),
           {{:ok, loaded}, problem} <- run.(replay(dump, domain, trace)) do
        {:ok, as_dumped(loaded, dump, {dump["optimal"], dump["bound"]}), problem}
      else
        _no_trace_that_fits ->
          # Steps can often be scheduled in several ways, and a proof is about one.
          quality = if dump["optimal"] != nil, do: {false, if(same?, do: dump["bound"], else: 0)}

          case run.({:reload, domain.handle, problem(dump), dump["history"], dump["steps"]}) do
            {{:ok, {:fits, loaded}}, problem} -> {:ok, as_dumped(loaded, dump, quality), problem}
            {{:ok, repaired}, problem} -> {:ok, repaired, problem}
            {error, _problem} -> error
          end
      end
    end
  end

  defp replay(dump, domain, trace) do
    stored = %{
      steps: dump["steps"],
      trace: trace,
      observations: [],
      finished: [],
      banned: [],
      new_tasks: 0
    }

    {:inspect, domain.handle, problem(dump), :whole, {nil, nil}, stored}
  end

  defp as_dumped(%{found: found} = loaded, dump, quality),
    do: %{loaded | found: put_elem(found, 3, quality), strategy: dump["strategy"]}

  defp problem(dump) do
    options = for key <- ~w(minimize seed fast origin reference_date)a, do: {key, dump["#{key}"]}
    data = for key <- ~w(tasks added state answers)a, do: {key, dump["#{key}"]}

    options
    |> Problem.new([])
    |> Problem.to_fields()
    |> Keyword.merge(data)
    |> Problem.from_fields()
  end

  defp check(dump) do
    list? = &(is_list(&1) or is_nil(&1))

    rules = [
      {"format", &(&1 == @format), inspect(@format) <> ", as Taskweft.Plan.dump/1 writes"},
      {"version", &(&1 == @version), "#{@version}, the latest version that this release reads"},
      {"steps", &is_list/1, "an array"},
      {"history", &(is_nil(&1) == is_nil(dump["strategy"])),
       "a history if, and only if, there is a strategy"},
      {"added", list?, "an array or null"},
      {"answers", list?, "an array or null"},
      {"minimize", &(&1 in [nil, "cost", "makespan"]), ~s("cost", "makespan" or null)},
      {"seed", &is_integer/1, "an integer"},
      {"fast", &is_boolean/1, "a boolean"},
      {"origin", &is_binary/1, "a string"},
      {"reference_date", &is_binary/1, "a string"},
      {"optimal", &(&1 in [nil, true, false]), "a boolean or null"},
      {"trace", &(is_nil(&1) or is_binary(&1)), "a string or null"},
      {"bound", &(is_nil(&1) or is_number(&1)), "a number or null"},
      {"strategy", &(&1 in [nil | @strategies]), "the name of a strategy, or null"}
    ]

    case Enum.find(rules, fn {key, valid?, _wanted} -> not valid?.(dump[key]) end) do
      nil ->
        :ok

      {key, _valid?, wanted} ->
        got = with {:taskweft_json, text} <- dump[key], do: text

        message =
          "dump/#{key}: expected #{wanted}; got #{inspect(got, limit: 4, printable_limit: 80)}"

        fault = %Diagnostic{severity: :error, message: message, pointer: "/" <> key}
        {:error, %Error{reason: :invalid_argument, message: message, diagnostics: [fault]}}
    end
  end
end
