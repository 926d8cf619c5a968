//! A runner's searches: its situation from terms, and the outcome to terms.

use crate::encode::ok;
use rustler::{Encoder, Env, NifMap, NifRecord, Term};
use taskweft::calls::{Session, Start};
use taskweft::json::Tape;
use taskweft::{
    Ask, Call, Check, Dispatch, Manner, NewPlan, Outcome, Result, Situation, Solution, StepReport, course_of,
};

use crate::board::with_board;
use crate::job::Job;
use crate::pieces::{Joined, pieces};
use crate::values::{Values, asking};
use crate::{solving, tape};

rustler::atoms! { halts, checked, kept }

#[derive(NifMap)]
#[rustler(decode)]
struct Report<'a> {
    course: Option<Joined<'a>>,
    /// Last first.
    finished: Vec<Step<'a>>,
    running: Vec<Step<'a>>,
    stopped: Vec<usize>,
    failed: Term<'a>,
    news: Vec<Joined<'a>>,
    now: i64,
    reconsiders: bool,
    needs_news: bool,
    may_keep: bool,

    lifts_bans: bool,
    may_sketch: bool,
    step_limit: Option<u64>,
}

#[derive(NifRecord)]
#[tag = "step"]
#[rustler(decode)]
struct Step<'a> {
    place: usize,
    _call: Term<'a>,
    _id: Term<'a>,
    _attempt: Term<'a>,
    start: i64,
    end: i64,
    begun: Joined<'a>,
    ended: Joined<'a>,
}

impl<'a> Step<'a> {
    fn report(&self) -> StepReport<'a> {
        StepReport {
            place: self.place,
            start: self.start,
            end: self.end,
            effects: [self.begun.0, self.ended.0],
        }
    }
}

/// Takes a blackboard, a report, and the decomposition steps that it may use. It gives `{:halts, places}` if running
/// steps must be aborted first, and with no steps to use it gives `{:checked, can_run}`.
pub fn deliberate<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_board(job, |job, start, (writes, seed)| {
        let (report, allowed): (Report, u64) = (job.args.take()?, job.args.take()?);
        let Report { now, reconsiders, needs_news, may_keep, lifts_bans, may_sketch, step_limit, .. } =
            report;
        let situation = Situation {
            course: report.course.map(|course| course.0),
            finished: report.finished.iter().rev().map(Step::report).collect(),
            running: report.running.iter().map(Step::report).collect(),
            stopped: report.stopped,
            news: report.news.iter().map(|news| news.0).collect(),
            now,
        };
        let (env, (mut session, calls)) = (job.env, open(job, start, (writes, seed), report.failed)?);
        session.with(|search| job.inform(&mut search.solution().world))?;
        match session.deliberate(
            &situation,
            calls,
            Manner { reconsiders, needs_news, may_keep, lifts_bans, may_sketch, step_limit },
        ) {
            Ok(Check::Halts(places)) => Ok((halts(), places).encode(env)),
            Ok(check) if allowed == 0 => Ok((checked(), matches!(check, Check::Runs)).encode(env)),
            Ok(_) => solving::decide(env, session, allowed),
            Err(error) => session.with(|search| asking(env, &search.found().world, Err(error))),
        }
    })
}

/// Takes a blackboard, and the trace and the steps of a sketch. Gives its course.
pub fn course<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_board(job, |job, start, board| {
        let (trace, steps): (Joined, _) = (job.args.take()?, job.args.term()?);
        let (mut session, steps) = open(job, start, board, steps)?;
        session
            .with(|search| course_of(search, trace.0, &steps))
            .map(|course| ok(job.env, pieces(job.env, &course)))
    })
}

/// A search from a blackboard, with some calls that it is to know.
fn open(job: &Job, start: &Start, (writes, seed): (&[u8], u64), calls: Term) -> Result<(Session, Vec<Call>)> {
    let (writes, calls, mut read) =
        (Tape::parse_own(writes, &job.meter)?, tape::read(calls, "step", &job.meter)?, Vec::new());
    let ask = Ask { writes: Some(writes.root()), seed, ..job.ask() };
    let session = Session::open_with(start.clone(), ask, job.meter.clone(), |request| {
        request.steps(calls.root()).map(|calls| read = calls)
    })?;
    Ok((session, read))
}

#[derive(NifMap)]
#[rustler(encode)]
struct Plan<'a> {
    course: Term<'a>,
    is_sketch: bool,
    is_timed: bool,
    steps: Term<'a>,
    dropped: Vec<usize>,
    redone: Vec<Term<'a>>,
    first_number: usize,
    graph: Option<Term<'a>>,
    is_partial: bool,
    doubts_goals: bool,
    is_better: bool,
}

/// `{:kept | plan, old_record, record, has_no_repair}`
pub fn outcome<'a>(env: Env<'a>, solution: &Solution, outcome: Outcome) -> Result<Term<'a>> {
    let plan = match outcome {
        Outcome::Kept { old_record, record, has_no_repair } => {
            return Ok((kept(), old_record, record, has_no_repair).encode(env));
        }
        Outcome::Planned(plan) => plan,
    };
    let NewPlan {
        course,
        is_sketch,
        steps,
        dropped,
        redone,
        first_number,
        dispatch,
        is_partial,
        doubts_goals,
        is_better,
        ..
    } = *plan;
    let mut values = Values::new(env, &solution.world.state, steps.len());
    let [steps, redone] = [steps, redone]
        .map(|calls| calls.iter().map(|call| values.call(solution.named(call))).collect::<Result<Vec<_>>>());
    let (steps, redone) = (steps?, redone?);
    let (course, steps) = (pieces(env, &course), rustler::types::tuple::make_tuple(env, &steps));
    let own = Plan {
        course,
        is_sketch,
        is_timed: dispatch.is_some(),
        steps,
        dropped,
        redone,
        first_number,
        graph: dispatch.map(|dispatch| graph(env, dispatch)),
        is_partial,
        doubts_goals,
        is_better,
    };
    Ok((own, plan.old_record, plan.record, plan.has_no_repair).encode(env))
}

/// `{nodes, free}`, where a node is `{needs, next, takes, frees, not_before, is_pause}`.
fn graph(env: Env, Dispatch { nodes, free }: Dispatch) -> Term {
    let nodes = nodes
        .into_iter()
        .map(|node| (node.needs, node.next, node.takes, node.frees, node.not_before, node.is_pause));
    (Vec::from_iter(nodes), free).encode(env)
}
