//! Tasks that are still to do, as a stack whose top comes next.

use smallvec::SmallVec;

use crate::error::Result;
use crate::eval::World;
use crate::model::{Form, Task};
use crate::solution::Work;
use crate::state::{Fingerprint, Value};

#[derive(Clone, Default)]
pub(crate) struct Agenda<'d> {
    /// Each with the place at which its arguments start.
    tasks: SmallVec<(Work<'d>, usize), 2>,
    args: SmallVec<Value, 4>,
}

impl<'d> Agenda<'d> {
    /// The tasks come in the order in which they are to be done.
    pub(crate) fn of<'a>(tasks: impl DoubleEndedIterator<Item = (Work<'d>, &'a [Value])>) -> Self {
        let mut agenda = Self::default();
        tasks.rev().for_each(|(work, args)| agenda.push(work, args));
        agenda
    }

    #[inline]
    pub(super) fn become_copy_of(&mut self, other: &Self) {
        self.tasks.clear();
        self.args.clear();
        other.tasks.iter().for_each(|task| self.tasks.push(*task));
        other.args.iter().for_each(|arg| self.args.push(*arg));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub(super) fn push(&mut self, work: Work<'d>, args: &[Value]) {
        self.tasks.push((work, self.args.len()));
        self.args.extend(args);
    }

    /// Puts tasks before the others, with their arguments worked out in the present frame.
    #[inline]
    pub(super) fn push_tasks(&mut self, tasks: &'d [Task], world: &mut World) -> Result<()> {
        for task in tasks.iter().rev() {
            let (work, args) = match (task, task.form()) {
                (Task::Action(action, args), _) => (Work::Action(*action), args),
                (Task::Method(method, args), _) => (Work::Method(*method), args),
                (_, Some(form @ Form::ForEach(for_each))) => {
                    self.push(Work::Form(form), &[]);
                    self.args.extend(for_each.captures.iter().map(|slot| world.slots[*slot as usize]));
                    continue;
                }
                _ => continue,
            };
            self.tasks.push((work, self.args.len()));
            for arg in args {
                self.args.push(world.evaluate(arg)?);
            }
        }
        Ok(())
    }

    /// Puts another agenda before this one.
    pub(super) fn prepend(&mut self, other: &Self) {
        self.tasks.extend(other.tasks.iter().map(|(work, start)| (*work, self.args.len() + start)));
        self.args.extend(&other.args);
    }

    /// The task that comes after `skipped` others.
    #[inline]
    pub(super) fn get(&self, skipped: usize) -> Option<(Work<'d>, &[Value])> {
        let at = self.tasks.len().checked_sub(skipped + 1)?;
        let (work, start) = self.tasks[at];
        Some((work, &self.args[start..self.tasks.get(at + 1).map_or(self.args.len(), |next| next.1)]))
    }

    #[inline]
    pub(super) fn pop(&mut self) {
        self.tasks.pop().inspect(|(_, start)| self.args.truncate(*start));
    }

    /// The fingerprint of each task, in order.
    pub(crate) fn fingerprints(&self) -> impl Iterator<Item = Fingerprint> {
        (0..).map_while(|skipped| self.get(skipped)).map(|(work, args)| work.fingerprint().with_values(args))
    }
}
