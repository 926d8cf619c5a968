//! Has the searchers take turns, until there is a plan that is good enough.
//!
//! Turns are shared out by work and never by the clock, so every run gives the same plan unless a limit ends it.

use super::makespan::makespan;
use super::query::GoalQuery;
use super::relaxed::{Landmarks, LmCut, RelaxedPlans};
use super::search::{Greedy, Optimal, Path, Polish, Progress, Searcher, Style, Width};
use super::space::{Context, Live, Model, Packed, Space};
use crate::error::{Cause, Result};
use crate::model::rounding;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Aim {
    Any,
    /// The cheapest plan, or none.
    Cheapest,
    /// The cheapest plan or, if this share of the time limit is all that is left, the best so far.
    Good(f32),
}

impl Aim {
    /// The share of the time limit that is kept for carrying out the steps that have been found.
    pub(crate) const FOR_STEPS: f32 = 0.05;
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// These three look for the first plan.
    Greedy,
    /// Greedy searches that go other ways, each for longer than the last.
    Restarts,
    Width,
    /// These two look for a proof.
    LmCut,
    Blind,
    /// These two make a plan cheaper.
    Polish,
    Weighted,
}

struct Member {
    role: Role,
    /// It is made when its turn comes.
    searcher: Option<Box<dyn Searcher>>,
    /// Its work over its share.
    turns: usize,
    share: usize,
    /// How many searchers it has had before this one, and the work and the memory of this one.
    restarts: u64,
    work: usize,
    bytes: isize,
}

impl Member {
    fn new(role: Role, share: usize, turns: usize) -> Self {
        Self { role, searcher: None, turns, share, restarts: 0, work: 0, bytes: 0 }
    }

    fn restart(&mut self) {
        *self = Self { restarts: self.restarts + 1, ..Self::new(self.role, self.share, self.turns) };
    }

    fn finds_first(&self) -> bool {
        matches!(self.role, Role::Greedy | Role::Restarts | Role::Width)
    }
}

/// The work of one turn. A problem that takes less is solved by one searcher alone.
const TURN: usize = 20_000;
/// The turns that a search for a proof misses each time that its bound is behind the other's.
const LAGGING: usize = 2;

pub(super) struct Portfolio {
    aim: Aim,
    counts_steps: bool,
    members: Vec<Member>,
    /// The member whose turn it is, and the work that is left of that turn.
    turn: Option<(usize, usize)>,
    work: usize,
    /// The work at which a search for any plan stops making it better.
    enough: usize,
    /// With its cost or its makespan.
    pub(super) best: Option<(Path, f64)>,
    pub(super) is_proved: bool,
}

impl Portfolio {
    pub(super) fn new(aim: Aim, counts_steps: bool, model: &Model, query: &GoalQuery) -> Self {
        let (is_exact, traits) = (model.task.is_exact, &query.domain.traits);
        let proves = aim != Aim::Any && !traits.has_no_proofs;
        let blind_share = if traits.unranked { 6 } else { 2 };
        let roles = [
            (Role::Blind, blind_share, proves && is_exact),
            (Role::LmCut, 6, proves || aim == Aim::Cheapest),
            (Role::Greedy, 6, aim != Aim::Cheapest),
            (Role::Width, 6, aim != Aim::Cheapest && is_exact),
            (Role::Restarts, 3, aim != Aim::Cheapest && is_exact),
        ];
        let members = roles.into_iter().filter(|(.., is_used)| *is_used).enumerate();
        // One estimate may take longer than to go through all the states, so the blind search has a head start.
        let head_start = (250 * model.graph.size()).min(2_000_000) * 12 / blind_share;
        let wait = |role| if role == Role::Blind { 0 } else { head_start };
        let members =
            members.map(|(at, (role, share, _))| Member::new(role, share, at + wait(role))).collect();
        Self {
            aim,
            counts_steps,
            members,
            turn: None,
            work: 0,
            enough: usize::MAX,
            best: None,
            is_proved: false,
        }
    }

    pub(super) fn stop_after(&mut self, work: usize) {
        self.enough = work;
    }

    /// No plan costs less.
    pub(super) fn bound(&self) -> f64 {
        self.members
            .iter()
            .flat_map(|member| &member.searcher)
            .map(|searcher| searcher.bound())
            .fold(0.0, f64::max)
    }

