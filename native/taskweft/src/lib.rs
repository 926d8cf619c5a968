//! A hierarchical task network planner.
//!
//! Data flows one way: text is read ([`Domain::compile`]) into an immutable model, a [`Search`] runs
//! over it, and reports are drawn from the finished search. [`calls`] joins those into whole calls.

pub mod calls;
mod diagnostics;
mod document;
mod error;
mod eval;
mod forward;
pub mod json;
mod limits;
mod model;
mod nodes;
mod pddl;
mod rebac;
mod report;
mod schedule;
mod search;
mod state;
mod time;

pub use diagnostics::{Diagnostic, Position, Severity, Source, Sources, printable};
pub use document::{Ask, Request, load, references, schema, validate};
pub use error::{Cause, Error, Result};
pub use eval::World;
pub use forward::DeadEnds;
pub use limits::{Limits, Meter, discard};
pub use model::{Call, Domain, History, Objective, Observation, Problem};
pub use nodes::{NODES, Node};
pub use report::{Picture, TreeNode};
pub use schedule::{Slack, Slot};
pub use search::{NodeKind, Progress, Repair, Repairing, Search, Status, Strategy, Trace};
pub use state::{Cell, Content, Patch, State, Symbol, Value, View};
pub use time::{Clock, Millis};
