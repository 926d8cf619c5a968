//! Lets a runner do finished work again, where a later task cannot go on because an effect of that work is lost.
//!
//! This is repair by causal links. A cell is *lost* if it no longer holds what the last finished step wrote to it. If
//! a task fails, and would not with the lost cells put back, the fewest finished steps that make it go on are put
//! before it. Those may not run from where the agent now is, so a finished task may be planned again in their place,
//! as long as each of its steps writes something that the failed guard reads.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::history::History;
use super::remainder::Task;
use crate::error::{Result, unless_faulty};
use crate::eval::World;
use crate::ids::{ActionId, NodeId, PastId, Table};
use crate::model::{Call, Domain, Step};
use crate::search::{Cursor, Refined};
use crate::solution::{Solution, Work};
use crate::state::{Cell, State, Value};

/// The most steps that are looked at for one task.
const MOST_STEPS: usize = 64;

/// The finished steps that wrote a cell, last first, with what each wrote; and what it holds now.
struct Provenance {
    writers: Vec<(PastId, Value)>,
    present: Value,
    /// What it held before the steps that have been looked at. None once something else is found to have changed it.
    earlier: Option<Value>,
}

/// A task that could not go on, and what may help it.
struct Need {
    redo: NodeId,
    task: NodeId,
    steps: Option<Vec<PastId>>,
    variables: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Redo<'d> {
    cells: HashMap<Cell, Provenance>,
    /// The keys that steps wrote and that are gone, by each object above them. To read an object is to read those too.
    gone: HashMap<Cell, Vec<Cell>>,
    has_losses: bool,
    /// The finished tasks that may be planned again, last first.
    tasks: Vec<Task<'d>>,
    needs: Vec<Need>,
}

/// The calls of the past steps, and which of those still count and may be made again.
pub(super) struct Candidates<'a> {
    pub(super) calls: &'a Table<PastId, Option<Call>>,
    pub(super) is_allowed: &'a dyn Fn(PastId, &State) -> bool,
}

impl<'d> Redo<'d> {
    /// Also takes from each step the writes that something else has changed since. Undoing the step must leave those.
    pub(super) fn new(history: &mut History, state: &State, tasks: Vec<Task<'d>>) -> Self {
        let mut redo = Self { tasks, ..Self::default() };
        for id in history.steps.ids().rev() {
            let (is_running, effects) = (history.is_running(id), &mut history.steps[id].effects);
            state.meter.charge(4 * effects.writes.len());
            let (writes, reversal) =
                (std::mem::take(&mut effects.writes), std::mem::take(&mut effects.reversal));
            for ((cell, new), (_, old)) in writes.into_iter().rev().zip(reversal) {
                let present = state.raw(cell);
                let known = redo.cells.entry(cell).or_insert(Provenance {
                    writers: Vec::new(),
                    present,
                    earlier: Some(present),
                });
                if present.is_absent() && !is_running && known.writers.is_empty() {
                    state
                        .lineage(cell)
                        .skip(1)
                        .for_each(|above| redo.gone.entry(above).or_default().push(cell));
                }
                redo.has_losses |= !is_running && known.writers.is_empty() && present != new;
                known.writers.extend((!is_running).then_some((id, new)));
                known.earlier = (known.earlier == Some(new)).then_some(old);
                if known.earlier.is_some() {
                    effects.writes.push((cell, new));
                    effects.reversal.push((cell, old));
                }
            }
            effects.writes.reverse();
        }
        redo
    }

    /// Whether anything could be done again while every finished step counts.
    pub(super) fn is_alert(&self) -> bool {
        self.has_losses || !self.tasks.is_empty()
    }

