//! Branch and bound: after each plan the search goes on, and gives up any branch that cannot beat it.

use super::{Search, Status, Trace, Work};
use crate::document::Call;
use crate::error::{Cause, Result};
use crate::eval::World;
use crate::model::{Action, Cell, Domain, Expr, Objective, Task, Timing, Value};

pub(super) struct Optimum {
    objective: Objective,
    best: Option<(f64, Trace, Vec<Call>)>,
    /// The least that each action and each method can add.
    floors: Floors,
    /// Set once the search is over: whether it ran to its end.
    proved: Option<bool>,
    is_replayed: bool,
}

/// The share of the time limit that is kept for rebuilding the best plan and writing the answer.
const RESERVE: f64 = 0.04;

impl Search<'_> {
    /// None unless the search minimises something.
    pub fn is_optimal(&self) -> Option<bool> {
        self.optimum.as_ref()?.proved
    }

    pub(super) fn optimise(&mut self, objective: Objective, until: u64) -> Result<Status> {
        if self.optimum.is_none() {
            let floors = Floors::new(self.domain, objective, self.course.is_none(), &mut self.world)?;
            self.optimum =
                Some(Box::new(Optimum { objective, best: None, floors, proved: None, is_replayed: false }));
        }
        let limit = self.world.state.meter.limits().time;
        while let Some(optimum) = self.optimum.as_ref().filter(|optimum| optimum.proved.is_none()) {
            let has_plan = optimum.best.is_some();
            self.world.state.meter.set_time(if has_plan { limit.mul_f64(1.0 - RESERVE) } else { limit });
            let found = self.find_next(until);
            self.world.state.meter.set_time(limit);
            let proved = match found {
                Ok(Status::Found) => self.keep_plan().map(|()| None)?,
                Ok(Status::Exhausted) if has_plan => Some(true),
                Err(error)
                    if has_plan && matches!(error.cause(), Cause::TimeBudget | Cause::MemoryBudget) =>
                {
                    Some(false)
                }
                other => return other,
            };
            self.optimum.iter_mut().for_each(|optimum| optimum.proved = proved);
        }
        let Some(mut optimum) = self.optimum.take() else { return Ok(Status::Exhausted) };
        let mut replayed = Ok(());
        if let Some((_, trace, steps)) = optimum.best.as_ref().filter(|_| !optimum.is_replayed) {
            let memory = std::mem::replace(&mut self.memory, super::memory::Memory::new(true));
            if memory.bytes() > 1 << 24 {
                crate::limits::discard(memory);
            }
            self.world.state.meter.held = 0;
            replayed = self.replay(trace, steps.clone());
            optimum.is_replayed = replayed.is_ok();
        }
        self.optimum = Some(optimum);
        replayed.map(|()| Status::Found)
    }

    fn keep_plan(&mut self) -> Result<()> {
        if self.may_improve()? {
            self.tick(self.log.len() as u32)?;
            let plan = (self.spent(), self.trace(), self.calls(0));
            self.optimum.iter_mut().for_each(|optimum| optimum.best = Some(plan.clone()));
            self.strain();
        }
        self.retreating = true;
        Ok(())
    }

    fn spent(&self) -> f64 {
        match (&self.timeline, self.problem.minimize) {
            (Some(timeline), Some(Objective::Makespan)) => timeline.makespan() as f64,
            _ => self.cost(),
        }
    }

    fn strain(&mut self) {
        if self.problem.minimize == Some(Objective::Cost) {
            self.memory.strain_cost()
        } else {
            self.memory.strain_time()
        }
    }

    /// What the head may cost at most, if the plan is to beat the best so far.
    pub(super) fn cost_ceiling(&mut self) -> Result<f64> {
        let Some(Optimum { objective: Objective::Cost, best: Some((best, ..)), .. }) =
            self.optimum.as_deref()
        else {
            return Ok(f64::INFINITY);
        };
        let best = *best;
        self.memory.strain_cost();
        Ok(best - self.cost() - self.floor()?)
    }

    /// The least that the remaining tasks can add.
    fn floor(&mut self) -> Result<f64> {
        let Some(Optimum { objective, floors, .. }) = self.optimum.as_deref() else { return Ok(0.0) };
        self.agenda.list_floor(self.head, &mut self.world, |work, rest| match work {
            Work::Action(action) => floors.actions[action as usize] + rest,
            Work::Method(method) => floors.methods[method as usize] + rest,
            // The next branch starts where this one did.
            Work::EndBranch if *objective == Objective::Makespan => 0.0,
            // News may drop the round.
            Work::Round(..) => 0.0,
            _ => rest,
        })
    }

    #[inline(never)]
    pub(super) fn may_improve(&mut self) -> Result<bool> {
        let Some(&Optimum { objective, best: Some((best, ..)), .. }) = self.optimum.as_deref() else {
            return Ok(true);
        };
        let rest = self.floor()?;
        // Sums of floats that differ only by their order of addition are equal plans, and the first stays.
        let (bound, margin) = match (&self.timeline, objective) {
            (Some(timeline), Objective::Makespan) => (self.spent().max(timeline.time() as f64 + rest), 0.0),
            _ => (self.spent() + rest, best * 1e-12),
        };
        let may_improve = bound < best - margin;
        if !may_improve {
            self.strain();
        }
        Ok(may_improve)
    }
}

