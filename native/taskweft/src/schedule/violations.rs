//! The time constraints that a step can break, in words.

use crate::diagnostics::Place;
use crate::eval::Demand;
use crate::ids::StepId;
use crate::state::State;
use crate::time::Millis;

#[derive(Clone)]
pub(crate) struct Violation {
    pub(crate) step: Option<StepId>,
    pub(crate) text: String,
    pub(crate) place: Place,
}

pub(super) fn missed(step: Option<StepId>, end: i64, deadline: i64, place: Place) -> Violation {
    let text = format!("would end at {}, after its deadline of {}", Millis(end), Millis(deadline));
    Violation { step, text, place }
}

pub(super) fn too_long(step: Option<StepId>, limit: i64, place: Place) -> Violation {
    Violation { step, text: format!("cannot end within the max_span of {}", Millis(limit)), place }
}

pub(super) fn taken(step: Option<StepId>, demand: &Demand, state: &State) -> Violation {
    let name = state.show(demand.name.into());
    let text = format!("cannot share `{name:#}` with another branch, which keeps or holds it");
    Violation { step, text, place: demand.place }
}