    /// If the head cannot go on and finished work may help, puts that first and says so.
    pub(super) fn review(
        &mut self,
        solution: &mut Solution<'d>,
        head: NodeId,
        candidates: &Candidates,
    ) -> Result<bool> {
        let (work, args) = (solution.tasks.nodes[head].work, solution.tasks.args(head));
        if !matches!(work, Work::Action(_) | Work::Method(_))
            || self.needs.iter().any(|need| need.task == head)
            || self.need_around(solution, head).is_some()
        {
            return Ok(false);
        }
        let mut trial =
            Trial { domain: solution.domain, world: &mut solution.world, gone: &self.gone, work, args };
        let Some(reads) = trial.run([], &[])?.map(|failure| failure.reads) else { return Ok(false) };
        let steps =
            if self.is_cause(&mut trial, candidates)? { self.fewest(&mut trial, candidates)? } else { None };
        if steps.is_none() && (self.tasks.is_empty() || reads.is_empty()) {
            return Ok(false);
        }
        let variables = reads.iter().map(|cell| solution.world.state.origin(*cell).variable).collect();
        let redo = solution.tasks.push(Work::Redo, [], solution.tasks.nodes[head].parent);
        solution.head = solution.tasks.chain(redo, Some(head));
        self.needs.push(Need { redo, task: head, steps, variables });
        Ok(true)
    }

    /// The last finished step that wrote a cell, and what it wrote, if that is lost.
    fn loss(&self, cell: Cell, state: &State, candidates: &Candidates) -> Option<(PastId, Value)> {
        let known = self.cells.get(&cell).filter(|known| known.present == state.raw(cell))?;
        known
            .writers
            .iter()
            .copied()
            .find(|(step, _)| (candidates.is_allowed)(*step, state))
            .filter(|(_, value)| *value != known.present)
    }

    /// Whether the task could go on if nothing were lost.
    fn is_cause(&self, trial: &mut Trial, candidates: &Candidates) -> Result<bool> {
        let mut restored = Vec::new();
        while let Some(Failure { reads, .. }) = trial.run([], &restored)? {
            let losses = reads
                .into_iter()
                .filter_map(|cell| Some((cell, self.loss(cell, &trial.world.state, candidates)?.1)));
            let new: Vec<_> = losses.filter(|loss| !restored.contains(loss)).collect();
            if new.is_empty() || restored.len() > MOST_STEPS {
                return Ok(false);
            }
            restored.extend(new);
        }
        Ok(true)
    }

    /// Adds the last writer of what a failed guard reads until no guard fails, and then drops each step that can be spared.
    fn fewest(&self, trial: &mut Trial, candidates: &Candidates) -> Result<Option<Vec<PastId>>> {
        let calls = |steps: &BTreeSet<PastId>| {
            Vec::from_iter(steps.iter().filter_map(|step| Some((*step, candidates.calls[*step].as_ref()?))))
        };
        let (mut chosen, mut tried) = (BTreeSet::new(), BTreeSet::new());
        while let Some(Failure { step: failed, reads }) = trial.run(calls(&chosen), &[])? {
            let state = &trial.world.state;
            let is_new = |step: &PastId| {
                !tried.contains(step)
                    && failed.is_none_or(|failed| *step < failed)
                    && (candidates.is_allowed)(*step, state)
            };
            let lost = reads
                .iter()
                .filter_map(|cell| Some(self.loss(*cell, state, candidates)?.0))
                .filter(is_new)
                .max();
            let writers =
                reads.iter().filter_map(|cell| self.cells.get(cell)).flat_map(|known| &known.writers);
            match (
                lost.or_else(|| writers.map(|writer| writer.0).filter(is_new).max())
                    .filter(|_| tried.len() < MOST_STEPS),
                failed,
            ) {
                (Some(step), _) => _ = (chosen.insert(step), tried.insert(step)),
                (None, Some(failed)) => _ = chosen.remove(&failed),
                (None, None) => return Ok(None),
            }
        }
        let mut untested = chosen.clone();
        while let Some(step) = untested.pop_first() {
            chosen.remove(&step);
            match trial.run(calls(&chosen), &[])? {
                Some(_) => _ = chosen.insert(step),
                None => untested = chosen.clone(),
            }
        }
        Ok(Some(chosen.into_iter().collect()))
    }

    fn need_around(&self, solution: &Solution, node: NodeId) -> Option<&Need> {
        let need = self.needs.last()?;
        solution
            .tasks
            .lineage(Some(node))
            .take_while(|above| *above >= need.redo)
            .any(|above| above == need.redo)
            .then_some(need)
    }

    /// Whether a new step is of no use to the task that a finished one is planned again for.
    pub(super) fn is_needless(&self, solution: &Solution, node: NodeId, action: ActionId) -> bool {
        let need = self
            .need_around(solution, node)
            .filter(|need| solution.tasks.nodes[node].parent != Some(need.redo));
        let mut written = solution.domain.actions[action]
            .effects()
            .map(|effect| solution.world.state.origin(effect.pointer.start).variable);
        need.is_some_and(|need| !written.any(|variable| need.variables.contains(&variable)))
    }

