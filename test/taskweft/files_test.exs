defmodule Taskweft.FilesTest do
  use Taskweft.Test.Case, async: true

  @moduletag :tmp_dir

  setup %{tmp_dir: dir} do
    base = Path.join(dir, "base")
    File.mkdir_p!(Path.join(base, "sub"))
    File.write!(Path.join(dir, "secret"), "hidden words")
    File.write!(Path.join(base, "own.json"), text(%{actions: idle([:wave])}))
    %{base: base}
  end

  test "nothing outside base_dir is read, as an import or as a context", %{
    tmp_dir: dir,
    base: base
  } do
    File.ln_s!("../secret", Path.join(base, "link"))
    File.ln_s!("../..", Path.join(base, "sub/up"))
    File.ln_s!("../link", Path.join(base, "sub/twice"))
    File.ln_s!(Path.join(dir, "secret"), Path.join(base, "absolute"))

    File.write!(
      Path.join(base, "onward.json"),
      text(%{"@context": "../secret", imports: %{x: "../secret"}})
    )

    for path <-
          ~w(../secret ../missing sub/../../secret link sub/up/secret sub/twice absolute onward.json) ++
            [Path.join(dir, "secret")] do
      assert {:error, %{reason: :file, message: message}} =
               Taskweft.compile(%{imports: %{x: path}}, base_dir: base)

      assert message =~ "outside base_dir"
      document = text(%{"@context": path, "@type": "domain:Problem", name: "p"})
      assert {:error, message} = Taskweft.JSONLD.Loader.load_string(document, base_dir: base)
      assert message =~ "outside base_dir"
    end
  end

  test "any way to a file inside it is followed", %{base: base} do
    File.ln_s!("../own.json", Path.join(base, "sub/link"))
    File.write!(Path.join(base, "sub/onward.json"), text(%{imports: %{y: "../own.json"}}))

    for path <- [
          "own.json",
          "sub/../own.json",
          "sub/link",
          "sub/onward.json",
          Path.join(base, "own.json")
        ],
        folder <- [base, Path.relative_to_cwd(base)],
        do:
          assert(
            [_wave] =
              Taskweft.Domain.actions(Taskweft.compile!(%{imports: %{x: path}}, base_dir: folder))
          )
  end

  test "only regular files are read", %{base: base} do
    {_, 0} = System.cmd("mkfifo", [Path.join(base, "pipe")])

    assert {:error, %{message: imported}} =
             Taskweft.compile(%{imports: %{x: "pipe"}}, base_dir: base)

    assert {:error, %{message: named}} = Taskweft.compile_file(Path.join(base, "pipe"))
    assert imported =~ "not a regular file" and named =~ "not a regular file"
  end

  test "all the files and maps of a call share one limit on input", %{base: base} do
    large = %{description: String.duplicate("d", 600)}
    for name <- ~w(a b), do: File.write!(Path.join(base, name), text(large))

    for source <- [%{imports: %{a: "a", b: "b"}}, [large, large]] do
      assert {:error, %{message: "the input is too large" <> _}} =
               Taskweft.compile(source, base_dir: base, input_limit: 1000)
    end
  end
end
