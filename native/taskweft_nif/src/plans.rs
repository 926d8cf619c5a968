//! Rebuilds the search behind a plan that Elixir holds as data, and repairs it.

use crate::solving::{self, Wanted};
use rustler::{Binary, Term};
use taskweft::calls::Session;
use taskweft::json::Json;
use taskweft::{History, Millis, Observation, Progress, Repairing, Request, Result, Search, Trace};

use crate::decode::{Args, malformed};
use crate::job::Job;
use crate::values::asking;

/// Reads `{steps, trace, observations, banned, newly_seen}`, and has `run` go on from the rebuilt plan.
pub fn recall<'a, T>(
    job: &mut Job<'a>,
    run: impl FnOnce(&mut Search, Vec<Observation>) -> Result<T>,
    reply: impl FnOnce(Session, T) -> Result<Term<'a>>,
) -> Result<Term<'a>> {
    let (mut stored, meter) = (Args::of(job.args.term()?)?, &job.meter);
    let (steps, trace) = (stored.tape("steps", meter)?, stored.take::<Binary>()?);
    meter.admit(trace.len())?;
    let (seen, banned, news) =
        (stored.tape("observed", meter)?, stored.tape("steps", meter)?, stored.tape("observed", meter)?);
    let (mut calls, mut history, mut newly_seen) = (Vec::new(), History::default(), Vec::new());
    let mut session = Session::open_with(job.start.clone(), job.ask(), job.meter.clone(), |request| {
        (calls, history.banned) = (request.steps(steps.root())?, request.steps(banned.root())?);
        (history.observations, newly_seen) =
            (observations(request, seen.root())?, observations(request, news.root())?);
        Ok(())
    })?;
    let result = session.with(|search| {
        job.inform(&mut search.world)?;
        search.recall(&Trace::from_bytes(&trace)?, calls, history)?;
        run(search, newly_seen)
    });
    match result {
        Ok(result) => reply(session, result),
        Err(error) => session.with(|search| asking(job.env, &search.world, Err(error))),
    }
}

pub fn repair<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (env, ran, ahead) = (job.env, job.args.take()?, job.tape("finished")?);
    let ahead: Vec<_> = ahead.root().items().filter_map(Json::number).map(|step| step as usize).collect();
    let (progress, explains) = (Progress { ran, ahead: &ahead, banned: job.args.take()? }, job.args.take()?);
    recall(
        job,
        |search, mut news| Repairing::begin(search, &progress, news.pop().ok_or_else(malformed)?),
        |session, repairing| {
            solving::begin(env, session, Wanted::Repair { repairing: Box::new(repairing), explains })
        },
    )
}

/// Each is `[after_steps, state, removed, elapsed]`.
fn observations<'j>(request: &mut Request<'j, '_>, listed: Json<'j>) -> Result<Vec<Observation>> {
    let read = |seen: Json<'j>| {
        let [after_steps, state, removed, elapsed] =
            seen.items().collect::<Vec<_>>().try_into().map_err(|_| malformed())?;
        let number = |json: Json| json.number().ok_or_else(malformed);
        let (after_steps, elapsed) =
            (number(after_steps)? as u32, Millis::checked("elapsed", number(elapsed)?)?);
        Observation::read(request, after_steps, state, removed, elapsed)
    };
    listed.items().map(read).collect()
}
