//! Hoffmann and Nebel's relaxed plans, over the additive heuristic's cheapest achievers. They guide well, and are no bound.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Graph, NONE, Outset};
use crate::classical::task::{Task, bits_in};

/// An operator of a relaxed plan.
#[derive(Clone, Copy)]
pub(crate) struct Planned {
    pub(crate) operator: u32,
    pub(crate) uses: u32,
    /// The distance to its needs. At 0, it can come first.
    pub(crate) distance: u32,
}

/// Below this, each distance has a bucket of its own.
const NEAR: usize = 512;
const FARTHEST: u32 = 1 << 29;

pub(crate) struct RelaxedPlans {
    costs: Vec<u32>,
    /// For each achiever: how many needs it lacks, and the sum of the distances of the others.
    fresh: Vec<(i32, u32)>,
    waiting: Vec<(i32, u32)>,
    /// For each fact, its distance and the achiever that gives it so.
    reached: Vec<(u32, u32)>,
    buckets: Vec<Vec<u32>>,
    far: BinaryHeap<Reverse<(u32, u32)>>,
    outset: Outset,
    /// The facts that the plan goes through.
    used: Vec<u32>,
    /// Where each operator is in the plan, if it is there.
    places: Vec<u32>,
    pub(crate) plan: Vec<Planned>,
}

impl RelaxedPlans {
    /// `cost` is that of an operator.
    pub(crate) fn new(graph: &Graph, task: &Task, cost: impl Fn(u32) -> u32) -> Self {
        let (waiting, reached, buckets, far, outset, used, plan) = Default::default();
        let costs = graph
            .achievers
            .iter()
            .map(|achiever| if achiever.operator == NONE { 0 } else { cost(achiever.operator) });
        let fresh = graph.achievers.iter().map(|achiever| (achiever.wants as i32, 0)).collect();
        let places = vec![NONE; task.operators.len()];
        Self { costs: costs.collect(), fresh, waiting, reached, buckets, far, outset, used, places, plan }
    }

    /// Finds each fact's distance, until the goals have theirs. Gives the work that it took.
    fn explore(&mut self, mut goals: &[u32], graph: &Graph, task: &Task, state: &[u64]) -> usize {
        let Self { costs, fresh, waiting, reached, buckets, far, outset, .. } = self;
        graph.look(task, state, outset);
        waiting.clone_from(fresh);
        reached.clear();
        reached.resize(graph.fact_count(), (NONE, NONE));
        buckets.iter_mut().for_each(Vec::clear);
        buckets.resize(buckets.len().max(1), Vec::new());
        far.clear();
        outset.facts.iter().for_each(|fact| reached[*fact as usize].0 = 0);
        buckets[0].clone_from(&outset.facts);
        let (mut nearest, mut work) = (0, (waiting.len() + reached.len()) / 8 + 4 * outset.facts.len());
        while let [goal, others @ ..] = goals {
            if reached[*goal as usize].0 != NONE {
                goals = others;
                continue;
            }
            let (distance, fact) = match buckets.get_mut(nearest).map(Vec::pop) {
                Some(Some(fact)) => (nearest as u32, fact),
                Some(None) => {
                    nearest += 1;
                    continue;
                }
                None => match far.pop() {
                    Some(Reverse(next)) => next,
                    None => break,
                },
            };
            if reached[fact as usize].0 < distance {
                continue;
            }
            work += 4 + graph.needed_by.of(fact).len();
            for &achiever in graph.needed_by.of(fact) {
                let (left, sum) = &mut waiting[achiever as usize];
                (*left, *sum) = (*left - 1, sum.saturating_add(distance));
                if *left != 0 {
                    continue;
                }
                let (gives, mut cost) = (graph.gives.of(achiever), costs[achiever as usize]);
                if !graph.rates.is_empty()
                    && graph.achievers[achiever as usize].rate != NONE
                    && reached[gives[0] as usize].0 > *sum
                {
                    cost = cost.saturating_mul(graph.uses(
                        graph.achievers[achiever as usize],
                        task,
                        state,
                        outset,
                    ));
                }
                let offered = sum.saturating_add(cost).min(FARTHEST);
                work += 2 * gives.len();
                for &given in gives {
                    if offered < reached[given as usize].0 {
                        reached[given as usize] = (offered, achiever);
                        if (offered as usize) < NEAR {
                            buckets.resize_with(buckets.len().max(offered as usize + 1), Vec::new);
                            buckets[offered as usize].push(given);
                        } else {
                            far.push(Reverse((offered, given)));
                        }
                    }
                }
            }
        }
        work / 4
    }

