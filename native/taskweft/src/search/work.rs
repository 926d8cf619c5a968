//! The kinds of task on the agenda.

use crate::model::{Domain, ForEach, Form};
use crate::schedule::Bookmark;
use crate::state::Symbol;

#[derive(Clone, Copy)]
pub(crate) enum Work<'d> {
    Action(u32),
    Method(u32),
    Form(&'d Form),
    /// A goal that is tested again after a step towards it.
    Again(&'d Form),
    /// As `Again`, for an `achieve` that is tried a step at a time.
    Stepwise(&'d Form),
    /// Stands before one key's part of a `for_each`, with the number of nodes in it; none if that is yet to be made.
    /// Only a search on a course has these, so that a repair can drop or redo one key.
    Round(&'d ForEach, Option<u32>),
    Fork,
    EndBranch,
    Join,
    /// Only a repair of steps that finished out of order has these.
    Detour(Detour),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detour {
    /// Leaves the rest of the branch for later.
    Skip,
    /// Goes on with the branch, where a skip was tried first.
    Stay,
    /// Takes up what was left, from where its branch had come to.
    Resume(Bookmark),
    /// Puts the task of a log entry back, to be planned again.
    GiveUp(u32),
    /// Stands among the choices where a branch is resumed. If that fails, only its own tasks are tried in other ways.
    Fence,
    /// Stands in the log for a move that needed no choice.
    Pass,
}

impl Work<'_> {
    /// The name of its action or its method.
    pub(crate) fn name(self, domain: &Domain) -> Option<Symbol> {
        match self {
            Work::Action(action) => Some(domain.actions[action as usize].name),
            Work::Method(method) => Some(domain.methods[method as usize].name),
            _ => None,
        }
    }

    pub(crate) fn kind(self) -> NodeKind {
        match self {
            Work::Action(_) => NodeKind::Action,
            Work::Form(Form::Goal(goal)) if goal.any_order => NodeKind::MultiGoal,
            Work::Form(Form::Goal(_) | Form::Achieve(_)) => NodeKind::Goal,
            _ => NodeKind::Task,
        }
    }

    /// Whether it only gives the list its shape.
    pub(crate) fn is_marker(self) -> bool {
        matches!(self, Work::Fork | Work::EndBranch | Work::Join | Work::Detour(_))
    }

    /// Whether reports show it.
    pub(crate) fn is_shown(self, domain: &Domain) -> bool {
        match self {
            Work::Action(_) | Work::Form(Form::Goal(_) | Form::Achieve(_)) => true,
            Work::Method(method) => !domain.methods[method as usize].hidden,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeKind {
    Root,
    Task,
    Goal,
    MultiGoal,
    Action,
}

impl NodeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Root => "root",
            Self::Task => "task",
            Self::Goal => "goal",
            Self::MultiGoal => "multigoal",
            Self::Action => "action",
        }
    }
}
