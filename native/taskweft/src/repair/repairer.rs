//! The control that plans a remainder. Each half-done task is a choice among three ways, mildest first:
//! keep its way, take another that begins with the same calls, or give its steps up and begin again.

use super::attempts::{Attempt, Attempts};
use super::history::History;
use super::locks::Locks;
use super::remainder::{Open, Part, Remainder, Task};
use crate::diagnostics::Place;
use crate::error::Result;
use crate::ids::{ActionId, NodeId, OpenId, PastId, Table};
use crate::model::{Call, Calls, Form};
use crate::optimise::Blueprint;
use crate::replay::{AS_IT_STANDS, KEPT};
use crate::search::{Control, Cursor, Dependency, Outline, Prospect, Prospects, Refined, Verdict};
use crate::solution::{Leeway, Phase, Solution, Work};
use crate::state::{Fingerprint, State, Value};

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Keep,
    Change,
    Retry,
}

/// In the order in which they are tried, each with the leeway that it needs. Traces store their numbers.
const WAYS: [(Way, Leeway); 7] = [
    (Way::Keep, Leeway::Continue),
    (Way::Change, Leeway::Continue),
    (Way::Keep, Leeway::Retry),
    (Way::Retry, Leeway::Retry),
    (Way::Keep, Leeway::Repeat),
    (Way::Change, Leeway::Repeat),
    (Way::Retry, Leeway::Repeat),
];

/// What is in or under a half-done task.
#[derive(Clone, Copy, Default)]
struct Contents {
    counted_steps: bool,
    abandoned_steps: bool,
    /// A half-done task or an abandoned step, on which more leeway could be spent.
    inner_choices: bool,
    fork: bool,
}

pub(crate) struct Repairer<'d> {
    pub(crate) history: History,
    pub(super) remainder: Remainder<'d>,
    pub(crate) leeway: Leeway,
    /// The cursor of a half-done task is the number of the one way to take.
    is_replaying: bool,
    contents: Table<OpenId, Contents>,
    calls: Table<PastId, Option<Call>>,
    pub(crate) known: Prospects,
    attempts: Attempts,
    locks: Locks,
}

impl<'d> Repairer<'d> {
    /// Brings the solution, which must be at its initial state, to the present.
    pub(super) fn new(
        solution: &mut Solution<'d>,
        mut history: History,
        remainder: Remainder<'d>,
    ) -> Result<Self> {
        history.enact(solution)?;
        let (domain, state) = (solution.domain, &solution.world.state);
        state.meter.spend(32 * history.steps.len() + 8 * remainder.tasks.len())?;
        let call = |named: &super::history::Named| {
            Some(Call { action: named.action(domain)?, args: named.args[..].into() })
        };
        let set = |calls: &mut dyn Iterator<Item = Call>| {
            Calls(calls.map(|call| Call::identity(call.action, &call.args, state)).collect())
        };
        let calls: Table<PastId, _> = history.steps.iter().map(|step| call(&step.call)).collect();
        let mut contents = Table::<OpenId, Contents>::default();
        for task in remainder.tasks.iter() {
            let has_attempts = !task.abandoned.is_empty();
            let mut own = Contents {
                abandoned_steps: has_attempts,
                inner_choices: has_attempts,
                ..Contents::default()
            };
            for part in &task.parts {
                let inner = match *part {
                    Part::Open(inner) => Contents { inner_choices: true, ..contents[inner] },
                    Part::Past(step) if history.steps[step].is_abandoned => {
                        Contents { abandoned_steps: true, ..Contents::default() }
                    }
                    Part::Past(_) => Contents { counted_steps: true, ..Contents::default() },
                    _ => Contents { fork: matches!(part, Part::Fork { .. }), ..Contents::default() },
                };
                (own.counted_steps, own.abandoned_steps) =
                    (own.counted_steps | inner.counted_steps, own.abandoned_steps | inner.abandoned_steps);
                (own.inner_choices, own.fork) =
                    (own.inner_choices | inner.inner_choices, own.fork | inner.fork);
            }
            contents.push(own);
        }
        Ok(Self {
            known: Prospects {
                banned: set(&mut history.banned.iter().filter_map(call)),
                past: set(&mut calls.iter().flatten().cloned()),
                past_actions: calls.iter().flatten().map(|call| call.action).collect(),
            },
            locks: Locks::new(&history, &remainder),
            attempts: Attempts::default(),
            leeway: Leeway::Continue,
            is_replaying: false,
            history,
            remainder,
            contents,
            calls,
        })
    }

