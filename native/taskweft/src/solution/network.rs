//! The task network: every task that has been made, in an arena that is undone by truncation.
//!
//! Tasks in sequence are a linked list whose tails are shared. A `parallel` is a fork in that list, with a list of
//! its own for each branch. A document with no `parallel` has one list, and pays for nothing else.

use super::frontier::{Frontier, Rank};
use super::work::Work;
use crate::error::Result;
use crate::eval::World;
use crate::ids::{EntryId, Id, NodeId, Table};
use crate::limits::Meter;
use crate::model::Task;
use crate::state::{Fingerprint, Value};

#[derive(Clone, Copy)]
pub(crate) struct Node<'d> {
    pub(crate) work: Work<'d>,
    args: u32,
    arity: u32,
    pub(crate) next: Option<NodeId>,
    pub(crate) parent: Option<NodeId>,
    /// The top-level task that it is part of.
    pub(crate) top: NodeId,
    /// Its entry in the log. That is stale once the search has backtracked past it.
    pub(super) entry: Option<EntryId>,
}

/// A goal with many bindings that is put back. Its first `met` bindings held when the trail was at `mark`.
#[derive(Clone, Copy)]
pub(crate) struct Headway {
    pub(crate) node: NodeId,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) met: u32,
    pub(crate) mark: u32,
}

/// A fork whose branches are being added.
pub(crate) struct OpenFork {
    node: NodeId,
    heads: Vec<(NodeId, Rank)>,
    next_head: NodeId,
}

#[derive(Default)]
pub(crate) struct TaskNetwork<'d> {
    pub(crate) nodes: Table<NodeId, Node<'d>>,
    args: Vec<Value>,
    /// The fingerprint of the list from each node on, worked out when first needed.
    fingerprints: Vec<Option<Fingerprint>>,
    unfolded: Vec<NodeId>,
    pub(crate) frontier: Frontier,
    pub(crate) headways: Vec<Headway>,
}

impl<'d> TaskNetwork<'d> {
    pub(super) fn with_room() -> Self {
        Self { nodes: Table::with_capacity(24), args: Vec::with_capacity(48), ..Self::default() }
    }

    #[inline]
    pub(crate) fn args(&self, node: NodeId) -> &[Value] {
        let node = &self.nodes[node];
        &self.args[node.args as usize..][..node.arity as usize]
    }

    #[inline]
    pub(super) fn mark(&self) -> (u32, u32) {
        (self.nodes.len() as u32, self.args.len() as u32)
    }

    #[inline]
    pub(super) fn rewind(&mut self, (nodes, args): (u32, u32), entry: EntryId) {
        self.nodes.truncate(nodes as usize);
        self.args.truncate(args as usize);
        self.fingerprints.truncate(nodes as usize);
        while self.headways.pop_if(|last| last.node.index() >= nodes as usize).is_some() {}
        if !self.frontier.forks.is_empty() {
            self.frontier.rewind(entry, self.nodes.next_id());
        }
    }

    /// Adds a node whose arguments are those from `args` on. It leads to the node that is added next.
    #[inline(always)]
    fn push_from(&mut self, work: Work<'d>, args: usize, parent: Option<NodeId>) -> NodeId {
        let top = parent.map_or(self.nodes.next_id(), |parent| self.nodes[parent].top);
        let (arity, next) = ((self.args.len() - args) as u32, Some(NodeId::new(self.nodes.len() + 1)));
        self.nodes.push(Node { work, args: args as u32, arity, next, parent, top, entry: None })
    }

    #[inline]
    pub(crate) fn push(
        &mut self,
        work: Work<'d>,
        args: impl IntoIterator<Item = Value>,
        parent: Option<NodeId>,
    ) -> NodeId {
        let start = self.args.len();
        self.args.extend(args);
        self.push_from(work, start, parent)
    }

