//! A hierarchical task network planner.
//!
//! Data flows one way: text is read ([`Domain::compile`]) into an immutable model, a [`Search`] runs
//! over it, and reports are drawn from the [`Solution`] that it finds. [`calls`] joins those into whole calls.

pub mod calls;
mod classical;
mod diagnostics;
mod document;
mod error;
mod eval;
mod execute;
mod explain;

mod ids;
pub mod json;
mod limits;
mod model;
mod nodes;
mod optimise;
mod pddl;
mod planner;
mod rebac;
mod repair;
mod replay;
mod report;
mod schedule;
mod search;
mod solution;
mod state;
mod time;
mod validate;

pub use classical::DeadEnds;
pub use diagnostics::{Diagnostic, Position, Severity, Source, Sources, printable};
pub use document::{Ask, Request, load, references, schema, validate};
pub use error::{Cause, Error, Result, Suspension};
pub use eval::{Question, World};
pub use execute::{Check, Deliberation, Manner, NewPlan, Outcome, Situation, StepReport, course_of};
pub use limits::{Limits, Meter, discard};
pub use model::{Call, Domain, Objective, Observation, Problem, Quality, cost_value};
pub use nodes::{NODES, Node};

pub use planner::{Search, load as load_plan, recall};
pub use repair::{OldHistory, Progress, Strategy};
pub use replay::Trace;
pub use report::{Picture, TreeNode, draw, tree};
pub use schedule::{Dispatch, DispatchNode, Slack, Slot};
pub use search::Status;
pub use solution::{NodeKind, Solution};
pub use state::{Cell, Content, Patch, State, Symbol, Value, View};
pub use time::{Clock, Millis};
