//! Has a guided search work beside the machine, where any decomposition will do.
//!
//! The machine tries ways blindly, which is fastest where methods leave little choice. If it is slow to find a plan, the
//! scout grounds the hierarchy and searches it with an estimate, and the two take turns. If it finds a long one, the
//! scout briefly looks for a shorter. The machine then follows what the scout has found, so it alone makes plans.

use std::iter::Peekable;

use crate::classical::{Decomposition, Job, Pace, decompose};
use crate::error::{Cause, Result, Suspension};
use crate::ids::{Id, NodeId};
use crate::search::{Control, Machine, Options, Plain, Preference, Rounds, Status};
use crate::solution::{Solution, Work};

/// The decomposition steps that the machine has alone, and those of each of its turns after that.
const HEAD_START: u64 = 400_000;
const TURN: u64 = 1_000;
/// The scout gets this many units of work for each of the machine's.
const SCOUTS_SHARE: u64 = 2;

/// Runs the machine to its first plan.
pub(super) fn find(machine: &mut Machine) -> Result<Status> {
    let mut status = machine.run(&mut Plain, HEAD_START)?;
    let mut found = None;
    if status == Status::Paused {
        (status, found) = race(machine)?;
    }
    let steps = machine.solution.steps.len();
    if status == Status::Found && may_be_padded(machine) {
        found = shorten(machine, steps)?;
    }
    if let Some(decomposition) = found {
        machine.reset_to(Rounds::following());
        status = machine.run(&mut Follower(decomposition.into_iter().peekable()), u64::MAX)?;
        // The machine refuses a decomposition that comes back to a situation.
        if status != Status::Found {
            machine.reset(Options::default());
            status = Status::Paused;
        }
    }
    if status == Status::Paused { machine.run(&mut Plain, u64::MAX) } else { Ok(status) }
}

/// Leaves the time slice first, since the scout cannot pause.
fn afresh<'d>(machine: &Machine<'d>) -> Result<Solution<'d>> {
    machine.solution.world.state.meter.leave_slice()?;
    machine.solution.afresh(machine.origin)
}

fn scout(mut start: Solution, most: usize, pace: Pace) -> Result<Option<Decomposition>> {
    decompose(start.domain, start.problem.tasks(start.domain)?, &mut start.world, most, pace)
}

fn work(machine: &Machine) -> u64 {
    machine.solution.world.state.meter.work()
}

/// Ends when either has an answer. The scout's lack of memory is no reason to stop the machine.
fn race(machine: &mut Machine) -> Result<(Status, Option<Decomposition>)> {
    let (mut status, start) = (Status::Paused, work(machine));
    let found = scout(afresh(machine)?, usize::MAX, &mut |meter| {
        while status == Status::Paused && SCOUTS_SHARE * (work(machine) - start) < meter.work() - start {
            status = machine.run(&mut Plain, machine.decompositions + TURN)?;
        }
        if status == Status::Paused { Ok(()) } else { Err(Suspension::StepsSpent.into()) }
    });
    match found {
        Err(error) if status != Status::Paused || matches!(error.cause(), Cause::MemoryBudget) => {
            Ok((status, None))
        }
        found => Ok((status, found?)),
    }
}

/// Only a recursion with a choice can wander.
fn may_be_padded(machine: &Machine) -> bool {
    let solution = &machine.solution;
    let mut works = solution.log.iter().map(|entry| solution.tasks.nodes[entry.node].work);
    solution.steps.len() > 12
        && machine.has_choices()
        && works.any(|work| matches!(work, Work::Method(method) if solution.domain.methods[method].recursive))
}

/// A plan that wanders has many steps for the little that it changes in the end. The more of those, the more work it is
/// worth to look for another. No limit costs the plan in hand.
fn shorten(machine: &mut Machine, steps: usize) -> Result<Option<Decomposition>> {
    const STEPS_FOR_A_CHANGE: usize = 6;
    let found = machine.solution.changed_cells(machine.origin).and_then(|changed| {
        let (mut start, excess) = (afresh(machine)?, steps.saturating_sub(STEPS_FOR_A_CHANGE * changed));
        start.world.state.meter.reserve_at_least(0.25);
        start.world.state.meter.allow((20_000 + 10 * excess.pow(2)).min(1_000_000) as u64);
        scout(start, steps, &mut |_| Ok(()))
    });
    match found {
        Err(error) if error.is_budget() || matches!(error.suspension(), Some(Suspension::StepsSpent)) => {
            Ok(None)
        }
        found => found,
    }
}

/// Lets each method take only the way that is next in a decomposition.
struct Follower(Peekable<<Decomposition as IntoIterator>::IntoIter>);

impl<'d> Control<'d> for Follower {
    fn prefer(&mut self, solution: &Solution<'d>, first: NodeId) -> Preference {
        let is_it = |(alternative, parts): &(u32, Vec<Job>)| {
            let is_same =
                |((_, args), node): (&Job, usize)| solution.tasks.args(NodeId::new(node)) == &args[..];
            solution.log.last().is_some_and(|entry| entry.alternative == *alternative)
                && parts.iter().zip(first.index()..).all(is_same)
        };
        if self.0.next_if(is_it).is_some() { Preference::Take } else { Preference::Refuse }
    }
}
