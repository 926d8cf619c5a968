//! Whole calls, from text to answer.

mod board;
mod cache;
mod dead_ends;
mod domain;
mod execute;
mod planning;
pub mod relations;
mod session;
mod start;

pub use board::{Board, Changed, News, Step, Usage};
pub use dead_ends::dead_ends;
pub use execute::execute;
pub use planning::{Shape, answer, check_temporal, open, plan, replan};
pub use session::Session;
pub use start::Start;

pub use crate::report::in_lines;
