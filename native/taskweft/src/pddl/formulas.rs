//! Preconditions and effects.

use super::durative::{Moment, mentions, timed};
use super::lifted::{Change, Condition, Literal, Relation, Role, Signature};
use super::names::{Parser, unsupported, word_of};
use super::syntax::{Items, Sexp};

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
        let (is_and, parts): (bool, Vec<(Sexp, bool)>) = if let Some((wanted, (moment, inner))) =
            self.moment.zip(timed(sexp))
        {
            if moment == wanted {
                return self.at_moment(|parser| parser.conditions(inner, holds, all));
            }
            (holds, Vec::new())
        } else if let Some(items) = sexp.after("not") {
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
            return self.simple_condition(sexp, holds, all);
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

    /// Reads what stands inside `at start` or its like.
    fn at_moment(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (moment, read) = (self.moment.take(), read(self));
        self.moment = moment;
        read
    }

    #[inline(never)]
    fn simple_condition(&mut self, sexp: Sexp<'a>, holds: bool, all: &mut Vec<Condition>) -> Result<()> {
        if sexp.after("preference").is_some() && self.predicates.get("preference").is_none() {
            return Err(unsupported("preferences are", sexp.place()));
        } else if self.moment.is_some() {
            return Err(Error::at(
                sexp.place(),
                "expected (at start …), (over all …) or (at end …) around this",
            ));
        } else if let Some(conditions) = self.comparison(sexp, holds != self.seeks_exception)? {
            // A number that has no value is an exception too, so it is the opposite comparison that must not hold.
            match self.seeks_exception {
                true => all.push(Condition::Exists(Vec::new(), conditions, false, sexp.place())),
                false => all.extend(conditions),
            }
            return Ok(());
        }
        let literal = self.literal(sexp, holds)?;
        all.push(if self.is_derived(&literal) {
            Condition::Derived(literal)
        } else {
            Condition::Literal(literal)
        });
        Ok(())
    }

    fn is_derived(&self, literal: &Literal) -> bool {
        matches!(literal.relation, Relation::Predicate(at) if self.lifted.roles[at as usize] == Role::Derived)
    }

    /// A literal that an effect or the initial state can make so.
    pub(super) fn basic_literal(&mut self, sexp: Sexp<'a>, holds: bool, what: &str) -> Result<Literal> {
        match self.literal(sexp, holds)? {
            literal if self.is_derived(&literal) => {
                Err(Error::at(sexp.place(), format!("{what} cannot be about a derived predicate")))
            }
            literal @ Literal { relation: Relation::Predicate(_), .. } => Ok(literal),
            _ => Err(Error::at(sexp.place(), format!("{what} must be about a predicate"))),
        }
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
        let (is_wanted, sought) = (holds != is_universal, self.seeks_exception);
        self.seeks_exception ^= !is_wanted;
        let read = self.conditions(body, !is_universal, &mut inner);
        self.seeks_exception = sought;
        self.scope.truncate(outer);
        read.map(|()| Condition::Exists(variables, inner, is_wanted, sexp.place()))
    }

    #[inline(never)]
    fn literal(&mut self, sexp: Sexp<'a>, holds: bool) -> Result<Literal> {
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
        } else if known.is_none() && self.functions.get(name).is_some() {
            return Err(Error::at(
                place,
                format!("`{name}` is a function, so it has a number and is not true or false"),
            ));
        }
        let args = self.arguments(head, items)?;
        if head.is("=") && args.len() == 2 {
            return Ok(Literal { relation: Relation::Equal, args, holds, place });
        }
        let assumed = || Signature { name, types: vec![0; args.len()], place: head.place() };
        let predicate = known.unwrap_or_else(|| self.assume(assumed(), Role::Fact));
        check_arity(&self.lifted.predicates[predicate as usize], args.len(), sexp)?;
        Ok(Literal { relation: Relation::Predicate(predicate), args, holds, place })
    }

    /// Adds an effect to `changes[at]`, and a change of its own for each `forall` and `when`.
    pub(super) fn effect(&mut self, sexp: Sexp<'a>, at: usize, changes: &mut Vec<Change>) -> Result<()> {
        for part in sexp.conjuncts() {
            match self.moment.zip(timed(part)) {
                Some((_, (Moment::OverAll, _))) => {
                    return Err(unsupported("effects over all of an action are", part.place()));
                }
                Some((wanted, (moment, inner))) if moment == wanted => {
                    self.at_moment(|parser| parser.effect(inner, at, changes))?
                }
                Some(_) => {}
                None if let Some(items) = part.after("forall").or(part.after("when")) => {
                    let outer = self.scope.len();
                    self.inner_effect(part, items, at, changes)?;
                    self.scope.truncate(outer);
                }
                None if part.after("and").is_some() || part.conjuncts().next().is_none() => {
                    self.effect(part, at, changes)?
                }
                None => self.simple_effect(part, &mut changes[at])?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn inner_effect(
        &mut self,
        part: Sexp<'a>,
        items: Items<'a>,
        at: usize,
        changes: &mut Vec<Change>,
    ) -> Result<()> {
        let ([head, body], mut inner) = (operands(items, part)?, changes[at].under_same_conditions());
        self.meter.spend(16 * part.size() + 64 * inner.conditions.len())?;
        let is_split =
            |now| mentions(head, &|moment| moment != now) && mentions(body, &|moment| moment == now);
        match part.after("when") {
            Some(_) if self.moment.is_some_and(is_split) => {
                return Err(unsupported("effects whose condition is at another time are", part.place()));
            }
            Some(_) => self.conditions(head, true, &mut inner.conditions)?,
            None => inner.variables.extend(self.variables(head.items())?),
        }
        changes.push(inner);
        self.effect(body, changes.len() - 1, changes)
    }

    #[inline(never)]
    fn simple_effect(&mut self, part: Sexp<'a>, change: &mut Change) -> Result<()> {
        if part.after("oneof").or(part.after("probabilistic")).is_some() {
            return Err(unsupported("uncertain effects are", part.place()));
        }
        let update = self.update(part)?;
        let literal = match (&update, part.after("not")) {
            _ if self.moment.is_some() => {
                return Err(Error::at(part.place(), "expected (at start …) or (at end …) around this"));
            }
            (Some(update), _) => update.target.clone(),
            (None, Some(items)) => self.basic_literal(operands::<1>(items, part)?[0], false, "an effect")?,
            (None, None) => self.basic_literal(part, true, "an effect")?,
        };
        self.lifted.is_written[literal.predicate()] = true;
        match update {
            Some(update) => change.updates.push(update),
            None => change.literals.push(literal),
        }
        Ok(())
    }
}
