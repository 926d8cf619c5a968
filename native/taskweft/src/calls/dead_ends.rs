//! Looks for dead ends on the way to the first `achieve` among a problem's tasks.

use crate::classical::Effort;
use crate::classical::{self, DeadEnds, GoalQuery};
use crate::error::{Error, Result};
use crate::eval::World;
use crate::model::Calls;
use crate::model::{Domain, Form, Problem, Task};

pub fn dead_ends<'d>(domain: &'d Domain, problem: &Problem, world: &mut World<'d>) -> Result<DeadEnds> {
    world.state.meter.leave_slice()?;
    let tasks = problem.tasks(domain).unwrap_or_default();
    let Some(Form::Achieve(goal)) =
        tasks.iter().filter_map(Task::form).find(|form| matches!(form, Form::Achieve(_)))
    else {
        return Err(Error::argument(
            "dead_ends needs a goal: give `goal:`, or an \"achieve\" among the document's tasks",
        ));
    };
    if domain.actions.iter().all(|action| action.ranges.is_none()) {
        return Err(Error::argument(
            "dead_ends can use no action: each parameter of an action needs its \"ranges\"",
        ));
    }
    let mut args = Vec::new();
    world.binding_args(&goal.bindings, &mut args)?;
    classical::dead_ends(
        &mut GoalQuery {
            domain,
            world,
            goal,
            args: &args,
            barred: &Calls::default(),
            ceiling: f64::INFINITY,
            effort: &mut { Effort::UNLIMITED },
        },
        problem.traits.random,
    )
}
