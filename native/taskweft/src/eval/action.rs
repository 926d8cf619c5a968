//! Runs the body of an action.

use super::{Access, Demand, World};
use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::model::{Action, Clause, Effect, Expr, Measures, Operation, Phase, Step, Timing};
use crate::state::{Kind, Value, View};
use crate::time::Span;

/// What the last action that ran costs and needs.
#[derive(Default)]
pub(crate) struct Measured {
    pub(crate) cost: f64,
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
        self.measured.cost = 1.0;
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
                        self.doubt(expr, *place);
                        return Ok(false);
                    }
                }
                Step::Effect(effect) => self.affect(effect)?,
                Step::Bind(slot, expr) => self.slots[*slot as usize] = self.evaluate(expr)?,
                Step::Measure(measures) => self.measure(measures)?,
                Step::Together(clauses) => self.affect_together(clauses)?,
            }
        }
        Ok(true)
    }

    /// Runs an action that has really run, whatever its guards now say.
    pub(crate) fn force(&mut self, action: &Action) -> Result<()> {
        let mark = self.state.mark();
        for step in action.body.chunks(1) {
            match self.run_body(step) {
                outcome if matches!(step, [Step::Check(..)]) => _ = crate::error::unless_faulty(outcome)?,
                outcome => _ = outcome?,
            }
        }
        self.note_changes(mark);
        Ok(())
    }

    /// Applies the effects of some phases, with the frame as `apply` left it.
    pub(crate) fn apply_phases(&mut self, action: &Action, phases: &[Phase]) -> Result<()> {
        self.state.spend(action.weight as usize)?;
        for step in &action.body {
            match step {
                Step::Effect(effect) if phases.contains(&effect.phase) => self.affect(effect)?,
                Step::Together(clauses) if phases.contains(&Phase::OnSuccess) => {
                    self.affect_together(clauses)?
                }
                _ => {}
            }
        }
        let mut on_abort = action.conduct.on_abort.iter().filter(|effect| phases.contains(&effect.phase));
        on_abort.try_for_each(|effect| self.affect(effect))
    }

    #[inline]
    fn affect(&mut self, Effect { pointer, operation, .. }: &Effect) -> Result<()> {
        let cell = self.cell(pointer)?;
        self.note(cell, Access::Write);
        let done = match operation {
            Operation::Set(expr) => {
                let value = self.evaluate(expr)?;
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
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        let doubts = self.doubts.take();
        for clause in clauses {
            let mut resume = false;
            while self.matches(&clause.guards, std::mem::replace(&mut resume, true))? {
                for (pointers, cells) in [(&clause.removes, &mut removed), (&clause.adds, &mut added)] {
                    self.state.spend(2 * pointers.len())?;
                    for pointer in pointers {
                        cells.push(self.cell(pointer)?);
                    }
                }
            }
        }
        self.doubts = doubts;
        removed.into_iter().for_each(|cell| self.state.retract(cell));
        added.into_iter().try_for_each(|cell| self.state.write(cell, Value::TRUE))
    }

    pub(crate) fn note_changes(&mut self, mark: u32) {
        let Some(accesses) = &mut self.accesses else { return };
        for change in self.state.changes_since(mark) {
            // Making the way to a key is no write to what is above it.
            if !(change.old.is_absent() && change.new.kind == Kind::Branch) {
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
            self.measured.due = Some((self.span(due)?.0, rate));
        }
        let mut span = |timing: &Option<Timing>| timing.as_ref().map(|timing| self.span(timing)).transpose();
        let (duration, earliest, deadline) =
            (span(&measures.duration)?, span(&measures.earliest)?, span(&measures.deadline)?);
        self.measured.duration = duration.map(|(span, _)| span);
        self.measured.earliest = earliest.map(|(span, _)| span);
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
        let (expr, place) = match timing {
            Timing::Fixed(span, place) => return Ok((*span, *place)),
            Timing::Computed(expr, place) => (expr, *place),
        };
        let value = self.evaluate(expr)?;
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
