//! The decomposition of a plan.

use crate::error::Result;
use crate::ids::{Id, NodeId, Table};
use crate::solution::{NodeKind, Solution, Work, labels};
use crate::state::{Symbol, Value};

/// Nodes come in the order in which they are planned, the root first.
pub struct TreeNode {
    pub kind: NodeKind,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    /// Of a task or an action.
    pub name: Option<Symbol>,
    /// The index of a task's alternative, or of the binding that a goal took first.
    pub alternative: u32,
    pub first_step: usize,
    pub(super) depth: usize,
    pub(super) source: Option<NodeId>,
}

impl TreeNode {
    /// The arguments of a task or an action.
    pub fn args<'s>(&self, solution: &'s Solution) -> &'s [Value] {
        self.name.and(self.source).map_or(&[], |node| solution.tasks.args(node))
    }

    /// The name of a task's alternative.
    pub fn alternative_name(&self, solution: &Solution) -> Option<String> {
        labels::alternative(solution, self.source?, self.alternative)
    }

    pub fn label(&self, solution: &Solution) -> String {
        self.source.map_or("plan".to_owned(), |node| labels::task(solution, node))
    }
}

/// The tree of the plan's steps. Of a repaired plan, it leaves out the tasks that have finished.
pub fn tree(solution: &Solution) -> Result<Vec<TreeNode>> {
    afford(solution)?;
    let (tasks, places, is_left) = (&solution.tasks, solution.places(), left_to_do(solution));
    let root = TreeNode {
        kind: NodeKind::Root,
        parent: None,
        children: Vec::new(),
        name: None,
        alternative: 0,
        first_step: 0,
        depth: 0,
        source: None,
    };
    // For each task, the tree's node that its parts hang from.
    let (mut tree, mut holders): (_, Table<NodeId, usize>) = (vec![root], vec![0; tasks.nodes.len()].into());
    let mut has_step = vec![false];
    for entry in solution.log.iter().filter(|entry| is_left[entry.node]) {
        let parent = tasks.nodes[entry.node].parent.map_or(0, |parent| holders[parent]);
        let step = match tasks.nodes[entry.node].work {
            Work::Past(past) => solution.running_step(past),
            _ => solution.step_of(entry.node),
        };
        let source = step.map_or(entry.node, |step| solution.steps[step].node);
        let work = tasks.nodes[source].work;
        holders[entry.node] = parent;
        if work.is_shown(solution.domain) && (step.is_some() || work.kind() != NodeKind::Action) {
            let (id, depth, first_step) = (
                tree.len(),
                tree[parent].depth + 1,
                step.map_or(entry.steps_before as usize, |step| places[step]),
            );
            let (kind, name, alternative) = (work.kind(), work.name(solution.domain), entry.alternative);
            holders[entry.node] = id;
            tree[parent].children.push(id);
            tree.push(TreeNode {
                kind,
                parent: Some(parent),
                children: Vec::new(),
                name,
                alternative,
                first_step,
                depth,
                source: Some(source),
            });
            has_step.push(step.is_some());
        }
    }
    for (id, parent) in
        (1..tree.len()).rev().filter_map(|id| Some((id, tree[id].parent?))).collect::<Vec<_>>()
    {
        if has_step[id]
            && (!std::mem::replace(&mut has_step[parent], true)
                || tree[id].first_step < tree[parent].first_step)
        {
            tree[parent].first_step = tree[id].first_step;
        }
    }
    if !solution.past.entries.is_empty() {
        show_as_stored(solution, &mut tree);
    }
    Ok(tree)
}

/// A plan of release 0.4.0 keeps the tree that it had: begun tasks come first, and some that are over are shown too.
fn show_as_stored(solution: &Solution, tree: &mut Vec<TreeNode>) {
    let tasks = &solution.tasks.nodes;
    let began = |node: &TreeNode| {
        if let Work::Kept(open, _) = tasks[tasks[node.source?].parent?].work {
            solution.past.entries[open]
        } else {
            None
        }
    };
    let mut entries: Vec<_> = tree.iter().map(began).collect();
    let mut ids: hashbrown::HashMap<_, _> =
        entries.iter().copied().zip(0..).filter(|(entry, _)| entry.is_some()).collect();
    for task in &solution.past.shown {
        let (parent, id, work) =
            (ids.get(&task.parent).copied().unwrap_or(0), tree.len(), tasks[task.node].work);
        if ids.try_insert(Some(task.entry), id).is_ok() {
            let (kind, name, depth) = (work.kind(), work.name(solution.domain), tree[parent].depth + 1);
            tree[parent].children.push(id);
            let (parent, source) = (Some(parent), Some(task.node));
            tree.push(TreeNode {
                kind,
                parent,
                children: Vec::new(),
                name,
                alternative: task.alternative,
                first_step: 0,
                depth,
                source,
            });
            entries.push(Some(task.entry));
        }
    }
    tree.iter_mut()
        .for_each(|node| node.children.sort_by_key(|child| entries[*child].map_or(usize::MAX, Id::index)));
}

/// Each task with a part that does not come before a finished step of its branch.
fn left_to_do(solution: &Solution) -> Table<NodeId, bool> {
    let (tasks, mut is_past) = (&solution.tasks, false);
    let mut is_left: Table<NodeId, _> = vec![false; tasks.nodes.len()].into();
    for entry in solution.log.iter().rev() {
        let work = tasks.nodes[entry.node].work;
        is_past = match work {
            Work::Past(past) => past.index() < solution.past.finished,
            Work::Turn(_) | Work::EndBranch => false,
            _ => is_past && solution.step_of(entry.node).is_none(),
        };
        if !is_past
            && (work.form().is_some()
                || matches!(work, Work::Action(_) | Work::Past(_) | Work::Method(_) | Work::Round(_)))
        {
            tasks
                .lineage(Some(entry.node))
                .take_while(|node| !std::mem::replace(&mut is_left[*node], true))
                .count();
        }
    }
    is_left
}

fn afford(solution: &Solution) -> Result<()> {
    const BYTES_PER_NODE: usize = 400;
    let (state, mut weight) = (&solution.world.state, 0);
    state.meter.spend(solution.log.len())?;
    for entry in solution.log.iter() {
        let work = solution.tasks.nodes[entry.node].work;
        let alternative = if let Work::Method(method) = work {
            solution.domain.methods[method].alternatives[entry.alternative as usize].name
        } else {
            None
        };
        let names = work.name(solution.domain).into_iter().chain(alternative).map(Value::from);
        weight += names
            .chain(solution.tasks.args(entry.node).iter().copied())
            .map(|part| state.weight(part))
            .sum::<usize>();
    }
    // A name may be written more than once, and escaped.
    state.meter.afford(BYTES_PER_NODE * solution.log.len() + 4 * weight)
}
