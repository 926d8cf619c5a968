//! Finds, one after another, the ways in which a list of guards can hold.

use super::{Access, World};
use crate::error::{Cause, Error, Result};
use crate::model::{Guard, Pointer, Slot};
use crate::state::{Cell, Kind, Value};

impl World<'_> {
    /// Leaves the first match in the frame or, with `resume`, the match after the one that is there.
    #[inline(always)]
    pub(crate) fn matches(&mut self, guards: &[Guard], resume: bool) -> Result<bool> {
        if guards.is_empty() {
            Ok(!resume)
        } else {
            self.find_match(guards, if resume { guards.len() } else { 0 }, !resume)
        }
    }

    /// Goes on from the guard `at` if those before it have `passed`, and otherwise from the last choice before it.
    pub(super) fn find_match(&mut self, guards: &[Guard], mut at: usize, mut passed: bool) -> Result<bool> {
        loop {
            while passed {
                let verdict = match guards.get(at) {
                    None => return Ok(true),
                    // The commonest guard by far is spared the jump through a table.
                    Some(Guard::Check(expr, place)) if self.failed_guards.is_none() => {
                        self.holds(expr, *place)
                    }
                    Some(guard) => self.pass(guard),
                };
                passed = verdict.inspect_err(|_| self.cut_at = at)?;
                at += usize::from(passed);
            }
            while !passed {
                let Some(previous) = at.checked_sub(1) else { return Ok(false) };
                if let Guard::Each(slot, _) = &guards[previous] {
                    self.state.spend(guards.len() - previous)?;
                    passed = self.advance(*slot, &guards[at..])?;
                }
                at -= usize::from(!passed);
            }
        }
    }

    /// Whether a loop's guards hold for one key, which a list must have at least `times` times.
    pub(crate) fn matches_key(
        &mut self,
        guards: &[Guard],
        key: Value,
        times: impl Fn() -> usize,
    ) -> Result<bool> {
        for guard in guards {
            if !self.pass(guard)? {
                return Ok(false);
            }
            if let Guard::Each(slot, _) = guard
                && !self.stand_on(*slot, key, &times)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The keys or items that an `each` has to choose from.
    pub(crate) fn range_of(&mut self, slot: Slot, pointer: &Pointer, keys: &mut Vec<Value>) -> Result<()> {
        let mut stands = self.begin(slot, pointer)?;
        while stands {
            self.state.spend(1)?;
            keys.push(self.slots[slot as usize]);
            stands = self.advance(slot, &[])?;
        }
        Ok(())
    }

    /// Makes an `each` choose one key, if it has that. As in `retrace`, only that key counts as read.
    pub(crate) fn choose(&mut self, slot: Slot, pointer: &Pointer, key: Value) -> Result<bool> {
        let Some(parent) = self.existing_cell(pointer)?.filter(|cell| self.state.raw(*cell) == Value::BRANCH)
        else {
            return Ok(self.begin(slot, pointer)? && self.stand_on(slot, key, || 1)?);
        };
        let cell = self.state.key_symbol(key).and_then(|key| self.state.recent_child(parent, key));
        cell.inspect(|cell| self.note(*cell, Access::Read));
        Ok(self.stand_on_key(slot, cell.filter(|cell| !self.state.raw(*cell).is_absent())))
    }

    /// Moves from the first key or item to the given one.
    pub(super) fn stand_on(&mut self, slot: Slot, key: Value, times: impl Fn() -> usize) -> Result<bool> {
        let (items, first) = (self.slots[slot as usize + 1], Cell(self.slots[slot as usize + 2].bits as u32));
        if items.is_branch() {
            let cell = self
                .state
                .key_symbol(key)
                .and_then(|key| self.state.child(self.state.origin(first).parent, key));
            return Ok(self.stand_on_key(slot, cell.filter(|cell| !self.state.raw(*cell).is_absent())));
        }
        self.state.spend(self.state.items(items).len())?;
        let keys = self.state.items(items).iter().enumerate().step_by(items.kind.stride());
        let found = keys.filter(|(_, item)| **item == key).nth(times().saturating_sub(1));
        Ok(found.map(|(index, _)| index as u64).is_some_and(|index| self.stand_on_item(slot, items, index)))
    }

    /// For guards inside an expression, whose failures are no reason by themselves.
    pub(super) fn matches_quietly(&mut self, guards: &[Guard]) -> Result<bool> {
        let failed_guards = self.failed_guards.take();
        let matched = self.matches(guards, false);
        self.failed_guards = failed_guards;
        matched
    }

    #[inline(always)]
    fn pass(&mut self, guard: &Guard) -> Result<bool> {
        let (holds, expr, place) = match guard {
            Guard::Check(expr, place) => (self.holds(expr, *place)?, expr, place),
            Guard::Bind(slot, expr) => {
                self.slots[*slot as usize] = self.evaluate(expr)?;
                return Ok(true);
            }
            Guard::Each(slot, pointer) => return self.begin(*slot, pointer),
            Guard::Preview(expr, place) => match self.holds(expr, *place) {
                Err(error) if matches!(error.cause(), Cause::Evaluation(_)) => return Ok(true),
                holds => (holds?, expr, place),
            },
        };
        if !holds && self.failed_guards.is_some() {
            self.record_failure(expr, *place);
        }
        Ok(holds)
    }

    /// A position is kept in two slots, as a list and an index, or as `BRANCH` and a cell.
    /// The index and the cell are tagged as branches too, so that `math/random` takes no notice of them.
    #[inline(never)]
    pub(super) fn begin(&mut self, slot: Slot, pointer: &Pointer) -> Result<bool> {
        if self.accesses.is_some() {
            let cell = self.cell(pointer)?;
            self.note(cell, Access::Read);
        }
        let cell = self.existing_cell(pointer)?;
        let found = match cell.filter(|cell| self.state.raw(*cell) == Value::BRANCH) {
            Some(cell) => self.stand_on_key(slot, self.state.first_child(cell)),
            // A default that is a scalar stands for what the keys hold, and says that there are none.
            None => match self.stored(pointer)?.or(if pointer.default.is_compound() {
                pointer.default
            } else {
                Value::NULL
            }) {
                items if items.is_compound() => self.stand_on_item(slot, items, 0),
                Value::NULL => false,
                scalar => {
                    let (at, scalar) = (self.render_pointer(pointer), self.state.show(scalar));
                    return Err(Error::at(
                        pointer.place,
                        format!("{at} is {scalar}, which has no keys or items"),
                    ));
                }
            },
        };
        if !found && self.failed_guards.is_some() {
            self.record_emptiness(pointer);
        }
        Ok(found)
    }

    /// `rest` are the guards after the choice.
    #[inline(always)]
    pub(super) fn advance(&mut self, slot: Slot, rest: &[Guard]) -> Result<bool> {
        let (items, position) = (self.slots[slot as usize + 1], self.slots[slot as usize + 2].bits);
        if items.kind != Kind::Branch {
            return Ok(self.stand_on_item(slot, items, position + items.kind.stride() as u64));
        }
        let mut cell = self.state.next_sibling(Cell(position as u32));
        // An explanation and a schedule must hear of every key.
        if cell.is_some() && !rest.is_empty() && self.failed_guards.is_none() && self.accesses.is_none() {
            cell = self.sift(cell, slot, rest)?;
        }
        Ok(self.stand_on_key(slot, cell))
    }

    #[inline]
    pub(super) fn stand_on_key(&mut self, slot: Slot, cell: Option<Cell>) -> bool {
        cell.map(|cell| self.stand(slot, self.state.key_of(cell), Value::BRANCH, cell.0.into())).is_some()
    }

    pub(super) fn stand_on_item(&mut self, slot: Slot, items: Value, index: u64) -> bool {
        let item = self.state.items(items).get(index as usize).copied();
        item.map(|item| self.stand(slot, item, items, index)).is_some()
    }

    #[inline]
    fn stand(&mut self, slot: Slot, value: Value, items: Value, position: u64) {
        let frame = &mut self.slots[slot as usize..][..Guard::EACH_SLOTS as usize];
        (frame[0], frame[1], frame[2]) = (value, items, Value { kind: Kind::Branch, bits: position });
    }

    /// Reads again what the match in the frame depends on, without the candidates that failed before it.
    pub(crate) fn retrace(&mut self, guards: &[Guard]) -> Result<()> {
        for guard in guards {
            match guard {
                Guard::Bind(_, expr) | Guard::Check(expr, _) => _ = self.evaluate(expr)?,
                Guard::Preview(..) => {}
                Guard::Each(slot, pointer) => match self.slots[*slot as usize + 1] {
                    Value::BRANCH => {
                        self.note(Cell(self.slots[*slot as usize + 2].bits as u32), Access::Read)
                    }
                    _ => _ = self.stored(pointer)?,
                },
            }
        }
        Ok(())
    }
}
