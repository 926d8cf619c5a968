//! Best-first progression: a node is a state and the jobs that are left, of which the first is decomposed or run.
//!
//! Only a node with a choice of ways is estimated, and its ways wait under that estimate. From each such node the search
//! also follows the relaxed plan for as long as that shows a way, so one estimate can serve for many choices.

use hashbrown::{HashMap, HashSet};
use indexmap::IndexSet;

use super::composition::{Composition, NONE};
use crate::classical::ground::{Job, Network, Pace, ground_network};
use crate::classical::queue::Queue;
use crate::classical::relaxed::{Graph, RelaxedPlans, relax};
use crate::classical::space::{ROOT, Registry};
use crate::classical::task::set;
use crate::error::Result;
use crate::eval::World;
use crate::limits::{Meter, discard};
use crate::model::{Callee, Domain, Task};

/// What is done with each method in turn: the alternative that it takes, and the subtasks that this then has.
pub(crate) type Decomposition = Vec<(u32, Vec<Job>)>;

/// An action counts this much in an estimate, and a method 1.
const ACTION: u32 = 4;
/// How many times more the estimate counts than the steps so far.
const WEIGHT: u32 = 25;
/// After progress, preferred ways get this many turns in a row.
const BOOST: i64 = 200;

/// Looks for a plan of fewer steps than `most`. None if it finds none, which is no proof.
pub(crate) fn decompose<'d>(
    domain: &'d Domain,
    tasks: &[Task],
    world: &mut World<'d>,
    most: usize,
    pace: Pace,
) -> Result<Option<Decomposition>> {
    let Some(network) = ground_network(domain, tasks, world, pace)? else { return Ok(None) };
    let meter = &world.state.meter;
    let mut search = Progression::new(network, most, meter)?;
    let found = search.run(pace, meter).map(|last| last.map(|last| search.decomposition(last)));
    if meter.holds_much() {
        discard(search);
    }
    found
}

#[derive(Clone, Copy)]
struct Node {
    state: u32,
    /// The list of the jobs that are left.
    list: u32,
    steps: u32,
    /// The node before it, and the operator that was taken there.
    parent: u32,
    taken: u32,
}

/// Where a way leads once all that is forced has been done.
enum Arrival {
    Nowhere,
    End(u32),
    /// With the operators of its ways.
    Choice(u32, Vec<u32>),
}

struct Progression {
    network: Network,
    composition: Composition,
    /// The real operator of each way that has effects.
    effects: HashMap<u32, u32>,
    graph: Graph,
    estimator: RelaxedPlans,
    most: usize,
    states: Registry,
    /// Each list is a job and the list after it, with `NONE` for the empty one.
    lists: IndexSet<(u32, u32), foldhash::fast::RandomState>,
    nodes: Vec<Node>,
    seen: HashSet<(u32, u32)>,
    /// All ways, and the preferred ones. Each waits with the node that it starts from; `NONE` stands for that node.
    queues: [Queue<u32, (u32, u32)>; 2],
    turns: [i64; 2],
    nearest: u32,
    /// The operators of the last relaxed plan, and the facts that it goes through.
    planned: HashSet<u32>,
    useful: HashSet<u32>,
    next: Vec<u64>,
}

impl Progression {
    fn new(network: Network, most: usize, meter: &Meter) -> Result<Self> {
        let composition = Composition::new(&network, meter)?;
        let (task, (mut lists, seen, mut queues, turns, planned, useful, next)) =
            (&composition.task, <(_, _, [Queue<_, _>; 2], _, _, _, _)>::default());
        let graph = relax(task, meter)?;
        let estimator =
            RelaxedPlans::new(&graph, task, |operator| match task.operators[operator as usize].cost {
                0.0 => u32::from((operator as usize) < composition.ways.len()),
                _ => ACTION,
            });
        let effects = network
            .task
            .operators
            .iter()
            .zip(0..)
            .map(|(operator, number)| (operator.call, number))
            .collect();
        let (states, list) =
            (Registry::new(&network.task.initial), prepend(&mut lists, &network.roots, NONE));
        let nodes = vec![Node { state: ROOT, list, steps: 0, parent: NONE, taken: NONE }];
        queues[0].at(0).push_back((0, NONE));
        let nearest = u32::MAX;
        Ok(Self {
            network,
            composition,
            effects,
            graph,
            estimator,
            most,
            states,
            lists,
            nodes,
            seen,
            queues,
            turns,
            nearest,
            planned,
            useful,
            next,
        })
    }

