//! The units in one order, each in one way, with what they cost and when they run.
//!
//! A unit has a *slot* for each of its parts. A change runs again only the slots that will read something else, and
//! times again only those that wait for it. Every change goes into a journal, so that it can be taken back.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::chains::{Chains, Key, Use};
use super::keys::{Keys, slot_of};
use super::outline::Unit;
use super::pending::Pending;
use super::pieces::{Pieces, Source, Way};
use super::trial::Trial;
use crate::error::Result;
use crate::model::Objective;
use crate::optimise::probe::{Ending, Touch};

use crate::solution::Solution;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Status {
    /// None for a part that the unit does not have in its present way.
    pub(super) piece: Option<usize>,
    /// None while it is out of the order.
    pub(super) key: Option<Key>,
    /// It can no longer run. Those after it still see what it did when it could.
    is_broken: bool,
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) lane_end: i64,
    /// With lateness.
    pub(super) cost: f64,
}

#[derive(Default)]
pub(super) struct Slot {
    pub(super) unit: usize,
    pub(super) part: usize,
    pub(super) status: Status,
    pub(super) way: Way,
    pub(super) trial: Trial,
}

#[derive(Clone, Copy)]
pub(super) struct Mark([usize; 4], f64);

/// What slots had before they changed.
#[derive(Default)]
struct Journal {
    statuses: Vec<(usize, Status)>,
    trials: Vec<(usize, Trial)>,
    ways: Vec<(usize, Way)>,
}

pub(super) struct Sequence<'d> {
    pub(super) units: Vec<Unit<'d>>,
    pub(super) slots: Vec<Slot>,
    pub(super) parts: Vec<SmallVec<usize, 2>>,
    pub(super) pieces: Pieces<'d>,
    pub(super) chains: Chains,
    pub(super) keys: Keys,
    pub(super) objective: Objective,
    /// The slots that are out of the order and should be in it, and those that are broken.
    pub(super) absent: BTreeSet<usize>,
    pub(super) broken: BTreeSet<usize>,
    cost: f64,
    ends: Vec<i64>,
    now: i64,
    pending: Pending,
    /// A change to a total runs nothing again until `check_totals`.
    pub(super) trusts_totals: bool,
    /// A change fails once delays have taken the score above this.
    pub(super) ceiling: f64,
    /// The starts and ends of the steps that were timed last.
    times: Vec<(i64, i64)>,
    journal: Journal,
}

impl<'d> Sequence<'d> {
    pub(super) fn new(
        units: Vec<Unit<'d>>,
        keys: Keys,
        mut pieces: Pieces<'d>,
        objective: Objective,
        now: i64,
    ) -> Self {
        let slot = |(number, unit): (usize, &Unit<'d>)| {
            let status =
                Status { piece: Some(pieces.number(&unit.agenda, unit.may_cut)), ..Status::default() };
            Slot { unit: number, status, ..Slot::default() }
        };
        Self {
            slots: units.iter().enumerate().map(slot).collect(),
            parts: (0..units.len()).map(|unit| SmallVec::from([unit])).collect(),
            absent: (0..units.len()).collect(),
            ends: vec![0; units.len()],
            chains: Chains::default(),
            broken: BTreeSet::new(),
            cost: 0.0,
            pending: Pending::default(),
            trusts_totals: false,
            ceiling: f64::INFINITY,
            times: Vec::new(),
            journal: Default::default(),
            units,
            pieces,
            keys,
            objective,
            now,
        }
    }

    pub(super) fn makespan(&self) -> i64 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// What the plan is worth.
    pub(super) fn value(&self) -> f64 {
        if self.objective == Objective::Cost { self.cost } else { self.makespan() as f64 }
    }

    /// What the search lowers.
    pub(super) fn score(&self) -> f64 {
        self.cost + if self.objective == Objective::Cost { 0.0 } else { self.makespan() as f64 }
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(
            [
                self.chains.mark(),
                self.journal.statuses.len(),
                self.journal.trials.len(),
                self.journal.ways.len(),
            ],
            self.cost,
        )
    }

    pub(super) fn undo(&mut self, Mark([chains, statuses, trials, ways], cost): Mark) {
        self.pending.clear();
        self.chains.undo(chains);
        while self.journal.statuses.len() > statuses
            && let Some((slot, status)) = self.journal.statuses.pop()
        {
            self.replace(slot, status);
        }
        self.journal.trials.drain(trials..).rev().for_each(|(slot, trial)| self.slots[slot].trial = trial);
        self.journal.ways.drain(ways..).rev().for_each(|(slot, way)| self.slots[slot].way = way);
        self.cost = cost;
    }

    /// Whether some slot has taken another way since the last commit.
    pub(super) fn has_new_ways(&self) -> bool {
        self.journal.ways.iter().any(|(slot, old)| self.slots[*slot].way.pins != old.pins)
    }

    pub(super) fn commit(&mut self) {
        self.chains.commit();
        self.pending.totals.clear();
        self.journal.statuses.clear();
        self.journal.trials.clear();
        self.journal.ways.clear();
    }

