//! Best-first width search: novel states first, and of those the ones with the fewest goals left.
//!
//! A state's kind is how many goals it has left, and how many atoms of a relaxed plan it has reached on the way. That
//! plan is made again only when a goal is gained, so a state takes far less time than under an estimate. States that
//! are not novel are dropped, so the end of this search proves nothing.

use super::novelty::Novelty;
use super::tree::{Node, Tree};
use super::{Progress, Searcher};
use crate::classical::logic::Formula;
use crate::classical::queue::Queue;
use crate::classical::relaxed::RelaxedPlans;
use crate::classical::space::{Context, Model, ROOT, Registry};
use crate::classical::task::{bits, set};
use crate::error::Result;

#[derive(Clone, Copy)]
struct Standing {
    goals_left: u32,
    depth: u32,
    /// The number of its relaxed plan; none if it is to have one of its own.
    plan: Option<u32>,
    /// The places in that plan of the atoms that have been reached, modulo the size of this set.
    reached: [u64; 4],
}

impl Standing {
    fn kind(&self) -> u64 {
        u64::from(self.goals_left) << 32
            | u64::from(self.reached.iter().map(|word| word.count_ones()).sum::<u32>())
    }
}

pub(crate) struct Width {
    states: Registry,
    tree: Tree,
    standings: Vec<Standing>,
    goals: Vec<Formula>,
    estimator: RelaxedPlans,
    /// The atoms that each relaxed plan sets, sorted.
    plans: Vec<Box<[u32]>>,
    novelty: Novelty,
    queue: Queue<(u32, u32, u32), u32>,
    moves: Vec<u32>,
    next: Vec<u64>,
}

impl Width {
    pub(crate) fn new(Model { task, graph, .. }: &Model) -> Self {
        let (tree, mut goals, plans, novelty, mut queue, moves, next): (_, Vec<_>, _, _, _, _, _) =
            Default::default();
        task.goal.iter().for_each(|part| task.logic.conjuncts(*part, &mut goals));
        let goals_left = goals.iter().filter(|goal| !task.logic.holds(**goal, &task.initial)).count() as u32;
        let standings = vec![Standing { goals_left, depth: 0, plan: None, reached: [0; 4] }];
        let (states, estimator) = (Registry::new(&task.initial), RelaxedPlans::new(graph, task, |_| 1));
        Queue::at(&mut queue, (0, 0, 0)).push_back(ROOT);
        Self { states, tree, standings, goals, estimator, plans, novelty, queue, moves, next }
    }

    /// The number of a state's relaxed plan; none at a dead end.
    fn plan_of(&mut self, state: u32, Model { task, graph, .. }: &Model) -> Option<u32> {
        self.standings[state as usize].plan.or_else(|| {
            self.estimator.estimate(graph, task, self.states.get(state))?;
            let mut atoms = Vec::from_iter(self.estimator.atoms_set(task));
            atoms.sort_unstable();
            atoms.dedup();
            self.plans.push(atoms.into());
            Some(self.plans.len() as u32 - 1)
        })
    }
}

impl Searcher for Width {
    fn step(&mut self, context: &mut Context) -> Result<Progress> {
        let (model, task) = (context.model, &context.model.task);
        let Some((_, parent)) = self.queue.pop() else { return Ok(Progress::Exhausted) };
        let own = self.standings[parent as usize];
        if own.goals_left == 0 {
            return Ok(Progress::Found(self.tree.path_to(parent, |step| task.call(step))));
        }
        let Some(plan) = self.plan_of(parent, model) else { return Ok(Progress::Going) };
        model.generator.applicable(task, self.states.get(parent), &mut self.moves);
        for &step in &self.moves {
            let before = self.states.get(parent);
            model.charge(8 + self.goals.len() / 4 + before.len() / 2);
            let Some(cost) = model.apply(step, before, &mut self.next) else { continue };
            if self.states.find(&self.next).is_some() {
                continue;
            }
            let goals_left =
                self.goals.iter().filter(|goal| !task.logic.holds(**goal, &self.next)).count() as u32;
            let mut standing =
                Standing { goals_left, depth: own.depth + 1, plan: Some(plan), reached: own.reached };
            if goals_left < own.goals_left {
                (standing.plan, standing.reached) = (None, [0; 4]);
            } else {
                let gained =
                    bits(self.next.iter().zip(before).take(task.bit_words).map(|(word, old)| word & !old));
                let places = gained.filter_map(|atom| self.plans[plan as usize].binary_search(&atom).ok());
                places.for_each(|place| set(&mut standing.reached, place as u32 % 256));
            }
            let like = (standing.kind() == own.kind() && parent != ROOT).then_some(before);
            let novelty = if goals_left == 0 {
                0
            } else {
                self.novelty.measure(standing.kind(), &self.next, like, model)
            };
            if novelty < 3 {
                let state = self.states.add(&self.next, &context.query.world.state.meter)?;
                self.tree.set(state, Node { parent, step, cost: self.tree.cost(parent) + cost });
                self.standings.push(standing);
                self.queue.at((novelty, goals_left, standing.depth)).push_back(state);
            }
        }
        Ok(Progress::Going)
    }
}
