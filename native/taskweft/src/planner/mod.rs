//! Puts the machine together with the controls that a call needs, and runs it to an answer.

mod replan;
mod scout;
mod stored;
mod tiers;

pub(crate) use replan::replan;
pub use stored::{load, recall};

use std::time::Duration;

use hashbrown::HashSet;
use tiers::Tiers;

use crate::diagnostics::Diagnostic;
use crate::error::{Cause, Error, Result};
use crate::explain::{self, Reason, Recorder};
use crate::limits::Meter;
use crate::model::{Call, Domain, Objective, Problem, Quality};
use crate::optimise::{Event, Optimiser};
use crate::repair::{self, Progress, Repairer, Strategy};
use crate::replay::Trace;
use crate::search::{Control, Dependency, Machine, Options, Plain, Status};
use crate::solution::{Mark, Solution};
use crate::state::{Fingerprint, State, Symbol, Value};
use crate::validate::{self, Ending, Given};

/// The shares of the time limit that are kept for rebuilding the best plan, and for explaining.
const FOR_REPLAY: f32 = 0.04;
const FOR_REASONS: f32 = 0.15;

/// The search for one problem's plan. After a pause, a question or a spent slice, it goes on when it is run again.
pub struct Search<'d> {
    pub(crate) machine: Machine<'d>,
    /// The solution before any history.
    pub(crate) initial: Mark,
    repair: Option<Box<Repair<'d>>>,
    optimiser: Option<Box<Optimiser<'d>>>,
    /// The optimiser has stopped.
    is_over: bool,
    /// Each worker looks for a better plan in a way of its own, and only the first for a proof.
    pub worker: u64,
    /// It pauses at each better plan.
    pub reports: bool,
    /// If it comes to a limit, it says how far it got.
    pub explains: bool,
    given: Option<Enumeration>,
}

/// The plans that `next_plan` has given.
#[derive(Default)]
struct Enumeration {
    seen: HashSet<Fingerprint>,
    /// The machine still stands at the last of them.
    is_at_last: bool,
}

struct Repair<'d> {
    repairer: Repairer<'d>,
    tiers: Tiers,
    /// No step of the old plan was left.
    was_over: bool,
}

impl<'d> Search<'d> {
    #[inline(always)]
    pub fn new(domain: &'d Domain, problem: &'d Problem, state: State<'d>) -> Result<Self> {
        problem.tasks(domain)?;
        let machine = Machine::new(Solution::new(domain, problem, state));
        Ok(Self {
            initial: machine.origin,
            machine,
            repair: None,
            optimiser: None,
            is_over: false,
            worker: 0,
            reports: false,
            explains: false,
            given: None,
        })
    }

