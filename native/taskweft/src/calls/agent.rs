//! An agent's blackboard, for the length of one operation on it. Between them it is a list of writes.

use crate::document::{Call, Request};
use crate::error::Result;
use crate::eval::World;
use crate::json::Json;
use crate::limits::Meter;
use crate::model::{Cell, Domain, Phase, Value};
use crate::search::{Ask, Problem};

pub struct Board<'d> {
    domain: &'d Domain,
    pub world: World<'d>,
}

impl<'d> Board<'d> {
    /// Has `read` read an argument, against the board as `ask` gives it.
    fn open<'j, T>(
        domain: &'d Domain,
        ask: Ask<'j>,
        meter: Meter,
        read: impl FnOnce(&mut Request<'j, 'd>) -> Result<T>,
    ) -> Result<(Self, T)> {
        let mut request = Request::new(domain, meter);
        ask.writes.map_or(Ok(()), |writes| request.state().restore(writes))?;
        let read = read(&mut request)?;
        let (_, world) = Problem::open(domain, Ask { writes: Some(Json::NULL), ..ask }, request)?;
        Ok((Self { domain, world }, read))
    }

    pub fn new(domain: &'d Domain, ask: Ask, meter: Meter) -> Result<Self> {
        Ok(Self::open(domain, ask, meter, |_| Ok(()))?.0)
    }

    pub fn get<'j>(
        domain: &'d Domain,
        ask: Ask<'j>,
        pointer: Json<'j>,
        meter: Meter,
    ) -> Result<(Self, Value)> {
        let (mut board, cell) = Self::open(domain, ask, meter, |request| request.cell(pointer))?;
        let state = &mut board.world.state;
        let default = domain.names.variables[state.origin(cell).variable as usize].default;
        let value = Some(state.read(cell)?).filter(|value| !value.is_absent()).unwrap_or(default);
        Ok((board, value))
    }

    /// Makes a write from outside, `[pointer, value]` or `[pointer]`, which must fit its variable's type, and says whether that changed anything.
    pub fn put<'j>(
        domain: &'d Domain,
        ask: Ask<'j>,
        assignment: Json<'j>,
        meter: Meter,
    ) -> Result<(Self, bool)> {
        let (mut board, patch) = Self::open(domain, ask, meter, |request| {
            request.assignment(assignment.items().next().unwrap_or(assignment), assignment.items().nth(1))
        })?;
        let state = &mut board.world.state;
        let before = state.fingerprint();
        state.patch(&patch)?;
        let has_changed = state.fingerprint() != before;
        Ok((board, has_changed))
    }

    /// What makes this board from the domain's initial state.
    pub fn writes(&mut self) -> Result<Vec<(Cell, Value)>> {
        let state = &mut self.world.state;
        state.spend(48 * state.mark() as usize)?;
        let writes = state.difference();
        state.spend(writes.iter().map(|(_, value)| state.weight(*value) / 4).sum())?;
        Ok(writes)
    }

    /// `steps` holds one step, which is step `index` of its plan.
    pub fn at_step<'j>(
        domain: &'d Domain,
        ask: Ask<'j>,
        steps: Json<'j>,
        index: u32,
        meter: Meter,
    ) -> Result<(Self, Vec<Call>)> {
        let (mut board, calls) = Self::open(domain, ask, meter, |request| request.steps(steps))?;
        board.world.step = index;
        Ok((board, calls))
    }

    /// Checks a step's conditions and, if they hold, applies its `on_start` effects. Gives the names that it bound.
    pub fn begin(&mut self, call: &Call) -> Result<Option<Vec<Value>>> {
        let (action, mark) = (&self.domain.actions[call.action as usize], self.world.state.mark());
        self.world.state.spend(3 * action.weight as usize)?;
        self.world.load(&call.args);
        if !self.world.apply(action)? {
            return Ok(None);
        }
        self.world.state.undo(mark);
        self.world.apply_phase(action, Phase::OnStart)?;
        let binds = action.body.iter().filter(|step| matches!(step, crate::model::Step::Bind(..))).count();
        Ok(Some(self.world.slots[call.args.len()..][..binds].to_vec()))
    }

    /// Applies a step's `on_success` effects, with the names that `begin` bound.
    pub fn finish(&mut self, call: &Call, bound: Json) -> Result<()> {
        let (action, mut frame) = (&self.domain.actions[call.action as usize], call.args.clone());
        self.world.state.spend(action.weight as usize)?;
        for value in bound.items() {
            frame.push(self.world.state.import(value)?);
        }
        self.world.load(&frame);
        self.world.apply_phase(action, Phase::OnSuccess)
    }
}
