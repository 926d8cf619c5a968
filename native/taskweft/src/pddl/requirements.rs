//! The conditions that PDDL 2.1 puts on an action with numbers, beyond those that are written.

use super::lifted::{Amount, Change, Condition, Lifted, Literal, Operator, Relation, Role, Term, Update};
use crate::diagnostics::Place;
use crate::error::Result;
use crate::limits::Meter;

pub(super) fn add(lifted: &Lifted, operator: &mut Operator, meter: &Meter) -> Result<()> {
    let place = operator.signature.place;
    let ending = operator.ending.as_mut().map(|ending| (&mut ending.conditions, &mut ending.changes));
    std::iter::once((&mut operator.conditions, &mut operator.changes)).chain(ending).try_for_each(
        |(conditions, changes)| {
            require_values(lifted, conditions, changes, place);
            forbid_clashes(conditions, changes, place, meter)
        },
    )
}

pub(super) fn same_args<'l>(a: &'l Literal, b: &'l Literal) -> impl Iterator<Item = Condition> + 'l {
    let is_same = |(x, y): (&_, &_)| {
        Condition::Literal(Literal { relation: Relation::Equal, args: [*x, *y].into(), ..b.clone() })
    };
    a.args.iter().zip(&b.args).map(is_same)
}

/// An action cannot be used where it would change one number twice, unless both changes add or subtract.
fn forbid_clashes(
    conditions: &mut Vec<Condition>,
    changes: &[Change],
    place: Place,
    meter: &Meter,
) -> Result<()> {
    let all = Vec::from_iter(
        changes.iter().flat_map(|change| change.updates.iter().map(move |update| (change, update))),
    );
    let adds = |update: &Update| matches!(update.node, Some("math/add" | "math/sub"));
    for (at, (first, a)) in all.iter().enumerate().filter(|(_, (_, update))| !adds(update)) {
        meter.spend(8 * all.len())?;
        let others =
            all.iter().enumerate().filter(|(other, (_, b))| *other > at || adds(b)).map(|(_, other)| other);
        for (second, b) in others.filter(|(_, b)| a.target.relation == b.target.relation) {
            let differ =
                |terms: (&Term, &Term)| matches!(terms, (Term::Object(x), Term::Object(y)) if x != y);
            if !a.target.args.iter().zip(&b.target.args).any(differ) {
                let others = second.variables.iter().filter(|variable| !first.variables.contains(variable));
                let variables = first.variables.iter().chain(others).copied().collect();
                let both = first.conditions.iter().chain(&second.conditions).cloned();
                conditions.push(Condition::Exists(
                    variables,
                    both.chain(same_args(&a.target, &b.target)).collect(),
                    false,
                    place,
                ));
            }
        }
    }
    Ok(())
}

/// An action cannot be used where it would calculate with something that has no value.
fn require_values(lifted: &Lifted, conditions: &mut Vec<Condition>, changes: &mut [Change], place: Place) {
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
