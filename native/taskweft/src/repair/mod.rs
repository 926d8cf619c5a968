//! Plans what is left of a plan, after steps have finished or failed and the world has changed.
//!
//! The old solution is cut at the present, into a history and a remainder. The history is applied to the state, and
//! never searched again. The remainder is planned like any other tasks, under the [`Repairer`].
//! A runner's plan is a [`Course`], which is cut in the same way and planned under the same control.

mod attempts;
mod builder;
mod course;
mod cut;
mod deferral;
mod effects;
mod history;
mod legacy;
mod locks;
mod record;
mod record_reader;
mod record_writer;
mod redo;
mod remainder;
mod repairer;
mod standing;
mod tails;
mod tokens;
mod ways;

pub(crate) use course::{Begun, Course};
pub use cut::Progress;
pub(crate) use effects::{Effects, read_writes};
pub use legacy::OldHistory;
pub(crate) use repairer::Repairer;
pub(crate) use standing::{Standing, dispatch};
pub(crate) use ways::Policy;

use history::History;
pub(crate) use history::Named;
use remainder::{Remainder, Task};

use crate::error::Result;
use crate::json::Json;
use crate::replay::Trace;
use crate::schedule::Timeline;
use crate::search::Machine;
use crate::solution::{Mark, Past, Shown};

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

/// Cuts the machine's solution, which must mark its rounds, and readies the machine to plan the rest,
/// followed by those of the problem's added tasks that the solution does not have.
/// `initial` is the mark before any history, and `earlier` made the solution if that is a repair itself.
pub(crate) fn after<'d>(
    machine: &mut Machine<'d>,
    initial: Mark,
    earlier: Option<&Repairer<'d>>,
    progress: &Progress,
) -> Result<Repairer<'d>> {
    let mut history = earlier.map(|earlier| earlier.history.clone()).unwrap_or_default();
    let solution = &mut machine.solution;
    let (first, known) = (
        solution.tasks.nodes.next_id(),
        std::mem::replace(&mut solution.added, &solution.problem.added).len(),
    );
    solution.tasks.push_tasks(&solution.added[known..], None, &mut solution.world)?;
    let added = solution.tasks.chain(first, None);
    let remainder = cut::cut(solution, added, &mut history, progress)?;
    begin(machine, initial, history, remainder)
}

/// As `after`, for steps that came from no task. They are all given up, and the problem is planned from where they led.
pub(crate) fn restart<'d>(
    machine: &mut Machine<'d>,
    initial: Mark,
    progress: &Progress,
) -> Result<Repairer<'d>> {
    let mut history = History::default();
    let mut remainder = cut::cut(&machine.solution, None, &mut history, progress)?;
    history.steps.items_mut().iter_mut().for_each(|step| step.is_abandoned = true);
    remainder.tasks.items_mut().iter_mut().for_each(|root| root.may_keep = false);
    begin(machine, initial, history, remainder)
}

/// Readies the machine to plan, or to replay, the remainder in a record.
pub(crate) fn from_record<'d>(
    machine: &mut Machine<'d>,
    initial: Mark,
    record: Json,
) -> Result<Repairer<'d>> {
    let (history, remainder) = record_reader::read(&mut machine.solution, record)?;
    begin(machine, initial, history, remainder)
}

/// Readies the machine to replay a repaired plan of release 0.4.0, and gives the trace to follow.
pub(crate) fn from_old<'d>(
    machine: &mut Machine<'d>,
    initial: Mark,
    trace: &Trace,
    old: &OldHistory,
) -> Result<(Repairer<'d>, Trace)> {
    let legacy::Converted { history, remainder, choices, shown } = legacy::convert(machine, trace, old)?;
    let repairer = begin(machine, initial, history, remainder)?;
    machine.solution.past.entries = repairer.remainder.tasks.iter().map(|task| task.entry).collect();
    for (work, args, task) in shown {
        let node = machine.solution.tasks.push(work, args, None);
        machine.solution.past.shown.push(Shown { node, ..task });
    }
    machine.origin = machine.solution.mark();
    Ok((repairer, Trace::converted(choices)))
}

pub(crate) fn to_record<'d>(machine: &Machine<'d>, repairer: &Repairer<'d>) -> Result<Vec<u8>> {
    record_writer::write(&machine.solution, &repairer.history, &repairer.remainder, ())
}

/// Takes the machine back to before any history.
pub(crate) fn forget(machine: &mut Machine, initial: Mark) {
    let solution = &mut machine.solution;
    (solution.past, machine.origin) = (Past::default(), initial);
    solution.rewind(initial);
    solution.world.observed_at.clear();
    solution.timeline.iter_mut().for_each(|timeline| **timeline = Timeline::new(solution.problem.clock));
}

fn begin<'d>(
    machine: &mut Machine<'d>,
    initial: Mark,
    history: History,
    remainder: Remainder<'d>,
) -> Result<Repairer<'d>> {
    forget(machine, initial);
    start(machine, history, remainder, None)
}

fn start<'d>(
    machine: &mut Machine<'d>,
    history: History,
    remainder: Remainder<'d>,
    runner: Option<(Policy, &[Task<'d>])>,
) -> Result<Repairer<'d>> {
    let repairer = Repairer::new(&mut machine.solution, history, remainder, runner)?;
    machine.origin = machine.solution.mark();
    machine.reset(Default::default());
    Ok(repairer)
}
