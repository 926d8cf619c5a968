defmodule Taskweft.Test.Ports do
  @moduledoc false
  # Stands in for the port mapper daemon: a test node's name holds its port.

  def start_link, do: :ignore
  def register_node(_name, _port, _family), do: {:ok, 1}
  def listen_port_please([?n | port], _host), do: {:ok, List.to_integer(port)}
  def listen_port_please(name, host), do: listen_port_please(Atom.to_charlist(name), host)

  def address_please([?n | port], _host, _family),
    do: {:ok, {127, 0, 0, 1}, List.to_integer(port), 6}
end
