//! ISO 8601 durations.

use std::fmt;

use jiff::fmt::temporal::SpanParser;

use crate::error::Error;

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
const MONTH: i64 = 30 * DAY;
const YEAR: i64 = 365 * DAY;
/// No duration and no time is longer than this, so sums of a few cannot overflow.
pub(super) const LONGEST: i64 = 100_000 * YEAR;

/// A duration whose years and months have no length until it is known where it starts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Span {
    pub(super) years: i32,
    pub(super) months: i32,
    pub(super) millis: i64,
}

impl Span {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let invalid = |why: &str| format!("invalid duration \"{text}\": {why}");
        let trimmed = text.trim();
        if trimmed.starts_with('-') && trimmed.bytes().any(|byte| (b'1'..=b'9').contains(&byte)) {
            return Err(invalid("it is negative"));
        }
        let span = match SpanParser::new().parse_span(trimmed) {
            Ok(span) => {
                let days = i64::from(span.get_weeks()) * 7 + i64::from(span.get_days());
                let whole = days * DAY
                    + i64::from(span.get_hours()) * HOUR
                    + span.get_minutes() * MINUTE
                    + span.get_seconds() * SECOND;
                let millis = whole + span.get_milliseconds() + i64::from(span.get_microseconds() >= 500);
                Some(Self { years: span.get_years().into(), months: span.get_months(), millis })
            }
            Err(_) => Self::with_date_fraction(&trimmed.to_ascii_uppercase()).map_err(invalid)?,
        };
        span.filter(|span| span.fixed() <= LONGEST)
            .ok_or_else(|| invalid("write ISO 8601, such as \"PT5M\" or \"P1DT12H\", under 19,999 years and with at most nine decimals"))
    }

    /// jiff takes no fraction of a day or more. The fraction itself is measured at the fixed lengths.
    fn with_date_fraction(text: &str) -> Result<Option<Self>, &'static str> {
        let Some((head, tail)) = text.split_once(['.', ',']) else { return Ok(None) };
        let digits = tail.trim_end_matches(['Y', 'M', 'W', 'D']);
        let unit = &tail[digits.len()..];
        let is_number = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        if unit.len() != 1 || !is_number(digits) || head.contains(['T', '.', ',']) {
            return Ok(None);
        }
        // iso8601-duration keeps an `f32`, which holds six digits exactly.
        if digits.trim_end_matches('0').len() > 6 {
            return Err("a fraction of a day or more takes at most six digits");
        }
        let (scale, unit_read) = if unit == "W" { (7.0, "D") } else { (1.0, unit) };
        let whole = Self::parse(&format!("{head}{unit}")).ok();
        let fraction = iso8601_duration::Duration::parse(&format!("P0.{digits}{unit_read}")).ok();
        Ok(whole.zip(fraction).map(|(whole, fraction)| {
            let parts = [(fraction.year, YEAR), (fraction.month, MONTH), (fraction.day, DAY)];
            let exact = |(share, length): (f32, i64)| (f64::from(share) * 1e6).round() * length as f64 / 1e6;
            Self {
                millis: whole.millis + (scale * parts.map(exact).iter().sum::<f64>()).round() as i64,
                ..whole
            }
        }))
    }

    pub(crate) fn from_seconds(seconds: f64) -> Option<Self> {
        let millis = (seconds * SECOND as f64).round();
        (0.0..=LONGEST as f64).contains(&millis).then_some(Self {
            years: 0,
            months: 0,
            millis: millis as i64,
        })
    }

    /// Its length with months of 30 days and years of 365.
    #[inline]
    pub(crate) fn fixed(self) -> i64 {
        i64::from(self.years) * YEAR + i64::from(self.months) * MONTH + self.millis
    }

    /// No calendar makes it shorter than this.
    pub(crate) fn shortest(self) -> i64 {
        self.fixed() - i64::from(self.months) * 2 * DAY
    }

    pub(crate) fn needs_calendar(self) -> bool {
        (self.years, self.months) != (0, 0)
    }
}

/// A length of time, which prints in hours, minutes and seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Millis(pub i64);

impl Millis {
    /// A time that a caller gives.
    pub fn checked(what: &str, millis: f64) -> crate::error::Result<Self> {
        let outside =
            || Error::argument(format!("{what} must be from 0 to {LONGEST} milliseconds, got {millis}"));
        (0.0..=LONGEST as f64).contains(&millis).then_some(Self(millis as i64)).ok_or_else(outside)
    }
    pub(crate) fn write(self, out: &mut Vec<u8>) {
        let mut digits = itoa::Buffer::new();
        out.extend_from_slice(b"PT");
        for (count, unit) in [(self.0 / HOUR, b'H'), (self.0 % HOUR / MINUTE, b'M')] {
            if count > 0 {
                out.extend(digits.format(count).bytes());
                out.push(unit);
            }
        }
        let (seconds, millis) = (self.0 % MINUTE / SECOND, self.0 % SECOND);
        if seconds > 0 || millis > 0 || self.0 == 0 {
            out.extend(digits.format(seconds).bytes());
            if millis > 0 {
                out.push(b'.');
                out.extend(digits.format(SECOND + millis)[1..].trim_end_matches('0').bytes());
            }
            out.push(b'S');
        }
    }
}

impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        f.pad(&String::from_utf8_lossy(&text))
    }
}
