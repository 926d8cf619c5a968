//! Strings, lists and objects, each stored once, so that equal ones have equal numbers.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use hashbrown::HashTable;
use serde::ser::{Error as _, Serialize, Serializer};

use super::{Fingerprint, FingerprintMap, State};
use crate::error::{Error, Result};
use crate::json::{Json, Node};
use crate::limits::bytes_of;
use crate::model::{Kind, Symbol, Value};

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

#[derive(Clone, Default)]
pub(super) struct Compounds {
    /// An object is its keys and values in turn.
    items: Vec<Value>,
    headers: Vec<Header>,
    table: FingerprintMap<u32>,
}

#[derive(Clone, Copy)]
struct Header {
    start: u32,
    end: u32,
    depth: u32,
    /// The bytes that the value takes written out, where shared parts count each time.
    weight: usize,
}

impl Compounds {
    pub(super) fn bytes(&self) -> usize {
        bytes_of(&self.items) + bytes_of(&self.headers) + self.table.bytes()
    }
}

/// A value opened one level.
pub enum View<'s> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'s str),
    List(&'s [Value]),
    /// Keys and values in turn.
    Object(&'s [Value]),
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

    /// Makes a list, or an object from keys and values in turn.
    pub(crate) fn compound(&mut self, kind: Kind, items: &[Value]) -> Result<Value> {
        let print = Fingerprint::EMPTY.with_values(items);
        if let Some(number) = self.base.compounds.table.get(print).or(self.own.compounds.table.get(print)) {
            self.spend(items.len())?;
            return Ok(Value { kind, bits: number.into() });
        }
        let weight = items.iter().fold(0usize, |sum, item| sum.saturating_add(self.weight(*item)));
        let depth = 1 + items
            .iter()
            .filter_map(|item| self.header(*item))
            .map(|(_, header)| header.depth)
            .max()
            .unwrap_or(0);
        if depth as usize > self.meter.limits().depth {
            return Err(Error::argument(format!("a value is nested more than {} deep", depth - 1)));
        }
        self.afford(items.len() + weight / 64, weight)?;
        let compounds = &mut self.own.compounds;
        let number = (self.base.compounds.headers.len() + compounds.headers.len()) as u32;
        let start = compounds.items.len() as u32;
        compounds.items.extend_from_slice(items);
        compounds.headers.push(Header { start, end: compounds.items.len() as u32, depth, weight });
        compounds.table.insert(print, number);
        Ok(Value { kind, bits: number.into() })
    }

    fn header(&self, value: Value) -> Option<(&Compounds, Header)> {
        let number = value.is_compound().then_some(value.bits as usize)?;
        let own = number.checked_sub(self.base.compounds.headers.len());
        let (compounds, index) =
            own.map_or((&self.base.compounds, number), |index| (&self.own.compounds, index));
        Some((compounds, *compounds.headers.get(index)?))
    }

    /// About the bytes that the value takes written out.
    #[inline]
    pub fn weight(&self, value: Value) -> usize {
        size_of::<Value>()
            + match value.symbol() {
                Some(symbol) => self.text(symbol).len(),
                None => self.header(value).map_or(0, |(_, header)| header.weight),
            }
    }

    /// What a list or an object holds; nothing for other values.
    pub(crate) fn items(&self, value: Value) -> &[Value] {
        self.header(value)
            .map_or(&[], |(compounds, header)| &compounds.items[header.start as usize..header.end as usize])
    }

    #[inline]
    pub fn view(&self, value: Value) -> View<'_> {
        match value.kind {
            Kind::Null | Kind::Absent | Kind::Branch => View::Null,
            Kind::Bool => View::Bool(value.bits != 0),
            Kind::Int => View::Int(value.bits as i64),
            Kind::Float => View::Float(f64::from_bits(value.bits)),
            Kind::Text => View::Text(self.text(Symbol(value.bits as u32))),
            Kind::List => View::List(self.items(value)),
            Kind::Object => View::Object(self.items(value)),
        }
    }

    /// Takes JSON as it stands, with no templates.
    #[inline]
    pub fn import(&mut self, json: Json) -> Result<Value> {
        Ok(match json.node() {
            Node::Null => Value::NULL,
            Node::Bool(bool) => (*bool).into(),
            Node::Int(int) => (*int).into(),
            Node::Float(float) => (*float).into(),
            Node::Text(text) => self.intern(text).into(),
            Node::List { .. } | Node::Object { .. } => return self.import_compound(json),
        })
    }

    fn import_compound(&mut self, json: Json) -> Result<Value> {
        let mut items = Vec::new();
        for item in json.items() {
            self.spend(2)?;
            items.push(self.import(item)?);
        }
        for (key, value) in json.entries() {
            self.spend(4)?;
            items.extend([self.intern(key).into(), self.import(value)?]);
        }
        self.compound(if json.is_list() { Kind::List } else { Kind::Object }, &items)
    }

    /// Equality as documents mean it: numbers by value, and objects in any order of keys.
    #[inline(always)]
    pub(crate) fn equal(&mut self, a: Value, b: Value) -> Result<bool> {
        if a.is_identified() && b.is_identified() { Ok(a == b) } else { self.equal_by_content(a, b) }
    }

    #[inline(never)]
    fn equal_by_content(&mut self, a: Value, b: Value) -> Result<bool> {
        match (a.kind, b.kind) {
            (Kind::Float, _) | (_, Kind::Float) => Ok(a.order(b).is_some_and(|order| order.is_eq())),
            (Kind::List, Kind::List) | (Kind::Object, Kind::Object) => self.equal_compounds(a, b),
            _ => Ok(a == b),
        }
    }

    fn equal_compounds(&mut self, a: Value, b: Value) -> Result<bool> {
        if self.items(a).len() != self.items(b).len() {
            return Ok(false);
        }
        self.spend(2 * self.items(a).len())?;
        let sorted = |value: Value| {
            let mut items = smallvec::SmallVec::<[Value; 4]>::from_slice(self.items(value));
            if value.kind == Kind::Object {
                items.as_chunks_mut::<2>().0.sort_unstable_by_key(|[key, _]| key.bits);
            }
            items
        };
        let (a, b) = (sorted(a), sorted(b));
        self.all_equal(&a, &b)
    }

    pub(crate) fn all_equal(&mut self, a: &[Value], b: &[Value]) -> Result<bool> {
        for (a, b) in a.iter().zip(b) {
            if !self.equal(*a, *b)? {
                return Ok(false);
            }
        }
        Ok(a.len() == b.len())
    }

    /// Whether JSON can hold the value: it has no infinity or NaN.
    #[inline]
    pub(crate) fn is_finite(&self, value: Value) -> bool {
        match value.kind {
            Kind::Float => f64::from_bits(value.bits).is_finite(),
            Kind::List | Kind::Object => self.items(value).iter().all(|item| self.is_finite(*item)),
            _ => true,
        }
    }

    pub fn show(&self, value: Value) -> Shown<'_> {
        Shown(self, value)
    }
}

