//! What one way through an action's body, an axiom or a part of the goal needs and does.

use smallvec::SmallVec;

use crate::classical::logic::{Formula, Number};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Call(u32),
    /// The axiom of a derived fluent.
    Rule(u32),
    Goal(u32),
}

/// How a way goes on where the state decides.
#[derive(Clone, Copy)]
pub(super) enum Decision {
    /// A fluent has the value of this atom.
    Atom(u32),
    Branch(bool),
}

/// All its formulas and numbers are about the state before it.
pub(super) struct Draft {
    pub(super) subject: Subject,
    pub(super) needs: SmallVec<Formula, 8>,
    /// In order: a condition, and the atom that then comes to hold.
    pub(super) effects: SmallVec<(Formula, u32), 6>,
    /// The new value of each numeric fluent that it changes.
    pub(super) updates: Vec<(u32, Number)>,
    pub(super) cost: f64,
    pub(super) surcharge: Option<Number>,
    pub(super) duration: Option<Number>,
}

impl Draft {
    pub(super) fn new(subject: Subject) -> Self {
        let (needs, effects, updates) = Default::default();
        Self { subject, needs, effects, updates, cost: 1.0, surcharge: None, duration: None }
    }
}
