//! Finds the steps that are still to run after a plan has failed.

use super::course::Ending;
use super::{END, History, Observation, Search, Trace};
use crate::document::Call;
use crate::error::{Error, Result};
use crate::state::FingerprintMap;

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

/// An unfinished task, by its entry in the log, with the first of its steps.
#[derive(Clone, Copy)]
struct Unfinished {
    entry: u32,
    first_step: usize,
}

/// How the given plan came about.
struct Derivation {
    trace: Trace,
    /// The log's length just after the finished steps.
    length: usize,
    /// Innermost first.
    unfinished: Vec<Unfinished>,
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
            return Ok(Repair { finished, strategy: Some(Strategy::Complete), repeats: Vec::new() });
        }
        let history = History {
            observations: Vec::new(),
            banned: failed.map(|failed| steps[failed].clone()).into_iter().collect(),
        };
        if self.resume(&Trace::default(), &steps[..finished], &history, 0)? {
            return Ok(Repair { finished, strategy: Some(Strategy::Continue), repeats: Vec::new() });
        }

        let is_own = (runnable == steps.len() && self.derive(steps, Ending::Exact, true)?)
            || self.derive(&steps[..runnable], Ending::Partial(steps.get(runnable).cloned()), true)?;
        let has_derivation = is_own || self.derive(&steps[..finished], Ending::Partial(None), true)?;
        let derivation = if has_derivation {
            self.derivation(finished)
        } else {
            Derivation { trace: Trace::default(), length: 0, unfinished: Vec::new() }
        };
        match self.retry(&derivation, &steps[..finished], &history)? {
            Repair { strategy: None, .. } if !is_own => self.restart_after(&steps[..finished], history),
            repair => Ok(repair),
        }
    }

    /// Repairs the plan that the search holds, as `recall` left it.
    pub fn repair(&mut self, finished: usize, bans_next: bool, seen: Observation) -> Result<Repair> {
        let (derivation, mut steps) = (self.derivation(finished), self.calls(0));
        let (mut history, is_over) = (self.course().history.clone(), finished == steps.len());
        history.banned.extend(steps.drain(finished..).take(usize::from(bans_next)));
        history.observations.push(seen);
        let last_abandoning = derivation.trace.abandoned.last().map_or(0, |(length, _)| *length as usize);
        if self.resume(&derivation.trace, &steps, &history, last_abandoning)? {
            let strategy =
                if is_over && self.steps.len() == finished { Strategy::Complete } else { Strategy::Continue };
            return Ok(Repair { finished, strategy: Some(strategy), repeats: Vec::new() });
        }
        self.retry(&derivation, &steps, &history)
    }

    /// Looks for a decomposition that gives these steps.
    pub(crate) fn derive_exactly(&mut self, steps: &[Call]) -> Result<bool> {
        Ok(self.derive(steps, Ending::Exact, false)? || self.derive(steps, Ending::Exact, true)?)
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
        let pending = self.steps.get(finished).map_or(self.head, |step| step.node);
        // A task that was taken up after the finished steps has been tried in every way already.
        let started = self
            .agenda
            .lineage(pending)
            .filter_map(|node| self.entry_of(node))
            .filter(|entry| (*entry as usize) < length);
        let unfinished =
            started.map(|entry| Unfinished { entry, first_step: self.first_attempt(entry) }).collect();
        Derivation { trace: self.trace(), length, unfinished }
    }

    /// The first step of a task, counting the attempts at it that earlier repairs gave up.
    fn first_attempt(&self, entry: u32) -> usize {
        let earlier = self
            .abandoned
            .iter()
            .rev()
            .fold(entry, |entry, (length, before)| if *length == entry { *before } else { entry });
        self.log.get(earlier as usize).map_or(0, |entry| entry.first_step as usize)
    }

    /// Replays to the log's `length`, and searches on from there for a plan that starts with `finished`.
    fn resume(&mut self, trace: &Trace, finished: &[Call], history: &History, length: usize) -> Result<bool> {
        self.course().history = history.clone();
        self.replay_until(trace, finished.to_vec(), length)?;
        self.commit();
        self.course().overlooks_time = false;
        self.succeeds()
    }

    /// Every task is first tried without repeating its finished calls, and only then with.
    fn retry(&mut self, derivation: &Derivation, finished: &[Call], history: &History) -> Result<Repair> {
        for avoids_repeats in [true, false] {
            for task in
                derivation.unfinished.iter().filter(|task| avoids_repeats || task.first_step < finished.len())
            {
                self.course().history = history.clone();
                self.replay_until(&derivation.trace, finished.to_vec(), derivation.length)?;
                if let Some(repeats) = self.plan_again(*task, avoids_repeats)? {
                    return Ok(Repair { finished: finished.len(), strategy: Some(Strategy::Retry), repeats });
                }
            }
        }
        Ok(Repair { finished: finished.len(), strategy: None, repeats: Vec::new() })
    }

    fn restart_after(&mut self, finished: &[Call], history: History) -> Result<Repair> {
        self.course().history = history;
        self.take_in_sequence(finished)?;
        // The finished steps belong to no task, so no trace could rebuild the best of several plans.
        self.course().takes_first = true;
        let repeats = self.plan_again(Unfinished { entry: END, first_step: 0 }, false)?;
        Ok(Repair {
            finished: finished.len(),
            strategy: repeats.is_some().then_some(Strategy::Restart),
            repeats: repeats.unwrap_or_default(),
        })
    }

    /// Takes steps one after another, outside any task, as far as they can run.
    pub(crate) fn take_in_sequence(&mut self, steps: &[Call]) -> Result<()> {
        self.replay_until(&Trace::default(), steps.to_vec(), 0)?;
        let first = self.agenda.len();
        steps.iter().for_each(|call| {
            self.agenda.push(super::Work::Action(call.action), call.args.iter().copied(), END)
        });
        self.head = self.agenda.chain(first, END);
        while self.head != END && self.start()? {}
        Ok(())
    }

    /// Abandons a task and searches on. With a plan, gives the steps that repeat one of the task's.
    fn plan_again(&mut self, task: Unfinished, avoids_repeats: bool) -> Result<Option<Vec<usize>>> {
        let (mut done, finished) = (FingerprintMap::default(), self.steps.len());
        self.calls(task.first_step).iter().for_each(|call| _ = done.insert(call.print(), ()));
        self.abandon(task.entry)?;
        let again = if task.entry == END { END } else { self.head };
        let course = self.course();
        (course.avoided, course.overlooks_time) = (avoids_repeats.then(|| (again, done.clone())), false);
        if !self.succeeds()? {
            return Ok(None);
        }
        let following = self.agenda.nodes.get(again as usize).and_then(|node| self.entry_of(node.next));
        let end = following.map_or(self.steps.len(), |entry| self.log[entry as usize].first_step as usize);
        let is_repeat =
            |step: &usize| done.get(Call::print_of(self.step(*step).0, self.step(*step).1)).is_some();
        Ok(Some((finished..end).filter(is_repeat).collect()))
    }
}
