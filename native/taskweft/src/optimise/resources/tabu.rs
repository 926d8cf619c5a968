//! Tabu search for a short schedule on machines.
//!
//! Only a change to a critical path can shorten a schedule. So a move takes an activity to an end of its *block*, the
//! stretch of that path on one machine, or takes an end into the block, or takes an activity to another machine. Moves
//! are judged from heads and tails without being made, after Balas and Vazacopoulos. For a while, no move may undo one.

use std::ops::Range;

use super::machines::{Machines, machine_of};
use super::model::Schedule;
use crate::eval::Random;
use crate::schedule::Project;

#[derive(Clone)]
enum Move {
    /// Two neighbouring stretches of the path change places. One of them is a single activity, with those that keep
    /// the machine from it.
    Swap {
        first: Range<usize>,
        second: Range<usize>,
        moves_first: bool,
    },
    Reassign {
        number: usize,
        variant: usize,
        before: usize,
    },
}

/// The best of the moves that have been offered, with ties settled at random.
struct Selection {
    best: Option<Move>,
    merit: (bool, i64, i64),
    ties: usize,
}

#[derive(Default)]
pub(super) struct Tabu {
    graph: Machines,
    pub(super) best: Schedule,
    /// The moves since the best was found.
    pub(super) idle: u64,
    pub(super) work: u64,
    iteration: u32,
    /// By a hash of a pair: until when one activity may not come before another again, or go back to a variant.
    until: Vec<u32>,
    path: Vec<usize>,
    /// Where each group of activities that keep their machine starts on the path, within one block.
    groups: Vec<usize>,
    heads: Vec<i64>,
}

/// A move passes no more groups than this, and no more activities are offered another variant.
const FURTHEST: usize = 100;
const TABLE: usize = 1 << 16;

#[inline]
fn slot(a: usize, b: usize) -> usize {
    ((a as u64) << 32 | b as u32 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) as usize
        >> (usize::BITS - TABLE.ilog2())
}

impl Tabu {
    /// False if the schedule's order cannot be kept.
    pub(super) fn start(&mut self, project: &Project, schedule: &Schedule) -> bool {
        self.work += 16 * project.activities.len() as u64;
        self.until.resize(TABLE, 0);
        (self.idle, self.iteration) = (0, self.iteration.wrapping_add(1024));
        self.graph.load(project, schedule) && {
            self.graph.save(&mut self.best);
            true
        }
    }

    /// Makes one move. False if there is none.
    pub(super) fn step(&mut self, project: &Project, random: &mut Random) -> bool {
        self.find_path(project, random);
        let (mut selection, mut start) = (Selection { best: None, merit: (true, i64::MAX, 0), ties: 0 }, 0);
        for end in 1..=self.path.len() {
            if self.path.get(end).is_none_or(|next| self.graph.nodes[*next].before != self.path[end - 1]) {
                self.offer_swaps(project, std::mem::replace(&mut start, end)..end, &mut selection, random);
            }
        }
        for at in 0..self.path.len().min(FURTHEST) {
            let at = if self.path.len() > FURTHEST { random.below(self.path.len()) } else { at };
            self.offer_variants(project, self.path[at], &mut selection, random);
        }
        let Some(chosen) = selection.best else { return false };
        self.iteration = self.iteration.wrapping_add(1);
        self.make(project, chosen, random);
        self.graph.update(project);
        self.work += 16 + self.graph.none as u64 * 2 / 3;
        self.idle += 1;
        if (self.graph.makespan as f64) < self.best.score.value {
            self.graph.save(&mut self.best);
            self.idle = 0;
        }
        true
    }

    fn find_path(&mut self, project: &Project, random: &mut Random) {
        let (nodes, none) = (&self.graph.nodes, self.graph.none);
        let mut any =
            |ties: &mut dyn Iterator<Item = usize>| {
                ties.zip(1..).fold(None, |chosen, (tie, count)| {
                    if count == 1 || random.below(count) == 0 { Some(tie) } else { chosen }
                })
            };
        self.path.clear();
        let mut next = any(&mut (0..none)
            .filter(|number| nodes[*number].end == self.graph.makespan && nodes[*number].duration > 0));
        while let Some(number) = next.filter(|_| self.path.len() < none) {
            self.path.push(number);
            let earlier = project.predecessors.of(number).chain([nodes[number].before]);
            next =
                any(&mut earlier
                    .filter(|before| *before != none && nodes[*before].end == nodes[number].head()));
        }
        self.path.reverse();
    }

