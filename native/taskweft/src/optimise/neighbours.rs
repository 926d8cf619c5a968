//! Large neighbourhood search, for any domain: free a few choices of a plan or move a few turns, keep the rest, and let
//! the machine plan again. A slightly worse plan may be the next one to change, as in threshold accepting.

use super::blueprint::{Advice, Blueprint, Reader};
use super::guide::Guide;
use super::pruning::Ceiling;
use crate::eval::Random;
use crate::ids::{EntryId, Id};
use crate::solution::{Order, Solution, Work};

pub(super) struct Neighbours {
    reader: Reader,
    value: f64,
    /// What a step is worth on average.
    scale: f64,
    /// The moves that could go another way, and those with which a branch takes its turn.
    choices: Vec<usize>,
    turns: Vec<usize>,
    /// The most ways that any task has passed over.
    widest: usize,
}

impl Neighbours {
    pub(super) fn of(solution: &Solution, value: f64) -> Self {
        let (mut blueprint, mut choices, mut turns, mut widest) =
            (Blueprint::of(solution), Vec::new(), Vec::new(), 0);
        let work = |entry: usize| solution.tasks.nodes[solution.log[EntryId::new(entry)].node].work;
        for (number, step) in blueprint.moves.iter().enumerate() {
            let entry = step.rank as usize;
            let is_choice = match work(entry) {
                Work::Method(method) => solution.domain.methods[method].has_choice(),
                work => matches!(work.form(), Some(crate::model::Form::Goal(goal)) if goal.any_order),
            };
            if is_choice && step.advice != Advice::Any {
                choices.push(number);
                widest = widest.max(solution.log[EntryId::new(entry)].way as usize);
            }
            turns.extend((entry > 0 && matches!(work(entry - 1), Work::Turn(_))).then_some(number));
        }
        // In written order, HDDL has alternatives of its own.
        if solution.problem.traits.unranked && solution.mode.order == Order::Written {
            turns.clear();
        } else if !turns.is_empty() {
            blueprint.mode.order = Order::Free;
        }
        // That leaves room between any two.
        blueprint.moves.iter_mut().for_each(|step| step.rank *= 2);
        let scale = value / solution.steps.len().max(1) as f64;
        Self { reader: Reader::new(blueprint), value, scale, choices, turns, widest }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.choices.is_empty() && self.turns.len() < 2
    }

    /// A guide to a neighbour, and what that may be worth at most.
    pub(super) fn next(&self, random: &mut Random) -> (Guide, Ceiling) {
        let mut reader = self.reader.clone();
        let moves = &mut reader.blueprint.moves;
        let (mut at, is_local) = (random.below(self.choices.len()), random.chance(0.5));
        let moves_turns = self.turns.len() > 1 && (self.choices.is_empty() || random.chance(0.6));
        if moves_turns {
            let (from, to) = (random.below(self.turns.len()), random.below(self.turns.len()));
            let rank = moves[self.turns[to]].rank + if to > from { 1 } else { -1 };
            if random.chance(0.3) {
                moves[self.turns[to]].rank = moves[self.turns[from]].rank;
            }
            moves[self.turns[from]].rank = rank;
            moves[self.turns[from]].start = moves[self.turns[to]].start;
            at = self.choices.partition_point(|choice| *choice < self.turns[from]);
        }
        for freed in 0..random.below(4) + usize::from(!moves_turns) {
            let Some(step) = self.choices.get(at).map(|choice| &mut moves[*choice]) else { break };
            if let Advice::Take(way) = step.advice {
                let is_avoided = freed == 0 || random.chance(0.5);
                step.advice = if is_avoided {
                    Advice::Avoid(way, random.below(self.widest + 2) as u32)
                } else {
                    Advice::Any
                };
            }
            at = if is_local { at + 1 } else { random.below(self.choices.len()) };
        }
        let threshold =
            if random.chance(0.1) { self.scale * random.fraction() * random.fraction() } else { 0.0 };
        (
            Guide::new(reader, random.chance(0.7), 8 + 4 * self.widest as u64),
            Ceiling::UpTo(self.value + threshold),
        )
    }
}
