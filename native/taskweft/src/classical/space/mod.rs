//! The states that a search has reached, by number, and the moves between them.

mod generator;
mod live;
mod packed;
mod registry;

pub(super) use live::Live;
pub(super) use packed::Packed;
pub(super) use registry::Registry;

use super::ground::ground;
use super::query::GoalQuery;
use super::relaxed::{Graph, Landmarks, relax};
use super::task::Task;
use crate::error::Result;
use crate::ids::{ActionId, Table};
use crate::limits::Meter;
use crate::model::{Action, Call};
use generator::Generator;

/// The state in which a search starts.
pub(super) const ROOT: u32 = 0;

/// All that is worked out once, and shared by the searchers.
pub(super) struct Model {
    pub(super) task: Task,
    pub(super) graph: Graph,
    pub(super) generator: Generator,
    /// None until a searcher wants them.
    pub(super) landmarks: Option<Landmarks>,
    /// A move was left out because a number grew too large, so the end of a packed search proves nothing.
    pub(super) has_overflowed: std::cell::Cell<bool>,
}

impl Model {
    pub(super) fn new(actions: &Table<ActionId, Action>, query: &mut GoalQuery) -> Result<Self> {
        let (task, meter) = (ground(actions, query)?, &query.world.state.meter);
        let (graph, generator) = (relax(&task, meter)?, Generator::new(&task, meter)?);
        Ok(Self { task, graph, generator, landmarks: None, has_overflowed: false.into() })
    }

    /// As `Task::apply`.
    #[inline]
    pub(super) fn apply(&self, operator: u32, state: &[u64], next: &mut Vec<u64>) -> Option<f64> {
        let cost = self.task.apply(operator, state, next);
        self.has_overflowed.update(|has| has | cost.is_none());
        cost
    }

    /// Counts work, in the meter's units.
    #[inline]
    pub(super) fn charge(&self, units: usize) {
        self.task.logic.work.update(|work| work + units);
    }
}

/// What a searcher is lent for each step.
pub(super) struct Context<'c, 'a, 'd> {
    pub(super) model: &'c Model,
    pub(super) query: &'c mut GoalQuery<'a, 'd>,
    /// A plan that costs this much is of no use.
    pub(super) ceiling: f64,
}

impl Context<'_, '_, '_> {
    pub(super) fn meter(&self) -> &Meter {
        &self.query.world.state.meter
    }
}

/// States are numbered from `ROOT` up, in the order in which they are first reached.
pub(super) trait Space: Send {
    /// The moves that may be possible in a state, in declared order.
    fn moves(&mut self, state: u32, context: &mut Context, moves: &mut Vec<u32>) -> Result<()>;

    /// The move that stands for an operator, if it may be tried in a state without being listed.
    fn move_of(&self, operator: u32, state: u32, task: &Task) -> Option<u32>;

    /// The state after a move, and the move's cost.
    fn apply(&mut self, state: u32, step: u32, context: &mut Context) -> Result<Option<(u32, f64)>>;

    fn is_goal(&mut self, state: u32, context: &mut Context) -> Result<bool>;

    /// The state as the task sees it.
    fn packed(&mut self, state: u32, context: &mut Context) -> Result<&[u64]>;

    fn call(&self, step: u32, task: &Task) -> Call;

    /// From now on the state does not count as a goal.
    fn use_up(&mut self, _state: u32) {}

    /// Puts the real state back as the search found it. This cannot fail.
    fn leave(&mut self, _: &mut GoalQuery) {}
}
