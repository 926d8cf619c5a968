//! What the search remembers, so that it neither loops nor does the same work twice.
//!
//! A *situation* is a state with a list of remaining tasks. Without costs and times, one that has been
//! seen is never worth seeing again. With them, a failure is remembered together with what it rested on.
//!
//! The pruning assumes:
//! - The fingerprint holds all that later steps can see. That includes the order of keys wherever a loop may
//!   meet it, and the number of steps where `math/random` or given steps depend on that.
//! - Costs are not negative, so to arrive at a higher cost never helps.
//! - To arrive later never helps. On the calendar that is false: a month from 31 January ends before a month
//!   from late on the 30th. So once a step has lasted months or years, the time is part of the situation.

use super::{END, Search, Work};
use crate::error::Result;
use crate::model::{Form, Objective};
use crate::state::{Fingerprint, FingerprintMap};

const FAILED: u32 = END - 1;

/// Counts of the failures that do not hold for every visit to a situation.
#[derive(Clone, Copy, Default, PartialEq)]
struct Strains {
    cost: u32,
    time: u32,
    loops: u32,
    /// Rises with every strain of cost or time, and whenever a situation that suffered one is left.
    epoch: u32,
}

/// A situation fails again at this cost and time, or above.
#[derive(Clone, Copy)]
struct Verdict {
    cost: f64,
    time: i64,
    /// It failed only by leading back into the branch, so it also fails for as long as the epoch lasts.
    looped_in: Option<u32>,
    is_open: bool,
}

struct Visit {
    key: Fingerprint,
    entry: u32,
    cost: f64,
    time: Option<i64>,
    strains: Strains,
}

/// A recursive task that has been started, with its arguments and state.
#[derive(Clone, Copy)]
struct Recursion {
    key: Fingerprint,
    node: u32,
    entry: u32,
    /// The record that had the key before, and the one that this is nested in, `depth` deep.
    replaced: u32,
    outer: u32,
    depth: u32,
}

#[derive(Default)]
pub(super) struct Memory {
    weighs: bool,
    seen: FingerprintMap<()>,
    verdicts: FingerprintMap<Verdict>,
    visits: Vec<Visit>,
    strains: Strains,
    recursions: Vec<Recursion>,
    latest: FingerprintMap<u32>,
    /// How often a task may meet itself in this round, and whether one has wanted more.
    pub(super) allowance: u32,
    pub(super) has_cut_recursion: bool,
    /// Until the first retreat, only a loop can come back to a situation.
    pub(super) has_retreated: bool,
    /// The search has got past the steps that it was given.
    pub(super) has_been_free: bool,
    /// A recursive task that has failed in a state is not tried there again, whatever follows it. This may miss plans.
    pub(super) is_hasty: bool,
    /// A step has been measured on the calendar, and whether this round began after that was known.
    pub(super) has_met_calendar: bool,
    pub(super) keeps_time: bool,
    /// A replay follows its trace wherever that leads.
    pub(super) is_off: bool,
}

impl Memory {
    pub(super) fn new(weighs: bool) -> Self {
        Self { weighs, ..Self::default() }
    }

    pub(super) fn clear(&mut self) {
        self.seen.clear();
        self.verdicts.clear();
        self.latest.clear();
        self.visits.clear();
        self.recursions.clear();
        (self.has_cut_recursion, self.has_retreated, self.is_off) = (false, false, false);
    }

    pub(super) fn strain_cost(&mut self) {
        self.strains.cost = self.strains.cost.wrapping_add(1);
        self.strains.epoch = self.strains.epoch.wrapping_add(1);
    }

    pub(super) fn strain_time(&mut self) {
        self.strains.time = self.strains.time.wrapping_add(1);
        self.strains.epoch = self.strains.epoch.wrapping_add(1);
    }

    pub(super) fn time_has_mattered(&self) -> bool {
        self.strains.time > 0
    }

    /// Leaves the situations after the log's `entry`; all that followed them has failed.
    #[inline]
    pub(super) fn rewind(&mut self, entry: u32) {
        while let Some(left) = self.recursions.pop_if(|last| last.entry > entry) {
            self.latest.insert(left.key, if self.is_hasty { FAILED } else { left.replaced });
        }
        while let Some(visit) = self.visits.pop_if(|last| last.entry > entry) {
            self.judge(visit);
        }
    }

