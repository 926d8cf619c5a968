//! The order in which states are visited: cheapest first (A*), or greedily.
//! A state is estimated only when it is visited, and waits until then under its parent's estimate.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashSet;

use super::Quest;
use super::estimate::Estimator;
use super::relax::relax;
use super::space::{ROOT, Space, Successor};
use crate::error::Result;
use crate::eval::World;
use crate::model::{Binding, Call, Target, rounding};
use crate::state::{Fingerprint, FingerprintMap, Value};

/// Two keys, then the node. Floats that are not negative sort as their bits do.
type Waiting = Reverse<(u64, u64, u32)>;

/// The queues of a greedy search: all states, those reached by a preferred call, and those after a novel state.
const ALL: usize = 0;
const PREFERRED: usize = 1;
const NOVEL: usize = 2;
/// After progress, the preferred queue gets this many turns in a row.
const BOOST: i64 = 1000;
/// Leaps make for longer plans, so a search that stays this small does without them.
const LEAP_AFTER: usize = 5000;

#[derive(Clone, Copy)]
struct Known {
    node: u32,
    /// Negative until it is worked out, and infinite at a dead end.
    estimate: f64,
    is_expanded: bool,
    is_given: bool,
}

impl Known {
    fn unseen(node: u32) -> Self {
        Self { node, estimate: -1.0, is_expanded: false, is_given: false }
    }
}

#[derive(Default)]
pub(crate) struct Forward {
    is_greedy: bool,
    space: Space,
    estimator: Option<Estimator>,
    known: FingerprintMap<Known>,
    queues: [BinaryHeap<Waiting>; 3],
    turns: [i64; 3],
    nearest: u32,
    /// Each estimate with each fact that has held at it.
    familiar: HashSet<(u32, u32)>,
    successors: Vec<Successor>,
    relaxed: Vec<(u32, Call)>,
    /// Where `first_as_cheap` was paused: the least cost of each state so far, and the nodes to visit.
    tie_break: Option<(FingerprintMap<f64>, Vec<u32>)>,
}

impl Forward {
    pub(crate) fn new(quest: &mut Quest, is_greedy: bool, counts_steps: bool) -> Result<Self> {
        let (estimator, space) = (relax(quest)?, Space::new(quest, counts_steps));
        let mut forward = Self { is_greedy, space, estimator, nearest: u32::MAX, ..Self::default() };
        forward.known.insert(forward.space.print(quest), Known::unseen(ROOT));
        forward.queues[ALL].push(Reverse((0, 0, ROOT)));
        Ok(forward)
    }

    /// The steps to the next state in which the goal holds. The state is left as it was, even on an error.
    pub(crate) fn next_path(&mut self, quest: &mut Quest) -> Result<Option<Vec<Call>>> {
        let mut found = Ok(None);
        while let (Ok(None), Some(queue)) = (
            &found,
            (0..3).filter(|queue| !self.queues[*queue].is_empty()).min_by_key(|queue| self.turns[*queue]),
        ) {
            if let Err(pause) = quest.effort.check() {
                found = Err(pause);
                break;
            }
            let is_of_use =
                |Reverse((bound, ..)): &Waiting| self.is_greedy || f64::from_bits(*bound) < quest.ceiling;
            let Some(waiting) = self.queues[queue].pop().filter(is_of_use) else { break };
            self.turns[queue] += 1;

            found = self.take_up(waiting, quest);
            // A goal state stays in line, since the way to another may lead through it.
            if !matches!(found, Ok(None)) {
                self.queues[queue].push(waiting);
            }
        }
        self.space.leave(quest);
        Ok(found?.map(|node| self.space.steps_to(node)))
    }

    fn take_up(&mut self, Reverse((bound, _, node)): Waiting, quest: &mut Quest) -> Result<Option<u32>> {
        quest.world.state.spend(16)?;
        quest.effort.spent += u64::from(self.tie_break.is_none());
        self.space.visit(node, quest)?;
        let print = self.space.print(quest);
        let Some(known) = self.known.get(print).filter(|known| known.node == node && !known.is_expanded)
        else {
            return Ok(None);
        };
        let cost = self.space.nodes[node as usize].cost;
        if !known.is_given && quest.is_reached()? {
            let is_first = self.is_greedy || quest.domain.traits.unranked;
            let (node, print) =
                if is_first { None } else { self.first_as_cheap(cost, quest)? }.unwrap_or((node, print));
            self.known.insert(
                print,
                Known {
                    is_given: true,
                    ..self.known.get(print).unwrap_or(Known { node, is_expanded: false, ..known })
                },
            );
            return Ok(Some(node));
        }
        if self.is_greedy {
            self.expand_greedily(node, quest)?;
        } else {
            let estimate = self.lower_bound(print, quest)?;
            if estimate.is_finite() && cost + estimate > f64::from_bits(bound) {
                self.queues[ALL].push(Reverse(((cost + estimate).to_bits(), estimate.to_bits(), node)));
                return Ok(None);
            } else if estimate.is_finite() {
                self.expand_by_cost(node, f64::from_bits(bound), quest)?;
            }
        }
        self.known.insert(print, Known { is_expanded: true, ..self.known.get(print).unwrap_or(known) });
        Ok(None)
    }

    fn lower_bound(&mut self, print: Fingerprint, quest: &mut Quest) -> Result<f64> {
        let known = self.known.get(print);
        let estimate = match (known.filter(|known| known.estimate >= 0.0), &mut self.estimator) {
            (Some(known), _) => known.estimate,
            (None, Some(estimator)) => {
                quest.effort.spent += estimator.effort();
                estimator.landmark_cut(quest.world)?.unwrap_or(f64::INFINITY)
            }
            (None, None) => 0.0,
        };
        known.inspect(|known| _ = self.known.insert(print, Known { estimate, ..*known }));
        Ok(estimate)
    }

