defmodule Taskweft.LoaderTest do
  use Taskweft.Test.Case, async: true

  alias Taskweft.JSONLD.Loader

  defp problem(keys), do: Map.merge(%{"@type" => "domain:Problem", "name" => "p"}, Map.new(keys))

  @open %{params: [:door], body: [%{"pointer/set": "/open/{door}", value: true}]}

  for {shape, keys} <- [
        {"calls",
         actions: %{open: @open},
         methods: %{m: %{alternatives: [%{name: "a", subtasks: [~w(open front)]}]}},
         tasks: [["m"]]},
        {"a goals array", goals: [%{pointer: "/open/front", eq: true}]},
        {"goal methods",
         goals: %{
           open: %{params: ~w(door want), alternatives: [%{name: "a", subtasks: [~w(push door)]}]}
         }},
        {"calls mixed with a multigoal",
         todo_list: [~w(defined elsewhere), %{multigoal: %{open: %{front: true}}}]},
        {"any capabilities", capabilities: %{entities: ["wrong"]}},
        {"any duration", actions: %{wait: %{duration: "a while"}}},
        {"nothing but a heading", []}
      ] do
    test "accepts #{shape}" do
      document = problem(unquote(Macro.escape(keys)))
      assert Loader.validate(document, %{}) == :ok
      assert {:ok, _json} = Loader.load_string(text(document))
    end
  end

  for {message, keys} <- [
        {"expected @type in", [{"@type", "domain:Novel"}]},
        {~s(domain document must have a string "name" field), [{"name", 3}]},
        {"expected actions to be object, got array", actions: []},
        {"expected methods to be object, got string", methods: "m"},
        {"expected variables to be array, got object", variables: %{}},
        {"expected todo_list to be array, got object", todo_list: %{}},
        {"tasks[1]: expected call array or multigoal object, got string", tasks: [["a"], "open"]},
        {"todo_list: open expects 1 arg(s), got 0",
         actions: %{open: @open}, todo_list: [["open"]]},
        {"method m: open expects 1 arg(s), got 2",
         actions: %{open: @open}, methods: %{m: %{alternatives: [%{subtasks: [~w(open a b)]}]}}},
        {"action a: legacy `set` step is no longer supported",
         actions: %{a: %{body: [%{set: "/x", value: 1}]}}},
        {"action a: legacy `check` step is no longer supported",
         actions: %{a: %{body: [%{check: "/x", eq: 1}]}}},
        {"check clause is no longer supported",
         methods: %{m: %{alternatives: [%{check: [%{pointer: "/x", eq: 1}]}]}}},
        {"action a: undeclared variable {door}", actions: %{a: %{@open | params: []}}},
        {~s(goals[0]: binding must have an "eq" field), goals: [%{pointer: "/x/y"}]},
        {~s(goals[0]: binding must have a "pointer" field), goals: [%{eq: 1}]},
        {~s(goals[0]: "pointer" must be a string), goals: [%{pointer: 1, eq: 1}]},
        {"goals[0]: expected object, got integer", goals: [1]},
        {"expected goals to be object or array, got string", goals: "all"},
        {"tasks[0]: multigoal must bind at least one variable", tasks: [%{multigoal: %{}}]},
        {"tasks[0]: multigoal[open] must bind at least one key",
         tasks: [%{multigoal: %{open: %{}}}]},
        {"tasks[0]: multigoal[open] must be an object of key→desired",
         tasks: [%{multigoal: %{open: 1}}]},
        {~s(tasks[0]: "multigoal" must be an object, got array), tasks: [%{multigoal: []}]},
        {~s(tasks[0]: object task must be a {"multigoal":), tasks: [%{wish: 1}]},
        {~s(either "tasks" or "todo_list"), tasks: [], todo_list: []}
      ] do
    test "rejects with: #{message}" do
      document = problem(unquote(Macro.escape(keys)))
      assert {:error, from_map} = Loader.validate(document, %{})
      assert {:error, from_text} = Loader.load_string(text(document))
      assert from_map =~ unquote(message)
      assert from_text =~ unquote(message) and from_text =~ "line 1, column"
    end
  end

  test "names the mistakes that MCP callers make" do
    for {input, hint} <- [
          {JSON.encode(text(problem([]))), "encoded twice"},
          {~S({\"name\": \"p\"}), "encoded twice"},
          {"taskweft://domains/blocks_world.jsonld", "looks like a URI"},
          {~s("taskweft://domains/blocks_world.jsonld"), "looks like a URI"},
          {~s({"type": "domain:Problem", "name": "p"}), ~s(write "@type")},
          {text(problem(state: %{open: true})), ~s(state goes in "variables")},
          {text(problem(actions: %{a: %{pre: []}})), "preconditions are"},
          {text(problem(actions: %{a: %{eff: []}})), "effects go in"}
        ] do
      assert {:error, message} = Loader.load_string(input)
      assert message =~ hint
    end
  end

  test "keeps the order of keys, and gives a default context" do
    assert Loader.load_string(
             ~s({"name": "p", "@type": "domain:Problem", "tasks": [{"multigoal": {"v": {"z": 1, "a": 0.1}}}]})
           ) ==
             {:ok,
              ~s({"@context":{"vsekai":"https://v-sekai.org/","domain":"vsekai:planning/domain/"},"name":"p","@type":"domain:Problem","tasks":[{"multigoal":{"v":{"z":1,"a":0.1}}}]})}
  end

  @tag :tmp_dir
  test "reads contexts and imports from files only when it has a folder, and refuses cycles", %{
    tmp_dir: dir
  } do
    write = fn name, document -> tap(Path.join(dir, name), &File.write!(&1, text(document))) end
    write.("terms.jsonld", %{"@context" => %{"a" => "file", "b" => "file"}})
    write.("nav.jsonld", %{actions: idle([:go])})

    main =
      problem([
        {"@context", %{"@import" => "terms.jsonld", "b" => "own"}},
        imports: %{nav: "nav.jsonld"},
        tasks: [["nav.go"]]
      ])

    assert {:ok, json} = Loader.load_file(write.("main.jsonld", main))
    assert JSON.decode(json)["@context"] == %{"a" => "file", "b" => "own"}
    assert steps(json) == [["nav.go"]]
    assert Loader.load_string(text(main), base_dir: dir) == {:ok, json}

    assert {:error, "cannot read \"nav.jsonld\": files are read only" <> _} =
             Loader.load_string(text(main))

    remote = problem([{"@context", "https://example.org/terms"}])

    assert decoded(Loader.load_string(text(remote), base_dir: dir))["@context"] == %{
             "@import" => "https://example.org/terms"
           }

    for looping <- [[{"@context", "./loop.jsonld"}], [imports: %{again: "loop.jsonld"}]] do
      assert {:error, message} = Loader.load_file(write.("loop.jsonld", problem(looping)))
      assert message =~ "cycle"
    end

    assert {:error, "failed to read" <> _} = Loader.load_file(Path.join(dir, "absent"))
  end
end
