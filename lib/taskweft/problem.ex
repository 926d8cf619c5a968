defmodule Taskweft.Problem do
  @moduledoc false
  # What one call asks of a domain.

  require Record

  alias Taskweft.Limits

  # Plans store this, so fields may only be added at the end, and `writes` stays though nothing uses it.
  @fields [
    tasks: nil,
    state: nil,
    writes: nil,
    answers: nil,
    minimize: nil,
    seed: 0,
    fast: false,
    origin: "PT0S",
    reference_date: "",
    added: nil
  ]
  Record.defrecordp(:asked, @fields)

  @typedoc "Nil asks for the document's own tasks, in its own state."
  @type t :: tuple() | nil

  @doc "Reads options. Limits, and the keys in `others`, are left to the caller; any other key raises."
  @spec new(keyword(), [atom()]) :: t()
  def new([], _others), do: nil
  def new(options, others), do: List.foldr(options, asked(), &put(&1, &2, others))

  defp put({:state, []}, problem, _), do: problem
  defp put({:tasks, tasks}, problem, _), do: asked(problem, tasks: calls(tasks))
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

  defp put({:reference_date, %struct{} = time}, problem, _)
       when struct in [NaiveDateTime, DateTime],
       do: asked(problem, reference_date: struct.to_iso8601(time))

  defp put({key, value}, _problem, _)
       when key in [:minimize, :seed, :fast, :origin, :reference_date],
       do: raise(ArgumentError, "invalid value for #{inspect(key)}: #{inspect(value)}")

  defp put(option, problem, others) do
    if match?({_, _}, option) and (elem(option, 0) in others or elem(option, 0) in Limits.keys()) do
      problem
    else
      known = (Keyword.keys(@fields) -- [:writes, :answers, :added]) ++ others ++ Limits.keys()

      raise ArgumentError,
            "unknown option #{inspect(option, limit: 3)}; the options are #{inspect(known)}"
    end
  end

  @spec seed(t()) :: non_neg_integer()
  def seed(problem), do: asked(problem || asked(), :seed)

  @doc "A seed as it is stored, since JSON's integers are signed."
  @spec signed(non_neg_integer()) :: integer()
  def signed(seed), do: with(<<signed::signed-64>> <- <<seed::64>>, do: signed)

  @spec with_tasks(t(), list()) :: t()
  def with_tasks(problem, tasks), do: asked(problem || asked(), tasks: calls(tasks))

  @spec with_string_keys(t()) :: t()
  def with_string_keys(problem) do
    from_fields(
      for {key, value} <- to_fields(problem),
          do:
            {key,
             if(key in [:tasks, :state] and value,
               do: {:taskweft_string_keys, value},
               else: value
             )}
    )
  end

  @doc "The problem, with more tasks after its own."
  @spec adding(t(), list()) :: t()
  def adding(problem, []), do: problem

  def adding(problem, tasks) do
    fields = to_fields(problem)
    from_fields(Keyword.put(fields, :added, (fields[:added] || []) ++ calls(tasks)))
  end

  # As data, a list of calls such as `{:walk, :gate}` would be a keyword list.
  defp calls([{_name, _arg} | _] = tasks),
    do: Enum.map(tasks, &if(is_tuple(&1), do: Tuple.to_list(&1), else: &1))

  defp calls(tasks), do: tasks

  @doc "Its fields by name. One that an earlier release made lacks the last of them."
  @spec to_fields(t()) :: keyword()
  def to_fields(problem) do
    [:asked | values] = Tuple.to_list(problem || asked())
    Enum.zip(Keyword.keys(@fields), values) ++ Enum.drop(@fields, length(values))
  end

  @spec from_fields(keyword()) :: t()
  def from_fields(fields),
    do: List.to_tuple([:asked | for({key, default} <- @fields, do: fields[key] || default)])

  @doc "The problem, with what a predicate has said."
  @spec answered(t(), list()) :: t()
  def answered(problem, answer) do
    problem = problem || asked()
    asked(problem, answers: [answer | asked(problem, :answers) || []])
  end
end
