//! A value in terms of the state before an action.

use super::fluents::Fluents;
use crate::classical::logic::{Formula, Logic, Number};
use crate::model::EXACT_COSTS;
use crate::state::Value;

#[derive(Clone)]
pub(super) enum Symbolic {
    Known(Value),
    /// What a finite fluent holds, with the default for while it is not set.
    Held(u32, Value),
    Test(Formula),
    Number(Number),
    /// How many of the formulas hold.
    Count(Vec<Formula>),
    Unknown,
}

impl Symbolic {
    /// Whether it is this value. Two numbers, of which one is calculated, are not compared here.
    pub(super) fn is(&self, value: Value, fluents: &mut Fluents, logic: &mut Logic) -> Formula {
        match *self {
            Self::Held(fluent, default) => {
                let mut holds = |value| Formula::atom(fluents.atom(fluent, value));
                match value.simplified() {
                    value if value != default.simplified() || value.is_absent() => holds(value),
                    value => logic.any(vec![holds(value), holds(Value::ABSENT)]),
                }
            }
            Self::Known(own) => Formula::of(own == value),
            Self::Test(formula) if value == Value::TRUE || value == Value::FALSE => {
                formula.negated_if(value == Value::FALSE)
            }
            Self::Unknown => Formula::UNKNOWN,
            _ => Formula::FALSE,
        }
    }

    /// Anything but a boolean or null is a fault, which is for the real search to meet.
    pub(super) fn truth(&self, fluents: &mut Fluents, logic: &mut Logic) -> Formula {
        match *self {
            Self::Known(value) => value.truth().map_or(Formula::UNKNOWN, Formula::of),
            Self::Test(formula) => formula,
            Self::Held(fluent, default) if default.or(Value::NULL).truth().is_some() => {
                fluents.all[fluent as usize].is_tested = true;
                self.is(Value::TRUE, fluents, logic)
            }
            _ => Formula::UNKNOWN,
        }
    }

    /// None unless it is a number that a float holds exactly.
    pub(super) fn number(&self, logic: &mut Logic) -> Option<Number> {
        match *self {
            Self::Number(number) => Some(number),
            Self::Known(value) => value
                .number()
                .filter(|number| number.abs() < EXACT_COSTS)
                .map(|number| logic.constant(number)),
            _ => None,
        }
    }

    pub(super) fn of_formula(formula: Formula) -> Self {
        match formula {
            Formula::TRUE | Formula::FALSE => Self::Known((formula == Formula::TRUE).into()),
            Formula::UNKNOWN => Self::Unknown,
            _ => Self::Test(formula),
        }
    }

    pub(super) fn of_number(number: Number, logic: &Logic) -> Self {
        let extent = logic.extent_of(number);
        if extent.is_inexact || extent.is_too_large() { Self::Unknown } else { Self::Number(number) }
    }
}
