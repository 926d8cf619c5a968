//! Variables, their initial values, and state that a caller lays over those.

use hashbrown::HashSet;

use super::keys;
use super::reader::{Mode, Reader};
use crate::diagnostics::Place;
use crate::json::{Json, Node};
use crate::model::{Cell, Kind, Symbol, Type, Value, Variable};

/// Writes to make in order. `ABSENT` clears a cell, and `BRANCH` makes sure that it holds an object.
pub(crate) type Patch = Vec<(Cell, Value)>;

impl<'j> Reader<'j, '_> {
    /// Merges the declarations of all documents, left to right, and sets the initial state.
    pub(super) fn variables(&mut self, lists: impl Iterator<Item = Option<Json<'j>>>) {
        let mut merged: Vec<[Option<Json>; 3]> = Vec::new();
        for list in lists {
            let mut seen = HashSet::new();
            for json in self.list(list, "variables") {
                let Some([name, declared_type, init, default]) =
                    self.fields(json, "a variable", keys::VARIABLE)
                else {
                    continue;
                };
                let Some(name) = self.required(name, json, "a variable", "name") else { continue };
                let Some(symbol) = self.symbol(name, "a variable's name").filter(|_| self.pace(4)) else {
                    continue;
                };
                let index = self.variable_index(symbol, name.place);
                if merged.len() == index {
                    merged.push([None; 3]);
                }
                if !seen.insert(index) {
                    self.error(name.place, format!("duplicate variable `{}`", self.state.text(symbol)));
                }
                let earlier = merged[index];
                merged[index] = [declared_type.or(earlier[0]), init.or(earlier[1]), default.or(earlier[2])];
            }
        }
        for (index, [declared_type, init, default]) in merged.into_iter().enumerate() {
            let type_names = Type::ALL.map(|(name, _)| name);
            let declared_type = declared_type
                .and_then(|json| self.choice(json, "type", &type_names))
                .map(|at| Type::ALL[at].1);
            let variable = &mut self.names.to_mut().variables[index];
            (variable.declared, variable.has_default, variable.declared_type) =
                (true, default.is_some(), declared_type);
            let cell = variable.cell;
            self.names.to_mut().variables[index].default = match (default, declared_type) {
                (Some(json), _) if json.is_null() || json.is_object() => self.import(json),
                (Some(json), _) => self.fitting(json, cell, declared_type),
                (None, Some(Type::Int)) => 0.into(),
                (None, Some(Type::Float)) => 0.0.into(),
                (None, _) => Value::NULL,
            };
            init.inspect(|init| self.plant(cell, *init, declared_type));
        }
    }

    fn plant(&mut self, cell: Cell, json: Json, declared_type: Option<Type>) {
        let value = if json.is_object() { Value::BRANCH } else { self.fitting(json, cell, declared_type) };
        self.state.plant(cell, value);
        let variable = self.state.origin(cell).variable;
        for (key, inner) in json.entries() {
            if !self.pace(1) {
                return;
            }
            let key = self.state.intern(key);
            let child = self.state.new_cell(cell, key, variable);
            self.plant(child, inner, declared_type);
        }
    }

    #[inline]
    pub(super) fn import(&mut self, json: Json) -> Value {
        let imported = self.state.import(json);
        self.attempt(imported, json.place).unwrap_or(Value::NULL)
    }

    /// The value, if it fits the type. In a `float` variable an integer becomes a float, so that division is exact.
    #[inline]
    fn fitting(&mut self, json: Json, cell: Cell, declared_type: Option<Type>) -> Value {
        let value = self.import(json);
        let wanted = match (declared_type, value.kind) {
            (None, _)
            | (Some(Type::Bool), Kind::Bool)
            | (Some(Type::Int), Kind::Int)
            | (Some(Type::Float), Kind::Float) => return value,
            (Some(Type::Ref), Kind::Text | Kind::Int | Kind::Null) => return value,
            (Some(Type::Float), Kind::Int) => return json.number().map_or(value, Value::from),
            (Some(Type::Floats(count)), _)
                if json.items().len() == count && json.items().all(|item| item.number().is_some()) =>
            {
                return value;
            }
            (Some(Type::Floats(count)), _) => format!("a list of {count} numbers"),
            (Some(Type::Bool), _) => "a bool".to_owned(),
            (Some(Type::Int), _) => "an int".to_owned(),
            (Some(Type::Float), _) => "a float".to_owned(),
            (Some(Type::Ref), _) => "a ref (a string, an integer or null)".to_owned(),
        };
        let (at, value) = (self.state.pointer(cell), self.state.show(value));
        self.error(json.place, format!("`{at}` must be {wanted} to fit its variable's type, got {value}"));
        Value::NULL
    }

    /// The index of a variable, which exists from its first mention; whether it should is judged at the end.
    #[inline]
    pub(super) fn variable_index(&mut self, name: Symbol, place: Place) -> usize {
        if let Some(cell) = self.state.child(Cell::ROOT, name) {
            return self.state.origin(cell).variable as usize;
        }
        if self.mode == Mode::Request {
            self.unknown_variable(name, place);
        }
        let index = self.names.variables.len();
        let cell = self.state.new_cell(Cell::ROOT, name, index as u32);
        self.names.to_mut().variables.push(Variable::undeclared(name, cell, place));
        index
    }

    #[cold]
    pub(super) fn unknown_variable(&mut self, name: Symbol, place: Place) {
        let name = self.state.text(name).to_owned();
        self.unknown_symbol(place, "variable", &name, |names| {
            names
                .variables
                .iter()
                .filter(|known| known.declared || known.written)
                .map(|known| known.name)
                .collect()
        });
    }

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
        let declared_type = self.names.variables[self.state.origin(cell).variable as usize].declared_type;
        let is_component = self.state.raw(self.state.origin(cell).parent).kind == Kind::List;
        let declared_type = declared_type.map(|declared| if is_component { Type::Float } else { declared });
        let mut patch = Patch::new();
        match value.filter(|value| !value.is_object()) {
            None if self.is_predicate(cell) => self.state_fact(cell, None, pointer.place, &mut patch),
            None => patch.push((cell, Value::ABSENT)),
            Some(_) => {}
        }
        value.inspect(|value| self.spread(cell, *value, declared_type, &mut patch));
        patch
    }

    fn is_predicate(&self, cell: Cell) -> bool {
        !self.names.variables[self.state.origin(cell).variable as usize].copies.is_empty()
    }

    /// A PDDL fact is true, false or a function's number, and is written to every copy of its predicate.
    fn state_fact(&mut self, cell: Cell, json: Option<Json>, place: Place, patch: &mut Patch) {
        let (path, copies) =
            (self.state.path(cell), &self.names.variables[self.state.origin(cell).variable as usize].copies);
        let value = match json.map(Json::node) {
            Some(Node::Bool(true)) => Some(Value::TRUE),
            Some(Node::Bool(false)) | None => Some(Value::ABSENT),
            _ => json.and_then(Json::number).map(Value::from),
        };
        let Some(value) = value.filter(|_| path.len() == 1 + copies[0].1.len()) else {
            let message = format!(
                "`{}` must name one fact, with {} key(s), as true or false",
                self.state.pointer(cell),
                copies[0].1.len()
            );
            return self.error(place, message);
        };
        for (start, order) in copies {
            patch.push((
                order.iter().fold(*start, |cell, at| self.state.cell(cell, path[1 + *at as usize])),
                value,
            ));
        }
    }

    fn spread(&mut self, cell: Cell, json: Json, declared_type: Option<Type>, patch: &mut Patch) {
        if !json.is_object() && self.is_predicate(cell) {
            return self.state_fact(cell, Some(json), json.place, patch);
        } else if !json.is_object() {
            return patch.push((cell, self.fitting(json, cell, declared_type)));
        }
        patch.push((cell, Value::BRANCH));
        for (key, inner) in json.entries() {
            if !self.pace(2) {
                return;
            }
            let key = self.object_name(key, inner.key_place());
            let child = self.state.cell(cell, key);
            self.spread(child, inner, declared_type, patch);
        }
    }
}
