//! Grounding: from actions with parameters, over a tree of cells, to operators over packed states.
//!
//! [`calls`] lists the calls, [`body`] runs each symbolically into drafts, [`prune`] keeps those that can be reached and
//! can help, and [`pack`] lays out the state. Whatever cannot be expressed is left out in the direction of making the
//! goal easier, and the task then says that it is not exact.

mod body;
mod calls;
mod draft;
mod expressions;
mod fluents;
mod network;
mod pack;
mod prune;
mod relevance;
mod symbolic;
mod values;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

pub(crate) use calls::Pace;
pub(crate) use network::Job;
pub(super) use network::{Network, ground_network};

use super::logic::Formula;
use super::query::GoalQuery;
use super::task::Task;
use crate::error::Result;
use crate::ids::{ActionId, Table};
use crate::model::{Achieve, Action, Binding, Call, Guard, Target};
use crate::state::Value;
use body::{Body, Ranges};
use draft::{Decision, Draft, Subject};
use fluents::Fluents;
use symbolic::{Evaluator, Outcome, Stop};
use values::Symbolic;

/// If the actions can add to their own ranges, no list of their calls is whole. The task is then empty, and not exact.
pub(super) fn ground(actions: &Table<ActionId, Action>, query: &mut GoalQuery) -> Result<Task> {
    let mark = query.world.state.mark();
    let task = calls::saturate(query.domain, actions, query.world, &mut |_| Ok(())).and_then(|()| {
        let selections =
            (!query.domain.traits.unranked).then(|| relevance::selections(actions, query)).transpose()?;
        let calls = calls::list(query.domain, actions, (selections.as_ref(), query.barred), query.world)?;
        let mut untracked = HashSet::new();
        loop {
            match translate(actions, &calls, mark, untracked, query)? {
                Ok(task) => return Ok(Task { calls, ..task }),
                Err(more) => untracked = more,
            }
        }
    });
    query.world.state.undo(mark);
    task
}

/// A variable is `untracked` if its values cannot be foreseen. If the task relies on one that turns out to be so, this
/// gives `Err` with the longer list, and the caller grounds again.
fn translate(
    actions: &Table<ActionId, Action>,
    calls: &[Call],
    mark: u32,
    untracked: HashSet<u32>,
    query: &mut GoalQuery,
) -> Result<std::result::Result<Task, HashSet<u32>>> {
    let (domain, goal, args) = (query.domain, query.goal, query.args);
    let (ranges, fluents) =
        (ranges(actions, query), Fluents::new(domain, &query.world.state, mark, untracked));
    let parts = goal.bindings.len() + goal.conditions.len();
    let mut grounder = Grounder {
        evaluator: Evaluator::new(domain, query.world, fluents),
        ranges,
        actions,
        calls,
        goal: (Binding::with_args(&goal.bindings, args).collect(), goal, args),
        jobs: Vec::new(),
        waiting: HashMap::new(),
        splits_left: 20_000 + 16 * calls.len(),
        drafts: Vec::with_capacity(calls.len() + parts),
    };
    for subject in (0..calls.len() as u32).map(Subject::Call).chain((0..parts as u32).map(Subject::Goal)) {
        grounder.draft_all(subject)?;
    }
    let Grounder { evaluator: Evaluator { world, logic, mut fluents, .. }, ranges, mut drafts, .. } =
        grounder;
    let variable = |cell| world.state.origin(cell).variable;
    if !domain.traits.unranked {
        world.state.meter.spend(16 * fluents.all.len())?;
        fluents.untracked.extend(fluents.misfits(&world.state).into_iter().map(variable));
    }
    if ranges.may_grow {
        return Ok(Ok(Task::default()));
    } else if fluents.is_stale(&world.state) {
        return Ok(Err(fluents.untracked));
    }
    drafts.sort_by_key(|draft| draft.subject);
    let kept = prune::prune(&mut drafts, &fluents, &logic, &world.state.meter)?;
    let task = pack::pack(drafts, parts, (&fluents, &kept), &logic, domain, &world.state)?;
    Ok(Ok(Task {
        is_exact: task.is_exact && !ranges.may_shrink,
        has_fixed_ranges: !ranges.may_shrink,
        ..task
    }))
}

fn ranges(actions: &Table<ActionId, Action>, query: &GoalQuery) -> Ranges {
    let (mut ranges, state) = (Ranges::default(), &query.world.state);
    let is_written = |cell| query.domain.names.variable_of(cell, state).written;
    let guards =
        actions.iter().filter_map(|action| action.ranges.as_ref()).flat_map(|ranges| &ranges.ever).flatten();
    for guard in guards.filter(|_| !query.domain.traits.unranked) {
        let Guard::Each(_, range) = guard else { continue };
        let origin = state.origin(range.start);
        if is_written(range.start) {
            let depth = ranges.depths.entry(origin.variable).or_default();
            *depth = (origin.depth + range.keys.len() as u32).max(*depth);
        }
        let mut pointers = 0;
        range.visit_inner(&mut |pointer| pointers += usize::from(is_written(pointer.start)));
        ranges.may_grow |= pointers > 0;
    }
    ranges
}

