//! Where a plan's time begins, and how long a month is from there.

use std::cmp::Ordering;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;

use super::span::{LONGEST, Millis, Span};
use crate::error::{Error, Result};

const UNIX_EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    /// The time at which the plan begins.
    pub origin: Millis,
    /// The date of time zero.
    reference: Option<DateTime>,
    /// The seconds by which that date is ahead of UTC.
    offset: i32,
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
            let (date, offset) =
                timestamp(reference_date.trim().trim_end_matches(['Z', 'z'])).map_err(invalid)?;
            (clock.reference, clock.offset) = (Some(date), offset.unwrap_or(0));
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

    pub(crate) fn at_unix_epoch() -> Self {
        Self { reference: Some(UNIX_EPOCH), ..Self::default() }
    }

    /// The order in time of two timestamps; none for any other text.
    pub(crate) fn order(a: &str, b: &str) -> Option<Ordering> {
        let instant = |text: &str| {
            let (date, offset) = Self::is_timestamp(text).then(|| timestamp(text).ok())??;
            Some(date.duration_since(UNIX_EPOCH) - SignedDuration::from_secs(offset.unwrap_or(0).into()))
        };
        Some(instant(a)?.cmp(&instant(b)?))
    }

    /// Time zero in milliseconds since 1970 in UTC, if there is a reference date.
    pub(crate) fn unix_zero(&self) -> Option<i64> {
        Some(self.reference?.duration_since(UNIX_EPOCH).as_millis() as i64 - 1000 * i64::from(self.offset))
    }

    /// Whether text is meant as a point in time, and not as a duration.
    pub(crate) fn is_timestamp(text: &str) -> bool {
        matches!(text.trim_start().as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', ..])
    }

    /// From the origin to a timestamp, which is negative for one in the past. With no offset, it has the reference date's.
    pub(crate) fn until(&self, text: &str) -> std::result::Result<Span, String> {
        let (date, offset) = timestamp(text).map_err(|_| {
            format!("invalid timestamp \"{text}\": write ISO 8601, such as \"2027-01-05T09:00:00Z\"")
        })?;
        let origin = self.date().ok_or_else(|| {
            format!("the timestamp \"{text}\" needs a reference date, which says when the plan begins")
        })?;
        let shift = 1000 * i64::from(offset.map_or(0, |offset| offset - self.offset));
        Ok(Span { millis: date.duration_since(origin).as_millis() as i64 - shift, ..Span::default() })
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

/// A date with its time of day, and any offset in seconds.
fn timestamp(text: &str) -> std::result::Result<(DateTime, Option<i32>), jiff::Error> {
    let pieces = Pieces::parse(text.trim())?;
    let date = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    Ok((date, pieces.to_numeric_offset().map(|offset| offset.seconds())))
}

fn on_calendar(reference: DateTime, start: i64, span: Span) -> Option<i64> {
    let from = reference.checked_add(SignedDuration::from_millis(start)).ok()?;
    let to =
        from.checked_add(jiff::Span::new().try_years(span.years).ok()?.try_months(span.months).ok()?).ok()?;
    Some(to.duration_since(from).as_millis() as i64 + span.millis)
}
