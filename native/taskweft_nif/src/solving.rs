//! Searches that can stop, for a slice, a budget of steps or a question, and go on in a later call.

use std::sync::Mutex;

use rustler::{Encoder, Env, Resource, ResourceArc, Term};
use taskweft::calls::{self, Session, Shape};

use crate::deliberating;
use taskweft::{Cause, Meter, Objective, Result, Search, Status, Suspension};

use crate::decode::Args;
use crate::domains::stale;
use crate::encode::{binary, diagnostics, no_plan, ok, slice_spent, try_list};
use crate::job::Job;
use crate::values::{self, question_, questions};

rustler::atoms! { paused, exhausted, over, better, resume_ = "resume" }

/// Where there is no plan, `Plan` and `Repair` give `{:no_plan, reasons}`. If they are to report, they give
/// `{:better, {value, quality, is_makespan}, pending}` on the way.
pub enum Wanted {
    /// `{:ok, json}`
    Text(Shape),
    /// `{:ok, found}`
    Plan,
    /// `{:ok, repaired}`
    Repair,
    /// `{:ok, calls}`
    Applicable,
    /// For a stream: `{:ok, {found | {:over, quality}, pending}}`.
    Next,
    /// For a runner: `{:ok, outcome, used}`, `{:exhausted, used}` or `{:paused, used, pending}`.
    Decision,
}

struct Solving {
    session: Session,
    wanted: Wanted,
    /// The decomposition steps that Elixir has been told of.
    reported: u64,
}

/// Each stop makes a new one, and going on takes the search out of it.
struct Pending(Mutex<Option<Solving>>);

#[rustler::resource_impl]
impl Resource for Pending {}

pub fn solve<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    open(job, Wanted::Plan)
}

pub fn plans<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    open(job, Wanted::Next)
}

pub fn applicable<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    begin(job.env, Session::open(job.start.clone(), job.ask(), job.meter.clone())?, Wanted::Applicable)
}

/// `{explains, reports, worker}`
pub type Manner = (bool, bool, u64);

fn open<'a>(job: &mut Job<'a>, wanted: Wanted) -> Result<Term<'a>> {
    let manner: Manner = job.args.take()?;
    let mut session = Session::open(job.start.clone(), job.ask(), job.meter.clone())?;
    session.with(|search| (search.explains, search.reports, search.worker) = manner);
    begin(job.env, session, wanted)
}

/// For a runner, which allows only so many decomposition steps.
pub fn decide(env: Env, session: Session, allowed: u64) -> Result<Term> {
    Solving { session, wanted: Wanted::Decision, reported: 0 }.go_on(env, Some(allowed))
}

pub fn begin(env: Env, session: Session, wanted: Wanted) -> Result<Term> {
    Solving { session, wanted, reported: 0 }.go_on(env, None)
}

/// A copy of a runner finds that its search has been taken, and starts another.
pub fn resume<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let pending = args.take::<&Pending>();
    let (allowed, answer) = (args.take()?, args.optional_tape("answer", &meter)?);
    // Once the search is taken out, this request cannot be made again.
    meter.spend(answer.as_ref().map_or(0, |answer| 32 * answer.root().size()))?;
    let Some(mut solving) = pending.ok().and_then(|pending| pending.0.lock().ok()?.take()) else {
        return Ok(stale().to_term(env));
    };
    if let Some(answer) = answer {
        solving.session.resume(meter.clone().unsliced());
        solving.session.with(|search| search.solution().world.answer(answer.root()))?;
    }
    solving.session.resume(meter);
    solving.go_on(env, allowed)
}

