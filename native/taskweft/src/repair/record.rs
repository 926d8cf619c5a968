//! A history and a remainder as JSON. It holds names and no choice numbers, so it opens under an edited domain.
//!
//! A task that the domain no longer has, or whose alternative now has other subtasks, cannot keep its way. Nor can the
//! task above a part that is gone.

use hashbrown::HashMap;
use serde_json::{Value as Out, json};

use super::history::{Effects, History, Named, PastStep};
use super::remainder::{Open, Part, Remainder, Task};
use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::eval::{Access, Demand, stable_hash};
use crate::ids::{Id, MethodId, OpenId, PastId};
use crate::json::{Json, Node};
use crate::model::{self, Expr, Form, Timing, find_cycle};
use crate::schedule::Terms;
use crate::solution::{SETTLED, Solution, Work};
use crate::state::{Cell, Patch, Value};
use crate::time::Millis;

const ACCESSES: [&str; 3] = ["reads", "sets", "rekeys"];

/// The tasks of an alternative, or of the problem, among which a goal or a loop is known by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Problem,
    Alternative(MethodId, u32),
}

#[derive(Default)]
struct Sources<'d>(HashMap<Source, Listing<'d>>);

struct Listing<'d> {
    forms: Vec<&'d Form>,
    numbers: HashMap<usize, usize>,
    /// A hash of the names of the tasks, and of their literal arguments.
    shape: String,
}

/// The same for a loop and for one of its rounds.
fn address(work: Work) -> Option<usize> {
    match (work, work.form()) {
        (Work::Round(for_each), _) | (_, Some(Form::ForEach(for_each))) => {
            Some(std::ptr::from_ref(for_each).addr())
        }
        (_, form) => form.map(|form| std::ptr::from_ref(form).addr()),
    }
}

impl<'d> Sources<'d> {
    fn get(&mut self, source: Source, solution: &Solution<'d>) -> &Listing<'d> {
        self.0.entry(source).or_insert_with(|| {
            let (domain, state, mut forms, mut shape) =
                (solution.domain, &solution.world.state, Vec::new(), String::new());
            let (tasks, added) = match source {
                Source::Problem => (solution.problem.tasks(domain).unwrap_or_default(), solution.added),
                Source::Alternative(method, alternative) => {
                    (&domain.methods[method].alternatives[alternative as usize].subtasks[..], &[][..])
                }
            };
            let mut note = |task: &'d model::Task| {
                state.meter.charge(16);
                forms.extend(task.form());
                let (name, args) = match task {
                    model::Task::Action(action, args) => {
                        (state.text(domain.actions[*action].name), &args[..])
                    }
                    model::Task::Method(method, args) => {
                        (state.text(domain.methods[*method].name), &args[..])
                    }
                    model::Task::Form(form) => (Work::Form(form).kind().name(), &[][..]),
                    model::Task::Parallel(_) => ("parallel", &[][..]),
                };
                let literals = args.iter().map(|arg| {
                    if let Expr::Literal(value) = arg {
                        state.show(*value).to_string()
                    } else {
                        String::new()
                    }
                });
                shape += &format!("{name}({})", literals.collect::<Vec<_>>().join(","));
            };
            tasks.iter().chain(added).for_each(|task| task.visit(&mut note));
            let numbers = forms.iter().filter_map(|form| address(Work::Form(form))).zip(0..).collect();
            Listing { forms, numbers, shape: format!("{:016x}", stable_hash(&shape)) }
        })
    }
}

/// Where the parts of a task are written: in its alternative, or else where the task is.
fn source_of(open: &Open, outer: Source) -> Source {
    match open.task.as_ref().map(|task| task.work) {
        Some(Work::Method(method)) if open.may_keep => Source::Alternative(method, open.alternative),
        _ => outer,
    }
}

pub(super) fn write<'d>(
    solution: &Solution<'d>,
    history: &History,
    remainder: &Remainder<'d>,
) -> Result<Vec<u8>> {
    let mut writer = Writer { solution, sources: Sources::default() };
    let (mut tasks, mut sources) = (vec![Out::Null; remainder.tasks.len()], HashMap::new());
    sources.extend(remainder.root().map(|root| (root, Source::Problem)));
    for (id, open) in remainder.tasks.entries().rev() {
        let Some(&outer) = sources.get(&id) else { continue };
        solution.world.state.meter.spend(64 + 32 * open.parts.len())?;
        let inner = |part: &Part| {
            if let Part::Open(inner) = part { Some((*inner, source_of(open, outer))) } else { None }
        };
        sources.extend(open.parts.iter().filter_map(inner));
        tasks[id.index()] = writer.open(open, outer);
    }
    let mut finished = history.steps.iter().map(|step| writer.step(step)).collect::<Result<Vec<_>>>()?;
    let running = finished.split_off(history.finished);
    let observed = history
        .news
        .iter()
        .map(|(after, patch)| json!({ "after": after, "writes": writer.writes(patch) }))
        .collect();
    let banned = history.banned.iter().map(|call| writer.call(call)).collect();
    let lists = [
        ("finished", finished),
        ("running", running),
        ("observed", observed),
        ("banned", banned),
        ("tasks", tasks),
    ];
    let record: Out = lists
        .into_iter()
        .map(|(key, list)| (key, Out::Array(list)))
        .chain([("now", history.now.into())])
        .collect();
    Ok(record.to_string().into_bytes())
}

struct Writer<'a, 'd> {
    solution: &'a Solution<'d>,
    sources: Sources<'d>,
}

