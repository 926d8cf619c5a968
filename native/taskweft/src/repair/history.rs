//! What has happened: the steps that have begun, what was seen between them, and the calls that have failed.
//!
//! A step is kept with what it wrote, so history does not change when its domain does.

use crate::error::Result;
use crate::eval::{Access, Demand};
use crate::ids::{ActionId, Id, PastId, Table};
use crate::model::{Call, Domain};
use crate::schedule::{Due, Timeline};
use crate::solution::{Past, Solution, Work};
use crate::state::{Cell, Patch, Symbol, Value};

/// A call by its names, which an edited domain may not have.
#[derive(Clone)]
pub struct Named {
    pub(crate) name: Symbol,
    pub(crate) args: Vec<Value>,
}

impl Named {
    pub(crate) fn of(call: &Call, domain: &Domain) -> Self {
        Self { name: domain.action_name(call), args: call.args.to_vec() }
    }

    pub(super) fn action(&self, domain: &Domain) -> Option<ActionId> {
        let (callee, arity) = domain.names.callees.get(&self.name)?;
        callee.action().filter(|_| *arity as usize == self.args.len())
    }
}

#[derive(Clone)]
pub(crate) struct PastStep {
    pub(crate) call: Named,
    pub(super) times: (i64, i64),
    /// Its task was given up, so it counts for none.
    pub(super) is_abandoned: bool,
    /// Until its effects have been worked out: its number in the plan that it ran in, which `math/random` depends on.
    pub(super) number: Option<u32>,
    pub(super) effects: Effects,
}

#[derive(Clone, Default)]
pub(super) struct Effects {
    pub(super) cost: f64,
    pub(super) writes: Patch,
    /// Takes the writes back.
    pub(super) reversal: Patch,
    pub(super) accesses: Vec<(Cell, Access)>,
    pub(super) demands: Vec<Demand>,
}

#[derive(Clone, Default)]
pub(crate) struct History {
    /// Those that have finished, and then those that are running.
    pub(crate) steps: Table<PastId, PastStep>,
    pub(crate) finished: usize,
    /// What was seen, each with the number of steps that had finished by then.
    pub(super) news: Vec<(usize, Patch)>,
    pub(crate) banned: Vec<Named>,
    pub(super) now: i64,
}

impl History {
    /// Brings a solution with no tasks from its initial state to the present. A running step counts as done on the
    /// state, after all news, and is one of the first steps of the plan.
    pub(super) fn enact(&mut self, solution: &mut Solution) -> Result<()> {
        let mut news = self.news.iter().peekable();
        solution.world.observed_at.clear();
        for number in 0..=self.steps.len() {
            while let Some((after, patch)) = news.next_if(|(after, _)| *after <= number) {
                solution.world.state.patch(patch)?;
                solution.world.observed_at.push(*after as u32);
            }
            self.steps.items_mut().get_mut(number).map_or(Ok(()), |step| enact(step, solution))?;
        }
        let (finished, running) = self.steps.split_at(self.finished);
        let end = finished.iter().map(|step| step.times.1).max().unwrap_or(0);
        let times = running.iter().map(|step| step.times).collect();
        solution.past = Past {
            is_repair: true,
            has_failures: !self.banned.is_empty(),
            finished: self.finished,
            end,
            now: self.now,
            running: times,
            ..Past::default()
        };
        solution.world.step = self.finished as u32;
        for (step, action) in
            running.iter().filter_map(|step| Some((step, step.call.action(solution.domain)?)))
        {
            let node = solution.tasks.push(Work::Action(action), step.call.args.iter().copied(), None);
            solution.world.measured.cost = step.effects.cost;
            solution.add_step(node, action);
        }
        if solution.timeline.is_some() {
            let mut timeline = Timeline::new(solution.problem.clock);
            (timeline.now, timeline.capacities) =
                (self.now, solution.world.capacities(&solution.domain.capacities)?);
            for (id, PastStep { times, effects, .. }) in self.steps.entries() {
                timeline.add_past(
                    solution.running_step(id),
                    *times,
                    &effects.demands,
                    &effects.accesses,
                    &solution.world.state,
                )?;
            }
            solution.timeline = Some(Box::new(timeline));
        }
        Ok(())
    }

    pub(super) fn is_running(&self, step: PastId) -> bool {
        step.index() >= self.finished
    }
}

fn enact(step: &mut PastStep, solution: &mut Solution) -> Result<()> {
    let (mark, effects) = (solution.world.state.mark(), &mut step.effects);
    match step.number.zip(step.call.action(solution.domain)) {
        Some((number, action)) => {
            let (action, world) = (&solution.domain.actions[action], &mut solution.world);
            world.state.spend(8 + action.weight as usize)?;
            (world.step, world.measured.cost, world.accesses) =
                (number, 1.0, solution.timeline.as_ref().map(|_| Vec::new()));
            world.measured.clear_times();
            world.load(&step.call.args);
            world.force(action)?;
            effects.writes =
                world.state.changes_since(mark).iter().map(|change| (change.cell, change.new)).collect();
            let late_cost = Due::of(&world.measured, solution.problem.clock)?.cost(step.times.1);
            (effects.cost, effects.demands) =
                (world.measured.cost + late_cost, world.measured.resources.clone());
            effects.accesses.extend(solution.take_accesses());
            step.number = None;
        }
        None => solution.world.state.patch(&effects.writes)?,
    }
    effects.reversal = solution
        .world
        .state
        .changes_since(mark)
        .iter()
        .rev()
        .map(|change| (change.cell, change.old))
        .collect();
    Ok(())
}
