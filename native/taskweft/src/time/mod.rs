//! Durations and the calendar.

mod clock;
mod span;

pub use clock::Clock;
pub use span::Millis;
pub(crate) use span::Span;
