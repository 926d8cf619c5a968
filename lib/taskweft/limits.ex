defmodule Taskweft.Limits do
  @moduledoc """
  What one call may spend. Each limit is an option of the calls that take options, and a key of
  the application's config:

      config :taskweft_nif, time_limit: 500

  | Key | Default | Bounds |
  |---|---|---|
  | `:time_limit` | 5,000 | milliseconds for loading, searching and answering |
  | `:memory_limit` | 512 MiB | bytes for the same; more than 4 GiB counts as 4 GiB |
  | `:input_limit` | 64 MiB | bytes of input |
  | `:depth_limit` | 128 | levels of nesting, at most 256 |
  """

  @typedoc "Time, memory, input and depth."
  @type t :: {non_neg_integer(), non_neg_integer(), non_neg_integer(), 1..256}

  @type option ::
          {:time_limit | :memory_limit | :input_limit | :depth_limit, non_neg_integer()}

  @keys [:time_limit, :memory_limit, :input_limit, :depth_limit]
  @largest 0xFFFFFFFFFFFF

  @doc false
  @spec keys() :: [atom()]
  def keys, do: @keys

  @doc """
  The limits in the application's config.

      iex> Taskweft.Limits.configured()
      {5000, 536_870_912, 67_108_864, 128}
  """
  @spec configured() :: t()
  def configured do
    {configured(:time_limit, 5000), configured(:memory_limit, 512 * 1024 * 1024),
     configured(:input_limit, 64 * 1024 * 1024), configured(:depth_limit, 128)}
  end

  @doc """
  The limits, with any that the options give in their place.

      iex> elem(Taskweft.Limits.from(time_limit: 50), 0)
      50
  """
  @spec from(keyword(), t()) :: t()
  def from(options, limits \\ configured()), do: List.foldr(options, limits, &put/2)

  @doc false
  @spec get(t(), atom()) :: non_neg_integer()
  def get(limits, key), do: elem(limits, Enum.find_index(@keys, &(&1 == key)))

  @doc false
  @spec widest(t(), t()) :: t()
  def widest(a, b), do: List.to_tuple(for key <- @keys, do: max(get(a, key), get(b, key)))

  defp put({:time_limit = key, value}, limits), do: put_elem(limits, 0, valid!(key, value))
  defp put({:memory_limit = key, value}, limits), do: put_elem(limits, 1, valid!(key, value))
  defp put({:input_limit = key, value}, limits), do: put_elem(limits, 2, valid!(key, value))
  defp put({:depth_limit = key, value}, limits), do: put_elem(limits, 3, valid!(key, value))
  defp put(_other, limits), do: limits

  defp configured(key, default) do
    case :application.get_env(:taskweft_nif, key, default) do
      ^default -> default
      value -> valid!(key, value)
    end
  end

  defp valid!(:depth_limit, depth) when depth in 1..256, do: depth

  defp valid!(:depth_limit, other),
    do: raise(ArgumentError, "depth_limit must be from 1 to 256, got: #{inspect(other)}")

  defp valid!(_key, value) when is_integer(value) and value >= 0, do: min(value, @largest)

  defp valid!(key, other),
    do: raise(ArgumentError, "#{key} must be a non-negative integer, got: #{inspect(other)}")
end
