//! A sequence as a list, which is how one is kept, put back, read from a blueprint and written as one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::keys::slot_of;
use super::listing::list_ways;
use super::pieces::{Source, Way};
use super::sequence::Sequence;
use crate::error::Result;
use crate::eval::Random;
use crate::optimise::blueprint::{Advice, Blueprint, Move, Reader};
use crate::optimise::probe::Ending;
use crate::solution::{Mode, Rank, Solution};
use crate::state::Fingerprint;

/// Each slot that is in the order, with its piece and its way.
#[derive(Clone, Default)]
pub(super) struct Order(Vec<(usize, usize, Way)>);

impl Order {
    /// Slots that do not bear on each other come by their times, which leaves most room to put others between them.
    pub(super) fn of(sequence: &mut Sequence) -> Self {
        let mut keys = Vec::from_iter(sequence.slots.iter().filter_map(|slot| slot.status.key));
        keys.sort_unstable();
        sequence.pieces.probe.work += 8 * keys.len() as u64;
        let (mut chains, mut units) = (vec![0; sequence.chains.all.len()], vec![0; sequence.units.len()]);
        let mut places = Vec::new();
        for key in keys {
            let slot = &sequence.slots[slot_of(key)];
            let earlier = sequence.units[slot.unit].after.iter().chain([&slot.unit]).map(|unit| units[*unit]);
            let time = earlier
                .chain(slot.trial.touches.iter().map(|(chain, _)| chains[*chain]))
                .fold(slot.status.start, i64::max);
            slot.trial.touches.iter().for_each(|(chain, _)| chains[*chain] = time);
            units[slot.unit] = time;
            places.push((sequence.units[slot.unit].section, time, key));
        }
        places.sort_unstable();
        let entry =
            |slot: usize| Some((slot, sequence.slots[slot].status.piece?, sequence.slots[slot].way.clone()));
        Self(places.into_iter().filter_map(|(.., key)| entry(slot_of(key))).collect())
    }

    /// Makes it the sequence's order, with new keys.
    pub(super) fn restore<'d>(
        &self,
        sequence: &mut Sequence<'d>,
        solution: &mut Solution<'d>,
        random: &mut Random,
    ) -> Result<()> {
        clear(sequence, solution)?;
        self.0
            .iter()
            .try_for_each(|(slot, _, way)| append(sequence, solution, *slot, way.clone(), random).map(drop))
    }

    pub(super) fn blueprint<'d>(
        &self,
        sequence: &mut Sequence<'d>,
        solution: &mut Solution<'d>,
        mode: Mode,
    ) -> Result<Blueprint> {
        let (world, pieces) = (&mut solution.world, &mut sequence.pieces);
        let (mark, mut moves) = (world.state.mark(), Vec::<Move>::new());
        let mut contexts = Vec::from_iter(sequence.units.iter().map(|unit| unit.context));
        let outcome = self.0.iter().try_for_each(|(slot, piece, way)| {
            let (unit, part) = (sequence.slots[*slot].unit, sequence.slots[*slot].part);
            moves.extend(sequence.units[unit].prelude.iter().filter(|_| part == 0));
            let (_, own) =
                pieces.probe.moves(world, &pieces.all[*piece].agenda, way.script(), contexts[unit])?;
            contexts[unit] = own.last().map_or(contexts[unit], |last| last.task);
            moves.extend(own);
            Ok(())
        });
        world.state.undo(mark);
        moves.iter_mut().zip(0..).for_each(|(step, rank)| step.rank = rank);
        outcome.map(|()| Blueprint { mode, moves })
    }
}

pub(super) fn clear<'d>(sequence: &mut Sequence<'d>, solution: &mut Solution<'d>) -> Result<()> {
    let mut slots = Vec::from_iter(
        sequence.slots.iter().enumerate().map(|(number, slot)| (Reverse(slot.status.key), number)),
    );
    slots.sort_unstable();
    for (_, slot) in slots {
        solution.world.state.spend(32)?;
        sequence.remove(slot, sequence.slots[slot].status.piece.filter(|_| sequence.slots[slot].part == 0));
    }
    sequence.keys.reset();
    sequence.settle(solution, true).map(drop)
}