    #[inline]
    fn replace(&mut self, slot: usize, new: Status) -> Status {
        let (old, unit) = (std::mem::replace(&mut self.slots[slot].status, new), self.slots[slot].unit);
        let is_absent = |status: Status| status.piece.is_some() && status.key.is_none();
        for (set, was, is) in [
            (&mut self.absent, is_absent(old), is_absent(new)),
            (&mut self.broken, old.is_broken, new.is_broken),
        ] {
            _ = was != is && if is { set.insert(slot) } else { set.remove(&slot) };
        }
        self.cost += new.cost - old.cost;
        self.ends[unit] = self.parts[unit].iter().map(|part| self.slots[*part].status.end).max().unwrap_or(0);
        old
    }

    #[inline]
    fn set(&mut self, slot: usize, new: Status) {
        let old = self.replace(slot, new);
        self.journal.statuses.push((slot, old));
        if old.end == new.end {
            return;
        }
        let Slot { unit, part, .. } = self.slots[slot];
        for follower in self.units[unit].followers.iter().map(Some).chain([None]) {
            let parts = follower.map_or(&self.parts[unit][part + 1..], |follower| &self.parts[*follower]);
            if let Some(key) = parts.iter().find_map(|part| self.slots[*part].status.key) {
                self.pending.push(key, false);
            }
        }
    }

    pub(super) fn next_part(&self, slot: usize) -> Option<usize> {
        self.parts[self.slots[slot].unit].get(self.slots[slot].part + 1).copied()
    }

    /// When all that a slot waits for in the tasks has ended.
    #[inline]
    pub(super) fn ready_at(&mut self, slot: usize) -> i64 {
        let Slot { unit, part, .. } = self.slots[slot];
        let (Unit { after, release, .. }, earlier) = (&self.units[unit], &self.parts[unit][..part]);
        self.pieces.probe.work += after.len() as u64 / 8;
        let ends = after
            .iter()
            .map(|before| self.ends[*before])
            .chain(earlier.iter().map(|part| self.slots[*part].status.end));
        if self.pieces.probe.is_timed { ends.fold(self.now.max(*release), i64::max) } else { 0 }
    }

    /// The keys between which a slot may go.
    pub(super) fn window(&self, slot: usize) -> (Key, Key) {
        let Slot { unit, part, .. } = self.slots[slot];
        let (low, high) = self.keys.range(self.units[unit].section);
        let (earlier, later) = (&self.parts[unit][..part], &self.parts[unit][part + 1..]);
        (
            self.nearest(unit, earlier, false).fold(low, Key::max),
            self.nearest(unit, later, true).fold(high, Key::min),
        )
    }

    /// The keys of some parts, and of the nearest units of the same section before or after theirs.
    fn nearest(&self, unit: usize, parts: &[usize], is_after: bool) -> impl Iterator<Item = Key> {
        const FURTHEST: usize = 256;
        let keys_of = |parts: &[usize]| {
            SmallVec::<Key, 4>::from_iter(parts.iter().filter_map(|part| self.slots[*part].status.key))
        };
        let (mut keys, mut absent, mut next) = (keys_of(parts), SmallVec::<usize, 4>::from([unit]), 0);
        while let Some(through) = absent.get(next).filter(|_| next < FURTHEST).map(|unit| &self.units[*unit])
        {
            let others = if is_after { &through.followers } else { &through.after };
            for other in others.iter().filter(|other| self.units[**other].section == through.section) {
                let own = keys_of(&self.parts[*other]);
                absent.extend((own.is_empty() && !absent.contains(other)).then_some(*other));
                keys.extend(own);
            }
            next += 1;
        }
        keys.into_iter()
    }

    /// Puts an absent slot into the order. False if it cannot run there or, unless it `may_break` them, if others
    /// cannot any more; the caller must then undo it.
    pub(super) fn place(
        &mut self,
        solution: &mut Solution<'d>,
        slot: usize,
        (way, key): (Way, Key),
        may_break: bool,
    ) -> Result<bool> {
        self.journal.ways.push((slot, std::mem::replace(&mut self.slots[slot].way, way)));
        self.keys.note(self.units[self.slots[slot].unit].section, key);
        Ok(self.update(solution, slot, key, true)? && self.settle(solution, may_break)?)
    }

    /// Takes a slot out of the order. `settle` must follow.
    pub(super) fn remove(&mut self, slot: usize, piece: Option<usize>) {
        if let Some(key) = self.slots[slot].status.key {
            self.swap_trial(slot, key, Trial::default());
        }
        self.set(slot, Status { piece, ..Status::default() });
    }

    /// Brings all that a change bears on up to date. Unless it `may_break` slots, it stops at the first and says so.
    pub(super) fn settle(&mut self, solution: &mut Solution<'d>, may_break: bool) -> Result<bool> {
        while let Some((key, must_run)) = self.next_pending() {
            if !may_break && !must_run && self.pending.reruns == 0 && self.score() > self.ceiling {
                return Ok(false);
            }
            let (slot, status) = (slot_of(key), self.slots[slot_of(key)].status);
            if status.key == Some(key) && !self.update(solution, slot, key, must_run || status.is_broken)? {
                if !may_break {
                    return Ok(false);
                }
                self.set(slot, Status { is_broken: true, ..status });
            }
        }
        Ok(may_break || self.broken.is_empty())
    }