/// A subject, and the decisions that its next way starts with.
type Attempt = (Subject, SmallVec<Decision, 2>);

struct Grounder<'a, 'd> {
    evaluator: Evaluator<'a, 'd>,
    ranges: Ranges,
    actions: &'a Table<ActionId, Action>,
    calls: &'a [Call],
    goal: Goal<'a>,
    jobs: Vec<Attempt>,
    /// For a fluent, the jobs that go on in one more way for each further value that it may take.
    waiting: HashMap<u32, Vec<Attempt>>,
    splits_left: usize,
    drafts: Vec<Draft>,
}

type Goal<'a> = (Vec<(&'a Binding, &'a [Value], Value)>, &'a Achieve, &'a [Value]);

impl Grounder<'_, '_> {
    /// Drafts each way through a subject, and whatever else that leads to.
    fn draft_all(&mut self, subject: Subject) -> Result<()> {
        self.jobs.push((subject, SmallVec::new()));
        while let Some(job) = self.jobs.pop() {
            self.evaluator.begin(job.0, &job.1);
            match self.draft(job.0) {
                Ok(()) => self.keep(),
                Err(Stop::Impossible) => {}
                Err(Stop::Error(error)) => return Err(error),
                Err(Stop::Undecided(None)) => {
                    self.jobs.extend([false, true].map(|holds| extended(&job, Decision::Branch(holds))))
                }
                Err(Stop::Undecided(Some(fluent))) => {
                    for atom in self.evaluator.fluents.all[fluent as usize].values.clone() {
                        self.split(&job, atom);
                    }
                    self.waiting.entry(fluent).or_default().push(job);
                }
            }
            self.jobs
                .extend(self.evaluator.rules.drain(..).map(|rule| (Subject::Rule(rule), SmallVec::new())));
        }
        Ok(())
    }

    fn split(&mut self, job: &Attempt, atom: u32) {
        let Evaluator { fluents, world, .. } = &mut self.evaluator;
        match self.splits_left.checked_sub(1) {
            Some(left) => (self.splits_left, _) = (left, self.jobs.push(extended(job, Decision::Atom(atom)))),
            None => {
                _ = fluents.untracked.insert(world.state.origin(fluents.cell(fluents.of_atom(atom))).variable)
            }
        }
    }

    fn keep(&mut self) {
        let draft = std::mem::replace(&mut self.evaluator.draft, Draft::new(Subject::Goal(0)));
        for &(_, atom) in &draft.effects {
            if self.evaluator.fluents.give(atom) && !self.waiting.is_empty() {
                let fluent = self.evaluator.fluents.of_atom(atom);
                let jobs = self.waiting.remove(&fluent).unwrap_or_default();
                self.evaluator.world.state.meter.charge(jobs.len());
                jobs.iter().for_each(|job| self.split(job, atom));
                self.waiting.insert(fluent, jobs);
            }
        }
        self.drafts.push(draft);
    }

    fn draft(&mut self, subject: Subject) -> Outcome<()> {
        let this = &mut self.evaluator;
        this.world.state.spend(16)?;
        let formula = match subject {
            Subject::Call(call) => {
                let call = &self.calls[call as usize];
                this.world.load(&call.args);
                return Body { evaluator: this, ranges: &mut self.ranges }
                    .run(&self.actions[call.action].body);
            }
            Subject::Rule(fluent) => {
                let cell = this.fluents.cell(fluent);
                let Some(axiom) = this.world.load_axiom(cell) else { return Ok(()) };
                expressions::condition(this, &axiom.body)?
            }
            Subject::Goal(part) => match self.goal.0.get(part as usize) {
                Some(&(binding, keys, wanted)) => match binding.target {
                    Target::Variable { cell, default } => {
                        let cell = this.world.bound_cell(cell, keys);
                        let found = this.read_any(cell, default)?;
                        expressions::equal(this, found, Symbolic::Known(wanted))?
                    }
                    Target::Relation(_) => Formula::of(this.world.meets(binding, keys, wanted)?.1),
                },
                None => {
                    let (bindings, goal, args) = &self.goal;
                    this.world.load_captures(goal, args);
                    expressions::condition(this, &goal.conditions[part as usize - bindings.len()].0)?
                }
            },
        };
        this.require(formula)
    }
}

fn extended((subject, decisions): &Attempt, decision: Decision) -> Attempt {
    (*subject, decisions.iter().copied().chain([decision]).collect())
}
