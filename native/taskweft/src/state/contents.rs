//! The state as a whole, for callers.

use serde::ser::{Serialize, Serializer};

use super::State;
use crate::error::Result;
use crate::json::Json;
use crate::model::{Cell, Value};

pub enum Content {
    Value(Value),
    Keys(Cell),
}

impl State<'_> {
    /// The keys that are set under a cell, in order.
    pub fn entries(&self, cell: Cell) -> impl Iterator<Item = (&str, Content)> {
        self.children(cell).map(|child| {
            let value = self.raw(child);
            (
                self.text(self.origin(child).key),
                if value.is_branch() { Content::Keys(child) } else { Content::Value(value) },
            )
        })
    }

    /// Counts the cost of writing the whole state out, beside `bytes` that are in use already.
    pub fn afford_contents(&mut self, bytes: usize) -> Result<()> {
        self.spend(4 * self.cell_count())?;
        let set = (0..self.cell_count() as u32).map(Cell).filter(|cell| !self.raw(*cell).is_absent());
        let weight: usize =
            set.map(|cell| self.weight(self.raw(cell)) + self.text(self.origin(cell).key).len()).sum();
        self.afford(weight / 16, bytes + weight)
    }

    /// Writes that set every key, in order.
    pub fn snapshot(&self) -> Vec<(Cell, Value)> {
        let (mut writes, mut next) =
            (Vec::from_iter(self.children(Cell::ROOT).map(|cell| (cell, self.raw(cell)))), 0);
        while let Some(&(cell, _)) = writes.get(next) {
            writes.extend(self.children(cell).map(|child| (child, self.raw(child))));
            next += 1;
        }
        writes
    }

    /// Makes the writes that `difference` gave: `[keys, value]` sets a key, and `[keys]` clears it.
    pub(crate) fn restore(&mut self, writes: Json) -> Result<()> {
        for write in writes.items() {
            let mut cell = Cell::ROOT;
            for key in write.items().next().into_iter().flat_map(Json::items) {
                let key = self.intern(key.text().unwrap_or_default());
                // A reloaded domain may have dropped the variable; its writes go with it.
                let Some(child) =
                    self.child(cell, key).or_else(|| (cell != Cell::ROOT).then(|| self.cell(cell, key)))
                else {
                    break;
                };
                cell = child;
            }
            let value = match write.items().nth(1) {
                Some(json) if json.is_object() => Value::BRANCH,
                Some(json) => self.import(json)?,
                None => Value::ABSENT,
            };
            if cell != Cell::ROOT {
                self.patch(&[(cell, value)])?;
            }
        }
        Ok(())
    }

    pub(crate) fn contents(&self) -> impl Serialize {
        Keys(self, Cell::ROOT)
    }
}

struct Keys<'s>(&'s State<'s>, Cell);

impl Serialize for Keys<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let Self(state, cell) = *self;
        match state.raw(cell) {
            Value::BRANCH => serializer.collect_map(
                state.children(cell).map(|child| (state.text(state.origin(child).key), Keys(state, child))),
            ),
            value => state.show(value).serialize(serializer),
        }
    }
}