    /// More leeway than this would change nothing.
    pub(crate) fn most_leeway(&self) -> Leeway {
        let is_free = |root: OpenId| {
            self.contents[root].inner_choices
                || self.contents[root].abandoned_steps
                || !self.remainder.tasks[root].may_keep
        };
        if self.remainder.root().is_some_and(is_free) && !self.history.steps.is_empty() {
            Leeway::Repeat
        } else {
            Leeway::Continue
        }
    }

    pub(crate) fn in_hand(&self) -> Option<Blueprint> {
        self.remainder.blueprint()
    }

    /// Whether the solution gives up steps that counted before this repair.
    pub(crate) fn gives_up(&self) -> bool {
        self.attempts.all().any(|attempt| attempt.gives_up)
    }

    /// The places of the new steps that make a call again which their task had finished.
    pub(crate) fn repeats(&mut self, solution: &Solution) -> Vec<usize> {
        let is_repeat = |place: &usize| {
            let (step, state) = (solution.steps[solution.step_at(*place)], &solution.world.state);
            self.attempts
                .around(solution, step.node)
                .any(|attempt| attempt.abandoned.contains(step.action, solution.tasks.args(step.node), state))
        };
        (solution.past.running.len()..solution.steps.len()).filter(is_repeat).collect()
    }

    /// The numbers of the ways to try for a task.
    fn ways(&self, id: OpenId, leeway: Leeway) -> impl Iterator<Item = usize> {
        let (task, contents, is_root) =
            (&self.remainder.tasks[id], self.contents[id], Some(id) == self.remainder.root());
        let may_leave = match task.task.as_ref().map(|task| task.work) {
            // A loop is redone a key at a time, and an `achieve` looks for new steps anyway.
            Some(Work::Form(Form::ForEach(_) | Form::Achieve(_))) => !task.may_keep,
            Some(Work::Round(_)) => contents.counted_steps || !task.may_keep,
            Some(_) => true,
            None => is_root && (!task.may_keep || (contents.counted_steps && !contents.fork)),
        };
        // To rule out each lesser leeway for all branches together could take for ever, so they get the most at once.
        let first_keep = if contents.fork { leeway } else { Leeway::Continue };
        let is_allowed = move |number: &usize| match WAYS[*number] {
            (_, needed) if needed > leeway => false,
            (Way::Keep, given) => {
                task.may_keep && (given == first_keep || (given > first_keep && contents.inner_choices))
            }
            (Way::Change, given) => may_leave && (given == Leeway::Continue || contents.abandoned_steps),
            (Way::Retry, _) => may_leave && contents.counted_steps && !(is_root && task.may_keep),
        };
        let first = WAYS.iter().position(|way| *way == (Way::Keep, first_keep));
        first
            .into_iter()
            .chain((0..WAYS.len()).filter(move |number| Some(*number) != first))
            .filter(is_allowed)
    }

