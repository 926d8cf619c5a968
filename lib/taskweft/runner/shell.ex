defmodule Taskweft.Runner.Shell do
  @moduledoc false
  # A runner as its user holds it: the few fields that change in every frame, around all the rest.
  #
  # In most frames a sensor writes something that is no news, and one operator is still running. The
  # garbage collector copies what such a frame makes anew, and for a crowd that is most of its cost.

  alias Taskweft.Operator
  alias Taskweft.Runner.{Acting, Planning, Progress, State, Writing}

  # `only` is the running operator if a tick has nothing to do but poll it, or `:nothing` if it has not even that.
  @enforce_keys [:state, :sensors, :revision, :now, :only]
  defstruct @enforce_keys

  @type t :: %__MODULE__{}

  @spec close(State.t()) :: t()
  def close(state),
    do: %__MODULE__{
      state: state,
      sensors: state.sensors,
      revision: state.revision,
      now: state.now,
      only: only(state)
    }

  defp only(%{
         wanted: [],
         search: nil,
         dispatch: {_next, _count, :busy},
         polls: [{_id, {_, _} = started}]
       }),
       do: unless(Operator.wants_step?(started), do: started)

  defp only(%{status: :done}), do: :nothing
  defp only(_state), do: nil

  @spec open(t()) :: State.t()
  def open(%__MODULE__{state: state, sensors: sensors, revision: revision, now: now, only: only}) do
    case {only, state} do
      {{_, _}, %{polls: [{id, _earlier}]}} ->
        %{state | sensors: sensors, revision: revision, now: now, polls: [{id, only}]}

      _other ->
        %{state | sensors: sensors, revision: revision, now: now}
    end
  end

  @doc "Nil unless all of the map can be written without opening the runner."
  @spec absorb(t(), term()) :: t() | nil
  def absorb(%__MODULE__{sensors: sensors, revision: revision} = shell, %{} = writes) do
    case Writing.absorb(sensors, writes) do
      {sensors, []} -> %{shell | sensors: sensors, revision: revision + 1}
      _more -> nil
    end
  end

  def absorb(_shell, _other), do: nil

  @doc "Ticks a runner, unless it is due to plan. Then it is opened instead."
  @spec act(t()) :: t() | {:due, State.t()}
  def act(%__MODULE__{only: {_, _} = started, now: now} = shell) do
    case Operator.poll(started, nil) do
      {:running, started} -> %{shell | only: started, now: now + 1}
      result -> shell |> open() |> Acting.follow(result) |> close()
    end
  end

  def act(%__MODULE__{only: :nothing} = shell), do: shell

  def act(%__MODULE__{} = shell) do
    state = open(shell)
    if Planning.due?(state), do: {:due, state}, else: close(Acting.run(state))
  end

  defimpl Inspect do
    def inspect(runner, options),
      do:
        Inspect.Algebra.concat([
          "#Taskweft.Runner<#{State.status(runner.state)}, steps: ",
          Inspect.Algebra.to_doc(Progress.left(runner.state), options),
          ">"
        ])
  end
end
