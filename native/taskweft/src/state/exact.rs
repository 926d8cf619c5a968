//! Values and writes as JSON that reads back exactly, for whatever is stored.
//!
//! JSON has no infinity or NaN, so such a number is `{"@float": "inf"}`. A key that looks like that tag gets one more
//! `@`. A write is `[keys, value]`, or `[keys]` to clear, and the value `{}` only makes sure that there is an object.

use serde::ser::{Serialize, SerializeSeq, Serializer};

use super::{Cell, Kind, Patch, State, Value, View};
use crate::error::Result;
use crate::json::{INTEGER_TAG, Json};

/// A value, a cell or a write, or a list of such.
pub(crate) struct Exact<'s, T>(pub(crate) &'s State<'s>, pub(crate) T);

const TAG: &str = "@float";

fn is_like_tag(key: &str) -> bool {
    key.starts_with('@') && key.trim_start_matches('@') == &TAG[1..]
}

impl Serialize for Exact<'_, Value> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let &Self(state, value) = self;
        state.meter.charge(4);
        match state.view(value) {
            View::Float(float) if !float.is_finite() => serializer.collect_map([(TAG, float.to_string())]),
            View::List(items) => Exact(state, items).serialize(serializer),
            View::Object(items) => serializer.collect_map(items.as_chunks().0.iter().map(|&[key, value]| {
                let key = match state.view(key) {
                    View::Text(key) if is_like_tag(key) => format!("@{key}"),
                    View::Text(key) => key.to_owned(),
                    _ => format!("{INTEGER_TAG}{}", state.show(key)),
                };
                (key, Exact(state, value))
            })),
            _ => state.show(value).serialize(serializer),
        }
    }
}

impl Serialize for Exact<'_, Cell> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let lineage: smallvec::SmallVec<Cell, 4> = self.0.lineage(self.1).collect();
        serializer.collect_seq(lineage.iter().rev().map(|cell| self.0.show(self.0.key_of(*cell))))
    }
}

impl Serialize for Exact<'_, (Cell, Value)> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let (&Self(state, (cell, value)), mut write) = (self, serializer.serialize_seq(None)?);
        write.serialize_element(&Exact(state, cell))?;
        match value {
            Value::ABSENT => {}
            Value::BRANCH => write.serialize_element(&serde_json::Map::new())?,
            _ => write.serialize_element(&Exact(state, value))?,
        }
        write.end()
    }
}

impl<'s, T: Copy> Serialize for Exact<'s, &[T]>
where
    Exact<'s, T>: Serialize,
{
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_seq(self.1.iter().map(|item| Exact(self.0, *item)))
    }
}

impl<T> Exact<'_, &[T]> {
    pub(crate) fn is_empty(&self) -> bool {
        self.1.is_empty()
    }
}

impl State<'_> {
    /// Counts the cost of writing values out.
    pub(crate) fn afford_values(&self, values: impl IntoIterator<Item = Value>) -> Result<()> {
        self.meter
            .afford(values.into_iter().fold(0, |sum: usize, value| sum.saturating_add(self.weight(value))))
    }

    pub(crate) fn afford_patch(&self, patch: &[(Cell, Value)]) -> Result<()> {
        let keys = |cell| self.lineage(cell).map(|cell| self.origin(cell).key.into());
        self.afford_values(patch.iter().flat_map(|&(cell, value)| keys(cell).chain([value])))
    }

    pub(crate) fn export_patch(&self, patch: &[(Cell, Value)]) -> Result<Vec<u8>> {
        self.afford_patch(patch)?;
        crate::json::to_bytes(&Exact(self, patch))
    }

    pub(crate) fn import_exact(&mut self, json: Json) -> Result<Value> {
        if let Some(number) = json.get(TAG).and_then(|text| text.text()?.parse::<f64>().ok()) {
            return Ok(number.into());
        } else if !json.is_list() && !json.is_object() {
            return self.import(json);
        }
        self.spend(4 * (json.items().len() + json.entries().len()))?;
        let mut items = self.import_all(json)?;
        for (key, value) in json.pairs() {
            let key = match key.text().filter(|key| is_like_tag(key)) {
                Some(escaped) => self.intern(&escaped[1..]).into(),
                None => self.import(key)?,
            };
            items.extend([key, self.import_exact(value)?]);
        }
        self.compound(if json.is_list() { Kind::List } else { Kind::Object }, &items)
    }

    pub(crate) fn import_all(&mut self, list: Json) -> Result<Vec<Value>> {
        list.items().map(|item| self.import_exact(item)).collect()
    }

    pub(crate) fn import_patch(&mut self, writes: Json) -> Result<Patch> {
        self.spend(8 * writes.items().len())?;
        let mut patch = Patch::with_capacity(writes.items().len());
        for mut write in writes.items().map(Json::items) {
            let cell = self.cell_at(write.next().unwrap_or(Json::NULL));
            let value = match write.next() {
                Some(json) if json.is_object() && json.size() == 1 => Value::BRANCH,
                Some(json) => self.import_exact(json)?,
                None => Value::ABSENT,
            };
            patch.extend(cell.map(|cell| (cell, value)));
        }
        Ok(patch)
    }

    /// The cell that a list of keys leads to. An edited domain may have dropped the variable; its writes go with it.
    pub(crate) fn cell_at(&mut self, keys: Json) -> Option<Cell> {
        let mut keys = keys.items();
        let variable = self.child(Cell::ROOT, self.find(keys.next()?.text()?)?)?;
        keys.try_fold(variable, |cell, key| {
            let key = self.import(key).ok()?;
            Some(self.keyed_cell(cell, key))
        })
    }
}
