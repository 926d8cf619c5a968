//! Bounds left recursion. A task that is met inside itself, with the same arguments and in the same state, has made no
//! progress, though more tasks are left each time. A round allows that only so deep, and the next allows it deeper.

use crate::ids::{EntryId, NodeId};
use crate::solution::Solution;
use crate::state::{Fingerprint, FingerprintMap};

/// A recursive task that has been taken up. Its key stands for its arguments and the state.
#[derive(Clone, Copy)]
struct Record {
    key: Fingerprint,
    node: NodeId,
    entry: EntryId,
    /// The record that had the key before, and the one that this is nested in, `depth` deep.
    replaced: Latest,
    outer: Latest,
    depth: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Latest {
    None,
    Record(u32),
    /// In a hasty round, the task is not tried in this state again.
    Failed,
}

#[derive(Default)]
pub(super) struct Recursions {
    records: Vec<Record>,
    latest: FingerprintMap<Latest>,
    /// A task has been nested in itself more deeply than the round allows.
    pub(super) has_cut: bool,
}

impl Recursions {
    #[inline]
    pub(super) fn clear(&mut self) {
        self.records.clear();
        self.latest.clear();
        self.has_cut = false;
    }

    #[inline]
    pub(super) fn rewind(&mut self, entry: EntryId, is_hasty: bool) {
        while let Some(left) = self.records.pop_if(|last| last.entry > entry) {
            self.latest.insert(left.key, if is_hasty { Latest::Failed } else { left.replaced });
        }
    }

    /// Whether the task is nested in itself at most `most` deep.
    pub(super) fn admits(&mut self, solution: &Solution, node: NodeId, key: Fingerprint, most: u32) -> bool {
        let replaced =
            self.latest.insert(key, Latest::Record(self.records.len() as u32)).unwrap_or(Latest::None);
        if replaced == Latest::Failed {
            self.latest.insert(key, Latest::Failed);
            return false;
        }
        let record = |latest: Latest| {
            if let Latest::Record(at) = latest { self.records.get(at as usize) } else { None }
        };
        let mut outer = replaced;
        while let Some(closed) = record(outer).filter(|record| !solution.is_open(record.node)) {
            outer = closed.outer;
        }
        let depth = record(outer).map_or(0, |outer| outer.depth + 1);
        self.records.push(Record { key, node, entry: solution.log.next_id(), replaced, outer, depth });
        self.has_cut |= depth > most;
        depth <= most
    }
}
