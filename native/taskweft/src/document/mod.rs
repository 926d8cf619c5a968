//! JSON-LD to the model, with located diagnostics.

mod actions;
mod compile;
mod exprs;
mod goals;
mod guards;
mod imports;
mod inputs;
mod keys;
mod loader;
mod methods;
mod overlay;
mod problem;
mod ranges;
mod reader;
mod relations;
mod request;
mod schema;
mod sections;
mod shapes;
mod sources;
mod tasks;
mod templates;
mod unset;
mod variables;
mod warnings;

pub use problem::Ask;
pub use request::Request;
pub use schema::schema;

use crate::diagnostics::{Diagnostic, Finding, Sources};
use crate::error::{Cause, Error, Result};
use crate::json::Tape;
use crate::limits::Meter;
use crate::model::Domain;
use reader::Mode;
use sources::Parsed;

pub(crate) fn compile(sources: Sources, mut meter: Meter) -> Result<Domain> {
    let parsed = Parsed::all(sources.all(), &mut meter)?;
    match read(&parsed, sources.documents.len(), Mode::Plan, meter)? {
        (Some(domain), _) => Ok(domain),
        (None, faults) => Err(Cause::Document(faults).into()),
    }
}

pub(crate) fn check(sources: Sources, mut meter: Meter) -> Result<Vec<Diagnostic>> {
    let parsed = Parsed::all(sources.all(), &mut meter)?;
    Ok(read(&parsed, sources.documents.len(), Mode::Lint, meter)?.1)
}

/// Judges one document alone. Files that it imports are left to planning.
pub fn validate(document: Tape, meter: Meter) -> Result<()> {
    judge_alone(&[Parsed::without_text(document)], meter)
}

/// Validates one document, and gives its text with its context and its imports written in.
pub fn load(sources: Sources, mut meter: Meter) -> Result<String> {
    let parsed = Parsed::all(sources.all(), &mut meter)?;
    judge_alone(&parsed, meter.clone())?;
    let inlined = imports::modules(&parsed, 1, true).and_then(|_| loader::inline(&parsed, &mut meter));
    inlined.map_err(|error| located(error, &parsed, &mut meter))
}

fn judge_alone(parsed: &[Parsed], meter: Meter) -> Result<()> {
    let (_, faults) = read(parsed, 1, Mode::Alone, meter)?;
    if faults.is_empty() { Ok(()) } else { Err(Cause::Document(faults).into()) }
}

fn read(
    parsed: &[Parsed],
    documents: usize,
    mode: Mode,
    mut meter: Meter,
) -> Result<(Option<Domain>, Vec<Diagnostic>)> {
    let modules = imports::modules(parsed, documents, mode != Mode::Alone)
        .map_err(|error| located(error, parsed, &mut meter))?;
    let (domain, mut findings) = compile::read(&modules, mode, meter.clone())?;
    findings.sort_by_key(|finding| (finding.severity, finding.place));
    findings.dedup_by(|a, b| (a.place, &a.message) == (b.place, &b.message));
    Ok((
        domain,
        if findings.is_empty() { Vec::new() } else { sources::locate(findings, parsed, &mut meter)? },
    ))
}

fn located(error: Error, parsed: &[Parsed], meter: &mut Meter) -> Error {
    match error.into_cause() {
        Cause::Evaluation(finding) => sources::locate(vec![finding], parsed, meter)
            .map_or_else(|stop| stop, |faults| Cause::Document(faults).into()),
        cause => cause.into(),
    }
}

/// Finds places in texts that have been read before.
fn locate(findings: Vec<Finding>, sources: Sources, mut meter: Meter) -> Result<Vec<Diagnostic>> {
    sources::locate(findings, &Parsed::all(sources.all(), &mut meter)?, &mut meter)
}
