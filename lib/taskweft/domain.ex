defmodule Taskweft.Domain do
  @moduledoc """
  A compiled domain, from `Taskweft.compile/2`.

  It is immutable, and any number of processes use it at once with no lock. It carries its own
  sources, so it still works on another node or after `:erlang.term_to_binary/1`: there it is
  compiled again when used. `localize/1` does that once and for all.

  `warnings` holds what the reader had to assume, such as a PDDL predicate that is never declared.

  `use Taskweft.Domain` lets a module define a domain; see `Taskweft.Domain.Definitions`. Its options
  are a document's other top-level keys, such as `:minimize`, `:resources` and `:imports`.
  """

  alias Taskweft.{Error, Limits, NIF, Sources}

  @enforce_keys [:name, :handle, :stored]
  defstruct @enforce_keys ++ [warnings: []]

  @type t :: %__MODULE__{
          name: String.t() | nil,
          handle: term(),
          stored: binary(),
          warnings: [Taskweft.Diagnostic.t()]
        }

  @doc false
  defmacro __using__(options) do
    # That module calls the planner, which calls this one.
    definitions = Module.concat(__MODULE__, "Definitions")

    quote do
      import unquote(definitions), only: :macros
      Module.register_attribute(__MODULE__, :taskweft_definitions, accumulate: true)
      Module.register_attribute(__MODULE__, :taskweft_written, accumulate: true)
      @taskweft_options unquote(options)
      @before_compile unquote(definitions)
    end
  end

  @doc """
  The names of the domain's actions.

      iex> Taskweft.Domain.actions(Taskweft.compile!(%{actions: %{wave: %{}}}))
      ["wave"]
  """
  @spec actions(t()) :: [String.t()]
  def actions(domain), do: summary(domain).actions

  @doc "The domain, compiled for this VM if it was compiled in another."
  @spec localize(t()) :: {:ok, t()} | {:error, Error.t()}
  def localize(%__MODULE__{} = domain) do
    with :stale <- NIF.call({:describe, domain.handle}, Limits.configured()),
         {:ok, handle} <- revive(domain) do
      {:ok, %{domain | handle: handle}}
    else
      {:ok, _summary} -> {:ok, domain}
      error -> error
    end
  end

  @doc false
  @spec compile(Sources.t()) :: {:ok, t()} | {:error, Error.t()}
  def compile(sources) do
    with {:ok, {{handle, name, warnings}, sources}} <- Sources.run(sources, :compile) do
      # As one binary, the sources are shared between processes and not copied. `term_to_binary` would
      # hold the scheduler while it copied them, and joining the pieces does not.
      stored =
        {sources.documents, sources.imported, sources.budget.limits}
        |> :erlang.term_to_iovec()
        |> IO.iodata_to_binary()

      {:ok, %__MODULE__{name: name, handle: handle, stored: stored, warnings: warnings}}
    end
  end

  @doc false
  # The request's second element is the domain's handle.
  @spec call(t(), tuple(), Limits.t()) :: term()
  def call(domain, request, limits) do
    with :stale <- NIF.call(request, limits),
         {:ok, handle} <- revive(domain),
         do: NIF.call(put_elem(request, 1, handle), limits)
  end

  @doc false
  @spec summary(t()) :: %{actions: [String.t()], methods: integer(), variables: integer()}
  def summary(%__MODULE__{} = domain) do
    {actions, methods, variables} =
      Error.unwrap!(call(domain, {:describe, domain.handle}, Limits.configured()))

    %{actions: actions, methods: methods, variables: variables}
  end

  @doc false
  # Tells whether a domain has been edited.
  @spec digest(t()) :: String.t()
  def digest(domain) do
    {documents, imported, _limits} = :erlang.binary_to_term(domain.stored, [:safe])
    Base.encode16(:erlang.md5(for {_file, text} <- documents ++ imported, do: text), case: :lower)
  end

  defp revive(domain) do
    {documents, imported, limits} = :erlang.binary_to_term(domain.stored, [:safe])
    NIF.call({:revive, documents, imported}, limits)
  end

  defimpl Inspect do
    def inspect(domain, options) do
      %{actions: actions, methods: methods, variables: variables} =
        Taskweft.Domain.summary(domain)

      name = if domain.name, do: Kernel.inspect(domain.name, Map.to_list(options)) <> ", "

      "#Taskweft.Domain<#{name}actions: #{length(actions)}, methods: #{methods}, variables: #{variables}>"
    end
  end
end
