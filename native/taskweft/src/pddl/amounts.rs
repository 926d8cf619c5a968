//! Numeric expressions, comparisons and updates.

use super::formulas::{check_arity, operands};
use super::lifted::{Amount, Comparison, Condition, Literal, Relation, Role, Signature, Update};
use super::names::{Parser, unsupported, word_of};
use super::syntax::{Items, Sexp};
use crate::error::{Error, Result};

const ARITHMETIC: [(&str, &str); 4] =
    [("+", "math/add"), ("-", "math/sub"), ("*", "math/mul"), ("/", "math/div")];
const UPDATES: [(&str, Option<&str>); 5] = [
    ("assign", None),
    ("increase", Some("math/add")),
    ("decrease", Some("math/sub")),
    ("scale-up", Some("math/mul")),
    ("scale-down", Some("math/div")),
];

pub(super) fn number(sexp: Sexp) -> Option<f64> {
    let is_numeral =
        |word: &&str| word.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first));
    sexp.word()
        .filter(is_numeral)
        .and_then(|word| word.parse().ok())
        .filter(|number: &f64| number.abs() < 1e15)
}

/// The conditions under which an amount has a value, and then that it compares so with another.
pub(super) fn compared(comparison: Comparison) -> Vec<Condition> {
    let mut all = Vec::new();
    comparison.sides.iter().for_each(|side| side.require_value(comparison.place, &mut all));
    all.push(Condition::Compare(Box::new(comparison)));
    all
}

impl<'a> Parser<'a> {
    pub(super) fn amount(&mut self, sexp: Sexp<'a>) -> Result<Amount> {
        self.meter.spend(8)?;
        let head = sexp.items().next().unwrap_or(sexp);
        if let Some(number) = number(sexp).or(number(head).filter(|_| sexp.size() == 2)) {
            return Ok(Amount::Number(number));
        } else if sexp.is("#t") {
            return Err(unsupported("continuous effects are", sexp.place()));
        } else if head.is("total-time") && self.functions.get("total-time").is_none() {
            return Ok(Amount::TotalTime);
        } else if let Some(duration) = self.duration.clone().filter(|_| sexp.is("?duration")) {
            return self.meter.spend(4 * duration.size()).map(|()| duration);
        } else if head.is("is-violated") {
            return Err(unsupported("preferences are", sexp.place()));
        }
        let Some((_, node)) = ARITHMETIC.into_iter().find(|(sign, _)| sexp.after(sign).is_some()) else {
            return self.function(sexp).map(Amount::Function);
        };
        let mut parts = sexp.items().skip(1).map(|part| self.amount(part)).collect::<Result<Vec<_>>>()?;
        match (node, parts.len()) {
            ("math/sub", 1) => parts.insert(0, Amount::Number(0.0)),
            ("math/sub" | "math/div", 2) | ("math/add" | "math/mul", 1..) => {}
            _ => return Err(Error::at(sexp.place(), "expected 2 operand(s) here")),
        }
        // A sum of many parts is several levels deep by itself.
        let amount = Amount::joined(node, parts);
        self.meter.spend(amount.size())?;
        match amount.depth() > self.meter.limits().depth {
            true => Err(Error::at(sexp.place(), self.meter.too_deep())),
            false => Ok(amount),
        }
    }

    /// `(fuel ?truck)`, or the bare name of a function with no arguments.
    pub(super) fn function(&mut self, sexp: Sexp<'a>) -> Result<Literal> {
        let (mut items, place) = (sexp.items(), sexp.place());
        let head = items.next().unwrap_or(sexp);
        let (name, args) = (word_of(head, "function")?, self.arguments(head, items)?);
        let function = match self.functions.get(name) {
            Some(function) => function,
            None if sexp.word().is_some() && !sexp.is("total-cost") => {
                return Err(Error::at(place, format!("expected a number or a function, got `{name}`")));
            }
            None => self
                .assume(Signature { name, types: vec![0; args.len()], place: head.place() }, Role::Function),
        };
        check_arity(&self.lifted.predicates[function as usize], args.len(), sexp)?;
        Ok(Literal { relation: Relation::Predicate(function), args, holds: true, place })
    }

    /// None if the formula is no comparison of numbers.
    #[inline(never)]
    pub(super) fn comparison(&mut self, sexp: Sexp<'a>, holds: bool) -> Result<Option<Vec<Condition>>> {
        let Some((sign, items)) =
            ["<", "<=", "=", ">=", ">"].into_iter().find_map(|sign| Some((sign, sexp.after(sign)?)))
        else {
            return Ok(None);
        };
        let is_object = |item: Sexp| {
            item.word().is_some_and(|word| {
                self.objects.get(word).is_some() || (word.starts_with('?') && !item.is("?duration"))
            })
        };
        let is_amount = |item: Sexp| {
            item.word().is_none_or(|word| {
                number(item).is_some() || item.is("?duration") || self.functions.get(word).is_some()
            })
        };
        if self.predicates.get(sign).is_some()
            || (sign == "=" && (items.clone().all(is_object) || !items.clone().any(is_amount)))
        {
            return Ok(None);
        } else if sign == "=" && items.clone().any(|item| is_object(item) && !is_amount(item)) {
            return Err(unsupported("object fluents are", sexp.place()));
        }
        let [a, b] = operands(items, sexp)?;
        let sides = [self.state_amount(a)?, self.state_amount(b)?];
        Ok(Some(compared(Comparison { sign, sides, holds, place: sexp.place() })))
    }

    /// Any amount but that of a metric.
    pub(super) fn state_amount(&mut self, sexp: Sexp<'a>) -> Result<Amount> {
        let (amount, mut has_time) = (self.amount(sexp)?, false);
        amount.visit(&mut |inner| has_time |= matches!(inner, Amount::TotalTime));
        if has_time {
            Err(Error::at(sexp.place(), "`total-time` can stand only in the metric"))
        } else {
            Ok(amount)
        }
    }

    /// None if the effect does not change a number.
    pub(super) fn update(&mut self, effect: Sexp<'a>) -> Result<Option<Update>> {
        let update = UPDATES.into_iter().find_map(|(word, node)| Some((word, node, effect.after(word)?)));
        let is_numeric = |(word, _, items): &(&str, Option<&str>, Items)| {
            self.predicates.get(word).is_none() || items.clone().any(|item| item.word().is_none())
        };
        let Some((_, node, items)) = update.filter(is_numeric) else { return Ok(None) };
        let [target, amount] = operands(items, effect)?;
        Ok(Some(Update { target: self.function(target)?, node, amount: self.state_amount(amount)? }))
    }
}
