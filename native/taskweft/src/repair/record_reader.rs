//! Reads a record, which may have been made under another domain or changed by hand.

use super::history::{Effects, History, Named, PastStep};
use super::record::{ACCESSES, Source, Sources, source_of};
use super::remainder::{Open, Part, Remainder, Task};
use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::eval::{Access, Demand};
use crate::ids::{Id, MethodId, OpenId, PastId};
use crate::json::{Json, Node};
use crate::model::{Form, Timing, find_cycle};
use crate::schedule::Terms;
use crate::solution::{SETTLED, Solution, Work};
use crate::state::{Patch, Value};
use crate::time::Millis;
use hashbrown::{HashMap, HashSet};

pub(super) fn read<'d>(solution: &mut Solution<'d>, record: Json) -> Result<(History, Remainder<'d>)> {
    let mut reader = Reader { solution, record, sources: Sources::default(), steps: 0 };
    let now = reader.time(record, "now")?;
    let mut history = History { finished: reader.list(record, "finished")?.len(), now, ..History::default() };
    for (number, step) in reader.list(record, "finished")?.chain(reader.list(record, "running")?).enumerate()
    {
        let read = reader.step(step)?;
        if number >= history.finished && read.call.action(reader.solution.domain).is_none() {
            let (name, arity) = (reader.solution.world.state.text(read.call.name), read.call.args.len());
            let wanted = format!("the domain to have the running action `{name}`, with {arity} parameters");
            return Err(reader.fault(step, &wanted));
        }
        history.steps.push(read);
    }
    for news in reader.list(record, "observed")? {
        history
            .news
            .push((reader.number(reader.field(news, "after")?, history.finished + 1)?, reader.writes(news)?));
    }
    history.banned = reader.list(record, "banned")?.map(|call| reader.call(call)).collect::<Result<_>>()?;
    reader.steps = history.steps.len();
    let listed: Vec<_> = reader.list(record, "tasks")?.collect();
    let (mut tasks, mut sources) = (vec![Open::default(); listed.len()], HashMap::new());
    sources.insert(
        OpenId::new(listed.len().checked_sub(1).ok_or_else(|| reader.fault(record, "tasks"))?),
        Source::Problem,
    );
    for (number, json) in listed.into_iter().enumerate().rev() {
        let Some(&outer) = sources.get(&OpenId::new(number)) else { continue };
        tasks[number] = reader.open(json, number, outer)?;
        for part in &tasks[number].parts {
            if matches!(part, Part::Open(inner) if sources.insert(*inner, source_of(&tasks[number], outer)).is_some())
            {
                return Err(reader.fault(json, "each task to be a part of one other"));
            }
        }
    }
    // A task that is gone leaves the one above it with no way to keep.
    for number in 0..tasks.len() {
        let is_gone = |part: &Part| matches!(part, Part::Open(inner) if tasks[inner.index()].task.is_none());
        tasks[number].may_keep = tasks[number].may_keep && !tasks[number].parts.iter().any(is_gone);
    }
    Ok((history, Remainder { tasks: tasks.into(), in_hand: None }))
}

struct Reader<'a, 'j, 'd> {
    solution: &'a mut Solution<'d>,
    record: Json<'j>,
    sources: Sources<'d>,
    steps: usize,
}

