//! Local search over the ways of the tasks and their order on the state, by ruin and recreate.
//!
//! Each iteration takes a few related slots out, and puts each back at its best place. Slots that find no place stay
//! out, and those that are out most often get their way first. So it needs no plan to begin with.

mod annealing;
mod candidates;
mod chains;
mod estimates;
mod insertion;
mod keys;
mod listing;
mod order;
mod outline;
mod pending;
mod pieces;
mod ruin;
mod sequence;
mod trial;

pub(super) use outline::Skeleton;

use annealing::Annealing;
use candidates::Manner;
use insertion::Inserter;
use keys::Keys;
use order::{Import, Order};
use outline::Outline;
use pieces::Pieces;
use ruin::Ruin;
use sequence::Sequence;

use super::blueprint::Blueprint;
use super::probe::Probe;
use crate::error::Result;
use crate::eval::Random;
use crate::model::Objective;
use crate::solution::{Mode, Solution};

/// With more units than this, the first plan is made by appending them in the order of their deadlines.
const MANY: usize = 400;

enum Stage {
    /// Lists the ways of the units from this one on.
    Listing(usize),
    Importing(Box<Import>),
    /// The slots that are still to be placed, last first, and whether it began with none in place.
    Building(Vec<usize>, bool),
    Improving,
    /// A round is over.
    Restarting,
}

pub(super) struct Branches<'d> {
    sequence: Sequence<'d>,
    mode: Mode,
    stage: Stage,
    inserter: Inserter,
    ruin: Ruin,
    annealing: Annealing,
    /// How often each slot has been left out.
    absences: Vec<u64>,
    iterations: u64,
    /// How many units have had so many ways that there would be no room if all had.
    outsized: usize,
    /// What the plan costs before its first task.
    sunk: f64,
    best: Option<(f64, f64, Order)>,
    /// A plan from elsewhere, to start the next round from if it is still better.
    hint: Option<(f64, Blueprint)>,
}

impl<'d> Branches<'d> {
    /// The solution may be a plan or a skeleton. None if it has nothing that this search could change.
    pub(super) fn of(
        solution: &Solution<'d>,
        objective: Objective,
        mut probe: Probe<'d>,
    ) -> Result<Option<Self>> {
        let Some(Outline { units, sections, mode }) = Outline::of(solution, &probe.nature)? else {
            return Ok(None);
        };
        let has_choice = units.iter().filter(|unit| !unit.agenda.is_empty()).count() > 1
            && !solution.problem.traits.random;
        let Some(keys) = Keys::new(&units, sections).filter(|_| has_choice) else { return Ok(None) };
        probe.is_timed = solution.timeline.is_some()
            && (objective == Objective::Makespan || probe.nature.has_limits_in_time);
        Ok(Some(Self {
            annealing: Annealing::new(units.len()),
            sequence: Sequence::new(units, keys, Pieces::new(probe), objective, solution.past.now),
            mode,
            stage: Stage::Listing(0),
            inserter: Inserter::default(),
            ruin: Ruin::default(),
            absences: Vec::new(),
            iterations: 0,
            outsized: 0,
            sunk: if objective == Objective::Cost { solution.cost_of_running() } else { 0.0 },
            best: None,
            hint: None,
        }))
    }

    pub(super) fn value(&self) -> f64 {
        self.best.as_ref().map_or(f64::INFINITY, |(value, ..)| self.sunk + value)
    }

    pub(super) fn suggest(&mut self, value: f64, blueprint: Blueprint) {
        self.hint = Some((value, blueprint));
    }

    pub(super) fn is_hurried(&self) -> bool {
        self.annealing.is_hurried
    }

    pub(super) fn is_building(&self) -> bool {
        matches!(self.stage, Stage::Listing(_) | Stage::Building(..) | Stage::Importing(_))
    }

    /// Whether some piece is too much for it.
    pub(super) fn is_overgrown(&self) -> bool {
        self.sequence.pieces.is_overgrown
    }

    /// The solution must stand before its first task, here and in `step`.
    pub(super) fn blueprint(&mut self, solution: &mut Solution<'d>) -> Result<Option<Blueprint>> {
        self.best
            .as_ref()
            .map(|(.., order)| order.blueprint(&mut self.sequence, solution, self.mode))
            .transpose()
    }

