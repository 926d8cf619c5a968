//! One depth-first machine with an explicit stack. It can stop after any step and go on later, which
//! gives budgets, time slices and host predicates. Repair, optimisation, replay and explanation are
//! this same machine with a constraint or an observer, each of which costs nothing when absent.

mod achieve;
mod agenda;
mod course;
mod expand;
mod explain;
mod loops;
mod memory;
mod optimise;
mod problem;
mod repair;
mod restarts;
mod step;
mod trace;

pub(crate) use agenda::{END, Work};
pub use course::{History, Observation};
pub(crate) use explain::Reason;
pub use problem::{Ask, Parted, Problem};
pub use repair::{Repair, Strategy};
pub use trace::Trace;

use crate::error::{Cause, Result};
use crate::eval::World;
use crate::limits::bytes_of;
use crate::model::{Domain, Value};
use crate::schedule::Timeline;
use crate::state::State;
use agenda::Agenda;
use restarts::Restarts;

/// A node that has been started on the present branch.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) node: u32,
    /// How many ways of doing it came before this one.
    nth: u32,
    pub(crate) alternative: u32,
    /// The number of steps before it.
    pub(crate) first_step: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Taken {
    pub(crate) node: u32,
    /// Of the plan up to and with this step.
    pub(crate) cost: f64,
}

#[derive(Clone, Copy, Default)]
struct Mark {
    agenda: (u32, u32),
    log: u32,
    steps: u32,
    trail: u32,
}

/// Where to go on with a node if all that follows its present way fails.
#[derive(Clone, Copy)]
struct Choice {
    node: u32,
    nth: u32,
    alternative: u32,
    /// The alternative has matched before, and its frame is saved from `frames` on.
    resumes: bool,
    /// Only this way is left: those after it were tried first.
    is_put_off: bool,
    frames: u32,
    mark: Mark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Found,
    /// There is no plan.
    Exhausted,
    /// The allowed number of decomposition steps is used.
    Paused,
}

pub struct Search<'d> {
    pub(crate) domain: &'d Domain,
    pub(crate) problem: &'d Problem,
    pub world: World<'d>,
    pub(crate) agenda: Agenda<'d>,
    pub(crate) log: Vec<Entry>,
    pub(crate) steps: Vec<Taken>,
    choices: Vec<Choice>,
    frames: Vec<Value>,
    head: u32,
    retreating: bool,
    /// The state before any task, and the point behind which the search does not go back.
    origin: Mark,
    base: (Mark, u32),
    memory: memory::Memory,
    restarts: Restarts,
    pub(crate) timeline: Option<Box<Timeline>>,
    course: Option<Box<course::Course>>,
    optimum: Option<Box<optimise::Optimum>>,
    witness: Option<Box<explain::Witness>>,
    forwards: Vec<(u32, crate::forward::Forward)>,
    /// The top-level task and the number of steps at the furthest failure.
    furthest: (u32, u32),
    /// The log's length at each abandoning of a task, and that task's entry.
    abandoned: Vec<(u32, u32)>,
    decompositions: u64,
    unaudited: u32,
}

impl<'d> Search<'d> {
    pub fn new(domain: &'d Domain, problem: &'d Problem, state: State<'d>) -> Result<Self> {
        let origin = Mark { trail: state.mark(), ..Mark::default() };
        let mut search = Self {
            domain,
            problem,
            world: problem.world(domain, state),
            agenda: Agenda::with_room(),
            log: Vec::with_capacity(24),
            steps: Vec::with_capacity(16),
            choices: Vec::new(),
            frames: Vec::new(),
            head: END,
            retreating: false,
            origin,
            base: (origin, END),
            memory: memory::Memory::new(problem.traits.timed || problem.minimize.is_some()),
            timeline: problem.traits.timed.then(|| Box::new(Timeline::new(problem.clock))),
            restarts: Restarts::FIRST,
            course: None,
            optimum: None,
            witness: None,
            forwards: Vec::new(),
            furthest: (0, 0),
            abandoned: Vec::new(),
            decompositions: 0,
            unaudited: 0,
        };
        search.restart()?;
        Ok(search)
    }

