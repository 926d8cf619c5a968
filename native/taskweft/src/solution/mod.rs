//! A plan as a value: its tasks, what was done with each, its steps, their times, and the state after them.
//!
//! The search grows a solution one log entry at a time, and shrinks it again to backtrack. Reports read only a
//! solution. Validation and repair run the machine on it again.

mod footprints;
mod frontier;
pub(crate) mod labels;
mod network;
mod past;
mod work;

pub(crate) use footprints::Footprints;
pub(crate) use frontier::{BranchState, Fork, ForkState, Frontier, Phase, Rank, SETTLED, Touch};
pub(crate) use network::{Headway, TaskNetwork};
pub(crate) use past::{Past, Shown};
pub use work::NodeKind;
pub(crate) use work::{Leeway, Work};

use crate::error::{Error, Result};
use crate::eval::{Access, World};
use crate::ids::{ActionId, EntryId, Id, NodeId, PastId, StepId, Table};
use crate::limits::discard;
use crate::model::{Call, Domain, Objective, Problem, Task, cost_value};
use crate::schedule::{Sharing, Slot, Terms, Timeline};
use crate::state::{Cell, Change, State, Symbol, Value};
use crate::time::Millis;

/// What was done with one task.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) node: NodeId,
    /// Two numbers from which a replay can do the same. For a method, they say how many ways came before this one,
    /// and which alternative it is.
    pub(crate) way: u32,
    pub(crate) alternative: u32,
    /// The task that came next: its first part, if it has any.
    pub(crate) next: Option<NodeId>,
    pub(crate) steps_before: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) node: NodeId,
    pub(crate) action: ActionId,
    /// The marks of the trail before and after it.
    marks: (u32, u32),
    /// Of the plan up to and with this step.
    cost: f64,
}

/// Which orders of the branches a solution may have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Order {
    /// Each branch whole, the first that is ready first.
    #[default]
    Written,
    /// Any that the document allows.
    Free,
    /// The branches of every fork may mix. Given steps may come so, where their branches do not affect each other.
    Mixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mode {
    pub(crate) order: Order,
    pub(crate) sharing: Sharing,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    tasks: (u32, u32),
    log: u32,
    steps: u32,
    trail: u32,
    pub(crate) head: Option<NodeId>,
}

impl Mark {
    /// The first entry that comes after it.
    #[inline]
    pub(crate) fn entry(&self) -> EntryId {
        EntryId::new(self.log as usize)
    }

    /// The first node that comes after it.
    #[inline]
    pub(crate) fn next_node(&self) -> NodeId {
        NodeId::new(self.tasks.0 as usize)
    }
}

pub struct Solution<'d> {
    pub(crate) domain: &'d Domain,
    pub(crate) problem: &'d Problem,
    /// Those of the problem's added tasks that it has.
    pub(crate) added: &'d [Task],
    pub world: World<'d>,
    pub(crate) tasks: TaskNetwork<'d>,
    /// The task to take up next; none once the solution is whole.
    pub(crate) head: Option<NodeId>,
    pub(crate) log: Table<EntryId, Entry>,
    /// In the order in which they were planned, which is their order on the state.
    pub(crate) steps: Table<StepId, Step>,
    /// Their order in the plan, if their resources make that another.
    pub(crate) sequence: Vec<StepId>,
    pub(crate) timeline: Option<Box<Timeline>>,
    pub(crate) mode: Mode,
    pub(crate) past: Past,
    /// Each round of a loop is enclosed in markers.
    pub(crate) marks_rounds: bool,
    /// It is for a runner, which needs to know more of each task than a report does.
    pub(crate) is_live: bool,
    /// The duration of each durative step, which the schedule rounds to milliseconds.
    pub(crate) seconds: Vec<Option<f64>>,
    /// Only while the search tries other orders than the written one.
    pub(crate) footprints: Option<Box<Footprints>>,
}

impl<'d> Solution<'d> {
    /// A solution with no tasks yet.
    #[inline]
    pub(crate) fn new(domain: &'d Domain, problem: &'d Problem, state: State<'d>) -> Self {
        Self {
            domain,
            problem,
            added: &problem.added,
            world: World::new(domain, problem, state),
            tasks: TaskNetwork::with_room(),
            head: None,
            log: Table::with_capacity(24),
            steps: Table::with_capacity(16),
            sequence: Vec::new(),
            timeline: problem.traits.timed.then(|| Box::new(Timeline::new(problem.clock))),
            mode: Mode::default(),
            past: Past::default(),
            marks_rounds: false,
            is_live: false,
            seconds: Vec::new(),
            footprints: None,
        }
    }

