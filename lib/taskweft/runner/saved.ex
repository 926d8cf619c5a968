defmodule Taskweft.Runner.Saved do
  @moduledoc false
  # The JSON form of a runner, which the manual describes. A record of a journal has the same keys; one
  # with `more` holds only what has changed since the record before it.

  alias Taskweft.{Error, Limits, NIF}

  @format "taskweft-runner"
  @version 1

  @type t :: %{optional(atom()) => term()}

  @triggers ~w(start operator_failed recheck_failed completed world_changed requested reloaded deferred goals)
  @step {:tuple, [:count, :call, :count, :count, :count, :count, :text, :text]}
  @whole [
    domain: :text,
    job: :text,
    continuous: :flag,
    tasks: {:maybe, :text},
    minimize: {:one_of, [nil, "cost", "makespan"]},
    seed: :integer,
    fast: :flag,
    origin: :text,
    reference_date: :text,
    stats: :counts,
    plan: {:maybe, {:tuple, [:text, {:list, :count}, :count, :flag]}},
    past: {:list, @step}
  ]
  @changing [
    status: {:one_of, ~w(planning running waiting done failed)},
    failure: {:maybe, :text},
    wanted: {:list, {:one_of, @triggers}},
    clock: {:tuple, [:count, :count]},
    counters: {:tuple, [:count, :count, :count, :count]},
    board: {:list, :text},
    finished: {:list, @step},
    running: {:list, @step},
    interrupted: {:list, :count},
    retries: {:list, {:tuple, [:call, :count, {:maybe, :count}, :count]}},
    hopes: {:list, {:tuple, [:call, {:maybe, :count}, :count]}},
    failed: {:list, {:tuple, [:call, :text]}},
    news: {:list, {:tuple, [:count, :count, :text]}}
  ]
  @optional [
    more: {:maybe, :flag},
    stopped: {:maybe, {:list, :count}},
    undone: {:maybe, {:list, :count}},
    journal: {:maybe, {:tuple, [:text, :text, :integer]}}
  ]

  @doc "One line of JSON."
  @spec write(t(), Limits.t()) :: {:ok, String.t()} | {:error, Error.t()}
  def write(saved, limits),
    do: json(Map.merge(saved, %{format: @format, version: @version}), limits)

  @spec json(term(), Limits.t()) :: {:ok, String.t()} | {:error, Error.t()}
  def json(term, limits),
    do:
      with(
        {:ok, json} <- NIF.call({:to_json, term}, limits),
        do: {:ok, String.replace(json, "\n", "")}
      )

  @spec read(term(), Limits.t()) :: {:ok, t()} | {:error, Error.t()}
  def read(json, limits) do
    with {:ok, read} <- NIF.call({:from_json, json}, limits) do
      read = if is_map(read), do: read, else: %{}
      heading = [format: {:one_of, [@format]}, version: {:one_of, [@version]}]
      shapes = heading ++ if(read["more"], do: [], else: @whole) ++ @changing ++ @optional

      case Enum.find(shapes, fn {key, shape} -> not fits?(read["#{key}"], shape) end) do
        nil ->
          {:ok, Map.new(shapes, fn {key, _shape} -> {key, read["#{key}"]} end)}

        {key, shape} ->
          got = inspect(read["#{key}"], limit: 4, printable_limit: 80)
          Error.result(:invalid_argument, "dump/#{key}: expected #{wanted(shape)}; got #{got}")
      end
    end
  end

  defp wanted({:one_of, values}), do: Enum.map_join(values, " or ", &inspect/1)
  defp wanted(_shape), do: "what Taskweft.Runner.dump/1 writes there"

  defp fits?(value, :text), do: is_binary(value)
  defp fits?(value, :flag), do: is_boolean(value)
  defp fits?(value, :integer), do: is_integer(value)
  # A count must have room to grow.
  defp fits?(value, :count), do: value in 0..(2 ** 62)

  defp fits?(value, :counts),
    do: is_map(value) and Enum.all?(Map.values(value), &fits?(&1, :count))

  defp fits?(value, :call), do: match?([name | _args] when is_binary(name), value)
  defp fits?(value, {:one_of, values}), do: value in values
  defp fits?(value, {:maybe, shape}), do: value == nil or fits?(value, shape)
  defp fits?(value, {:list, shape}), do: is_list(value) and Enum.all?(value, &fits?(&1, shape))

  defp fits?(value, {:tuple, shapes}),
    do:
      is_list(value) and length(value) == length(shapes) and
        Enum.all?(Enum.zip_with(value, shapes, &fits?/2))

  @doc "Adds a later record of a journal. Its lists of steps come last first, and its last writes replace the last."
  @spec add(t(), t()) :: t()
  def add(saved, %{more: true} = later) do
    stopped = MapSet.new(later.stopped || [])

    Map.merge(saved, %{
      later
      | more: nil,
        journal: saved.journal,
        board: Enum.drop(saved.board, -1) ++ later.board,
        finished: later.finished ++ saved.finished,
        running: later.running ++ Enum.reject(saved.running, &(Enum.at(&1, 2) in stopped)),
        undone: (later.undone || []) ++ (saved.undone || [])
    })
  end

  def add(_saved, whole), do: whole
end
