//! Templates such as `{a}_{b}`, and pointers (RFC 6901) whose keys may be templates.

use std::borrow::Cow;

use super::reader::{Mode, Reader};
use crate::diagnostics::{Finding, Place, did_you_mean};
use crate::json::Json;
use crate::model::{Expr, Key, Piece, Pointer, Slot, Template, Variable};
use crate::state::{Cell, Kind, Value};

/// What a pointer is for, which decides what is checked of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    /// Asks whether a key is set, so the key need not be one that is ever set.
    Probe,
    /// Goes through the keys, and their order can decide whether there is a plan.
    Order,
    Write,
}

fn nowhere(place: Place) -> Pointer {
    Pointer { start: Cell::ROOT, keys: Default::default(), default: Value::NULL, place }
}

#[inline]
fn has_braces(text: &str) -> bool {
    text.bytes().any(|byte| byte == b'{' || byte == b'}')
}

impl<'j> Reader<'j, '_> {
    #[inline]
    pub(super) fn template(&mut self, text: &str, place: Place) -> Expr {
        if !has_braces(text) {
            return Expr::Literal(self.state.intern(text).into());
        }
        if let Some(slot) = self.whole_slot(text) {
            return Expr::Slot(slot);
        }
        let template = self.pieces(text, place);
        match &template.pieces[..] {
            [Piece::Variable(pointer)] => Expr::Read(Box::new(pointer.clone())),
            [Piece::Literal(text)] => Expr::Literal((*text).into()),
            _ => Expr::Text(template),
        }
    }

    #[inline]
    pub(super) fn key(&mut self, text: &str, place: Place) -> Key {
        if !has_braces(text) {
            return Key::Name(self.state.intern(text));
        }
        self.whole_slot(text).map_or_else(|| Key::Text(self.pieces(text, place)), Key::Slot)
    }

    #[inline]
    fn whole_slot(&mut self, text: &str) -> Option<Slot> {
        self.slot(text.strip_prefix('{')?.strip_suffix('}')?)
    }

    #[inline]
    pub(super) fn slot(&mut self, name: &str) -> Option<Slot> {
        let slot = self.scope.iter().rev().find(|(known, _)| *known == name)?.1;
        self.used_slots.push(slot);
        Some(slot)
    }

    pub(super) fn pieces(&mut self, text: &str, place: Place) -> Box<Template> {
        let (mut pieces, mut literal, mut rest) = (Vec::new(), String::new(), text);
        while let Some((before, brace)) = rest.find(['{', '}']).map(|at| rest.split_at(at)) {
            literal += before;
            if brace.starts_with("{{") || brace.starts_with("}}") {
                literal += &brace[..1];
                rest = &brace[2..];
            } else if let Some((name, after)) =
                brace.strip_prefix('{').and_then(|inner| inner.split_once('}')).filter(|_| self.pace(2))
            {
                pieces.extend(
                    (!literal.is_empty())
                        .then(|| Piece::Literal(self.state.intern(&std::mem::take(&mut literal)))),
                );
                pieces.extend(self.slot(name).map(Piece::Slot).or_else(|| self.scalar(name, place)));
                rest = after;
            } else {
                let finding = Finding::error(place, format!("unmatched brace in \"{text}\""));
                self.report(finding.help("write {{ and }} for the braces themselves".to_owned()));
                break;
            }
        }
        literal += rest;
        pieces.extend((!literal.is_empty()).then(|| Piece::Literal(self.state.intern(&literal))));
        Box::new(Template { pieces, shape: self.state.intern(text), place })
    }

    fn scalar(&mut self, name: &str, place: Place) -> Option<Piece> {
        let cell = self.state.find(name).and_then(|name| self.state.child(Cell::ROOT, name));
        if cell.is_some_and(|cell| self.names.variable_of(cell, &self.state).declared) {
            return Some(Piece::Variable(self.variable_pointer(name, place, Use::Read)));
        }
        if self.is_listening() {
            let variables = self
                .names
                .variables
                .iter()
                .filter(|known| known.declared)
                .map(|known| self.state.text(known.name));
            let help = did_you_mean(name, self.scope.iter().map(|(known, _)| *known).chain(variables));
            let help = help.unwrap_or(
                "name it in \"params\" or \"bind\", or write {{ and }} for plain braces".to_owned(),
            );
            self.report(Finding::error(place, format!("undeclared variable {{{name}}}")).help(help));
        }
        None
    }

    #[inline]
    pub(super) fn variable_pointer(&mut self, name: &str, place: Place, usage: Use) -> Pointer {
        let name = self.state.intern(name);
        let index = self.variable_index(name, place);
        if self.mode != Mode::Request {
            let variable = &mut self.names.to_mut().variables[index];
            variable.written |= usage == Use::Write;
            variable.reads += u32::from(usage != Use::Write);
        } else {
            self.traits.read.push(index as u32);
        }
        if usage == Use::Order {
            self.traits.ordered.push(index as u32);
        }
        let Variable { cell, default, .. } = self.names.variables[index];
        Pointer { start: cell, keys: Default::default(), default, place }
    }

    /// The name of a pointer's variable, and its keys with their escapes undone.
    #[inline]
    pub(super) fn segments(
        &mut self,
        json: Json<'j>,
    ) -> Option<(Cow<'j, str>, impl Iterator<Item = Cow<'j, str>> + use<'j>)> {
        let text = self.text(json, "a pointer")?;
        self.split(text, json.place)
    }

    #[inline]
    fn split(
        &mut self,
        text: &'j str,
        place: Place,
    ) -> Option<(Cow<'j, str>, impl Iterator<Item = Cow<'j, str>> + use<'j>)> {
        let is_escaped = text.bytes().any(|byte| byte == b'~');
        let fault = if !text.starts_with('/') {
            "a pointer starts with \"/\" and a variable's name"
        } else if is_escaped && text.split('~').skip(1).any(|after| !after.starts_with(['0', '1'])) {
            "write ~0 for \"~\" and ~1 for \"/\""
        } else if text.len() > self.state.meter.limits().depth
            && text.matches('/').count() > self.state.meter.limits().depth
        {
            "it is nested too deep"
        } else {
            let unescape = move |key: &'j str| {
                if is_escaped { key.replace("~1", "/").replace("~0", "~").into() } else { key.into() }
            };
            // An array as the pattern makes this a plain loop, which is faster on text this short.
            let mut segments = text[1..].split(['/']).map(unescape);
            return Some((segments.next()?, segments));
        };
        self.error(place, format!("invalid pointer \"{text}\": {fault}"));
        None
    }

    #[inline]
    pub(super) fn pointer(&mut self, json: Json<'j>, usage: Use) -> Pointer {
        match self.text(json, "a pointer") {
            Some(text) => self.pointer_at(text, json.place, usage),
            None => nowhere(json.place),
        }
    }

    pub(super) fn pointer_at(&mut self, text: &'j str, place: Place, usage: Use) -> Pointer {
        let Some((variable, keys)) = self.split(text, place) else { return nowhere(place) };
        if has_braces(&variable) {
            self.error(place, format!("a pointer's variable cannot be a template: `{variable}`"));
            return nowhere(place);
        }
        let mut pointer = self.variable_pointer(&variable, place, usage);
        for key in keys {
            let key = self.key(&key, place);
            pointer.push(key, &mut self.state);
        }
        self.completed(pointer, usage)
    }

    /// For a pointer that has all its keys.
    #[inline]
    pub(super) fn completed(&mut self, mut pointer: Pointer, usage: Use) -> Pointer {
        if matches!(usage, Use::Read | Use::Order) {
            self.note_read(&pointer);
        }
        pointer.default = self.names.default_at(&pointer, &self.state);
        pointer
    }

    /// What a list that is written into starts as, while its key is unset.
    pub(super) fn first_list(&mut self, list: &Pointer) -> Value {
        let first =
            if list.default == Value::NULL { self.state.compound(Kind::List, &[]) } else { Ok(list.default) };
        self.attempt(first, list.place).unwrap_or(Value::NULL)
    }

    #[inline]
    pub(super) fn note_read(&mut self, pointer: &Pointer) {
        let has_late_name = pointer.keys.iter().any(|key| matches!(key, Key::Name(_)));
        if self.state.raw(pointer.start).is_absent() || has_late_name {
            self.doubtful_reads.push(pointer.clone());
        }
    }

    /// The cell of a pointer that a caller gives, in which braces are plain text.
    pub(super) fn literal_pointer(&mut self, json: Json<'j>) -> Option<Cell> {
        let (variable, keys) = self.segments(json)?;
        let start = self.variable_pointer(&variable, json.place, Use::Probe).start;
        Some(keys.fold(start, |cell, key| {
            let key = self.object_name(&key, json.place);
            let (child, state) = (self.state.cell(cell, key), &mut self.state);
            // A pointer is text, so a new key takes its type from the keys beside it.
            let has_integers =
                state.first_child(cell).is_some_and(|first| state.key_of(first).int().is_some());
            if has_integers && state.raw(child).is_absent() {
                state.mark_integer(child);
            }
            child
        }))
    }
}
