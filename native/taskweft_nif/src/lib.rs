//! The planner as a NIF: this crate converts terms and picks schedulers, and does nothing else.

mod decode;
mod encode;
mod resources;
mod schedulers;
mod solving;
mod text_calls;

use rustler::{Atom, Env, Term};
use taskweft::{Meter, Result};

use decode::Args;

rustler::atoms! {
    ok, error, nil, plan, replan, check_temporal, execute, rebac_check, rebac_expand, rebac_add_edge, relation_edges,
    validate, load, check, compile, describe, revive, to_json, solve, resume, inspect, repair, explain, applicable, dead_ends, board,
}

/// The C library's allocator gives its pages back after each mid-sized call, which doubles that call's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Operation = for<'a> fn(Env<'a>, Args<'a>, Meter) -> Result<Term<'a>>;

/// Carries out a request: a tuple of an operation's name and its arguments.
fn dispatch<'a>(env: Env<'a>, request: Term<'a>, meter: Meter) -> Result<Term<'a>> {
    let mut args = Args::of(request)?;
    let operation: Atom = args.take()?;
    let operations: [(Atom, Operation); 23] = [
        (solve(), solving::solve),
        (board(), solving::board),
        (plan(), text_calls::plan),
        (replan(), text_calls::replan),
        (resume(), solving::resume),
        (inspect(), solving::inspect),
        (repair(), solving::repair),
        (explain(), solving::explain),
        (applicable(), solving::applicable),
        (dead_ends(), solving::dead_ends),
        (check_temporal(), text_calls::check_temporal),
        (execute(), text_calls::execute),
        (rebac_check(), text_calls::rebac_check),
        (rebac_expand(), text_calls::rebac_expand),
        (rebac_add_edge(), text_calls::rebac_add_edge),
        (relation_edges(), text_calls::relation_edges),
        (validate(), text_calls::validate),
        (load(), text_calls::load),
        (check(), text_calls::check),
        (to_json(), text_calls::to_json),
        (compile(), resources::compile),
        (describe(), resources::describe),
        (revive(), resources::revive),
    ];
    let (_, run) =
        operations.into_iter().find(|(name, _)| *name == operation).ok_or_else(decode::malformed)?;
    run(env, args, meter)
}

rustler::init!("Elixir.Taskweft.NIF");
