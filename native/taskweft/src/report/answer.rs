//! A plan and its schedule, as JSON.

use serde_json::json;

use super::Writer;
use crate::diagnostics::{Finding, MOST_FINDINGS};
use crate::error::Result;
use crate::ids::Id;
use crate::model::Quality;
use crate::model::{Objective, cost_value};
use crate::schedule::Slot;

use crate::solution::{Solution, labels};

impl Writer {
    /// `plan` and `temporal`, with the cost where there is one.
    pub(crate) fn answer(&mut self, solution: &Solution, quality: Option<Quality>) -> Result<&mut Self> {
        let (slots, steps) = (solution.schedule()?, 0..solution.step_count());
        self.reserve(128 + 128 * steps.len());
        self.raw("\"plan\":").steps(solution, steps);
        if solution.problem.traits.costed {
            self.raw(",\"cost\":").value(&solution.world.state.show(solution.cost()));
        }
        quality.inspect(|quality| _ = self.raw(",\"optimal\":").value(&quality.is_optimal));
        match quality.and_then(|quality| quality.bound).zip(solution.problem.minimize) {
            Some((bound, Objective::Cost)) => {
                self.raw(",\"bound\":").value(&solution.world.state.show(cost_value(bound)))
            }
            Some((bound, Objective::Makespan)) => self.raw(",\"bound\":").time(bound as i64),
            None => self,
        }
        .temporal(solution, &slots)
    }

    fn temporal(&mut self, solution: &Solution, slots: &[Slot]) -> Result<&mut Self> {
        let (origin, state) = (solution.origin().0, &solution.world.state);
        let violations = solution.timeline.as_ref().map_or(&[][..], |timeline| &timeline.violations);
        self.raw(",\"temporal\":{\"consistent\":")
            .value(&violations.is_empty())
            .raw(",\"origin\":")
            .time(origin);
        self.raw(",\"total\":")
            .time(slots.iter().map(|slot| slot.end().0).fold(solution.past.end, i64::max))
            .raw(",\"steps\":");
        // A step mostly starts when the last one ended, and lasts as long as the last of its action did.
        let (mut ended, mut openings, mut waits) = (None, [None; 16], None);
        self.list(slots.iter().enumerate(), |out, (place, slot)| {
            let action = solution.steps[solution.step_at(place)].action;
            let name = solution.domain.actions[action].name;
            out.once(&mut openings[action.index() % openings.len()], (name, slot.duration), |out| {
                out.raw("{\"action\":")
                    .value(state.text(name))
                    .raw(",\"duration\":")
                    .time(slot.duration.0)
                    .raw(",\"start\":");
            });
            out.once(&mut ended, slot.start, |out| _ = out.time(origin + slot.start.0)).raw(",\"end\":");
            out.once(&mut ended, slot.end(), |out| _ = out.time(origin + slot.end().0));
            if let Some(slack) = &slot.slack {
                out.raw(",\"latest_start\":").time(origin + slack.latest_start.0).raw(",\"after\":");
                out.once(&mut waits, slack.after.as_ptr(), |out| _ = out.value(&*slack.after));
            }
            out.raw("}");
        });
        if !violations.is_empty() {
            let violations = &violations[..violations.len().min(MOST_FINDINGS)];
            let findings = violations.iter().map(|violation| Finding::error(violation.place, "")).collect();
            let places = solution.domain.diagnose(findings, &state.meter)?;
            self.raw(",\"violations\":").list(violations.iter().zip(places), |out, (violation, place)| {
                let step = violation.step.and_then(|step| Some((step.index(), solution.steps.get(step)?.node)));
                let message = format!("`{}` {}", step.map_or("a task".to_owned(), |(_, node)| labels::task(solution, node)), violation.text);
                out.value(&json!({ "step": step.map(|(step, _)| step), "message": message, "pointer": place.pointer }));
            });
        }
        Ok(self.raw("}"))
    }
}
