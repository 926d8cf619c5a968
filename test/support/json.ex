defmodule Taskweft.Test.JSON do
  @moduledoc false
  # OTP 25 has no JSON module. A keyword list is written as an object, to keep the order of its keys.

  def encode([{_, _} | _] = pairs),
    do:
      "{" <>
        Enum.map_join(pairs, ",", fn {key, value} -> encode("#{key}") <> ":" <> encode(value) end) <>
        "}"

  def encode(map) when map == %{}, do: "{}"
  def encode(%{} = map), do: encode(Enum.sort(map))
  def encode(list) when is_list(list), do: "[" <> Enum.map_join(list, ",", &encode/1) <> "]"
  def encode(nil), do: "null"
  def encode(plain) when is_number(plain) or is_boolean(plain), do: "#{plain}"

  def encode(text),
    do:
      ~s(") <>
        String.replace("#{text}", ~r/["\\\x00-\x1f]/, &("\\u00" <> Base.encode16(&1))) <> ~s(")

  def decode(text) do
    {value, []} =
      ~r/"(?:[^"\\]++|\\.)*+"|[][{}]|[^][{},:"\s]+/
      |> Regex.scan(text)
      |> List.flatten()
      |> value()

    value
  end

  defp value(["[" | rest]), do: items(rest, "]", [])

  defp value(["{" | rest]) do
    {parts, rest} = items(rest, "}", [])
    {parts |> Enum.chunk_every(2) |> Map.new(&List.to_tuple/1), rest}
  end

  defp value([~s(") <> _ = quoted | rest]),
    do: {quoted |> binary_part(1, byte_size(quoted) - 2) |> Macro.unescape_string(), rest}

  defp value([word | rest]) when word in ~w(true false null),
    do: {%{"true" => true, "false" => false}[word], rest}

  defp value([number | rest]),
    do:
      {if(number =~ ~r/[.eE]/,
         do: number |> Float.parse() |> elem(0),
         else: String.to_integer(number)
       ), rest}

  defp items([close | rest], close, found), do: {Enum.reverse(found), rest}

  defp items(tokens, close, found) do
    {item, rest} = value(tokens)
    items(rest, close, [item | found])
  end
end
