//! Converts a repaired plan with a trace of version 1 or 2 into a history and a remainder.
//!
//! Such a trace numbers the entries of a log that was kept over one flat list, in which a fork, the end of each branch
//! and the join were entries too. To take finished steps out of order, it *skipped* the rest of a branch, and linked
//! all that it had skipped up again at the next observation. This follows that log as far as the last finished step.
//! The choices after that are those of the remainder, in written order.

use hashbrown::HashMap;

use super::builder::{has_news_of, variables_in};
use super::cut;
use super::effects::Effects;
use super::history::{History, Named, PastStep};
use super::remainder::Remainder;
use crate::error::Result;
use crate::eval::Access;
use crate::ids::{EntryId, Id, NodeId, OpenId, PastId};
use crate::model::{Call, Form, Observation};
use crate::replay::{Trace, foreign, take_way};
use crate::search::{Machine, Plain, grounds_of, put_steps};
use crate::solution::{Leeway, Mode, Shown, Solution, Work};
use crate::state::{Cell, Value};

/// What such a trace leaves to the plan that holds it.
#[derive(Default)]
pub struct OldHistory {
    pub finished: Vec<Call>,
    /// Each with the number of steps that had finished by then.
    pub observations: Vec<(usize, Observation)>,
    pub banned: Vec<Call>,
}

/// A place in the flat list: a task, with the entries for resumed branches that stand before it.
#[derive(Clone, Copy, PartialEq)]
struct Link {
    resumptions: usize,
    node: Option<NodeId>,
}

impl From<Option<NodeId>> for Link {
    fn from(node: Option<NodeId>) -> Self {
        Self { resumptions: 0, node }
    }
}

struct Converter<'a, 'd> {
    machine: &'a mut Machine<'d>,
    old: &'a OldHistory,
    trace: &'a Trace,
    choices: &'a [u32],
    history: History,
    head: Link,
    /// The task of each entry of the old log.
    log: Vec<Option<NodeId>>,
    /// What follows each fork, end of a branch and join.
    links: HashMap<NodeId, Link>,
    /// The first and the last of each stretch that has been skipped, and the number of steps by then.
    skipped: Vec<(Link, NodeId, usize)>,
    /// What the guards of each task in a branch have read.
    grounds: HashMap<NodeId, Vec<(Cell, Access)>>,
}

pub(super) struct Converted<'d> {
    pub(super) history: History,
    pub(super) remainder: Remainder<'d>,
    /// The choices that are left.
    pub(super) choices: Vec<u32>,
    /// The tasks that had begun and that the plan's tree showed, each with its arguments.
    pub(super) shown: Vec<(Work<'d>, Vec<Value>, Shown)>,
}

pub(super) fn convert<'d>(
    machine: &mut Machine<'d>,
    trace: &Trace,
    old: &OldHistory,
) -> Result<Converted<'d>> {
    let timeline = machine.solution.timeline.take();
    let followed = follow(machine, trace, old, timeline.is_some());
    machine.solution.timeline = timeline;
    followed
}

