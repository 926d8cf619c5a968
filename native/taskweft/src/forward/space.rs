//! The tree of states that a forward search has reached.

use super::{Quest, successors};
use crate::error::Result;
use crate::model::Call;
use crate::state::{Fingerprint, FingerprintMap, Value};

pub(super) const ROOT: u32 = 0;

#[derive(Clone, Copy)]
pub(super) struct Node {
    parent: u32,
    pub(super) call: u32,
    depth: u32,
    pub(super) cost: f64,
}

#[derive(Default)]
pub(super) struct Space {
    pub(super) nodes: Vec<Node>,
    calls: Vec<Call>,
    call_numbers: FingerprintMap<u32>,
    /// The nodes from the root to where the state is, each with the trail's mark there.
    path: Vec<(u32, u32)>,
    first_step: u32,
    /// With `math/random`, the number of steps is part of the state.
    counts_steps: bool,
}

/// A state that one call leads to.
pub(super) struct Successor {
    pub(super) node: Node,
    pub(super) print: Fingerprint,
}

impl Space {
    pub(super) fn new(quest: &Quest, counts_steps: bool) -> Self {
        Self {
            nodes: vec![Node { parent: ROOT, call: 0, depth: 0, cost: 0.0 }],
            path: vec![(ROOT, quest.world.state.mark())],
            first_step: quest.world.step,
            counts_steps,
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, node: Node) -> u32 {
        self.nodes.push(node);
        self.nodes.len() as u32 - 1
    }

    pub(super) fn call_print(&self, call: u32) -> Fingerprint {
        self.calls[call as usize].print()
    }

    /// Moves the state to a node.
    pub(super) fn visit(&mut self, target: u32, quest: &mut Quest) -> Result<()> {
        let (mut ahead, mut node) = (smallvec::SmallVec::<u32, 32>::new(), target);
        while self
            .path
            .get(self.nodes[node as usize].depth as usize)
            .is_none_or(|(on_path, _)| *on_path != node)
        {
            ahead.push(node);
            node = self.nodes[node as usize].parent;
        }
        self.path.truncate(self.nodes[node as usize].depth as usize + 1);
        quest.world.state.undo(self.path[self.path.len() - 1].1);
        quest.world.step = self.first_step + self.nodes[node as usize].depth;
        for node in ahead.into_iter().rev() {
            apply(&self.calls[self.nodes[node as usize].call as usize], quest)?;
            self.arrive(node, quest);
        }
        Ok(())
    }

    /// Puts the state back as the search found it. This cannot fail.
    pub(super) fn leave(&mut self, quest: &mut Quest) {
        self.path.truncate(1);
        quest.world.state.undo(self.path[0].1);
        quest.world.step = self.first_step;
    }

    /// The fingerprint of the present state.
    pub(super) fn print(&self, quest: &mut Quest) -> Fingerprint {
        quest.world.state.fingerprint().with(if self.counts_steps { quest.world.step.into() } else { 0 }, 0)
    }

    /// The successors of `parent`, where the state must be. None of them is added.
    pub(super) fn expand(
        &mut self,
        parent: u32,
        quest: &mut Quest,
        found: &mut Vec<Successor>,
    ) -> Result<()> {
        let Node { depth, cost, .. } = self.nodes[parent as usize];
        let step = if self.counts_steps { quest.world.step + 1 } else { 0 };
        found.clear();
        successors(quest.domain, quest.world, |world, action, args| {
            let print = Call::print_of(action, args);
            if !quest.barred.contains(action, args, &world.state) {
                let call = self.number(print, action, args);
                let node = Node { parent, call, depth: depth + 1, cost: cost + world.measured.cost };
                found.push(Successor { node, print: world.state.fingerprint().with(step.into(), 0) });
            }
            quest.effort.spent += 1;
            world.state.spend(4)
        })
    }

    fn number(&mut self, print: Fingerprint, action: crate::ids::ActionId, args: &[Value]) -> u32 {
        self.call_numbers.get(print).unwrap_or_else(|| {
            self.call_numbers.insert(print, self.calls.len() as u32);
            self.calls.push(Call { action, args: args.into() });
            self.calls.len() as u32 - 1
        })
    }

    /// From `node`, where the state must be, takes as many of the calls as will run, and gives the node that they reach.
    pub(super) fn follow(&mut self, mut node: u32, mut calls: Vec<&Call>, quest: &mut Quest) -> Result<u32> {
        loop {
            let (start, mut left) = (node, Vec::new());
            for call in calls {
                if !apply(call, quest)? {
                    left.push(call);
                    continue;
                }
                let Node { depth, cost, .. } = self.nodes[node as usize];
                let (call, cost) =
                    (self.number(call.print(), call.action, &call.args), cost + quest.world.measured.cost);
                node = self.add(Node { parent: node, call, depth: depth + 1, cost });
                self.arrive(node, quest);
            }
            if node == start {
                return Ok(node);
            }
            calls = left;
        }
    }

    fn arrive(&mut self, node: u32, quest: &mut Quest) {
        quest.world.step += 1;
        self.path.push((node, quest.world.state.mark()));
    }

    pub(super) fn steps_to(&self, node: u32) -> Vec<Call> {
        let nodes = std::iter::successors(Some(node), |node| Some(self.nodes[*node as usize].parent))
            .take_while(|node| *node != ROOT);
        let mut steps: Vec<_> =
            nodes.map(|node| self.calls[self.nodes[node as usize].call as usize].clone()).collect();
        steps.reverse();
        steps
    }
}

fn apply(call: &Call, quest: &mut Quest) -> Result<bool> {
    let action = &quest.domain.actions[call.action];
    quest.world.state.spend(action.weight as usize)?;
    quest.world.load(&call.args);
    quest.world.apply(action)
}
