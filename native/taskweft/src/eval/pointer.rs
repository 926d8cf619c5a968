//! Follows pointers and fills templates.

use std::fmt::Write;

use smallvec::SmallVec;

use super::{Access, World};
use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::model::{Expr, Key, Piece, Pointer, Template};
use crate::state::{Cell, Fingerprint, Kind, Symbol, Value, View};

impl World<'_> {
    /// The value at a pointer, or its variable's default.
    #[inline(always)]
    pub(crate) fn fetch(&mut self, pointer: &Pointer) -> Result<Value> {
        Ok(self.stored(pointer)?.or(pointer.default))
    }

    /// The value at a pointer, or `ABSENT`.
    #[inline(always)]
    pub(crate) fn stored(&mut self, pointer: &Pointer) -> Result<Value> {
        let cell = self.existing_cell(pointer)?;
        let value = cell.map_or(Value::ABSENT, |cell| self.state.raw(cell));
        if value.kind == Kind::Branch
            || (self.accesses.is_some() && self.may_change(pointer))
            || (value.is_absent() && self.state.has_lists())
        {
            return self.read_with_care(pointer, cell);
        }
        Ok(value)
    }

    /// Whether some action writes the pointer's variable. Only such a read can order two steps.
    #[inline]
    pub(crate) fn may_change(&self, pointer: &Pointer) -> bool {
        self.variables
            .get(self.state.origin(pointer.start).variable as usize)
            .is_none_or(|variable| variable.written)
    }

    #[inline(never)]
    fn read_with_care(&mut self, pointer: &Pointer, found: Option<Cell>) -> Result<Value> {
        let cell = found.map_or_else(|| self.cell(pointer), Ok)?;
        self.read(cell).map_err(|error| error.placed(pointer.place))
    }

    #[inline(always)]
    pub(crate) fn existing_cell(&mut self, pointer: &Pointer) -> Result<Option<Cell>> {
        let mut cell = pointer.start;
        for key in &pointer.keys {
            let key = self.key(key, pointer.place)?;
            let Some(child) = self.state.recent_child(cell, key) else { return Ok(None) };
            cell = child;
        }
        Ok(Some(cell))
    }

    /// The cell that a pointer names, made if it is new.
    #[inline(always)]
    pub(crate) fn cell(&mut self, pointer: &Pointer) -> Result<Cell> {
        let mut cell = pointer.start;
        for key in &pointer.keys {
            let key = self.key(key, pointer.place)?;
            cell = self.state.recent_child(cell, key).unwrap_or_else(|| self.state.cell(cell, key));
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
        if self.state.has_lists() {
            accesses.extend(lists.map(|list| (list, Access::Read)));
        }
        let mut pending = SmallVec::<Cell, 4>::from([cell]);
        while let Some(cell) = pending.pop() {
            self.state.meter.charge(1);
            accesses.push((cell, Access::Read));
            if self.state.raw(cell).is_branch() {
                pending.extend(self.state.children(cell));
            }
        }
    }

    /// Ends the noting. What no action writes cannot order two steps.
    pub(crate) fn take_accesses(&mut self) -> Vec<(Cell, Access)> {
        let mut accesses = self.accesses.take().unwrap_or_default();
        let variable = |cell: Cell| self.variables.get(self.state.origin(cell).variable as usize);
        accesses.retain(|(cell, _)| {
            *cell != Cell::ROOT
                && variable(*cell).is_some_and(|variable| variable.written && !variable.is_tally)
        });
        // A write stands for a read of the same cell.
        accesses.sort_unstable_by_key(|(cell, access)| (*cell, *access != Access::Write, *access as u8));
        accesses.dedup_by(|later, earlier| {
            later.0 == earlier.0 && (later.1 == earlier.1 || earlier.1 == Access::Write)
        });
        accesses
    }

    pub(crate) fn note(&mut self, cell: Cell, access: Access) {
        if let Some(accesses) = &mut self.accesses {
            accesses.push((cell, access));
        }
    }

    #[inline(always)]
    pub(crate) fn key(&mut self, key: &Key, place: Place) -> Result<Symbol> {
        match key {
            Key::Slot(slot) => self.as_key(self.slots[*slot as usize], place),
            Key::Name(name) => Ok(*name),
            Key::Text(template) => self.fill(template),
            Key::Computed(expr) => self.computed_key(expr, place),
        }
    }

    /// The value that a key is spelled from; none for a key that is written out.
    pub(super) fn given_key(&mut self, key: &Key) -> Result<Option<Value>> {
        match key {
            Key::Name(_) => Ok(None),
            Key::Slot(slot) => Ok(Some(self.slots[*slot as usize])),
            Key::Text(template) => self.fill(template).map(|text| Some(text.into())),
            Key::Computed(expr) => self.evaluate(expr).map(Some),
        }
    }

    /// Before a write that adds keys on the way to `cell`: each that spells an integer is one, unless it came as a string.
    #[inline(never)]
    pub(super) fn type_new_keys(&mut self, pointer: &Pointer, mut cell: Cell) -> Result<()> {
        let mut keys = pointer.keys.iter().rev();
        while self.state.raw(cell).is_absent() && self.state.origin(cell).depth > 1 {
            let given = keys.next().map_or(Ok(None), |key| self.given_key(key))?;
            if given.is_none_or(|key| key.symbol().is_none()) {
                self.state.mark_integer(cell);
            }
            cell = self.state.origin(cell).parent;
        }
        Ok(())
    }

    /// A read of a new key follows its keys twice, so keys within keys can take long, and are counted.
    #[inline(never)]
    fn computed_key(&mut self, expr: &Expr, place: Place) -> Result<Symbol> {
        self.state.spend(1)?;
        let value = self.evaluate(expr)?;
        self.as_key(value, place)
    }

    /// A string is its own key; any other scalar is the key that spells it.
    #[inline(always)]
    pub(crate) fn as_key(&mut self, value: Value, place: Place) -> Result<Symbol> {
        match value.symbol() {
            Some(symbol) => Ok(symbol),
            None => self.spelling(value, place),
        }
    }

    #[inline(never)]
    fn spelling(&mut self, value: Value, place: Place) -> Result<Symbol> {
        let fingerprint = Fingerprint::EMPTY.with_values(&[value]);
        match self.texts.get(fingerprint) {
            Some(symbol) => Ok(symbol),
            None => self.spell(fingerprint, &[value], place),
        }
    }

    #[inline(never)]
    pub(super) fn fill(&mut self, template: &Template) -> Result<Symbol> {
        let pair = match template.pieces[..] {
            [Piece::Slot(a), Piece::Literal(_), Piece::Slot(b)] => {
                self.slots[a as usize].symbol().zip(self.slots[b as usize].symbol())
            }
            _ => None,
        };
        let fingerprint = match pair {
            Some((a, b)) => Fingerprint::of_symbols(a, b, template.shape),
            None => {
                template.pieces.iter().try_fold(Fingerprint::EMPTY.with(0, 0), |fingerprint, piece| {
                    Result::Ok(fingerprint.with_values(&[self.piece(piece)?]))
                })?
            }
        };
        if let Some(symbol) = self.texts.get(fingerprint) {
            return Ok(symbol);
        }
        let parts =
            template.pieces.iter().map(|piece| self.piece(piece)).collect::<Result<SmallVec<_, 8>>>()?;
        self.spell(fingerprint, &parts, template.place)
    }

    #[inline]
    fn piece(&mut self, piece: &Piece) -> Result<Value> {
        match piece {
            Piece::Slot(slot) => Ok(self.slots[*slot as usize]),
            Piece::Literal(text) => Ok((*text).into()),
            Piece::Variable(pointer) => self.fetch(pointer),
        }
    }

    #[inline(never)]
    fn spell(&mut self, fingerprint: Fingerprint, parts: &[Value], place: Place) -> Result<Symbol> {
        let bytes: usize = parts.iter().map(|part| self.state.weight(*part)).sum();
        self.state.meter.afford(64 + 3 * bytes)?;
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
        self.texts.insert(fingerprint, symbol);
        Ok(symbol)
    }
}
