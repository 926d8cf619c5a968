//! `bind` and `check` lists.

use smallvec::SmallVec;

use super::reader::Reader;
use super::templates::Use;
use super::{keys, text};
use crate::diagnostics::Place;
use crate::json::Json;
use crate::model::{Expr, Guard};
use crate::state::Value;

impl<'j> Reader<'j, '_> {
    /// Adds the binds and then the checks to `guards`, and leaves the bound names in scope.
    pub(super) fn guards(
        &mut self,
        guards: Vec<Guard>,
        bind: Option<Json<'j>>,
        check: Option<Json<'j>>,
    ) -> Vec<Guard> {
        let binds = self.binds(guards, bind);
        Guard::with_checks(binds, self.checks(check, "check"))
    }

    pub(super) fn binds(&mut self, mut guards: Vec<Guard>, bind: Option<Json<'j>>) -> Vec<Guard> {
        for entry in self.list(bind, "bind") {
            guards.extend(self.bind(entry));
        }
        guards
    }

    pub(super) fn checks(
        &mut self,
        json: Option<Json<'j>>,
        key: &str,
    ) -> impl Iterator<Item = (Expr, Place)> {
        let text = json.filter(|json| json.text().is_some());
        let clauses = self.list(json.filter(|_| text.is_none()), key);
        text.into_iter().chain(clauses).flat_map(move |clause| {
            text.or_else(|| self.check(clause)).map(|eval| self.conditions(eval)).unwrap_or_default()
        })
    }

    /// What must all hold for a guard to hold.
    #[inline]
    pub(super) fn conditions(&mut self, json: Json<'j>) -> SmallVec<(Expr, Place), 1> {
        match text::in_condition(json) {
            Some(written) => text::conjuncts(self, written),
            None => SmallVec::from([(self.condition(json), json.place)]),
        }
    }

    pub(super) fn bind(&mut self, json: Json<'j>) -> Option<Guard> {
        let [name, pointer, value, each] =
            self.fields(json, "a bind entry", keys::BIND).filter(|_| self.pace(4))?;
        let name =
            self.required(name, json, "a bind entry", "name").and_then(|name| self.text(name, "name"))?;
        let value = match (pointer, value, each) {
            (Some(pointer), None, None) => Expr::Read(Box::new(self.pointer(pointer, Use::Read))),
            (None, Some(value), None) => self.expr(value),
            (None, None, Some(each)) => {
                let pointer = self.pointer(each, Use::Read);
                return Some(Guard::Each(self.declare(name, Guard::EACH_SLOTS, json.place), pointer));
            }
            _ => {
                self.error(
                    json.place,
                    "a bind entry must have exactly one of \"pointer\", \"value\" and \"each\"",
                );
                Expr::Literal(Value::NULL)
            }
        };
        let slot = self.declare(name, 1, json.place);
        if let Expr::Read(pointer) = &value
            && self.is_typed(pointer.start)
        {
            self.typed_slots.push((slot, pointer.start));
        }
        Some(Guard::Bind(slot, value))
    }

    /// The value of a clause's `eval`.
    fn check(&mut self, json: Json<'j>) -> Option<Json<'j>> {
        if json.get("eval").is_none() && json.get("pointer").is_some() {
            let message = format!(
                r#"legacy `{{"pointer": "/x", "<op>": v}}` check clause is no longer supported; use {EVAL_EXAMPLE}"#
            );
            self.error(json.place, message);
            return None;
        }
        let [eval] = self.fields(json, "a check clause", keys::CHECK).filter(|_| self.pace(2))?;
        if eval.is_none() {
            self.error(json.place, format!("a check clause must be {EVAL_EXAMPLE}"));
        }
        eval
    }
}

pub(super) const EVAL_EXAMPLE: &str =
    r#"{"eval": {"type": "math/eq", "a": {"type": "pointer/get", "pointer": "/x"}, "b": v}}"#;
