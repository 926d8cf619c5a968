//! What becomes of the functions once all is read: which are only tallies, and what the metric makes each action cost.

use super::lifted::{Amount, Change, Condition, Lifted, Literal, Metric, Operator, Relation, Role, Update};
use crate::diagnostics::Finding;
use crate::error::Result;
use crate::limits::Meter;

/// Gives a warning if the metric is not one that can be minimised.
pub(super) fn settle(lifted: &mut Lifted, meter: &Meter) -> Result<Option<Finding>> {
    find_tallies(lifted);
    let (mut operators, mut warning) = (std::mem::take(&mut lifted.operators), None);
    if let Some((measure, place)) = lifted.measure.take() {
        let mut terms = Vec::new();
        let is_linear = weigh(lifted, &measure, 1.0, &mut terms).is_some();
        let updates = || operators.iter().flat_map(Operator::all_changes).flat_map(|change| &change.updates);
        meter.spend(4 * terms.len() * updates().count())?;
        let only_grows = |(function, weight): &(Option<Literal>, f64)| match function {
            Some(function) => updates()
                .filter(|update| update.target.relation == function.relation)
                .all(|update| rate(update, *weight).is_some()),
            None => *weight > 0.0,
        };
        if is_linear && terms.iter().all(only_grows) {
            let is_durative = operators.iter().any(|operator| operator.ending.is_some());
            let (time, costs) =
                (terms.iter().any(|term| term.0.is_none()), terms.iter().any(|term| term.0.is_some()));
            lifted.metric = Metric { has_costs: costs || !time, has_time: time, is_ignored: false };
            // Without durations, each step takes one unit of time.
            terms.retain(|(function, _)| function.is_some() || !is_durative);
            operators
                .iter_mut()
                .filter(|_| lifted.metric.has_costs)
                .for_each(|operator| charge(operator, &terms));
        } else {
            lifted.metric.is_ignored = true;
            let help = "a metric is minimised if it is a weighted sum that no action improves";
            warning = Some(
                Finding::warning(place, "plans are valid, but this metric is not optimised")
                    .help(help.to_owned()),
            );
        }
    }
    operators.iter_mut().for_each(|operator| require_values(lifted, operator));
    lifted.operators = operators;
    Ok(warning)
}

/// A tally is a function that actions only add to, and that nothing but the metric reads.
fn find_tallies(lifted: &mut Lifted) {
    let mut is_tally = Vec::from_iter(
        lifted
            .roles
            .iter()
            .zip(&lifted.is_written)
            .map(|(role, is_written)| *role == Role::Function && *is_written),
    );
    let mut read = |amount: &Amount| {
        if let Amount::Function(function) = amount {
            is_tally[function.predicate()] = false;
        }
    };
    lifted.operators.iter().for_each(|operator| operator.visit_amounts(&mut read));
    let recipes = lifted
        .recipes
        .iter()
        .chain(&lifted.network)
        .chain(&lifted.goal)
        .chain(lifted.rules.iter().map(|(_, rule)| rule));
    recipes.flat_map(|recipe| &recipe.conditions).for_each(|condition| condition.visit_amounts(&mut read));
    for update in lifted.operators.iter().flat_map(Operator::all_changes).flat_map(|change| &change.updates) {
        is_tally[update.target.predicate()] &= matches!(update.node, Some("math/add" | "math/sub"));
    }
    lifted
        .roles
        .iter_mut()
        .zip(is_tally)
        .filter(|(_, is_tally)| *is_tally)
        .for_each(|(role, _)| *role = Role::Tally);
}

