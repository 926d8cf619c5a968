//! How far a large goal has got, so that it is not tested from its first binding after every step.
//!
//! It assumes that a binding which held still holds unless its cell, or one above it, is on the trail since.

use hashbrown::HashMap;

use super::{Search, Work};
use crate::error::Result;
use crate::model::{Binding, Goal, Target};
use crate::state::{Cell, Fingerprint, Kind};

/// A goal with no more bindings than this is tested whole.
pub(super) const SMALL_GOAL: usize = 16;

/// The first `met` bindings held when the trail was at `mark`.
#[derive(Clone, Copy)]
pub(super) struct Headway {
    pub(super) print: Fingerprint,
    met: u32,
    mark: u32,
}

#[derive(Default)]
struct Index {
    /// Where each binding's arguments start.
    args: Vec<u32>,
    /// The first binding that is about each cell.
    watchers: HashMap<Cell, u32>,
}

/// For each large goal, by its fingerprint.
#[derive(Default)]
pub(super) struct Indices {
    by_goal: HashMap<Fingerprint, Index>,
}

impl Search<'_> {
    /// The first binding from `from` on that may be unmet, and where its arguments start.
    pub(super) fn first_in_doubt(&mut self, goal: &Goal, node: u32, from: u32) -> Result<(u32, usize)> {
        let is_put_back =
            goal.bindings.len() > SMALL_GOAL && matches!(self.agenda.node(node).work, Work::Again(_));
        // Beside other branches, each test counts as reading every binding.
        let headway = self.agenda.headway.get(&node).filter(|_| is_put_back && self.world.accesses.is_none());
        let Some(&Headway { print, mut met, mark }) = headway else {
            return Ok((
                from,
                goal.bindings[..from as usize].iter().map(|binding| binding.keys.len() + 1).sum(),
            ));
        };
        if !self.indices.by_goal.contains_key(&print) {
            self.index(goal, node, print)?;
        }
        self.world.state.spend(4 * (self.world.state.mark() - mark) as usize)?;
        let (index, state) = (&self.indices.by_goal[&print], &self.world.state);
        for change in state.changes_since(mark) {
            let watchers = state.lineage(change.cell).filter_map(|cell| index.watchers.get(&cell).copied());
            // A binding may be about a part of a list, which has no changes of its own.
            met = if [change.old.kind, change.new.kind].contains(&Kind::List) {
                0
            } else {
                watchers.fold(met, u32::min)
            };
        }
        let first = met.max(from);
        Ok((first, index.args.get(first as usize).map_or(0, |start| *start as usize)))
    }

    fn index(&mut self, goal: &Goal, node: u32, print: Fingerprint) -> Result<()> {
        self.world.state.spend(8 * goal.bindings.len())?;
        let (mut index, mut start) = (Index::default(), 0);
        for ((binding, keys, _), number) in
            Binding::with_args(&goal.bindings, self.agenda.args(node)).zip(0..)
        {
            index.args.push(start);
            start += keys.len() as u32 + 1;
            if let Target::Variable { cell, .. } = binding.target {
                index.watchers.entry(self.world.bound_cell(cell, keys)).or_insert(number);
            }
        }

        self.indices.by_goal.insert(print, index);
        Ok(())
    }

    /// Notes, for the copy that is put back, that the first `met` bindings of the goal at `node` hold now.
    pub(super) fn note_headway(&mut self, goal: &Goal, node: u32, copy: u32, met: u32) {
        if goal.bindings.len() > SMALL_GOAL {
            let headway = Headway { print: self.agenda.call_print(node), met, mark: self.world.state.mark() };
            self.agenda.headway.insert(copy, headway);
        }
    }
}
