defmodule Taskweft.PruningTest do
  use Taskweft.Test.Case, async: true

  # Failures are remembered only once the search has backtracked, so each plan opens with this.
  @stumble %{
    methods: %{stumble: method([[[:never]], []])},
    actions: %{never: %{body: [%{eval: false}]}}
  }

  defp solved(document, tasks, options \\ []),
    do:
      Taskweft.solve!(
        Taskweft.compile!([@stumble, document]),
        [tasks: [[:stumble] | tasks]] ++ options
      ).steps

  test "the order of keys counts where it reaches a loop through a copy" do
    for copy <- [[:copy], [:pass, get("/bag")]] do
      document = %{
        variables: vars(bag: %{}, list: %{}, last: ""),
        actions: %{
          put: %{params: [:k], body: [set("/bag/{k}", 1)]},
          copy: %{body: [set("/list", "{bag}")]},
          pass: %{params: [:v], body: [set("/list", "{v}")]},
          see: %{params: [:k], body: [set("/last", "{k}")]},
          done: %{body: [need("/last", "a")]}
        },
        methods: %{
          fill: method([[[:put, :a], [:put, :b]], [[:put, :b], [:put, :a]]]),
          read:
            method([
              [[:never]],
              [copy, %{for_each: %{name: :k, in: "/list"}, subtasks: [[:see, "{k}"]]}, [:done]]
            ])
        }
      }

      assert [["put", "b"] | _] = solved(document, [[:fill], [:read]])
    end
  end

  test "on the calendar, waiting longer can meet a deadline" do
    actions = %{
      hour: %{duration: "PT1H"},
      start: %{duration: "PT22H"},
      month: %{duration: "P1M", deadline: "P29DT1H"}
    }

    methods = %{wait: method([[[:month]], [[:hour], [:wait]]])}

    assert solved(%{actions: actions, methods: methods}, [[:start], [:wait]],
             reference_date: "2027-01-30"
           ) ==
             [["start"], ["hour"], ["hour"], ["month"]]
  end

  test "achieve sees an append whose dash is an argument" do
    push = %{params: [:at], ranges: %{at: "/ends"}, body: [set("/line/{at}", "ann")]}
    document = %{variables: vars(line: ["bo"], ends: ["-"]), actions: %{push: push}}
    assert solved(document, [%{achieve: %{line: %{"1" => "ann"}}}]) == [["push", "-"]]
  end
end
