//! Runs a few tasks by themselves, in a given way, and notes what they cost, need and touch.
//!
//! Local search asks that millions of times, so a probe builds no tree and no temporal network. Its way is given as
//! *pins*: the number of the alternative at each method, and the key at each `each`. Where the pins run out it stops and
//! says what could come next, which is how the ways of a task are listed.

mod agenda;
mod nature;
mod run;

pub(super) use agenda::Agenda;
pub(super) use nature::{Nature, Role};
pub(super) use run::{Shared, Touch};

use run::{MOST_TOUCHES, Run};
use smallvec::SmallVec;

use super::blueprint::{self, Advice, Move};
use crate::diagnostics::Place;
use crate::error::{Error, Result, Suspension, unless_faulty};
use crate::eval::{Access, Amounts, Demand, World};
use crate::ids::ActionId;
use crate::model::{Alternative, Domain, Expr, ForEach, Form, Guard, Method, Step};
use crate::schedule::Times;
use crate::search::{Prospect, Prospects};
use crate::solution::{Solution, Work};
use crate::state::{Cell, Fingerprint, Symbol, Value};
use crate::time::Clock;

/// A run with more tasks than this is no piece for local search.
const MOST_TASKS: usize = 1024;

pub(super) type Pins = SmallVec<Value, 2>;

#[derive(Clone, Copy, Default)]
pub(super) struct Script<'p> {
    pub(super) pins: &'p [Value],
    /// It stops after this many tasks.
    pub(super) length: Option<u16>,
    /// It looks for a place at which the steps of other branches may come between its own.
    pub(super) may_cut: bool,
    /// It goes on past a failed check, if another state might pass that.
    pub(super) is_lenient: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Done,
    Failed,
    /// The pins have run out.
    Open,
    /// After this many pins and tasks.
    Cut(usize, u16),
    TooLarge,
}

/// An alternative with terms, whose end is marked on the agenda.
struct Scope {
    first: u16,
    max_span: Option<i64>,
    holds: SmallVec<Symbol, 2>,
}

pub(super) struct Probe<'d> {
    pub(super) run: Run<'d>,
    pub(super) nature: Nature,
    pub(super) capacities: Amounts,
    /// Unless it is, steps take no time and need nothing.
    pub(super) is_timed: bool,
    /// In units of the meter.
    pub(super) work: u64,
    domain: &'d Domain,
    clock: Clock,
    prospects: Prospects,
    accesses: Vec<(Cell, Access)>,
    scopes: Vec<Scope>,
    used_pins: usize,
    /// The resources of the last step. A branch keeps those that the next names too, so nothing can come between.
    in_hand: Vec<Symbol>,
}

impl<'d> Probe<'d> {
    pub(super) fn new(solution: &mut Solution<'d>, prospects: Prospects) -> Result<Self> {
        let (domain, world) = (solution.domain, &mut solution.world);
        Ok(Self {
            run: Run::default(),
            nature: Nature::of(domain, world)?,
            capacities: solution
                .timeline
                .as_ref()
                .map(|timeline| timeline.capacities.clone())
                .unwrap_or_default(),
            is_timed: true,
            work: 0,
            domain,
            clock: solution.problem.clock,
            prospects,
            accesses: Vec::new(),
            scopes: Vec::new(),
            used_pins: 0,
            in_hand: Vec::new(),
        })
    }

    /// Runs the tasks in the present state, which the caller must undo. A fault of the document counts as a failure,
    /// since no plan need ever be in this state.
    pub(super) fn run(
        &mut self,
        world: &mut World<'d>,
        agenda: &Agenda<'d>,
        script: Script,
    ) -> Result<Ending> {
        let run = &mut self.run;
        run.agenda.become_copy_of(agenda);
        (run.cost, run.setting, run.exceeded, run.has_terms, self.used_pins) = (0.0, None, None, false, 0);
        run.is_excused = false;
        run.steps.clear();
        run.touches.clear();
        run.spans.clear();
        run.open.clear();
        run.doubted.clear();
        run.moves.iter_mut().for_each(Vec::clear);
        self.scopes.clear();
        world.accesses = Some(std::mem::take(&mut self.accesses));
        let ending = self.tasks(world, script);
        self.run.absorb(world, &self.nature);
        self.accesses = world.accesses.take().unwrap_or_default();
        let last = self.run.steps.len().saturating_sub(1) as u16;
        for touch in &mut self.run.touches {
            (touch.first, touch.last) = (touch.first.min(last), touch.last.min(last));
            if let (Shared::Cell(cell), true) = (touch.shared, touch.writes) {
                touch.value = world.state.raw(cell);
            }
        }
        match ending {
            Err(error) if self.must_not_ask(&error) => Ok(Ending::Failed),
            ending => Ok(unless_faulty(ending)?.unwrap_or(Ending::Failed)),
        }
    }

