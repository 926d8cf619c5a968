//! Makes a plan cheaper, in Nakhost and Müller's two ways: by leaving out steps, and by finding the cheapest way
//! through ever more of the states around it.

use super::tree::{Node, Tree};
use super::{Path, Progress, Searcher};
use crate::classical::queue::Queue;
use crate::classical::space::{Context, Model, ROOT, Registry};
use crate::error::Result;

enum Phase {
    /// Tries to leave out the step at this place, and those that then cannot run. It has the state before that step.
    Eliminate(usize, Vec<u64>),
    Widen,
    Cross,
}

pub(crate) struct Polish {
    plan: Vec<u32>,
    cost: f64,
    has_shortened: bool,
    phase: Phase,
    states: Registry,
    /// The next state to widen from, and how many states there may be.
    widened: u32,
    room: usize,
    tree: Tree,
    queue: Queue<u64, u32>,
    moves: Vec<u32>,
    next: Vec<u64>,
}

impl Polish {
    pub(crate) fn new(model: &Model, path: &Path) -> Self {
        let (tree, queue, moves, next) = Default::default();
        let (phase, states) =
            (Phase::Eliminate(0, model.task.initial.clone()), Registry::new(&model.task.initial));
        Self {
            plan: path.moves.clone(),
            cost: path.cost,
            has_shortened: false,
            phase,
            states,
            widened: ROOT,
            room: 0,
            tree,
            queue,
            moves,
            next,
        }
    }

    /// Runs those of the steps that can run, until the goal holds. Gives them with their cost, if it comes to.
    fn run(
        &mut self,
        steps: std::ops::RangeFrom<usize>,
        mut state: Vec<u64>,
        model: &Model,
    ) -> Option<(Vec<u32>, f64)> {
        let (mut taken, mut total) = (Vec::new(), 0.0);
        model.charge(2 * (self.plan.len() - steps.start));
        for &step in &self.plan[steps] {
            if model.task.can_apply(step, &state) {
                total += model.task.apply(step, &state, &mut self.next)?;
                std::mem::swap(&mut state, &mut self.next);
                taken.push(step);
            }
        }
        model.task.is_goal(&state).then_some((taken, total))
    }

    fn eliminate(&mut self, place: usize, state: Vec<u64>, model: &Model) {
        let without = self.run(place + 1.., state.clone(), model);
        let with = without.as_ref().and_then(|_| self.run(place.., state.clone(), model));
        match without.zip(with).filter(|((_, less), (_, more))| less <= more) {
            Some(((rest, less), (_, more))) => {
                self.plan.splice(place.., rest);
                (self.cost, self.has_shortened, self.phase) =
                    (self.cost - more + less, true, Phase::Eliminate(place, state));
            }
            None => {
                model.task.apply(self.plan[place], &state, &mut self.next);
                self.phase = Phase::Eliminate(place + 1, self.next.clone());
            }
        }
    }

    fn begin_widening(&mut self, context: &Context) -> Result<()> {
        let mut state = context.model.task.initial.clone();
        for step in &self.plan {
            context.model.task.apply(*step, &state, &mut self.next);
            self.states.add(&self.next, context.meter())?;
            std::mem::swap(&mut state, &mut self.next);
        }
        (self.room, self.phase) = (0, Phase::Widen);
        Ok(())
    }

    /// One step of Dijkstra's search among the states so far. Gives a state in which the goal holds.
    fn cross(&mut self, cost: f64, parent: u32, model: &Model) -> Option<u32> {
        if cost > self.tree.cost(parent) {
            return None;
        } else if model.task.is_goal(self.states.get(parent)) {
            return Some(parent);
        }
        model.generator.applicable(&model.task, self.states.get(parent), &mut self.moves);
        for &step in &self.moves {
            model.charge(6);
            let price = model.task.apply(step, self.states.get(parent), &mut self.next);
            if let Some((state, cost)) = self.states.find(&self.next).zip(price.map(|price| cost + price))
                && cost < self.tree.cost(state)
            {
                self.tree.set(state, Node { parent, step, cost });
                self.queue.at(cost.to_bits()).push_back(state);
            }
        }
        None
    }
}

impl Searcher for Polish {
    fn step(&mut self, context: &mut Context) -> Result<Progress> {
        let (model, task) = (context.model, &context.model.task);
        let call = |step| task.call(step);
        match &mut self.phase {
            Phase::Eliminate(place, state) if *place < self.plan.len() => {
                let (place, state) = (*place, std::mem::take(state));
                self.eliminate(place, state, model);
            }
            Phase::Eliminate(..) if std::mem::take(&mut self.has_shortened) => {
                let calls = self.plan.iter().copied().map(call).collect();
                return Ok(Progress::Found(Path { moves: self.plan.clone(), calls, cost: self.cost }));
            }
            Phase::Eliminate(..) => self.begin_widening(context)?,
            // The plan's own states are always widened from.
            Phase::Widen
                if (self.widened as usize) < self.states.len()
                    && (self.states.len() < self.room || self.widened as usize <= self.plan.len()) =>
            {
                model.generator.applicable(task, self.states.get(self.widened), &mut self.moves);
                for &step in &self.moves {
                    model.charge(12);
                    if task.apply(step, self.states.get(self.widened), &mut self.next).is_some() {
                        self.states.add(&self.next, context.meter())?;
                    }
                }
                self.widened += 1;
            }
            Phase::Widen => {
                (self.tree, self.queue, self.phase) = (Tree::default(), Queue::default(), Phase::Cross);
                self.queue.at(0).push_back(ROOT);
            }
            Phase::Cross => {
                let Some((cost, state)) = self.queue.pop() else { return Ok(Progress::Exhausted) };
                let Some(goal) = self.cross(f64::from_bits(cost), state, model) else {
                    return Ok(Progress::Going);
                };
                if self.tree.cost(goal) + crate::model::rounding(self.cost) < self.cost {
                    self.cost = self.tree.cost(goal);
                    return Ok(Progress::Found(self.tree.path_to(goal, call)));
                } else if self.widened as usize == self.states.len() {
                    return Ok(Progress::Exhausted);
                }
                (self.room, self.phase) = (4 * self.states.len(), Phase::Widen);
            }
        }
        Ok(Progress::Going)
    }
}
