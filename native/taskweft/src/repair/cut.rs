//! Cuts a solution at the present: what has happened goes to the history, and the rest is the remainder.
//!
//! A task is *begun* if one of its steps is, if a later one in its list is, or if a step that has begun had to wait
//! for its guards. Any other is planned afresh.

use hashbrown::HashSet;

use super::builder::{Builder, Built};
use super::effects::Effects;
use super::history::{History, Named, PastStep};
use super::remainder::Remainder;
use super::tokens::{Flattener, are_begun};
use crate::error::{Error, Result};
use crate::ids::{EntryId, Id, NodeId, PastId, StepId, Table};
use crate::model::Observation;
use crate::optimise::Blueprint;

use crate::solution::Solution;
use crate::time::Millis;

/// How far a plan has come. Steps are given by their places in it.
#[derive(Default)]
pub struct Progress {
    /// Each with the time at which it ended, if that is known.
    pub finished: Vec<(usize, Option<Millis>)>,
    pub running: Vec<usize>,
    /// The steps whose calls must not come again.
    pub banned: Vec<usize>,
    pub banned_calls: Vec<Named>,
    pub seen: Observation,
}

/// `added` is a list of new tasks, which come after all others.
pub(super) fn cut<'d>(
    solution: &Solution<'d>,
    added: Option<NodeId>,
    history: &mut History,

    progress: &Progress,
) -> Result<Remainder<'d>> {
    solution.world.state.meter.spend(32 * solution.tasks.nodes.len())?;
    let begun = extend(history, solution, progress)?;
    let guards = causes(solution, history, &begun)?;
    let first = solution.log.first().map(|entry| entry.node).or(solution.head);
    let tokens = Flattener { solution, earlier: None, begun: &|step| begun[step] }.flatten([first, added]);
    let are_begun = are_begun(&tokens, |open| open.entry.is_some_and(|entry| guards.contains(&entry)));
    let built = Builder::new(solution, history, Some(&progress.seen.patch)).build(tokens, &are_begun);
    Ok(with_blueprint(solution, built))
}

fn with_blueprint<'d>(solution: &Solution<'d>, built: Built<'d>) -> Remainder<'d> {
    let in_hand = solution.problem.minimize.map(|_| Blueprint::of_tasks(solution, &built.fresh));
    Remainder { in_hand, ..built.remainder }
}

/// The remainder of a solution whose steps are the history, with every task left just as far as it has come.
pub(super) fn verbatim<'d>(
    solution: &Solution<'d>,
    first: Option<NodeId>,
    history: &mut History,
) -> Remainder<'d> {
    let begun = |step: StepId| Some(PastId::new(step.index()));
    let tokens = Flattener { solution, earlier: None, begun: &begun }.flatten([first, None]);
    let are_begun = vec![true; tokens.len()];
    with_blueprint(solution, Builder::new(solution, history, None).build(tokens, &are_begun))
}

/// Adds the steps that have begun to the history, and gives the past step that each has become.
fn extend(
    history: &mut History,
    solution: &Solution,
    progress: &Progress,
) -> Result<Table<StepId, Option<PastId>>> {
    let (slots, mut begun): (_, Table<StepId, _>) =
        (solution.schedule()?, vec![None; solution.steps.len()].into());
    let named = |place: usize| {
        (place < slots.len()).then(|| Named::of(&solution.call(solution.step_at(place)), solution.domain))
    };
    let (earlier, mut finished, mut running) =
        (history.finished, progress.finished.clone(), progress.running.clone());
    // The order on the state is the order of planning.
    finished.sort_unstable_by_key(|(place, _)| solution.step_at(*place));
    running.sort_unstable_by_key(|place| solution.step_at(*place));
    history.now = finished
        .iter()
        .filter_map(|(_, end)| *end)
        .chain([progress.seen.elapsed])
        .fold(history.now, |now, time| now.max(time.0));
    let was_running = history.steps.items_mut().split_off(earlier);
    for (place, end) in finished
        .iter()
        .map(|(place, end)| (*place, Some(*end)))
        .chain(running.iter().map(|place| (*place, None)))
    {
        let (call, slot, step) =
            (named(place).ok_or_else(crate::replay::foreign)?, &slots[place], solution.step_at(place));
        let start = match (was_running.get(step.index()), end) {
            (Some(running), _) => running.times.0,
            (None, Some(Some(end))) => (end.0 - slot.duration.0).max(0),
            (None, None) if progress.seen.elapsed.0 > 0 => slot.start.0.min(history.now),
            (None, _) => slot.start.0,
        };
        let end = match end {
            Some(end) => end.map_or(slot.end().0, |end| end.0.max(start)),
            None => (start + slot.duration.0).max(history.now),
        };
        let is_abandoned = was_running.get(step.index()).is_some_and(|running| running.is_abandoned);
        let number = Some((earlier + step.index()) as u32);
        begun[step] = Some(history.steps.push(PastStep {
            call,
            times: (start, end),
            is_abandoned,
            number,
            effects: Effects::default(),
        }));
    }
    history.finished += finished.len();
    history.news.push((history.finished, progress.seen.patch.clone()));
    history.banned.extend(
        progress.banned.iter().filter_map(|place| named(*place)).chain(progress.banned_calls.iter().cloned()),
    );
    Ok(begun)
}

/// The entries whose guards are in the past. A step cannot have begun before one that it waits for has finished.
fn causes(
    solution: &Solution,
    history: &History,
    begun: &Table<StepId, Option<PastId>>,
) -> Result<HashSet<EntryId>> {
    let has_finished = |step: StepId| begun[step].is_some_and(|past| !history.is_running(past));
    let (guards, missing) = match &solution.timeline {
        Some(timeline) => {
            let causes = timeline.schedule().causes(|step| begun[step].is_some(), has_finished);
            (causes.guards, causes.missing)
        }
        None => {
            let awaited = begun.ids().find(|step| !has_finished(*step));
            (
                Vec::new(),
                begun.ids().find(|step| Some(*step) > awaited && begun[*step].is_some()).zip(awaited),
            )
        }
    };
    let Some((step, awaited)) = missing else { return Ok(guards.into_iter().collect()) };
    let (state, places) = (if has_finished(step) { "finished" } else { "running" }, solution.places());
    Err(Error::argument(format!(
        "step {} is given as {state}, but it waits for step {}, which has not finished",
        places[step], places[awaited]
    )))
}
