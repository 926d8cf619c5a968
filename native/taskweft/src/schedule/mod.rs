//! When steps happen: durations, the calendar, and the temporal network that the search keeps.

mod clock;
mod network;
mod span;
mod timeline;

pub use clock::Clock;
pub use span::Millis;
pub(crate) use span::Span;
pub(crate) use timeline::Timeline;

use crate::model::Value;

/// The times of one step, counted from the origin.
#[derive(Clone, Default)]
pub struct Slot {
    pub start: Millis,
    pub duration: Millis,
    /// Only where a document has a temporal network.
    pub slack: Option<Box<Slack>>,
}

#[derive(Clone, Default)]
pub struct Slack {
    pub latest_start: Millis,
    /// The steps that it waits for.
    pub after: Vec<u32>,
    pub resources: Vec<Value>,
}

impl Slot {
    pub fn end(&self) -> Millis {
        Millis(self.start.0 + self.duration.0)
    }
}
