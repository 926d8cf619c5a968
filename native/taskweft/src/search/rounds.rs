//! Restarts. A search is a series of rounds, each of which looks among some of the plans for a limited time.
//!
//! The first round tries the written order. Without `parallel` or HDDL, it starts again only to allow a deeper
//! recursion, or to keep track of the calendar. If it stalls, greedy
//! rounds try the branches that failed first ("squeaky wheel"), and then a whole round tries every order. HDDL gives
//! methods no priority, so its rounds also put some ways off at random. Patience grows without bound, and only a
//! round that has left nothing out proves that there is no plan. It is counted in backtracks and never by the clock,
//! so every run gives the same plan.

use super::promotions::{Promotions, dice};

use crate::ids::ForkId;
use crate::schedule::Sharing;
use crate::solution::{Frontier, Mode, Order, Rank};
use crate::state::Fingerprint;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Written,
    /// Any order of the branches, with resources taken in that order.
    Greedy,
    /// Any order of the branches, and of the steps on each resource.
    Whole,
}

/// A chance in 256 that a way is put off, and whether the round is hasty: a recursive task that has failed in a state
/// is not tried there again, whatever follows it. That may miss plans.
type Style = (u8, bool);

/// Authors tend to declare the likely way first, so now and then that order gets a long round.
const DECLARED: Style = (0, false);
const STYLES: [Style; 10] = [
    (0, true),
    (255, false),
    (128, true),
    (8, false),
    (224, true),
    (48, false),
    (128, false),
    (1, true),
    (248, false),
    DECLARED,
];

const GUIDED_NESTING: u32 = 4;

pub(crate) struct Rounds {
    is_unranked: bool,
    /// The mode of the only round, where a control gives the order of the branches.
    guided: Option<Mode>,
    kind: Kind,
    style: Style,
    /// For each kind: how many rounds it has had, whether it has been exhausted, and how deeply a task may be nested
    /// in itself.
    counts: [u32; 3],
    is_spent: [bool; 3],
    nesting: [u32; 3],
    backtracks: u64,
    patience: u64,
    /// Of the failures in this round: the furthest, and what that was when patience last ran out.
    pub(crate) furthest: (usize, usize),
    reached: (usize, usize),
    /// Some tasks can be taken in more than one order.
    has_orders: bool,
    /// The ranks of the branches that have been blamed, and whether this round has blamed any.
    promoted: Option<Box<Promotions>>,
    has_blamed: bool,
}

impl Rounds {
    #[inline]
    pub(super) fn new(is_unranked: bool) -> Self {
        Self {
            is_unranked,
            guided: None,
            kind: Kind::Written,
            style: DECLARED,
            counts: [0; 3],
            is_spent: [false; 3],
            nesting: [0; 3],
            backtracks: 0,
            patience: if is_unranked { 40_000 } else { 10_000 },
            furthest: (0, 0),
            reached: (0, 0),
            has_orders: false,
            promoted: None,
            has_blamed: false,
        }
    }

    /// One round, for a control that says which way to go. Its end proves nothing.
    pub(crate) fn guided(mode: Mode) -> Self {
        Self { guided: Some(mode), patience: u64::MAX, nesting: [GUIDED_NESTING; 3], ..Self::new(false) }
    }

    /// One round, for a control that allows just one decomposition, however deep.
    pub(crate) fn following() -> Self {
        Self { nesting: [u32::MAX; 3], ..Self::guided(Mode::default()) }
    }

    /// Only whole rounds. With a good plan in hand, the others could add nothing to a proof.
    pub(crate) fn whole() -> Self {
        Self { kind: Kind::Whole, is_spent: [true, true, false], patience: u64::MAX, ..Self::new(false) }
    }

    pub(super) fn is_guided(&self) -> bool {
        self.guided.is_some()
    }

    pub(super) fn mode(&self, follows_steps: bool, shares_in_order: bool) -> Mode {
        if let Some(mode) = self.guided {
            return mode;
        }
        let order = match self.kind {
            Kind::Written => Order::Written,
            _ if follows_steps => Order::Mixed,
            _ => Order::Free,
        };
        Mode {
            order,
            sharing: if self.kind == Kind::Whole && !shares_in_order {
                Sharing::Deferred
            } else {
                Sharing::FirstCome
            },
        }
    }

    pub(super) fn begin(&mut self) {
        self.furthest = (0, 0);
    }

    #[inline(always)]
    pub(super) fn nesting(&self) -> u32 {
        self.nesting[self.kind as usize]
    }

    #[inline(always)]
    pub(super) fn is_hasty(&self) -> bool {
        self.style.1
    }

    #[inline(always)]
    pub(super) fn shuffles(&self) -> bool {
        self.style.0 > 0
    }

    pub(super) fn puts_off(&self, decompositions: u64) -> bool {
        (dice(decompositions) as u8) < self.style.0
    }

    pub(super) fn looks_ahead(&self) -> bool {
        self.kind != Kind::Written
    }

    #[inline(always)]
    pub(super) fn meet_choice_of_order(&mut self, is_choice: bool) {
        self.has_orders |= is_choice;
    }

