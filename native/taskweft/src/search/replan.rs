//! Repairs a plan that comes as bare steps, with no record of how it was made.

use super::course::Ending;
use super::derivation::Derivation;
use super::repair::{Attempt, Repairing, Way};
use super::{END, Repair, Search, Strategy};
use crate::error::{Cause, Error, Result};
use crate::model::{Call, History};

impl Search<'_> {
    /// With no `failed` step, it is the first that cannot run, if any.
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
        let banned = failed.map(|failed| steps[failed].clone()).into_iter().collect();
        let mut repairing = Repairing::new(
            steps[..finished].to_vec(),
            History { observations: Vec::new(), banned },
            Derivation::default(),
        );
        repairing.attempts.push_back(Attempt { way: Way::Continue, avoids_repeats: true });
        if let continued @ Repair { strategy: Some(_), .. } = repairing.run(self)? {
            return Ok(continued);
        }

        let is_own = (runnable == steps.len() && self.derive(steps, Ending::Exact, true)?)
            || self.derive(&steps[..runnable], Ending::Partial(steps.get(runnable).cloned()), true)?;
        if is_own || self.derive(&steps[..finished], Ending::Partial(None), true)? {
            repairing.derivation = self.derivation(finished);
            [true, false].into_iter().for_each(|avoids_repeats| repairing.plan_retries(avoids_repeats));
        }
        match repairing.run(self)? {
            Repair { strategy: None, .. } if !is_own => {
                self.restart_after(&steps[..finished], repairing.history)
            }
            repair => Ok(repair),
        }
    }

    fn restart_after(&mut self, finished: &[Call], history: History) -> Result<Repair> {
        self.course().history = history;
        self.take_in_sequence(finished)?;
        self.abandon(END)?;
        // The finished steps belong to no task, so no trace could rebuild the best of several plans.
        let course = self.course();
        (course.takes_first, course.overlooks_time) = (true, false);
        let strategy = self.succeeds()?.then_some(Strategy::Restart);
        Ok(self.repaired(finished.len(), strategy))
    }
}
