//! Steps of a `parallel` that have finished out of their written order.
//!
//! To get through the finished steps, the search may skip the rest of a branch and go on to the next.
//! Once it has come to an observation, all that it skipped is linked up again in written order.

use super::hints::{Hint, Hints};
use super::work::Detour;
use super::{Choice, END, Mark, Search, Work};
use crate::error::Result;
use crate::schedule::{Position, Timeline};
use crate::state::Fingerprint;

/// Nodes from `first` to `last` that are still to come: the rest of a branch, or one marker.
#[derive(Clone, Copy)]
pub(super) struct Skipped {
    entry: u32,
    pub(super) first: u32,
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
    pub(super) hints: Hints,
    /// The search takes each branch by itself and trusts the hints, which is fast but may miss plans.
    pub(super) is_hasty: bool,
    /// The head at which a skip has just failed.
    stays_at: Option<u32>,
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
    pub(super) fn waiting(&self) -> &[Skipped] {
        self.course.as_ref().map_or(&[], |course| course.detours.waiting())
    }

    /// The head, unless it was reached by skipping others.
    #[cold]
    pub(super) fn first_undone(&self) -> u32 {
        self.waiting().first().map_or(self.head, |skipped| skipped.first)
    }

    pub(super) fn skipped_print(&self) -> Fingerprint {
        self.waiting().last().map_or(Fingerprint::EMPTY, |last| last.print)
    }

    pub(super) fn is_at_news(&self) -> bool {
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
            if self.may_skip(work) && self.weigh_skip()? {
                return Ok(true);
            }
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
    fn may_skip(&self, head: Work) -> bool {
        let last = self.log.last().map(|entry| self.agenda.node(entry.node).work);
        self.course.as_ref().is_some_and(|course| {
            self.steps.len() < course.detours.skips_before && course.detours.stays_at != Some(self.head)
        }) && matches!(head, Work::Fork) | !head.is_marker()
            && self.timeline.as_ref().is_some_and(|timeline| timeline.in_parallel())
            && last.is_some_and(|last| last.is_marker() || matches!(last, Work::Action(_)))
    }

    /// Skips a branch that had steps left here, or another way of doing it could stand in for those.
    /// What is not done first is kept as a choice.
    fn weigh_skip(&mut self) -> Result<bool> {
        let (hint, is_hasty) = (self.hint(), self.course().detours.is_hasty);
        if hint == Some(Hint::UnfinishedSteps) {
            if !is_hasty {
                self.offer(Detour::Stay);
            }
            self.head = self.push_detour(Detour::Skip, self.head);
            self.retreating = !self.take_detour(Detour::Skip)?;
            return Ok(true);
        }
        if !(is_hasty && hint == Some(Hint::NextFinishedStep)) {
            self.offer(Detour::Skip);
        }
        Ok(false)
    }

    pub(super) fn offer(&mut self, detour: Detour) {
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
            Detour::Stay => (self.head, self.course().detours.stays_at) = (next, Some(next)),
            Detour::GiveUp(entry) => {
                self.advance(0, 0, next);
                self.put_back(entry)?;
            }
            Detour::Fence => {
                self.keep_own_choices(next);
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
    pub(super) fn end_of_branch(&self, first: u32) -> Option<(usize, u32)> {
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

    #[inline(never)]
    pub(super) fn undo_detours(&mut self, mark: Mark) {
        let Some(course) = &mut self.course else { return };
        let detours = &mut course.detours;
        detours.stays_at = None;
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
