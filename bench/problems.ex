defmodule Bench.Problems do
  @moduledoc "Problems to minimise, of any size. The same seed gives the same problem."

  defp get(pointer), do: %{type: "pointer/get", pointer: pointer}
  defp math(node, a, b), do: %{type: "math/#{node}", a: a, b: b}
  defp need(pointer, node, value), do: %{eval: math(node, get(pointer), value)}
  defp set(pointer, value), do: %{"pointer/set": pointer, value: value}
  defp add(pointer, value), do: %{"pointer/add": pointer, value: value}
  defp variables(inits), do: for({name, init} <- inits, do: %{name: name, init: init})
  defp names(prefix, count), do: for(number <- 1..count, do: "#{prefix}#{number}")
  defp each_of(keys, value), do: Map.new(keys, &{&1, value.(&1)})

  defp side_by_side(name, pointer, task, more \\ %{}),
    do: Map.merge(%{for_each: %{name: name, in: pointer}, parallel: true, subtasks: [task]}, more)

  @doc """
  Every duty needs a nurse, or else an agency at a high price. A nurse works one shift a day and five
  a week, and no early shift after a night. Shifts cost by preference, and more past a fair share.
  """
  def roster(nurses, weeks, seed) do
    :rand.seed(:exsss, seed)
    {staff, days} = {names("n", nurses), 1..(7 * weeks)}

    duties =
      for day <- days,
          {shift, share} <- [early: 4, late: 4, night: 6],
          seat <- 1..div(nurses, share),
          into: %{} do
        {"d#{day}-#{shift}-#{seat}",
         %{
           day: day,
           eve: day - 1,
           morrow: day + 1,
           week: div(day - 1, 7),
           shift: shift,
           grade: if(seat == 1, do: 2, else: 1)
         }}
      end

    fields =
      for field <- ~w(day eve morrow week shift),
          do: %{name: field, pointer: "/duty/{d}/#{field}"}

    unless_both =
      &%{eval: math(:or, math(:neq, "{shift}", &1), math(:neq, get("/works/{n}/{#{&2}}"), &3))}

    excess = math(:max, 0, math(:sub, get("/shifts/{n}"), div(map_size(duties), nurses) - 1))

    dislikes = fn _day ->
      each_of(~w(early late night), fn _shift -> :rand.uniform(10) - 1 end)
    end

    %{
      variables:
        variables(
          duty: duties,
          grade: each_of(staff, fn _nurse -> :rand.uniform(2) end),
          dislike: each_of(staff, fn _nurse -> each_of(Enum.map(days, &"#{&1}"), dislikes) end),
          shifts: each_of(staff, fn _nurse -> 0 end)
        ) ++ [%{name: :works, init: %{}, default: "off"}, %{name: :weekly, init: %{}, default: 0}],
      actions: %{
        hire: %{params: [:d], cost: 100},
        assign: %{
          params: [:n, :d],
          bind: fields,
          cost: math(:add, get("/dislike/{n}/{day}/{shift}"), math(:mul, 4, excess)),
          body: [
            need("/grade/{n}", :ge, get("/duty/{d}/grade")),
            need("/works/{n}/{day}", :eq, "off"),
            unless_both.("early", :eve, "night"),
            unless_both.("night", :morrow, "early"),
            need("/weekly/{n}/{week}", :lt, 5),
            set("/works/{n}/{day}", "{shift}"),
            add("/weekly/{n}/{week}", 1),
            add("/shifts/{n}", 1)
          ]
        }
      },
      methods: %{
        cover: %{
          params: [:d],
          alternatives: [
            %{bind: [%{name: :n, each: "/grade"}], subtasks: [[:assign, "{n}", "{d}"]]},
            %{subtasks: [[:hire, "{d}"]]}
          ]
        }
      },
      tasks: [side_by_side(:d, "/duty", [:cover, "{d}"])],
      minimize: :cost
    }
  end

  @doc "Each load is picked up and dropped by one van, within its times. A van carries several at once."
  def pickups(loads, vans, seed) do
    :rand.seed(:exsss, seed)
    jobs = names("l", loads)

    points =
      each_of(Enum.flat_map(jobs, &["#{&1}a", "#{&1}b"]), fn _place ->
        {:rand.uniform(100), :rand.uniform(100)}
      end)

    points = Map.put(points, "depot", {50, 50})
    far = fn {x, y}, {u, v} -> ceil(:math.sqrt((x - u) ** 2 + (y - v) ** 2)) end

    load = fn name ->
      ready = :rand.uniform(700)

      %{
        from: "#{name}a",
        to: "#{name}b",
        kg: 4 + :rand.uniform(25),
        ready: ready,
        by: ready + 300
      }
    end

    handle = %{params: [:v, :l], cost: 0, duration: "PT5S"}
    places = for field <- ~w(from to), do: %{name: field, pointer: "/job/{l}/#{field}"}

    %{
      variables:
        variables(
          job: each_of(jobs, load),
          km:
            Map.new(points, fn {name, a} ->
              {name, Map.new(points, fn {to, b} -> {to, far.(a, b)} end)}
            end),
          at: each_of(names("v", vans), fn _van -> "depot" end),
          aboard: each_of(names("v", vans), fn _van -> 0 end)
        ),
      actions: %{
        drive: %{
          params: [:v, :to],
          bind: [%{name: :here, pointer: "/at/{v}"}, %{name: :km, pointer: "/km/{here}/{to}"}],
          cost: "{km}",
          duration: "{km}",
          body: [set("/at/{v}", "{to}")]
        },
        load:
          Map.merge(handle, %{
            earliest: get("/job/{l}/ready"),
            body: [
              need("/at/{v}", :eq, get("/job/{l}/from")),
              add("/aboard/{v}", get("/job/{l}/kg")),
              need("/aboard/{v}", :le, 60)
            ]
          }),
        drop:
          Map.merge(handle, %{
            deadline: get("/job/{l}/by"),
            body: [
              need("/at/{v}", :eq, get("/job/{l}/to")),
              set("/aboard/{v}", math(:sub, get("/aboard/{v}"), get("/job/{l}/kg")))
            ]
          })
      },
      methods: %{
        carry: %{
          params: [:l],
          alternatives: [
            %{
              bind: [%{name: :v, each: "/at"} | places],
              subtasks: [
                [:drive, "{v}", "{from}"],
                [:load, "{v}", "{l}"],
                [:drive, "{v}", "{to}"],
                [:drop, "{v}", "{l}"]
              ]
            }
          ]
        }
      },
      tasks: [
        side_by_side(:l, "/job", [:carry, "{l}"], %{interleave: true}),
        side_by_side(:v, "/at", [:drive, "{v}", :depot])
      ],
      minimize: :cost
    }
  end

  @doc "Each operation needs its surgeon and any theatre, whose set-up depends on the one before. Lateness costs."
  def theatres(patients, theatres, seed) do
    :rand.seed(:exsss, seed)
    {kinds, surgeons} = {names("k", 5), names("s", theatres + 2)}
    setup = fn from -> each_of(kinds, &if(&1 == from, do: 5, else: 14 + :rand.uniform(31))) end

    patient = fn _name ->
      %{
        kind: Enum.random(kinds),
        surgeon: Enum.random(surgeons),
        length: 29 + :rand.uniform(121),
        due: 100 + :rand.uniform(div(80 * patients, theatres)),
        urgency: :rand.uniform(5)
      }
    end

    %{
      variables:
        variables(
          patient: each_of(names("p", patients), patient),
          setup: each_of(["clean" | kinds], setup),
          last: each_of(names("t", theatres), fn _theatre -> "clean" end)
        ),
      actions: %{
        set_up: %{
          params: [:t, :kind],
          bind: [%{name: :before, pointer: "/last/{t}"}],
          cost: 0,
          duration: get("/setup/{before}/{kind}"),
          resources: ["{t}"],
          body: [set("/last/{t}", "{kind}")]
        },
        operate: %{
          params: [:t, :p],
          cost: 0,
          duration: get("/patient/{p}/length"),
          due: get("/patient/{p}/due"),
          late_cost: get("/patient/{p}/urgency"),
          resources: ["{t}", get("/patient/{p}/surgeon")]
        }
      },
      methods: %{
        treat: %{
          params: [:p],
          alternatives: [
            %{
              bind: [%{name: :t, each: "/last"}, %{name: :kind, pointer: "/patient/{p}/kind"}],
              subtasks: [[:set_up, "{t}", "{kind}"], [:operate, "{t}", "{p}"]]
            }
          ]
        }
      },
      tasks: [side_by_side(:p, "/patient", [:treat, "{p}"])],
      minimize: :cost
    }
  end
end
