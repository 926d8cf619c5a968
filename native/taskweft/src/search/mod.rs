//! One depth-first machine with an explicit stack. It can stop after any step and go on later, which
//! gives budgets, time slices and host predicates. Repair, optimisation, replay and explanation are
//! this same machine with a constraint or an observer, each of which costs nothing when absent.

mod abandon;
mod achieve;
mod agenda;
mod budget;
mod course;
mod derivation;
mod detour;
mod expand;
mod explain;
mod floors;
mod for_each;
mod goals;
mod headway;
mod hints;
mod labels;
mod machine;
mod memory;
mod optimise;
mod plan;
mod recognise;
mod reordered;
mod repair;
mod replan;
mod restarts;
mod retries;
mod step;
mod trace;
mod work;

pub(crate) use agenda::END;
pub(crate) use explain::Reason;
pub use repair::{Progress, Repair, Repairing, Strategy};
pub use trace::Trace;
pub use work::NodeKind;
pub(crate) use work::Work;

use crate::error::{Error, Result};
use crate::eval::World;
use crate::model::{Domain, Problem};
use crate::schedule::Timeline;
use crate::state::{State, Value};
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
    pub(crate) own_cost: f64,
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
    /// The choice that an error cut short, to be made again as if that had not happened.
    interrupted: Option<Choice>,
    head: u32,
    retreating: bool,
    /// The state before any task, and the point behind which the search does not go back.
    origin: Mark,
    base: (Mark, u32),
    memory: memory::Memory,
    indices: headway::Indices,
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
}

impl<'d> Search<'d> {
    pub fn new(domain: &'d Domain, problem: &'d Problem, state: State<'d>) -> Result<Self> {
        let origin = Mark { trail: state.mark(), ..Mark::default() };
        let mut search = Self {
            domain,
            problem,
            world: World::new(domain, problem, state),
            agenda: Agenda::with_room(),
            log: Vec::with_capacity(24),
            steps: Vec::with_capacity(16),
            choices: Vec::new(),
            frames: Vec::new(),
            interrupted: None,
            head: END,
            retreating: false,
            origin,
            base: (origin, END),
            memory: memory::Memory::new(problem.traits.timed || problem.minimize.is_some()),
            timeline: problem.traits.timed.then(|| Box::new(Timeline::new(problem.clock))),
            restarts: Restarts::FIRST,
            indices: headway::Indices::default(),
            course: None,
            optimum: None,
            witness: None,
            forwards: Vec::new(),
            furthest: (0, 0),
            abandoned: Vec::new(),
            decompositions: 0,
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
        self.interrupted = None;
        self.memory.clear();
        self.rewind(self.base.0);
        (self.head, self.retreating, self.furthest) = (self.base.1, false, (0, 0));
    }

    /// Says where in the document a fault that was met while planning is.
    pub fn locate(&self, error: Error) -> Error {
        self.domain.locate(error, &self.world.state.meter)
    }

    /// The number of tasks taken up so far.
    pub fn decompositions(&self) -> u64 {
        self.decompositions
    }
}