impl Solving {
    fn go_on<'a>(mut self, env: Env<'a>, allowed: Option<u64>) -> Result<Term<'a>> {
        let until = allowed.map_or(u64::MAX, |allowed| self.reported.saturating_add(allowed));
        let reply = match &self.wanted {
            Wanted::Decision => self.decision(env, until),
            wanted => self.session.with(|search| reply(env, search, wanted)),
        };
        let error = match reply {
            Ok(Some(found)) if matches!(self.wanted, Wanted::Next) => {
                self.session.pause();
                // Ever better plans come from one search, which has one time limit.
                if self.session.with(|search| search.quality().is_none()) {
                    self.session.renew();
                }
                return Ok(ok(env, (found, ResourceArc::new(Pending(Mutex::new(Some(self)))))));
            }
            Ok(Some(reply)) => return Ok(reply),
            Ok(None) if matches!(self.wanted, Wanted::Decision) => {
                return Ok((paused(), self.report(until), self.pending(env)).encode(env));
            }
            Ok(None) => {
                let progress = self.session.with(|search| {
                    let is_makespan = search.found().objective() == Some(Objective::Makespan);
                    (search.found().value(), values::quality(env, search), is_makespan)
                });
                return Ok((better(), progress, self.pending(env)).encode(env));
            }
            Err(error) => error,
        };
        let error = match self.session.with(|search| questions(env, &search.found().world, &error)) {
            Ok(Some(questions)) => {
                self.session.ask();
                return Ok((question_(), questions, (self.report(until), self.pending(env))).encode(env));
            }
            Ok(None) => error,
            Err(stop) => stop,
        };
        let error = self.session.with(|search| search.found().locate(error));
        let Some(Suspension::SliceSpent) = error.suspension() else { return Err(error) };
        Ok((slice_spent(), (resume_(), self.pending(env), allowed, crate::nil())).encode(env))
    }

    fn decision<'a>(&mut self, env: Env<'a>, until: u64) -> Result<Option<Term<'a>>> {
        let outcome = match self.session.decide(until) {
            Err(error) if matches!(error.cause(), Cause::NoPlan) => {
                return Ok(Some((exhausted(), self.report(until)).encode(env)));
            }
            outcome => outcome?,
        };
        let Some(outcome) = outcome else { return Ok(None) };
        // The outcome has left the search, so it could not be had again on a dirty scheduler.
        let outcome = self.session.with(|search| {
            let meter = &mut search.solution().world.state.meter;
            *meter = meter.clone().unsliced();
            deliberating::outcome(env, search.found(), outcome)
        })?;
        Ok(Some((crate::ok(), outcome, self.report(until)).encode(env)))
    }

    /// The decomposition steps since the last report. Any past `until` are left for the next.
    fn report(&mut self, until: u64) -> u64 {
        let total = self.session.with(|search| search.decompositions()).min(until);
        total - std::mem::replace(&mut self.reported, total)
    }

    fn pending(mut self, env: Env) -> Term {
        self.session.pause();
        ResourceArc::new(Pending(Mutex::new(Some(self)))).encode(env)
    }
}

/// None if the search has paused.
#[inline]
fn reply<'a>(env: Env<'a>, search: &mut Search, wanted: &Wanted) -> Result<Option<Term<'a>>> {
    Ok(Some(match wanted {
        Wanted::Text(shape) => ok(env, binary(env, &calls::answer(search, *shape)?)),
        Wanted::Plan | Wanted::Repair => match search.run(u64::MAX)? {
            Status::Paused => return Ok(None),
            Status::Exhausted => {
                let reasons = if search.explains { search.why_no_plan()? } else { Vec::new() };
                (no_plan(), diagnostics(env, &reasons)).encode(env)
            }
            Status::Found if matches!(wanted, Wanted::Plan) => ok(env, values::plan(env, search)?),
            Status::Found => ok(env, values::repaired(env, search)?),
        },
        Wanted::Applicable => {
            let (calls, solution) = (search.applicable()?, search.found());
            let mut values = values::Values::new(env, &solution.world.state, calls.len());
            ok(env, try_list(env, calls.iter().map(|call| values.call(solution.named(call))))?)
        }
        Wanted::Next => match search.next_plan()? {
            Status::Found => values::plan(env, search).inspect_err(|_| search.take_back())?,
            _ => (over(), values::quality(env, search)).encode(env),
        },
        Wanted::Decision => return Ok(None),
    }))
}