    /// Does a little, and gives the work that it took in units of the meter. If it fails, it has changed nothing.
    pub(super) fn step(&mut self, solution: &mut Solution<'d>, random: &mut Random) -> Result<u64> {
        let (mark, seed) = (self.sequence.mark(), random.0);
        self.advance(solution, random).inspect_err(|_| {
            self.sequence.undo(mark);
            (self.sequence.trusts_totals, random.0) = (false, seed);
        })?;
        self.sequence.commit();
        let sequence = &mut self.sequence;
        let is_better = |&(value, score, _): &(f64, f64, Order)| {
            sequence.value() < value - 1e-9 * value
                || (sequence.value() <= value && sequence.score() < score - 1e-9 * score)
        };
        if sequence.absent.is_empty() && self.best.as_ref().is_none_or(is_better) {
            self.best = Some((sequence.value(), sequence.score(), Order::of(sequence)));
        }
        Ok(16 + std::mem::take(&mut sequence.pieces.probe.work))
    }

    fn advance(&mut self, solution: &mut Solution<'d>, random: &mut Random) -> Result<()> {
        let (value, sequence) = (self.value(), &mut self.sequence);
        match &mut self.stage {
            Stage::Listing(next) if *next < sequence.units.len() => {
                let piece = sequence.slots[*next].status.piece.unwrap_or(0);
                listing::list_ways(
                    &mut sequence.pieces,
                    solution,
                    &mut sequence.chains,
                    (piece, (*next, 0)),
                    (0, true),
                )?;
                *next += 1;
                let bytes =
                    sequence.pieces.all[piece].ways.len() * size_of::<pieces::Way>() * sequence.units.len();
                self.outsized += usize::from(bytes > solution.world.state.meter.limits().memory / 3);
                sequence.pieces.is_overgrown |= self.outsized > 16;
            }
            Stage::Listing(_) | Stage::Restarting
                if self.hint.as_ref().is_some_and(|hint| hint.0 < value) =>
            {
                order::clear(sequence, solution)?;
                self.stage = self.hint.take().map_or(Stage::Improving, |hint| {
                    Stage::Importing(Box::new(Import::new(hint.1, sequence)))
                });
            }
            Stage::Listing(_) => self.stage = Stage::Building(by_urgency(sequence), true),
            Stage::Importing(import) => {
                if !import.step(sequence, solution, random)? {
                    self.stage = Stage::Building(by_urgency(sequence), false);
                }
            }
            Stage::Building(slots, is_first) => {
                if let Some(&slot) = slots.last().filter(|slot| sequence.absent.contains(slot)) {
                    self.inserter.manner =
                        Manner { is_hasty: sequence.units.len() > MANY && *is_first, ..Manner::default() };
                    if !self.inserter.insert(sequence, solution, slot, random)? {
                        self.inserter.manner = Manner { is_dogged: true, ..Manner::default() };
                        self.inserter.insert(sequence, solution, slot, random)?;
                    }
                }
                if slots.pop().is_none() {
                    self.stage = Stage::Improving;
                }
            }
            Stage::Restarting => {
                self.best.as_ref().map_or(Ok(()), |(.., order)| order.restore(sequence, solution, random))?;
                self.stage = Stage::Improving;
            }
            Stage::Improving
                if sequence.keys.is_crowded || self.iterations > 4 * sequence.slots.len() as u64 =>
            {
                Order::of(sequence).restore(sequence, solution, random)?;
                insertion::forget_limits(sequence);
                (self.iterations, sequence.keys.is_crowded) = (0, false);
            }
            Stage::Improving => self.iterate(solution, random)?,
        }
        Ok(())
    }

