//! Conditions to guards. A fact is a chain of keys, so the facts that start with known arguments can be
//! walked directly; for other orders of arguments, a predicate is kept in further copies.

use super::lifted::{Amount, Condition, Literal, Relation, Term, variables};
use super::lower::Lowering;
use crate::diagnostics::Place;
use crate::error::Result;
use crate::model::{Expr, Guard, Key, Order, Pointer, Slot};
use crate::nodes::{NEAR, Node, find_node};
use crate::state::{Cell, Value};

/// The variables of one definition, and the slots of those that are bound.
#[derive(Clone)]
pub(super) struct Frame<'t> {
    types: &'t [u32],
    slots: Vec<Option<Slot>>,
    pub(super) size: Slot,
    /// The slots that are left for the arguments, and for an action's duration after them.
    reserved: Slot,
    /// Its joins go over all the facts that can be reached.
    is_relaxed: bool,
}

pub(super) fn node(name: &str) -> Option<&'static Node> {
    NEAR.iter().find(|node| node.name == name).or_else(|| find_node(name))
}

/// That some list of guards has a match. It is put as "not all fail", so that any number of them is one level deep.
pub(super) fn any_of(branches: Vec<Vec<Guard>>, place: Place) -> Expr {
    Expr::Any(
        branches.into_iter().map(|guards| Guard::Check(Expr::Any(guards.into(), false), place)).collect(),
        false,
    )
}

impl<'t> Frame<'t> {
    /// The first `reserved` slots are left for arguments.
    pub(super) fn new(types: &'t [u32], reserved: usize) -> Self {
        Self {
            types,
            slots: vec![None; types.len()],
            size: reserved as Slot,
            reserved: reserved as Slot,
            is_relaxed: false,
        }
    }

    pub(super) fn relaxed(&self) -> Self {
        Self { is_relaxed: true, ..self.clone() }
    }

    pub(super) fn bind(&mut self, variable: u32, slot: Slot) {
        self.slots[variable as usize] = Some(slot);
    }

    pub(super) fn slot(&self, variable: u32) -> Option<Slot> {
        self.slots[variable as usize]
    }

    fn is_open(&self, term: &Term) -> bool {
        matches!(term, Term::Variable(variable) if self.slot(*variable).is_none())
    }

    fn can_judge(&self, condition: &Condition) -> bool {
        if let Some(literal) = condition.literal() {
            return !literal.args.iter().any(|term| self.is_open(term));
        }
        let mut free = Vec::new();
        condition.add_variables(&mut free);
        free.into_iter().all(|variable| self.slot(variable).is_some())
    }
}

