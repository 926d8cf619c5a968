//! Finds the steps that are still to run after a plan has failed.

use std::collections::VecDeque;

use super::derivation::Derivation;
use super::reordered::{Effort, Reordering};
use super::trace::foreign;
use super::{END, Search, Status};
use crate::error::{Cause, Result};
use crate::model::{Call, History, Observation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Complete,
    Continue,
    Retry,
    Restart,
}

impl Strategy {
    pub fn name(self) -> &'static str {
        match self {
            Strategy::Complete => "complete",
            Strategy::Continue => "continue",
            Strategy::Retry => "retry",
            Strategy::Restart => "restart",
        }
    }
}

/// How far a plan has come.
pub struct Progress<'a> {
    /// The steps before this one have finished,
    pub ran: usize,
    /// and so have these later ones, which are sorted.
    pub ahead: &'a [usize],
    /// The step whose call must not come again.
    pub banned: Option<usize>,
}

/// With a strategy, the search holds the finished steps and then the new ones.
pub struct Repair {
    pub finished: usize,
    pub strategy: Option<Strategy>,
    /// The new steps that do again what a finished step did.
    pub repeats: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub(super) way: Way,
    pub(super) avoids_repeats: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    /// In any way that starts with the finished steps, and that earlier repairs have left open.
    Continue,
    /// By abandoning the task of a log entry after them.
    Retry(u32),
    /// For steps that finished out of order.
    Reordered { retries: bool, effort: Effort },
}

/// A repair that is under way.
pub struct Repairing {
    pub(super) finished: Vec<Call>,
    pub(super) history: History,
    pub(super) derivation: Derivation,
    /// No step of the old plan is left.
    is_over: bool,
    pub(super) reordering: Reordering,
    pub(super) attempts: VecDeque<Attempt>,
    /// Once the first attempt has begun, the count of decompositions at which it is given up.
    until: Option<u64>,
}

impl Repairing {
    pub(super) fn new(finished: Vec<Call>, history: History, derivation: Derivation) -> Self {
        Self {
            finished,
            history,
            derivation,
            is_over: false,
            reordering: Reordering::default(),
            attempts: VecDeque::new(),
            until: None,
        }
    }

    /// For the plan that the search holds, as `recall` left it.
    pub fn begin(search: &mut Search, progress: &Progress, seen: Observation) -> Result<Self> {
        let (steps, done) =
            (search.calls(0), Vec::from_iter((0..progress.ran).chain(progress.ahead.iter().copied())));
        let call = |step: usize| steps.get(step).cloned().ok_or_else(foreign);
        let mut history = search.course().history.clone();
        history.banned.extend(progress.banned.map(call).transpose()?);
        history.observations.push(seen);
        let finished = done.iter().copied().map(call).collect::<Result<_>>()?;
        let mut repairing = Self::new(finished, history, search.derivation(progress.ran));
        repairing.is_over = done.len() == steps.len();
        if search.timeline.is_some() || !progress.ahead.is_empty() {
            let slots = search.schedule()?;
            search.check_order(progress, &slots)?;
            repairing.derivation.trace.starts = done.iter().map(|step| slots[*step].start.0).collect();
        }
        if progress.ahead.is_empty() && repairing.derivation.trace.detours.is_empty() {
            repairing.plan_in_order(search)?;
        } else {
            repairing.plan_out_of_order(search, &done)?;
        }
        Ok(repairing)
    }

    /// Every task is first tried without repeating its finished calls, and only then with.
    fn plan_in_order(&mut self, search: &mut Search) -> Result<()> {
        let (closing, closed) = self.derivation.closing.clone();
        // Tasks that only had checks left are unfinished too, if what has been seen makes those fail.
        match (!closing.is_empty()).then(|| self.replay(search, closed)) {
            Some(Err(error)) if matches!(error.cause(), Cause::Argument(_)) => {
                _ = self.derivation.unfinished.splice(..0, closing)
            }
            replayed => replayed.unwrap_or(Ok(()))?,
        }
        for avoids_repeats in [true, false] {
            // Only after an earlier retry can going on repeat anything.
            if avoids_repeats || !self.derivation.trace.abandoned.is_empty() {
                self.attempts.push_back(Attempt { way: Way::Continue, avoids_repeats });
            }
            self.plan_retries(avoids_repeats);
        }
        Ok(())
    }

