//! Replaces a task by the subtasks of one of its method's alternatives.

use super::control::Control;
use super::refine::{Cursor, Refined};
use crate::error::Result;
use crate::eval::Access;
use crate::ids::NodeId;
use crate::model::{Alternative, Guard, Method};
use crate::schedule::Terms;
use crate::solution::{Order, Solution, Work};
use crate::state::{Cell, Value};

/// From this many steps on, a scan remembers the keys that it has passed over.
const LONG_PLAN: usize = 32;

#[inline(always)]
pub(super) fn decompose<'d, C: Control<'d> + ?Sized>(
    solution: &mut Solution<'d>,
    control: &mut C,
    node: NodeId,
    method: &'d Method,
    cursor: Cursor,
) -> Result<Refined> {
    let (mut resume, mut index) = (cursor.resumes, cursor.next as usize);
    let mut alternatives = &method.alternatives[..];
    match method.linearised {
        0 => {}
        count if solution.mode.order == Order::Written => alternatives = &alternatives[..count],
        count => index = index.max(count),
    }
    solution.world.ask_ahead()?;
    if !resume {
        solution.world.load(solution.tasks.args(node));
    }
    // A scan's choice rests on every key that it passes over.
    if method.commits || solution.footprints.is_some() {
        solution.collect_accesses();
    }
    while let Some(alternative) = alternatives.get(index) {
        solution.world.state.spend(alternative.weight as usize)?;
        let matches = match method.commits
            && solution.steps.len() > LONG_PLAN
            && !solution.problem.traits.random
        {
            true => solution
                .world
                .scans(&alternative.guards, solution.tasks.call_fingerprint(node).with(index as u64, 0)),
            false => solution.world.matches_asking(&alternative.guards, std::mem::take(&mut resume), false),
        };
        if !matches? {
            control.failed(solution, Some(index as u32))?;
            index += 1;
            continue;
        }
        if !method.commits && solution.world.accesses.is_some() {
            solution.drop_accesses();
        }
        if solution.collect_accesses() {
            note_grounds(solution, method, index)?;
        }
        let first = solution.tasks.nodes.next_id();
        if !alternative.invariants.is_empty() && solution.is_live {
            keep_frame(solution, node, alternative);
        }
        solution.tasks.push_tasks(&alternative.subtasks, Some(node), &mut solution.world)?;
        if solution.timeline.is_some() {
            open_scope(solution, node, alternative)?;
        }
        solution.descend(node, (cursor.way, index as u32), first);
        let resumes = alternative.resumable_slots > 0;
        let next = index + usize::from(!resumes);
        if method.commits || next == alternatives.len() {
            return Ok(Refined::Done);
        }
        return Ok(Refined::More(
            Cursor { way: cursor.way + 1, next: next as u32, resumes },
            alternative.resumable_slots,
        ));
    }
    Ok(Refined::Failed)
}

/// The conditions of `while` are tested again, with the names that the alternative has bound.
#[cold]
fn keep_frame(solution: &mut Solution, node: NodeId, alternative: &Alternative) {
    let mut frame = solution.world.slots[..alternative.frame as usize].to_vec();
    for guard in &alternative.guards {
        // The position of an `each` is of no further use, and may be a long list.
        if let Guard::Each(slot, _) = guard {
            frame[*slot as usize..][1..Guard::EACH_SLOTS as usize].fill(Value::NULL);
        }
    }
    solution.tasks.push(Work::Frame, frame, Some(node));
}

#[inline(never)]
fn open_scope(solution: &mut Solution, node: NodeId, alternative: &Alternative) -> Result<()> {
    let mut terms = Terms::default();
    if let Some(timing) = &alternative.max_span {
        let ((span, place), now) =
            (solution.world.span(timing)?, solution.timeline.as_ref().map_or(0, |timeline| timeline.time()));
        terms.max_span = Some((solution.problem.clock.length(span, now)?, place));
    }
    solution.world.demands(&alternative.holds, &mut terms.holds)?;
    solution.open_scope(node, (!terms.is_empty()).then_some(terms));
    Ok(())
}

/// What the way in which a task has just been decomposed rests on.
pub(crate) fn grounds_of(solution: &mut Solution, node: NodeId) -> Result<Vec<(Cell, Access)>> {
    let (Work::Method(method), Some(entry)) = (solution.tasks.nodes[node].work, solution.entry_of(node))
    else {
        return Ok(Vec::new());
    };
    solution.world.accesses = Some(Vec::new());
    note_grounds(solution, &solution.domain.methods[method], solution.log[entry].alternative as usize)?;
    Ok(solution.take_accesses())
}

/// Notes what the choice of an alternative rests on: its own guards, and those that ruled out the ones before it.
/// The candidates that an `each` passed over are left out, or every choice would wait for all others.
#[inline(never)]
fn note_grounds(solution: &mut Solution, method: &Method, chosen: usize) -> Result<()> {
    let world = &mut solution.world;
    world.retrace(&method.alternatives[chosen].guards)?;
    let (frame, failed_guards) = (world.slots.clone(), world.failed_guards.take());
    for earlier in method.alternatives[..chosen].iter().filter(|earlier| earlier.resumable_slots == 0) {
        let noted = world.accesses.as_ref().map_or(0, Vec::len);
        world.state.spend(earlier.weight as usize)?;
        if world.matches(&earlier.guards, false)? {
            world.accesses.iter_mut().for_each(|accesses| accesses.truncate(noted));
        }
    }
    (world.slots, world.failed_guards) = (frame, failed_guards);
    Ok(())
}
