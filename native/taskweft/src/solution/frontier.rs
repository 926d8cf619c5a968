//! The branches of every `parallel`, and how far each has come.
//!
//! A branch is *ready* from when those that it waits for have ended until it ends itself. The *leaves* are the ready
//! branches that could go on next. Every change goes on a trail, so that backtracking can undo it.

use std::collections::BTreeSet;

use crate::eval::Access;
use crate::ids::{BranchId, EntryId, ForkId, Id, NodeId, Table};
use crate::schedule::Position;
use crate::state::{Cell, Fingerprint};

/// Branches of lower rank are tried first.
pub(crate) type Rank = i64;

/// The rank of a branch that has nothing left to plan. When it is passed makes no difference.
pub(crate) const SETTLED: Rank = Rank::MIN;

pub(crate) struct Fork {
    pub(crate) node: NodeId,
    pub(crate) join: NodeId,
    pub(crate) interleave: bool,
    branches: std::ops::Range<usize>,
    /// Sorted pairs: each branch with one that waits for it, and each with one that it waits for.
    pub(crate) successors: Vec<(BranchId, BranchId)>,
    predecessors: Vec<(BranchId, BranchId)>,
    pub(crate) state: ForkState,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct ForkState {
    /// The branch that it is in.
    pub(crate) parent: Option<BranchId>,
    /// The outermost fork, from this one out, whose branches may mix.
    pub(crate) mixing: Option<ForkId>,
    /// Its branches run whole, so the `running` one has the fork to itself.
    pub(crate) is_whole: bool,
    /// Only the written order is to be tried.
    pub(crate) is_fixed: bool,
    /// A key that is the same for it on every path of the search.
    pub(crate) context: Fingerprint,
    pub(crate) running: Option<BranchId>,
    pub(crate) last_ended: Option<BranchId>,
    pub(crate) left: usize,
    pub(crate) start: Option<Position>,
}

pub(crate) struct Branch {
    pub(crate) fork: ForkId,
    pub(crate) first: NodeId,
    pub(crate) written_rank: Rank,
    pub(crate) state: BranchState,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct BranchState {
    pub(crate) rank: Rank,
    pub(crate) is_ready: bool,
    /// The branches that have yet to end before it starts.
    pub(crate) waits: usize,
    /// The turn at which it began, and the branch that had ended last.
    pub(crate) entered: Option<EntryId>,
    pub(crate) previous: Option<BranchId>,
    /// Where it goes on: at a task and a position, or else inside a fork of its own.
    pub(crate) head: Option<NodeId>,
    pub(crate) position: Option<Position>,
    pub(crate) inner: Option<ForkId>,
    /// A key that is the same for it on every path of the search.
    pub(crate) identity: Fingerprint,
    /// Of what it has left to do, while it waits for its turn.
    pub(crate) fingerprint: Fingerprint,
}

/// Where branches mix, each turn is taken either to make a step or to get past a task that has none.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Phase {
    /// The branch goes on to its end.
    #[default]
    Whole,
    OwesStep,
    OwesPause,
    /// Another turn comes before the next task.
    Due,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Focus {
    /// The branch that the head is in, and the last that it was in.
    pub(crate) branch: Option<BranchId>,
    pub(crate) last: Option<BranchId>,
    pub(crate) phase: Phase,
}

/// A read or a write of the state by a branch.
#[derive(Clone, Copy)]
pub(crate) struct Touch {
    pub(crate) cell: Cell,
    pub(crate) access: Access,
    pub(crate) branch: BranchId,
    pub(crate) entry: EntryId,
}

enum Change {
    Fork(ForkId, ForkState),
    Branch(BranchId, BranchState),
    Focus(Focus),
}

#[derive(Default)]
pub(crate) struct Frontier {
    pub(crate) forks: Table<ForkId, Fork>,
    pub(crate) branches: Table<BranchId, Branch>,
    pub(crate) focus: Focus,
    /// Some fork so far, on any path, has had `interleave`.
    pub(crate) has_interleaved: bool,
    pub(crate) touches: Vec<Touch>,
    /// Of all branches that wait for their turn.
    pub(crate) fingerprint: Fingerprint,
    ready: BTreeSet<(ForkId, Rank, BranchId)>,
    trail: Vec<(EntryId, Change)>,
}

impl Fork {
    pub(crate) fn branches(&self) -> impl DoubleEndedIterator<Item = BranchId> + ExactSizeIterator + use<> {
        self.branches.clone().map(BranchId::new)
    }

    /// The place of a branch among those of its fork.
    pub(crate) fn number_of(&self, branch: BranchId) -> usize {
        branch.index() - self.branches.start
    }
}

fn partners(pairs: &[(BranchId, BranchId)], branch: BranchId) -> impl Iterator<Item = BranchId> {
    pairs[pairs.partition_point(|pair| pair.0 < branch)..]
        .iter()
        .take_while(move |pair| pair.0 == branch)
        .map(|pair| pair.1)
}

impl Frontier {
    pub(super) fn add_fork(
        &mut self,
        (node, join): (NodeId, NodeId),
        heads: &[(NodeId, Rank)],
        order: &[(usize, usize)],
        interleave: bool,
    ) -> ForkId {
        let (fork, first) = (self.forks.next_id(), self.branches.len());
        for &(first, written_rank) in heads {
            self.branches.push(Branch { fork, first, written_rank, state: BranchState::default() });
        }
        self.has_interleaved |= interleave;
        let id = |number: usize| BranchId::new(first + number);
        let sorted = |mut pairs: Vec<_>| {
            pairs.sort_unstable();
            pairs.dedup();
            pairs
        };
        let successors = sorted(order.iter().map(|&(before, after)| (id(before), id(after))).collect());
        let predecessors = sorted(successors.iter().map(|&(before, after)| (after, before)).collect());
        let (branches, state) = (first..self.branches.len(), ForkState::default());
        self.forks.push(Fork { node, join, interleave, branches, successors, predecessors, state })
    }

