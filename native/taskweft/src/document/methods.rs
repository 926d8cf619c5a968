//! Methods: alternatives and scans.

use super::keys;
use super::reader::{Mode, Reader};
use super::templates::Use;
use crate::json::Json;
use crate::model::{Alternative, Expr, Guard, Method, Task};
use crate::state::Symbol;

impl<'j> Reader<'j, '_> {
    pub(super) fn method(&mut self, name: Symbol, written_name: &'j str, json: Json<'j>) -> Method {
        let fields = self.fields(json, "a method", keys::METHOD);
        let [params, check, alternatives, scan] = fields.unwrap_or_default();
        let (arity, text_nodes) = (self.open_frame(written_name, params), self.text_nodes);
        let shared =
            check.map(|check| (self.guards(Vec::new(), None, Some(check)), self.weight(check, text_nodes)));
        if fields.is_some() && alternatives.is_some() == scan.is_some() {
            self.error(json.place, "a method must have either \"alternatives\" or \"scan\"");
        }
        let listed = self.list(alternatives, "alternatives");
        if self.mode == Mode::Lint {
            self.warn_of_copies(listed.clone());
        }
        let mut alternatives: Vec<_> =
            listed.map(|json| self.scoped(|reader| reader.alternative(json, Vec::new()))).collect();
        alternatives.extend(scan.and_then(|scan| self.scan(scan, arity)).into_iter().flatten());
        if let Some((guards, weight)) = shared {
            for alternative in alternatives.iter_mut().take_while(|_| self.pace(weight as usize)) {
                alternative.guards.splice(..0, guards.iter().cloned());
                alternative.weight += weight;
            }
        }
        Method { commits: scan.is_some(), ..Method::new(name, arity, alternatives, json.key_place()) }
    }

    fn alternative(&mut self, json: Json<'j>, opening: Vec<Guard>) -> Alternative {
        let fields = self.fields(json, "an alternative", keys::ALTERNATIVE).filter(|_| self.pace(8));
        let [name, subtasks, check, bind, max_span, holds, invariants] = fields.unwrap_or_default();
        let text_nodes = self.text_nodes;
        let binds = self.binds(opening, bind);
        let invariants: Vec<_> = self.checks(invariants, "while").collect();
        let guards = Guard::with_checks(binds, self.checks(check, "check").chain(invariants.iter().cloned()));
        self.traits.timed |= max_span.or(holds).is_some();
        Alternative {
            name: name.and_then(Json::text).map(|name| self.state.intern(name)),
            resumable_slots: Guard::resumable_slots(&guards, self.next_slot),
            guards,
            max_span: max_span.and_then(|json| self.timing(json, "max_span")).map(Box::new),
            holds: self.demands(holds, "holds"),
            yields: false,
            invariants,
            frame: self.next_slot,
            subtasks: self.subtasks(subtasks, "subtasks"),
            weight: self.weight(json, text_nodes),
        }
    }

    /// Each branch becomes an alternative that opens with the keys, and `done` becomes the last.
    fn scan(&mut self, json: Json<'j>, arity: u32) -> Option<Vec<Alternative>> {
        let [over, branches, recurse, done, done_subtasks] = self.fields(json, "scan", keys::SCAN)?;
        let over = self.required(over, json, "scan", "over")?;
        let keys = match self.text(over, "over")? {
            pointer if pointer.starts_with('/') => self.pointer(over, Use::Order),
            variable => self.variable_pointer(variable, over.place, Use::Order),
        };
        let mut alternatives = Vec::new();
        for branch in self.list(branches, "branches") {
            let mut alternative = self.scoped(|reader| {
                let opening =
                    Guard::Each(reader.declare("_key", Guard::EACH_SLOTS, branch.place), keys.clone());
                reader.alternative(branch, vec![opening])
            });
            alternative.subtasks.extend(recurse.and_then(|recurse| self.recursion(recurse, arity)));
            alternatives.push(alternative);
        }
        let (name, text_nodes) = (Some(self.state.intern("done")), self.text_nodes);
        let (guards, subtasks) =
            (self.guards(Vec::new(), None, done), self.subtasks(done_subtasks, "done_subtasks"));
        let weight = self.weight(json, text_nodes);
        alternatives.push(Alternative { name, guards, subtasks, weight, ..Alternative::default() });
        Some(alternatives)
    }

    /// The call that follows a branch. It passes the scan's own arguments on, if the callee takes any.
    fn recursion(&mut self, json: Json<'j>, arity: u32) -> Option<Task> {
        let name = self.text(json, "recurse")?;
        let (callee, wanted) = self.callee(name, json)?;
        let passed = if wanted == 0 { 0 } else { arity };
        self.call(callee, (0..passed).map(Expr::Slot).collect(), wanted, name, json)
    }
}
