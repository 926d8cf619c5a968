use serde_json::{Value, json};
use taskweft::json::Tape;
use taskweft::{
    Ask, Domain, History, Millis, Observation, Picture, Problem, Progress, Repairing, Request, Search,
    Source, Sources, Strategy, Trace,
};

use crate::domains::{Style, document};
use crate::plain::{self, list};
use crate::{Dice, holds, meter};

/// A plan as a caller keeps it between repairs.
#[derive(Default)]
struct Kept {
    finished: Vec<Value>,
    answer: Value,
    trace: Vec<u8>,
    observed_at: Vec<usize>,
    banned: Vec<Value>,
}

fn with_search<T>(
    domain: &Domain,
    kept: &Kept,
    run: impl FnOnce(&mut Search, Observation) -> T,
    seen_at: usize,
) -> T {
    let steps = [&kept.finished, list(&kept.answer["plan"])].concat();
    let text = json!([steps, kept.banned, {}, []]).to_string();
    let tape = Tape::parse(Source::unnamed(text.as_bytes()), &meter()).unwrap();
    let (parts, mut request) = (tape.root().items().collect::<Vec<_>>(), Request::new(domain, meter()));
    let (steps, banned) = (request.steps(parts[0]).unwrap(), request.steps(parts[1]).unwrap());
    let mut see =
        |at: &usize| Observation::read(&mut request, *at as u32, parts[2], parts[3], Millis(0)).unwrap();
    let (observations, seen) = (kept.observed_at.iter().map(&mut see).collect(), see(&seen_at));
    let (problem, state) = Problem::read(domain, Ask::default(), request).unwrap();
    let mut search = Search::new(domain, &problem, state).unwrap();
    if !kept.trace.is_empty() {
        search
            .recall(&Trace::from_bytes(&kept.trace).unwrap(), steps, History { observations, banned })
            .unwrap();
    }
    run(&mut search, seen)
}

fn answer(search: &mut Search, first: usize) -> Value {
    serde_json::from_str(&search.draw(Picture::Json, first, None).unwrap()).unwrap()
}

/// Some steps, with all that they wait for.
fn some_finished(answer: &Value, dice: &mut Dice) -> Vec<usize> {
    let mut finished = Vec::new();
    for (step, slot) in list(&answer["temporal"]["steps"]).iter().enumerate() {
        let is_ready =
            list(&slot["after"]).iter().all(|before| finished.contains(&(before.as_u64().unwrap() as usize)));
        finished.extend((is_ready && !dice.one_in(3)).then_some(step));
    }
    finished
}

/// Repairs once more, and says how; none where there is no plan.
fn repair(domain: &Domain, document: &Value, kept: &mut Kept, dice: &mut Dice) -> Option<(Strategy, bool)> {
    let (steps, before) = (list(&kept.answer["plan"]).to_vec(), kept.finished.len());
    let finished = some_finished(&kept.answer, dice);
    let left: Vec<_> = (0..steps.len()).filter(|step| !finished.contains(step)).collect();
    let follows_finished: Vec<_> =
        left.iter().copied().filter(|step| finished.iter().any(|done| done + 1 == *step)).collect();
    let suspects = if follows_finished.is_empty() { &left } else { &follows_finished };
    let failed = (!left.is_empty() && !dice.one_in(4)).then(|| dice.pick(suspects));
    let ran = left.first().copied().unwrap_or(steps.len());
    let ahead: Vec<_> = finished[ran..].iter().map(|step| before + step).collect();
    let progress = Progress { ran: before + ran, ahead: &ahead, banned: failed.map(|step| before + step) };
    let count = before + finished.len();
    let repaired = with_search(
        domain,
        kept,
        |search, seen| {
            let strategy = Repairing::begin(search, &progress, seen)
                .and_then(|mut repairing| repairing.run(search))
                .unwrap()
                .strategy?;
            Some((strategy, answer(search, count), search.trace().to_bytes()))
        },
        count,
    );
    assert!(repaired.is_some() || failed.is_some(), "what is left of a plan is a plan: {document}");
    let strategy;
    (strategy, kept.answer, kept.trace) = repaired?;
    kept.finished.extend(finished.iter().map(|step| steps[*step].clone()));
    kept.banned.extend(failed.map(|step| steps[step].clone()));
    kept.observed_at.push(count);

    let rest = list(&kept.answer["plan"]);
    assert!(plain::run_all(document, &[&kept.finished, rest].concat()).is_some(), "{document}");
    assert!(rest.iter().all(|step| !kept.banned.contains(step)), "{document}");
    if before == 0 && failed.is_none() && document.get("minimize").is_none() {
        assert!(rest.iter().eq(left.iter().map(|step| &steps[*step])), "nothing has failed: {document}");
    }
    assert!(before > 0 || failed.is_some() || strategy != Strategy::Retry, "{document}");
    assert_eq!(with_search(domain, kept, |search, _| answer(search, count), 0), kept.answer, "{document}");
    crate::scheduling::assert_any_order_ends_alike(document, &kept.finished, &kept.answer, dice);
    Some((strategy, !ahead.is_empty()))
}

#[test]
fn steps_that_finish_in_any_allowed_order_can_be_repaired() {
    holds(2000, &["continue", "retry"], |dice| {
        let mut document = document(dice, Style::Timed);
        let step = |dice: &mut Dice| json!([format!("a{}", dice.below(4)), "{k}"]);
        let ways = dice.some(2..=3, |dice| json!({ "subtasks": dice.some(1..=2, step) }));
        document["methods"]["m2"]["alternatives"] = json!(ways);
        document["tasks"] =
            json!([{ "parallel": [["m2", "a"], document["tasks"][0], ["m2", "c"]] }, ["a0", "a"]]);
        if dice.one_in(4) {
            document["minimize"] = json!("cost");
        }
        let text = document.to_string();
        if plain::first(&document, false, |_| false).is_none() {
            return "too large";
        }
        let domain = Domain::compile(Sources::of(&[Source::unnamed(text.as_bytes())]), meter()).unwrap();
        let solve = |search: &mut Search, _| {
            search.solve().ok().map(|()| (answer(search, 0), search.trace().to_bytes()))
        };
        let Some((answer, trace)) = with_search(&domain, &Kept::default(), solve, 0) else {
            return "no plan";
        };
        if list(&answer["plan"]).len() > 8 {
            return "too large";
        }
        let mut kept = Kept { answer, trace, ..Kept::default() };
        let repairs: Vec<_> = (0..3)
            .map_while(|_| repair(&domain, &document, &mut kept, dice))
            .filter(|(_, is_ahead)| *is_ahead)
            .collect();
        match repairs[..] {
            [] => "in order",
            _ if repairs.iter().any(|(strategy, _)| *strategy == Strategy::Retry) => "retry",
            _ => "continue",
        }
    });
}