/// A value that can be written as JSON, or briefly in a message.
#[derive(Clone, Copy)]
pub struct Shown<'s>(&'s State<'s>, Value);

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let state = self.0;
        match state.view(self.1) {
            View::Null => serializer.serialize_unit(),
            View::Bool(bool) => serializer.serialize_bool(bool),
            View::Int(int) => serializer.serialize_i64(int),
            View::Float(float) if float.is_finite() => serializer.serialize_f64(float),
            View::Float(float) => serializer.collect_str(&float),
            View::Text(text) => serializer.serialize_str(text),
            View::List(items) => serializer.collect_seq(items.iter().map(|item| state.show(*item))),
            View::Object(items) => {
                let entries = items.as_chunks().0.iter();
                serializer.collect_map(entries.map(|&[key, value]| (state.show(key), state.show(value))))
            }
        }
    }
}

impl fmt::Display for Shown<'_> {
    /// `{}` gives JSON; `{:#}` leaves the quotes off a string.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const LARGEST: usize = 2000;
        match self.0.view(self.1) {
            View::Text(text) if f.alternate() => f.write_str(&text[..text.floor_char_boundary(LARGEST)]),
            View::Float(float) if !float.is_finite() => write!(f, "{float}"),
            _ if self.0.weight(self.1) > LARGEST => f.write_str("a large value"),
            _ => f.write_str(&serde_json::to_string(self).map_err(fmt::Error::custom)?),
        }
    }
}
