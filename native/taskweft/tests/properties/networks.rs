//! Work side by side, against a planner that tries every order and a scheduler that tries every time.

use serde_json::{Map, Value, json};

use crate::domains::{Style, action, check, variables};
use crate::plain::{self, Planner, Step, list};
use crate::scheduling::allowed_order;
use crate::times::{amount, can_schedule, duration, seconds};
use crate::{Dice, assert_replays, holds, plan, wrong_step};

fn call(dice: &mut Dice, kind: &str, count: usize, key: &str) -> Value {
    json!([format!("{kind}{}", dice.below(count)), dice.pick(&[key, key, "a"])])
}

/// A few branches of a few steps. Each action takes time, and a hold is of a whole resource.
pub fn network(dice: &mut Dice, is_timed: bool) -> Value {
    let actions = Map::from_iter((0..4).map(|number| {
        let mut action = action(dice, Style::Layered);
        (action["cost"], action["duration"]) =
            (json!(dice.below(4)), json!(format!("PT{}S", 1 + dice.below(2))));
        let demand = dice.pick(&[json!("{k}"), json!("a"), json!({ "pool": 1 }), json!({ "pool": 2 })]);
        let times = [
            ("deadline", json!(format!("PT{}S", 2 + dice.below(5)))),
            ("earliest", json!(format!("PT{}S", dice.below(4)))),
        ];
        for (key, value) in times.into_iter().filter(|_| is_timed) {
            dice.one_in(3).then(|| action[key] = value);
        }
        (is_timed && !dice.one_in(4)).then(|| action["resources"] = json!([demand]));
        dice.one_in(3).then(|| action["body"] = json!([]));
        (format!("a{number}"), action)
    }));
    let methods = Map::from_iter((0..2).map(|number| {
        let alternatives = dice.some(1..=2, |dice| {
            let mut subtasks = dice.some(1..=2, |dice| call(dice, "a", 4, "{k}"));
            if subtasks.len() == 2 && dice.one_in(5) {
                subtasks = vec![json!({ "parallel": subtasks, "interleave": dice.one_in(2) })];
            }
            let mut alternative =
                json!({ "check": dice.some(0..=1, |dice| check(dice, &["k"])), "subtasks": subtasks });
            match dice.below(if is_timed { 8 } else { 1 }) {
                6 => alternative["holds"] = dice.pick(&[json!(["a"]), json!([{ "pool": 3 }])]),
                7 => alternative["max_span"] = json!(format!("PT{}S", 2 + dice.below(3))),
                _ => {}
            }
            alternative
        });
        (format!("m{number}"), json!({ "params": ["k"], "alternatives": alternatives }))
    }));
    let mut fork = if dice.one_in(3) {
        json!({ "for_each": { "name": "i", "in": "/pair" }, "parallel": true, "subtasks": [call(dice, "m", 2, "{i}")] })
    } else {
        let branches =
            dice.some(
                2..=3,
                |dice| if dice.one_in(3) { call(dice, "a", 4, "c") } else { call(dice, "m", 2, "b") },
            );
        json!({ "parallel": Map::from_iter(["p", "q", "r"].map(str::to_owned).into_iter().zip(branches)) })
    };
    if dice.one_in(4) {
        fork["after"] = if fork["parallel"] == true {
            json!("/needs/{i}")
        } else {
            dice.pick(&[json!({ "p": ["q"] }), json!({ "q": ["p"] })])
        };
    }
    fork["interleave"] = json!(dice.one_in(3));
    let tasks = [vec![fork], dice.some(0..=1, |dice| call(dice, "a", 4, "b"))].concat();
    let variables =
        [list(&variables(dice)), &[json!({ "name": "needs", "init": { "b": ["a"], "a": [] } })]].concat();
    json!({ "variables": variables, "resources": { "pool": 3 }, "actions": actions, "methods": methods, "tasks": tasks })
}

/// Every plan in every order; none if there are too many.
pub fn all_plans(document: &Value) -> Option<Vec<Vec<Step>>> {
    let mut plans = Vec::new();
    let mut keep = |steps: &[Step]| {
        plans.push(steps.to_vec());
        false
    };
    let mut planner = Planner::new(document, &mut keep);
    planner.reorders = true;
    planner.solve()?;
    Some(plans).filter(|plans| plans.len() <= 60 && plans.iter().all(|plan| plan.len() <= 5))
}

fn sorted<T>(items: impl Iterator<Item = T>) -> Vec<String>
where
    T: std::fmt::Debug,
{
    let mut texts: Vec<_> = items.map(|item| format!("{item:?}")).collect();
    texts.sort();
    texts
}

