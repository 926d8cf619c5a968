//! Repairs of plans whose steps finish, and still run, in any order that their schedules allow.

use serde_json::{Value, json};
use taskweft::json::Tape;
use taskweft::{OldHistory, Progress, Search, Source, Status, Strategy, Trace};

use crate::domains::{Style, document};
use crate::networks::network;
use crate::optimising::value_of;
use crate::plain::{self, list};
use crate::{Dice, answer, holds, meter, with_search};

/// A plan as a caller keeps it between repairs.
#[derive(Default)]
struct Kept {
    finished: Vec<Value>,
    banned: Vec<Value>,
    answer: Value,
    trace: Vec<u8>,
    is_repaired: bool,
}

fn recalled<T>(text: &str, kept: &Kept, run: impl FnOnce(&mut Search) -> T) -> T {
    with_search(&[text], list(&kept.answer["plan"]), |search, steps| {
        taskweft::recall(search, &Trace::from_bytes(&kept.trace).unwrap(), &steps, &OldHistory::default(), 0)
            .unwrap();
        run(search)
    })
}

fn found(search: &Search) -> (Value, Vec<u8>) {
    let mut answer = answer(search);
    answer.as_object_mut().unwrap().retain(|key, _| key != "optimal" && key != "bound");
    (answer, search.trace().unwrap().to_bytes())
}

/// Some steps that have finished and some that are running, each after all that it waits for.
fn some_progress(answer: &Value, dice: &mut Dice) -> Progress {
    let mut progress = Progress::default();
    for (step, slot) in list(&answer["temporal"]["steps"]).iter().enumerate() {
        let is_ready = list(&slot["after"])
            .iter()
            .all(|earlier| progress.finished.contains(&(earlier.as_u64().unwrap() as usize, None)));
        match dice.below(6) {
            0..=3 if is_ready => progress.finished.push((step, None)),
            4 if is_ready => progress.running.push(step),
            _ if is_ready && dice.one_in(2) => progress.banned.push(step),
            _ => {}
        }
    }
    progress
}

/// Repairs once more, and says how; none where there is no plan.
fn repair(document: &Value, kept: &mut Kept, dice: &mut Dice) -> Option<Strategy> {
    let (text, steps, progress) =
        (document.to_string(), list(&kept.answer["plan"]).to_vec(), some_progress(&kept.answer, dice));
    let context = format!(
        "{:?} finished, {:?} running, {:?} failed of {steps:?} after {:?} in {text}",
        progress.finished, progress.running, progress.banned, kept.finished
    );
    let worker = u64::from(dice.one_in(8));
    let repaired = recalled(&text, kept, |search| {
        search.repair(&progress).unwrap();
        (search.worker, search.reports) = (worker, true);
        let mut status = search.run(u64::MAX).unwrap_or_else(|error| panic!("{error}: {context}"));
        if status == Status::Paused && progress.banned.is_empty() && !kept.is_repaired {
            let [first, old] = [&answer(search), &kept.answer].map(|answer| value_of(document, answer));
            assert!(
                first <= old,
                "a repair starts from the plan in hand, not from {}: {context}",
                answer(search)
            );
        }
        search.reports = false;
        if status == Status::Paused {
            status = search.run(u64::MAX).unwrap();
        }
        (status == Status::Found).then(|| (search.outcome(), found(search), search.record().unwrap()))
    });
    assert!(repaired.is_some() || !progress.banned.is_empty(), "what is left of a plan is a plan: {context}");
    let ((strategy, repeats), (answer, trace), record) = repaired?;
    let calls =
        |places: &mut dyn Iterator<Item = usize>| Vec::from_iter(places.map(|place| steps[place].clone()));
    kept.finished.extend(calls(&mut progress.finished.iter().map(|(step, _)| *step)));
    kept.banned.extend(calls(&mut progress.banned.iter().copied()));
    let (rest, running) = (list(&answer["plan"]), progress.running.len());
    assert!(
        calls(&mut progress.running.iter().copied()).iter().all(|call| rest[..running].contains(call)),
        "{context}"
    );
    assert!(rest[running..].iter().all(|step| !kept.banned.contains(step)), "{context}");
    if progress.banned.is_empty() && !kept.is_repaired {
        assert!(strategy != Strategy::Retry && repeats.is_empty(), "nothing has failed: {context}");
    }
    crate::scheduling::assert_any_order_ends_alike(document, &kept.finished, &answer, dice);
    (kept.answer, kept.trace, kept.is_repaired) = (answer.clone(), trace, true);
    assert_eq!(recalled(&text, kept, |search| found(search).0), answer, "{context}");
    let record = Tape::parse(Source::unnamed(&record), &meter()).unwrap();
    let loads = with_search(&[&text], rest, |search, steps| {
        taskweft::load_plan(search, Some(record.root()), Some(&steps)).unwrap()
    });
    assert!(loads, "{answer} must load: {context}");
    Some(strategy)
}

fn repairs(mut document: Value, dice: &mut Dice) -> &'static str {
    if dice.one_in(4) {
        document["minimize"] = json!(dice.pick(&["cost", "cost", "makespan"]));
    }
    if plain::is_large(&document) {
        return "too large";
    }
    let Some((answer, trace)) =
        with_search(&[&document.to_string()], &[], |search, _| search.solve().ok().map(|()| found(search)))
    else {
        return "no plan";
    };
    let mut kept = Kept { answer, trace, ..Kept::default() };
    let strategies: Vec<_> = (0..3).map_while(|_| repair(&document, &mut kept, dice)).collect();
    match strategies[..] {
        [] => "unrecovered",
        _ if strategies.contains(&Strategy::Retry) => "retry",
        _ => "continue",
    }
}

#[test]
fn branches_of_any_tasks_can_be_repaired_again_and_again() {
    holds(1200, &["continue", "retry", "unrecovered"], |dice| {
        let mut document = document(dice, Style::Timed);
        let step = |dice: &mut Dice| json!([format!("a{}", dice.below(4)), "{k}"]);
        document["methods"]["m2"]["alternatives"] =
            json!(dice.some(2..=3, |dice| json!({ "subtasks": dice.some(1..=2, step) })));
        document["tasks"] =
            json!([{ "parallel": [["m2", "a"], document["tasks"][0], ["m2", "c"]] }, ["a0", "a"]]);
        repairs(document, dice)
    });
}

#[test]
fn so_can_branches_that_mix_and_that_share_and_hold_resources() {
    holds(2500, &["continue", "retry", "unrecovered"], |dice| repairs(network(dice, true), dice));
}
