//! Branch and bound: after each plan the search goes on, and gives up any branch that cannot beat it.

use std::time::Duration;

use super::floors::Floors;
use super::{Search, Status, Trace, Work};
use crate::error::Result;
use crate::limits::{Meter, discard};
use crate::model::{Call, EXACT_COSTS, Objective, rounding};

pub(super) struct Optimum {
    objective: Objective,
    best: Option<(f64, Trace, Vec<Call>)>,
    floors: Floors,
    /// Set once the search is over: whether it ran to its end.
    proved: Option<bool>,
    is_replayed: bool,
}

/// The share of the time limit that is kept for rebuilding the best plan and writing the answer.
const RESERVE: f32 = 0.04;

impl Search<'_> {
    /// None unless the search minimises something.
    pub fn is_optimal(&self) -> Option<bool> {
        self.optimum.as_ref()?.proved
    }

    /// With a plan in hand, the reserve is kept however long a predicate has taken.
    pub(crate) fn resume(&mut self, meter: Meter, earlier: Duration) {
        let has_plan = self.optimum.as_ref().is_some_and(|optimum| optimum.best.is_some());
        let most = if has_plan { meter.limits().time.mul_f32(1.0 - RESERVE) } else { earlier };
        self.world.state.meter.continue_as(meter, earlier.min(most));
    }

    /// For a search that may have missed plans.
    pub(super) fn doubt_optimum(&mut self) {
        self.optimum.iter_mut().for_each(|optimum| optimum.proved = Some(false));
    }

    pub(super) fn optimise(&mut self, objective: Objective, until: u64) -> Result<Status> {
        if self.optimum.is_none() {
            let floors = Floors::new(self.domain, objective, self.course.is_none(), &mut self.world)?;
            self.optimum =
                Some(Box::new(Optimum { objective, best: None, floors, proved: None, is_replayed: false }));
        }
        while let Some(optimum) = self.optimum.as_ref().filter(|optimum| optimum.proved.is_none()) {
            let has_plan = optimum.best.is_some();
            let is_exact = optimum.best.as_ref().is_some_and(|(best, ..)| *best < EXACT_COSTS);
            self.world.state.meter.reserve(if has_plan { RESERVE } else { 0.0 });
            let found = self.find_next(until);
            self.world.state.meter.reserve(0.0);
            let proved = match found {
                Ok(Status::Found) => self.keep_plan().map(|()| None)?,
                Ok(Status::Exhausted) if has_plan => Some(is_exact),
                Err(error) if has_plan && error.is_budget() => Some(false),
                other => return other,
            };
            self.optimum.iter_mut().for_each(|optimum| optimum.proved = proved);
        }
        let Some(mut optimum) = self.optimum.take() else { return Ok(Status::Exhausted) };
        let mut replayed = Ok(());
        if let Some((_, trace, steps)) = optimum.best.as_ref().filter(|_| !optimum.is_replayed) {
            let memory = std::mem::replace(&mut self.memory, super::memory::Memory::new(true));
            if self.world.state.meter.in_use() > 1 << 24 {
                discard(memory);
            }
            self.world.state.meter.forgive_memory();
            replayed = self.replay(trace, steps.clone());
            optimum.is_replayed = replayed.is_ok();
        }
        self.optimum = Some(optimum);
        replayed.map(|()| Status::Found)
    }

    fn keep_plan(&mut self) -> Result<()> {
        if self.may_improve()? {
            self.tick(self.log.len() as u32)?;
            let plan = (self.spent(), self.trace(), self.calls(0));
            self.optimum.iter_mut().for_each(|optimum| optimum.best = Some(plan.clone()));
            self.strain();
        }
        self.retreating = true;
        Ok(())
    }

    fn spent(&self) -> f64 {
        match (&self.timeline, self.problem.minimize) {
            (Some(timeline), Some(Objective::Makespan)) => timeline.makespan() as f64,
            _ => self.cost(),
        }
    }

    fn strain(&mut self) {
        if self.problem.minimize == Some(Objective::Cost) {
            self.memory.strain_cost()
        } else {
            self.memory.strain_time()
        }
    }

    /// What the head may cost at most, if the plan is to beat the best so far.
    pub(super) fn cost_ceiling(&mut self) -> Result<f64> {
        let Some(Optimum { objective: Objective::Cost, best: Some((best, ..)), .. }) =
            self.optimum.as_deref()
        else {
            return Ok(f64::INFINITY);
        };
        let best = *best;
        self.memory.strain_cost();
        Ok(best - self.cost() - self.floor()?)
    }

    /// The least that the remaining tasks can add.
    fn floor(&mut self) -> Result<f64> {
        let Some(Optimum { objective, floors, .. }) = self.optimum.as_deref() else { return Ok(0.0) };
        self.agenda.list_floor(self.head, &mut self.world, |work, rest| match work {
            Work::Action(action) => floors.actions[action as usize] + rest,
            Work::Method(method) => floors.methods[method as usize] + rest,
            // The next branch starts where this one did.
            Work::EndBranch if *objective == Objective::Makespan => 0.0,
            // News may drop the round.
            Work::Round(..) => 0.0,
            _ => rest,
        })
    }

    #[inline(never)]
    pub(super) fn may_improve(&mut self) -> Result<bool> {
        let Some(&Optimum { objective, best: Some((best, ..)), .. }) = self.optimum.as_deref() else {
            return Ok(true);
        };
        let rest = self.floor()?;
        // Sums of floats that differ only by their order of addition are equal plans, and the first stays.
        let (bound, margin) = match (&self.timeline, objective) {
            (Some(timeline), Objective::Makespan) => (self.spent().max(timeline.time() as f64 + rest), 0.0),
            _ => (self.spent() + rest, rounding(best)),
        };
        let may_improve = bound < best - margin;
        if !may_improve {
            self.strain();
        }
        Ok(may_improve)
    }
}
