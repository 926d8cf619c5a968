//! Seeded numbers that are the same on every machine and in every release.

use crate::state::{State, Value, View};

/// SplitMix64.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// Uniform in [0, 1).
    pub(crate) fn fraction(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform among the numbers below `count`.
    #[inline]
    pub(crate) fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.next()) * count as u128) >> 64) as usize
    }

    #[inline]
    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.fraction() < probability
    }

    pub(crate) fn pick<'i, T>(&mut self, items: &'i [T]) -> Option<&'i T> {
        items.get(self.below(items.len()))
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|at| items.swap(at, self.below(at + 1)));
    }

    pub(crate) fn absorb(&mut self, word: u64) {
        self.0 = self.next() ^ word;
    }

    /// Takes in a value by its content, since symbols are numbered differently in each search.
    pub(super) fn absorb_value(&mut self, state: &State, value: Value) {
        match state.view(value) {
            View::Null => {}
            View::Bool(bool) => self.absorb(bool.into()),
            View::Int(int) => self.absorb((int as f64).to_bits()),
            View::Float(float) => self.absorb(float.to_bits()),
            View::Text(text) => self.absorb(stable_hash(text)),
            View::List(items) => items.iter().for_each(|item| self.absorb_value(state, *item)),
            // The order of an object's keys may not survive the trip through a caller's JSON.
            View::Object(items) => self.absorb(items.len() as u64),
        }
    }
}

pub(crate) fn stable_hash(text: &str) -> u64 {
    let mut random = Random(0);
    text.bytes().for_each(|byte| random.absorb(byte.into()));
    random.next()
}