    /// Makes a relaxed plan, nearest operator first, and gives its cost. None proves the goal out of reach.
    pub(crate) fn estimate(&mut self, graph: &Graph, task: &Task, state: &[u64]) -> Option<u32> {
        self.estimate_for(&[graph.done], graph, task, state)
    }

    /// As `estimate`, for some atoms in place of the task's goal.
    pub(crate) fn estimate_for(
        &mut self,
        goals: &[u32],
        graph: &Graph,
        task: &Task,
        state: &[u64],
    ) -> Option<u32> {
        let work = self.explore(goals, graph, task, state);
        task.logic.work.update(|so_far| so_far + work);
        self.plan.clear();
        goals.iter().all(|goal| self.reached[*goal as usize].0 != NONE).then_some(())?;
        goals.clone_into(&mut self.used);
        let (mut total, mut next) = (0_u32, 0);
        while let Some(&fact) = self.used.get(next) {
            next += 1;
            let number = self.reached[fact as usize].1;
            if number == NONE || std::mem::replace(&mut self.waiting[number as usize].0, i32::MAX) == i32::MAX
            {
                continue;
            }
            let (achiever, first) = (graph.achievers[number as usize], self.used.len());
            self.used.extend(graph.needs.of(number));
            if first + (achiever.wants as usize) < self.used.len() {
                let reached = &self.reached;
                self.used[first..].sort_by_key(|need| reached[*need as usize].0);
                self.used.truncate(first + achiever.wants as usize);
            }
            let Some(place) = self.places.get_mut(achiever.operator as usize) else { continue };
            let distance = self.waiting[number as usize].1;
            if *place == NONE {
                *place = self.plan.len() as u32;
                self.plan.push(Planned { operator: achiever.operator, uses: 0, distance });
            }
            let planned = &mut self.plan[*place as usize];
            let uses =
                if achiever.rate == NONE { 1 } else { graph.uses(achiever, task, state, &mut self.outset) };
            total = total.saturating_add(
                uses.saturating_sub(planned.uses).saturating_mul(self.costs[number as usize]),
            );
            (planned.uses, planned.distance) = (planned.uses.max(uses), planned.distance.min(distance));
        }
        self.plan.iter().for_each(|planned| self.places[planned.operator as usize] = NONE);
        self.plan.sort_by_key(|planned| planned.distance);
        task.logic.work.update(|work| work + 4 * self.plan.len());
        Some(total)
    }

    /// After an estimate: the facts that its plan goes through.
    pub(crate) fn facts_used(&self) -> &[u32] {
        &self.used
    }

    /// After an estimate: the atoms that its plan sets.
    pub(crate) fn atoms_set<'p>(&'p self, task: &'p Task) -> impl Iterator<Item = u32> + 'p {
        let effects = self.plan.iter().flat_map(|planned| &task.operators[planned.operator as usize].effects);
        effects.flat_map(|effect| bits_in(effect.set, effect.word))
    }

    /// After an estimate that has found no plan: whether a part of the goal is out of reach by itself.
    pub(crate) fn rules_out(&self, graph: &Graph, part: usize) -> bool {
        graph.goal.get(part).is_some_and(|fact| self.reached[*fact as usize].0 == NONE)
    }
}
