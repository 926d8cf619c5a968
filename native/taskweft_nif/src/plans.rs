//! Plans that Elixir holds as data: rebuilding, repairing, judging and loading them.

use rustler::{Binary, Encoder, Env, NifMap, Term};
use taskweft::calls::Session;
use taskweft::json::{Json, Node, Tape};
use taskweft::{Error, Meter, Millis, Observation, OldHistory, Progress, Request, Result, Search, Trace};

use crate::decode::{Args, malformed};
use crate::encode::{binary, list, ok, try_list};
use crate::job::Job;
use crate::solving::{self, Wanted};
use crate::tape::{self, taskweft_json};
use crate::values::{self, asking};

#[derive(NifMap)]
#[rustler(decode)]
struct Stored<'a> {
    steps: Term<'a>,
    trace: Binary<'a>,
    /// Only a repaired plan of release 0.4.0 has these three. Each observation is `[steps, state, removed, elapsed]`.
    finished: Term<'a>,
    observations: Term<'a>,
    banned: Term<'a>,
    /// How many of the problem's added tasks are new.
    new_tasks: usize,
}

#[derive(NifMap)]
#[rustler(decode)]
struct Report<'a> {
    /// Each is `[step, end | nil]`.
    finished: Term<'a>,
    running: Term<'a>,
    banned: Term<'a>,
    /// As an observation of `Stored`.
    seen: Term<'a>,
    manner: solving::Manner,
}

/// Rebuilds the plan that is the job's next argument, and has `run` go on from it with the observation `seen`.
pub fn recall<'a, T>(
    job: &mut Job<'a>,
    seen: Option<&Tape>,
    run: impl FnOnce(&mut Search, Observation) -> Result<T>,
    reply: impl FnOnce(Session, T) -> Result<Term<'a>>,
) -> Result<Term<'a>> {
    let (stored, meter): (Stored, _) = (job.args.take()?, &job.meter);
    meter.admit(stored.trace.len())?;
    let (steps, finished) =
        (tape::read(stored.steps, "steps", meter)?, tape::read(stored.finished, "steps", meter)?);
    let (observations, banned) =
        (tape::read(stored.observations, "observed", meter)?, tape::read(stored.banned, "steps", meter)?);
    let (mut calls, mut old, mut news) = Default::default();
    let mut session = Session::open_with(job.start.clone(), job.ask(), meter.clone(), |request| {
        let observations =
            observations.root().items().map(|seen| observation(request, seen)).collect::<Result<_>>()?;
        old = OldHistory {
            finished: request.steps(finished.root())?,
            observations,
            banned: request.steps(banned.root())?,
        };
        calls = request.steps(steps.root())?;
        news = seen.map(|seen| observation(request, seen.root())).transpose()?;
        Ok(())
    })?;
    let result = session.with(|search| {
        job.inform(&mut search.solution().world)?;
        taskweft::recall(search, &Trace::from_bytes(&stored.trace)?, &calls, &old, stored.new_tasks)?;
        run(search, news.map(|(_, seen)| seen).unwrap_or_default())
    });
    match result {
        Ok(result) => reply(session, result),
        Err(error) => session.with(|search| asking(job.env, &search.found().world, Err(error))),
    }
}

pub fn repair<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (env, report): (_, Report) = (job.env, job.args.take()?);
    let read = |term, what| tape::read(term, what, &job.meter);
    let place = |json: Json| json.number().map(|place| place as usize).ok_or_else(malformed);
    let places = |tape: Tape| tape.root().items().map(place).collect::<Result<_>>();
    let ended = |pair: Json| {
        let end = pair
            .items()
            .nth(1)
            .and_then(Json::number)
            .map(|end| Millis::checked("the end of a finished step", end));
        Ok((place(pair.items().next().ok_or_else(malformed)?)?, end.transpose()?))
    };
    let finished = read(report.finished, "finished")?.root().items().map(ended).collect::<Result<_>>()?;
    let (running, banned) =
        (places(read(report.running, "running")?)?, places(read(report.banned, "fail_step")?)?);
    let seen = read(report.seen, "observed")?;
    recall(
        job,
        Some(&seen),
        |search, seen| {
            (search.explains, search.reports, search.worker) = report.manner;
            search.repair(&Progress { finished, running, banned, seen, ..Progress::default() })
        },
        |session, ()| solving::begin(env, session, Wanted::Repair),
    )
}

