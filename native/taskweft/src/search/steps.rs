//! Adds an action to the plan, and puts the plan's steps in order on their resources.

use super::control::Dependency;
use super::refine::{Cursor, Refined};
use super::transpositions::Transpositions;
use crate::error::{Error, Result, Suspension, unless_faulty};
use crate::ids::{ActionId, Id, NodeId, PointId, StepId};
use crate::model::{Call, Form};
use crate::schedule::bounds::is_overloaded;
use crate::schedule::{Outcome, Timeline};
use crate::solution::{Phase, Solution, Work, labels};

/// For a plan with no times and no branches.
#[inline(always)]
pub(super) fn take_plainly(solution: &mut Solution, node: NodeId, id: ActionId) -> Result<bool> {
    let action = &solution.domain.actions[id];
    solution.world.state.spend(action.weight as usize)?;
    solution.world.load(solution.tasks.args(node));
    let applies = solution.world.apply(action)?;
    if applies {
        solution.pass(node);
        solution.add_step(node, id);
    }
    Ok(applies)
}

/// Unless it succeeds, the solution must be rewound.
pub(super) fn take(
    solution: &mut Solution,
    node: NodeId,
    id: ActionId,
    table: &mut Transpositions,
    overlooks_time: bool,
) -> Result<bool> {
    let (action, phase) = (&solution.domain.actions[id], solution.tasks.frontier.focus.phase);
    solution.world.state.spend(action.weight as usize)?;
    solution.collect_accesses();
    solution.world.measured.clear_times();
    solution.world.load(solution.tasks.args(node));
    if phase == Phase::OwesPause || !solution.world.apply(action)? {
        return Ok(false);
    }
    let (accesses, entry) = (solution.take_accesses(), solution.log.next_id());
    if let Some(timeline) = &mut solution.timeline {
        let (known, measured) = (timeline.violations.len(), &solution.world.measured);
        let duration = measured.duration.unwrap_or(action.duration);
        table.has_met_calendar |= duration.needs_calendar() && solution.problem.clock.has_calendar();
        timeline.checkpoint(entry);
        let add = |timeline: &mut Timeline| {
            timeline.add_step(solution.steps.next_id(), duration, measured, &accesses, &solution.world.state)
        };
        let goal =
            solution.tasks.nodes[node].parent.and_then(|parent| solution.tasks.nodes[parent].work.form());
        let added = if solution.problem.traits.durative && matches!(goal, Some(Form::Achieve(_))) {
            solution.seconds.resize(solution.steps.len(), None);
            solution.seconds.push(
                measured
                    .duration
                    .and(solution.world.slots.get(action.arity as usize))
                    .and_then(|slot| slot.number()),
            );
            timeline.add_freely(add)
        } else {
            add(timeline)
        };
        added.map_err(|error| error.placed(action.place))?;
        if timeline.violations.len() > known && !overlooks_time {
            table.depend_on(Dependency::Time);
            record_violation(solution, known);
            return Ok(false);
        }
    }
    if phase == Phase::OwesStep {
        solution.tasks.frontier.change_focus(entry, |focus| focus.phase = Phase::Due);
    }
    solution.pass(node);
    solution.add_step(node, id);
    Ok(true)
}

fn record_violation(solution: &mut Solution, violation: usize) {
    let timeline = solution.timeline.as_ref().filter(|_| solution.world.failed_guards.is_some());
    let Some(violation) = timeline.map(|timeline| timeline.violations[violation].clone()) else { return };
    let earlier = violation.step.and_then(|step| solution.steps.get(step));
    let subject = earlier
        .map_or(String::new(), |step| format!("delays `{}`, which ", labels::task(solution, step.node)));
    solution.world.record_reason(violation.place, |_, _| subject + &violation.text);
}

/// Runs a call as step `index` of a plan, without regard to the tasks.
pub(crate) fn run_call(solution: &mut Solution, index: usize, call: &Call) -> Result<bool> {
    let action = &solution.domain.actions[call.action];
    solution.world.state.spend(action.weight as usize)?;
    solution.world.step = index as u32;
    solution.world.load(&call.args);
    solution.world.apply(action)
}

/// Follows a `stop` at the first of some numbered calls. If that is for a predicate, the calls will be run again from
/// their start. So that is not needed once for each, it collects what the later ones ask too.
#[cold]
pub(crate) fn ask_ahead<'c>(
    solution: &mut Solution,
    stop: Error,
    calls: impl Iterator<Item = (usize, &'c Call)>,
) -> Error {
    let is_question = |error: &Error| matches!(error.suspension(), Some(Suspension::Question { .. }));
    for (index, call) in calls.take_while(|_| is_question(&stop)) {
        let runs = match run_call(solution, index, call) {
            Err(error) if is_question(&error) => {
                solution.world.pass_over(&solution.domain.actions[call.action])
            }
            runs => runs,
        };
        match unless_faulty(runs) {
            Ok(Some(true)) => {}
            Err(limit) if !is_question(&limit) => return limit,
            _ => break,
        }
    }
    stop
}

