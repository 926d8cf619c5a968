//! When steps happen: a simple temporal network, and the resources that order steps within it.

mod conflicts;
mod dependencies;
mod network;
mod resources;
mod slots;
mod timeline;

pub(crate) use conflicts::Outcome;
pub(crate) use resources::Sharing;
pub use slots::{Slack, Slot};
pub(crate) use timeline::{Position, Terms, Timeline};
