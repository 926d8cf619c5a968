//! What a slot did when it last ran, from which it can be timed again without running.

use smallvec::SmallVec;

use super::chains::{Chains, Key};
use super::pieces::Pieces;
use crate::model::Objective;
use crate::optimise::probe::Touch;
use crate::schedule::Times;

#[derive(Default)]
pub(super) struct Trial {
    pub(super) cost: f64,
    pub(super) steps: SmallVec<Times, 2>,
    /// Each with its chain.
    pub(super) touches: SmallVec<(usize, Touch), 4>,
    spans: Vec<(u16, u16, i64)>,
}

/// What the last run adds to the score. Under `makespan` the time that steps take counts a little, so that there is a
/// slope to follow.
#[inline]
pub(super) fn cost_of_run(pieces: &Pieces, objective: Objective) -> f64 {
    match objective {
        Objective::Cost => pieces.probe.run.cost,
        Objective::Makespan => {
            0.1 * pieces.probe.run.steps.iter().map(|step| step.duration as f64).sum::<f64>()
        }
    }
}

impl Trial {
    #[inline]
    pub(super) fn of_run(pieces: &Pieces, objective: Objective) -> Self {
        let run = &pieces.probe.run;
        Self {
            cost: cost_of_run(pieces, objective),
            steps: run.steps[..].into(),
            touches: pieces.touched.iter().copied().zip(run.touches.iter().copied()).collect(),
            spans: run.spans.clone(),
        }
    }

    /// Starts each step as early as it can at `key`, from `ready` on, and puts the starts and ends in `times`.
    /// Gives the cost of lateness, or none if a step would end after its deadline.
    #[inline]
    pub(super) fn time(
        &self,
        chains: &Chains,
        key: Key,
        ready: i64,
        times: &mut Vec<(i64, i64)>,
    ) -> Option<f64> {
        times.clear();
        times.extend(self.steps.iter().map(|step| (step.earliest, 0)));
        for (chain, touch) in &self.touches {
            if let Some((start, _)) = times.get_mut(touch.first as usize) {
                *start = chains.all[*chain].free_at(key, touch.writes, touch.value).max(*start);
            }
        }
        for _ in 0..=2 * self.spans.len() {
            let (mut time, mut late_cost) = (ready, 0.0);
            for (step, times) in self.steps.iter().zip(&mut *times) {
                *times = (time.max(times.0), time.max(times.0) + step.duration);
                time = Some(times.1).filter(|end| *end <= step.deadline)?;
                late_cost += step.due.cost(time);
            }
            let least_start =
                |&(first, last, limit): &(u16, u16, i64)| (first as usize, times[last as usize].1 - limit);
            match self.spans.iter().map(least_start).find(|(first, start)| times[*first].0 < *start) {
                Some((first, start)) => times[first].0 = start,
                None => return Some(late_cost),
            }
        }
        None
    }
}