    fn iterate(&mut self, solution: &mut Solution<'d>, random: &mut Random) -> Result<()> {
        let sequence = &mut self.sequence;
        let (mark, score, was_whole) = (sequence.mark(), sequence.score(), sequence.absent.is_empty());
        let shortfall = |sequence: &Sequence, absences: &[u64]| {
            sequence.absent.iter().map(|slot| 1 + absences.get(*slot).unwrap_or(&0)).sum::<u64>()
        };
        let (count, before) = (sequence.absent.len(), shortfall(sequence, &self.absences));
        let ceiling = score + self.annealing.allowance(&solution.world.state.meter, random);
        let (is_dogged, prefers_lanes) =
            (random.chance(if was_whole { 0.02 } else { 0.1 }), random.chance(0.2));
        sequence.trusts_totals = was_whole && !is_dogged && sequence.chains.has_totals;
        // Where estimates are poor, putting many slots back is slow and seldom finds their best order.
        self.ruin.share_of_small = ((self.inserter.need - 1.3) / 2.0).clamp(0.05, 0.8);
        self.ruin.apply(sequence, solution, &mut self.inserter.estimates, random)?;
        let mut slots = to_place(sequence, &self.absences, random);
        let focus =
            if was_whole && random.chance(0.8) { std::mem::take(&mut self.ruin.lanes) } else { Vec::new() };
        self.inserter.manner = Manner { is_hasty: false, is_dogged, prefers_lanes, focus };
        // A slot may need what a later one brings about, so each gets a second chance.
        let (mut next, first_chances) = (0, slots.len());
        while let Some(&slot) = slots
            .get(next)
            .filter(|_| !was_whole || self.annealing.is_measuring() || sequence.score() <= ceiling)
        {
            next += 1;
            if sequence.absent.contains(&slot)
                && !self.inserter.insert(sequence, solution, slot, random)?
                && next < first_chances
            {
                slots.push(slot);
            }
        }
        let (is_whole, after) = (sequence.absent.is_empty(), shortfall(sequence, &self.absences));
        self.absences.resize(sequence.slots.len(), 0);
        sequence.absent.iter().filter(|_| !was_whole).for_each(|slot| self.absences[*slot] += 1);
        let loss =
            (was_whole && is_whole).then(|| sequence.score() - score).filter(|loss| *loss > 1e-9 * score);
        let is_good = sequence.absent.len() < count
            || after < before
            || (after == before && sequence.score() <= ceiling);
        // With the same ways and the same score, it has most likely put everything back where it was.
        let is_same = sequence.trusts_totals
            && (sequence.score() - score).abs() <= 1e-9 * score
            && !sequence.has_new_ways()
            && random.chance(0.8);
        if !is_good || is_same || !sequence.check_totals(solution)? {
            sequence.undo(mark);
        }
        sequence.trusts_totals = false;
        self.iterations += 1;
        if self.annealing.count(loss, self.value(), &solution.world.state.meter) {
            self.stage = Stage::Restarting;
        }
        Ok(())
    }
}

fn urgency(sequence: &Sequence, slot: usize) -> i64 {
    sequence.slots[slot].status.piece.map_or(0, |piece| sequence.pieces.all[piece].urgency)
}

/// The absent slots, with the first to place last.
fn by_urgency(sequence: &Sequence) -> Vec<usize> {
    let mut times = Vec::<i64>::new();
    for (number, unit) in sequence.units.iter().enumerate() {
        let earlier = unit.after.iter().filter(|before| sequence.units[**before].section == unit.section);
        times.push(earlier.fold(urgency(sequence, number), |time, before| time.max(times[*before])));
    }
    let mut slots = Vec::from_iter(sequence.absent.iter().copied());
    slots.sort_by_key(|slot| {
        std::cmp::Reverse((
            sequence.units[sequence.slots[*slot].unit].section,
            times[sequence.slots[*slot].unit],
            *slot,
        ))
    });
    slots
}

/// The absent slots, in one of several orders. Of very many, only some get their turn.
fn to_place(sequence: &Sequence, absences: &[u64], random: &mut Random) -> Vec<usize> {
    const MOST: usize = 96;
    let mut slots = Vec::from_iter(sequence.absent.iter().copied());
    random.shuffle(&mut slots);
    let cost = |slot: usize| {
        sequence.slots[slot]
            .status
            .piece
            .and_then(|piece| sequence.pieces.all[piece].ways.first())
            .map_or(0.0, |way| way.cost)
    };
    match random.below(10) {
        0..2 => slots.sort_by_key(|slot| urgency(sequence, *slot)),
        2..4 => slots.sort_by(|a, b| cost(*b).total_cmp(&cost(*a))),
        4 => slots.sort_by(|a, b| cost(*a).total_cmp(&cost(*b))),
        5 => slots.sort_by_key(|slot| std::cmp::Reverse(absences.get(*slot))),
        _ => {}
    }
    slots.truncate(MOST);
    // What waits for another of them comes after it, or with it.
    let waits = |slot: &usize| {
        let (own, unit) = (&sequence.slots[*slot], &sequence.units[sequence.slots[*slot].unit]);
        let is_absent = |before: &usize| {
            sequence.units[*before].section == unit.section && sequence.absent.contains(before)
        };
        (unit.agenda.is_empty() || unit.after.iter().any(is_absent) || own.part > 0)
            .then_some((own.unit, own.part))
    };
    slots.sort_by_cached_key(waits);
    slots
}
