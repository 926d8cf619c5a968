//! HDDL gives methods no priority, so a search that stalls there starts again in another order.
//!
//! A round puts some ways of doing a task off until the others have failed. Rounds grow more patient
//! without bound, and only one that is not hasty can prove that there is no plan. Nothing depends on
//! the clock, so every run gives the same plan.

use std::hash::BuildHasher;

use super::{Choice, Search, Work};
use crate::error::Result;

/// Retreats before the first round is given up, and what the others gain with each pass through `ORDERS`.
const FIRST_PATIENCE: u64 = 40_000;
const PATIENCE: u64 = 6_000;
/// Authors tend to declare the likely way first, so now and then that order gets a long round.
const DECLARED: (u8, bool) = (0, false);
const DECLARED_SHARE: u64 = 16;
/// Each round's chance in 256 that a way is put off, and whether it is hasty (see `Memory::is_hasty`).
const ORDERS: [(u8, bool); 10] = [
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

#[derive(Clone, Copy)]
pub(super) struct Restarts {
    round: usize,
    odds: u8,
    retreats: u64,
    patience: u64,
    /// The furthest top-level task when patience last ran out.
    reached: u32,
}

impl Restarts {
    pub(super) const FIRST: Self =
        Self { round: 0, odds: 0, retreats: 0, patience: FIRST_PATIENCE, reached: 0 };
}

impl Search<'_> {
    /// Counts a retreat, and says whether this round has had enough of them.
    #[inline]
    pub(super) fn has_stalled(&mut self) -> bool {
        self.restarts.retreats += 1;
        self.restarts.retreats > self.restarts.patience && !self.stays_patient()
    }

    /// Where the order matters it is kept, and so is a round that is getting through the top-level tasks.
    #[cold]
    fn stays_patient(&mut self) -> bool {
        let is_plain = self.course.is_none() && self.problem.minimize.is_none() && self.witness.is_none();
        let has_advanced = self.furthest.0 > self.restarts.reached;
        (self.restarts.reached, self.restarts.patience) = (self.furthest.0, 2 * self.restarts.retreats);
        has_advanced || !is_plain || !self.domain.traits.unranked
    }

    #[cold]
    pub(super) fn reorder(&mut self) {
        let round = self.restarts.round;
        let (odds, is_hasty) = ORDERS[round % ORDERS.len()];
        let pass = (round / ORDERS.len() + 1) as u64;
        let is_long = (odds, is_hasty) == DECLARED && pass.is_power_of_two();
        let patience = PATIENCE * pass * if is_long { DECLARED_SHARE * pass } else { 1 };
        self.restarts = Restarts { round: round + 1, odds, patience, ..Restarts::FIRST };
        self.memory.is_hasty = is_hasty;
        self.begin_round();
    }

    /// Tries the next way of doing a node, in this round's order.
    #[inline(always)]
    pub(super) fn choose(&mut self, choice: &Choice) -> Result<bool> {
        if self.restarts.odds == 0 {
            return self.decide(choice);
        }
        self.choose_shuffled(*choice)
    }

    #[cold]
    #[inline(never)]
    fn choose_shuffled(&mut self, choice: Choice) -> Result<bool> {
        let (choices, frames) = (self.choices.len(), self.frames.len());
        let dice = foldhash::quality::FixedState::default().hash_one(self.decompositions) as u8;
        let is_method = matches!(self.agenda.node(choice.node).work, Work::Method(_));
        let puts_off = !choice.is_put_off && is_method && dice < self.restarts.odds;
        if !puts_off {
            let decided = self.decide(&choice)?;
            if choice.is_put_off {
                // The ways after it have been tried.
                self.choices.truncate(choices);
                self.frames.truncate(choice.frames as usize);
            }
            return Ok(decided);
        }
        self.choices.push(Choice { is_put_off: true, ..choice });
        self.frames.extend_from_within(choice.frames as usize..);
        let decided = self.decide(&Choice { frames: frames as u32, ..choice });
        if !matches!(decided, Ok(true)) {
            self.choices.truncate(choices);
            self.frames.truncate(if decided.is_ok() { choice.frames as usize } else { frames });
            self.interrupted = self.interrupted.and(Some(choice));
        }
        decided.map(|_| false)
    }
}