    #[inline(always)]
    pub(crate) fn mark(&self) -> Mark {
        let (log, steps) = (self.log.len() as u32, self.steps.len() as u32);
        Mark { tasks: self.tasks.mark(), log, steps, trail: self.world.state.mark(), head: self.head }
    }

    #[inline(always)]
    pub(crate) fn rewind(&mut self, mark: Mark) {
        if self.world.accesses.is_some() {
            self.drop_accesses();
        }
        self.world.state.undo(mark.trail);
        self.log.truncate(mark.log as usize);
        self.steps.truncate(mark.steps as usize);
        (self.head, self.world.step) = (mark.head, self.past.finished as u32 + mark.steps);
        if let Some(timeline) = &mut self.timeline {
            timeline.rewind(mark.entry());
            self.sequence.clear();
        }
        self.tasks.rewind(mark.tasks, mark.entry());
    }

    /// A solution with no tasks yet, in a copy of the state as it was at a mark.
    pub(crate) fn afresh(&self, mark: Mark) -> Result<Self> {
        let mut state = self.world.state.copy()?;
        state.undo(mark.trail);
        let mut fresh = Self::new(self.domain, self.problem, state);
        fresh.marks_rounds = self.marks_rounds;
        Ok(fresh)
    }

    /// How many cells hold another value than they did at a mark.
    pub(crate) fn changed_cells(&mut self, mark: Mark) -> Result<usize> {
        Ok(self.world.state.reversal(mark.trail)?.len())
    }

    /// Adds the problem's tasks.
    pub(crate) fn push_problem(&mut self, parent: Option<NodeId>) -> Result<()> {
        for tasks in [self.problem.tasks(self.domain)?, self.added] {
            self.world.state.spend(2 * tasks.len())?;
            self.tasks.push_tasks(tasks, parent, &mut self.world)?;
        }
        Ok(())
    }

    /// Whether the order of the steps decides which of them gets a resource first.
    pub(crate) fn takes_resources_in_turn(&self) -> bool {
        self.problem.traits.has_resources && self.mode.sharing == Sharing::FirstCome
    }

    pub(crate) fn is_repair(&self) -> bool {
        self.past.is_repair
    }

    /// Whether some tasks may be left unplanned until execution reaches them.
    pub(crate) fn may_postpone(&self) -> bool {
        self.is_live && self.problem.traits.defers
    }

    /// Whether there are no times to keep and no branches to take turns.
    #[inline(always)]
    pub(crate) fn is_sequence(&self) -> bool {
        self.timeline.is_none() && self.tasks.frontier.focus.branch.is_none()
    }

    /// Logs a task as done in the given way, and goes on to `next`.
    #[inline(always)]
    pub(crate) fn advance(&mut self, node: NodeId, (way, alternative): (u32, u32), next: Option<NodeId>) {
        if self.timeline.is_some() {
            self.reach(next);
        }
        let entry =
            self.log.push(Entry { node, way, alternative, next, steps_before: self.steps.len() as u32 });
        (self.tasks.nodes[node].entry, self.head) = (Some(entry), next);
    }

    #[inline(never)]
    fn reach(&mut self, next: Option<NodeId>) {
        self.drop_accesses();
        self.timeline_mut().into_iter().for_each(|timeline| timeline.reach(next));
    }

    /// Replaces a task by the nodes from `first` on.
    #[inline(always)]
    pub(crate) fn descend(&mut self, node: NodeId, way: (u32, u32), first: NodeId) {
        let next = self.tasks.chain(first, self.tasks.nodes[node].next);
        self.advance(node, way, next);
    }

    /// Logs a task that has no parts.
    #[inline(always)]
    pub(crate) fn pass(&mut self, node: NodeId) {
        self.advance(node, (0, 0), self.tasks.nodes[node].next);
    }

    /// Adds the action that has just been applied to the steps.
    #[inline(always)]
    pub(crate) fn add_step(&mut self, node: NodeId, action: ActionId) {
        let marks = (self.world.measured.mark, self.world.state.mark());
        self.steps.push(Step { node, action, marks, cost: self.cost_of_steps() + self.world.measured.cost });
        self.world.step += 1;
    }

    /// The timeline, ready for changes that belong to the next log entry.
    pub(crate) fn timeline_mut(&mut self) -> Option<&mut Timeline> {
        let timeline = self.timeline.as_deref_mut()?;
        timeline.checkpoint(self.log.next_id());
        Some(timeline)
    }

    /// Starts noting what is read and written, if other branches run beside this one.
    #[inline]
    pub(crate) fn collect_accesses(&mut self) -> bool {
        let in_parallel = self.timeline.is_some()
            && (self.tasks.frontier.focus.branch.is_some() || self.problem.traits.durative);
        if in_parallel {
            self.world.accesses.get_or_insert_default();
        }
        in_parallel
    }

