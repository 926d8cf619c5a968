defmodule Taskweft.Runner.Board do
  @moduledoc false
  # A runner's blackboard: the writes, as JSON, that make it differ from its domain's initial state.
  #
  # Each call makes the recent writes again. Once they are many, they are settled into a native copy
  # of the state. That copy is only a cache: the runner keeps the JSON from which to make it again.

  alias Taskweft.{Domain, Error, Predicates}
  alias Taskweft.Runner.State

  defstruct [
    :cache,
    recent: "[]",
    # Last first, with the bytes that may be added before they are all made into one.
    settled: [],
    room: 0
  ]

  @type t :: %__MODULE__{}
  # Spreads the seeds of successive plans: 2⁶⁴ over the golden ratio.
  @stride 0x9E3779B97F4A7C15

  @doc "All the writes, oldest first."
  @spec writes(t()) :: [iodata()]
  def writes(board), do: Enum.reverse([board.recent | board.settled])

  @doc "Writes that keep every value, even those that another domain would start differently."
  @spec portable(State.t()) :: [iodata()]
  def portable(%{board: %{settled: []}} = runner),
    do: [runner.board.recent, read(runner, :snapshot, [])]

  def portable(runner) do
    {_cache, fewest} = Error.unwrap!(settle(runner.setup, nil, writes(runner.board), nil))
    [fewest, read(runner, :snapshot, [])]
  end

  @spec read(State.t(), atom(), list()) :: term()
  def read(runner, operation, args),
    do:
      runner
      |> call(&List.to_tuple([operation, &1, nil, &2 | args]))
      |> elem(1)
      |> Error.unwrap!()

  @doc "Runs an operation that may write. `first` are its arguments before the blackboard."
  @spec change(State.t(), [term()], [term()], function()) ::
          {:ok, State.t(), term()} | {:error, Error.t()}
  def change(runner, [operation | first], args, run \\ &converse/2) do
    case call(runner, &List.to_tuple([operation, &1, nil | first ++ [&2 | args]]), run) do
      {runner, {:ok, {nil, result}}} ->
        {:ok, runner, result}

      {runner, {:ok, {{recent, settles?}, result}}} ->
        runner = %{
          runner
          | board: %{runner.board | recent: recent},
            revision: runner.revision + 1
        }

        {:ok, if(settles?, do: settle(runner), else: runner), result}

      {_runner, error} ->
        error
    end
  end

  @doc "Makes the request that `request` builds from the domain's handle and the blackboard."
  @spec call(State.t(), (term(), tuple() -> tuple()), function()) :: {State.t(), term()}
  def call(%{setup: setup, board: board} = runner, request, run \\ &converse/2) do
    seed =
      if runner.draws == 0,
        do: setup.seed,
        else: Bitwise.band(setup.seed + runner.draws * @stride, 0xFFFFFFFFFFFFFFFF)

    with :unsettled <-
           run.(setup, request.(setup.domain.handle, {board.cache, board.recent, seed})),
         {:ok, {cache, _writes}} <- settle(setup, nil, Enum.reverse(board.settled), board.cache) do
      call(%{runner | board: %{board | cache: cache}}, request, run)
    else
      reply -> {runner, reply}
    end
  end

  defp converse(setup, request),
    do: setup.domain |> Predicates.run(request, setup.predicates, setup.limits) |> elem(0)

  # Adding to the settled writes takes time by what is added. Making them into one takes time by all,
  # and so is done only when they have doubled. If a limit is met, the writes just stay recent.
  defp settle(%{setup: setup, board: board} = runner) do
    room = board.room - IO.iodata_length(board.recent)

    case if(room > 0, do: settle(setup, board.cache, [board.recent], nil), else: :unsettled) do
      {:ok, {cache, added}} ->
        %{runner | board: %__MODULE__{cache: cache, settled: [added | board.settled], room: room}}

      _full_or_gone ->
        case settle(setup, nil, writes(board), nil) do
          {:ok, {cache, all}} ->
            %{
              runner
              | board: %__MODULE__{cache: cache, settled: [all], room: IO.iodata_length(all)}
            }

          {:error, _error} ->
            runner
        end
    end
  end

  defp settle(%{domain: domain} = setup, onto, writes, empty),
    do: Domain.call(domain, {:settle, domain.handle, nil, onto, writes, empty}, setup.limits)
end
