//! A request is a tuple of an operation's name and its arguments.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rustler::{Atom, Env, Term};
use taskweft::{Error, Meter, Result};

use crate::decode::{Args, malformed};
use crate::job::Job;
use crate::{board, dead_ends, deliberating, domains, plans, solving, text_calls, views};

/// Each operation is asked for by its function's name. Those `on_domain` take a handle and a problem first.
macro_rules! operations {
    (on_domain: $($job_module:ident::$job:ident),*; plain: $($module:ident::$name:ident),*;) => {
        rustler::atoms! { $($job,)* $($name),* }

        fn dispatch<'a>(env: Env<'a>, request: Term<'a>, meter: Meter) -> Result<Term<'a>> {
            let mut args = Args::of(request)?;
            match args.take::<Atom>()? {
                $(name if name == $job() => Job::run(env, args, meter, $job_module::$job),)*
                $(name if name == $name() => $module::$name(env, args, meter),)*
                _ => Err(malformed()),
            }
        }
    };
}

/// A request may hold a struct that was changed by hand. Whatever that breaks is an error of the call.
pub fn carry_out<'a>(env: Env<'a>, request: Term<'a>, meter: Meter) -> Result<Term<'a>> {
    catch_unwind(AssertUnwindSafe(|| dispatch(env, request, meter))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        let cause = text.unwrap_or("no cause is known");
        Err(Error::argument(format!("{} If not, this is a fault in Taskweft: {cause}", malformed())))
    })
}

operations! {
    on_domain:
        solving::solve, deliberating::deliberate, deliberating::course, board::enact, views::inspect, solving::plans, plans::repair, plans::judge, plans::reload,
        solving::applicable, dead_ends::dead_ends,
        board::get, board::put, board::merge, board::begin, board::finish, board::abort, board::contents,
        board::snapshot, board::restore, board::usage, board::settle;
    plain:
        text_calls::plan, text_calls::replan, text_calls::check_temporal, text_calls::execute,
        text_calls::rebac_check, text_calls::rebac_expand, text_calls::rebac_add_edge, text_calls::relation_edges,
        text_calls::validate, text_calls::load, text_calls::check, text_calls::to_json, text_calls::references,
        solving::resume, plans::entries, plans::from_json, plans::planned_steps, domains::compile, domains::describe, domains::revive;
}
