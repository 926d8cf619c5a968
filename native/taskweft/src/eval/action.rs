//! Runs the body of an action.

use super::flow::Checks;
use super::{Access, World};
use crate::error::Result;
use crate::model::{Action, Clause, Effect, Expr, Operation, Phase, Step, Update};
use crate::state::Value;

impl World<'_> {
    /// Runs an action on the arguments in the frame. Unless it succeeds, the state is left as it was.
    #[inline]
    pub(crate) fn apply(&mut self, action: &Action) -> Result<bool> {
        let mark = self.state.mark();
        (self.measured.cost, self.measured.mark) = (1.0, mark);
        let applied = self.run_body(&action.body);
        if !matches!(applied, Ok(true)) {
            self.state.undo(mark);
        } else if self.accesses.is_some() {
            self.note_changes(mark);
        }
        applied
    }

    #[inline]
    pub(crate) fn run_body(&mut self, body: &[Step]) -> Result<bool> {
        for step in body {
            match step {
                Step::Check(expr, place) => {
                    if !self.holds(expr, *place)? {
                        self.record_failure(expr, *place);
                        return Ok(false);
                    }
                }
                Step::Effect(effect) => self.affect(effect)?,
                Step::Bind(slot, expr) => self.slots[*slot as usize] = self.evaluate(expr)?,
                Step::Measure(measures) => self.measure(measures)?,
                Step::Together(clauses, _) => {
                    if !self.affect_together(clauses)? {
                        return Ok(false);
                    }
                }
                Step::Flow(flow) => {
                    if !self.flow(flow, Checks::Tested)? {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    /// Runs an action that has really run, whatever its guards now say.
    pub(crate) fn force(&mut self, action: &Action) -> Result<()> {
        let mark = self.state.mark();
        for step in action.body.chunks(1) {
            match step {
                [Step::Check(..)] => _ = crate::error::unless_faulty(self.run_body(step))?,
                _ => _ = self.block(step, Checks::Skipped)?,
            }
        }
        self.note_changes(mark);
        Ok(())
    }

    /// Applies the effects of some phases, with the frame as `apply` left it.
    pub(crate) fn apply_phases(&mut self, action: &Action, phases: &[Phase]) -> Result<()> {
        self.state.spend(action.weight as usize)?;
        let steps = action.body.iter().chain(&action.conduct.on_abort);
        for step in steps.filter(|step| step.phase().is_some_and(|phase| phases.contains(&phase))) {
            self.block(std::slice::from_ref(step), Checks::Skipped)?;
        }
        Ok(())
    }

    #[inline]
    fn affect(&mut self, Effect { pointer, operation, .. }: &Effect) -> Result<()> {
        let cell = self.cell(pointer)?;
        self.note(cell, Access::Write);
        let done = match operation {
            Operation::Set(expr) => {
                let value = self.evaluate(expr)?;
                if self.state.keeps_integer_keys() && self.state.raw(cell).is_absent() {
                    self.type_new_keys(pointer, cell)?;
                }
                self.state.write(cell, value)
            }
            Operation::Clear => self.state.clear(cell),
            Operation::Retract => {
                self.state.retract(cell);
                Ok(())
            }
        };
        done.map_err(|error| error.placed(pointer.place))
    }

    /// False if two of the changes clash. They are all made even then, for a step that has really run.
    fn affect_together(&mut self, clauses: &[Clause]) -> Result<bool> {
        let (mut removed, mut added, mut updated) = (Vec::new(), Vec::new(), Vec::new());
        let failed_guards = self.failed_guards.take();
        for clause in clauses {
            let mut resume = false;
            while self.matches(&clause.guards, std::mem::replace(&mut resume, true))? {
                for (pointers, cells) in [(&clause.removes, &mut removed), (&clause.adds, &mut added)] {
                    self.state.spend(2 * pointers.len())?;
                    for pointer in pointers {
                        cells.push(self.cell(pointer)?);
                    }
                }
                for update in &clause.updates {
                    self.state.spend(8)?;
                    updated.push((self.cell(&update.pointer)?, self.evaluate(&update.value)?, update));
                }
                self.measured.cost +=
                    clause.cost.as_ref().map_or(Ok(0.0), |cost| self.price("cost", cost))?;
            }
        }
        self.failed_guards = failed_guards;
        let clash = Update::clashes(updated.iter().map(|(cell, _, update)| (*cell, *update))).next();
        if let Some((cell, _, update)) = clash.map(|(at, _)| updated[at]) {
            self.record_reason(update.pointer.place, |world, _| {
                format!("changes {} twice at once", world.state.pointer(cell))
            });
        }
        removed.iter().chain(&added).for_each(|cell| self.note(*cell, Access::Write));
        for (cell, mut value, Update { pointer, node, .. }) in updated {
            if let Some(node) = node {
                let old = self.state.raw(cell).or(pointer.default);
                value = self.call(node, &[Expr::Literal(old), Expr::Literal(value)], pointer.place)?;
            }
            self.state.write(cell, value)?;
        }
        removed.into_iter().for_each(|cell| self.state.retract(cell));
        added.into_iter().try_for_each(|cell| self.state.write(cell, Value::TRUE)).map(|()| clash.is_none())
    }

    pub(crate) fn note_changes(&mut self, mark: u32) {
        let Some(accesses) = &mut self.accesses else { return };
        for change in self.state.changes_since(mark) {
            // Making the way to a key is no write to what is above it, and nor is removing the way to a PDDL fact.
            let variable = self.variables.get(self.state.origin(change.cell).variable as usize);
            let is_fact = variable.is_some_and(|variable| !variable.copies.is_empty());
            if !((change.old.is_absent() && change.new.is_branch()) || (is_fact && change.old.is_branch())) {
                accesses.push((change.cell, Access::Write));
            }
            if change.old.is_absent() != change.new.is_absent() {
                accesses.push((self.state.origin(change.cell).parent, Access::Rekey));
            }
        }
    }
}
