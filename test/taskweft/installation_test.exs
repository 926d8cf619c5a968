defmodule Taskweft.InstallationTest do
  use ExUnit.Case

  @moduletag :installation
  @moduletag :tmp_dir
  @moduletag timeout: :timer.minutes(20)

  # Optimising would take minutes, and has no bearing on installing.
  @env [
    {"MIX_ENV", "prod"},
    {"RELEASE_DISTRIBUTION", "none"},
    {"CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"},
    {"CARGO_PROFILE_RELEASE_LTO", "off"},
    {"CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16"}
  ]

  defp run!(dir, [command | args], env \\ []) do
    {output, status} =
      System.cmd(command, args,
        cd: dir,
        env: @env ++ env,
        stderr_to_stdout: true
      )

    assert status == 0, output
    output
  end

  defp packaged(dir) do
    for pattern <- Mix.Project.config()[:package][:files],
        path <- Path.wildcard(pattern, match_dot: true) do
      File.mkdir_p!(Path.dirname(Path.join([dir, "package", path])))
      File.cp_r!(path, Path.join([dir, "package", path]))
    end

    Path.join(dir, "package")
  end

  defp assert_plans_from_a_moved_release(dir, source, env) do
    app = Path.join(dir, "app")
    File.mkdir_p!(app)

    File.write!(Path.join(app, "mix.exs"), """
    defmodule Host.MixProject do
      use Mix.Project
      def project, do: [app: :host, version: "1.0.0", deps: [{:taskweft_nif, #{inspect(source)}}]]
    end
    """)

    run!(app, ~w(mix deps.get))
    run!(app, ~w(mix release --path built), env)
    run!(app, ~w(mix compile --force), [{"PATH", path_without_cargo()}])
    run!(app, ~w(mix deps.compile), [{"PATH", path_without_cargo()}])
    File.rename!(Path.join(app, "built"), Path.join(dir, "moved"))
    Enum.each([app, Path.join(dir, "package")], &File.rm_rf!/1)

    script =
      ~S[:taskweft_nif |> Application.app_dir("priv/plans/domains/sentry.jsonld") |> File.read!() |> Taskweft.NIF.plan() |> IO.puts()]

    assert run!(dir, [Path.join(dir, "moved/bin/host"), "eval", script]) =~
             ~s([["walk","gate"],["walk","tower"]])

    File.rm_rf!(dir)
  end

  defp path_without_cargo do
    folders = String.split(System.get_env("PATH"), ":")
    folders |> Enum.reject(&File.exists?(Path.join(&1, "cargo"))) |> Enum.join(":")
  end

  test "from the files that the package lists, for a target that is named", %{tmp_dir: dir} do
    [_line, host] = Regex.run(~r/host: (.+)/, run!(dir, ~w(rustc -vV)))
    assert_plans_from_a_moved_release(dir, [path: packaged(dir)], [{"CARGO_BUILD_TARGET", host}])
  end

  test "from a git URL", %{tmp_dir: dir} do
    package = packaged(dir)

    for args <- [
          ~w(init --quiet),
          ~w(add .),
          ~w(-c user.name=test -c user.email=test@localhost commit --quiet -m package)
        ],
        do: run!(package, ["git" | args])

    assert_plans_from_a_moved_release(dir, [git: "file://" <> package], [])
  end
end
