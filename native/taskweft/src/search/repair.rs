//! Finds the steps that are still to run after a plan has failed.

use super::course::Ending;
use super::{END, Search, Trace, Work};
use crate::error::{Cause, Error, Result};
use crate::model::{Call, Form, History, Observation};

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

/// How the given plan came about.
#[derive(Default)]
struct Derivation {
    trace: Trace,
    /// The log's length just after the finished steps.
    length: usize,
    /// The entries of the tasks that the next step is part of, innermost first.
    unfinished: Vec<u32>,
    /// Those of tasks that have no step left but have not ended, and the log's length when they have.
    closing: (Vec<u32>, usize),
}

/// What stands: the finished steps, and all that has been seen and banned.
pub(super) struct Past {
    pub(super) finished: Vec<Call>,
    pub(super) history: History,
}

impl Search<'_> {
    /// Repairs a plan of unknown origin. With no `failed` step, it is the first that cannot run, if any.
    pub(crate) fn repair_steps(&mut self, steps: &[Call], failed: Option<usize>) -> Result<Repair> {
        let runnable = match self.simulate(steps) {
            // What a failed plan would have met later does not matter.
            Err(error)
                if matches!(error.cause(), Cause::Evaluation(_))
                    && failed.is_some_and(|failed| self.world.step as usize >= failed) =>
            {
                self.world.step as usize
            }
            runnable => runnable?,
        };
        let finished = failed.unwrap_or(runnable);
        if runnable < finished {
            let why = self.why_not(&steps[runnable])?;
            return Err(Error::argument(format!(
                "step {runnable} comes before fail_step {finished} but cannot run: {why}"
            )));
        }
        if finished == steps.len() && self.derive(steps, Ending::Exact, true)? {
            return Ok(self.repaired(finished, Some(Strategy::Complete)));
        }
        let history = History {
            observations: Vec::new(),
            banned: failed.map(|failed| steps[failed].clone()).into_iter().collect(),
        };
        let past = Past { finished: steps[..finished].to_vec(), history };
        if self.attempt(&Derivation::default(), &past, None, true)? {
            return Ok(self.repaired(finished, Some(Strategy::Continue)));
        }

        let is_own = (runnable == steps.len() && self.derive(steps, Ending::Exact, true)?)
            || self.derive(&steps[..runnable], Ending::Partial(steps.get(runnable).cloned()), true)?;
        if is_own || self.derive(&past.finished, Ending::Partial(None), true)? {
            let derivation = self.derivation(finished);
            // Every task is first tried without repeating its finished calls, and only then with.
            if self.retry(&derivation, &past, true)? || self.retry(&derivation, &past, false)? {
                return Ok(self.repaired(finished, Some(Strategy::Retry)));
            }
        }
        let is_restarted = !is_own && self.restart_after(past)?;
        Ok(self.repaired(finished, is_restarted.then_some(Strategy::Restart)))
    }

    /// Repairs the plan that the search holds, as `recall` left it.
    pub fn repair(&mut self, progress: &Progress, seen: Observation) -> Result<Repair> {
        let (steps, done) =
            (self.calls(0), Vec::from_iter((0..progress.ran).chain(progress.ahead.iter().copied())));
        let call = |step: usize| steps.get(step).cloned().ok_or_else(super::trace::foreign);
        let mut history = self.course().history.clone();
        history.banned.extend(progress.banned.map(call).transpose()?);
        history.observations.push(seen);
        let past = Past { finished: done.iter().copied().map(call).collect::<Result<_>>()?, history };
        let (finished, mut derivation) = (past.finished.len(), self.derivation(progress.ran));
        let is_over = finished == steps.len();
        if self.timeline.is_some() || !progress.ahead.is_empty() {
            let slots = self.schedule()?;
            self.check_order(progress, &slots)?;
            derivation.trace.starts = done.iter().map(|step| slots[*step].start.0).collect();
        }
        if !progress.ahead.is_empty() || !derivation.trace.detours.is_empty() {
            return self.repair_out_of_order(past, derivation.trace.starts, &done, is_over);
        }
        if !derivation.closing.0.is_empty() && !self.still_closes(&derivation, &past)? {
            derivation.unfinished.splice(..0, derivation.closing.0.clone());
        }
        for avoids_repeats in [true, false] {
            // Only after an earlier retry can going on repeat anything.
            if (avoids_repeats || !derivation.trace.abandoned.is_empty())
                && self.attempt(&derivation, &past, None, avoids_repeats)?
            {
                return Ok(self.continued(finished, is_over));
            } else if self.retry(&derivation, &past, avoids_repeats)? {
                return Ok(self.repaired(finished, Some(Strategy::Retry)));
            }
        }
        Ok(self.repaired(finished, None))
    }

    pub(super) fn continued(&self, finished: usize, is_over: bool) -> Repair {
        let is_complete = is_over && self.steps.len() == finished;
        self.repaired(finished, Some(if is_complete { Strategy::Complete } else { Strategy::Continue }))
    }

    fn derivation(&self, finished: usize) -> Derivation {
        let after_steps = finished
            .checked_sub(1)
            .and_then(|last| self.entry_of(self.steps[last].node))
            .map_or(0, |entry| entry as usize + 1);
        let length = after_steps.max(self.abandoned.last().map_or(0, |(length, _)| *length as usize));
        // A task that was taken up after the finished steps has been tried in every way already,
        // and a loop is redone a key at a time.
        let open_above = |node: u32| -> Vec<u32> {
            let tasks = self
                .agenda
                .lineage(node)
                .filter(|node| !matches!(self.agenda.node(*node).work, Work::Form(Form::ForEach(_))));
            tasks.filter_map(|node| self.entry_of(node)).filter(|entry| (*entry as usize) < length).collect()
        };
        let unfinished = open_above(self.steps.get(finished).map_or(self.head, |step| step.node));
        let mut closing = open_above(self.log.get(length).map_or(END, |entry| entry.node));
        closing.truncate(closing.len().saturating_sub(unfinished.len()));
        let closed = closing
            .last()
            .and_then(|outermost| self.entry_of(self.agenda.after(self.log[*outermost as usize].node)));
        Derivation {
            trace: self.trace(),
            length,
            unfinished,
            closing: (closing, closed.map_or(self.log.len(), |entry| entry as usize)),
        }
    }

    /// Whether the tasks that only had checks left pass them, after what has been seen.
    fn still_closes(&mut self, derivation: &Derivation, past: &Past) -> Result<bool> {
        self.course().history = past.history.clone();
        match self.replay_until(&derivation.trace, past.finished.clone(), derivation.closing.1) {
            Err(error) if matches!(error.cause(), Cause::Argument(_)) => Ok(false),
            replayed => replayed.map(|()| true),
        }
    }

    /// Searches for a plan that starts with the finished steps: in any way that earlier repairs have left open,
    /// or by abandoning a task after them.
    fn attempt(
        &mut self,
        derivation: &Derivation,
        past: &Past,
        abandoned: Option<u32>,
        avoids_repeats: bool,
    ) -> Result<bool> {
        let settled = derivation.trace.abandoned.last().map_or(0, |(length, _)| *length as usize);
        self.course().history = past.history.clone();
        self.replay_until(
            &derivation.trace,
            past.finished.clone(),
            abandoned.map_or(settled, |_| derivation.length),
        )?;
        match abandoned {
            Some(entry) => self.abandon(entry)?,
            None => self.commit(),
        }
        let course = self.course();
        (course.avoids_repeats, course.overlooks_time) = (avoids_repeats, false);
        self.succeeds()
    }

    fn retry(&mut self, derivation: &Derivation, past: &Past, avoids_repeats: bool) -> Result<bool> {
        for &task in &derivation.unfinished {
            if self.attempt(derivation, past, Some(task), avoids_repeats)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn restart_after(&mut self, past: Past) -> Result<bool> {
        self.course().history = past.history;
        self.take_in_sequence(&past.finished)?;
        self.abandon(END)?;
        // The finished steps belong to no task, so no trace could rebuild the best of several plans.
        let course = self.course();
        (course.takes_first, course.overlooks_time) = (true, false);
        self.succeeds()
    }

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
