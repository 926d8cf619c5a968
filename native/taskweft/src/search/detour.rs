//! Steps of a `parallel` that have finished out of their written order.
//!
//! To get through the finished steps, the search may skip the rest of a branch and go on to the next.
//! Once it has come to an observation, all that it skipped is linked up again in written order. Several
//! branches may then be half done, so giving a task up is a choice where each is resumed.

use hashbrown::HashSet;

use super::work::Detour;
use super::{Choice, END, Mark, Search, Work};
use crate::error::Result;
use crate::model::Form;
use crate::schedule::{Position, Timeline};
use crate::state::{Fingerprint, FingerprintMap};

/// Nodes from `first` to `last` that are still to come: the rest of a branch, or one marker.
#[derive(Clone, Copy)]
struct Skipped {
    entry: u32,
    first: u32,
    last: u32,
    position: Position,
    /// Of these nodes and those skipped before them.
    print: Fingerprint,
}

/// Each record is undone with the log entry that it names.
#[derive(Default)]
pub(super) struct Detours {
    /// Branches may be skipped, and tasks given up, while there are fewer steps than these.
    pub(super) skips_before: usize,
    pub(super) retries_before: usize,
    /// Where there are any, the search takes each branch by itself, which is fast but may miss plans.
    /// They are the tasks that each finished step was part of, with its number.
    pub(super) hints: Option<FingerprintMap<()>>,
    skipped: Vec<Skipped>,
    /// How many of `skipped` have been linked up again.
    returns: Vec<(u32, usize)>,
    /// A node, and what followed it before.
    relinks: Vec<(u32, u32, u32)>,
}

impl Detours {
    fn waiting(&self) -> &[Skipped] {
        &self.skipped[self.returns.last().map_or(0, |last| last.1)..]
    }

    pub(super) fn has_reordered(&self) -> bool {
        !self.returns.is_empty()
    }
}

