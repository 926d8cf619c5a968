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
mod lookalikes;
mod methods;
mod overlay;
mod parallel;
mod problem;
mod ranges;
mod reader;
mod relations;
mod request;
mod resources;
mod schema;
mod sections;
mod shapes;
mod sources;
mod steps;
mod tasks;
mod templates;
mod text;
mod types;
mod unset;
mod variables;
mod warnings;

pub use problem::Ask;
pub use request::Request;
pub use schema::schema;

use crate::diagnostics::{Diagnostic, Finding, Source, Sources};
use crate::error::{Cause, Error, Result};
use crate::json::Tape;
use crate::limits::{Limits, Meter};
use crate::model::Domain;
use reader::Mode;
use sources::Parsed;

pub(crate) fn compile(sources: Sources, meter: Meter) -> Result<Domain> {
    let parsed = Parsed::all(sources.all(), &meter)?;
    match read(&parsed, sources.documents.len(), Mode::Plan, meter)? {
        (Some(domain), _) => Ok(domain),
        (None, faults) => Err(Cause::Document(faults).into()),
    }
}

pub(crate) fn check(sources: Sources, meter: Meter) -> Result<Vec<Diagnostic>> {
    let parsed = Parsed::all(sources.all(), &meter)?;
    Ok(read(&parsed, sources.documents.len(), Mode::Lint, meter)?.1)
}

/// Judges one document alone. Files that it imports are left to planning.
pub fn validate(document: Tape, meter: Meter) -> Result<()> {
    judge_alone(&[Parsed::without_text(document)], meter)
}

/// Validates one document, and gives its text with its context and its imports written in.
pub fn load(sources: Sources, meter: Meter) -> Result<String> {
    let parsed = Parsed::all(sources.all(), &meter)?;
    judge_alone(&parsed, meter.clone())?;
    let inlined = imports::modules(&parsed, 1, true, &meter).and_then(|_| loader::inline(&parsed, &meter));
    inlined.map_err(|error| located(error, &parsed, &meter))
}

fn judge_alone(parsed: &[Parsed], meter: Meter) -> Result<()> {
    let (_, faults) = read(parsed, 1, Mode::Alone, meter)?;
    if faults.is_empty() { Ok(()) } else { Err(Cause::Document(faults).into()) }
}

fn read(
    parsed: &[Parsed],
    documents: usize,
    mode: Mode,
    meter: Meter,
) -> Result<(Option<Domain>, Vec<Diagnostic>)> {
    let modules = imports::modules(parsed, documents, mode != Mode::Alone, &meter)
        .map_err(|error| located(error, parsed, &meter))?;
    let (domain, mut findings) = compile::read(&modules, mode, meter.clone())?;
    findings.sort_by_key(|finding| (finding.severity, finding.place));
    findings.dedup_by(|a, b| (a.place, &a.message) == (b.place, &b.message));
    Ok((domain, if findings.is_empty() { Vec::new() } else { sources::locate(findings, parsed, &meter)? }))
}

fn located(error: Error, parsed: &[Parsed], meter: &Meter) -> Error {
    match error.into_cause() {
        Cause::Evaluation(finding) => sources::locate(vec![finding], parsed, meter)
            .map_or_else(|stop| stop, |faults| Cause::Document(faults).into()),
        cause => cause.into(),
    }
}

/// Finds places in texts that have been read before. They have passed their limits once, and a fault is worth
/// naming even when the budget is spent.
fn locate(findings: Vec<Finding>, sources: Sources, meter: &Meter) -> Result<Vec<Diagnostic>> {
    sources::locate(findings, &Parsed::all(sources.all(), &Meter::new(Limits::MOST))?, meter)
}

/// The files that a source names, in its `imports` or else in its `@context`.
pub fn references(source: Source, in_context: bool, meter: Meter) -> Result<Vec<String>> {
    let (tape, mut paths) = (Tape::parse(source, &meter)?, Vec::new());
    (if in_context { loader::named_files } else { imports::named_files })(tape.root(), &mut paths);
    let local = paths.into_iter().filter_map(|path| imports::seen_from(source.file, path).ok());
    local.map(|path| meter.export(64 + path.len()).map(|()| path)).collect()
}
