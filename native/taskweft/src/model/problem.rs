//! What one call asks of a domain, and what it tells of the past.

use super::{Domain, Objective, Task, Traits};
use crate::error::{Error, Result};
use crate::ids::{ActionId, Id};
use crate::state::{Fingerprint, Patch, State, Value};
use crate::time::{Clock, Millis};

pub struct Problem {
    pub(crate) tasks: Option<Vec<Task>>,
    /// Tasks that repairs have put after those.
    pub(crate) added: Vec<Task>,
    pub(crate) traits: Traits,
    pub(crate) minimize: Option<Objective>,
    pub(crate) clock: Clock,
    pub(crate) fast: bool,
    pub(crate) seed: u64,
}

impl Problem {
    pub(crate) fn tasks<'d>(&'d self, domain: &'d Domain) -> Result<&'d [Task]> {
        let nothing = || {
            Error::argument(
                "nothing to plan: the document has no \"tasks\", \"todo_list\" or \"goals\" array",
            )
        };
        self.tasks.as_deref().or(domain.tasks.as_deref()).ok_or_else(nothing)
    }
}

/// What the search has proved of a plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quality {
    pub is_optimal: bool,
    /// No plan costs less, or takes fewer milliseconds. Release 0.4.0 stored none.
    pub bound: Option<f64>,
}

/// Below this, a float holds every whole number, so sums of whole costs are exact.
pub(crate) const EXACT_COSTS: f64 = (1u64 << 53) as f64;

/// A cost as it is shown: whole where it can be.
pub fn cost_value(cost: f64) -> Value {
    if cost < EXACT_COSTS { Value::from(cost).simplified() } else { cost.into() }
}

/// How far two sums of the same costs may differ by their order of addition. Plans that close count as equal.
/// It stays below one, so whole costs are compared exactly.
pub(crate) fn rounding(sum: f64) -> f64 {
    (16.0 * f64::EPSILON * sum).min(0.25)
}

/// One step of a plan.
#[derive(Clone)]
pub struct Call {
    pub(crate) action: ActionId,
    pub args: smallvec::SmallVec<Value, 3>,
}

impl Call {
    /// Tells apart calls whose arguments are not identical.
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        Self::fingerprint_of(self.action, &self.args)
    }

    pub(crate) fn fingerprint_of(action: ActionId, args: &[Value]) -> Fingerprint {
        Fingerprint::EMPTY.with(0, action.index() as u64).with_values(args)
    }

    /// Tells apart calls whose arguments are not equal.
    pub(crate) fn identity(action: ActionId, args: &[Value], state: &State) -> Fingerprint {
        state
            .meter
            .charge(args.iter().map(|arg| if arg.is_compound() { state.weight(*arg) / 8 } else { 1 }).sum());
        state.fingerprint_by_value(args).with(0, action.index() as u64)
    }
}

/// A set of calls, by their identities.
#[derive(Clone, Default)]
pub(crate) struct Calls(pub(crate) hashbrown::HashSet<Fingerprint>);

impl Calls {
    #[inline]
    pub(crate) fn contains(&self, action: ActionId, args: &[Value], state: &State) -> bool {
        !self.0.is_empty() && self.0.contains(&Call::identity(action, args, state))
    }
}

/// What a caller saw of the world after some steps.
#[derive(Clone, Default)]
pub struct Observation {
    pub(crate) patch: Patch,
    /// No later step starts before this.
    pub(crate) elapsed: Millis,
}
