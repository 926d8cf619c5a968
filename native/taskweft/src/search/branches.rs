//! Takes the branches of a `parallel` in turns.
//!
//! A turn is a choice of the branch that goes on. Where branches run whole, there is one at the fork and one after
//! each branch. Where they mix, there is also one after each step.

use super::refine::{Cursor, Refined};
use super::relaxation::Hopeless;
use crate::error::Result;
use crate::eval::Access;
use crate::ids::{BranchId, EntryId, ForkId, Id, NodeId};
use crate::schedule::Sharing;
use crate::solution::{BranchState, ForkState, Frontier, Order, Phase, Rank, SETTLED, Solution, Touch, Work};
use crate::state::Fingerprint;

/// Makes the branches of a fork ready. With a `hopeless` part, it only leads the way to that part's failure.
/// `rank_of` may put a branch before its written place.
pub(super) fn open<'d>(
    solution: &mut Solution<'d>,
    id: ForkId,
    hopeless: Option<Hopeless>,
    mut rank_of: impl FnMut(&mut Solution<'d>, BranchId, Fingerprint) -> Result<Option<Rank>>,
) -> Result<()> {
    let (entry, meter, tasks) = (solution.log.next_id(), &solution.world.state.meter, &mut solution.tasks);
    let (fork, parent) = (&tasks.frontier.forks[id], tasks.frontier.focus.branch);
    let (node, join, branches) = (fork.node, fork.join, fork.branches());
    if branches.len() == 0 {
        solution.advance(node, (0, 0), Some(join));
        return Ok(());
    }
    meter.spend(16 * branches.len() + fork.successors.len())?;
    let is_whole =
        solution.mode.order == Order::Written || (solution.mode.order == Order::Free && !fork.interleave);
    let mixing =
        parent.and_then(|parent| tasks.frontier.fork_of(parent).state.mixing).or((!is_whole).then_some(id));
    let outer = parent.map_or(Fingerprint::EMPTY, |parent| tasks.frontier.branches[parent].state.identity);
    let (context, left) = (outer.join(tasks.list_fingerprint(node, meter)?), branches.len());
    let start = solution.timeline.as_ref().map(|timeline| timeline.position());
    let frontier = &mut tasks.frontier;
    let is_fixed = hopeless.is_some();
    frontier.change_fork(entry, id, |fork| {
        *fork = ForkState { parent, mixing, is_whole, is_fixed, context, left, start, ..ForkState::default() }
    });
    solution.footprints.iter_mut().for_each(|footprints| _ = footprints.explored.remove(&id));
    for (branch, number) in branches.zip(0..) {
        let identity = context.with(0, number);
        let (given, frontier) = (rank_of(solution, branch, identity)?, &mut solution.tasks.frontier);
        let (head, written) = (frontier.branches[branch].first, frontier.branches[branch].written_rank);
        let waits = match hopeless {
            Some(Hopeless::Branch(only)) => {
                if only == branch {
                    0
                } else {
                    usize::MAX
                }
            }
            _ => frontier.predecessors(branch).count(),
        };
        let rank = given.filter(|_| written != SETTLED).unwrap_or(written);
        let state = BranchState {
            rank,
            is_ready: waits == 0,
            waits,
            head: Some(head),
            identity,
            fingerprint: identity,
            ..BranchState::default()
        };
        frontier.change_branch(entry, branch, |old| *old = state);
    }
    let frontier = &mut solution.tasks.frontier;
    parent.inspect(|parent| frontier.change_branch(entry, *parent, |parent| parent.inner = Some(id)));
    frontier.change_focus(entry, |focus| (focus.branch, focus.last) = (None, None));
    next_turn(solution, node, id);
    Ok(())
}

fn next_turn(solution: &mut Solution, node: NodeId, fork: ForkId) {
    let turn = solution.tasks.push_alone(Work::Turn(fork), node);
    solution.advance(node, (0, 0), Some(turn));
}

/// Leaves the present branch before its task `head`.
pub(super) fn pause(solution: &mut Solution, head: NodeId) -> Result<()> {
    let (entry, frontier) = (solution.log.next_id(), &solution.tasks.frontier);
    let Some(branch) = frontier.focus.branch else { return Ok(()) };
    let root = frontier.fork_of(branch).state.mixing.unwrap_or(frontier.branches[branch].fork);
    let (outside, left) = (
        frontier.forks[root].state.start,
        solution.tasks.list_fingerprint(head, &solution.world.state.meter)?,
    );
    let position = solution.timeline_mut().zip(outside).map(|(timeline, outside)| timeline.leave(outside));
    let terms = solution.timeline.as_ref().map_or(Fingerprint::EMPTY, |timeline| timeline.fingerprint());
    let frontier = &mut solution.tasks.frontier;
    frontier.change_branch(entry, branch, |state| {
        (state.head, state.position, state.fingerprint) =
            (Some(head), position, state.identity.join(left).join(terms).with(0, 0));
    });
    frontier.change_focus(entry, |focus| {
        (focus.branch, focus.last, focus.phase) = (None, Some(branch), Phase::Whole)
    });
    let node = solution.tasks.push_alone(Work::Pause, head);
    next_turn(solution, node, root);
    Ok(())
}

