defmodule Taskweft.Supervisor do
  @moduledoc false
  use Application

  @impl true
  def start(_type, _args) do
    Taskweft.NIF.configure(Taskweft.Limits.configured())
    Task.Supervisor.start_link(name: __MODULE__)
  end
end
