use std::time::Duration;

use serde_json::{Map, Value, json};
use taskweft::calls::{self, Shape};
use taskweft::{Ask, Clock, Domain, Problem, Request, Search, Source, Sources, Status};

use crate::domains::{KEYS, Style, document};
use crate::plain::{self, Step, list};
use crate::{Dice, assert_replays, decoded, holds, meter, plan, replan};

fn agrees(document: &Value, expected: Option<Option<Vec<Value>>>) -> &'static str {
    let Some(expected) = expected else { return "too large" };
    let answer = plan(document);
    assert_eq!(
        answer.as_ref().map(|answer| list(&answer["plan"])).map_err(String::as_str),
        expected.as_deref().ok_or("no_plan"),
        "{document}"
    );
    answer.map_or("no plan", |answer| {
        assert_replays(document, &answer);
        "plan"
    })
}

#[test]
fn finds_the_first_plan_through_loops_goals_and_scans() {
    holds(1500, &["plan", "no plan"], |dice| {
        let document = document(dice, Style::Looping);
        agrees(&document, plain::first(&document, true, |_| true))
    });
}

#[test]
fn remembered_failures_change_no_answer() {
    holds(600, &["plan", "no plan"], |dice| {
        let document = document(dice, Style::Layered);
        agrees(&document, plain::first(&document, false, |_| true))
    });
}

#[test]
fn every_repair_is_valid_and_continues_where_it_can() {
    holds(2500, &["continue", "retry", "unrecovered"], |dice| {
        let document = document(dice, Style::Layered);
        let Some(steps) = plan(&document)
            .ok()
            .map(|answer| list(&answer["plan"]).to_vec())
            .filter(|steps| !steps.is_empty())
        else {
            return "no steps";
        };
        let failed = dice.below(steps.len());
        let continues = |other: &[Step]| {
            plain::calls(other)
                .split_at_checked(failed)
                .is_some_and(|(done, rest)| done == &steps[..failed] && !rest.contains(&steps[failed]))
        };
        let Some(expected) = plain::first(&document, false, continues) else { return "too large" };
        let repair = replan(&document, &json!(steps), failed as i64);
        let whole = [&steps[..failed], list(&repair["new_plan"])].concat();
        assert!(
            plain::run_all(&document, &whole).is_some() && !whole[failed..].contains(&steps[failed]),
            "{document}"
        );
        assert!(
            list(&repair["repeats"])
                .iter()
                .all(|call| steps[..failed].contains(call) && whole[failed..].contains(call)),
            "{document}"
        );
        assert_eq!((repair["strategy"] == "continue").then_some(whole), expected, "{document}");
        match repair["strategy"].as_str() {
            Some("continue") => "continue",
            Some("retry") => "retry",
            other => {
                assert_eq!((other, &repair["recovered"]), (None, &json!(false)), "{document}");
                "unrecovered"
            }
        }
    });
}

/// Gives the number of slices.
pub fn assert_slices_agree(document: &Value, dice: &mut Dice) -> usize {
    let text = document.to_string();
    let domain = Domain::compile(Sources::of(&[Source::unnamed(text.as_bytes())]), meter()).unwrap();
    let (problem, state) = Problem::read(&domain, Ask::default(), Request::new(&domain, meter())).unwrap();
    let (mut search, mut slices) = (Search::new(&domain, &problem, state).unwrap(), 0);
    let status = loop {
        // A slice of no length ends the search at its next look at the clock, even within a step.
        let next = if dice.one_in(2) { meter().sliced(Duration::ZERO) } else { meter() };
        search.solution().world.state.meter.continue_as(next, Duration::ZERO);
        slices += 1;
        match search.run(1 + dice.below(5) as u64) {
            Ok(Status::Paused) => {}
            Ok(status) => break status,
            Err(error) => assert!(error.suspension().is_some(), "{error}"),
        }
    };
    search.solution().world.state.meter = meter();
    assert_eq!((status == Status::Found).then(|| crate::answer(&search)), plan(document).ok(), "{document}");
    slices
}

#[test]
fn a_sliced_search_gives_the_plan_of_a_whole_one() {
    holds(500, &["paused"], |dice| {
        let style = dice.pick(&[Style::Layered, Style::Timed, Style::Wandering]);
        let mut document = document(dice, style);
        if dice.one_in(2) {
            document["minimize"] = json!("cost");
        }
        if plain::first(&document, false, |_| false).is_none() {
            return "too large";
        }
        let slices = assert_slices_agree(&document, dice);
        if slices > 1 { "paused" } else { "whole" }
    });
}

#[test]
fn an_explanation_has_the_plan_as_its_leaves_or_else_a_reason() {
    holds(500, &["tree", "reasons"], |dice| {
        let style = dice.pick(&[Style::Looping, Style::Timed]);
        let document = document(dice, style);
        if plain::first(&document, style == Style::Looping, |_| style == Style::Looping).is_none() {
            return "too large";
        }
        let explained = decoded(calls::plan(
            document.to_string().as_bytes(),
            Clock::default(),
            Shape::Explained,
            meter(),
        ))
        .unwrap();
        let Ok(answer) = plan(&document) else {
            assert!(!list(&explained["explain"]["reasons"]).is_empty(), "{document}");
            return "reasons";
        };
        let (tree, mut pending, mut leaves) =
            (list(&explained["explain"]["solution_tree"]), vec![0], Vec::new());
        while let Some(node) = pending.pop().map(|id| &tree[id]) {
            pending
                .extend(list(&node["children"]).iter().rev().map(|child| child.as_u64().unwrap() as usize));
            leaves.extend((node["kind"] == "action").then(|| json!([node["name"], node["args"][0]])));
        }
        assert_eq!(leaves, list(&answer["plan"]), "{document}");
        "tree"
    });
}

/// Padding with bindings that always hold changes no plan, but makes the search keep track of its headway.
#[test]
fn large_goals_give_the_plans_of_small_ones() {
    fn pad(task: &mut Value) {
        if let Some(bindings) = task.get_mut("goal").and_then(Value::as_array_mut) {
            let held = std::iter::repeat_n(json!({ "pointer": "/pair/a", "eq": true }), 9);
            bindings.splice(1..1, held.clone());
            bindings.extend(held);
        } else if task.get("multigoal").is_some() {
            task["multigoal"]["spare"] =
                (0..20).map(|key| (key.to_string(), json!(0))).collect::<Map<_, _>>().into();
        }
    }
    holds(1500, &["plan", "no plan"], |dice| {
        let mut small = document(dice, Style::Looping);
        let wanted =
            |dice: &mut Dice, key: &str| json!({ "pointer": format!("/x/{key}"), "eq": dice.below(3) });
        let goal = json!({ "goal": KEYS.map(|key| wanted(dice, key)) });
        small["tasks"] =
            json!([dice.pick(&[goal, json!({ "multigoal": { "x": { "c": 1, "a": 2, "b": 0 } } })])]);
        let mut large = small.clone();
        pad(&mut large["tasks"][0]);
        large["variables"] =
            [list(&small["variables"]), &[json!({ "name": "spare", "default": 0 })]].concat().into();
        agrees(&large, plain::first(&small, true, |_| true))
    });
}
