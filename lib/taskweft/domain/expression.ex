defmodule Taskweft.Domain.Expression do
  @moduledoc false
  # Elixir's syntax for an expression, as the text that the planner reads. Names and functions are
  # judged there. Each function gives quoted code, since a `^value` is known only when the module runs.

  alias Taskweft.Domain.Lines

  @infix %{
    or: 1,
    ||: 1,
    and: 2,
    &&: 2,
    ==: 4,
    !=: 4,
    <: 4,
    <=: 4,
    >: 4,
    >=: 4,
    in: 4,
    +: 5,
    -: 5,
    *: 6,
    /: 6
  }
  @negation 3
  @prefix 7
  @operand 8

  @doc "Raises at the line of `ast`, or else at that of its definition."
  @spec refuse(Macro.t(), String.t()) :: no_return()
  def refuse(ast, why),
    do: throw({__MODULE__, Lines.line(ast), "`#{Macro.to_string(ast)}` #{why}"})

  @doc "Marks what `build` gives with the line of `ast`, and any refusal too that has no line of its own."
  @spec at(Macro.t(), (-> Macro.t())) :: Macro.t()
  def at(ast, build) do
    Lines.mark(build.(), ast)
  catch
    {__MODULE__, nil, message} -> throw({__MODULE__, Lines.line(ast), message})
  end

  @spec text(Macro.t()) :: Macro.t()
  def text(ast), do: join(parts(ast, 0))

  @spec assignment(Macro.t(), String.t(), Macro.t()) :: Macro.t()
  def assignment(target, sign, value), do: join([parts(target, 0), " #{sign} ", parts(value, 0)])

  defp join(parts) do
    parts = List.flatten([parts])

    if Enum.all?(parts, &is_binary/1),
      do: Enum.join(parts),
      else: quote(do: Enum.join(unquote(parts)))
  end

  @doc "Where a document takes an expression. At `:top` level, strings are no templates."
  @spec value(Macro.t(), :top | :inner) :: Macro.t()
  def value(ast, level \\ :inner)
  def value(list, level) when is_list(list), do: Enum.map(list, &value(&1, level))

  def value({:%{}, meta, entries}, level),
    do: {:%{}, meta, for({key, value} <- entries, do: {fixed(key), value(value, level)})}

  def value({key, value}, level) when is_atom(key), do: {:%{}, [], [{key, value(value, level)}]}

  def value(ast, level) do
    case known(ast) do
      {:ok, code} when level == :top -> code
      {:ok, code} -> quote(do: unquote(__MODULE__).plain(unquote(code)))
      :error -> quote(do: %{expr: unquote(text(ast))})
    end
  end

  @doc "As `value/1`, for resources. The keys of their maps may be names."
  @spec amounts(Macro.t()) :: Macro.t()
  def amounts(list) when is_list(list), do: Enum.map(list, &amounts/1)

  def amounts({:%{}, meta, entries}),
    do: {:%{}, meta, for({key, value} <- entries, do: {key(key), value(value)})}

  def amounts(ast), do: value(ast)

  defp fixed(key) do
    case known(key) do
      {:ok, code} -> code
      :error -> refuse(key, "cannot be the key of a map, which must be fixed; pass it as a value")
    end
  end

  defp known({:^, _meta, [code]}), do: {:ok, code}
  defp known({:@, _meta, [_name]} = attribute), do: {:ok, attribute}

  defp known({sigil, _meta, [_text, _modifiers]} = code)
       when sigil in ~w(sigil_D sigil_N sigil_U sigil_w)a, do: {:ok, code}

  defp known({:-, _meta, [number]}) when is_number(number), do: {:ok, -number}
  defp known(ast) when is_atom(ast) or is_number(ast) or is_binary(ast), do: {:ok, ast}
  defp known(_computed), do: :error

  @doc "`stock[item]` as `/stock/{item}`."
  @spec pointer(Macro.t()) :: Macro.t()
  def pointer(ast), do: join(segments(ast))

  defp segments({name, _meta, context}) when is_atom(name) and is_atom(context), do: "/#{name}"
  defp segments({{:., _, [Access, :get]}, _meta, [base, key]}), do: [segments(base), segment(key)]
  defp segments({{:., _, [base, key]}, _meta, []}), do: [segments(base), segment(key)]

  defp segments(ast),
    do: refuse(ast, "is not a variable or one of its keys; put it in a `variable`")

  defp segment(key),
    do: [
      "/",
      quote(do: unquote(key(key)) |> String.replace("~", "~0") |> String.replace("/", "~1"))
    ]

  defp key({name, _meta, context}) when is_atom(name) and is_atom(context), do: "{#{name}}"

  defp key(ast) do
    case known(ast) do
      {:ok, code} -> quote(do: unquote(__MODULE__).plain(to_string(unquote(code))))
      :error -> refuse(ast, "cannot be a key here; give it a name with `bind:`")
    end
  end

  # In parentheses if it binds less tightly than `least`.
  defp parts(ast, least) do
    {power, parts} =
      case known(ast) do
        {:ok, code} -> {@operand, quote(do: unquote(__MODULE__).literal(unquote(code)))}
        :error -> form(ast)
      end

    if power < least, do: ["(", parts, ")"], else: [parts]
  end

  defp form({name, _meta, context}) when is_atom(name) and is_atom(context),
    do: {@operand, "#{name}"}

  defp form({:__block__, _meta, [only]}), do: {@operand, parts(only, @operand)}
  defp form(list) when is_list(list), do: {@operand, ["[", listed(list), "]"]}

  defp form({operator, _meta, [left, right]}) when is_map_key(@infix, operator) do
    power = @infix[operator]

    {power,
     [
       parts(left, if(power == @infix[:==], do: power + 1, else: power)),
       " #{operator} ",
       parts(right, power + 1)
     ]}
  end

  defp form({operator, _meta, [inner]}) when operator in [:not, :!],
    do: {@negation, ["not ", parts(inner, @prefix)]}

  defp form({:-, _meta, [inner]}), do: {@prefix, ["-", parts(inner, @operand)]}
  defp form({:if, meta, [test, [do: yes, else: no]]}), do: form({:select, meta, [test, yes, no]})

  defp form({{:., _, [Access, :get]}, _meta, [base, key]}),
    do: {@operand, [parts(base, @operand), "[", parts(key, 0), "]"]}

  defp form({{:., _, [{:__aliases__, _, _}, _function]}, _meta, _args} = call),
    do:
      refuse(
        call,
        "is Elixir, which cannot run while planning; put `^` before it for its value now"
      )

  defp form({{:., _, [base, name]}, _meta, args}) when is_tuple(base),
    do:
      {@operand,
       [parts(base, @operand), ".#{name}", if(args == [], do: [], else: ["(", listed(args), ")"])]}

  defp form({function, _meta, [{:for, _, [{:<-, _, [name, source]} | rest]}]}) do
    case Enum.split(rest, -1) do
      {filters, [[do: element]]} ->
        filter = Enum.intersperse(Enum.map(filters, &parts(&1, @negation)), " and ")
        head = [parts(element, 0), " for ", parts(name, 0), " in ", parts(source, 0)]
        {@operand, ["#{function}(", head, if(filters == [], do: [], else: [" if ", filter]), ")"]}

      _other ->
        refuse(source, "needs the form `for name <- source, filter, do: element`")
    end
  end

  defp form({function, _meta, args} = ast) when is_atom(function) do
    if Macro.operator?(function, length(args)) or Macro.special_form?(function, length(args)) or
         function == :if,
       do: refuse(ast, "is not an expression that the planner has"),
       else: {@operand, ["#{function}(", listed(args), ")"]}
  end

  defp form(ast), do: refuse(ast, "is not an expression that the planner has")

  defp listed(items), do: Enum.intersperse(Enum.map(items, &parts(&1, 0)), ", ")

  @doc "A value as text."
  @spec literal(term()) :: String.t()
  def literal(nil), do: "null"
  def literal(value) when is_boolean(value) or is_number(value), do: to_string(value)
  def literal(list) when is_list(list), do: "[#{Enum.map_join(list, ", ", &literal/1)}]"

  def literal(text) when is_atom(text) or is_binary(text),
    do: "'#{String.replace(to_string(text), ["\\", "'"], &("\\" <> &1))}'"

  def literal(%_{} = struct), do: literal(Taskweft.Value.plain(struct))

  def literal(other),
    do:
      raise(
        ArgumentError,
        "#{inspect(other, limit: 5)} cannot stand in an expression; put it in a variable"
      )

  @doc "A value whose strings are not taken as templates."
  @spec plain(term()) :: term()
  def plain(text) when is_binary(text), do: String.replace(text, ["{", "}"], &(&1 <> &1))
  def plain(list) when is_list(list), do: Enum.map(list, &plain/1)

  def plain(%{} = map) when not is_struct(map),
    do: Map.new(map, fn {key, value} -> {key, plain(value)} end)

  def plain(other), do: other
end
