//! Finds the steps that are still to run after a plan has failed.

use super::course::Ending;
use super::{END, History, Observation, Search, Trace, Work};
use crate::document::Call;
use crate::error::{Error, Result};
use crate::model::Form;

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
struct Past {
    finished: Vec<Call>,
    history: History,
}

impl Search<'_> {
    /// Runs steps without regard to the tasks, and gives the number that could run.
    fn simulate(&mut self, steps: &[Call]) -> Result<usize> {
        self.rewind(self.origin);
        for (index, call) in steps.iter().enumerate() {
            if !self.run_call(index, call)? {
                return Ok(index);
            }
        }
        Ok(steps.len())
    }

    /// Repairs a plan of unknown origin. With no `failed` step, it is the first that cannot run, if any.
    pub(crate) fn repair_steps(&mut self, steps: &[Call], failed: Option<usize>) -> Result<Repair> {
        let runnable = match self.simulate(steps) {
            // What a failed plan would have met later does not matter.
            Err(error)
                if matches!(error.cause(), crate::Cause::Evaluation(_))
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
    pub fn repair(&mut self, finished: usize, bans_next: bool, seen: Observation) -> Result<Repair> {
        let (mut derivation, mut steps) = (self.derivation(finished), self.calls(0));
        if self.timeline.is_some() {
            derivation.trace.starts = self.schedule()?[..finished].iter().map(|slot| slot.start.0).collect();
        }
        let (mut history, is_over) = (self.course().history.clone(), finished == steps.len());
        history.banned.extend(steps.drain(finished..).take(usize::from(bans_next)));
        history.observations.push(seen);
        let past = Past { finished: steps, history };
        if !derivation.closing.0.is_empty() && !self.still_closes(&derivation, &past)? {
            derivation.unfinished.splice(..0, derivation.closing.0.clone());
        }
        for avoids_repeats in [true, false] {
            // Only after an earlier retry can going on repeat anything.
            if (avoids_repeats || !derivation.trace.abandoned.is_empty())
                && self.attempt(&derivation, &past, None, avoids_repeats)?
            {
                let is_complete = is_over && self.steps.len() == finished;
                return Ok(self.repaired(
                    finished,
                    Some(if is_complete { Strategy::Complete } else { Strategy::Continue }),
                ));
            } else if self.retry(&derivation, &past, avoids_repeats)? {
                return Ok(self.repaired(finished, Some(Strategy::Retry)));
            }
        }
        Ok(self.repaired(finished, None))
    }

    /// Looks for a decomposition that gives these steps, or starts with them; if it can, one that keeps its times.
    pub(crate) fn recognise(&mut self, steps: &[Call]) -> Result<bool> {
        for (ending, overlooks_time) in [Ending::Exact, Ending::Partial(None)]
            .into_iter()
            .flat_map(|ending| [(ending.clone(), false), (ending, true)])
        {
            if self.derive(steps, ending, overlooks_time)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn derive(&mut self, steps: &[Call], ending: Ending, overlooks_time: bool) -> Result<bool> {
        *self.course() =
            super::course::Course { forced: steps.to_vec(), ending, overlooks_time, ..Default::default() };
        self.restart()?;
        self.succeeds()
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
            Err(error) if matches!(error.cause(), crate::Cause::Argument(_)) => Ok(false),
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

    /// Takes steps one after another, outside any task, as far as they can run.
    pub(crate) fn take_in_sequence(&mut self, steps: &[Call]) -> Result<()> {
        self.replay_until(&Trace::default(), steps.to_vec(), 0)?;
        let first = self.agenda.len();
        steps
            .iter()
            .for_each(|call| self.agenda.push(Work::Action(call.action), call.args.iter().copied(), END));
        self.head = self.agenda.chain(first, END);
        while self.head != END && self.start()? {}
        Ok(())
    }

    fn repaired(&self, finished: usize, strategy: Option<Strategy>) -> Repair {
        let mut repeats = Vec::new();
        for (task, calls) in
            self.course.iter().filter(|_| strategy.is_some()).flat_map(|course| &course.redone)
        {
            let following = (*task != END).then(|| self.entry_of(self.agenda.after(*task))).flatten();
            let end =
                following.map_or(self.steps.len(), |entry| self.log[entry as usize].first_step as usize);
            repeats.extend(
                (finished..end).filter(|step| {
                    calls.get(Call::print_of(self.step(*step).0, self.step(*step).1)).is_some()
                }),
            );
        }
        repeats.sort_unstable();
        repeats.dedup();
        Repair { finished, strategy, repeats }
    }
}