/// A turn that was taken to get past a task with no steps is over once it has.
#[inline(always)]
pub(crate) fn pause_if_stepless(solution: &mut Solution, node: NodeId) {
    if solution.tasks.frontier.focus.phase == Phase::OwesPause {
        end_pause(solution, node);
    }
}

#[inline(never)]
fn end_pause(solution: &mut Solution, node: NodeId) {
    let Some(entry) = solution.entry_of(node) else { return };
    let (done, task) = (solution.log[entry], solution.tasks.nodes[node]);
    let is_over = match task.work {
        Work::Method(method)
            if solution.domain.methods[method].alternatives[done.alternative as usize].yields =>
        {
            true
        }
        work => done.next == task.next && !matches!(work, Work::Turn(_)),
    };
    if is_over {
        solution.tasks.frontier.change_focus(entry, |focus| focus.phase = Phase::Due);
    }
}

/// With `skips_equals`, independent branches are tried in one order.
/// If a branch is `given`, no other is tried.
/// The cursor holds the last branch that was tried, plus one, and in its lowest bit whether that was to pause.
pub(super) fn take_turn(
    solution: &mut Solution,
    node: NodeId,
    (root, given): (ForkId, Option<BranchId>),
    cursor: Cursor,
    skips_equals: bool,
) -> Refined {
    let frontier = &solution.tasks.frontier;
    if let Some(footprints) = &mut solution.footprints {
        footprints.explored.extend((frontier.forks[root].state.left == 1).then_some(root));
        if cursor.way > 0 && skips_equals && footprints.is_independent(frontier, root) {
            return Refined::Failed;
        }
    }
    let Some(lowest) = frontier.first_leaf(root) else { return Refined::Failed };
    let (mixes, owed) = (frontier.forks[root].state.mixing.is_some(), frontier.focus.phase);
    let is_settled = frontier.branches[lowest].state.rank == SETTLED && owed != Phase::OwesStep;
    if is_settled || (frontier.forks[root].state.is_fixed && !mixes) || !order_matters(solution) {
        return enter(solution, node, lowest, mixes && (is_settled || owed == Phase::OwesPause)).into();
    }
    // A branch that was paused goes on if it can. Else those after it come first, so that none is tried again and again.
    let first = given.unwrap_or_else(|| match frontier.focus.last {
        Some(last) if frontier.branches[last].state.is_ready => last,
        last => last.and_then(|last| frontier.next_leaf(last, root)).unwrap_or(lowest),
    });
    let (branch, pauses) = match (cursor.next as usize / 2).checked_sub(1).map(BranchId::new) {
        None => (first, owed == Phase::OwesPause),
        Some(tried) => match frontier.next_leaf(tried, root).filter(|next| *next != first && given.is_none())
        {
            Some(next) => (next, cursor.next % 2 == 1),
            None if mixes && owed == Phase::Whole && cursor.next.is_multiple_of(2) => (first, true),
            None => return Refined::Failed,
        },
    };
    enter(solution, node, branch, pauses);
    cursor.then(2 * (branch.index() as u32 + 1) + u32::from(pauses))
}

/// Where no action writes anything and resources are put in order afterwards, all orders of the branches are alike.
fn order_matters(solution: &Solution) -> bool {
    match (solution.mode.order, solution.mode.sharing) {
        (Order::Written, _) => false,
        (Order::Free, Sharing::Deferred) => {
            solution.tasks.frontier.has_interleaved
                || solution.problem.traits.random
                || solution.domain.names.variables.iter().any(|variable| variable.written)
        }
        _ => true,
    }
}

/// Goes on with a branch, if it is one that can. The log holds whether it is to pause, and the branch.
pub(crate) fn enter(solution: &mut Solution, node: NodeId, branch: BranchId, pauses: bool) -> bool {
    let (entry, frontier) = (solution.log.next_id(), &mut solution.tasks.frontier);
    let is_leaf = |state: &BranchState| state.is_ready && state.inner.is_none();
    let Some((id, state)) = frontier
        .branches
        .get(branch)
        .map(|branch| (branch.fork, branch.state))
        .filter(|(_, state)| is_leaf(state))
    else {
        return false;
    };
    let fork = frontier.forks[id].state;
    if let (Some(timeline), Some(start)) = (&mut solution.timeline, fork.start) {
        timeline.checkpoint(entry);
        match state.position {
            Some(position) => timeline.return_to(position),
            None => timeline.follow(
                start,
                frontier.predecessors(branch).filter_map(|awaited| frontier.branches[awaited].state.position),
            ),
        }
    }
    frontier.change_branch(entry, branch, |state| {
        (state.fingerprint, state.entered, state.previous) =
            (Fingerprint::EMPTY, state.entered.or(Some(entry)), fork.last_ended);
    });
    if fork.is_whole {
        frontier.change_fork(entry, id, |fork| fork.running = Some(branch));
    }
    let phase = fork.mixing.map_or(Phase::Whole, |_| if pauses { Phase::OwesPause } else { Phase::OwesStep });
    frontier.change_focus(entry, |focus| (focus.branch, focus.phase) = (Some(branch), phase));
    solution.advance(node, (pauses.into(), branch.index() as u32), state.head);
    true
}

