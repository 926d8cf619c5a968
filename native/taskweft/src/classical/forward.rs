//! Gives the plans for one `achieve` one after another, so that the hierarchical search can backtrack into it.
//!
//! The first comes from the portfolio, which sees only what bears on the goal. What follows the goal may depend on
//! anything, so each further way comes from a search through the real states.

use super::overlap;
use super::portfolio::{Aim, Portfolio};
use super::query::GoalQuery;
use super::relaxed::{LmCut, RelaxedPlans};
use super::search::{Greedy, Optimal, Path, Progress, Searcher, Style};
use super::space::{Context, Live, Model, ROOT, Space};
use crate::error::Result;
use crate::limits::discard;
use crate::model::{Call, Quality};

enum Stage {
    First(Box<Portfolio>),
    /// With the way that has been given, if it is proved the cheapest or any will do.
    Given(Option<Path>),
    Further(Box<dyn Searcher>),
    Over,
}

pub(crate) struct Forward {
    model: Model,
    aim: Aim,
    /// With `math/random`, the number of steps is part of the state.
    counts_steps: bool,
    stage: Stage,
    /// Of the last way, if the aim was a good one.
    pub(crate) quality: Option<Quality>,
}

impl Forward {
    pub(crate) fn new(query: &mut GoalQuery, aim: Aim, counts_steps: bool) -> Result<Self> {
        let model = Model::new(&query.domain.actions, query)?;
        let stage = Stage::First(Box::new(Portfolio::new(aim, counts_steps, &model, query)));
        Ok(Self { model, aim, counts_steps, stage, quality: None })
    }

    /// The steps to the next state in which the goal holds. The state is left as it was, even on an error.
    pub(crate) fn next_path(&mut self, query: &mut GoalQuery) -> Result<Option<Vec<Call>>> {
        loop {
            match &mut self.stage {
                Stage::First(_) => {
                    if let Some(path) = self.first_path(query)? {
                        return Ok(Some(path));
                    }
                }
                Stage::Given(Some(path)) if self.aim != Aim::Any && path.cost >= query.ceiling => {
                    return Ok(None);
                }
                Stage::Given(given) => {
                    let given = given.clone();
                    self.stage = Stage::Further(self.further(given, query)?);
                }
                Stage::Further(searcher) => {
                    let path = Self::further_path(&mut **searcher, &self.model, query);
                    searcher.pause(query);
                    self.quality = None;
                    return Ok(path?.map(|path| path.calls));
                }
                Stage::Over => return Ok(None),
            }
        }
    }

    fn first_path(&mut self, query: &mut GoalQuery) -> Result<Option<Vec<Call>>> {
        let Stage::First(portfolio) = &mut self.stage else { return Ok(None) };
        let reserved = query.world.state.meter.reserved();
        let outcome = portfolio.run(&mut self.model, query);
        let meter = &mut query.world.state.meter;
        meter.reserve(reserved);
        match outcome {
            Err(error) if error.is_budget() && portfolio.best.is_some() => {
                meter.forgive_memory();
                meter.forgive_time();
            }
            outcome => outcome?,
        }
        let (is_whole, traits) = (!self.model.has_overflowed.get(), &query.domain.traits);
        if portfolio.best.is_none() && traits.durative {
            overlap::rule_out(query)?;
        }
        let (best, is_optimal) = (
            portfolio.best.take().map(|(path, _)| path),
            portfolio.is_proved && is_whole && !traits.has_no_proofs,
        );
        self.quality = best.as_ref().filter(|_| matches!(self.aim, Aim::Good(_))).map(|path| Quality {
            is_optimal,
            bound: (is_whole && !traits.has_no_proofs)
                .then(|| if is_optimal { path.cost } else { portfolio.bound().min(path.cost) }),
        });
        let next = match &best {
            None if is_whole => Stage::Over,
            _ => Stage::Given(best.clone().filter(|_| is_optimal || self.aim == Aim::Any)),
        };
        let done = std::mem::replace(&mut self.stage, next);
        if query.world.state.meter.holds_much() {
            discard(done);
            query.world.state.meter.forgive_memory();
        }
        Ok(best.map(|path| path.calls))
    }

    fn further(&self, given: Option<Path>, query: &mut GoalQuery) -> Result<Box<dyn Searcher>> {
        let (model, mut space) = (&self.model, Live::new(&self.model.task, query, self.counts_steps)?);
        if let Some(path) = given {
            let context = &mut Context { model, query, ceiling: f64::INFINITY };
            let end = path.calls.iter().try_fold(Some(ROOT), |state, call| {
                let step = space.number(call.action, &call.args);
                state.map_or(Ok(None), |state| Ok(space.apply(state, step, context)?.map(|(next, _)| next)))
            });
            space.leave(query);
            Result::map(end, |end| end.inspect(|state| space.use_up(*state)))?;
        }
        Ok(match self.aim {
            Aim::Any => Box::new(Greedy::new(Box::new(space), model, Style::default())),
            _ => Box::new(Optimal::new(
                Box::new(space),
                Some(LmCut::new(&model.graph, &model.task, &query.world.state.meter)?),
                0.0,
            )),
        })
    }

    fn further_path(
        searcher: &mut dyn Searcher,
        model: &Model,
        query: &mut GoalQuery,
    ) -> Result<Option<Path>> {
        let mut context = Context { model, ceiling: query.ceiling, query };
        loop {
            context.query.effort.check()?;
            let work = 8 + model.task.logic.work.take();
            context.meter().spend(work)?;
            context.query.effort.add(work);
            match searcher.step(&mut context)? {
                Progress::Going => {}
                Progress::Found(path) => return Ok(Some(path)),
                Progress::Exhausted => return Ok(None),
            }
        }
    }

    /// For each binding of the goal and then each condition, whether no steps at all could meet it.
    pub(crate) fn hopeless_parts(&self) -> Vec<bool> {
        let Model { task, graph, .. } = &self.model;
        let mut plans = RelaxedPlans::new(graph, task, |_| 1);
        let is_hopeless = plans.estimate(graph, task, &task.initial).is_none();
        (0..task.goal.len()).map(|part| is_hopeless && plans.rules_out(graph, part)).collect()
    }
}