fn follow<'d>(
    machine: &mut Machine<'d>,
    trace: &Trace,
    old: &OldHistory,
    is_timed: bool,
) -> Result<Converted<'d>> {
    machine.begin(&mut Plain, Mode::default())?;
    let (first, banned) = (
        machine.solution.head,
        old.banned.iter().map(|call| Named::of(call, machine.solution.domain)).collect(),
    );
    let history = History { banned, finished: old.finished.len(), ..History::default() };
    let (choices, links, grounds) = (&trace.choices[..], HashMap::new(), HashMap::new());
    let mut converter = Converter {
        machine,
        old,
        trace,
        choices,
        history,
        head: first.into(),
        log: Vec::new(),
        links,
        skipped: Vec::new(),
        grounds,
    };
    let (mut abandoned, mut detours) =
        (trace.old.abandoned.iter().peekable(), trace.old.detours.iter().peekable());
    converter.observe()?;
    while converter.machine.solution.steps.len() < old.finished.len() {
        converter.machine.solution.world.state.spend(16)?;
        let length = converter.log.len() as u32;
        if let Some([_, entry]) = abandoned.next_if(|[at, _]| *at == length) {
            converter.abandon(*entry)?;
        } else if let Some([_, is_skip]) = detours.next_if(|[at, _]| *at == length) {
            converter.head = if *is_skip == 0 { converter.head } else { converter.skip(converter.head)? };
            converter.log.push(None);
        } else {
            converter.go_on(is_timed)?;
        }
    }
    let shown = converter.shown(abandoned.clone().map(|[_, entry]| *entry))?;
    abandoned.try_for_each(|[_, entry]| converter.abandon(*entry))?;
    let Converter { machine, mut history, choices, mut grounds, .. } = converter;
    let mut remainder = cut::verbatim(&machine.solution, first, &mut history);
    // That release had later steps wait for the guards of tasks that had begun.
    for open in remainder.tasks.items_mut() {
        open.reads = open
            .entry
            .and_then(|entry| grounds.remove(&machine.solution.log[entry].node))
            .unwrap_or_default();
    }
    for (id, step) in machine.solution.steps.entries() {
        let reads =
            machine.solution.tasks.lineage(Some(step.node)).filter_map(|task| grounds.get(&task)).flatten();
        history.steps[PastId::new(id.index())].effects.accesses.extend(reads);
        machine.solution.world.state.meter.spend(grounds.len().min(1024))?;
    }

    Ok(Converted { history, remainder, choices: choices.to_vec(), shown })
}

