//! Symbolic evaluation: the value of an expression in every state at once.
//!
//! Where only a definite value will do, as for the key in `km[at[van]]`, evaluation stops for a decision. It is then
//! begun again once for each value that the fluent may take, with that value as one more need.

use smallvec::SmallVec;

use super::draft::{Decision, Draft, Subject};
use super::fluents::{Fluents, Range};
use super::values::Symbolic;
use crate::classical::logic::{Formula, Logic, Term};
use crate::diagnostics::Place;
use crate::error::{Error, unless_faulty};
use crate::eval::World;
use crate::model::{Domain, Expr, Guard, Key, Pointer, Slot};
use crate::state::{Cell, Value};

pub(super) enum Stop {
    Error(Error),
    /// For the value of a fluent, or else for the way that a branch takes.
    Undecided(Option<u32>),
    /// This way can never be taken.
    Impossible,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub(super) type Outcome<T> = Result<T, Stop>;

/// What a pointer names.
pub(super) enum Location {
    Cell(Cell),
    /// A key that is not set, and never will be.
    Nowhere,
    Unknown,
}

pub(super) struct Evaluator<'a, 'd> {
    pub(super) domain: &'d Domain,
    pub(super) world: &'a mut World<'d>,
    pub(super) logic: Logic,
    pub(super) fluents: Fluents,
    pub(super) draft: Draft,
    /// The derived fluents that have been met and not yet ground.
    pub(super) rules: Vec<u32>,
    /// Those that are left, last first, and the number of branches among all.
    decisions: SmallVec<Decision, 4>,
    branches: usize,
    /// The atoms that the draft is known to need.
    assumed: Vec<u32>,
    /// The slots that hold no definite value. The others are in the world's frame.
    frame: Vec<(Slot, Symbolic)>,
    depth: usize,
}

impl<'a, 'd> Evaluator<'a, 'd> {
    pub(super) fn new(domain: &'d Domain, world: &'a mut World<'d>, fluents: Fluents) -> Self {
        let (logic, rules, decisions, assumed, frame) = Default::default();
        let draft = Draft::new(Subject::Goal(0));
        Self { domain, world, logic, fluents, draft, rules, decisions, branches: 0, assumed, frame, depth: 0 }
    }

    pub(super) fn begin(&mut self, subject: Subject, decisions: &[Decision]) {
        (self.draft, self.decisions) = (Draft::new(subject), decisions.iter().rev().copied().collect());
        (self.branches, self.depth) = (0, 0);
        self.assumed.clear();
        self.frame.clear();
    }

    /// Runs `inner` one level deeper, unless the stack might not hold that.
    pub(super) fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<Option<T>> {
        const DEEPEST: usize = 64;
        if self.depth >= DEEPEST {
            return Ok(None);
        }
        self.world.state.spend(4 + self.logic.work.take())?;
        self.depth += 1;
        let outcome = inner(self);
        self.depth -= 1;
        outcome.map(Some)
    }

    pub(super) fn require(&mut self, formula: Formula) -> Outcome<()> {
        let first = self.draft.needs.len();
        self.logic.conjuncts(formula, &mut self.draft.needs);
        for need in &self.draft.needs[first..] {
            match need.as_atom() {
                _ if *need == Formula::FALSE => return Err(Stop::Impossible),
                Some(atom) if !need.is_negated() && !self.domain.traits.unranked => self.assumed.push(atom),
                _ => {}
            }
        }
        Ok(())
    }

