//! The best plan so far, kept as the choices that made it.

use crate::error::Result;
use crate::model::Call;
use crate::replay::{Trace, replay};
use crate::search::{Control, Machine};
use crate::solution::Solution;

pub(super) struct Incumbent {
    pub(super) value: f64,
    pub(super) has_branches: bool,
    /// Of equal plans with no branches, the first in written order is wanted, and this may not be it.
    pub(super) may_yield: bool,
    trace: Trace,
    steps: Vec<Call>,
}

impl Incumbent {
    pub(super) fn of(solution: &Solution, value: f64, is_in_order: bool) -> Self {
        solution.world.state.meter.charge(solution.log.len());
        let has_branches = solution.tasks.frontier.forks.iter().any(|fork| fork.branches().len() > 1);
        let (trace, steps) = (Trace::of(solution, Vec::new()), solution.calls());
        Self { value, has_branches, may_yield: !is_in_order && !has_branches, trace, steps }
    }

    pub(super) fn rebuild<'d>(&self, machine: &mut Machine<'d>, base: &mut dyn Control<'d>) -> Result<()> {
        replay(machine, base, &self.trace, &self.steps)
    }
}
