defmodule Taskweft.MCExecutor do
  @moduledoc "Runs a plan in which each step may fail by chance."

  @doc ~S"""
  Runs the steps in order until one fails. The same seed gives the same run.

  `probabilities` is a JSON array with each step's chance of success, or an object with each
  action's; a step that has none succeeds. The answer has `steps` (`action`, `succeeded`,
  `state_json`), `completed` and `failed_at`.

      iex> Taskweft.MCExecutor.execute(~s({"actions": {"try": {}}}), ~s([["try"]]), "[0]", 7)
      {:ok, ~s({"steps":[{"action":["try"],"succeeded":false,"state_json":null}],"completed":0,"failed_at":0})}
  """
  @spec execute(String.t(), String.t(), String.t(), integer()) ::
          {:ok, String.t()} | {:error, String.t()}
  def execute(document, plan, probabilities, seed) when is_integer(seed),
    do:
      Taskweft.NIF.text(
        {:execute, document, plan, probabilities, Bitwise.band(seed, 0xFFFFFFFFFFFFFFFF)}
      )

  def execute(_document, _plan, _probabilities, seed),
    do: {:error, "the seed must be an integer, got: #{inspect(seed)}"}
end
