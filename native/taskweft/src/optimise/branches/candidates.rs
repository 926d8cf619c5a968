//! Finds the places at which an absent slot is worth trying, the most promising first.

use smallvec::SmallVec;

use super::chains::{Key, Total};
use super::estimates::{Estimates, Gap, Profile, Subject};
use super::listing::list_ways;
use super::pieces::Way;
use super::sequence::Sequence;
use crate::error::Result;
use crate::eval::Random;
use crate::model::Objective;
use crate::solution::Solution;

/// The chance that a place is overlooked, which gives variety.
const BLINK: f64 = 0.01;

#[derive(Default)]
pub(super) struct Manner {
    /// It looks only at the end of each lane.
    pub(super) is_hasty: bool,
    /// It tries many places before it gives up, and takes nothing for granted.
    pub(super) is_dogged: bool,
    /// A way with no lane, such as skipping the work, is the last resort. A first stop never pays for a van by itself.
    pub(super) prefers_lanes: bool,
    /// Unless it is empty: for each chain, whether it is a lane to look at. Empty lanes always are.
    pub(super) focus: Vec<bool>,
}

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub(super) estimate: f32,
    pub(super) way: usize,
    pub(super) keys: (Key, Key),
}

/// The best few, in order.
pub(super) struct Shortlist {
    pub(super) candidates: Vec<Candidate>,
    room: usize,
    /// No estimate from this on gets in.
    cutoff: f32,
}

impl Shortlist {
    pub(super) fn new(room: usize) -> Self {
        Self { candidates: Vec::with_capacity(room.min(32) + 1), room, cutoff: f32::INFINITY }
    }

    #[inline]
    fn offer(&mut self, candidate: Candidate) {
        let at = self
            .candidates
            .iter()
            .rposition(|other| other.estimate <= candidate.estimate)
            .map_or(0, |at| at + 1);
        self.candidates.insert(at, candidate);
        self.candidates.truncate(self.room);
        self.cutoff = self.candidates.get(self.room - 1).map_or(f32::INFINITY, |last| last.estimate);
    }
}

/// The search for the places of one slot.
pub(super) struct Survey<'a, 'd> {
    pub(super) sequence: &'a mut Sequence<'d>,
    pub(super) solution: &'a mut Solution<'d>,
    pub(super) estimates: &'a mut Estimates,
    pub(super) manner: &'a Manner,
    pub(super) random: &'a mut Random,
    pub(super) slot: usize,
}

impl Survey<'_, '_> {
    pub(super) fn fill(&mut self, list: &mut Shortlist, piece: usize) -> Result<()> {
        let (sequence, slot) = (&mut *self.sequence, self.slot);
        let (window, ready) = (sequence.window(slot), sequence.ready_at(slot) as f32 * 0.999_999);
        // A way with no lane mostly goes last, where it changes nothing for the others.
        let top = sequence
            .keys
            .top(sequence.units[sequence.slots[slot].unit].section)
            .clamp(window.0, window.1.max(window.0));
        let low = match top < window.1 && (self.manner.is_hasty || self.random.chance(0.9)) {
            true => top,
            false => window.0 + ((top - window.0) as f64 * self.random.fraction()) as Key,
        };
        let part = (sequence.slots[slot].unit, sequence.slots[slot].part);
        list_ways(
            &mut sequence.pieces,
            self.solution,
            &mut sequence.chains,
            (piece, part),
            (low + 1, self.manner.is_dogged),
        )?;
        // Estimates learn by running this piece, which does not need its ways.
        let (ways, mut last_empty) = (std::mem::take(&mut sequence.pieces.all[piece].ways), None);
        sequence.pieces.probe.work += 16 + ways.len() as u64;
        let outcome = ways.iter().enumerate().try_for_each(|(number, way)| match way.lane {
            _ if !self.manner.is_dogged && !self.is_worth_a_look(way, window, &mut last_empty) => Ok(()),
            Some(lane) => self.scan(list, (piece, number, way), lane, window, ready),
            None => {
                let cost = if self.sequence.objective == Objective::Cost { way.cost as f32 } else { 0.0 };
                // Equal ways must not always come in one order.
                let estimate = if self.manner.prefers_lanes {
                    f32::MAX
                } else {
                    cost + (cost + 1e-3) * 1e-6 * self.random.fraction() as f32
                };
                self.offer(list, Candidate { estimate, way: number, keys: (low, window.1) });
                Ok(())
            }
        });
        self.sequence.pieces.all[piece].ways = ways;
        outcome.and_then(|()| self.solution.world.state.spend(64))
    }

    #[inline]
    fn is_worth_a_look(&mut self, way: &Way, window: (Key, Key), last_empty: &mut Option<u32>) -> bool {
        let lane = way.lane.map(|lane| (lane, &self.sequence.chains.all[lane]));
        let is_empty =
            lane.is_some_and(|(_, chain)| chain.writers.first().is_none_or(|first| first.key > window.1));
        let is_passed_over = match lane {
            // One empty lane mostly stands for all that are like it.
            Some(_) if is_empty => way.row.is_some() && way.row == *last_empty && !self.random.chance(0.02),
            Some((lane, _)) => self.manner.focus.get(lane) == Some(&false),
            None => false,
        };
        let is_worth = !is_passed_over && totals(self.sequence, way).all(|(sum, total)| sum < total.fails);
        *last_empty = if is_empty && is_worth { way.row } else { *last_empty };
        is_worth
    }

    #[inline]
    fn offer(&mut self, list: &mut Shortlist, candidate: Candidate) {
        if candidate.estimate < list.cutoff && (self.manner.is_dogged || !self.random.chance(BLINK)) {
            list.offer(candidate);
        }
    }