    /// The moves of a run, the first of which is in the given context.
    pub(super) fn moves(
        &mut self,
        world: &mut World<'d>,
        agenda: &Agenda<'d>,
        script: Script,
        mut context: Fingerprint,
    ) -> Result<(Ending, Vec<Move>)> {
        self.run.moves = Some(Vec::new());
        let (ending, mut moves) =
            (self.run(world, agenda, script), self.run.moves.take().unwrap_or_default());
        moves.iter_mut().for_each(|step| step.context = std::mem::replace(&mut context, step.task));
        ending.map(|ending| (ending, moves))
    }

    fn tasks(&mut self, world: &mut World<'d>, script: Script) -> Result<Ending> {
        let mut last_step = (0, 0);
        for taken in 0..script.length.unwrap_or(u16::MAX) {
            let Some((work, args)) = self.run.agenda.get(0) else { break };
            if taken as usize > MOST_TASKS || self.run.touches.len() > MOST_TOUCHES {
                return Ok(Ending::TooLarge);
            }
            if let Some(moves) = self.run.moves.as_mut().filter(|_| !work.is_marker()) {
                let task = work.fingerprint().with_values(args);
                moves.push(Move { task, context: task, advice: Advice::Any, rank: 0, start: None });
            }
            let is_banned = |action| self.prospects.of(action, Some(args), &world.state) == Prospect::Banned;
            match work {
                Work::Action(action) if is_banned(action) => return Ok(Ending::Failed),
                Work::Form(Form::ForEach(for_each)) => for_each
                    .captures
                    .iter()
                    .zip(args)
                    .for_each(|(slot, arg)| world.slots[*slot as usize] = *arg),
                _ => world.load(args),
            }
            self.run.agenda.pop();
            let ending = match work {
                Work::Action(action) => self.action(world, action, script, last_step)?,
                Work::Method(method) => self.method(world, &self.domain.methods[method], script)?,
                Work::Form(Form::ForEach(for_each)) => self.unroll(world, for_each)?,
                _ => self.close_scope(),
            };
            if ending != Ending::Done {
                return Ok(ending);
            } else if matches!(work, Work::Action(_) | Work::Join) {
                last_step = (self.used_pins, if self.scopes.is_empty() { taken + 1 } else { 0 });
            }
        }
        Ok(Ending::Done)
    }

    #[inline]
    fn action(
        &mut self,
        world: &mut World<'d>,
        id: ActionId,
        script: Script,
        last_step: (usize, u16),
    ) -> Result<Ending> {
        let (action, mark, step) =
            (&self.domain.actions[id], world.state.mark(), self.run.steps.len() as u16);
        self.work += 8 + u64::from(action.weight);
        world.state.spend(8 + action.weight as usize)?;
        world.measured.cost = 1.0;
        world.measured.clear_times();
        for part in action.body.chunks(1) {
            let passes = match part {
                [Step::Check(expr, place)] => self.check(world, expr, *place, script)?,
                [Step::Flow(_)] => {
                    let before = world.accesses.as_ref().map_or(0, Vec::len);
                    world.run_body(part)?
                        || (script.is_lenient && self.run.excuse(world, &self.nature, before))
                }
                _ => world.run_body(part)?,
            };
            if !passes {
                return Ok(Ending::Failed);
            }
        }
        let changes = world.state.changes_since(mark);
        if changes
            .iter()
            .any(|change| change.old.is_absent() || change.new.is_absent() || change.new.is_compound())
        {
            world.note_changes(mark);
        }
        let (changed, has_used_setting) = self.run.absorb(world, &self.nature);
        // A part has one setting, and changes it once.
        let is_another = changed.is_some()
            && self.run.setting.is_some()
            && (changed == self.run.setting || !has_used_setting);
        let is_kept = |demand: &Demand| self.in_hand.contains(&demand.name);
        if script.may_cut && is_another && last_step.1 > 0 && !world.measured.resources.iter().any(is_kept) {
            return Ok(Ending::Cut(last_step.0, last_step.1));
        }
        if script.may_cut {
            self.in_hand.clear();
            self.in_hand.extend(world.measured.resources.iter().map(|demand| demand.name));
        }
        self.run.setting = self.run.setting.or(changed);
        self.run.cost += world.measured.cost;
        if self.is_timed {
            world
                .measured
                .resources
                .iter()
                .for_each(|demand| self.run.claim(demand.name, demand.amount, step));
            self.run.steps.push(Times::of(action, &world.measured, self.clock)?);
        }
        Ok(Ending::Done)
    }

    #[inline]
    fn check(&mut self, world: &mut World<'d>, expr: &Expr, place: Place, script: Script) -> Result<bool> {
        let before = world.accesses.as_ref().map_or(0, Vec::len);
        let holds = world
            .holds(expr, place)
            .or_else(|error| if self.must_not_ask(&error) { Ok(true) } else { Err(error) })?;
        Ok(holds || (script.is_lenient && self.run.excuse(world, &self.nature, before)))
    }

    /// A predicate may rely on the checks before it, so it is not asked past one that has failed.
    fn must_not_ask(&self, error: &Error) -> bool {
        self.run.is_excused && matches!(error.suspension(), Some(Suspension::Question { .. }))
    }

