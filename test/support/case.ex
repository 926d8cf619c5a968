defmodule Taskweft.Test.Case do
  @moduledoc false
  use ExUnit.CaseTemplate

  using do
    quote do
      import Taskweft.Test.Documents, warn: false
      alias Taskweft.{Plan, Runner, Test.JSON}, warn: false
    end
  end
end
