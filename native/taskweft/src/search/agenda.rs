//! The tasks that remain: a linked list in an arena, whose tails are shared and which is undone by truncation.

use hashbrown::HashMap;

use super::Work;
use super::headway::{Headway, SMALL_GOAL};
use crate::error::Result;
use crate::eval::World;
use crate::model::{Form, Target, Task};
use crate::state::{Fingerprint, Value};

/// No node: the end of the list, or the parent of a top-level task.
pub(crate) const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(crate) struct Node<'d> {
    pub(crate) work: Work<'d>,
    args: u32,
    arity: u32,
    pub(crate) next: u32,
    pub(crate) parent: u32,
    /// Its top-level ancestor.
    pub(super) top: u32,
    /// Its entry in the log, if it has been started on the present branch.
    pub(super) entry: u32,
}

#[derive(Default)]
pub(crate) struct Agenda<'d> {
    pub(crate) nodes: Vec<Node<'d>>,
    args: Vec<Value>,
    /// The fingerprint of the list from each node on, worked out when first needed.
    prints: Vec<Option<Fingerprint>>,
    /// Likewise, the least that the list can add to the objective.
    floors: Vec<Option<f64>>,
    unfolded: Vec<u32>,
    /// For each node that is a large goal put back. An entry is written whenever such a node is.
    pub(super) headway: HashMap<u32, Headway>,
}

impl<'d> Agenda<'d> {
    pub(super) fn with_room() -> Self {
        Self { nodes: Vec::with_capacity(24), args: Vec::with_capacity(48), ..Self::default() }
    }