    /// Gives a node with no jobs left.
    fn run(&mut self, pace: Pace, meter: &Meter) -> Result<Option<u32>> {
        while let Some(queue) =
            (0..2).filter(|queue| !self.queues[*queue].is_empty()).min_by_key(|queue| self.turns[*queue])
            && let Some((_, (node, taken))) = self.queues[queue].pop()
        {
            self.turns[queue] += 1;
            match self.go(node, taken, pace, meter)? {
                Arrival::Nowhere => {}
                Arrival::End(last) => return Ok(Some(last)),
                Arrival::Choice(node, operators) => {
                    let Some(key) = self.expand(node, &operators) else { continue };
                    if let Some(last) = self.dive(node, operators, key, pace, meter)? {
                        return Ok(Some(last));
                    }
                }
            }
        }
        Ok(None)
    }

    fn go(&mut self, mut node: u32, mut taken: u32, pace: Pace, meter: &Meter) -> Result<Arrival> {
        loop {
            let work = 24 + self.composition.task.logic.work.take() + self.network.task.logic.work.take();
            meter.spend(work).and_then(|()| pace(meter))?;
            let Some(next) = self.take(node, taken, meter)? else { return Ok(Arrival::Nowhere) };
            if self.nodes[next as usize].list == NONE {
                return Ok(Arrival::End(next));
            }
            let operators = self.ways(next);
            match operators[..] {
                [] => return Ok(Arrival::Nowhere),
                [only] => (node, taken) = (next, only),
                _ => return Ok(Arrival::Choice(next, operators)),
            }
        }
    }

    /// Does the first job in a way that is possible. None if the node after that is nothing new.
    fn take(&mut self, parent: u32, taken: u32, meter: &Meter) -> Result<Option<u32>> {
        let Some(&way) = self.composition.ways.get(taken as usize) else {
            return Ok(self.seen.insert((NONE, parent)).then_some(parent));
        };
        let Node { mut state, list, mut steps, .. } = self.nodes[parent as usize];
        let (job, rest) = self.lists[list as usize];
        if let Some(operator) = self.effects.get(&way) {
            self.network.task.apply(*operator, self.states.get(state), &mut self.next);
            state = self.states.add(&self.next, meter)?;
        }
        steps += u32::from(matches!(self.network.jobs[job as usize].0, Callee::Action(_)));
        let list = prepend(&mut self.lists, &self.network.ways[way as usize].parts, rest);
        let is_new = (steps as usize) < self.most && self.seen.insert((state, list));
        self.nodes.extend(is_new.then_some(Node { state, list, steps, parent, taken }));
        Ok(is_new.then_some(self.nodes.len() as u32 - 1))
    }

    /// The operators for the ways in which a node's first job can be done there.
    fn ways(&self, node: u32) -> Vec<u32> {
        let (Node { state, list, .. }, real) = (self.nodes[node as usize], &self.network.task);
        let all = self.composition.operators[self.lists[list as usize].0 as usize].clone();
        real.logic.work.update(|work| work + all.len());
        all.filter(|operator| {
            real.logic
                .holds(real.goal[self.composition.ways[*operator as usize] as usize], self.states.get(state))
        })
        .collect()
    }

