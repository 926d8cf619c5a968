//! The operations on an agent's blackboard.

use rustler::{Encoder, Term};
use taskweft::calls::Board;
use taskweft::{Patch, Request, Result};

use crate::domains::handle;
use crate::encode::ok;
use crate::job::Job;
use crate::values::{Values, asking};

fn open<'a, 'j, T>(
    job: &'j Job<'a>,
    read: impl FnOnce(&mut Request<'j, 'a>) -> Result<T>,
) -> Result<(Board<'a>, T)> {
    let (mut board, read) = Board::open(job.start, job.ask(), job.meter.clone(), read)?;
    job.inform(&mut board.world).map(|()| (board, read))
}

/// `{:ok, {writes, reversal, its bytes, should_settle, result}}`
fn changed<'a>(job: &Job<'a>, board: &mut Board, reversal: Patch, result: impl Encoder) -> Result<Term<'a>> {
    let writes = board.world.state.difference()?;
    let state = &board.world.state;
    let keys = |cell| state.path(cell).into_iter().map(Into::into);
    let bytes: usize = reversal
        .iter()
        .flat_map(|&(cell, value)| keys(cell).chain([value]))
        .map(|part| state.weight(part))
        .sum();
    let mut values = Values::new(job.env, state, 0);
    Ok(ok(
        job.env,
        (
            values.writes(&writes)?,
            values.writes(&reversal)?,
            bytes,
            job.start.should_settle(writes.len()),
            result,
        ),
    ))
}

fn patched<'a>(job: &Job<'a>, (mut board, patch): (Board, Patch)) -> Result<Term<'a>> {
    let reversal = board.patch(&patch)?;
    changed(job, &mut board, reversal, crate::nil())
}

pub fn get<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let pointer = job.tape("pointer")?;
    let (mut board, cell) = open(job, |request| request.cell(pointer.root()))?;
    let value = board.get(cell)?;
    Ok(ok(job.env, Values::new(job.env, &board.world.state, 0).value(value)?))
}

/// Takes a pointer, and a list of its value or of nothing.
pub fn put<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (pointer, value) = (job.tape("pointer")?, job.tape("value")?);
    patched(job, open(job, |request| request.assignment(pointer.root(), value.root().items().next()))?)
}

pub fn merge<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let state = job.tape("state")?;
    patched(job, open(job, |request| request.overlay("state", state.root()))?)
}

/// Its result is the names that the step bound, or nil if it cannot run.
pub fn begin<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (steps, index) = (job.tape("step")?, job.args.take()?);
    let (mut board, steps) = open(job, |request| request.steps(steps.root()))?;
    let reply = board.begin(&steps, index).and_then(|begun| match begun {
        Some((reversal, bound)) => {
            let bound = Values::new(job.env, &board.world.state, 0).values(&bound)?;
            changed(job, &mut board, reversal, bound)
        }
        None => changed(job, &mut board, Patch::new(), crate::nil()),
    });
    asking(job.env, &board.world, reply)
}

pub fn finish<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (steps, index, bound) = (job.tape("step")?, job.args.take()?, job.tape("value")?);
    let (mut board, steps) = open(job, |request| request.steps(steps.root()))?;
    let reply = board
        .finish(&steps, index, bound.root())
        .and_then(|reversal| changed(job, &mut board, reversal, crate::nil()));
    asking(job.env, &board.world, reply)
}

/// Writes that set every key.
pub fn snapshot<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (mut board, ()) = open(job, |_| Ok(()))?;
    let writes = board.world.state.snapshot()?;
    Ok(ok(job.env, Values::new(job.env, &board.world.state, 0).writes(&writes)?))
}

/// `{:ok, {handle, writes}}`: the domain with the given writes in its initial state, and the fewest that do the same.
pub fn settle<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (env, writes) = (job.env, job.tape("blackboard")?);
    let (start, writes) = job.start.settle(writes.root(), job.meter.clone(), |state, writes| {
        Values::new(env, state, 0).writes(writes)
    })?;
    Ok(ok(env, (handle(env, start), writes)))
}
