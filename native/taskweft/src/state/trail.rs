//! The record of changes, from which the state is undone and fingerprinted.

use super::{Cell, Fingerprint, State, Value};

#[derive(Clone, Default)]
pub(super) struct Trail {
    changes: Vec<Change>,
    /// The fingerprint after each change. It catches up only when asked for.
    fingerprints: Vec<Fingerprint>,
    /// Variables whose order of keys can decide a plan, and so belongs to the state.
    ordered: Vec<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Change {
    pub(crate) cell: Cell,
    /// The cell's neighbours, where the change sets or unsets it.
    previous: Cell,
    next: Cell,
    pub(crate) old: Value,
    pub(crate) new: Value,
}

impl Change {
    /// Whether it puts a key before others, as only going back to an earlier state does.
    pub(crate) fn is_among_keys(&self) -> bool {
        self.old.is_absent() && self.next != Cell::ROOT
    }
}

impl State<'_> {
    #[inline]
    pub(super) fn replace(&mut self, cell: Cell, old: Value, new: Value) {
        self.own.trail.changes.push(Change { cell, previous: Cell::ROOT, next: Cell::ROOT, old, new });
        self.set_raw(cell, new);
    }

    /// Changes one cell, which has no keys under it and whose parent is a branch.
    pub(super) fn change(&mut self, cell: Cell, new: Value) {
        let (old, parent) = (self.raw(cell), self.origin(cell).parent);
        let (mut previous, mut next) = (Cell::ROOT, Cell::ROOT);
        if old.is_absent() {
            previous = self.links(parent).last;
            self.join(parent, previous, cell);
            self.join(parent, cell, next);
        } else if new.is_absent() {
            (previous, next) = (self.links(cell).previous, self.links(cell).next);
            self.join(parent, previous, next);
        }
        self.own.trail.changes.push(Change { cell, previous, next, old, new });
        self.set_raw(cell, new);
    }

    #[inline]
    pub(crate) fn mark(&self) -> u32 {
        self.own.trail.changes.len() as u32
    }

    pub(crate) fn changes_since(&self, mark: u32) -> &[Change] {
        &self.own.trail.changes[mark as usize..]
    }

    #[inline]
    pub(crate) fn undo(&mut self, mark: u32) {
        self.own.trail.fingerprints.truncate(mark as usize);
        while self.mark() > mark
            && let Some(change) = self.own.trail.changes.pop()
        {
            self.reverse(change);
        }
    }

    /// Goes back to the state at `mark` by further changes, so that the marks since then stay good.
    pub(crate) fn revert_to(&mut self, mark: u32) {
        for at in (mark as usize..self.own.trail.changes.len()).rev() {
            let change = self.own.trail.changes[at];
            self.reverse(change);
            self.own.trail.changes.push(Change { old: change.new, new: change.old, ..change });
        }
    }

    #[inline(always)]
    fn reverse(&mut self, Change { cell, previous, next, old, new }: Change) {
        self.set_raw(cell, old);
        if old.is_absent() {
            self.join(self.origin(cell).parent, previous, next);
        } else if new.is_absent() {
            self.join(self.origin(cell).parent, previous, cell);
            self.join(self.origin(cell).parent, cell, next);
        }
    }

    /// Whether the order of the keys under a cell can decide a plan.
    pub(crate) fn is_ordered(&self, cell: Cell) -> bool {
        self.own.trail.ordered.binary_search(&self.origin(cell).variable).is_ok()
    }

    /// Must come before the first fingerprint.
    pub(crate) fn keep_order_of(&mut self, mut variables: Vec<u32>) {
        variables.sort_unstable();
        self.own.trail.ordered = variables;
    }

    #[inline]
    pub(crate) fn fingerprint(&mut self) -> Fingerprint {
        let mut fingerprint = self.own.trail.fingerprints.last().copied().unwrap_or_default();
        while let Some(&change) = self.own.trail.changes.get(self.own.trail.fingerprints.len()) {
            fingerprint = self.fingerprint_after(fingerprint, change);
            self.own.trail.fingerprints.push(fingerprint);
        }
        fingerprint
    }

    /// What `fingerprint` would have given at a mark that it has caught up with.
    pub(crate) fn fingerprint_at(&self, mark: u32) -> Option<Fingerprint> {
        mark.checked_sub(1)
            .map_or(Some(Fingerprint::EMPTY), |last| self.own.trail.fingerprints.get(last as usize).copied())
    }

    /// The fingerprint is a set of what each cell holds and of which key follows which.
    #[inline(always)]
    fn fingerprint_after(
        &self,
        mut fingerprint: Fingerprint,
        Change { cell, previous, next, old, new }: Change,
    ) -> Fingerprint {
        let holding =
            |value: Value| Fingerprint::EMPTY.with(u64::from(cell.0) << 8 | value.kind as u64, value.bits);
        let following = |a: Cell, b: Cell| Fingerprint::EMPTY.with(u64::from(a.0) << 8 | 0xff, b.0.into());
        fingerprint.toggle(holding(old));
        fingerprint.toggle(holding(new));
        if old.is_absent() != new.is_absent() && self.is_ordered(cell) {
            fingerprint.toggle(following(previous, cell));
            if next != Cell::ROOT {
                fingerprint.toggle(following(cell, next));
                fingerprint.toggle(following(previous, next));
            }
        }
        fingerprint
    }
}