    /// The value in this way through the body. None if there are too many, or they cannot be foreseen.
    pub(super) fn definite(&mut self, value: Symbolic) -> Outcome<Option<Value>> {
        match value {
            Symbolic::Known(value) => Ok(Some(value)),
            Symbolic::Test(formula) => Ok(self.decide(formula)?.map(Value::from)),
            Symbolic::Held(fluent, default) => {
                if self.assumption(fluent).is_none() {
                    let Some(Decision::Atom(atom)) = self.decisions.pop() else {
                        return Err(Stop::Undecided(Some(fluent)));
                    };
                    if self.draft.needs.contains(&!Formula::atom(atom)) {
                        return Err(Stop::Impossible);
                    }
                    self.draft.needs.push(Formula::atom(atom));
                    self.assumed.push(atom);
                }
                Ok(self.assumption(fluent).map(|value| value.or(default)))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn decide(&mut self, formula: Formula) -> Outcome<Option<bool>> {
        const MOST_BRANCHES: usize = 6;
        let needs = &self.draft.needs;
        if formula == Formula::TRUE || formula == Formula::FALSE {
            return Ok(Some(formula == Formula::TRUE));
        } else if self.logic.extent(formula).is_inexact {
            return Ok(None);
        } else if needs.contains(&formula) || needs.contains(&!formula) {
            return Ok(Some(needs.contains(&formula)));
        } else if self.branches >= MOST_BRANCHES {
            return Ok(None);
        }
        let Some(Decision::Branch(holds)) = self.decisions.pop() else { return Err(Stop::Undecided(None)) };
        self.branches += 1;
        self.require(formula.negated_if(!holds)).map(|()| Some(holds))
    }

    fn assumption(&self, fluent: u32) -> Option<Value> {
        self.world.state.meter.charge(self.assumed.len() / 4);
        let mut atoms = self.assumed.iter().map(|atom| self.fluents.atoms[*atom as usize]);
        atoms.find(|(own, _)| *own == fluent).map(|(_, value)| value)
    }

    pub(super) fn slot(&self, slot: Slot) -> Symbolic {
        let bound = self.frame.iter().find(|(own, _)| *own == slot);
        bound.map_or(Symbolic::Known(self.world.slots[slot as usize]), |(_, value)| value.clone())
    }

    pub(super) fn bind(&mut self, slot: Slot, value: Symbolic) {
        self.frame.retain(|(own, _)| *own != slot);
        match value {
            Symbolic::Known(value) => self.world.slots[slot as usize] = value,
            value => self.frame.push((slot, value)),
        }
    }

    pub(super) fn is_written(&self, pointer: &Pointer) -> bool {
        self.domain.names.variable_of(pointer.start, &self.world.state).written
    }

    /// Has the real evaluator work out an expression that reads nothing which changes.
    pub(super) fn concrete(&mut self, expr: &Expr) -> Outcome<Symbolic> {
        let (mut is_fixed, mut slots) = (true, SmallVec::<Slot, 4>::new());
        expr.visit_pointers(&mut |pointer| is_fixed &= !self.is_written(pointer));
        expr.visit(&mut |inner| is_fixed &= !matches!(inner, Expr::Random { .. } | Expr::Host { .. }));
        expr.visit_slots(&mut |slot| slots.push(slot));
        for slot in slots.into_iter().take_while(|_| is_fixed) {
            let Some(value) = self.definite(self.slot(slot))? else { return Ok(Symbolic::Unknown) };
            self.world.slots[slot as usize] = value;
        }
        let value = if is_fixed { unless_faulty(self.world.evaluate(expr))? } else { None };
        Ok(value.map_or(Symbolic::Unknown, Symbolic::Known))
    }

    /// With `makes`, the cell is made if it is new.
    pub(super) fn locate(&mut self, pointer: &Pointer, makes: bool) -> Outcome<Location> {
        let mut cell = pointer.start;
        for key in &pointer.keys {
            let key = match key {
                Key::Name(name) => Symbolic::Known((*name).into()),
                Key::Slot(slot) => self.slot(*slot),
                Key::Text(template) => self.concrete(&Expr::Text(template.clone()))?,
                Key::Computed(expr) => super::expressions::evaluate(self, expr)?,
            };
            let Some(key) = self.definite(key)? else { return Ok(Location::Unknown) };
            let Some(key) = unless_faulty(self.world.as_key(key, pointer.place))? else {
                return Ok(Location::Unknown);
            };
            let state = &mut self.world.state;
            cell = match state.recent_child(cell, key) {
                Some(child) => child,
                None if makes => state.cell(cell, key),
                None => return Ok(Location::Nowhere),
            };
        }
        Ok(Location::Cell(cell))
    }

    /// Whether the pointer is to a PDDL fact. One that is not in the state cannot be reached.
    pub(super) fn is_to_fact(&self, pointer: &Pointer) -> bool {
        let variable = self.domain.names.variable_of(pointer.start, &self.world.state);
        !variable.copies.is_empty() && variable.declared_type.is_none() && variable.axiom.is_none()
    }

    /// What the pointer's cell holds, with `default` while it is not set.
    pub(super) fn read(&mut self, pointer: &Pointer, default: Value) -> Outcome<Symbolic> {
        let is_to_fact = self.is_to_fact(pointer);
        let is_written = self.is_written(pointer);
        let makes = !is_to_fact && (is_written || self.world.state.has_lists());
        Ok(match self.locate(pointer, makes)? {
            Location::Unknown => Symbolic::Unknown,
            Location::Nowhere => Symbolic::Known(default),
            Location::Cell(cell) if !is_written => {
                let value = unless_faulty(self.world.state.read(cell))?;
                value.map_or(Symbolic::Unknown, |value| Symbolic::Known(value.or(default)))
            }
            Location::Cell(cell) if is_to_fact && self.world.state.raw(cell).is_absent() => {
                Symbolic::Known(default)
            }
            Location::Cell(cell) => self.read_cell(cell, pointer.default, default),
        })
    }

    /// As `read`, for a cell of any variable.
    pub(super) fn read_any(&mut self, cell: Cell, default: Value) -> Outcome<Symbolic> {
        self.read(&Pointer { start: cell, keys: SmallVec::new(), default, place: Place::NOWHERE }, default)
    }

    /// Whether the pointer is to an object, or to nothing yet.
    pub(super) fn is_object(&mut self, pointer: &Pointer) -> Outcome<bool> {
        let Location::Cell(cell) = self.locate(pointer, true)? else { return Ok(false) };
        let state = &self.world.state;
        Ok(!pointer.default.is_compound()
            && state.lineage(cell).all(|above| state.raw(above).or(Value::BRANCH).is_branch()))
    }

    /// `usual` is the cell's own default, and `default` the one for this reading.
    pub(super) fn read_cell(&mut self, cell: Cell, usual: Value, default: Value) -> Symbolic {
        let count = self.fluents.all.len() as u32;
        let Some(fluent) = self.fluents.at(cell, usual, self.domain, &self.world.state) else {
            return Symbolic::Unknown;
        };
        match self.fluents.all[fluent as usize].range {
            // Its atom says what held before the action, and the action's own effects may have changed that.
            Range::Derived if !self.draft.effects.is_empty() || !self.draft.updates.is_empty() => {
                self.rules.extend((fluent == count).then_some(fluent));
                Symbolic::Unknown
            }
            Range::Derived => {
                self.rules.extend((fluent == count).then_some(fluent));
                Symbolic::Test(Formula::atom(self.fluents.atom(fluent, Value::TRUE)))
            }
            Range::Numeric(_) => {
                let updated =
                    self.draft.updates.iter().find(|(own, _)| *own == fluent).map(|(_, value)| *value);
                self.world.state.meter.charge(self.draft.updates.len() / 8);
                let number = updated.unwrap_or_else(|| self.logic.number(Term::Variable(fluent)));
                Symbolic::Number(number)
            }
            Range::Finite => self.read_finite(fluent, default),
        }
    }

    fn read_finite(&mut self, fluent: u32, default: Value) -> Symbolic {
        let before = self.assumption(fluent).map(|value| value.or(default));
        let mut value = before.map_or(Symbolic::Held(fluent, default), Symbolic::Known);
        self.world.state.meter.charge(self.draft.effects.len() / 4);
        for at in 0..self.draft.effects.len() {
            let (condition, atom) = self.draft.effects[at];
            value = match self.fluents.atoms[atom as usize] {
                (own, _) if own != fluent => continue,
                (_, written) if condition == Formula::TRUE => Symbolic::Known(written.or(default)),
                // Only a fact is written under a condition.
                (_, written) => {
                    let held = value.truth(&mut self.fluents, &mut self.logic);
                    Symbolic::Test(match written {
                        Value::TRUE => self.logic.any(vec![condition, held]),
                        _ => self.logic.all(vec![!condition, held]),
                    })
                }
            };
        }
        value
    }

    /// The keys or items at a pointer, each with the condition under which it is there. None if they are not known.
    pub(super) fn members(&mut self, pointer: &Pointer) -> Outcome<Option<Vec<(Value, Formula)>>> {
        let (is_written, is_to_fact) = (self.is_written(pointer), self.is_to_fact(pointer));
        let cell = match self.locate(pointer, !is_to_fact)? {
            Location::Unknown => return Ok(None),
            Location::Nowhere => return Ok(Some(Vec::new())),
            Location::Cell(cell) => cell,
        };
        let (state, mut members) = (&self.world.state, Vec::new());
        if is_written && !is_to_fact {
            if self.fluents.untracked.contains(&state.origin(cell).variable) || !self.is_object(pointer)? {
                return Ok(None);
            }
            self.fluents.looped.insert(cell);
        }
        let state = &mut self.world.state;
        if !state.raw(cell).is_branch() {
            let usual = if pointer.default.is_compound() { pointer.default } else { Value::NULL };
            return Ok(unless_faulty(state.read(cell))?.and_then(|items| self.items(items.or(usual))));
        }
        for child in Vec::from_iter(state.children(cell)) {
            self.world.state.spend(4)?;
            let state = &mut self.world.state;
            let (key, leaf) =
                (state.key_of(child), Some(child).filter(|child| !state.raw(*child).is_branch()));
            let leaf = match leaf.filter(|_| is_written) {
                Some(leaf) if is_to_fact => self.fluents.original(leaf, self.domain, state),
                leaf => leaf,
            };
            let is_there = match leaf.map(|leaf| self.read_cell(leaf, pointer.default, Value::ABSENT)) {
                Some(held @ Symbolic::Held(..)) => {
                    !held.is(Value::ABSENT, &mut self.fluents, &mut self.logic)
                }
                Some(Symbolic::Test(holds)) => holds,
                // To clear anything else makes its variable untracked.
                other => Formula::of(!matches!(other, Some(Symbolic::Known(Value::ABSENT)))),
            };
            members.push((key, is_there));
        }
        Ok(Some(members))
    }

    pub(super) fn items(&self, value: Value) -> Option<Vec<(Value, Formula)>> {
        let items = self.world.state.items(value).iter().step_by(value.kind.stride());
        self.world.state.meter.charge(items.len());
        (value.is_compound() || value == Value::NULL)
            .then(|| items.map(|item| (*item, Formula::TRUE)).collect())
    }

    /// Shows `visit` each match that the guards may have, with the conditions under which it is one. False if some
    /// could not be listed.
    pub(super) fn each_match(
        &mut self,
        guards: &[Guard],
        conditions: &mut Vec<Formula>,
        visit: &mut dyn FnMut(&mut Self, Formula) -> Outcome<()>,
    ) -> Outcome<bool> {
        let outer = conditions.len();
        let is_whole = self.match_from(guards, conditions, visit);
        conditions.truncate(outer);
        is_whole
    }

    fn match_from(
        &mut self,
        guards: &[Guard],
        conditions: &mut Vec<Formula>,
        visit: &mut dyn FnMut(&mut Self, Formula) -> Outcome<()>,
    ) -> Outcome<bool> {
        for (at, guard) in guards.iter().enumerate() {
            match guard {
                Guard::Preview(..) => {}
                Guard::Bind(slot, expr) => {
                    super::expressions::evaluate(self, expr).map(|value| self.bind(*slot, value))?
                }
                Guard::Check(expr, _) => match super::expressions::condition(self, expr)? {
                    Formula::FALSE => return Ok(true),
                    formula => conditions.extend((formula != Formula::TRUE).then_some(formula)),
                },
                Guard::Each(slot, pointer) => {
                    let Some(members) = self.members(pointer)? else { return Ok(false) };
                    for (key, is_there) in members.into_iter().filter(|member| member.1 != Formula::FALSE) {
                        self.bind(*slot, Symbolic::Known(key));
                        conditions.push(is_there);
                        if self.nested(|this| this.each_match(&guards[at + 1..], conditions, visit))?
                            != Some(true)
                        {
                            return Ok(false);
                        }
                        conditions.pop();
                    }
                    return Ok(true);
                }
            }
        }
        let condition = if let [only] = conditions[..] { only } else { self.logic.all(conditions.clone()) };
        visit(self, condition).map(|()| true)
    }
}
