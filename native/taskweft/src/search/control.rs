//! How a client steers the search. Every hook does nothing unless a client says otherwise.

use super::refine::{Cursor, Refined};
use crate::diagnostics::Place;
use crate::error::Result;
use crate::ids::{ActionId, BranchId, ForkId, NodeId, OpenId, PastId};
use crate::model::{Call, Calls};
use crate::solution::{Rank, Solution, Work};
use crate::state::{Fingerprint, State, Symbol, Value};

pub(crate) enum Verdict {
    /// The machine takes up the head. If there is none, it has found a plan.
    Proceed,
    /// The control has dealt with the head itself.
    Moved,
    /// The search ends here, though tasks are left.
    Accept,
    Reject(Dependency),
}

/// What a failure rests on. The transposition table needs that to tell whether it will happen again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dependency {
    /// Only the state, the remaining tasks and the control's fingerprint.
    Situation,
    Cost,
    Time,
    CostAndTime,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Preference {
    Take,
    /// Until the task's other ways have failed.
    PutOff,
    Refuse,
}

/// What is known of a call before it is tried.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Prospect {
    Open,
    Banned,
    /// It may count as done, whatever its guards say.
    Past,
}

/// The calls that have failed, and the calls and actions of all past steps.
#[derive(Clone, Default)]
pub(crate) struct Prospects {
    pub(crate) banned: Calls,
    pub(crate) past: Calls,
    pub(crate) past_actions: hashbrown::HashSet<ActionId>,
}

impl Prospects {
    #[inline]
    pub(crate) fn of(&self, action: ActionId, args: Option<&[Value]>, state: &State) -> Prospect {
        match args {
            Some(args) if self.past.contains(action, args, state) => Prospect::Past,
            Some(args) if self.banned.contains(action, args, state) => Prospect::Banned,
            None if self.past_actions.contains(&action) => Prospect::Past,
            _ => Prospect::Open,
        }
    }
}

/// As a control, they only answer what is asked.
impl Control<'_> for Prospects {
    fn prospect(&self, action: ActionId, args: Option<&[Value]>, state: &State) -> Prospect {
        self.of(action, args, state)
    }
}

/// A guard or a deadline that fails in every order of the branches, with the name of its action or method. A call that
/// is banned has no place.
pub(crate) type Refuted = (Place, Symbol);

/// A half-done task: what it has left if it keeps its way, and the task itself if it may take another.
pub(crate) struct Outline<'c, 'd> {
    pub(crate) left: Option<Vec<(Work<'d>, &'c [Value])>>,
    pub(crate) task: Option<(Work<'d>, &'c [Value])>,
}

pub(crate) trait Control<'d> {
    /// Whether it has no hooks at all, so that the machine need not ask.
    fn is_plain(&self) -> bool {
        false
    }

    /// Adds the tasks that a round starts with, in place of the problem's own.
    fn push_start(&mut self, _: &mut Solution<'d>) -> bool {
        false
    }

    /// Comes before each task, and at the end of the plan. It may be asked twice at one place.
    fn review(&mut self, _: &mut Solution<'d>) -> Result<Verdict> {
        Ok(Verdict::Proceed)
    }

    /// Judges the way in which a task has just been decomposed, into the nodes from `first` on.
    fn prefer(&mut self, _: &Solution<'d>, _first: NodeId) -> Preference {
        Preference::Take
    }

    /// The rank of a branch whose fork is being opened, if it is not to have its own.
    fn rank(&mut self, _: &mut Solution<'d>, _: BranchId) -> Result<Option<Rank>> {
        Ok(None)
    }

    /// The one branch in or under this fork that may go on, if the turn is not free.
    fn next_branch(&mut self, _: &Solution<'d>, _: ForkId) -> Option<BranchId> {
        None
    }

    /// Comes before and after a replay, whose choices are not to be judged.
    fn set_replaying(&mut self, _: bool) {}

    /// Refines a `Work::Reopened` or a `Work::Redo`, which only its control can.
    fn reopen(&mut self, _: &mut Solution<'d>, _: NodeId, _: Cursor) -> Result<Option<Refined>> {
        Ok(None)
    }

    /// Follows all backtracking.
    fn rewound(&mut self, _: &mut Solution<'d>) {}

    /// The head has failed, in one alternative or altogether.
    fn failed(&mut self, _: &mut Solution<'d>, _alternative: Option<u32>) -> Result<()> {
        Ok(())
    }

    /// The fork at the head is sure to fail, because of these guards. True has the machine go on to that failure.
    fn wants_failure(&mut self, _: &Solution<'d>, _refuted: &[Refuted]) -> Result<bool> {
        Ok(false)
    }

    /// Of all that its verdicts depend on, besides the state and the remaining tasks.
    fn fingerprint(&self, _: &Solution<'d>) -> Fingerprint {
        Fingerprint::EMPTY
    }

    /// If the next step is not free: the calls that it may be.
    fn next_calls(&mut self, _: &Solution<'d>) -> Option<Vec<Call>> {
        None
    }

    /// Adds the calls that the head must not make.
    fn bar(&mut self, _: &Solution<'d>, _: &mut Calls) {}

    /// The head is of no use at this cost or above.
    fn ceiling(&mut self, _: &mut Solution<'d>) -> Result<f64> {
        Ok(f64::INFINITY)
    }

    /// Whether a task may be nested in itself this often.
    fn may_nest(&self, _depth: u32) -> bool {
        true
    }

    fn prospect(&self, _: ActionId, _args: Option<&[Value]>, _: &State) -> Prospect {
        Prospect::Open
    }

    fn outline(&self, _: OpenId) -> Option<Outline<'_, 'd>> {
        None
    }

    /// The call that a past step made.
    fn past_call(&self, _: PastId) -> Option<Call> {
        None
    }
}

/// The search for the first plan.
pub(crate) struct Plain;

impl Control<'_> for Plain {
    #[inline(always)]
    fn is_plain(&self) -> bool {
        true
    }
}

