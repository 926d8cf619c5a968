//! A*, with the landmark cut or with no estimate. A state waits under its parent's bound until it is taken up.
//!
//! Where the order of the actions is a preference, a depth-first search then finds the first plan that is as cheap.

use super::tree::{Node, START, Tree, slot};
use super::{Path, Progress, Searcher};
use crate::classical::query::GoalQuery;
use crate::classical::queue::Queue;
use crate::classical::relaxed::LmCut;
use crate::classical::space::{Context, ROOT, Space};
use crate::error::Result;
use crate::model::rounding;

/// The bound on a plan through a state, and the part of it that is yet to come. Floats that are not negative sort as
/// their bits do.
type Key = (u64, u64);

pub(crate) struct Optimal {
    space: Box<dyn Space>,
    cuts: Option<LmCut>,
    tree: Tree,
    /// Negative until it is worked out, and infinite at a dead end.
    estimates: Vec<f64>,
    is_closed: Vec<bool>,
    queue: Queue<Key, u32>,
    moves: Vec<u32>,
    /// Each with the least that it can take to go on from there to the goal.
    successors: Vec<(u32, Node, f64)>,
    /// That of the cheapest move, where the space is packed.
    least_cost: f64,
    tie_break: Option<TieBreak>,
}

struct TieBreak {
    limit: f64,
    /// The first of the cheapest ways to each state, and the ways that are yet to be tried, last first.
    tree: Tree,
    pending: Vec<(u32, Node)>,
}

impl Optimal {
    pub(crate) fn new(space: Box<dyn Space>, cuts: Option<LmCut>, least_cost: f64) -> Self {
        let (tree, estimates, is_closed, mut queue, moves, successors) = Default::default();
        Queue::at(&mut queue, (0, 0)).push_back(ROOT);
        Self {
            space,
            cuts,
            tree,
            estimates,
            is_closed,
            queue,
            moves,
            successors,
            least_cost,
            tie_break: None,
        }
    }

    fn estimate(&mut self, state: u32, context: &mut Context) -> Result<f64> {
        let Some(cuts) = &mut self.cuts else { return Ok(0.0) };
        let known = slot(&mut self.estimates, state, -1.0);
        if *known < 0.0 {
            let (model, packed) = (context.model, self.space.packed(state, context)?);
            *known = cuts.estimate(&model.graph, &model.task, packed, context.meter())?;
        }
        Ok(*known)
    }

    fn expand(&mut self, parent: u32, so_far: f64, context: &mut Context) -> Result<()> {
        self.space.moves(parent, context, &mut self.moves)?;
        self.successors.clear();
        for &step in &self.moves {
            let Some((state, cost)) = self.space.apply(parent, step, context)? else { continue };
            let node = Node { parent, step, cost: so_far + cost };
            let goes_on = self.least_cost > 0.0
                && node.cost < self.tree.cost(state)
                && !self.space.is_goal(state, context)?;
            self.successors.push((state, node, if goes_on { self.least_cost } else { 0.0 }));
        }
        Ok(())
    }

    fn found(&mut self, state: u32, tree: Option<&Tree>, context: &Context) -> Progress {
        self.space.use_up(state);
        let path: Path =
            tree.unwrap_or(&self.tree).path_to(state, |step| self.space.call(step, &context.model.task));
        Progress::Found(path)
    }

    /// Says whether the goal holds in the state.
    fn take_up(&mut self, bound: f64, state: u32, context: &mut Context) -> Result<bool> {
        if *slot(&mut self.is_closed, state, false) {
            return Ok(false);
        } else if self.space.is_goal(state, context)? {
            return Ok(true);
        }
        let (cost, estimate) = (self.tree.cost(state), self.estimate(state, context)?);
        if cost + estimate > bound {
            self.enqueue(state, cost + estimate, context);
            return Ok(false);
        }
        self.expand(state, cost, context)?;
        self.is_closed[state as usize] = true;
        for at in (0..self.successors.len()).rev() {
            let (next, node, least) = self.successors[at];
            if node.cost < self.tree.cost(next) {
                self.tree.set(next, node);
                *slot(&mut self.is_closed, next, false) = false;
                let estimate = self.estimates.get(next as usize).map_or(least, |known| known.max(least));
                self.enqueue(next, bound.max(node.cost + estimate), context);
            }
        }
        Ok(false)
    }

    fn enqueue(&mut self, state: u32, bound: f64, context: &Context) {
        if bound < context.ceiling {
            self.queue.at((bound.to_bits(), (bound - self.tree.cost(state)).to_bits())).push_front(state);
        }
    }

    fn break_tie(&mut self, tie: &mut TieBreak, context: &mut Context) -> Result<Option<u32>> {
        let Some(&(state, node)) = tie.pending.last() else { return Ok(None) };
        let is_dearer = self.tree.cost(state) + rounding(node.cost) < node.cost;
        let is_open = !is_dearer && (node.step == START || node.cost < tie.tree.cost(state));
        let is_goal = is_open && self.space.is_goal(state, context)?;
        let goes_on = is_open && !is_goal && node.cost + self.estimate(state, context)? <= tie.limit;
        if goes_on {
            self.expand(state, node.cost, context)?;
        }
        tie.pending.pop();
        if is_open {
            tie.tree.set(state, node);
        }
        let successors = self.successors.iter().rev().take_while(|_| goes_on);
        tie.pending.extend(
            successors.map(|&(state, node, _)| (state, node)).filter(|(_, next)| next.cost <= tie.limit),
        );
        Ok(is_goal.then_some(state))
    }
}

impl Searcher for Optimal {
    fn step(&mut self, context: &mut Context) -> Result<Progress> {
        if let Some(mut tie) = self.tie_break.take() {
            let goal = self.break_tie(&mut tie, context);
            if let Ok(Some(state)) = goal {
                return Ok(self.found(state, Some(&tie.tree), context));
            }
            // Only rounding can leave it with no plan, and then the one in hand will do.
            if tie.pending.is_empty()
                && let Some((key, state)) = self.queue.pop()
            {
                self.queue.at(key).push_front(state);
                return Ok(self.found(state, None, context));
            }
            self.tie_break = Some(tie);
            return goal.map(|_| Progress::Going);
        }
        let Some((key, state)) = self.queue.pop().filter(|(key, _)| f64::from_bits(key.0) < context.ceiling)
        else {
            self.queue = Queue::default();
            return Ok(Progress::Exhausted);
        };
        let is_goal = self.take_up(f64::from_bits(key.0), state, context);
        // A goal state stays in line, since the way to another may lead through it.
        if !matches!(is_goal, Ok(false)) {
            self.queue.at(key).push_front(state);
        }
        if !is_goal? {
            return Ok(Progress::Going);
        } else if context.query.domain.traits.unranked {
            return Ok(self.found(state, None, context));
        }
        let (cost, start) = (self.tree.cost(state), Node { parent: ROOT, step: START, cost: 0.0 });
        self.tie_break = Some(TieBreak {
            limit: cost + rounding(cost),
            tree: Tree::default(),
            pending: vec![(ROOT, start)],
        });
        Ok(Progress::Going)
    }

    fn pause(&mut self, query: &mut GoalQuery) {
        self.space.leave(query);
    }

    fn bound(&self) -> f64 {
        self.queue.least().map_or(0.0, |(bound, _)| f64::from_bits(bound))
    }
}
