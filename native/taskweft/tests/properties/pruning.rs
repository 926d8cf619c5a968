//! Pruning must change no answer, whatever the actions do. A list of actions leaves nothing to prune, so each
//! search is held against the engine's own verdict on every list that the document allows.

use crate::{decoded, holds, meter};
use serde_json::{Value, json};
use taskweft::Clock;
use taskweft::calls::{self, Shape};

fn plan(document: &Value, tasks: Value) -> Option<Value> {
    let mut document = document.clone();
    document["tasks"] = tasks;
    let clock = Clock::new("PT0S", "2027-01-30").unwrap();
    decoded(calls::plan(document.to_string().as_bytes(), clock, Shape::Answer, meter()))
        .inspect_err(|error| assert_eq!(error, "no_plan", "{document}"))
        .ok()
}

/// Every way to take one of each set, in written order.
fn lists(sets: &[Vec<Value>]) -> Vec<Vec<Value>> {
    sets.iter().fold(vec![Vec::new()], |lists, set| {
        lists
            .iter()
            .flat_map(|list| set.iter().map(|task| [&list[..], std::slice::from_ref(task)].concat()))
            .collect()
    })
}

/// Plans one task of each set in turn.
fn agrees(mut document: Value, sets: &[Vec<Value>]) -> &'static str {
    let answers = lists(sets).into_iter().filter_map(|list| plan(&document, json!(list)));
    let expected =
        answers.min_by_key(|answer| answer["cost"].as_i64().filter(|_| document["minimize"] == "cost"));
    for (number, set) in sets.iter().enumerate() {
        let ways: Vec<_> = set.iter().map(|task| json!({ "subtasks": [task] })).collect();
        document["methods"][format!("pick{number}")] = json!({ "alternatives": ways });
    }
    let found = plan(&document, (0..sets.len()).map(|number| json!([format!("pick{number}")])).collect());
    assert_eq!(
        found.as_ref().map(|answer| &answer["plan"]),
        expected.as_ref().map(|answer| &answer["plan"]),
        "{document}"
    );
    found.map_or("no plan", |_| "plan")
}

fn set(pointer: &str, value: impl Into<Value>) -> Value {
    json!({ "pointer/set": pointer, "value": value.into() })
}

#[test]
fn the_order_of_keys_counts_wherever_a_loop_can_meet_it() {
    holds(200, &["plan"], |dice| {
        let is_last = json!({ "type": "eq", "a": "{last}", "b": dice.pick(&["a", "b"]) });
        let document = json!({
            "variables": [{ "name": "bag", "init": {} }, { "name": "list", "init": {} }, { "name": "last", "init": "" }],
            "actions": {
                "put": { "params": ["k"], "body": [set("/bag/{k}", 1)] },
                "copy": { "body": [set("/list", "{bag}")] },
                "see": { "params": ["k"], "body": [set("/last", "{k}")] },
                "done": { "body": [{ "eval": is_last }] },
            },
            "methods": { "read": { "alternatives": [{ "subtasks": [
                { "for_each": { "name": "k", "in": "/list" }, "subtasks": [["see", "{k}"]] }, ["done"],
            ] }] } },
        });
        let mut sets =
            dice.some(2..=3, |dice| dice.some(2..=2, |dice| json!(["put", dice.pick(&["a", "b"])])));
        sets.extend([vec![json!(["copy"]); 2], vec![json!(["read"]); 2]]);
        agrees(document, &sets)
    });
}

#[test]
fn a_later_start_may_end_sooner_on_the_calendar() {
    holds(200, &["plan", "no plan"], |dice| {
        let deadline = format!("P{}DT{}H", 28 + dice.below(2), dice.below(24));
        let document = json!({ "actions": {
            "wait": { "params": ["time"], "duration": "{time}" },
            "month": { "duration": "P1M", "deadline": deadline },
        } });
        let mut sets =
            dice.some(2..=3, |dice| dice.some(2..=2, |dice| json!(["wait", 3600 * dice.below(14)])));
        sets.push(vec![json!(["month"]); 2]);
        agrees(document, &sets)
    });
}

#[test]
fn whole_costs_compare_exactly_however_large() {
    holds(100, &["plan"], |dice| {
        let document =
            json!({ "minimize": "cost", "actions": { "pay": { "params": ["n"], "cost": "{n}" } } });
        let base = 10_usize.pow(dice.below(16) as u32);
        agrees(
            document,
            &dice.some(1..=3, |dice| dice.some(2..=3, |dice| json!(["pay", base + dice.below(3)]))),
        )
    });
}

#[test]
fn achieve_sees_every_write_to_a_list() {
    holds(150, &["plan", "no plan"], |dice| {
        let (places, name) = (dice.some(1..=2, |dice| dice.pick(&["-", "0"])), dice.pick(&["ann", "cy"]));
        let write = set(dice.pick(&["/line/{at}", "/line/{at}", "/line/-"]), "ann");
        let mut document = json!({
            "variables": [{ "name": "line", "init": ["bo"] }, { "name": "places", "init": places }, { "name": "n", "init": 0 }],
            "actions": { "push": { "params": ["at"], "ranges": { "at": "/places" }, "body": [
                { "eval": { "type": "lt", "a": "{n}", "b": 2 } }, write, { "pointer/add": "/n", "value": 1 },
            ] } },
        });
        let (index, pushes) =
            (dice.below(3).to_string(), Vec::from_iter(places.iter().map(|at| json!(["push", at]))));
        let is_there = json!({ "type": "eq", "a": { "type": "pointer/get", "pointer": format!("/line/{index}") }, "b": name });
        document["actions"]["done"] = json!({ "params": ["unused"], "body": [{ "eval": is_there }] });
        let reaches = |count| {
            lists(&[vec![pushes.clone(); count], vec![vec![json!(["done", 0])]]].concat())
                .into_iter()
                .any(|list| plan(&document, json!(list)).is_some())
        };
        let found = plan(&document, json!([{ "achieve": { "line": { index: name } } }]));
        assert_eq!(found.is_some(), (0..3).any(reaches), "{document}");
        found.map_or("no plan", |_| "plan")
    });
}
