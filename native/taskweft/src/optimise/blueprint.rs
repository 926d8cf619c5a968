//! A plan as advice: which way each task takes, in which order the tasks come, and when the steps start.
//!
//! Local search works on models of its own, and says what it has found as a blueprint. The machine then makes the real
//! plan from that, so a fault in a model can cost time but never make a plan wrong.
//!
//! A task is known by its call, and not by its place, so the advice still holds where other tasks have changed.

use hashbrown::HashMap;

use crate::ids::{EntryId, Id, NodeId};
use crate::model::{Alternative, Expr, Guard, Task};
use crate::replay::KEPT;
use crate::solution::{Leeway, Mode, Rank, Solution, Work};
use crate::state::{Fingerprint, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Advice {
    Any,
    Take(Fingerprint),
    /// Any other way, and if possible not one of the first few.
    Avoid(Fingerprint, u32),
}

/// What to do with one task.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub(super) task: Fingerprint,
    /// The task before it in its branch, which tells equal calls apart.
    pub(super) context: Fingerprint,
    pub(super) advice: Advice,
    pub(super) rank: Rank,
    pub(super) start: Option<i64>,
}

#[derive(Clone)]
pub(crate) struct Blueprint {
    pub(super) mode: Mode,
    pub(super) moves: Vec<Move>,
}

impl Blueprint {
    /// The rank of each move is its place in the log.
    pub(super) fn of(solution: &Solution) -> Self {
        let (mut contexts, mut moves) = (Contexts::default(), Vec::new());
        let starts = solution.timeline.as_ref().map(|timeline| timeline.schedule().starts());
        solution.world.state.meter.charge(8 * solution.log.len());
        for (id, entry) in solution.log.entries() {
            let Some((task, context)) = contexts.follow(solution, id) else { continue };
            let start =
                solution.step_of(entry.node).and_then(|step| starts.as_ref()?.get(step.index()).copied());
            let advice = way_of(solution, id).map_or(Advice::Any, Advice::Take);
            moves.push(Move { task, context, advice, rank: id.index() as Rank, start });
        }
        Self { mode: solution.mode, moves }
    }

    /// The number of the move for an entry of the log, while the ranks are as `of` gave them.
    pub(super) fn move_for(&self, entry: EntryId) -> Option<usize> {
        self.moves.binary_search_by_key(&(entry.index() as Rank), |step| step.rank).ok()
    }

    /// Of some tasks and all that is in them.
    pub(crate) fn of_tasks(solution: &Solution, tasks: &[NodeId]) -> Self {
        let (mut blueprint, mut is_inside) = (Self::of(solution), vec![false; solution.tasks.nodes.len()]);
        tasks.iter().for_each(|task| is_inside[task.index()] = true);
        for (id, node) in solution.tasks.nodes.entries() {
            is_inside[id.index()] |= node.parent.is_some_and(|parent| is_inside[parent.index()]);
        }
        blueprint.moves.retain(|step| {
            let node = solution.log[EntryId::new(step.rank as usize)].node;
            is_inside[node.index()] && !matches!(solution.tasks.nodes[node].work, Work::Reopened(..))
        });
        blueprint
    }

    /// Gives each half-done task the rank of the first task that it has left.
    pub(crate) fn rank_by<'d>(&mut self, first_tasks: impl Iterator<Item = (Work<'d>, Fingerprint)>) {
        let ranks: HashMap<_, _> = self.moves.iter().rev().map(|step| (step.task, step.rank)).collect();
        self.moves.extend(first_tasks.filter_map(|(work, first)| {
            let rank = *ranks.get(&first)?;
            Some(Move {
                task: work.fingerprint(),
                context: Fingerprint::EMPTY,
                advice: Advice::Any,
                rank,
                start: None,
            })
        }));
    }
}

/// The fingerprint of a task, unless its node only marks a place.
pub(super) fn task_of(solution: &Solution, node: NodeId) -> Option<Fingerprint> {
    match solution.tasks.nodes[node].work {
        Work::BeginRound(for_each) => {
            Some(Work::Round(for_each).fingerprint().with_values(solution.tasks.args(node)))
        }
        Work::Reopened(open, _) => Some(Work::Reopened(open, Leeway::Continue).fingerprint()),
        Work::Turn(_) | Work::Pause | Work::Conflict | Work::Past(_) | Work::Kept(..) => None,
        work => (!work.is_marker()).then(|| solution.tasks.call_fingerprint(node)),
    }
}