    /// Ends the noting.
    pub(crate) fn take_accesses(&mut self) -> Vec<(Cell, Access)> {
        if self.world.accesses.is_none() {
            return Vec::new();
        }
        let accesses = self.world.take_accesses();
        self.note_touches(&accesses);
        accesses
    }

    /// Ends the noting of what has led to no step, and so orders none.
    #[inline(never)]
    pub(crate) fn drop_accesses(&mut self) {
        if let (Some(accesses), Some(footprints)) = (self.world.accesses.take(), &mut self.footprints) {
            footprints.note(&self.tasks.frontier, &accesses, &self.world.state);
        }
    }

    pub(crate) fn note_touches(&mut self, accesses: &[(Cell, Access)]) {
        self.footprints
            .iter_mut()
            .for_each(|footprints| footprints.note(&self.tasks.frontier, accesses, &self.world.state));
        let (frontier, entry) = (&mut self.tasks.frontier, self.log.next_id());
        if let Some(branch) = frontier.focus.branch {
            frontier.touches.extend(accesses.iter().map(|&(cell, access)| Touch {
                cell,
                access,
                branch,
                entry,
            }));
        }
    }

    /// Tells the timeline what the steps of a task rest on, and what is asked of them together.
    #[inline(always)]
    pub(crate) fn open_scope(&mut self, node: NodeId, terms: Option<Terms>) {
        if self.timeline.is_some() {
            let (entry, until, reads) =
                (self.log.next_id(), self.tasks.nodes[node].next, self.take_accesses());
            self.timeline_mut()
                .into_iter()
                .for_each(|timeline| timeline.open(entry, until, &reads, terms.clone()));
        }
    }

    /// Whether a conflict among the claims has been resolved, which comes after all tasks.
    pub(crate) fn has_ordered_claims(&self) -> bool {
        self.log.last().is_some_and(|last| matches!(self.tasks.nodes[last.node].work, Work::Conflict))
    }

    /// The node's entry in the log, if it has been taken up.
    #[inline]
    pub(crate) fn entry_of(&self, node: NodeId) -> Option<EntryId> {
        self.tasks.nodes[node]
            .entry
            .filter(|entry| self.log.get(*entry).is_some_and(|entry| entry.node == node))
    }

    /// The step that an action's node has become.
    pub(crate) fn step_of(&self, node: NodeId) -> Option<StepId> {
        let step = StepId::new(self.log[self.entry_of(node)?].steps_before as usize);
        self.steps.get(step).is_some_and(|step| step.node == node).then_some(step)
    }

    /// The step of the plan that a past step is, if it is still running.
    pub(crate) fn running_step(&self, past: PastId) -> Option<StepId> {
        past.index().checked_sub(self.past.finished).map(StepId::new)
    }

    /// Whether a task that has been taken up still has parts to come.
    #[inline]
    pub(crate) fn is_open(&self, node: NodeId) -> bool {
        let next = self.tasks.nodes[node].next;
        next != self.head && next.is_none_or(|next| self.entry_of(next).is_none())
    }

    /// The top-level task that the head is in, and the number of steps so far.
    #[inline(always)]
    pub(crate) fn progress(&self) -> (usize, usize) {
        (self.head.map_or(usize::MAX, |head| self.tasks.nodes[head].top.index()), self.steps.len())
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// The step at a place in the plan.
    #[inline]
    pub(crate) fn step_at(&self, place: usize) -> StepId {
        self.sequence.get(place).copied().unwrap_or(StepId::new(place))
    }

    /// The place in the plan of each step.
    pub(crate) fn places(&self) -> Table<StepId, usize> {
        let mut places: Table<_, _> = (0..self.steps.len()).collect();
        self.sequence.iter().enumerate().for_each(|(place, step)| places[*step] = place);
        places
    }

    /// The name and the arguments of the step at a place in the plan.
    #[inline]
    pub fn named_step(&self, place: usize) -> (Symbol, &[Value]) {
        let step = &self.steps[self.step_at(place)];
        (self.domain.actions[step.action].name, self.tasks.args(step.node))
    }

    pub fn named<'c>(&self, call: &'c Call) -> (Symbol, &'c [Value]) {
        (self.domain.action_name(call), &call.args)
    }

    /// What a step changed in the state. That is nothing if it was already running at a repair.
    pub(crate) fn changes_of(&self, step: StepId) -> &[Change] {
        let (from, to) = self.steps[step].marks;
        &self.world.state.changes_since(from)[..(to - from) as usize]
    }