    /// Adds a node with the arguments of `original`.
    pub(crate) fn push_copy(&mut self, work: Work<'d>, original: NodeId, parent: Option<NodeId>) -> NodeId {
        let next = Some(NodeId::new(self.nodes.len() + 1));
        self.nodes.push(Node { work, parent, next, entry: None, ..self.nodes[original] })
    }

    pub(crate) fn set_last_arg(&mut self, node: NodeId, value: Value) {
        self.args[(self.nodes[node].args + self.nodes[node].arity) as usize - 1] = value;
    }

    /// Adds a node that is in no list, at the same place in the tree as `beside`.
    pub(crate) fn push_alone(&mut self, work: Work<'d>, beside: NodeId) -> NodeId {
        self.nodes.push(Node { work, arity: 0, next: None, entry: None, ..self.nodes[beside] })
    }

    /// Adds tasks, with their arguments worked out in the present frame.
    #[inline(always)]
    pub(crate) fn push_tasks(
        &mut self,
        tasks: &'d [Task],
        parent: Option<NodeId>,
        world: &mut World,
    ) -> Result<()> {
        for task in tasks {
            let start = self.args.len();
            let (work, args) = match task {
                Task::Action(action, args) => (Work::Action(*action), args),
                Task::Method(method, args) => (Work::Method(*method), args),
                _ => {
                    self.push_composite(task, parent, world)?;
                    continue;
                }
            };
            for arg in args {
                self.args.push(world.evaluate(arg)?);
            }
            self.push_from(work, start, parent);
        }
        Ok(())
    }

    #[inline(never)]
    fn push_composite(&mut self, task: &'d Task, parent: Option<NodeId>, world: &mut World) -> Result<()> {
        let start = self.args.len();
        if let Task::Parallel(parallel) = task {
            let mut fork = self.begin_fork(parent);
            for branch in parallel.branches.chunks(1) {
                world.state.spend(2)?;
                self.push_tasks(branch, parent, world)?;
                self.end_branch(&mut fork, 0);
            }
            world.state.spend(4 * parallel.order.len())?;
            self.end_fork(fork, &parallel.order, parallel.interleave);
        }
        let Some(form) = task.form() else { return Ok(()) };
        world.binding_args(form.bindings(), &mut self.args)?;
        self.args.extend(form.captures().iter().map(|slot| world.slots[*slot as usize]));
        self.push_from(Work::Form(form), start, parent);
        Ok(())
    }

    pub(crate) fn begin_fork(&mut self, parent: Option<NodeId>) -> OpenFork {
        // The node learns its fork's id at the end, since forks inside it get theirs first.
        let node = self.push(Work::Join, [], parent);
        OpenFork { node, heads: Vec::new(), next_head: self.nodes.next_id() }
    }

    /// Makes a branch of the nodes that have been added since the last.
    pub(crate) fn end_branch(&mut self, fork: &mut OpenFork, rank: Rank) {
        self.push_alone(Work::EndBranch, fork.node);
        fork.heads.push((std::mem::replace(&mut fork.next_head, self.nodes.next_id()), rank));
    }

    pub(crate) fn end_fork(&mut self, fork: OpenFork, order: &[(usize, usize)], interleave: bool) {
        let Node { parent, top, .. } = self.nodes[fork.node];
        let join = self.push(Work::Join, [], parent);
        let id = self.frontier.add_fork((fork.node, join), &fork.heads, order, interleave);
        (self.nodes[fork.node].work, self.nodes[fork.node].next) = (Work::Fork(id), Some(join));
        // All branches count as one top-level task.
        if parent.is_none() {
            self.nodes.items_mut()[fork.node.index()..].iter_mut().for_each(|node| node.top = top);
        }
    }

    /// Puts the nodes from `first` on before `rest`, and gives the head of the whole.
    #[inline]
    pub(crate) fn chain(&mut self, first: NodeId, rest: Option<NodeId>) -> Option<NodeId> {
        self.nodes.items_mut()[first.index()..].last_mut().map_or(rest, |last| {
            last.next = rest;
            Some(first)
        })
    }

