//! Chooses related slots to take out.
//!
//! Where there are lanes, it takes a string of slots from each of a few lanes near a seed, as in Christiaens and Vanden
//! Berghe's "slack induction by string removals". Otherwise it takes slots that stand in each other's way.

use super::estimates::{Estimates, Subject};
use super::keys::slot_of;
use super::pieces::Listed;
use super::sequence::Sequence;
use crate::error::Result;
use crate::eval::Random;
use crate::solution::Solution;

/// How many slots go on average, and the longest string.
const MEAN: f64 = 10.0;
const LONGEST_STRING: usize = 10;
const NEIGHBOURS: usize = 64;

#[derive(Default)]
pub(super) struct Ruin {
    /// For each slot, those after which it costs least.
    neighbours: Vec<Option<Vec<usize>>>,
    chosen: Vec<usize>,
    /// The chance that only a few slots go.
    pub(super) share_of_small: f64,
    /// For each chain, whether a slot near the last seed was in it. Empty if that is not known.
    pub(super) lanes: Vec<bool>,
}

impl Ruin {
    /// Takes out some slots, and those that cannot run without them.
    pub(super) fn apply<'d>(
        &mut self,
        sequence: &mut Sequence<'d>,
        solution: &mut Solution<'d>,
        estimates: &mut Estimates,
        random: &mut Random,
    ) -> Result<()> {
        let absent = sequence.absent.iter().nth(random.below(2 * sequence.absent.len())).copied();
        let mut seeds = std::iter::repeat_with(|| random.below(sequence.slots.len())).take(64);
        let seed = absent.or_else(|| seeds.find(|slot| is_free(sequence, *slot))).unwrap_or(0);
        self.chosen.clear();
        self.lanes.clear();
        if random.chance(0.95) {
            let neighbours = self.near(sequence, solution, estimates, seed, random)?;
            self.choose_strings(sequence, seed, &neighbours, random);
            for lane in neighbours.iter().filter_map(|slot| sequence.slots[*slot].way.lane) {
                self.lanes.resize(sequence.chains.all.len(), false);
                self.lanes[lane] = true;
            }
        }
        if self.chosen.is_empty() {
            self.choose_rivals(sequence, seed, random);
        }
        while !self.chosen.is_empty() {
            self.chosen.drain(..).for_each(|slot| take_out(sequence, slot));
            sequence.settle(solution, true)?;
            self.chosen.extend(&sequence.broken);
        }
        Ok(())
    }

    /// The seed, and slots with lanes that are near it in cost or in time.
    fn near<'d>(
        &mut self,
        sequence: &mut Sequence<'d>,
        solution: &mut Solution<'d>,
        estimates: &mut Estimates,
        seed: usize,
        random: &mut Random,
    ) -> Result<Vec<usize>> {
        let (own, status) = (&sequence.slots[seed], sequence.slots[seed].status);
        let ways = status.piece.map_or(&[][..], |piece| &sequence.pieces.all[piece].ways);
        let way = Some(&own.way).filter(|way| status.key.is_some() && way.lane.is_some());
        let Some(way) = way.or(random.pick(ways)).filter(|way| way.lane.is_some()).cloned() else {
            return Ok(Vec::new());
        };
        let row =
            way.row.filter(|_| !sequence.pieces.probe.is_timed || status.key.is_none() || random.chance(0.9));
        self.neighbours.resize(sequence.slots.len(), None);
        if let Some(known) = self.neighbours[seed].clone().filter(|_| row.is_some() && random.chance(0.98)) {
            return Ok(known);
        }
        let (section, mut distances) = (sequence.units[own.unit].section, Vec::new());
        sequence.pieces.probe.work += 3 * sequence.slots.len() as u64;
        for number in (0..sequence.slots.len()).filter(|number| *number != seed) {
            let other = &sequence.slots[number];
            let in_lane = other.trial.touches.iter().find(|(chain, _)| Some(*chain) == other.way.lane);
            let Some(value) = in_lane
                .filter(|_| sequence.units[other.unit].section == section)
                .map(|(_, touch)| touch.value)
            else {
                continue;
            };
            let distance = match row {
                Some(row) => {
                    let value = estimates.number(value);
                    estimates
                        .profile(
                            sequence,
                            solution,
                            Subject::Absent(status.piece.unwrap_or(0), &way),
                            row,
                            value,
                        )?
                        .cost
                }
                None => (other.status.start - status.start).abs() as f32,
            };
            distances.push((distance, random.next(), number));
        }
        let order = |a: &(f32, u64, usize), b: &(f32, u64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        if distances.len() > NEIGHBOURS {
            distances.select_nth_unstable_by(NEIGHBOURS, order);
            distances.truncate(NEIGHBOURS);
        }
        distances.sort_unstable_by(order);
        let near = Vec::from_iter([seed].into_iter().chain(distances.iter().map(|near| near.2)));
        if row.is_some() {
            self.neighbours[seed] = Some(near.clone());
        }
        Ok(near)
    }

    fn choose_strings(
        &mut self,
        sequence: &Sequence,
        seed: usize,
        neighbours: &[usize],
        random: &mut Random,
    ) {
        let (low, high) = sequence.keys.range(sequence.units[sequence.slots[seed].unit].section);
        let (mut lanes, mut wanted) = (Vec::new(), None);
        let is_small = random.chance(self.share_of_small);
        for slot in neighbours.iter().map(|slot| &sequence.slots[*slot]) {
            let Some((key, lane)) =
                slot.status.key.zip(slot.way.lane).filter(|(_, lane)| !lanes.contains(lane))
            else {
                continue;
            };
            let all = &sequence.chains.all[lane].writers;
            let place = |key| all.partition_point(|writer| writer.key < key);
            let (members, at) = (&all[place(low)..place(high)], place(key) - place(low));
            let longest = members.len().min(if is_small { 2 } else { LONGEST_STRING });
            let mean = if is_small { 5.0 } else { MEAN } / sequence.parts[slot.unit].len().min(2) as f64;
            let wanted = *wanted.get_or_insert_with(|| {
                1 + (random.fraction() * (4.0 * mean / (1.0 + longest.max(4) as f64) - 1.0)) as usize
            });
            if at >= members.len() {
                continue;
            }
            // Half of the strings are split: some slots in the middle stay.
            let length = 1 + random.below(longest);
            let kept = if length > 1 && random.chance(0.5) { 1 + random.below(members.len()) } else { 0 }
                .min(members.len() - length);
            let (least, most) =
                ((at + 1).saturating_sub(length + kept), at.min(members.len() - length - kept));
            let (first, split) =
                (least + random.below(most - least + 1), 1 + random.below(length.max(2) - 1));
            let string = (0..length).map(|number| first + number + if number < split { 0 } else { kept });
            self.chosen.extend(string.map(|at| slot_of(members[at].key)));
            lanes.push(lane);
            if lanes.len() >= wanted {
                break;
            }
        }
    }

    /// Each slot after the seed touches what some way of an earlier one would, or is written near one, or is any.
    fn choose_rivals(&mut self, sequence: &Sequence, seed: usize, random: &mut Random) {
        self.chosen.push(seed);
        let count = sequence.slots.len();
        for _ in 0..=random.below(12) {
            let from = self.chosen
                [if random.chance(0.5) { self.chosen.len() - 1 } else { random.below(self.chosen.len()) }];
            let mut rival = || {
                let piece = &sequence.pieces.all[sequence.slots[from].status.piece?];
                // What has made a way fail is most likely the last thing that it read.
                let cheap = (0..6)
                    .filter_map(|_| random.pick(&piece.listed))
                    .min_by(|a, b| a.cost.unwrap_or(0.0).total_cmp(&b.cost.unwrap_or(0.0)));
                let chain = match cheap {
                    Some(Listed { way: None, chains, .. }) => chains.last()?,
                    Some(Listed { chains, .. }) => random.pick(chains)?,
                    None => {
                        let way = random.pick(&piece.ways)?;
                        random.pick(&way.chains)?
                    }
                };
                let chain = &sequence.chains.all[*chain as usize];
                Some(slot_of(random.pick(&chain.writers)?.key))
            };
            let (rival, beside) = (rival(), (from + count - 4.min(count) + random.below(9)) % count);
            self.chosen.push(match random.below(20) {
                0..17 => rival.unwrap_or(beside),
                17..19 => beside,
                _ => random.below(count),
            });
        }
    }
}

