# The installation tests compile the crate twice, so only `mix test.all` runs them.
ExUnit.start(exclude: [:installation], assert_receive_timeout: 10_000)
