//! Repairs a plan whose steps have finished out of their written order.

use super::course::Course;
use super::repair::Past;
use super::{Progress, Repair, Search, Status, Strategy, Trace};
use crate::error::{Error, Result};
use crate::schedule::Slot;
use crate::state::{Fingerprint, FingerprintMap};

impl Search<'_> {
    /// A step cannot have finished before one that it waits for.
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
        Ok(())
    }

    /// Searches through the finished steps and past them: first giving up no further task, then repeating no call.
    ///
    /// A whole search tries each branch's ways with each of the others'. Where that takes long, one that takes the
    /// branches one at a time comes first.
    pub(super) fn repair_out_of_order(
        &mut self,
        past: Past,
        starts: Vec<i64>,
        done: &[usize],
        is_over: bool,
    ) -> Result<Repair> {
        const PATIENCE: u64 = 20_000;
        let (finished, hints, mut undecided) = (done.len(), self.hints(done)?, Vec::new());
        let given_up: Vec<_> = self.given_up().map(|task| self.hint(0, task)).collect();
        let patience = PATIENCE + 8 * self.log.len() as u64;
        let attempt = |search: &mut Self, (retries_before, avoids_repeats), hints, allowed| {
            search.replay_until(&Trace::default(), Vec::new(), 0)?;
            let (forced, history, starts) = (past.finished.clone(), past.history.clone(), starts.clone());
            *search.course() = Course { forced, history, starts, avoids_repeats, ..Course::default() };
            let detours = &mut search.course().detours;
            (detours.skips_before, detours.retries_before, detours.hints) = (finished, retries_before, hints);
            search.restart()?;
            search.run(allowed)
        };
        for freedom in [(finished, true), (usize::MAX, true), (usize::MAX, false)] {
            match attempt(self, freedom, None, patience)? {
                Status::Found => return Ok(self.reordered(finished, is_over, &given_up)),
                Status::Exhausted => undecided.clear(),
                Status::Paused if attempt(self, freedom, Some(hints.clone()), u64::MAX)? == Status::Found => {
                    self.doubt_optimum();
                    return Ok(self.reordered(finished, is_over, &given_up));
                }
                Status::Paused => undecided.push(freedom),
            }
        }
        for freedom in undecided {
            if attempt(self, freedom, None, u64::MAX)? == Status::Found {
                return Ok(self.reordered(finished, is_over, &given_up));
            }
        }
        Ok(self.repaired(finished, None))
    }

    fn hints(&mut self, done: &[usize]) -> Result<FingerprintMap<()>> {
        let mut hints = FingerprintMap::default();
        for (place, step) in done.iter().enumerate() {
            let tasks = self.agenda.lineage(self.steps[*step].node);
            let count = tasks.map(|task| hints.insert(self.hint(place, task), ())).count();
            self.world.state.afford(4 * count, hints.bytes())?;
        }
        Ok(hints)
    }

    fn given_up(&self) -> impl Iterator<Item = u32> {
        self.abandoned.iter().filter_map(|(_, entry)| Some(self.log.get(*entry as usize)?.node))
    }

    /// It is a retry if a task is put back that the old plan had not, and that no finished step has taken up again.
    fn reordered(&self, finished: usize, is_over: bool, given_up: &[Fingerprint]) -> Repair {
        let mut begun = hashbrown::HashSet::new();
        for step in &self.steps[..finished] {
            self.agenda.lineage(step.node).take_while(|task| begun.insert(*task)).count();
        }
        let mut redone = self.course.iter().flat_map(|course| &course.redone);
        let has_retried =
            redone.any(|(task, _)| !begun.contains(task) && !given_up.contains(&self.hint(0, *task)));
        if has_retried {
            self.repaired(finished, Some(Strategy::Retry))
        } else {
            self.continued(finished, is_over)
        }
    }
}
