//! Preconditions and effects.

use super::lifted::{Amount, Change, Condition, Literal, Relation, Signature};
use super::names::{Parser, unsupported, word_of};
use super::syntax::{Items, Sexp};
use crate::diagnostics::{Finding, MOST_FINDINGS, did_you_mean};
use crate::error::{Error, Result};

/// Exactly `N` operands.
pub(super) fn operands<'a, const N: usize>(items: Items<'a>, of: Sexp) -> Result<[Sexp<'a>; N]> {
    let wrong = |_| Error::at(of.place(), format!("expected {N} operand(s) here"));
    items.take(N + 1).collect::<Vec<_>>().try_into().map_err(wrong)
}

pub(super) fn check_arity(signature: &Signature, given: usize, call: Sexp) -> Result<()> {
    match signature.types.len() {
        wanted if wanted == given => Ok(()),
        wanted => {
            Err(Error::at(call.place(), format!("{} expects {wanted} arg(s), got {given}", signature.name)))
        }
    }
}

impl<'a> Parser<'a> {
    /// Adds the conditions under which a formula `holds`, or does not.
    pub(super) fn conditions(&mut self, sexp: Sexp<'a>, holds: bool, all: &mut Vec<Condition>) -> Result<()> {
        let (is_and, parts): (bool, Vec<(Sexp, bool)>) = if let Some(items) = sexp.after("not") {
            return self.conditions(operands::<1>(items, sexp)?[0], !holds, all);
        } else if let Some((items, is_universal)) = sexp
            .after("forall")
            .map(|items| (items, true))
            .or(sexp.after("exists").map(|items| (items, false)))
        {
            return self.quantifier(sexp, items, is_universal, holds).map(|condition| all.push(condition));
        } else if let Some(items) = sexp.after("or") {
            (!holds, items.map(|part| (part, holds)).collect())
        } else if let Some(items) = sexp.after("imply") {
            (!holds, operands::<2>(items, sexp)?.into_iter().zip([!holds, holds]).collect())
        } else if sexp.after("and").is_some() || sexp.conjuncts().next().is_none() {
            (holds, sexp.conjuncts().map(|part| (part, holds)).collect())
        } else {
            return self.literal(sexp, holds).map(|literal| all.push(Condition::Literal(literal)));
        };
        let mut branches = Vec::new();
        for (part, holds) in parts {
            branches.push(Vec::new());
            let last = branches.len() - 1;
            self.conditions(part, holds, if is_and { all } else { &mut branches[last] })?;
        }
        all.extend((!is_and).then_some(Condition::Or(branches, sexp.place())));
        Ok(())
    }

    /// "For all" is that there is none for which it fails.
    #[inline(never)]
    fn quantifier(
        &mut self,
        sexp: Sexp<'a>,
        items: Items<'a>,
        is_universal: bool,
        holds: bool,
    ) -> Result<Condition> {
        let ([declared, body], outer, mut inner) = (operands(items, sexp)?, self.scope.len(), Vec::new());
        let variables = self.variables(declared.items())?;
        self.conditions(body, !is_universal, &mut inner)?;
        self.scope.truncate(outer);
        Ok(Condition::Exists(variables, inner, holds != is_universal, sexp.place()))
    }

    #[inline(never)]
    pub(super) fn literal(&mut self, sexp: Sexp<'a>, holds: bool) -> Result<Literal> {
        let (mut items, place) = (sexp.items(), sexp.place());
        let head = items.next().ok_or_else(|| Error::at(place, "expected a formula, such as (at ?x ?y)"))?;
        let name = word_of(head, "predicate")?;
        let known = self.predicates.get(name);
        if known.is_none() && head.is("sortof") {
            let [(term, of_type)] = self.typed_list(items, false)?[..] else {
                return Err(Error::at(place, "expected (sortof ?x - type)"));
            };
            return Ok(Literal {
                relation: Relation::Type(of_type),
                args: self.terms(term.conjuncts())?,
                holds,
                place,
            });
        } else if known.is_none() && ["<", ">", "<=", ">=", "preference"].iter().any(|word| head.is(word)) {
            return Err(unsupported(
                if head.is("preference") { "preferences are" } else { "numeric comparisons are" },
                place,
            ));
        }
        let args = self.terms(items)?;
        if head.is("=") && args.len() == 2 {
            return Ok(Literal { relation: Relation::Equal, args, holds, place });
        } else if args.len() >= self.meter.limits().depth.saturating_sub(2).min(64) {
            return Err(Error::at(place, format!("`{name}` has too many arguments")));
        }
        let predicate = known.unwrap_or_else(|| self.assume_predicate(head, name, args.len()));
        check_arity(&self.lifted.predicates[predicate as usize], args.len(), sexp)?;
        Ok(Literal { relation: Relation::Predicate(predicate), args, holds, place })
    }

