//! Writes a history and a remainder in the format that `record.rs` describes.

use serde::Serialize;

use super::effects::Demands;
use super::history::{History, Named};
use super::record::{Source, Sources, address, source_of};
use super::remainder::{Open, Part, Remainder, Task};
use crate::error::Result;
use crate::ids::{Id, Table};
use crate::solution::{SETTLED, Solution, Work};
use crate::state::{Cell, Exact, State, Value};

/// `more` has the further keys of a runner's record.
pub(super) fn write<'d>(
    solution: &Solution<'d>,
    history: &History,
    remainder: &Remainder<'d>,
    more: impl Serialize,
) -> Result<Vec<u8>> {
    let (state, mut writer) = (&solution.world.state, Writer { solution, sources: Sources::default() });
    let (mut tasks, mut sources): (_, Table<_, _>) =
        (Vec::new(), vec![Source::Problem; remainder.tasks.len()].into());
    for (id, open) in remainder.tasks.entries().rev() {
        state.meter.spend(64 + 32 * open.parts.len())?;
        let outer = sources[id];
        for part in &open.parts {
            if let Part::Open(inner) = part {
                sources[*inner] = source_of(open, outer);
            }
        }
        tasks.push(writer.open(open, outer)?);
    }
    tasks.reverse();
    let mut finished = Vec::new();
    for step in history.steps.iter() {
        state.meter.spend(64)?;
        let ((start, end), effects) = (step.times, step.effects.stored(state, history.is_live)?);
        finished.push(Step {
            call: call(state, &step.call)?,
            start,
            end,
            abandoned: step.is_abandoned,
            effects,
        });
    }
    let running = finished.split_off(history.finished);
    let observed = history.news.iter().map(|(after, patch)| {
        state.afford_patch(patch).map(|()| Seen { after: *after, writes: Exact(state, patch) })
    });
    let (observed, banned) = (
        observed.collect::<Result<_>>()?,
        history.banned.iter().map(|named| call(state, named)).collect::<Result<_>>()?,
    );
    crate::json::to_bytes(&Record { finished, running, observed, banned, tasks, now: history.now, more })
}

#[derive(Serialize)]
struct Record<'a, E, M> {
    finished: Vec<Step<'a, E>>,
    running: Vec<Step<'a, E>>,
    observed: Vec<Seen<'a>>,
    banned: Vec<Call<'a>>,
    tasks: Vec<StoredOpen<'a>>,
    now: i64,
    #[serde(flatten)]
    more: M,
}

#[derive(Serialize)]
struct Step<'a, E> {
    call: Call<'a>,
    start: i64,
    end: i64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    abandoned: bool,
    #[serde(flatten)]
    effects: E,
}

#[derive(Serialize)]
struct Seen<'a> {
    after: usize,
    writes: Exact<'a, &'a [(Cell, Value)]>,
}

pub(super) struct Call<'a>(&'a State<'a>, Value, &'a [Value]);

pub(super) fn call<'a>(state: &'a State, named: &'a Named) -> Result<Call<'a>> {
    state.afford_values(named.args.iter().copied()).map(|()| Call(state, named.name.into(), &named.args))
}

impl Serialize for Call<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_seq([&self.1].into_iter().chain(self.2).map(|value| Exact(self.0, *value)))
    }
}

type Values<'a> = Exact<'a, &'a [Value]>;

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum StoredPart<'a> {
    Action { action: Call<'a> },
    Method { method: Call<'a>, number: usize },
    Round { round: Option<usize>, args: Values<'a> },
    Form { form: Option<usize>, args: Values<'a> },
    Again { again: Option<usize>, args: Values<'a> },
    Redo { redo: bool },
    Open { task: usize },
    Past { step: usize },
    Fork { fork: &'a [(usize, usize)], interleave: bool },
    Branch { branch: Option<i64> },
    Join(&'static str),
}

#[derive(Serialize)]
struct StoredOpen<'a> {
    parts: Vec<StoredPart<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<StoredPart<'a>>,
    alternative: Exact<'a, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shape: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_span: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holds: Option<Demands<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    abandoned: Vec<usize>,
    #[serde(skip_serializing_if = "Exact::is_empty")]
    frame: Values<'a>,
    #[serde(skip_serializing_if = "Exact::is_empty")]
    calls: Values<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    guard: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    entered: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failed: Vec<Values<'a>>,
}

pub(super) struct Writer<'a, 'd> {
    pub(super) solution: &'a Solution<'d>,
    pub(super) sources: Sources<'d>,
}

impl<'a, 'd> Writer<'a, 'd> {
    pub(super) fn task(
        &mut self,
        Task { work, args }: &'a Task<'d>,
        source: Source,
    ) -> Result<StoredPart<'a>> {
        let (state, domain) = (&self.solution.world.state, self.solution.domain);
        state.afford_values(args.iter().copied())?;
        let number = address(*work)
            .and_then(|address| self.sources.get(source, self.solution).numbers.get(&address).copied());
        Ok(match *work {
            Work::Action(action) => {
                StoredPart::Action { action: Call(state, domain.actions[action].name.into(), args) }
            }
            Work::Method(method) => StoredPart::Method {
                method: Call(state, domain.methods[method].name.into(), args),
                number: method.index(),
            },
            Work::Round(_) => StoredPart::Round { round: number, args: Exact(state, args) },
            Work::Form(_) => StoredPart::Form { form: number, args: Exact(state, args) },
            Work::Redo => StoredPart::Redo { redo: true },
            _ => StoredPart::Again { again: number, args: Exact(state, args) },
        })
    }

    fn part(&mut self, part: &'a Part<'d>, source: Source) -> Result<StoredPart<'a>> {
        Ok(match part {
            Part::Todo(task) => self.task(task, source)?,
            Part::Open(inner) => StoredPart::Open { task: inner.index() },
            Part::Past(step) => StoredPart::Past { step: step.index() },
            Part::Fork { order, interleave } => StoredPart::Fork { fork: order, interleave: *interleave },
            Part::Branch(rank) => StoredPart::Branch { branch: (*rank != SETTLED).then_some(*rank) },
            Part::Join => StoredPart::Join("join"),
        })
    }

    fn open(&mut self, open: &'a Open<'d>, outer: Source) -> Result<StoredOpen<'a>> {
        let (state, source, live) =
            (&self.solution.world.state, source_of(open, outer), open.live.as_deref());
        let name = open.way(self.solution.domain).and_then(|way| way.name);
        let (frame, calls) = live.map_or((&[][..], &[][..]), |live| (&live.frame, &live.calls));
        state.afford_values(frame.iter().chain(calls).copied())?;
        Ok(StoredOpen {
            parts: open.parts.iter().map(|part| self.part(part, source)).collect::<Result<_>>()?,
            task: open.task.as_ref().map(|task| self.task(task, outer)).transpose()?,
            alternative: Exact(state, name.map_or(i64::from(open.alternative).into(), Value::from)),
            shape: open.may_keep.then(|| format!("{:016x}", self.sources.get(source, self.solution).shape)),
            max_span: open.terms.max_span.map(|(limit, _)| limit),
            holds: (!open.terms.holds.is_empty()).then(|| Demands(state, &open.terms.holds)),
            abandoned: open.abandoned.iter().map(|step| step.index()).collect(),
            frame: Exact(state, frame),
            calls: Exact(state, calls),
            guard: live.and_then(|live| live.guard),
            failed: live.iter().flat_map(|live| &live.failed).map(|way| Exact(state, &way[..])).collect(),
            entered: live.is_some_and(|live| live.is_entered),
        })
    }
}
