//! A scan starts at its first key each time that it recurses. This lets it start after the keys that are known to fail.
//!
//! A key that failed still fails unless a cell that its guards read is on the trail since. So it must not be used where
//! a guard can depend on anything else: on a random number, or on a predicate after an observation.

use hashbrown::HashMap;

use super::World;
use crate::error::Result;
use crate::model::{Guard, Slot};
use crate::state::{Cell, Fingerprint, Kind, State};

/// A scan over no more keys than this is as quick without.
const FEW_KEYS: usize = 64;

#[derive(Default)]
pub(super) struct Scan {
    /// The first keys, in order.
    failed: Vec<Cell>,
    /// The first of them whose guards read each cell, and each variable.
    readers: HashMap<Cell, usize>,
    variables: HashMap<u32, usize>,
    /// When they were last known to fail.
    mark: u32,
    fingerprint: Fingerprint,
    /// The keys that it has saved testing, less a price for each that had to be tested again.
    gain: isize,
}

impl Scan {
    /// To note what a key reads takes many times as long as to test it.
    fn pays(&self) -> bool {
        self.gain > -1024
    }

    /// Forgets the keys from the first that may now pass.
    fn catch_up(&mut self, range: Cell, state: &mut State) -> Result<()> {
        let (fingerprint, mut kept) = (state.fingerprint(), 0);
        if state.fingerprint_at(self.mark) == Some(self.fingerprint) {
            state.spend(4 * (state.mark() - self.mark) as usize)?;
            kept = self.failed.len();
            for change in state.changes_since(self.mark) {
                let (origin, readers) = (state.origin(change.cell), &self.readers);
                kept = state
                    .lineage(change.cell)
                    .filter_map(|cell| readers.get(&cell).copied())
                    .fold(kept, usize::min);
                // The parts of a list have no changes of their own.
                if [change.old.kind, change.new.kind].contains(&Kind::List) {
                    kept = self.variables.get(&origin.variable).map_or(kept, |first| kept.min(*first));
                }
                if origin.parent == range && change.is_among_keys() {
                    kept = 0;
                }
            }
        }
        self.gain += kept as isize - 16 * (self.failed.len() - kept) as isize;
        self.failed.truncate(kept);
        (self.mark, self.fingerprint) = (state.mark(), fingerprint);
        Ok(())
    }

    fn note(&mut self, key: Cell, reads: impl Iterator<Item = Cell>, state: &State) {
        let number = self.failed.len();
        for cell in reads.chain([key]) {
            for first in [
                self.readers.entry(cell).or_insert(number),
                self.variables.entry(state.origin(cell).variable).or_insert(number),
            ] {
                *first = number.min(*first);
            }
        }
        self.failed.push(key);
    }
}

impl World<'_> {
    /// As `matches`, for a branch of a scan that `identity` names, together with its arguments.
    #[inline(never)]
    pub(crate) fn scans(&mut self, guards: &[Guard], identity: Fingerprint) -> Result<bool> {
        let is_watched =
            self.accesses.is_some() || self.failed_guards.is_some() || !self.observed_at.is_empty();
        let ([Guard::Each(slot, pointer), rest @ ..], false) = (guards, is_watched) else {
            return self.matches(guards, false);
        };
        let range =
            self.existing_cell(pointer)?.filter(|range| self.state.children(*range).nth(FEW_KEYS).is_some());
        let Some(range) = range else { return self.matches(guards, false) };
        let identity = identity.with(range.0.into(), 0);
        let mut scan = self.scans.get_or_insert_default().remove(&identity).unwrap_or_default();
        let found = if scan.pays() {
            self.go_on(&mut scan, (*slot, range), rest)
        } else {
            self.matches(guards, false)
        };
        self.scans.get_or_insert_default().insert(identity, scan);
        found
    }

    fn go_on(&mut self, scan: &mut Scan, (slot, range): (Slot, Cell), guards: &[Guard]) -> Result<bool> {
        scan.catch_up(range, &mut self.state)?;
        let mut next =
            scan.failed.last().map_or(self.state.first_child(range), |last| self.state.next_sibling(*last));
        while let Some(key) = next {
            self.state.spend(16 * guards.len())?;
            self.stand_on_key(slot, next);
            self.accesses = Some(Vec::new());
            let (passes, reads) = (self.matches(guards, false), self.accesses.take());
            if passes? {
                return Ok(true);
            }
            scan.note(key, reads.into_iter().flatten().map(|(cell, _)| cell), &self.state);
            next = self.state.next_sibling(key);
        }
        Ok(false)
    }
}
