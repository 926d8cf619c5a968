//! When steps happen: the temporal network that the search keeps.

mod network;
mod slots;
mod timeline;

pub use slots::{Slack, Slot};
pub(crate) use timeline::{Bookmark, Position, Timeline};
