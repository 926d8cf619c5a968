//! Writes a record.

use super::history::{History, Named, PastStep};
use super::record::{ACCESSES, Source, Sources, address, source_of};
use super::remainder::{Open, Part, Remainder, Task};
use crate::error::Result;
use crate::eval::{Access, Demand};
use crate::ids::Id;
use crate::solution::{SETTLED, Solution, Work};
use crate::state::{Cell, Patch, Value};
use hashbrown::HashMap;
use serde_json::{Value as Out, json};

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
