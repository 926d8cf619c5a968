//! An agent's blackboard, for the length of one operation on it. Between them it is a list of writes, as JSON.

use super::Start;
use crate::document::{Ask, Request};
use crate::error::{Error, Result};
use crate::eval::{World, stable_hash};
use crate::execute::step;
use crate::json::{Json, Tape};
use crate::limits::Meter;
use crate::model::{Action, Call, Problem, Type};
use crate::repair::{Effects, read_writes};
use crate::state::{Cell, Patch, Symbol, Value};

pub struct Board<'d> {
    start: &'d Start,
    pub world: World<'d>,
    /// The state before the operation.
    mark: u32,
}

/// The blackboard after an operation that has changed it.
pub struct Changed {
    pub writes: Vec<u8>,
    pub should_settle: bool,
}

/// The writes that take back a change from outside. Changes to the same keys have the same `key`.
pub struct News {
    pub key: u64,
    pub reversal: Vec<u8>,
}

/// What a runner knows of a variable without asking.
pub struct Usage {
    pub name: Symbol,
    /// All that is ever asked of it is on which side of these numbers it is. With none, nothing reads it.
    pub thresholds: Option<Vec<f64>>,
    /// No action writes it, and whether a value fits it depends only on the value's shape.
    pub is_plain: bool,
    pub is_int: bool,
}

/// A step of a plan, with the number that `math/random` knows it by, and the JSON of what it did as it began.
pub struct Step<'a> {
    pub calls: &'a [Call],
    pub number: u32,
    pub begun: &'a [u8],
}

