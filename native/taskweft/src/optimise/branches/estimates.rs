//! What it would cost to put a slot at each place in a lane, without running anything.
//!
//! What a way costs and takes after each value of its lane's cell is learnt once, by a probe. For a van, that is the
//! table of distances. Each lane also knows how late each of its slots may end. So most places are ruled out at once,
//! and the others come with an estimate. Tallies and other lanes are left out, so only a real trial can be believed.

use hashbrown::HashMap;

use super::chains::Key;
use super::keys::slot_of;
use super::pieces::{Source, Way};
use super::sequence::Sequence;
use super::trial::cost_of_run;
use crate::error::Result;
use crate::model::Objective;
use crate::optimise::probe::{Ending, Script, Shared};
use crate::schedule::{Due, Times};
use crate::solution::Solution;
use crate::state::Value;

/// Some steps in a row, as a function of when they are let start. The floats are short, to keep the table in the cache.
#[derive(Clone, Copy, Default)]
pub(super) struct Profile {
    /// The row and the value that it is for, each plus one.
    tag: (u32, u32),
    pub(super) cost: f32,
    duration: f32,
    earliest_end: f32,
    latest_start: f32,
    /// The value that it leaves in its lane.
    pub(super) output: u32,
}

impl Profile {
    /// Rounding errs on the hopeful side.
    fn of(cost: f64, steps: &[Times], through: u16) -> Self {
        let (mut duration, mut end, mut latest, mut lane) = (0, 0, i64::MAX, (0, 0));
        for (step, number) in steps.iter().zip(0..) {
            (duration, end) = (duration + step.duration, end.max(step.earliest) + step.duration);
            latest = if end > step.deadline { -1 } else { latest.min(step.deadline - duration) };
            lane = if number <= through { (duration, end) } else { lane };
        }
        let [duration, earliest_end, latest_start] =
            [lane.0 as f32 * 0.999_999, lane.1 as f32 * 0.999_999, latest as f32 * 1.000_001];
        Self { cost: cost as f32, duration, earliest_end, latest_start, ..Self::default() }
    }

    /// These steps and then those.
    pub(super) fn then(self, later: Self) -> Self {
        let is_in_time = self.earliest_end <= later.latest_start;
        Self {
            cost: self.cost + later.cost,
            duration: self.duration + later.duration,
            earliest_end: (self.earliest_end + later.duration).max(later.earliest_end),
            latest_start: if is_in_time {
                self.latest_start.min(later.latest_start - self.duration)
            } else {
                -1.0
            },
            ..later
        }
    }

    #[inline]
    fn end(&self, start: f32) -> Option<f32> {
        (start <= self.latest_start).then(|| (start + self.duration).max(self.earliest_end))
    }
}

/// What a profile is of: a slot as it stands, or a piece in some way.
#[derive(Clone, Copy)]
pub(super) enum Subject<'w> {
    Placed(usize),
    Absent(usize, &'w Way),
}

/// A place in a lane.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub(super) keys: (Key, Key),
    pub(super) value: u32,
    pub(super) ready: f32,
    next: Option<Next>,
}

#[derive(Clone, Copy)]
struct Next {
    row: Option<u32>,
    profile: Profile,
    due: Due,
    /// What it costs now, with lateness.
    cost: f32,
    /// For the sake of those after it in the lane: when it must end, and how long they take.
    latest_end: f32,
    tail: f32,
    /// When it ends now, and what each millisecond later would cost in the late slots that follow with no break.
    end: f32,
    slope: f32,
    start: f32,
}

#[derive(Default)]
pub(super) struct Estimates {
    /// A cache that is indexed by row and value, so that a row's entries lie together.
    table: Vec<Profile>,
    stride: usize,
    values: Vec<Value>,
    numbers: HashMap<Value, u32>,
    /// For each chain that is a lane: its gaps, and the version that they are of.
    lanes: Vec<(Option<u64>, Vec<Gap>)>,
}

impl Estimates {
    pub(super) fn number(&mut self, value: Value) -> u32 {
        *self.numbers.entry(value).or_insert_with(|| {
            self.values.push(value);
            self.values.len() as u32 - 1
        })
    }

