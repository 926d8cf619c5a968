//! The relaxed task as a graph of facts and their achievers.
//!
//! A fact is an atom, a negated atom, a comparison, or a formula that has parts. An achiever gives its facts once
//! enough of its needs are reached. A comparison is achieved by each operator that moves it the right way, and that
//! may have to be repeated: Scala, Haslum and Thiébaux's subgoaling relaxation.

use super::linear::Linear;
use crate::classical::lists::Lists;
use crate::classical::logic::Formula;
use crate::classical::task::{Task, bits};

pub(super) const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Achiever {
    /// How many of its needs must be reached.
    pub(super) wants: u32,
    /// `NONE` if it only joins the parts of a formula.
    pub(super) operator: u32,
    /// Its place among the graph's rates, if it moves a comparison.
    pub(super) rate: u32,
}

/// How far one use of an operator moves a comparison.
#[derive(Clone, Copy)]
pub(super) struct Rate {
    pub(super) comparison: u32,
    /// None if that depends on the state.
    pub(super) step: Option<f64>,
}

/// That a sum is above zero or, unless it is strict, at zero.
pub(super) struct Comparison {
    pub(super) fact: u32,
    pub(super) sum: Linear,
    pub(super) is_strict: bool,
    /// The least shortfall that an assignment may leave. Increases need make up no more than that.
    pub(super) after_jump: f64,
}

impl Comparison {
    pub(super) fn new(fact: u32, sum: Linear, is_strict: bool) -> Self {
        Self { fact, sum, is_strict, after_jump: f64::INFINITY }
    }
}

#[derive(Default)]
pub(crate) struct Graph {
    /// What each fact stands for, or else `UNKNOWN`. The first are the task's atoms.
    pub(super) formulas: Vec<Formula>,
    pub(super) achievers: Vec<Achiever>,
    pub(super) needs: Lists,
    pub(super) gives: Lists,
    pub(super) needed_by: Lists,
    pub(super) given_by: Lists,
    /// The atoms that are needed, and those whose negations are, with the facts of those.
    pub(super) positive: Vec<u64>,
    pub(super) negative: Vec<u64>,
    pub(super) negations: Vec<u32>,
    pub(super) comparisons: Vec<Comparison>,
    pub(super) rates: Vec<Rate>,
    /// A fact that holds in every state, and one for the whole goal.
    pub(super) always: u32,
    pub(super) done: u32,
    /// The fact of each part of the goal.
    pub(super) goal: Vec<u32>,
}

/// What holds in one state.
#[derive(Default)]
pub(super) struct Outset {
    pub(super) facts: Vec<u32>,
    /// How far each comparison is from holding.
    shortfalls: Vec<f64>,
    scratch: Vec<u64>,
}

impl Graph {
    pub(super) fn fact_count(&self) -> usize {
        self.formulas.len()
    }

    /// The units of work in going once through it.
    pub(crate) fn size(&self) -> usize {
        (self.fact_count() + self.achievers.len() + self.needs.size() + self.gives.size()) / 4
    }

    pub(super) fn look(&self, task: &Task, state: &[u64], outset: &mut Outset) {
        let Outset { facts, shortfalls, .. } = outset;
        facts.clear();
        facts.push(self.always);
        facts.extend(bits(state.iter().zip(&self.positive).map(|(word, needed)| word & needed)));
        let lacking = bits(state.iter().zip(&self.negative).map(|(word, needed)| !word & needed));
        facts.extend(lacking.map(|bit| self.negations[bit as usize]));
        shortfalls.clear();
        for Comparison { fact, sum, is_strict, .. } in &self.comparisons {
            let value = sum.value(&task.logic, state);
            // A sum in another order may round otherwise, so the formula decides wherever there is one.
            let holds = match self.formulas[*fact as usize] {
                formula if formula != Formula::UNKNOWN && !(value.abs() > 1e-3 && !sum.parts.is_empty()) => {
                    task.logic.holds(formula, state)
                }
                _ => value > 0.0 || (!is_strict && value > -1e-6),
            };
            facts.extend(holds.then_some(*fact));
            shortfalls.push(-value);
        }
    }

    /// The least number of uses that an achiever needs, as a fraction. It is 1 unless its step is constant.
    #[inline]
    pub(super) fn least_uses(&self, achiever: u32, outset: &Outset) -> f64 {
        match self.rates.get(self.achievers[achiever as usize].rate as usize) {
            Some(&Rate { comparison, step: Some(step) }) => {
                let after_jump = self.comparisons[comparison as usize].after_jump;
                (outset.shortfalls[comparison as usize].min(after_jump) / step).max(1.0)
            }
            _ => 1.0,
        }
    }

    /// The number of uses that an achiever with a rate is likely to need.
    pub(super) fn uses(&self, achiever: Achiever, task: &Task, state: &[u64], outset: &mut Outset) -> u32 {
        const MOST: f64 = 1e5;
        let Rate { comparison, step } = self.rates[achiever.rate as usize];
        let (shortfall, comparison) =
            (outset.shortfalls[comparison as usize], &self.comparisons[comparison as usize]);
        let step = step.unwrap_or_else(|| {
            state.clone_into(&mut outset.scratch);
            for (word, value) in &task.operators[achiever.operator as usize].updates {
                outset.scratch[*word as usize] = task.logic.value(*value, state).to_bits();
            }
            let step = comparison.sum.value(&task.logic, &outset.scratch) + shortfall;
            // It does not help yet. Its needs stand for the work of making it help.
            if step > 0.0 { step } else { 1.0 }
        });
        let uses =
            if comparison.is_strict { (shortfall / step).floor() + 1.0 } else { (shortfall / step).ceil() };
        if uses > 1.0 { uses.min(MOST) as u32 } else { 1 }
    }
}
