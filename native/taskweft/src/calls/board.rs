//! An agent's blackboard, for the length of one operation on it. Between them it is a list of writes.

use super::Start;
use crate::document::{Ask, Request};
use crate::error::{Error, Result};
use crate::eval::{Access, World};
use crate::json::Json;
use crate::limits::Meter;
use crate::model::{Action, Call, Domain, Phase, Problem, Step};
use crate::state::{Cell, Patch, Value};

pub struct Board<'d> {
    domain: &'d Domain,
    pub world: World<'d>,
    /// The state before the operation.
    mark: u32,
}

impl<'d> Board<'d> {
    /// Has `read` read the operation's argument, against the board as `ask` gives it.
    pub fn open<'j, T>(
        start: &'d Start,
        ask: Ask<'j>,
        meter: Meter,
        read: impl FnOnce(&mut Request<'j, 'd>) -> Result<T>,
    ) -> Result<(Self, T)> {
        let (domain, mut request) = (&*start.domain, start.request(meter));
        ask.writes.map_or(Ok(()), |writes| request.state().restore(writes))?;
        let read = read(&mut request)?;
        let ask = Ask { writes: Some(Json::NULL), seed: ask.seed, ..Ask::default() };
        let (problem, state) = Problem::read(domain, ask, request)?;
        Ok((Self { domain, mark: state.mark(), world: World::new(domain, &problem, state) }, read))
    }

    pub fn get(&mut self, cell: Cell) -> Result<Value> {
        let state = &mut self.world.state;
        let names = &self.domain.names;
        // Directly under a variable, a caller's number is more likely a key than an index.
        let item = names.list_above(cell, state).filter(|_| state.origin(cell).depth > 2);
        Ok(state.read(cell)?.or(item.map_or(names.variable_of(cell, state).default, |(_, item)| item)))
    }

    /// Makes writes from outside, and gives those that undo them; none if they changed nothing.
    pub fn patch(&mut self, patch: &Patch) -> Result<Patch> {
        let state = &mut self.world.state;
        state.patch(patch)?;
        let mut reversal = state.reversal(self.mark)?;
        reversal.retain(|(cell, before)| state.raw(*cell) != *before);
        Ok(reversal)
    }

    /// Gives the writes that undo the effects, with one for each key that was already as they wanted it.
    fn affect(&mut self, action: &Action, phase: Phase) -> Result<Patch> {
        self.world.accesses = Some(Vec::new());
        self.world.apply_phase(action, phase)?;
        let mut reversal = Patch::new();
        for (cell, access) in self.world.accesses.take().unwrap_or_default() {
            let is_cleared = access == Access::Write && self.world.state.read(cell)?.is_absent();
            reversal.extend(is_cleared.then_some((cell, Value::ABSENT)));
        }
        reversal.extend(self.world.state.reversal(self.mark)?);
        Ok(reversal)
    }

    /// `steps` holds one step, which is step `index` of its plan.
    fn take_up<'c>(&mut self, steps: &'c [Call], index: u32) -> Result<(&'d Action, &'c Call)> {
        let call = steps.first().ok_or_else(|| Error::argument("no step was given"))?;
        let action = &self.domain.actions[call.action];
        self.world.step = index;
        self.world.state.spend(3 * action.weight as usize).map(|()| (action, call))
    }

    /// Checks a step's conditions and, if they hold, applies its `on_start` effects. Gives their reversal,
    /// and the names that it bound.
    pub fn begin(&mut self, steps: &[Call], index: u32) -> Result<Option<(Patch, Vec<Value>)>> {
        let (action, call) = self.take_up(steps, index)?;
        self.world.load(&call.args);
        if !self.world.apply(action)? {
            return Ok(None);
        }
        self.world.state.undo(self.mark);
        let reversal = self.affect(action, Phase::OnStart)?;
        let binds = action.body.iter().filter(|step| matches!(step, Step::Bind(..))).count();
        Ok(Some((reversal, self.world.slots[call.args.len()..][..binds].to_vec())))
    }

    /// Applies a step's `on_success` effects, with the names that `begin` bound. Gives their reversal.
    pub fn finish(&mut self, steps: &[Call], index: u32, bound: Json) -> Result<Patch> {
        let (action, call) = self.take_up(steps, index)?;
        let mut frame = call.args.clone();
        for value in bound.items() {
            frame.push(self.world.state.import(value)?);
        }
        self.world.load(&frame);
        self.affect(action, Phase::OnSuccess)
    }
}
