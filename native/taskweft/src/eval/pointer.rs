//! Follows pointers and fills templates.

use std::fmt::Write;

use smallvec::SmallVec;

use super::{Access, World};
use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::model::{Cell, Key, Kind, Piece, Pointer, Symbol, Template, Value};
use crate::state::{Fingerprint, View};

impl World<'_> {
    /// The value at a pointer, or its variable's default.
    #[inline]
    pub(crate) fn fetch(&mut self, pointer: &Pointer) -> Result<Value> {
        let value = self.stored(pointer)?;
        Ok(if value.is_absent() { pointer.default } else { value })
    }

    /// The value at a pointer, or `ABSENT`.
    #[inline]
    pub(crate) fn stored(&mut self, pointer: &Pointer) -> Result<Value> {
        let value = self.existing_cell(pointer)?.map_or(Value::ABSENT, |cell| self.state.raw(cell));
        if value.kind == Kind::Branch
            || self.accesses.is_some()
            || (value.is_absent() && self.state.has_lists())
        {
            let cell = self.cell(pointer)?;
            return self.read(cell).map_err(|error| error.placed(pointer.place));
        }
        Ok(value)
    }

    #[inline]
    pub(crate) fn existing_cell(&mut self, pointer: &Pointer) -> Result<Option<Cell>> {
        let mut cell = pointer.start;
        for key in &pointer.keys {
            let key = self.key(key, pointer.place)?;
            let Some(child) = self.state.child(cell, key) else { return Ok(None) };
            cell = child;
        }
        Ok(Some(cell))
    }

    /// The cell that a pointer names, made if it is new.
    #[inline]
    pub(crate) fn cell(&mut self, pointer: &Pointer) -> Result<Cell> {
        let mut cell = pointer.start;
        for key in &pointer.keys {
            let key = self.key(key, pointer.place)?;
            cell = self.state.cell(cell, key);
        }
        Ok(cell)
    }

    pub(crate) fn read(&mut self, cell: Cell) -> Result<Value> {
        if self.accesses.is_some() {
            self.note_read(cell);
        }
        self.state.read(cell)
    }

    fn note_read(&mut self, cell: Cell) {
        let Some(accesses) = &mut self.accesses else { return };
        let lists = self.state.lineage(cell).filter(|above| self.state.raw(*above).kind == Kind::List);
        accesses.extend(lists.map(|list| (list, Access::Read)));
        let mut pending = vec![cell];
        while let Some(cell) = pending.pop() {
            accesses.push((cell, Access::Read));
            pending.extend(self.state.children(cell));
        }
    }

    pub(super) fn note(&mut self, cell: Cell, access: Access) {
        if let Some(accesses) = &mut self.accesses {
            accesses.push((cell, access));
        }
    }

    #[inline]
    pub(crate) fn key(&mut self, key: &Key, place: Place) -> Result<Symbol> {
        match key {
            Key::Slot(slot) => self.as_key(self.slots[*slot as usize], place),
            Key::Name(name) => Ok(*name),
            Key::Text(template) => self.fill(template),
        }
    }

    /// A string is its own key; any other scalar is the key that spells it.
    #[inline]
    pub(crate) fn as_key(&mut self, value: Value, place: Place) -> Result<Symbol> {
        match value.symbol() {
            Some(symbol) => Ok(symbol),
            None => self.spelling(value, place),
        }
    }

    fn spelling(&mut self, value: Value, place: Place) -> Result<Symbol> {
        let print = Fingerprint::EMPTY.with(value.kind as u64, value.bits);
        match self.texts.get(print) {
            Some(symbol) => Ok(symbol),
            None => self.spell(print, &[value], place),
        }
    }

    pub(super) fn fill(&mut self, template: &Template) -> Result<Symbol> {
        let mut print = Fingerprint::EMPTY;
        let shape = (u64::from(template.shape.0) + 1) << 8;
        for piece in template.pieces.iter().filter(|piece| !matches!(piece, Piece::Literal(_))) {
            let value = self.piece(piece)?;
            print = print.with(shape | value.kind as u64, value.bits);
        }
        if let Some(symbol) = self.texts.get(print) {
            return Ok(symbol);
        }
        let parts =
            template.pieces.iter().map(|piece| self.piece(piece)).collect::<Result<SmallVec<[_; 8]>>>()?;
        self.spell(print, &parts, template.place)
    }

    #[inline]
    fn piece(&mut self, piece: &Piece) -> Result<Value> {
        match piece {
            Piece::Slot(slot) => Ok(self.slots[*slot as usize]),
            Piece::Literal(text) => Ok((*text).into()),
            Piece::Variable(pointer) => self.fetch(pointer),
        }
    }

    fn spell(&mut self, print: Fingerprint, parts: &[Value], place: Place) -> Result<Symbol> {
        let bytes: usize = parts.iter().map(|part| self.state.weight(*part)).sum();
        self.state.afford(4 + bytes / 32, 3 * bytes)?;
        let mut text = String::with_capacity(bytes);
        for &part in parts {
            match self.state.view(part) {
                View::Text(part) => text.push_str(part),
                View::Int(int) => text.push_str(itoa::Buffer::new().format(int)),
                // 2.0 equals 2, so both spell the same key.
                View::Float(float) => _ = write!(text, "{}", float + 0.0),
                View::Null | View::Bool(_) => _ = write!(text, "{}", self.state.show(part)),
                View::List(_) | View::Object(_) => {
                    return Err(Error::at(
                        place,
                        format!("{} cannot be a key or a part of a text", self.state.show(part)),
                    ));
                }
            }
        }
        let symbol = self.state.intern(&text);
        self.texts.insert(print, symbol);
        Ok(symbol)
    }
}
