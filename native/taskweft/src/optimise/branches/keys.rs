//! Keys for an order into which things are put one at a time. Each section has a range of its own.

use super::chains::Key;
use super::outline::Unit;
use crate::eval::Random;

const SLOT_BITS: u32 = 20;
const ONE: Key = 1 << SLOT_BITS;

#[inline]
pub(super) fn slot_of(key: Key) -> usize {
    (key % ONE) as usize
}

pub(super) struct Keys {
    /// Where each section starts, and the highest key that it has had.
    starts: Vec<Key>,
    tops: Vec<Key>,
    /// The distance between two keys that are given out in a row.
    stride: Key,
    /// Some keys have come so close that all should be given out afresh.
    pub(super) is_crowded: bool,
}

impl Keys {
    /// None if there are too many units.
    pub(super) fn new(units: &[Unit], sections: usize) -> Option<Self> {
        let (width, mut starts) = (Key::MAX / 2 / units.len().max(1) as Key, vec![0; sections + 1]);
        units.iter().for_each(|unit| starts[unit.section + 1] += width);
        (0..sections).for_each(|section| starts[section + 1] += starts[section]);
        (units.len() < ONE as usize / 16).then(|| Self {
            tops: starts.clone(),
            starts,
            stride: width / 1024,
            is_crowded: false,
        })
    }

    pub(super) fn has_room_for(&self, slot: usize) -> bool {
        slot < ONE as usize
    }

    pub(super) fn range(&self, section: usize) -> (Key, Key) {
        (self.starts[section], self.starts[section + 1])
    }

    pub(super) fn top(&self, section: usize) -> Key {
        self.tops[section]
    }

    pub(super) fn note(&mut self, section: usize, key: Key) {
        self.tops[section] = self.tops[section].max(key);
    }

    pub(super) fn reset(&mut self) {
        self.tops.clone_from(&self.starts);
        self.is_crowded = false;
    }

    /// A key for a slot between two others, if there is room.
    pub(super) fn between(
        &mut self,
        (low, high): (Key, Key),
        slot: usize,
        random: &mut Random,
    ) -> Option<Key> {
        let room = high.checked_sub(low)?;
        self.is_crowded |= room < 64 * ONE;
        let offset = (room.min(2 * self.stride) as f64 * (0.4 + 0.2 * random.fraction())) as Key;
        Some((low + offset) / ONE * ONE + slot as Key).filter(|key| low < *key && *key < high)
    }
}
