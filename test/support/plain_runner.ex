defmodule Taskweft.Test.PlainRunner do
  @moduledoc false
  # A slow and plain model of the four rules, for plans that are sequences.
  #
  # A domain is `%{actions: %{name => {checks, effects}}, methods: %{name => [{checks, whiles, subtasks}]}}`.
  # A check is `{key, value}`, and so is an effect. Each call has its path in the tree as its argument,
  # so no two are alike. A plan is a list of `{:step, name, path}` and `{:task, name, path, way, parts}`.

  defstruct [
    :domain,
    :state,
    :plan,
    :running,
    done: [],
    begun: [],
    entered: [],
    banned: [],
    failed: []
  ]

  def new(domain, tasks, state) do
    todo = for {name, at} <- Enum.with_index(tasks), do: {:todo, name, "#{at}"}
    repair(%__MODULE__{domain: domain, state: state, plan: todo}, nil)
  end

  @doc "The calls that are left, or nil if there is no plan."
  def steps(%{plan: nil}), do: nil
  def steps(model), do: calls(model.plan) -- model.done

  def start(model, call),
    do: %{model | running: call, begun: [call | model.begun], failed: model.failed -- [call]}

  def finish(model, [name, _path] = call),
    do: %{
      model
      | running: nil,
        done: [call | model.done],
        state: Enum.into(elem(model.domain.actions[name], 1), model.state)
    }

  def fail(model),
    do: repair(%{model | running: nil, failed: [model.running | model.failed]}, nil)

  def hear(model, news), do: repair(%{model | state: Map.merge(model.state, news)}, model.state)
  def reload(model), do: repair(%{model | running: nil, failed: []}, nil)
  def load(model), do: repair(model, nil)

  # `before` is the state without the news, if there is any.
  defp repair(model, before) do
    halted = halted(model, elem(cut(model, model.plan), 0))

    model =
      if Enum.any?(halted, &(model.running in calls([&1]))),
        do: %{model | running: nil},
        else: model

    {left, _begun} = cut(model, model.plan)

    rules = %{
      halted: Enum.map(halted(model, left), &elem(&1, 2)),
      reconsiders: before != nil,
      excluded: []
    }

    strict = %{model | banned: model.failed ++ model.banned, failed: []}

    case Enum.find_value(
           [strict, model],
           &with(plan when plan != nil <- best(&1, left, rules, before), do: {&1, plan})
         ) do
      nil -> %{model | plan: nil}
      {model, plan} -> adopt(%{model | entered: tasks(left)}, plan)
    end
  end

  defp adopt(model, plan) do
    counts? = &(&1 in calls(plan))

    %{
      model
      | plan: plan,
        begun: [],
        done: Enum.filter(model.done, counts?),
        running: if(counts?.(model.running), do: model.running)
    }
  end

  # A better way counts only if it would not be taken without the news.
  defp best(model, left, rules, before) do
    first = &(model |> plans(left, &1, rules) |> Enum.at(0))

    case before && first.(before) do
      {_plan, _state, [_ | _] = switches} ->
        best(model, left, %{rules | excluded: switches ++ rules.excluded}, before)

      _none ->
        with {plan, _state, _switches} <- first.(model.state), do: plan
    end
  end

  # From the right: a task has begun if it, or anything after it, has a step that has.
  defp cut(model, parts, followed \\ false) do
    List.foldr(parts, {[], followed}, fn
      {:step, name, path} = step, {rest, followed} ->
        if [name, path] in [model.running | model.done],
          do: {[step | rest], true},
          else: {[{:todo, name, path} | rest], followed or [name, path] in model.begun}

      {:task, name, path, way, parts}, {rest, followed} ->
        {left, begun} = cut(model, parts, followed)
        is_over = Enum.all?(left, &match?({:step, _, _}, &1)) and model.running not in calls(left)

        cond do
          not begun and path not in model.entered -> {[{:todo, name, path} | rest], false}
          is_over -> {left ++ rest, true}
          true -> {[{:task, name, path, way, left} | rest], true}
        end

      todo, {rest, followed} ->
        {[todo | rest], followed}
    end)
  end

  defp halted(model, parts) do
    for {:task, name, _path, way, parts} = task <- parts,
        own =
          if(holds?(elem(Enum.at(model.domain.methods[name], way), 1), model.state),
            do: [],
            else: [task]
          ),
        found <- own ++ halted(model, parts),
        do: found
  end

  defp plans(_model, [], state, _rules), do: [{[], state, []}]

  defp plans(model, [part | rest], state, rules) do
    Stream.flat_map(ways(model, part, state, rules), fn {plan, state, switches} ->
      Stream.map(plans(model, rest, state, rules), fn {more, state, later} ->
        {[plan | more], state, switches ++ later}
      end)
    end)
  end

  defp ways(model, {:step, name, path} = step, state, _rules),
    do: [
      {step,
       if([name, path] == model.running,
         do: Enum.into(elem(model.domain.actions[name], 1), state),
         else: state
       ), []}
    ]

  defp ways(model, {:todo, name, path}, state, rules) do
    case model.domain.actions[name] do
      nil ->
        Stream.flat_map(
          0..(length(model.domain.methods[name]) - 1),
          &enter(model, name, path, &1, state, rules)
        )

      {checks, effects} ->
        if holds?(checks, state) and [name, path] not in model.banned,
          do: [{{:step, name, path}, Enum.into(effects, state), []}],
          else: []
    end
  end

  defp ways(model, {:task, name, path, way, parts}, state, rules) do
    others = Enum.to_list(0..(length(model.domain.methods[name]) - 1)) -- [way]

    {better, rest} =
      Enum.split_with(
        others,
        &(rules.reconsiders and &1 < way and {path, &1} not in rules.excluded)
      )

    switch = fn other ->
      Stream.map(enter(model, name, path, other, state, rules), &put_elem(&1, 2, [{path, other}]))
    end

    kept =
      if path in rules.halted,
        do: [],
        else: as_task(plans(model, parts, state, rules), name, path, way)

    Stream.concat([
      Stream.flat_map(better, switch),
      kept,
      Stream.flat_map(rest, &enter(model, name, path, &1, state, rules))
    ])
  end

  defp enter(model, name, path, way, state, rules) do
    {checks, whiles, subtasks} = Enum.at(model.domain.methods[name], way)

    todo =
      for {subtask, at} <- Enum.with_index(subtasks), do: {:todo, subtask, "#{path}/#{way}.#{at}"}

    if holds?(checks ++ whiles, state),
      do: as_task(plans(model, todo, state, rules), name, path, way),
      else: []
  end

  defp as_task(plans, name, path, way),
    do: Stream.map(plans, &put_elem(&1, 0, {:task, name, path, way, elem(&1, 0)}))

  def holds?(checks, state), do: Enum.all?(checks, fn {key, value} -> state[key] == value end)

  defp tasks(parts),
    do:
      for(
        {:task, _name, path, _way, parts} <- parts,
        task <- [path | tasks(parts)],
        do: task
      )

  defp calls(parts) do
    Enum.flat_map(parts, fn
      {:step, name, path} -> [[name, path]]
      {:task, _name, _path, _way, parts} -> calls(parts)
      {:todo, _name, _path} -> []
    end)
  end
end
