//! Goals, multigoals and `achieve`.

use smallvec::SmallVec;

use super::lookalikes::{is_node, is_plainly_node, looks_like_node, short_read};
use super::reader::{Mode, Reader};
use super::tasks::{Level, OBJECT_TASKS};
use super::templates::Use;
use super::{keys, text};
use crate::diagnostics::{Finding, Place, did_you_mean};
use crate::json::Json;
use crate::model::{Achieve, Binding, Callee, Expr, Form, Goal, Key, Target};
use crate::nodes::find_node;
use crate::state::{Cell, Value};

impl<'j> Reader<'j, '_> {
    #[inline(never)]
    pub(super) fn goal_task(
        &mut self,
        json: Json<'j>,
        kind: Option<&str>,
        level: Level,
    ) -> Option<Box<Form>> {
        match kind {
            Some("multigoal") => {
                let bindings = self.fields(json, "a task", keys::MULTIGOAL)?[0]?;
                let bindings = self.keyed_bindings(bindings, "multigoal", level);
                return Some(self.goal(bindings, true));
            }
            Some("achieve") => {
                let [bindings, fast] = self.fields(json, "a task", keys::ACHIEVE)?;
                let (goal, fast) = (bindings?, self.flag(fast, "fast"));
                self.achieves = true;
                let achieve = match goal.text().map(|_| goal).or_else(|| text::in_expr(goal)) {
                    Some(written) => self.achieve_condition(written),
                    None => Achieve {
                        bindings: self.keyed_bindings(goal, "achieve", level),
                        place: json.place,
                        ..Achieve::default()
                    },
                };
                return Some(Box::new(Form::Achieve(Achieve { fast, ..achieve })));
            }
            Some(_) if json.get("goal").is_some_and(Json::is_list) => {
                let bindings = self.fields(json, "a task", keys::GOAL)?[0]?;
                if bindings.items().len() == 0 {
                    self.error(bindings.place, "goal must bind at least one pointer");
                }
                return Some(self.listed_goal(bindings, level));
            }
            _ if !json.is_object() => self
                .error(json.place, format!("expected call array or multigoal object, got {}", json.kind())),
            _ => {
                let message = r#"object task must be a {"multigoal": {...}}, {"goal": [...]}, {"achieve": {...}}, {"parallel": [...]} or {"for_each": {...}} entry"#;
                let help = json
                    .entries()
                    .take(8)
                    .find_map(|(key, _)| did_you_mean(key, OBJECT_TASKS).filter(|_| kind.is_none()));
                self.report(Finding::error(json.place, message).help(help));
            }
        }
        None
    }

    fn achieve_condition(&mut self, json: Json<'j>) -> Achieve {
        let first_use = self.used_slots.len();
        let conditions = text::conjuncts(self, json).into_iter().collect();
        let text = json.text().map(|text| self.state.intern(text));
        Achieve {
            conditions,
            captures: self.captures(first_use),
            text,
            place: json.place,
            ..Achieve::default()
        }
    }

    /// `[{"pointer": …, "eq": …}, …]`
    pub(super) fn listed_goal(&mut self, json: Json<'j>, level: Level) -> Box<Form> {
        let bindings = json.items().filter_map(|binding| self.listed_binding(binding, level)).collect();
        self.goal(bindings, false)
    }

    fn listed_binding(&mut self, json: Json<'j>, level: Level) -> Option<Binding> {
        let fault = match (json.get("pointer"), json.get("eq")) {
            _ if !json.is_object() => &format!("expected object, got {}", json.kind()),
            (None, _) => r#"binding must have a "pointer" field"#,
            (Some(pointer), _) if pointer.text().is_none() => r#""pointer" must be a string"#,
            (_, None) => r#"binding must have an "eq" field"#,
            (Some(pointer), Some(value)) => {
                self.fields(json, "a binding", keys::GOAL_BINDING);
                let (variable, keys) = self.segments(pointer)?;
                let keys = keys.map(|key| self.goal_key(&key, pointer.place, level)).collect();
                return self.binding(&variable, keys, value, pointer.place, level);
            }
        };
        self.error(json.place, fault);
        None
    }

    /// `{variable: {key: value, …}, …}`
    fn keyed_bindings(&mut self, json: Json<'j>, form: &str, level: Level) -> Vec<Binding> {
        if !json.is_object() {
            self.error(json.place, format!("\"{form}\" must be an object, got {}", json.kind()));
        } else if json.entries().len() == 0 {
            self.error(json.place, format!("{form} must bind at least one variable"));
        }
        let mut bindings = Vec::new();
        for (variable, keys) in json.entries() {
            if (node_in(keys).is_some() || short_read(keys).or(text::in_expr(keys)).is_some())
                && self.is_scalar(variable)
            {
                bindings.extend(self.binding(variable, SmallVec::new(), keys, keys.key_place(), level));
                continue;
            } else if !keys.is_object() && (form == "achieve" || self.is_scalar(variable)) {
                bindings.extend(self.binding(variable, SmallVec::new(), keys, keys.key_place(), level));
            } else if !keys.is_object() {
                self.error(keys.place, format!("{form}[{variable}] must be an object of key→desired"));
            } else if keys.entries().len() == 0 {
                self.error(keys.place, format!("{form}[{variable}] must bind at least one key"));
            }
            self.bind_keys((variable, &[]), keys, form == "achieve", level, &mut bindings);
        }
        bindings
    }

    /// `achieve` goes down through nested objects; a multigoal's method takes one key, so its values stay whole.
    fn bind_keys(
        &mut self,
        (variable, above): (&str, &[Key]),
        json: Json<'j>,
        descends: bool,
        level: Level,
        bindings: &mut Vec<Binding>,
    ) {
        for (key, value) in json.pairs() {
            let key = match key.integer_key() {
                Some(_) => Key::Computed(Box::new(Expr::Literal(self.import(key)))),
                None => self.goal_key(key.name(), value.key_place(), level),
            };
            let keys: SmallVec<_, 1> = above.iter().cloned().chain([key]).collect();
            let is_value = if level == Level::Top {
                is_plainly_node(value)
            } else {
                is_node(value) || looks_like_node(value)
            };
            if descends && value.entries().len() > 0 && !is_value {
                self.bind_keys((variable, &keys), value, descends, level, bindings);
            } else {
                bindings.extend(self.binding(variable, keys, value, value.key_place(), level));
            }
        }
    }

    fn is_scalar(&self, variable: &str) -> bool {
        let cell = self.state.find(variable).and_then(|name| self.state.child(Cell::ROOT, name));
        cell.is_some_and(|cell| !self.state.raw(cell).is_absent() && self.state.raw(cell) != Value::BRANCH)
    }

    fn goal_key(&mut self, key: &str, place: Place, level: Level) -> Key {
        if level == Level::Top { Key::Name(self.object_name(key, place)) } else { self.key(key, place) }
    }

    fn binding(
        &mut self,
        name: &str,
        keys: SmallVec<Key, 1>,
        value: Json<'j>,
        place: Place,
        level: Level,
    ) -> Option<Binding> {
        let symbol = self.state.intern(name);
        let target = if self.state.child(Cell::ROOT, symbol).is_none()
            && self.names.relations.contains(&symbol)
            && keys.len() == 1
        {
            Target::Relation(symbol)
        } else {
            let mut pointer = self.variable_pointer(name, place, Use::Read);
            let cell = pointer.start;
            keys.iter().for_each(|key| pointer.push(key.clone(), &mut self.state));
            if self.mode != Mode::Request {
                self.note_read(&pointer);
            }
            Target::Variable { cell, default: self.names.default_at(&pointer, &self.state) }
        };
        if level == Level::Top
            && (is_plainly_node(value) || (node_in(value).is_some() && self.is_scalar(name)))
        {
            self.error(
                value.place,
                "a top-level goal is taken as it stands; only a subtask's can hold a node",
            );
        }
        let wanted = self.pace(4).then(|| {
            if level == Level::Top { Expr::Literal(self.argument(value)) } else { self.expr(value) }
        })?;
        if let (Target::Variable { cell, .. }, Expr::Literal(literal)) = (target, &wanted) {
            self.compare_cell(cell, *literal, true, value.place);
        }
        Some(Binding { target, keys, value: wanted, method: None, place })
    }

    /// Gives each binding its method: the one named after its variable, in `goals` or else in `methods`.
    fn goal(&mut self, mut bindings: Vec<Binding>, any_order: bool) -> Box<Form> {
        for binding in &mut bindings {
            let variable = binding.name(&self.state);
            let own = if self.prefix.is_empty() {
                variable
            } else {
                let name = self.state.text(variable).to_owned();
                self.qualified(&name)
            };
            let method_named = |name| match self.names.callees.get(&name) {
                _ if self.names.goal_methods.contains_key(&name) => {
                    self.names.goal_methods.get(&name).copied()
                }
                Some(&(Callee::Method(method), arity)) => Some((method, arity)),
                _ => None,
            };
            let Some((method, arity)) = method_named(own).or_else(|| method_named(variable)) else {
                continue;
            };
            if self.mode == Mode::Lint {
                self.called.insert(own);
            }
            // A scalar has no key; a method of two parameters gets null for it.
            if arity as usize == binding.keys.len() + 1 || (arity, binding.keys.len()) == (2, 0) {
                binding.method = Some(method);
            } else {
                let (name, given) = (self.state.text(variable), binding.keys.len() + 1);
                self.error(
                    binding.place,
                    format!(
                        "goal method {name} expects {arity} arg(s), got {given}: each key, then the value"
                    ),
                );
            }
        }
        Box::new(Form::Goal(Goal { bindings, any_order }))
    }
}

/// The name of the node that a value looks like.
fn node_in(value: Json<'_>) -> Option<&str> {
    value.get("type")?.text().filter(|name| value.entries().len() > 1 && find_node(name).is_some())
}