    fn take(&mut self, solution: &mut Solution<'d>, node: NodeId, id: OpenId, number: usize) -> Result<()> {
        let ((way, leeway), task, entry) = (WAYS[number], &self.remainder.tasks[id], solution.log.next_id());
        let steps = if way == Way::Keep { task.abandoned.clone() } else { self.remainder.steps_of(id) };
        solution.world.state.spend(16 * steps.len() + 4 * task.parts.len())?;
        let is_loose = (way, leeway) == (Way::Retry, Leeway::Retry) && !task.may_keep;
        let counts = |step: &PastId| {
            (way == Way::Change || is_loose)
                && !self.history.steps[*step].is_abandoned
                && self.calls[*step].is_some()
        };
        let (credits, abandoned): (Vec<_>, Vec<_>) = steps.iter().partition(|step| counts(step));
        steps.iter().for_each(|step| self.locks.release(entry, *step));
        let (first, parent) = (solution.tasks.nodes.next_id(), Some(node));
        abandoned.iter().for_each(|step| _ = solution.tasks.push(Work::Past(*step), [], parent));
        match (way, &task.task) {
            (Way::Keep, None) => push_parts(solution, &task.parts, parent, leeway),
            (_, None) => solution.push_problem(parent)?,
            (Way::Keep, Some(Task { work: Work::Round(for_each), args })) => {
                solution.tasks.push(Work::BeginRound(for_each), args.iter().copied(), parent);
                push_parts(solution, &task.parts, parent, leeway);
                solution.tasks.push(Work::EndRound, [], parent);
            }
            (Way::Keep, Some(_)) => _ = solution.tasks.push(Work::Kept(id, leeway), [], parent),
            (_, Some(Task { work, args })) => _ = solution.tasks.push(*work, args.iter().copied(), parent),
        }
        if !steps.is_empty() {
            solution.tasks.push(Work::Close(id, leeway), [], parent);
            let identity = |step: &PastId| {
                self.calls[*step]
                    .as_ref()
                    .map(|call| Call::identity(call.action, &call.args, &solution.world.state))
            };
            let attempt = Attempt {
                entry,
                node,
                abandoned: Calls(abandoned.iter().filter_map(identity).collect()),
                may_repeat: leeway == Leeway::Repeat,
                gives_up: way == Way::Retry && !is_loose,
                is_loose,
                credits: credits.iter().filter_map(|step| Some((identity(step)?, *step))).collect(),
            };
            self.attempts.begin(solution, &self.history, attempt)?;
        }

        solution.descend(node, (0, number as u32), first);
        Ok(())
    }

    /// Goes on with a task in the way that it had taken, whose guards are not tested again.
    fn keep(&self, solution: &mut Solution<'d>, node: NodeId, id: OpenId, leeway: Leeway) {
        let (Open { task, alternative, terms, parts, reads, .. }, first) =
            (&self.remainder.tasks[id], solution.tasks.nodes.next_id());
        let Some(Task { work, args }) = task else { return };
        let own = solution.tasks.push(*work, args.iter().copied(), Some(node));
        solution.descend(node, (0, 0), first);
        let first = solution.tasks.nodes.next_id();
        push_parts(solution, parts, Some(own), leeway);
        let (entry, until) = (solution.log.next_id(), solution.tasks.nodes[own].next);
        let terms = (terms.max_span.is_some() || !terms.holds.is_empty()).then(|| terms.clone());
        solution
            .timeline_mut()
            .into_iter()
            .for_each(|timeline| timeline.reopen(entry, until, reads, terms.clone()));
        solution.descend(own, (KEPT, *alternative), first);
    }

    fn revisit(&mut self, solution: &mut Solution<'d>, node: NodeId, step: PastId) -> Result<Verdict> {
        let entry = solution.log.next_id();
        self.locks.release(entry, step);
        solution.note_touches(&self.history.steps[step].effects.accesses);
        if let Some(timeline) = &mut solution.timeline {
            let known = timeline.violations.len();
            timeline.checkpoint(entry);
            timeline.revisit(step, &solution.world.state)?;
            if timeline.violations.len() > known && !self.is_replaying {
                return Ok(Verdict::Reject(Dependency::Time));
            }
        }
        if solution.tasks.frontier.focus.phase == Phase::OwesPause {
            solution.tasks.frontier.change_focus(entry, |focus| focus.phase = Phase::Due);
        }
        solution.pass(node);
        Ok(Verdict::Moved)
    }