    #[inline(never)]
    fn judge(&mut self, Visit { key, cost, time, strains: before, .. }: Visit) {
        let now = self.strains;
        let (looped, strained) = (now.loops != before.loops, now.epoch != before.epoch);
        let verdict = Verdict {
            cost: if looped || now.cost != before.cost { cost } else { f64::NEG_INFINITY },
            time: if looped || now.time != before.time { time.unwrap_or(i64::MAX) } else { i64::MIN },
            looped_in: (looped && !strained).then_some(now.epoch),
            is_open: false,
        };
        self.strains.epoch = now.epoch.wrapping_add(strained.into());
        self.verdicts.insert(key, verdict);
    }

    fn enter(&mut self, visit: Visit, is_timed: bool) -> bool {
        match self.verdicts.get(visit.key) {
            Some(known) if known.is_open || known.looped_in == Some(self.strains.epoch) => {
                self.strains.loops = self.strains.loops.wrapping_add(1);
            }
            Some(known) if visit.cost >= known.cost && visit.time.unwrap_or(i64::MIN) >= known.time => {
                if known.cost > f64::NEG_INFINITY {
                    self.strain_cost();
                }
                if known.time > i64::MIN && is_timed {
                    self.strain_time();
                }
            }
            _ => {
                self.verdicts
                    .insert(visit.key, Verdict { cost: 0.0, time: 0, looped_in: None, is_open: true });
                self.visits.push(visit);
                return true;
            }
        }
        false
    }
}

impl Search<'_> {
    /// Whether the compound task at the head is worth taking up.
    #[inline]
    pub(super) fn is_new(&mut self, work: Work) -> Result<bool> {
        let (may_repeat, recursive) = match work {
            Work::Method(method) => {
                let method = &self.domain.methods[method as usize];
                let branches = || {
                    method.alternatives.len() > 1
                        || method.alternatives.iter().any(|only| only.resumable_slots > 0)
                };
                (method.in_loop || (self.memory.has_retreated && branches()), method.recursive)
            }
            Work::Form(Form::ForEach(_)) | Work::Round(..) | Work::Detour(_) => (false, false),
            _ => (true, false),
        };
        if !may_repeat || self.memory.is_off { Ok(true) } else { self.remember(recursive) }
    }

    #[inline(never)]
    fn remember(&mut self, recursive: bool) -> Result<bool> {
        let tasks = self.agenda.list_print(self.head, &mut self.world)?;
        let mut state = self.world.state.fingerprint();
        if self.problem.traits.random || self.course.is_some() {
            state = state.with(self.stage().into(), self.avoided().count() as u64).join(self.skipped_print());
        }
        let (key, entry) = (state.join(tasks), self.log.len() as u32);
        let is_unseen = if self.memory.weighs {
            let (key, time) = self
                .timeline
                .as_ref()
                .map_or((key, Some(0)), |timeline| (key.join(timeline.print()), timeline.sole_time()));
            let key = match &self.timeline {
                Some(timeline) if self.memory.keeps_time => key.with(timeline.time() as u64, 0),
                _ => key,
            };
            let cost = if self.problem.minimize == Some(Objective::Cost) { self.cost() } else { 0.0 };
            self.memory.enter(
                Visit { key, entry, cost, time, strains: self.memory.strains },
                self.timeline.is_some(),
            )
        } else {
            self.memory.seen.insert(key, ()).is_none()
        };
        let is_new = is_unseen
            && (!recursive || self.may_recurse(state.join(self.agenda.call_print(self.head)), entry));
        if !is_new && self.witness.is_some() {
            self.blame_loop()?;
        }
        Ok(is_new)
    }

    fn may_recurse(&mut self, key: Fingerprint, entry: u32) -> bool {
        let (records, index) = (&self.memory.recursions, self.memory.recursions.len() as u32);
        let replaced = self.memory.latest.insert(key, index).unwrap_or(END);
        if replaced == FAILED {
            self.memory.latest.insert(key, FAILED);
            return false;
        }
        let mut outer = replaced;
        while let Some(closed) = records.get(outer as usize).filter(|record| !self.is_open(record.node)) {
            outer = closed.outer;
        }
        let depth = records.get(outer as usize).map_or(0, |outer| outer.depth + 1);
        self.memory.recursions.push(Recursion { key, node: self.head, entry, replaced, outer, depth });
        self.memory.has_cut_recursion |= depth > self.memory.allowance;
        depth <= self.memory.allowance
    }
}
