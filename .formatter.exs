locals_without_parens =
  for name <-
        ~w(variable action method alternative check add sub append clear while achieve goal defer)a,
      do: {name, :*}

[
  inputs: ["{mix,.formatter}.exs", "{lib,test,bench,priv}/**/*.{ex,exs}", "fuzz/*.exs"],
  locals_without_parens: locals_without_parens,
  export: [locals_without_parens: locals_without_parens]
]