    /// Runs until it has what it aims for, or knows that there is no plan. After an error it can be run again.
    pub(super) fn run(&mut self, model: &mut Model, query: &mut GoalQuery) -> Result<()> {
        while !self.is_proved && self.work < self.enough {
            let next =
                || (0..self.members.len()).min_by_key(|at| self.members[*at].turns).map(|at| (at, TURN));
            // Only for want of memory do all stop with neither a plan nor a proof.
            let Some((at, left)) = self.turn.or_else(next) else {
                return self.best.as_ref().map(|_| ()).ok_or_else(|| Cause::MemoryBudget.into());
            };
            if self.best.is_some() {
                let share = if let Aim::Good(share) = self.aim { share } else { Aim::FOR_STEPS };
                query.world.state.meter.reserve_at_least(share);
            }
            let mut searcher = match self.members[at].searcher.take() {
                Some(searcher) => searcher,
                None => self.searcher(&self.members[at], model, query)?,
            };
            self.turn = Some((at, left));
            let (before, progress) = (taskweft_heap::in_use(), self.take_turn(&mut *searcher, model, query));
            searcher.pause(query);
            self.members[at].searcher = Some(searcher);
            self.members[at].bytes += taskweft_heap::in_use().wrapping_sub(before);
            match progress {
                Err(error) if matches!(error.cause(), Cause::MemoryBudget) && self.members.len() > 1 => {
                    self.drop_largest()
                }
                progress => self.note(at, progress?, model, query),
            }
        }
        Ok(())
    }

    /// The others may do with less memory.
    fn drop_largest(&mut self) {
        let largest = (0..self.members.len()).max_by_key(|at| self.members[*at].bytes);
        largest.inspect(|at| _ = self.members.remove(*at));
        self.turn = None;
    }

    fn take_turn(
        &mut self,
        searcher: &mut dyn Searcher,
        model: &Model,
        query: &mut GoalQuery,
    ) -> Result<Progress> {
        let mut context = Context { model, ceiling: self.ceiling(query), query };
        while let Some((at, left)) = self.turn.filter(|(_, left)| *left > 0) {
            context.query.effort.check()?;
            context.meter().spend(0)?;
            model.task.logic.work.take();
            let progress = searcher.step(&mut context)?;
            let work = 8 + model.task.logic.work.take();
            context.meter().charge(work);
            context.query.effort.add(work);
            let member = &mut self.members[at];
            member.work += work;
            (self.work, member.turns, self.turn) = (
                self.work + work,
                member.turns + 12 * work / member.share,
                Some((at, left.saturating_sub(work))),
            );
            if !matches!(progress, Progress::Going) {
                return Ok(progress);
            }
        }
        Ok(Progress::Going)
    }

    fn ceiling(&self, query: &GoalQuery) -> f64 {
        let member = self.turn.map(|(at, _)| &self.members[at]);
        let role = member.map(|member| member.role);
        match &self.best {
            _ if member.is_some_and(Member::finds_first) || query.domain.traits.wants_speed => f64::INFINITY,
            // Of the plans that are as cheap, the first in declared order is wanted.
            Some((path, _)) if role == Some(Role::LmCut) && !query.domain.traits.unranked => {
                (path.cost + 2.0 * rounding(path.cost)).next_up()
            }
            Some((path, _)) => path.cost - rounding(path.cost),
            None => query.ceiling,
        }
    }

