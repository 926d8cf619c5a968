//! Runs the steps of an action symbolically, into a draft.

use super::expressions::{apply, condition, evaluate};
use super::fluents::Range;
use super::symbolic::{Evaluator, Location, Outcome};
use super::values::Symbolic;
use crate::classical::logic::{Formula, Number, Term};
use crate::model::{Clause, Expr, Flow, FlowKind, Measures, Operation, Pointer, Step, Timing, Update};
use crate::state::{Cell, Value};

/// What the actions do to the keys that their parameters range over.
#[derive(Default)]
pub(super) struct Ranges {
    /// For each variable that is written, the depth down to which its keys are ranges.
    pub(super) depths: hashbrown::HashMap<u32, u32>,
    pub(super) may_grow: bool,
    pub(super) may_shrink: bool,
}

pub(super) struct Body<'e, 'a, 'd> {
    pub(super) evaluator: &'e mut Evaluator<'a, 'd>,
    pub(super) ranges: &'e mut Ranges,
}

/// A change to a number, which waits for the conditions of all those that are made together with it.
struct Write<'c> {
    condition: Formula,
    cell: Cell,
    value: Symbolic,
    update: &'c Update,
}

impl Body<'_, '_, '_> {
    pub(super) fn run(&mut self, steps: &[Step]) -> Outcome<()> {
        for step in steps {
            let this = &mut *self.evaluator;
            match step {
                Step::Bind(slot, expr) => evaluate(this, expr).map(|value| this.bind(*slot, value))?,
                Step::Check(expr, _) => condition(this, expr).and_then(|formula| this.require(formula))?,
                Step::Measure(measures) => self.measure(measures)?,
                Step::Effect(effect) => {
                    let value = match &effect.operation {
                        Operation::Set(expr) => evaluate(this, expr)?,
                        Operation::Clear | Operation::Retract => Symbolic::Known(Value::ABSENT),
                    };
                    self.write(&effect.pointer, value)?;
                }
                Step::Together(clauses, _) => self.run_together(clauses)?,
                Step::Flow(flow) => {
                    if !self.follow(flow)? {
                        self.give_up(std::slice::from_ref(step))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn definite(&mut self, expr: &Expr) -> Outcome<Option<Value>> {
        evaluate(self.evaluator, expr).and_then(|value| self.evaluator.definite(value))
    }

    /// False if its way cannot be told.
    #[inline(never)]
    fn follow(&mut self, flow: &Flow) -> Outcome<bool> {
        const MOST_ROUNDS: i64 = 256;
        let integer = |this: &mut Self, input: usize| {
            this.definite(&flow.inputs[input]).map(|value| value.and_then(|value| value.simplified().int()))
        };
        let block = match &flow.kind {
            FlowKind::Sequence => {
                return flow.blocks.iter().try_for_each(|steps| self.run(steps)).map(|()| true);
            }
            FlowKind::Branch => {
                let test = condition(self.evaluator, &flow.inputs[0])?;
                self.evaluator.decide(test)?.map(|holds| usize::from(!holds))
            }
            FlowKind::Switch(cases) => integer(self, 0)?
                .map(|selection| cases.iter().position(|case| *case == selection).unwrap_or(cases.len())),
            FlowKind::For(slot) => {
                let Some(first) = integer(self, 0)? else { return Ok(false) };
                for index in (first..).take(MOST_ROUNDS as usize) {
                    self.evaluator.world.state.spend(flow.weight as usize)?;
                    let Some(end) = integer(self, 1)? else { break };
                    self.evaluator.bind(*slot, Symbolic::Known(index.into()));
                    self.run(&flow.blocks[usize::from(index >= end)])?;
                    if index >= end {
                        return Ok(true);
                    }
                }
                None
            }
            FlowKind::While => None,
        };
        block.map_or(Ok(false), |block| self.run(&flow.blocks[block]).map(|()| true))
    }

    /// Steps that may do anything to the variables that they write.
    fn give_up(&mut self, steps: &[Step]) -> Outcome<()> {
        for step in Step::within(steps) {
            match step {
                Step::Effect(effect) => self.lose_track(&effect.pointer, None),
                Step::Check(..) => self.evaluator.require(Formula::UNKNOWN)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn lose_track(&mut self, pointer: &Pointer, cell: Option<Cell>) {
        let variable = self.evaluator.world.state.origin(pointer.start).variable;
        self.evaluator.fluents.untracked.insert(variable);
        self.ranges.may_grow |= cell.is_none() && self.ranges.depths.contains_key(&variable);
    }

    fn measure(&mut self, measures: &Measures) -> Outcome<()> {
        if let Some((cost, _)) = &measures.cost {
            let cost = self.number(cost)?;
            let Evaluator { draft, logic, .. } = self.evaluator;
            match cost.map(|cost| logic.as_constant(cost).filter(|cost| *cost >= 0.0).ok_or(cost)) {
                Some(Ok(cost)) => draft.cost = cost,
                Some(Err(surcharge)) => (draft.cost, draft.surcharge) = (0.0, Some(surcharge)),
                None => (draft.cost, _) = (0.0, draft.needs.push(Formula::UNKNOWN)),
            }
        }
        if let (Some(Timing::Computed(duration, _)), true) =
            (&measures.duration, self.evaluator.domain.traits.durative)
        {
            self.evaluator.draft.duration = self.number(duration)?;
        }
        Ok(())
    }

    fn number(&mut self, expr: &Expr) -> Outcome<Option<Number>> {
        let value = evaluate(self.evaluator, expr)?;
        self.as_number(value)
    }

    fn as_number(&mut self, value: Symbolic) -> Outcome<Option<Number>> {
        let this = &mut *self.evaluator;
        let value = match value {
            Symbolic::Held(..) => this.definite(value)?.map_or(Symbolic::Unknown, Symbolic::Known),
            value => value,
        };
        Ok(value.number(&mut this.logic))
    }

    fn write(&mut self, pointer: &Pointer, value: Symbolic) -> Outcome<()> {
        let this = &mut *self.evaluator;
        let clears = matches!(value, Symbolic::Known(Value::ABSENT));
        if this.is_to_fact(pointer) {
            let atom = self.fact(pointer, !clears)?;
            self.evaluator.draft.effects.extend(atom.map(|atom| (Formula::TRUE, atom)));
            return Ok(());
        }
        let Location::Cell(cell) = this.locate(pointer, true)? else {
            self.lose_track(pointer, None);
            return Ok(());
        };
        let state = &this.world.state;
        if let Some(depth) = self.ranges.depths.get(&state.origin(cell).variable) {
            let is_new = state.raw(cell).is_absent() && !clears;
            self.ranges.may_grow |= is_new || (state.origin(cell).depth <= *depth && !clears);
            self.ranges.may_shrink |= clears;
        }
        if !self.assign(Formula::TRUE, cell, pointer.default, value)? {
            self.lose_track(pointer, Some(cell));
        }
        Ok(())
    }

    /// The atom that a fact holds, or does not. None where that is nothing new: in a further copy of its predicate, or
    /// for a fact that cannot be reached.
    fn fact(&mut self, pointer: &Pointer, holds: bool) -> Outcome<Option<u32>> {
        let this = &mut *self.evaluator;
        let state = &this.world.state;
        if state.lineage(pointer.start).last()
            != Some(this.domain.names.variable_of(pointer.start, state).cell)
        {
            return Ok(None);
        }
        let Location::Cell(cell) = this.locate(pointer, false)? else { return Ok(None) };
        let state = &this.world.state;
        let fluent = Some(cell).filter(|cell| !state.raw(*cell).is_absent());
        let fluent = fluent.and_then(|cell| this.fluents.at(cell, pointer.default, this.domain, state));
        Ok(fluent.map(|fluent| this.fluents.atom(fluent, if holds { Value::TRUE } else { Value::ABSENT })))
    }

    /// False if the value does not suit the cell.
    fn assign(&mut self, condition: Formula, cell: Cell, default: Value, value: Symbolic) -> Outcome<bool> {
        let this = &mut *self.evaluator;
        let Some(fluent) = this.fluents.at(cell, default, this.domain, &this.world.state) else {
            return Ok(false);
        };
        this.fluents.note_write(cell);
        if this.fluents.all[fluent as usize].range == Range::Finite {
            let value = this.definite(value)?.filter(|value| value.is_identified() || value.is_absent());
            let atom = value.map(|value| this.fluents.atom(fluent, value));
            this.draft.effects.extend(atom.map(|atom| (condition, atom)));
            return Ok(atom.is_some());
        }
        let Some(new) = self.as_number(value)? else { return Ok(false) };
        let this = &mut *self.evaluator;
        let Symbolic::Number(old) = this.read_cell(cell, default, default) else { return Ok(false) };
        let value = this.logic.number(Term::If(condition, new, old));
        this.draft.updates.retain(|(own, _)| *own != fluent);
        this.draft.updates.push((fluent, value));
        Ok(matches!(Symbolic::of_number(value, &this.logic), Symbolic::Number(_)))
    }

    #[inline(never)]
    fn run_together(&mut self, clauses: &[Clause]) -> Outcome<()> {
        let (mut removals, mut additions, mut writes, ranges) =
            (Vec::new(), Vec::new(), Vec::new(), &mut *self.ranges);
        for clause in clauses {
            let is_whole =
                self.evaluator.each_match(&clause.guards, &mut Vec::new(), &mut |evaluator, condition| {
                    let mut body = Body { evaluator, ranges };
                    for pointer in &clause.removes {
                        removals.extend(body.fact(pointer, false)?.map(|atom| (condition, atom)));
                    }
                    for pointer in &clause.adds {
                        additions.extend(body.fact(pointer, true)?.map(|atom| (condition, atom)));
                    }
                    for update in &clause.updates {
                        let Location::Cell(cell) = body.evaluator.locate(&update.pointer, true)? else {
                            continue;
                        };
                        let value = evaluate(body.evaluator, &update.value)?;
                        writes.push(Write { condition, cell, value, update });
                    }
                    clause.cost.iter().try_for_each(|(cost, _)| body.surcharge(condition, cost))
                })?;
            if !is_whole {
                ranges.may_grow = true;
            }
        }
        self.evaluator.draft.effects.extend(removals.into_iter().chain(additions));
        self.forbid_clashes(&writes)?;
        for Write { condition, cell, mut value, update: Update { pointer, node, .. } } in writes {
            let this = &mut *self.evaluator;
            this.world.state.spend(4 + this.draft.updates.len() / 8 + this.logic.work.take())?;
            if let Some(node) = node {
                let old = this.read_cell(cell, pointer.default, pointer.default);
                value = apply(this, node, [old, value].into(), pointer.place)?;
            }
            if !self.assign(condition, cell, pointer.default, value)? {
                self.lose_track(pointer, Some(cell));
            }
        }
        Ok(())
    }

    fn forbid_clashes(&mut self, writes: &[Write]) -> Outcome<()> {
        for (a, b) in Update::clashes(writes.iter().map(|write| (write.cell, write.update))) {
            self.evaluator.world.state.spend(8)?;
            let both = self.evaluator.logic.all(vec![writes[a].condition, writes[b].condition]);
            self.evaluator.require(!both)?;
        }
        Ok(())
    }

    fn surcharge(&mut self, condition: Formula, cost: &Expr) -> Outcome<()> {
        let Some(cost) = self.number(cost)? else { return self.evaluator.require(Formula::UNKNOWN) };
        let Evaluator { draft, logic, .. } = self.evaluator;
        match logic.as_constant(cost).filter(|cost| condition == Formula::TRUE && *cost >= 0.0) {
            Some(cost) => draft.cost += cost,
            None => {
                let nothing = logic.constant(0.0);
                let more = logic.number(Term::If(condition, cost, nothing));
                draft.surcharge = Some(draft.surcharge.map_or(more, |so_far| logic.plus(so_far, more)));
            }
        }
        Ok(())
    }
}