    pub fn found(&self) -> &Solution<'d> {
        &self.machine.solution
    }

    /// The plan that has been found, or else the part of one that the search stands at.
    #[inline]
    pub fn solution(&mut self) -> &mut Solution<'d> {
        &mut self.machine.solution
    }

    /// The calls that can run in the present state.
    pub fn applicable(&mut self) -> Result<Vec<Call>> {
        crate::classical::applicable(self.machine.solution.domain, &mut self.machine.solution.world)
    }

    /// The number of tasks taken up so far.
    pub fn decompositions(&self) -> u64 {
        self.machine.decompositions
    }

    /// None unless the search minimises something, as a goal at top level does.
    pub fn quality(&self) -> Option<Quality> {
        let Some(optimiser) = &self.optimiser else { return self.machine.quality() };
        let is_sound = !self.machine.solution.problem.traits.has_no_proofs;
        Some(if is_sound { optimiser.quality() } else { Quality { is_optimal: false, bound: None } })
    }

    pub(crate) fn repairer(&self) -> Option<&Repairer<'d>> {
        self.repair.as_ref().map(|repair| &repair.repairer)
    }

    /// Makes the next run give the best plan so far. False if there is none.
    pub(crate) fn settle_for_best(&mut self) -> bool {
        self.is_over = self.has_plan();
        self.is_over
    }

    /// Looks for a way in which a repair's steps are just these, for at most `allowed` tasks.
    pub(crate) fn follow(&mut self, steps: &[Call], allowed: u64) -> Result<Status> {
        let (mut given, until) =
            (Given::new(self.found(), steps, Ending::Exact), self.machine.decompositions + allowed);
        let mut controls: Vec<&mut dyn Control<'d>> = Vec::new();
        if let Some(repair) = self.repair.as_deref_mut() {
            given.finished = repair.repairer.known.past.clone();
            controls.push(&mut repair.repairer);
        }
        controls.push(&mut given);
        self.machine.options = validate::FOLLOWING;
        self.machine.run(&mut controls as &mut dyn Control, until)
    }

    pub(crate) fn has_plan(&self) -> bool {
        self.optimiser.as_ref().is_some_and(|optimiser| optimiser.has_plan())
    }

    pub fn trace(&self) -> Result<Trace> {
        Ok(Trace::of(&self.machine.solution, self.record()?))
    }

    /// The history and the remainder that a repaired plan starts from, as JSON; empty for a first plan.
    pub fn record(&self) -> Result<Vec<u8>> {
        self.repair
            .as_ref()
            .map_or(Ok(Vec::new()), |repair| repair::to_record(&self.machine, &repair.repairer))
    }

    /// Makes the next run search from the start, with the memory that this one has taken.
    pub fn restart(&mut self) {
        (self.optimiser, self.is_over) = (None, false);
        self.machine.reset(Options::default());
    }

    /// Runs to a plan, or fails with `no_plan`.
    pub fn solve(&mut self) -> Result<()> {
        if self.run(u64::MAX)? == Status::Found { Ok(()) } else { Err(Cause::NoPlan.into()) }
    }

    /// Takes up at most `allowed` tasks.
    #[inline]
    pub fn run(&mut self, allowed: u64) -> Result<Status> {
        let until = self.machine.decompositions.saturating_add(allowed);
        if self.explains {
            self.solution().world.state.meter.reserve(FOR_REASONS);
        }
        let status = match self.machine.solution.problem.minimize {
            Some(objective) => self.optimise(objective, until),
            None => self.find(until),
        };
        self.solution().world.state.meter.reserve(0.0);
        status.map_err(
            |error| if self.explains && error.is_budget() { self.explain_limit(error) } else { error },
        )
    }

    /// Runs to a plan that it has not given before or, with an objective, to a better one.
    pub fn next_plan(&mut self) -> Result<Status> {
        let minimize = self.machine.solution.problem.minimize;
        self.machine.options.enumerates = minimize.is_none();
        loop {
            if std::mem::take(&mut self.given.get_or_insert_default().is_at_last) {
                self.look_further();
            }
            let status = match minimize {
                Some(objective) => self.improve(objective, u64::MAX)?,
                None => self.find(u64::MAX)?,
            };
            self.solution().world.state.meter.reserve(0.0);
            let fingerprint = self.plan_fingerprint();
            let given = self.given.get_or_insert_default();
            given.is_at_last = status == Status::Found;
            if !given.is_at_last || minimize.is_some() || given.seen.insert(fingerprint) {
                return Ok(status);
            }
        }
    }

    /// Lets `next_plan` give its last plan again, since the answer could not be written.
    pub fn take_back(&mut self) {
        let fingerprint = self.plan_fingerprint();
        if let Some(given) = &mut self.given {
            given.seen.remove(&fingerprint);
            given.is_at_last = false;
        }
    }

    /// Two plans with the same calls count as one.
    fn plan_fingerprint(&self) -> Fingerprint {
        self.found()
            .calls()
            .iter()
            .fold(Fingerprint::EMPTY, |fingerprint, call| fingerprint.join(call.fingerprint()))
    }

    fn look_further(&mut self) {
        match &mut self.optimiser {
            Some(optimiser) => optimiser.move_on(),
            None => self.machine.reject_plan(Dependency::Time),
        }
    }

    /// Runs the machine to its next plan. A repair that finds none, or is slow to, tries again with more leeway.
    #[inline]
    fn find(&mut self, until: u64) -> Result<Status> {
        if self.repair.is_none() && self.optimiser.is_none() {
            let Solution { domain, problem, added, .. } = self.machine.solution;
            let is_first_of_any =
                problem.traits.unranked && !domain.methods.is_empty() && self.given.is_none();
            return match is_first_of_any && until == u64::MAX && added.is_empty() {
                true => scout::find(&mut self.machine),
                false => self.machine.run(&mut Plain, until),
            };
        }
        loop {
            let has_plan = self.has_plan();
            let limit =
                self.repair.as_ref().filter(|_| !has_plan).map_or(u64::MAX, |repair| repair.tiers.until());
            let status = self.drive(None, until.min(limit))?;
            let Some(Repair { repairer, tiers, .. }) = self.repair.as_deref_mut().filter(|_| !has_plan)
            else {
                return Ok(status);
            };
            let leeway = match status {
                Status::Found => return Ok(status),
                Status::Paused if self.machine.decompositions >= until => return Ok(status),
                Status::Paused => tiers.stalled(&self.machine),
                Status::Exhausted => match tiers.exhausted(&self.machine) {
                    None => return Ok(status),
                    next => next,
                },
            };
            if let Some(leeway) = leeway {
                repairer.leeway = leeway;
                self.machine.reset(Options::default());
                // What the optimiser has made of the tasks holds only for one leeway.
                if self.optimiser.take().is_some() {
                    return Ok(Status::Paused);
                }
            }
        }
    }

    fn drive(&mut self, recorder: Option<&mut Recorder>, until: u64) -> Result<Status> {
        let mut controls: Vec<&mut dyn Control<'d>> = Vec::new();
        controls.extend(recorder.map(|recorder| recorder as _));
        controls.extend(self.repair.as_deref_mut().map(|repair| &mut repair.repairer as _));
        controls.extend(self.optimiser.as_deref_mut().map(|optimiser| &mut optimiser.pruning as _));
        match &mut controls[..] {
            [only] => self.machine.run(*only, until),
            _ => self.machine.run(&mut controls as &mut dyn Control, until),
        }
    }

    /// Runs to a better plan than the best so far. With a plan in hand, a limit only ends the search.
    fn improve(&mut self, objective: Objective, until: u64) -> Result<Status> {
        while !self.is_over {
            match self.improve_a_while(objective, until) {
                Ok(None) => {}
                Ok(Some(status)) => return Ok(status),
                Err(error) if self.has_plan() && error.is_budget() => self.is_over = true,
                Err(error) => return Err(error),
            }
        }
        Ok(Status::Exhausted)
    }

    fn improve_a_while(&mut self, objective: Objective, until: u64) -> Result<Option<Status>> {
        let optimiser = match &mut self.optimiser {
            Some(optimiser) => optimiser,
            none => {
                let (known, in_hand) = self
                    .repair
                    .as_ref()
                    .map(|repair| (repair.repairer.known.clone(), repair.repairer.in_hand()))
                    .unwrap_or_default();
                none.insert(Box::new(Optimiser::new(
                    &mut self.machine,
                    objective,
                    known,
                    self.worker,
                    in_hand,
                )?))
            }
        };
        if optimiser.has_plan() {
            let meter = &mut self.machine.solution.world.state.meter;
            meter.reserve(FOR_REPLAY.max(1.5 * optimiser.making.div_duration_f32(meter.limits().time)));
        }
        match optimiser.advance(&mut self.machine, base_of(&mut self.repair, &mut Plain), until)? {
            Event::Better => return Ok(Some(Status::Found)),
            Event::Paused => return Ok(Some(Status::Paused)),
            Event::Search(limit) => {
                let status = self.find(limit)?;
                self.optimiser.iter_mut().for_each(|optimiser| optimiser.report(&mut self.machine, status));
            }
            Event::Over => self.is_over = true,
        }
        Ok(None)
    }

    #[inline(never)]
    fn optimise(&mut self, objective: Objective, until: u64) -> Result<Status> {
        loop {
            match self.improve(objective, until)? {
                Status::Found if self.reports => {
                    self.look_further();
                    return Ok(Status::Paused);
                }
                Status::Found => self.look_further(),
                Status::Paused => return Ok(Status::Paused),
                Status::Exhausted => return self.finish(),
            }
        }
    }

    /// Goes back to the best plan, once the search for a better one is over.
    fn finish(&mut self) -> Result<Status> {
        let Some(optimiser) = self.optimiser.as_mut().filter(|optimiser| optimiser.has_plan()) else {
            return Ok(Status::Exhausted);
        };
        self.machine.forget();
        let meter = &mut self.machine.solution.world.state.meter;
        meter.reserve(0.0);
        meter.forgive_memory();
        meter.forgive_time();
        optimiser.finish(&mut self.machine, base_of(&mut self.repair, &mut Plain)).map(|()| Status::Found)
    }

    /// Goes on under a new meter. With a plan in hand, the time to rebuild it is kept however long a predicate has taken.
    pub(crate) fn resume(&mut self, meter: Meter, earlier: Duration) {
        let most = if self.has_plan() { meter.limits().time.mul_f32(1.0 - FOR_REPLAY) } else { earlier };
        self.solution().world.state.meter.continue_as(meter, earlier.min(most));
    }

    /// Makes this the search for what is left of the plan that it holds, which must mark its rounds.
    pub fn repair(&mut self, progress: &Progress) -> Result<()> {
        let (was_over, size) =
            (progress.finished.len() == self.machine.solution.step_count(), self.machine.solution.log.len());
        let earlier = self.repair.take();
        let repairer = repair::after(
            &mut self.machine,
            self.initial,
            earlier.as_ref().map(|earlier| &earlier.repairer),
            progress,
        )?;
        self.begin_repair(repairer, size, was_over);
        Ok(())
    }

    pub(crate) fn begin_repair(&mut self, repairer: Repairer<'d>, size: usize, was_over: bool) {
        let tiers = Tiers::new(repairer.most_leeway(), size, &self.machine);
        self.repair = Some(Box::new(Repair { repairer, tiers, was_over }));
        self.restart();
    }

    /// How a repair found its plan, and the places of the steps that do again what a finished step did.
    pub fn outcome(&mut self) -> (Strategy, Vec<usize>) {
        let (solution, Some(repair)) = (&self.machine.solution, self.repair.as_deref_mut()) else {
            return (Strategy::Continue, Vec::new());
        };
        let strategy = match repair.repairer.gives_up() {
            true => Strategy::Retry,
            false if repair.was_over && solution.steps.is_empty() => Strategy::Complete,
            false => Strategy::Continue,
        };
        (strategy, repair.repairer.repeats(solution))
    }

    /// The calls that finished before the plan, and those that it must not make.
    pub fn history(&self) -> [Vec<(Symbol, &[Value])>; 2] {
        let Some(history) = self.repair.as_ref().map(|repair| &repair.repairer.history) else {
            return Default::default();
        };
        let finished =
            history.steps.iter().take(history.finished).map(|step| (step.call.name, &step.call.args[..]));
        [finished.collect(), history.banned.iter().map(|call| (call.name, &call.args[..])).collect()]
    }

    /// Makes given steps the plan, or says which is the first wrong one. `unreadable` is the fault of a further step.
    pub fn validate(&mut self, steps: &[Call], unreadable: Option<Error>) -> Result<()> {
        validate::validate(&mut self.machine, steps, unreadable)
    }

    /// Follows a search that has found no plan: each guard that failed at the furthest point.
    pub fn why_no_plan(&mut self) -> Result<Vec<Diagnostic>> {
        self.reasons().and_then(|reasons| explain::locate(&self.machine.solution, &reasons))
    }

    pub(crate) fn reasons(&mut self) -> Result<Vec<Reason>> {
        self.solution().world.state.meter.leave_slice()?;
        let recorder = Recorder::from(self.machine.rounds.furthest);
        self.machine.restart_round();
        self.record_failures(recorder)
    }

    #[cold]
    fn explain_limit(&mut self, limit: Error) -> Error {
        if let Err(suspension) = self.machine.solution.world.state.meter.leave_slice() {
            return suspension;
        }
        self.machine.forget();
        self.machine.solution.world.state.meter.forgive_memory();
        self.machine.reset(Options::default());
        let reasons = self
            .record_failures(Recorder::default())
            .and_then(|reasons| explain::locate(&self.machine.solution, &reasons));
        match reasons {
            Ok(reasons) if !reasons.is_empty() => Cause::Unfinished { limit, reasons }.into(),
            _ => limit,
        }
    }

    /// Searches again until the reasons stop changing. What it has by then stands, even if the budget ends first.
    fn record_failures(&mut self, mut recorder: Recorder) -> Result<Vec<Reason>> {
        const PATIENCE: u64 = 100_000;
        self.solution().world.state.meter.reserve(FOR_REPLAY);
        let outcome = loop {
            let before = (recorder.furthest(), recorder.reasons.len());
            match self.drive(Some(&mut recorder), self.machine.decompositions + PATIENCE) {
                Ok(Status::Paused)
                    if before.1 == 0 || before != (recorder.furthest(), recorder.reasons.len()) => {}
                outcome => break outcome,
            }
        };
        let world = &mut self.machine.solution.world;
        world.failed_guards = None;
        world.state.meter.reserve(0.0);
        world.state.meter.forgive_memory();
        outcome.err().filter(|error| !error.is_budget()).map_or(Ok(recorder.reasons), Err)
    }
}

/// The control that every search and replay runs under.
fn base_of<'a, 'd>(repair: &'a mut Option<Box<Repair<'d>>>, plain: &'a mut Plain) -> &'a mut dyn Control<'d> {
    repair.as_deref_mut().map_or(plain as _, |repair| &mut repair.repairer as _)
}
