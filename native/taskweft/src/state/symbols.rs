//! Strings, each stored once, so that the search compares only numbers.

use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use hashbrown::hash_table::{Entry, HashTable};

use super::{State, Symbol};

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
        let table = Some(&self.table).filter(|table| !table.is_empty())?;
        table.find(spread(hash), is_of(&self.text, &self.spans, hash, text)).map(|entry| entry.1)
    }

    #[inline(always)]
    fn find_or_add(&mut self, hash: u32, text: &str) -> u32 {
        match self
            .table
            .entry(spread(hash), is_of(&self.text, &self.spans, hash, text), |entry| spread(entry.0))
        {
            Entry::Occupied(known) => known.get().1,
            Entry::Vacant(room) => {
                let (index, start) = (self.spans.len() as u32, self.text.len() as u32);
                room.insert((hash, index));
                self.text.push_str(text);
                self.spans.push((start, self.text.len() as u32));
                index
            }
        }
    }

    pub(super) fn reserve(&mut self, count: usize) {
        self.text.reserve(8 * count);
        self.spans.reserve(count);
        self.table.reserve(count, |entry| spread(entry.0));
    }
}

/// A test of whether an entry of the table stands for `text`.
#[inline(always)]
fn is_of<'a>(
    all: &'a str,
    spans: &'a [(u32, u32)],
    hash: u32,
    text: &'a str,
) -> impl Fn(&(u32, u32)) -> bool + use<'a> {
    move |&(known, index)| {
        known == hash && {
            let (start, end) = spans[index as usize];
            all.as_bytes().get(start as usize..end as usize) == Some(text.as_bytes())
        }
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
    pub(crate) fn find(&self, text: &str) -> Option<Symbol> {
        self.meter.charge(text.len() / 16);
        let (hash, base) = (hash_of(text), &self.base.symbols);
        let own = || Some(self.own.symbols.find(hash, text)? + base.spans.len() as u32);
        base.find(hash, text).or_else(own).map(Symbol)
    }

    pub(crate) fn intern(&mut self, text: &str) -> Symbol {
        self.meter.charge(text.len() / 16);
        let (hash, base) = (hash_of(text), &self.base.symbols);
        Symbol(match base.find(hash, text) {
            Some(index) => index,
            None => self.own.symbols.find_or_add(hash, text) + base.spans.len() as u32,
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
