//! Questions about a problem, other than for its plan.

use rustler::{Env, Term};
use taskweft::{Call, Domain, Problem, Result, World, calls};

use crate::encode::{ok, try_list};
use crate::job::Job;
use crate::values::{Values, asking};

pub fn applicable<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_world(job, |domain, _, world| {
        let calls = calls::applicable(domain, world)?;
        Ok(ok(job.env, steps(job.env, domain, world, &calls)?))
    })
}

/// `{:ok, {steps | nil, proved, states}}`
pub fn dead_ends<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    with_world(job, |domain, problem, world| {
        let found = calls::dead_ends(domain, problem, world)?;
        let way = found.steps.map(|calls| steps(job.env, domain, world, &calls)).transpose()?;
        Ok(ok(job.env, (way, found.is_proved, found.states)))
    })
}

fn with_world<'a>(
    job: &Job<'a>,
    run: impl FnOnce(&'a Domain, &Problem, &mut World<'a>) -> Result<Term<'a>>,
) -> Result<Term<'a>> {
    let domain = &job.start.domain;
    let (problem, state) = Problem::read(domain, job.ask(), job.request())?;
    let mut world = World::new(domain, &problem, state);
    job.inform(&mut world)?;
    let result = run(domain, &problem, &mut world);
    asking(job.env, &world, result)
}

fn steps<'a>(env: Env<'a>, domain: &Domain, world: &mut World, calls: &[Call]) -> Result<Term<'a>> {
    let mut values = Values::new(env, &world.state, calls.len());
    try_list(env, calls.iter().map(|call| values.call((domain.action_name(call), &call.args))))
}
