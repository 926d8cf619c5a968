defmodule Taskweft.Files do
  @moduledoc false
  # Reads the files that a caller or a document names.

  alias Taskweft.Error

  @doc """
  Reads a regular file. One byte past `room` is enough for a refusal, so no more is read.
  With a `base_dir`, the file must be inside that folder.
  """
  @spec read(String.t(), non_neg_integer(), Path.t() | nil) ::
          {:ok, binary()} | {:error, Error.t()}
  def read(path, room, base_dir) do
    # Opening a FIFO would wait for a writer, so the kind of file is asked first.
    with {:ok, real} <- confine(path, base_dir),
         {:ok, %{type: :regular}} <- File.stat(real),
         {:ok, {:ok, text}} <- File.open(real, [:read, :raw, :binary], &read_device(&1, room)) do
      {:ok, text}
    else
      :unsafe ->
        unreadable(
          path,
          "it is outside base_dir, or behind a link that is absolute or leads outside"
        )

      {:ok, %File.Stat{}} ->
        unreadable(path, "it is not a regular file")

      {:ok, {:error, reason}} ->
        unreadable(path, :file.format_error(reason))

      {:error, reason} ->
        unreadable(path, :file.format_error(reason))
    end
  end

  @spec read_device(IO.device() | :file.io_device(), non_neg_integer()) ::
          {:ok, binary()} | {:error, term()}
  def read_device(device, room), do: read_up_to(device, room + 1, [])

  defp read_up_to(device, left, read) do
    case left > 0 && IO.binread(device, min(left, 1_048_576)) do
      bytes when is_binary(bytes) -> read_up_to(device, left - byte_size(bytes), [read, bytes])
      {:error, _reason} = error -> error
      _end -> {:ok, IO.iodata_to_binary(read)}
    end
  end

  defp confine(path, nil), do: {:ok, path}

  defp confine(path, base_dir) do
    base_dir = Path.expand(base_dir)

    with inside when inside != :unsafe <-
           path
           |> Path.expand()
           |> Path.relative_to(base_dir)
           |> :filelib.safe_relative_path(base_dir),
         do: {:ok, Path.join(base_dir, inside)}
  end

  defp unreadable(path, why), do: Error.result(:file, "failed to read #{inspect(path)}: #{why}")
end
