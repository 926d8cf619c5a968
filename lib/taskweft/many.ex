defmodule Taskweft.Many do
  @moduledoc false
  # Solves a stream of problems on all cores of one or more nodes.

  alias Taskweft.{Domain, Solving}

  @supervisor Taskweft.Many.Tasks

  @spec stream(Domain.t(), Enumerable.t(), keyword()) :: Enumerable.t()
  def stream(domain, problems, options) do
    {own, shared} = Keyword.split(options, [:nodes, :max_concurrency, :chunk_size])
    nodes = if own[:nodes] in [nil, []], do: [node()], else: own[:nodes]
    concurrency = own[:max_concurrency] || System.schedulers_online() * length(nodes)
    job(shared)

    chunks =
      problems
      |> Stream.map(&job(&1 ++ shared))
      |> Stream.chunk_every(own[:chunk_size] || chunk_size(problems, concurrency))
      |> Stream.with_index()

    solve = fn {chunk, index} ->
      {skipped, first} = Enum.split(nodes, rem(index, length(nodes)))
      solve_on(first ++ skipped, domain, chunk)
    end

    @supervisor
    |> Task.Supervisor.async_stream(chunks, solve,
      max_concurrency: concurrency,
      timeout: :infinity,
      shutdown: :brutal_kill
    )
    |> Stream.flat_map(fn {:ok, results} -> Enum.map(results, &with_domain(&1, domain)) end)
  end

  defp job(options),
    do: {Solving.job(options, [:explain, :workers]), Keyword.take(options, [:explain, :workers])}

  # A task costs more than a small problem does, so problems go in chunks where there are many.
  defp chunk_size(problems, concurrency) when is_list(problems),
    do: problems |> length() |> div(8 * concurrency) |> max(1) |> min(256)

  defp chunk_size(_stream, _concurrency), do: 1

  # A chunk whose node is lost goes to the next, and in the end is solved here.
  defp solve_on([node | others], domain, chunk) when node != node() do
    Process.flag(:trap_exit, true)

    try do
      {@supervisor, node}
      |> Task.Supervisor.async(__MODULE__, :solve, [domain, chunk])
      |> Task.await(:infinity)
    catch
      :exit, _lost -> solve_on(others, domain, chunk)
    end
  end

  defp solve_on(_here, domain, chunk), do: solve(domain, chunk)

  @doc "The plans come without their domain, which the caller has."
  @spec solve(Domain.t(), list()) :: list()
  def solve(domain, chunk) do
    local = Domain.localize(domain)

    for {job, manner} <- chunk do
      with {:ok, domain} <- local,
           do: domain |> Solving.solve(job, manner) |> with_domain(nil)
    end
  end

  defp with_domain({:ok, plan}, domain), do: {:ok, %{plan | domain: domain}}
  defp with_domain(error, _domain), do: error
end