    /// The fact by which the relaxed plan goes through a way's first part.
    fn lead(&self, operator: u32) -> Option<u32> {
        let way = &self.network.ways[self.composition.ways[operator as usize] as usize];
        let wanted = self.composition.wanted[*way.parts.first().filter(|part| **part != way.job)? as usize];
        [wanted, wanted + 1].into_iter().find(|fact| self.useful.contains(fact))
    }

    /// Gives the key under which its ways wait; none at a dead end.
    fn expand(&mut self, number: u32, operators: &[u32]) -> Option<u32> {
        let (node, Composition { task, wanted, .. }) = (self.nodes[number as usize], &self.composition);
        self.states.get(node.state).clone_into(&mut self.next);
        self.next.resize(task.bit_words, 0);
        let jobs = std::iter::successors(self.lists.get_index(node.list as usize), |(_, rest)| {
            self.lists.get_index(*rest as usize)
        });
        let goals = Vec::from_iter(
            jobs.map(|(job, _)| wanted[*job as usize])
                .inspect(|atom| set(&mut self.next, *atom))
                .map(|atom| atom + 1),
        );
        task.logic.work.update(|work| work + 2 * goals.len() + 4 * operators.len());
        // A relaxed plan does a job once, however often it is wanted.
        let estimate =
            self.estimator.estimate_for(&goals, &self.graph, task, &self.next)? + goals.len() as u32;
        if estimate < self.nearest {
            (self.nearest, self.turns[1]) = (estimate, self.turns[1] - BOOST);
        }
        self.useful = self.estimator.facts_used().iter().copied().collect();
        self.planned = self.estimator.plan.iter().map(|planned| planned.operator).collect();
        let key = node.steps.saturating_add(WEIGHT.saturating_mul(estimate));
        for &operator in operators.iter().rev() {
            let is_preferred = self.planned.contains(&operator) || self.lead(operator).is_some();
            self.queues[..=usize::from(is_preferred)]
                .iter_mut()
                .for_each(|queue| queue.at(key).push_front((number, operator)));
        }
        Some(key)
    }

    /// Follows the relaxed plan, each part of it once. The last choice on the way is taken up next.
    fn dive(
        &mut self,
        start: u32,
        mut operators: Vec<u32>,
        key: u32,
        pace: Pace,
        meter: &Meter,
    ) -> Result<Option<u32>> {
        let mut node = start;
        loop {
            let planned = operators.iter().copied().find(|operator| self.planned.remove(operator));
            let led =
                || operators.iter().copied().find_map(|operator| Some((operator, self.lead(operator)?)));
            let Some((taken, lead)) = planned.map(|operator| (operator, NONE)).or_else(led) else { break };
            self.useful.remove(&lead);
            match self.go(node, taken, pace, meter)? {
                Arrival::Nowhere => operators.retain(|operator| *operator != taken),
                Arrival::End(last) => return Ok(Some(last)),
                Arrival::Choice(next, ways) => {
                    self.queues.iter_mut().for_each(|queue| queue.at(key).push_front((next, NONE)));
                    (node, operators) = (next, ways);
                }
            }
        }
        Ok(None)
    }

    fn decomposition(&self, last: u32) -> Decomposition {
        let nodes =
            std::iter::successors(self.nodes.get(last as usize), |node| self.nodes.get(node.parent as usize));
        let ways = nodes.filter_map(|node| {
            Some(&self.network.ways[*self.composition.ways.get(node.taken as usize)? as usize])
        });
        let job = |job: &u32| self.network.jobs[*job as usize].clone();
        let of_methods = ways.filter(|way| matches!(job(&way.job).0, Callee::Method(_)));
        let mut all =
            Vec::from_iter(of_methods.map(|way| (way.alternative, way.parts.iter().map(job).collect())));
        all.reverse();
        all
    }
}

fn prepend(lists: &mut IndexSet<(u32, u32), foldhash::fast::RandomState>, jobs: &[u32], rest: u32) -> u32 {
    jobs.iter().rev().fold(rest, |rest, job| lists.insert_full((*job, rest)).0 as u32)
}
