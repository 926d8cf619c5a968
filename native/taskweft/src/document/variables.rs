//! Variables and their initial values.

use hashbrown::HashSet;

use super::keys;
use super::reader::{Mode, Reader};
use crate::diagnostics::Place;
use crate::json::Json;
use crate::model::{Type, Variable};
use crate::state::{Cell, Kind, Symbol, Value};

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
                .and_then(|at| Type::ALL[at].1);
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
            if let Some(init) = init {
                let value =
                    if init.is_object() { Value::BRANCH } else { self.fitting(init, cell, declared_type) };
                self.state.plant(cell, value);
                self.plant_keys(cell, init, declared_type);
            }
        }
    }

    fn plant_keys(&mut self, cell: Cell, json: Json, declared_type: Option<Type>) {
        for (given, inner) in json.pairs() {
            if !self.pace(1) {
                return;
            }
            let key = self.state.intern(given.name());
            if inner.is_object() {
                let branch = self.state.plant_key(cell, key, Value::BRANCH);
                self.state.adopt_key(branch, given);
                self.plant_keys(branch, inner, declared_type);
            } else {
                let fitted = self.fit(inner, declared_type);
                let leaf = self.state.plant_key(cell, key, *fitted.as_ref().unwrap_or(&Value::NULL));
                self.state.adopt_key(leaf, given);
                _ = fitted.map_err(|wanted| self.misfit(inner, leaf, wanted));
            }
        }
    }

    #[inline]
    pub(super) fn import(&mut self, json: Json) -> Value {
        let imported = self.state.import(json);
        self.attempt(imported, json.place).unwrap_or(Value::NULL)
    }

    /// The value, which must fit the type.
    #[inline]
    pub(super) fn fitting(&mut self, json: Json, cell: Cell, declared_type: Option<Type>) -> Value {
        self.fit(json, declared_type).map_err(|wanted| self.misfit(json, cell, wanted)).unwrap_or(Value::NULL)
    }

    /// In a float or a vector an integer becomes a float, so that division is exact; in an int, 18.0 becomes 18.
    #[inline(always)]
    fn fit(&mut self, json: Json, declared_type: Option<Type>) -> Result<Value, Type> {
        let value = self.import(json);
        match (declared_type, value.kind) {
            (None, _)
            | (Some(Type::Bool), Kind::Bool)
            | (Some(Type::Int), Kind::Int)
            | (Some(Type::Text), Kind::Text) => Ok(value),
            (Some(Type::Int), Kind::Float) if value.simplified().kind == Kind::Int => Ok(value.simplified()),
            (Some(Type::Float), _) => value.number().map(Value::from).ok_or(Type::Float),
            (Some(Type::Floats(count)), _)
                if json.items().len() == count && json.items().all(|item| item.number().is_some()) =>
            {
                let floats = self.state.floats(json.items().filter_map(Json::number));
                Ok(self.attempt(floats, json.place).unwrap_or(value))
            }
            (Some(wanted), _) => Err(wanted),
        }
    }

    #[cold]
    fn misfit(&mut self, json: Json, cell: Cell, wanted: Type) {
        let wanted = wanted.in_words();
        let value = self.import(json);
        let (at, value) = (self.state.pointer(cell), self.state.show(value));
        self.error(json.place, format!("`{at}` must be {wanted} to fit its variable's type, got {value}"));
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
}
