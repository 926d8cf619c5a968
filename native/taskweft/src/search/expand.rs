//! Replaces a compound task by its parts.

use super::{Choice, Search, Work};
use crate::error::Result;
use crate::model::{Form, Method, Timing};

impl<'d> Search<'d> {
    #[inline(always)]
    pub(super) fn expand(&mut self, choice: &Choice) -> Result<bool> {
        match self.agenda.node(choice.node).work {
            Work::Method(method) => self.decompose(&self.domain.methods[method as usize], choice),
            Work::Form(form) | Work::Again(form) | Work::Stepwise(form) => match form {
                Form::Goal(goal) => self.pursue(form, goal, choice),
                Form::ForEach(for_each) => self.unroll(for_each),
                Form::Achieve(achieve) => self.achieve(form, achieve, *choice),
            },
            Work::Round(for_each, parts) => self.take_round(for_each, parts.is_some()),
            Work::Detour(detour) => self.take_detour(detour),
            Work::Action(_) | Work::Fork | Work::EndBranch | Work::Join => Ok(false),
        }
    }

    #[inline(always)]
    fn decompose(&mut self, method: &'d Method, choice: &Choice) -> Result<bool> {
        let mut resume = choice.resumes;
        self.world.load(if resume {
            &self.frames[choice.frames as usize..]
        } else {
            self.agenda.args(choice.node)
        });
        // A scan's choice rests on every key that it passes over.
        if method.commits {
            self.collect_accesses();
        }
        for (alternative, index) in method.alternatives.iter().zip(0..).skip(choice.alternative as usize) {
            self.tick(alternative.weight)?;
            if !self.world.matches(&alternative.guards, std::mem::take(&mut resume))? {
                self.testify(Some(index))?;
                continue;
            }
            self.forget_doubts();
            if self.collect_accesses() {
                self.note_grounds(method, index)?;
            }
            let first = self.agenda.len();
            self.agenda.push_tasks(&alternative.subtasks, choice.node, &mut self.world)?;
            self.open_scope(alternative.max_span.as_deref())?;

            let resumes = alternative.resumable_slots > 0;
            let next = index + u32::from(!resumes);
            self.frames.truncate(choice.frames as usize);
            if !method.commits && (next as usize) < method.alternatives.len() {
                if resumes {
                    self.frames.extend(&self.world.slots[..alternative.resumable_slots as usize]);
                }
                self.choices.push(Choice { nth: choice.nth + 1, alternative: next, resumes, ..*choice });
            }
            self.descend(first, choice.nth, index);
            return Ok(true);
        }
        Ok(false)
    }

    /// Notes what the choice of an alternative rests on: its own guards, and those that ruled out the ones before it.
    /// The candidates that an `each` passed over are left out, or every choice would wait for all others.
    #[inline(never)]
    fn note_grounds(&mut self, method: &Method, chosen: u32) -> Result<()> {
        self.world.retrace(&method.alternatives[chosen as usize].guards)?;
        let (frame, doubts) = (self.world.slots.clone(), self.world.doubts.take());
        for earlier in
            method.alternatives[..chosen as usize].iter().filter(|earlier| earlier.resumable_slots == 0)
        {
            let noted = self.world.accesses.as_ref().map_or(0, Vec::len);
            self.tick(earlier.weight)?;
            if self.world.matches(&earlier.guards, false)? {
                self.world.accesses.iter_mut().for_each(|accesses| accesses.truncate(noted));
            }
        }
        (self.world.slots, self.world.doubts) = (frame, doubts);
        Ok(())
    }

    /// Goes on to the nodes from `first` on, which replace the head.
    #[inline]
    pub(super) fn descend(&mut self, first: u32, nth: u32, alternative: u32) {
        let next = self.agenda.chain(first, self.agenda.after(self.head));
        self.advance(nth, alternative, next);
    }

    /// Tells the timeline what the head's steps rest on, and how long they may take.
    #[inline(always)]
    pub(super) fn open_scope(&mut self, max_span: Option<&Timing>) -> Result<()> {
        if self.timeline.is_none() { Ok(()) } else { self.open_timed_scope(max_span) }
    }

    #[inline(never)]
    fn open_timed_scope(&mut self, max_span: Option<&Timing>) -> Result<()> {
        let max_span = max_span.map(|timing| self.world.span(timing)).transpose()?;
        let (reads, until) = (self.shared_accesses(), self.agenda.after(self.head));
        self.timeline.as_mut().map_or(Ok(()), |timeline| {
            timeline.checkpoint(self.log.len() as u32);
            timeline.open(until, &reads, max_span)
        })
    }
}
