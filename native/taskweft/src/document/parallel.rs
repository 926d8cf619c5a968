//! `parallel`: its branches, and the order among them.

use super::keys;
use super::reader::Reader;
use super::tasks::Level;
use super::templates::Use;
use crate::diagnostics::Place;
use crate::json::Json;
use crate::model::{Expr, Parallel, Task, cycle_message, find_cycle};

impl<'j> Reader<'j, '_> {
    #[inline(never)]
    pub(super) fn parallel(&mut self, json: Json<'j>, level: Level) -> Option<Task> {
        let [listed, after, interleave] = self.fields(json, "a task", keys::PARALLEL)?;
        self.traits.timed = true;
        let (names, branches) = match listed.filter(|listed| listed.is_object()) {
            Some(named) => {
                named.entries().filter_map(|(name, task)| Some((name, self.task(task, level)?))).unzip()
            }
            None => (Vec::new(), self.tasks(listed, "parallel", level)),
        };
        let order = match after {
            Some(after) if listed.is_some_and(Json::is_list) => {
                self.error(
                    after.key_place(),
                    r#"`after` needs named branches, as in {"parallel": {"db": task, "api": task}}"#,
                );
                Vec::new()
            }
            Some(after) if !self.has_errors() => self.order(after, &names),
            _ => Vec::new(),
        };
        Some(Task::Parallel(Box::new(Parallel {
            branches,
            order,
            interleave: self.flag(interleave, "interleave"),
        })))
    }

    #[inline(never)]
    fn order(&mut self, after: Json<'j>, names: &[&'j str]) -> Vec<(usize, usize)> {
        let (numbers, mut order): (hashbrown::HashMap<_, _>, _) =
            (names.iter().copied().zip(0..).collect(), Vec::new());
        let number = |reader: &mut Self, name: &str, place: Place| {
            let found = numbers.get(name).copied();
            if found.is_none() {
                reader.unknown(place, "branch", name, names.iter().copied());
            }
            found.filter(|_| reader.pace(4))
        };
        for (name, awaited) in self.object(Some(after), "after").entries() {
            let later = number(self, name, awaited.key_place());
            for earlier in self.list(Some(awaited), name) {
                let earlier =
                    self.text(earlier, "a branch's name").and_then(|name| number(self, name, earlier.place));
                order.extend(earlier.zip(later));
            }
        }
        if let Some(cycle) = find_cycle(names.len(), &order) {
            self.error(after.place, cycle_message(&cycle, |branch| names[branch].to_owned()));
        }
        order
    }

    /// The `after` of a loop: a pointer, or else an expression.
    pub(super) fn awaited_rounds(&mut self, json: Json<'j>) -> (Expr, Place) {
        match json.text() {
            Some(text) if !text.starts_with('{') => {
                (Expr::Read(Box::new(self.pointer(json, Use::Read))), json.place)
            }
            _ => (self.expr(json), json.place),
        }
    }
}
