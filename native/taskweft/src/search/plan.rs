//! The plan that a search holds: its steps, their cost and their times.

use super::{Search, Work};
use crate::error::{Error, Result};
use crate::model::{Call, EXACT_COSTS};
use crate::schedule::Slot;
use crate::state::{Symbol, Value};
use crate::time::Millis;

impl Search<'_> {
    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// The name and the arguments of a step.
    #[inline]
    pub fn named_step(&self, step: usize) -> (Symbol, &[Value]) {
        let (action, args) = self.step(step);
        (self.domain.actions[action as usize].name, args)
    }

    #[inline]
    pub(crate) fn step(&self, step: usize) -> (u32, &[Value]) {
        let node = self.steps[step].node;
        (
            if let Work::Action(action) = self.agenda.node(node).work { action } else { 0 },
            self.agenda.args(node),
        )
    }

    /// The steps from `first` on.
    pub(crate) fn calls(&self, first: usize) -> Vec<Call> {
        (first..self.steps.len())
            .map(|step| self.step(step))
            .map(|(action, args)| Call { action, args: args.into() })
            .collect()
    }

    pub(crate) fn cost(&self) -> f64 {
        self.steps.last().map_or(0.0, |step| step.cost)
    }

    /// The cost of the steps from `first` on.
    pub fn cost_from(&self, first: usize) -> Value {
        let cost: f64 = self.steps[first..].iter().map(|step| step.own_cost).sum();
        if cost < EXACT_COSTS { Value::from(cost).simplified() } else { cost.into() }
    }

    /// Comes before the steps from `first` on are written out: they must fit the budget, and JSON must hold them.
    pub fn admit_steps(&mut self, first: usize) -> Result<()> {
        const BYTES_PER_STEP: usize = 128;
        let mut bytes = 0;
        for step in first..self.steps.len() {
            let (name, args) = self.named_step(step);
            let weight = args
                .iter()
                .fold(2 * self.world.state.length(name), |sum, arg| sum + self.world.state.weight(*arg));
            bytes += BYTES_PER_STEP + 2 * weight;
            self.world.state.spend(8 + weight / 16)?;
            let (action, args) = self.step(step);
            if let Some(arg) =
                args.iter().find(|arg| !arg.is_identified() && !self.world.state.is_finite(**arg))
            {
                let message = format!(
                    "step {step} has the argument {}, and a plan holds only finite numbers",
                    self.world.state.show(*arg)
                );
                return Err(Error::at(self.domain.actions[action as usize].place, message));
            }
        }
        self.world.state.meter.afford(bytes)
    }

    /// The times of every step, counted from the origin.
    pub fn schedule(&mut self) -> Result<Vec<Slot>> {
        if let Some(timeline) = &self.timeline {
            return timeline.slots(&mut self.world.state);
        }
        let (mut slots, mut start) = (Vec::with_capacity(self.steps.len()), 0);
        for step in 0..self.steps.len() {
            start = start.max(self.not_before(step));
            let duration =
                self.problem.clock.length(self.domain.actions[self.step(step).0 as usize].duration, start)?;
            slots.push(Slot { start: Millis(start), duration: Millis(duration), slack: None });
            start += duration;
        }
        Ok(slots)
    }

    pub fn origin(&self) -> Millis {
        self.problem.clock.origin
    }
}
