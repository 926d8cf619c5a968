//! The question whether a goal can become impossible.

use rustler::Term;
use taskweft::{Problem, Result, World, calls};

use crate::encode::{ok, try_list};
use crate::job::Job;
use crate::values::{Values, asking};

/// `{:ok, {steps | nil, proved, states}}`
pub fn dead_ends<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let domain = &job.start.domain;
    let (problem, state) = Problem::read(domain, job.ask(), job.request())?;
    let mut world = World::new(domain, &problem, state);
    job.inform(&mut world)?;
    let reply = calls::dead_ends(domain, &problem, &mut world).and_then(|found| {
        let mut values = Values::new(job.env, &world.state, 0);
        let way = found.steps.map(|calls| {
            try_list(job.env, calls.iter().map(|call| values.call((domain.action_name(call), &call.args))))
        });
        Ok(ok(job.env, (way.transpose()?, found.is_proved, found.states)))
    });
    asking(job.env, &world, reply)
}
