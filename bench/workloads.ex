defmodule Bench.Workloads do
  @moduledoc "Documents of any size."

  def example(name), do: Application.app_dir(:taskweft_nif, "priv/plans/domains/#{name}.jsonld")

  def text(document) do
    {:ok, json} = Taskweft.NIF.text({:to_json, document})
    String.replace(json, "\n", "")
  end

  def get(pointer), do: %{type: "pointer/get", pointer: pointer}
  def math(node, a, b), do: %{type: "math/#{node}", a: a, b: b}
  def need(pointer, node, value), do: %{eval: math(node, get(pointer), value)}
  def set(pointer, value), do: %{"pointer/set": pointer, value: value}

  def ways(params, ways),
    do: %{
      params: params,
      alternatives:
        for({check, subtasks} <- ways, do: %{name: "way", check: check, subtasks: subtasks})
    }

  @doc "A kitchen cooks each order at the first station that has stock, and cleans a station that is dirty."
  def kitchen(orders) do
    stations = ~w(grill oven wok)

    cook = fn station ->
      {[need("/stock/#{station}", :gt, 0)],
       [["ready", station], ["cook", station, "{order}"], ["serve", "{order}"]]}
    end

    %{
      "@type": "domain:Definition",
      name: "kitchen",
      variables: [
        %{name: :stock, init: Map.new(stations, &{&1, div(orders, 3) + 1})},
        %{name: :grime, init: Map.new(stations, &{&1, 0})},
        %{name: :stage, init: Map.new(1..orders, &{"order#{&1}", "taken"})},
        %{name: :menu, init: Map.new(1..120, &{"dish#{&1}", "a dish of the day, number #{&1}"})}
      ],
      actions: %{
        scrub: %{params: [:s], duration: "PT4M", body: [set("/grime/{s}", 0)]},
        cook: %{
          params: [:s, :order],
          duration: "PT9M",
          body: [
            need("/stage/{order}", :eq, "taken"),
            set("/stock/{s}", math(:sub, get("/stock/{s}"), 1)),
            set("/grime/{s}", math(:add, get("/grime/{s}"), 1)),
            set("/stage/{order}", "cooked")
          ]
        },
        serve: %{
          params: [:order],
          duration: "PT45S",
          body: [need("/stage/{order}", :eq, "cooked"), set("/stage/{order}", "served")]
        }
      },
      methods: %{
        ready: ways([:s], [{[need("/grime/{s}", :lt, 4)], []}, {[], [["scrub", "{s}"]]}]),
        fill: ways([:order], Enum.map(stations, cook))
      },
      todo_list: for(order <- 1..orders, do: ["fill", "order#{order}"])
    }
  end

  @doc "Lamps that can each be lit, with no tasks."
  def lamps(count) do
    %{
      variables: [%{name: :lit, init: Map.new(1..count, &{&1, false})}],
      actions: %{
        light: %{params: [:lamp], ranges: %{lamp: "/lit"}, body: [set("/lit/{lamp}", true)]}
      },
      methods: %{lit: ways([:lamp, :wanted], [{[], [[:light, "{lamp}"]]}])}
    }
  end

  @doc "In HDDL, a letter for each house of a street."
  def post_round(houses) do
    each = &Enum.map_join(1..houses, " ", &1)

    """
    (define (domain post) (:types house) (:predicates (at ?h - house) (next ?a ?b - house) (served ?h - house))
      (:task serve :parameters (?h - house))
      (:method from-next-door :parameters (?a ?h - house) :task (serve ?h) :ordered-subtasks (and (walk ?a ?h) (drop ?h)))
      (:action walk :parameters (?a ?b - house) :precondition (and (at ?a) (next ?a ?b)) :effect (and (not (at ?a)) (at ?b)))
      (:action drop :parameters (?h - house) :precondition (at ?h) :effect (served ?h)))
    (define (problem street) (:domain post) (:objects h0 #{each.(&"h#{&1}")} - house)
      (:htn :ordered-subtasks (and #{each.(&"(serve h#{&1})")}))
      (:init (at h0) #{each.(&"(next h#{&1 - 1} h#{&1})")})
      (:goal (and #{each.(&"(served h#{&1})")})))
    """
  end

  def graph(people) do
    members =
      for n <- 1..people,
          do: %{subject: "p#{n}", rel: "IS_MEMBER_OF", object: "team#{rem(n, 10)}"}

    %{edges: [%{subject: "team1", rel: "OWNS", object: "van"} | members], definitions: %{}}
  end

  def facts(count),
    do: for(n <- 1..count, do: %{content: "Person #{n} owns Van #{n}.", trust_score: 0.9})

  @doc "Steps side by side, each on one of a hundred resources."
  def workshop(steps) do
    %{
      variables: [%{name: :job, init: Map.new(1..steps, &{&1, "machine#{rem(&1 * 7, 100)}"})}],
      actions: %{work: %{params: [:job], duration: "PT3M", resources: [get("/job/{job}")]}},
      tasks: [
        %{for_each: %{name: :job, in: "/job"}, parallel: true, subtasks: [[:work, "{job}"]]}
      ]
    }
  end

  @doc "The bundled fleet with more vehicles and random parcels. Room and deadlines grow with the work."
  def fleet(vehicles, parcels) do
    :rand.seed(:exsss, vehicles * 1000 + parcels)
    names = for n <- 1..vehicles, do: "v#{n}"
    share = parcels / vehicles
    vehicle = &%{per_km: &1, seconds_per_km: 90 + div(150, &1), room: round(share * (8 + 3 * &1))}

    parcel =
      &%{
        to: Enum.random(~w(mill quay farm school clinic)),
        kg: Enum.random(2..20),
        kind: Enum.random(~w(small small chilled bulky)),
        due: "PT#{round(45 + 30 * &1 / vehicles)}M"
      }

    Taskweft.compile!([
      File.read!(example("fleet")),
      %{
        variables: [
          %{
            name: :vehicle,
            init: Map.new(Enum.with_index(names, 1), fn {name, n} -> {name, vehicle.(n)} end)
          },
          %{name: :parcel, init: Map.new(1..parcels, &{&1, parcel.(&1)})}
        ],
        capabilities: %{
          entities:
            Map.new(Enum.with_index(names), fn {name, n} ->
              {name, ~w(small chilled bulky) -- Enum.at([~w(bulky), [], ~w(chilled)], rem(n, 3))}
            end)
        }
      }
    ])
  end
end
