//! The operations on an agent's blackboard. Each takes `{settled | nil, writes, seed}` first.

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

use rustler::{Encoder, Resource, ResourceArc, Term};
use taskweft::calls::{Board, Start, Step};
use taskweft::{Request, Result};

use crate::decode::malformed;
use crate::domains::{Held, new_id};
use crate::encode::{ok, try_list};
use crate::job::Job;
use crate::pieces::{Joined, pieces};
use crate::values::{Values, asking};

rustler::atoms! { unsettled }

/// A domain with an agent's older writes in its state. Settling more takes it out, so that it need not be copied. Any
/// older copy of the agent then finds it empty, and fills it again.
struct Settled {
    held: Mutex<Held>,
    id: u32,
}

#[rustler::resource_impl]
impl Resource for Settled {}

fn with_settled<T>(handle: Term, run: impl FnOnce(&mut Option<Start>) -> T) -> Option<T> {
    let (settled, id): (&Settled, u32) = handle.decode().ok()?;
    (settled.id == id).then(|| run(&mut settled.held.lock().unwrap_or_else(PoisonError::into_inner).0))
}

/// Runs an operation on where the blackboard starts, its writes and its seed; or answers `:unsettled`.
pub fn with_board<'a>(
    job: &mut Job<'a>,
    run: impl FnOnce(&mut Job<'a>, &Start, (&'a [u8], u64)) -> Result<Term<'a>>,
) -> Result<Term<'a>> {
    let (settled, writes, seed): (Term, Joined, u64) = job.args.take()?;
    let start = match settled.is_atom() {
        true => Some(Cow::Borrowed(job.start)),
        false => with_settled(settled, |start| start.clone().map(Cow::Owned)).flatten(),
    };
    let Some(start) = start else { return Ok(unsettled().to_term(job.env)) };
    run(job, &start, (writes.0, seed))
}

/// Opens the blackboard with `read`, and has `run` answer from it.
fn open<'a, 'j, 's, T>(
    job: &Job<'a>,
    (start, board): (&'s Start, (&[u8], u64)),
    read: impl FnOnce(&mut Request<'j, 's>) -> Result<T>,
    run: impl FnOnce(&mut Board<'s>, T) -> Result<Term<'a>>,
) -> Result<Term<'a>> {
    let (mut board, read) = Board::open(start, board, job.meter.clone(), read)?;
    job.inform(&mut board.world)?;
    let reply = run(&mut board, read);
    asking(job.env, &board.world, reply)
}

/// `{:ok, {{writes, should_settle} | nil, result}}`
fn changed<'a>(job: &Job<'a>, board: &mut Board, result: impl Encoder) -> Result<Term<'a>> {
    let changed = board.changed()?.map(|changed| (pieces(job.env, &changed.writes), changed.should_settle));
    Ok(ok(job.env, (changed, result)))
}

/// `{variable, key, reversal}` for each variable that has changed.
fn news<'a>(job: &Job<'a>, board: &mut Board) -> Result<Term<'a>> {
    let (env, news) = (job.env, board.news()?);
    let mut values = Values::new(env, &board.world.state, 0);
    try_list(
        env,
        news.iter().map(|(name, news)| {
            Ok((values.symbol(*name)?, news.key, pieces(env, &news.reversal)).encode(env))
        }),
    )
}

fn written<'a>(job: &Job<'a>, board: &mut Board, patch: taskweft::Patch) -> Result<Term<'a>> {
    board.write(&patch)?;
    news(job, board).and_then(|news| changed(job, board, news))
}

pub fn get<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_board(job, |job, start, board| {
        let pointer = job.tape("pointer")?;
        open(
            job,
            (start, board),
            |request| request.cell(pointer.root()),
            |board, cell| {
                let value = board.get(cell)?;
                Ok(ok(job.env, Values::new(job.env, &board.world.state, 0).value(value)?))
            },
        )
    })
}

pub fn contents<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_board(job, |job, start, board| {
        open(
            job,
            (start, board),
            |_| Ok(()),
            |board, ()| {
                Ok(ok(job.env, Values::new(job.env, &board.world.state, 0).contents(taskweft::Cell::ROOT)?))
            },
        )
    })
}

/// Writes that set every key.
pub fn snapshot<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_board(job, |job, start, board| {
        open(
            job,
            (start, board),
            |_| Ok(()),
            |board, ()| Ok(ok(job.env, pieces(job.env, &board.snapshot()?))),
        )
    })
}

/// Takes a pointer, and a list of its value or of nothing.
pub fn put<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_board(job, |job, start, board| {
        let (pointer, value) = (job.tape("pointer")?, job.tape("value")?);
        open(
            job,
            (start, board),
            |request| request.assignment(pointer.root(), value.root().items().next()),
            |board, patch| written(job, board, patch),
        )
    })
}

