//! The search for the best plan.
//!
//! Four searches take turns on one machine. Branch and bound finds the first plan and the proofs. Two local searches work
//! on models of a plan: one orders the steps on their resources, and one chooses the ways of the tasks and their order on
//! the state. A third changes any plan a little and has the machine plan it again. Only the machine makes plans, so each
//! is valid whatever the models leave out.

mod blueprint;
mod branches;
mod guide;
mod incumbent;
mod local;
mod lower_bounds;
mod neighbours;
mod pacing;
mod probe;
mod pruning;
mod resources;

pub(crate) use blueprint::Blueprint;

use std::time::Duration;

use blueprint::Reader;
use guide::Guide;
use incumbent::Incumbent;
use local::Local;
use pacing::{Pacing, Searcher};
use pruning::{Ceiling, Pruning};

use crate::error::Result;
use crate::model::{EXACT_COSTS, Objective, Quality};
use crate::schedule::Sharing;
use crate::search::{Control, Machine, Options, Prospects, Rounds, Status};
use crate::solution::{Mode, Order};
use crate::state::Fingerprint;

pub(crate) enum Event {
    /// The machine stands at a better plan, and stays there until `move_on`.
    Better,
    Paused,
    /// The caller is to run the machine under `pruning` up to this count, and `report` how that ended.
    Search(u64),
    Over,
}

enum Turn {
    /// The one that comes next, if that has been settled.
    Between(Option<(Searcher, u64)>),
    /// Branch and bound, up to a count. With none, it is the first search, and goes on while it meets few failures.
    Proof(Option<u64>),
    Model(Searcher, u64),
    Neighbours(u64),
    /// The machine follows a guide, since the given time. Neighbours follow each other up to the count.
    Guided(Box<Guide>, Searcher, Duration, u64),
    Over,
}

pub(crate) struct Optimiser<'d> {
    objective: Objective,
    pub(crate) pruning: Pruning,
    local: Local<'d>,
    pacing: Pacing,
    best: Option<Incumbent>,
    turn: Turn,
    /// The count of decompositions up to which the turns have been paid for.
    paid: u64,
    /// The count at which it next looks at how branch and bound is doing.
    look: u64,
    is_at_best: bool,
    is_unreported: bool,
    is_proved: bool,
    /// None until the tasks have been looked at for one.
    bound: Option<f64>,
    /// How long the machine takes to make a plan whose way is known.
    pub(crate) making: Duration,
}

impl<'d> Optimiser<'d> {
    /// Each `worker` searches otherwise. A repair starts from the plan `in_hand`.
    pub(crate) fn new(
        machine: &mut Machine<'d>,
        objective: Objective,
        prospects: Prospects,
        worker: u64,
        in_hand: Option<Blueprint>,
    ) -> Result<Self> {
        let mut optimiser = Self {
            objective,
            pruning: Pruning::new(&mut machine.solution, objective, prospects.clone())?,
            local: Local::new(objective, prospects, worker, in_hand.clone()),
            pacing: Pacing::default(),
            best: None,
            turn: Turn::Proof(None),
            paid: machine.decompositions,
            look: 0,
            is_at_best: false,
            is_unreported: false,
            is_proved: false,
            bound: None,
            making: Duration::ZERO,
        };
        optimiser.pacing.is_helper = worker > 0;
        if let Some(blueprint) = in_hand {
            let patience =
                1024 + 16 * machine.solution.past.finished as u64 + 16 * blueprint.moves.len() as u64;
            optimiser.follow(
                machine,
                Guide::new(Reader::new(blueprint), false, patience),
                Searcher::Proof,
                0,
            );
        }
        Ok(optimiser)
    }

    pub(crate) fn has_plan(&self) -> bool {
        self.best.is_some()
    }

    pub(crate) fn quality(&self) -> Quality {
        let (value, bound) = (self.best.as_ref().map_or(f64::INFINITY, |best| best.value), self.bound());
        // Sums past this are rounded.
        let is_optimal = value < EXACT_COSTS && (self.is_proved || !Ceiling::Below(value).admits(bound));
        Quality { is_optimal, bound: Some(if is_optimal { value } else { bound.min(value) }) }
    }

    fn bound(&self) -> f64 {
        self.bound.unwrap_or(0.0).max(self.local.bound().unwrap_or(0.0))
    }

    fn ceiling(&self) -> Ceiling {
        self.best.as_ref().map_or(Ceiling::None, |best| Ceiling::Below(best.value))
    }

    /// Leaves the machine at the best plan, and ends the search.
    pub(crate) fn finish(&mut self, machine: &mut Machine<'d>, base: &mut dyn Control<'d>) -> Result<()> {
        self.turn = Turn::Over;
        self.best.iter().filter(|_| !self.is_at_best).try_for_each(|best| best.rebuild(machine, base))?;
        self.is_at_best = true;
        Ok(())
    }

    pub(crate) fn move_on(&mut self) {
        self.is_unreported = false;
    }

