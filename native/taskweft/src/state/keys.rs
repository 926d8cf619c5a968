//! Keys that are integers. `2` and `"2"` name the same cell, and a mark on the cell says which of them it shows.
//!
//! A mark is never undone. So a key that is added both as `2` and as `"2"` is an integer from then on.

use hashbrown::HashMap;

use super::{Cell, State, Symbol, Value};
use crate::json::{Json, spelled_integer};

#[derive(Clone, Default)]
pub(super) struct IntegerKeys {
    marks: HashMap<Cell, i64>,
    /// JSON and its pointers have only string keys. Actions add integer keys once anything else is in use.
    are_kept: bool,
}

impl State<'_> {
    #[inline(always)]
    pub(crate) fn keeps_integer_keys(&self) -> bool {
        self.base.integers.are_kept | self.own.integers.are_kept
    }

    pub(crate) fn keep_integer_keys(&mut self) {
        self.own.integers.are_kept = true;
    }

    /// The key of a cell, as a loop binds it and a caller sees it.
    #[inline(always)]
    pub fn key_of(&self, cell: Cell) -> Value {
        let integer = if self.keeps_integer_keys() { self.integer_key(cell) } else { None };
        integer.map_or_else(|| self.origin(cell).key.into(), Value::from)
    }

    #[inline(never)]
    pub(crate) fn integer_key(&self, cell: Cell) -> Option<i64> {
        self.own.integers.marks.get(&cell).or(self.base.integers.marks.get(&cell)).copied()
    }

    /// Makes the cell's key an integer, if it spells one.
    #[inline(never)]
    pub(crate) fn mark_integer(&mut self, cell: Cell) {
        if let Some(int) = spelled_integer(self.text(self.origin(cell).key)) {
            self.meter.charge(2);
            self.keep_integer_keys();
            self.own.integers.marks.insert(cell, int);
        }
    }

    /// Gives a cell the type of the key that it was made from.
    #[inline]
    pub(crate) fn adopt_key(&mut self, cell: Cell, key: Json) {
        if key.integer_key().is_some() {
            self.mark_integer(cell);
        }
    }

    /// The symbol that a string or an integer is looked up by.
    #[inline(always)]
    pub(crate) fn key_symbol(&mut self, key: Value) -> Option<Symbol> {
        key.symbol().or_else(|| key.int().map(|int| self.intern(itoa::Buffer::new().format(int))))
    }

    /// The cell of a string or an integer, which it shows from now on.
    pub(crate) fn keyed_cell(&mut self, parent: Cell, key: Value) -> Cell {
        let symbol = self.key_symbol(key).unwrap_or_else(|| self.intern(""));
        let cell = self.cell(parent, symbol);
        if key.int().is_some() {
            self.mark_integer(cell);
        }
        cell
    }
}
