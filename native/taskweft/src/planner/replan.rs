//! Repairs a plan that comes as bare steps, with no record of how it was made.

use super::Search;
use crate::error::{Error, Result};
use crate::model::Call;
use crate::repair::{self, Named, Progress, Strategy};
use crate::search::Status;
use crate::validate::{self, Ending, Given, derive};

/// With a strategy, the search holds the steps that are still to run.
pub(crate) struct Replanned {
    pub(crate) finished: usize,
    pub(crate) strategy: Option<Strategy>,
    /// The places of the new steps that do again what a finished step did.
    pub(crate) repeats: Vec<usize>,
}

/// With no `failed` step, it is the first that cannot run, if any.
pub(crate) fn replan(search: &mut Search, steps: &[Call], failed: Option<usize>) -> Result<Replanned> {
    let (runnable, fault) = validate::simulate(&mut search.machine, steps)?;
    // What a failed plan would have met later does not matter.
    if let Some(fault) = fault.filter(|_| failed.is_none_or(|failed| runnable < failed)) {
        return Err(fault);
    }
    let finished = failed.unwrap_or(runnable);
    if runnable < finished {
        let why = validate::why_not(&mut search.machine, &steps[runnable])?;
        return Err(Error::argument(format!(
            "step {runnable} comes before fail_step {finished} but cannot run: {why}"
        )));
    }
    let derives = |search: &mut Search, ending| {
        let mut given = Given::new(&search.machine.solution, steps, ending);
        derive(&mut search.machine, &mut given, Vec::new(), validate::UNTIMED)
    };
    search.solution().marks_rounds = finished < steps.len();
    let is_whole = runnable == steps.len() && derives(search, Ending::Exact)?;
    if is_whole && finished == steps.len() {
        search.machine.solution.rewind(search.initial);
        return Ok(Replanned { finished, strategy: Some(Strategy::Complete), repeats: Vec::new() });
    }
    search.solution().marks_rounds = true;
    let is_own = is_whole
        || derives(
            search,
            if runnable < steps.len() { Ending::Before(runnable) } else { Ending::After(runnable) },
        )?;
    let banned =
        Vec::from_iter(failed.map(|failed| Named::of(&steps[failed], search.machine.solution.domain)));
    let progress = Progress {
        finished: (0..finished).map(|place| (place, None)).collect(),
        banned_calls: banned,
        ..Progress::default()
    };
    if is_own || derives(search, Ending::After(finished))? {
        search.repair(&progress)?;
        if search.run(u64::MAX)? == Status::Found {
            let (strategy, repeats) = search.outcome();
            return Ok(Replanned {
                finished,
                strategy: Some(if strategy == Strategy::Retry { strategy } else { Strategy::Continue }),
                repeats,
            });
        }
    }
    if !is_own {
        repair::forget(&mut search.machine, search.initial);
        validate::take_in_sequence(&mut search.machine, &steps[..finished])?;
        let repairer = repair::restart(&mut search.machine, search.initial, &progress)?;
        search.begin_repair(repairer, 0, false);
        if search.run(u64::MAX)? == Status::Found {
            return Ok(Replanned {
                finished,
                strategy: Some(Strategy::Restart),
                repeats: search.outcome().1,
            });
        }
    }
    Ok(Replanned { finished, strategy: None, repeats: Vec::new() })
}
