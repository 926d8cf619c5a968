//! A repair first allows no finished step to be set aside, then tasks to begin again, and last calls to be repeated.
//!
//! Where the search may restart, a lesser leeway may take for ever to rule out. So each gets a number of
//! decomposition steps, which grows every time that they have all had theirs.

use crate::search::Machine;
use crate::solution::Leeway;

const LEEWAYS: [Leeway; 3] = [Leeway::Continue, Leeway::Retry, Leeway::Repeat];

pub(super) struct Tiers {
    /// Those that have not been ruled out, and the one that is being tried.
    left: std::ops::RangeInclusive<usize>,
    present: usize,
    patience: u64,
    until: u64,
}

impl Tiers {
    /// `size` is that of the old plan's log.
    pub(super) fn new(most: Leeway, size: usize, machine: &Machine) -> Self {
        let patience = 300_000 + 64 * size as u64;
        Self { left: 0..=most as usize, present: 0, patience, until: machine.decompositions + patience }
    }

    /// The count of decompositions at which the present leeway has had its turn.
    pub(super) fn until(&self) -> u64 {
        if self.left.start() == self.left.end() { u64::MAX } else { self.until }
    }

    /// The leeway to start again with, unless the search is to go on.
    pub(super) fn stalled(&mut self, machine: &Machine) -> Option<Leeway> {
        if !machine.rounds.may_restart() {
            self.until += self.patience;
            return None;
        } else if self.present == *self.left.end() {
            self.patience = self.patience.saturating_mul(4);
            return Some(self.turn_to(*self.left.start(), machine));
        }
        Some(self.turn_to(self.present + 1, machine))
    }

    /// The next leeway, if there is one. Each allows all that those before it do.
    pub(super) fn exhausted(&mut self, machine: &Machine) -> Option<Leeway> {
        (self.present < *self.left.end()).then(|| {
            self.left = self.present + 1..=*self.left.end();
            self.turn_to(self.present + 1, machine)
        })
    }

    fn turn_to(&mut self, tier: usize, machine: &Machine) -> Leeway {
        (self.present, self.until) = (tier, machine.decompositions.saturating_add(self.patience));
        LEEWAYS[tier]
    }
}
