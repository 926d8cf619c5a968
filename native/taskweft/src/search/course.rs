//! A course holds the search to steps that are already given, and keeps it from calls that are banned.

use super::detour::Detours;
use super::{END, Search, Work};
use crate::diagnostics::Place;
use crate::error::Result;
use crate::model::{Call, History};
use crate::state::FingerprintMap;

#[derive(Clone, Default)]
pub(super) enum Ending {
    /// The tasks are carried out, with any steps after the given ones.
    #[default]
    Open,
    /// The given steps carry out the tasks.
    Exact,
    /// The given steps are taken, and this call, if there is one, comes next.
    Partial(Option<Call>),
}

#[derive(Default)]
pub(super) struct Course {
    pub(super) forced: Vec<Call>,
    pub(super) ending: Ending,
    pub(super) history: History,
    /// The tasks that repairs have begun again (`END` for all of them), each with the calls that it had finished.
    pub(super) redone: Vec<(u32, FingerprintMap<()>)>,
    pub(super) avoids_repeats: bool,
    /// When the finished steps started, which no later step can change.
    pub(super) starts: Vec<i64>,
    pub(super) overlooks_time: bool,
    pub(super) takes_first: bool,
    pub(super) detours: Detours,
}

impl Course {
    pub(super) fn may_optimise(&self) -> bool {
        matches!(self.ending, Ending::Open) && !self.overlooks_time && !self.takes_first
    }
}

impl Search<'_> {
    pub(super) fn course(&mut self) -> &mut Course {
        self.course.get_or_insert_default()
    }

    /// Whether the search is over: with a plan, with a dead end, or not yet.
    #[inline]
    pub(super) fn has_arrived(&mut self) -> Result<Option<bool>> {
        let Some(course) = &self.course else { return Ok(Some(true)) };
        let is_through = self.steps.len() >= course.forced.len();
        let there = match (&course.ending, self.agenda.nodes.get(self.head as usize).map(|node| node.work)) {
            _ if !is_through => false,
            (Ending::Partial(Some(next)), Some(Work::Action(action))) => {
                action == next.action
                    && self.world.state.all_equal(self.agenda.args(self.head), &next.args)?
            }
            (Ending::Partial(next), _) => next.is_none(),
            (Ending::Open | Ending::Exact, head) => head.is_none(),
        };
        Ok((there || self.head == END).then_some(there))
    }

    pub(super) fn course_permits(&mut self, action: u32) -> Result<bool> {
        let Some(course) = &self.course else { return Ok(true) };
        let (args, state) = (self.agenda.args(self.head), &mut self.world.state);
        if let Some(given) = course.forced.get(self.steps.len()) {
            return Ok(given.action == action && state.all_equal(args, &given.args)?);
        }
        let mut is_banned = false;
        for banned in course.history.banned.iter().filter(|banned| banned.action == action) {
            is_banned |= state.all_equal(args, &banned.args)?;
        }
        if is_banned {
            self.world.raise_doubt(Place::NOWHERE, |_, _| "this call failed before".to_owned());
        }
        let is_repeat = self.avoided().any(|calls| calls.get(Call::print_of(action, args)).is_some());
        Ok(matches!(course.ending, Ending::Open) && !is_banned && !is_repeat)
    }

    /// The calls that should not be repeated here.
    pub(super) fn avoided(&self) -> impl Iterator<Item = &FingerprintMap<()>> {
        let redone =
            self.course.iter().filter(|course| course.avoids_repeats).flat_map(|course| &course.redone);
        redone.filter(|(task, _)| *task == END || self.is_open(*task)).map(|(_, calls)| calls)
    }

    /// What, of the number of steps so far, bears on the steps to come.
    pub(super) fn stage(&self) -> u32 {
        let given = self
            .course
            .as_ref()
            .filter(|_| !self.problem.traits.random)
            .map_or(usize::MAX, |course| course.forced.len());
        self.steps.len().min(given) as u32
    }

    /// Each time that a task meets itself in the making of given steps, it accounts for one of them or is needless.
    pub(super) fn may_deepen(&self) -> bool {
        self.course.as_ref().is_none_or(|course| {
            let has_got_through = matches!(course.ending, Ending::Open) && self.memory.has_been_free;
            has_got_through || self.memory.allowance as usize <= course.forced.len()
        })
    }

    /// Applies what was seen after the steps so far.
    #[inline]
    pub(super) fn observe(&mut self) -> Result<()> {
        let Some(course) = &self.course else { return Ok(()) };
        self.memory.has_been_free |= self.steps.len() >= course.forced.len();
        for seen in
            course.history.observations.iter().filter(|seen| seen.after_steps as usize == self.steps.len())
        {
            self.world.state.patch(&seen.patch)?;
            self.timeline.iter_mut().for_each(|timeline| timeline.pass_time_to(seen.elapsed.0));
        }
        Ok(())
    }

    /// No step from `step` on starts before this.
    pub(crate) fn not_before(&self, step: usize) -> i64 {
        let observations = self.course.iter().flat_map(|course| &course.history.observations);
        observations
            .filter(|seen| seen.after_steps as usize == step)
            .map(|seen| seen.elapsed.0)
            .max()
            .unwrap_or(0)
    }
}