    #[inline]
    pub(crate) fn node(&self, node: u32) -> Node<'d> {
        self.nodes[node as usize]
    }

    #[inline]
    pub(crate) fn args(&self, node: u32) -> &[Value] {
        let node = &self.nodes[node as usize];
        &self.args[node.args as usize..][..node.arity as usize]
    }

    /// What follows the node and all its parts.
    #[inline]
    pub(super) fn after(&self, node: u32) -> u32 {
        let parts = if let Work::Round(_, Some(parts)) = self.node(node).work { parts } else { 0 };
        self.node(node + parts).next
    }

    #[inline]
    pub(super) fn len(&self) -> u32 {
        self.nodes.len() as u32
    }

    #[inline]
    pub(super) fn mark(&self) -> (u32, u32) {
        (self.len(), self.args.len() as u32)
    }

    #[inline]
    pub(super) fn undo(&mut self, (nodes, args): (u32, u32)) {
        self.nodes.truncate(nodes as usize);
        self.args.truncate(args as usize);
        self.prints.truncate(nodes as usize);
        self.floors.truncate(nodes as usize);
    }

    /// Adds a node whose arguments are those from `args` on. It leads to the node that is added next.
    #[inline(always)]
    fn push_from(&mut self, work: Work<'d>, args: usize, parent: u32) {
        let top = self.nodes.get(parent as usize).map_or(self.len(), |parent| parent.top);
        let (arity, next) = ((self.args.len() - args) as u32, self.len() + 1);
        self.nodes.push(Node { work, args: args as u32, arity, next, parent, top, entry: END });
    }

    #[inline]
    pub(super) fn push(&mut self, work: Work<'d>, args: impl IntoIterator<Item = Value>, parent: u32) {
        let start = self.args.len();
        self.args.extend(args);
        self.push_from(work, start, parent);
    }

    /// Adds a node with the arguments of `original`.
    pub(super) fn push_copy(&mut self, work: Work<'d>, original: u32, parent: u32) {
        self.nodes.push(Node { work, parent, next: self.len() + 1, entry: END, ..self.node(original) });
    }

    /// Adds tasks, with their arguments worked out in the present frame.
    #[inline(always)]
    pub(super) fn push_tasks(&mut self, tasks: &'d [Task], parent: u32, world: &mut World) -> Result<()> {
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
    fn push_composite(&mut self, task: &'d Task, parent: u32, world: &mut World) -> Result<()> {
        let start = self.args.len();
        if let Task::Parallel(branches) = task {
            self.push(Work::Fork, [], parent);
            for branch in branches {
                world.state.spend(2)?;
                self.push_tasks(std::slice::from_ref(branch), parent, world)?;
                self.push(Work::EndBranch, [], parent);
            }
            self.push(Work::Join, [], parent);
        }
        let Some(form) = task.form() else { return Ok(()) };
        world.binding_args(form.bindings(), &mut self.args)?;
        if let Form::ForEach(for_each) = form {
            self.args.extend(for_each.captures.iter().map(|slot| world.slots[*slot as usize]));
        }
        self.push_from(Work::Form(form), start, parent);
        Ok(())
    }

    /// Puts the nodes from `first` on before `rest`, and gives the head of the whole.
    #[inline]
    pub(super) fn chain(&mut self, first: u32, rest: u32) -> u32 {
        self.nodes[first as usize..].last_mut().map_or(rest, |last| {
            last.next = rest;
            first
        })
    }

    /// Makes `next` follow a node, and gives what did.
    pub(super) fn relink(&mut self, node: u32, next: u32) -> u32 {
        self.prints.clear();
        self.floors.clear();
        std::mem::replace(&mut self.nodes[node as usize].next, next)
    }

    /// The node and all that follow it.
    pub(super) fn list(&self, head: u32) -> impl Iterator<Item = (u32, Work<'d>)> {
        let node = |at: u32| Some((at, self.nodes.get(at as usize)?.work));
        std::iter::successors(node(head), move |(at, _)| node(self.node(*at).next))
    }

    /// The fingerprint of one task by itself.
    #[inline]
    pub(super) fn call_print(&self, node: u32) -> Fingerprint {
        let print = |tag: u64, identity: u64| Fingerprint::EMPTY.with(tag, identity);
        let work = match self.node(node).work {
            Work::Action(action) => print(0, action.into()),
            Work::Method(method) => print(1, method.into()),
            Work::Again(Form::Goal(goal)) if goal.bindings.len() > SMALL_GOAL => {
                return self.headway.get(&node).map_or(Fingerprint::EMPTY, |headway| headway.print);
            }
            // The same goal may be written in two places.
            Work::Form(Form::Goal(goal)) | Work::Again(Form::Goal(goal)) => {
                goal.bindings.iter().fold(print(2, goal.any_order.into()), |print, binding| {
                    match binding.target {
                        Target::Variable { cell, .. } => {
                            print.with(cell.0.into(), binding.method.unwrap_or(END).into())
                        }
                        Target::Relation(relation) => {
                            print.with(u64::MAX - u64::from(relation.0), binding.method.unwrap_or(END).into())
                        }
                    }
                })
            }
            Work::Form(form) | Work::Again(form) => print(3, std::ptr::from_ref(form).addr() as u64),
            Work::Stepwise(form) => print(4, std::ptr::from_ref(form).addr() as u64),
            Work::Round(for_each, parts) => {
                print(8 + u64::from(parts.is_some()), std::ptr::from_ref(for_each).addr() as u64)
            }
            Work::Fork => print(5, 0),
            Work::EndBranch => print(6, 0),
            Work::Join => print(7, 0),
            Work::Detour(_) => print(10, 0),
        };
        work.with_values(self.args(node))
    }

    #[inline]
    pub(super) fn list_print(&mut self, head: u32, world: &mut World) -> Result<Fingerprint> {
        self.fold(
            head,
            world,
            |agenda| &mut agenda.prints,
            |agenda, node, rest: Fingerprint| agenda.call_print(node).join(rest),
        )
    }

    pub(super) fn list_floor(
        &mut self,
        head: u32,
        world: &mut World,
        add: impl Fn(Work, f64) -> f64,
    ) -> Result<f64> {
        self.fold(
            head,
            world,
            |agenda| &mut agenda.floors,
            |agenda, node, rest| add(agenda.node(node).work, rest),
        )
    }

    /// Folds the list from its end, and keeps the result for each node.
    #[inline]
    fn fold<T: Copy + Default>(
        &mut self,
        head: u32,
        world: &mut World,
        known: impl Fn(&mut Self) -> &mut Vec<Option<T>>,
        add: impl Fn(&Self, u32, T) -> T,
    ) -> Result<T> {
        let (len, mut node) = (self.nodes.len(), head);
        known(self).resize(len, None);
        self.unfolded.clear();
        let mut folded = loop {
            match known(self).get(node as usize) {
                None => break T::default(),
                Some(Some(folded)) => break *folded,
                Some(None) => self.unfolded.push(node),
            }
            world.state.spend(1 + self.node(node).arity.min(2048) as usize / 2)?;
            node = self.node(node).next;
        };
        while let Some(node) = self.unfolded.pop() {
            folded = add(self, node, folded);
            known(self)[node as usize] = Some(folded);
        }
        Ok(folded)
    }

    /// The node and those that it came from, innermost first.
    pub(crate) fn lineage(&self, node: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(node), |node| self.nodes.get(*node as usize).map(|node| node.parent))
            .take_while(|node| *node != END)
    }

    pub(super) fn take_values(&mut self) -> impl Send + 'static {
        (std::mem::take(&mut self.args), std::mem::take(&mut self.prints))
    }
}
