//! Runs the steps that branch or loop.

use super::World;
use crate::error::Result;
use crate::model::{Flow, FlowKind, Step};

/// Whether the `eval` steps inside a flow are tested. They are not for a step that has already begun.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Checks {
    Tested,
    Skipped,
}

impl World<'_> {
    /// False if a check inside it fails.
    #[inline(never)]
    pub(super) fn flow(&mut self, flow: &Flow, checks: Checks) -> Result<bool> {
        let block = match &flow.kind {
            FlowKind::Sequence => {
                return flow
                    .blocks
                    .iter()
                    .try_fold(true, |passes, steps| Ok(passes && self.block(steps, checks)?));
            }
            FlowKind::Branch => usize::from(!self.holds(&flow.inputs[0], flow.place)?),
            FlowKind::Switch(cases) => {
                let selection = self.integer(flow, 0)?;
                cases.iter().position(|case| *case == selection).unwrap_or(cases.len())
            }
            FlowKind::For(slot) => {
                let kept = self.slots[*slot as usize];
                let passes = self.count_through(flow, *slot as usize, checks);
                self.slots[*slot as usize] = kept;
                return passes;
            }
            FlowKind::While => {
                while self.holds(&flow.inputs[0], flow.place)? {
                    if !self.round(flow, checks)? {
                        return Ok(false);
                    }
                }
                1
            }
        };
        self.block(&flow.blocks[block], checks)
    }

    /// As in KHR_interactivity, the end is worked out again before each round.
    fn count_through(&mut self, flow: &Flow, slot: usize, checks: Checks) -> Result<bool> {
        let mut index = self.integer(flow, 0)?;
        loop {
            let is_done = index >= self.integer(flow, 1)?;
            self.slots[slot] = index.into();
            if is_done {
                return self.block(&flow.blocks[1], checks);
            } else if !self.round(flow, checks)? {
                return Ok(false);
            }
            index += 1;
        }
    }

    fn round(&mut self, flow: &Flow, checks: Checks) -> Result<bool> {
        self.state.spend(flow.weight as usize)?;
        self.block(&flow.blocks[0], checks)
    }

    pub(super) fn block(&mut self, steps: &[Step], checks: Checks) -> Result<bool> {
        for step in steps.chunks(1) {
            let passes = match step {
                [Step::Flow(flow)] => self.flow(flow, checks)?,
                [Step::Check(..)] if checks == Checks::Skipped => true,
                _ => self.run_body(step)?,
            };
            if !passes {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn integer(&mut self, flow: &Flow, input: usize) -> Result<i64> {
        let value = self.evaluate(&flow.inputs[input])?;
        let wants =
            if value.symbol().is_some() { r#"an integer, such as {"expr": "n"}"# } else { "an integer" };
        let misfit = || self.misfit("a flow step", wants, &flow.inputs[input..], &[value], flow.place);
        value.simplified().int().ok_or_else(misfit)
    }
}
