//! Works out what an action costs, how long it takes, when it may run and which resources it needs.

use super::{Demand, World};
use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::model::{Expr, Measures, Timing};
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
    pub(super) fn measure(&mut self, measures: &Measures) -> Result<()> {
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
    pub(super) fn price(&mut self, key: &str, (expr, place): &(Expr, Place)) -> Result<f64> {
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
