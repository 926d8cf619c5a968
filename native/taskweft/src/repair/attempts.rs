//! What a repair does with each half-done task on the present path, and what that means for the calls under it.
//!
//! A task that takes another way is planned in the present state less the effects of its own steps. Those steps are
//! its *credits*: its new way must begin with the same calls, which count as done and put their effects back. From a
//! fork on, the state is the present one and each branch may begin with any credits that are left.
//!
//! An edit of the domain may put new steps among the finished ones. Such a task is planned in the present state, and
//! its credits are *loose*: they count wherever their calls come, and need not all come.
//!
//! A runner may also switch to a way that shares only a *prefix* with the old one. That is planned in the present state,
//! as it would be with the task's running steps aborted. Its first calls count for as long as they are the old ones.

use hashbrown::{HashMap, HashSet};

use super::history::History;
use super::ways::Switch;
use crate::error::{Result, unless_faulty};
use crate::ids::{BranchId, EntryId, Id, NodeId, PastId};
use crate::model::Calls;
use crate::solution::{Entry, Solution, Work};
use crate::state::Fingerprint;

pub(super) struct Attempt {
    pub(super) entry: EntryId,
    /// The half-done task, from which all its nodes come.
    pub(super) node: NodeId,
    /// The calls of abandoned steps, and whether they may be made again.
    pub(super) abandoned: Calls,
    pub(super) may_repeat: bool,
    /// It abandons steps that counted until now.
    pub(super) gives_up: bool,
    pub(super) crediting: Crediting,
    /// The one alternative that it may take, and whether it is tried before the way that the task has.
    pub(super) switch: Option<Switch>,
    /// In the order in which they ran, each with the identity of its call.
    pub(super) credits: Vec<(Fingerprint, PastId)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Crediting {
    All,
    Loose,
    Prefix,
}

struct Live {
    attempt: Attempt,
    outer: Option<usize>,
    /// The credits that are left, last first, by their calls.
    unused: HashMap<Fingerprint, Vec<PastId>>,
    left: usize,
}

enum Change {
    Used(usize, Fingerprint, PastId),
    Moved(usize, Option<BranchId>),
    Reverted(Option<(usize, u32)>),
}

#[derive(Default)]
pub(super) struct Attempts {
    all: Vec<Live>,
    by_nodes: HashMap<NodeId, usize>,
    /// The innermost attempt that each node is part of, worked out as needed.
    of_nodes: Vec<Option<usize>>,
    /// The attempt whose steps are undone on the state, and the trail's mark at the present state.
    reverted: Option<(usize, u32)>,
    /// The branches in which an attempt has made a new step, and so can use no further credit.
    moved_on: HashSet<(usize, Option<BranchId>)>,
    trail: Vec<(EntryId, Change)>,
    fingerprint: Fingerprint,
}

impl Attempts {
    pub(super) fn all(&self) -> impl Iterator<Item = &Attempt> {
        self.all.iter().map(|live| &live.attempt)
    }

    pub(super) fn fingerprint(&self) -> Fingerprint {
        self.fingerprint.with(self.reverted.is_some().into(), self.moved_on.len() as u64)
    }

    pub(super) fn begin(
        &mut self,
        solution: &mut Solution,
        history: &History,
        attempt: Attempt,
    ) -> Result<()> {
        let (outer, number) = (self.of(solution, attempt.node), self.all.len());
        self.by_nodes.insert(attempt.node, number);
        let undone = if attempt.crediting == Crediting::All { &attempt.credits[..] } else { &[] };
        if attempt.crediting == Crediting::Prefix {
            history.unexpect(attempt.credits.iter().map(|credit| credit.1), &mut solution.world.state)?;
        }
        if !undone.is_empty() {
            self.trail.push((
                attempt.entry,
                Change::Reverted(self.reverted.replace((number, solution.world.state.mark()))),
            ));
        }
        let mut unused = HashMap::<_, Vec<_>>::new();
        attempt.credits.iter().rev().for_each(|(call, step)| unused.entry(*call).or_default().push(*step));
        for (_, step) in undone.iter().rev() {
            // News may have replaced what the step wrote into.
            unless_faulty(solution.world.state.patch(&history.steps[*step].effects.reversal))?;
        }
        self.all.push(Live { outer, unused, left: attempt.credits.len(), attempt });
        Ok(())
    }

