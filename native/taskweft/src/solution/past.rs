//! What came before the steps of a repaired plan.

use crate::ids::{EntryId, NodeId, OpenId, Table};

#[derive(Default)]
pub(crate) struct Past {
    pub(crate) is_repair: bool,
    pub(crate) has_failures: bool,
    pub(crate) finished: usize,
    /// When the last finished step ended, and when the plan was repaired.
    pub(crate) end: i64,
    pub(crate) now: i64,
    /// The starts and ends of the running steps, which are the first of the plan.
    pub(crate) running: Vec<(i64, i64)>,
    /// For a plan that was converted from release 0.4.0: when each half-done task began, and the tasks that its tree
    /// showed as begun.
    pub(crate) entries: Table<OpenId, Option<EntryId>>,
    pub(crate) shown: Vec<Shown>,
}

/// A task that had begun, with its entry and its parent's in the log of that time.
#[derive(Clone, Copy)]
pub(crate) struct Shown {
    pub(crate) node: NodeId,
    pub(crate) alternative: u32,
    pub(crate) entry: EntryId,
    pub(crate) parent: Option<EntryId>,
}