struct Floors {
    actions: Vec<f64>,
    methods: Vec<f64>,
}

impl Floors {
    fn new(domain: &Domain, objective: Objective, trusts_state: bool, world: &mut World) -> Result<Self> {
        let mut actions = Vec::new();
        for action in &domain.actions {
            actions.push(Least { domain, world, trusts_state }.action(action, objective)?);
        }
        let mut floors = Self { actions, methods: vec![f64::INFINITY; domain.methods.len()] };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (index, method) in domain.methods.iter().enumerate().rev() {
                for alternative in &method.alternatives {
                    world.state.spend(alternative.weight as usize)?;
                    let floor: f64 =
                        alternative.subtasks.iter().map(|task| floors.task(task, objective)).sum();
                    has_changed |= floor < floors.methods[index];
                    floors.methods[index] = floors.methods[index].min(floor);
                }
            }
        }
        Ok(floors)
    }

    fn task(&self, task: &Task, objective: Objective) -> f64 {
        match task {
            Task::Action(action, _) => self.actions[*action as usize],
            Task::Method(method, _) => self.methods[*method as usize],
            Task::Form(_) => 0.0,
            Task::Parallel(branches) => {
                let floors = branches.iter().map(|branch| self.task(branch, objective));
                if objective == Objective::Cost { floors.sum() } else { floors.fold(0.0, f64::max) }
            }
        }
    }
}

/// Lower bounds of expressions, from their literals and from the variables that no action changes.
struct Least<'a, 'd> {
    domain: &'a Domain,
    world: &'a mut World<'d>,
    trusts_state: bool,
}

impl Least<'_, '_> {
    fn action(&mut self, action: &Action, objective: Objective) -> Result<f64> {
        let measures = action.measures();
        Ok(
            match (
                objective,
                measures.and_then(|m| m.cost.as_ref()),
                measures.and_then(|m| m.duration.as_ref()),
            ) {
                (Objective::Cost, Some((cost, _)), _) => self.of(cost)?.max(0.0),
                (Objective::Cost, None, _) => 1.0,
                (Objective::Makespan, _, Some(Timing::Computed(seconds, _))) => {
                    (1000.0 * self.of(seconds)?).floor().max(0.0)
                }
                (Objective::Makespan, ..) => action.duration.shortest() as f64,
            },
        )
    }

    fn of(&mut self, expr: &Expr) -> Result<f64> {
        let number = |value: Value| value.number().unwrap_or(f64::NEG_INFINITY);
        Ok(match expr {
            Expr::Literal(value) => number(*value),
            Expr::Call { node, inputs, .. }
                if matches!(node.name, "math/add" | "math/mul" | "math/max" | "math/min") =>
            {
                let (a, b) = (self.of(&inputs[0])?, self.of(&inputs[1])?);
                match node.name {
                    "math/add" => a + b,
                    "math/max" => a.max(b),
                    "math/min" => a.min(b),
                    _ if a >= 0.0 && b >= 0.0 => a * b,
                    _ => f64::NEG_INFINITY,
                }
            }
            Expr::Read(pointer) if self.trusts_state && !self.is_written(pointer.start) => {
                let (mut least, mut pending) = (
                    if pointer.default == Value::NULL { f64::MAX } else { number(pointer.default) },
                    vec![pointer.start],
                );
                while let Some(cell) = pending.pop() {
                    self.world.state.spend(2)?;
                    match self.world.state.raw(cell) {
                        Value::BRANCH => pending.extend(self.world.state.children(cell)),
                        value => least = least.min(number(value)),
                    }
                }
                least.min(1e300)
            }
            _ => f64::NEG_INFINITY,
        })
    }

    fn is_written(&self, cell: Cell) -> bool {
        self.domain.names.variables[self.world.state.origin(cell).variable as usize].written
    }
}
