//! The texts that a domain is read from: parsing them, and finding places in them.

use crate::diagnostics::{Diagnostic, Finding, Place, Severity, Source, printable};
use crate::error::Result;
use crate::json::{self, Json, Tape};
use crate::limits::Meter;

/// A parsed source. Its places follow those of the one before it.
pub(super) struct Parsed<'a> {
    source: Option<Source<'a>>,
    tape: Tape<'a>,
    start: Place,
}

impl<'a> Parsed<'a> {
    pub(super) fn all(sources: impl Iterator<Item = Source<'a>>, meter: &Meter) -> Result<Vec<Self>> {
        let (mut parsed, mut start, mut bytes) = (Vec::new(), Place(0), 0);
        for source in sources {
            bytes += source.bytes.len();
            meter.check_size(bytes)?;
            let tape = Tape::parse(source, meter)?;
            let next = Place(start.0 + tape.root().size() as u32);
            parsed.push(Self { source: Some(source), tape, start: std::mem::replace(&mut start, next) });
        }
        Ok(parsed)
    }

    pub(super) fn without_text(tape: Tape<'a>) -> Self {
        Self { source: None, tape, start: Place(0) }
    }

    pub(super) fn root(&self) -> Json<'_> {
        self.tape.root_at(self.start)
    }

    pub(super) fn text_length(&self) -> usize {
        self.source.map_or(0, |source| source.bytes.len())
    }

    pub(super) fn file(&self) -> Option<&'a str> {
        self.source?.file
    }
}

/// Finds each fault's pointer, line and column, and says which action, method or task it is in.
pub(super) fn locate(findings: Vec<Finding>, parsed: &[Parsed], meter: &Meter) -> Result<Vec<Diagnostic>> {
    meter.leave_slice()?;
    let text_bytes = parsed.iter().map(|known| known.text_length().max(known.root().size())).sum();
    let located = |mut finding: Finding| {
        let Some(holder) = parsed.iter().find(|known| known.root().holds(finding.place)) else {
            return Diagnostic::new(finding);
        };
        let (path, node) =
            (holder.root().path_to(finding.place), (finding.place.0 - holder.start.0) as usize);

        finding.message.insert_str(0, &context(&path, &finding));
        let is_condition = path.last().is_some_and(|key| ["eval", "expr", "achieve"].contains(&key.as_str()));
        let written =
            holder.root().text_at(finding.place).filter(|text| is_condition && !text.starts_with('{'));
        let (token, written) = (finding.token.clone(), written.map(printable));
        let diagnostic =
            Diagnostic { pointer: Some(json::pointer(&path)), written, ..Diagnostic::new(finding) };
        let text = holder.source.and_then(|source| source.text().ok());
        match text.and_then(|text| Some((text, json::spans(text).nth(node)?))) {
            Some((text, span)) => {
                let span = token.map_or(span.clone(), |token| json::span_within(text, span.start, token));
                diagnostic.located(holder.file(), text, span)
            }
            None => diagnostic,
        }
    };
    Ok(meter.locate_all(findings, text_bytes, located))
}

pub(super) fn context(mut path: &[String], finding: &Finding) -> String {
    while let [key, _, rest @ ..] = path
        && key == "imports"
    {
        path = rest;
    }
    let [section, item, ..] = path else { return String::new() };
    let item = &item[..item.floor_char_boundary(200)];
    let context = match section.as_str() {
        "actions" => format!("action {item}"),
        "methods" => format!("method {item}"),
        "goals" if item.parse::<usize>().is_err() => format!("goal method {item}"),
        "goals" | "tasks" | "todo_list" | "variables" => format!("{section}[{item}]"),
        _ => section.clone(),
    };
    let is_named = finding.message.starts_with(&format!("{section}: "))
        || finding.severity == Severity::Warning && (path.len() == 2 || section == "variables");
    if is_named { String::new() } else { context + ": " }
}
