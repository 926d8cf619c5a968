defmodule Taskweft.Operator do
  @moduledoc """
  Carries out an action in the real world.

  An operator is a module with this behaviour, `{module, context}`, or a function of the step's
  arguments that is called each tick until it gives `:ok` or `{:error, reason}` in place of
  `:running`.
  """

  @type t ::
          module() | {module(), context :: term()} | (list() -> :ok | :running | {:error, term()})

  @typedoc false
  @type started :: {module(), term()} | {function(), list()}

  @doc "Starts the step. The context is the one paired with the module, or else the runner's."
  @callback begin(args :: list(), context :: term()) :: {:ok, state :: term()} | {:error, term()}

  @doc "Called right after `c:begin/2`, and then once each tick until the step ends."
  @callback tick(state :: term()) ::
              :ok | :running | {:running, state :: term()} | {:error, term()}

  @doc "Called once if the step is given up before it ends."
  @callback abort(state :: term()) :: term()

  @doc false
  @spec start(t(), list(), term()) :: {:ok, started()} | {:error, term()}
  def start(function, args, _context) when is_function(function, 1), do: {:ok, {function, args}}
  def start({module, context}, args, _context), do: start(module, args, context)

  def start(module, args, context) do
    case module.begin(args, context) do
      {:ok, state} -> {:ok, {module, state}}
      {:error, _reason} = error -> error
      other -> {:error, {:bad_return, other}}
    end
  end

  @doc false
  @spec poll(started()) :: :ok | {:running, started()} | {:error, term()}
  def poll({operator, state} = started) do
    case if(is_function(operator), do: operator.(state), else: operator.tick(state)) do
      :ok -> :ok
      :running -> {:running, started}
      {:running, state} when is_atom(operator) -> {:running, {operator, state}}
      {:error, _reason} = error -> error
      other -> {:error, {:bad_return, other}}
    end
  end

  @doc false
  @spec stop(started()) :: term()
  def stop({operator, state}), do: is_function(operator) or operator.abort(state)

  @doc false
  # A misspelt name would otherwise make its action succeed at once.
  @spec table(Enumerable.t(), Taskweft.Domain.t()) :: %{optional(String.t()) => t()}
  def table(operators, domain) do
    actions = Taskweft.Domain.actions(domain)

    Map.new(operators, fn {name, operator} ->
      cond do
        to_string(name) not in actions ->
          raise ArgumentError,
                "operator #{inspect(name)} names no action; the actions are #{inspect(actions)}"

        valid?(operator) ->
          {to_string(name), operator}

        true ->
          raise ArgumentError,
                "operator #{inspect(name)} must be a Taskweft.Operator module or a function of one argument"
      end
    end)
  end

  defp valid?({module, _context}), do: is_atom(module) and valid?(module)

  defp valid?(module) when is_atom(module),
    do:
      Code.ensure_loaded?(module) and
        Enum.all?([begin: 2, tick: 1, abort: 1], fn {name, arity} ->
          function_exported?(module, name, arity)
        end)

  defp valid?(other), do: is_function(other, 1)
end