/// Resolves the first conflict among deferred claims in its next way or, if there is none, ends the plan.
pub(super) fn resolve_conflict(solution: &mut Solution, node: NodeId, cursor: Cursor) -> Result<Refined> {
    let (schedule, meter) =
        (solution.timeline.as_deref().map(Timeline::schedule), &solution.world.state.meter);
    // An explanation needs to see a step miss its deadline.
    let may_refute =
        cursor.next == 0 && !solution.has_ordered_claims() && solution.world.failed_guards.is_none();
    if let Some(schedule) = schedule.filter(|schedule| may_refute && schedule.has_deadlines())
        && is_overloaded(&schedule.project(true, meter)?, meter)?
    {
        return Ok(Refined::Failed);
    }
    let Some(Outcome::Conflict(ways)) = schedule.map(|schedule| schedule.find_conflict(meter)).transpose()?
    else {
        return order_claims(solution, node, None).map(Refined::from);
    };
    for (number, way) in ways.iter().enumerate().skip(cursor.next as usize) {
        let mark = solution.mark();
        if order_claims(solution, node, Some(*way))? {
            return Ok(if number + 1 < ways.len() { cursor.then(number as u32 + 1) } else { Refined::Done });
        }
        solution.rewind(mark);
    }
    Ok(Refined::Failed)
}

/// Makes one point wait for another or, with no points, hands the resources over in the order of the present times.
/// The log holds the two points, each plus one.
pub(crate) fn order_claims(
    solution: &mut Solution,
    node: NodeId,
    points: Option<(PointId, PointId)>,
) -> Result<bool> {
    let (entry, meter) = (solution.log.next_id(), &solution.world.state.meter);
    let Some(timeline) = &mut solution.timeline else { return Ok(false) };
    timeline.checkpoint(entry);
    let Some((before, after)) = points else {
        let Outcome::Fits(sequence, handovers) = timeline.schedule().find_conflict(meter)? else {
            return Ok(false);
        };
        timeline.hand_over(&handovers);
        if may_be_listed_so(solution, &sequence) {
            let (running, rest): (Vec<_>, _) =
                sequence.into_iter().partition(|step| step.index() < solution.past.running.len());
            solution.sequence = solution.steps.ids().take(running.len()).chain(rest).collect();
        }
        solution.pass(node);
        return Ok(true);
    };
    let known = timeline.violations.len();
    timeline.order(before, after, meter)?;
    if timeline.violations.len() > known {
        record_violation(solution, known);
        return Ok(false);
    }
    log_order(solution, node, (before, after));
    Ok(true)
}

/// A random number depends on the place of its step, and a loop on the order in which steps have added its keys. Where
/// another order would change those, the steps stay as they were planned.
fn may_be_listed_so(solution: &Solution, sequence: &[StepId]) -> bool {
    let state = &solution.world.state;
    let adds_key = |step: &&StepId| {
        solution
            .changes_of(**step)
            .iter()
            .any(|change| change.old.is_absent() && state.is_ordered(change.cell))
    };
    !solution.world.has_drawn && sequence.iter().filter(adds_key).is_sorted()
}

/// As `order_claims` for each pair in turn, where no choice among them is to be kept.
pub(crate) fn order_all(solution: &mut Solution, node: NodeId, pairs: &[(PointId, PointId)]) -> Result<bool> {
    let (entry, meter) = (solution.log.next_id(), &solution.world.state.meter);
    let Some(timeline) = solution
        .timeline
        .as_mut()
        .filter(|timeline| pairs.iter().all(|pair| timeline.schedule().has_point(pair.0.max(pair.1))))
    else {
        return Ok(false);
    };
    meter.spend(8 * pairs.len())?;
    timeline.checkpoint(entry);
    let fits = timeline.order_all(pairs, meter)?;
    pairs.iter().fold(node, |node, pair| log_order(solution, node, *pair));
    Ok(fits)
}

/// Gives the node of the next conflict.
fn log_order(solution: &mut Solution, node: NodeId, (before, after): (PointId, PointId)) -> NodeId {
    let next = solution.tasks.push_alone(Work::Conflict, node);
    solution.advance(node, (before.index() as u32 + 1, after.index() as u32 + 1), Some(next));
    next
}
