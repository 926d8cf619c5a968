//! A ground task over packed states. A state is some words of bits, one bit for each atom, and then a word for each number.

use std::ops::Range;

use smallvec::SmallVec;

use super::logic::{Formula, Logic, Number};
use crate::error::Result;
use crate::eval::World;
use crate::model::{Call, EXACT_COSTS};
use crate::state::{Cell, Value};

pub(super) struct Operator {
    /// A call is several operators where what it does depends on the state.
    pub(super) call: u32,
    /// Sorted.
    pub(super) needs: SmallVec<Formula, 6>,
    /// They are made in order, and their conditions see the state before any of them.
    pub(super) effects: SmallVec<Effect, 2>,
    /// Each is the word of a variable, and its new value.
    pub(super) updates: Box<[(u32, Number)]>,
    /// It costs at least this, and `surcharge` more.
    pub(super) cost: f64,
    pub(super) surcharge: Option<Number>,
    pub(super) duration: Option<Number>,
}

#[derive(Clone, Copy)]
pub(super) struct Effect {
    pub(super) condition: Formula,
    pub(super) word: u32,
    /// The bits that it writes, and those of them that it sets.
    pub(super) mask: u64,
    pub(super) set: u64,
}

/// The rule of a derived atom.
pub(super) struct Axiom {
    pub(super) bit: u32,
    pub(super) body: Formula,
    pub(super) is_recursive: bool,
    /// The axioms of its own stratum that read it.
    pub(super) readers: Vec<u32>,
}

/// Where a cell of the real state is in a packed one.
pub(super) enum Reading {
    Bit(Cell, Value, u32),
    /// With the value that it has while it is not set.
    Word(Cell, f64, u32),
}

#[derive(Default)]
pub(super) struct Task {
    pub(super) logic: Logic,
    pub(super) calls: Vec<Call>,
    pub(super) operators: Vec<Operator>,
    /// In the order of their strata.
    pub(super) axioms: Vec<Axiom>,
    /// One formula for each binding of the goal, and then one for each condition.
    pub(super) goal: Vec<Formula>,
    pub(super) initial: Vec<u64>,
    pub(super) bit_words: usize,
    pub(super) derived_words: Range<usize>,
    pub(super) readings: Vec<Reading>,
    /// It does just what the actions do. Otherwise it does at least that, and serves only to estimate.
    pub(super) is_exact: bool,
    /// No key ever leaves a range.
    pub(super) has_fixed_ranges: bool,
}

impl Task {
    /// What an operator is likely to cost or, if it has a duration, to take.
    pub(super) fn price(&self, operator: u32) -> f64 {
        let Operator { cost, surcharge, duration, .. } = self.operators[operator as usize];
        let value = |number| self.logic.value(number, &self.initial).clamp(0.0, EXACT_COSTS).max(0.0);
        duration.map_or_else(|| cost + surcharge.map_or(0.0, value), value)
    }

    pub(super) fn call(&self, operator: u32) -> Call {
        self.calls[self.operators[operator as usize].call as usize].clone()
    }

    pub(super) fn is_goal(&self, state: &[u64]) -> bool {
        self.goal.iter().all(|part| self.logic.holds(*part, state))
    }

    #[inline]
    pub(super) fn can_apply(&self, operator: u32, state: &[u64]) -> bool {
        self.operators[operator as usize].needs.iter().all(|need| self.logic.holds(*need, state))
    }

    /// Leaves the state after an operator in `next`, and gives its cost. None if a number is out of the range in which
    /// floats count as integers do.
    pub(super) fn apply(&self, operator: u32, state: &[u64], next: &mut Vec<u64>) -> Option<f64> {
        let (operator, logic) = (&self.operators[operator as usize], &self.logic);
        state.clone_into(next);
        for Effect { condition, word, mask, set } in &operator.effects {
            if *condition == Formula::TRUE || logic.holds(*condition, state) {
                next[*word as usize] = next[*word as usize] & !mask | set;
            }
        }
        logic.work.update(|work| work + (state.len() + operator.effects.len()) / 4);
        for &(word, value) in &operator.updates {
            let value = logic.value(value, state) + 0.0;
            if value.abs() >= EXACT_COSTS {
                return None;
            }
            next[word as usize] = value.to_bits();
        }
        self.derive(next);
        let surcharge = operator.surcharge.map_or(0.0, |surcharge| logic.value(surcharge, state));
        (0.0..EXACT_COSTS).contains(&surcharge).then_some(operator.cost + surcharge)
    }

    /// Sets the derived atoms to the least fixed point of their axioms.
    #[inline]
    pub(super) fn derive(&self, state: &mut [u64]) {
        state[self.derived_words.clone()].fill(0);
        let mut pending = SmallVec::<u32, 32>::new();
        for first in 0..self.axioms.len() as u32 {
            pending.push(first);
            while let Some(axiom) = pending.pop().map(|axiom| &self.axioms[axiom as usize]) {
                if !has(state, axiom.bit) && self.logic.holds(axiom.body, state) {
                    set(state, axiom.bit);
                    pending.extend(axiom.readers.iter().copied().filter(|reader| *reader < first));
                }
            }
        }
        self.logic.work.update(|work| work + self.axioms.len());
    }

    /// Packs the real state.
    pub(super) fn read(&self, world: &mut World, state: &mut Vec<u64>) -> Result<()> {
        world.state.spend(self.readings.len() / 2)?;
        state.clear();
        state.resize(self.initial.len(), 0);
        for reading in &self.readings {
            match *reading {
                Reading::Bit(cell, value, bit) if world.state.raw(cell) == value => set(state, bit),
                Reading::Bit(..) => {}
                Reading::Word(cell, default, word) => {
                    state[word as usize] = world.state.raw(cell).number().unwrap_or(default).to_bits();
                }
            }
        }
        self.derive(state);
        Ok(())
    }
}

#[inline]
pub(super) fn has(words: &[u64], bit: u32) -> bool {
    words[bit as usize / 64] >> (bit % 64) & 1 == 1
}

#[inline]
pub(super) fn set(words: &mut [u64], bit: u32) {
    words[bit as usize / 64] |= 1 << (bit % 64);
}

/// The numbers of the bits that are set.
#[inline]
pub(super) fn bits(words: impl IntoIterator<Item = u64>) -> impl Iterator<Item = u32> {
    words.into_iter().zip(0..).flat_map(|(word, index)| bits_in(word, index))
}

#[inline]
pub(super) fn bits_in(mut word: u64, index: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| 64 * index + word.trailing_zeros());
        word &= word.wrapping_sub(1);
        bit
    })
}
