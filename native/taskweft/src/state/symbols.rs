//! Strings, each stored once, so that the search compares only numbers.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use hashbrown::HashTable;

use super::{State, Symbol};
use crate::limits::bytes_of;

static HASHER: LazyLock<foldhash::fast::RandomState> = LazyLock::new(Default::default);

#[derive(Clone, Default)]
pub(super) struct Symbols {
    text: String,
    spans: Vec<(u32, u32)>,
    /// Each entry keeps its hash, so that growing the table reads no text.
    table: HashTable<(u32, u32)>,
}

impl Symbols {
    #[inline]
    fn get(&self, index: usize) -> Option<&str> {
        self.spans.get(index).and_then(|&(start, end)| self.text.get(start as usize..end as usize))
    }

    #[inline]
    fn find(&self, hash: u32, text: &str) -> Option<u32> {
        let found = self
            .table
            .find(spread(hash), |entry| entry.0 == hash && self.get(entry.1 as usize) == Some(text));
        found.map(|entry| entry.1)
    }

    pub(super) fn reserve(&mut self, count: usize) {
        self.text.reserve(8 * count);
        self.spans.reserve(count);
        self.table.reserve(count, |entry| spread(entry.0));
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.capacity() + bytes_of(&self.spans) + self.table.allocation_size()
    }
}

#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl State<'_> {
    #[inline]
    fn find_hashed(&self, hash: u32, text: &str) -> Option<Symbol> {
        let own = || Some(self.own.symbols.find(hash, text)? + self.base.symbols.spans.len() as u32);
        self.base.symbols.find(hash, text).or_else(own).map(Symbol)
    }

    #[inline]
    pub(crate) fn find(&self, text: &str) -> Option<Symbol> {
        self.find_hashed(HASHER.hash_one(text) as u32, text)
    }

    #[inline]
    pub(crate) fn intern(&mut self, text: &str) -> Symbol {
        let hash = HASHER.hash_one(text) as u32;
        self.find_hashed(hash, text).unwrap_or_else(|| {
            let symbols = &mut self.own.symbols;
            let (index, start) = (symbols.spans.len() as u32, symbols.text.len() as u32);
            symbols.text.push_str(text);
            symbols.spans.push((start, symbols.text.len() as u32));
            symbols.table.insert_unique(spread(hash), (hash, index), |entry| spread(entry.0));
            Symbol(index + self.base.symbols.spans.len() as u32)
        })
    }

    #[inline]
    pub fn text(&self, Symbol(index): Symbol) -> &str {
        let own = || self.own.symbols.get(index as usize - self.base.symbols.spans.len());
        self.base.symbols.get(index as usize).or_else(own).unwrap_or_default()
    }
}
