defmodule Mix.Tasks.Compile.TaskweftCrate do
  @moduledoc false
  # Builds the Rust crate with Cargo. Defined here so that the package needs no dependency.

  use Mix.Task.Compiler

  @sources ~w(.cargo/config.toml Cargo.toml Cargo.lock native/*/Cargo.toml native/*/src)

  def sources, do: @sources

  @impl true
  def run(_args) do
    cond do
      cargo = System.find_executable("cargo") ->
        cargo |> build() |> install()

      # A host that starts the app, such as an MCP client, often gives it a bare PATH.
      File.exists?(installed()) and File.read(stamp()) == {:ok, digest()} ->
        {:noop, []}

      true ->
        Mix.raise("Taskweft needs Rust 1.100 or later, and cargo on PATH: https://rustup.rs")
    end
  end

  # Gives the library's path, which depends on Cargo's own settings.
  defp build(cargo) do
    # One build serves every Mix environment.
    target = Path.join(Path.dirname(Mix.Project.build_path()), "cargo")

    args =
      ~w(build --release --locked --quiet --package taskweft_nif --message-format json-render-diagnostics)

    unless File.exists?(target), do: IO.puts(:stderr, "Compiling the Taskweft planner (Rust)")

    {output, status} =
      System.cmd(cargo, args ++ ["--target-dir", target], cd: __DIR__, stderr_to_stdout: true)

    case Regex.run(~r/"((?:[^"\\\n]|\\.)*taskweft_nif\.(?:so|dylib|dll))"/, output) do
      [_quoted, path] when status == 0 ->
        Macro.unescape_string(path)

      _none ->
        said = String.replace(output, ~r/^\{"reason".*\n/m, "")

        hint =
          if said =~ "cdylib",
            do: "If you set RUSTFLAGS, add `-C target-feature=-crt-static` to it.\n"

        Mix.raise("cargo built no library:\n#{said}#{hint}")
    end
  end

  # Writing over a loaded library crashes the VM, so the new one is renamed into place.
  defp install(built) do
    Enum.each([installed(), stamp()], &File.mkdir_p!(Path.dirname(&1)))
    File.write!(stamp(), digest())

    if File.read(installed()) == {:ok, File.read!(built)} do
      {:noop, []}
    else
      staged = "#{installed()}.#{System.pid()}"
      File.cp!(built, staged)
      File.rename!(staged, installed())
      {:ok, []}
    end
  end

  # `priv` in a build is a link into the sources, and `ebin` is not.
  defp installed do
    extension = if match?({:win32, _}, :os.type()), do: ".dll", else: ".so"
    Path.join(Mix.Project.compile_path(), "taskweft_nif" <> extension)
  end

  defp stamp, do: Path.join(Mix.Project.manifest_path(), "compile.taskweft_crate")

  # Mix compiles a project from its own folder.
  defp digest do
    files =
      Enum.flat_map(@sources, &(Path.wildcard(&1, match_dot: true) ++ Path.wildcard(&1 <> "/**")))

    :erlang.md5(for file <- files, File.regular?(file), do: [file, File.read!(file)])
  end
end

defmodule Taskweft.MixProject do
  use Mix.Project

  def project do
    [
      app: :taskweft_nif,
      version: "0.5.0",
      elixir: "~> 1.14",
      description: "A hierarchical task network planner for Elixir, with its engine in Rust",
      compilers: [:taskweft_crate | Mix.compilers()],
      elixirc_paths: if(Mix.env() == :test, do: ["lib", "test/support"], else: ["lib"]),
      aliases: [
        "test.all": &test_all/1,
        bench: "run bench/run.exs"
      ],
      package: package(),
      docs: docs()
    ] ++ preferred_env()
  end

  def application, do: [mod: {Taskweft.Starter, []}, extra_applications: [:logger]]

  def cli, do: [preferred_envs: ["test.all": :test]]

  # `cli/0` came with Elixir 1.15, and this key is deprecated since 1.19.
  defp preferred_env do
    if Version.match?(System.version(), "< 1.15.0"),
      do: [preferred_cli_env: cli()[:preferred_envs]],
      else: []
  end

  defp package do
    [
      licenses: ["MIT"],
      links: %{},
      files:
        ~w(lib priv docs mix.exs .formatter.exs README.md CHANGELOG.md LICENSE) ++
          Mix.Tasks.Compile.TaskweftCrate.sources()
    ]
  end

  defp docs do
    pages = &for(name <- &1, do: "docs/#{name}.md")

    groups = [
      Guides: pages.(~w(guide scheduling jobs agents goals pddl mcp)),
      Reference: pages.(~w(writing format expressions plans api)),
      About: pages.(~w(moving performance architecture)) ++ ["CHANGELOG.md"]
    ]

    [
      main: "readme",
      assets: %{"docs/images" => "docs/images"},
      extras: ["README.md" | Enum.concat(Keyword.values(groups))],
      groups_for_extras: groups,
      groups_for_modules: [
        Planning: [Taskweft, Taskweft.Plan, Taskweft.Limits],
        Domains: [Taskweft.Domain, Taskweft.Domain.Definitions, Taskweft.Value],
        Running: [Taskweft.Runner, Taskweft.Agent, Taskweft.Job, Taskweft.Operator, Taskweft.Step],
        "Journals and events": [Taskweft.Journal, Taskweft.Journal.File, Taskweft.Telemetry],
        Errors: [Taskweft.Error, Taskweft.Diagnostic],
        JSON: [Taskweft.JSONLD.Loader, Taskweft.NIF, Taskweft.MCExecutor]
      ]
    ]
  end

  defp test_all(args) do
    Mix.Task.run("test", ["--include", "installation" | args])
    {_output, status} = System.cmd("cargo", ~w(test --locked --quiet), into: IO.stream())
    if status != 0, do: Mix.raise("cargo test failed")
  end
end
