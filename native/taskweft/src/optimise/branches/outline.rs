//! Cuts the tasks of a plan into *units*, which local search may order and whose ways it may choose.
//!
//! A unit is a branch with no `parallel` in it, or one task outside all branches. What leads to the units, such as a
//! loop or a method with a `parallel`, keeps its way. Units may change places only within their *section*.

use crate::error::Result;
use crate::ids::{BranchId, EntryId, ForkId, Id, NodeId};
use crate::optimise::blueprint::{Blueprint, Move};
use crate::optimise::probe::{Agenda, Nature};
use crate::replay::KEPT;
use crate::search::{Control, Verdict};
use crate::solution::{Mode, Order, SETTLED, Solution, Work};
use crate::state::Fingerprint;

const DEEPEST: usize = 16;

#[derive(Default)]
pub(super) struct Unit<'d> {
    /// Empty where it only joins others.
    pub(super) agenda: Agenda<'d>,
    pub(super) section: usize,
    /// The units that it waits for, those that wait for it, and the end of the past steps that it waits for.
    pub(super) after: Vec<usize>,
    pub(super) followers: Vec<usize>,
    pub(super) release: i64,
    /// The steps of other units may come between its own.
    pub(super) may_cut: bool,
    /// The moves that lead to it, and the context of its first task.
    pub(super) prelude: Vec<Move>,
    pub(super) context: Fingerprint,
}

/// Each unit comes after those that it waits for, and the last waits for all.
pub(super) struct Outline<'d> {
    pub(super) units: Vec<Unit<'d>>,
    pub(super) sections: usize,
    pub(super) mode: Mode,
}

/// What the next unit of a branch waits for.
#[derive(Clone, Default)]
struct Tail {
    units: Vec<usize>,
    release: i64,
}

#[derive(Clone, Copy, Default)]
struct Setting {
    depth: usize,
    /// Within an `interleave`, and whether that is the innermost fork.
    mixes: bool,
    may_cut: bool,
}

struct Walk<'a, 'd> {
    solution: &'a Solution<'d>,
    nature: &'a Nature,
    blueprint: Blueprint,
    /// For each node: whether a past step is in it. For each branch: whether a fork is, and whether it is half done.
    has_past: Vec<bool>,
    has_fork: Vec<bool>,
    units: Vec<Unit<'d>>,
    section: usize,
}

impl<'d> Outline<'d> {
    /// None if the forks are nested too deeply.
    pub(super) fn of(solution: &Solution<'d>, nature: &Nature) -> Result<Option<Self>> {
        let tasks = &solution.tasks;
        solution.world.state.meter.spend(16 * solution.log.len())?;
        let (mut has_past, mut has_fork) =
            (vec![false; tasks.nodes.len()], vec![false; tasks.frontier.branches.len()]);
        for entry in solution.log.iter().filter(|entry| matches!(tasks.nodes[entry.node].work, Work::Past(_)))
        {
            _ = tasks
                .lineage(Some(entry.node))
                .any(|node| std::mem::replace(&mut has_past[node.index()], true));
        }
        tasks
            .frontier
            .forks
            .iter()
            .filter_map(|fork| fork.state.parent)
            .for_each(|branch| has_fork[branch.index()] = true);
        let mut walk = Walk {
            solution,
            nature,
            blueprint: Blueprint::of(solution),
            has_past,
            has_fork,
            units: Vec::new(),
            section: 0,
        };
        let Some(tail) =
            walk.list(solution.log.first().map(|entry| entry.node), Tail::default(), Setting::default())
        else {
            return Ok(None);
        };
        walk.section += 1;
        walk.add(tail, Unit::default());
        let order = if tasks.frontier.forks.is_empty() { Order::Written } else { Order::Free };
        Ok(Some(Self {
            units: walk.units,
            sections: walk.section + 1,
            mode: Mode { order, ..Mode::default() },
        }))
    }
}

