//! Lists and objects, each stored once, so that equal ones have equal numbers.

use super::versions::{Edit, Versions};
use super::{Fingerprint, FingerprintMap, Kind, State, Symbol, Value};
use crate::error::{Error, Result};

/// From this many items on, a change to one item copies none of the others.
const LONG: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Compounds {
    /// An object is its keys and values in turn.
    items: Vec<Value>,
    headers: Vec<Header>,
    table: FingerprintMap<u32>,
    /// The long ones, and the fingerprint of each.
    versions: Versions,
    fingerprints: Vec<Fingerprint>,
}

#[derive(Clone, Copy)]
struct Header {
    /// Where its items are or, for a long one, its version.
    start: u32,
    length: u32,
    depth: u32,
    /// The bytes that the value takes written out, where shared parts count each time.
    weight: usize,
}

/// The fingerprint of a long list is the set of these, so one item can be exchanged.
fn item_fingerprint(at: usize, item: Value) -> Fingerprint {
    Fingerprint::EMPTY.with((at as u64) << 8 | item.kind as u64, item.bits)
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
    /// Makes a list, or an object from keys and values in turn.
    pub(crate) fn compound(&mut self, kind: Kind, items: &[Value]) -> Result<Value> {
        let mut fingerprint = Fingerprint::EMPTY;
        match items.len() {
            ..LONG => fingerprint = fingerprint.with_values(items),
            _ => items
                .iter()
                .enumerate()
                .for_each(|(at, item)| fingerprint.toggle(item_fingerprint(at, *item))),
        }
        if let Some(number) = self.known_compound(fingerprint) {
            self.spend(items.len())?;
            return Ok(Value { kind, bits: number.into() });
        }
        let weight = items.iter().fold(0usize, |sum, item| sum.saturating_add(self.weight(*item)));
        let depth = 1 + items.iter().map(|item| self.depth(*item)).max().unwrap_or(0);
        self.spend(items.len())?;
        self.admit_compound(depth, weight)?;
        let compounds = &mut self.own.compounds;
        let mut start = compounds.items.len() as u32;
        if items.len() < LONG {
            compounds.items.extend_from_slice(items);
        } else {
            start = compounds.versions.add(items.to_vec());
            compounds.fingerprints.push(fingerprint);
        }
        Ok(self.add_compound(kind, fingerprint, Header { start, length: items.len() as u32, depth, weight }))
    }

    /// The list with another item at an index, which may be the one after the last.
    pub(super) fn with_item(&mut self, list: Value, at: usize, item: Value) -> Result<Value> {
        self.bring_forward(list);
        let old = self.items(list).get(at).copied();
        if old == Some(item) {
            return Ok(list);
        }
        // Without its deepest item, the depth of a list is not known.
        let keeps_depth = old.is_none_or(|old| self.depth(old) <= self.depth(item));
        let Some(header) = self.own_long(list).filter(|_| keeps_depth) else {
            let mut items = self.items(list).to_vec();
            Edit(at, Some(item)).apply(&mut items);
            return self.compound(Kind::List, &items);
        };
        let mut fingerprint = self.own.compounds.fingerprints[header.start as usize];
        old.into_iter().chain([item]).for_each(|item| fingerprint.toggle(item_fingerprint(at, item)));
        let changed = match self.known_compound(fingerprint) {
            Some(number) => Value { kind: Kind::List, bits: number.into() },
            None => {
                let depth = header.depth.max(1 + self.depth(item));
                let weight =
                    header.weight.saturating_add(self.weight(item)) - old.map_or(0, |old| self.weight(old));
                self.admit_compound(depth, weight)?;
                self.own.compounds.fingerprints.push(fingerprint);
                let (start, length) =
                    (self.own.compounds.versions.add(Vec::new()), header.length.max(at as u32 + 1));
                self.add_compound(Kind::List, fingerprint, Header { start, length, depth, weight })
            }
        };
        if let Some(Header { start, .. }) = self.own_long(changed) {
            self.own.compounds.versions.hand_over(header.start, Edit(at, Some(item)), start);
        }
        Ok(changed)
    }

    /// Comes before reading or changing a list, which may be an earlier version of a long one.
    pub(super) fn bring_forward(&mut self, list: Value) {
        if let Some(header) = self.own_long(list) {
            self.meter.charge(self.own.compounds.versions.bring_forward(header.start));
        }
    }

    /// The header of a long list that is not the domain's.
    fn own_long(&self, list: Value) -> Option<Header> {
        let is_own = list.bits as usize >= self.base.compounds.headers.len();
        self.header(list).map(|(_, header)| header).filter(|header| is_own && header.length as usize >= LONG)
    }

    #[inline]
    fn known_compound(&self, fingerprint: Fingerprint) -> Option<u32> {
        self.base.compounds.table.get(fingerprint).or(self.own.compounds.table.get(fingerprint))
    }

    fn admit_compound(&self, depth: u32, weight: usize) -> Result<()> {
        if depth as usize > self.meter.limits().depth {
            return Err(Error::argument(format!("a value is nested more than {} deep", depth - 1)));
        }
        // A value is stored with its parts shared, but whatever walks it takes time by its full size.
        self.meter.afford(weight)
    }

    fn add_compound(&mut self, kind: Kind, fingerprint: Fingerprint, header: Header) -> Value {
        let compounds = &mut self.own.compounds;
        let number = (self.base.compounds.headers.len() + compounds.headers.len()) as u32;
        compounds.headers.push(header);
        compounds.table.insert(fingerprint, number);
        Value { kind, bits: number.into() }
    }

    fn depth(&self, value: Value) -> u32 {
        self.header(value).map_or(0, |(_, header)| header.depth)
    }

    /// Makes a vector or a matrix.
    pub(crate) fn floats(&mut self, numbers: impl IntoIterator<Item = f64>) -> Result<Value> {
        let items: smallvec::SmallVec<Value, 4> = numbers.into_iter().map(Value::from).collect();
        self.compound(Kind::List, &items)
    }

    fn header(&self, value: Value) -> Option<(&Compounds, Header)> {
        let number = value.is_compound().then_some(value.bits as usize)?;
        let own = number.checked_sub(self.base.compounds.headers.len());
        let (compounds, index) =
            own.map_or((&self.base.compounds, number), |index| (&self.own.compounds, index));
        Some((compounds, *compounds.headers.get(index)?))
    }

    /// About the bytes that the value takes written out, as text or as a term.
    #[inline(always)]
    pub fn weight(&self, value: Value) -> usize {
        const WORDS: usize = size_of::<Value>();
        WORDS
            + match value.kind {
                Kind::Text => WORDS + self.length(Symbol(value.bits as u32)),
                Kind::Float => WORDS,
                _ => self.header(value).map_or(0, |(_, header)| header.weight),
            }
    }

    /// What a list or an object holds; nothing for other values.
    pub(crate) fn items(&self, value: Value) -> &[Value] {
        self.header(value).map_or(&[], |(compounds, header)| match header.length as usize {
            length @ ..LONG => &compounds.items[header.start as usize..][..length],
            _ => compounds.versions.items(header.start),
        })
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
}