/// Puts a slot after all others of its section, if it can run there.
fn append<'d>(
    sequence: &mut Sequence<'d>,
    solution: &mut Solution<'d>,
    slot: usize,
    way: Way,
    random: &mut Random,
) -> Result<bool> {
    let (mark, (low, high)) = (sequence.mark(), sequence.window(slot));
    let low = low.max(sequence.keys.top(sequence.units[sequence.slots[slot].unit].section));
    let key = sequence.keys.between((low, high), slot, random).filter(|_| sequence.absent.contains(&slot));
    let fits = key.map_or(Ok(false), |key| sequence.place(solution, slot, (way, key), false))?;
    if !fits {
        sequence.undo(mark);
    }
    Ok(fits)
}

/// Builds a sequence from a blueprint, a slot at a time. What does not fit is left out.
pub(super) struct Import {
    reader: Reader,
    /// The slots that could come next, by section and rank, each with its context.
    ready: BinaryHeap<Reverse<(usize, Rank, usize)>>,
    contexts: Vec<Fingerprint>,
}

impl Import {
    pub(super) fn new(blueprint: Blueprint, sequence: &Sequence) -> Self {
        let contexts = sequence.units.iter().map(|unit| unit.context).collect();
        let (mut import, mut ranks) =
            (Self { reader: Reader::new(blueprint), ready: BinaryHeap::new(), contexts }, Vec::<Rank>::new());
        let mut taken = Vec::new();
        for (number, unit) in sequence.units.iter().enumerate() {
            let found =
                unit.agenda.fingerprints().next().and_then(|task| import.reader.take(task, unit.context));
            let own = found.map_or(0, |found| import.reader.blueprint.moves[found].rank);
            ranks.push(unit.after.iter().fold(own, |rank, before| rank.max(ranks[*before])));
            import.ready.push(Reverse((unit.section, ranks[number], number)));
            taken.extend(found);
        }
        taken.into_iter().for_each(|found| import.reader.put_back(found));
        import
    }

    /// False once there is nothing left.
    pub(super) fn step<'d>(
        &mut self,
        sequence: &mut Sequence<'d>,
        solution: &mut Solution<'d>,
        random: &mut Random,
    ) -> Result<bool> {
        let Some(&Reverse((section, rank, slot))) = self.ready.peek() else { return Ok(false) };
        let (unit, advised) = (sequence.slots[slot].unit, self.advised_way(sequence, solution, slot)?);
        let fits = advised
            .as_ref()
            .map_or(Ok(false), |(way, _)| append(sequence, solution, slot, way.clone(), random))?;
        self.ready.pop();
        for step in advised.into_iter().flat_map(|(_, moves)| moves) {
            self.reader.take(step.task, std::mem::replace(&mut self.contexts[unit], step.task));
        }
        let next = sequence.next_part(slot).and_then(|next| Some((next, sequence.slots[next].status.piece?)));
        if let Some((next, piece)) = next.filter(|_| fits) {
            let found = sequence.pieces.all[piece]
                .agenda
                .fingerprints()
                .next()
                .and_then(|task| self.reader.find(task, self.contexts[unit]));
            self.ready.push(Reverse((
                section,
                found.map_or(rank, |found| self.reader.blueprint.moves[found].rank),
                next,
            )));
        }
        Ok(true)
    }

    fn advised_way<'d>(
        &mut self,
        sequence: &mut Sequence<'d>,
        solution: &mut Solution<'d>,
        slot: usize,
    ) -> Result<Option<(Way, Vec<Move>)>> {
        let (unit, Some(piece)) = (sequence.slots[slot].unit, sequence.slots[slot].status.piece) else {
            return Ok(None);
        };
        let part = sequence.slots[slot].part;
        let (key, Sequence { pieces, chains, .. }) =
            (sequence.keys.top(sequence.units[unit].section) + 1, sequence);
        list_ways(pieces, solution, chains, (piece, (unit, part)), (key, true))?;
        for number in 0..pieces.all[piece].ways.len() {
            let way = pieces.all[piece].ways[number].clone();
            pieces.probe.run.moves = Some(Vec::new());
            let ending = pieces.run(solution, chains, (piece, way.script()), Source::At(key), &way.chains);
            let (moves, mut context, mut taken) =
                (pieces.probe.run.moves.take().unwrap_or_default(), self.contexts[unit], Vec::new());
            let agrees = ending? == Ending::Done
                && moves.iter().all(|step| {
                    let found = self.reader.take(step.task, std::mem::replace(&mut context, step.task));
                    taken.extend(found);
                    step.advice == Advice::Any
                        || found.is_some_and(|found| self.reader.blueprint.moves[found].advice == step.advice)
                });
            taken.into_iter().for_each(|found| self.reader.put_back(found));
            if agrees {
                return Ok(Some((way, moves)));
            }
        }
        Ok(None)
    }
}