    fn expand_by_cost(&mut self, parent: u32, bound: f64, quest: &mut Quest) -> Result<()> {
        self.space.expand(parent, quest, &mut self.successors)?;
        for Successor { node, print } in self.successors.drain(..) {
            let known = self.known.get(print);
            if known.is_none_or(|known| node.cost < self.space.nodes[known.node as usize].cost) {
                let (estimate, is_given) =
                    known.map_or((-1.0, false), |known| (known.estimate, known.is_given));
                let (bound, cost, node) =
                    (bound.max(node.cost + estimate.max(0.0)), node.cost, self.space.add(node));
                self.known.insert(print, Known { node, estimate, is_expanded: false, is_given });
                self.queues[ALL].extend(bound.is_finite().then_some(Reverse((
                    bound.to_bits(),
                    (bound - cost).to_bits(),
                    node,
                ))));
            }
        }
        Ok(())
    }

    fn expand_greedily(&mut self, parent: u32, quest: &mut Quest) -> Result<()> {
        let (mut distance, mut is_novel) = (0, false);
        if let Some(estimator) = &mut self.estimator {
            quest.effort.spent += estimator.effort();
            if !estimator.relaxed_plan(quest.world, &mut self.relaxed)? {
                return Ok(());
            }
            distance = self.relaxed.len() as u32;
            estimator.holding.iter().for_each(|fact| is_novel |= self.familiar.insert((distance, *fact)));
        }
        self.space.expand(parent, quest, &mut self.successors)?;
        if distance < self.nearest {
            self.nearest = distance;
            self.turns[PREFERRED] -= BOOST;
            self.turns[NOVEL] -= BOOST;
        }
        let preferred: Vec<_> = self
            .relaxed
            .iter()
            .take_while(|(distance, _)| *distance == 1)
            .map(|(_, call)| call.print())
            .collect();
        for Successor { node, print } in self.successors.drain(..) {
            let is_preferred = preferred.contains(&self.space.call_print(node.call));
            let known = self.known.get(print);
            if known.is_some_and(|known| known.is_expanded || !is_preferred) {
                continue;
            }
            let node = known.map_or_else(|| self.space.add(node), |known| known.node);
            self.known.insert(print, known.unwrap_or(Known::unseen(node)));
            for (queue, belongs) in
                [(ALL, known.is_none()), (PREFERRED, is_preferred), (NOVEL, is_novel && is_preferred)]
            {
                self.queues[queue].extend(belongs.then_some(Reverse((distance.into(), 0, node))));
            }
        }
        let may_leap = self.estimator.as_ref().is_some_and(|estimator| estimator.calls_stay_in_range);
        if may_leap && self.space.nodes.len() > LEAP_AFTER {
            self.leap(parent, distance, quest)
        } else {
            Ok(())
        }
    }

    /// Runs as much of the relaxed plan as will run, and puts the state that it ends in ahead of its kin.
    fn leap(&mut self, parent: u32, distance: u32, quest: &mut Quest) -> Result<()> {
        let node = self.space.follow(parent, self.relaxed.iter().map(|(_, call)| call).collect(), quest)?;
        let print = self.space.print(quest);
        if self.known.get(print).is_none() {
            self.known.insert(print, Known::unseen(node));
            for queue in [ALL, PREFERRED] {
                self.queues[queue].push(Reverse((distance.saturating_sub(1).into(), 0, node)));
            }
        }
        Ok(())
    }

    /// Of the plans that cost no more than `limit`, the first in declared order.
    fn first_as_cheap(&mut self, limit: f64, quest: &mut Quest) -> Result<Option<(u32, Fingerprint)>> {
        let limit = limit + rounding(limit);
        let (mut cheapest, mut pending) =
            self.tie_break.take().unwrap_or_else(|| (FingerprintMap::default(), vec![ROOT]));
        while let Some(&node) = pending.last() {
            if let Err(pause) = quest.effort.check() {
                self.tie_break = Some((cheapest, pending));
                return Err(pause);
            }
            pending.pop();
            quest.effort.spent += 1;
            quest.world.state.spend(16)?;
            self.space.visit(node, quest)?;
            let (print, cost) = (self.space.print(quest), self.space.nodes[node as usize].cost);
            if cheapest.get(print).is_some_and(|known| known <= cost) {
                continue;
            }
            cheapest.insert(print, cost);
            let known = self.known.get(print);
            if !known.is_some_and(|known| known.is_given) && quest.is_reached()? {
                return Ok(Some((node, print))).inspect(|_| {
                    self.queues[ALL].extend(known.is_none().then_some(Reverse((cost.to_bits(), 0, node))))
                });
            }
            let is_dearer =
                known.is_some_and(|known| self.space.nodes[known.node as usize].cost + rounding(cost) < cost);
            if !is_dearer && cost + self.lower_bound(print, quest)? <= limit {
                self.space.expand(node, quest, &mut self.successors)?;
                pending.extend(
                    self.successors
                        .drain(..)
                        .rev()
                        .filter(|next| next.node.cost <= limit)
                        .map(|next| self.space.add(next.node)),
                );
            }
        }
        Ok(None)
    }

    /// Whether no steps at all could meet the binding.
    pub(crate) fn rules_out(
        &self,
        world: &mut World,
        binding: &Binding,
        keys: &[Value],
        wanted: Value,
    ) -> bool {
        let Target::Variable { cell, .. } = binding.target else { return true };
        self.estimator
            .as_ref()
            .is_some_and(|estimator| estimator.rules_out(world.bound_cell(cell, keys), wanted))
    }
}
