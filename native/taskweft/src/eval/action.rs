//! Runs the body of an action.

use super::flow::Checks;
use super::{Access, Demand, World};
use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::model::{Action, Clause, Effect, Expr, Measures, Operation, Phase, Step, Timing, Update};
use crate::state::{Value, View};
use crate::time::{Clock, Span};

/// What the last action that ran costs and needs.
#[derive(Default)]
pub(crate) struct Measured {
    pub(crate) cost: f64,
    /// The mark of the trail before it.
    pub(crate) mark: u32,
    pub(crate) duration: Option<Span>,
    pub(crate) earliest: Option<Span>,
    pub(crate) deadline: Option<(Span, Place)>,
    /// With the cost of each second past it.
    pub(crate) due: Option<(Span, f64)>,
    pub(crate) resources: Vec<Demand>,
}

impl Measured {
    /// Comes before an action whose times are wanted, since one that states none leaves them as they were.
    pub(crate) fn clear_times(&mut self) {
        (self.duration, self.earliest, self.deadline, self.due) = (None, None, None, None);
        self.resources.clear();
    }
}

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
                Step::Together(clauses, _) => self.affect_together(clauses)?,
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

    fn affect_together(&mut self, clauses: &[Clause]) -> Result<()> {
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
        removed.iter().chain(&added).for_each(|cell| self.note(*cell, Access::Write));
        for (cell, mut value, Update { pointer, node, .. }) in updated {
            if let Some(node) = node {
                let old = self.state.raw(cell).or(pointer.default);
                value = self.call(node, &[Expr::Literal(old), Expr::Literal(value)], pointer.place)?;
            }
            self.state.write(cell, value)?;
        }
        removed.into_iter().for_each(|cell| self.state.retract(cell));
        added.into_iter().try_for_each(|cell| self.state.write(cell, Value::TRUE))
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

    fn measure(&mut self, measures: &Measures) -> Result<()> {
        if let Some(cost) = &measures.cost {
            self.measured.cost = self.price("cost", cost)?;
        }
        if let Some(due) = &measures.due {
            let rate = measures.late_cost.as_ref().map_or(Ok(1.0), |rate| self.price("late_cost", rate))?;
            self.measured.due = self.moment(due)?.map(|(due, _)| (due, rate));
        }
        let duration = measures.duration.as_ref().map(|timing| self.span(timing)).transpose()?;
        let mut moment =
            |timing: &Option<Timing>| timing.as_ref().map_or(Ok(None), |timing| self.moment(timing));
        let (earliest, deadline) = (moment(&measures.earliest)?, moment(&measures.deadline)?);
        self.measured.duration = duration.map(|(span, _)| span);
        // What was ready in the past can start at once.
        self.measured.earliest = earliest.map(|(span, _)| span).filter(|span| span.fixed() >= 0);
        self.measured.deadline = deadline;
        let mut demands = std::mem::take(&mut self.measured.resources);
        self.demands(&measures.resources, &mut demands)?;
        self.measured.resources = demands;
        Ok(())
    }

    #[inline(always)]
    fn price(&mut self, key: &str, (expr, place): &(Expr, Place)) -> Result<f64> {
        let price = self.evaluate(expr)?;
        price.number().filter(|price| (0.0..=1e300).contains(price)).ok_or_else(|| {
            self.misfit(key, "a number that is not negative", std::slice::from_ref(expr), &[price], *place)
        })
    }

    pub(crate) fn span(&mut self, timing: &Timing) -> Result<(Span, Place)> {
        match timing {
            Timing::Fixed(span, place) => Ok((*span, *place)),
            Timing::Computed(expr, place) => {
                self.evaluate(expr).and_then(|value| self.as_span(value, expr, *place))
            }
        }
    }

    /// A time from the origin, which may be written as a timestamp. Null says that there is none.
    pub(crate) fn moment(&mut self, timing: &Timing) -> Result<Option<(Span, Place)>> {
        let Timing::Computed(expr, place) = timing else { return self.span(timing).map(Some) };
        let value = self.evaluate(expr)?;
        match self.state.view(value) {
            View::Null => Ok(None),
            View::Text(text) if Clock::is_timestamp(text) => {
                self.state.meter.spend(16 + text.len() / 8)?;
                Ok(Some((self.clock.until(text).map_err(|why| Error::at(*place, why))?, *place)))
            }
            _ => self.as_span(value, expr, *place).map(Some),
        }
    }

    fn as_span(&mut self, value: Value, expr: &Expr, place: Place) -> Result<(Span, Place)> {
        self.state.spend(self.state.weight(value) / 8)?;
        let span = match (self.state.view(value), value.number().and_then(Span::from_seconds)) {
            (_, Some(span)) => span,
            (View::Text(text), _) => Span::parse(text).map_err(|message| Error::at(place, message))?,
            _ => {
                let wants = "seconds that are not negative, or ISO 8601 text";
                return Err(self.misfit("a duration", wants, std::slice::from_ref(expr), &[value], place));
            }
        };
        Ok((span, place))
    }
}
