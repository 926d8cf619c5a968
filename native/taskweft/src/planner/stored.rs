//! Opens plans that were stored: from a trace, from a dump, or as release 0.4.0 stored a repaired one.

use super::{Search, rebuild};
use crate::error::Result;
use crate::json::{Json, Tape};
use crate::model::{Call, Observation};
use crate::repair::{self, Named, Progress};
use crate::replay::{Trace, foreign};
use crate::search::{Control, Options};
use crate::solution::{Leeway, Order};
use crate::validate::{Ending, FOLLOWING, Given, UNTIMED, derive};

/// What a trace of version 1 or 2 leaves to the plan that holds it.
#[derive(Default)]
pub struct OldHistory {
    pub finished: Vec<Call>,
    /// Each with the number of steps that had finished by then.
    pub observations: Vec<(usize, Observation)>,
    pub banned: Vec<Call>,
}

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
        return convert(search, trace, steps, old);
    } else if !trace.record.is_empty() {
        let record = Tape::parse_argument("the plan's history", &trace.record, &solution.world.state.meter)?;
        resume_from(search, record.root(), steps.len())?;
    }
    rebuild(&mut search.machine, search.repair.as_deref_mut(), trace, steps)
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
    let options = Options { shares_in_order: false, ..FOLLOWING };
    let fits = steps
        .map_or(Ok(false), |steps| follow(search, steps, Ending::Exact, (Leeway::Repeat, 0), options))?;
    if !fits {
        search.restart();
    }
    Ok(fits)
}

/// Derives steps from the tasks or, in a repair, from the remainder. It passes over `skips` ways to do so.
fn follow(
    search: &mut Search,
    steps: &[Call],
    ending: Ending,
    (leeway, skips): (Leeway, usize),
    options: Options,
) -> Result<bool> {
    let mut given = Given::new(&search.machine.solution, steps, ending);
    given.skips = skips;
    let Some(repairer) = search.repair.as_deref_mut().map(|repair| &mut repair.repairer) else {
        return derive(&mut search.machine, &mut given, Vec::new(), options);
    };
    given.finished = repairer.past.clone();
    let least = std::mem::replace(&mut repairer.leeway, leeway);
    let derived = derive(&mut search.machine, &mut given, vec![&mut *repairer as &mut dyn Control], options);
    repairer.leeway = least;
    derived
}

/// The old trace counts the entries of a search that no longer exists, so the plan's repairs are made again instead,
/// each held to the steps that then ran. Finished steps may fit the tasks in several ways. The right one leaves the
/// rest in written order, as all plans of that release were.
fn convert(search: &mut Search, trace: &Trace, steps: &[Call], old: &OldHistory) -> Result<()> {
    const MOST_TRIES: usize = 200;
    search.solution().world.state.meter.leave_slice()?;
    let (all, mut skips) = ([&old.finished[..], steps].concat(), vec![0; old.observations.len()]);
    for _ in 0..MOST_TRIES {
        let reached = repair_again(search, trace, &all, old, &skips)?;
        if reached > skips.len() && search.machine.solution.mode.order == Order::Written {
            return Ok(());
        }
        let Some(last) = reached.min(skips.len()).checked_sub(1) else { break };
        skips[last] += 1;
        skips[last + 1..].fill(0);
    }
    skips.fill(0);
    if repair_again(search, trace, &all, old, &skips)? > skips.len() { Ok(()) } else { Err(foreign()) }
}

/// Gives the number of stretches of steps, between one observation and the next, that could be derived.
fn repair_again(
    search: &mut Search,
    trace: &Trace,
    all: &[Call],
    old: &OldHistory,
    skips: &[usize],
) -> Result<usize> {
    let (leeway, mut done) = (if trace.has_old_retries { Leeway::Repeat } else { Leeway::Continue }, 0);
    search.repair = None;
    repair::forget(&mut search.machine, search.initial);
    for (stretch, (finished, seen)) in old.observations.iter().enumerate() {
        let count =
            finished.checked_sub(done).filter(|_| *finished <= old.finished.len()).ok_or_else(foreign)?;
        if !follow(search, &all[done..], Ending::After(count), (leeway, skips[stretch]), UNTIMED)? {
            return Ok(stretch);
        }
        let banned = old.banned.iter().filter(|_| stretch + 1 == skips.len());
        let progress = Progress {
            finished: (0..count).map(|place| (place, None)).collect(),
            banned_calls: banned.map(|call| Named::of(call, search.machine.solution.domain)).collect(),
            seen: seen.clone(),
            starts: trace.old_starts.get(done..*finished).unwrap_or_default().to_vec(),
            ..Progress::default()
        };
        search.repair(&progress)?;
        done = *finished;
    }
    Ok(skips.len() + usize::from(follow(search, &all[done..], Ending::Exact, (leeway, 0), UNTIMED)?))
}
