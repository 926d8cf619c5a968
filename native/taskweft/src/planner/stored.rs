//! Opens plans that were stored: from a trace, from a dump, or as release 0.4.0 stored a repaired one.

use super::{Search, base_of};
use crate::error::Result;
use crate::json::{Json, Tape};
use crate::model::Call;
use crate::repair::{self, OldHistory};
use crate::replay::{Trace, replay};
use crate::search::{Control, Options, Plain};
use crate::solution::Leeway;
use crate::validate::{Ending, FOLLOWING, Given, derive};

/// Makes the search hold a plan that an earlier one found, ready to be shown or repaired. Of the problem's added
/// tasks, the last `new_tasks` are not yet part of it.
pub fn recall(
    search: &mut Search,
    trace: &Trace,
    steps: &[Call],
    old: &OldHistory,
    new_tasks: usize,
) -> Result<()> {
    let solution = search.solution();
    (solution.added, solution.marks_rounds) =
        (&solution.added[..solution.added.len().saturating_sub(new_tasks)], true);
    if !old.observations.is_empty() {
        let (repairer, trace) = repair::from_old(&mut search.machine, search.initial, trace, old)?;
        search.begin_repair(repairer, steps.len(), false);
        return replay(&mut search.machine, base_of(&mut search.repair, &mut Plain), &trace, steps);
    } else if !trace.record.is_empty() {
        let record = Tape::parse_argument("the plan's history", &trace.record, &solution.world.state.meter)?;
        resume_from(search, record.root(), steps.len())?;
    }
    replay(&mut search.machine, base_of(&mut search.repair, &mut Plain), trace, steps)
}

fn resume_from(search: &mut Search, record: Json, size: usize) -> Result<()> {
    let repairer = repair::from_record(&mut search.machine, search.initial, record)?;
    search.begin_repair(repairer, size, false);
    Ok(())
}

/// Makes the search hold a dumped plan, and says so. If its steps no longer fit the domain, or are none because some
/// could not be read, the search is left ready to repair it.
pub fn load(search: &mut Search, record: Option<Json>, steps: Option<&[Call]>) -> Result<bool> {
    search.solution().world.state.meter.leave_slice()?;
    record.map_or(Ok(()), |record| resume_from(search, record, steps.map_or(0, <[_]>::len)))?;
    let fits = steps.map_or(Ok(false), |steps| follow(search, steps))?;
    if !fits {
        search.restart();
    }
    Ok(fits)
}

/// Derives steps from the tasks or, in a repair, from the remainder.
fn follow(search: &mut Search, steps: &[Call]) -> Result<bool> {
    let mut given = Given::new(&search.machine.solution, steps, Ending::Exact);
    let options = Options { shares_in_order: false, ..FOLLOWING };
    let Some(repairer) = search.repair.as_deref_mut().map(|repair| &mut repair.repairer) else {
        return derive(&mut search.machine, &mut given, Vec::new(), options);
    };
    given.finished = repairer.known.past.clone();
    let least = std::mem::replace(&mut repairer.leeway, Leeway::Repeat);
    let derived = derive(&mut search.machine, &mut given, vec![&mut *repairer as &mut dyn Control], options);
    repairer.leeway = least;
    derived
}