impl<'d> Board<'d> {
    /// Has `read` read the operation's argument, against the board that `writes` make.
    pub fn open<'j, T>(
        start: &'d Start,
        (writes, seed): (&[u8], u64),
        meter: Meter,
        read: impl FnOnce(&mut Request<'j, 'd>) -> Result<T>,
    ) -> Result<(Self, T)> {
        let (domain, writes, mut request) =
            (&*start.domain, Tape::parse_own(writes, &meter)?, start.request(meter));
        request.state().import_patch(writes.root()).and_then(|patch| request.state().patch(&patch))?;
        let read = read(&mut request)?;
        let (problem, state) =
            Problem::read(domain, Ask { writes: Some(Json::NULL), seed, ..Ask::default() }, request)?;
        Ok((Self { start, mark: state.mark(), world: World::new(domain, &problem, state) }, read))
    }

    /// How a domain and a runner's own tasks use each variable.
    pub fn usage(start: &'d Start, ask: Ask, meter: Meter) -> Result<(Vec<Usage>, World<'d>)> {
        let (domain, ask) = (&*start.domain, Ask { writes: Some(Json::NULL), ..ask });
        let (problem, state) = Problem::read(domain, ask, start.request(meter))?;
        state.meter.spend(8 * domain.names.variables.len())?;
        let is_pddl = !domain.names.objects.is_empty();
        let mut usage = Vec::from_iter(domain.names.variables.iter().map(|variable| {
            Usage {
                name: variable.name,
                thresholds: (variable.reads as usize == variable.thresholds.len()
                    && variable.copies.is_empty())
                .then(|| variable.thresholds.to_vec()),
                is_plain: !variable.written && variable.copies.is_empty() && !is_pddl,
                is_int: variable.declared_type == Some(Type::Int),
            }
        }));
        problem.traits.read.iter().for_each(|variable| usage[*variable as usize].thresholds = None);
        Ok((usage, World::new(domain, &problem, state)))
    }

    pub fn get(&mut self, cell: Cell) -> Result<Value> {
        let state = &mut self.world.state;
        let names = &self.start.domain.names;
        // Directly under a variable, a caller's number is more likely a key than an index.
        let item = names.list_above(cell, state).filter(|_| state.origin(cell).depth > 2);
        Ok(state.read(cell)?.or(item.map_or(names.variable_of(cell, state).default, |(_, item)| item)))
    }

    pub fn write(&mut self, patch: &Patch) -> Result<()> {
        self.world.state.patch(patch)
    }

    /// Makes writes that were stored, perhaps under another domain.
    pub fn restore(&mut self, writes: &[u8]) -> Result<()> {
        let state = &mut self.world.state;
        let patch =
            read_writes(Tape::parse_own(writes, &state.meter)?.root(), &self.start.domain.names, state)?;
        state.patch(&patch)
    }

    /// Writes that set every key.
    pub fn snapshot(&mut self) -> Result<Vec<u8>> {
        self.world.state.snapshot().and_then(|writes| self.world.state.export_patch(&writes))
    }

    /// None if the operation has written nothing.
    pub fn changed(&mut self) -> Result<Option<Changed>> {
        let state = &mut self.world.state;
        if state.mark() == self.mark {
            return Ok(None);
        }
        let writes = state.difference()?;
        Ok(Some(Changed {
            writes: state.export_patch(&writes)?,
            should_settle: self.start.should_settle(writes.len()),
        }))
    }

    /// What the operation has changed, for each variable.
    pub fn news(&mut self) -> Result<Vec<(Symbol, News)>> {
        let (state, names) = (&mut self.world.state, &self.start.domain.names);
        let mut reversal = state.reversal(self.mark)?;
        reversal.sort_by_key(|(cell, _)| state.origin(*cell).variable);
        let news = |writes: &[(Cell, Value)]| {
            let keys = writes
                .iter()
                .flat_map(|(cell, _)| state.lineage(*cell))
                .map(|cell| stable_hash(state.text(state.origin(cell).key)));
            let key = keys.fold(0, |hash: u64, key| hash.rotate_left(7) ^ key) >> 8;
            Ok((
                names.variable_of(writes[0].0, state).name,
                News { key, reversal: state.export_patch(writes)? },
            ))
        };
        reversal.chunk_by(|a, b| state.origin(a.0).variable == state.origin(b.0).variable).map(news).collect()
    }

    fn take_up<'c>(&mut self, step: &Step<'c>) -> Result<(&'d Action, &'c Call)> {
        let call = step.calls.first().ok_or_else(|| Error::argument("no step was given"))?;
        self.world.step = step.number;
        Ok((&self.start.domain.actions[call.action], call))
    }

    fn resume(&mut self, step: &Step) -> Result<(&'d Action, Vec<Value>, Effects)> {
        let (action, call) = self.take_up(step)?;
        let begun = Effects::parse(step.begun, &self.start.domain.names, &mut self.world.state)?;
        Ok((action, [&call.args[..], &begun.bound].concat(), begun))
    }

    /// Gives the JSON of what the step has done, and the milliseconds that it should take. None if it cannot run.
    pub fn begin(&mut self, step: &Step, is_timed: bool) -> Result<Option<(Vec<u8>, i64)>> {
        let (action, call) = self.take_up(step)?;
        let Some((effects, span)) = step::begin(&mut self.world, action, call, is_timed)? else {
            return Ok(None);
        };
        Ok(Some((effects.to_bytes(&self.world.state)?, span.fixed())))
    }

    /// Gives the JSON of what the step has done, and whether some planned effect has yet to come about.
    pub fn finish(&mut self, step: &Step) -> Result<(Vec<u8>, bool)> {
        let (action, frame, _) = self.resume(step)?;
        let effects = step::finish(&mut self.world, action, &frame)?;
        Ok((effects.to_bytes(&self.world.state)?, !effects.hoped.is_empty()))
    }

    /// Gives the number of attempts that the action allows, and whether the step had written anything.
    pub fn abort(&mut self, step: &Step) -> Result<(u32, bool)> {
        let (action, frame, begun) = self.resume(step)?;
        // PDDL cannot say what a failure leaves behind, so it leaves nothing.
        if self.start.domain.traits.durative {
            self.take_back(step.begun)?;
        }
        step::abort(&mut self.world, action, &frame)
            .map(|()| (action.conduct.retries + 1, !begun.writes.is_empty()))
    }

    /// Takes back what a step wrote as it began, where that still stands.
    pub fn take_back(&mut self, begun: &[u8]) -> Result<()> {
        let state = &mut self.world.state;
        let Effects { writes, reversal, .. } = Effects::parse(begun, &self.start.domain.names, state)?;
        for (written, before) in writes.into_iter().rev().zip(reversal) {
            if state.raw(written.0) == written.1 {
                state.patch(&[before])?;
            }
        }
        Ok(())
    }
}