    fn scan(
        &mut self,
        list: &mut Shortlist,
        (piece, number, way): (usize, usize, &Way),
        lane: usize,
        window: (Key, Key),
        ready: f32,
    ) -> Result<()> {
        let gaps = self.estimates.take_gaps(self.sequence, lane);
        let is_coupled =
            way.chains.iter().any(|chain| self.sequence.chains.all[*chain as usize].lane != Some(Some(lane)));
        let open = &gaps[gaps.iter().take_while(|gap| gap.keys.0 >= window.1).count()..];
        let open = &open[..open.len().min(if self.manner.is_hasty { 1 } else { usize::MAX })];
        self.sequence.pieces.probe.work += 4 + open.len() as u64;
        let (sequel, mut later) = (self.sequel(way)?, f32::INFINITY);
        // The gaps come last first.
        for gap in open.iter().take_while(|gap| gap.keys.1 > window.0) {
            let (keys, start) = ((gap.keys.0.max(window.0), gap.keys.1.min(window.1)), ready.max(gap.ready));
            if is_coupled && sequel.is_none() {
                for (keys, free) in split(self.sequence, way, keys) {
                    let own = self.profile(piece, way, gap, keys.0)?;
                    let estimate = self.estimate((own, way), gap, start.max(free), list.cutoff)?;
                    self.offer(list, Candidate { estimate, way: number, keys });
                }
                continue;
            }
            let own = self.profile(piece, way, gap, keys.0)?;
            let mut estimate = self.estimate((own, way), gap, start, list.cutoff)?;
            if let Some((piece, way, row)) = &sequel {
                let mut after = |value| {
                    self.estimates.profile(
                        self.sequence,
                        self.solution,
                        Subject::Absent(*piece, way),
                        *row,
                        value,
                    )
                };
                let (both, alone) = (own.then(after(own.output)?), after(gap.value)?);
                estimate = (estimate + later).min(self.estimate((both, way), gap, start, list.cutoff)?);
                later = later.min(self.estimate((alone, way), gap, start, list.cutoff.min(later))?);
            }
            self.offer(list, Candidate { estimate, way: number, keys });
        }
        self.estimates.put_back(self.sequence, lane, gaps);
        Ok(())
    }

    /// The piece that a way leaves, with its way and its row, if that must follow in the same lane.
    #[inline]
    fn sequel(&mut self, way: &Way) -> Result<Option<(usize, Way, u32)>> {
        let (sequence, slot) = (&mut *self.sequence, self.slot);
        let is_placed =
            || sequence.next_part(slot).is_some_and(|next| sequence.slots[next].status.key.is_some());
        let Some(piece) = way.rest.filter(|_| !is_placed()) else { return Ok(None) };
        if sequence.pieces.all[piece].is_stable.is_none() {
            let part = (sequence.slots[slot].unit, sequence.slots[slot].part + 1);
            list_ways(&mut sequence.pieces, self.solution, &mut sequence.chains, (piece, part), (0, true))?;
        }
        Ok(match &sequence.pieces.all[piece].ways[..] {
            [only] if only.lane == way.lane => only.row.map(|row| (piece, only.clone(), row)),
            _ => None,
        })
    }

    /// Of a way in a gap, just after the key `after`.
    #[inline(always)]
    fn profile(&mut self, piece: usize, way: &Way, gap: &Gap, after: Key) -> Result<Profile> {
        match way.row {
            Some(row) => self.estimates.profile(
                self.sequence,
                self.solution,
                Subject::Absent(piece, way),
                row,
                gap.value,
            ),
            None => {
                self.estimates.try_out(self.sequence, self.solution, (self.slot, way), after + 1, gap.value)
            }
        }
    }

    #[inline(always)]
    fn estimate(&mut self, (own, way): (Profile, &Way), gap: &Gap, start: f32, cutoff: f32) -> Result<f32> {
        Ok(self
            .estimates
            .of(self.sequence, self.solution, (own, way.due), gap, start, cutoff)?
            .unwrap_or(f32::INFINITY))
    }
}

/// Each total that a way adds to, with what it would come to.
pub(super) fn totals(sequence: &Sequence, way: &Way) -> impl Iterator<Item = (f64, Total)> {
    way.totals.iter().filter_map(|(chain, gain)| {
        sequence.chains.all[*chain as usize].total.map(|total| (total.sum + f64::from(*gain), total))
    })
}

/// Cuts a gap where the way's other chains have a writer. Gives each part, with when the way could start there.
fn split(sequence: &mut Sequence, way: &Way, (low, high): (Key, Key)) -> SmallVec<((Key, Key), f32), 4> {
    let chains = way.chains.iter().map(|chain| &sequence.chains.all[*chain as usize]);
    let mut cuts = SmallVec::<Key, 8>::from([low, high]);
    for chain in chains.clone().filter(|chain| chain.lane != Some(way.lane) && chain.total.is_none()) {
        let later = &chain.writers[chain.writers.partition_point(|writer| writer.key <= low)..];
        cuts.extend(later.iter().map(|writer| writer.key).take_while(|key| *key < high));
    }
    cuts.sort_unstable();
    cuts.dedup();
    sequence.pieces.probe.work += 6 * cuts.len() as u64;
    // A chain that a later step takes need not be free at the start.
    let start = |key: Key| {
        chains.clone().take(way.leading).map(|chain| chain.free_at(key + 1, false, 1.into())).max()
    };
    cuts.array_windows()
        .map(|&[low, high]| ((low, high), start(low).unwrap_or(0) as f32 * 0.999_999))
        .collect()
}
