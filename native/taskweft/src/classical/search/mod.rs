//! The searchers. Each step of one either completes, or leaves it as it was. `Width` proves nothing, and may
//! lose a state instead.

mod greedy;
mod novelty;
mod optimal;
mod polish;
mod tree;
mod width;

pub(super) use greedy::{Greedy, Style};
pub(super) use optimal::Optimal;
pub(super) use polish::Polish;
pub(super) use width::Width;

use super::query::GoalQuery;
use super::space::Context;
use crate::error::Result;
use crate::model::Call;

#[derive(Clone)]
pub(super) struct Path {
    /// In a packed space, they are the task's operators.
    pub(super) moves: Vec<u32>,
    pub(super) calls: Vec<Call>,
    pub(super) cost: f64,
}

pub(super) enum Progress {
    Going,
    /// If it goes on, it looks for another state in which the goal holds.
    Found(Path),
    Exhausted,
}

pub(super) trait Searcher: Send {
    fn step(&mut self, context: &mut Context) -> Result<Progress>;

    /// Comes before anything else may use the real state.
    fn pause(&mut self, _: &mut GoalQuery) {}

    /// No plan that it has yet to find costs less.
    fn bound(&self) -> f64 {
        0.0
    }
}