pub fn merge<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_board(job, |job, start, board| {
        let state = job.tape("state")?;
        open(
            job,
            (start, board),
            |request| request.overlay("state", state.root()),
            |board, patch| written(job, board, patch),
        )
    })
}

/// Takes stored writes, and what the steps that are to be taken back did as they began.
pub fn restore<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_board(job, |job, start, board| {
        let (writes, begun): (Vec<Joined>, Vec<Joined>) = (job.args.take()?, job.args.take()?);
        open(
            job,
            (start, board),
            |_| Ok(()),
            |board, ()| {
                writes.iter().try_for_each(|writes| board.restore(writes.0))?;
                begun.iter().try_for_each(|begun| board.take_back(begun.0))?;
                changed(job, board, crate::nil())
            },
        )
    })
}

/// Takes a list of one step, its number, and what it did as it began.
fn with_step<'a>(
    job: &mut Job<'a>,
    run: impl FnOnce(&Job<'a>, &mut Board, &Step) -> Result<Term<'a>>,
) -> Result<Term<'a>> {
    with_board(job, |job, start, board| {
        let (steps, number, begun): (_, u32, Joined) =
            (job.tape("step")?, job.args.take()?, job.args.take()?);
        open(
            job,
            (start, board),
            |request| request.steps(steps.root()),
            |board, calls| run(job, board, &Step { calls: &calls, number, begun: begun.0 }),
        )
    })
}

/// Takes whether the plan is timed before all else. Its result is `{effects, milliseconds}`, or nil if the step cannot run.
pub fn begin<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let is_timed = job.args.take()?;
    with_step(job, |job, board, step| {
        let begun = board.begin(step, is_timed)?;
        changed(job, board, begun.map(|(effects, duration)| (pieces(job.env, &effects), duration)))
    })
}

/// Its result is `{effects, has_hopes}`.
pub fn finish<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_step(job, |job, board, step| {
        let (effects, has_hopes) = board.finish(step)?;
        changed(job, board, (pieces(job.env, &effects), has_hopes))
    })
}

/// Takes the first steps of a sketch, and how many of them have finished. Its result is what each did as it began and ended.
pub fn enact<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_board(job, |job, start, board| {
        let (steps, finished): (_, usize) = (job.tape("step")?, job.args.take()?);
        open(
            job,
            (start, board),
            |request| request.steps(steps.root()),
            |board, calls| {
                let mut effects = Vec::new();
                for (number, calls) in calls.chunks(1).enumerate() {
                    let step = Step { calls, number: number as u32, begun: &[] };
                    let (begun, _) = board.begin(&step, false)?.ok_or_else(malformed)?;
                    let ended = if number < finished {
                        board.finish(&Step { begun: &begun, ..step })?.0
                    } else {
                        Vec::new()
                    };
                    effects.push((pieces(job.env, &begun), pieces(job.env, &ended)));
                }
                changed(job, board, effects)
            },
        )
    })
}

/// Its result is `{attempts, had_written, news}`.
pub fn abort<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_step(job, |job, board, step| {
        let ((attempts, had_written), news) = (board.abort(step)?, news(job, board)?);
        changed(job, board, (attempts, had_written, news))
    })
}

/// `{name, thresholds | nil, is_plain, is_int}` for each variable.
pub fn usage<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (env, (usage, world)) = (job.env, Board::usage(job.start, job.ask(), job.meter.clone())?);
    let mut values = Values::new(env, &world.state, 0);
    let usage = usage.iter().map(|variable| {
        Ok((values.symbol(variable.name)?, &variable.thresholds, variable.is_plain, variable.is_int)
            .encode(env))
    });
    Ok(ok(env, try_list(env, usage)?))
}

/// Takes what to settle `onto` (nil for the domain's own state), the writes, and an empty handle to fill, if any.
/// Gives `{:ok, {handle, fewest writes}}`.
pub fn settle<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (onto, writes, empty): (Term, Vec<Joined>, Term) =
        (job.args.term()?, job.args.take()?, job.args.term()?);
    // What is taken out cannot be taken again on a dirty scheduler.
    job.meter.leave_slice()?;
    let start =
        if onto.is_atom() { Some(job.start.clone()) } else { with_settled(onto, Option::take).flatten() };
    let Some(start) = start else { return Ok(unsettled().to_term(job.env)) };
    let (start, fewest) =
        start.settle(&Vec::from_iter(writes.iter().map(|writes| writes.0)), job.meter.clone())?;
    let handle =
        with_settled(empty, |held| *held = Some(start.clone())).map(|()| empty).unwrap_or_else(|| {
            let id = new_id();
            (ResourceArc::new(Settled { held: Mutex::new(Held(Some(start))), id }), id).encode(job.env)
        });
    Ok(ok(job.env, (handle, pieces(job.env, &fewest))))
}
