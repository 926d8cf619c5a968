//! Reads a record, which may have been made under another domain or changed by hand.

use super::effects::{Effects, read_demands, read_writes};
use super::history::{History, Named, PastStep};
use super::record::{Source, Sources, source_of};
use super::remainder::{Live, Open, Part, Remainder, Task};
use crate::diagnostics::Place;
use crate::error::{Cause, Error, Result};
use crate::ids::{Id, MethodId, OpenId, PastId, Table};
use crate::json::{Json, Node};
use crate::model::{Form, Timing, find_cycle};
use crate::schedule::Terms;
use crate::solution::{SETTLED, Solution, Work};
use crate::state::Value;
use crate::time::Millis;

pub(super) fn read<'d>(solution: &mut Solution<'d>, record: Json) -> Result<(History, Remainder<'d>)> {
    let mut reader = Reader::new(solution, record);
    let history = reader.history()?;
    let remainder = reader.remainder(history.steps.len())?;
    Ok((history, remainder))
}

pub(super) struct Reader<'a, 'j, 'd> {
    solution: &'a mut Solution<'d>,
    record: Json<'j>,
    sources: Sources<'d>,
    steps: usize,
}

impl<'a, 'j, 'd> Reader<'a, 'j, 'd> {
    pub(super) fn new(solution: &'a mut Solution<'d>, record: Json<'j>) -> Self {
        Self { solution, record, sources: Sources::default(), steps: 0 }
    }

    pub(super) fn history(&mut self) -> Result<History> {
        let (record, domain) = (self.record, self.solution.domain);
        let mut history = History {
            finished: self.list(record, "finished")?.len(),
            now: self.time(record, "now")?,
            ..History::default()
        };
        for (number, step) in self.list(record, "finished")?.chain(self.list(record, "running")?).enumerate()
        {
            let read = self.step(step)?;
            if number >= history.finished && read.call.action(domain).is_none() {
                let (name, arity) = (self.solution.world.state.text(read.call.name), read.call.args.len());
                let wanted =
                    format!("the domain to have the running action `{name}`, with {arity} parameters");
                return Err(self.fault(step, &wanted));
            }
            history.steps.push(read);
        }
        for news in self.list(record, "observed")? {
            let after = self.number(self.field(news, "after")?, history.finished + 1)?;
            self.list(news, "writes")?;
            let writes = news.get("writes").unwrap_or(Json::EMPTY_LIST);
            history.news.push((after, read_writes(writes, &domain.names, &mut self.solution.world.state)?));
        }
        history.banned = self.calls("banned")?;
        Ok(history)
    }