    /// The node and all that follow it in its list.
    pub(crate) fn list(&self, head: Option<NodeId>) -> impl Iterator<Item = NodeId> {
        std::iter::successors(head, |node| self.nodes[*node].next)
    }

    /// The arguments of all the parts that a task has been decomposed into, of which `first` is the first.
    pub(crate) fn args_of_parts(&self, task: NodeId, first: NodeId) -> impl Iterator<Item = Value> {
        let parts = (first.index()..self.nodes.len())
            .map(NodeId::new)
            .take_while(move |part| self.nodes[*part].parent == Some(task));
        parts.filter(|part| !self.nodes[*part].work.is_marker()).flat_map(|part| self.args(part)).copied()
    }

    /// The node and those that it came from, innermost first.
    pub(crate) fn lineage(&self, node: Option<NodeId>) -> impl Iterator<Item = NodeId> {
        std::iter::successors(node, |node| self.nodes[*node].parent)
    }

    pub(crate) fn headway(&self, node: NodeId) -> Option<Headway> {
        self.headways.binary_search_by_key(&node, |headway| headway.node).ok().map(|at| self.headways[at])
    }

    /// The fingerprint of one task by itself.
    #[inline]
    pub(crate) fn call_fingerprint(&self, node: NodeId) -> Fingerprint {
        match self.nodes[node].work {
            work @ (Work::Action(_) | Work::Method(_)) => work.fingerprint().with_values(self.args(node)),
            work => self.form_fingerprint(node, work),
        }
    }

    fn form_fingerprint(&self, node: NodeId, work: Work) -> Fingerprint {
        match work {
            Work::Fork(fork) => {
                let fork = &self.frontier.forks[fork];
                let pair = |fingerprint: Fingerprint, pair: &(_, _)| {
                    fingerprint.with(fork.number_of(pair.0) as u64, fork.number_of(pair.1) as u64)
                };
                let fingerprint =
                    fork.successors.iter().fold(work.fingerprint().with(fork.interleave.into(), 0), pair);
                let parts =
                    fork.branches().flat_map(|branch| self.list(Some(self.frontier.branches[branch].first)));
                parts.fold(fingerprint, |fingerprint, node| {
                    fingerprint.join(self.call_fingerprint(node)).with(0, 0)
                })
            }
            Work::Turn(fork) => work
                .fingerprint()
                .with(self.frontier.forks[fork].state.mixing.is_some_and(|mixing| mixing != fork).into(), 0),
            _ => self.headway(node).map_or_else(
                || work.fingerprint().with_values(self.args(node)),
                |headway| headway.fingerprint,
            ),
        }
    }

    /// The fingerprint of a list, to the end of its branch.
    #[inline]
    pub(crate) fn list_fingerprint(&mut self, head: NodeId, meter: &Meter) -> Result<Fingerprint> {
        self.fingerprints.resize(self.nodes.len(), None);
        self.unfolded.clear();
        let (mut next, mut fingerprint) = (Some(head), Fingerprint::EMPTY);
        while let Some(node) = next {
            if let Some(known) = self.fingerprints[node.index()] {
                fingerprint = known;
                break;
            }
            self.unfolded.push(node);
            meter.spend(1 + self.nodes[node].arity.min(2048) as usize / 2)?;
            next = self.nodes[node].next;
        }
        while let Some(node) = self.unfolded.pop() {
            fingerprint = self.call_fingerprint(node).join(fingerprint);
            self.fingerprints[node.index()] = Some(fingerprint);
        }
        Ok(fingerprint)
    }

    /// Its large parts, to be freed on another thread.
    pub(super) fn take_memory(&mut self) -> impl Send + use<> {
        // Emptied nodes borrow nothing, and collecting them keeps their allocation.
        let nodes: Vec<Node<'static>> =
            std::mem::take(self.nodes.items_mut()).into_iter().map_while(|_| None).collect();
        (
            nodes,
            std::mem::take(&mut self.args),
            std::mem::take(&mut self.fingerprints),
            std::mem::take(&mut self.frontier),
        )
    }
}
