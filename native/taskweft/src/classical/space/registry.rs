//! Packed states, each stored once.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::error::Result;
use crate::limits::Meter;

/// States are kept in blocks of about this many words, so that growing never copies them.
const BLOCK: usize = 1 << 17;

pub(crate) struct Registry {
    words: usize,
    /// A block holds two to this power states.
    shift: u32,
    blocks: Vec<Vec<u64>>,
    /// Each entry keeps its hash, so that growing the table reads no state.
    table: HashTable<(u32, u32)>,
}

fn hash(state: &[u64]) -> u32 {
    foldhash::quality::FixedState::default().hash_one(state) as u32
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Registry {
    pub(crate) fn new(first: &[u64]) -> Self {
        let (shift, mut table) = ((BLOCK / first.len().max(1)).max(1).ilog2(), HashTable::new());
        table.insert_unique(spread(hash(first)), (hash(first), 0), |entry| spread(entry.0));
        Self { words: first.len(), shift, blocks: vec![first.to_vec()], table }
    }

    pub(crate) fn len(&self) -> usize {
        self.table.len()
    }

    #[inline]
    pub(crate) fn get(&self, number: u32) -> &[u64] {
        let start = (number as usize & ((1 << self.shift) - 1)) * self.words;
        &self.blocks[number as usize >> self.shift][start..start + self.words]
    }

    #[inline]
    pub(crate) fn find(&self, state: &[u64]) -> Option<u32> {
        self.find_by(hash(state), state)
    }

    #[inline]
    fn find_by(&self, hash: u32, state: &[u64]) -> Option<u32> {
        self.table
            .find(spread(hash), |entry| entry.0 == hash && self.get(entry.1) == state)
            .map(|entry| entry.1)
    }

    /// The number of a state, which is the next one if it is new.
    #[inline]
    pub(crate) fn add(&mut self, state: &[u64], meter: &Meter) -> Result<u32> {
        let (hash, number) = (hash(state), self.len());
        if let Some(known) = self.find_by(hash, state) {
            return Ok(known);
        } else if number == self.table.capacity() {
            // The searcher's own tables double at about the same time.
            meter.afford(64 * number)?;
        }
        if number >> self.shift == self.blocks.len() {
            self.blocks.push(Vec::with_capacity(self.words << self.shift));
        }
        self.blocks[number >> self.shift].extend_from_slice(state);
        self.table.insert_unique(spread(hash), (hash, number as u32), |entry| spread(entry.0));
        Ok(number as u32)
    }
}