fn observation<'j>(request: &mut Request<'j, '_>, seen: Json<'j>) -> Result<(usize, Observation)> {
    let [finished, state, removed, elapsed] =
        seen.items().collect::<Vec<_>>().try_into().map_err(|_| malformed())?;
    let number = |json: Json| json.number().ok_or_else(malformed);
    Ok((
        number(finished)? as usize,
        Observation::read(request, state, removed, Millis::checked("elapsed", number(elapsed)?)?)?,
    ))
}

/// Opens a search, with the steps that are the job's next argument as far as they can be read.
fn with_steps<'a>(
    job: &mut Job<'a>,
    run: impl FnOnce(&mut Search, &[taskweft::Call], Option<taskweft::Error>) -> Result<Option<Term<'a>>>,
) -> Result<Term<'a>> {
    let (steps, mut read) = (job.tape("plan")?, Default::default());
    let mut session = Session::open_with(job.start.clone(), job.ask(), job.meter.clone(), |request| {
        request.first_steps(steps.root()).map(|steps| read = steps)
    })?;
    let reply = session
        .with(|search| job.inform(&mut search.solution().world).and_then(|()| run(search, &read.0, read.1)));
    match reply.transpose() {
        Some(reply) => session.with(|search| asking(job.env, &search.found().world, reply)),
        None => solving::begin(job.env, session, Wanted::Repair),
    }
}

pub fn judge<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let env = job.env;
    with_steps(job, |search, steps, unreadable| {
        search.validate(steps, unreadable)?;
        Ok(Some(ok(env, values::plan(env, search)?)))
    })
}

/// Takes a dump's history and its steps. Gives `{:ok, {:fits, repaired}}`, or else what a repair gives.
pub fn reload<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (env, history) = (job.env, job.args.optional_tape("history", &job.meter)?);
    with_steps(job, |search, steps, unreadable| {
        let fits = taskweft::load_plan(
            search,
            history.as_ref().map(Tape::root),
            unreadable.is_none().then_some(steps),
        )?;
        fits.then(|| Ok(ok(env, (fits_(), values::repaired(env, search)?)))).transpose()
    })
}

rustler::atoms! { fits_ = "fits" }

pub fn from_json<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let tape = Tape::parse_argument("dump", args.bytes("the dump")?, &meter)?;
    meter.export(32 * tape.root().size()).map(|()| ok(env, term(env, tape.root())))
}

/// The steps of a runner's course.
pub fn planned_steps<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let tape = Tape::parse_own(args.bytes("the plan")?, &meter)?;
    let steps = tape
        .root()
        .get("planned")
        .filter(|steps| steps.is_list())
        .ok_or_else(|| Error::argument("dump/plan: expected \"planned\""))?;
    meter.export(32 * steps.size()).map(|()| ok(env, term(env, steps)))
}

fn term<'a>(env: Env<'a>, json: Json) -> Term<'a> {
    let entries = json.pairs().map(|(key, value)| (scalar(env, key), term(env, value)));
    match json.node() {
        Node::List { .. } => Vec::from_iter(json.items().map(|item| term(env, item))).encode(env),
        Node::Object { .. } => {
            Term::map_from_pairs(env, &Vec::from_iter(entries)).unwrap_or_else(|_| Term::map_new(env))
        }
        _ => scalar(env, json),
    }
}

fn scalar<'a>(env: Env<'a>, json: Json) -> Term<'a> {
    match json.node() {
        Node::Bool(flag) => flag.encode(env),
        Node::Int(number) => number.encode(env),
        Node::Float(number) => number.encode(env),
        Node::Text(text) => binary(env, text.as_bytes()),
        Node::IntegerKey(_) => json.integer_key().encode(env),
        _ => crate::nil().to_term(env),
    }
}

/// The entries of a JSON object. Objects stay text, so that their keys keep their order.
pub fn entries<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let tape = Tape::parse_argument("dump", args.bytes("the dump")?, &meter)?;
    let item = |json: Json| {
        meter.spend(8 * json.size())?;
        let text = json.text().map_or_else(|| json.to_string(), str::to_owned);
        meter.export(64 + text.len())?;
        Ok(match json.node() {
            Node::List { .. } | Node::Object { .. } => {
                (taskweft_json(), binary(env, text.as_bytes())).encode(env)
            }
            _ => scalar(env, json),
        })
    };
    let entry = |(key, json): (&str, Json)| {
        let value = if json.is_list() {
            list(env, json.items().map(item).collect::<Result<Vec<_>>>()?.into_iter())
        } else {
            item(json)?
        };
        Ok((key, value).encode(env))
    };
    Ok(ok(env, try_list(env, tape.root().entries().map(entry).collect::<Vec<_>>().into_iter())?))
}
