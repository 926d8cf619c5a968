//! How a plan came about, and which of its tasks were under way when it stopped.

use super::{END, Search, Trace, Work};
use crate::model::Form;

#[derive(Default)]
pub(super) struct Derivation {
    pub(super) trace: Trace,
    /// The log's length just after the finished steps.
    pub(super) length: usize,
    /// The entries of the tasks that the next step is part of, innermost first.
    pub(super) unfinished: Vec<u32>,
    /// Those of tasks that have no step left but have not ended, and the log's length when they have.
    pub(super) closing: (Vec<u32>, usize),
}

impl Search<'_> {
    pub(super) fn derivation(&self, finished: usize) -> Derivation {
        let after_steps = finished
            .checked_sub(1)
            .and_then(|last| self.entry_of(self.steps[last].node))
            .map_or(0, |entry| entry as usize + 1);
        let length = after_steps.max(self.abandoned.last().map_or(0, |(length, _)| *length as usize));
        // A task that was taken up after the finished steps has been tried in every way already,
        // and a loop is redone a key at a time.
        let open_above = |node: u32| -> Vec<u32> {
            let tasks = self
                .agenda
                .lineage(node)
                .filter(|node| !matches!(self.agenda.node(*node).work, Work::Form(Form::ForEach(_))));
            tasks.filter_map(|node| self.entry_of(node)).filter(|entry| (*entry as usize) < length).collect()
        };
        let unfinished = open_above(self.steps.get(finished).map_or(self.head, |step| step.node));
        let mut closing = open_above(self.log.get(length).map_or(END, |entry| entry.node));
        closing.truncate(closing.len().saturating_sub(unfinished.len()));
        let closed = closing
            .last()
            .and_then(|outermost| self.entry_of(self.agenda.after(self.log[*outermost as usize].node)));
        Derivation {
            trace: self.trace(),
            length,
            unfinished,
            closing: (closing, closed.map_or(self.log.len(), |entry| entry as usize)),
        }
    }
}
