defmodule Taskweft.JobTest do
  use Taskweft.Test.Case, async: true

  @moduletag :tmp_dir

  defmodule InMemory do
    @moduledoc false
    @behaviour Taskweft.Journal
    def open(store), do: {:ok, store, Agent.get(store, &Enum.reverse/1)}

    def append(store, record),
      do: with(:ok <- Agent.update(store, &[record | &1]), do: {:ok, store})

    def replace(store, record),
      do: with(:ok <- Agent.update(store, fn _all -> [record] end), do: {:ok, store})

    def close(_store), do: :ok
  end

  defp trip(more \\ %{}) do
    actions = %{book: %{params: [:what], body: [add("/booked", 1)]}, pay: %{attempts: 2}}

    Taskweft.compile!([
      %{
        variables: vars(booked: 0),
        actions: actions,
        tasks: [[:book, :room], [:book, :seat], [:pay]]
      },
      more
    ])
  end

  # An operator that tells the test of its step, and gives what the test answers.
  defp asking(tag) do
    test = self()

    fn args, step ->
      send(test, {tag, args, step, self()})
      receive(do: ({:answer, result} -> result))
    end
  end

  defp answer(tag, args, result) do
    assert_receive {^tag, ^args, step, pid}
    send(pid, {:answer, result})
    step
  end

  defp start(domain, options),
    do: Task.async(fn -> Taskweft.run(domain, [interval: 1] ++ options) end)

  defp kill(task, tag, args) do
    assert_receive {^tag, ^args, step, pid}
    monitor = Process.monitor(pid)
    Task.shutdown(task, :brutal_kill)
    assert_receive {:DOWN, ^monitor, _, _, _}
    step
  end

  test "steps run side by side within their resources, and are listed as they end" do
    ship = %{params: [:s], resources: [:slot]}

    domain =
      Taskweft.compile!(%{
        resources: %{slot: 2},
        actions: %{ship: ship},
        tasks: [%{parallel: for(s <- 1..3, do: [:ship, s])}]
      })

    job = start(domain, operators: %{ship: asking(:ship)}, subscribers: [self()])
    assert_receive {:taskweft, _job, {:progress, [{["ship", 1], :applicable} | _others]}}
    assert_receive {:ship, [1], _step, first}
    answer(:ship, [2], :ok)
    answer(:ship, [3], :ok)
    assert_receive {:taskweft, _job, {:step_finished, ["ship", 3]}}
    send(first, {:answer, :ok})
    assert {:ok, %{steps: [["ship", 2], ["ship", 3], ["ship", 1]]}} = Task.await(job)
  end

  test "a step waits for its earliest start" do
    domain =
      Taskweft.compile!(%{
        actions: %{late: %{earliest: "PT0.05S"}, soon: %{}},
        tasks: [%{parallel: [[:late], [:soon]]}]
      })

    assert Taskweft.run!(domain).steps == [["soon"], ["late"]]

    assert Taskweft.run!(domain, operators: %{soon: fn [] -> :ok end}, tasks: [[:late], [:soon]]).steps ==
             [["late"], ["soon"]]
  end

  test "attempts share an id, and a job that fails says why and is undone as far as it can be" do
    job = start(trip(), operators: %{pay: asking(:pay)}, undo: %{book: asking(:undo)})
    [first, second] = for _attempt <- 1..2, do: answer(:pay, [], {:error, :declined})
    assert {first.attempt, second.attempt, first.id} == {1, 2, second.id}
    assert Taskweft.Step.get(answer(:undo, ["seat"], {:error, :closed}), "/booked") == 2
    answer(:undo, ["room"], :ok)

    assert {:error, %{reason: :failed, message: message}} = Task.await(job)
    assert message == ~s(["pay"] failed: :declined; ["book", "seat"] could not be undone: :closed)
  end

  test "the running steps of a job that fails end first, and are undone too" do
    job =
      start(trip(),
        tasks: [%{parallel: [[:pay], [:book, :room]]}],
        operators: %{pay: fn [] -> exit(:down) end, book: asking(:book)},
        undo: %{book: asking(:undo)},
        subscribers: [self()]
      )

    for _attempt <- 1..2,
        do: assert_receive({:taskweft, _job, {:step_failed, ["pay"], {:crashed, :down}}})

    answer(:book, ["room"], :ok)
    answer(:undo, ["room"], :ok)
    assert {:error, %{reason: :failed}} = Task.await(job)
  end

  test "a job with no plan, or with a wrong option, says so", %{tmp_dir: folder} do
    never = Taskweft.compile!(%{actions: %{fly: %{body: [%{eval: false}]}}, tasks: [[:fly]]})
    assert {:error, %{reason: :no_plan}} = Taskweft.run(never, journal: Path.join(folder, "log"))

    assert_raise ArgumentError, ~r/"bok" names no action/, fn ->
      Taskweft.run(trip(), undo: %{bok: fn _ -> :ok end})
    end

    for {option, message} <- [
          {[jurnal: "log"], ~r/unknown option.*:journal/},
          {[journal: 5], ~r/journal must be a path/},
          {[journal: {Enum, 1}], ~r/Enum is no Taskweft.Journal/},
          {[subscribers: self()], ~r/a list of processes/},
          {[subscribers: [:nobody]], ~r/:nobody is no process/},
          {[operators: 3], ~r/operators must be a map/}
        ],
        do: assert_raise(ArgumentError, message, fn -> Taskweft.run(trip(), option) end)

    assert {:error, %{message: "tasks[0]: unknown task `nope`" <> _}} =
             Taskweft.run(trip(), tasks: [[:nope]])

    assert_raise Taskweft.Error, ~r/unknown task/, fn ->
      Taskweft.Runner.new(trip(), tasks: [[:nope]])
    end

    assert {:error, %{message: message}} =
             Taskweft.run(trip(), interval: 1, operators: %{pay: fn [] -> {:ok, %{boked: 1}} end})

    assert message =~ "unknown variable `boked`"
  end

  test "a job goes on from its journal, through its undoing too", %{tmp_dir: folder} do
    for journal <- [
          Path.join(folder, "log"),
          {InMemory, start_supervised!({Agent, fn -> [] end})}
        ] do
      options = [
        operators: %{book: asking(:book), pay: fn [] -> {:error, :declined} end},
        undo: %{book: asking(:undo)},
        journal: journal
      ]

      job = start(trip(), options)
      room = answer(:book, ["room"], :ok)
      seat = kill(job, :book, ["seat"])

      job = start(trip(), options)
      assert answer(:book, ["seat"], :ok).id == seat.id
      assert answer(:undo, ["seat"], :ok).id == seat.id <> "-undo"
      kill(job, :undo, ["room"])

      job = start(trip(), options)
      assert answer(:undo, ["room"], :ok).id == room.id <> "-undo"
      assert {:error, %{reason: :failed}} = failure = Task.await(job)
      assert {Taskweft.run(trip(), options), received()} == {failure, []}
      assert room.id != seat.id
    end
  end

  test "a journal that is in use, another job's, or none at all is refused and left as it is", %{
    tmp_dir: folder
  } do
    [path, link, notes] = Enum.map(~w(log link notes), &Path.join(folder, &1))

    refusal =
      &with({:error, %{reason: :journal, message: message}} <- Taskweft.run(&1, &2), do: message)

    job = start(trip(), operators: %{pay: asking(:pay)}, journal: path)
    assert_receive {:pay, [], _step, pid}
    File.ln_s!(path, link)
    assert refusal.(trip(), journal: link) =~ "it is in use"
    send(pid, {:answer, :ok})
    assert {:ok, done} = Task.await(job)

    text = File.read!(path)

    for other <- [[tasks: [[:pay]]], [state: %{booked: 1}]],
        do: assert(refusal.(trip(), [journal: path] ++ other) =~ "another job's")

    assert refusal.(trip(%{tasks: [[:pay]]}), journal: path) =~ "another job's"

    assert {File.read!(path),
            Taskweft.run(trip(), operators: %{pay: asking(:pay)}, journal: path)} ==
             {text, {:ok, done}}

    for {text, why} <- [
          {"milk\n", "not a journal"},
          {"taskweft journal 2\n", "later version"},
          {String.replace(text, "room", "roam", global: false), "record 1 is damaged"}
        ] do
      File.write!(notes, text)
      assert {refusal.(trip(), journal: notes) =~ why, File.read!(notes)} == {true, text}
    end

    assert refusal.(trip(), journal: Path.join(folder, "no/log")) =~ "no such file"
  end

  test "a reloaded agent starts again with its first domain or its last", %{tmp_dir: folder} do
    options = [operators: %{pay: asking(:pay)}, journal: Path.join(folder, "log")]
    edited = trip(%{actions: %{pay: %{attempts: 5}}})
    {:ok, agent} = Taskweft.Agent.start_link([domain: trip()] ++ options)
    assert_receive {:pay, [], _step, _worker}

    assert {:error, %{reason: :invalid_argument}} =
             Taskweft.Agent.reload(agent, edited, operators: [3])

    :ok = Taskweft.Agent.reload(agent, edited)
    GenServer.stop(agent)

    for domain <- [edited, trip()] do
      {:ok, agent} = Taskweft.Agent.start_link([domain: domain] ++ options)
      assert Taskweft.Agent.get(agent, "/booked") == 2
      GenServer.stop(agent)
    end

    other = trip(%{actions: %{pay: %{attempts: 9}}})
    assert {:error, %{reason: :journal}} = Taskweft.Agent.start_link([domain: other] ++ options)
  end

  test "a journal that is cut off anywhere loses only its torn record", %{tmp_dir: folder} do
    path = Path.join(folder, "log")
    test = self()

    options = [
      operators: Map.new([:book, :pay], fn name -> {name, &(send(test, [name | &1]) && :ok)} end),
      journal: path
    ]

    done = Taskweft.run!(trip(), options)
    {all, text} = {received(), File.read!(path)}

    for size <- 0..byte_size(text)//61 do
      File.write!(
        path,
        binary_part(text, 0, size) <>
          if(size > 100 and rem(size, 2) == 0, do: <<0, 255, 10, 0>>, else: "")
      )

      # After the heading, the first record starts the first step, and each further one ends a step.
      ended =
        max(
          length(:binary.matches(binary_part(text, 0, min(size + 1, byte_size(text))), "\n")) - 2,
          0
        )

      assert {Taskweft.run!(trip(), options), received()} == {done, Enum.drop(all, ended)}
    end
  end

  test "a last record that was written whole and is now damaged is not dropped", %{
    tmp_dir: folder
  } do
    options = [journal: Path.join(folder, "log")]
    Taskweft.run!(trip(), options)
    text = File.read!(options[:journal])
    damaged = binary_part(text, 0, byte_size(text) - 3) <> "?}\n"
    File.write!(options[:journal], damaged)

    assert {:error, %{reason: :journal, message: message}} = Taskweft.run(trip(), options)
    assert {message =~ "is damaged", File.read!(options[:journal])} == {true, damaged}
  end

  test "a long job keeps its journal short, and its state whole", %{tmp_dir: folder} do
    store = start_supervised!({Agent, fn -> [] end})
    mark = %{params: [:n], body: [set("/seen/{n}", true)]}

    domain =
      Taskweft.compile!(%{
        variables: vars(seen: %{}),
        actions: %{mark: mark},
        tasks: for(n <- 1..400, do: [:mark, n])
      })

    options = [operators: %{mark: fn _args -> :ok end}, journal: {InMemory, store}]
    done = Taskweft.run!(domain, options)
    assert map_size(done.state["seen"]) == 400 and length(Agent.get(store, & &1)) < 400
    assert Taskweft.run!(domain, options) == done
    assert File.ls!(folder) == []
  end
end