/// Controls combine: each is asked in turn.
impl<'d> Control<'d> for Vec<&mut dyn Control<'d>> {
    fn push_start(&mut self, solution: &mut Solution<'d>) -> bool {
        self.iter_mut().any(|control| control.push_start(solution))
    }

    fn review(&mut self, solution: &mut Solution<'d>) -> Result<Verdict> {
        let mut verdicts = self.iter_mut().map(|control| control.review(solution));
        verdicts.find(|verdict| !matches!(verdict, Ok(Verdict::Proceed))).unwrap_or(Ok(Verdict::Proceed))
    }

    fn prefer(&mut self, solution: &Solution<'d>, first: NodeId) -> Preference {
        self.iter_mut().map(|control| control.prefer(solution, first)).max().unwrap_or(Preference::Take)
    }

    fn reopen(
        &mut self,
        solution: &mut Solution<'d>,
        node: NodeId,
        cursor: Cursor,
    ) -> Result<Option<Refined>> {
        self.iter_mut().find_map(|control| control.reopen(solution, node, cursor).transpose()).transpose()
    }

    fn rank(&mut self, solution: &mut Solution<'d>, branch: BranchId) -> Result<Option<Rank>> {
        self.iter_mut().find_map(|control| control.rank(solution, branch).transpose()).transpose()
    }

    fn next_branch(&mut self, solution: &Solution<'d>, fork: ForkId) -> Option<BranchId> {
        self.iter_mut().find_map(|control| control.next_branch(solution, fork))
    }

    fn rewound(&mut self, solution: &mut Solution<'d>) {
        self.iter_mut().for_each(|control| control.rewound(solution));
    }

    fn failed(&mut self, solution: &mut Solution<'d>, alternative: Option<u32>) -> Result<()> {
        self.iter_mut().try_for_each(|control| control.failed(solution, alternative))
    }

    fn wants_failure(&mut self, solution: &Solution<'d>, refuted: &[Refuted]) -> Result<bool> {
        self.iter_mut().try_fold(false, |any, control| Ok(control.wants_failure(solution, refuted)? || any))
    }

    fn set_replaying(&mut self, is_replaying: bool) {
        self.iter_mut().for_each(|control| control.set_replaying(is_replaying));
    }

    fn fingerprint(&self, solution: &Solution<'d>) -> Fingerprint {
        self.iter()
            .fold(Fingerprint::EMPTY, |fingerprint, control| fingerprint.join(control.fingerprint(solution)))
    }

    fn next_calls(&mut self, solution: &Solution<'d>) -> Option<Vec<Call>> {
        self.iter_mut().find_map(|control| control.next_calls(solution))
    }

    fn bar(&mut self, solution: &Solution<'d>, calls: &mut Calls) {
        self.iter_mut().for_each(|control| control.bar(solution, calls));
    }

    fn ceiling(&mut self, solution: &mut Solution<'d>) -> Result<f64> {
        self.iter_mut().try_fold(f64::INFINITY, |least, control| Ok(control.ceiling(solution)?.min(least)))
    }

    fn may_nest(&self, depth: u32) -> bool {
        self.iter().all(|control| control.may_nest(depth))
    }

    fn prospect(&self, action: ActionId, args: Option<&[Value]>, state: &State) -> Prospect {
        self.iter().map(|control| control.prospect(action, args, state)).max().unwrap_or(Prospect::Open)
    }

    fn outline(&self, open: OpenId) -> Option<Outline<'_, 'd>> {
        self.iter().find_map(|control| control.outline(open))
    }

    fn past_call(&self, past: PastId) -> Option<Call> {
        self.iter().find_map(|control| control.past_call(past))
    }
}
