//! Runs a plan in which each step may fail by chance.

use super::planning::{Tasks, with_plan};
use crate::diagnostics::did_you_mean;
use crate::error::{Error, Result};
use crate::eval::Random;
use crate::json::{Json, Tape};
use crate::limits::Meter;
use crate::model::{Call, Callee};
use crate::report::Writer;
use crate::search::run_call;
use crate::solution::Solution;
use crate::time::Clock;

/// `probabilities` is a list with each step's chance of success, or an object with each action's. The rest succeed.
pub fn execute(
    document: &[u8],
    plan: &[u8],
    probabilities: &[u8],
    seed: u64,
    meter: Meter,
) -> Result<Vec<u8>> {
    let probabilities = Tape::parse_argument("probabilities", probabilities, &meter)?;
    with_plan((document, plan), (Clock::default(), Tasks::Optional), meter, |search, steps, out| {
        let solution = search.solution();
        let (chances, mut random, mut state_json) = (
            chances(probabilities.root(), solution, steps)?,
            Random(seed),
            Writer::new(&solution.world.state.meter),
        );
        let mut failed_at = None;
        out.raw("{\"steps\":[");
        for (index, (call, chance)) in steps.iter().zip(chances).enumerate() {
            let succeeded = random.fraction() < chance && run_call(solution, index, call)?;
            out.raw(if index == 0 { "{\"action\":" } else { ",{\"action\":" });
            out.call(&solution.world.state, solution.domain.action_name(call), &call.args);
            out.raw(",\"succeeded\":").value(&succeeded).raw(",\"state_json\":");
            if !succeeded {
                out.raw("null}");
                failed_at = Some(index);
                break;
            }
            solution.world.state.afford_contents()?;
            out.value(&state_json.value(&solution.world.state.contents()).finish_text()?).raw("}");
        }
        out.raw("],\"completed\":")
            .value(&failed_at.unwrap_or(steps.len()))
            .raw(",\"failed_at\":")
            .value(&failed_at)
            .raw("}");
        Ok(())
    })
}

fn chances(given: Json, solution: &Solution, steps: &[Call]) -> Result<Vec<f64>> {
    let (domain, state) = (solution.domain, &solution.world.state);
    let chance = |what: &str, json: Json| {
        let outside =
            || Error::argument(format!("the probability of {what} must be a number from 0 to 1, got {json}"));
        json.number().filter(|chance| (0.0..=1.0).contains(chance)).ok_or_else(outside)
    };
    if !given.is_list() && !given.is_object() {
        return Err(Error::argument(format!(
            "expected the probabilities to be an array or an object, got {}",
            given.kind()
        )));
    }
    let mut by_action = hashbrown::HashMap::new();
    for (name, json) in given.entries() {
        let Some(action) = state.find(name).filter(|name| {
            domain.names.callees.get(name).is_some_and(|known| matches!(known.0, Callee::Action(_)))
        }) else {
            let help = did_you_mean(name, domain.action_names().map(|known| state.text(known)))
                .map_or(String::new(), |help| format!("; {help}"));
            return Err(Error::argument(format!("probabilities: unknown action `{name}`{help}")));
        };
        by_action.insert(action, chance(name, json)?);
    }
    let mut chances = given
        .items()
        .enumerate()
        .map(|(step, json)| chance(&format!("step {step}"), json))
        .collect::<Result<Vec<_>>>()?;
    let unlisted = steps
        .iter()
        .skip(chances.len())
        .map(|call| by_action.get(&domain.action_name(call)).copied().unwrap_or(1.0));
    chances.extend(unlisted);
    Ok(chances)
}