impl<'d> Walk<'_, 'd> {
    fn add(&mut self, tail: Tail, unit: Unit<'d>) -> Tail {
        let number = self.units.len();
        tail.units.iter().for_each(|before| self.units[*before].followers.push(number));
        self.units.push(Unit { section: self.section, after: tail.units, release: tail.release, ..unit });
        Tail { units: vec![number], release: 0 }
    }

    fn move_of(&self, entry: EntryId) -> Option<Move> {
        self.blueprint.move_for(entry).map(|at| Move { start: None, ..self.blueprint.moves[at] })
    }

    /// Makes a unit of the tasks and moves that have been gathered, if there are any.
    fn flush(
        &mut self,
        tail: Tail,
        (pieces, prelude): (&mut Vec<NodeId>, &mut Vec<Move>),
        setting: Setting,
    ) -> Tail {
        if pieces.is_empty() && prelude.is_empty() {
            return tail;
        }
        let (tasks, first) = (
            &self.solution.tasks,
            pieces.first().and_then(|first| self.move_of(self.solution.entry_of(*first)?)),
        );
        let unit = Unit {
            context: first.map_or(Fingerprint::EMPTY, |first| first.context),
            agenda: Agenda::of(pieces.drain(..).map(|node| (tasks.nodes[node].work, tasks.args(node)))),
            prelude: std::mem::take(prelude),
            may_cut: setting.may_cut,
            ..Unit::default()
        };
        let tail = self.add(tail, unit);
        self.section += usize::from(setting.depth == 0);
        tail
    }

    fn list(&mut self, mut next: Option<NodeId>, mut tail: Tail, setting: Setting) -> Option<Tail> {
        let (solution, mut pieces, mut prelude) = (self.solution, Vec::new(), Vec::new());
        while let Some((node, id)) = next.and_then(|node| Some((node, solution.entry_of(node)?))) {
            let (work, entry) = (solution.tasks.nodes[node].work, solution.log[id]);
            if self.nature.is_piece(work, setting.depth > 0)
                && !self.has_past[node.index()]
                && entry.way != KEPT
            {
                pieces.push(node);
                if setting.depth == 0 {
                    tail = self.flush(tail, (&mut pieces, &mut prelude), setting);
                }
                next = solution.tasks.nodes[node].next;
                continue;
            }
            if setting.mixes && !pieces.is_empty() && !work.is_marker() {
                tail = self.flush(tail, (&mut pieces, &mut prelude), setting);
            }
            prelude.extend(self.move_of(id));
            next = entry.next;
            match (work, &solution.timeline) {
                (Work::EndBranch | Work::Conflict, _) => break,
                (Work::Past(past), Some(timeline)) => tail.release = tail.release.max(timeline.end_of(past)),
                (Work::Fork(fork), _) => {
                    tail = self.flush(tail, (&mut pieces, &mut prelude), setting);
                    (tail, next) = (self.fork(fork, tail, setting)?, solution.tasks.nodes[node].next);
                }
                _ => {}
            }
        }
        Some(self.flush(tail, (&mut pieces, &mut prelude), setting))
    }

    fn fork(&mut self, id: ForkId, start: Tail, outer: Setting) -> Option<Tail> {
        let (solution, frontier) = (self.solution, &self.solution.tasks.frontier);
        let fork = &frontier.forks[id];
        let setting = Setting {
            depth: outer.depth + 1,
            mixes: outer.mixes || fork.interleave,
            may_cut: fork.interleave,
        };
        let (mut branches, mut tails) =
            (Vec::from_iter(fork.branches()), vec![Tail::default(); fork.branches().len()]);
        // A half-done branch goes on before any other, and what it waited for has ended.
        let has_begun = |branch: BranchId, has_past: &[bool]| {
            frontier.branches[branch].written_rank == SETTLED
                || solution
                    .tasks
                    .list(Some(frontier.branches[branch].first))
                    .any(|node| has_past[node.index()])
        };
        branches.sort_by_cached_key(|branch| {
            (!has_begun(*branch, &self.has_past), frontier.branches[*branch].state.entered)
        });
        self.section += usize::from(!outer.mixes);
        for branch in branches.into_iter().filter(|_| setting.depth <= DEEPEST) {
            let is_apart =
                !setting.mixes && (self.has_fork[branch.index()] || has_begun(branch, &self.has_past));
            let awaited = frontier.predecessors(branch).map(|before| &tails[fork.number_of(before)]);
            let tail =
                if frontier.predecessors(branch).next().is_some() { joined(awaited) } else { start.clone() };
            self.section += usize::from(is_apart);
            tails[fork.number_of(branch)] =
                self.list(Some(frontier.branches[branch].first), tail, setting)?;
            self.section += usize::from(is_apart);
        }
        self.section += usize::from(!outer.mixes);
        let tail = self.add(joined(tails.iter().chain([&start])), Unit::default());
        self.section += usize::from(!outer.mixes);
        (setting.depth <= DEEPEST).then_some(tail)
    }
}

fn joined<'t>(tails: impl Iterator<Item = &'t Tail>) -> Tail {
    let mut all = Tail::default();
    for tail in tails {
        all.units.extend(&tail.units);
        all.release = all.release.max(tail.release);
    }
    all.units.sort_unstable();
    all.units.dedup();
    all
}

/// The control that passes over every piece of work, so that there is something to outline before there is a plan.
pub(crate) struct Skeleton<'a>(pub(crate) &'a Nature);

impl<'d> Control<'d> for Skeleton<'_> {
    fn review(&mut self, solution: &mut Solution<'d>) -> Result<Verdict> {
        let in_branch = solution.tasks.frontier.focus.branch.is_some();
        let piece = solution.head.filter(|head| self.0.is_piece(solution.tasks.nodes[*head].work, in_branch));
        Ok(piece.map_or(Verdict::Proceed, |head| {
            solution.pass(head);
            Verdict::Moved
        }))
    }
}
