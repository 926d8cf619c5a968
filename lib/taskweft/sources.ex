defmodule Taskweft.Sources do
  @moduledoc false
  # Gathers the texts of a domain. Rust reads no file: it names the one that it needs, and is called again.

  alias Taskweft.{Error, Limits, NIF}

  @type source :: {file :: String.t() | nil, text :: binary()}
  @type result(value) :: {:ok, value} | {:error, Error.t()}

  @most_files 256

  @doc "Texts or maps. With a `base_dir`, they may name files."
  @spec given(term(), Path.t() | nil, Limits.t()) :: result([source()])
  def given(documents, base_dir, limits) do
    file = base_dir && Path.join(base_dir, "-")

    all(documents, fn
      text when is_binary(text) ->
        {:ok, {file, text}}

      %{} = map ->
        with {:ok, text} <- NIF.call({:to_json, map}, limits), do: {:ok, {file, text}}

      other ->
        Error.result(
          :invalid_argument,
          "expected JSON text or a map, got: #{inspect(other, limit: 5)}"
        )
    end)
  end

  @spec files(Path.t() | [Path.t()], Limits.t()) :: result([source()])
  def files([character | _] = path, limits) when is_integer(character), do: files([path], limits)
  def files(paths, limits), do: all(paths, &read(&1, limits))

  @spec read(Path.t(), Limits.t()) :: result(source())
  def read(path, limits) do
    path = IO.chardata_to_string(path)

    case File.open(path, [:read, :raw, :binary], &read_device(&1, limits)) do
      {:ok, {:ok, text}} -> {:ok, {path, text}}
      {:ok, {:error, reason}} -> unreadable(path, reason)
      {:error, reason} -> unreadable(path, reason)
    end
  end

  @doc "One byte past the limit is enough for the refusal, so a device that never ends is safe to name."
  @spec read_device(IO.device() | :file.io_device(), Limits.t()) ::
          {:ok, binary()} | {:error, term()}
  def read_device(device, limits),
    do: read_up_to(device, Limits.get(limits, :input_limit) + 1, [])

  defp read_up_to(device, left, read) do
    case left > 0 && IO.binread(device, min(left, 1_048_576)) do
      bytes when is_binary(bytes) -> read_up_to(device, left - byte_size(bytes), [read, bytes])
      {:error, _reason} = error -> error
      _end -> {:ok, IO.iodata_to_binary(read)}
    end
  end

  @doc "Runs an operation, reading each file that it asks for. Gives its result and those files."
  @spec run(atom(), [source()], Limits.t(), [source()]) :: result({term(), [source()]})
  def run(operation, documents, limits, imported \\ []) do
    case NIF.call({operation, documents, imported}, limits) do
      {:ok, value} ->
        {:ok, {value, imported}}

      {:needs_file, path} when length(imported) < @most_files ->
        with {:ok, source} <- read(path, limits),
             do: run(operation, documents, limits, imported ++ [source])

      {:needs_file, _path} ->
        Error.result(:file, "the document names more than #{@most_files} files")

      {:error, _error} = error ->
        error
    end
  end

  @doc "Every error and warning, where a file that cannot be read is an error like any other."
  @spec check(result([source()]), Limits.t()) :: [Taskweft.Diagnostic.t()]
  def check(sources, limits) do
    with {:ok, documents} <- sources,
         {:ok, {found, _imported}} <- run(:check, documents, limits) do
      found
    else
      {:error, error} -> [%Taskweft.Diagnostic{severity: :error, message: error.message}]
    end
  end

  @doc "The source of each, or the first error."
  @spec all(term(), (term() -> result(source()))) :: result([source()])
  def all([], _source), do: Error.result(:invalid_argument, "no document was given")

  def all(one_or_more, source) do
    results = Enum.map(if(is_list(one_or_more), do: one_or_more, else: [one_or_more]), source)
    List.keyfind(results, :error, 0) || {:ok, Enum.map(results, &elem(&1, 1))}
  end

  defp unreadable(path, reason),
    do: Error.result(:file, "failed to read #{inspect(path)}: #{:file.format_error(reason)}")
end
