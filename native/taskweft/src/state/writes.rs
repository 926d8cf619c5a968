//! A state as a list of writes, which is how an agent's blackboard is kept between calls.
//! `ABSENT` clears a cell, and `BRANCH` makes it an object.

use hashbrown::HashMap;

use super::{Cell, Patch, State, Symbol, Value};
use crate::error::Result;

/// What has become of one cell.
struct Fate {
    cell: Cell,
    before: Value,
    /// When it was last given a place among its siblings, or else first changed.
    placed_at: usize,
    was_removed: bool,
}

impl State<'_> {
    /// Of each cell that has changed since `mark`, in the order of their first changes.
    fn fates(&mut self, mark: u32) -> Result<Vec<Fate>> {
        self.spend(48 * (self.mark() - mark) as usize)?;
        let (mut fates, mut places) = (Vec::new(), HashMap::new());
        for (time, change) in self.changes_since(mark).iter().enumerate() {
            let place = *places.entry(change.cell).or_insert_with(|| {
                fates.push(Fate {
                    cell: change.cell,
                    before: change.old,
                    placed_at: time,
                    was_removed: false,
                });
                fates.len() - 1
            });
            let fate = &mut fates[place];
            fate.placed_at = if change.old.is_absent() { time } else { fate.placed_at };
            fate.was_removed |= change.new.is_absent();
        }
        Ok(fates)
    }

    /// The fewest writes that make this state, order of keys included, from the one that it began as.
    pub fn difference(&mut self) -> Result<Patch> {
        let mut fates = self.fates(0)?;
        let removed = fates.iter().filter(|fate| fate.was_removed && !fate.before.is_absent());
        let mut writes: Patch = removed.map(|fate| (fate.cell, Value::ABSENT)).collect();
        fates.retain(|fate| {
            !self.raw(fate.cell).is_absent() && (fate.was_removed || self.raw(fate.cell) != fate.before)
        });
        fates.sort_unstable_by_key(|fate| fate.placed_at);
        writes.extend(fates.iter().map(|fate| (fate.cell, self.raw(fate.cell))));
        Ok(writes)
    }

    /// The writes that give each cell that has another value than at `mark` the one that it had then.
    pub(crate) fn reversal(&mut self, mark: u32) -> Result<Patch> {
        let fates = self.fates(mark)?.into_iter().rev();
        Ok(fates
            .filter(|fate| self.raw(fate.cell) != fate.before)
            .map(|fate| (fate.cell, fate.before))
            .collect())
    }

    /// The writes that have been made since `mark`, and those that take them back.
    pub(crate) fn writes_since(&self, mark: u32) -> (Patch, Patch) {
        let changes = self.changes_since(mark).iter();
        (
            changes.clone().map(|change| (change.cell, change.new)).collect(),
            changes.rev().map(|change| (change.cell, change.old)).collect(),
        )
    }

    /// Writes that set every key, in order.
    pub fn snapshot(&mut self) -> Result<Patch> {
        self.afford_contents()?;
        let (mut writes, mut next) =
            (Vec::from_iter(self.children(Cell::ROOT).map(|cell| (cell, self.raw(cell)))), 0);
        while let Some(&(cell, _)) = writes.get(next) {
            writes.extend(self.children(cell).map(|child| (child, self.raw(child))));
            next += 1;
        }
        Ok(writes)
    }

    /// The cell of a fact, in a copy of its predicate that has the arguments in another order.
    pub(crate) fn fact_in(&mut self, args: &[Symbol], (start, order): &(Cell, impl AsRef<[u8]>)) -> Cell {
        order.as_ref().iter().fold(*start, |cell, at| self.cell(cell, args[*at as usize]))
    }
}
