//! Lists and objects, each stored once, so that equal ones have equal numbers.

use super::{Fingerprint, FingerprintMap, Kind, State, Symbol, Value};
use crate::error::{Error, Result};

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
        self.spend(items.len())?;
        // A value is stored with its parts shared, but whatever walks it takes time by its full size.
        self.meter.afford(weight)?;
        let compounds = &mut self.own.compounds;
        let number = (self.base.compounds.headers.len() + compounds.headers.len()) as u32;
        let start = compounds.items.len() as u32;
        compounds.items.extend_from_slice(items);
        compounds.headers.push(Header { start, end: compounds.items.len() as u32, depth, weight });
        compounds.table.insert(print, number);
        Ok(Value { kind, bits: number.into() })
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
}
