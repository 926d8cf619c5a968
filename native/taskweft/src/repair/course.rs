//! A runner's plan, as it is kept between calls: a record whose tree holds the future too.
//!
//! A plan on paper is rebuilt from its trace, in the state that it was made for. A runner's state has moved on, so its
//! course is cut without being rebuilt.

use hashbrown::HashSet;
use serde::Serialize;

use super::builder::Builder;
use super::effects::Effects;
use super::history::{History, Named, PastStep};
use super::record::{Source, Sources};
use super::record_reader::Reader;
use super::record_writer::{self, StoredPart, Writer};
use super::remainder::{Part, Remainder, Task};
use super::repairer::Repairer;
use super::standing::{Left, Standing};
use super::tails;
use super::tokens::{Flattener, Token, are_begun};
use crate::error::Result;
use crate::ids::{Id, OpenId, PastId, StepId, Table};
use crate::json::Json;
use crate::model::{Call, Form};
use crate::replay::foreign;
use crate::solution::{Solution, Work};
use crate::state::Patch;

/// How many of the last finished tasks are kept, to be planned again if their effect is lost.
const REMEMBERED_TASKS: usize = 16;

pub(crate) struct Course<'d> {
    /// The steps that had finished when it was planned, and that its tasks count.
    history: History,
    /// Its steps are those of the history, and then the planned ones.
    tree: Remainder<'d>,
    planned: Vec<Named>,
    /// For each node of its precedence, those that it waits for.
    waits: Vec<Vec<u32>>,
    finished_tasks: Vec<Task<'d>>,
}

/// A planned step that has begun.
pub(crate) struct Begun {
    pub(crate) place: usize,
    pub(crate) times: (i64, i64),
    pub(crate) effects: Effects,
}

#[derive(Serialize)]
struct Future<'a> {
    planned: Vec<record_writer::Call<'a>>,
    waits: &'a [Vec<u32>],
    finished_tasks: Vec<StoredPart<'a>>,
}

impl<'d> Course<'d> {
    /// Of a live solution, which was planned from `standing`.
    pub(crate) fn of(
        solution: &Solution<'d>,
        repairer: Option<&Repairer<'d>>,
        standing: &Standing<'d>,
    ) -> Result<Self> {
        solution.admit_steps()?;
        solution.world.state.meter.spend(32 * solution.tasks.nodes.len())?;
        let (places, finished) = (solution.places(), solution.past.finished);
        let begun = |step: StepId| Some(PastId::new(finished + places[step]));
        let first = solution.log.first().map(|entry| entry.node).or(solution.head);
        let earlier = repairer.map(|repairer| &repairer.remainder);
        let mut tree = Remainder::nest(Flattener { solution, earlier, begun: &begun }.flatten([first, None]));
        let precedence = solution
            .timeline
            .as_ref()
            .map(|timeline| timeline.schedule().precedence(&places))
            .unwrap_or_default();
        for open in tree.tasks.items_mut() {
            if let Some(node) = open.entry.and_then(|entry| precedence.guards.get(&entry)) {
                open.live.get_or_insert_default().guard = Some(*node);
            }
        }
        let planned = (0..places.len())
            .map(|place| Named::of(&solution.call(solution.step_at(place)), solution.domain))
            .collect();
        let banned = repairer.map(|repairer| repairer.history.banned.clone()).unwrap_or_default();
        let history = History { banned, finished, is_live: true, ..History::default() };
        Ok(Self {
            history,
            tree,
            planned,
            waits: precedence.waits,
            finished_tasks: standing.finished_tasks.clone(),
        })
    }

    /// Takes into the history those of the finished steps that the tree needs, and numbers all steps anew. It must come
    /// before the course is written.
    pub(crate) fn take_history(&mut self, solution: &Solution, standing: &Standing) {
        let finished = &(*standing.history.steps)[..self.history.finished];
        if solution.may_postpone() {
            tails::shorten(&mut self.tree, finished.len());
        }
        let (mut numbers, is_counted) = (Vec::new(), self.counted(finished.len()));
        for (step, is_counted) in finished.iter().zip(is_counted) {
            numbers.push(self.history.steps.next_id());
            self.history.steps.items_mut().extend(is_counted.then(|| step.clone()));
        }
        self.history.finished = self.history.steps.len();
        for part in self.tree.tasks.items_mut().iter_mut().flat_map(|open| &mut open.parts) {
            if let Part::Past(step) = part {
                *step = numbers
                    .get(step.index())
                    .copied()
                    .unwrap_or_else(|| PastId::new(step.index() - finished.len() + self.history.finished));
            }
        }
    }

