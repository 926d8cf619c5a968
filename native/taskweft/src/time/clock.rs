//! Where a plan's time begins, and how long a month is from there.

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::span::{LONGEST, Millis, Span};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    /// The time at which the plan begins.
    pub origin: Millis,
    /// The date of time zero.
    reference: Option<DateTime>,
}

impl Clock {
    /// An empty `reference_date` means months of 30 days and years of 365.
    pub fn new(origin: &str, reference_date: &str) -> Result<Self> {
        let mut clock = Self::default();
        if !reference_date.is_empty() {
            let invalid = |_| {
                Error::argument(format!(
                    "invalid reference date \"{reference_date}\": write a day of the calendar as YYYY-MM-DD, or a time as YYYY-MM-DDThh:mm:ss"
                ))
            };
            // Months are measured on the clock that the date is written in, whatever its offset.
            clock.reference =
                Some(reference_date.trim().trim_end_matches(['Z', 'z']).parse().map_err(invalid)?);
        }
        if origin != "PT0S" {
            let span = Span::parse(origin).map_err(|why| Error::argument(format!("origin: {why}")))?;
            clock.origin = Millis(clock.length(span, 0)?);
        }
        Ok(clock)
    }

    /// The date of the origin, if there is a reference date.
    pub(crate) fn date(&self) -> Option<DateTime> {
        Some(self.reference?.saturating_add(SignedDuration::from_millis(self.origin.0)))
    }

    pub(crate) fn has_calendar(&self) -> bool {
        self.reference.is_some()
    }

    /// The length of a span that starts `start` after the origin.
    #[inline]
    pub(crate) fn length(&self, span: Span, start: i64) -> Result<i64> {
        let length = match self.reference {
            Some(reference) if span.needs_calendar() => on_calendar(reference, self.origin.0 + start, span),
            _ => Some(span.fixed()),
        };
        let too_late = || Error::argument("the schedule runs past the end of the calendar");
        length.filter(|length| start.saturating_add(*length) <= LONGEST).ok_or_else(too_late)
    }
}

fn on_calendar(reference: DateTime, start: i64, span: Span) -> Option<i64> {
    let from = reference.checked_add(SignedDuration::from_millis(start)).ok()?;
    let to =
        from.checked_add(jiff::Span::new().try_years(span.years).ok()?.try_months(span.months).ok()?).ok()?;
    Some(to.duration_since(from).as_millis() as i64 + span.millis)
}
