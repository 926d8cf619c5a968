//! Depth-first search for a solution, with an explicit stack.
//!
//! The [`Machine`] takes up one task at a time, and backtracks when one fails. It can stop after any task and go on
//! later, which gives budgets, time slices and host predicates. Repair, optimising and explaining each
//! steer it through a [`Control`].

mod achieve;
pub(crate) mod bounds;
mod branches;
mod control;
mod goals;
mod loops;
mod machine;
mod methods;
mod promotions;
mod recursions;
mod refine;
mod relaxation;
mod rounds;
mod steps;
mod transpositions;
mod vague;

pub(crate) use achieve::put_steps;
pub(crate) use branches::{enter as enter_branch, pause_if_stepless};
pub(crate) use control::{
    Control, Dependency, Outline, Plain, Preference, Prospect, Prospects, Refuted, Verdict,
};
pub use machine::Status;
pub(crate) use machine::{Machine, Options};
pub(crate) use methods::grounds_of;
pub(crate) use refine::{Cursor, Refined};
pub(crate) use relaxation::least;
pub(crate) use rounds::Rounds;
pub(crate) use steps::{ask_ahead, order_all, order_claims, run_call};
pub(crate) use transpositions::SEEN_BEFORE;
