defmodule Taskweft.Problem do
  @moduledoc false
  # What one call asks of a domain, and the dialogue in which predicates are answered.

  require Record

  alias Taskweft.{Domain, Error, Limits, Native}

  # Plans store this, so fields may only be added at the end.
  @fields [
    tasks: nil,
    state: nil,
    writes: nil,
    answers: nil,
    minimize: nil,
    seed: 0,
    fast: false,
    origin: "PT0S",
    reference_date: ""
  ]
  Record.defrecordp(:asked, @fields)

  @typedoc "Nil asks for the document's own tasks, in its own state."
  @type t :: tuple() | nil
  @type predicates :: %{optional(String.t()) => function()}

  @doc "Reads options. Limits, and the keys in `others`, are left to the caller; any other key raises."
  @spec new(keyword(), [atom()]) :: t()
  def new([], _others), do: nil
  def new(options, others), do: List.foldr(options, asked(), &put(&1, &2, others))

  defp put({:tasks, tasks}, problem, _), do: asked(problem, tasks: tasks)
  defp put({:state, state}, problem, _), do: asked(problem, state: state)

  defp put({:minimize, what}, problem, _) when what in [nil, :cost, :makespan],
    do: asked(problem, minimize: what)

  defp put({:minimize, what}, problem, _) when what in ["cost", "makespan"],
    do: asked(problem, minimize: String.to_existing_atom(what))

  defp put({:seed, seed}, problem, _) when is_integer(seed),
    do: asked(problem, seed: Bitwise.band(seed, 0xFFFFFFFFFFFFFFFF))

  defp put({:fast, fast}, problem, _) when is_boolean(fast), do: asked(problem, fast: fast)

  defp put({:origin, origin}, problem, _) when is_binary(origin),
    do: asked(problem, origin: origin)

  defp put({:reference_date, date}, problem, _) when is_binary(date) or is_struct(date, Date),
    do: asked(problem, reference_date: to_string(date))

  defp put({key, value}, _problem, _)
       when key in [:minimize, :seed, :fast, :origin, :reference_date],
       do: raise(ArgumentError, "invalid value for #{inspect(key)}: #{inspect(value)}")

  defp put(option, problem, others) do
    if match?({_, _}, option) and (elem(option, 0) in others or elem(option, 0) in Limits.keys()) do
      problem
    else
      known = (Keyword.keys(@fields) -- [:writes, :answers]) ++ others ++ Limits.keys()

      raise ArgumentError,
            "unknown option #{inspect(option, limit: 3)}; the options are #{inspect(known)}"
    end
  end

  @doc "The problem of an agent whose blackboard holds these writes."
  @spec on_board(t(), list()) :: t()
  def on_board(problem, writes), do: asked(problem || asked(), writes: writes)

  @spec predicates(Enumerable.t() | nil) :: predicates()
  def predicates(nil), do: %{}

  def predicates(given) do
    Map.new(given, fn
      {name, function} when is_function(function) -> {to_string(name), function}
      {name, _other} -> raise ArgumentError, "the predicate #{inspect(name)} must be a function"
    end)
  end

  @doc """
  Runs a request, whose third element is its problem, and answers what it asks. A search that can
  pause goes on from where it was; any other starts again, knowing one more answer.
  Gives the reply, and the problem with the answers.
  """
  @spec run(Domain.t(), tuple(), predicates(), Limits.t()) :: {term(), t()}
  def run(domain, request, predicates, limits) do
    case Domain.call(domain, request, limits) do
      {:question, _, _, _, _} = question ->
        converse(question, {domain, request, predicates, limits, now()})

      reply ->
        {reply, elem(request, 2)}
    end
  end

  defp converse(
         {:question, name, args, epoch, pending},
         {domain, request, predicates, limits, began}
       ) do
    with {:ok, holds} <- ask(predicates, name, args) do
      {answer, problem} = {[name, args, epoch, holds], elem(request, 2) || asked()}

      request =
        put_elem(request, 2, asked(problem, answers: [answer | asked(problem, :answers) || []]))

      reply =
        cond do
          now() - began >= elem(limits, 0) ->
            Error.result(:time_limit, "planner_time_budget_exceeded")

          pending ->
            Native.call({:resume, elem(pending, 0), nil, answer}, limits)

          true ->
            Domain.call(
              domain,
              request,
              put_elem(limits, 0, max(elem(limits, 0) - (now() - began), 0))
            )
        end

      converse(reply, {domain, request, predicates, limits, began})
    else
      error -> {error, nil}
    end
  end

  defp converse(reply, {_domain, request, _predicates, _limits, _began}),
    do: {reply, elem(request, 2)}

  @spec ask(predicates(), String.t(), list()) :: {:ok, boolean()} | {:error, Error.t()}
  def ask(predicates, name, args) do
    case predicates do
      %{^name => predicate} -> verdict(predicate.(args), name)
      _ -> Error.result(:predicate, "no predicate #{inspect(name)} was given in `predicates:`")
    end
  catch
    kind, reason ->
      banner = Exception.format_banner(kind, reason, __STACKTRACE__)

      Error.result(
        :predicate,
        "the predicate #{inspect(name)} failed on #{inspect(args)}: #{banner}"
      )
  end

  defp verdict(holds, _name) when is_boolean(holds), do: {:ok, holds}

  defp verdict(other, name),
    do:
      Error.result(
        :predicate,
        "the predicate #{inspect(name)} must give true or false, got: #{inspect(other)}"
      )

  defp now, do: System.monotonic_time(:millisecond)
end
