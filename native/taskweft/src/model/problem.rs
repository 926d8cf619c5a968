//! What one call asks of a domain, and what it tells of the past.

use super::{Domain, Objective, Task, Traits};
use crate::error::{Error, Result};
use crate::state::{Fingerprint, Patch, Value};
use crate::time::{Clock, Millis};

pub struct Problem {
    pub(crate) tasks: Option<Vec<Task>>,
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

/// Below this, a float holds every whole number, so sums of whole costs are exact.
pub(crate) const EXACT_COSTS: f64 = (1u64 << 53) as f64;

/// How far two sums of the same costs may differ by their order of addition. Plans that close count as equal.
/// It stays below one, so whole costs are compared exactly.
pub(crate) fn rounding(sum: f64) -> f64 {
    (16.0 * f64::EPSILON * sum).min(0.25)
}

/// One step of a plan.
#[derive(Clone, Default)]
pub struct Call {
    pub(crate) action: u32,
    pub args: smallvec::SmallVec<[Value; 3]>,
}

impl Call {
    pub(crate) fn print(&self) -> Fingerprint {
        Self::print_of(self.action, &self.args)
    }

    pub(crate) fn print_of(action: u32, args: &[Value]) -> Fingerprint {
        Fingerprint::EMPTY.with(0, action.into()).with_values(args)
    }
}

/// What a caller saw of the world after some steps.
#[derive(Clone)]
pub struct Observation {
    pub(crate) after_steps: u32,
    pub(crate) patch: Patch,
    pub(crate) elapsed: Millis,
}

/// What earlier repairs have established.
#[derive(Clone, Default)]
pub struct History {
    pub observations: Vec<Observation>,
    pub banned: Vec<Call>,
}
