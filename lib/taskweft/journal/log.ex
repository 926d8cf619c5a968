defmodule Taskweft.Journal.Log do
  @moduledoc false
  # Keeps a runner in a journal: the whole of it at each new plan, and otherwise what has changed.

  alias Taskweft.{Domain, Error, Limits, Problem}
  alias Taskweft.Runner.{Board, Saved, Saving, State, Writing}

  defstruct [
    :module,
    :argument,
    :handle,
    # Digests of the domain that the job began with, and of what it was asked; and when it began by the system's clock.
    :domain,
    :digest,
    :began,
    # The runner as the journal has it.
    :last,
    # The bytes in the journal, and in its last whole record.
    bytes: 0,
    whole_bytes: 0,
    undone: []
  ]

  @type t :: %__MODULE__{}
  @smallest_to_compact 256 * 1024

  @doc "`runner` is new. Gives the one that the journal holds in its place, if there is one."
  @spec open(Path.t() | {module(), term()}, State.t()) ::
          {:ok, t(), State.t()} | {:error, Error.t()}
  def open({module, argument}, runner) do
    log = %__MODULE__{
      module: module,
      argument: argument,
      domain: Domain.digest(runner.setup.domain),
      digest: digest(runner),
      began: System.os_time(:millisecond)
    }

    case module.open(argument) do
      {:ok, handle, records} ->
        log = %{log | handle: handle, bytes: IO.iodata_length(records)}

        with {:error, error} <- resume(log, records, runner) do
          close(log)
          {:error, fault(log, error)}
        end

      {:error, reason} ->
        {:error, fault(log, reason)}
    end
  end

  def open(path, runner), do: open({Taskweft.Journal.File, path}, runner)

  defp digest(%{setup: setup} = runner) do
    problem =
      setup.problem
      |> Problem.to_fields()
      |> Keyword.take([:tasks, :minimize, :fast, :origin, :reference_date])

    writes = runner |> Writing.flush() |> Map.fetch!(:board) |> Board.writes()
    job = ["#{setup.seed}", Map.new(problem), IO.iodata_to_binary(writes)]

    Base.encode16(:erlang.md5(Error.unwrap!(Saved.json(job, limits()))), case: :lower)
  end

  # What was within the limits when it was written must not be refused for its size or its time.
  defp limits,
    do:
      Limits.from(
        time_limit: 3_600_000,
        memory_limit: 0xFFFFFFFF,
        input_limit: 0x7FFFFFFF,
        depth_limit: 256
      )

  defp resume(log, [], runner), do: {:ok, log, runner}

  defp resume(%{digest: digest} = log, records, runner) do
    read =
      Enum.reduce_while(records, {:ok, nil}, fn record, {:ok, saved} ->
        case Saved.read(record, limits()) do
          {:ok, %{more: true}} when saved == nil ->
            {:halt, {:error, "its first record is missing"}}

          {:ok, later} ->
            {:cont, {:ok, Saved.add(saved, later)}}

          error ->
            {:halt, error}
        end
      end)

    # An agent that has been reloaded may be started again with its first domain or its last.
    with {:ok, %{journal: [first, ^digest, began]} = saved}
         when log.domain in [first, saved.domain] <- read,
         {:ok, runner} <- Saving.restore(saved, runner.setup) do
      now = max(runner.now, log.began - began)

      {:ok, %{log | domain: first, began: began, undone: saved.undone || []},
       %{runner | now: now}}
    else
      {:ok, _other} -> {:error, "it is another job's: the domain, the tasks or the state differ"}
      error -> error
    end
  end

  @doc "Raises `Taskweft.Error` if the journal cannot be written."
  @spec commit(t(), State.t()) :: t()
  def commit(log, runner) do
    runner = Writing.flush(runner)
    is_long = log.bytes > max(@smallest_to_compact, 4 * log.whole_bytes)

    case if(log.last, do: Saving.since(runner, log.last), else: :too_much) do
      :nothing -> log
      %{} = record when not is_long -> write(log, :append, record, runner)
      _whole -> write(log, if(is_long, do: :replace, else: :append), whole(log, runner), runner)
    end
  end

  defp whole(log, runner),
    do:
      Map.merge(Saving.whole(runner), %{
        journal: [log.domain, log.digest, log.began],
        undone: log.undone
      })

  @spec note_undone(t(), pos_integer()) :: t()
  def note_undone(log, id),
    do:
      write(
        %{log | undone: [id | log.undone]},
        :append,
        Map.put(Saving.unchanged(log.last), :undone, [id]),
        log.last
      )

  defp write(log, operation, record, runner) do
    line = Error.unwrap!(Saved.write(record, limits()))

    case apply(log.module, operation, [log.handle, line]) do
      {:ok, handle} ->
        bytes = byte_size(line) + if(operation == :append, do: log.bytes, else: 0)

        %{
          log
          | handle: handle,
            last: runner,
            bytes: bytes,
            whole_bytes: if(record[:more], do: log.whole_bytes, else: byte_size(line))
        }

      {:error, reason} ->
        raise fault(log, reason)
    end
  end

  @spec close(t() | nil) :: term()
  def close(log), do: log && log.module.close(log.handle)

  defp fault(log, reason) do
    why =
      case reason do
        text when is_binary(text) ->
          text

        posix when is_atom(posix) and log.module == Taskweft.Journal.File ->
          :file.format_error(posix)

        other ->
          Saving.describe(other)
      end

    # An app's own argument may hold a password.
    name = if log.module == Taskweft.Journal.File, do: log.argument, else: log.module
    %Error{reason: :journal, message: "journal #{inspect(name)}: #{why}"}
  end
end