    fn note(&mut self, at: usize, progress: Progress, model: &Model, query: &GoalQuery) {
        let (role, is_first) = (self.members[at].role, self.best.is_none());
        self.turn = None;
        let is_proof = matches!(role, Role::LmCut | Role::Blind);
        match progress {
            Progress::Going => {
                let leads = self.members[at].searcher.as_ref().is_none_or(|own| own.bound() >= self.bound());
                let member = &mut self.members[at];
                // Of two searches for a proof, the one with the higher bound is likely to end first.
                if is_proof && !leads && !is_first {
                    member.turns += LAGGING * 12 * TURN / member.share;
                }
                if role == Role::Restarts
                    && member.work > (500_000 + 500 * model.graph.size()) * (1 + member.restarts as usize)
                {
                    member.restart();
                }
                return;
            }
            Progress::Exhausted => self.is_proved = is_proof || matches!(role, Role::Greedy | Role::Restarts),
            Progress::Found(path) => {
                // Only in an exact task are the moves operators.
                let value = if query.domain.traits.wants_speed && model.task.is_exact {
                    makespan(&model.task, &path.moves)
                } else {
                    path.cost
                };
                let is_better =
                    self.best.as_ref().is_none_or(|(best, known)| (value, path.cost) < (*known, best.cost));
                self.is_proved = is_proof;
                if is_better || is_proof {
                    self.best = Some((path, value));
                    self.members
                        .iter_mut()
                        .filter(|member| member.role == Role::Polish)
                        .for_each(|member| member.searcher = None);
                } else if role == Role::Polish {
                    return;
                }
            }
        }
        match role {
            _ if self.is_proved => {}
            _ if is_first && self.best.is_some() => self.begin_improving(model, query),
            Role::Polish if self.members[at].searcher.is_none() => {}
            Role::Weighted if self.members[at].restarts < 64 => self.members[at].restart(),
            _ => _ = self.members.remove(at),
        }
    }

    fn begin_improving(&mut self, model: &Model, query: &GoalQuery) {
        let done = Vec::from_iter(self.members.extract_if(.., |member| member.finds_first()));
        if query.world.state.meter.holds_much() {
            crate::limits::discard(done);
        }
        let turns = self.members.iter().map(|member| member.turns).min().unwrap_or(0);
        let improvers = [
            (Role::Polish, 1, model.task.is_exact),
            (Role::Weighted, 1, self.aim != Aim::Any || query.domain.traits.durative),
        ];
        let improvers = improvers.into_iter().filter(|(.., is_used)| *is_used);
        self.members.extend(improvers.map(|(role, share, _)| Member::new(role, share, turns)));
        self.enough = match self.aim {
            Aim::Any => self.work + self.work / 2 + 64 * model.graph.size(),
            _ if query.domain.traits.has_no_proofs => 8 * self.work + 20_000 * model.graph.size(),
            _ => usize::MAX,
        };
    }

    fn searcher(
        &self,
        &Member { role, restarts, .. }: &Member,
        model: &mut Model,
        query: &mut GoalQuery,
    ) -> Result<Box<dyn Searcher>> {
        const WEIGHTS: [f64; 4] = [5.0, 3.0, 2.0, 1.5];
        if role == Role::Greedy && model.landmarks.is_none() {
            let (task, graph) = (&model.task, &model.graph);
            let mut plans = RelaxedPlans::new(graph, task, |_| 1);
            let found = plans
                .estimate(graph, task, &task.initial)
                .map(|_| Landmarks::find(graph, task, &plans, &query.world.state.meter));
            model.landmarks = found.transpose()?;
        }
        query.world.state.spend(model.graph.size())?;
        let space: Box<dyn Space> = if model.task.is_exact {
            Box::new(Packed::new(&model.task))
        } else {
            Box::new(Live::new(&model.task, query, self.counts_steps)?)
        };
        let costs = model.task.operators.iter().map(|operator| operator.cost);
        let least_cost = costs.reduce(f64::min).filter(|_| model.task.is_exact).unwrap_or(0.0);
        Ok(match (role, &self.best) {
            (Role::Polish, Some((path, _))) => Box::new(Polish::new(model, path)),
            (Role::Greedy | Role::Polish, _) => Box::new(Greedy::new(space, model, Style::default())),
            (Role::Restarts, _) => {
                Box::new(Greedy::new(space, model, Style { weight: None, seed: restarts + 1 }))
            }
            (Role::Width, _) => Box::new(Width::new(model)),
            (Role::LmCut, _) => Box::new(Optimal::new(
                space,
                Some(LmCut::new(&model.graph, &model.task, &query.world.state.meter)?),
                least_cost,
            )),
            (Role::Blind, _) => Box::new(Optimal::new(space, None, least_cost)),
            (Role::Weighted, _) => {
                let weight = Some(WEIGHTS[(restarts as usize).min(WEIGHTS.len() - 1)]);
                Box::new(Greedy::new(space, model, Style { weight, seed: restarts }))
            }
        })
    }
}
