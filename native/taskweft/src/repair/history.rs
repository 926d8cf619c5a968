//! What has happened: the steps that have begun, what was seen between them, and the calls that have failed.
//!
//! A step is kept with what it wrote, so history does not change when its domain does.

use super::effects::Effects;
use crate::error::{Result, unless_faulty};
use crate::eval::World;
use crate::ids::{ActionId, Id, PastId, Table};
use crate::model::{Call, Domain, Phase};
use crate::schedule::{Due, Timeline};
use crate::solution::{Past, Solution, Work};
use crate::state::{Cell, Patch, State, Symbol, Value};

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

    pub(crate) fn call(&self, domain: &Domain) -> Option<Call> {
        Some(Call { action: self.action(domain)?, args: self.args[..].into() })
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
pub(crate) struct History {
    /// Those that have finished, and then those that are running.
    pub(crate) steps: Table<PastId, PastStep>,
    pub(crate) finished: usize,
    /// What was seen, each with the number of steps that had finished by then.
    pub(super) news: Vec<(usize, Patch)>,
    pub(crate) banned: Vec<Named>,
    pub(super) now: i64,
    /// It is a runner's. Its steps and its news are on the state already.
    pub(super) is_live: bool,
    /// For each running step of a runner: the writes that make it end as planned in place of being aborted, and those
    /// that do the opposite.
    pub(super) expected: Vec<(Patch, Patch)>,
}

impl History {
    /// Brings a solution with no tasks from its initial state to the present. A running step counts as done on the
    /// state, after all news, and is one of the first steps of the plan.
    pub(super) fn enact(&mut self, solution: &mut Solution) -> Result<()> {
        let mut news = self.news.iter().peekable();
        solution.world.observed_at.clear();
        for number in (0..=self.steps.len()).filter(|_| !self.is_live) {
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
            (solution.world.measured.cost, solution.world.measured.mark) =
                (step.effects.cost, solution.world.state.mark());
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

    /// Applies some phases of a running step. A fault is for the step to meet when it really ends.
    pub(super) fn suppose(
        &self,
        step: PastId,
        phases: &[Phase],
        world: &mut World,
        domain: &Domain,
    ) -> Result<(Patch, Patch)> {
        let (mark, PastStep { call, effects, .. }) = (world.state.mark(), &self.steps[step]);
        if let Some(action) = call.action(domain) {
            world.step = step.index() as u32;
            world.load(&[&call.args[..], &effects.bound].concat());
            unless_faulty(world.apply_phases(&domain.actions[action], phases))?;
        }
        Ok(world.state.writes_since(mark))
    }

    /// Makes the state that of a runner whose running steps have ended as planned, which then counts among their effects.
    pub(super) fn expect(&mut self, world: &mut World, domain: &Domain) -> Result<()> {
        for step in self.running() {
            let mark = world.state.mark();
            if domain.traits.durative {
                unless_faulty(world.state.patch(&self.steps[step].effects.reversal))?;
            }
            self.suppose(step, &[Phase::OnAbort], world, domain)?;
            let (on_abort, instead) = world.state.writes_since(mark);
            world.state.undo(mark);
            let (writes, reversal) = self.suppose(step, Phase::AT_END, world, domain)?;
            self.steps[step].effects.extend(&writes, &reversal);
            self.expected.push(([instead, writes].concat(), [reversal, on_abort].concat()));
        }
        Ok(())
    }

    pub(super) fn running(&self) -> impl Iterator<Item = PastId> + use<> {
        self.steps.ids().skip(self.finished)
    }

    pub(super) fn expected_of(&self, step: PastId) -> [&[(Cell, Value)]; 2] {
        let expected = step.index().checked_sub(self.finished).and_then(|running| self.expected.get(running));
        expected.map_or([&[], &[]], |(writes, reversal)| [writes, reversal])
    }

    /// Has some steps aborted, where `expect` had them end.
    pub(super) fn unexpect(
        &self,
        steps: impl DoubleEndedIterator<Item = PastId>,
        state: &mut State,
    ) -> Result<()> {
        steps.rev().try_for_each(|step| unless_faulty(state.patch(self.expected_of(step)[1])).map(drop))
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

            let late_cost = Due::of(&world.measured, solution.problem.clock)?.cost(step.times.1);
            (effects.cost, effects.demands) =
                (world.measured.cost + late_cost, world.measured.resources.clone());
            effects.accesses.extend(solution.take_accesses());
            step.number = None;
            (effects.writes, effects.reversal) = solution.world.state.writes_since(mark);
        }
        None => {
            solution.world.state.patch(&effects.writes)?;
            effects.reversal = solution.world.state.writes_since(mark).1;
        }
    }
    Ok(())
}