    /// Ends a task that has credits left. Loose ones stay in its history.
    fn close(&mut self, solution: &mut Solution<'d>, node: NodeId) -> Verdict {
        let Some(spare) =
            self.attempts.crediting(solution, node).and_then(|number| self.attempts.spare(number))
        else {
            return Verdict::Reject(Dependency::Situation);
        };
        let first = solution.tasks.nodes.next_id();
        spare.into_iter().for_each(|step| _ = solution.tasks.push(Work::Past(step), [], Some(node)));
        solution.descend(node, (0, 0), first);
        Verdict::Moved
    }

    fn review_call(
        &mut self,
        solution: &mut Solution<'d>,
        node: NodeId,
        action: ActionId,
    ) -> Result<Verdict> {
        if let Some(attempt) = self.attempts.crediting(solution, node) {
            let (call, must_count) = (
                Call::identity(action, solution.tasks.args(node), &solution.world.state),
                self.attempts.next_credit().is_some(),
            );
            if let Some(step) = self.attempts.credit(solution, &self.history, attempt, call)? {
                let past = solution.tasks.push(Work::Past(step), [], Some(node));
                solution.descend(node, (0, 0), past);
                return Ok(Verdict::Moved);
            } else if must_count {
                return Ok(Verdict::Reject(Dependency::Situation));
            }
        }
        let (args, state) = (solution.tasks.args(node), &solution.world.state);
        let is_barred =
            |attempt: &Attempt| !attempt.may_repeat && attempt.abandoned.contains(action, args, state);
        if self.known.banned.contains(action, args, state) {
            solution.world.raise_doubt(Place::NOWHERE, |_, _| "this call failed before".to_owned());
        } else if !self.attempts.around(solution, node).any(is_barred) {
            return Ok(Verdict::Proceed);
        }
        Ok(Verdict::Reject(Dependency::Situation))
    }

    /// Whether the last move has touched what a half-done branch has locked.
    fn has_intruded(&self, solution: &Solution) -> bool {
        let Some((last, entry)) = solution.log.entries().next_back() else { return false };
        let mut touches =
            solution.tasks.frontier.touches.iter().rev().take_while(|touch| touch.entry == last);
        !matches!(solution.tasks.nodes[entry.node].work, Work::Past(_))
            && touches.any(|touch| self.locks.forbid(touch))
    }
}

fn push_parts<'d>(solution: &mut Solution<'d>, parts: &[Part<'d>], parent: Option<NodeId>, leeway: Leeway) {
    let (tasks, mut forks) = (&mut solution.tasks, Vec::new());
    for part in parts {
        match part {
            Part::Todo(Task { work, args }) => _ = tasks.push(*work, args.iter().copied(), parent),
            Part::Open(open) => _ = tasks.push(Work::Reopened(*open, leeway), [], parent),
            Part::Past(step) => _ = tasks.push(Work::Past(*step), [], parent),
            Part::Fork { order, interleave } => {
                forks.push((tasks.begin_fork(parent), None, order, *interleave))
            }
            Part::Branch(_) | Part::Join => {
                let Some((mut fork, rank, order, interleave)) = forks.pop() else { continue };
                rank.inspect(|rank| tasks.end_branch(&mut fork, *rank));
                match part {
                    Part::Branch(rank) => forks.push((fork, Some(*rank), order, interleave)),
                    _ => tasks.end_fork(fork, order, interleave),
                }
            }
        }
    }
}

