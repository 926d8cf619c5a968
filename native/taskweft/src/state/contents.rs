//! The state as a whole, for callers.

use serde::ser::{Serialize, Serializer};

use super::{Cell, State, Value};
use crate::error::Result;

pub enum Content {
    Value(Value),
    Keys(Cell),
}

impl State<'_> {
    /// The keys that are set under a cell, in order.
    pub fn entries(&self, cell: Cell) -> impl Iterator<Item = (Value, Content)> {
        self.children(cell).map(|child| {
            let value = self.raw(child);
            (self.key_of(child), if value.is_branch() { Content::Keys(child) } else { Content::Value(value) })
        })
    }

    /// Counts the cost of writing the whole state out.
    pub(crate) fn afford_contents(&mut self) -> Result<()> {
        self.spend(4 * self.cell_count())?;
        let set = (0..self.cell_count() as u32).map(Cell).filter(|cell| !self.raw(*cell).is_absent());
        let weight: usize =
            set.map(|cell| self.weight(self.raw(cell)) + self.text(self.origin(cell).key).len()).sum();
        self.meter.afford(weight)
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