    /// For each of the first `count` steps, whether the tree has it.
    fn counted(&self, count: usize) -> Vec<bool> {
        let mut is_counted = vec![false; count];
        for part in self.tree.tasks.iter().flat_map(|open| &open.parts) {
            if let Part::Past(step) = part {
                is_counted.get_mut(step.index()).into_iter().for_each(|is_counted| *is_counted = true);
            }
        }
        is_counted
    }

    /// The places of those among its first `running` steps that no task wants any more.
    pub(crate) fn dropped(&self, running: usize) -> Vec<usize> {
        let is_counted = self.counted(self.history.finished + running);
        (0..running).filter(|place| !is_counted[self.history.finished + place]).collect()
    }

    /// The places of the steps that do finished work again.
    pub(crate) fn redone(&self) -> Vec<usize> {
        let redos = self.tree.tasks.entries().filter(|(_, open)| matches!(open.work(), Some(Work::Redo)));
        redos
            .flat_map(|(id, _)| self.tree.steps_of(id))
            .filter_map(|step| step.index().checked_sub(self.history.finished))
            .collect()
    }

    pub(crate) fn record(&self, solution: &Solution) -> Vec<u32> {
        let (mut record, mut pending) = (Vec::new(), Vec::from_iter(self.tree.root()));
        while let Some(open) = pending.pop().map(|id| &self.tree.tasks[id]) {
            record.extend(open.choice(solution.domain));
            pending.extend(
                open.parts
                    .iter()
                    .rev()
                    .filter_map(|part| if let Part::Open(inner) = part { Some(*inner) } else { None }),
            );
        }
        record
    }

    pub(crate) fn has_goals(&self) -> bool {
        self.tree
            .tasks
            .iter()
            .any(|open| matches!(open.work().and_then(Work::form), Some(Form::Goal(_) | Form::Achieve(_))))
    }

    pub(crate) fn write(&self, solution: &Solution<'d>) -> Result<Vec<u8>> {
        let (state, mut writer) = (&solution.world.state, Writer { solution, sources: Sources::default() });
        let planned =
            self.planned.iter().map(|named| record_writer::call(state, named)).collect::<Result<_>>()?;
        let finished_tasks = self
            .finished_tasks
            .iter()
            .map(|task| writer.task(task, Source::Problem))
            .collect::<Result<_>>()?;
        record_writer::write(
            solution,
            &self.history,
            &self.tree,
            Future { planned, waits: &self.waits, finished_tasks },
        )
    }

    pub(crate) fn read(solution: &mut Solution<'d>, record: Json) -> Result<Self> {
        let domain = solution.domain;
        let mut reader = Reader::new(solution, record);
        let (history, planned) = (History { is_live: true, ..reader.history()? }, reader.calls("planned")?);
        let (mut tree, nodes) =
            (reader.remainder(history.steps.len() + planned.len())?, reader.list(record, "waits")?);
        let count = nodes.len();
        let waits = nodes
            .map(|node| node.items().map(|earlier| Ok(reader.number(earlier, count)? as u32)).collect())
            .collect::<Result<_>>()?;
        let tasks =
            reader.list(record, "finished_tasks")?.map(|task| reader.task(task, Source::Problem).transpose());
        let finished_tasks = tasks.flatten().collect::<Result<_>>()?;
        let is_gone = |part: &Part| matches!(part, Part::Past(step) if step.index().checked_sub(history.steps.len()).is_some_and(|place| planned[place].action(domain).is_none()));
        tree.tasks.items_mut().iter_mut().for_each(|open| open.may_keep &= !open.parts.iter().any(is_gone));
        Ok(Self { history, tree, planned, waits, finished_tasks })
    }

