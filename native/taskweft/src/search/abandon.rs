//! Gives up what is left of a task, and puts the task back to be planned from the present state.

use super::trace::foreign;
use super::{END, Search, Work};
use crate::error::Result;
use crate::model::Call;
use crate::state::FingerprintMap;

impl Search<'_> {
    /// For good: the search does not go back behind this. `END` stands for all tasks.
    pub(super) fn abandon(&mut self, entry: u32) -> Result<()> {
        let mut redone = std::mem::take(&mut self.course().redone);
        let task = self.log.get(entry as usize).map(|entry| entry.node);
        redone.retain(|(earlier, _)| {
            task.is_some_and(|task| self.agenda.lineage(*earlier).all(|above| above != task))
        });
        self.course().redone = redone;
        self.put_back(entry)?;
        self.commit();
        Ok(())
    }

    pub(super) fn put_back(&mut self, entry: u32) -> Result<()> {
        let is_reordered = self.course().detours.has_reordered();
        let (steps, mut finished) = (self.steps_of(entry, is_reordered)?, FingerprintMap::default());
        for (action, args) in steps.iter().map(|step| self.step(*step)) {
            finished.insert(Call::print_of(action, args), ());
        }
        self.abandoned.push((self.log.len() as u32, entry));
        if let Some(timeline) = &mut self.timeline {
            timeline.abandon(if entry == END { 0 } else { entry });
            timeline.wait_for_steps(if is_reordered { &steps } else { &[] });
        }
        self.head = if entry == END { self.push_top_level()? } else { self.push_again(entry)? };
        let task = if entry == END { END } else { self.head };
        self.course().redone.push((task, finished));
        Ok(())
    }

    fn push_again(&mut self, entry: u32) -> Result<u32> {
        let (task, first) = (self.log.get(entry as usize).ok_or_else(foreign)?.node, self.agenda.len());
        let (node, after) = (self.agenda.node(task), self.agenda.after(task));
        let work =
            if let Work::Round(for_each, _) = node.work { Work::Round(for_each, None) } else { node.work };
        self.agenda.push_copy(work, task, node.parent);
        Ok(self.agenda.chain(first, after))
    }

    /// The steps of a task, and of the attempts at it that earlier repairs gave up. Unless steps have been
    /// reordered, those are all since it began.
    fn steps_of(&mut self, mut entry: u32, is_reordered: bool) -> Result<Vec<usize>> {
        let mut attempts = vec![entry];
        for (length, before) in self.abandoned.iter().rev() {
            entry = if *length == entry { *before } else { entry };
            attempts.push(entry);
        }
        let first = self.log.get(entry as usize).map_or(0, |entry| entry.first_step as usize);
        self.tick(4 * (self.steps.len() - first) as u32)?;
        let mut steps = Vec::new();
        for step in first..self.steps.len() {
            let mut above =
                self.agenda.lineage(self.steps[step].node).map(|node| self.agenda.node(node).entry);
            steps.extend((!is_reordered || above.any(|entry| attempts.contains(&entry))).then_some(step));
        }
        Ok(steps)
    }
}
