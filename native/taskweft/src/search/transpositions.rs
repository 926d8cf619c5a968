//! The transposition table, which keeps the search from looping and from doing the same work twice.
//!
//! A *situation* is a state with the remaining tasks. Without costs and times, one that has been seen is never worth
//! seeing again. With them, a failure is remembered together with what it depended on.
//!
//! The pruning assumes:
//! - The fingerprint holds all that later steps can see. That includes the order of keys wherever a loop may
//!   meet it, the number of steps where `math/random` depends on that, and what the control depends on.
//! - Costs are not negative, so to arrive at a higher cost never helps.
//! - To arrive later never helps. On the calendar that is false: a month from 31 January ends before a month
//!   from late on the 30th. So once a step has lasted months or years, the time is part of the situation.
//! - One number says how late it is. Inside `parallel` or `max_span` none does, so a failure there that depended on
//!   time is not used again.

use super::control::{Control, Dependency};
use super::recursions::Recursions;
use crate::diagnostics::Place;
use crate::error::Result;
use crate::ids::{EntryId, NodeId};
use crate::model::Objective;
use crate::solution::{Order, Solution, Work};
use crate::state::{Fingerprint, FingerprintMap};

/// Counts of the failures that do not hold for every visit to a situation.
#[derive(Clone, Copy, Default, PartialEq)]
struct Dependencies {
    cost: u32,
    time: u32,
    loops: u32,
    /// Rises with every failure of cost or time, and whenever a situation that had one is left.
    epoch: u32,
}

/// A situation fails again at this cost and time, or above.
#[derive(Clone, Copy)]
struct Failure {
    cost: f64,
    time: i64,
    /// It failed only by leading back into the present path, so it also fails for as long as the epoch lasts.
    looped_in: Option<u32>,
    is_on_path: bool,
}

struct Visit {
    key: Fingerprint,
    entry: EntryId,
    cost: f64,
    time: Option<i64>,
    before: Dependencies,
}

#[derive(Default)]
pub(super) struct Transpositions {
    weighs: bool,
    enumerates: bool,
    seen: FingerprintMap<()>,
    failures: FingerprintMap<Failure>,
    visits: Vec<Visit>,
    dependencies: Dependencies,
    pub(super) recursions: Recursions,
    /// A control has cut a path short because of its cost or its time.
    pub(super) has_cut_by_bound: bool,
    /// Until the search first backtracks, only a loop can come back to a situation.
    pub(super) has_backtracked: bool,
    /// A step has been measured on the calendar, and whether this round began after that was known.
    pub(super) has_met_calendar: bool,
    keeps_time: bool,
}

impl Transpositions {
    #[inline]
    pub(super) fn begin_round(&mut self, solution: &Solution, enumerates: bool) {
        self.seen.clear();
        self.failures.clear();

        self.visits.clear();
        self.recursions.clear();
        (self.has_backtracked, self.keeps_time) = (false, self.has_met_calendar);
        (self.enumerates, self.dependencies, self.has_cut_by_bound) =
            (enumerates, Dependencies::default(), false);
        self.weighs = solution.problem.traits.timed || solution.problem.minimize.is_some() || enumerates;
    }

    /// Whether what this round has remembered may be wrong.
    #[inline]
    pub(super) fn must_start_again(&self) -> bool {
        self.has_met_calendar && !self.keeps_time
    }

    pub(super) fn depend_on(&mut self, dependency: Dependency) {
        let count = match dependency {
            Dependency::Situation => return,
            Dependency::CostAndTime => {
                self.depend_on(Dependency::Cost);
                &mut self.dependencies.time
            }
            Dependency::Cost => &mut self.dependencies.cost,
            Dependency::Time => &mut self.dependencies.time,
        };
        *count = count.wrapping_add(1);
        self.dependencies.epoch = self.dependencies.epoch.wrapping_add(1);
    }

    pub(super) fn time_has_mattered(&self) -> bool {
        self.dependencies.time > 0
    }

    /// Leaves the situations after `entry`; all that followed them has failed.
    #[inline]
    pub(super) fn rewind(&mut self, entry: EntryId, is_hasty: bool) {
        self.recursions.rewind(entry, is_hasty);
        while let Some(visit) = self.visits.pop_if(|last| last.entry > entry) {
            self.judge(visit);
        }
    }

    #[inline(never)]
    fn judge(&mut self, Visit { key, cost, time, before, .. }: Visit) {
        let now = self.dependencies;
        let (looped, depended) = (now.loops != before.loops, now.epoch != before.epoch);
        let failure = Failure {
            cost: if looped || now.cost != before.cost { cost } else { f64::NEG_INFINITY },
            time: if looped || now.time != before.time { time.unwrap_or(i64::MAX) } else { i64::MIN },
            looped_in: (looped && !depended).then_some(now.epoch),
            is_on_path: false,
        };
        self.dependencies.epoch = now.epoch.wrapping_add(depended.into());
        self.failures.insert(key, failure);
    }