    pub(crate) fn call(&self, step: StepId) -> Call {
        Call { action: self.steps[step].action, args: self.tasks.args(self.steps[step].node).into() }
    }

    /// The steps, in their order in the plan.
    pub fn calls(&self) -> Vec<Call> {
        (0..self.steps.len()).map(|place| self.call(self.step_at(place))).collect()
    }

    #[inline]
    pub(crate) fn cost_of_steps(&self) -> f64 {
        self.steps.last().map_or(0.0, |step| step.cost)
    }

    /// Of the steps that were running at a repair.
    pub(crate) fn cost_of_running(&self) -> f64 {
        self.steps.iter().take(self.past.running.len()).next_back().map_or(0.0, |step| step.cost)
    }

    /// With lateness.
    #[inline]
    pub(crate) fn cost_so_far(&self) -> f64 {
        self.cost_of_steps() + self.timeline.as_ref().map_or(0.0, |timeline| timeline.late_cost())
    }

    /// The cost, or the makespan in milliseconds.
    pub(crate) fn measure(&self, objective: Objective) -> f64 {
        match (&self.timeline, objective) {
            (Some(timeline), Objective::Makespan) => timeline.makespan() as f64,
            _ => self.cost_so_far(),
        }
    }

    pub fn objective(&self) -> Option<Objective> {
        self.problem.minimize
    }

    /// Of what is minimised, if anything is.
    pub fn value(&self) -> Option<f64> {
        self.problem.minimize.map(|objective| self.measure(objective))
    }

    pub fn cost(&self) -> Value {
        cost_value(self.cost_so_far())
    }

    /// Comes before the steps are written out: they must fit the budget, and JSON must hold them.
    pub fn admit_steps(&self) -> Result<()> {
        const BYTES_PER_STEP: usize = 128;
        let (state, mut bytes) = (&self.world.state, 0);
        for place in 0..self.steps.len() {
            let (name, args) = self.named_step(place);
            let weight = args.iter().fold(2 * state.length(name), |sum, arg| sum + state.weight(*arg));
            bytes += BYTES_PER_STEP + 2 * weight;
            state.meter.spend(8 + weight / 16)?;
            if let Some(arg) = args.iter().find(|arg| !arg.is_identified() && !state.is_finite(**arg)) {
                let message = format!(
                    "step {place} has the argument {}, and a plan holds only finite numbers",
                    state.show(*arg)
                );
                return Err(Error::at(
                    self.domain.actions[self.steps[self.step_at(place)].action].place,
                    message,
                ));
            }
        }
        state.meter.afford(bytes)
    }

    /// The times of the steps, counted from the origin.
    pub fn schedule(&self) -> Result<Vec<Slot>> {
        if let Some(timeline) = &self.timeline {
            return timeline.schedule().slots(&self.places(), &self.world.state.meter);
        }
        let (mut slots, mut next) = (Vec::with_capacity(self.steps.len()), self.past.end.max(self.past.now));
        for (place, step) in self.steps.iter().enumerate() {
            let (start, end) = match self.past.running.get(place) {
                Some(times) => *times,
                None => {
                    (next, next + self.problem.clock.length(self.domain.actions[step.action].duration, next)?)
                }
            };
            slots.push(Slot { start: Millis(start), duration: Millis(end - start), slack: None });
            next = next.max(end);
        }
        Ok(slots)
    }

    pub fn origin(&self) -> Millis {
        self.problem.clock.origin
    }

    /// Time zero in milliseconds since 1970 in UTC, if there is a reference date.
    pub fn unix_zero(&self) -> Option<i64> {
        self.problem.clock.unix_zero()
    }

    /// The method traversal record: the alternative taken at each method, in order. Lower is preferred.
    pub fn traversal_record(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.log.iter().filter_map(|entry| match self.tasks.nodes[entry.node].work {
            Work::Method(method) if !self.domain.methods[method].hidden => {
                Some(self.domain.methods[method].number_of(entry.alternative))
            }
            _ => None,
        })
    }

    /// Says where in the document a fault that was met while planning is.
    pub fn locate(&self, error: Error) -> Error {
        self.domain.locate(error, &self.world.state.meter)
    }
}

/// Giving hundreds of megabytes back takes longer than a call may overrun its limit, so another thread does it.
impl Drop for Solution<'_> {
    fn drop(&mut self) {
        if self.world.state.meter.holds_much() {
            let tables =
                (std::mem::take(&mut self.log), std::mem::take(&mut self.steps), self.timeline.take());
            discard((tables, self.tasks.take_memory(), self.world.state.take_layer()));
        }
    }
}