/// The answer must be one of the plain plans, at times that keep all its limits.
pub fn assert_is_a_plan(document: &Value, plans: &[Vec<Step>], answer: &Value, dice: &mut Dice) {
    let (calls, slots) = (list(&answer["plan"]), list(&answer["temporal"]["steps"]));
    let timed = || calls.iter().zip(slots.iter().map(|slot| seconds(&slot["start"]).unwrap()));
    let starts_of =
        |step: &Step| timed().filter(|(call, _)| **call == step.call).map(|(_, start)| start).collect();
    let is_it = |steps: &Vec<Step>| {
        let is_same =
            |starts: &[i64]| sorted(steps.iter().map(|step| &step.call).zip(starts)) == sorted(timed());
        plain::run_all(document, &plain::calls(steps)) == plain::run_all(document, calls)
            && can_schedule(document, steps, &mut Vec::new(), &starts_of, &is_same)
    };
    assert!(plans.iter().any(is_it), "{answer} for {document}");
    assert_replays(document, answer);
    assert_eq!(wrong_step(&[&document.to_string()], calls), None, "{answer} for {document}");
    // However long the steps really take, waiting for `after` keeps every capacity.
    let mut spans = Vec::<std::ops::Range<usize>>::new();
    for slot in slots {
        let start = list(&slot["after"])
            .iter()
            .map(|earlier| spans[earlier.as_u64().unwrap() as usize].end)
            .max()
            .unwrap_or(0);
        spans.push(start..start + 1 + dice.below(9));
    }
    let demands = |call: &Value| {
        serde_json::from_str(
            &document["actions"][call[0].as_str().unwrap()]["resources"]
                .to_string()
                .replace("{k}", call[1].as_str().unwrap()),
        )
        .unwrap()
    };
    for (resource, time) in ["a", "b", "c", "pool"]
        .into_iter()
        .flat_map(|resource| spans.iter().map(move |span| (resource, span.start)))
    {
        let used: i64 = calls
            .iter()
            .zip(&spans)
            .filter(|(_, span)| span.contains(&time))
            .map(|(call, _)| amount(&demands(call), resource))
            .sum();
        assert!(used <= document["resources"][resource].as_i64().unwrap_or(1), "{answer} for {document}");
    }
    crate::scheduling::assert_any_order_ends_alike(document, &[], answer, dice);
}

fn reversed_keys(mut document: Value) -> Value {
    for pointer in ["/variables/3/init", "/tasks/0/parallel"] {
        if let Some(Value::Object(entries)) = document.pointer_mut(pointer) {
            *entries = std::mem::take(entries).into_iter().rev().collect();
        }
    }
    document
}

#[test]
fn plans_and_optima_agree_with_every_order_whatever_the_order_of_keys() {
    holds(2500, &["written", "reordered", "cost", "makespan", "no plan"], |dice| {
        let (mut document, objective) =
            (network(dice, true), dice.pick(&["first", "first", "first", "cost", "makespan"]));
        let Some(plans) = all_plans(&document) else { return "too large" };
        let ends_by = |steps: &[Step], end: i64| {
            can_schedule(
                &document,
                steps,
                &mut Vec::new(),
                &|step| (0..=end - duration(step)).collect(),
                &|_| true,
            )
        };
        let feasible =
            plans.iter().filter(|steps| ends_by(steps, 3 + steps.iter().map(duration).sum::<i64>()));
        let best = match objective {
            "makespan" => Some(feasible.collect::<Vec<_>>())
                .and_then(|feasible| (0..20).find(|end| feasible.iter().any(|steps| ends_by(steps, *end)))),
            "cost" => feasible.map(|steps| steps.iter().map(|step| step.cost).sum()).min(),
            _ => feasible.map(|_| 0).next(),
        };
        (objective != "first").then(|| document["minimize"] = json!(objective));
        for document in [document.clone(), reversed_keys(document.clone())] {
            let answer = plan(&document).inspect_err(|error| assert_eq!(error, "no_plan", "{document}")).ok();
            let measure = |answer: &Value| match objective {
                "first" => Some(0),
                _ if answer["optimal"] != true => None,
                "cost" => answer["cost"].as_i64(),
                _ => seconds(&answer["temporal"]["total"]),
            };
            assert_eq!(answer.as_ref().map(measure), best.map(Some), "{document}");
            answer.inspect(|answer| assert_is_a_plan(&document, &plans, answer, dice));
        }
        match (best, objective, plan(&document)) {
            (Some(_), "first", Ok(answer))
                if plain::first(&document, false, |steps| plain::calls(steps) == list(&answer["plan"]))
                    .flatten()
                    .is_some() =>
            {
                "written"
            }
            (Some(_), "first", _) => "reordered",
            (Some(_), ..) => objective,
            (None, ..) => "no plan",
        }
    });
}

#[test]
fn validate_takes_every_order_of_a_plan_and_no_steps_that_are_none() {
    holds(400, &["valid", "invalid"], |dice| {
        let document = network(dice, false);
        let Some(plans) = all_plans(&document).filter(|plans| !plans.is_empty()) else { return "no plan" };
        let (text, mut calls) = (document.to_string(), plain::calls(&dice.pick(&plans)));
        assert_eq!(wrong_step(&[&text], &calls), None, "{calls:?} for {document}");
        let allowed = allowed_order(&plan(&document).unwrap(), dice);
        assert_eq!(wrong_step(&[&text], &allowed), None, "{allowed:?} for {document}");
        let (from, to) = (dice.below(calls.len()), dice.below(calls.len()));
        match dice.below(4) {
            0 => calls.truncate(from),
            1 => calls[from] = call(dice, "a", 4, "c"),
            _ => calls.swap(from, to),
        }
        let Some(wrong) = wrong_step(&[&text], &calls) else {
            let is_like = |steps: &Vec<Step>| {
                sorted(plain::calls(steps).iter()) == sorted(calls.iter())
                    && plain::run_all(&document, &plain::calls(steps)) == plain::run_all(&document, &calls)
            };
            assert!(plans.iter().any(is_like), "{calls:?} for {document}");
            return "valid";
        };
        let begins = |steps: &Vec<Step>| {
            calls
                .get(..=wrong)
                .map_or(plain::calls(steps) == calls, |start| plain::calls(steps).starts_with(start))
        };
        assert!(!plans.iter().any(begins), "step {wrong} of {calls:?} for {document}");
        "invalid"
    });
}