    /// Whether the search may have many rounds, and so take long over a proof that is not worth waiting for.
    pub(crate) fn may_restart(&self) -> bool {
        self.has_orders || self.is_unranked
    }

    pub(crate) fn has_orders(&self) -> bool {
        self.has_orders
    }

    #[inline(always)]
    pub(super) fn note_failure(&mut self, progress: (usize, usize)) {
        self.furthest = self.furthest.max(progress);
    }

    pub(super) fn renew_patience(&mut self) {
        self.backtracks = 0;
    }

    /// Counts a backtrack. If the round has had enough of them, moves on to the next and says so.
    #[inline(always)]
    pub(super) fn has_stalled(&mut self) -> bool {
        self.backtracks += 1;
        self.backtracks > self.patience && self.lose_patience()
    }

    #[cold]
    fn lose_patience(&mut self) -> bool {
        // In HDDL, a search that only makes more steps is most often lost in a recursion.
        let has_advanced =
            if self.is_unranked { self.furthest.0 > self.reached.0 } else { self.furthest > self.reached };
        (self.reached, self.patience) = (self.furthest, 2 * self.backtracks);
        let has_stalled = !has_advanced && self.may_restart();
        if has_stalled {
            self.move_on();
        }
        has_stalled
    }

    /// Every choice of the round has failed. Says whether another round might find a plan: one that nests tasks more
    /// deeply, tries other orders, or shares resources in other ways.
    pub(super) fn exhausted(&mut self, may_nest: bool, may_share: bool) -> bool {
        if self.is_guided() {
            return false;
        } else if may_nest && !self.is_hasty() {
            self.nesting[self.kind as usize] += 1;
            return true;
        }
        let has_left_out =
            self.has_orders && (self.kind == Kind::Written || (self.kind == Kind::Greedy && may_share));
        if !self.is_hasty() && !has_left_out {
            return false;
        }
        self.is_spent[self.kind as usize] = !self.is_hasty();
        self.move_on();
        true
    }

    fn move_on(&mut self) {
        let turns = [Kind::Written, Kind::Greedy, Kind::Whole];
        let count = |kind: Kind| self.counts[kind as usize];
        let is_due = |kind: &Kind| match kind {
            _ if self.is_spent[*kind as usize] => false,
            Kind::Written => true,
            Kind::Greedy => self.has_orders,
            Kind::Whole => self.has_orders && !self.is_unranked,
        };
        // Greedy rounds are short, so several come in a row.
        let stays = self.kind == Kind::Greedy
            && !self.is_unranked
            && count(Kind::Greedy) < 8 << count(Kind::Whole).min(20);
        let next =
            turns.into_iter().cycle().skip(self.kind as usize + usize::from(!stays)).take(3).find(is_due);
        self.kind = next.unwrap_or(Kind::Whole);
        let (round, cycle) = (count(self.kind) as usize, count(Kind::Whole).min(20));
        self.counts[self.kind as usize] += 1;
        (self.backtracks, self.reached, self.has_blamed) = (0, (0, 0), false);
        if self.is_unranked {
            let (style, pass) = (STYLES[round % STYLES.len()], (round / STYLES.len() + 1) as u64);
            let is_long = style == DECLARED && pass.is_power_of_two();
            (self.style, self.patience) = (style, 6_000 * pass * if is_long { 16 * pass } else { 1 });
        } else {
            self.patience = if self.kind == Kind::Greedy { 500 << cycle } else { 10_000 << (2 * cycle) };
        }
    }

    /// No branch of the fork can go on. The first time in a greedy round, those that are left are put first from now on.
    pub(super) fn blame(&mut self, frontier: &Frontier, fork: ForkId) {
        if self.kind != Kind::Greedy || self.is_unranked || std::mem::replace(&mut self.has_blamed, true) {
            return;
        }
        self.promoted.get_or_insert_default().promote(frontier, fork, self.counts[Kind::Greedy as usize]);
    }

    pub(super) fn rank_of(&self, branch: Fingerprint) -> Option<Rank> {
        self.promoted.as_ref().filter(|_| self.kind != Kind::Written)?.rank_of(branch)
    }

    pub(super) fn note_deadline(&mut self, frontier: &Frontier, deadline: i64) {
        if self.kind == Kind::Greedy {
            self.promoted.get_or_insert_default().note_deadline(frontier, deadline);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_round_that_left_nothing_out_is_a_proof() {
        assert!(!Rounds::new(false).exhausted(false, true), "a sequence has one order");
        for (may_share, modes) in
            [(false, vec![Sharing::FirstCome]), (true, vec![Sharing::FirstCome, Sharing::Deferred])]
        {
            let mut rounds = Rounds::new(false);
            rounds.meet_choice_of_order(true);
            let later = std::iter::from_fn(|| {
                rounds.exhausted(false, may_share).then(|| rounds.mode(false, false).sharing)
            });
            assert_eq!(Vec::from_iter(later), modes);
        }
    }

    #[test]
    fn a_ranked_sequence_never_starts_again() {
        let mut rounds = Rounds::new(false);
        assert!(!(0..1_000_000).any(|_| rounds.has_stalled()));
    }
}
