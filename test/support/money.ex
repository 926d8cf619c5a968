defmodule Taskweft.Test.Money do
  @moduledoc false
  defstruct [:cents]

  defimpl Taskweft.Value do
    def plain(money), do: money.cents / 100
  end
end
