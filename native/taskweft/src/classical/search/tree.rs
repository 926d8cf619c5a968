//! The best known way to each state.

use super::Path;
use crate::classical::space::ROOT;
use crate::model::Call;

/// Stands for the move into the first state.
pub(super) const START: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub(super) parent: u32,
    pub(super) step: u32,
    pub(super) cost: f64,
}

pub(super) struct Tree(Vec<Node>);

impl Default for Tree {
    fn default() -> Self {
        Self(vec![Node { parent: ROOT, step: 0, cost: 0.0 }])
    }
}

impl Tree {
    /// Infinite for a state that has no way yet.
    #[inline]
    pub(super) fn cost(&self, state: u32) -> f64 {
        self.0.get(state as usize).map_or(f64::INFINITY, |node| node.cost)
    }

    #[inline]
    pub(super) fn set(&mut self, state: u32, node: Node) {
        *slot(&mut self.0, state, Node { cost: f64::INFINITY, ..node }) = node;
    }

    pub(super) fn path_to(&self, state: u32, call: impl Fn(u32) -> Call) -> Path {
        let states = std::iter::successors(Some(state), |state| Some(self.0[*state as usize].parent));
        let mut moves = Vec::from_iter(
            states.take_while(|state| *state != ROOT).map(|state| self.0[state as usize].step),
        );
        moves.reverse();
        Path { calls: moves.iter().copied().map(call).collect(), moves, cost: self.cost(state) }
    }
}

/// A state's item in a table that grows as it is used.
#[inline]
pub(super) fn slot<T: Clone>(table: &mut Vec<T>, state: u32, blank: T) -> &mut T {
    if table.len() <= state as usize {
        table.resize(state as usize + 1, blank);
    }
    &mut table[state as usize]
}