    #[inline]
    fn offer(
        &self,
        selection: &mut Selection,
        estimate: (i64, i64),
        is_tabu: impl Fn() -> bool,
        offered: Move,
        random: &mut Random,
    ) {
        if !selection.merit.0 && estimate.0 > selection.merit.1 {
            return;
        }
        // If every move is tabu, any will do.
        let merit = if estimate.0 as f64 >= self.best.score.value && is_tabu() {
            (true, 0, 0)
        } else {
            (false, estimate.0, estimate.1)
        };
        selection.ties =
            if merit < selection.merit { 1 } else { selection.ties + usize::from(merit == selection.merit) };
        if merit <= selection.merit && random.below(selection.ties) == 0 {
            (selection.best, selection.merit) = (Some(offered), merit);
        }
    }

    fn is_forbidden(&self, a: usize, b: usize) -> bool {
        (self.until[slot(a, b)].wrapping_sub(self.iteration) as i32) > 0
    }

    fn offer_swaps(
        &mut self,
        project: &Project,
        block: Range<usize>,
        selection: &mut Selection,
        random: &mut Random,
    ) {
        let starts_group = |at: &usize| {
            let activity = &project.activities[self.path[*at]];
            !activity.is_past && activity.previous != Some(self.graph.nodes[self.path[*at]].before)
        };
        self.groups.clear();
        self.groups.extend(block.clone().filter(starts_group));
        // A group that goes on past the block cannot move.
        let after = self.graph.nodes[self.path[block.end - 1]].after;
        if project.activities.get(after).is_none_or(|after| after.previous != Some(self.path[block.end - 1]))
        {
            self.groups.push(block.end);
        }
        let Some(last) = self.groups.len().checked_sub(2).filter(|last| *last > 0) else { return };
        // A block that starts the schedule gains nothing from another first activity, and likewise at the end.
        let opens = self.graph.nodes[self.path[block.start]].head() == 0;
        let closes = self.graph.nodes[self.path[block.end - 1]].tail() == 0;
        let fronts = (1..=last.min(FURTHEST)).filter(|_| !opens).map(|other| (0, other));
        for (from, to) in fronts.chain(
            (last.saturating_sub(FURTHEST).max(usize::from(!opens))..last)
                .filter(|_| !closes)
                .map(|other| (other, last)),
        ) {
            let [start, second, last, end] = [from, from + 1, to, to + 1].map(|group| self.groups[group]);
            self.offer_swap(project, (start..second, second..end), true, selection, random);
            self.offer_swap(project, (start..last, last..end), false, selection, random);
        }
    }

    #[inline]
    fn offer_swap(
        &mut self,
        project: &Project,
        (first, second): (Range<usize>, Range<usize>),
        moves_first: bool,
        selection: &mut Selection,
        random: &mut Random,
    ) {
        let (nodes, ahead, behind) =
            (&self.graph.nodes, &self.path[first.clone()], &self.path[second.clone()]);
        let (head, last) = (ahead[0], behind[behind.len() - 1]);
        // No other path may lead from the first stretch to the second.
        let is_safe = match moves_first {
            true => ahead.iter().flat_map(|one| project.successors.of(*one)).all(|after| {
                ahead.contains(&after) || (after != last && nodes[after].tail() < nodes[last].rest)
            }),
            false => behind.iter().flat_map(|one| project.predecessors.of(*one)).all(|before| {
                behind.contains(&before) || (before != head && nodes[before].head() < nodes[head].end)
            }),
        };
        if !is_safe || (!moves_first && first.len() == 1 && second.len() == 1) {
            return;
        }
        self.work += 2 + (first.len() + second.len()) as u64 / 3;
        self.heads.clear();
        let mut time = nodes[nodes[head].before].end;
        for node in behind.iter().chain(ahead).map(|number| &nodes[*number]) {
            self.heads.push(time.max(node.own_head));
            time = time.max(node.own_head) + node.duration;
        }
        let (mut rest, mut estimate) = (nodes[nodes[last].after].rest, 0);
        for (number, head) in behind.iter().chain(ahead).rev().zip(self.heads.iter().rev()) {
            rest = rest.max(nodes[*number].own_tail) + nodes[*number].duration;
            estimate = estimate.max(head + rest);
        }
        let is_tabu = || behind.iter().any(|a| ahead.iter().any(|b| self.is_forbidden(*a, *b)));
        self.offer(selection, (estimate, 0), is_tabu, Move::Swap { first, second, moves_first }, random);
    }

