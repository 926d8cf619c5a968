defmodule Taskweft.Journal.File do
  @moduledoc """
  A journal in a file, which is synced to disk after each record.

  The first line is `taskweft journal 1`. Each further line is a record after its CRC-32. If a crash
  has left the last record half written, it is dropped, since nothing had been done because of it.
  Any other damage is an error, and leaves the file as it is.

  While the journal is open, the operating system holds a lock on `PATH.lock`, beside it.
  """

  @behaviour Taskweft.Journal

  alias Taskweft.NIF

  @heading "taskweft journal 1"
  # A supervisor may restart an agent a moment before the old one's lock is released.
  @tries 10

  @impl true
  def open(path) do
    path = Path.expand(path)

    with :ok <- regular(path),
         :ok <- File.write(path, "", [:append]),
         {:ok, lock} <- lock(path, @tries) do
      with {:ok, text} <- File.read(path),
           {:ok, records} <- parse(text),
           :ok <-
             if(IO.iodata_to_binary(contents(records)) == text,
               do: :ok,
               else: rewrite(path, records)
             ),
           {:ok, file} <- :file.open(path, [:append, :raw, :binary]) do
        {:ok, %{path: path, file: file, lock: lock}, records}
      else
        error -> with :ok <- NIF.unlock(lock), do: error
      end
    end
  end

  defp regular(path) do
    case File.stat(path) do
      {:ok, %{type: type}} when type != :regular -> {:error, "it is not a regular file"}
      _regular_or_new -> :ok
    end
  end

  defp lock(_path, 0), do: {:error, "it is in use"}

  defp lock(path, tries) do
    with {:ok, nil} <- NIF.lock(path) do
      Process.sleep(10)
      lock(path, tries - 1)
    end
  end

  defp parse(text) do
    [heading | lines] =
      text |> String.trim_leading("\uFEFF") |> String.split(["\r\n", "\n", "\r"])

    {sound, rest} =
      lines
      |> Enum.reject(&(String.trim(&1) == ""))
      |> Enum.map(&record/1)
      |> Enum.split_while(& &1)

    cond do
      lines == [] and String.starts_with?(@heading, heading) ->
        {:ok, []}

      not String.starts_with?(heading, "taskweft journal ") ->
        {:error, "it is not a journal"}

      String.trim(heading) != @heading ->
        {:error, "it has a later version than this release reads"}

      Enum.any?(rest) or (rest != [] and Enum.any?(Enum.drop(lines, -1), &damaged?/1)) ->
        {:error, "record #{length(sound) + 1} is damaged"}

      true ->
        {:ok, sound}
    end
  end

  # A write that is cut off leaves a line with no end, or one with zeros where the disk had not been written.
  defp damaged?(ended_line),
    do:
      String.trim(ended_line) != "" and !record(ended_line) and
        not String.contains?(ended_line, <<0>>)

  defp record(line) do
    case String.trim(line) do
      <<sum::binary-8, " ", record::binary>> -> if sum == checksum(record), do: record
      _torn -> nil
    end
  end

  defp checksum(record), do: Base.encode16(<<:erlang.crc32(record)::32>>, case: :lower)
  defp line(record), do: [checksum(record), " ", record, "\n"]
  defp contents(records), do: [@heading, "\n" | Enum.map(records, &line/1)]

  # A rename is atomic, and lasts once its folder is synced. Windows cannot sync a folder.
  defp rewrite(path, records) do
    path = follow(path)
    new = path <> ".new"

    with {:ok, %{mode: mode}} <- File.stat(path),
         :ok <- File.write(new, ""),
         :ok <- File.chmod(new, mode),
         :ok <- File.write(new, contents(records), [:sync]),
         :ok <- File.rename(new, path) do
      with {:ok, folder} <- :file.open(Path.dirname(path), [:read, :directory, :raw]) do
        :file.sync(folder)
        :file.close(folder)
      end

      :ok
    end
  end

  defp follow(path) do
    case File.read_link(path) do
      {:ok, target} -> follow(Path.expand(target, Path.dirname(path)))
      {:error, _no_link} -> path
    end
  end

  @impl true
  def append(journal, record) do
    with :ok <- :file.write(journal.file, line(record)),
         :ok <- :file.datasync(journal.file),
         do: {:ok, journal}
  end

  @impl true
  def replace(journal, record) do
    with :ok <- :file.close(journal.file),
         :ok <- rewrite(journal.path, [record]),
         {:ok, file} <- :file.open(journal.path, [:append, :raw, :binary]),
         do: {:ok, %{journal | file: file}}
  end

  @impl true
  def close(journal) do
    :file.close(journal.file)
    NIF.unlock(journal.lock)
  end
end
