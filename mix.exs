defmodule Mix.Tasks.Compile.TaskweftCrate do
  @moduledoc false
  # Builds the Rust crate with Cargo. Defined here so that the package needs no dependency.
  use Mix.Task.Compiler

  @impl true
  def run(_args) do
    cargo = System.find_executable("cargo") || Mix.raise("Taskweft needs Rust: https://rustup.rs")
    # One build serves every Mix environment.
    target = Path.join(Path.dirname(Mix.Project.build_path()), "cargo")
    args = ~w(build --release --locked --quiet --package taskweft_nif --target-dir) ++ [target]
    built = Path.join([target, "release", library_name()])

    unless File.exists?(built), do: IO.puts(:stderr, "Compiling the Taskweft planner (Rust)")

    case System.cmd(cargo, args, cd: __DIR__, stderr_to_stdout: true) do
      {_output, 0} -> install(built)
      {output, _status} -> Mix.raise("cargo build failed:\n" <> output)
    end
  end

  # `priv` in a build is a link into the sources, and `ebin` is not. Writing over a loaded library
  # crashes the VM, so the new one is renamed into place.
  defp install(built) do
    extension = if match?({:win32, _}, :os.type()), do: ".dll", else: ".so"
    installed = Path.join(Mix.Project.compile_path(), "taskweft_nif" <> extension)

    if File.read(installed) == File.read(built) do
      {:noop, []}
    else
      staged = "#{installed}.#{System.pid()}"
      File.mkdir_p!(Path.dirname(installed))
      File.cp!(built, staged)
      File.rename!(staged, installed)
      {:ok, []}
    end
  end

  defp library_name do
    case :os.type() do
      {:win32, _} -> "taskweft_nif.dll"
      {:unix, :darwin} -> "libtaskweft_nif.dylib"
      {:unix, _} -> "libtaskweft_nif.so"
    end
  end
end

defmodule Taskweft.MixProject do
  use Mix.Project

  def project do
    [
      app: :taskweft_nif,
      version: "0.4.0",
      elixir: "~> 1.14",
      description: "A hierarchical task network planner for Elixir, with its engine in Rust",
      compilers: [:taskweft_crate | Mix.compilers()],
      elixirc_paths: if(Mix.env() == :test, do: ["lib", "test/support"], else: ["lib"]),
      aliases: [
        "test.all": &test_all/1,
        bench: "run bench/run.exs"
      ],
      package: package()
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
      files: ~w(lib priv docs native/*/src native/*/Cargo.toml Cargo.toml Cargo.lock
                mix.exs README.md CHANGELOG.md LICENSE)
    ]
  end

  defp test_all(args) do
    Mix.Task.run("test", ["--include", "installation" | args])
    {_output, status} = System.cmd("cargo", ~w(test --locked --quiet), into: IO.stream())
    if status != 0, do: Mix.raise("cargo test failed")
  end
end
