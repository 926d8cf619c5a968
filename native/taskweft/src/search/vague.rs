//! The abstract values of the relaxation (a constant, an interval, or unknown), and what actions may do to each variable.

use hashbrown::HashMap;

use super::bounds::{self, Ranges};
use crate::error::Result;
use crate::eval::World;
use crate::model::{Domain, Expr, Operation};
use crate::state::Value;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Vague {
    Is(Value),
    Between(f64, f64),
    Any,
}

impl Vague {
    pub(super) fn range(self) -> Option<(f64, f64)> {
        match self {
            // Floats are not exact beyond this.
            Vague::Is(value) => {
                value.number().filter(|number| number.abs() < 1e15).map(|number| (number, number))
            }
            Vague::Between(least, greatest) => Some((least, greatest)),
            Vague::Any => None,
        }
    }

    pub(super) fn truth(self) -> Option<bool> {
        if let Vague::Is(value) = self { value.truth() } else { None }
    }

    pub(super) fn of(truth: Option<bool>) -> Self {
        truth.map_or(Vague::Any, |truth| Vague::Is(truth.into()))
    }
}

/// What actions may do to a variable.
#[derive(Default)]
pub(super) struct Trend {
    pub(super) rises: bool,
    pub(super) falls: bool,
    pub(super) literals: Vec<Value>,
    pub(super) is_wild: bool,
}

pub(super) fn trends(domain: &Domain, world: &mut World, ranges: &mut Ranges) -> Result<HashMap<u32, Trend>> {
    let mut trends = HashMap::<_, Trend>::new();
    for (action, effect) in
        domain.actions.iter().flat_map(|action| action.effects().map(move |effect| (action, effect)))
    {
        world.state.spend(4)?;
        let trend = trends.entry(world.state.origin(effect.pointer.start).variable).or_default();
        match &effect.operation {
            Operation::Set(Expr::Literal(value)) if !value.is_compound() => trend.literals.push(*value),
            Operation::Set(Expr::Call { node, inputs, .. })
                if matches!(&inputs[..], [Expr::Read(read), _] if read.is_same(&effect.pointer))
                    && matches!(node.name, "math/add" | "math/sub")
                    && bounds::least(domain, world, ranges, &action.body, &inputs[1])? >= 0.0 =>
            {
                *if node.name == "math/add" { &mut trend.rises } else { &mut trend.falls } = true;
            }
            _ => trend.is_wild = true,
        }
    }
    Ok(trends)
}

pub(super) fn combine(node: &str, a: Vague, b: Vague) -> Vague {
    let both = |truth| a.truth() == Some(truth) && b.truth() == Some(truth);
    match (node, a.range().zip(b.range())) {
        ("math/and", _) if a.truth() == Some(false) || b.truth() == Some(false) => Vague::of(Some(false)),
        ("math/or", _) if both(false) => Vague::of(Some(false)),
        ("math/add", Some((a, b))) => Vague::Between(a.0 + b.0, a.1 + b.1),
        ("math/sub", Some((a, b))) => Vague::Between(a.0 - b.1, a.1 - b.0),
        ("math/lt", Some((a, b))) | ("math/gt", Some((b, a))) => Vague::of((a.0 >= b.1).then_some(false)),
        ("math/le", Some((a, b))) | ("math/ge", Some((b, a))) => Vague::of((a.0 > b.1).then_some(false)),
        _ => Vague::Any,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comparison_is_false_only_if_it_is_for_every_value() {
        let (load, limit) = (Vague::Between(0.0, f64::INFINITY), Vague::Is(200.into()));
        let with = |kg: i64| combine("math/add", load, Vague::Is(kg.into()));
        assert_eq!(combine("math/le", with(201), limit).truth(), Some(false));
        assert_eq!(combine("math/le", with(200), limit).truth(), None);
        assert_eq!(combine("math/gt", limit, with(200)).truth(), Some(false));
        assert_eq!(combine("math/ge", with(0), limit).truth(), None);
    }
}
