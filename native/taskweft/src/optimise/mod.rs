//! Branch and bound: after each plan the search goes on, and gives up any path that cannot beat it.

mod lower_bounds;

use lower_bounds::LowerBounds;

use crate::error::Result;
use crate::ids::ActionId;
use crate::model::{Call, EXACT_COSTS, Objective, rounding};
use crate::replay::Trace;
use crate::search::{Control, Dependency, Machine, Verdict};
use crate::solution::Solution;

/// The best plan so far.
pub(crate) struct Incumbent {
    value: f64,
    pub(crate) trace: Trace,
    pub(crate) steps: Vec<Call>,
}

pub(crate) struct Optimiser {
    objective: Objective,
    bounds: LowerBounds,
    pub(crate) best: Option<Incumbent>,
    /// The count of decompositions at the last improvement, or at the end of the written order if that came later.
    quiet_since: u64,
    has_left_written_order: bool,
}

impl Optimiser {
    pub(crate) fn new(
        solution: &mut Solution,
        objective: Objective,
        may_be_past: impl Fn(ActionId) -> bool,
    ) -> Result<Self> {
        let bounds = LowerBounds::new(solution, objective, may_be_past)?;
        Ok(Self { objective, bounds, best: None, quiet_since: 0, has_left_written_order: false })
    }

    /// Keeps the plan that the machine has found, and sends it on to look for a better one.
    pub(crate) fn keep(&mut self, machine: &mut Machine) {
        let trace = Trace::of(&machine.solution, Vec::new());
        machine.solution.world.state.meter.charge(machine.solution.log.len());
        self.best =
            Some(Incumbent { value: self.spent(&machine.solution), trace, steps: machine.solution.calls() });
        self.quiet_since = machine.decompositions;
        machine.reject_plan(self.dependency());
    }

    /// Whether an exhausted search proves the best plan optimal. Sums past this are rounded.
    pub(crate) fn is_exact(&self) -> bool {
        self.best.as_ref().is_some_and(|best| best.value < EXACT_COSTS)
    }

    /// The orders of many branches are too many to prove anything about. So once the written order has been searched
    /// through, the search ends when it has long stopped improving.
    pub(crate) fn has_stagnated(&mut self, machine: &Machine) -> bool {
        const LEAST_PATIENCE: u64 = 400_000;
        if machine.rounds.has_left_written_order()
            && !std::mem::replace(&mut self.has_left_written_order, true)
        {
            self.quiet_since = machine.decompositions;
        }
        let patience = self.quiet_since.clamp(LEAST_PATIENCE, 8 * LEAST_PATIENCE);
        self.best.is_some()
            && self.has_left_written_order
            && machine.decompositions - self.quiet_since > patience
    }

    fn dependency(&self) -> Dependency {
        if self.objective == Objective::Cost { Dependency::Cost } else { Dependency::Time }
    }

    fn spent(&self, solution: &Solution) -> f64 {
        match (&solution.timeline, self.objective) {
            (Some(timeline), Objective::Makespan) => timeline.makespan() as f64,
            _ => solution.cost_so_far(),
        }
    }

    fn remaining(&mut self, solution: &Solution) -> Result<f64> {
        Ok(self.bounds.of_list(solution, solution.head)? + self.bounds.of_others(solution)?)
    }
}

impl<'d> Control<'d> for Optimiser {
    fn review(&mut self, solution: &mut Solution<'d>) -> Result<Verdict> {
        let Some(best) = self.best.as_ref().map(|best| best.value) else { return Ok(Verdict::Proceed) };
        let (spent, remaining) = (self.spent(solution), self.remaining(solution)?);
        let may_improve = match (&solution.timeline, self.objective) {
            // With nothing left to do, the time that has passed does not make the plan longer.
            (Some(timeline), Objective::Makespan) => {
                spent < best && (remaining == 0.0 || timeline.time() as f64 + remaining < best)
            }
            // Sums of floats that differ only by their order of addition are equal plans, and the first stays.
            _ => spent + remaining < best - rounding(best),
        };
        Ok(if may_improve { Verdict::Proceed } else { Verdict::Reject(self.dependency()) })
    }

    fn rewound(&mut self, solution: &mut Solution<'d>) {
        self.bounds.rewound(solution);
    }

    fn ceiling(&mut self, solution: &mut Solution<'d>) -> Result<f64> {
        match self.best.as_ref().map(|best| best.value) {
            Some(best) if self.objective == Objective::Cost => {
                Ok(best - solution.cost_so_far() - self.remaining(solution)?)
            }
            _ => Ok(f64::INFINITY),
        }
    }
}
