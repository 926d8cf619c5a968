//! Search over actions alone, with no methods: for `achieve`, and so for PDDL.
//!
//! [`ground`] turns the actions into a [`task`] over packed states, and [`relaxed`] estimates the way to its goal.
//! Each searcher in [`search`] goes through a [`space`] of states: the packed one where the task is exact, and otherwise
//! the real one. [`portfolio`] has them take turns.

mod dead_ends;
mod forward;
mod ground;
mod hierarchy;
mod lists;
mod logic;
mod makespan;
mod overlap;
mod portfolio;
mod query;
mod queue;
mod relaxed;
mod search;
mod space;
mod task;

pub use dead_ends::DeadEnds;
pub(crate) use dead_ends::dead_ends;
pub(crate) use forward::Forward;
pub(crate) use ground::{Job, Pace};
pub(crate) use hierarchy::{Decomposition, decompose};
pub(crate) use portfolio::Aim;
pub(crate) use query::{Effort, GoalQuery, applicable};
