//! Judges steps that come from elsewhere: whether they can run, and whether they carry out the tasks.

mod given;
mod serial;

pub(crate) use given::{Ending, Given};

use crate::diagnostics::{Diagnostic, Place};
use crate::error::{Cause, Error, Result};
use crate::eval::FailedGuard;
use crate::explain::{self, Reason, Recorder};
use crate::model::Call;
use crate::search::{Control, Machine, Options, Status, ask_ahead, run_call};

pub(crate) const FOLLOWING: Options =
    Options { follows_steps: true, shares_in_order: true, overlooks_time: false, enumerates: false };
pub(crate) const UNTIMED: Options = Options { overlooks_time: true, ..FOLLOWING };

/// Runs steps without regard to the tasks. Gives the number that could run, and the fault that stopped the next.
pub(crate) fn simulate(machine: &mut Machine, steps: &[Call]) -> Result<(usize, Option<Error>)> {
    machine.solution.rewind(machine.origin);
    for (index, call) in steps.iter().enumerate() {
        match run_call(&mut machine.solution, index, call) {
            Ok(true) => {}
            Ok(false) => return Ok((index, None)),
            Err(fault) if matches!(fault.cause(), Cause::Evaluation(_)) => return Ok((index, Some(fault))),
            Err(stop) => {
                return Err(ask_ahead(&mut machine.solution, stop, steps.iter().enumerate().skip(index)));
            }
        }
    }
    Ok((steps.len(), None))
}

/// Why the step after those that `simulate` ran cannot run.
pub(crate) fn why_not(machine: &mut Machine, call: &Call) -> Result<String> {
    let Reason { chain, failed } = explain::why_not(&mut machine.solution, call)?;
    Ok(format!("`{}`: {}", chain.into_iter().map(|(call, _)| call).collect::<String>(), failed.text))
}

/// Makes the solution that has just these steps, which must be able to run, one after another.
pub(crate) fn take_in_sequence(machine: &mut Machine, steps: &[Call]) -> Result<()> {
    machine.reset(UNTIMED);
    machine.run(&mut given::Listed(steps) as &mut dyn Control, u64::MAX).map(|_| ())
}

/// Looks for a way in which the steps come from the tasks. To prove that there is none can take very long where
/// branches mix, so there it gives up once it has long got no further.
pub(crate) fn derive<'d>(
    machine: &mut Machine<'d>,
    given: &mut Given,
    mut others: Vec<&mut dyn Control<'d>>,
    options: Options,
) -> Result<bool> {
    let patience = 200_000 + 32 * given.count() as u64;
    machine.reset(options);
    loop {
        let mut controls: Vec<&mut dyn Control<'d>> =
            others.iter_mut().map(|control| &mut **control as _).collect();
        let furthest = given.furthest;
        controls.push(given);
        match machine.run(&mut controls as &mut dyn Control, machine.decompositions + patience)? {
            Status::Paused if !machine.rounds.has_orders() || given.furthest > furthest => {}
            status => return Ok(status == Status::Found),
        }
    }
}

/// As `derive`, for steps that carry out the tasks or begin to; if it can, in a way that keeps their times.
pub(crate) fn recognise(machine: &mut Machine, steps: &[Call]) -> Result<bool> {
    for ending in [Ending::Exact, Ending::After(steps.len())] {
        for options in [FOLLOWING, UNTIMED] {
            if derive(machine, &mut Given::new(&machine.solution, steps, ending), Vec::new(), options)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Leaves the steps' solution in the machine, or says which is the first wrong step.
/// `unreadable` is the fault of a step after these, which is no call of an action.
pub(crate) fn validate(machine: &mut Machine, steps: &[Call], unreadable: Option<Error>) -> Result<()> {
    machine.solution.world.state.meter.spend(16 * steps.len())?;
    let (runnable, fault) = simulate(machine, steps)?;
    let stuck = match (steps.get(runnable), fault) {
        (Some(_), Some(fault)) => Some(diagnostics_of(machine.solution.locate(fault))?),
        (Some(call), None) => Some(
            explain::why_not(&mut machine.solution, call)
                .and_then(|why| explain::locate(&machine.solution, &[why]))?,
        ),
        (None, _) => unreadable.map(diagnostics_of).transpose()?,
    };
    if stuck.is_none() {
        machine.reset(FOLLOWING);
        if machine
            .run(&mut Given::new(&machine.solution, steps, Ending::Exact) as &mut dyn Control, u64::MAX)?
            == Status::Found
        {
            return Ok(());
        }
    }
    machine.solution.world.state.meter.leave_slice()?;
    let ending = if stuck.is_some() { Ending::After(runnable) } else { Ending::Exact };
    let (mut given, mut recorder) = (Given::new(&machine.solution, steps, ending), Recorder::by_steps());
    given.diagnoses = true;
    let is_derived = derive(machine, &mut given, vec![&mut recorder], FOLLOWING)?;
    machine.solution.world.failed_guards = None;
    // What stands in the way of the step says more than what else could have come.
    recorder.reasons.sort_by_key(|reason| reason.failed.text == given::CALLED_FOR);
    let (solution, step) = (&machine.solution, given.wrongly_mixed().unwrap_or(given.furthest));
    let own_reason = |text: &str| {
        let place = steps.get(step).map_or(Place::NOWHERE, |call| solution.domain.actions[call.action].place);
        explain::locate(
            solution,
            &[Reason {
                chain: Vec::new(),
                failed: FailedGuard { text: text.to_owned(), place, operands: Vec::new() },
            }],
        )
    };
    let (step, mut reasons) = match stuck {
        Some(stuck) if is_derived => (runnable, stuck),
        _ if given.wrongly_mixed().is_some() => (
            step,
            own_reason("its branch and another affect each other both ways, which needs `interleave`")?,
        ),
        _ if recorder.furthest().1 == step && !recorder.reasons.is_empty() => {
            (step, explain::locate(solution, &recorder.reasons)?)
        }
        _ => (step, own_reason("the tasks do not lead to it")?),
    };
    let heading = match steps.get(step) {
        _ if is_derived => format!("step {step} cannot run"),
        Some(call) => format!("step {step}, `{}`, does not fit here", given::label(solution, call)),
        None => format!("the plan stops short after {step} step(s)"),
    };
    reasons.iter_mut().for_each(|reason| reason.message = format!("{heading}: {}", reason.message));
    Err(Cause::InvalidPlan { step, reasons }.into())
}

fn diagnostics_of(error: Error) -> Result<Vec<Diagnostic>> {
    match error.into_cause() {
        Cause::Document(faults) => Ok(faults),
        cause => Err(cause.into()),
    }
}