    /// Its tasks may name this many steps.
    pub(super) fn remainder(&mut self, steps: usize) -> Result<Remainder<'d>> {
        self.steps = steps;
        let listed: Vec<_> = self.list(self.record, "tasks")?.collect();
        let (mut tasks, mut sources): (_, Table<OpenId, _>) =
            (vec![Open::default(); listed.len()], vec![None; listed.len()].into());
        *sources.items_mut().last_mut().ok_or_else(|| self.fault(self.record, "tasks"))? =
            Some(Source::Problem);
        for (number, json) in listed.into_iter().enumerate().rev() {
            let Some(outer) = sources[OpenId::new(number)] else { continue };
            tasks[number] = self.open(json, number, outer)?;
            for part in &tasks[number].parts {
                if matches!(part, Part::Open(inner) if sources[*inner].replace(source_of(&tasks[number], outer)).is_some())
                {
                    return Err(self.fault(json, "each task to be a part of one other"));
                }
            }
        }
        // A task that is gone leaves the one above it with no way to keep.
        for number in 0..tasks.len() {
            let is_gone =
                |part: &Part| matches!(part, Part::Open(inner) if tasks[inner.index()].task.is_none());
            tasks[number].may_keep = tasks[number].may_keep && !tasks[number].parts.iter().any(is_gone);
        }
        Ok(Remainder { tasks: tasks.into(), in_hand: None })
    }

    pub(super) fn calls(&mut self, key: &str) -> Result<Vec<Named>> {
        self.list(self.record, key)?.map(|call| self.call(call)).collect()
    }

    fn fault(&self, json: Json, wanted: &str) -> Error {
        self.place(json, Error::argument(format!("expected {wanted}")))
    }

    fn place(&self, json: Json, error: Error) -> Error {
        match error.cause() {
            Cause::Argument(_) => {
                error.within(&format!("/history{}", crate::json::pointer(self.record.path_to(json.place))))
            }
            _ => error,
        }
    }

    fn field(&self, object: Json<'j>, key: &str) -> Result<Json<'j>> {
        object.get(key).ok_or_else(|| self.fault(object, &format!("\"{key}\"")))
    }

    /// A list that is empty may be left out.
    pub(super) fn list(&self, object: Json<'j>, key: &str) -> Result<crate::json::Items<'j>> {
        let list = object.get(key).unwrap_or(Json::EMPTY_LIST);
        self.solution.world.state.meter.spend(16 * list.items().len())?;
        if list.is_list() { Ok(list.items()) } else { Err(self.fault(list, "an array")) }
    }

    pub(super) fn number(&self, json: Json, bound: usize) -> Result<usize> {
        let number = if let Node::Int(number) = json.node() { usize::try_from(*number).ok() } else { None };
        number
            .filter(|number| *number < bound)
            .ok_or_else(|| self.fault(json, &format!("a whole number below {bound}")))
    }

    fn time(&self, object: Json<'j>, key: &str) -> Result<i64> {
        let json = self.field(object, key)?;
        Millis::checked(key, json.number().unwrap_or(-1.0))
            .map(|time| time.0)
            .map_err(|_| self.fault(json, "milliseconds"))
    }

    fn values(&mut self, object: Json<'j>, key: &str) -> Result<Vec<Value>> {
        self.list(object, key)?.map(|value| self.solution.world.state.import_exact(value)).collect()
    }

    fn call(&mut self, json: Json) -> Result<Named> {
        let name = json.items().next().and_then(Json::text).ok_or_else(|| self.fault(json, "a call"))?;
        let state = &mut self.solution.world.state;
        let args = json.items().skip(1).map(|arg| state.import_exact(arg)).collect::<Result<_>>()?;
        Ok(Named { name: state.intern(name), args })
    }

    fn step(&mut self, json: Json<'j>) -> Result<PastStep> {
        let effects = Effects::read(json, &self.solution.domain.names, &mut self.solution.world.state);
        let (start, effects) = (self.time(json, "start")?, effects.map_err(|error| self.place(json, error))?);
        let (call, is_abandoned) = (self.call(self.field(json, "call")?)?, json.get("abandoned").is_some());
        Ok(PastStep {
            call,
            times: (start, self.time(json, "end")?.max(start)),
            is_abandoned,
            number: None,
            effects,
        })
    }

    /// None if the domain no longer has it.
    pub(super) fn task(&mut self, json: Json<'j>, source: Source) -> Result<Option<Task<'d>>> {
        let domain = self.solution.domain;
        let Some((kind, first)) = json
            .entries()
            .find(|(key, _)| ["action", "method", "form", "again", "round", "redo"].contains(key))
        else {
            return Err(self.fault(json, "a task"));
        };
        if first.is_list() {
            let call = self.call(first)?;
            let fits = |id: &MethodId| {
                domain.methods.get(*id).is_some_and(|method| {
                    method.name == call.name && method.arity as usize == call.args.len()
                })
            };
            // The number tells apart methods of one name: the hidden ones, and those of goals.
            let numbered =
                json.get("number").map(|number| self.number(number, 1 << 30)).transpose()?.map(MethodId::new);
            let method = || {
                numbered
                    .filter(fits)
                    .or_else(|| domain.methods.ids().find(|id| fits(id) && !domain.methods[*id].hidden))
            };
            let work = if kind == "action" {
                call.action(domain).map(Work::Action)
            } else {
                method().map(Work::Method)
            };
            return Ok(work.map(|work| Task { work, args: call.args.into() }));
        }
        let args = self.values(json, "args")?;
        let form = first
            .number()
            .and_then(|number| self.sources.get(source, self.solution).forms.get(number as usize).copied());
        let (work, arity) = match (kind, form) {
            ("redo", _) => (Work::Redo, 0),
            ("round", Some(Form::ForEach(for_each))) => (Work::Round(for_each), for_each.captures.len() + 2),
            ("form", Some(form @ Form::ForEach(for_each))) => (Work::Form(form), for_each.captures.len()),
            ("form" | "again", Some(form @ (Form::Goal(_) | Form::Achieve(_)))) => {
                let work = if kind == "form" { Work::Form(form) } else { Work::Again(form) };
                (
                    work,
                    form.bindings().iter().map(|binding| binding.keys.len() + 1).sum::<usize>()
                        + form.captures().len(),
                )
            }
            _ => return Ok(None),
        };
        Ok((arity == args.len()).then(|| Task { work, args: args.into() }))
    }

    /// The alternative of that name or number, if it has the same subtasks, or else any other that has.
    fn alternative(&mut self, json: Json, method: MethodId) -> Option<u32> {
        let (shape, given) = (shape_of(json)?, json.get("alternative")?);
        let alternatives = &self.solution.domain.methods[method].alternatives;
        let name = |number: usize| alternatives[number].name.map(|name| self.solution.world.state.text(name));
        let is_given = |number: &usize| {
            given.number() == Some(*number as f64)
                || (given.text().is_some() && given.text() == name(*number))
        };
        let mut numbers =
            (0..alternatives.len()).filter(is_given).chain(0..alternatives.len()).map(|number| number as u32);
        numbers.find(|number| {
            self.sources.get(Source::Alternative(method, *number), self.solution).shape == shape
        })
    }

    fn open(&mut self, json: Json<'j>, number: usize, outer: Source) -> Result<Open<'d>> {
        let mut open = Open {
            task: json.get("task").map(|task| self.task(task, outer)).transpose()?.flatten(),
            ..Open::default()
        };
        let (mut span_place, mut holds_place) = (Place::NOWHERE, Place::NOWHERE);
        if let Some(Work::Method(method)) = open.task.as_ref().map(|task| task.work) {
            if let Some(number) = self.alternative(json, method) {
                let alternative = &self.solution.domain.methods[method].alternatives[number as usize];
                alternative
                    .max_span
                    .as_deref()
                    .inspect(|(Timing::Fixed(_, place) | Timing::Computed(_, place))| span_place = *place);
                alternative.holds.first().inspect(|(_, place)| holds_place = *place);
                (open.alternative, open.may_keep) = (number, true);
            }
        } else {
            open.alternative = json.get("alternative").and_then(Json::number).unwrap_or(0.0) as u32;
            let is_there = open.task.is_some() || json.get("task").is_none();
            open.may_keep = is_there && shape_of(json) == Some(self.sources.get(outer, self.solution).shape);
        }
        let max_span = json
            .get("max_span")
            .map(|_| self.time(json, "max_span"))
            .transpose()?
            .map(|limit| (limit, span_place));
        let holds = read_demands(
            json.get("holds").unwrap_or(Json::NULL),
            holds_place,
            &mut self.solution.world.state,
        );
        open.terms = Terms { max_span, holds: holds.map_err(|error| self.place(json, error))? };
        let (frame, calls) = (self.values(json, "frame")?, self.values(json, "calls")?);
        let guard = json.get("guard").and_then(Json::number).map(|node| node as u32);
        let is_entered = json.get("entered").is_some();
        let failed = self
            .list(json, "failed")?
            .map(|way| self.solution.world.state.import_all(way))
            .collect::<Result<_>>()?;
        open.live = (!frame.is_empty() || !calls.is_empty() || guard.is_some() || is_entered)
            .then(|| Box::new(Live { frame, calls, guard, is_entered, failed }));
        open.abandoned = self
            .list(json, "abandoned")?
            .map(|step| self.number(step, self.steps).map(PastId::new))
            .collect::<Result<_>>()?;
        let source = source_of(&open, outer);
        for part in self.list(json, "parts")? {
            match self.part(part, number, source)? {
                Some(part) => open.parts.push(part),
                None => open.may_keep = false,
            }
        }
        if has_sound_forks(&open.parts, self.solution.world.state.meter.limits().depth) {
            Ok(open)
        } else {
            Err(self.fault(json, "forks that are whole and have no cycle"))
        }
    }

    fn part(&mut self, json: Json<'j>, tasks: usize, source: Source) -> Result<Option<Part<'d>>> {
        Ok(Some(match ["task", "step", "fork", "branch"].map(|key| json.get(key)) {
            [Some(task), ..] => Part::Open(OpenId::new(self.number(task, tasks)?)),
            [_, Some(step), ..] => Part::Past(PastId::new(self.number(step, self.steps)?)),
            [_, _, Some(_), _] => {
                let end =
                    |pair: Json, end: usize| self.number(pair.items().nth(end).unwrap_or(pair), 1 << 30);
                let order = self
                    .list(json, "fork")?
                    .map(|pair| Ok((end(pair, 0)?, end(pair, 1)?)))
                    .collect::<Result<_>>()?;
                Part::Fork {
                    order,
                    interleave: json.get("interleave").is_some_and(|flag| *flag.node() == Node::Bool(true)),
                }
            }
            [.., Some(rank)] => Part::Branch(rank.number().map_or(SETTLED, |rank| (rank as i64).max(0))),
            _ if json.text() == Some("join") => Part::Join,
            _ => return Ok(self.task(json, source)?.map(Part::Todo)),
        }))
    }
}

fn shape_of(task: Json) -> Option<u64> {
    u64::from_str_radix(task.get("shape")?.text()?, 16).ok()
}

fn has_sound_forks<'p>(parts: &'p [Part], deepest: usize) -> bool {
    let mut forks = Vec::new();
    let is_sound = |part: &'p Part| match (part, forks.last_mut()) {
        (Part::Fork { order, .. }, outer) if outer.as_ref().is_none_or(|(_, branches)| *branches > 0) => {
            forks.push((order, 0));
            forks.len() <= deepest
        }
        (Part::Branch(_), Some((_, branches))) => {
            *branches += 1;
            true
        }
        (Part::Join, Some(_)) => forks.pop().is_some_and(|(order, branches)| {
            order.iter().all(|(before, after)| *before.max(after) < branches)
                && find_cycle(branches, order).is_none()
        }),
        (Part::Fork { .. } | Part::Branch(_) | Part::Join, _) => false,
        (_, fork) => fork.is_none_or(|(_, branches)| *branches > 0),
    };
    parts.iter().all(is_sound) && forks.is_empty()
}
