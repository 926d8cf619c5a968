//! The loop: take up the head of the agenda, or go back to the last choice.

use super::{Choice, END, Entry, Mark, Search, Status, Work};
use crate::error::{Cause, Error, Result};

impl Search<'_> {
    /// Runs to a plan, or fails with `no_plan`.
    pub fn solve(&mut self) -> Result<()> {
        if self.succeeds()? { Ok(()) } else { Err(Cause::NoPlan.into()) }
    }

    pub(crate) fn succeeds(&mut self) -> Result<bool> {
        Ok(self.run(u64::MAX)? == Status::Found)
    }

    /// Takes up at most `allowed` tasks. After a pause, a question or a spent slice, it can be called again.
    pub fn run(&mut self, allowed: u64) -> Result<Status> {
        let until = self.decompositions.saturating_add(allowed);
        match self.problem.minimize {
            // Rebuilding the best plan sets a course, and may have been interrupted.
            Some(objective)
                if self.optimum.is_some()
                    || self.course.as_ref().is_none_or(|course| course.may_optimise()) =>
            {
                self.optimise(objective, until)
            }
            _ => self.find_next(until),
        }
    }

    pub(super) fn find_next(&mut self, until: u64) -> Result<Status> {
        if let Some(choice) = self.interrupted.take() {
            self.choose_again(&choice)?;
        }
        loop {
            if !self.retreating && (self.head == END || self.course.is_some()) {
                match self.has_arrived()? {
                    Some(true) => return Ok(Status::Found),
                    Some(false) => self.fail(),
                    None if self.follow_course()? => continue,
                    None => {}
                }
            }
            if self.decompositions >= until {
                return Ok(Status::Paused);
            }
            let advanced = if !self.retreating {
                self.start()?
            } else if self.memory.has_met_calendar && !self.memory.keeps_time {
                self.memory.keeps_time = true;
                self.begin_round();
                continue;
            } else if self.has_stalled() || (self.memory.is_hasty && self.choices.is_empty()) {
                self.reorder();
                continue;
            } else if let Some(choice) = self.choices.pop() {
                self.memory.has_retreated = true;
                self.rewind(choice.mark);
                self.choose(&choice)?
            } else if self.memory.has_cut_recursion && self.may_deepen() {
                self.memory.allowance += 1;
                self.begin_round();
                continue;
            } else {
                return Ok(Status::Exhausted);
            };
            self.conclude(advanced);
        }
    }

    #[cold]
    #[inline(never)]
    fn choose_again(&mut self, choice: &Choice) -> Result<()> {
        self.choose(choice).map(|advanced| self.conclude(advanced))
    }

    #[inline(always)]
    fn conclude(&mut self, advanced: bool) {
        self.decompositions += 1;
        self.retreating = false;
        if !advanced {
            self.fail();
        }
    }

    #[inline]
    pub(super) fn fail(&mut self) {
        self.retreating = true;
        self.furthest = self.furthest.max(self.progress());
    }

    #[inline(always)]
    pub(super) fn progress(&self) -> (u32, u32) {
        let next = if self.course.is_none() { self.head } else { self.first_undone() };
        (self.agenda.nodes.get(next as usize).map_or(END, |node| node.top), self.steps.len() as u32)
    }

    /// Takes up the head of the agenda.
    #[inline(always)]
    pub(super) fn start(&mut self) -> Result<bool> {
        if self.optimum.is_some() && !self.may_improve()? {
            return Ok(false);
        }
        match self.agenda.node(self.head).work {
            Work::Action(action) => self.take_step(action),
            work @ (Work::Fork | Work::EndBranch | Work::Join) => Ok(self.pass_marker(work)),
            work => Ok(self.is_new(work)? && self.choose(&self.first_choice())?),
        }
    }

    #[inline(always)]
    pub(super) fn first_choice(&self) -> Choice {
        Choice {
            node: self.head,
            nth: 0,
            alternative: 0,
            resumes: false,
            is_put_off: false,
            frames: self.frames.len() as u32,
            mark: self.mark(),
        }
    }

    /// Tries the next way of doing a node. On an error the machine is left as it was, ready to try again.
    #[inline(always)]
    pub(super) fn decide(&mut self, choice: &Choice) -> Result<bool> {
        self.head = choice.node;
        self.watch();
        let advanced = self.expand(choice).map_err(|error| self.interrupt(choice, error))?;
        if self.timeline.is_some() {
            self.world.accesses = None;
        }
        if !advanced {
            self.frames.truncate(choice.frames as usize);
        }
        Ok(advanced)
    }

    #[inline(always)]
    fn interrupt(&mut self, choice: &Choice, error: Error) -> Error {
        self.rewind(choice.mark);
        (self.world.accesses, self.interrupted) = (None, Some(*choice));
        error
    }

    /// Logs the head as done in the given way, and goes on to `next`.
    #[inline(always)]
    pub(super) fn advance(&mut self, nth: u32, alternative: u32, next: u32) {
        self.agenda.nodes[self.head as usize].entry = self.log.len() as u32;
        self.log.push(Entry { node: self.head, nth, alternative, first_step: self.steps.len() as u32 });
        self.head = next;
        if let Some(timeline) = &mut self.timeline {
            timeline.reach(next);
        }
    }

    /// The node's entry in the log, if it has been started on the present branch.
    #[inline]
    pub(crate) fn entry_of(&self, node: u32) -> Option<u32> {
        let entry = self.agenda.nodes.get(node as usize)?.entry;
        (self.log.get(entry as usize)?.node == node).then_some(entry)
    }

    /// Whether a task that has been started still has parts to come.
    #[inline]
    pub(super) fn is_open(&self, node: u32) -> bool {
        let next = self.agenda.after(node);
        next != self.head && self.entry_of(next).is_none()
    }

    #[inline(always)]
    pub(super) fn mark(&self) -> Mark {
        Mark {
            agenda: self.agenda.mark(),
            log: self.log.len() as u32,
            steps: self.steps.len() as u32,
            trail: self.world.state.mark(),
        }
    }

    #[inline(always)]
    pub(super) fn rewind(&mut self, mark: Mark) {
        self.world.state.undo(mark.trail);
        self.log.truncate(mark.log as usize);
        self.steps.truncate(mark.steps as usize);
        self.world.step = mark.steps;
        self.memory.rewind(mark.log);
        while self.forwards.pop_if(|(entry, _)| *entry > mark.log).is_some() {}
        if let Some(timeline) = &mut self.timeline {
            timeline.rewind(mark.log);
            if self.course.is_some() {
                self.undo_detours(mark);
            }
        }
        self.agenda.undo(mark.agenda);
    }
}