impl<'d> Control<'d> for Repairer<'d> {
    fn push_start(&mut self, solution: &mut Solution<'d>) -> bool {
        self.remainder
            .root()
            .inspect(|root| _ = solution.tasks.push(Work::Reopened(*root, self.leeway), [], None))
            .is_some()
    }

    fn review(&mut self, solution: &mut Solution<'d>) -> Result<Verdict> {
        if !self.is_replaying && self.has_intruded(solution) {
            return Ok(Verdict::Reject(Dependency::Situation));
        }
        let Some(head) = solution.head else { return Ok(Verdict::Proceed) };
        match solution.tasks.nodes[head].work {
            Work::Past(step) => return self.revisit(solution, head, step),
            Work::Close(..) if self.attempts.crediting(solution, head).is_some() => {
                return Ok(self.close(solution, head));
            }
            Work::Kept(open, leeway) => {
                self.keep(solution, head, open, leeway);
                return Ok(Verdict::Moved);
            }
            // Another branch may go on next, and it must see the present.
            _ if solution.tasks.frontier.focus.phase == Phase::Due => self.attempts.restore(solution),
            Work::Action(action) => return self.review_call(solution, head, action),
            Work::Fork(fork) => {
                self.attempts.fork(solution, head, solution.tasks.frontier.forks[fork].branches());
                self.attempts.restore(solution);
            }
            _ => {}
        }
        Ok(Verdict::Proceed)
    }

    fn reopen(
        &mut self,
        solution: &mut Solution<'d>,
        node: NodeId,
        cursor: Cursor,
    ) -> Result<Option<Refined>> {
        let Work::Reopened(id, leeway) = solution.tasks.nodes[node].work else { return Ok(None) };
        let ways: smallvec::SmallVec<_, 7> = match self.is_replaying {
            true if cursor.next == AS_IT_STANDS => {
                let way =
                    (if self.remainder.tasks[id].may_keep { Way::Keep } else { Way::Change }, Leeway::Repeat);
                self.take(solution, node, id, WAYS.iter().position(|known| *known == way).unwrap_or(0))?;
                return Ok(Some(Refined::Done));
            }
            true => (0..WAYS.len()).collect(),
            false => self.ways(id, leeway).collect(),
        };
        let Some(way) = ways.get(cursor.next as usize) else { return Ok(Some(Refined::Failed)) };
        self.take(solution, node, id, *way)?;
        Ok(Some(if cursor.next as usize + 1 < ways.len() {
            cursor.then(cursor.next + 1)
        } else {
            Refined::Done
        }))
    }

    fn set_replaying(&mut self, is_replaying: bool) {
        self.is_replaying = is_replaying;
    }

    fn rewound(&mut self, solution: &mut Solution<'d>) {
        self.attempts.rewind(solution);
        self.locks.rewind(solution.log.next_id());
    }

    fn fingerprint(&self, _: &Solution<'d>) -> Fingerprint {
        self.attempts.print()
    }

    fn next_calls(&mut self, _: &Solution<'d>) -> Option<Vec<Call>> {
        self.attempts.next_credit().map(|(_, step)| self.calls[step].iter().cloned().collect())
    }

    fn bar(&mut self, solution: &Solution<'d>, calls: &mut Calls) {
        calls.0.extend(&self.known.banned.0);
        let Some(head) = solution.head else { return };
        self.attempts
            .around(solution, head)
            .filter(|attempt| !attempt.may_repeat)
            .for_each(|attempt| calls.0.extend(&attempt.abandoned.0));
    }

    fn prospect(&self, action: ActionId, args: Option<&[Value]>, state: &State) -> Prospect {
        self.known.of(action, args, state)
    }

    fn outline(&self, id: OpenId) -> Option<Outline<'_, 'd>> {
        let (open, leeway) = (&self.remainder.tasks[id], Leeway::Repeat);
        let left = open.parts.iter().filter_map(|part| match part {
            Part::Todo(task) => Some((task.work, &task.args[..])),
            Part::Open(inner) => Some((Work::Reopened(*inner, leeway), &[][..])),
            _ => None,
        });
        let may_leave = self.ways(id, leeway).any(|way| WAYS[way].0 != Way::Keep);
        let task = open.task.as_ref().filter(|_| may_leave).map(|task| (task.work, &task.args[..]));
        Some(Outline { left: open.may_keep.then(|| left.collect()), task })
    }

    fn past_call(&self, past: PastId) -> Option<Call> {
        self.calls.get(past)?.clone()
    }
}