    #[inline]
    fn next_pending(&mut self) -> Option<(Key, bool)> {
        while !self.trusts_totals
            && let Some((chain, key)) = self.pending.totals.pop()
        {
            self.chains.all[chain].users_after(key).for_each(|later| self.pending.push(later, true));
        }
        self.pending.pop()
    }

    /// Stops trusting the totals, and says whether all slots can still run.
    pub(super) fn check_totals(&mut self, solution: &mut Solution<'d>) -> Result<bool> {
        self.trusts_totals = false;
        self.settle(solution, false)
    }

    /// What a slot would do at `key`, and when. It changes nothing.
    pub(super) fn try_out(
        &mut self,
        solution: &mut Solution<'d>,
        slot: usize,
        way: &Way,
        key: Key,
    ) -> Result<Option<(Trial, Status)>> {
        let Some(piece) = self.slots[slot].status.piece else { return Ok(None) };
        let ending = self.pieces.run(
            solution,
            &mut self.chains,
            (piece, way.script()),
            Source::At(key),
            &way.chains,
        )?;
        let trial = Trial::of_run(&self.pieces, self.objective);
        let status =
            (ending == Ending::Done).then(|| self.time(slot, key, Some((&trial, way.through)))).flatten();
        Ok(status.map(|status| (trial, status)))
    }

    #[inline]
    fn update(&mut self, solution: &mut Solution<'d>, slot: usize, key: Key, must_run: bool) -> Result<bool> {
        let status = if must_run {
            let way = std::mem::take(&mut self.slots[slot].way);
            let tried = self.try_out(solution, slot, &way, key);
            self.slots[slot].way = way;
            let Some((trial, status)) = tried? else { return Ok(false) };
            self.swap_trial(slot, key, trial);
            self.pass_on_rest(slot);
            status
        } else {
            let Some(status) = self.time(slot, key, None) else { return Ok(false) };
            status
        };
        for at in 0..self.slots[slot].trial.touches.len() {
            let (chain, Touch { writes, last, value, .. }) = self.slots[slot].trial.touches[at];
            let new =
                Use { key, end: self.times.get(last as usize).map_or(status.end, |times| times.1), value };
            self.chains.set(chain, key, writes, Some(new), |key, news| self.pending.hear(chain, key, news));
        }
        self.set(slot, status);
        Ok(true)
    }

    /// Takes the slot out of the chains that its new trial does not touch.
    #[inline]
    fn swap_trial(&mut self, slot: usize, key: Key, trial: Trial) {
        let old = std::mem::replace(&mut self.slots[slot].trial, trial);
        for &(chain, Touch { writes, .. }) in &old.touches {
            if !self.slots[slot]
                .trial
                .touches
                .iter()
                .any(|(own, touch)| (*own, touch.writes) == (chain, writes))
            {
                self.chains.set(chain, key, writes, None, |key, news| self.pending.hear(chain, key, news));
            }
        }
        self.journal.trials.push((slot, old));
    }

    /// Gives the next part what the last run has left.
    #[inline]
    fn pass_on_rest(&mut self, slot: usize) {
        let (rest, Slot { unit, part, .. }) = (self.pieces.rest(), &self.slots[slot]);
        let (unit, part) = (*unit, *part + 1);
        if rest.is_some() && self.parts[unit].len() == part && self.keys.has_room_for(self.slots.len()) {
            self.parts[unit].push(self.slots.len());
            self.slots.push(Slot { unit, part, ..Slot::default() });
        }
        match self.next_part(slot).map(|next| (next, self.slots[next].status)) {
            Some((_, status)) if status.piece == rest => {}
            Some((next, status)) if rest.is_some() => {
                self.set(next, Status { piece: rest, ..status });
                status.key.inspect(|key| self.pending.push(*key, true));
            }
            _ => (part..self.parts[unit].len()).for_each(|later| self.remove(self.parts[unit][later], None)),
        }
    }

    /// The status of a slot at `key`, with its own trial or another. None if it would be too late.
    #[inline]
    fn time(&mut self, slot: usize, key: Key, other: Option<(&Trial, u16)>) -> Option<Status> {
        let ready = self.ready_at(slot);
        let (trial, through) = other.unwrap_or((&self.slots[slot].trial, self.slots[slot].way.through));
        self.pieces.probe.work += 6 + 3 * trial.touches.len() as u64;
        let late_cost = trial.time(&self.chains, key, ready, &mut self.times)?;
        let end = self.times.last().map_or(ready, |times| times.1);
        Some(Status {
            piece: self.slots[slot].status.piece,
            key: Some(key),
            is_broken: false,
            start: self.times.first().map_or(ready, |times| times.0),
            end,
            lane_end: self.times.get(through as usize).map_or(end, |times| times.1),
            cost: trial.cost + if self.objective == Objective::Cost { late_cost } else { 0.0 },
        })
    }
}
