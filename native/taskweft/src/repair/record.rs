//! A history and a remainder as JSON. It holds names and no choice numbers, so it opens under an edited domain.
//!
//! A task that the domain no longer has, or whose alternative now has other subtasks, cannot keep its way. Nor can the
//! task above a part that is gone.

use std::fmt::Write;

use hashbrown::HashMap;

use super::remainder::Open;
use crate::eval::stable_hash;
use crate::ids::MethodId;
use crate::model::{self, Expr, Form};
use crate::solution::{Solution, Work};

/// The tasks of an alternative, or of the problem, among which a goal or a loop is known by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Problem,
    Alternative(MethodId, u32),
}

#[derive(Default)]
pub(super) struct Sources<'d>(HashMap<Source, Listing<'d>>);

pub(super) struct Listing<'d> {
    pub(super) forms: Vec<&'d Form>,
    pub(super) numbers: HashMap<usize, usize>,
    /// A hash of the names of the tasks, and of their literal arguments.
    pub(super) shape: u64,
}

/// The same for a loop and for one of its rounds.
pub(super) fn address(work: Work) -> Option<usize> {
    match (work, work.form()) {
        (Work::Round(for_each), _) | (_, Some(Form::ForEach(for_each))) => {
            Some(std::ptr::from_ref(for_each).addr())
        }
        (_, form) => form.map(|form| std::ptr::from_ref(form).addr()),
    }
}

impl<'d> Sources<'d> {
    pub(super) fn get(&mut self, source: Source, solution: &Solution<'d>) -> &Listing<'d> {
        self.0.entry(source).or_insert_with(|| {
            let (domain, state, mut forms, mut shape) =
                (solution.domain, &solution.world.state, Vec::new(), String::new());
            let (tasks, added) = match source {
                Source::Problem => (solution.problem.tasks(domain).unwrap_or_default(), solution.added),
                Source::Alternative(method, alternative) => {
                    (&domain.methods[method].alternatives[alternative as usize].subtasks[..], &[][..])
                }
            };
            let mut note = |task: &'d model::Task| {
                state.meter.charge(16);
                forms.extend(task.form());
                let (name, args) = match task {
                    model::Task::Action(action, args) => {
                        (state.text(domain.actions[*action].name), &args[..])
                    }
                    model::Task::Method(method, args) => {
                        (state.text(domain.methods[*method].name), &args[..])
                    }
                    model::Task::Form(form) => (Work::Form(form).kind().name(), &[][..]),
                    model::Task::Parallel(_) => ("parallel", &[][..]),
                };

                shape.extend([name, "("]);
                for (at, arg) in args.iter().enumerate() {
                    shape.extend((at > 0).then_some(','));
                    if let Expr::Literal(value) = arg {
                        _ = write!(shape, "{}", state.show(*value));
                    }
                }
                shape.push(')');
            };
            tasks.iter().chain(added).for_each(|task| task.visit(&mut note));
            let numbers = forms.iter().filter_map(|form| address(Work::Form(form))).zip(0..).collect();
            Listing { forms, numbers, shape: stable_hash(&shape) }
        })
    }
}

/// Where the parts of a task are written: in its alternative, or else where the task is.
pub(super) fn source_of(open: &Open, outer: Source) -> Source {
    match open.work() {
        Some(Work::Method(method)) if open.may_keep => Source::Alternative(method, open.alternative),
        _ => outer,
    }
}
