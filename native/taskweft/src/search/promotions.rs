//! Squeaky wheel ordering: the branches that could not go on in one round are tried first in the next.

use std::hash::{BuildHasher, Hash};

use hashbrown::{HashMap, HashSet};

use crate::ids::ForkId;
use crate::solution::{Frontier, Rank};
use crate::state::Fingerprint;

/// Below every written rank, by more than any deadline.
const URGENT: Rank = -(1 << 60);

#[derive(Default)]
pub(super) struct Promotions {
    ranks: HashMap<Fingerprint, Rank>,
    /// The earliest deadline of a step that has failed in each branch.
    deadlines: HashMap<Fingerprint, i64>,
}

impl Promotions {
    /// Moves up the ready branches of a fork, with those that they wait for or are in.
    pub(super) fn promote(&mut self, frontier: &Frontier, fork: ForkId, round: u32) {
        let mut pending: Vec<_> = frontier.ready(fork).chain(frontier.forks[fork].state.parent).collect();
        let mut seen = HashSet::new();
        while let Some(branch) = pending.pop() {
            if seen.insert(branch) {
                // The earliest deadline goes first. If that does not help, the branch goes before all others, and
                // those that are blamed together must not keep coming in one order.
                let (identity, jitter) =
                    (frontier.branches[branch].state.identity, dice((round, seen.len())) as u16);
                let by_deadline =
                    self.deadlines.get(&identity).filter(|_| !self.ranks.contains_key(&identity));
                let rank =
                    URGENT + by_deadline.copied().unwrap_or(-(Rank::from(round) << 16) - Rank::from(jitter));
                self.ranks.insert(identity, rank);
                pending.extend(frontier.predecessors(branch).chain(frontier.fork_of(branch).state.parent));
            }
        }
    }

    pub(super) fn rank_of(&self, branch: Fingerprint) -> Option<Rank> {
        self.ranks.get(&branch).copied()
    }

    /// A step with this deadline has failed in the present branch.
    pub(super) fn note_deadline(&mut self, frontier: &Frontier, deadline: i64) {
        for branch in frontier.lineage(frontier.focus.branch) {
            let known = self.deadlines.entry(frontier.branches[branch].state.identity).or_insert(deadline);
            *known = deadline.min(*known);
        }
    }
}

/// A random number that is the same in every run.
pub(super) fn dice(seed: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(seed)
}
