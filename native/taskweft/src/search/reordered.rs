//! The attempts at a repair of a plan whose steps have finished out of their written order.
//! Each is one search, through the finished steps and past them.

use hashbrown::HashSet;

use super::course::Course;
use super::hints::Hints;
use super::repair::{Attempt, Repairing, Way};
use super::{Progress, Search, Status};
use crate::error::{Error, Result};
use crate::schedule::Slot;
use crate::state::Fingerprint;

/// A whole search tries each branch's ways with each of the others'. So it is first given little time, and if
/// that is not enough, one that takes the branches one at a time comes before the rest of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    Brief,
    Hasty,
    Whole,
}

/// What is kept of the old plan.
#[derive(Default)]
pub(super) struct Reordering {
    hints: Hints,
    given_up: HashSet<Fingerprint>,
    /// The decomposition steps of a brief search.
    patience: u64,
}

impl Repairing {
    pub(super) fn plan_out_of_order(&mut self, search: &mut Search, done: &[usize]) -> Result<()> {
        let Reordering { hints, given_up, patience } = &mut self.reordering;
        *hints = Hints::new(search, done)?;
        let abandoned = search.abandoned.iter().filter_map(|(_, entry)| search.log.get(*entry as usize));
        given_up.extend(abandoned.map(|entry| search.task_print(entry.node)));
        *patience = 20_000 + 8 * search.log.len() as u64;
        for (retries, avoids_repeats) in [(false, true), (true, true), (true, false)] {
            self.attempts.push_back(Attempt {
                way: Way::Reordered { retries, effort: Effort::Brief },
                avoids_repeats,
            });
        }
        Ok(())
    }

    pub(super) fn set_up_out_of_order(
        &self,
        search: &mut Search,
        retries: bool,
        avoids_repeats: bool,
        effort: Effort,
    ) -> Result<u64> {
        search.rewind(search.origin);
        let (forced, history, starts) =
            (self.finished.clone(), self.history.clone(), self.derivation.trace.starts.clone());
        *search.course() = Course { forced, history, starts, avoids_repeats, ..Course::default() };
        let detours = &mut search.course().detours;
        detours.skips_before = self.finished.len();
        detours.retries_before = if retries { usize::MAX } else { self.finished.len() };
        (detours.hints, detours.is_hasty) = (self.reordering.hints.clone(), effort == Effort::Hasty);
        search.restart()?;
        Ok(if effort == Effort::Brief { search.decompositions + self.reordering.patience } else { u64::MAX })
    }

    /// Follows an attempt that has found no plan.
    pub(super) fn follow_up(&mut self, attempt: Attempt, status: Status) {
        let Way::Reordered { retries, effort: Effort::Brief } = attempt.way else { return };
        let with = |effort| Attempt { way: Way::Reordered { retries, effort }, ..attempt };
        if status == Status::Paused {
            self.attempts.push_front(with(Effort::Hasty));
            self.attempts.push_back(with(Effort::Whole));
        } else {
            // Each attempt allows all that those before it did.
            self.attempts.retain(|later| !matches!(later.way, Way::Reordered { effort: Effort::Whole, .. }));
        }
    }

    /// Whether a task is put back that the old plan had not given up, and that no finished step has taken up again.
    pub(super) fn has_given_up_anew(&self, search: &Search) -> bool {
        let mut begun = HashSet::new();
        for step in &search.steps[..self.finished.len()] {
            search.agenda.lineage(step.node).take_while(|task| begun.insert(*task)).count();
        }
        let mut redone = search.course.iter().flat_map(|course| &course.redone);
        redone.any(|(task, _)| {
            !begun.contains(task) && !self.reordering.given_up.contains(&search.task_print(*task))
        })
    }
}

impl Search<'_> {
    /// A step cannot have finished before one that it waits for, nor with another random number than it drew.
    pub(super) fn check_order(&mut self, progress: &Progress, slots: &[Slot]) -> Result<()> {
        let earlier = self.course().history.observations.last().map_or(0, |seen| seen.after_steps as usize);
        let is_left = |step: &usize| *step >= progress.ran && progress.ahead.binary_search(step).is_err();
        for &step in progress.ahead {
            let awaited = match &slots[step].slack {
                Some(slack) => slack.after.iter().map(|step| *step as usize).find(is_left),
                None => Some(progress.ran),
            };
            if let Some(awaited) = awaited {
                let [step, awaited] = [step, awaited].map(|step| step.saturating_sub(earlier));
                return Err(Error::argument(format!(
                    "step {step} is given as finished, but it waits for step {awaited}, which is not"
                )));
            }
        }
        if self.world.has_drawn && !progress.ahead.is_empty() {
            return Err(Error::argument(
                "this plan uses math/random, whose numbers follow the order of its steps, so `finished` can only be its first steps",
            ));
        }
        Ok(())
    }
}