    fn enter(&mut self, visit: Visit, is_timed: bool) -> bool {
        match self.failures.get(visit.key) {
            Some(known) if known.is_on_path || known.looped_in == Some(self.dependencies.epoch) => {
                self.dependencies.loops = self.dependencies.loops.wrapping_add(1);
            }
            Some(known) if visit.cost >= known.cost && visit.time.unwrap_or(i64::MIN) >= known.time => {
                if known.cost > f64::NEG_INFINITY {
                    self.depend_on(Dependency::Cost);
                }
                if known.time > i64::MIN && is_timed {
                    self.depend_on(Dependency::Time);
                }
            }
            _ => {
                self.failures
                    .insert(visit.key, Failure { cost: 0.0, time: 0, looped_in: None, is_on_path: true });
                self.visits.push(visit);
                return true;
            }
        }
        false
    }

    /// Whether a compound task is worth taking up, if a task may be nested in itself `nesting` deep.
    #[inline(always)]
    pub(super) fn admits<'d, C: Control<'d> + ?Sized>(
        &mut self,
        solution: &mut Solution<'d>,
        control: &C,
        (node, work): (NodeId, Work),
        nesting: u32,
    ) -> Result<bool> {
        let (may_repeat, recursive) = match work {
            Work::Method(method) => {
                let method = &solution.domain.methods[method];
                (method.in_loop || (self.has_backtracked && method.has_choice()), method.recursive)
            }
            Work::Turn(_) => (self.has_backtracked && solution.mode.order != Order::Written, false),
            Work::Form(crate::model::Form::ForEach(_)) | Work::Round(_) | Work::Conflict => (false, false),
            _ => (true, false),
        };
        if !may_repeat {
            return Ok(true);
        }
        let context = if control.is_plain() { None } else { Some(control.fingerprint(solution)) };
        self.remember(solution, node, context, recursive.then_some(nesting))
    }

    #[inline(never)]
    fn remember(
        &mut self,
        solution: &mut Solution,
        node: NodeId,
        context: Option<Fingerprint>,
        nesting: Option<u32>,
    ) -> Result<bool> {
        let mut tasks = solution.tasks.list_fingerprint(node, &solution.world.state.meter)?;
        let mut state = solution.world.state.fingerprint();
        if solution.problem.traits.random {
            state = state.with(solution.steps.len() as u64, 0);
        }
        state = context.map_or(state, |context| state.join(context));
        let (frontier, entry) = (&solution.tasks.frontier, solution.log.next_id());
        let in_parallel =
            frontier.focus.branch.is_some() || matches!(solution.tasks.nodes[node].work, Work::Turn(_));
        if in_parallel {
            let branch = frontier
                .focus
                .branch
                .map_or(Fingerprint::EMPTY, |branch| frontier.branches[branch].state.identity);
            tasks = tasks.join(branch).join(frontier.fingerprint).with(frontier.focus.phase as u64, 0);
        }
        let mut key = state.join(tasks);
        let is_unseen = if self.weighs {
            let mut time = Some(0);
            if let Some(timeline) = &solution.timeline {
                key = key
                    .join(timeline.fingerprint())
                    .with(if self.keeps_time { timeline.time() as u64 } else { 0 }, 0);
                time = (!in_parallel && timeline.is_plain()).then(|| timeline.time());
            }
            let cost =
                if solution.problem.minimize == Some(Objective::Cost) { solution.cost_so_far() } else { 0.0 };
            let visit = Visit {
                key,
                entry,
                cost,
                time: time.filter(|_| !self.enumerates),
                before: self.dependencies,
            };
            self.enter(visit, solution.timeline.is_some())
        } else {
            self.seen.insert(key, ()).is_none()
        };
        let is_new = is_unseen
            && nesting.is_none_or(|most| {
                self.recursions.admits(
                    solution,
                    node,
                    state.join(solution.tasks.call_fingerprint(node)),
                    most,
                )
            });
        if !is_new && solution.world.failed_guards.is_some() {
            let place = if let Work::Method(method) = solution.tasks.nodes[node].work {
                solution.domain.methods[method].place
            } else {
                Place::NOWHERE
            };
            solution.world.record_reason(place, |_, _| SEEN_BEFORE.to_owned());
        }
        Ok(is_new)
    }
}

/// Why the table refuses a task.
pub(crate) const SEEN_BEFORE: &str = "comes back to a state that has been tried, with the same tasks left";
