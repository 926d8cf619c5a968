//! Adds an action to the plan.

use super::{Search, Taken, Work};
use crate::error::Result;
use crate::eval::Access;
use crate::model::Action;
use crate::schedule::Timeline;
use crate::state::Cell;

impl Search<'_> {
    #[inline(always)]
    pub(super) fn take_step(&mut self, index: u32) -> Result<bool> {
        let (action, node) = (&self.domain.actions[index as usize], self.head);
        self.tick(action.weight)?;
        self.watch();
        self.world.load(self.agenda.args(node));
        if self.course.is_some() || self.timeline.is_some() {
            let mark = self.mark();
            let taken = self.take_constrained_step(index, action);
            self.world.accesses = None;
            if !matches!(taken, Ok(true)) {
                self.rewind(mark);
                self.head = node;
                self.testify(None)?;
            }
            return taken;
        }
        if !self.world.apply(action)? {
            self.testify(None)?;
            return Ok(false);
        }
        self.record_step();
        Ok(true)
    }

    #[inline(always)]
    fn record_step(&mut self) {
        let (node, cost) = (self.head, self.cost() + self.world.measured.cost);
        self.advance(0, 0, self.agenda.node(node).next);
        self.steps.push(Taken { node, own_cost: self.world.measured.cost, cost });
        self.world.step += 1;
    }

    #[inline(never)]
    fn take_constrained_step(&mut self, index: u32, action: &Action) -> Result<bool> {
        self.collect_accesses();
        let measured = &mut self.world.measured;
        (measured.duration, measured.earliest, measured.deadline) = (None, None, None);
        measured.resources.clear();
        if !self.course_permits(index)? || !self.world.apply(action)? {
            return Ok(false);
        }
        let accesses = self.shared_accesses();
        if let Some(timeline) = &mut self.timeline {
            let (known, measured) = (timeline.violations.len(), &self.world.measured);
            let duration = measured.duration.unwrap_or(action.duration);
            self.memory.has_met_calendar |= duration.needs_calendar() && self.problem.clock.has_calendar();
            timeline.checkpoint(self.log.len() as u32);
            let began = self.course.as_ref().and_then(|course| course.starts.get(self.steps.len()).copied());
            let added = timeline.add_step(
                (self.steps.len() as u32, began),
                duration,
                measured,
                &accesses,
                &mut self.world.state,
            );
            added.map_err(|error| error.placed(action.place))?;
            if let Some(violation) = timeline
                .violations
                .get(known)
                .filter(|_| !self.course.as_ref().is_some_and(|course| course.overlooks_time))
            {
                self.memory.strain_time();
                let late = self.steps.get(violation.step as usize).map(|step| step.node);
                self.blame_time(late, known);
                return Ok(false);
            }
        }
        self.record_step();
        self.observe()?;
        self.offer_retries_after_news()?;
        Ok(true)
    }

    pub(super) fn pass_marker(&mut self, marker: Work) -> bool {
        if let Some(timeline) = &mut self.timeline {
            timeline.checkpoint(self.log.len() as u32);
            pass_in(timeline, marker);
        }
        self.advance(0, 0, self.agenda.node(self.head).next);
        true
    }

    /// Starts noting what is read and written, where other branches run beside this one.
    #[inline]
    pub(super) fn collect_accesses(&mut self) -> bool {
        let in_parallel = self.timeline.as_ref().is_some_and(|timeline| timeline.in_parallel());
        if in_parallel {
            self.world.accesses.get_or_insert_default();
        }
        in_parallel
    }

    /// Ends the noting. What no action writes cannot order two steps.
    pub(super) fn shared_accesses(&mut self) -> Vec<(Cell, Access)> {
        let mut accesses = self.world.accesses.take().unwrap_or_default();
        let variable =
            |cell: Cell| self.domain.names.variables.get(self.world.state.origin(cell).variable as usize);
        accesses.retain(|(cell, _)| {
            *cell != Cell::ROOT && variable(*cell).is_some_and(|variable| variable.written)
        });
        // A write stands for a read of the same cell.
        accesses.sort_unstable_by_key(|(cell, access)| (*cell, *access != Access::Write, *access as u8));
        accesses.dedup_by(|later, earlier| {
            later.0 == earlier.0 && (later.1 == earlier.1 || earlier.1 == Access::Write)
        });
        accesses
    }
}

pub(super) fn pass_in(timeline: &mut Timeline, marker: Work) {
    match marker {
        Work::Fork => timeline.fork(),
        Work::EndBranch => timeline.end_branch(),
        _ => timeline.join(),
    }
}
