//! The symbolic value of each kind of expression.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::fluents::Range;
use super::symbolic::{Evaluator, Outcome};
use super::values::Symbolic;
use crate::classical::logic::{Formula, Number, Operation, Term};
use crate::diagnostics::Place;
use crate::error::unless_faulty;
use crate::model::{Expr, Fold, Key, Pointer, Reduction};
use crate::nodes::{Node, Rule, TOLERANCE};
use crate::state::{Kind, Value};

pub(super) fn condition(this: &mut Evaluator, expr: &Expr) -> Outcome<Formula> {
    Ok(evaluate(this, expr)?.truth(&mut this.fluents, &mut this.logic))
}

pub(super) fn evaluate(this: &mut Evaluator, expr: &Expr) -> Outcome<Symbolic> {
    match expr {
        Expr::Literal(value) => Ok(Symbolic::Known(*value)),
        Expr::Slot(slot) => Ok(this.slot(*slot)),
        _ => Ok(this.nested(|this| compound(this, expr))?.unwrap_or(Symbolic::Unknown)),
    }
}

fn compound(this: &mut Evaluator, expr: &Expr) -> Outcome<Symbolic> {
    let formula = match expr {
        Expr::Read(pointer) | Expr::Derived(pointer) => return this.read(pointer, pointer.default),
        Expr::Call { node, inputs, place } => return call(this, node, inputs, *place),
        Expr::Fold(fold) => return reduce(this, fold),
        Expr::Exists(pointer) => is_set(this, pointer)?,
        Expr::Is(pair, wanted) => {
            let (stored, other) = (this.read(&pair.0, pair.0.default)?, evaluate(this, &pair.1)?);
            equal(this, stored, other)?.negated_if(!wanted)
        }
        Expr::Equal(pair, wanted) => {
            let (a, b) = (evaluate(this, &pair[0])?, evaluate(this, &pair[1])?);
            equal(this, a, b)?.negated_if(!wanted)
        }
        Expr::Any(guards, wanted) => {
            let mut matches = Vec::new();
            let is_whole = this.each_match(guards, &mut Vec::new(), &mut |_, condition| {
                matches.push(condition);
                Ok(())
            })?;
            if is_whole { this.logic.any(matches).negated_if(!wanted) } else { Formula::UNKNOWN }
        }
        _ => return this.concrete(expr),
    };
    Ok(Symbolic::of_formula(formula))
}

fn is_set(this: &mut Evaluator, pointer: &Pointer) -> Outcome<Formula> {
    let value = this.read(pointer, Value::ABSENT)?;
    let Symbolic::Number(number) = value else {
        return Ok(!value.is(Value::ABSENT, &mut this.fluents, &mut this.logic));
    };
    // A number is never unset again.
    Ok(match *this.logic.term(number) {
        Term::Variable(fluent) => match &this.fluents.all[fluent as usize] {
            known if !known.initial.is_absent() => Formula::TRUE,
            known if matches!(known.range, Range::Numeric(default) if default.is_nan()) => {
                this.logic.defined(fluent)
            }
            _ => Formula::UNKNOWN,
        },
        Term::If(..) => Formula::UNKNOWN,
        _ => Formula::TRUE,
    })
}

pub(super) fn equal(this: &mut Evaluator, a: Symbolic, b: Symbolic) -> Outcome<Formula> {
    use Symbolic::{Count, Known, Number, Unknown};
    Ok(match (a, b) {
        (Unknown, _) | (_, Unknown) => Formula::UNKNOWN,
        (Known(a), Known(b)) => Formula::of(this.world.state.equal(a, b)?),
        (Known(value), other) | (other, Known(value))
            if value.number().is_none() || !matches!(other, Number(_) | Count(_)) =>
        {
            other.is(value, &mut this.fluents, &mut this.logic)
        }
        (a @ (Known(_) | Number(_) | Count(_)), b @ (Known(_) | Number(_) | Count(_))) => {
            compare(this, [a, b], Ordering::is_eq, 0.0)
        }
        (kept @ (Number(_) | Count(_)), other) | (other, kept) => match this.definite(other)? {
            Some(value) => equal(this, kept, Known(value))?,
            None => Formula::UNKNOWN,
        },
    })
}