    /// Cuts it after the steps that have begun, of which the first `finished` have ended. Those that have been
    /// `stopped` had begun, and failed or were aborted.
    pub(crate) fn cut(
        self,
        solution: &Solution<'d>,
        begun: Vec<Begun>,
        finished: usize,
        stopped: &[usize],
        news: &Patch,
    ) -> Result<Standing<'d>> {
        let (domain, earlier) = (solution.domain, self.history.steps.len());
        let Self { mut history, tree, planned, waits, mut finished_tasks } = self;
        let mut pasts: Vec<Option<PastId>> = vec![None; planned.len()];
        let read = read_guards(
            &waits,
            planned.len(),
            begun.iter().map(|step| step.place).chain(stopped.iter().copied()),
        );
        let stopped: HashSet<_> = stopped.iter().collect();
        for Begun { place, times, effects } in begun {
            let call = planned.get(place).ok_or_else(foreign)?.clone();
            pasts[place] = Some(history.steps.push(PastStep {
                call,
                times,
                is_abandoned: false,
                number: None,
                effects,
            }));
        }
        history.finished = earlier + finished;
        let place_of = |step: PastId| step.index().checked_sub(earlier);
        let token = |step: PastId| match place_of(step).map(|place| pasts[place].ok_or(&planned[place])) {
            None => Some(Token::Part(Part::Past(step))),
            Some(Ok(past)) => Some(Token::Part(Part::Past(past))),
            Some(Err(call)) => {
                let task = Task { work: Work::Action(call.action(domain)?), args: call.args[..].into() };
                Some(if place_of(step).is_some_and(|place| stopped.contains(&place)) {
                    Token::Stopped(task)
                } else {
                    Token::Todo(task, None)
                })
            }
        };
        let (root, mut tokens) =
            (&tree.tasks[tree.root().ok_or_else(foreign)?], Vec::with_capacity(4 * tree.tasks.len()));
        tree.tokens(&root.parts, token, &mut tokens);
        let are_begun = are_begun(&tokens, |open| {
            open.live
                .as_ref()
                .is_some_and(|live| live.is_entered || live.guard.is_some_and(|node| read.contains(&node)))
        });
        let mut built = Builder::new(solution, &mut history, Some(news)).build(tokens, &are_begun);
        built
            .remainder
            .tasks
            .items_mut()
            .last_mut()
            .into_iter()
            .for_each(|open| open.may_keep = root.may_keep);
        for task in built.finished.drain(built.finished.len().saturating_sub(REMEMBERED_TASKS)..) {
            finished_tasks.retain(|known| {
                known.work.fingerprint() != task.work.fingerprint() || known.args != task.args
            });
            finished_tasks.push(task);
        }
        finished_tasks.drain(..finished_tasks.len().saturating_sub(REMEMBERED_TASKS));
        let (left, parents) = steps_left(
            &tree,
            |step| place_of(step).filter(|place| pasts[*place].is_none()),
            |place| planned[place].call(domain),
        );
        Ok(Standing {
            history,
            remainder: built.remainder,
            finished_tasks,
            record: built.record,
            left,
            parents,
        })
    }
}

/// The steps that have not begun, in their order, and the parent of each task. `unbegun` gives the place of such a step.
fn steps_left(
    tree: &Remainder,
    unbegun: impl Fn(PastId) -> Option<usize>,
    call: impl Fn(usize) -> Option<Call>,
) -> (Vec<Left>, Table<OpenId, Option<OpenId>>) {
    let (mut left, mut parents): (_, Table<OpenId, _>) = (Vec::new(), vec![None; tree.tasks.len()].into());
    let mut is_redone: Table<OpenId, _> = vec![false; tree.tasks.len()].into();
    for (task, open) in tree.tasks.entries().rev() {
        is_redone[task] = parents[task].is_some_and(|parent| is_redone[parent])
            || (matches!(open.work(), Some(Work::Redo))
                && tree.steps_of(task).into_iter().all(|step| unbegun(step).is_some()));
        for part in &open.parts {
            match *part {
                Part::Open(inner) => parents[inner] = Some(task),
                Part::Past(step) => left.extend(unbegun(step).and_then(|place| {
                    Some((place, Left { call: call(place)?, task, is_redone: is_redone[task] }))
                })),
                _ => {}
            }
        }
    }
    left.sort_unstable_by_key(|(place, _)| *place);
    (left.into_iter().map(|(_, step)| step).collect(), parents)
}

/// The nodes that are no steps, and that one of these steps has had to wait for.
fn read_guards(waits: &[Vec<u32>], steps: usize, begun: impl Iterator<Item = usize>) -> HashSet<u32> {
    let (mut read, mut pending) = (HashSet::new(), Vec::from_iter(begun.take(waits.len())));
    while let Some(node) = pending.pop() {
        let earlier = waits.get(node).into_iter().flatten();
        pending.extend(
            earlier.filter(|node| **node as usize >= steps && read.insert(**node)).map(|node| *node as usize),
        );
    }
    read
}
