//! A plan and its schedule, as JSON.

use serde_json::json;

use super::Writer;
use crate::diagnostics::{Finding, MOST_FINDINGS};
use crate::error::Result;
use crate::schedule::Slot;
use crate::search::Search;

impl Writer {
    /// `plan` and `temporal`, with the cost where there is one.
    pub(crate) fn answer(
        &mut self,
        search: &mut Search,
        first: usize,
        optimal: Option<bool>,
    ) -> Result<&mut Self> {
        let (slots, steps) = (search.schedule()?, first..search.step_count());
        self.reserve(128 + 128 * steps.len());
        self.raw("\"plan\":").steps(search, steps);
        if search.problem.traits.costed {
            self.raw(",\"cost\":").value(&search.world.state.show(search.cost_from(first)));
        }
        optimal.inspect(|optimal| _ = self.raw(",\"optimal\":").value(optimal));
        self.temporal(search, &slots, first)
    }

    fn temporal(&mut self, search: &Search, slots: &[Slot], first: usize) -> Result<&mut Self> {
        let (origin, state) = (search.origin().0, &search.world.state);
        let violations = search.timeline.as_ref().map_or(&[][..], |timeline| &timeline.violations);
        self.raw(",\"temporal\":{\"consistent\":")
            .value(&violations.is_empty())
            .raw(",\"origin\":")
            .time(origin);
        self.raw(",\"total\":")
            .time(slots.iter().map(|slot| slot.end().0).max().unwrap_or(0))
            .raw(",\"steps\":");
        // A step mostly starts when the last one ended, and lasts as long as the last of its action did.
        let (mut ended, mut openings) = (None, [None; 16]);
        self.list(slots.iter().enumerate().skip(first), |out, (step, slot)| {
            let (action, (name, _)) = (search.step(step).0, search.named_step(step));
            out.once(&mut openings[action as usize % openings.len()], (name, slot.duration), |out| {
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
                out.list(
                    slack.after.iter().filter_map(|step| (*step as usize).checked_sub(first)),
                    |out, step| _ = out.value(&step),
                );
            }
            out.raw("}");
        });
        if !violations.is_empty() {
            let violations = &violations[..violations.len().min(MOST_FINDINGS)];
            let findings = violations.iter().map(|violation| Finding::error(violation.place, "")).collect();
            let places = search.domain.diagnose(findings, &state.meter)?;
            self.raw(",\"violations\":").list(violations.iter().zip(places), |out, (violation, place)| {
                let message = format!(
                    "`{}` {}",
                    search.label(search.steps[violation.step as usize].node),
                    violation.text
                );
                out.value(&json!({ "step": violation.step, "message": message, "pointer": place.pointer }));
            });
        }
        Ok(self.raw("}"))
    }
}
