defmodule Taskweft.Domain.Forms do
  @moduledoc false
  # Actions, methods and tasks in Elixir's syntax, as quoted code that builds their parts of a document.
  # A key that is not known here is passed on, so that the planner's reader judges it.

  import Taskweft.Domain.Expression,
    only: [amounts: 1, assignment: 3, at: 2, pointer: 1, refuse: 2, text: 1, value: 1, value: 2]

  import Taskweft.Domain.Lines, only: [mark: 2]

  @phases [:on_start, :on_success, :on_abort, :plan_only]

  @doc "Takes the arguments of `action` after its head."
  @spec action([Macro.t()], [Macro.t()]) :: Macro.t()
  def action(params, args) do
    {block, options} = split(args)
    object([params: Enum.map(params, &name/1), body: steps(block, [])] ++ options(options))
  end

  @spec method([Macro.t()], [Macro.t()]) :: Macro.t()
  def method(params, args) do
    {block, options} = split(args)
    {checks, rest} = Enum.split_while(statements(block), &match?({:check, _, [_]}, &1))

    alternatives =
      if Enum.any?(rest, &match?({:alternative, _, _}, &1)),
        do: Enum.map(rest, &alternative/1),
        else: [object(subtasks: Enum.map(rest, &task(&1, :inner)))]

    checks = for {:check, _meta, [condition]} <- checks, do: {:check, condition}

    object(
      [params: Enum.map(params, &name/1), alternatives: alternatives] ++
        options(options ++ checks)
    )
  end

  @doc "The names of the variables that an action's steps change, each with its line."
  @spec written(Macro.t()) :: [{String.t(), pos_integer()}]
  def written(block), do: Enum.flat_map(statements(block), &targets/1)

  defp targets({change, meta, [target | _]}) when change in [:=, :add, :sub, :append, :clear],
    do: for(name <- List.wrap(root(target)), do: {name, meta[:line]})

  defp targets({_form, _meta, [_ | _] = args}),
    do:
      for(
        {key, block} when key in [:do, :else] <- List.wrap(List.last(args)),
        found <- written(block),
        do: found
      )

  defp targets(_other), do: []

  defp root({{:., _, [Access, :get]}, _meta, [base, _key]}), do: root(base)
  defp root({{:., _, [base, _key]}, _meta, []}), do: root(base)
  defp root({name, _meta, context}) when is_atom(name) and is_atom(context), do: "#{name}"
  defp root(_other), do: nil

  @spec tasks(Macro.t(), :top | :inner) :: [Macro.t()]
  def tasks(block, level), do: Enum.map(statements(block), &task(&1, level))

  @doc "The name and the arguments of `drive(van, to)`, or of a bare `rest`."
  @spec call(Macro.t()) :: {String.t(), [Macro.t()]}
  def call({{:., _, [prefix, name]}, _meta, args}), do: {"#{elem(call(prefix), 0)}.#{name}", args}

  def call({name, _meta, args} = ast) when is_atom(name) do
    args = if is_list(args), do: args, else: []

    if Macro.operator?(name, length(args)) or Macro.special_form?(name, length(args)),
      do: refuse(ast, "is not a task"),
      else: {"#{name}", args}
  end

  def call(ast), do: refuse(ast, "is not a task")

  defp name({name, _meta, context}) when is_atom(name) and is_atom(context), do: "#{name}"
  defp name(ast), do: refuse(ast, "is not a name")

  defp object(entries), do: {:%{}, [], entries}

  defp statements({:__block__, _meta, statements}), do: statements
  defp statements(nil), do: []
  defp statements(only), do: [only]

  defp split(args) do
    options = Enum.flat_map(args, &keywords/1)
    {options[:do], Keyword.delete(options, :do)}
  end

  defp keywords(ast),
    do: if(Keyword.keyword?(ast), do: ast, else: refuse(ast, "is not a keyword list"))

  # These lists may be given in several parts, and `choose` adds to `bind`.
  defp options(options) do
    {lists, others} = Enum.split_with(options, &(elem(&1, 0) in [:check, :while, :bind, :choose]))

    for(
      {key, _value} <- others -- Enum.uniq_by(others, &elem(&1, 0)),
      do: refuse(key, "is given twice")
    )

    lists =
      for {key, parts} <-
            Enum.group_by(lists, &if(elem(&1, 0) == :choose, do: :bind, else: elem(&1, 0))),
          do: {key, Enum.flat_map(parts, &entries/1)}

    lists ++ for {key, ast} <- others, do: {key, mark(option(key, ast), ast)}
  end

  defp entries({:bind, names}),
    do: for({name, ast} <- keywords(names), do: mark(object(name: name, value: value(ast)), ast))

  defp entries({:choose, names}),
    do: for({name, ast} <- keywords(names), do: mark(object(name: name, each: pointer(ast)), ast))

  defp entries({_check_or_while, condition}), do: [check(condition)]

  defp option(:ranges, ranges),
    do: object(for {name, ast} <- keywords(ranges), do: {name, mark(pointer(ast), ast)})

  defp option(key, ast)
       when key in [:name, :description, :attempts, :parallel, :interleave, :fast],
       do: value(ast, :top)

  defp option(key, ast) when key in [:resources, :holds], do: amounts(ast)
  defp option(_key, ast), do: value(ast)

  defp check(condition), do: mark(object(eval: text(condition)), condition)

  defp steps(block, phase), do: Enum.flat_map(statements(block), &step(&1, phase))

  defp step({:check, _meta, [condition]} = ast, _phase), do: [mark(check(condition), ast)]

  defp step({phase, _meta, [[do: block]]}, _outer) when phase in @phases,
    do: steps(block, phase: phase)

  defp step(ast, phase), do: [at(ast, fn -> object([effect(ast) | phase]) end)]

  defp effect({:=, _meta, [target, value]}), do: {:do, assignment(target, "=", value)}
  defp effect({:add, _meta, [target, value]}), do: {:do, assignment(target, "+=", value)}
  defp effect({:sub, _meta, [target, value]}), do: {:do, assignment(target, "-=", value)}
  defp effect({:clear, _meta, [_target]} = ast), do: {:do, text(ast)}

  defp effect({:append, meta, [list, item]}),
    do: {:do, assignment({{:., meta, [Access, :get]}, meta, [list, "-"]}, "=", item)}

  defp effect({:if, _meta, [condition, [{:do, yes} | rest]]}),
    do:
      {:"flow/branch",
       object(condition: text(condition), true: steps(yes, []), false: steps(rest[:else], []))}

  defp effect({:while, _meta, [condition, [do: block]]}),
    do: {:"flow/while", object(condition: text(condition), loopBody: steps(block, []))}

  defp effect({:for, meta, [{:<-, _, [index, {:.., _, [first, last]}]}, [do: block]]}) do
    range = [startIndex: value(first), endIndex: value({:+, meta, [last, 1]})]
    {:"flow/for", object([name: name(index), loopBody: steps(block, [])] ++ range)}
  end

  defp effect(ast),
    do:
      refuse(
        ast,
        "is not a step. The steps are check, =, add, sub, append, clear, if, while, and for over a range"
      )

  defp alternative({:alternative, _meta, args} = ast) do
    {name, args} = Enum.split_while(if(is_list(args), do: args, else: []), &(not is_list(&1)))
    {block, options} = split(args)

    mark(
      object(
        [subtasks: tasks(block, :inner)] ++ options(Enum.map(name, &{:name, &1}) ++ options)
      ),
      ast
    )
  end

  defp alternative(ast), do: refuse(ast, "stands beside an `alternative`; put it inside one")

  defp task(ast, level), do: at(ast, fn -> form(ast, level) end)

  defp form({:^, _meta, [code]}, _level), do: code
  defp form({:defer, _meta, [task]}, level), do: object(defer: task(task, level))

  defp form({:achieve, _meta, [goal | args]}, _level),
    do: object([achieve: text(goal)] ++ options(Enum.flat_map(args, &keywords/1)))

  defp form({:goal, _meta, [goal]}, level), do: object(goal: bindings(goal, level))

  defp form({:parallel, _meta, [_ | _] = args}, level) do
    {block, options} = split(args)
    object([parallel: tasks(block, level)] ++ options(options))
  end

  defp form({:for, _meta, [{:<-, _, [name, source]} | args]}, _level) do
    {filters, args} = Enum.split_while(args, &(not is_list(&1)))
    {block, options} = split(args)

    head = [
      for_each: object(name: name(name), in: pointer(source)),
      subtasks: tasks(block, :inner)
    ]

    object(head ++ options(Enum.map(filters, &{:check, &1}) ++ options))
  end

  defp form({keyword, _meta, [_ | _]} = ast, _level) when keyword in [:if, :check],
    do: refuse(ast, "is not a task; give an `alternative` a `check:`")

  defp form(ast, level) do
    {name, args} = call(ast)
    [name | Enum.map(args, &value(&1, level))]
  end

  defp bindings({:and, _meta, parts}, level), do: Enum.flat_map(parts, &bindings(&1, level))

  defp bindings({:==, _meta, [key, wanted]} = ast, level),
    do: [mark(object(pointer: pointer(key), eq: value(wanted, level)), ast)]

  defp bindings(ast, _level),
    do: refuse(ast, "is not a goal; write `variable[key] == value`, or use `achieve`")
end
