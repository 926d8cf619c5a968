//! Durative actions. Each is planned whole: its start, and then at once its end.

use super::amounts::compared;
use super::definitions::{items_of, keyed, name_of};
use super::formulas::operands;
use super::lifted::{Amount, Change, Comparison, Condition, Ending, Operator};
use super::names::Parser;
use super::syntax::{Items, Sexp};
use crate::error::{Error, Result};
use crate::ids::{ActionId, Id};
use crate::model::Callee;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Moment {
    Start,
    OverAll,
    End,
}

/// The moment and the formula of `(at start …)`, `(over all …)` or `(at end …)`.
pub(super) fn timed(sexp: Sexp<'_>) -> Option<(Moment, Sexp<'_>)> {
    let [first, second, formula] =
        operands::<3>(sexp.items(), sexp).ok().filter(|[.., last]| last.word().is_none())?;
    let moments =
        [("at", "start", Moment::Start), ("over", "all", Moment::OverAll), ("at", "end", Moment::End)];
    moments.into_iter().find(|(a, b, _)| first.is(a) && second.is(b)).map(|(.., moment)| (moment, formula))
}

pub(super) fn mentions(sexp: Sexp, is_it: &impl Fn(Moment) -> bool) -> bool {
    timed(sexp).map_or_else(|| sexp.items().any(|item| mentions(item, is_it)), |(moment, _)| is_it(moment))
}

fn reads_duration(sexp: Sexp) -> bool {
    sexp.is("?duration") || sexp.items().any(reads_duration)
}

impl<'a> Parser<'a> {
    pub(super) fn durative_action(&mut self, section: Sexp<'a>, mut items: Items<'a>) -> Result<()> {
        let name = name_of(section, &mut items)?;
        let [parameters, duration, condition, effect] =
            keyed(items, [":parameters", ":duration", ":condition", ":effect"])?;
        let signature = self.signature(name, items_of(parameters))?;
        self.declare_callee(name, Callee::Action(ActionId::new(self.lifted.operators.len())))?;
        let mut operator = Operator::new(signature);
        let read = duration
            .ok_or_else(|| Error::at(name.place(), "a durative action needs a :duration"))
            .and_then(|duration| self.moments(&mut operator, duration, condition, effect));
        (self.moment, self.duration) = (None, None);
        self.lifted.operators.push(Operator { types: self.variable_types.clone(), ..operator });
        read
    }

    fn moments(
        &mut self,
        operator: &mut Operator,
        duration: Sexp<'a>,
        condition: Option<Sexp<'a>>,
        effect: Option<Sexp<'a>>,
    ) -> Result<()> {
        let (length, is_fixed) = self.length(duration, &mut operator.conditions)?;
        let mut ending = Ending {
            is_fixed: is_fixed || !condition.into_iter().chain(effect).any(reads_duration),
            invariants: Vec::new(),
            conditions: Vec::new(),
            changes: vec![Change::default()],
        };
        let stages = [
            (Moment::Start, &mut operator.conditions, Some(&mut operator.changes)),
            (Moment::OverAll, &mut ending.invariants, None),
            (Moment::End, &mut ending.conditions, Some(&mut ending.changes)),
        ];
        for (moment, conditions, changes) in stages {
            // By the end, what the duration was worked out from may have changed.
            self.duration = Some(if moment == Moment::Start { length.clone() } else { Amount::Duration });
            self.moment = Some(moment);
            condition.map_or(Ok(()), |sexp| self.conditions(sexp, true, conditions))?;
            effect.zip(changes).map_or(Ok(()), |(sexp, changes)| self.effect(sexp, 0, changes))?;
        }
        (operator.duration, operator.ending) = (Some(length), Some(ending));
        Ok(())
    }

    /// The duration, and whether it is the only one. Where there is a choice, it is the greatest lower bound or, with
    /// none, the least upper bound.
    fn length(&mut self, duration: Sexp<'a>, conditions: &mut Vec<Condition>) -> Result<(Amount, bool)> {
        let mut bounds = Vec::new();
        for part in duration.conjuncts().map(|part| timed(part).map_or(part, |(_, inner)| inner)) {
            let wrong =
                || Error::at(part.place(), "expected (= ?duration …), (<= ?duration …) or (>= ?duration …)");
            let [sign, variable, bound] = operands(part.items(), part).map_err(|_| wrong())?;
            let sign = ["=", ">=", "<="]
                .into_iter()
                .find(|known| sign.is(known) && variable.is("?duration"))
                .ok_or_else(wrong)?;
            bounds.push((sign, self.state_amount(bound)?));
        }
        let chosen = [("=", "math/max"), (">=", "math/max"), ("<=", "math/min")].into_iter().find_map(
            |(sign, node)| {
                let own = Vec::from_iter(
                    bounds.iter().filter(|(own, _)| *own == sign).map(|(_, bound)| bound.clone()),
                );
                (!own.is_empty()).then(|| (Amount::joined(node, own), sign == "="))
            },
        );
        let (length, is_fixed) = chosen.unwrap_or((Amount::Number(0.0), false));
        self.meter.spend(4 * length.size() * bounds.len())?;
        for (sign, bound) in
            bounds.into_iter().filter(|(_, bound)| *bound != length).chain([(">=", Amount::Number(0.0))])
        {
            conditions.extend(compared(Comparison {
                sign,
                sides: [length.clone(), bound],
                holds: true,
                place: duration.place(),
            }));
        }
        Ok((length, is_fixed))
    }
}
