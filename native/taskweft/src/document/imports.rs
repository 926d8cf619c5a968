//! Follows imports, to the documents and the files that they name.

use std::path::{Component, Path, PathBuf};

use super::sources::Parsed;
use crate::diagnostics::Place;
use crate::error::{Error, Result, Suspension};
use crate::json::Json;
use crate::limits::Meter;

/// Documents and their imports are counted each time they are used.
const MOST_DOCUMENTS: usize = 1000;

const DEEPEST_IMPORT: usize = 32;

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
    meter: &Meter,
) -> Result<Vec<Module<'j>>> {
    let mut modules = Vec::new();
    for document in &parsed[..documents] {
        let module = Module { json: document.root(), prefix: String::new(), file: document.file() };
        gather(module, with_files.then_some(parsed), &mut Vec::new(), &mut modules, meter)?;
    }
    Ok(modules)
}

fn gather<'j>(
    module: Module<'j>,
    files: Option<&'j [Parsed]>,
    open: &mut Vec<Place>,
    modules: &mut Vec<Module<'j>>,
    meter: &Meter,
) -> Result<()> {
    meter.spend(16 + module.json.entries().len())?;
    for (alias, source) in module.json.get("imports").into_iter().flat_map(Json::entries) {
        meter.afford(256 + module.prefix.len() + alias.len())?;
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
        gather(
            Module { json, prefix: format!("{}{alias}.", module.prefix), file },
            files,
            open,
            modules,
            meter,
        )?;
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
    let wanted =
        seen_from(from, path).map_err(|why| Error::at(place, format!("cannot read \"{path}\": {why}")))?;
    let found = parsed
        .iter()
        .find(|known| known.file().is_some_and(|file| normal(Path::new(file)) == Path::new(&wanted)));
    found.ok_or_else(|| Suspension::NeedsFile(wanted).into())
}

/// The file that `path` names in the file `from`, or why it cannot be read.
pub(super) fn seen_from(from: Option<&str>, path: &str) -> std::result::Result<String, &'static str> {
    const LONGEST_PATH: usize = 4096;
    match from {
        _ if path.len() > LONGEST_PATH => Err("the path is too long"),
        _ if path.contains("://") => Err("the network is never used"),
        None => Err("files are read only by load_file, compile_file or with base_dir"),
        Some(from) => Ok(normal(&Path::new(from).parent().unwrap_or(Path::new("")).join(path))
            .to_string_lossy()
            .into_owned()),
    }
}

/// Adds the paths in a document's `imports`, and in those of the documents that are written there.
pub(super) fn named_files<'j>(document: Json<'j>, paths: &mut Vec<&'j str>) {
    for (_, source) in document.get("imports").into_iter().flat_map(Json::entries) {
        paths.extend(source.text());
        named_files(source, paths);
    }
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