    fn pin(&mut self, script: Script) -> Option<Value> {
        script.pins.get(self.used_pins).copied().inspect(|_| self.used_pins += 1)
    }

    #[inline]
    fn method(&mut self, world: &mut World<'d>, method: &'d Method, script: Script) -> Result<Ending> {
        let mut number = 0;
        if method.commits {
            while method
                .alternatives
                .get(number)
                .map_or(Ok(false), |way| world.matches(&way.guards, false).map(|holds| !holds))?
            {
                number += 1;
            }
        } else if method.alternatives.len() > 1 {
            let Some(pin) = self.pin(script) else {
                self.run.open.extend((0..method.alternatives.len() as i64).map(Value::from));
                return Ok(Ending::Open);
            };
            number = pin.bits as usize;
        }
        let Some(alternative) = method.alternatives.get(number) else { return Ok(Ending::Failed) };
        self.work += 4 + u64::from(alternative.weight);
        world.state.spend(4 + alternative.weight as usize)?;
        for guard in alternative.guards.iter().filter(|_| !method.commits) {
            let passes = match guard {
                Guard::Check(expr, place) => self.check(world, expr, *place, script)?,
                Guard::Each(slot, range) => match self.pin(script) {
                    Some(key) => world.choose(*slot, range, key)?,
                    None => return world.range_of(*slot, range, &mut self.run.open).map(|()| Ending::Open),
                },
                Guard::Bind(slot, expr) => {
                    world.slots[*slot as usize] = world.evaluate(expr)?;
                    true
                }
                Guard::Preview(..) => true,
            };
            if !passes {
                return Ok(Ending::Failed);
            }
        }
        if self.is_timed && (alternative.max_span.is_some() || !alternative.holds.is_empty()) {
            self.open_scope(world, alternative)?;
        }
        self.run.agenda.push_tasks(&alternative.subtasks, world)?;
        if let Some(step) = self.run.moves.as_mut().and_then(|moves| moves.last_mut()) {
            let agenda = &self.run.agenda;
            let arg = |part, at| agenda.get(part)?.1.get(at).copied();
            let parts = agenda.fingerprints().take(alternative.subtasks.len());
            step.advice = Advice::Take(blueprint::way(number as u32, alternative, arg, parts));
        }
        self.run.absorb_guards(world, &self.nature);
        Ok(Ending::Done)
    }

    fn unroll(&mut self, world: &mut World<'d>, for_each: &'d ForEach) -> Result<Ending> {
        let mut rounds = Vec::new();
        while world.matches(&for_each.guards, !rounds.is_empty())? {
            self.work += 16 + u64::from(for_each.weight);
            world.state.spend(16 + for_each.weight as usize)?;
            let mut round = Agenda::default();
            round.push_tasks(&for_each.subtasks, world)?;
            rounds.push(round);
        }
        rounds.iter().rev().for_each(|round| self.run.agenda.prepend(round));
        self.run.absorb_guards(world, &self.nature);
        Ok(Ending::Done)
    }

    fn open_scope(&mut self, world: &mut World<'d>, alternative: &Alternative) -> Result<()> {
        let max_span = alternative.max_span.as_ref().map(|timing| world.span(timing)).transpose()?;
        let (mut holds, first) = (Vec::new(), self.run.steps.len() as u16);
        world.demands(&alternative.holds, &mut holds)?;
        holds.iter().for_each(|held| self.run.claim(held.name, held.amount, first));
        let holds = holds.iter().map(|held| held.name).collect();
        self.scopes.push(Scope { first, max_span: max_span.map(|(span, _)| span.fixed()), holds });
        self.run.agenda.push(Work::Join, &[]);
        self.run.has_terms = true;
        Ok(())
    }

    fn close_scope(&mut self) -> Ending {
        let steps = self.run.steps.len() as u16;
        if let Some(Scope { first, max_span, holds }) = self.scopes.pop().filter(|scope| scope.first < steps)
        {
            holds.into_iter().for_each(|held| self.run.claim(held, 0, steps - 1));
            self.run.spans.extend(max_span.map(|limit| (first, steps - 1, limit)));
        }
        Ending::Done
    }
}

/// Lists the ways of some tasks, in written order. `run` tries some pins, and says how that ended and what could follow.
/// False if there are too many.
pub(super) fn each_way(mut run: impl FnMut(&Pins, &mut Vec<Value>) -> Result<Ending>) -> Result<bool> {
    const MOST_RUNS: usize = 8192;
    let (mut pending, mut open) = (vec![Pins::new()], Vec::new());
    for _ in 0..MOST_RUNS {
        let Some(pins) = pending.pop() else { return Ok(true) };
        match run(&pins, &mut open)? {
            Ending::TooLarge => break,
            Ending::Open => {
                pending.extend(open.drain(..).rev().map(|pin| pins.iter().copied().chain([pin]).collect()))
            }
            _ => {}
        }
    }
    Ok(false)
}