/// Whether a slot has another way, or another place in its lane.
fn is_free(sequence: &Sequence, number: usize) -> bool {
    let slot = &sequence.slots[number];
    let Some(piece) = slot.status.piece.map(|piece| &sequence.pieces.all[piece]) else { return false };
    let (low, high) = sequence.keys.range(sequence.units[slot.unit].section);
    let is_beside = |chain: &(usize, _)| {
        sequence.chains.all[chain.0]
            .writers
            .iter()
            .any(|other| (low..high).contains(&other.key) && slot_of(other.key) != number)
    };
    piece.ways.len() > 1 || piece.is_stable == Some(false) || slot.trial.touches.iter().any(is_beside)
}

/// If the way of an earlier part has decided what this one is, that goes too, with all that follows it.
fn take_out(sequence: &mut Sequence, slot: usize) {
    let (parts, part) = (sequence.parts[sequence.slots[slot].unit].clone(), sequence.slots[slot].part);
    let piece = |slot: usize| sequence.slots[slot].status.piece;
    let tied = parts[..=part]
        .iter()
        .position(|slot| piece(*slot).is_some_and(|piece| sequence.pieces.all[piece].is_tied));
    let first = parts[tied.unwrap_or(part)];
    sequence.remove(first, piece(first));
    tied.into_iter().flat_map(|tied| &parts[tied + 1..]).for_each(|later| sequence.remove(*later, None));
}
