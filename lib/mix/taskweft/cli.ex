defmodule Mix.Taskweft.CLI do
  @moduledoc false
  # What the Mix tasks share: reading files and options, and failing.

  alias Taskweft.{Error, Files, Limits, Sources}

  @limit_switches [time_limit: :string, memory_limit: :string, input_limit: :string]
  @time_units %{"" => 1, "ms" => 1, "s" => 1000, "m" => 60_000}
  @size_units %{"" => 1, "k" => 1024, "m" => 1024 ** 2, "g" => 1024 ** 3}

  @doc "The options, the limits among them, and the sources that the other arguments name."
  @spec read([String.t()], keyword(), String.t()) ::
          {keyword(), Limits.t(), Sources.result(Sources.t())}
  def read(args, switches, usage) do
    {options, limits, paths} = parse(args, switches, usage)
    {options, limits, sources(paths, limits)}
  end

  @doc "The options, the limits among them, and the other arguments."
  @spec parse([String.t()], keyword(), String.t()) :: {keyword(), Limits.t(), [String.t()]}
  def parse(args, switches, usage) do
    {options, paths} = OptionParser.parse!(args, strict: switches ++ @limit_switches)
    if paths == [], do: Mix.raise("Usage: " <> usage)
    Mix.Task.run("app.config")
    # Whatever the locale, JSON and names are written as UTF-8.
    Enum.each([:standard_io, :standard_error], &:io.setopts(&1, encoding: :unicode))

    limits =
      options
      |> Keyword.take(Keyword.keys(@limit_switches))
      |> Enum.map(&limit/1)
      |> Limits.from()

    {options, limits, paths}
  end

  @spec sources([String.t()], Limits.t()) :: Sources.result(Sources.t())
  def sources(paths, limits) do
    # The clock starts once the input is there, however long a pipe takes.
    piped = if "-" in paths, do: piped(Limits.get(limits, :input_limit))
    Sources.all(paths, limits, &if(&1 == "-", do: piped, else: Sources.read(&1, &2)))
  end

  @spec text(String.t(), Limits.t()) :: {:ok, binary()} | {:error, Error.t()}
  def text("-", limits),
    do: with({:ok, {_name, text}} <- piped(Limits.get(limits, :input_limit)), do: {:ok, text})

  def text(path, limits), do: Files.read(path, Limits.get(limits, :input_limit), nil)

  @spec limit_options(Limits.t()) :: keyword()
  def limit_options(limits), do: for(key <- Limits.keys(), do: {key, Limits.get(limits, key)})

  @spec describe(Error.t()) :: String.t()
  def describe(%Error{diagnostics: [], message: message}), do: "error: " <> message

  def describe(%Error{reason: reason, diagnostics: reasons})
      when reason in [:no_plan, :time_limit, :memory_limit],
      do: Enum.join(["#{reason}: the search got no further than this" | reasons], "\n\n")

  def describe(%Error{diagnostics: faults}), do: Enum.join(faults, "\n\n")

  defp limit({key, text}) do
    {units, unit_of} =
      if key == :time_limit,
        do: {@time_units, & &1},
        else: {@size_units, &String.replace(&1, ~r/i?b$/, "")}

    with {number, unit} when number >= 0 <- Float.parse(text),
         {:ok, scale} <-
           Map.fetch(units, unit |> String.trim() |> String.downcase() |> unit_of.()) do
      {key, round(number * scale)}
    else
      _ ->
        Mix.raise(
          "Invalid #{key} #{inspect(text)}: write a time as 500ms or 5s, and a size as 512M or 4G"
        )
    end
  end

  # Bytes are read as they are, so that the planner can say what is wrong with them.
  defp piped(room) do
    :io.setopts(:standard_io, encoding: :latin1)
    read = Files.read_device(:standard_io, room)
    :io.setopts(:standard_io, encoding: :unicode)

    case read do
      {:ok, text} -> {:ok, {"./-", text}}
      {:error, reason} -> Error.result(:file, "failed to read standard input: #{inspect(reason)}")
    end
  end

  @doc "Prints to standard error, and ends the task with a status of 1."
  @spec fail(String.t()) :: no_return()
  def fail(text) do
    IO.puts(:stderr, text)
    exit({:shutdown, 1})
  end
end
