//! All that each branch has read and written on any path of a round, failed guards included.
//!
//! If every branch of a fork has been tried, and none has touched what another has written, then each does the same in
//! any order. So one order stands for all, and a proof over independent branches takes no longer than over a list.

use hashbrown::{HashMap, HashSet};

use super::frontier::Frontier;
use crate::eval::Access;
use crate::ids::ForkId;
use crate::state::{Cell, Fingerprint, State};

#[derive(Clone, Copy, Default, PartialEq)]
enum Users {
    #[default]
    None,
    One(Fingerprint),
    Many,
}

/// Forks are known by their contexts, since the transposition table lets one visit to a fork stand for another.
#[derive(Default)]
pub(crate) struct Footprints {
    users: HashMap<(Fingerprint, Cell), [Users; 3]>,
    entangled: HashSet<Fingerprint>,
    /// The forks that have come to their last branch since they were opened.
    pub(crate) explored: HashSet<ForkId>,
}

impl Footprints {
    pub(super) fn note(&mut self, frontier: &Frontier, accesses: &[(Cell, Access)], state: &State) {
        for branch in frontier.lineage(frontier.focus.branch) {
            let (fork, own) = (
                frontier.fork_of(branch).state.context,
                Users::One(frontier.branches[branch].state.identity),
            );
            state.meter.charge(1 + 2 * accesses.len());
            for &(cell, access) in if self.entangled.contains(&fork) { &[] } else { accesses } {
                let access =
                    if access == Access::Rekey && state.is_ordered(cell) { Access::Write } else { access };
                let users = self.users.entry((fork, cell)).or_default();
                if Access::ALL.into_iter().any(|other| {
                    access.conflicts_with(other) && ![Users::None, own].contains(&users[other as usize])
                }) {
                    self.entangled.insert(fork);
                }
                users[access as usize] =
                    if [Users::None, own].contains(&users[access as usize]) { own } else { Users::Many };
            }
        }
    }

    /// The present branch has read more than can be noted.
    pub(crate) fn entangle(&mut self, frontier: &Frontier) {
        self.entangled.extend(
            frontier.lineage(frontier.focus.branch).map(|branch| frontier.fork_of(branch).state.context),
        );
    }

    pub(crate) fn is_independent(&self, frontier: &Frontier, fork: ForkId) -> bool {
        let state = &frontier.forks[fork].state;
        state.mixing.is_none() && self.explored.contains(&fork) && !self.entangled.contains(&state.context)
    }
}
