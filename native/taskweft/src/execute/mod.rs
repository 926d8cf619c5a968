//! What a runner asks of the planner while it carries out a plan.
//!
//! A runner is plain data in its host, so nothing here outlasts a call but a paused search. The host keeps the
//! blackboard, the course, and what each step has done, all as JSON. It starts the steps and their operators. A step's
//! conditions and effects are in [`step`], and what becomes of a plan after news or a failure is a [`Deliberation`].

mod deliberation;
mod outcome;
pub(crate) mod step;

pub use deliberation::{Deliberation, Manner, Situation, StepReport};
pub use outcome::{Check, NewPlan, Outcome, course_of};