    fn of(&mut self, solution: &Solution, node: NodeId) -> Option<usize> {
        while !self.all.is_empty() && self.of_nodes.len() <= node.index() {
            let parent = solution.tasks.nodes[NodeId::new(self.of_nodes.len())].parent;
            self.of_nodes
                .push(parent.and_then(|parent| {
                    self.by_nodes.get(&parent).copied().or(self.of_nodes[parent.index()])
                }));
        }
        self.of_nodes.get(node.index()).copied().flatten()
    }

    /// The attempts that a node is part of, innermost first.
    pub(super) fn around(&mut self, solution: &Solution, node: NodeId) -> impl Iterator<Item = &Attempt> {
        let first = self.of(solution, node);
        std::iter::successors(first, |inner| self.all[*inner].outer).map(|number| &self.all[number].attempt)
    }

    /// The attempt that a node is part of, if that has credits left.
    pub(super) fn crediting(&mut self, solution: &Solution, node: NodeId) -> Option<usize> {
        self.of(solution, node).filter(|number| self.all[*number].left > 0)
    }

    /// Whether a call at this node could still count as a past step.
    pub(super) fn may_count(&mut self, solution: &Solution, node: NodeId) -> bool {
        self.crediting(solution, node).is_some_and(|number| !self.has_moved_on(solution, number))
    }

    /// The switch that a task is the subject of.
    pub(super) fn switch_at(&self, solution: &Solution, task: NodeId) -> Option<Switch> {
        self.all[*self.by_nodes.get(&solution.tasks.nodes[task].parent?)?].attempt.switch
    }

    /// While an attempt's steps are undone, the one that must come next.
    pub(super) fn next_credit(&self) -> Option<(Fingerprint, PastId)> {
        let live = &self.all[self.reverted?.0];
        live.attempt.credits.get(live.attempt.credits.len() - live.left).copied()
    }

    /// Counts a call as a past step, if it can be one. If not, its branch has moved on.
    pub(super) fn credit(
        &mut self,
        solution: &mut Solution,
        history: &History,
        number: usize,
        call: Fingerprint,
    ) -> Result<Option<PastId>> {
        let (entry, frontier) = (solution.log.next_id(), &solution.tasks.frontier);
        let is_in_turn = match self.all[number].attempt.crediting {
            Crediting::Loose => true,
            _ if self.has_moved_on(solution, number) => false,
            Crediting::All => self.next_credit().is_none_or(|(next, _)| next == call),
            Crediting::Prefix => self.goes_on_with(solution, number, call),
        };
        let Some(step) = self.all[number].unused.get_mut(&call).filter(|_| is_in_turn).and_then(Vec::pop)
        else {
            frontier
                .lineage(frontier.focus.branch)
                .map(Some)
                .chain([None])
                .for_each(|branch| self.move_on(entry, number, branch));
            return Ok(None);
        };
        self.all[number].left -= 1;
        self.fingerprint.toggle(Fingerprint::EMPTY.with(0, step.index() as u64));
        self.trail.push((entry, Change::Used(number, call, step)));
        if self.all[number].attempt.crediting == Crediting::Prefix {
            unless_faulty(solution.world.state.patch(history.expected_of(step)[0]))?;
        } else if self.all[number].left == 0 {
            self.restore(solution);
        } else if self.reverted.is_some() {
            unless_faulty(solution.world.state.patch(&history.steps[step].effects.writes))?;
        }
        Ok(Some(step))
    }

