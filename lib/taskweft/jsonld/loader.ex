defmodule Taskweft.JSONLD.Loader do
  @moduledoc """
  Validates one JSON-LD document by itself, and makes it stand alone.

  Three things are left to planning: names that are defined in another document, `capabilities`,
  and durations.
  """

  alias Taskweft.{Error, Limits, NIF, Sources}

  @doc """
  Judges a decoded document. The context is not consulted.

      iex> Taskweft.JSONLD.Loader.validate(%{"@type" => "domain:Problem", "name" => "p"}, %{})
      :ok

      iex> Taskweft.JSONLD.Loader.validate(%{"@type" => "domain:Problem"}, %{})
      {:error, ~s(domain document must have a string "name" field)}
  """
  @spec validate(term(), term()) :: :ok | {:error, String.t()}
  def validate(document, _context) do
    with {:ok, nil} <- NIF.text({:validate, document}), do: :ok
  end

  @doc """
  Validates JSON text, and gives it back with its `@context` and its `imports` written in. Keys
  keep their order. Files are read only from inside `base_dir:`, and the network is never used.

      iex> Taskweft.JSONLD.Loader.load_string(~s({"@context": [{"a": "b"}], "@type": "domain:Problem", "name": "p"}))
      {:ok, ~s({"@context":{"a":"b"},"@type":"domain:Problem","name":"p"})}
  """
  @spec load_string(String.t(), [{:base_dir, Path.t()} | Limits.option()]) ::
          {:ok, String.t()} | {:error, String.t()}
  def load_string(json, options \\ []) do
    limits = options |> Keyword.validate!([:base_dir | Limits.keys()]) |> Limits.from()
    [json] |> Sources.given(options[:base_dir], limits) |> load()
  end

  @doc "As `load_string/2`, for a file. The files that it names are found from its folder."
  @spec load_file(Path.t()) :: {:ok, String.t()} | {:error, String.t()}
  def load_file(path) do
    limits = Limits.configured()
    [path] |> Sources.files(limits) |> load()
  end

  defp load(sources) do
    with {:ok, sources} <- sources, {:ok, {json, _sources}} <- Sources.run(sources, :load) do
      {:ok, json}
    end
    |> Error.to_text()
  end
end