impl Lowering<'_> {
    pub(super) fn term(&self, term: Term, frame: &Frame) -> Expr {
        match term {
            Term::Object(object) => Expr::Literal(self.objects[object as usize].into()),
            Term::Variable(variable) => Expr::Slot(frame.slot(variable).unwrap_or(0)),
        }
    }

    fn key(&self, term: Term, frame: &Frame) -> Key {
        match term {
            Term::Object(object) => Key::Name(self.objects[object as usize]),
            Term::Variable(variable) => Key::Slot(frame.slot(variable).unwrap_or(0)),
        }
    }

    pub(super) fn pointer(
        &mut self,
        start: Cell,
        terms: impl IntoIterator<Item = Term>,
        frame: &Frame,
        place: Place,
    ) -> Pointer {
        let mut pointer = Pointer { start, keys: Default::default(), default: Value::FALSE, place };
        for term in terms {
            pointer.push(self.key(term, frame), &mut self.state);
        }
        pointer
    }

    /// The test of a condition whose variables are all bound.
    pub(super) fn test(&mut self, condition: &Condition, frame: &Frame) -> Result<(Expr, Place)> {
        Ok(match condition {
            Condition::Literal(literal) => (self.test_literal(literal, frame), literal.place),
            Condition::Exists(own, inner, wanted, place) => {
                (Expr::Any(self.join(inner, own, &mut frame.clone())?.into(), *wanted), *place)
            }
            Condition::Or(branches, place) => {
                let branches = branches.iter().map(|branch| self.join(branch, &[], &mut frame.clone()));
                (any_of(branches.collect::<Result<_>>()?, *place), *place)
            }
            other => self.test_function(other, frame),
        })
    }

    #[inline(never)]
    fn test_function(&mut self, condition: &Condition, frame: &Frame) -> (Expr, Place) {
        let (expr, holds, place) = match condition {
            Condition::Derived(fact) => {
                (Expr::Derived(Box::new(self.function(fact, frame))), fact.holds, fact.place)
            }
            Condition::Defined(function) => {
                (Expr::Exists(Box::new(self.function(function, frame))), function.holds, function.place)
            }
            Condition::Compare(comparison) => {
                let sides = Amount::Apply(comparison.sign, Box::new(comparison.sides.clone()));
                (self.amount(&sides, frame, comparison.place), comparison.holds, comparison.place)
            }
            _ => (Expr::FAULTY, true, Place::NOWHERE),
        };
        match node("math/not").filter(|_| !holds) {
            Some(node) => (Expr::Call { node, inputs: [expr].into(), place }, place),
            None => (expr, place),
        }
    }

    pub(super) fn function(&mut self, function: &Literal, frame: &Frame) -> Pointer {
        let variable = &self.names.variables[function.predicate()];
        Pointer {
            default: variable.default,
            ..self.pointer(variable.cell, function.args.iter().copied(), frame, function.place)
        }
    }

    pub(super) fn amount(&mut self, amount: &Amount, frame: &Frame, place: Place) -> Expr {
        match amount {
            Amount::Number(number) => Expr::Literal((*number).into()),
            Amount::Function(function) => Expr::Read(Box::new(self.function(function, frame))),
            Amount::Duration | Amount::TotalTime => Expr::Slot(frame.reserved.saturating_sub(1)),
            Amount::Apply(name, parts) => {
                let inputs = parts.iter().map(|part| self.amount(part, frame, place)).collect();
                node(name).map_or(Expr::FAULTY, |node| Expr::Call { node, inputs, place })
            }
        }
    }

    #[inline(never)]
    fn test_literal(&mut self, Literal { relation, args, holds, place }: &Literal, frame: &Frame) -> Expr {
        let start = match *relation {
            Relation::Equal => {
                return Expr::Equal(Box::new([self.term(args[0], frame), self.term(args[1], frame)]), *holds);
            }
            Relation::Type(of_type) => self.type_cell(of_type),
            Relation::Predicate(predicate) => self.names.variables[predicate as usize].cell,
        };
        Expr::Is(
            Box::new((self.pointer(start, args.iter().copied(), frame, *place), Expr::Literal(Value::TRUE))),
            *holds,
        )
    }

    /// The test that a bound variable is of a type, unless everything is.
    pub(super) fn type_test(&self, variable: u32, of_type: u32, place: Place) -> Option<Condition> {
        (self.lifted.members(of_type).len() < self.lifted.objects.len())
            .then(|| Condition::Literal(Literal::of_type(Term::Variable(variable), of_type, place)))
    }

    /// Guards that bind `wanted` in every way that meets the conditions. Of their other variables, some values need only exist.
    pub(super) fn join(
        &mut self,
        conditions: &[Condition],
        wanted: &[u32],
        frame: &mut Frame,
    ) -> Result<Vec<Guard>> {
        let (mut guards, mut pending) = (Vec::new(), conditions.to_vec());
        loop {
            self.state.spend(16 * pending.len() + frame.slots.len())?;
            for condition in
                pending.extract_if(.., |condition| frame.can_judge(condition)).collect::<Vec<_>>()
            {
                let (expr, place) = self.test(&condition, frame)?;
                guards.push(Guard::Check(expr, place));
            }
            let Some(&open) = wanted.iter().find(|variable| frame.slot(**variable).is_none()) else { break };
            self.bind_next(open, wanted, &mut pending, frame, &mut guards);
        }
        self.traits.slots = self.traits.slots.max(frame.size);
        if let Some(first) = pending.first() {
            let (mut others, place) =
                (Vec::new(), first.literal().map_or(Place::NOWHERE, |literal| literal.place));
            pending.iter().for_each(|condition| condition.add_variables(&mut others));
            let mut inner = frame.clone();
            guards
                .push(Guard::Check(Expr::Any(self.join(&pending, &others, &mut inner)?.into(), true), place));
        }
        Ok(guards)
    }

    /// Binds through the literal that is likely to have the fewest matches, or else goes through a type.
    #[inline(never)]
    fn bind_next(
        &mut self,
        open: u32,
        wanted: &[u32],
        pending: &mut Vec<Condition>,
        frame: &mut Frame,
        guards: &mut Vec<Guard>,
    ) {
        let matches = |literal: &Literal| {
            let open: Vec<_> =
                variables(&literal.args).filter(|variable| frame.slot(*variable).is_none()).collect();
            let facts = match literal.relation {
                Relation::Predicate(predicate)
                    if frame.is_relaxed && self.lifted.is_written[predicate as usize] =>
                {
                    let of_term = |term: &Term| {
                        if let Term::Variable(at) = term {
                            self.lifted.members(frame.types[*at as usize]).len()
                        } else {
                            1
                        }
                    };
                    literal.args.iter().map(of_term).fold(1, usize::saturating_mul).max(1)
                }
                Relation::Predicate(predicate) => self.fact_counts[predicate as usize].max(1),
                Relation::Type(of_type) => self.lifted.members(of_type).len() + 1,
                Relation::Equal => return (open.len() == 1).then_some(0.0),
            };
            let detour = if open.iter().any(|variable| wanted.contains(variable)) { 1.0 } else { 8.0 };
            Some(detour * (facts as f64).powf(open.len() as f64 / literal.args.len() as f64))
        };
        let sources = pending
            .iter()
            .enumerate()
            .filter_map(|(at, condition)| Some((at, condition.literal().filter(|literal| literal.holds)?)));
        let best = sources
            .filter_map(|(at, literal)| Some((at, matches(literal)?)))
            .min_by(|a, b| a.1.total_cmp(&b.1));
        let of_type = frame.types[open as usize];
        let by_type = Literal::of_type(Term::Variable(open), of_type, Place::NOWHERE);
        let literal = best.and_then(|(at, _)| pending.remove(at).literal().cloned()).unwrap_or(by_type);

        let mut order: Order = (0..literal.args.len() as u8).collect();
        order.sort_by_key(|at| frame.is_open(&literal.args[*at as usize]));
        let terms: Vec<_> = order.iter().map(|at| literal.args[*at as usize]).collect();
        let start = match literal.relation {
            Relation::Predicate(predicate) => Some(self.copy_in_order(predicate, order)),
            Relation::Type(of_type) => Some(self.type_cell(of_type)),
            Relation::Equal => None,
        };
        for (at, term) in terms.iter().enumerate() {
            let (&Term::Variable(variable), true) = (term, frame.is_open(term)) else {
                // A variable that comes twice leaves the rest of the fact to be tested.
                pending.extend((at + 1 == terms.len()).then(|| Condition::Literal(literal.clone())));
                continue;
            };
            guards.push(match start {
                Some(start) => Guard::Each(
                    frame.size,
                    self.pointer(start, terms[..at].iter().copied(), frame, literal.place),
                ),
                None => Guard::Bind(frame.size, self.term(terms[0], frame)),
            });
            frame.bind(variable, frame.size);
            frame.size += Guard::EACH_SLOTS;
            let of_type = frame.types[variable as usize];
            let is_sure = match literal.relation {
                Relation::Type(source) => self.lifted.is_within(source, of_type),
                _ => false,
            };
            if let Some(Condition::Literal(typed)) =
                self.type_test(variable, of_type, literal.place).filter(|_| !is_sure)
            {
                guards.push(Guard::Check(self.test_literal(&typed, frame), typed.place));
            }
        }
    }
}
