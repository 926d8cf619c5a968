use std::collections::VecDeque;

use serde_json::{Map, Value, json};
use taskweft::{Ask, Domain, Problem, Request, Source, Sources, calls};

use crate::domains::{KEYS, Style, action, variables};
use crate::plain::{self, State, list};
use crate::{Dice, assert_replays, holds, meter, plan};

fn quest(dice: &mut Dice, style: Style) -> Value {
    let actions = Map::from_iter((0..4).map(|index| {
        let action = action(dice, style);
        let mut kept = json!({ "params": ["k"], "ranges": { "k": dice.pick(&["/x", "/price"]) }, "body": action["body"] });
        action.get("cost").inspect(|cost| kept["cost"] = (*cost).clone());
        (format!("a{index}"), kept)
    }));
    let goal = Map::from_iter(dice.some(1..=3, |dice| (dice.pick(&KEYS).to_owned(), json!(dice.below(3)))));
    json!({ "variables": variables(dice), "actions": actions, "tasks": [{ "achieve": { "x": goal } }] })
}

fn is_goal(document: &Value, state: &State) -> bool {
    document["tasks"][0]["achieve"]["x"]
        .as_object()
        .unwrap()
        .iter()
        .all(|(key, wanted)| state[&format!("/x/{key}")] == *wanted)
}

struct Reached {
    state: State,
    steps: Vec<Value>,
    /// Each successor, and the cost of the step to it.
    next: Vec<(usize, i64)>,
}

/// Every state up to the goal, breadth first.
fn explore(document: &Value) -> Vec<Reached> {
    let (mut all, mut pending) = (
        vec![Reached { state: plain::initial(document), steps: Vec::new(), next: Vec::new() }],
        VecDeque::from([0]),
    );
    let mut numbers = std::collections::HashMap::from([(json!(all[0].state).to_string(), 0)]);
    while let Some(from) = pending.pop_front() {
        let calls = (0..4)
            .flat_map(|action| KEYS.map(|key| json!([format!("a{action}"), key])))
            .filter(|_| !is_goal(document, &all[from].state));
        for (state, step) in
            calls.filter_map(|call| plain::run(document, &call, &all[from].state)).collect::<Vec<_>>()
        {
            let to = *numbers.entry(json!(state).to_string()).or_insert_with(|| {
                all.push(Reached {
                    state,
                    steps: [&all[from].steps[..], &[step.call]].concat(),
                    next: Vec::new(),
                });
                pending.push_back(all.len() - 1);
                all.len() - 1
            });
            all[from].next.push((to, step.cost));
        }
    }
    all
}

/// The cost from each state to the goal.
fn distances(document: &Value, all: &[Reached]) -> Vec<Option<i64>> {
    let (mut distances, mut before): (Vec<_>, _) =
        (all.iter().map(|reached| is_goal(document, &reached.state).then_some(0)).collect(), Vec::new());
    while distances != before {
        before = distances.clone();
        for (from, reached) in all.iter().enumerate() {
            distances[from] = reached
                .next
                .iter()
                .filter_map(|(to, cost)| Some(distances[*to]? + cost))
                .chain(distances[from])
                .min();
        }
    }
    distances
}

#[test]
fn achieve_finds_the_first_shortest_plan_and_fast_finds_some_plan() {
    holds(150, &["plan", "no plan"], |dice| {
        let mut document = quest(dice, Style::Layered);
        let expected = explore(&document)
            .into_iter()
            .find(|reached| is_goal(&document, &reached.state))
            .map(|reached| reached.steps);
        assert_eq!(
            plan(&document).map(|answer| list(&answer["plan"]).to_vec()),
            expected.clone().ok_or("no_plan".to_owned()),
            "{document}"
        );
        document["tasks"][0]["fast"] = json!(true);
        assert_eq!(plan(&document).is_ok(), expected.is_some(), "{document}");
        plan(&document).map_or("no plan", |answer| {
            assert!(
                is_goal(&document, &plain::run_all(&document, list(&answer["plan"])).unwrap()),
                "{document}"
            );
            assert_replays(&document, &answer);
            "plan"
        })
    });
}

#[test]
fn achieve_finds_the_cheapest_plan() {
    holds(120, &["plan"], |dice| {
        let document = quest(dice, Style::Timed);
        let expected = distances(&document, &explore(&document))[0];
        assert_eq!(
            plan(&document).ok().map(|answer| answer["cost"].as_i64().unwrap()),
            expected,
            "{document}"
        );
        expected.map_or("no plan", |_| "plan")
    });
}

#[test]
fn dead_ends_are_found_by_the_shortest_way() {
    holds(150, &["dead end", "none"], |dice| {
        let document = quest(dice, Style::Layered);
        let all = explore(&document);
        let expected =
            distances(&document, &all).iter().position(Option::is_none).map(|dead| all[dead].steps.len());
        let text = document.to_string();
        let domain = Domain::compile(Sources::of(&[Source::unnamed(text.as_bytes())]), meter()).unwrap();
        let (problem, state) =
            Problem::read(&domain, Ask::default(), Request::new(&domain, meter())).unwrap();
        let mut world = taskweft::World::new(&domain, &problem, state);
        let found = calls::dead_ends(&domain, &problem, &mut world).unwrap();
        assert_eq!((found.steps.map(|steps| steps.len()), found.is_proved), (expected, true), "{document}");
        expected.map_or("none", |_| "dead end")
    });
}

#[test]
fn a_sliced_achieve_gives_the_plan_of_a_whole_one() {
    holds(150, &["paused"], |dice| {
        let style = dice.pick(&[Style::Layered, Style::Wandering]);
        let slices = crate::planning::assert_slices_agree(&quest(dice, style), dice);
        if slices > 1 { "paused" } else { "whole" }
    });
}
