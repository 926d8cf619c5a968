//! The control for branch and bound: it gives up any path that cannot end below a ceiling.

use super::lower_bounds::LowerBounds;

use crate::error::Result;
use crate::model::{Objective, rounding};
use crate::schedule::Sharing;
use crate::schedule::bounds::least_makespan;
use crate::search::{Control, Dependency, Prospects, Verdict};
use crate::solution::{Solution, Work};

/// Which plans are wanted. Sums of floats that differ only by their order of addition count as equal.
#[derive(Clone, Copy)]
pub(super) enum Ceiling {
    None,
    Below(f64),
    UpTo(f64),
}

impl Ceiling {
    #[inline]
    pub(super) fn admits(self, value: f64) -> bool {
        match self {
            Ceiling::None => true,
            Ceiling::Below(ceiling) => value < ceiling - rounding(ceiling),
            Ceiling::UpTo(ceiling) => value <= ceiling + rounding(ceiling),
        }
    }
}

pub(crate) struct Pruning {
    objective: Objective,
    bounds: LowerBounds,
    pub(super) ceiling: Ceiling,
    /// Of all that it has seen of the search.
    pub(super) failures: u64,
}

impl Pruning {
    pub(super) fn new(solution: &mut Solution, objective: Objective, prospects: Prospects) -> Result<Self> {
        let bounds = LowerBounds::new(solution, objective, prospects)?;
        Ok(Self { objective, bounds, ceiling: Ceiling::None, failures: 0 })
    }

    /// What its bounds have taken since it was last asked, in decomposition steps. With many branches that is most.
    pub(super) fn take_effort(&mut self) -> u64 {
        std::mem::take(&mut self.bounds.work) / 24
    }

    /// What a failure to be good enough rests on.
    pub(super) fn dependency(&self, solution: &Solution) -> Dependency {
        match self.objective {
            Objective::Makespan => Dependency::Time,
            Objective::Cost if solution.problem.traits.has_dues => Dependency::CostAndTime,
            Objective::Cost => Dependency::Cost,
        }
    }

    fn remaining(&mut self, solution: &mut Solution) -> Result<f64> {
        Ok(self.bounds.of_list(solution, solution.head)? + self.bounds.of_others(solution)?)
    }

    /// No plan that begins as this one does is better.
    pub(super) fn bound(&mut self, solution: &mut Solution) -> Result<f64> {
        let (spent, remaining) = (solution.measure(self.objective), self.remaining(solution)?);
        let Some(timeline) = solution.timeline.as_ref().filter(|_| self.objective == Objective::Makespan)
        else {
            return Ok(spent + remaining);
        };
        // With nothing left to do, the time that has passed does not make the plan longer.
        let bound = if remaining == 0.0 { spent } else { spent.max(timeline.time() as f64 + remaining) };
        let is_at_conflict =
            solution.head.is_some_and(|head| matches!(solution.tasks.nodes[head].work, Work::Conflict));
        if !(is_at_conflict && solution.mode.sharing == Sharing::Deferred && self.ceiling.admits(bound)) {
            return Ok(bound);
        }
        let meter = &solution.world.state.meter;
        Ok(bound.max(least_makespan(&timeline.schedule().project(true, meter)?, meter)? as f64))
    }
}

impl<'d> Control<'d> for Pruning {
    fn review(&mut self, solution: &mut Solution<'d>) -> Result<Verdict> {
        let is_open = matches!(self.ceiling, Ceiling::None) || self.ceiling.admits(self.bound(solution)?);
        Ok(if is_open { Verdict::Proceed } else { Verdict::Reject(self.dependency(solution)) })
    }

    fn rewound(&mut self, solution: &mut Solution<'d>) {
        self.bounds.rewound(solution);
    }

    fn failed(&mut self, _: &mut Solution<'d>, alternative: Option<u32>) -> Result<()> {
        self.failures += u64::from(alternative.is_none());
        Ok(())
    }

    fn ceiling(&mut self, solution: &mut Solution<'d>) -> Result<f64> {
        let ceiling = match self.ceiling {
            Ceiling::Below(ceiling) if self.objective == Objective::Cost => ceiling,
            Ceiling::UpTo(ceiling) if self.objective == Objective::Cost => {
                (ceiling + 2.0 * rounding(ceiling)).next_up()
            }
            _ => return Ok(f64::INFINITY),
        };
        Ok(ceiling - solution.cost_so_far() - self.remaining(solution)?)
    }
}