    #[inline(always)]
    fn place(&self, row: u32, value: u32) -> usize {
        (row as usize).wrapping_mul(self.stride).wrapping_add(value as usize)
            & self.table.len().wrapping_sub(1)
    }

    /// The profile of a way that has `row`, after a value of its lane.
    #[inline(always)]
    pub(super) fn profile<'d>(
        &mut self,
        sequence: &mut Sequence<'d>,
        solution: &mut Solution<'d>,
        subject: Subject,
        row: u32,
        value: u32,
    ) -> Result<Profile> {
        match self.table.get(self.place(row, value)) {
            Some(known) if known.tag == (row + 1, value + 1) => Ok(*known),
            _ => self.learn(sequence, solution, subject, row, value),
        }
    }

    #[inline(never)]
    fn learn<'d>(
        &mut self,
        sequence: &mut Sequence<'d>,
        solution: &mut Solution<'d>,
        subject: Subject,
        row: u32,
        value: u32,
    ) -> Result<Profile> {
        if self.table.is_empty() {
            let (meter, count) = (&solution.world.state.meter, sequence.units.len());
            let most = (meter.limits().memory / 8 / size_of::<Profile>()).clamp(2, 1 << 21);
            let size = (2 * count).saturating_mul(count + 8).next_power_of_two().min(1 << most.ilog2());
            meter.afford(size * size_of::<Profile>())?;
            (self.table, self.stride) = (vec![Profile::default(); size], count + 8);
        }
        let Sequence { pieces, chains, slots, objective, .. } = sequence;
        pieces.probe.work += 32;
        let (piece, way) = match subject {
            Subject::Placed(slot) => (slots[slot].status.piece.unwrap_or(0), &slots[slot].way),
            Subject::Absent(piece, way) => (piece, way),
        };
        let (lane, script) =
            (way.lane.map(|lane| chains.all[lane].shared), Script { is_lenient: true, ..way.script() });
        let source = if let Some(Shared::Cell(cell)) = lane {
            Source::With(cell, self.values[value as usize])
        } else {
            Source::Initial
        };
        let (ending, run) =
            (pieces.run(solution, chains, (piece, script), source, &way.chains)?, &pieces.probe.run);
        let mut profile = Profile::of(cost_of_run(pieces, *objective), &run.steps, way.through);
        if ending != Ending::Done || run.doubted.iter().any(|cell| lane == Some(Shared::Cell(*cell))) {
            (profile.latest_start, profile.cost) = (-1.0, f32::INFINITY);
        }
        let output = run
            .touches
            .iter()
            .find(|touch| Some(touch.shared) == lane && matches!(touch.shared, Shared::Cell(_)));
        (profile.tag, profile.output) =
            ((row + 1, value + 1), output.map_or(value, |touch| self.number(touch.value)));
        let at = self.place(row, value);
        self.table[at] = profile;
        Ok(profile)
    }

    /// The gaps of a lane, to be given back with `put_back`.
    #[inline]
    pub(super) fn take_gaps(&mut self, sequence: &mut Sequence, lane: usize) -> Vec<Gap> {
        self.lanes.resize(sequence.chains.all.len().max(self.lanes.len()), (None, Vec::new()));
        let ((version, mut gaps), chain) =
            (std::mem::take(&mut self.lanes[lane]), &sequence.chains.all[lane]);
        if version == Some(chain.version) {
            return gaps;
        }
        gaps.clear();
        sequence.pieces.probe.work += 3 * chain.writers.len() as u64;
        let (mut next, mut high, is_cell) = (None::<Next>, Key::MAX, matches!(chain.shared, Shared::Cell(_)));
        // Where several may use the resource at once, its order bounds no time.
        let is_exclusive = is_cell || chain.writers.iter().all(|user| user.value == chain.initial);
        for writer in chain.writers.iter().rev() {
            let slot = &sequence.slots[slot_of(writer.key)];
            let value = self.number(if is_cell { writer.value } else { chain.initial });
            let ready = if is_exclusive { slot.status.lane_end as f32 * 0.999_999 } else { 0.0 };
            gaps.push(Gap {
                keys: (writer.key, std::mem::replace(&mut high, writer.key)),
                value,
                ready,
                next,
            });
            let (is_own, later) = (slot.way.lane == Some(lane), next);
            next = is_exclusive.then(|| Next {
                row: slot.way.row.filter(|_| is_own),
                profile: Profile::of(
                    slot.trial.cost,
                    if is_own { &slot.trial.steps } else { &[] },
                    slot.way.through,
                ),
                due: slot.way.due,
                cost: if is_own { slot.status.cost } else { slot.trial.cost } as f32,
                latest_end: later.map_or(f32::MAX, |later| {
                    later.profile.latest_start.min(later.latest_end - later.profile.duration)
                }),
                end: slot.status.lane_end as f32,
                start: slot.status.start as f32,
                slope: later.filter(|later| later.start <= slot.status.lane_end as f32).map_or(
                    0.0,
                    |later| {
                        later.slope
                            + (later.due.cost(later.end as i64 + 1) - later.due.cost(later.end as i64)) as f32
                    },
                ),
                tail: later.map_or(0.0, |later| later.profile.duration + later.tail),
            });
        }
        gaps.push(Gap { keys: (0, high), value: self.number(chain.initial), ready: 0.0, next });
        gaps
    }

    #[inline]
    pub(super) fn put_back(&mut self, sequence: &Sequence, lane: usize, gaps: Vec<Gap>) {
        self.lanes[lane] = (Some(sequence.chains.all[lane].version), gaps);
    }

    /// What steps with this profile would add to the score in a gap, if they may start at `start`. None if they cannot go
    /// there, or would add `cutoff` or more.
    #[inline(always)]
    pub(super) fn of<'d>(
        &mut self,
        sequence: &mut Sequence<'d>,
        solution: &mut Solution<'d>,
        (own, due): (Profile, Due),
        gap: &Gap,
        start: f32,
        cutoff: f32,
    ) -> Result<Option<f32>> {
        let Some(mut end) = own.end(start) else { return Ok(None) };
        let (is_cost, mut tail) = (sequence.objective == Objective::Cost, 0.0);
        let late_cost = |due: Due, end: f32| {
            if is_cost && due.time().is_some() { due.cost(end as i64) as f32 } else { 0.0 }
        };
        let mut added = own.cost + late_cost(due, end);
        if let Some(next) = &gap.next {
            if end > next.latest_end || added - next.cost >= cutoff {
                return Ok(None);
            }
            let theirs = match next.row {
                Some(row) => {
                    self.profile(sequence, solution, Subject::Placed(slot_of(gap.keys.1)), row, own.output)?
                }
                None => next.profile,
            };
            let Some(their_end) = theirs.end(end).filter(|end| *end <= next.latest_end) else {
                return Ok(None);
            };
            (added, end, tail) = (
                added + theirs.cost + late_cost(next.due, their_end) - next.cost
                    + if is_cost { next.slope * (their_end - next.end).max(0.0) } else { 0.0 },
                their_end,
                next.tail,
            );
        }
        Ok(Some(added + if is_cost { 0.0 } else { (end + tail - sequence.makespan() as f32).max(0.0) }))
    }

    /// The profile of a way that reads more than its lane, from a real trial.
    #[inline(never)]
    pub(super) fn try_out<'d>(
        &mut self,
        sequence: &mut Sequence<'d>,
        solution: &mut Solution<'d>,
        (slot, way): (usize, &Way),
        key: Key,
        value: u32,
    ) -> Result<Profile> {
        let Some((trial, status)) = sequence.try_out(solution, slot, way, key)? else {
            return Ok(Profile { latest_start: -1.0, ..Profile::default() });
        };
        let output = trial
            .touches
            .iter()
            .find(|(chain, touch)| Some(*chain) == way.lane && matches!(touch.shared, Shared::Cell(_)));
        let output = output.map_or(value, |(_, touch)| self.number(touch.value));
        Ok(Profile {
            cost: trial.cost as f32,
            earliest_end: status.lane_end as f32 * 0.999_999,
            latest_start: f32::MAX,
            output,
            ..Profile::default()
        })
    }
}