    /// Goes back to before the first task, keeping the memory that it has taken.
    pub fn restart(&mut self) -> Result<()> {
        self.rewind(self.origin);
        if let Some(timeline) = &mut self.timeline {
            **timeline = Timeline::new(self.problem.clock);
        }
        self.abandoned.clear();
        self.memory.has_been_free = false;
        if let Some(course) = &self.course {
            self.world.observed_at =
                course.history.observations.iter().map(|seen| seen.after_steps).collect();
        }
        self.observe()?;
        self.head = self.push_top_level()?;
        self.commit();
        Ok(())
    }

    fn push_top_level(&mut self) -> Result<u32> {
        let (tasks, first) = (self.problem.tasks(self.domain)?, self.agenda.len());
        self.world.state.spend(2 * tasks.len())?;
        self.agenda.push_tasks(tasks, END, &mut self.world)?;
        Ok(self.agenda.chain(first, END))
    }

    /// Makes all that has been done final, and starts a search from here.
    fn commit(&mut self) {
        self.base = (self.mark(), self.head);
        self.optimum = None;
        (self.memory.allowance, self.memory.is_hasty, self.restarts) = (0, false, Restarts::FIRST);
        self.begin_round();
    }

    fn begin_round(&mut self) {
        self.choices.clear();
        self.frames.clear();
        self.forwards.clear();
        self.memory.clear();
        self.rewind(self.base.0);
        (self.head, self.retreating, self.furthest) = (self.base.1, false, (0, 0));
    }

    /// The number of tasks taken up so far.
    pub fn decompositions(&self) -> u64 {
        self.decompositions
    }

    /// Runs to a plan, or fails with `no_plan`.
    pub fn solve(&mut self) -> Result<()> {
        if self.succeeds()? { Ok(()) } else { Err(Cause::NoPlan.into()) }
    }

    pub(crate) fn succeeds(&mut self) -> Result<bool> {
        Ok(self.run(u64::MAX)? == Status::Found)
    }

    /// Takes up at most `allowed` tasks. After a pause, a question or a spent slice, it can be called again.
    pub fn run(&mut self, allowed: u64) -> Result<Status> {
        let until = self.decompositions.saturating_add(allowed);
        match self.problem.minimize {
            Some(objective) if self.course.as_ref().is_none_or(|course| course.may_optimise()) => {
                self.optimise(objective, until)
            }
            _ => self.find_next(until),
        }
    }

    fn find_next(&mut self, until: u64) -> Result<Status> {
        loop {
            if !self.retreating && (self.head == END || self.course.is_some()) {
                match self.has_arrived()? {
                    Some(true) => return Ok(Status::Found),
                    Some(false) => self.fail(),
                    None => {}
                }
            }
            if self.decompositions >= until {
                return Ok(Status::Paused);
            }
            let advanced = if !self.retreating {
                self.start()?
            } else if self.has_stalled() || (self.memory.is_hasty && self.choices.is_empty()) {
                self.reorder();
                continue;
            } else if let Some(choice) = self.choices.pop() {
                self.memory.has_retreated = true;
                self.rewind(choice.mark);
                self.choose(choice)?
            } else if self.memory.has_cut_recursion && self.may_deepen() {
                self.memory.allowance += 1;
                self.begin_round();
                continue;
            } else {
                return Ok(Status::Exhausted);
            };
            self.decompositions += 1;
            self.retreating = false;
            if !advanced {
                self.fail();
            }
        }
    }

    #[inline]
    fn fail(&mut self) {
        self.retreating = true;
        self.furthest = self.furthest.max(self.progress());
    }

    #[inline]
    fn progress(&self) -> (u32, u32) {
        (self.agenda.nodes.get(self.head as usize).map_or(END, |node| node.top), self.steps.len() as u32)
    }

    /// Takes up the head of the agenda.
    #[inline(always)]
    fn start(&mut self) -> Result<bool> {
        if self.optimum.is_some() && !self.may_improve()? {
            return Ok(false);
        }
        match self.agenda.node(self.head).work {
            Work::Action(action) => self.take_step(action),
            work @ (Work::Fork | Work::EndBranch | Work::Join) => Ok(self.pass_marker(work)),
            work => Ok(self.is_new(work)? && self.choose(self.first_choice())?),
        }
    }

    #[inline(always)]
    fn first_choice(&self) -> Choice {
        Choice {
            node: self.head,
            nth: 0,
            alternative: 0,
            resumes: false,
            is_put_off: false,
            frames: self.frames.len() as u32,
            mark: self.mark(),
        }
    }

