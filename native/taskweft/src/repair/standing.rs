//! Tests whether a runner's remaining steps and `while` conditions still hold, and sets up a repair if they do not.

use hashbrown::HashSet;

use super::history::{History, Named};
use super::remainder::{Open, Remainder, Task};
use super::repairer::Repairer;
use super::ways::Policy;
use crate::diagnostics::Place;
use crate::error::{Result, unless_faulty};
use crate::eval::World;
use crate::ids::{Id, OpenId, PastId, Table};
use crate::model::{Call, Calls, Expr, Phase};
use crate::schedule::Dispatch;
use crate::search::{Machine, ask_ahead, run_call};
use crate::solution::{Mark, Solution};
use crate::state::{Patch, Value};

pub(crate) struct Standing<'d> {
    pub(super) history: History,
    pub(super) remainder: Remainder<'d>,
    pub(super) finished_tasks: Vec<Task<'d>>,
    /// The traversal record of the tasks that are not over.
    pub(crate) record: Vec<u32>,
    pub(crate) left: Vec<Left>,
    /// Of each task in the course's tree.
    pub(super) parents: Table<OpenId, Option<OpenId>>,
}

/// A step that has not begun.
pub(crate) struct Left {
    pub(crate) call: Call,
    /// In the course's tree.
    pub(super) task: OpenId,
    /// It is only there to do finished work again.
    pub(super) is_redone: bool,
}

impl<'d> Standing<'d> {
    /// Of a runner that has no plan yet.
    pub(crate) fn at_start() -> Self {
        let remainder = Remainder { tasks: vec![Open::default()].into(), in_hand: None };
        let history = History { is_live: true, ..History::default() };
        Self {
            history,
            remainder,
            finished_tasks: Vec::new(),
            record: Vec::new(),
            left: Vec::new(),
            parents: Table::default(),
        }
    }

    pub(crate) fn set_time(&mut self, now: i64) {
        self.history.now = now;
    }

    pub(crate) fn lift_bans(&mut self) {
        self.history.banned.clear();
    }

    /// The calls of the running steps.
    pub(crate) fn running(&self, solution: &Solution) -> Vec<Call> {
        self.history
            .steps
            .iter()
            .skip(self.history.finished)
            .filter_map(|step| step.call.call(solution.domain))
            .collect()
    }

    /// Tests each `while` in the present state. Gives the tasks at which one fails, and the places among the running
    /// steps of those that must be aborted for it.
    pub(crate) fn test_invariants(
        &self,
        solution: &mut Solution<'d>,
    ) -> Result<(HashSet<OpenId>, Vec<usize>)> {
        let (domain, world, history) = (solution.domain, &mut solution.world, &self.history);
        let (mut halted, mut steps) = (HashSet::new(), Vec::<PastId>::new());
        for (id, open) in self.remainder.tasks.entries().rev() {
            let Some((way, task)) =
                open.way(domain).zip(open.task.as_ref()).filter(|(way, _)| !way.invariants.is_empty())
            else {
                continue;
            };
            // An edit may have changed what the alternative binds, or have given it its `while`.
            let frames = [open.live.as_ref().map_or(&[][..], |live| &live.frame), &task.args];
            if let Some(frame) = frames.into_iter().find(|frame| frame.len() == way.frame as usize)
                && !holds(world, &way.invariants, frame)?
            {
                halted.insert(id);
            }
        }
        steps.extend(self.remainder.steps_under(&halted));
        for (id, step) in history.steps.entries().skip(history.finished) {
            let invariants =
                step.call.action(domain).map_or(&[][..], |action| &domain.actions[action].conduct.invariants);
            if !invariants.is_empty()
                && !holds(world, invariants, &[&step.call.args[..], &step.effects.bound].concat())?
            {
                steps.push(id);
            }
        }
        let mut places: Vec<_> =
            steps.iter().filter_map(|step| step.index().checked_sub(history.finished)).collect();
        places.sort_unstable();
        places.dedup();
        Ok((halted, places))
    }

