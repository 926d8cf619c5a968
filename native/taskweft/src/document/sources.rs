//! The texts that a domain is read from: parsing them, following their imports, and finding places in them.

use std::path::{Component, Path, PathBuf};

use crate::diagnostics::{Diagnostic, Finding, Place, Source};
use crate::error::{Cause, Error, Result};
use crate::json::{self, Json, Tape};
use crate::limits::Meter;

pub(crate) const ADDRESS_HINT: &str = "the input looks like a URI, not the document itself; read the resource at that address (resources/read) and pass its content";
pub(crate) const ENCODED_TWICE_HINT: &str =
    "the input seems to be escaped/double-encoded (encoded twice); send raw JSON text that starts with {";

/// Documents and their imports are counted each time they are used.
const MOST_DOCUMENTS: usize = 1000;
const DEEPEST_IMPORT: usize = 32;

#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// Merged left to right.
    pub documents: &'a [Source<'a>],
    /// The files that those import, as far as the caller has read them.
    pub imported: &'a [Source<'a>],
}

impl<'a> Sources<'a> {
    pub fn of(documents: &'a [Source<'a>]) -> Self {
        Self { documents, imported: &[] }
    }

    pub(crate) fn all(self) -> impl Iterator<Item = Source<'a>> {
        self.documents.iter().chain(self.imported).copied()
    }
}

/// A parsed source. Its places follow those of the one before it.
pub(super) struct Parsed<'a> {
    source: Option<Source<'a>>,
    tape: Tape<'a>,
    start: Place,
}

impl<'a> Parsed<'a> {
    pub(super) fn all(sources: impl Iterator<Item = Source<'a>>, meter: &mut Meter) -> Result<Vec<Self>> {
        let (mut parsed, mut start, mut bytes) = (Vec::new(), Place(0), 0);
        for source in sources {
            bytes += source.bytes.len();
            meter.check_size(bytes)?;
            let tape = Tape::parse(source, meter)?;
            meter.held += tape.bytes();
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

/// One document, with the prefix that its actions and methods get.
pub(super) struct Module<'j> {
    pub(super) json: Json<'j>,
    pub(super) prefix: String,
    /// The file that it is written in.
    pub(super) file: Option<&'j str>,
}

/// The documents and all that they import, each after its own imports.
pub(super) fn modules<'j>(
    parsed: &'j [Parsed],
    documents: usize,
    with_files: bool,
) -> Result<Vec<Module<'j>>> {
    let mut modules = Vec::new();
    for document in &parsed[..documents] {
        let module = Module { json: document.root(), prefix: String::new(), file: document.file() };
        gather(module, Some(parsed).filter(|_| with_files), &mut Vec::new(), &mut modules)?;
    }
    Ok(modules)
}

fn gather<'j>(
    module: Module<'j>,
    files: Option<&'j [Parsed]>,
    open: &mut Vec<Place>,
    modules: &mut Vec<Module<'j>>,
) -> Result<()> {
    for (alias, source) in module.json.get("imports").into_iter().flat_map(Json::entries) {
        let (json, file) = match (source.text(), files) {
            (Some(path), Some(files)) => {
                file_at(module.file, path, source.place, files).map(|found| (found.root(), found.file()))?
            }
            (Some(_), None) => continue,
            (None, _) => (source, module.file),
        };
        if open.contains(&json.place) || open.len() > DEEPEST_IMPORT || modules.len() >= MOST_DOCUMENTS {
            let fault = if open.contains(&json.place) {
                "the imports form a cycle".to_owned()
            } else {
                format!(
                    "imports go at most {DEEPEST_IMPORT} deep and bring at most {MOST_DOCUMENTS} documents"
                )
            };
            return Err(Error::at(source.place, format!("cannot import `{alias}`: {fault}")));
        }
        open.push(json.place);
        gather(Module { json, prefix: format!("{}{alias}.", module.prefix), file }, files, open, modules)?;
        open.pop();
    }
    modules.push(module);
    Ok(())
}

/// The source that `path` names, seen from the file `from`. If it is not there yet, the caller is asked for it.
pub(super) fn file_at<'j, 'a>(
    from: Option<&str>,
    path: &str,
    place: Place,
    parsed: &'j [Parsed<'a>],
) -> Result<&'j Parsed<'a>> {
    let Some(from) = from.filter(|_| !path.contains("://")) else {
        let why = if path.contains("://") {
            "the network is never used"
        } else {
            "files are read only by load_file, compile_file or with base_dir"
        };
        return Err(Error::at(place, format!("cannot read \"{path}\": {why}")));
    };
    let wanted = normal(&Path::new(from).parent().unwrap_or(Path::new("")).join(path));
    let found =
        parsed.iter().find(|known| known.file().is_some_and(|file| normal(Path::new(file)) == wanted));
    found.ok_or_else(|| Cause::NeedsFile(wanted.to_string_lossy().into_owned()).into())
}

fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => _ = normal.pop(),
            component => normal.push(component),
        }
    }
    normal
}

/// Finds each fault's pointer, line and column, and says which action, method or task it is in.
pub(super) fn locate(
    findings: Vec<Finding>,
    parsed: &[Parsed],
    meter: &mut Meter,
) -> Result<Vec<Diagnostic>> {
    meter.leave_slice()?;
    let located = |mut finding: Finding| {
        let Some(holder) = parsed.iter().find(|known| known.root().holds(finding.place)) else {
            return Ok(Diagnostic::new(finding));
        };
        let (path, node) =
            (holder.root().path_to(finding.place), (finding.place.0 - holder.start.0) as usize);
        meter.spend(node, 0)?;
        finding.message.insert_str(0, &context(&path, &finding));
        let diagnostic = Diagnostic { pointer: Some(json::pointer(&path)), ..Diagnostic::new(finding) };
        let text = holder.source.and_then(|source| source.text().ok());
        Ok(match text.and_then(|text| Some((text, json::spans(text).nth(node)?))) {
            Some((text, span)) => diagnostic.located(holder.file(), text, span),
            None => diagnostic,
        })
    };
    findings.into_iter().map(located).collect()
}

pub(super) fn context(mut path: &[String], finding: &Finding) -> String {
    while let [key, _, rest @ ..] = path
        && key == "imports"
    {
        path = rest;
    }
    let [section, item, ..] = path else { return String::new() };
    let context = match section.as_str() {
        "actions" => format!("action {item}"),
        "methods" => format!("method {item}"),
        "goals" if item.parse::<usize>().is_err() => format!("goal method {item}"),
        "goals" | "tasks" | "todo_list" | "variables" => format!("{section}[{item}]"),
        _ => section.clone(),
    };
    let is_named = finding.message.starts_with(&format!("{section}: "))
        || finding.severity == crate::Severity::Warning && (path.len() == 2 || section == "variables");
    if is_named { String::new() } else { context + ": " }
}