    /// Tries the next way of doing a node. On an error the machine is left as it was, ready to try again.
    #[inline(always)]
    fn decide(&mut self, choice: Choice) -> Result<bool> {
        self.head = choice.node;
        self.watch();
        let decided = self.expand(choice);
        if self.timeline.is_some() {
            self.world.accesses = None;
        }
        match decided {
            Ok(true) => {}
            Ok(false) => self.frames.truncate(choice.frames as usize),
            Err(_) => {
                self.rewind(choice.mark);
                self.choices.push(choice);
                self.retreating = true;
            }
        }
        decided
    }

    /// Logs the head as done in the given way, and goes on to `next`.
    #[inline(always)]
    fn advance(&mut self, nth: u32, alternative: u32, next: u32) {
        self.agenda.nodes[self.head as usize].entry = self.log.len() as u32;
        self.log.push(Entry { node: self.head, nth, alternative, first_step: self.steps.len() as u32 });
        self.head = next;
        if let Some(timeline) = &mut self.timeline {
            timeline.reach(next);
        }
    }

    /// The node's entry in the log, if it has been started on the present branch.
    #[inline]
    pub(crate) fn entry_of(&self, node: u32) -> Option<u32> {
        let entry = self.agenda.nodes.get(node as usize)?.entry;
        (self.log.get(entry as usize)?.node == node).then_some(entry)
    }

    /// Whether a task that has been started still has parts to come.
    #[inline]
    fn is_open(&self, node: u32) -> bool {
        let next = self.agenda.after(node);
        next != self.head && self.entry_of(next).is_none()
    }

    #[inline(always)]
    fn mark(&self) -> Mark {
        Mark {
            agenda: self.agenda.mark(),
            log: self.log.len() as u32,
            steps: self.steps.len() as u32,
            trail: self.world.state.mark(),
        }
    }

    #[inline(always)]
    fn rewind(&mut self, mark: Mark) {
        self.world.state.undo(mark.trail);
        self.agenda.undo(mark.agenda);
        self.log.truncate(mark.log as usize);
        self.steps.truncate(mark.steps as usize);
        self.world.step = mark.steps;
        self.memory.rewind(mark.log);
        while self.forwards.pop_if(|(entry, _)| *entry > mark.log).is_some() {}
        if let Some(timeline) = &mut self.timeline {
            timeline.rewind(mark.log);
        }
    }

    /// Counts work that is about to be done, and now and then adds up the memory in use.
    #[inline]
    fn tick(&mut self, units: u32) -> Result<()> {
        const AUDIT_INTERVAL: u32 = 2048;
        self.unaudited += units;
        if self.unaudited > AUDIT_INTERVAL { self.audit(units) } else { Ok(()) }
    }

    #[cold]
    fn audit(&mut self, units: u32) -> Result<()> {
        self.unaudited = 0;
        self.world.state.meter.held = self.bytes();
        self.world.state.meter.due(units as usize);
        self.world.state.poll(0)
    }

    /// The memory in use, the state aside.
    pub fn bytes(&self) -> usize {
        let stacks =
            bytes_of(&self.log) + bytes_of(&self.steps) + bytes_of(&self.choices) + bytes_of(&self.frames);
        let forwards: usize = self.forwards.iter().map(|(_, forward)| forward.bytes()).sum();
        let timeline = self.timeline.as_ref().map_or(0, |timeline| timeline.bytes());
        stacks + forwards + timeline + self.agenda.bytes() + self.memory.bytes() + self.world.bytes()
    }

    pub(crate) fn cost(&self) -> f64 {
        self.steps.last().map_or(0.0, |step| step.cost)
    }
}

/// Giving hundreds of megabytes back takes longer than a search may overrun its limit, so another thread does it.
impl Drop for Search<'_> {
    fn drop(&mut self) {
        const LARGE: usize = 16 << 20;
        if self.world.state.meter.held > LARGE || self.world.state.bytes() > LARGE {
            use std::mem::take;
            // Emptied nodes borrow nothing, and collecting them keeps their allocation.
            let nodes: Vec<agenda::Node<'static>> =
                take(&mut self.agenda.nodes).into_iter().map_while(|_| None).collect();
            let stacks = (
                nodes,
                take(&mut self.log),
                take(&mut self.steps),
                take(&mut self.choices),
                take(&mut self.forwards),
            );
            crate::limits::discard((
                stacks,
                self.agenda.take_values(),
                take(&mut self.memory),
                self.timeline.take(),
                self.world.state.take_layer(),
            ));
        }
    }
}
