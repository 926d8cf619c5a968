//! The NIFs themselves, and where each runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use rustler::{Encoder, Env, LocalPid, Monitor, NifResult, Resource, ResourceArc, Term};
use taskweft::calls::{self, Shape};
use taskweft::{Clock, Limits, Meter, Result};

use crate::requests::carry_out;
use crate::{decode, encode};

/// How long a call may hold a normal scheduler. erl_nif asks for less than a millisecond.
const SLICE: Duration = Duration::from_micros(500);

/// The limits of `plan/1` and `replan/3`, which take none as arguments.
static CONFIGURED: RwLock<Limits> = RwLock::new(Limits::DEFAULT);

/// Killing a process does not stop its dirty NIF, but it does fire monitors.
struct Caller(Arc<AtomicBool>);

#[rustler::resource_impl]
impl Resource for Caller {
    fn down<'a>(&'a self, _: Env<'a>, _: LocalPid, _: Monitor) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn while_caller_lives<T>(env: Env, limits: Limits, run: impl FnOnce(Meter) -> T) -> T {
    let caller = ResourceArc::new(Caller(Arc::default()));
    let monitor = env.monitor(&caller, &env.pid());
    caller.0.fetch_or(monitor.is_none(), Ordering::Relaxed);
    let result = run(Meter::new(limits).cancelled_by(caller.0.clone()));
    monitor.inspect(|monitor| _ = env.demonitor(&caller, monitor));
    result
}

/// Runs a request for one slice at most. A dirty call costs more than most small plans do.
#[rustler::nif]
fn briefly<'a>(env: Env<'a>, request: Term<'a>, limits: Term<'a>) -> Term<'a> {
    let Ok(limits) = decode::limits(limits) else { return encode::result(env, Err(decode::malformed())) };
    let meter = Meter::new(limits).sliced(SLICE);
    let result = carry_out(env, request, meter.clone());
    let percent = meter.elapsed().as_micros() / 10;
    if percent > 0 {
        rustler::schedule::consume_timeslice(env, percent.min(100) as i32);
    }
    encode::result(env, result)
}

#[rustler::nif(schedule = "DirtyCpu")]
fn fully<'a>(env: Env<'a>, request: Term<'a>, limits: Term<'a>) -> NifResult<Term<'a>> {
    Ok(encode::result(
        env,
        while_caller_lives(env, decode::limits(limits)?, |meter| carry_out(env, request, meter)),
    ))
}

#[rustler::nif]
fn configure(limits: Term) -> NifResult<rustler::Atom> {
    keep(decode::limits(limits)?);
    Ok(crate::ok())
}

/// `limits` are those that an earlier copy of the library was given, if there was one.
pub fn load(_: Env, limits: Term) -> bool {
    keep(decode::limits(limits).unwrap_or(Limits::DEFAULT));
    true
}

fn keep(limits: Limits) {
    *CONFIGURED.write().unwrap_or_else(PoisonError::into_inner) = limits;
}

#[rustler::nif(schedule = "DirtyCpu")]
fn plan<'a>(env: Env<'a>, document: Term<'a>) -> NifResult<Term<'a>> {
    raising(env, |meter| {
        calls::plan(decode::bytes(document, "the document")?, Clock::default(), Shape::Steps, meter)
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn replan<'a>(env: Env<'a>, document: Term<'a>, plan: Term<'a>, fail_step: Term<'a>) -> NifResult<Term<'a>> {
    raising(env, |meter| {
        calls::replan(
            decode::bytes(document, "the document")?,
            decode::bytes(plan, "the plan")?,
            decode::integer(fail_step, "fail_step")?,
            meter,
        )
    })
}

#[derive(rustler::NifException)]
#[module = "RuntimeError"]
struct RuntimeError {
    message: String,
}

fn raising<'a>(env: Env<'a>, run: impl FnOnce(Meter) -> Result<Vec<u8>>) -> NifResult<Term<'a>> {
    let limits = *CONFIGURED.read().unwrap_or_else(PoisonError::into_inner);
    let raise = |error: taskweft::Error| {
        rustler::Error::RaiseTerm(Box::new(RuntimeError { message: error.to_string() }))
    };
    while_caller_lives(env, limits, run).map(|json| encode::binary(env, &json).encode(env)).map_err(raise)
}
