defmodule Taskweft.Operator do
  @moduledoc """
  Carries out an action in the real world.

  An operator is a module with this behaviour, `{module, context}`, or a function. A function gets
  the step's arguments and, if it takes two, the `Taskweft.Step`. It is called once each tick for as
  long as it gives `:running`.

  An operator may end with `writes`: a map for the blackboard, as for `Taskweft.Runner.merge/2`.
  """

  alias Taskweft.Step

  @type result :: :ok | {:ok, writes :: map()} | failure()
  @type failure :: {:error, reason :: term()} | {:error, reason :: term(), writes :: map()}

  @type t ::
          module()
          | {module(), context :: term()}
          | (list() -> result() | :running)
          | (list(), Step.t() -> result() | :running)

  @typedoc false
  @type resolved :: function() | {module(), context :: [term()], wants_step :: boolean()}
  @typedoc false
  @type started :: {function() | module() | {module()}, state :: term()}

  @doc "Starts the step. The context is the one paired with the module, or else the runner's."
  @callback begin(args :: list(), context :: term()) :: {:ok, state :: term()} | failure()

  @doc "Called right after `c:begin/2`, and then once each tick until the step ends."
  @callback tick(state :: term()) :: result() | :running | {:running, state :: term()}

  @doc "Called in place of `c:tick/1`, if the module has it."
  @callback tick(state :: term(), Step.t()) :: result() | :running | {:running, state :: term()}

  @doc "Called once if the step is given up before it ends."
  @callback abort(state :: term()) :: term()

  @optional_callbacks tick: 1, tick: 2

  @doc false
  @spec start(resolved(), list(), term()) :: {:running, started()} | failure()
  def start(function, args, _context) when is_function(function), do: {:running, {function, args}}

  def start({module, own, wants_step}, args, context) do
    case module.begin(args, List.first(own, context)) do
      {:ok, state} -> {:running, {if(wants_step, do: {module}, else: module), state}}
      :ok -> {:error, {:bad_return, :ok}}
      other -> result(other)
    end
  end

  @doc false
  @spec wants_step?(started()) :: boolean()
  def wants_step?({operator, _state}), do: is_tuple(operator) or is_function(operator, 2)

  @doc false
  @spec poll(started(), Step.t() | nil) :: {:running, started()} | result()
  def poll({operator, state} = started, step) do
    case call(operator, state, step) do
      :running -> {:running, started}
      {:running, state} when not is_function(operator) -> {:running, {operator, state}}
      other -> result(other)
    end
  end

  defp call(module, state, _step) when is_atom(module), do: module.tick(state)
  defp call({module}, state, step), do: module.tick(state, step)
  defp call(function, args, _step) when is_function(function, 1), do: function.(args)
  defp call(function, args, step), do: function.(args, step)

  @doc false
  @spec result(term()) :: result()
  def result(:ok), do: :ok
  def result({:ok, %{}} = result), do: result
  def result({:error, _reason} = result), do: result
  def result({:error, _reason, %{}} = result), do: result
  def result(other), do: {:error, {:bad_return, other}}

  @doc false
  @spec stop(started()) :: term()
  def stop({function, _args}) when is_function(function), do: :ok
  def stop({{module}, state}), do: module.abort(state)
  def stop({module, state}), do: module.abort(state)

  @doc false
  @spec table(Enumerable.t() | nil, Taskweft.Domain.t()) :: %{optional(String.t()) => resolved()}
  def table(operators, domain) do
    unless is_nil(operators) or is_map(operators) or is_list(operators),
      do: raise(ArgumentError, "operators must be a map, got: #{inspect(operators)}")

    table =
      Map.new(operators || [], fn {name, operator} ->
        {to_string(name), resolve(name, operator)}
      end)

    check_names!(table, domain)
  end

  @doc false
  # A misspelt name would otherwise make its action succeed at once.
  @spec check_names!(table, Taskweft.Domain.t()) :: table when table: map()
  def check_names!(table, domain) do
    actions = Taskweft.Domain.actions(domain)

    case Map.keys(Map.drop(table, actions)) do
      [] ->
        table

      [name | _] ->
        raise ArgumentError,
              "operator #{inspect(name)} names no action; the actions are #{inspect(actions)}"
    end
  end

  defp resolve(_name, function) when is_function(function, 1) or is_function(function, 2),
    do: function

  defp resolve(name, {module, context}), do: resolve(name, module, [context])
  defp resolve(name, module), do: resolve(name, module, [])

  defp resolve(name, module, context) do
    has? = &function_exported?(module, &1, &2)

    if is_atom(module) and Code.ensure_loaded?(module) and has?.(:begin, 2) and has?.(:abort, 1) and
         (has?.(:tick, 1) or has?.(:tick, 2)) do
      {module, context, has?.(:tick, 2)}
    else
      raise ArgumentError,
            "operator #{inspect(name)} must be a Taskweft.Operator module or a function of one or two arguments"
    end
  end
end
