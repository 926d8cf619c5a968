//! The least that each action and each method can add to the objective.
//!
//! The bounds assume that costs and durations are not negative, and that a variable which no action writes keeps
//! its values. News can break the second, so a repair does not trust the state.

use crate::error::Result;
use crate::eval::World;
use crate::model::{Action, Domain, Expr, Objective, Task, Timing};
use crate::state::{Cell, Value};

pub(super) struct Floors {
    pub(super) actions: Vec<f64>,
    pub(super) methods: Vec<f64>,
}

impl Floors {
    pub(super) fn new(
        domain: &Domain,
        objective: Objective,
        trusts_state: bool,
        world: &mut World,
    ) -> Result<Self> {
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
        self.domain.names.variable_of(cell, &self.world.state).written
    }
}
