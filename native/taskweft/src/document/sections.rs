//! The top level of one document.

use super::imports::Module;
use super::keys;
use super::reader::{Mode, Reader};
use crate::diagnostics::{ADDRESS_HINT, ENCODED_TWICE_HINT, Finding, nearest};
use crate::json::Json;

/// The planning keys of one document.
pub(super) struct Sections<'j> {
    pub(super) prefix: &'j str,
    pub(super) variables: Option<Json<'j>>,
    pub(super) actions: Json<'j>,
    pub(super) methods: Json<'j>,
    pub(super) goals: Option<Json<'j>>,
    pub(super) tasks: Option<(&'j str, Json<'j>)>,
    pub(super) capabilities: Option<Json<'j>>,
    pub(super) minimize: Option<Json<'j>>,
    pub(super) resources: Option<Json<'j>>,
}

impl<'j> Reader<'j, '_> {
    pub(super) fn sections(&mut self, module: &'j Module) -> Sections<'j> {
        let json = module.json;
        if !json.is_object() {
            let hint = json.text().map(|text| {
                if text.trim_start().starts_with('{') || !text.contains("://") {
                    ENCODED_TWICE_HINT
                } else {
                    ADDRESS_HINT
                }
            });
            self.report(
                Finding::error(json.place, format!("expected JSON-LD object, got {}", json.kind()))
                    .help(hint.map(str::to_owned)),
            );
        } else if self.mode == Mode::Alone && module.prefix.is_empty() {
            self.check_heading(json);
        }
        let mut found = [None; keys::PLANNING.len()];
        for (key, value) in json.entries() {
            match keys::PLANNING.iter().position(|known| *known == key) {
                Some(at) => found[at] = Some(value),
                None if keys::is_note(key) || keys::TOP_LEVEL_NOTES.contains(&key) || !self.pace(8) => {}
                None => self.stray_key(json, key, value),
            }
        }
        let [
            variables,
            actions,
            methods,
            goals,
            tasks,
            todo_list,
            capabilities,
            minimize,
            imports,
            resources,
        ] = found;

        self.object(imports, "imports");
        if let (Some(_), Some(todo_list)) = (tasks, todo_list) {
            self.error(todo_list.key_place(), "a document has either \"tasks\" or \"todo_list\", not both");
        }
        if let Some(goals) = goals.filter(|goals| !goals.is_list() && !goals.is_object()) {
            self.expected(goals, "goals", "object or array");
        }
        let tasks = tasks.map(|json| ("tasks", json)).or(todo_list.map(|json| ("todo_list", json)));
        let (actions, methods) = (self.object(actions, "actions"), self.object(methods, "methods"));
        Sections {
            prefix: &module.prefix,
            variables,
            actions,
            methods,
            goals,
            tasks,
            capabilities,
            minimize,
            resources,
        }
    }

    fn check_heading(&mut self, json: Json) {
        let declared = json.get("@type");
        if !declared.and_then(Json::text).is_some_and(|declared| keys::TYPES.contains(&declared)) {
            let (place, got) = declared
                .map_or((json.place, "nil".to_owned()), |declared| (declared.place, declared.to_string()));
            let hint =
                json.get("type").map(|_| "write \"@type\", with the @, in place of \"type\"".to_owned());
            self.report(
                Finding::error(place, format!("expected @type in {:?}, got {got}", keys::TYPES)).help(hint),
            );
        }
        if json.get("name").and_then(Json::text).is_none() {
            self.error(json.place, "domain document must have a string \"name\" field");
        }
    }

    /// An unknown top-level key is the author's note, unless it seems to stand for a key that is missing.
    fn stray_key(&mut self, document: Json, key: &str, value: Json) {
        let has = |key: &str| document.entries().take(256).any(|(present, _)| present == key);
        let is_missing =
            |known: &&str| !has(known) && !(known.starts_with('t') && (has("tasks") || has("todo_list")));
        let may_be_near = |known: &&str| known.len().abs_diff(key.len()) <= 2;
        let missing = || {
            keys::PLANNING
                .into_iter()
                .filter(|known| *known != "resources" || value.is_object())
                .filter(may_be_near)
                .filter(is_missing)
        };
        let is_near = nearest(key, keys::PLANNING.into_iter().filter(may_be_near), 2).is_some();
        if (is_near && nearest(key, missing(), 2).is_some())
            || (key.ends_with("state") && keys::habit(key).is_some() && value.size() > 1 && !has("variables"))
        {
            self.unknown_key(key, value, &missing().collect::<Vec<_>>());
        } else if self.mode == Mode::Lint {
            let hint = if key == "type" { Some("write \"@type\", with the @") } else { keys::habit(key) };
            self.warn(
                value.key_place(),
                format!("top-level key `{key}` is ignored"),
                hint.map(str::to_owned),
            );
        }
    }
}
