//! Strings, each stored once, so that the search compares only numbers.

use std::hash::{BuildHasher, Hasher};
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

    #[inline(always)]
    fn find(&self, hash: u32, text: &str) -> Option<u32> {
        let is_text = |index: u32| {
            let (start, end) = self.spans[index as usize];
            self.text.as_bytes().get(start as usize..end as usize) == Some(text.as_bytes())
        };
        let table = Some(&self.table).filter(|table| !table.is_empty())?;
        table.find(spread(hash), |entry| entry.0 == hash && is_text(entry.1)).map(|entry| entry.1)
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

#[inline(always)]
fn hash_of(text: &str) -> u32 {
    let mut hasher = HASHER.build_hasher();
    hasher.write(text.as_bytes());
    hasher.finish() as u32
}

impl State<'_> {
    #[inline(always)]
    fn find_hashed(&self, hash: u32, text: &str) -> Option<Symbol> {
        let own = || Some(self.own.symbols.find(hash, text)? + self.base.symbols.spans.len() as u32);
        self.base.symbols.find(hash, text).or_else(own).map(Symbol)
    }

    pub(crate) fn find(&self, text: &str) -> Option<Symbol> {
        self.find_hashed(hash_of(text), text)
    }

    pub(crate) fn intern(&mut self, text: &str) -> Symbol {
        let hash = hash_of(text);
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
    pub(crate) fn length(&self, Symbol(index): Symbol) -> usize {
        let (base, own) = (&self.base.symbols.spans, &self.own.symbols.spans);
        let span = base.get(index as usize).or_else(|| own.get(index as usize - base.len()));
        span.map_or(0, |(start, end)| (end - start) as usize)
    }

    #[inline]
    pub fn text(&self, Symbol(index): Symbol) -> &str {
        let own = || self.own.symbols.get(index as usize - self.base.symbols.spans.len());
        self.base.symbols.get(index as usize).or_else(own).unwrap_or_default()
    }
}
