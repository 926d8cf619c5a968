//! Greedy best-first search in LAMA's manner: queues by two estimates take turns, and preferred moves get more turns.
//!
//! A move waits under the estimates of the state before it, and is made only when it is taken up. With a weight, what a
//! way has cost counts too, which finds cheaper plans more slowly.

use super::novelty::Novelty;
use super::tree::{Node, START, Tree, slot};
use super::{Progress, Searcher};
use crate::classical::query::GoalQuery;
use crate::classical::queue::Queue;
use crate::classical::relaxed::{Planned, RelaxedPlans};
use crate::classical::space::{Context, Model, ROOT, Space};
use crate::error::Result;
use crate::eval::Random;

/// The queues: by relaxed plans and by landmarks, each for all moves and for preferred ones, and by novelty.
const PLANNED: usize = 0;
const LANDMARKS: usize = 2;
const NOVEL: usize = 4;
/// After progress, each queue of preferred moves gets this many turns in a row.
const BOOST: i64 = 1000;
/// Leaps make for longer plans, so a search that stays this small does without them.
const LEAP_AFTER: usize = 2000;

#[derive(Clone, Copy, Default)]
pub(crate) struct Style {
    /// How many times more the estimate counts than the cost so far. With none, only steps are counted.
    pub(crate) weight: Option<f64>,
    /// Unless it is 0, the operators' costs and the order of the moves are disturbed at random, so that each seed goes
    /// another way. With an odd one it takes no leaps.
    pub(crate) seed: u64,
}

pub(crate) struct Greedy {
    space: Box<dyn Space>,
    style: Style,
    /// What a unit of cost is worth in the estimates.
    scale: f64,
    estimator: RelaxedPlans,
    tree: Tree,
    is_closed: Vec<bool>,
    /// For each state, the landmarks that have held on the way to it, and how many are left.
    passed: Vec<u64>,
    left: Vec<u32>,
    novelty: Novelty,
    queues: [Queue<u64, (u32, u32)>; 5],
    turns: [i64; 5],
    nearest: [u32; 2],
    expansions: usize,
    moves: Vec<u32>,
    preferred: Vec<u32>,
}

impl Greedy {
    pub(crate) fn new(space: Box<dyn Space>, Model { task, graph, .. }: &Model, style: Style) -> Self {
        const MEAN_COST: f64 = 8.0;
        let price = |operator: u32| task.price(operator);
        let total: f64 =
            (0..task.operators.len() as u32).take_while(|_| style.weight.is_some()).map(price).sum();
        let scale = if total > 0.0 { MEAN_COST * task.operators.len() as f64 / total } else { 0.0 };
        let estimator = RelaxedPlans::new(graph, task, |operator| {
            let noise = if style.seed == 0 {
                1.0
            } else {
                0.5 + Random(style.seed << 32 | u64::from(operator)).fraction()
            };
            match (style.weight, style.seed % 4) {
                (Some(_), _) => 1 + (scale * price(operator) * noise) as u32,
                (None, 0 | 1) => 1,
                (None, _) => (MEAN_COST * noise) as u32,
            }
        });
        let (tree, is_closed, passed, left, novelty, mut queues, turns, moves, preferred): (
            _,
            _,
            _,
            _,
            _,
            [Queue<_, _>; 5],
            _,
            _,
            _,
        ) = Default::default();
        queues[PLANNED].at(0).push_back((ROOT, START));
        let nearest = [u32::MAX; 2];
        Self {
            space,
            style,
            scale,
            estimator,
            tree,
            is_closed,
            passed,
            left,
            novelty,
            queues,
            turns,
            nearest,
            expansions: 0,
            moves,
            preferred,
        }
    }

    /// Makes a move, and notes the way to the state after it if that is new.
    fn reach(&mut self, parent: u32, step: u32, context: &mut Context) -> Result<Option<u32>> {
        let next = if step == START { Some((ROOT, 0.0)) } else { self.space.apply(parent, step, context)? };
        let Some((state, cost)) = next.map(|(state, cost)| (state, self.tree.cost(parent) + cost)) else {
            return Ok(None);
        };
        if cost >= context.ceiling {
            return Ok(None);
        } else if *slot(&mut self.left, state, u32::MAX) == u32::MAX {
            let (model, packed) = (context.model, self.space.packed(state, context)?);
            self.left[state as usize] = model.landmarks.as_ref().map_or(0, |landmarks| {
                let (words, start) = (landmarks.words(), state as usize * landmarks.words());
                self.passed.resize(self.passed.len().max(start + words), 0);
                self.passed.copy_within(parent as usize * words..(parent as usize + 1) * words, start);
                landmarks.advance(&model.task, packed, &mut self.passed[start..start + words])
            });
        }
        if cost < self.tree.cost(state) {
            self.tree.set(state, Node { parent, step, cost });
        }
        Ok(Some(state))
    }

