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
mod pddl;
mod rebac;
mod report;
mod schedule;
mod search;
mod state;

pub use diagnostics::{Diagnostic, Position, Severity, Source, printable};
pub use document::{Call, Request, Sources, load, schema, validate};
pub use error::{Cause, Error, Result};
pub use eval::{NODES, Node, World};
pub use forward::DeadEnds;
pub use limits::{Limits, Meter, discard};
pub use model::{Cell, Domain, Objective, Symbol, Value};
pub use report::{NodeKind, Picture, TreeNode};
pub use schedule::{Clock, Millis, Slack, Slot};
pub use search::{Ask, History, Observation, Parted, Problem, Repair, Search, Status, Strategy, Trace};
pub use state::{Content, State, View};