/// Whether the order of two numbers passes a test.
fn compare(
    this: &mut Evaluator,
    sides: [Symbolic; 2],
    test: fn(Ordering) -> bool,
    tolerance: f64,
) -> Formula {
    let [a, b] = &sides;
    let (above, below) = (exceeds(this, a, b, tolerance), exceeds(this, b, a, tolerance));
    match [Ordering::Less, Ordering::Equal, Ordering::Greater].map(test) {
        [false, false, _] => above,
        [_, false, false] => below,
        [less, equal, greater] => {
            let excluded =
                [(below, less), (above, greater)].into_iter().filter(|(_, passes)| *passes != equal);
            this.logic.all(excluded.map(|(side, _)| !side).collect()).negated_if(!equal)
        }
    }
}

fn exceeds(this: &mut Evaluator, a: &Symbolic, b: &Symbolic, margin: f64) -> Formula {
    let (logic, whole) =
        (&mut this.logic, |value: &Value| value.number().filter(|number| number.abs() < 1e15));
    match (a, b) {
        (Symbolic::Count(parts), Symbolic::Known(value)) if let Some(limit) = whole(value) => {
            logic.at_least(limit.floor() as i64 + 1, parts.clone())
        }
        (Symbolic::Known(value), Symbolic::Count(parts)) if let Some(limit) = whole(value) => {
            !logic.at_least(limit.ceil() as i64, parts.clone())
        }
        _ => a.number(logic).zip(b.number(logic)).map_or(Formula::UNKNOWN, |(a, b)| {
            let parts = [a, logic.negation(b), logic.constant(-margin)];
            let difference = logic.number(Term::Sum(parts.into()));
            logic.positive(difference)
        }),
    }
}

#[inline(never)]
fn call(this: &mut Evaluator, node: &Node, inputs: &[Expr], place: Place) -> Outcome<Symbolic> {
    match (&node.rule, inputs) {
        (Rule::Lazy(decisive, _), [a, b]) => {
            let first = condition(this, a)?;
            let second = if first == Formula::of(*decisive) { first } else { condition(this, b)? };
            Ok(Symbolic::of_formula(this.logic.at_least(if *decisive { 1 } else { 2 }, vec![first, second])))
        }
        (Rule::Not, [inner]) => condition(this, inner).map(|inner| Symbolic::of_formula(!inner)),
        (Rule::Select, [test, yes, no]) => {
            let test = condition(this, test)?;
            this.decide(test)?
                .map_or(Ok(Symbolic::Unknown), |holds| evaluate(this, if holds { yes } else { no }))
        }
        _ => {
            let values = inputs.iter().map(|input| evaluate(this, input)).collect::<Outcome<_>>()?;
            apply(this, node, values, place)
        }
    }
}

#[inline(never)]
pub(super) fn apply(
    this: &mut Evaluator,
    node: &Node,
    mut values: SmallVec<Symbolic, 2>,
    place: Place,
) -> Outcome<Symbolic> {
    for value in &mut values {
        if matches!(value, Symbolic::Held(..) | Symbolic::Test(_)) {
            *value = this.definite(value.clone())?.map_or(Symbolic::Unknown, Symbolic::Known);
        }
    }
    let literal = |value: &Symbolic| {
        if let Symbolic::Known(value) = value { Some(Expr::Literal(*value)) } else { None }
    };
    if let Some(literals) = values.iter().map(literal).collect::<Option<SmallVec<_, 3>>>() {
        return Ok(unless_faulty(this.world.call(node, &literals, place))?
            .map_or(Symbolic::Unknown, Symbolic::Known));
    }
    Ok(match (&node.rule, &values[..]) {
        (Rule::Order(test, _), [a, b]) => {
            Symbolic::of_formula(compare(this, [a.clone(), b.clone()], *test, 0.0))
        }
        (Rule::Near(test, _), [a, b]) => {
            Symbolic::of_formula(compare(this, [a.clone(), b.clone()], *test, TOLERANCE))
        }
        _ => calculate(this, node, &values)
            .map_or(Symbolic::Unknown, |number| Symbolic::of_number(number, &this.logic)),
    })
}

