//! The kinds of task in a network.

use crate::ids::{ActionId, ForkId, Id, MethodId, OpenId, PastId};
use crate::model::{Domain, ForEach, Form, Target};
use crate::state::{Fingerprint, Symbol};

#[derive(Clone, Copy)]
pub(crate) enum Work<'d> {
    Action(ActionId),
    Method(MethodId),
    Form(&'d Form),
    /// A goal that is tested again after a step towards it.
    Again(&'d Form),
    /// As `Again`, for an `achieve` that is tried a step at a time.
    Stepwise(&'d Form),
    /// One key of a `for_each`, which must pass the loop's guards again. Its arguments are the loop's, the key, and
    /// how often a list must still have that key.
    Round(&'d ForEach),
    /// These two enclose the subtasks for one key, where a solution is rebuilt for a repair.
    BeginRound(&'d ForEach),
    EndRound,

    /// Comes first in a live alternative that has `while`. Its arguments are the alternative's frame.
    Frame,

    /// A `parallel` is a fork, its branches, and a join.
    Fork(ForkId),
    EndBranch,
    Join,
    /// Leaves a branch half done, so that another may go on.
    Pause,
    /// The choice of the branch that goes on next, in or under this fork.
    Turn(ForkId),
    /// The choice of an order for claims that exceed a capacity.
    Conflict,

    /// A step that had begun before a repair.
    Past(PastId),
    /// A task that was half done at a repair, and the most that the repair may do about it.
    Reopened(OpenId, Leeway),
    /// The same, once it is to keep its way.
    Kept(OpenId, Leeway),
    /// Follows such a task, if it has steps that are set aside or to be counted again.
    Close(OpenId, Leeway),
    /// Finished work that a runner does again, since the next task needs what it brought about.
    Redo,
}

/// How much finished work a repair may set aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Leeway {
    /// None: every finished step still counts.
    Continue,
    /// A task may begin again, but not with a call that it has finished.
    Retry,
    /// It may make such a call again.
    Repeat,
}

impl<'d> Work<'d> {
    pub(crate) fn form(self) -> Option<&'d Form> {
        if let Work::Form(form) | Work::Again(form) | Work::Stepwise(form) = self { Some(form) } else { None }
    }

    /// Tells apart kinds of work, whatever their arguments. Forks and turns need their network for that.
    #[inline(always)]
    pub(crate) fn fingerprint(self) -> Fingerprint {
        match self {
            Work::Action(action) => Fingerprint::EMPTY.with(0, action.index() as u64),
            Work::Method(method) => Fingerprint::EMPTY.with(1, method.index() as u64),
            _ => self.form_fingerprint(),
        }
    }

    fn form_fingerprint(self) -> Fingerprint {
        let fingerprint = |tag: u64, identity: usize| Fingerprint::EMPTY.with(tag, identity as u64);
        match self {
            Work::Action(_) | Work::Method(_) => self.fingerprint(),
            // The same goal may be written in two places.
            Work::Form(Form::Goal(goal)) | Work::Again(Form::Goal(goal)) => {
                goal.bindings.iter().fold(fingerprint(2, goal.any_order.into()), |fingerprint, binding| {
                    let target = match binding.target {
                        Target::Variable { cell, .. } => cell.0.into(),
                        Target::Relation(relation) => u64::MAX - u64::from(relation.0),
                    };
                    fingerprint.with(target, binding.method.map_or(u64::MAX, |method| method.index() as u64))
                })
            }
            Work::Form(form) | Work::Again(form) => fingerprint(3, std::ptr::from_ref(form).addr()),
            Work::Stepwise(form) => fingerprint(4, std::ptr::from_ref(form).addr()),
            Work::Round(for_each) => fingerprint(5, std::ptr::from_ref(for_each).addr()),
            Work::Fork(_) => fingerprint(6, 0),
            Work::Turn(_) => fingerprint(7, 0),
            Work::Past(past) => fingerprint(8, past.index()),
            Work::Reopened(open, leeway) => fingerprint(9 + leeway as u64, open.index()),
            Work::Close(open, leeway) => fingerprint(15 + leeway as u64, open.index()),
            Work::Kept(open, leeway) => fingerprint(18 + leeway as u64, open.index()),
            Work::EndBranch => fingerprint(13, 0),
            Work::Redo => fingerprint(21, 0),
            Work::Frame
            | Work::BeginRound(_)
            | Work::EndRound
            | Work::Join
            | Work::Pause
            | Work::Conflict => fingerprint(14, 0),
        }
    }

    /// The name of its action or its method.
    pub(crate) fn name(self, domain: &Domain) -> Option<Symbol> {
        match self {
            Work::Action(action) => Some(domain.actions[action].name),
            Work::Method(method) => Some(domain.methods[method].name),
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

    /// Whether it only marks a place, so that passing it changes nothing that another branch could see.
    pub(crate) fn is_marker(self) -> bool {
        matches!(
            self,
            Work::Frame
                | Work::BeginRound(_)
                | Work::EndRound
                | Work::EndBranch
                | Work::Join
                | Work::Close(..)
        )
    }

    /// Whether reports show it.
    pub(crate) fn is_shown(self, domain: &Domain) -> bool {
        match self {
            Work::Action(_) | Work::Form(Form::Goal(_) | Form::Achieve(_)) => true,
            Work::Method(method) => !domain.methods[method].hidden,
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
