defmodule Taskweft.Domain.Definitions do
  @moduledoc """
  The macros that `use Taskweft.Domain` brings. The manual's page on writing a domain has all their forms.

      iex> defmodule Porch do
      ...>   use Taskweft.Domain
      ...>
      ...>   variable :lit, init: false
      ...>
      ...>   action light do
      ...>     check not lit
      ...>     lit = true
      ...>   end
      ...> end
      iex> Taskweft.solve!(Porch.domain(), tasks: [[:light]]).steps
      [["light"]]
  """

  alias Taskweft.{Domain, Error}
  alias Taskweft.Domain.{Expression, Forms, Lines}

  @doc "Declares a variable. The options are `:type`, `:init` and `:default`, and are ordinary Elixir."
  defmacro variable(name, options \\ []),
    do:
      define(__CALLER__, :variables, fn ->
        {name, quote(do: Map.new([{:name, unquote(name)} | unquote(options)]))}
      end)

  @doc "Defines an action. Its options are the keys that an action has in a document."
  defmacro action(head, options \\ [], block \\ []) do
    quote do
      unquote(callable(__CALLER__, :actions, head, &Forms.action(&1, [options, block])))
      @taskweft_written unquote(Forms.written(options[:do] || block[:do]))
    end
  end

  @doc "Defines a method, from `alternative`s or else from the subtasks of its only one."
  defmacro method(head, options \\ [], block),
    do: callable(__CALLER__, :methods, head, &Forms.method(&1, [options, block]))

  @doc "Gives the tasks to plan when a call names none."
  defmacro tasks(do: block),
    do: define(__CALLER__, :tasks, fn -> {:tasks, Forms.tasks(block, :top)} end)

  defp callable(env, section, head, build) do
    define(env, section, fn ->
      {name, params} = Forms.call(head)
      {name, build.(params)}
    end)
  end

  defp define(env, section, build) do
    {name, code} = build.()
    part = Lines.mark(code, {:line, [line: env.line], nil})

    quote do:
            @taskweft_definitions(
              {unquote(section), unquote(name), unquote(env.line), unquote(part)}
            )
  catch
    {Expression, line, message} -> fail(env, line || env.line, message)
  end

  @spec fail(Macro.Env.t(), non_neg_integer(), String.t()) :: no_return()
  defp fail(env, line, message),
    do: raise(CompileError, file: env.file, line: line, description: message)

  @doc false
  defmacro __before_compile__(env) do
    options = Module.get_attribute(env.module, :taskweft_options)
    definitions = Enum.reverse(Module.get_attribute(env.module, :taskweft_definitions))

    marked =
      Enum.reduce(definitions, Map.new([name: inspect(env.module)] ++ options), &add(&2, &1, env))

    document = Lines.strip(marked)

    with {:error, error} <- Taskweft.compile(document), do: report(error, marked, env)
    if options[:imports] == nil, do: check_declared(document, env)

    quote do
      @doc "The domain as a document, to merge with others or to write as JSON."
      @spec document() :: map()
      def document, do: unquote(Macro.escape(document))

      @doc "The compiled domain. It is compiled at the first call, and then shared."
      @spec domain() :: Taskweft.Domain.t()
      def domain,
        do:
          unquote(__MODULE__).compiled(
            __MODULE__,
            unquote(:erlang.md5(:erlang.term_to_binary(document)))
          )
    end
  end

  # A document may write a variable that it does not declare, but in Elixir that looks like a local name.
  defp check_declared(document, env) do
    declared = for variable <- document[:variables] || [], do: "#{variable.name}"

    for {name, line} <-
          Enum.concat(Enum.reverse(Module.get_attribute(env.module, :taskweft_written))),
        name not in declared,
        do:
          fail(env, line, "`#{name}` is no `variable`; declare it, or name a value with `bind:`")
  end

  defp add(document, {:variables, _name, _line, variable}, _env),
    do: Map.update(document, :variables, [variable], &(&1 ++ [variable]))

  defp add(document, {section, name, line, part}, env) do
    path = if section == :tasks, do: [:tasks], else: [Access.key(section, %{}), name]
    if get_in(document, path), do: fail(env, line, "`#{name}` is defined twice")
    put_in(document, path, part)
  end

  @spec report(Error.t(), map(), Macro.Env.t()) :: no_return()
  defp report(error, marked, env) do
    faults =
      for found <- error.diagnostics,
          do:
            {Lines.find(marked, found.pointer, env.line),
             Enum.join([found.message | List.wrap(found.help)], "; ")}

    [{line, first} | others] = with [] <- Enum.sort(faults), do: [{env.line, error.message}]

    others =
      for {line, message} <- others, do: "#{Path.relative_to_cwd(env.file)}:#{line}: #{message}"

    fail(env, line, Enum.join([first | others], "\n"))
  end

  @doc false
  # The digest tells a module that has been compiled again from its old self.
  @spec compiled(module(), binary()) :: Domain.t()
  def compiled(module, digest) do
    case :persistent_term.get({__MODULE__, module}, nil) do
      {^digest, domain} ->
        domain

      _none_or_old ->
        domain = Taskweft.compile!(module.document())
        :persistent_term.put({__MODULE__, module}, {digest, domain})
        domain
    end
  end
end
