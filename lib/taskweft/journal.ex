defmodule Taskweft.Journal do
  @moduledoc """
  Where a job or an agent keeps its progress, so that it can go on after its VM has died.

  `journal: path` uses `Taskweft.Journal.File`. To keep the journal in your own database, write a
  module with this behaviour and give `journal: {module, argument}`.

  A record is one line of JSON text, which the journal only has to keep. All callbacks run in the
  job's or the agent's own process.
  """

  @doc """
  Opens a journal, and gives all its records in order. A new journal has none.

  It must fail if the journal is open elsewhere, and its lock must end with the calling process. In
  PostgreSQL, for example, that is an advisory lock on a connection which the process holds.
  """
  @callback open(argument :: term()) ::
              {:ok, handle :: term(), records :: [String.t()]} | {:error, term()}

  @doc "Adds a record. Once this has returned, the record must survive a crash."
  @callback append(handle :: term(), record :: String.t()) ::
              {:ok, handle :: term()} | {:error, term()}

  @doc "Puts one record in place of all, in one atomic step. That keeps a long-lived agent's journal small."
  @callback replace(handle :: term(), record :: String.t()) ::
              {:ok, handle :: term()} | {:error, term()}

  @doc "Closes the journal, and ends its lock."
  @callback close(handle :: term()) :: term()
end