    /// Runs the steps that are left, once the running ones have ended and with nothing done again. Says whether they
    /// all can, and gives the half-done tasks that have one which cannot or which has `failed`.
    pub(crate) fn replay(
        &self,
        solution: &mut Solution<'d>,
        failed: &[Call],
    ) -> Result<(bool, HashSet<OpenId>)> {
        let (mark, mut can_go_on) = (solution.mark(), self.remainder.tasks.iter().all(|open| open.may_keep));
        for step in self.history.running() {
            self.history.suppose(step, Phase::AT_END, &mut solution.world, solution.domain)?;
        }
        let failed = Calls(
            failed
                .iter()
                .map(|call| Call::identity(call.action, &call.args, &solution.world.state))
                .collect(),
        );
        let mut blamed = HashSet::new();
        let mut left = (self.history.steps.len()..).zip(self.left.iter().filter(|step| !step.is_redone));
        while let Some(own @ (number, Left { call, task, .. })) = left.next() {
            let rest = std::iter::once(own).chain(left.clone()).map(|(number, step)| (number, &step.call));
            let runs = unless_faulty(run_call(solution, number, call))
                .map_err(|stop| ask_ahead(solution, stop, rest))?
                == Some(true);
            can_go_on &= runs;
            if !runs || failed.contains(call.action, &call.args, &solution.world.state) {
                std::iter::successors(Some(*task), |task| self.parents[*task])
                    .take_while(|task| blamed.insert(*task))
                    .for_each(drop);
            }
        }
        solution.rewind(mark);
        let is_blamed =
            |task: &OpenId| self.remainder.tasks[*task].origin.is_some_and(|origin| blamed.contains(&origin));
        Ok((can_go_on, self.remainder.tasks.ids().filter(is_blamed).collect()))
    }

    /// What the finished steps were only planned to bring about, and had not.
    pub(crate) fn hopes(&self) -> Patch {
        self.history.steps.iter().flat_map(|step| &step.effects.hoped).copied().collect()
    }

    /// Readies the machine to plan the rest with some more calls banned, as if `supposed` had been written.
    pub(crate) fn repair(
        &self,
        machine: &mut Machine<'d>,
        initial: Mark,
        policy: Policy,
        (failed, supposed): (&[Call], &Patch),
    ) -> Result<Repairer<'d>> {
        let mut history = self.history.clone();
        history.banned.extend(failed.iter().map(|call| Named::of(call, machine.solution.domain)));
        super::forget(machine, initial);
        for write in supposed.chunks(1) {
            unless_faulty(machine.solution.world.state.patch(write))?;
        }
        super::start(machine, history, self.remainder.clone(), Some((policy, &self.finished_tasks)))
    }
}

/// A condition that cannot be judged does not hold. The repair then reports its fault.
fn holds(world: &mut World, invariants: &[(Expr, Place)], frame: &[Value]) -> Result<bool> {
    world.load(frame);
    invariants.iter().try_fold(true, |all, (expr, place)| {
        world.state.spend(8)?;
        Ok(all && unless_faulty(world.holds(expr, *place))? == Some(true))
    })
}

/// The graph by which a live solution's steps start; none for a sequence. And whether it stops at a deferred task.
pub(crate) fn dispatch(solution: &Solution, repairer: Option<&Repairer>) -> (Option<Dispatch>, bool) {
    let deferral = repairer.and_then(|repairer| repairer.deferral.as_ref());
    let dispatch = solution.timeline.as_ref().map(|timeline| {
        // Going out of turn could spoil an order that was chosen with care.
        let keeps_turns = solution.objective().is_some() || timeline.schedule().has_deadlines();
        timeline.schedule().dispatch(
            &solution.places(),
            &deferral.map(|deferral| deferral.pauses()).unwrap_or_default(),
            keeps_turns,
        )
    });
    (dispatch, deferral.is_some_and(|deferral| deferral.has_stopped()))
}
