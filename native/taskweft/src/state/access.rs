//! Reads and writes by cell, where an object is keys under a cell and a list is one value.

use super::cells::Origin;
use super::{Cell, Kind, State, Symbol, Value};
use crate::error::{Error, Result};
use crate::json::spelled_integer;

/// Writes to make in order. `ABSENT` clears a cell, and `BRANCH` makes sure that it holds an object.
pub type Patch = Vec<(Cell, Value)>;

impl State<'_> {
    /// The value at a cell, or `ABSENT`. Keys under the cell come as an object.
    pub(crate) fn read(&mut self, cell: Cell) -> Result<Value> {
        match self.raw(cell) {
            Value::BRANCH => {
                let (mut items, mut next) = (Vec::new(), self.first_child(cell));
                while let Some(child) = next {
                    self.spend(2)?;
                    items.extend([self.key_of(child), self.read(child)?]);
                    next = self.next_sibling(child);
                }
                self.compound(Kind::Object, &items)
            }
            Value::ABSENT if self.has_lists() => self.spend(1).map(|()| self.read_inside(cell)),
            value => Ok(value),
        }
    }

    /// The value at a cell that may name a part of a list.
    fn read_inside(&mut self, cell: Cell) -> Value {
        if !self.raw(cell).is_absent() {
            return self.raw(cell);
        }
        let origin = self.origin(cell);
        let holder = self.read_inside(origin.parent);
        self.bring_forward(holder);
        self.position(holder, origin.key).map_or(Value::ABSENT, |at| self.items(holder)[at])
    }

    /// Where a list or an object holds the value of a key. An index has no sign and no leading zero (RFC 6901).
    pub(crate) fn position(&self, holder: Value, key: Symbol) -> Option<usize> {
        let (items, text) = (self.items(holder), self.text(key));
        if holder.kind == Kind::Object {
            self.meter.charge(items.len() / 16);
            let integer = spelled_integer(text).map(Value::from);
            let is_key = |known: &Value| *known == key.into() || Some(*known) == integer;
            return items.iter().step_by(2).position(is_key).map(|at| 2 * at + 1);
        }
        self.meter.charge(text.len() / 16);
        let is_plain = text == "0" || !text.starts_with(['0', '+']);
        text.parse().ok().filter(|index| is_plain && *index < items.len())
    }

    /// Sets a cell, and the cells above it. An object becomes keys under it.
    #[inline(always)]
    pub(crate) fn write(&mut self, cell: Cell, value: Value) -> Result<()> {
        let old = self.raw(cell);
        if matches!(old.kind, Kind::Absent | Kind::Branch) || value.is_compound() {
            return self.reshape(cell, old, value);
        }
        self.replace(cell, old, value);
        Ok(())
    }

    #[inline(never)]
    fn reshape(&mut self, cell: Cell, old: Value, value: Value) -> Result<()> {
        let origin = self.origin(cell);
        let has_way = self.raw(origin.parent) == Value::BRANCH;
        if old.is_absent() && has_way && !value.is_compound() {
            self.change(cell, value);
            return Ok(());
        }
        if old.is_absent() && !has_way {
            if origin.depth as usize > self.meter.limits().depth {
                return Err(Error::argument(format!(
                    "the state is nested more than {} deep",
                    origin.depth - 1
                )));
            }
            let holder = self.read_inside(origin.parent);
            if !matches!(holder.kind, Kind::Absent | Kind::Null) {
                return self.write_inside(holder, cell, value);
            }
            if self.has_lists() && self.lineage(cell).any(|above| self.raw(above).kind == Kind::List) {
                let object = self.compound(Kind::Object, &[self.key_of(cell), value])?;
                return self.write(origin.parent, object);
            }
            self.write(origin.parent, Value::BRANCH)?;
        }
        while let Some(child) = self.first_child(cell) {
            self.clear(child)?;
        }
        self.own.cells.has_lists |= value.kind == Kind::List;
        self.change(cell, if value.kind == Kind::Object { Value::BRANCH } else { value });
        if value.kind == Kind::Object {
            if origin.depth as usize >= self.meter.limits().depth {
                return Err(Error::argument(format!("the state is nested more than {} deep", origin.depth)));
            }
            for at in (0..self.items(value).len()).step_by(2) {
                self.spend(8)?;
                let (key, item) = (self.items(value)[at], self.items(value)[at + 1]);
                let child = self.keyed_cell(cell, key);
                self.write(child, item)?;
            }
        }
        Ok(())
    }

    /// Writes a part of a list, or of an object in a list, by writing a changed copy of the whole.
    fn write_inside(&mut self, holder: Value, cell: Cell, value: Value) -> Result<()> {
        let Origin { parent, key, .. } = self.origin(cell);
        self.bring_forward(holder);
        let changed = match (self.position(holder, key), holder.kind) {
            (Some(at), Kind::List) => self.with_item(holder, at, value)?,
            (None, Kind::List) if self.text(key) == "-" => {
                self.with_item(holder, self.items(holder).len(), value)?
            }
            (position, Kind::Object) => {
                let mut items = self.items(holder).to_vec();
                match position {
                    Some(at) => items[at] = value,
                    None => items.extend([self.key_of(cell), value]),
                }
                self.compound(Kind::Object, &items)?
            }
            _ => {
                let (at, above, holder) = (self.pointer(cell), self.pointer(parent), self.show(holder));
                return Err(Error::argument(format!(
                    "cannot set `{at}`: `{above}` is {holder}, which has no such key"
                )));
            }
        };
        self.write(parent, changed)
    }

    /// Unsets a cell and all under it.
    pub(crate) fn clear(&mut self, cell: Cell) -> Result<()> {
        self.spend(2)?;
        while let Some(child) = self.first_child(cell) {
            self.clear(child)?;
        }
        if !self.raw(cell).is_absent() {
            self.change(cell, Value::ABSENT);
        } else if self.has_lists() && !self.read_inside(cell).is_absent() {
            return Err(Error::argument(format!(
                "cannot clear `{}`, which is part of a list",
                self.pointer(cell)
            )));
        }
        Ok(())
    }

    /// Unsets a cell, and each cell above it that is left with no keys.
    pub(crate) fn retract(&mut self, mut cell: Cell) {
        while cell != Cell::ROOT && !self.raw(cell).is_absent() && self.first_child(cell).is_none() {
            self.change(cell, Value::ABSENT);
            cell = self.origin(cell).parent;
        }
    }

    /// Makes writes from outside.
    pub fn patch(&mut self, patch: &[(Cell, Value)]) -> Result<()> {
        self.spend(4 * patch.len())?;
        patch.iter().try_for_each(|&(cell, value)| match value {
            Value::ABSENT => self.clear(cell),
            Value::BRANCH if self.raw(cell) == Value::BRANCH => Ok(()),
            Value::BRANCH if self.has_lists() => {
                let empty = self.compound(Kind::Object, &[])?;
                self.write(cell, empty)
            }
            _ => self.write(cell, value),
        })
    }
}