    fn assume_predicate(&mut self, head: Sexp, name: &'a str, arity: usize) -> u32 {
        if self.findings.len() < MOST_FINDINGS / 2 {
            let help = did_you_mean(name, self.lifted.predicates.iter().take(1000).map(|known| known.name));
            self.findings.push(
                Finding::warning(head.place(), format!("predicate `{name}` is used but never declared"))
                    .help(help),
            );
        }
        self.declare_predicate(Signature { name, types: vec![0; arity], place: head.place() })
    }

    pub(super) fn declare_predicate(&mut self, signature: Signature<'a>) -> u32 {
        self.predicates.add(signature.name, self.lifted.predicates.len() as u32);
        self.lifted.predicates.push(signature);
        self.lifted.predicates.len() as u32 - 1
    }

    /// Adds an effect's literals to `changes[at]`, and a change of its own for each `forall` and `when`.
    pub(super) fn effect(
        &mut self,
        sexp: Sexp<'a>,
        at: usize,
        changes: &mut Vec<Change>,
        costs: &mut Vec<Amount>,
    ) -> Result<()> {
        for part in sexp.conjuncts() {
            if let Some(items) = part.after("forall").or(part.after("when")) {
                let ([head, body], outer) = (operands(items, part)?, self.scope.len());
                let mut inner = Change {
                    literals: Vec::new(),
                    variables: changes[at].variables.clone(),
                    conditions: changes[at].conditions.clone(),
                };
                self.meter.spend(4 + 16 * sexp.size())?;
                match part.after("when") {
                    Some(_) => self.conditions(head, true, &mut inner.conditions)?,
                    None => inner.variables.extend(self.variables(head.items())?),
                }
                changes.push(inner);
                self.effect(body, changes.len() - 1, changes, costs)?;
                self.scope.truncate(outer);
            } else if part.after("and").is_some() {
                self.effect(part, at, changes, costs)?;
            } else {
                self.simple_effect(part, at == 0, &mut changes[at], costs)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn simple_effect(
        &mut self,
        part: Sexp<'a>,
        is_certain: bool,
        change: &mut Change,
        costs: &mut Vec<Amount>,
    ) -> Result<()> {
        let is_numeric = ["increase", "decrease", "assign", "scale-up", "scale-down"]
            .iter()
            .any(|word| part.after(word).is_some());
        if is_numeric && part.items().nth(1).is_some_and(|target| target.word().is_none()) {
            let [_, target, amount] = operands(part.items(), part)?;
            if part.after("increase").is_none() || target.after("total-cost").is_none() || !is_certain {
                return Err(unsupported(
                    "numeric fluents, but for an unconditional (increase (total-cost) …), are",
                    part.place(),
                ));
            }
            costs.push(if amount.word().is_some() {
                Amount::Number(number(amount)?)
            } else {
                Amount::Function(self.literal(amount, true)?)
            });
            return Ok(());
        } else if part.after("oneof").or(part.after("probabilistic")).is_some() {
            return Err(unsupported("uncertain effects are", part.place()));
        }
        let literal = match part.after("not") {
            Some(items) => self.literal(operands::<1>(items, part)?[0], false)?,
            None => self.literal(part, true)?,
        };
        if !matches!(literal.relation, Relation::Predicate(_)) {
            return Err(Error::at(part.place(), "an effect must be about a predicate"));
        }
        change.literals.push(literal);
        Ok(())
    }
}

pub(super) fn number(sexp: Sexp) -> Result<f64> {
    let number = sexp.word().and_then(|word| word.parse().ok()).filter(|number| (0.0..1e15).contains(number));
    number.ok_or_else(|| Error::at(sexp.place(), "expected a number that is not negative"))
}
