//! Puts an absent slot back, at its best place and in its best way.
//!
//! Places are tried in the order of their estimates, until no estimate is below the best real result. Work that belongs
//! together, such as a pickup and its delivery, is judged together.

use super::candidates::{Candidate, Manner, Shortlist, Survey, totals};
use super::chains::{Chain, Key};
use super::estimates::Estimates;
use super::pieces::{Source, Way};
use super::sequence::Sequence;
use crate::error::Result;
use crate::eval::Random;
use crate::optimise::probe::{Script, Shared};
use crate::solution::Solution;

/// The most slots that are judged together.
const DEEPEST: usize = 24;

#[derive(Default)]
pub(super) struct Inserter {
    pub(super) estimates: Estimates,
    pub(super) manner: Manner,
    /// The placements that stand, of those that the present insertion has made.
    made: Vec<(usize, Way, Key)>,
    /// How many places have been tried, in a running mean, before none was left that promised more.
    pub(super) need: f64,
}

impl Inserter {
    /// False if it has found no place; the sequence is then as it was.
    pub(super) fn insert<'d>(
        &mut self,
        sequence: &mut Sequence<'d>,
        solution: &mut Solution<'d>,
        slot: usize,
        random: &mut Random,
    ) -> Result<bool> {
        self.made.clear();
        self.insert_at_depth(sequence, solution, slot, 0, random)
    }

    fn insert_at_depth<'d>(
        &mut self,
        sequence: &mut Sequence<'d>,
        solution: &mut Solution<'d>,
        slot: usize,
        depth: usize,
        random: &mut Random,
    ) -> Result<bool> {
        let Some(piece) = sequence.slots[slot].status.piece else { return Ok(true) };
        let room = if self.manner.is_dogged && depth == 0 {
            256
        } else {
            (3.0 + 3.0 * self.need).min(24.0) as usize
        };
        let (mut list, Self { estimates, manner, .. }) = (Shortlist::new(room), &mut *self);
        Survey { sequence, solution, estimates, manner, random, slot }.fill(&mut list, piece)?;
        let mut candidates = list.candidates.into_iter();
        let (mark, score, made) = (sequence.mark(), sequence.score(), self.made.len());
        let follower = sole_follower(sequence, slot);
        let (mut tries, mut best, mut next) = (room.max(16), None::<(f64, Vec<_>)>, candidates.next());
        self.need *= 0.99;
        while let Some(Candidate { way: number, keys, .. }) = next {
            let Some(way) = sequence.pieces.all[piece].ways.get(number).cloned() else { break };
            if !self.manner.is_dogged && exceeds_total(sequence, solution, piece, &way)? {
                (next, self.need) = (candidates.find(|candidate| candidate.way != number), self.need + 0.01);
                continue;
            }
            let has_company = depth < DEEPEST && (way.rest.is_some() || follower.is_some());
            let mut fits = false;
            self.need += 0.01;
            if let Some(key) = sequence.keys.between(keys, slot, random) {
                self.made.push((slot, way.clone(), key));
                sequence.ceiling = best.as_ref().map_or(f64::INFINITY, |best| score + best.0);
                let placed = sequence.place(solution, slot, (way, key), has_company);
                sequence.ceiling = f64::INFINITY;
                fits = placed?;
            }
            if fits && has_company {
                fits =
                    match sequence.next_part(slot).filter(|next| sequence.absent.contains(next)).or(follower)
                    {
                        Some(companion) => {
                            self.insert_at_depth(sequence, solution, companion, depth + 1, random)?
                        }
                        None => sequence.broken.is_empty(),
                    };
            }
            tries = tries.saturating_sub(match (has_company, depth, fits) {
                (true, 1.., _) => 16,
                (true, 0, true) => 2,
                _ => 1,
            });
            let (added, least) =
                (sequence.score() - score, best.as_ref().map_or(f64::INFINITY, |best| best.0));
            let is_best = fits && added < least;
            let least = if is_best { added } else { least };
            next = candidates.next().filter(|next| {
                tries > 0 && f64::from(next.estimate) < least - 1e-5 * least.abs().min(f64::MAX)
            });
            if is_best && next.is_none() {
                return Ok(true);
            }
            best = if is_best { Some((added, self.made[made..].to_vec())) } else { best };
            self.made.truncate(made);
            sequence.undo(mark);
        }

        let Some((_, placements)) = best else { return Ok(false) };
        for (slot, way, key) in placements {
            self.made.push((slot, way.clone(), key));
            sequence.place(solution, slot, (way, key), true)?;
        }
        Ok(true)
    }
}

/// The unit that waits for this one alone, if it is absent too.
fn sole_follower(sequence: &Sequence, slot: usize) -> Option<usize> {
    let unit = &sequence.units[sequence.slots[slot].unit];
    let mut followers =
        unit.followers.iter().copied().filter(|follower| sequence.units[*follower].section == unit.section);
    followers.next().filter(|only| {
        followers.next().is_none() && sequence.units[*only].after.len() == 1 && sequence.absent.contains(only)
    })
}

/// Limits that hold only for some ways would be learnt as limits of all, so they are forgotten now and then.
pub(super) fn forget_limits(sequence: &mut Sequence) {
    let totals = sequence.chains.all.iter_mut().filter_map(|chain| chain.total.as_mut());
    totals.for_each(|total| (total.passes, total.fails) = (-1.0, f64::INFINITY));
}

/// A total that is too much after all the others is too much in the end, wherever the way goes.
fn exceeds_total<'d>(
    sequence: &mut Sequence<'d>,
    solution: &mut Solution<'d>,
    piece: usize,
    way: &Way,
) -> Result<bool> {
    if totals(sequence, way).all(|(sum, total)| sum <= total.passes && sum < total.fails) {
        return Ok(false);
    }
    let script = Script { is_lenient: true, ..way.script() };
    sequence.pieces.run(
        solution,
        &mut sequence.chains,
        (piece, script),
        Source::At(Key::MAX),
        &way.chains,
    )?;
    let exceeded = sequence.pieces.probe.run.exceeded.map(Shared::Cell);
    for (chain, gain) in &way.totals {
        let Chain { shared, total: Some(total), .. } = &mut sequence.chains.all[*chain as usize] else {
            continue;
        };
        let sum = total.sum + f64::from(*gain);
        match exceeded {
            None => total.passes = total.passes.max(sum),
            Some(cell) if cell == *shared && sum > total.passes => total.fails = total.fails.min(sum),
            Some(_) => {}
        }
    }
    Ok(exceeded.is_some())
}
