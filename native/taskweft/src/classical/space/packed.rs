//! The states of an exact task. A move is an operator.

use super::{Context, Registry, Space};
use crate::classical::task::Task;
use crate::error::Result;
use crate::model::Call;

pub(crate) struct Packed {
    states: Registry,
    next: Vec<u64>,
}

impl Packed {
    pub(crate) fn new(task: &Task) -> Self {
        Self { states: Registry::new(&task.initial), next: Vec::new() }
    }
}

impl Space for Packed {
    fn moves(&mut self, state: u32, Context { model, .. }: &mut Context, moves: &mut Vec<u32>) -> Result<()> {
        model.generator.applicable(&model.task, self.states.get(state), moves);
        Ok(())
    }

    fn move_of(&self, operator: u32, state: u32, task: &Task) -> Option<u32> {
        task.can_apply(operator, self.states.get(state)).then_some(operator)
    }

    fn apply(&mut self, state: u32, step: u32, context: &mut Context) -> Result<Option<(u32, f64)>> {
        context.model.charge(12 + self.next.len() / 4);
        let Some(cost) = context.model.apply(step, self.states.get(state), &mut self.next) else {
            return Ok(None);
        };
        Ok(Some((self.states.add(&self.next, context.meter())?, cost)))
    }

    fn is_goal(&mut self, state: u32, context: &mut Context) -> Result<bool> {
        Ok(context.model.task.is_goal(self.states.get(state)))
    }

    fn packed(&mut self, state: u32, _: &mut Context) -> Result<&[u64]> {
        Ok(self.states.get(state))
    }

    fn call(&self, step: u32, task: &Task) -> Call {
        task.call(step)
    }
}
