//! Tasks: calls, and the forms that loop or run side by side.

use super::lookalikes::is_plainly_node;
use super::reader::{Mode, Reader};
use super::templates::Use;
use super::{keys, text};
use crate::json::Json;
use crate::model::{Callee, Expr, ForEach, Form, Guard, Task};
use crate::state::Value;

/// At top level, arguments and keys are taken as they stand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    Top,
    Subtask,
}

pub(super) const OBJECT_TASKS: [&str; 6] = ["multigoal", "goal", "for_each", "achieve", "parallel", "defer"];

impl<'j> Reader<'j, '_> {
    pub(super) fn top_level_tasks(&mut self, json: Json<'j>, key: &'j str) -> Vec<Task> {
        self.open_frame(key, None);
        self.tasks(Some(json), key, Level::Top)
    }

    pub(super) fn subtasks(&mut self, json: Option<Json<'j>>, key: &str) -> Vec<Task> {
        self.tasks(json, key, Level::Subtask)
    }

    pub(super) fn tasks(&mut self, json: Option<Json<'j>>, key: &str, level: Level) -> Vec<Task> {
        let listed = self.list(json, key);
        let mut tasks = Vec::with_capacity(listed.len().min(1024));
        for task in listed {
            if !self.pace(4) {
                break;
            }
            tasks.extend(self.task(task, level));
        }
        tasks
    }

    #[inline(always)]
    pub(super) fn task(&mut self, json: Json<'j>, level: Level) -> Option<Task> {
        match json.text() {
            _ if json.is_list() => self.listed_call(json, level),
            Some(text) if text.contains('(') => self.written_call(json, level),
            _ => self.object_task(json, level),
        }
    }

    /// `"drive(van, to)"`
    #[inline(never)]
    fn written_call(&mut self, json: Json<'j>, level: Level) -> Option<Task> {
        let (name, mut args) = text::call(self, json)?;
        for arg in args.iter_mut().filter(|_| level == Level::Top) {
            match arg {
                Expr::Literal(value) if let Some(object) = value.symbol() => {
                    let object = self.state.text(object).to_owned();
                    *value = self.object_name(&object, json.place).into();
                }
                Expr::Literal(_) => {}
                _ => self
                    .error(json.place, "a top-level task's arguments must be literals, such as 'depot' or 3"),
            }
        }
        let (callee, arity) = self.callee(name, json)?;
        self.call(callee, args, arity, name, json)
    }

    #[inline]
    fn operand(&mut self, json: Json<'j>, level: Level) -> Expr {
        if level == Level::Top && json.is_object() && is_plainly_node(json) {
            self.error(
                json.place,
                "a top-level task's arguments are taken as they stand; only a subtask's can be nodes",
            );
        }
        if level == Level::Top { Expr::Literal(self.argument(json)) } else { self.expr(json) }
    }

    #[inline(never)]
    fn listed_call(&mut self, json: Json<'j>, level: Level) -> Option<Task> {
        let mut items = json.items();
        let Some((head, name)) = items.next().and_then(|head| Some((head, head.text()?))) else {
            self.error(json.place, "a call must start with the name of an action or a method");
            return None;
        };
        let args = items.map(|arg| self.operand(arg, level)).collect();
        let (callee, arity) = self.callee(name, head)?;
        self.call(callee, args, arity, name, json)
    }

    #[inline]
    pub(super) fn callee(&mut self, name: &str, json: Json) -> Option<(Callee, u32)> {
        let symbol = self.qualified(name);
        if self.mode == Mode::Lint {
            self.called.insert(symbol);
        }
        let found = self.names.callees.get(&symbol).copied();
        if found.is_none() && self.mode != Mode::Alone {
            self.unknown_symbol(json.place, "task", name, |names| names.callees.keys().copied().collect());
        }
        found
    }

    #[inline]
    pub(super) fn call(
        &mut self,
        callee: Callee,
        args: Vec<Expr>,
        arity: u32,
        name: &str,
        json: Json,
    ) -> Option<Task> {
        if args.len() != arity as usize {
            // At top level, this message has always named the list and not the item.
            let list = if self.scope.is_empty() && keys::PLANNING.contains(&self.owner.0) {
                format!("{}: ", self.owner.0)
            } else {
                String::new()
            };
            self.error(json.place, format!("{list}{name} expects {arity} arg(s), got {}", args.len()));
            return None;
        }
        Some(match callee {
            Callee::Action(action) => Task::Action(action, args),
            Callee::Method(method) => Task::Method(method, args),
        })
    }

    fn object_task(&mut self, json: Json<'j>, level: Level) -> Option<Task> {
        let kind = OBJECT_TASKS.into_iter().find(|kind| json.get(kind).is_some());
        let form = match kind {
            Some("parallel") => return self.parallel(json, level),
            Some("for_each") => self.capturing(json, |reader| reader.for_each(json)),
            Some("defer") => self.capturing(json, |reader| reader.defer(json, level)),
            _ => self.goal_task(json, kind, level),
        };
        form.map(Task::Form)
    }

    /// Reads a loop, and notes which names from outside it uses.
    #[inline(never)]
    fn capturing(
        &mut self,
        json: Json,
        read: impl FnOnce(&mut Self) -> Option<Box<Form>>,
    ) -> Option<Box<Form>> {
        let (first_use, text_nodes) = (self.used_slots.len(), self.text_nodes);
        let mut for_each = self.scoped(read)?;
        if let Form::ForEach(for_each) = &mut *for_each {
            (for_each.captures, for_each.key) = (self.captures(first_use), self.next_slot);
            for_each.weight = self.weight(json, text_nodes);
        }
        Some(for_each)
    }

    fn for_each(&mut self, json: Json<'j>) -> Option<Box<Form>> {
        let (mut for_each, subtasks) = self.loop_head(json)?;
        if let Form::ForEach(for_each) = &mut *for_each {
            for_each.subtasks = self.subtasks(subtasks, "subtasks");
        }
        Some(for_each)
    }

    fn defer(&mut self, json: Json<'j>, level: Level) -> Option<Box<Form>> {
        let [task] = self.fields(json, "a task", keys::DEFER)?;
        let guards = vec![Guard::Bind(self.declare("", 1, json.place), Expr::Literal(Value::NULL))];
        self.traits.defers = true;
        let subtasks = vec![self.task(task?, level)?];
        Some(Box::new(Form::ForEach(ForEach { is_deferred: true, guards, subtasks, ..ForEach::default() })))
    }

    #[inline(never)]
    fn loop_head(&mut self, json: Json<'j>) -> Option<(Box<Form>, Option<Json<'j>>)> {
        let [head, bind, check, subtasks, parallel, after, interleave] =
            self.fields(json, "a task", keys::FOR_EACH)?;
        let [name, range] = self.fields(head?, "for_each", keys::LOOP)?;
        let name = self.required(name, head?, "for_each", "name").and_then(|name| self.text(name, "name"))?;
        let range =
            self.required(range, head?, "for_each", "in").map(|range| self.pointer(range, Use::Order))?;
        if let Some(each) = bind.into_iter().flat_map(Json::items).find(|entry| entry.get("each").is_some()) {
            self.error(
                each.place,
                "for_each cannot choose with \"each\"; call a method that does, or nest another for_each",
            );
        }
        let opening = Guard::Each(self.declare(name, Guard::EACH_SLOTS, json.place), range);
        let parallel = self.flag(parallel, "parallel");
        self.traits.timed |= parallel;
        if let Some(stray) = after.or(interleave).filter(|_| !parallel) {
            self.error(stray.key_place(), "`after` and `interleave` need \"parallel\": true");
        }
        let for_each = ForEach {
            is_deferred: false,
            captures: Vec::new(),
            key: 0,
            guards: self.guards(vec![opening], bind, check),
            subtasks: Vec::new(),
            parallel,
            interleave: self.flag(interleave, "interleave"),
            after: after.map(|after| self.awaited_rounds(after)),
            weight: 0,
        };
        Some((Box::new(Form::ForEach(for_each)), subtasks))
    }
}
