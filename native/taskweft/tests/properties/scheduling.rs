use serde_json::{Value, json};

use crate::domains::{Style, document};
use crate::plain::{self, Context, Planner, Step, list};
use crate::times::{is_ordered, seconds};
use crate::{Dice, assert_replays, holds, plan};

/// Whether the later step must wait for the earlier, where resources are taken in the order of the steps.
fn waits(steps: &[Step], earlier: usize, later: usize) -> bool {
    let resources = |step: usize| list(&steps[step].action["resources"]);
    is_ordered(steps, earlier, later)
        || resources(earlier).iter().any(|resource| resources(later).contains(resource))
}

const FREE: i64 = 1 << 40;

/// Each step's earliest and latest start, by all-pairs shortest paths; none if the network is inconsistent.
fn windows(steps: &[Step]) -> Option<Vec<(i64, i64)>> {
    let (origin, duration) = (steps.len(), |step: usize| seconds(&steps[step].action["duration"]).unwrap());
    // `most[a][b]` bounds how much later than a that b starts.
    let mut most = vec![vec![FREE; origin + 1]; origin + 1];
    let mut bound = |a: usize, b: usize, gap: i64| most[a][b] = most[a][b].min(gap);
    for (a, step) in steps.iter().enumerate() {
        bound(a, origin, -seconds(&step.action["earliest"]).unwrap_or(0));
        bound(origin, a, seconds(&step.action["deadline"]).map_or(FREE, |deadline| deadline - duration(a)));
        for (b, other) in steps.iter().enumerate() {
            bound(b, a, if a < b && waits(steps, a, b) { -duration(a) } else { FREE });
            for context in step.context.iter().filter(|context| other.context.contains(context)) {
                if let Context::Method { max_span, .. } = context {
                    bound(a, b, seconds(max_span).map_or(FREE, |span| span - duration(b)));
                }
            }
        }
    }
    for (via, a, b) in
        (0..=origin).flat_map(|via| (0..=origin).flat_map(move |a| (0..=origin).map(move |b| (via, a, b))))
    {
        most[a][b] = most[a][b].min(most[a][via] + most[via][b]).max(-FREE);
    }
    (0..=origin)
        .all(|point| most[point][point] >= 0)
        .then(|| (0..origin).map(|step| (-most[step][origin], most[origin][step])).collect())
}

/// The steps in some order that their schedule allows.
pub fn allowed_order(answer: &Value, dice: &mut Dice) -> Vec<Value> {
    let (calls, slots, mut order) = (list(&answer["plan"]), list(&answer["temporal"]["steps"]), Vec::new());
    while order.len() < calls.len() {
        let is_ready = |step: &usize| {
            !order.contains(step)
                && list(&slots[*step]["after"])
                    .iter()
                    .all(|before| order.contains(&(before.as_u64().unwrap() as usize)))
        };
        order.push(dice.pick(&(0..calls.len()).filter(is_ready).collect::<Vec<_>>()));
    }
    order.into_iter().map(|step| calls[step].clone()).collect()
}

pub fn assert_any_order_ends_alike(document: &Value, finished: &[Value], answer: &Value, dice: &mut Dice) {
    let (calls, shuffled) = (list(&answer["plan"]), allowed_order(answer, dice));
    assert_eq!(
        plain::run_all(document, &[finished, &shuffled].concat()).unwrap(),
        plain::run_all(document, &[finished, calls].concat()).unwrap(),
        "{document}"
    );
}

fn agrees_with_brute_force(dice: &mut Dice, style: Style) -> &'static str {
    let (mut document, objective) = (document(dice, style), dice.pick(&["first", "cost", "makespan"]));
    if objective != "first" {
        document["minimize"] = json!(objective);
    }
    type Windows = Vec<(i64, i64)>;
    let mut best: Option<(i64, Vec<Value>, Windows)> = None;
    let mut accept = |steps: &[Step]| {
        let Some(windows) = windows(steps) else { return false };
        let ends = steps
            .iter()
            .zip(&windows)
            .map(|(step, (start, _))| start + seconds(&step.action["duration"]).unwrap());
        let measure = if objective == "cost" {
            steps.iter().map(|step| step.cost).sum()
        } else {
            ends.max().unwrap_or(0)
        };
        if best.as_ref().is_none_or(|(least, ..)| measure < *least) {
            best = Some((measure, plain::calls(steps), windows));
        }
        objective == "first"
    };
    if Planner::new(&document, &mut accept).solve().is_none()
        || (style == Style::Timed && plain::is_large(&document))
    {
        return "too large";
    }
    let answer = plan(&document);
    let measure_of = |answer: &Value| {
        if objective == "cost" { answer["cost"].as_i64() } else { seconds(&answer["temporal"]["total"]) }
    };
    // Another order than the written one is taken only for a plan that is better, or the only one.
    if let Ok(answer) = &answer
        && best
            .as_ref()
            .is_none_or(|(measure, ..)| objective != "first" && measure_of(answer) < Some(*measure))
    {
        assert!(document.to_string().contains("parallel"), "{document}");
        assert_any_order_ends_alike(&document, &[], answer, dice);
        assert_replays(&document, answer);
        return "reordered";
    }
    let Some((measure, calls, windows)) = best else {
        assert_eq!(answer, Err("no_plan".to_owned()), "{document}");
        return "no plan";
    };
    let answer = answer.unwrap_or_else(|error| panic!("{error} in {document}"));
    assert_eq!(list(&answer["plan"]), calls, "{document}");
    assert_eq!(answer["optimal"].is_boolean(), objective != "first", "{document}");
    assert!(answer["optimal"] != false || document.to_string().contains("parallel"), "{document}");
    assert_eq!(measure_of(&answer), Some(measure), "{document}");
    for (slot, (earliest, latest)) in list(&answer["temporal"]["steps"]).iter().zip(windows) {
        assert_eq!(seconds(&slot["start"]), Some(earliest), "{document}");
        assert!(latest > FREE / 2 || seconds(&slot["latest_start"]) == Some(latest), "{document}");
    }
    if answer["temporal"]["steps"][0].get("after").is_some() {
        assert_any_order_ends_alike(&document, &[], &answer, dice);
    }
    assert_replays(&document, &answer);
    objective
}

#[test]
fn schedules_and_optima_agree_with_brute_force() {
    holds(1000, &["first", "cost", "makespan", "no plan"], |dice| {
        agrees_with_brute_force(dice, Style::Timed)
    });
}

#[test]
fn loop_cuts_and_remembered_failures_stay_right_under_bounds() {
    holds(800, &["first", "cost", "makespan", "no plan"], |dice| {
        agrees_with_brute_force(dice, Style::Wandering)
    });
}
