//! What is left of a plan: the tree of its half-done tasks, each with the parts that it still has.

use hashbrown::HashSet;

use crate::eval::Access;
use crate::ids::{EntryId, OpenId, PastId, Table};
use crate::model::{Alternative, Domain};
use crate::optimise::Blueprint;
use crate::schedule::Terms;
use crate::solution::{Leeway, Rank, Work};
use crate::state::{Cell, Fingerprint, Value};

#[derive(Clone)]
pub(super) struct Task<'d> {
    pub(super) work: Work<'d>,
    pub(super) args: smallvec::SmallVec<Value, 3>,
}

/// The parts of a task are in their order. A `parallel` is `Fork`, each `Branch` with its parts, and `Join`.
#[derive(Clone)]
pub(super) enum Part<'d> {
    /// Not begun, and so to be planned afresh.
    Todo(Task<'d>),
    Open(OpenId),
    Past(PastId),
    Fork {
        order: Vec<(usize, usize)>,
        interleave: bool,
    },
    Branch(Rank),
    Join,
}

#[derive(Clone, Default)]
pub(super) struct Open<'d> {
    /// None for the root, whose parts are the problem's tasks, and for a task that an edited domain does not have.
    pub(super) task: Option<Task<'d>>,
    /// The way that it has taken. Unless it `may_keep` that, only the past steps among its parts count.
    pub(super) alternative: u32,
    pub(super) terms: Terms,
    pub(super) parts: Vec<Part<'d>>,
    pub(super) may_keep: bool,
    /// The steps of earlier attempts at it.
    pub(super) abandoned: Vec<PastId>,
    /// Its entry in the log that it was cut from and, in a converted plan, what its guards read.
    pub(super) entry: Option<EntryId>,
    pub(super) reads: Vec<(Cell, Access)>,
    /// Its place in the stored tree that it was cut from.
    pub(super) origin: Option<OpenId>,
    /// Only in a runner's plan, and only if it has any of this.
    pub(super) live: Option<Box<Live>>,
}

/// What a runner keeps of the way that a task has taken.
#[derive(Clone, Default)]
pub(super) struct Live {
    /// The frame of an alternative that has `while`.
    pub(super) frame: Vec<Value>,
    /// The arguments of its subtasks, if those depend on the state.
    pub(super) calls: Vec<Value>,
    /// The node of the plan's precedence at which its guards are read.
    pub(super) guard: Option<u32>,
    /// It had begun at the last repair, and so has whether or not any of its steps counts.
    pub(super) is_entered: bool,
    /// The ways that it has had to give up, each as its alternative followed by its `calls`. What is deferred in a way
    /// is not planned until it is reached, so such a way would look good again at once.
    pub(super) failed: Vec<Vec<Value>>,
}

impl<'d> Open<'d> {
    pub(super) fn work(&self) -> Option<Work<'d>> {
        self.task.as_ref().map(|task| task.work)
    }

    /// The alternative that it has taken, if it is a method's and the domain still has that.
    pub(super) fn way(&self, domain: &'d Domain) -> Option<&'d Alternative> {
        let Some(Work::Method(method)) = self.work().filter(|_| self.may_keep) else { return None };
        domain.methods[method].alternatives.get(self.alternative as usize)
    }

    /// Its entry in a traversal record.
    pub(super) fn choice(&self, domain: &Domain) -> Option<u32> {
        let Some(Work::Method(method)) = self.work() else { return None };
        (!domain.methods[method].hidden).then(|| domain.methods[method].number_of(self.alternative))
    }
}

/// A task comes after its parts, so the root is last.
#[derive(Clone, Default)]
pub(super) struct Remainder<'d> {
    pub(super) tasks: Table<OpenId, Open<'d>>,
    /// How the old plan did the tasks that are planned afresh, if something is minimised.
    pub(super) in_hand: Option<Blueprint>,
}

impl Remainder<'_> {
    pub(super) fn root(&self) -> Option<OpenId> {
        self.tasks.ids().next_back()
    }

    /// The blueprint of the old plan, in which each half-done task has the place of the first task that it has left.
    pub(super) fn blueprint(&self) -> Option<Blueprint> {
        let (mut blueprint, mut firsts) =
            (self.in_hand.clone()?, Table::<OpenId, Option<Fingerprint>>::default());
        for open in self.tasks.iter() {
            firsts.push(open.parts.iter().find_map(|part| match part {
                Part::Todo(task) => Some(task.work.fingerprint().with_values(&task.args)),
                Part::Open(inner) => firsts[*inner],
                _ => None,
            }));
        }
        blueprint.rank_by(
            firsts
                .entries()
                .filter_map(|(id, first)| Some((Work::Reopened(id, Leeway::Continue), (*first)?))),
        );
        Some(blueprint)
    }

    /// All past steps in or under a task, in the order in which they ran.
    pub(super) fn steps_of(&self, task: OpenId) -> Vec<PastId> {
        let mut steps = Vec::new();
        self.collect_steps(vec![task], |_| true, &mut steps);
        steps.sort_unstable();
        steps
    }

    /// All past steps in or under some tasks, of which one may be under another.
    pub(super) fn steps_under(&self, tasks: &HashSet<OpenId>) -> Vec<PastId> {
        let mut steps = Vec::new();
        self.collect_steps(tasks.iter().copied().collect(), |inner| !tasks.contains(&inner), &mut steps);
        steps
    }

    fn collect_steps(
        &self,
        mut pending: Vec<OpenId>,
        enters: impl Fn(OpenId) -> bool,
        steps: &mut Vec<PastId>,
    ) {
        while let Some(task) = pending.pop() {
            steps.extend(&self.tasks[task].abandoned);
            for part in &self.tasks[task].parts {
                match part {
                    Part::Past(step) => steps.push(*step),
                    Part::Open(inner) if enters(*inner) => pending.push(*inner),
                    _ => {}
                }
            }
        }
    }
}
