//! Whole calls, from text to answer.

mod agent;
mod cache;
mod domain;
mod execute;
mod planning;
pub mod relations;

pub use agent::Board;
pub use domain::{applicable, dead_ends};
pub use execute::execute;
pub use planning::{Shape, check_temporal, plan, replan};
