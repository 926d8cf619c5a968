//! What a caller gives with one call: tasks, state, steps, graphs. It is judged by the same reader as a document.

use std::borrow::Cow;

use super::reader::{Mode, Reader};
use super::relations::Gathered;
use crate::diagnostics::{Diagnostic, ENCODED_TWICE_HINT, Finding, Place};
use crate::error::{Cause, Error, Result};
use crate::json::{self, Json};
use crate::limits::Meter;
use crate::model::{Call, Callee, Domain, Names, Task, Traits};
use crate::rebac::{Formula, Graph};
use crate::state::{Cell, Layer, Patch, State};

/// Beyond the places of any document, so that a fault in a request is never shown in one.
const REQUEST: Place = Place(1 << 31);

pub struct Request<'j, 'd>(Reader<'j, 'd>);

impl<'j, 'd> Request<'j, 'd> {
    pub fn new(domain: &'d Domain, meter: Meter) -> Self {
        Self::over(&domain.initial, &domain.names, meter)
    }

    #[inline]
    pub(crate) fn over(base: &'d Layer, names: &'d Names, meter: Meter) -> Self {
        Self(Reader::new(State::over(base, meter), Cow::Borrowed(names), Mode::Request))
    }

    pub fn state(&mut self) -> &mut State<'d> {
        &mut self.0.state
    }

    pub(crate) fn finish(self) -> (State<'d>, Traits) {
        (self.0.state, self.0.traits)
    }

    /// Reads the argument `name`, and turns any faults in it into an error.
    fn read<T>(
        &mut self,
        name: &str,
        json: Json<'j>,
        read: impl FnOnce(&mut Reader<'j, 'd>, Json<'j>) -> T,
    ) -> Result<T> {
        let json = json.moved_to(REQUEST);
        let read = read(&mut self.0, json);
        self.0.check_relations();
        self.0.check_comparisons();
        self.0.halted()?;
        if !self.0.has_errors() {
            return Ok(read);
        }
        let located = |mut finding: Finding| {
            let path = [vec![name.to_owned()], json.path_to(finding.place)].concat();
            finding.message.insert_str(0, &super::sources::context(&path, &finding));
            Diagnostic { pointer: Some(json::pointer(path)), ..Diagnostic::new(finding) }
        };
        Err(Cause::Document(std::mem::take(&mut self.0.findings).into_iter().map(located).collect()).into())
    }

    pub(crate) fn tasks(&mut self, json: Json<'j>, name: &str) -> Result<Vec<Task>> {
        self.read(name, json, |reader, json| reader.top_level_tasks(json, "tasks"))
    }

    pub fn overlay(&mut self, name: &str, json: Json<'j>) -> Result<Patch> {
        self.read(name, json, Reader::overlay)
    }

    /// Sets what a pointer names or, with no value, clears it.
    pub fn assignment(&mut self, pointer: Json<'j>, value: Option<Json<'j>>) -> Result<Patch> {
        self.read("pointer", pointer, |reader, pointer| reader.assignment(pointer, value))
    }

    pub fn cell(&mut self, pointer: Json<'j>) -> Result<Cell> {
        Ok(self.read("pointer", pointer, Reader::literal_pointer)?.unwrap_or(Cell::ROOT))
    }

    /// A list of steps, or the whole answer of `plan`.
    pub fn steps(&mut self, json: Json<'j>) -> Result<Vec<Call>> {
        let (steps, fault) = self.first_steps(json)?;
        fault.map_or(Ok(steps), Err)
    }

    /// As `steps`, up to the first that is no call of an action, with the fault of that one.
    pub fn first_steps(&mut self, json: Json<'j>) -> Result<(Vec<Call>, Option<Error>)> {
        let mut steps = Vec::new();
        let read =
            self.read("plan", json.get("plan").unwrap_or(json), |reader, json| {
                if !json.is_list() {
                    let repaired = json
                        .get("new_plan")
                        .map(|_| "to repair again, give the finished steps followed by \"new_plan\"");
                    let hint = json.text().map(|_| ENCODED_TWICE_HINT).or(repaired).map(str::to_owned);
                    let message = format!(
                        "expected the plan to be an array of steps, or an object with \"plan\"; got {}",
                        json.kind()
                    );
                    reader.report(Finding::error(json.place, message).help(hint));
                }
                steps.extend(json.items().enumerate().map_while(|(index, step)| {
                    reader.step_call(index, step).filter(|_| !reader.has_errors())
                }));
            });
        match read {
            Err(fault)
                if matches!(fault.cause(), Cause::Document(_))
                    && json.get("plan").unwrap_or(json).is_list() =>
            {
                Ok((steps, Some(fault)))
            }
            read => read.map(|()| (steps, None)),
        }
    }

    pub(crate) fn formula(&mut self, json: Json<'j>) -> Result<Formula> {
        let mut terms = Vec::new();
        self.read("expression", json, |reader, json| reader.term(json, false, &mut terms))?;
        Ok(Formula::new(&terms))
    }

    /// A graph by itself, and the layer that holds its names.
    pub(crate) fn graph(json: Json<'j>, meter: Meter) -> Result<(Graph, Layer, Names)> {
        let mut request = Self(Reader::new(
            State::blank((8 + json.size() / 6).min(1 << 16), meter),
            Cow::default(),
            Mode::Request,
        ));
        let graph = request.read("graph", json, |reader, json| {
            let mut gathered = Gathered::default();
            reader.gather(json, &mut gathered);
            reader.graph(gathered)
        })?;
        Ok((graph, request.0.state.freeze(), request.0.names.into_owned()))
    }
}

impl<'j> Reader<'j, '_> {
    fn step_call(&mut self, index: usize, json: Json<'j>) -> Option<Call> {
        let mut items = json.items();
        let Some(name) = items.next().and_then(Json::text) else {
            self.error(
                json.place,
                format!("step {index} must be an array that starts with an action's name"),
            );
            return None;
        };
        match self.state.find(name).and_then(|name| self.names.callees.get(&name)) {
            Some(&(Callee::Action(action), arity)) if arity as usize == items.len() => {
                return self
                    .pace(2 + items.len())
                    .then(|| Call { action, args: items.map(|arg| self.argument(arg)).collect() });
            }
            Some(&(Callee::Action(_), arity)) => self.error(
                json.place,
                format!("step {index}: {name} expects {arity} arg(s), got {}", items.len()),
            ),
            Some(_) => self.error(
                json.place,
                format!("step {index}: `{name}` is a method, and a plan holds only actions"),
            ),
            None => self.unknown_symbol(json.place, &format!("action at step {index}:"), name, |names| {
                names.actions()
            }),
        }
        None
    }
}
