//! Planning, repair and scheduling, from JSON to JSON.

use std::sync::Arc;

use super::Session;
use crate::diagnostics::{Source, Sources};
use crate::document::{Ask, Request};
use crate::error::{Cause, Error, Result};
use crate::json::{Json, Tape};
use crate::limits::Meter;
use crate::model::{Call, Domain, Problem};
use crate::planner::{self, Search};
use crate::report::Writer;
use crate::search::{Plain, Status};
use crate::solution::{Mode, Solution};
use crate::time::Clock;
use crate::validate;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// The bare array of steps.
    Steps,
    /// The steps and their schedule.
    Answer,
    /// With the tree, or the reasons why there is no plan.
    Explained,
}

fn domain_of(document: &[u8], meter: &Meter) -> Result<Arc<Domain>> {
    Domain::cached(Sources::of(&[Source::unnamed(document)]), meter)
}

/// A search for the document's own tasks.
pub fn open(document: &[u8], clock: Clock, meter: Meter) -> Result<Session> {
    Session::open(domain_of(document, &meter)?.into(), Ask { clock, ..Ask::default() }, meter)
}

/// Runs the search to its end. After a spent slice it can be called again.
pub fn answer(search: &mut Search, shape: Shape) -> Result<Vec<u8>> {
    let mut out = Writer::new(&search.solution().world.state.meter);
    let written = write_answer(search, shape, &mut out).and_then(|()| out.finish());
    written.map_err(|error| search.solution().locate(error))
}

fn write_answer(search: &mut Search, shape: Shape, out: &mut Writer) -> Result<()> {
    search.explains = shape == Shape::Explained;
    if search.run(u64::MAX)? != Status::Found {
        let reasons = if search.explains { search.reasons()? } else { return Err(Cause::NoPlan.into()) };
        search.machine.begin(&mut Plain, Mode::default())?;
        return out.raw("{").failure(search.solution(), &reasons).map(|out| _ = out.raw("}"));
    }
    let (quality, solution) = (search.quality(), &*search.solution());
    solution.admit_steps()?;
    match shape {
        Shape::Steps => out.steps(solution, 0..solution.step_count()),
        Shape::Answer => out.raw("{").answer(solution, quality)?.raw("}"),
        Shape::Explained => out.raw("{").answer(solution, quality)?.raw(",").explanation(solution)?.raw("}"),
    };
    Ok(())
}

pub fn plan(document: &[u8], clock: Clock, shape: Shape, meter: Meter) -> Result<Vec<u8>> {
    open(document, clock, meter)?.with(|search| answer(search, shape))
}

/// What a call needs of the document's own tasks.
#[derive(PartialEq)]
pub(super) enum Tasks {
    Required,
    Optional,
}

/// Reads a document and a plan, and has `write` answer from a search that is ready to run.
pub(super) fn with_plan(
    (document, plan): (&[u8], &[u8]),
    (clock, tasks): (Clock, Tasks),
    meter: Meter,
    write: impl FnOnce(&mut Search, &[Call], &mut Writer) -> Result<()>,
) -> Result<Vec<u8>> {
    let (domain, plan) = (domain_of(document, &meter)?, Tape::parse_argument("plan", plan, &meter)?);
    let answered = (|| {
        let (mut request, mut out) = (Request::new(&domain, meter.clone()), Writer::new(&meter));
        let steps = request.steps(plan.root())?;
        let tasks = (tasks == Tasks::Optional && domain.tasks.is_none()).then_some(Json::EMPTY_LIST);
        let (problem, state) = Problem::read(&domain, Ask { clock, tasks, ..Ask::default() }, request)?;
        write(&mut Search::new(&domain, &problem, state)?, &steps, &mut out).and_then(|()| out.finish())
    })();
    answered.map_err(|error| domain.locate(error, &meter))
}

/// With a `fail_step` of -1, the failed step is the first that cannot run, if any.
pub fn replan(document: &[u8], plan: &[u8], fail_step: i64, meter: Meter) -> Result<Vec<u8>> {
    with_plan((document, plan), (Clock::default(), Tasks::Required), meter, |search, steps, out| {
        if !(-1..steps.len() as i64).contains(&fail_step) {
            return Err(Error::argument(format!(
                "fail_step {fail_step} is out of range for a plan of {} step(s)",
                steps.len()
            )));
        }
        let (repair, solution) =
            (planner::replan(search, steps, fail_step.try_into().ok())?, &*search.solution());
        let failed = if repair.finished < steps.len() { repair.finished as i64 } else { -1 };
        out.raw("{\"original_plan\":").calls(solution, steps).raw(",\"fail_step\":").value(&failed);
        out.raw(",\"completed_steps\":")
            .value(&repair.finished)
            .raw(",\"recovered\":")
            .value(&repair.strategy.is_some());
        out.raw(",\"strategy\":")
            .value(&repair.strategy.map(|strategy| strategy.name()))
            .raw(",\"new_plan\":");
        match repair.strategy {
            Some(_) => solution.admit_steps().map(|()| out.steps(solution, 0..solution.step_count()))?,
            None => out.raw("null"),
        };
        out.raw(",\"repeats\":").steps(solution, repair.repeats).raw("}");
        Ok(())
    })
}

/// Schedules a given plan. What runs side by side is known only from the tasks that the plan carries out.
pub fn check_temporal(document: &[u8], plan: &[u8], clock: Clock, meter: Meter) -> Result<Vec<u8>> {
    with_plan((document, plan), (clock, Tasks::Optional), meter, |search, steps, out| {
        let machine = &mut search.machine;
        match validate::simulate(machine, steps)? {
            (_, Some(fault)) => return Err(fault),
            (step, None) if step < steps.len() => {
                return Err(Error::argument(format!(
                    "step {step} cannot run: {}",
                    validate::why_not(machine, &steps[step])?
                )));
            }
            _ => {}
        }
        let is_timed = machine.solution.problem.traits.timed;
        let is_assumed = is_timed && !validate::recognise(machine, steps)?;
        if is_assumed || !is_timed {
            validate::take_in_sequence(machine, steps)?;
        }
        machine.solution.admit_steps()?;
        out.raw("{").answer(&machine.solution, None)?.raw(if is_assumed {
            r#","assumed":"sequence"}"#
        } else {
            "}"
        });
        Ok(())
    })
}

impl Writer {
    fn calls(&mut self, solution: &Solution, calls: &[Call]) -> &mut Self {
        self.list(calls, |out, call| {
            out.call(&solution.world.state, solution.domain.action_name(call), &call.args)
        })
    }
}