    pub(crate) fn successors(&self, branch: BranchId) -> impl Iterator<Item = BranchId> {
        partners(&self.fork_of(branch).successors, branch)
    }

    pub(crate) fn predecessors(&self, branch: BranchId) -> impl Iterator<Item = BranchId> {
        partners(&self.fork_of(branch).predecessors, branch)
    }

    pub(crate) fn fork_of(&self, branch: BranchId) -> &Fork {
        &self.forks[self.branches[branch].fork]
    }

    /// The branch and those that it is in, innermost first.
    pub(crate) fn lineage(&self, branch: Option<BranchId>) -> impl Iterator<Item = BranchId> {
        std::iter::successors(branch, |branch| self.fork_of(*branch).state.parent)
    }

    /// The ready branches of a fork, by rank.
    pub(crate) fn ready(&self, fork: ForkId) -> impl Iterator<Item = BranchId> {
        self.ready_from(fork, SETTLED, BranchId::new(0))
    }

    fn ready_from(&self, fork: ForkId, rank: Rank, branch: BranchId) -> impl Iterator<Item = BranchId> {
        self.ready.range((fork, rank, branch)..).take_while(move |key| key.0 == fork).map(|key| key.2)
    }

    pub(crate) fn first_leaf(&self, fork: ForkId) -> Option<BranchId> {
        self.leaf_under(self.forks[fork].state.running.or_else(|| self.ready(fork).next())?)
    }

    fn leaf_under(&self, mut branch: BranchId) -> Option<BranchId> {
        while let Some(inner) = self.branches[branch].state.inner {
            branch = self.forks[inner].state.running.or_else(|| self.ready(inner).next())?;
        }
        Some(branch)
    }

    /// The leaf after a branch, under `root`. After the last leaf comes the first again.
    pub(crate) fn next_leaf(&self, branch: BranchId, root: ForkId) -> Option<BranchId> {
        for branch in self.lineage(Some(branch)) {
            let Branch { fork, state, .. } = &self.branches[branch];
            let next = self.ready_from(*fork, state.rank, branch).find(|next| *next != branch);
            match next.filter(|_| self.forks[*fork].state.running.is_none()) {
                Some(next) => return self.leaf_under(next),
                None if *fork == root => break,
                None => {}
            }
        }
        self.first_leaf(root)
    }

    pub(crate) fn change_fork(&mut self, entry: EntryId, fork: ForkId, change: impl FnOnce(&mut ForkState)) {
        self.trail.push((entry, Change::Fork(fork, self.forks[fork].state)));
        change(&mut self.forks[fork].state);
    }

    pub(crate) fn change_branch(
        &mut self,
        entry: EntryId,
        branch: BranchId,
        change: impl FnOnce(&mut BranchState),
    ) {
        let mut state = self.branches[branch].state;
        self.trail.push((entry, Change::Branch(branch, state)));
        change(&mut state);
        self.replace(branch, state);
    }

    pub(crate) fn change_focus(&mut self, entry: EntryId, change: impl FnOnce(&mut Focus)) {
        self.trail.push((entry, Change::Focus(self.focus)));
        change(&mut self.focus);
    }

    fn replace(&mut self, id: BranchId, new: BranchState) {
        let branch = &mut self.branches[id];
        let old = std::mem::replace(&mut branch.state, new);
        self.fingerprint.toggle(old.fingerprint);
        self.fingerprint.toggle(new.fingerprint);
        match (old.is_ready, new.is_ready) {
            (true, false) => _ = self.ready.remove(&(branch.fork, old.rank, id)),
            (false, true) => _ = self.ready.insert((branch.fork, new.rank, id)),
            _ => debug_assert!(!new.is_ready || old.rank == new.rank, "a ready branch keeps its rank"),
        }
    }

    /// Undoes the changes from `entry` on, and drops the forks from the node `first_new` on.
    pub(super) fn rewind(&mut self, entry: EntryId, first_new: NodeId) {
        while let Some((_, change)) = self.trail.pop_if(|last| last.0 >= entry) {
            match change {
                Change::Fork(fork, state) => self.forks[fork].state = state,
                Change::Branch(branch, state) => self.replace(branch, state),
                Change::Focus(focus) => self.focus = focus,
            }
        }
        while self.touches.pop_if(|last| last.entry >= entry).is_some() {}
        while let Some(fork) = self.forks.items_mut().pop_if(|last| last.join >= first_new) {
            self.branches.truncate(fork.branches.start);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaves_come_by_rank_and_go_round_and_a_running_branch_hides_the_others() {
        let (mut frontier, node, entry) = (Frontier::default(), NodeId::new(0), EntryId::new(0));
        let fork = frontier.add_fork((node, node), &[(node, 0); 3], &[], false);
        let [a, b, c] = [0, 1, 2].map(BranchId::new);
        for (branch, rank) in [(a, 5), (b, 1), (c, 3)] {
            frontier.change_branch(entry, branch, |state| (state.rank, state.is_ready) = (rank, true));
        }
        let leaves = std::iter::successors(frontier.first_leaf(fork), |leaf| frontier.next_leaf(*leaf, fork));
        assert_eq!(Vec::from_iter(leaves.take(4)), [b, c, a, b]);
        frontier.change_fork(EntryId::new(1), fork, |state| state.running = Some(c));
        assert_eq!(frontier.next_leaf(c, fork), Some(c));
        frontier.rewind(EntryId::new(1), NodeId::new(1));
        assert_eq!(frontier.next_leaf(c, fork), Some(a));
    }
}
