//! What a plain plan asks of its times, and a scheduler that tries every whole second for every step.

use serde_json::Value;

use crate::plain::{Context, Step, comes_after, list, siblings};

pub fn seconds(duration: &Value) -> Option<i64> {
    let (minutes, seconds) =
        duration.as_str()?[2..].split_once('M').unwrap_or(("0", &duration.as_str()?[2..]));
    Some(60 * minutes.parse::<i64>().unwrap() + seconds.trim_end_matches('S').parse().unwrap_or(0))
}

pub fn duration(step: &Step) -> i64 {
    seconds(&step.action["duration"]).unwrap()
}

/// Whether the later step must wait for the earlier, resources aside.
pub fn is_ordered(steps: &[Step], earlier: usize, later: usize) -> bool {
    let (first, second) = (&steps[earlier], &steps[later]);
    let Some((theirs, own)) = siblings(&first.context, &second.context) else { return true };
    let shared = first.context.iter().zip(&second.context).take_while(|(a, b)| a == b).count();
    // A guard counts for the steps under it, if it was read after step `since`.
    let touches = |step: &Step, cell: &String, since: usize| {
        let chose_it = |context: &Context| matches!(context, Context::Method { reads, steps_before, .. } if reads.contains(cell) && *steps_before >= since);
        step.reads.contains(cell) || step.writes.contains(cell) || step.context[shared..].iter().any(chose_it)
    };
    comes_after(own, theirs)
        || first.writes.iter().any(|cell| touches(second, cell, earlier + 1))
        || second.writes.iter().any(|cell| touches(first, cell, 0))
}

/// How much of a resource a list of demands asks for.
pub fn amount(demands: &Value, resource: &str) -> i64 {
    list(demands)
        .iter()
        .map(|demand| demand[resource].as_i64().unwrap_or((demand == resource).into()))
        .max()
        .unwrap_or(0)
}

/// The step that comes next in the same list, with no `parallel` between them.
fn next_in_branch(steps: &[Step], at: usize) -> Option<usize> {
    let branches = |step: &Step| {
        Vec::from_iter(
            step.context.iter().filter(|context| matches!(context, Context::Branch { .. })).cloned(),
        )
    };
    let next =
        (at + 1..steps.len()).find(|next| siblings(&steps[at].context, &steps[*next].context).is_none())?;
    (branches(&steps[at]) == branches(&steps[next])).then_some(next)
}

/// The outermost alternative around a step that holds the resource, with the amount.
fn holder<'s>(step: &'s Step, resource: &str) -> Option<(&'s Context, i64)> {
    let held = |context: &'s Context| {
        if let Context::Method { holds, .. } = context {
            Some((context, amount(holds, resource)))
        } else {
            None
        }
    };
    step.context.iter().filter_map(held).find(|(_, amount)| *amount > 0)
}

/// Whether the first steps, at these starts, keep every limit so far. A hold is of the whole of a resource.
fn fits(document: &Value, steps: &[Step], starts: &[i64]) -> bool {
    let (last, end) = (starts.len() - 1, |step: usize| starts[step] + duration(&steps[step]));
    let under =
        |context: &Context| Vec::from_iter((0..=last).filter(|step| steps[*step].context.contains(context)));
    let span = |under: &[usize]| {
        under.iter().map(|step| starts[*step]).min().unwrap()
            ..under.iter().map(|step| end(*step)).max().unwrap()
    };
    let keeps_span = |context: &Context| match context {
        Context::Method { max_span, .. } => {
            seconds(max_span).is_none_or(|most| span(&under(context)).count() as i64 <= most)
        }
        Context::Branch { .. } => true,
    };
    let has_room = |resource: &str, time: i64| {
        let used_by = |step: usize| {
            let (own, next) = (
                amount(&steps[step].action["resources"], resource),
                next_in_branch(steps, step).filter(|next| *next <= last),
            );
            let kept = next.filter(|next| {
                (end(step)..starts[*next]).contains(&time)
                    && holder(&steps[*next], resource) == holder(&steps[step], resource)
            });
            if (starts[step]..end(step)).contains(&time) {
                own
            } else {
                kept.map_or(0, |next| own.min(amount(&steps[next].action["resources"], resource)))
            }
        };
        let mut holders: Vec<_> = steps[..=last]
            .iter()
            .filter_map(|step| holder(step, resource))
            .filter(|(holder, _)| span(&under(holder)).contains(&time))
            .collect();
        holders.dedup();
        let is_inside =
            |step: &usize| holders.first().is_none_or(|(holder, _)| steps[*step].context.contains(holder));
        let capacity = document["resources"][resource].as_i64().unwrap_or(1);
        holders.iter().all(|holder| *holder == holders[0])
            && (0..=last).all(|step| is_inside(&step) || used_by(step) == 0)
            && (0..=last).map(used_by).sum::<i64>() <= capacity
    };
    starts[last] >= seconds(&steps[last].action["earliest"]).unwrap_or(0)
        && seconds(&steps[last].action["deadline"]).is_none_or(|deadline| end(last) <= deadline)
        && (0..last).all(|earlier| !is_ordered(steps, earlier, last) || end(earlier) <= starts[last])
        && steps[last].context.iter().all(keeps_span)
        && ["a", "b", "c", "pool"].iter().all(|resource| starts.iter().all(|time| has_room(resource, *time)))
}

/// Whether some starts, each from its step's `candidates`, keep every limit and are `wanted`.
pub fn can_schedule(
    document: &Value,
    steps: &[Step],
    starts: &mut Vec<i64>,
    candidates: &dyn Fn(&Step) -> Vec<i64>,
    wanted: &dyn Fn(&[i64]) -> bool,
) -> bool {
    let Some(next) = steps.get(starts.len()) else { return wanted(starts) };
    candidates(next).into_iter().any(|start| {
        starts.push(start);
        let can = fits(document, steps, starts) && can_schedule(document, steps, starts, candidates, wanted);
        starts.pop();
        can
    })
}
