//! The calls that take and give text.

use crate::solving::{self, Wanted};
use rustler::{Atom, Env, Term};
use taskweft::calls::{self, Shape, relations};
use taskweft::{Domain, Error, Meter, Result, Source};

use crate::decode::Args;
use crate::encode::{self, ok};

rustler::atoms! { explain }

fn json<'a>(env: Env<'a>, json: Result<Vec<u8>>) -> Result<Term<'a>> {
    json.map(|json| ok(env, encode::binary(env, &json)))
}

pub fn plan<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let (document, clock) = (args.bytes("the document")?, args.clock(&meter)?);
    let shape = if args.take::<Atom>()? == explain() { Shape::Explained } else { Shape::Answer };
    solving::begin(env, calls::open(document, clock, meter)?, Wanted::Text(shape))
}

pub fn replan<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    json(
        env,
        calls::replan(
            args.bytes("the document")?,
            args.bytes("the plan")?,
            args.integer("fail_step")?,
            meter,
        ),
    )
}

pub fn check_temporal<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    json(
        env,
        calls::check_temporal(
            args.bytes("the document")?,
            args.bytes("the plan")?,
            args.clock(&meter)?,
            meter,
        ),
    )
}

pub fn execute<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let (document, plan, probabilities) =
        (args.bytes("the document")?, args.bytes("the plan")?, args.bytes("the probabilities")?);
    json(env, calls::execute(document, plan, probabilities, args.take()?, meter))
}

pub fn rebac_check<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let (graph, subject) = (args.bytes("the graph")?, args.text("the subject", &meter)?);
    let (expression, object) = (args.bytes("the expression")?, args.text("the object", &meter)?);
    Ok(ok(env, relations::check(graph, subject, expression, object, args.integer("fuel")?, meter)?))
}

pub fn rebac_expand<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let (graph, relation, object) =
        (args.bytes("the graph")?, args.text("the relation", &meter)?, args.text("the object", &meter)?);
    Ok(ok(env, relations::expand(graph, relation, object, args.integer("fuel")?, meter)?))
}

pub fn rebac_add_edge<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let (graph, subject) = (args.bytes("the graph")?, args.text("the subject", &meter)?);
    let (object, relation) = (args.text("the object", &meter)?, args.text("the relation", &meter)?);
    json(env, relations::add_edge(graph, [subject, relation, object], meter))
}

pub fn relation_edges<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let (facts, threshold) = (args.bytes("the facts")?, args.term()?);
    let threshold =
        threshold.decode().map_err(|_| Error::argument("the trust threshold must be a number"))?;
    json(env, relations::parse_relation_edges(facts, threshold, meter))
}

pub fn validate<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    taskweft::validate(args.tape("document", &meter)?, meter).map(|()| ok(env, crate::nil()))
}

pub fn load<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    Ok(ok(env, args.with_sources(meter, taskweft::load)?))
}

pub fn check<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let found = args.with_sources(meter, Domain::check)?;
    Ok(ok(env, encode::diagnostics(env, &found)))
}

/// A document given as a map is kept as text, so that faults have lines and the domain can travel.
pub fn to_json<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let tape = args.tape("document", &meter)?;
    json(env, calls::in_lines(tape.root(), &meter))
}

/// The files that a source names: in its `imports` or, with `true`, in its `@context`.
pub fn references<'a>(env: Env<'a>, mut args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    let (file, bytes) = (Some(args.text("the path", &meter)?), args.bytes("the document")?);
    Ok(ok(env, taskweft::references(Source { file, bytes }, args.take()?, meter)?))
}
