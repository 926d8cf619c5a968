//! Whether the bindings of a goal hold.

use super::World;
use super::expr::Values;
use crate::error::Result;
use crate::model::{Achieve, Binding, Target};
use crate::rebac::Formula;
use crate::state::{Cell, Value};

impl World<'_> {
    /// Works out each binding's keys and value in the present frame.
    pub(crate) fn binding_args(&mut self, bindings: &[Binding], args: &mut Vec<Value>) -> Result<()> {
        self.state.spend(bindings.len())?;
        for Binding { target, keys, value, place, .. } in bindings {
            let first = args.len();
            for key in keys {
                args.push(self.key(key, *place)?.into());
            }
            if self.state.keeps_integer_keys()
                && let Target::Variable { mut cell, .. } = *target
            {
                for (key, arg) in keys.iter().zip(&mut args[first..]) {
                    cell = self.bound_cell(cell, &[*arg]);
                    let is_new = self.state.raw(cell).is_absent();
                    let given =
                        if is_new { self.given_key(key)?.filter(|key| key.int().is_some()) } else { None };
                    *arg = given.unwrap_or(self.state.key_of(cell));
                }
            }
            args.push(self.evaluate(value)?);
        }
        Ok(())
    }

    /// The cell that a goal's binding is about.
    pub(crate) fn bound_cell(&mut self, variable: Cell, keys: &[Value]) -> Cell {
        keys.iter().fold(variable, |cell, key| {
            self.state.key_symbol(*key).map_or(cell, |key| self.state.cell(cell, key))
        })
    }

    /// What a goal's binding finds, and whether that is what it wants.
    pub(crate) fn meets(
        &mut self,
        binding: &Binding,
        keys: &[Value],
        wanted: Value,
    ) -> Result<(Value, bool)> {
        match binding.target {
            Target::Variable { cell, default } => {
                let cell = self.bound_cell(cell, keys);
                let found = self.read(cell)?.or(default);
                Ok((found, self.state.equal(found, wanted)?))
            }
            Target::Relation(relation) => {
                let (subject, object) =
                    (self.as_key(keys[0], binding.place)?, self.as_key(wanted, binding.place)?);
                let holds = self.is_related(subject, &Formula::relation(relation), object)?;
                Ok((holds.into(), holds))
            }
        }
    }

    pub(crate) fn has_achieved(&mut self, achieve: &Achieve, args: &[Value]) -> Result<bool> {
        for (binding, keys, wanted) in Binding::with_args(&achieve.bindings, args) {
            if !self.meets(binding, keys, wanted)?.1 {
                return Ok(false);
            }
        }
        if achieve.conditions.is_empty() { Ok(true) } else { self.meets_conditions(achieve, args) }
    }

    /// Leaves the frame as it was.
    pub(crate) fn meets_conditions(&mut self, achieve: &Achieve, args: &[Value]) -> Result<bool> {
        let frame: Values = achieve.captures.iter().map(|slot| self.slots[*slot as usize]).collect();
        self.state.spend(achieve.text.map_or(0, |text| self.state.text(text).len() / 24))?;
        self.load_captures(achieve, args);
        // A condition that fails on the way to the goal is no reason for a failure.
        let failed_guards = self.failed_guards.take();
        let unmet = achieve
            .conditions
            .iter()
            .map(|(condition, place)| self.holds(condition, *place))
            .find(|holds| !matches!(holds, Ok(true)));
        self.failed_guards = failed_guards;
        self.load_captures(achieve, &frame);
        unmet.unwrap_or(Ok(true))
    }

    pub(crate) fn load_captures(&mut self, achieve: &Achieve, args: &[Value]) {
        for (slot, value) in achieve.captures.iter().rev().zip(args.iter().rev()) {
            self.slots[*slot as usize] = *value;
        }
    }
}
