//! Shares the effort out among the searches, and says when they have long stopped improving.
//!
//! Effort is counted in decomposition steps and never by the clock, so every run takes the same turns.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Searcher {
    Resources,
    Branches,
    Neighbours,
    /// Branch and bound, which also finds the first plan.
    Proof,
}

use Searcher::{Branches, Neighbours, Proof, Resources};

#[derive(Default)]
pub(super) struct Pacing {
    /// For each searcher: its effort, that effort when it last improved the plan, and whether it has nothing to do.
    used: [u64; 4],
    gained_at: [Option<u64>; 4],
    is_retired: [bool; 4],
    /// A searcher that could not begin is not asked again before the total is this.
    rests_until: [u64; 4],
    /// The one of the two models that has improved the plan last.
    leader: Option<Searcher>,
    /// The total at the last improvement, and whether the proof has had its last turn since.
    last_gain: u64,
    has_had_last_turn: bool,
    /// Of the best plan: its steps, and whether it has branches.
    size: Option<(u64, bool)>,
    /// The effort that it takes to make a plan from a blueprint.
    pub(super) making: u64,
    /// Another worker looks for the proof.
    pub(super) is_helper: bool,
}

impl Pacing {
    fn total(&self) -> u64 {
        self.used.iter().sum()
    }

    pub(super) fn charge(&mut self, searcher: Searcher, effort: u64) {
        self.used[searcher as usize] += effort;
    }

    pub(super) fn credit(&mut self, searcher: Searcher, steps: usize, has_branches: bool) {
        self.gained_at[searcher as usize] = Some(self.used[searcher as usize]);
        (self.last_gain, self.has_had_last_turn, self.size) =
            (self.total(), false, Some((steps as u64, has_branches)));
        self.leader =
            Some(searcher).filter(|searcher| matches!(searcher, Resources | Branches)).or(self.leader);
    }

    pub(super) fn retire(&mut self, searcher: Searcher) {
        self.is_retired[searcher as usize] = true;
    }

    pub(super) fn rest(&mut self, searcher: Searcher) {
        self.rests_until[searcher as usize] = 4 * self.total();
    }

    /// How long branch and bound goes on after the first plan. That is enough to prove most small problems.
    pub(super) fn head_start(&self) -> u64 {
        if self.is_helper { 0 } else { self.shortest_proof() }
    }

    fn shortest_proof(&self) -> u64 {
        if matches!(self.size, Some((_, true))) { 4_000 } else { 20_000 }
    }

    fn weight(&self, searcher: Searcher) -> u64 {
        let is_gaining =
            self.gained_at[searcher as usize].is_some_and(|at| 4 * at >= self.used[searcher as usize]);
        match (searcher, self.size) {
            _ if self.is_retired[searcher as usize] || self.total() < self.rests_until[searcher as usize] => {
                0
            }
            (Proof | Branches, None) => 64,
            (_, None) => 0,
            (Proof, _) if self.is_helper => 1,
            // With branches, a proof is in reach only for a small problem.
            (Proof, Some((steps, true))) => (64 * 40_u64.pow(3) / steps.clamp(40, 160).pow(3)).max(1),
            (Proof, _) => 32,
            _ if self.leader.is_none_or(|leader| leader == searcher) => 64,
            (Neighbours, _) => {
                if is_gaining {
                    8
                } else {
                    1
                }
            }
            _ => {
                if is_gaining {
                    32
                } else {
                    2
                }
            }
        }
    }

    /// The proof starts afresh at each turn, so its turns grow fast.
    fn allowance(&self, searcher: Searcher) -> u64 {
        let steps = self.size.map_or(0, |(steps, _)| steps);
        match searcher {
            Proof if self.size.is_none() => (3 * self.used[Proof as usize]).max(self.shortest_proof()),
            Proof => self.used[Proof as usize].max(self.shortest_proof()),
            _ => (self.used[searcher as usize] / 8).min(200_000).max(2_000 + 32 * steps).max(8 * self.making),
        }
    }

    /// Whose turn it is, and for how long. None if the search is over; but with `goes_on`, it never is.
    pub(super) fn next(&mut self, goes_on: bool) -> Option<(Searcher, u64)> {
        if let Some((steps, has_branches)) = self.size.filter(|_| !goes_on)
            && self.total() > (4 * self.last_gain).max((1_500 * steps.min(256).pow(2)).max(20_000))
        {
            let last_turn = if !has_branches {
                30_000_000
            } else if steps <= 64 {
                400_000
            } else {
                0
            };
            let is_due = !std::mem::replace(&mut self.has_had_last_turn, true) && !self.is_helper;
            return (is_due && last_turn > 0).then_some((Proof, last_turn));
        }
        let open = [Resources, Branches, Neighbours, Proof]
            .into_iter()
            .filter(|searcher| self.weight(*searcher) > 0);
        let next = open.min_by_key(|searcher| {
            (self.used[*searcher as usize] + self.allowance(*searcher)) * 64 / self.weight(*searcher)
        })?;
        Some((next, self.allowance(next)))
    }

    /// Whether the proof is all that is left, so that there is no point in interrupting it.
    pub(super) fn has_only_proof(&self) -> bool {
        [Resources, Branches, Neighbours].into_iter().all(|searcher| self.weight(searcher) == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_searcher_that_improves_gets_most_and_the_search_ends_when_none_does() {
        let mut pacing = Pacing::default();
        pacing.credit(Resources, 100, true);
        while let Some((searcher, allowance)) = pacing.next(false) {
            pacing.charge(searcher, allowance);
        }
        assert!(pacing.used[Resources as usize] > 10 * pacing.used[Proof as usize]);
        assert!(pacing.used.iter().all(|used| *used > 0) && pacing.total() < 20_000_000);
    }
}
