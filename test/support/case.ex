defmodule Taskweft.Test.Case do
  @moduledoc false
  use ExUnit.CaseTemplate

  using do
    quote do
      import Taskweft.Test.Case, only: [received: 0], warn: false
      import Taskweft.Test.Documents, warn: false
      alias Taskweft.{Plan, Runner, Test.JSON}, warn: false
    end
  end

  @doc "Takes every message that the test has been sent."
  def received do
    receive do
      message -> [message | received()]
    after
      0 -> []
    end
  end
end
