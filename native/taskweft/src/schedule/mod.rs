//! When steps happen: a simple temporal network, and the resources that order steps within it.

pub(crate) mod bounds;
mod conflicts;
mod dependencies;
mod dispatch;
mod network;
mod precedence;
mod project;
mod resources;
mod scopes;
mod slots;
mod spans;
mod timeline;
mod topology;
mod view;
mod violations;

pub(crate) use conflicts::Outcome;
pub use dispatch::{Dispatch, Node as DispatchNode};
pub(crate) use network::Due;
pub(crate) use project::{Bond, Lists, NEVER, Project, Tie, Times, Variant};
pub(crate) use resources::Sharing;

pub(crate) use scopes::Terms;
pub use slots::{Slack, Slot};
pub(crate) use timeline::{Position, Timeline};
pub(crate) use topology::topological_order;