/// The way in which the task of a log entry was done, if it has several.
pub(super) fn way_of(solution: &Solution, id: EntryId) -> Option<Fingerprint> {
    let (entry, tasks) = (solution.log[id], &solution.tasks);
    let parts = || tasks.list(entry.next).take_while(|part| tasks.nodes[*part].parent == Some(entry.node));
    match tasks.nodes[entry.node].work {
        Work::Method(method) => {
            let alternative = &solution.domain.methods[method].alternatives[entry.alternative as usize];
            let arg = |part, at| parts().nth(part).and_then(|part| tasks.args(part).get(at).copied());
            Some(way(entry.alternative, alternative, arg, parts().map(|part| tasks.call_fingerprint(part))))
        }
        work if work.form().is_some() || matches!(work, Work::Reopened(..)) => {
            Some(Fingerprint::EMPTY.with(entry.alternative.into(), 0))
        }
        _ => None,
    }
}

/// An alternative, with the keys that it has chosen. They are read off the arguments of its parts, as `arg` gives
/// them. If one is no argument, the parts stand for it.
pub(super) fn way(
    number: u32,
    alternative: &Alternative,
    arg: impl Fn(usize, usize) -> Option<Value>,
    parts: impl Iterator<Item = Fingerprint>,
) -> Fingerprint {
    let mut fingerprint = Fingerprint::EMPTY.with(number.into(), 0);
    for guard in &alternative.guards {
        let Guard::Each(slot, _) = guard else { continue };
        let key = alternative.subtasks.iter().enumerate().find_map(|(part, task)| {
            let (Task::Action(_, args) | Task::Method(_, args)) = task else { return None };
            arg(part, args.iter().position(|arg| matches!(arg, Expr::Slot(own) if own == slot))?)
        });
        match key {
            Some(key) => fingerprint = fingerprint.with_values(&[key]),
            None => return parts.fold(fingerprint, Fingerprint::join),
        }
    }
    fingerprint
}

/// For each node, the task before it in its branch.
#[derive(Default)]
pub(super) struct Contexts(Vec<Fingerprint>);

impl Contexts {
    pub(super) fn of(&self, node: NodeId) -> Fingerprint {
        self.0.get(node.index()).copied().unwrap_or_default()
    }

    /// Takes in the next entry of the log, and gives its task and its context.
    pub(super) fn follow(&mut self, solution: &Solution, id: EntryId) -> Option<(Fingerprint, Fingerprint)> {
        let entry = solution.log[id];
        // A task that keeps its way needs no advice.
        let (task, context) =
            (task_of(solution, entry.node).filter(|_| entry.way != KEPT), self.of(entry.node));
        let is_in_branch = !matches!(solution.tasks.nodes[entry.node].work, Work::Turn(_) | Work::EndBranch);
        if let Some(next) = entry.next.filter(|_| is_in_branch) {
            self.0.resize(solution.tasks.nodes.len(), Fingerprint::EMPTY);
            self.0[next.index()] = task.unwrap_or(context);
        }
        Some((task?, context))
    }

    pub(super) fn rewound(&mut self, solution: &Solution) {
        self.0.truncate(solution.tasks.nodes.len());
    }
}

/// Finds the moves for tasks. Each move serves once.
#[derive(Clone)]
pub(super) struct Reader {
    pub(super) blueprint: Blueprint,
    /// Each move is in two queues: that of its task in its context, and that of its task.
    queues: HashMap<Fingerprint, usize>,
    /// No move of a queue before this one is unused.
    fronts: Vec<usize>,
    /// For each move, its two queues and the next move in each.
    links: Vec<[(usize, usize); 2]>,
    is_used: Vec<bool>,
}

impl Reader {
    pub(super) fn new(blueprint: Blueprint) -> Self {
        let count = blueprint.moves.len();
        let (mut queues, mut fronts, mut links) =
            (HashMap::with_capacity(2 * count), Vec::new(), vec![[(0, 0); 2]; count]);
        for (number, step) in blueprint.moves.iter().enumerate().rev() {
            links[number] = [step.task.join(step.context), step.task].map(|key| {
                let queue = *queues.entry(key).or_insert(fronts.len());
                fronts.resize(fronts.len().max(queue + 1), count);
                (queue, std::mem::replace(&mut fronts[queue], number))
            });
        }
        Self { blueprint, queues, fronts, links, is_used: vec![false; count] }
    }

    /// The first unused move for a task, if possible in the same context.
    pub(super) fn find(&mut self, task: Fingerprint, context: Fingerprint) -> Option<usize> {
        [task.join(context), task].into_iter().enumerate().find_map(|(kind, key)| {
            let front = &mut self.fronts[*self.queues.get(&key)?];
            while *self.is_used.get(*front)? {
                *front = self.links[*front][kind].1;
            }
            Some(*front)
        })
    }

    pub(super) fn take(&mut self, task: Fingerprint, context: Fingerprint) -> Option<usize> {
        self.find(task, context).inspect(|number| self.is_used[*number] = true)
    }

    pub(super) fn is_used(&self, number: usize) -> bool {
        self.is_used[number]
    }

    pub(super) fn put_back(&mut self, number: usize) {
        self.is_used[number] = false;
        self.links[number]
            .iter()
            .for_each(|(queue, _)| self.fronts[*queue] = self.fronts[*queue].min(number));
    }
}