    /// Searches until `machine.decompositions` is `until`, under the caller's own control.
    pub(crate) fn advance(
        &mut self,
        machine: &mut Machine<'d>,
        base: &mut dyn Control<'d>,
        until: u64,
    ) -> Result<Event> {
        const BETWEEN_LOOKS: u64 = 512;
        const FIRST_FAILURES: u64 = 4096;
        loop {
            let (now, is_settled) =
                (machine.decompositions, self.best.as_ref().is_some_and(|best| !best.may_yield));
            if self.is_unreported {
                return Ok(Event::Better);
            } else if matches!(self.turn, Turn::Over) || (is_settled && self.quality().is_optimal) {
                return Ok(Event::Over);
            } else if now >= until {
                return Ok(Event::Paused);
            }
            match self.turn {
                // The looks come at fixed counts, so that where a slice ends makes no difference.
                Turn::Proof(end) if now < end.unwrap_or(u64::MAX).min(self.look) => {
                    self.is_at_best = false;
                    return Ok(Event::Search(end.unwrap_or(u64::MAX).min(self.look).min(until)));
                }
                Turn::Proof(end) if end.map_or(self.pruning.failures < FIRST_FAILURES, |end| now < end) => {
                    machine.decompositions += self.pruning.take_effort();
                    self.look = machine.decompositions + BETWEEN_LOOKS;
                }
                Turn::Proof(_) => self.end_turn(machine, Searcher::Proof),
                Turn::Between(None) => self.choose_turn(machine),
                Turn::Between(Some((searcher, allowance))) => {
                    self.begin_turn(machine, base, searcher, allowance)?
                }
                Turn::Model(searcher, end) => self.work_on_model(machine, searcher, end, until)?,
                Turn::Neighbours(end) => match self.local.next_neighbour().filter(|_| now < end) {
                    Some((guide, ceiling)) => {
                        self.follow(machine, guide, Searcher::Neighbours, end);
                        self.pruning.ceiling = ceiling;
                    }
                    None => self.end_turn(machine, Searcher::Neighbours),
                },
                Turn::Guided(..) => self.run_guide(machine, base, until)?,
                Turn::Over => {}
            }
        }
    }

    /// Takes in how a search that was asked for has ended.
    pub(crate) fn report(&mut self, machine: &mut Machine<'d>, status: Status) {
        match (status, &self.turn) {
            (Status::Found, &Turn::Proof(end)) => {
                self.keep(machine, Searcher::Proof, true);
                self.pruning.ceiling = self.ceiling();
                let end = end.filter(|end| *end < u64::MAX);
                self.turn =
                    Turn::Proof(Some(end.unwrap_or(machine.decompositions + self.pacing.head_start())));
                machine.reject_plan(self.pruning.dependency(&machine.solution));
            }
            (Status::Exhausted, _) => (self.turn, self.is_proved) = (Turn::Over, true),
            _ => {}
        }
    }

    fn keep(&mut self, machine: &Machine<'d>, finder: Searcher, is_in_order: bool) {
        let value = machine.solution.measure(self.objective);
        let best = Incumbent::of(&machine.solution, value, is_in_order);
        (self.is_at_best, self.is_unreported) = (true, self.ceiling().admits(value));
        if self.is_unreported {
            self.pay(machine, finder);
            self.pacing.credit(finder, machine.solution.steps.len(), best.has_branches);
            self.local.note_better_plan(finder);
        }
        // Until a guide has been timed, a microsecond for each task is a fair guess.
        if self.best.replace(best).is_none() {
            self.making = self.making.max(Duration::from_micros(machine.solution.log.len() as u64));
        }
    }

    fn pay(&mut self, machine: &Machine, searcher: Searcher) {
        self.pacing.charge(
            searcher,
            machine.decompositions - std::mem::replace(&mut self.paid, machine.decompositions),
        );
    }

    fn end_turn(&mut self, machine: &Machine, searcher: Searcher) {
        self.pay(machine, searcher);
        self.turn = match self.turn {
            // With no plan and nobody else to look for one, the search is better not started again.
            Turn::Proof(_) if self.best.is_none() && self.pacing.has_only_proof() => {
                Turn::Proof(Some(u64::MAX))
            }
            _ => Turn::Between(None),
        };
    }

    fn choose_turn(&mut self, machine: &Machine) {
        let is_late = self.best.is_some()
            && machine.solution.world.state.meter.time_left() < 1.5 * self.making.as_secs_f32();
        self.turn = self
            .pacing
            .next(self.local.is_hurried())
            .filter(|_| !is_late)
            .map_or(Turn::Over, |next| Turn::Between(Some(next)));
    }

