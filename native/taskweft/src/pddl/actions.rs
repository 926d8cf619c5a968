//! Operators to the model's actions.

use super::joins::Frame;
use super::lifted::{Amount, Condition, Literal, Operator, Relation, Term};
use super::lower::{Lowering, predicate_of};
use crate::diagnostics::Place;
use crate::error::Result;
use crate::model::{Action, Clause, Effect, Expr, Guard, Measures, Operation, Phase, Pointer, Ranges, Step};
use crate::nodes::find_node;
use crate::state::Value;

/// All of an action that needs a join.
pub(super) struct Guarded<'t> {
    checks: Vec<Step>,
    ranges: Option<Box<Ranges>>,
    changes: Vec<(Vec<Guard>, Frame<'t>)>,
}

impl Lowering<'_> {
    pub(super) fn is_static(&self, condition: &Condition) -> bool {
        let literal = condition.literal();
        literal.is_some_and(|literal| !matches!(literal.relation, Relation::Predicate(at) if self.names.variables[at as usize].written))
    }

    pub(super) fn guards_of<'t>(&mut self, operator: &'t Operator) -> Result<Guarded<'t>> {
        let parameters: Vec<_> = (0..operator.signature.types.len() as u32).collect();
        let mut frame = Frame::new(&operator.types, parameters.len());
        let mut ranges = None;
        if self.lifted.network.is_none() {
            let lasting: Vec<_> =
                operator.conditions.iter().filter(|condition| self.is_static(condition)).cloned().collect();
            let [now, ever] = [&operator.conditions, &lasting].map(|conditions| {
                let mut frame = frame.clone();
                let mut guards = self.join(conditions, &parameters, &mut frame)?;
                guards.extend(
                    parameters.iter().map(|at| Guard::Bind(*at, self.term(Term::Variable(*at), &frame))),
                );
                Result::Ok(guards)
            });
            ranges = Some(Box::new(Ranges { now: now?, ever: ever? }));
        }
        parameters.iter().for_each(|at| frame.bind(*at, *at));
        let typed = parameters
            .iter()
            .filter_map(|at| self.type_test(*at, operator.types[*at as usize], operator.signature.place));
        let conditions: Vec<_> = operator.conditions.iter().cloned().chain(typed).collect();
        let checks = conditions
            .iter()
            .map(|condition| self.test(condition, &frame).map(|(expr, place)| Step::Check(expr, place)))
            .collect::<Result<_>>()?;
        let mut changes = Vec::new();
        for change in &operator.changes {
            // Each variable goes through its type, so that the relaxation can leave out any of the conditions.
            let mut frame = frame.clone();
            let mut guards = self.join(&[], &change.variables, &mut frame)?;
            guards.extend(self.join(&change.conditions, &[], &mut frame)?);
            changes.push((guards, frame));
        }
        Ok(Guarded { checks, ranges, changes })
    }

    /// The pointer to a fact in each copy of its predicate.
    fn pointers(&mut self, literal: &Literal, frame: &Frame) -> Vec<Pointer> {
        let copies = self.names.variables[predicate_of(literal)].copies.clone();
        copies
            .into_iter()
            .map(|(cell, order)| {
                self.pointer(cell, order.iter().map(|at| literal.args[*at as usize]), frame, literal.place)
            })
            .collect()
    }

    pub(super) fn action(
        &mut self,
        operator: &Operator,
        Guarded { checks: mut body, ranges, changes }: Guarded,
    ) -> Action {
        let (signature, place) = (&operator.signature, operator.signature.place);
        if let (true, Some((_, frame))) = (self.lifted.minimizes_cost, changes.first()) {
            let amount = |amount: &Amount| match amount {
                Amount::Number(number) => Expr::Literal((*number).into()),
                Amount::Function(literal) => Expr::Read(Box::new(Pointer {
                    default: Value::NULL,
                    ..self.pointers(literal, frame).swap_remove(0)
                })),
            };
            let amounts: Vec<_> = operator.costs.iter().map(amount).collect();
            // An action whose cost is not defined cannot be used.
            let defined = amounts.iter().filter_map(|amount| {
                if let Expr::Read(pointer) = amount { Some(Expr::Exists(pointer.clone())) } else { None }
            });
            body.extend(defined.map(|is_defined| Step::Check(is_defined, place)));
            body.push(Step::Measure(Box::new(Measures {
                cost: Some((sum(amounts, place), place)),
                ..Measures::default()
            })));
        }
        let mut clauses = Vec::new();
        for (change, (guards, frame)) in operator.changes.iter().zip(changes) {
            let mut of = |holds: bool| {
                change
                    .literals
                    .iter()
                    .filter(|literal| literal.holds == holds)
                    .flat_map(|literal| self.pointers(literal, &frame))
                    .collect()
            };
            clauses.push(Clause { guards, removes: of(false), adds: of(true) });
        }
        let weight = 2
            + body.len()
            + clauses.iter().map(|clause| 2 * (clause.adds.len() + clause.removes.len())).sum::<usize>();
        match <[Clause; 1]>::try_from(clauses) {
            Ok([Clause { removes, adds, .. }]) => {
                let effect = |operation: fn() -> Operation| {
                    move |pointer| {
                        Step::Effect(Effect { pointer, operation: operation(), phase: Phase::OnSuccess })
                    }
                };
                body.extend(removes.into_iter().map(effect(|| Operation::Retract)));
                body.extend(adds.into_iter().map(effect(|| Operation::Set(Expr::Literal(Value::TRUE)))));
            }
            Err(clauses) => body.push(Step::Together(clauses)),
        }
        let (name, arity) = (self.state.intern(signature.name), signature.types.len() as u32);
        Action {
            name,
            arity,
            body,
            duration: Default::default(),
            ranges,
            weight: weight as u32,
            place,
            conduct: Default::default(),
        }
    }
}

/// The sum of an action's costs.
fn sum(mut amounts: Vec<Expr>, place: Place) -> Expr {
    match (amounts.len(), find_node("math/add")) {
        (2.., Some(node)) => {
            let half = amounts.split_off(amounts.len() / 2);
            Expr::Call { node, inputs: [sum(amounts, place), sum(half, place)].into(), place }
        }
        _ => amounts.pop().unwrap_or(Expr::Literal(0.into())),
    }
}
