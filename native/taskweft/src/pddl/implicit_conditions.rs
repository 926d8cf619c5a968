//! The conditions that PDDL 2.1 puts on an action with numbers, beyond those that are written.

use super::lifted::{Amount, Change, Condition, Lifted, Literal, Operator, Role, Update};
use crate::diagnostics::Place;
use crate::error::Result;
use crate::limits::Meter;

pub(super) fn add(lifted: &Lifted, operator: &mut Operator, meter: &Meter) -> Result<()> {
    let place = operator.signature.place;
    let ending = operator.ending.as_mut().map(|ending| (&mut ending.conditions, &mut ending.changes));
    std::iter::once((&mut operator.conditions, &mut operator.changes))
        .chain(ending)
        .try_for_each(|(conditions, changes)| require_values(lifted, conditions, changes, place, meter))
}

/// An action cannot be used where it would calculate with something that has no value.
fn require_values(
    lifted: &Lifted,
    conditions: &mut Vec<Condition>,
    changes: &mut [Change],
    place: Place,
    meter: &Meter,
) -> Result<()> {
    for change in changes {
        // The plan's cost stands for this one.
        change.updates.retain(|update| {
            let function = update.target.predicate();
            lifted.roles[function] != Role::Tally
                || !lifted.predicates[function].name.eq_ignore_ascii_case("total-cost")
        });
        let mut needs = Vec::new();
        change.costs.iter().for_each(|cost| cost.require_value(place, &mut needs));
        for Update { target, node, amount } in &change.updates {
            match node.filter(|_| lifted.roles[target.predicate()] != Role::Tally) {
                Some(node) => Amount::joined(node, vec![Amount::Function(target.clone()), amount.clone()])
                    .require_value(place, &mut needs),
                None => amount.require_value(place, &mut needs),
            }
        }
        meter.spend(needs.len() * conditions.len())?;
        needs.retain(|need| !conditions.contains(need));
        if change.variables.is_empty() && change.conditions.is_empty() {
            conditions.extend(needs);
            continue;
        }
        for mut need in needs {
            match &mut need {
                Condition::Defined(Literal { holds, .. }) => *holds = false,
                Condition::Compare(comparison) => comparison.holds = !comparison.holds,
                _ => {}
            }
            let lacks = change.conditions.iter().cloned().chain([need]).collect();
            conditions.push(Condition::Exists(change.variables.clone(), lacks, false, place));
        }
    }
    Ok(())
}
