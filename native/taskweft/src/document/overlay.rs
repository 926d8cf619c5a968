//! State that a caller lays over the initial values.

use super::reader::Reader;
use crate::diagnostics::Place;
use crate::json::{Json, Node};
use crate::model::{Type, Variable};
use crate::state::{Cell, Kind, Patch, Value};

impl<'j> Reader<'j, '_> {
    /// An object of variables, to be laid over the state key by key.
    pub(super) fn overlay(&mut self, json: Json<'j>) -> Patch {
        let mut patch = Patch::new();
        for (name, value) in self.object(Some(json), "the state").entries() {
            let name = self.state.intern(name);
            let index = self.variable_index(name, value.key_place());
            let Variable { cell, declared_type, .. } = self.names.variables[index];
            self.spread(cell, value, declared_type, &mut patch);
        }
        patch
    }

    /// One value from outside, to replace what a pointer names.
    pub(super) fn assignment(&mut self, pointer: Json<'j>, value: Option<Json<'j>>) -> Patch {
        let Some(cell) = self.literal_pointer(pointer) else { return Patch::new() };
        let declared_type = self.names.variable_of(cell, &self.state).declared_type;
        let in_list = self.state.lineage(cell).skip(1).any(|above| self.state.raw(above).kind == Kind::List);
        let appends = self.state.text(self.state.origin(cell).key) == "-";
        // A caller's keys are often numbers, and a whole list is meant for such a key.
        let is_item = |value: Json| !in_list && (appends || !value.is_list());
        let unset_list = (self.names.list_above(cell, &self.state))
            .filter(|(list, _)| value.is_some_and(is_item) && self.state.raw(list.start).is_absent());
        if let (true, Some(value)) = (in_list || unset_list.is_some(), value) {
            if declared_type.is_some() && appends {
                self.error(pointer.place, "a vector has a fixed length, so nothing can be appended to it");
            }
            let first = unset_list.map(|(list, _)| (list.start, self.first_list(&list)));
            let item = (cell, self.fitting(value, cell, declared_type.and(Some(Type::Float))));
            return first.into_iter().chain([item]).collect();
        }
        let mut patch = Patch::new();
        match value.filter(|value| !value.is_object()) {
            None if self.is_predicate(cell) => self.state_fact(cell, None, pointer.place, &mut patch),
            // An object takes the place of what was there, among its siblings too.
            None => patch.push((cell, if value.is_some() { Value::NULL } else { Value::ABSENT })),
            Some(_) => {}
        }
        value.inspect(|value| self.spread(cell, *value, declared_type, &mut patch));
        patch
    }

    fn is_predicate(&self, cell: Cell) -> bool {
        !self.names.variable_of(cell, &self.state).copies.is_empty()
    }

    /// A PDDL fact is true, false or a function's number, and is written to every copy of its predicate.
    fn state_fact(&mut self, cell: Cell, json: Option<Json>, place: Place, patch: &mut Patch) {
        let (path, copies) = (self.state.path(cell), &self.names.variable_of(cell, &self.state).copies);
        let variable = self.names.variable_of(cell, &self.state);
        if variable.axiom.is_some() {
            return self
                .error(place, format!("`{}` is derived, so it cannot be set", self.state.pointer(cell)));
        }
        let is_function = variable.declared_type.is_some();
        let value = match json.map(Json::node) {
            Some(Node::Bool(false)) | None => Some(Value::ABSENT),
            _ if is_function => json.and_then(Json::number).map(Value::from),
            Some(Node::Bool(true)) => Some(Value::TRUE),
            _ => None,
        };
        let Some(value) = value.filter(|_| path.len() == 1 + copies[0].1.len()) else {
            let (at, wanted) =
                (self.state.pointer(cell), if is_function { "a number" } else { "true or false" });
            let message =
                format!("`{at}` must name one fact, with {} key(s), as {wanted}", copies[0].1.len());
            return self.error(place, message);
        };
        patch.extend(copies.iter().map(|copy| (self.state.fact_in(&path[1..], copy), value)));
    }

    fn spread(&mut self, cell: Cell, json: Json, declared_type: Option<Type>, patch: &mut Patch) {
        if !json.is_object() && self.is_predicate(cell) {
            return self.state_fact(cell, Some(json), json.place, patch);
        } else if !json.is_object() {
            return patch.push((cell, self.fitting(json, cell, declared_type)));
        }
        patch.push((cell, Value::BRANCH));
        for (given, inner) in json.pairs() {
            if !self.pace(2) {
                return;
            }
            let key = self.object_name(given.name(), inner.key_place());
            let child = self.state.cell(cell, key);
            self.state.adopt_key(child, given);
            self.spread(child, inner, declared_type, patch);
        }
    }
}