impl<'d> Converter<'_, 'd> {
    fn work(&self, link: Link) -> Option<Work<'d>> {
        link.node.filter(|_| link.resumptions == 0).map(|node| self.machine.solution.tasks.nodes[node].work)
    }

    /// What follows a task and all its parts.
    fn after(&mut self, node: NodeId) -> Link {
        let tasks = &self.machine.solution.tasks;
        if let (Work::Fork(fork), false) = (tasks.nodes[node].work, self.links.contains_key(&node)) {
            let (fork, mut before) = (&tasks.frontier.forks[fork], node);
            for first in fork.branches().map(|branch| tasks.frontier.branches[branch].first) {
                self.links.insert(before, Some(first).into());
                before = tasks.list(Some(first)).last().unwrap_or(first);
            }
            self.links.insert(before, Some(fork.join).into());
        }
        self.links.get(&node).copied().unwrap_or(tasks.nodes[node].next.into())
    }

    fn go_on(&mut self, is_timed: bool) -> Result<()> {
        let (steps, work) = (self.machine.solution.steps.len(), self.work(self.head));
        // Rounds had no entry for their ends.
        if let (Some(Work::EndRound), Some(node)) = (work, self.head.node) {
            self.head = self.after(node);
            return Ok(());
        }
        let is_at_news = self.old.observations.iter().any(|(finished, _)| *finished == steps);
        self.log.push(self.head.node);
        match (work, self.head.node) {
            _ if is_at_news && self.skipped.first().is_some_and(|(.., before)| *before < steps) => {
                self.link_up()
            }
            (Some(Work::Fork(_) | Work::EndBranch | Work::Join), Some(node)) if !self.skipped.is_empty() => {
                let is_blocked = matches!(work, Some(Work::Join)) && self.has_skipped_in_fork();
                self.skipped.push((self.head, node, steps));
                let next = self.after(node);
                self.head = if is_blocked { self.skip(next)? } else { next };
            }
            (Some(Work::Fork(_) | Work::EndBranch | Work::Join | Work::BeginRound(_)), Some(node)) => {
                self.head = self.after(node)
            }
            (Some(work), Some(node)) => {
                self.take_up(node, work, is_timed)?;
                self.head = self.machine.solution.head.into();
            }
            _ => self.head.resumptions = self.head.resumptions.checked_sub(1).ok_or_else(foreign)?,
        }
        Ok(())
    }

    fn take_up(&mut self, node: NodeId, work: Work<'d>, is_timed: bool) -> Result<()> {
        let (solution, done) = (&mut self.machine.solution, self.history.steps.len());
        let has_choice =
            matches!((work, work.form()), (Work::Method(_), _) | (_, Some(Form::Goal(_) | Form::Achieve(_))));
        let way = if has_choice { *self.choices.split_off_first().ok_or_else(foreign)? } else { 0 };
        solution.head = Some(node);
        match (work, work.form()) {
            (Work::Action(_), _) => self.take_step(node),
            (_, Some(form @ Form::Achieve(_))) => {
                let calls = self.old.finished.get(done..done + way as usize / 2).ok_or_else(foreign)?;
                put_steps(solution, node, calls, (way % 2 == 1).then_some(Work::Again(form)))
            }
            _ if take_way(self.machine, &mut Plain, node, Default::default(), way)? => {
                if is_timed && is_in_branch(&self.machine.solution, node) {
                    self.grounds.insert(node, grounds_of(&mut self.machine.solution, node)?);
                }
                Ok(())
            }
            _ => Err(foreign()),
        }
    }

    fn take_step(&mut self, node: NodeId) -> Result<()> {
        self.machine.solution.world.measured.clear_times();
        if self.machine.move_on(&mut Plain, node)? != Some(true) {
            return Err(foreign());
        }
        let (solution, number) = (&self.machine.solution, self.history.steps.len());
        let call = solution.call(solution.step_at(number));
        let in_sequence = self.history.steps.last().map_or(0, |last| last.times.1).max(self.history.now);
        let start = self.trace.old.starts.get(number).copied().unwrap_or(in_sequence);
        let span = solution.world.measured.duration.unwrap_or(solution.domain.actions[call.action].duration);
        let (call, times) =
            (Named::of(&call, solution.domain), (start, start + solution.problem.clock.length(span, start)?));
        self.history.steps.push(PastStep {
            call,
            times,
            is_abandoned: false,
            number: Some(number as u32),
            effects: Effects::default(),
        });
        self.observe()
    }

    fn observe(&mut self) -> Result<()> {
        let solution = &mut self.machine.solution;
        for (finished, seen) in self
            .old
            .observations
            .iter()
            .filter(|(finished, _)| *finished == solution.steps.len())
            .collect::<Vec<_>>()
        {
            solution.world.state.patch(&seen.patch)?;
            solution.world.state.spend(solution.tasks.nodes.len())?;
            solution.world.observed_at.push(*finished as u32);
            self.history.news.push((*finished, seen.patch.clone()));
            self.history.now = self.history.now.max(seen.elapsed.0);
            let begun: hashbrown::HashSet<_> = self.log.iter().flatten().collect();
            let news = variables_in(solution, &seen.patch);
            for node in solution.tasks.nodes.ids().filter(|node| !begun.contains(node)) {
                if let Work::BeginRound(for_each) = solution.tasks.nodes[node].work
                    && has_news_of(solution, for_each, &news)
                {
                    let next = solution.tasks.nodes[end_of_round(solution, node)].next;
                    (solution.tasks.nodes[node].work, solution.tasks.nodes[node].next) =
                        (Work::Round(for_each), next);
                }
            }
        }
        Ok(())
    }

    /// That release showed every task above an entry that was still to come, even one that had ended or was given up.
    fn shown(&mut self, abandoned: impl Iterator<Item = u32>) -> Result<Vec<(Work<'d>, Vec<Value>, Shown)>> {
        let abandoned: Vec<_> = abandoned.filter_map(|entry| *self.log.get(entry as usize)?).collect();
        if !self.skipped.is_empty() {
            self.link_up();
        }
        let (mut link, mut tasks) = (self.head, std::collections::BTreeSet::new());
        while let Some(node) = link.node {
            let solution = &self.machine.solution;
            let above: Vec<_> = solution.tasks.lineage(solution.tasks.nodes[node].parent).collect();
            solution.world.state.meter.spend(above.len() * (1 + abandoned.len()))?;
            let has_entry = !matches!(solution.tasks.nodes[node].work, Work::EndRound)
                && !above.iter().any(|task| abandoned.contains(task));
            if link.resumptions > 0 || has_entry {
                tasks.extend(above.into_iter().filter_map(|task| solution.entry_of(task)));
            }
            link = self.after(node);
        }
        let (solution, is_shown) = (&self.machine.solution, |task: &NodeId| {
            self.machine.solution.tasks.nodes[*task].work.is_shown(self.machine.solution.domain)
        });
        let shown = |entry: EntryId| {
            let (node, alternative) = (solution.log[entry].node, solution.log[entry].alternative);
            let parent = solution
                .tasks
                .lineage(Some(node))
                .skip(1)
                .find(is_shown)
                .and_then(|parent| solution.entry_of(parent));
            is_shown(&node).then(|| {
                (
                    solution.tasks.nodes[node].work,
                    solution.tasks.args(node).to_vec(),
                    Shown { node, alternative, entry, parent },
                )
            })
        };
        Ok(tasks.into_iter().filter_map(shown).collect())
    }

    /// Skips from `first` to the end of its branch, and gives what follows.
    fn skip(&mut self, first: Link) -> Result<Link> {
        let (mut node, mut depth) = (first.node.ok_or_else(foreign)?, 0);
        loop {
            self.machine.solution.world.state.spend(4)?;
            match self.machine.solution.tasks.nodes[node].work {
                Work::Fork(_) => depth += 1,
                Work::Join => depth -= 1,
                Work::EndBranch if depth == 0 => break,
                _ => {}
            }
            node = self.after(node).node.ok_or_else(foreign)?;
        }
        self.skipped.push((first, node, self.machine.solution.steps.len()));
        Ok(self.after(node))
    }

    fn has_skipped_in_fork(&self) -> bool {
        let (is_marker, mut depth) =
            (|(first, last, _): &(Link, NodeId, usize)| *first == Some(*last).into(), 0);
        let found = self.skipped.iter().rev().find(|skipped| {
            depth += i32::from(matches!(self.work(skipped.0), Some(Work::Join)))
                - i32::from(matches!(self.work(skipped.0), Some(Work::Fork(_))));
            !is_marker(skipped) || depth < 0
        });
        !found.is_some_and(is_marker)
    }

    fn link_up(&mut self) {
        let resumed = |link: Link| Link { resumptions: link.resumptions + 1, ..link };
        self.head = resumed(self.head);
        while let Some((first, last, _)) = self.skipped.pop() {
            self.links.insert(last, std::mem::replace(&mut self.head, resumed(first)));
        }
    }

    /// Makes the task of an entry look as a repair leaves one that it gives up: its steps, and then the task again.
    fn abandon(&mut self, entry: u32) -> Result<()> {
        let (solution, task) = (
            &mut self.machine.solution,
            self.log.get(entry as usize).copied().flatten().ok_or_else(foreign)?,
        );
        let (work, last) = match solution.tasks.nodes[task].work {
            Work::BeginRound(for_each) => (Work::Round(for_each), end_of_round(solution, task)),
            Work::Method(_) | Work::Form(_) | Work::Again(_) | Work::Round(_) => {
                (solution.tasks.nodes[task].work, task)
            }
            _ => return Err(foreign()),
        };
        let first = solution.tasks.nodes.next_id();
        for step in solution.steps.ids() {
            let mut above = solution
                .tasks
                .lineage(Some(solution.steps[step].node))
                .inspect(|_| _ = solution.world.state.meter.charge(1));
            let is_own = above.any(|node| (task..=last).contains(&node));
            drop(above);
            is_own.then(|| solution.tasks.push(Work::Past(PastId::new(step.index())), [], Some(task)));
            solution.world.state.spend(1)?;
        }
        self.head = Some(solution.tasks.push_copy(work, task, Some(task))).into();
        (solution.tasks.nodes[task].work, solution.tasks.nodes[task].next) =
            (Work::Reopened(OpenId::new(0), Leeway::Repeat), solution.tasks.nodes[last].next);
        solution.descend(task, (0, 0), first);
        Ok(())
    }
}

fn end_of_round(solution: &Solution, begin: NodeId) -> NodeId {
    solution
        .tasks
        .list(Some(begin))
        .find(|node| matches!(solution.tasks.nodes[*node].work, Work::EndRound))
        .unwrap_or(begin)
}

fn is_in_branch(solution: &Solution, node: NodeId) -> bool {
    let list = solution.tasks.list(Some(node)).inspect(|_| _ = solution.world.state.meter.charge(1));
    list.last().is_some_and(|last| matches!(solution.tasks.nodes[last].work, Work::EndBranch))
}