impl Search<'_> {
    fn waiting(&self) -> &[Skipped] {
        self.course.as_ref().map_or(&[], |course| course.detours.waiting())
    }

    pub(super) fn skipped_print(&self) -> Fingerprint {
        self.waiting().last().map_or(Fingerprint::EMPTY, |last| last.print)
    }

    fn is_at_news(&self) -> bool {
        let mut observations = self.course.iter().flat_map(|course| &course.history.observations);
        observations.any(|seen| seen.after_steps as usize == self.steps.len())
    }

    /// Makes the move that the head calls for, if it calls for one.
    #[inline(never)]
    pub(super) fn follow_course(&mut self) -> Result<bool> {
        let work = self.agenda.node(self.head).work;
        let is_marker = matches!(work, Work::Fork | Work::EndBranch | Work::Join);
        let has_skipped_before =
            |first: &Skipped| (self.log[first.entry as usize].first_step as usize) < self.steps.len();
        let is_due = self.waiting().first().is_some_and(has_skipped_before) && self.is_at_news();
        if !is_due {
            self.offer_skip(work);
            if self.waiting().is_empty() || !is_marker {
                return Ok(false);
            }
        }
        self.tick(8)?;
        self.with_timeline(|_| {});
        let next = if is_due { Some(self.link_up()) } else { self.pass_ahead(work)? };
        match next {
            Some(next) => self.log_detour(Detour::Pass, next),
            None => self.fail(),
        }
        Ok(true)
    }

    /// A branch is left at its start, or where a step or a `parallel` has just ended.
    fn offer_skip(&mut self, head: Work) {
        let may_skip = self.steps.len() < self.course().detours.skips_before
            && matches!(head, Work::Fork) | !head.is_marker()
            && self.timeline.as_ref().is_some_and(|timeline| timeline.in_parallel());
        let last = self.log.last().map(|entry| self.agenda.node(entry.node).work);
        if may_skip
            && last.is_some_and(|last| last.is_marker() || matches!(last, Work::Action(_)))
            && !self.owes_next_step()
        {
            self.offer(Detour::Skip);
        }
    }

    /// Whether the hints say that the next finished step is in the head's branch.
    fn owes_next_step(&self) -> bool {
        let hints = self.course.as_ref().and_then(|course| course.detours.hints.as_ref());
        let Some((hints, (_, end))) = hints.and_then(|hints| Some((hints, self.end_of_branch(self.head)?)))
        else {
            return false;
        };
        let branch = self
            .agenda
            .lineage(self.head)
            .find(|task| self.agenda.node(*task).parent == self.agenda.node(end).parent);
        branch.is_some_and(|branch| hints.get(self.hint(self.steps.len(), branch)).is_some())
    }

    pub(super) fn hint(&self, step: usize, task: u32) -> Fingerprint {
        let is_round = matches!(self.agenda.node(task).work, Work::Round(..));
        let print = if is_round {
            Fingerprint::EMPTY.with_values(self.agenda.args(task))
        } else {
            self.agenda.call_print(task)
        };
        print.with(step as u64, 0)
    }

    fn offer(&mut self, detour: Detour) {
        let node = self.push_detour(detour, self.head);
        self.choices.push(Choice { node, ..self.first_choice() });
    }

    fn push_detour(&mut self, detour: Detour, next: u32) -> u32 {
        let node = self.agenda.len();
        match next {
            END => self.agenda.push(Work::Detour(detour), [], END),
            _ => self.agenda.push_copy(Work::Detour(detour), next, self.agenda.node(next).parent),
        }
        self.agenda.chain(node, next)
    }

    /// The head itself stays out of the log, since it is not done.
    fn log_detour(&mut self, detour: Detour, next: u32) {
        self.head = self.push_detour(detour, next);
        self.advance(0, 0, next);
    }

    /// Changes the timeline as part of the next entry of the log.
    fn with_timeline(&mut self, change: impl FnOnce(&mut Timeline)) {
        if let Some(timeline) = &mut self.timeline {
            timeline.checkpoint(self.log.len() as u32);
            change(timeline);
        }
    }

    /// Follows a detour that a trace has recorded, just before the head.
    pub(super) fn replay_detour(&mut self, is_skip: bool) -> Result<bool> {
        self.head = self.push_detour(if is_skip { Detour::Skip } else { Detour::GiveUp(END) }, self.head);
        if is_skip {
            return self.take_detour(Detour::Skip);
        }
        self.advance(0, 0, self.agenda.node(self.head).next);
        Ok(true)
    }

    /// The head is the detour's own node.
    #[inline(never)]
    pub(super) fn take_detour(&mut self, detour: Detour) -> Result<bool> {
        let next = self.agenda.node(self.head).next;
        self.with_timeline(|timeline| {
            if let Detour::Resume(bookmark) = detour {
                timeline.reach(next);
                timeline.resume(bookmark);
            }
        });
        match detour {
            Detour::Skip => {
                let Some(next) = self.skip_branch(next)? else { return Ok(false) };
                self.advance(0, 0, next);
            }
            Detour::GiveUp(entry) => {
                self.advance(0, 0, next);
                self.put_back(entry)?;
            }
            Detour::Fence => {
                let own: HashSet<_> = self.agenda.lineage(next).collect();
                let task_of = |choice: &Choice| match self.agenda.node(choice.node).work {
                    Work::Detour(Detour::GiveUp(entry)) => self.log[entry as usize].node,
                    _ => choice.node,
                };
                self.choices.retain(|choice| own.contains(&task_of(choice)));
                return Ok(false);
            }
            Detour::Resume(_) | Detour::Pass => {
                self.advance(0, 0, next);
                self.offer_retries()?;
            }
        }
        Ok(true)
    }

    /// Keeps the nodes from `first` to `last` for later, and gives the one after them.
    fn keep(&mut self, first: u32, last: u32) -> Result<u32> {
        let print = self.skipped_print().join(self.agenda.list_print(first, &mut self.world)?);
        let position = self.timeline.as_ref().map(|timeline| timeline.position()).unwrap_or_default();
        let skipped = Skipped { entry: self.log.len() as u32, first, last, position, print };
        self.course().detours.skipped.push(skipped);
        Ok(self.agenda.node(last).next)
    }

    /// How many nodes there are from `first` to the end of its branch, and that end.
    fn end_of_branch(&self, first: u32) -> Option<(usize, u32)> {
        let mut depth = 0;
        let mut nodes = self.agenda.list(first).enumerate();
        nodes.find_map(|(count, (node, work))| {
            depth += i32::from(matches!(work, Work::Fork)) - i32::from(matches!(work, Work::Join));
            (depth == 0 && matches!(work, Work::EndBranch)).then_some((count, node))
        })
    }

    /// Skips from `first` to the end of its branch; none outside any.
    fn skip_branch(&mut self, first: u32) -> Result<Option<u32>> {
        let Some((count, last)) = self.end_of_branch(first) else { return Ok(None) };
        self.tick(count as u32)?;
        let next = self.keep(first, last)?;
        self.timeline.iter_mut().for_each(|timeline| timeline.end_branch());
        Ok(Some(next))
    }

    /// Passes a marker, which is kept to be passed again. What follows a `parallel` waits for all that was skipped in it.
    fn pass_ahead(&mut self, marker: Work) -> Result<Option<u32>> {
        let is_blocked = matches!(marker, Work::Join) && self.has_skipped_in_fork();
        let next = self.keep(self.head, self.head)?;
        if let Some(timeline) = &mut self.timeline {
            super::step::pass_in(timeline, marker);
            timeline.reach(next);
        }
        if is_blocked { self.skip_branch(next) } else { Ok(Some(next)) }
    }

    fn has_skipped_in_fork(&self) -> bool {
        let mut depth = 0;
        let last_or_fork = self.waiting().iter().rev().find(|skipped| {
            let work = self.agenda.node(skipped.first).work;
            depth += i32::from(matches!(work, Work::Join)) - i32::from(matches!(work, Work::Fork));
            skipped.first != skipped.last || depth < 0
        });
        last_or_fork.is_none_or(|found| found.first != found.last)
    }

    /// Puts all that was skipped before the head, each part after its bookmark, and gives the first.
    fn link_up(&mut self) -> u32 {
        let (waiting, entry) = (self.waiting().to_vec(), self.log.len() as u32);
        let here = self.timeline.as_ref().map(|timeline| timeline.position()).unwrap_or_default();
        let mut next = self.push_detour(Detour::Resume(here.bookmark()), self.head);
        for skipped in waiting.iter().rev() {
            let followed = self.agenda.relink(skipped.last, next);
            self.course().detours.relinks.push((entry, skipped.last, followed));
            next = self.push_detour(Detour::Resume(skipped.position.bookmark()), skipped.first);
            self.timeline.iter_mut().for_each(|timeline| timeline.return_to(skipped.position));
        }
        let detours = &mut self.course().detours;
        detours.returns.push((entry, detours.skipped.len()));
        next
    }

    /// Where nothing was skipped, no bookmark stands before the head.
    pub(super) fn offer_retries_after_news(&mut self) -> Result<()> {
        if self.waiting().is_empty() && self.is_at_news() { self.offer_retries() } else { Ok(()) }
    }

    /// Offers to give up each task that has been begun and has more to do at the head, the innermost first.
    fn offer_retries(&mut self) -> Result<()> {
        if self.course().detours.hints.is_some()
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

    #[inline(never)]
    pub(super) fn undo_detours(&mut self, mark: Mark) {
        let Some(course) = &mut self.course else { return };
        let detours = &mut course.detours;
        while detours.skipped.pop_if(|last| last.entry >= mark.log).is_some() {}
        while detours.returns.pop_if(|last| last.0 >= mark.log).is_some() {}
        while let Some((_, node, next)) = detours.relinks.pop_if(|last| last.0 >= mark.log) {
            self.agenda.relink(node, next);
        }
        while self.abandoned.pop_if(|last| last.0 > mark.log).is_some() {
            course.redone.pop();
        }
    }
}
