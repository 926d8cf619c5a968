//! The value of an expression.

use smallvec::SmallVec;

use super::random::stable_hash;
use super::{Random, World};
use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::model::{Expr, Slot};
use crate::rebac::Formula;
use crate::state::{Kind, Symbol, Value};

pub(super) type Values = SmallVec<Value, 4>;

impl World<'_> {
    #[inline(always)]
    pub(crate) fn evaluate(&mut self, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::Slot(slot) => Ok(self.slots[*slot as usize]),
            Expr::Literal(value) => Ok(*value),
            _ => self.compute(expr),
        }
    }

    /// Judges a guard.
    #[inline(always)]
    pub(crate) fn holds(&mut self, expr: &Expr, place: Place) -> Result<bool> {
        if let Expr::Is(pair, wanted) = expr {
            let (stored, other) = (self.fetch(&pair.0)?, self.evaluate(&pair.1)?);
            return Ok(self.state.equal(stored, other)? == *wanted);
        }
        let value = self.evaluate(expr)?;
        value.truth().ok_or_else(|| self.not_a_boolean(value, place))
    }

    #[cold]
    fn not_a_boolean(&self, value: Value, place: Place) -> Error {
        Error::at(place, format!("a guard must give true or false, got {}", self.state.show(value)))
    }

    #[inline(never)]
    fn compute(&mut self, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::Literal(_) | Expr::Slot(_) => self.evaluate(expr),
            Expr::Read(pointer) => self.fetch(pointer),
            Expr::Exists(pointer) => Ok((!self.stored(pointer)?.is_absent()).into()),
            Expr::Derived(pointer) => self.is_derived(pointer).map(Value::from),
            Expr::Is(pair, _) => Ok(self.holds(expr, pair.0.place)?.into()),
            Expr::Equal(pair, wanted) => {
                let (a, b) = (self.evaluate(&pair[0])?, self.evaluate(&pair[1])?);
                Ok((self.state.equal(a, b)? == *wanted).into())
            }
            Expr::Call { node, inputs, place } => self.call(node, inputs, *place),
            Expr::Text(template) => Ok(self.fill(template)?.into()),
            Expr::List(items) => self.collect(Kind::List, items),
            Expr::Object(items) => self.collect(Kind::Object, items),
            Expr::Switch { inputs, cases, place } => self.switch(inputs, cases, *place),
            Expr::Random { site, slots } => self.draw(*site, *slots),
            Expr::Related { formula, ends, place } => self.related(formula, ends, *place),
            Expr::Host { name, args, place } => self.ask(*name, args, *place),
            Expr::Any(guards, wanted) => Ok((self.matches_quietly(guards)? == *wanted).into()),
            Expr::Fold(fold) => self.fold(fold),
        }
    }

    pub(super) fn evaluate_all(&mut self, exprs: &[Expr]) -> Result<Values> {
        let mut values = Values::new();
        for expr in exprs {
            values.push(self.evaluate(expr)?);
        }
        Ok(values)
    }

    #[inline(never)]
    fn collect(&mut self, kind: Kind, items: &[Expr]) -> Result<Value> {
        let items = self.evaluate_all(items)?;
        self.state.compound(kind, &items)
    }

    #[inline(never)]
    fn switch(
        &mut self,
        [selection, default]: &[Expr; 2],
        cases: &[(i64, Expr)],
        place: Place,
    ) -> Result<Value> {
        let chosen = self.evaluate(selection)?;
        if chosen.number().is_none() {
            return Err(self.misfit(
                "math/switch",
                "an integer selection",
                std::slice::from_ref(selection),
                &[chosen],
                place,
            ));
        }
        let case =
            cases.iter().find(|(case, _)| chosen.order((*case).into()).is_some_and(|order| order.is_eq()));
        self.evaluate(case.map_or(default, |(_, expr)| expr))
    }

    /// A replay draws the same number, because nothing of an abandoned branch goes into it.
    #[inline(never)]
    fn draw(&mut self, (owner, number): (Symbol, u64), slots: Slot) -> Result<Value> {
        self.has_drawn = true;
        let mut random = Random(self.seed);
        random.absorb(stable_hash(self.state.text(owner)).wrapping_add(number));
        random.absorb(self.step.into());
        for at in 0..slots as usize {
            self.state.spend(self.state.weight(self.slots[at]) / 4)?;
            random.absorb_value(&self.state, self.slots[at]);
        }
        Ok(random.fraction().into())
    }

    #[inline(never)]
    fn related(&mut self, formula: &Formula, ends: &[Expr; 2], place: Place) -> Result<Value> {
        let (subject, object) = (self.evaluate(&ends[0])?, self.evaluate(&ends[1])?);
        let (subject, object) = (self.as_key(subject, place)?, self.as_key(object, place)?);
        Ok(self.is_related(subject, formula, object)?.into())
    }

    pub(crate) fn is_related(&mut self, subject: Symbol, formula: &Formula, object: Symbol) -> Result<bool> {
        if let Some(depth) = self.graph.nearby(subject, formula, object) {
            return Ok(depth.is_some());
        }
        let fingerprint = |subject: Symbol, term: u32| {
            formula.fingerprint.with(subject.0.into(), object.0.into()).with(term.into(), 0)
        };
        let known = |subject, term| self.verdicts.get(fingerprint(subject, term));
        let claims = self.graph.verdicts(subject, formula, object, &known, &self.state.meter)?;
        claims
            .iter()
            .for_each(|&(subject, term, holds)| _ = self.verdicts.insert(fingerprint(subject, term), holds));
        Ok(claims[0].2)
    }

    /// The error for operands that a node cannot take.
    #[cold]
    pub(super) fn misfit(
        &mut self,
        node: &str,
        wants: &str,
        inputs: &[Expr],
        values: &[Value],
        place: Place,
    ) -> Error {
        let got: Vec<_> = values.iter().map(|value| self.state.show(*value).to_string()).collect();
        let mut message = format!("{node} needs {wants}, got {}", got.join(" and "));
        for (input, _) in inputs.iter().zip(values).filter(|(_, value)| **value == Value::NULL) {
            message += &match input {
                Expr::Read(_) => {
                    format!("; {} is not set: set it, or give its variable a `default`", self.render(input))
                }
                Expr::Slot(_) => {
                    "; if that null was read from an unset key, give its variable a `default`".to_owned()
                }
                _ => continue,
            };
        }
        Error::at(place, message)
    }
}
