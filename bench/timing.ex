defmodule Bench.Timing do
  @moduledoc "Times a call in this VM, or in a VM of the peer's while this one waits."

  # Source text, so that the peer's VM runs the very same loop.
  @loop """
  defmodule Bench.Loop do
    def median(module, function, args) do
      deadline = System.monotonic_time(:millisecond) + 250

      times =
        Enum.reduce_while(Stream.cycle([args]), [], fn args, times ->
          start = System.monotonic_time(:nanosecond)
          apply(module, function, args)
          times = [System.monotonic_time(:nanosecond) - start | times]
          {if(System.monotonic_time(:millisecond) < deadline, do: :cont, else: :halt), times}
        end)

      middle(times)
    end

    def plan_each(documents) do
      middle(
        for document <- documents do
          start = System.monotonic_time(:nanosecond)
          {:ok, _answer} = apply(Taskweft, :plan, [document])
          System.monotonic_time(:nanosecond) - start
        end
      )
    end

    defp middle(times), do: Enum.at(Enum.sort(times), div(length(times), 2)) / 1000
  end
  """

  @doc "The median microseconds of a call, over a quarter of a second."
  def ours(module, function, args), do: time(nil, :median, [module, function, args])

  def ours(function), do: ours(:erlang, :apply, [function, []])

  @doc "The median microseconds to plan each document once, here or in a peer."
  def median_of(peer, documents), do: time(peer, :plan_each, [documents])

  defp time(nil, loop, args) do
    unless Code.ensure_loaded?(Bench.Loop), do: Code.compile_string(@loop)
    Task.await(Task.async(Bench.Loop, loop, args), :infinity)
  end

  defp time(peer, loop, args), do: :peer.call(peer, Bench.Loop, loop, args, :infinity)

  def peer(options) do
    with ebin when is_binary(ebin) <- options[:peer] do
      paths =
        Enum.flat_map([ebin, Application.app_dir(:elixir, "ebin")], &[~c"-pa", to_charlist(&1)])

      {:ok, peer, _node} = :peer.start_link(%{connection: :standard_io, args: paths})
      {:ok, _} = :peer.call(peer, :application, :ensure_all_started, [:elixir])
      :peer.call(peer, Code, :compile_string, [@loop])
      peer
    end
  end

  def theirs(nil, _module, _function, _args), do: nil

  def theirs(peer, module, function, args), do: time(peer, :median, [module, function, args])

  @doc "Prints a row, and gives the peer's time over ours."
  def row(name, ours, theirs \\ nil) do
    beside = if theirs, do: "#{cell(theirs)} µs#{cell(theirs / ours)}x"
    IO.puts("#{String.pad_trailing(name, 44)}#{cell(ours)} µs#{beside}")
    theirs && theirs / ours
  end

  def mean([nil | _]), do: :ok

  def mean(ratios),
    do:
      IO.puts(
        "geometric mean#{cell(:math.exp(Enum.sum(Enum.map(ratios, &:math.log/1)) / length(ratios)))}x, lowest#{cell(Enum.min(ratios))}x"
      )

  defp cell(number),
    do: (number / 1) |> :erlang.float_to_binary(decimals: 1) |> String.pad_leading(12)
end