impl<'d> Writer<'_, 'd> {
    /// JSON has no infinity, so that is tagged.
    fn value(&self, value: Value) -> Out {
        let state = &self.solution.world.state;
        state.meter.charge(4 + state.weight(value) / 2);
        match value.number().filter(|number| !number.is_finite()) {
            Some(number) => json!({ "@float": number.to_string() }),
            None => json!(state.show(value)),
        }
    }

    fn call(&self, call: &Named) -> Out {
        [call.name.into()].iter().chain(&call.args).map(|value| self.value(*value)).collect()
    }

    fn keys(&self, cell: Cell) -> Out {
        self.solution.world.state.path(cell).into_iter().map(|key| self.value(key.into())).collect()
    }

    fn writes(&self, patch: &Patch) -> Out {
        let write = |&(cell, value): &(Cell, Value)| match value {
            Value::ABSENT => json!([self.keys(cell)]),
            Value::BRANCH => json!([self.keys(cell), {}]),
            _ => json!([self.keys(cell), self.value(value)]),
        };
        patch.iter().map(write).collect()
    }

    fn demands(&self, demands: &[Demand]) -> Out {
        demands.iter().map(|demand| (self.solution.world.state.text(demand.name), demand.units())).collect()
    }

    fn step(&self, PastStep { call, times, is_abandoned, effects, .. }: &PastStep) -> Result<Out> {
        self.solution.world.state.meter.spend(64)?;
        let mut step =
            json!({ "call": self.call(call), "start": times.0, "end": times.1, "cost": effects.cost });
        let touched = |access: Access| {
            effects.accesses.iter().filter(|own| own.1 == access).map(|own| self.keys(own.0)).collect()
        };
        let details = [
            ("writes", self.writes(&effects.writes)),
            ("uses", self.demands(&effects.demands)),
            ("abandoned", json!(is_abandoned)),
        ];
        put_unless_empty(
            &mut step,
            details.into_iter().chain(ACCESSES.into_iter().zip(Access::ALL.map(touched))),
        );
        Ok(step)
    }

    fn task(&mut self, Task { work, args }: &Task<'d>, source: Source) -> Out {
        let call = work.name(self.solution.domain).map(|name| self.call(&Named { name, args: args.clone() }));
        let kind = match work {
            Work::Action(_) => return json!({ "action": call }),
            Work::Method(method) => return json!({ "method": call, "number": method.index() }),
            Work::Round(_) => "round",
            Work::Form(_) => "form",
            _ => "again",
        };
        let number = address(*work)
            .and_then(|address| self.sources.get(source, self.solution).numbers.get(&address).copied());
        json!({ kind: number, "args": Out::from_iter(args.iter().map(|arg| self.value(*arg))) })
    }

    fn open(&mut self, open: &Open<'d>, outer: Source) -> Out {
        let source = source_of(open, outer);
        let part = |part: &Part<'d>| match part {
            Part::Todo(task) => self.task(task, source),
            Part::Open(inner) => json!({ "task": inner.index() }),
            Part::Past(step) => json!({ "step": step.index() }),
            Part::Fork { order, interleave } => json!({ "fork": order, "interleave": interleave }),
            Part::Branch(rank) => json!({ "branch": (*rank != SETTLED).then_some(rank) }),
            Part::Join => json!("join"),
        };
        let mut out = json!({ "parts": Out::from_iter(open.parts.iter().map(part)) });
        let name = match source {
            Source::Alternative(method, alternative) if source != outer => {
                self.solution.domain.methods[method].alternatives[alternative as usize].name
            }
            _ => None,
        };
        let details = [
            ("task", open.task.as_ref().map(|task| self.task(task, outer)).into()),
            ("alternative", name.map_or(open.alternative.into(), |name| self.value(name.into()))),
            ("shape", open.may_keep.then(|| self.sources.get(source, self.solution).shape.clone()).into()),
            ("max_span", open.terms.max_span.map(|(limit, _)| limit).into()),
            ("holds", self.demands(&open.terms.holds)),
            ("abandoned", open.abandoned.iter().map(|step| step.index()).collect()),
        ];
        put_unless_empty(&mut out, details);
        out
    }
}

fn put_unless_empty(object: &mut Out, entries: impl IntoIterator<Item = (&'static str, Out)>) {
    for (key, value) in entries
        .into_iter()
        .filter(|(_, value)| ![json!(null), json!(false), json!([]), json!({})].contains(value))
    {
        object[key] = value;
    }
}

pub(super) fn read<'d>(solution: &mut Solution<'d>, record: Json) -> Result<(History, Remainder<'d>)> {
    let mut reader = Reader { solution, record, sources: Sources::default(), steps: 0 };
    let now = reader.time(record, "now")?;
    let mut history = History { finished: reader.list(record, "finished")?.len(), now, ..History::default() };
    for (number, step) in reader.list(record, "finished")?.chain(reader.list(record, "running")?).enumerate()
    {
        let read = reader.step(step)?;
        if number >= history.finished && read.call.action(reader.solution.domain).is_none() {
            return Err(reader.fault(step, "a running step whose action the domain still has"));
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
    Ok((history, Remainder { tasks: tasks.into() }))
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
        Ok(patch)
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

fn has_sound_forks(parts: &[Part], deepest: usize) -> bool {
    let mut forks = Vec::new();
    let is_sound = |part| match (part, forks.last_mut()) {
        (&Part::Fork { ref order, .. }, outer)
            if outer.as_ref().is_none_or(|(_, branches)| *branches > 0) =>
        {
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
