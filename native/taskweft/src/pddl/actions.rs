//! Operators to the model's actions.

use super::joins::{Frame, node};
use super::lifted::{Amount, Change, Condition, Literal, Operator};
use super::lower::Lowering;
use super::ranges::{Conditions, Source};
use crate::error::Result;
use crate::model::{
    Action, Clause, Conduct, Effect, Expr, Guard, Measures, Operation, Phase, Pointer, Ranges, Step, Timing,
    Update,
};
use crate::state::Value;

/// All of an action that needs a join.
pub(super) struct Guarded<'t> {
    ranges: Option<Box<Ranges>>,
    sources: Vec<Source<'t>>,
    frame: Frame<'t>,
    start: Stage<'t>,
    end: Option<Stage<'t>>,
}

struct Stage<'t> {
    checks: Vec<Step>,
    changes: Vec<(&'t Change, Vec<Guard>, Frame<'t>)>,
}

impl Lowering<'_> {
    pub(super) fn guards_of<'t>(&mut self, operator: &'t Operator, is_used: bool) -> Result<Guarded<'t>> {
        let parameters: Vec<_> = (0..operator.signature.types.len() as u32).collect();
        // The duration has the slot after the arguments.
        let mut frame =
            Frame::new(&operator.types, parameters.len() + usize::from(operator.duration.is_some()));
        self.traits.slots = self.traits.slots.max(frame.size);
        let joined = Conditions::of(operator, self);
        // A hierarchy names its own calls.
        let ranges =
            self.lifted.network.is_none().then(|| joined.ranges(&parameters, &frame, self)).transpose()?;
        let sources = if is_used { joined.sources(operator, &frame, self)? } else { Vec::new() };
        parameters.iter().for_each(|at| frame.bind(*at, *at));
        let typed = parameters
            .iter()
            .filter_map(|at| self.type_test(*at, operator.types[*at as usize], operator.signature.place));
        let conditions: Vec<_> = operator.conditions.iter().cloned().chain(typed).collect();
        let start = self.stage(conditions.iter(), &operator.changes, &frame)?;
        let end = operator.ending.as_ref().map(|ending| {
            self.stage(ending.invariants.iter().chain(&ending.conditions), &ending.changes, &frame)
        });
        Ok(Guarded { ranges, sources, start, end: end.transpose()?, frame })
    }

    fn stage<'c, 't>(
        &mut self,
        conditions: impl Iterator<Item = &'c Condition>,
        all: &'t [Change],
        frame: &Frame<'t>,
    ) -> Result<Stage<'t>> {
        let checks = conditions
            .map(|condition| self.test(condition, frame).map(|(expr, place)| Step::Check(expr, place)));
        let (checks, mut changes) = (checks.collect::<Result<_>>()?, Vec::new());
        for change in
            all.iter().filter(|change| change.literals.len() + change.updates.len() + change.costs.len() > 0)
        {
            // Only lasting conditions bind variables, so that grounding can leave out any of the others.
            let (lasting, others): (Vec<_>, Vec<_>) =
                change.conditions.iter().cloned().partition(|condition| self.lifted.is_static(condition));
            let mut frame = frame.clone();
            let mut guards = self.join(&lasting, &change.variables, &mut frame)?;
            guards.extend(self.join(&others, &[], &mut frame)?);
            changes.push((change, guards, frame));
        }
        Ok(Stage { checks, changes })
    }

    /// The pointer to a fact in each copy of its predicate.
    fn pointers(&mut self, literal: &Literal, frame: &Frame) -> Vec<Pointer> {
        let copies = self.names.variables[literal.predicate()].copies.clone();
        let pointer = |(cell, order): (_, crate::model::Order)| {
            self.pointer(cell, order.iter().map(|at| literal.args[*at as usize]), frame, literal.place)
        };
        copies.into_iter().map(pointer).collect()
    }

    pub(super) fn action(
        &mut self,
        operator: &Operator,
        Guarded { ranges, sources, frame, mut start, end }: Guarded,
    ) -> Action {
        let (signature, place) = (&operator.signature, operator.signature.place);
        let (name, arity) = (self.state.intern(signature.name), signature.types.len() as u32);
        let (mut body, mut measures) = (std::mem::take(&mut start.checks), Measures::default());
        if self.lifted.metric.has_costs {
            let costs = Amount::joined("math/add", operator.changes[0].costs.clone());
            measures.cost = Some((self.amount(&costs, &frame, place), place));
        }
        if let Some(duration) = &operator.duration {
            body.push(Step::Bind(arity, self.amount(duration, &frame, place)));
            measures.duration = Some(Timing::Computed(Expr::Slot(arity), place));
        }
        body.extend(
            (measures.cost.is_some() || measures.duration.is_some())
                .then(|| Step::Measure(Box::new(measures))),
        );
        let mut weight = self.effects(
            start,
            if end.is_some() { Phase::OnStart } else { Phase::OnSuccess },
            Some(&operator.changes[0]),
            &mut body,
        );
        let mut conduct = Conduct::default();
        if let Some((mut end, ending)) = end.zip(operator.ending.as_ref()) {
            let invariant = |check: &Step| {
                if let Step::Check(expr, place) = check { Some((expr.clone(), *place)) } else { None }
            };
            conduct.invariants.extend(end.checks.iter().take(ending.invariants.len()).filter_map(invariant));
            body.append(&mut end.checks);
            weight += self.effects(end, Phase::OnSuccess, None, &mut body);
        }
        let source = |Source { guards, adds, frame }: Source| {
            let adds = adds.into_iter().flat_map(|literal| self.pointers(literal, &frame)).collect();
            Clause { guards, adds, ..Clause::default() }
        };
        let (sources, weight) = (sources.into_iter().map(source).collect(), (2 + weight + body.len()) as u32);
        Action { name, arity, body, duration: Default::default(), ranges, sources, weight, place, conduct }
    }

    /// Gives the units of work in them. The costs of `measured` have been counted.
    fn effects(
        &mut self,
        stage: Stage,
        phase: Phase,
        measured: Option<&Change>,
        body: &mut Vec<Step>,
    ) -> usize {
        let (mut clauses, mut weight) = (Vec::new(), 0);
        for (change, guards, frame) in stage.changes {
            let mut of = |holds: bool| {
                let literals = change.literals.iter().filter(|literal| literal.holds == holds);
                Vec::from_iter(literals.flat_map(|literal| self.pointers(literal, &frame)))
            };
            let (removes, adds, mut updates) = (of(false), of(true), Vec::new());
            for update in &change.updates {
                let (pointer, value) = (
                    self.function(&update.target, &frame),
                    self.amount(&update.amount, &frame, update.target.place),
                );
                weight += 4 + update.amount.size();
                updates.push(Update { pointer, node: update.node.and_then(node), value });
            }
            let is_charged =
                !change.costs.is_empty() && measured.is_none_or(|measured| !std::ptr::eq(measured, change));
            let place = change
                .updates
                .first()
                .map_or(crate::diagnostics::Place::NOWHERE, |update| update.target.place);
            let cost = is_charged.then(|| {
                (self.amount(&Amount::joined("math/add", change.costs.clone()), &frame, place), place)
            });
            weight += 1 + guards.len() + 2 * (adds.len() + removes.len());
            clauses.push(Clause { guards, removes, adds, updates, cost });
        }
        match clauses.pop() {
            Some(Clause { guards, removes, adds, updates, cost: None })
                if clauses.is_empty() && guards.is_empty() && updates.is_empty() =>
            {
                let effect = |pointer, operation| Step::Effect(Effect { pointer, operation, phase });
                body.extend(removes.into_iter().map(|pointer| effect(pointer, Operation::Retract)));
                body.extend(
                    adds.into_iter()
                        .map(|pointer| effect(pointer, Operation::Set(Expr::Literal(Value::TRUE)))),
                );
            }
            last => body
                .extend(last.map(|last| Step::Together(clauses.into_iter().chain([last]).collect(), phase))),
        }
        weight
    }
}
