//! Where steps have finished out of order, several branches may be half done.
//! So giving a task up is a choice, which is offered where its branch is resumed.

use hashbrown::HashSet;

use super::work::Detour;
use super::{Choice, END, Search, Work};
use crate::error::Result;
use crate::model::Form;

impl Search<'_> {
    /// Where nothing was skipped, no bookmark stands before the head.
    pub(super) fn offer_retries_after_news(&mut self) -> Result<()> {
        if self.waiting().is_empty() && self.is_at_news() { self.offer_retries() } else { Ok(()) }
    }

    /// Offers to give up each task that has been begun and has more to do at the head, the innermost first.
    pub(super) fn offer_retries(&mut self) -> Result<()> {
        if self.course().detours.is_hasty
            && self.agenda.list(self.head).next().is_some_and(|(_, work)| !work.is_marker())
        {
            self.offer(Detour::Fence);
        }
        if self.steps.len() >= self.course().detours.retries_before {
            return Ok(());
        }
        let above =
            |node: Option<u32>| -> HashSet<u32> { self.agenda.lineage(node.unwrap_or(END)).collect() };
        let open =
            above(self.agenda.list(self.head).find(|(_, work)| !work.is_marker()).map(|(node, _)| node));
        // One that has gone on since the news, or has a part that is skipped, had its offer before.
        let last_step = self.steps.last().filter(|_| !self.is_at_news()).map(|step| step.node);
        let offered = [above(last_step), above(self.waiting().last().map(|skipped| skipped.first))];
        let tasks = self.agenda.lineage(self.head).filter(|task| {
            open.contains(task)
                && !offered.iter().any(|offered| offered.contains(task))
                && !matches!(self.agenda.node(*task).work, Work::Form(Form::ForEach(_)))
        });
        let entries: Vec<_> = tasks.filter_map(|task| self.entry_of(task)).collect();
        self.tick(16 * open.len() as u32)?;
        entries.into_iter().rev().for_each(|entry| self.offer(Detour::GiveUp(entry)));
        Ok(())
    }

    /// Drops every choice but those of the tasks above `node`.
    pub(super) fn keep_own_choices(&mut self, node: u32) {
        let own: HashSet<_> = self.agenda.lineage(node).collect();
        let task_of = |choice: &Choice| match self.agenda.node(choice.node).work {
            Work::Detour(Detour::GiveUp(entry)) => self.log[entry as usize].node,
            _ => choice.node,
        };
        self.choices.retain(|choice| own.contains(&task_of(choice)));
    }
}