    /// Gives the state after the move, if the goal holds there.
    fn take_up(&mut self, (parent, step): (u32, u32), context: &mut Context) -> Result<Option<u32>> {
        let Some(state) = self.reach(parent, step, context)? else { return Ok(None) };
        if *slot(&mut self.is_closed, state, false) {
            return Ok(None);
        } else if self.space.is_goal(state, context)? {
            return Ok(Some(state));
        }
        let (model, packed) = (context.model, self.space.packed(state, context)?);
        if let Some(estimate) = self.estimator.estimate(&model.graph, &model.task, packed) {
            self.expand(state, estimate, context)?;
        }
        self.is_closed[state as usize] = true;
        Ok(None)
    }

    fn expand(&mut self, state: u32, estimate: u32, context: &mut Context) -> Result<()> {
        let (model, left) = (context.model, self.left[state as usize]);
        self.space.moves(state, context, &mut self.moves)?;
        let repeats = self.estimator.plan.iter().any(|planned| planned.uses > 1);
        let may_leap = self.style.weight.is_none()
            && self.style.seed.is_multiple_of(2)
            && (self.expansions >= LEAP_AFTER || repeats);
        let leap = if may_leap { self.leap(state, context)? } else { None };
        let packed = self.space.packed(state, context)?;
        let novelty =
            self.style.weight.is_none().then(|| self.novelty.measure(left.into(), packed, None, model));

        let first = self.estimator.plan.iter().take_while(|planned| planned.distance == 0);
        self.preferred.clear();
        self.preferred
            .extend(first.filter_map(|planned| self.space.move_of(planned.operator, state, &model.task)));
        self.preferred.retain(|step| self.moves.binary_search(step).is_ok() || self.moves.contains(step));
        if self.style.seed > 0 {
            let mut random = Random(self.style.seed << 32 | u64::from(state));
            [&mut self.moves, &mut self.preferred].into_iter().for_each(|moves| random.shuffle(moves));
        }
        let key = self.style.weight.map_or(estimate.into(), |weight| {
            (self.scale * self.tree.cost(state) + weight * f64::from(estimate)) as u64
        });
        let keys = [
            (PLANNED, Some(key)),
            (LANDMARKS, (self.style.weight.is_none() && model.landmarks.is_some()).then_some(left.into())),
        ];
        for (queue, key) in keys.into_iter().filter_map(|(queue, key)| Some((queue, key?))) {
            let entry = |step: &u32| (state, *step);
            self.queues[queue].at(key).extend(self.preferred.iter().chain(&self.moves).map(entry));
            self.queues[queue + 1].at(key).extend(self.preferred.iter().map(entry));
            leap.inspect(|leap| self.queues[queue + 1].at(key.saturating_sub(1)).push_front(*leap));
        }
        if let Some(novelty) = novelty.filter(|novelty| *novelty < 3) {
            let key = u64::from(novelty) << 32 | u64::from(left);
            self.queues[NOVEL]
                .at(key)
                .extend(self.preferred.iter().chain(&self.moves).map(|step| (state, *step)));
        }
        if estimate < self.nearest[0] || left < self.nearest[1] {
            self.nearest = [estimate.min(self.nearest[0]), left.min(self.nearest[1])];
            [PLANNED + 1, LANDMARKS + 1].into_iter().for_each(|queue| self.turns[queue] -= BOOST);
        }
        model.charge(16 + self.moves.len());
        self.expansions += 1;
        Ok(())
    }

    /// Runs as much of the relaxed plan as will run, as Vidal's YAHSP does. Gives its last move, if it has several.
    fn leap(&mut self, start: u32, context: &mut Context) -> Result<Option<(u32, u32)>> {
        const LONGEST: usize = 2000;
        let (mut plan, mut state, mut last, mut count) = (self.estimator.plan.clone(), start, None, 0);
        loop {
            let before = count;
            for Planned { operator, uses, .. } in &mut plan {
                while *uses > 0
                    && count < LONGEST
                    && let Some(step) = self.space.move_of(*operator, state, &context.model.task)
                    && let Some(next) = self.reach(state, step, context)?
                {
                    (last, state, *uses, count) = (Some((state, step)), next, *uses - 1, count + 1);
                }
            }
            context.model.charge(plan.len());
            plan.retain(|planned| planned.uses > 0);
            if count == before {
                return Ok(last.filter(|_| count > 1));
            }
        }
    }
}

impl Searcher for Greedy {
    fn step(&mut self, context: &mut Context) -> Result<Progress> {
        let open = (0..self.queues.len()).filter(|queue| !self.queues[*queue].is_empty());
        let next = open
            .min_by_key(|queue| self.turns[*queue])
            .and_then(|queue| Some((queue, self.queues[queue].pop()?)));
        let Some((queue, (key, entry))) = next else { return Ok(Progress::Exhausted) };
        let goal = self.take_up(entry, context);
        // A goal state stays in line, since the way to another may lead through it.
        match goal {
            Ok(None) => self.turns[queue] += 1,
            _ => self.queues[queue].at(key).push_front(entry),
        }
        Ok(goal?.map_or(Progress::Going, |state| {
            self.space.use_up(state);
            Progress::Found(self.tree.path_to(state, |step| self.space.call(step, &context.model.task)))
        }))
    }

    fn pause(&mut self, query: &mut GoalQuery) {
        self.space.leave(query);
    }
}
