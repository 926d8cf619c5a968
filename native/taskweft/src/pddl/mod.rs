//! PDDL and HDDL to the model: text, then names, then joins and methods.

mod actions;
mod amounts;
mod axioms;
mod definitions;
mod durative;
mod formulas;
mod goals;
mod hierarchy;
mod implicit_conditions;
mod joins;
mod lifted;
mod lower;
mod metric;
mod names;
mod networks;
mod ranges;
mod recipes;
mod snap_actions;
mod syntax;

use std::borrow::Cow;

use crate::diagnostics::{Diagnostic, FENCE_HINT, Finding, Place, Severity, Source, Sources, has_fence};
use crate::error::{Cause, Error, Result};
use crate::limits::Meter;
use crate::model::Domain;

/// Text with no file name is told by its start: PDDL opens with a bracket or a comment, and JSON with neither.
pub(crate) fn is_pddl(sources: Sources) -> bool {
    let first_mark = |source: &Source| source.bytes.iter().take(1 << 16).copied().find(u8::is_ascii_graphic);
    let is_named =
        |source: &Source| source.file.is_some_and(|file| file.ends_with(".pddl") || file.ends_with(".hddl"));
    sources
        .documents
        .first()
        .is_some_and(|first| is_named(first) || matches!(first_mark(first), Some(b'(' | b';')))
}

pub(crate) fn compile(sources: Sources, meter: Meter) -> Result<Domain> {
    meter.admit(sources.all().map(|source| source.bytes.len()).sum())?;
    let (mut findings, mut domain) = (Vec::new(), None);
    match read(sources, meter.clone(), &mut findings).map_err(Error::into_cause) {
        Ok(read) => domain = read,
        Err(Cause::Evaluation(finding)) => findings.push(finding),
        Err(cause) => return Err(cause.into()),
    }
    if !findings.is_empty() {
        meter.leave_slice()?;
    }
    findings.sort_by_key(|finding| (finding.severity, finding.place));
    let diagnostics = locate(findings, sources, &meter)?;
    match domain {
        Some(domain) => Ok(Domain { warnings: diagnostics, ..domain }),
        None => Err(Cause::Document(diagnostics).into()),
    }
}

fn read(sources: Sources, meter: Meter, findings: &mut Vec<Finding>) -> Result<Option<Domain>> {
    let texts = sources.all().map(text_of).collect::<Result<Vec<_>>>()?;
    let (mut tokens, mut start) = (Vec::new(), 0);
    for text in &texts {
        if has_fence(text) {
            return Err(Error::at(Place(start), FENCE_HINT));
        }
        syntax::tokenize(text, start, &mut tokens, &meter)?;
        start += text.len() as u32;
    }
    let mut parser = names::Parser::new(meter);
    let read = parser.read(syntax::Items::of(&tokens));
    *findings = parser.findings;
    read?;
    let is_sound = findings.iter().all(|finding| finding.severity == Severity::Warning);
    is_sound.then(|| lower::lower(&parser.lifted, parser.meter)).transpose()
}

/// A comment may be in any encoding that has ASCII in it. Each byte that is not UTF-8 becomes one `UNREADABLE`.
fn text_of(source: Source<'_>) -> Result<Cow<'_, str>> {
    match source.text() {
        Err(_) if !source.bytes.contains(&0) => {
            let chunks =
                source.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source.bytes).utf8_chunks();
            Ok(chunks
                .flat_map(|chunk| {
                    chunk.valid().chars().chain(chunk.invalid().iter().map(|_| syntax::UNREADABLE))
                })
                .collect())
        }
        text => Ok(text?.into()),
    }
}

/// A place is an offset into the texts, end to end.
fn locate(findings: Vec<Finding>, sources: Sources, meter: &Meter) -> Result<Vec<Diagnostic>> {
    let texts: Vec<_> = sources
        .all()
        .filter(|_| !findings.is_empty())
        .map(|source| (source, text_of(source).unwrap_or_default()))
        .collect();
    let located = |finding: Finding| {
        let mut offset = finding.place.0 as usize;
        for (source, text) in &texts {
            match text.get(offset..).filter(|rest| !rest.is_empty()) {
                Some(rest) => {
                    return Diagnostic::new(finding).located(
                        source.file,
                        text,
                        offset..offset + syntax::token_length(rest),
                    );
                }
                None => offset = offset.saturating_sub(text.len()),
            }
        }
        Diagnostic::new(finding)
    };
    Ok(meter.locate_all(findings, texts.iter().map(|(_, text)| text.len()).sum(), located))
}