    /// The first way is the steps, and each further one a task.
    pub(super) fn refine(
        &self,
        solution: &mut Solution<'d>,
        node: NodeId,
        cursor: Cursor,
        calls: &Table<PastId, Option<Call>>,
    ) -> Refined {
        let Some(need) = self.needs.last().filter(|need| need.redo == node) else { return Refined::Failed };
        let (first, way) = (solution.tasks.nodes.next_id(), cursor.next.max(need.steps.is_none().into()));
        match (way as usize).checked_sub(1).map(|number| self.tasks.get(number)) {
            Some(None) => return Refined::Failed,
            Some(Some(task)) => _ = solution.tasks.push(task.work, task.args.iter().copied(), Some(node)),
            None => {
                for call in need.steps.iter().flatten().filter_map(|step| calls[*step].as_ref()) {
                    solution.tasks.push(Work::Action(call.action), call.args.iter().copied(), Some(node));
                }
            }
        }
        solution.descend(node, (0, way), first);
        cursor.then(way + 1)
    }

    pub(super) fn rewind(&mut self, solution: &Solution) {
        while self.needs.pop_if(|need| need.redo >= solution.tasks.nodes.next_id()).is_some() {}
    }
}

/// Tries whether a task can go on, and leaves the world as it was.
struct Trial<'a, 'd> {
    domain: &'d Domain,
    world: &'a mut World<'d>,
    gone: &'a HashMap<Cell, Vec<Cell>>,
    work: Work<'d>,
    args: &'a [Value],
}

/// The step that could not run, or else the task; and what its failed guard read.
struct Failure {
    step: Option<PastId>,
    reads: Vec<Cell>,
}

impl<'d> Trial<'_, 'd> {
    fn run<'c>(
        &mut self,
        steps: impl IntoIterator<Item = (PastId, &'c Call)>,
        restored: &[(Cell, Value)],
    ) -> Result<Option<Failure>> {
        let (mark, outer) = (self.world.state.mark(), self.world.accesses.take());
        let steps =
            steps.into_iter().map(|(step, call)| (Some(step), Work::Action(call.action), &call.args[..]));
        let mut failure = unless_faulty(self.world.state.patch(restored)).map(|_| None);
        for (step, work, args) in steps.map(|(step, work, args)| (step, work, args.to_vec())).chain([(
            None,
            self.work,
            self.args.to_vec(),
        )]) {
            if matches!(failure, Ok(None)) {
                self.world.accesses = Some(Vec::new());
                let passes = unless_faulty(self.passes(work, &args));
                let mut reads: Vec<_> =
                    self.world.accesses.take().into_iter().flatten().map(|(cell, _)| cell).collect();
                let gone = Vec::from_iter(
                    reads
                        .iter()
                        .filter_map(|cell| self.gone.get(cell))
                        .flat_map(|gone| gone.iter().take(MOST_STEPS)),
                );
                self.world.state.meter.charge(gone.len());
                reads.extend(gone);
                failure = passes.map(|passes| (passes != Some(true)).then_some(Failure { step, reads }));
            }
        }
        self.world.state.undo(mark);
        self.world.accesses = outer;
        failure
    }

    fn passes(&mut self, work: Work<'d>, args: &[Value]) -> Result<bool> {
        let world = &mut *self.world;
        world.load(args);
        match work {
            Work::Action(action) => {
                world.state.spend(self.domain.actions[action].weight as usize)?;
                for part in self.domain.actions[action].body.chunks(1) {
                    let noted = world.accesses.as_ref().map_or(0, Vec::len);
                    if !world.run_body(part)? {
                        return Ok(false);
                    } else if !matches!(part, [Step::Bind(..)]) {
                        world.accesses.iter_mut().for_each(|accesses| accesses.truncate(noted));
                    }
                }
                Ok(true)
            }
            Work::Method(method) => {
                self.domain.methods[method].alternatives.iter().try_fold(false, |passes, way| {
                    world.state.spend(way.weight as usize)?;
                    Ok(passes || world.matches(&way.guards, false)?)
                })
            }
            _ => Ok(true),
        }
    }
}
