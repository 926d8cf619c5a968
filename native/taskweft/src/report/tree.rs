//! The decomposition of a plan.

use crate::error::Result;
use crate::search::{END, Entry, NodeKind, Search, Work};
use crate::state::{Symbol, Value};

/// Nodes come in the order in which they are carried out, the root first.
pub struct TreeNode {
    pub kind: NodeKind,
    pub parent: Option<u32>,
    pub children: Vec<u32>,
    /// Of a task or an action.
    pub name: Option<Symbol>,
    /// The index of a task's alternative, or of the binding that a goal took first.
    pub alternative: u32,
    pub first_step: usize,
    pub(super) depth: u32,
    pub(super) source: u32,
}

impl Search<'_> {
    /// The tree of the steps from `first` on, which it numbers from 0.
    pub fn tree(&mut self, first: usize) -> Result<Vec<TreeNode>> {
        const BYTES_PER_NODE: usize = 400;
        self.world.state.spend(self.log.len())?;
        let weight_of = |entry: &Entry| {
            let method = if let Work::Method(method) = self.agenda.node(entry.node).work {
                self.domain.methods.get(method as usize)
            } else {
                None
            };
            let names = method
                .into_iter()
                .flat_map(|method| [Some(method.name), method.alternatives[entry.alternative as usize].name])
                .flatten();
            names
                .map(Value::from)
                .chain(self.agenda.args(entry.node).iter().copied())
                .map(|part| self.world.state.weight(part))
                .sum::<usize>()
        };
        // A name may be written more than once, and escaped.
        let weight = 4 * self.log.iter().map(weight_of).sum::<usize>();
        self.world.state.meter.afford(BYTES_PER_NODE * self.log.len() + weight)?;

        let done = first
            .checked_sub(1)
            .and_then(|last| self.entry_of(self.steps[last].node))
            .map_or(0, |entry| entry as usize + 1);
        let mut is_left = vec![false; self.agenda.nodes.len()];
        for entry in &self.log[done..] {
            self.agenda
                .lineage(entry.node)
                .take_while(|node| !std::mem::replace(&mut is_left[*node as usize], true))
                .count();
        }
        let root = TreeNode {
            kind: NodeKind::Root,
            parent: None,
            children: Vec::new(),
            name: None,
            alternative: 0,
            first_step: 0,
            depth: 0,
            source: END,
        };
        // For each node of the agenda, the tree's node that its parts hang from.
        let (mut tree, mut holder) = (vec![root], vec![0u32; self.agenda.nodes.len()]);
        for entry in self.log.iter().filter(|entry| is_left[entry.node as usize]) {
            let node = self.agenda.node(entry.node);
            let (parent, id) = (holder.get(node.parent as usize).copied().unwrap_or(0), tree.len() as u32);
            holder[entry.node as usize] = if node.work.is_shown(self.domain) { id } else { parent };
            if node.work.is_shown(self.domain) {
                let name = node.work.name(self.domain);
                let (first_step, depth) =
                    ((entry.first_step as usize).saturating_sub(first), tree[parent as usize].depth + 1);
                let (kind, alternative, source) = (node.work.kind(), entry.alternative, entry.node);
                tree[parent as usize].children.push(id);
                tree.push(TreeNode {
                    kind,
                    parent: Some(parent),
                    children: Vec::new(),
                    name,
                    alternative,
                    first_step,
                    depth,
                    source,
                });
            }
        }
        Ok(tree)
    }

    /// The arguments of a task or an action.
    pub fn args_of(&self, node: &TreeNode) -> &[Value] {
        node.name.map_or(&[], |_| self.agenda.args(node.source))
    }

    /// The name of a task's alternative.
    pub fn alternative_of(&self, node: &TreeNode) -> Option<String> {
        node.name.and_then(|_| self.alternative_name(node.source, node.alternative))
    }

    pub fn label_of(&self, node: &TreeNode) -> String {
        if node.source == END { "plan".to_owned() } else { self.label(node.source) }
    }
}
