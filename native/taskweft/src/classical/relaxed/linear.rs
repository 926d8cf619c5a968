//! Numbers as weighted sums, so that what an operator does to a comparison can be told without a state.

use smallvec::SmallVec;

use crate::classical::logic::{Logic, Number, Operation, Term};

/// Each part is a variable, or an expression that is not linear.
#[derive(Clone, Default)]
pub(super) struct Linear {
    /// Sorted, and with no weight of zero.
    pub(super) parts: SmallVec<(Number, f64), 2>,
    pub(super) constant: f64,
}

/// The same for equal sums.
pub(super) type Key = (SmallVec<(Number, u64), 2>, u64);

impl Linear {
    pub(super) fn of(number: Number, factor: f64, logic: &Logic) -> Self {
        let mut linear = Self::default();
        linear.add(number, factor, logic);
        linear.tidied()
    }

    pub(super) fn add(&mut self, number: Number, factor: f64, logic: &Logic) {
        logic.work.update(|work| work + 2);
        match *logic.term(number) {
            Term::Constant(bits) => self.constant += factor * f64::from_bits(bits),
            Term::Sum(ref parts) => parts.iter().for_each(|part| self.add(*part, factor, logic)),
            Term::Apply(Operation::Product, a, b) if let Some(weight) = logic.as_constant(a) => {
                self.add(b, factor * weight, logic)
            }
            Term::Apply(Operation::Product, a, b) if let Some(weight) = logic.as_constant(b) => {
                self.add(a, factor * weight, logic)
            }
            Term::Apply(Operation::Quotient, a, b) if let Some(divisor) = logic.as_constant(b) => {
                self.add(a, factor / divisor, logic)
            }
            _ => self.parts.push((number, factor)),
        }
    }

    pub(super) fn tidied(mut self) -> Self {
        self.parts.sort_unstable_by_key(|(part, _)| *part);
        self.parts.dedup_by(|later, earlier| {
            earlier.1 += if later.0 == earlier.0 { later.1 } else { 0.0 };
            later.0 == earlier.0
        });
        self.parts.retain(|(_, weight)| *weight != 0.0);
        self
    }

    pub(super) fn value(&self, logic: &Logic, state: &[u64]) -> f64 {
        self.parts.iter().fold(self.constant, |sum, (part, weight)| sum + weight * logic.value(*part, state))
    }

    pub(super) fn key(&self) -> Key {
        (self.parts.iter().map(|(part, weight)| (*part, weight.to_bits())).collect(), self.constant.to_bits())
    }
}