impl<'j, 'd> Reader<'_, 'j, 'd> {
    fn fault(&self, json: Json, wanted: &str) -> Error {
        Error::argument(format!(
            "/history{}: expected {wanted}",
            crate::json::pointer(self.record.path_to(json.place))
        ))
    }

    fn field(&self, object: Json<'j>, key: &str) -> Result<Json<'j>> {
        object.get(key).ok_or_else(|| self.fault(object, &format!("\"{key}\"")))
    }

    /// A list that is empty may be left out.
    fn list(&self, object: Json<'j>, key: &str) -> Result<crate::json::Items<'j>> {
        let list = object.get(key).unwrap_or(Json::EMPTY_LIST);
        self.solution.world.state.meter.spend(16 * list.items().len())?;
        if list.is_list() { Ok(list.items()) } else { Err(self.fault(list, "an array")) }
    }

    fn number(&self, json: Json, bound: usize) -> Result<usize> {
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

    fn value(&mut self, json: Json) -> Result<Value> {
        match json.get("@float").and_then(|text| text.text()?.parse::<f64>().ok()) {
            Some(number) => Ok(number.into()),
            None => self.solution.world.state.import(json),
        }
    }

    fn call(&mut self, json: Json) -> Result<Named> {
        let name = json.items().next().and_then(Json::text).ok_or_else(|| self.fault(json, "a call"))?;
        let args = json.items().skip(1).map(|arg| self.value(arg)).collect::<Result<_>>()?;
        Ok(Named { name: self.solution.world.state.intern(name), args })
    }

    fn writes(&mut self, object: Json<'j>) -> Result<Patch> {
        let mut patch = Patch::new();
        for write in self.list(object, "writes")? {
            let cell = self.solution.world.state.cell_at(write.items().next().unwrap_or(Json::NULL));
            let value = match write.items().nth(1) {
                Some(json) if json.is_object() && json.size() == 1 => Value::BRANCH,
                Some(json) => self.value(json)?,
                None => Value::ABSENT,
            };
            patch.extend(cell.map(|cell| (cell, value)));
        }
        self.write_copies(&mut patch);
        Ok(patch)
    }

    /// An edited domain may keep a PDDL predicate in copies that the record does not know.
    fn write_copies(&mut self, patch: &mut Patch) {
        let (names, state) = (&self.solution.domain.names, &mut self.solution.world.state);
        let (mut known, mut missing) = (None, Patch::new());
        for &(cell, value) in patch.iter() {
            let copies = names
                .variables
                .get(state.origin(cell).variable as usize)
                .map(|variable| &variable.copies[..]);
            let Some([(first, order), others @ ..]) = copies else { continue };
            let path = state.path(cell);
            if path.len() != 1 + order.len() || !state.lineage(cell).any(|above| above == *first) {
                continue;
            }
            let known =
                known.get_or_insert_with(|| patch.iter().map(|write| write.0).collect::<HashSet<_>>());
            let copies = others.iter().map(|copy| state.fact_in(&path[1..], copy));
            missing.extend(copies.filter(|copy| !known.contains(copy)).map(|copy| (copy, value)));
        }
        patch.extend(missing);
    }

    fn demands(&mut self, object: Option<Json>, place: Place) -> Result<Vec<Demand>> {
        let demand = |(name, units): (&str, Json)| {
            let name = self.solution.world.state.intern(name);
            units
                .number()
                .and_then(|units| Demand::new(name, units, place))
                .ok_or_else(|| self.fault(units, "an amount"))
        };
        object.into_iter().flat_map(Json::entries).map(demand).collect()
    }

    fn step(&mut self, json: Json<'j>) -> Result<PastStep> {
        let (start, cost) =
            (self.time(json, "start")?, self.field(json, "cost")?.number().unwrap_or(0.0).max(0.0));
        let (writes, demands) = (self.writes(json)?, self.demands(json.get("uses"), Place::NOWHERE)?);
        let mut effects = Effects { cost, writes, demands, ..Effects::default() };
        for (key, access) in ACCESSES.into_iter().zip(Access::ALL) {
            effects.accesses.extend(
                self.list(json, key)?
                    .filter_map(|keys| Some((self.solution.world.state.cell_at(keys)?, access))),
            );
        }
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
    fn task(&mut self, json: Json<'j>, source: Source) -> Result<Option<Task<'d>>> {
        let domain = self.solution.domain;
        let Some((kind, first)) =
            json.entries().find(|(key, _)| ["action", "method", "form", "again", "round"].contains(key))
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
            return Ok(work.map(|work| Task { work, args: call.args }));
        }
        let args = self.list(json, "args")?.map(|arg| self.value(arg)).collect::<Result<Vec<_>>>()?;
        let form = first
            .number()
            .and_then(|number| self.sources.get(source, self.solution).forms.get(number as usize).copied());
        let (work, arity) = match (kind, form) {
            ("round", Some(Form::ForEach(for_each))) => (Work::Round(for_each), for_each.captures.len() + 2),
            ("form", Some(form @ Form::ForEach(for_each))) => (Work::Form(form), for_each.captures.len()),
            ("form" | "again", Some(form @ (Form::Goal(_) | Form::Achieve(_)))) => {
                let work = if kind == "form" { Work::Form(form) } else { Work::Again(form) };
                (work, form.bindings().iter().map(|binding| binding.keys.len() + 1).sum())
            }
            _ => return Ok(None),
        };
        Ok((arity == args.len()).then_some(Task { work, args }))
    }

    /// The alternative of that name or number, if it has the same subtasks, or else any other that has.
    fn alternative(&mut self, json: Json, method: MethodId) -> Option<u32> {
        let (shape, given) = (json.get("shape")?.text()?, json.get("alternative")?);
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
            open.may_keep = is_there
                && json.get("shape").and_then(Json::text)
                    == Some(&self.sources.get(outer, self.solution).shape);
        }
        let max_span = json
            .get("max_span")
            .map(|_| self.time(json, "max_span"))
            .transpose()?
            .map(|limit| (limit, span_place));
        open.terms = Terms { max_span, holds: self.demands(json.get("holds"), holds_place)? };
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
