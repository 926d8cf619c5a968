//! Compiled domains, which Elixir holds by a handle.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use taskweft::calls::Start;

use rustler::{Encoder, Env, Resource, ResourceArc, Term};
use taskweft::{Domain, Meter, Result};

use crate::decode::Args;
use crate::encode::{diagnostics, ok, try_list};
use crate::values::Values;

rustler::atoms! { stale }

/// A large one is freed off the scheduler that collects its handle.
pub struct Held(pub Option<Start>);

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(large) = self.0.take_if(|start| start.bytes() > 1 << 20) {
            taskweft::discard(large);
        }
    }
}

struct Compiled {
    held: Held,
    id: u32,
}

#[rustler::resource_impl]
impl Resource for Compiled {}

// A domain is never changed, so a panic cannot leave it broken.
impl std::panic::RefUnwindSafe for Compiled {}

/// A handle that was stored by another VM may by chance name a live resource of this one, so each has an id.
pub fn new_id() -> u32 {
    RandomState::new().hash_one(0) as u32
}

/// What is behind `{resource, id}`, unless the handle comes from another VM or has outlived it.
pub fn start<'a>(handle: Term<'a>) -> Option<&'a Start> {
    let (compiled, id): (&Compiled, u32) = handle.decode().ok()?;
    compiled.held.0.as_ref().filter(|_| compiled.id == id)
}

fn handle<'a>(env: Env<'a>, domain: Arc<Domain>) -> Term<'a> {
    let id = new_id();
    (ResourceArc::new(Compiled { held: Held(Some(domain.into())), id }), id).encode(env)
}

pub fn compile<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let domain = Arc::new(args.with_sources(meter, Domain::compile)?);
    Ok(ok(env, (handle(env, domain.clone()), domain.name(), diagnostics(env, &domain.warnings))))
}

/// `{action names, number of methods, number of variables}`
pub fn describe<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let Some(Start { domain, .. }) = start(args.term()?) else { return Ok(stale().to_term(env)) };
    let ((methods, variables), state) = (domain.counts(), domain.state(meter));
    let mut values = Values::new(env, &state, 0);
    Ok(ok(env, (try_list(env, domain.action_names().map(|name| values.symbol(name)))?, methods, variables)))
}

/// Compiles a domain that has travelled. It may well be asked for again, so this goes through the cache.
pub fn revive<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    Ok(ok(env, handle(env, args.with_sources(meter, |sources, meter| Domain::cached(sources, &meter))?)))
}