/// Adds the functions that change, and the time, each with its weight. None unless the amount is a sum of those.
fn weigh(
    lifted: &Lifted,
    amount: &Amount,
    weight: f64,
    terms: &mut Vec<(Option<Literal>, f64)>,
) -> Option<()> {
    match amount {
        _ if weight == 0.0 || lifted.is_constant(amount) => {}
        Amount::TotalTime => terms.push((None, weight)),
        Amount::Function(function) => terms.push((Some(function.clone()), weight)),
        Amount::Apply(node, parts) => match (*node, &**parts) {
            ("math/add" | "math/sub", [a, b]) => {
                weigh(lifted, a, weight, terms)?;
                weigh(lifted, b, if *node == "math/add" { weight } else { -weight }, terms)?;
            }
            ("math/mul", [Amount::Number(factor), rest] | [rest, Amount::Number(factor)]) => {
                weigh(lifted, rest, weight * factor, terms)?
            }
            ("math/div", [rest, Amount::Number(divisor)]) if *divisor != 0.0 => {
                weigh(lifted, rest, weight / divisor, terms)?
            }
            _ => return None,
        },
        Amount::Number(_) | Amount::Duration => {}
    }
    Some(())
}

/// What the metric gains for each unit of an update's amount. None unless it is a gain.
fn rate(update: &Update, weight: f64) -> Option<f64> {
    let rate = [("math/add", weight), ("math/sub", -weight)]
        .into_iter()
        .find(|(node, _)| Some(*node) == update.node)?
        .1;
    let sign = if let Amount::Number(number) = update.amount { number } else { 1.0 };
    (rate * sign >= 0.0).then_some(rate)
}

fn charge(operator: &mut Operator, terms: &[(Option<Literal>, f64)]) {
    let per_step = terms.iter().filter(|(function, _)| function.is_none());
    operator.changes[0].costs.extend(per_step.map(|(_, weight)| Amount::Number(*weight)));
    for changes in std::iter::once(&mut operator.changes)
        .chain(operator.ending.as_mut().map(|ending| &mut ending.changes))
    {
        for (at, (function, weight)) in
            (0..changes.len()).flat_map(|at| terms.iter().map(move |term| (at, term)))
        {
            let Some(function) = function else { continue };
            for update in changes[at]
                .updates
                .clone()
                .into_iter()
                .filter(|update| update.target.relation == function.relation)
            {
                let rate = rate(&update, *weight).unwrap_or(0.0);
                let cost = if rate == 1.0 {
                    update.amount
                } else {
                    Amount::joined("math/mul", vec![Amount::Number(rate), update.amount])
                };
                if update.target.args == function.args {
                    changes[at].costs.push(cost);
                    continue;
                }
                // The metric names one of the function's values, so the cost is only for an update of that one.
                let is_same = |(a, b): (&_, &_)| {
                    Condition::Literal(Literal {
                        relation: Relation::Equal,
                        args: [*a, *b].into(),
                        ..function.clone()
                    })
                };
                let mut own = changes[at].under_same_conditions();
                own.conditions.extend(update.target.args.iter().zip(&function.args).map(is_same));
                changes.push(Change { costs: vec![cost], ..own });
            }
        }
    }
}

/// An action cannot be used where it would calculate with something that has no value.
fn require_values(lifted: &Lifted, operator: &mut Operator) {
    let ending = operator.ending.as_mut().map(|ending| (&mut ending.conditions, &mut ending.changes));
    for (conditions, changes) in
        std::iter::once((&mut operator.conditions, &mut operator.changes)).chain(ending)
    {
        for change in changes {
            // The plan's cost stands for this one.
            change.updates.retain(|update| {
                let function = update.target.predicate();
                lifted.roles[function] != Role::Tally
                    || !lifted.predicates[function].name.eq_ignore_ascii_case("total-cost")
            });
            let (mut needs, place) = (Vec::new(), operator.signature.place);
            change.costs.iter().for_each(|cost| cost.require_value(place, &mut needs));
            for Update { target, node, amount } in &change.updates {
                match node.filter(|_| lifted.roles[target.predicate()] != Role::Tally) {
                    Some(node) => {
                        Amount::joined(node, vec![Amount::Function(target.clone()), amount.clone()])
                            .require_value(place, &mut needs)
                    }
                    None => amount.require_value(place, &mut needs),
                }
            }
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
    }
}
