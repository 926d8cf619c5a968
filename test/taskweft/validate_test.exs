defmodule Taskweft.ValidateTest do
  use Taskweft.Test.Case, async: true

  @release %{
    variables: vars(built: false, version: 1),
    actions: %{
      build: %{duration: "PT5M", body: [set("/built", true)]},
      ship: %{body: [need("/built", true)]},
      note: %{duration: "PT1M", deadline: "PT3M", resources: [:desk]},
      nap: %{duration: "PT5M", resources: [:desk]},
      bump: %{body: [add("/version", 1)]}
    },
    methods: %{
      release: method([[[:build], [:ship]]]),
      twice: method([[[:bump], [:nap], [:bump]]])
    },
    tasks: [%{parallel: [[:release], [:note], [:nap]]}]
  }

  defp verdict(names, options \\ []) do
    case Taskweft.validate(Taskweft.compile!(@release), Enum.map(names, &[&1]), options) do
      {:ok, plan} ->
        plan

      {:error, %{reason: :invalid_plan, diagnostics: [first | _]} = error} ->
        {error.step, first.pointer}
    end
  end

  test "steps in any allowed order are a plan, which can be drawn and repaired" do
    plan = verdict(~w(build note nap ship))
    assert Enum.map(Plan.schedule(plan), & &1.start) == [0, 0, 60_000, 300_000]
    assert Plan.draw(plan, :tree) =~ "├─ 0. build()\n│  └─ 3. ship()"
    assert Taskweft.repair!(plan, 2, retry: true).steps == [["ship"], ["nap"]]
  end

  test "the first wrong step is named, with the place in the document that it breaks" do
    assert verdict(~w(note ship build nap)) == {1, "/actions/ship/body/0/eval"}
    assert verdict(~w(nap note build ship)) == {1, "/actions/note/deadline"}
    assert verdict(~w(note build ship)) == {3, "/actions/nap"}
    assert verdict(~w(note nap build ship ship)) == {4, "/actions/ship"}
    assert {1, _pointer} = verdict(~w(note note ship))
    assert verdict(~w(note biuld)) == {1, "/plan/1"}
  end

  test "branches that affect each other both ways may mix only with interleave" do
    {both, mixed} = {%{parallel: [[:twice], [:twice]]}, ~w(bump bump nap nap bump bump)}
    assert %Plan{} = verdict(~w(bump nap bump bump nap bump), tasks: [both])
    assert verdict(mixed, tasks: [both]) == {5, "/actions/bump"}
    assert %Plan{} = verdict(mixed, tasks: [Map.put(both, :interleave, true)])
  end

  test "check_temporal takes such orders too, and refuses a step that cannot run" do
    check = &Taskweft.check_temporal(text(&1), text(Enum.map(&2, fn name -> [name] end)))

    assert %{"temporal" => %{"total" => "PT6M"}} =
             answer = decoded(check.(@release, ~w(build note nap ship)))

    refute Map.has_key?(answer, "assumed")

    untimed = %{
      @release
      | actions: Map.take(@release.actions, [:build, :ship]),
        methods: %{},
        tasks: []
    }

    assert {:error, "step 0 cannot run" <> _} = check.(@release, ["ship"])
    assert {:error, "step 0 cannot run" <> _} = check.(untimed, ["ship"])
  end
end