    fn begin_turn(
        &mut self,
        machine: &mut Machine<'d>,
        base: &mut dyn Control<'d>,
        searcher: Searcher,
        allowance: u64,
    ) -> Result<()> {
        machine.solution.world.state.meter.leave_slice()?;

        self.is_at_best = false;
        if self.bound.is_none() && self.best.is_some() {
            self.bound = Some(self.root_bound(machine, base)?);
            return Ok(());
        }
        if searcher == Searcher::Proof {
            match &self.best {
                Some(best) if best.has_branches && !machine.solution.problem.traits.unranked => {
                    machine.reset_to(Rounds::whole())
                }
                _ => machine.reset(Options::default()),
            }
            self.pruning.ceiling = self
                .best
                .as_ref()
                .filter(|best| best.may_yield)
                .map_or(self.ceiling(), |best| Ceiling::UpTo(best.value));
            self.turn = Turn::Proof(Some(machine.decompositions + allowance));
        } else if self.local.prepare(searcher, machine, base, self.best.as_ref())? {
            let end = machine.decompositions + allowance;
            self.turn = if searcher == Searcher::Neighbours {
                Turn::Neighbours(end)
            } else {
                Turn::Model(searcher, end)
            };
            [Searcher::Branches, Searcher::Neighbours]
                .into_iter()
                .filter(|_| self.local.bound().is_some())
                .for_each(|other| self.pacing.retire(other));
        } else {
            self.pacing.rest(searcher);
            self.end_turn(machine, searcher);
        }
        Ok(())
    }

    /// The highest bound on the way to the first choice, which every plan takes.
    fn root_bound(&mut self, machine: &mut Machine<'d>, base: &mut dyn Control<'d>) -> Result<f64> {
        const MOST_EFFORT: u64 = 4096;
        let (mode, mut bound, mut effort) = (Mode { order: Order::Free, sharing: Sharing::Deferred }, 0.0, 0);
        machine.reset_to(Rounds::guided(if machine.solution.timeline.is_some() {
            mode
        } else {
            Mode::default()
        }));
        self.pruning.ceiling = Ceiling::None;
        while machine
            .run(&mut vec![&mut *base as &mut dyn Control, &mut self.pruning], machine.decompositions + 1)?
            == Status::Paused
            && !machine.has_choices()
        {
            // Inside a fork each bound goes through all its branches, and they seldom differ.
            if effort < MOST_EFFORT || machine.solution.tasks.frontier.fingerprint == Fingerprint::EMPTY {
                bound = self.pruning.bound(&mut machine.solution)?.max(bound);
                effort += self.pruning.take_effort();
            }
        }
        Ok(bound)
    }

    fn work_on_model(
        &mut self,
        machine: &mut Machine<'d>,
        searcher: Searcher,
        end: u64,
        until: u64,
    ) -> Result<()> {
        let is_late = |machine: &Machine| {
            machine.solution.world.state.meter.time_left() < 1.5 * self.making.as_secs_f32() + 0.002
        };
        let is_spent = |machine: &Machine, local: &Local| {
            machine.decompositions >= end && (self.best.is_some() || !local.is_building())
        };
        let mut is_done = is_spent(machine, &self.local);
        while !is_done && machine.decompositions < until {
            let value = self.local.step(searcher, machine)?;
            let is_awaited = if self.best.is_some() { value <= self.bound() } else { value.is_finite() };
            is_done = is_spent(machine, &self.local)
                || is_awaited
                || self.local.has_given_up(searcher)
                || is_late(machine);
        }
        if is_done {
            match self.local.offer(searcher, machine, self.ceiling())? {
                Some(guide) => {
                    self.pay(machine, searcher);
                    self.follow(machine, guide, searcher, 0)
                }
                None => self.end_turn(machine, searcher),
            }
        }
        Ok(())
    }

    fn follow(&mut self, machine: &mut Machine<'d>, guide: Guide, searcher: Searcher, end: u64) {
        let blueprint = &guide.reader.blueprint;

        machine.decompositions += blueprint.moves.len() as u64;
        machine.reset_to(Rounds::guided(blueprint.mode));
        (self.pruning.ceiling, self.is_at_best) = (Ceiling::None, false);
        self.turn = Turn::Guided(Box::new(guide), searcher, machine.solution.world.state.meter.spent(), end);
    }

    fn run_guide(&mut self, machine: &mut Machine<'d>, base: &mut dyn Control<'d>, until: u64) -> Result<()> {
        let Turn::Guided(guide, searcher, began, end) = &mut self.turn else { return Ok(()) };
        let status =
            machine.run(&mut vec![base as &mut dyn Control, &mut **guide, &mut self.pruning], until)?;
        let (searcher, began, end, value) =
            (*searcher, *began, *end, machine.solution.measure(self.objective));
        if status == Status::Paused {
            return Ok(());
        } else if status == Status::Found && machine.solution.head.is_none() {
            match searcher {
                Searcher::Neighbours => self.local.accept_neighbour(machine, value),
                _ => {
                    self.making = machine.solution.world.state.meter.spent().saturating_sub(began);
                    self.pacing.making = machine.decompositions - self.paid;
                }
            }
            if self.ceiling().admits(value) {
                self.keep(machine, searcher, false);
            }
        }
        match searcher {
            Searcher::Neighbours => {
                machine.decompositions += self.pruning.take_effort();
                self.turn = Turn::Neighbours(end)
            }
            // The plan in hand has had its turn, and branch and bound has its head start.
            Searcher::Proof => self.turn = Turn::Between(Some((Searcher::Proof, self.pacing.head_start()))),
            _ => self.end_turn(machine, searcher),
        }
        Ok(())
    }
}
