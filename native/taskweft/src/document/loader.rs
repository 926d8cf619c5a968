//! Makes a document stand alone, by writing its context and its imports into it.

use serde_json::{Map, Value, json};

use super::imports::file_at;
use super::sources::Parsed;
use crate::error::{Error, Result};
use crate::json::Json;
use crate::limits::Meter;

/// Context files are counted each time they are used.
const MOST_CONTEXTS: usize = 256;

/// The document's text, with its keys in their written order.
pub(super) fn inline(parsed: &[Parsed], meter: &Meter) -> Result<String> {
    let (document, mut out) = (&parsed[0], String::from("{\"@context\":"));
    let mut context = Context {
        parsed,
        terms: Map::new(),
        remote: Vec::new(),
        open: Vec::new(),
        files: 0,
        meter: meter.clone(),
    };
    match document.root().get("@context").filter(|context| !context.is_null()) {
        Some(written) => context.add(written, document.file())?,
        None => context.terms.extend([
            ("vsekai".into(), json!("https://v-sekai.org/")),
            ("domain".into(), json!("vsekai:planning/domain/")),
        ]),
    }
    out += &context.finish().to_string();
    write_entries(document.root(), document.file(), parsed, &mut out, meter)?;
    Ok(out)
}

/// Writes each entry but the context, after a comma, and closes the object. Imports are known to have no cycle.
fn write_entries(
    document: Json,
    file: Option<&str>,
    parsed: &[Parsed],
    out: &mut String,
    meter: &Meter,
) -> Result<()> {
    let open_entry = |out: &mut String, key: &str| {
        out.extend((!out.ends_with('{')).then_some(','));
        *out += &format!("{}:", json!(key));
    };
    for (key, value) in document.entries().filter(|(key, _)| *key != "@context") {
        open_entry(out, key);
        if key != "imports" {
            meter.spend(2 * value.size())?;
            let text = value.to_string();
            meter.check_size(out.len() + text.len())?;
            meter.afford(out.len() + text.len())?;
            *out += &text;
            continue;
        }
        out.push('{');
        for (alias, source) in value.entries() {
            let found = source.text().map(|path| file_at(file, path, source.place, parsed)).transpose()?;
            open_entry(out, alias);
            out.push('{');
            write_entries(
                found.map_or(source, Parsed::root),
                found.map_or(file, Parsed::file),
                parsed,
                out,
                meter,
            )?;
        }
        out.push('}');
    }
    out.push('}');
    Ok(())
}

/// Adds the paths in a document's `@context`.
pub(super) fn named_files<'j>(document: Json<'j>, paths: &mut Vec<&'j str>) {
    let context = document.get("@context").unwrap_or(Json::NULL);
    paths.extend(
        context.items().chain([context]).filter_map(|entry| entry.get("@import").unwrap_or(entry).text()),
    );
}

struct Context<'j, 'a> {
    parsed: &'j [Parsed<'a>],
    terms: Map<String, Value>,
    /// References that are not followed.
    remote: Vec<&'j str>,
    open: Vec<Option<&'j str>>,
    files: usize,
    meter: Meter,
}

impl<'j> Context<'j, '_> {
    fn add(&mut self, json: Json<'j>, file: Option<&'j str>) -> Result<()> {
        match json.text() {
            Some(reference) if file.is_none() || reference.contains("://") => self.remote.push(reference),
            Some(path) => {
                let found = file_at(file, path, json.place, self.parsed)?;
                self.files += 1;
                self.meter.spend(found.text_length() / 4)?;
                if self.open.contains(&found.file()) || self.files > MOST_CONTEXTS || self.open.len() > 32 {
                    return Err(Error::at(
                        json.place,
                        format!("@context \"{path}\" is part of a cycle, or of too long a chain of files"),
                    ));
                }
                self.open.push(found.file());
                let missing = || Error::at(json.place, format!("\"{path}\" has no @context"));
                self.add(found.root().get("@context").ok_or_else(missing)?, found.file())?;
                self.open.pop();
            }
            None if json.is_list() && json.items().all(|entry| !entry.is_list()) => {
                json.items().try_for_each(|entry| self.add(entry, file))?
            }
            None if json.is_object() && json.get("@import").is_none_or(|import| import.text().is_some()) => {
                json.get("@import").map_or(Ok(()), |import| self.add(import, file))?;
                self.meter.spend(16 * json.size())?;
                let terms = json.entries().filter(|(term, _)| *term != "@import");
                self.terms.extend(terms.map(|(term, definition)| (term.to_owned(), json!(definition))));
            }
            None if json.is_null() => self.terms.clear(),
            None => return Err(Error::at(json.place, format!("unsupported @context value: {json}"))),
        }
        Ok(())
    }

    /// An object has room for one `@import`, so more than one makes a list.
    fn finish(mut self) -> Value {
        self.terms.extend(self.remote.pop().map(|last| ("@import".to_owned(), json!(last))));
        if self.remote.is_empty() {
            return self.terms.into();
        }
        self.remote
            .into_iter()
            .map(|reference| json!({ "@import": reference }))
            .chain([self.terms.into()])
            .collect()
    }
}
