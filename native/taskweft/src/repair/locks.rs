//! Keeps other branches out of the middle of a half-done one.
//!
//! Branches run whole on the state. So what the finished steps of a half-done branch were the last to touch is locked
//! until that branch goes on: no other may take the van that it has driven to the depot.

use hashbrown::HashMap;

use super::history::History;
use super::remainder::{Part, Remainder};
use crate::eval::Access;
use crate::ids::{EntryId, OpenId, PastId, Table};
use crate::solution::{SETTLED, Touch};
use crate::state::Cell;

type Accesses = Vec<(Cell, Access)>;

#[derive(Default)]
pub(super) struct Locks {
    held: Table<PastId, Accesses>,
    /// How many steps lock each cell, by their kind of access.
    counts: HashMap<Cell, [u32; 3]>,
    released: Vec<(EntryId, PastId, Accesses)>,
}

impl Locks {
    pub(super) fn new(history: &History, remainder: &Remainder) -> Self {
        let (locking, mut last) = (in_half_done_branches(history, remainder), HashMap::<_, Vec<_>>::new());
        for (id, step) in history.steps.entries() {
            for &(cell, access) in &step.effects.accesses {
                let users = last.entry(cell).or_default();
                if access == Access::Write {
                    users.clear();
                }
                users.extend(locking[id].then_some((id, access)));
            }
        }
        let mut locks = Self { held: vec![Vec::new(); history.steps.len()].into(), ..Self::default() };
        for (cell, step, access) in last
            .into_iter()
            .flat_map(|(cell, users)| users.into_iter().map(move |(step, access)| (cell, step, access)))
        {
            locks.held[step].push((cell, access));
            locks.counts.entry(cell).or_default()[access as usize] += 1;
        }
        locks
    }

    pub(super) fn forbid(&self, touch: &Touch) -> bool {
        let is_locked = |counts: &[u32; 3]| {
            Access::ALL
                .into_iter()
                .any(|access| counts[access as usize] > 0 && access.conflicts_with(touch.access))
        };
        self.counts.get(&touch.cell).is_some_and(is_locked)
    }

    pub(super) fn release(&mut self, entry: EntryId, step: PastId) {
        let held = std::mem::take(&mut self.held[step]);
        if !held.is_empty() {
            held.iter()
                .for_each(|(cell, access)| self.counts.entry(*cell).or_default()[*access as usize] -= 1);
            self.released.push((entry, step, held));
        }
    }

    pub(super) fn rewind(&mut self, entry: EntryId) {
        while let Some((_, step, held)) = self.released.pop_if(|last| last.0 >= entry) {
            held.iter()
                .for_each(|(cell, access)| self.counts.entry(*cell).or_default()[*access as usize] += 1);
            self.held[step] = held;
        }
    }
}

fn in_half_done_branches(history: &History, remainder: &Remainder) -> Table<PastId, bool> {
    let mut steps: Table<PastId, _> = vec![false; history.steps.len()].into();
    let mut tasks: Table<OpenId, _> = vec![false; remainder.tasks.len()].into();
    for (id, task) in remainder.tasks.entries().rev() {
        // For each fork around a part: whether it is in such a branch itself, and whether its branches run whole.
        let (mut is_inside, mut forks) = (tasks[id], Vec::new());
        for part in &task.parts {
            match *part {
                Part::Fork { interleave, .. } => forks.push((is_inside, !interleave)),
                Part::Branch(rank) => {
                    is_inside =
                        forks.last().is_some_and(|&(outer, is_whole)| outer || (is_whole && rank != SETTLED))
                }
                Part::Join => is_inside = forks.pop().is_some_and(|(outer, _)| outer),
                Part::Open(inner) => tasks[inner] = is_inside,
                Part::Past(step) => steps[step] = is_inside && !history.steps[step].is_abandoned,
                Part::Todo(_) => {}
            }
        }
    }
    steps
}
