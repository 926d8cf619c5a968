//! Takes JSON of the shape that is wanted, and reports any other.

use super::keys;
use super::reader::Reader;
use crate::diagnostics::Finding;
use crate::json::{Items, Json, Node};
use crate::state::Symbol;

impl<'j> Reader<'j, '_> {
    #[cold]
    pub(super) fn expected(&mut self, json: Json, what: &str, wanted: &str) {
        self.error(json.place, format!("expected {what} to be {wanted}, got {}", json.kind()));
    }

    /// The values of an object's keys, in the order of `names`. Any other key but a note is an error.
    #[inline(always)]
    pub(super) fn fields<const N: usize>(
        &mut self,
        json: Json<'j>,
        what: &str,
        names: [&str; N],
    ) -> Option<[Option<Json<'j>>; N]> {
        if !json.is_object() {
            self.expected(json, what, "object");
            return None;
        }
        let mut fields = [None; N];
        for (key, value) in json.entries() {
            match names.iter().position(|name| *name == key) {
                Some(at) => fields[at] = Some(value),
                None if keys::is_note(key) => {}
                None => self.unknown_key(key, value, &names),
            }
        }
        Some(fields)
    }

    #[cold]
    pub(super) fn unknown_key(&mut self, key: &str, value: Json, known: &[&str]) {
        match keys::habit(key) {
            Some(hint) => self.report(
                Finding::error(value.key_place(), format!("unknown key `{key}`")).help(hint.to_owned()),
            ),
            None => self.unknown(value.key_place(), "key", key, known.iter().copied()),
        }
    }

    #[inline]
    pub(super) fn list(&mut self, json: Option<Json<'j>>, what: &str) -> Items<'j> {
        if let Some(json) = json.filter(|json| !json.is_list()) {
            self.expected(json, what, "array");
        }
        json.unwrap_or(Json::NULL).items()
    }

    pub(super) fn object(&mut self, json: Option<Json<'j>>, what: &str) -> Json<'j> {
        if let Some(json) = json.filter(|json| !json.is_object()) {
            self.expected(json, what, "object");
        }
        json.unwrap_or(Json::NULL)
    }

    #[inline]
    pub(super) fn text(&mut self, json: Json<'j>, what: &str) -> Option<&'j str> {
        if json.text().is_none() {
            self.expected(json, what, "string");
        }
        json.text()
    }

    #[inline]
    pub(super) fn symbol(&mut self, json: Json<'j>, what: &str) -> Option<Symbol> {
        self.text(json, what).map(|text| self.state.intern(text))
    }

    pub(super) fn flag(&mut self, json: Option<Json>, what: &str) -> bool {
        if let Some(json) = json.filter(|json| !matches!(json.node(), Node::Bool(_))) {
            self.expected(json, what, "boolean");
        }
        json.is_some_and(|json| *json.node() == Node::Bool(true))
    }

    /// Which of `choices` a string is.
    pub(super) fn choice(&mut self, json: Json<'j>, what: &str, choices: &[&str]) -> Option<usize> {
        let text = self.text(json, what)?;
        let chosen = choices.iter().position(|choice| *choice == text);
        if chosen.is_none() {
            self.unknown(json.place, what, text, choices.iter().copied());
        }
        chosen
    }

    #[inline]
    pub(super) fn required(
        &mut self,
        field: Option<Json<'j>>,
        owner: Json,
        what: &str,
        key: &str,
    ) -> Option<Json<'j>> {
        if field.is_none() {
            self.error(owner.place, format!("{what} must have a \"{key}\" field"));
        }
        field
    }
}
