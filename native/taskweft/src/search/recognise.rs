//! Finds how given steps come from the tasks, or takes them as they stand.

use super::course::{Course, Ending};
use super::{END, Search, Taken, Trace, Work};
use crate::error::Result;
use crate::model::Call;

impl Search<'_> {
    /// Runs steps without regard to the tasks, and gives the number that could run.
    pub(super) fn simulate(&mut self, steps: &[Call]) -> Result<usize> {
        self.rewind(self.origin);
        for (index, call) in steps.iter().enumerate() {
            if !self.run_call(index, call)? {
                return Ok(index);
            }
        }
        Ok(steps.len())
    }

    /// Looks for a decomposition that gives these steps, or starts with them; if it can, one that keeps its times.
    pub(crate) fn recognise(&mut self, steps: &[Call]) -> Result<bool> {
        for (ending, overlooks_time) in [Ending::Exact, Ending::Partial(None)]
            .into_iter()
            .flat_map(|ending| [(ending.clone(), false), (ending, true)])
        {
            if self.derive(steps, ending, overlooks_time)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn derive(&mut self, steps: &[Call], ending: Ending, overlooks_time: bool) -> Result<bool> {
        *self.course() = Course { forced: steps.to_vec(), ending, overlooks_time, ..Default::default() };
        self.restart()?;
        self.succeeds()
    }

    /// Takes steps one after another, outside any task, as far as they can run.
    pub(crate) fn take_in_sequence(&mut self, steps: &[Call]) -> Result<()> {
        self.replay_until(&Trace::default(), steps.to_vec(), 0)?;
        let first = self.agenda.len();
        steps
            .iter()
            .for_each(|call| self.agenda.push(Work::Action(call.action), call.args.iter().copied(), END));
        self.head = self.agenda.chain(first, END);
        while self.head != END && self.start()? {}
        Ok(())
    }

    /// Runs a call as step `index` of a plan, without regard to the tasks.
    pub(crate) fn run_call(&mut self, index: usize, call: &Call) -> Result<bool> {
        let action = &self.domain.actions[call.action as usize];
        self.tick(action.weight)?;
        self.world.step = index as u32;
        self.world.load(&call.args);
        self.world.apply(action)
    }

    /// Takes steps as the plan without running them, which is all that fixed durations need.
    pub(crate) fn assume_steps(&mut self, steps: &[Call]) -> Result<()> {
        self.world.state.spend(2 * steps.len())?;
        for call in steps {
            self.steps.push(Taken { node: self.agenda.len(), own_cost: 0.0, cost: 0.0 });
            self.agenda.push(Work::Action(call.action), call.args.iter().copied(), super::END);
        }
        Ok(())
    }
}