/// The nodes that give the same on integers as on floats.
fn calculate(this: &mut Evaluator, node: &Node, values: &[Symbolic]) -> Option<Number> {
    let logic = &mut this.logic;
    let numbers = values.iter().map(|value| value.number(logic)).collect::<Option<SmallVec<_, 2>>>()?;
    let is_float = |value: &Symbolic| matches!(value, Symbolic::Known(value) if value.kind == Kind::Float && value.number() != Some(0.0));
    let term = match (node.name, &numbers[..]) {
        ("math/add", &[a, b]) => return Some(logic.plus(a, b)),
        ("math/sub", &[a, b]) => {
            let b = logic.negation(b);
            return Some(logic.plus(a, b));
        }
        ("math/neg", &[a]) => return Some(logic.negation(a)),
        ("math/abs", &[a]) => Term::Apply(Operation::Max, a, logic.negation(a)),
        ("math/mul", &[a, b]) => Term::Apply(Operation::Product, a, b),
        // All of PDDL's numbers are floats, and its divisors are tested first.
        ("math/div", &[a, b]) if this.domain.traits.unranked || is_float(&values[1]) => {
            Term::Apply(Operation::Quotient, a, b)
        }
        ("math/min", &[a, b]) => Term::Apply(Operation::Min, a, b),
        ("math/max", &[a, b]) => Term::Apply(Operation::Max, a, b),
        _ => return None,
    };
    Some(logic.number(term))
}

#[inline(never)]
fn reduce(this: &mut Evaluator, fold: &Fold) -> Outcome<Symbolic> {
    let members = match &fold.source {
        Expr::Read(pointer) if fold.reduction == Reduction::Contains && this.is_written(pointer) => {
            let mut key = Pointer::clone(pointer);
            key.keys.push(Key::Computed(Box::new(fold.element.clone())));
            return Ok(Symbolic::of_formula(if this.is_object(pointer)? {
                is_set(this, &key)?
            } else {
                Formula::UNKNOWN
            }));
        }
        Expr::Read(pointer) if fold.reduction != Reduction::Contains => this.members(pointer)?,
        source => match evaluate(this, source)? {
            Symbolic::Known(items) if fold.reduction != Reduction::Contains || items.kind != Kind::Object => {
                this.items(items)
            }
            Symbolic::Known(object) => {
                let key = evaluate(this, &fold.element)?;
                let key = this
                    .definite(key)?
                    .map(|key| unless_faulty(this.world.as_key(key, fold.place)))
                    .transpose()?;
                let position = key.flatten().map(|key| this.world.state.position(object, key));
                return Ok(position.map_or(Symbolic::Unknown, |at| Symbolic::Known(at.is_some().into())));
            }
            _ => None,
        },
    };
    let Some(members) = members else { return Ok(Symbolic::Unknown) };
    let (kept, mut tests, mut total) = (this.slot(fold.slot), Vec::new(), None);
    for (key, is_there) in members {
        this.bind(fold.slot, Symbolic::Known(key));
        let passes = fold.filter.as_ref().map_or(Ok(Formula::TRUE), |filter| condition(this, filter))?;
        let passes = this.logic.all(vec![is_there, passes]);
        if passes == Formula::FALSE {
            continue;
        }
        let element = if fold.reduction == Reduction::Size {
            Symbolic::Known(Value::TRUE)
        } else {
            evaluate(this, &fold.element)?
        };
        let counts = match (fold.reduction, fold.joiner) {
            (_, Some(node)) if passes == Formula::TRUE => {
                let first = if fold.reduction == Reduction::Sum {
                    Symbolic::Known(0.into())
                } else {
                    element.clone()
                };
                total = Some(apply(this, node, [total.unwrap_or(first), element].into(), fold.place)?);
                continue;
            }
            (_, Some(_)) => {
                total = Some(Symbolic::Unknown);
                break;
            }
            (Reduction::Contains, _) => equal(this, element, Symbolic::Known(key))?,
            (reduction, _) => {
                element.truth(&mut this.fluents, &mut this.logic).negated_if(reduction == Reduction::All)
            }
        };
        tests.push(this.logic.all(vec![passes, counts]));
    }
    this.bind(fold.slot, kept);
    Ok(match fold.reduction {
        Reduction::All => Symbolic::of_formula(!this.logic.any(tests)),
        Reduction::Any | Reduction::Contains => Symbolic::of_formula(this.logic.any(tests)),
        Reduction::Count | Reduction::Size
            if tests.iter().all(|test| [Formula::TRUE, Formula::FALSE].contains(test)) =>
        {
            Symbolic::Known((tests.iter().filter(|test| **test == Formula::TRUE).count() as i64).into())
        }
        Reduction::Count | Reduction::Size => Symbolic::Count(tests),
        Reduction::Sum => total.unwrap_or(Symbolic::Known(0.into())),
        Reduction::Min | Reduction::Max => total.unwrap_or(Symbolic::Unknown),
    })
}