    /// Whether a call is the next of a prefix. Old steps may be passed over where they ran side by side, or where a task
    /// now has nothing to do: `go` needs no walk once it has arrived.
    fn goes_on_with(&self, solution: &Solution, number: usize, call: Fingerprint) -> bool {
        let Attempt { credits, switch, entry, .. } = &self.all[number].attempt;
        let used =
            self.trail.iter().rev().take_while(|change| change.0 >= *entry).find_map(|(at, change)| {
                match change {
                    Change::Used(own, _, step) if *own == number => Some((*at, *step)),
                    _ => None,
                }
            });
        let next = credits.partition_point(|credit| Some(credit.1) <= used.map(|used| used.1));
        let is_idle = |entry: &Entry| {
            let node = &solution.tasks.nodes[entry.node];
            let parts = solution.tasks.list(entry.next).take_while(|part| Some(*part) != node.next);
            matches!(node.work, Work::Method(_) | Work::Form(_)) && { parts }
                .all(|part| solution.tasks.nodes[part].work.is_marker())
        };
        credits.get(next).is_some_and(|credit| credit.0 == call)
            || switch.is_some_and(|switch| switch.had_fork)
            || (*solution.log)[used.map_or(*entry, |used| used.0).index()..].iter().any(is_idle)
    }

    /// The credits that an attempt has left at its end and that stay in its history, in the order in which they ran.
    /// None unless it may have any left.
    pub(super) fn spare(&self, number: usize) -> Option<Vec<PastId>> {
        let live = &self.all[number];
        let mut steps: Vec<_> = match live.attempt.crediting {
            Crediting::All => return None,
            Crediting::Loose => live.unused.values().flatten().copied().collect(),
            Crediting::Prefix => Vec::new(),
        };
        steps.sort_unstable();
        Some(steps)
    }

    /// Whether a task has left a finished step behind by switching to another way.
    pub(super) fn has_left(&self, step: PastId) -> bool {
        self.all.iter().filter(|live| live.attempt.crediting == Crediting::Prefix).any(|live| {
            let credits = &live.attempt.credits;
            let call = credits.binary_search_by_key(&step, |credit| credit.1).map(|at| credits[at].0);
            let unused = call.ok().and_then(|call| live.unused.get(&call));
            unused.is_some_and(|steps| steps.binary_search_by(|other| step.cmp(other)).is_ok())
        })
    }

    fn has_moved_on(&self, solution: &Solution, number: usize) -> bool {
        let frontier = &solution.tasks.frontier;
        let awaited =
            frontier.lineage(frontier.focus.branch).flat_map(|branch| frontier.predecessors(branch));
        awaited
            .map(Some)
            .chain([frontier.focus.branch])
            .any(|branch| self.moved_on.contains(&(number, branch)))
    }

    fn move_on(&mut self, entry: EntryId, number: usize, branch: Option<BranchId>) {
        if self.moved_on.insert((number, branch)) {
            self.trail.push((entry, Change::Moved(number, branch)));
        }
    }

    /// The branches of a fork have moved on if the list that it is in has.
    pub(super) fn fork(
        &mut self,
        solution: &Solution,
        node: NodeId,
        branches: impl Iterator<Item = BranchId>,
    ) {
        if let Some(number) =
            self.crediting(solution, node).filter(|number| self.has_moved_on(solution, *number))
        {
            branches.for_each(|branch| self.move_on(solution.log.next_id(), number, Some(branch)));
        }
    }

    /// Goes back to the present state.
    pub(super) fn restore(&mut self, solution: &mut Solution) {
        if let Some((_, mark)) = self.reverted {
            solution.world.state.revert_to(mark);
            self.trail.push((solution.log.next_id(), Change::Reverted(self.reverted.take())));
        }
    }

    pub(super) fn rewind(&mut self, solution: &Solution) {
        let entry = solution.log.next_id();
        while let Some((_, change)) = self.trail.pop_if(|last| last.0 >= entry) {
            match change {
                Change::Used(number, call, step) => {
                    self.all[number].unused.entry(call).or_default().push(step);
                    self.all[number].left += 1;
                    self.fingerprint.toggle(Fingerprint::EMPTY.with(0, step.index() as u64));
                }
                Change::Moved(number, branch) => _ = self.moved_on.remove(&(number, branch)),
                Change::Reverted(reverted) => self.reverted = reverted,
            }
        }
        while let Some(live) = self.all.pop_if(|last| last.attempt.entry >= entry) {
            self.by_nodes.remove(&live.attempt.node);
        }
        self.of_nodes.truncate(solution.tasks.nodes.len());
    }
}
