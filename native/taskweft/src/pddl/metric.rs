//! What becomes of the functions once all is read: which are only tallies, and what the metric makes each action cost.

use super::implicit_conditions;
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
        let signs = Signs::new(lifted, &Vec::from_iter(updates()), meter)?;
        let is_gain = |update: &Update, weight: f64| match (rate(update, weight), &update.amount) {
            (Some(rate), Amount::Number(number)) => rate * number >= 0.0,
            (rate, amount) => rate.is_some_and(|rate| rate >= 0.0) && signs.is_never_negative(amount),
        };
        let only_grows = |(function, weight): &(Option<Literal>, f64)| match function {
            Some(function) => updates()
                .filter(|update| update.target.relation == function.relation)
                .all(|update| is_gain(update, *weight)),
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
            let help =
                "a metric is minimised if it is a sum of functions, times numbers, that no action can lower";
            warning = Some(
                Finding::warning(place, "plans are valid, but this metric is not optimised")
                    .help(help.to_owned()),
            );
        }
    }
    operators.iter_mut().try_for_each(|operator| implicit_conditions::add(lifted, operator, meter))?;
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

/// What the metric gains for each unit of an update's amount. None unless the update adds or subtracts.
fn rate(update: &Update, weight: f64) -> Option<f64> {
    [("math/add", weight), ("math/sub", -weight)]
        .into_iter()
        .find(|(node, _)| Some(*node) == update.node)
        .map(|(_, rate)| rate)
}

/// For each function, whether it may ever be negative.
struct Signs(Vec<bool>);

impl Signs {
    fn new(lifted: &Lifted, updates: &[&Update], meter: &Meter) -> Result<Self> {
        let mut signs = Self(vec![false; lifted.predicates.len()]);
        for (fact, value) in &lifted.facts {
            signs.0[fact.predicate()] |= value.is_some_and(|value| value < 0.0);
        }
        while let Some(update) = updates.iter().find(|update| {
            let may_lower = update.node == Some("math/sub") || !signs.is_never_negative(&update.amount);
            may_lower && !signs.0[update.target.predicate()]
        }) {
            meter.spend(8 * updates.len())?;
            signs.0[update.target.predicate()] = true;
        }
        Ok(signs)
    }

    fn is_never_negative(&self, amount: &Amount) -> bool {
        match amount {
            Amount::Number(number) => *number >= 0.0,
            Amount::Function(function) => !self.0[function.predicate()],
            Amount::Duration | Amount::TotalTime => true,
            Amount::Apply("math/sub", _) => false,
            Amount::Apply("math/mul", parts) if parts[0] == parts[1] => true,
            Amount::Apply(_, parts) => parts.iter().all(|part| self.is_never_negative(part)),
        }
    }
}

fn same_args<'l>(a: &'l Literal, b: &'l Literal) -> impl Iterator<Item = Condition> + 'l {
    let is_same = |(x, y): (&_, &_)| {
        Condition::Literal(Literal { relation: Relation::Equal, args: [*x, *y].into(), ..b.clone() })
    };
    a.args.iter().zip(&b.args).map(is_same)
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
                let mut own = changes[at].under_same_conditions();
                own.conditions.extend(same_args(&update.target, function));
                changes.push(Change { costs: vec![cost], ..own });
            }
        }
    }
}