/// Ends the present branch, and its fork with the last. With `skips_twins`, it fails if an equivalent order is tried too.
pub(super) fn end(solution: &mut Solution, node: NodeId, skips_twins: bool) -> Result<bool> {
    let (entry, focus) = (solution.log.next_id(), solution.tasks.frontier.focus);
    let Some(branch) = focus.branch.filter(|_| focus.phase != Phase::OwesStep) else { return Ok(false) };
    if skips_twins && has_twin(solution, branch)? {
        return Ok(false);
    }
    let (position, frontier) =
        (solution.timeline.as_ref().map(|timeline| timeline.position()), &mut solution.tasks.frontier);
    let id = frontier.branches[branch].fork;
    frontier.change_branch(entry, branch, |state| (state.is_ready, state.position) = (false, position));
    for successor in frontier.successors(branch).collect::<smallvec::SmallVec<_, 8>>() {
        solution.world.state.meter.spend(8)?;
        frontier.change_branch(entry, successor, |state| {
            (state.is_ready, state.waits) = (state.waits == 1, state.waits - 1)
        });
    }
    frontier.change_fork(entry, id, |fork| {
        (fork.left, fork.running, fork.last_ended) = (fork.left - 1, None, Some(branch))
    });
    let (fork, join) = (frontier.forks[id].state, frontier.forks[id].join);
    if fork.left > 0 {
        frontier.change_focus(entry, |focus| {
            (focus.branch, focus.last, focus.phase) = (None, Some(branch), Phase::Whole)
        });
        next_turn(solution, node, fork.mixing.unwrap_or(id));
        return Ok(true);
    }
    if let (Some(timeline), Some(start)) = (&mut solution.timeline, fork.start) {
        timeline.checkpoint(entry);
        timeline.follow(
            start,
            frontier.forks[id].branches().filter_map(|ended| frontier.branches[ended].state.position),
        );
    }
    fork.parent.inspect(|parent| frontier.change_branch(entry, *parent, |parent| parent.inner = None));
    let phase = if fork.mixing.is_some_and(|mixing| mixing != id) { Phase::Due } else { Phase::Whole };
    frontier.change_focus(entry, |focus| (focus.branch, focus.phase) = (fork.parent, phase));
    solution.advance(node, (0, 0), Some(join));
    Ok(true)
}

/// Partial-order reduction. If a branch does not affect the last few, and one of those has a higher rank, then the
/// order with this branch before that one gives the same plan, and is tried too.
///
/// It assumes that the touches are all that a branch has rested on. Resources that are taken in turn, random numbers
/// and branches that mix all break that.
fn has_twin(solution: &Solution, branch: BranchId) -> Result<bool> {
    const FURTHEST_BACK: usize = 16;
    let (frontier, state, traits) =
        (&solution.tasks.frontier, &solution.world.state, &solution.problem.traits);
    if solution.takes_resources_in_turn() || traits.random || frontier.fork_of(branch).state.mixing.is_some()
    {
        return Ok(false);
    }
    let place = |branch: BranchId| (frontier.branches[branch].state.rank, branch);
    let (mut rest, own) = split_touches(frontier, &frontier.touches, branch);
    let earlier = std::iter::successors(frontier.branches[branch].state.previous, |other| {
        frontier.branches[*other].state.previous
    });
    for other in earlier.take(FURTHEST_BACK) {
        let theirs;
        (rest, theirs) = split_touches(frontier, rest, other);
        state.meter.spend(own.len() * theirs.len() / 4)?;
        let clash = |a: &Touch, b: &Touch| {
            a.cell == b.cell
                && (a.access.conflicts_with(b.access)
                    || (a.access == Access::Rekey && state.is_ordered(a.cell)))
        };
        if frontier.predecessors(branch).any(|awaited| awaited == other)
            || own.iter().any(|a| theirs.iter().any(|b| clash(a, b)))
        {
            break;
        } else if place(other) > place(branch) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Those before a branch began, and those since.
fn split_touches<'t>(
    frontier: &Frontier,
    touches: &'t [Touch],
    branch: BranchId,
) -> (&'t [Touch], &'t [Touch]) {
    let entered = frontier.branches[branch].state.entered.unwrap_or(EntryId::new(0));
    touches.split_at(touches.partition_point(|touch| touch.entry < entered))
}