    fn offer_variants(
        &mut self,
        project: &Project,
        number: usize,
        selection: &mut Selection,
        random: &mut Random,
    ) {
        let (graph, activity) = (&self.graph, &project.activities[number]);
        if activity.variants.len() == 1 {
            return;
        }
        let (nodes, none, own) = (&graph.nodes, graph.none, &graph.nodes[number]);
        let (earlier, later) = (project.predecessors.of(number), project.successors.of(number));
        let head = earlier.clone().map(|before| nodes[before].end).max().unwrap_or(0);
        let tail = later.clone().map(|after| nodes[after].rest).max().unwrap_or(0);
        let follower = later.clone().find(|after| project.activities[*after].previous == Some(number));
        // Without it, its two neighbours meet.
        let vacated = nodes[own.before].end + nodes[own.after].rest;
        let may_lead = |from: usize, to: usize| {
            from == to || (nodes[from].end <= nodes[to].head() && nodes[to].rest <= nodes[from].tail())
        };
        for (variant, other) in
            activity.variants.iter().enumerate().filter(|(variant, _)| *variant != graph.variants[number])
        {
            let (machine, head, duration) =
                (machine_of(other), head.max(other.times.earliest), other.times.duration);
            if !selection.merit.0 && vacated.max(head + duration + tail) > selection.merit.1 {
                continue;
            }
            let on_machine = |neighbour: Option<usize>| {
                neighbour.filter(|one| machine.is_some() && graph.machines[*one] == machine)
            };
            let (leader, follower) = (on_machine(activity.previous), on_machine(follower));
            let stays = machine == graph.machines[number];
            let (mut before, mut after) = if stays {
                (own.before, own.after)
            } else {
                (none, machine.map_or(none, |machine| graph.firsts[machine]))
            };
            let mut best = (i64::MAX, none);
            loop {
                self.work += 1;
                let start = head.max(nodes[before].end);
                if start + duration + tail >= best.0 {
                    break;
                }
                let estimate = start + duration + tail.max(nodes[after].rest);
                let fits = || {
                    project
                        .activities
                        .get(after)
                        .is_none_or(|after| !after.is_past && after.previous != Some(before))
                        && leader.is_none_or(|leader| leader == before)
                        && follower.is_none_or(|follower| follower == after)
                        && (before == none || !later.clone().any(|next| may_lead(next, before)))
                        && (after == none || !earlier.clone().any(|last| may_lead(after, last)))
                };
                if estimate < best.0 && (stays || fits()) {
                    best = (estimate, before);
                }
                if stays || after == none {
                    break;
                }
                (before, after) = (after, nodes[after].after);
            }
            if best.0 < i64::MAX {
                let (estimate, offered) = (
                    (best.0.max(vacated), duration - own.duration),
                    Move::Reassign { number, variant, before: best.1 },
                );
                self.offer(selection, estimate, || self.is_forbidden(number, !variant), offered, random);
            }
        }
    }

    fn make(&mut self, project: &Project, chosen: Move, random: &mut Random) {
        let mut until = |least: f64| self.iteration.wrapping_add((least * (1.0 + random.fraction())) as u32);
        match chosen {
            Move::Swap { first, second, moves_first } => {
                let (ahead, behind, until) =
                    (&self.path[first], &self.path[second], until(4.0 + 0.1 * self.path.len() as f64));
                ahead.iter().for_each(|a| behind.iter().for_each(|b| self.until[slot(*a, *b)] = until));
                let (last, head) = (behind[behind.len() - 1], ahead[0]);
                if moves_first {
                    ahead
                        .iter()
                        .rev()
                        .for_each(|one| self.graph.relocate(project, *one, self.graph.variants[*one], last));
                } else {
                    behind.iter().for_each(|one| {
                        self.graph.relocate(
                            project,
                            *one,
                            self.graph.variants[*one],
                            self.graph.nodes[head].before,
                        )
                    });
                }
            }
            Move::Reassign { number, variant, before } => {
                self.until[slot(number, !self.graph.variants[number])] =
                    until(3.0 + 0.15 * self.path.len() as f64);
                self.graph.relocate(project, number, variant, before);
            }
        }
    }
}
