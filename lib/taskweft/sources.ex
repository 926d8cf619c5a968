defmodule Taskweft.Sources do
  @moduledoc false
  # Gathers the texts of a domain, within one budget. Rust reads no file: it says which ones a text names.

  alias Taskweft.{Budget, Error, Files, Limits}

  @enforce_keys [:budget]
  defstruct @enforce_keys ++ [:base_dir, documents: [], imported: []]

  @type source :: {file :: String.t() | nil, text :: binary()}
  @type t :: %__MODULE__{budget: Budget.t(), documents: [source()], imported: [source()]}
  @type result(value) :: {:ok, value} | {:error, Error.t()}

  @most_files 256

  @doc "Texts or maps. With a `base_dir`, they may name files inside that folder."
  @spec given(term(), Path.t() | nil, Limits.t()) :: result(t())
  def given(documents, base_dir, limits) do
    file = base_dir && Path.join(base_dir, "-")

    source = fn
      text, _budget when is_binary(text) ->
        {:ok, {file, text}}

      %{} = map, budget ->
        with {:ok, text} <- Budget.call(budget, {:to_json, map}), do: {:ok, {file, text}}

      other, _budget ->
        Error.result(
          :invalid_argument,
          "expected JSON text or a map, got: #{inspect(other, limit: 5)}"
        )
    end

    with {:ok, sources} <- all(documents, limits, source),
         do: {:ok, %{sources | base_dir: base_dir}}
  end

  @spec files(Path.t() | [Path.t()], Limits.t()) :: result(t())
  def files([character | _] = path, limits) when is_integer(character), do: files([path], limits)
  def files(paths, limits), do: all(paths, limits, &read/2)

  @spec read(Path.t(), Budget.t(), Path.t() | nil) :: result(source())
  def read(path, budget, base_dir \\ nil) do
    path = IO.chardata_to_string(path)
    with {:ok, text} <- Files.read(path, Budget.room(budget), base_dir), do: {:ok, {path, text}}
  end

  @doc "The source of each, or the first error."
  @spec all(term(), Limits.t(), (term(), Budget.t() -> result(source()))) :: result(t())
  def all([], _limits, _source), do: Error.result(:invalid_argument, "no document was given")
  def all(one, limits, source) when not is_list(one), do: all([one], limits, source)
  def all(many, limits, source), do: gather(many, source, Budget.start(limits), [])

  defp gather([], _source, budget, documents),
    do: {:ok, %__MODULE__{budget: budget, documents: Enum.reverse(documents)}}

  defp gather([next | rest], source, budget, documents) do
    with {:ok, {_file, text} = document} <- source.(next, budget),
         {:ok, budget} <- Budget.take(budget, text),
         do: gather(rest, source, budget, [document | documents])
  end

  @doc "Runs an operation. If it needs a file, reads all that the documents lead to, and runs it again."
  @spec run(t(), :compile | :check | :load) :: result({term(), t()})
  def run(sources, operation) do
    kinds = if operation == :load, do: [:imports, :context], else: [:imports]

    run =
      &with(
        {:ok, value} <- Budget.call(&1.budget, {operation, &1.documents, &1.imported}),
        do: {:ok, {value, &1}}
      )

    with {:needs_file, _path} <- run.(sources),
         {:ok, sources} <-
           follow(
             for(document <- sources.documents, kind <- kinds, do: {document, kind}),
             %{},
             sources
           ),
         {:needs_file, path} <- run.(sources),
         do: Error.result(:file, "failed to read #{inspect(path)}")
  end

  # Each entry is a source and the key in which to look for paths, or a path that was found there.
  defp follow([], _seen, sources), do: {:ok, sources}

  defp follow([{path, _kind} = entry | rest], seen, sources)
       when is_binary(path) and is_map_key(seen, entry), do: follow(rest, seen, sources)

  defp follow([{{nil, _text}, _kind} | rest], seen, sources), do: follow(rest, seen, sources)

  defp follow([{{file, text}, kind} | rest], seen, sources) do
    with {:ok, paths} <- Budget.call(sources.budget, {:references, file, text, kind == :context}),
         do: follow(Enum.map(paths, &{&1, kind}) ++ rest, seen, sources)
  end

  defp follow([{path, kind} = entry | rest], seen, sources) do
    with {:ok, source, sources} <- fetch(sources, path),
         do: follow([{source, kind} | rest], Map.put(seen, entry, true), sources)
  end

  defp fetch(%{imported: imported} = sources, path) do
    cond do
      source = List.keyfind(imported, path, 0) ->
        {:ok, source, sources}

      length(imported) >= @most_files ->
        Error.result(:file, "the document names more than #{@most_files} files")

      true ->
        with {:ok, {_path, text} = source} <- read(path, sources.budget, sources.base_dir),
             {:ok, budget} <- Budget.take(sources.budget, text),
             do: {:ok, source, %{sources | budget: budget, imported: imported ++ [source]}}
    end
  end

  @doc "Every error and warning, where a file that cannot be read is an error like any other."
  @spec check(result(t())) :: [Taskweft.Diagnostic.t()]
  def check(sources) do
    with {:ok, sources} <- sources, {:ok, {found, _sources}} <- run(sources, :check) do
      found
    else
      {:error, %{diagnostics: [_ | _] = found}} -> found
      {:error, error} -> [%Taskweft.Diagnostic{severity: :error, message: error.message}]
    end
  end
end
