//! Local search, lateness and bounds. Branch and bound settles a small document before local search begins, so these
//! tests use a helping worker, which leaves proofs to the first.

use std::cell::Cell;

use serde_json::{Value, json};
use taskweft::Status;

use crate::domains::{Style, document};
use crate::networks::{all_plans, assert_is_a_plan, network};
use crate::plain::{self, Step, list};
use crate::scheduling::assert_any_order_ends_alike;
use crate::times::{can_schedule, duration, seconds};
use crate::{Dice, answer, assert_replays, holds, plan, with_search};

/// Each better plan that a helping worker finds, and then its last word.
fn helped(document: &Value) -> Vec<Value> {
    with_search(&[&document.to_string()], &[], |search, _| {
        (search.worker, search.reports) = (1, true);
        let mut answers = Vec::new();
        loop {
            let status = search.run(u64::MAX).unwrap_or_else(|error| panic!("{error} in {document}"));
            answers.extend((status != Status::Exhausted).then(|| answer(search)));
            if status != Status::Paused {
                return answers;
            }
        }
    })
}

fn number(value: &Value) -> i64 {
    value.as_i64().or(seconds(value)).unwrap()
}

pub fn value_of(document: &Value, answer: &Value) -> i64 {
    number(if document["minimize"] == "cost" { &answer["cost"] } else { &answer["temporal"]["total"] })
}

fn assert_is_true(document: &Value, answer: &Value, optimum: i64) {
    let (value, bound) = (value_of(document, answer), number(&answer["bound"]));
    assert!(bound <= optimum && optimum <= value, "{optimum} is the optimum of {document}, but {answer}");
    assert_eq!(answer["optimal"] == true, bound == value, "{answer} for {document}");
}

/// What became of the search, for `holds`.
fn outcome(document: &Value, answers: &[Value], optimum: i64) -> &'static str {
    let values = Vec::from_iter(answers.iter().map(|answer| value_of(document, answer)));
    assert!(values[..values.len() - 1].is_sorted_by(|a, b| a > b), "{values:?} for {document}");
    match (values[0] == optimum, values[values.len() - 1] == optimum) {
        (true, _) => "first",
        (_, true) => "improved",
        _ => "missed",
    }
}

fn with_objective(mut document: Value, dice: &mut Dice) -> Value {
    document["minimize"] = json!(dice.pick(&["cost", "makespan"]));
    let (is_stateless, has_dues) = (dice.one_in(3), document["minimize"] == "cost" && !dice.one_in(3));
    for action in document["actions"].as_object_mut().unwrap().values_mut() {
        if has_dues && !dice.one_in(3) {
            (action["due"], action["late_cost"]) =
                (json!(format!("PT{}S", dice.below(4))), json!(1 + dice.below(3)));
        }
        is_stateless.then(|| action["body"] = json!([]));
    }
    document
}

/// Over every start of every step.
fn least(document: &Value, steps: &[Step]) -> Option<i64> {
    let (horizon, least) = (3 + steps.iter().map(duration).sum::<i64>(), Cell::new(None));
    can_schedule(
        document,
        steps,
        &mut Vec::new(),
        &|step| (0..=horizon - duration(step)).collect(),
        &|starts| {
            let ends = steps.iter().zip(starts).map(|(step, start)| (step, start + duration(step)));
            let late_cost = |step: &Step, end: i64| {
                seconds(&step.action["due"])
                    .map_or(0, |due| (end - due).max(0) * number(&step.action["late_cost"]))
            };
            let value = match document["minimize"] == "cost" {
                true => ends.map(|(step, end)| step.cost + late_cost(step, end)).sum(),
                false => ends.map(|(_, end)| end).max().unwrap_or(0),
            };
            least.set(least.get().into_iter().chain([value]).min());
            false
        },
    );
    least.get()
}

#[test]
fn optima_agree_with_brute_force_and_no_bound_is_above_one() {
    holds(500, &["first", "improved"], |dice| {
        let document = with_objective(network(dice, true), dice);
        let Some(plans) = all_plans(&document).filter(|plans| plans.iter().all(|plan| plan.len() <= 4))
        else {
            return "too large";
        };
        let Some(optimum) = plans.iter().filter_map(|steps| least(&document, steps)).min() else {
            return "no plan";
        };
        let (proved, answers) = (plan(&document).unwrap(), helped(&document));
        assert_eq!(proved["optimal"], true, "{document}");
        for answer in answers.iter().chain([&proved]) {
            assert_is_true(&document, answer, optimum);
            assert_is_a_plan(&document, &plans, answer, dice);
        }
        outcome(&document, &answers, optimum)
    });
}

fn agrees_with_the_proof(document: &Value, dice: &mut Dice) -> &'static str {
    let Some(proved) = plan(document).ok().filter(|answer| answer["optimal"] == true) else {
        return "no proof";
    };
    let (optimum, answers) = (value_of(document, &proved), helped(document));
    for answer in &answers {
        assert_is_true(document, answer, optimum);
        assert_replays(document, answer);
        if answer["temporal"]["steps"][0].get("after").is_some() {
            assert_eq!(answer["temporal"]["consistent"], true, "{document}");
            assert_any_order_ends_alike(document, &[], answer, dice);
        }
    }
    outcome(document, &answers, optimum)
}

#[test]
fn local_search_finds_valid_plans_in_any_domain() {
    holds(300, &["first", "improved"], |dice| {
        let style = dice.pick(&[Style::Timed, Style::Layered]);
        let mut document = document(dice, style);
        document["minimize"] = json!(dice.pick(&["cost", "makespan"]));
        if plain::is_large(&document) { "too large" } else { agrees_with_the_proof(&document, dice) }
    });
}

#[test]
fn and_among_more_branches_than_brute_force_could_order() {
    holds(120, &["improved"], |dice| {
        let mut document = with_objective(network(dice, true), dice);
        document["actions"]
            .as_object_mut()
            .unwrap()
            .values_mut()
            .for_each(|action| _ = action.as_object_mut().unwrap().remove("deadline"));
        let more =
            dice.some(1..=2, |dice| json!([format!("m{}", dice.below(2)), dice.pick(&["a", "b", "c"])]));
        document["tasks"][0] = json!({ "parallel": ([&list(&document["tasks"])[..1], &more].concat()) });
        agrees_with_the_proof(&document, dice)
    });
}
