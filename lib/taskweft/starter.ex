defmodule Taskweft.Starter do
  @moduledoc false
  use Application

  @impl true
  def start(_type, _args) do
    Taskweft.NIF.keep_limits(Taskweft.Limits.configured())
    Task.Supervisor.start_link(name: Taskweft.Many.Tasks)
  end
end