    pub(super) fn plan_retries(&mut self, avoids_repeats: bool) {
        let tasks = self.derivation.unfinished.iter();
        self.attempts.extend(tasks.map(|task| Attempt { way: Way::Retry(*task), avoids_repeats }));
    }

    /// Makes the attempts in turn. After a question or a spent slice, it can be called again.
    pub fn run(&mut self, search: &mut Search) -> Result<Repair> {
        while let Some(&attempt) = self.attempts.front() {
            // A detour that is cut short cannot be taken up again.
            if let Way::Reordered { .. } = attempt.way {
                search.world.state.meter.leave_slice()?;
            }
            let until = self.until.map_or_else(|| self.set_up(search, attempt), Ok)?;
            self.until = Some(until);
            match search.run(until.saturating_sub(search.decompositions))? {
                Status::Found => return Ok(self.conclude(search, attempt.way)),
                status => {
                    (self.until, _) = (None, self.attempts.pop_front());
                    self.follow_up(attempt, status);
                }
            }
        }
        Ok(search.repaired(self.finished.len(), None))
    }

    fn replay(&self, search: &mut Search, length: usize) -> Result<()> {
        search.course().history = self.history.clone();
        search.replay_until(&self.derivation.trace, self.finished.clone(), length)
    }

    fn set_up(&self, search: &mut Search, Attempt { way, avoids_repeats }: Attempt) -> Result<u64> {
        match way {
            Way::Continue => {
                let settled = self.derivation.trace.abandoned.last();
                self.replay(search, settled.map_or(0, |(length, _)| *length as usize))?;
                search.commit();
            }
            Way::Retry(task) => {
                self.replay(search, self.derivation.length).and_then(|()| search.abandon(task))?
            }
            Way::Reordered { retries, effort } => {
                return self.set_up_out_of_order(search, retries, avoids_repeats, effort);
            }
        }
        let course = search.course();
        (course.avoids_repeats, course.overlooks_time) = (avoids_repeats, false);
        Ok(u64::MAX)
    }

    fn conclude(&self, search: &mut Search, way: Way) -> Repair {
        if let Way::Reordered { effort: Effort::Hasty, .. } = way {
            search.doubt_optimum();
        }
        let strategy = match way {
            Way::Retry(_) => Strategy::Retry,
            Way::Reordered { .. } if self.has_given_up_anew(search) => Strategy::Retry,
            _ if self.is_over && search.steps.len() == self.finished.len() => Strategy::Complete,
            _ => Strategy::Continue,
        };
        search.repaired(self.finished.len(), Some(strategy))
    }
}

impl Search<'_> {
    pub(super) fn repaired(&self, finished: usize, strategy: Option<Strategy>) -> Repair {
        let mut repeats = Vec::new();
        for (task, calls) in
            self.course.iter().filter(|_| strategy.is_some()).flat_map(|course| &course.redone)
        {
            let first_step =
                |node: u32| self.entry_of(node).map(|entry| self.log[entry as usize].first_step as usize);
            let end = (*task != END)
                .then(|| first_step(self.agenda.after(*task)))
                .flatten()
                .unwrap_or(self.steps.len());
            repeats.extend(
                (first_step(*task).unwrap_or(0).max(finished)..end).filter(|step| {
                    calls.get(Call::print_of(self.step(*step).0, self.step(*step).1)).is_some()
                }),
            );
        }
        repeats.sort_unstable();
        repeats.dedup();
        Repair { finished, strategy, repeats }
    }
}
