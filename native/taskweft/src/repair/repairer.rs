//! The control that plans a remainder. Each half-done task is a choice among the [`Ways`] of going on with it.

use super::attempts::{Attempt, Attempts, Crediting};
use super::deferral::Deferral;
use super::history::History;
use super::locks::Locks;
use super::redo::{Candidates, Redo};
use super::remainder::{Open, Part, Remainder, Task};
use super::ways::{Policy, Switch, Way, Ways};
use crate::diagnostics::Place;
use crate::error::Result;
use crate::ids::{ActionId, NodeId, OpenId, PastId, Table};
use crate::model::{Call, Calls, Domain};
use crate::optimise::Blueprint;
use crate::replay::{AS_IT_STANDS, KEPT};
use crate::search::{
    Control, Cursor, Dependency, Outline, Preference, Prospect, Prospects, Refined, Verdict,
};
use crate::solution::{Leeway, Phase, Solution, Work};
use crate::state::{Fingerprint, State, Value};

pub(crate) struct Repairer<'d> {
    pub(crate) history: History,
    pub(super) remainder: Remainder<'d>,
    pub(crate) leeway: Leeway,
    /// The cursor of a half-done task is the number of the one way to take.
    is_replaying: bool,
    domain: &'d Domain,
    ways: Ways,
    calls: Table<PastId, Option<Call>>,
    pub(crate) known: Prospects,
    attempts: Attempts,
    locks: Locks,
    /// These two are only for a runner.
    redo: Option<Redo<'d>>,
    pub(super) deferral: Option<Deferral>,
}

impl<'d> Repairer<'d> {
    /// Brings the solution, which must be at its initial state, to the present. A runner gives its policy, and the
    /// tasks that it has finished.
    pub(super) fn new(
        solution: &mut Solution<'d>,
        mut history: History,
        remainder: Remainder<'d>,
        runner: Option<(Policy, &[Task<'d>])>,
    ) -> Result<Self> {
        let (domain, mut redo) = (solution.domain, None);
        if let Some((policy, finished)) = &runner {
            let tasks = finished.iter().rev().filter(|_| policy.may_redo_tasks).cloned().collect();
            redo = Some(Redo::new(&mut history, &solution.world.state, tasks));
            history.expect(&mut solution.world, domain)?;
        }
        history.enact(solution)?;
        let state = &solution.world.state;
        state.meter.spend(32 * history.steps.len() + 8 * remainder.tasks.len())?;
        let set = |calls: &mut dyn Iterator<Item = Call>| {
            Calls(calls.map(|call| Call::identity(call.action, &call.args, state)).collect())
        };
        let calls: Table<PastId, _> = history.steps.iter().map(|step| step.call.call(domain)).collect();
        Ok(Self {
            known: Prospects {
                banned: set(&mut history.banned.iter().filter_map(|named| named.call(domain))),
                past: set(&mut calls.iter().flatten().cloned()),
                past_actions: calls.iter().flatten().map(|call| call.action).collect(),
            },
            locks: Locks::new(&history, &remainder),
            ways: Ways::new(&history, &remainder, runner.map(|(policy, _)| policy)),
            attempts: Attempts::default(),
            leeway: Leeway::Continue,
            is_replaying: false,
            deferral: solution.may_postpone().then(Deferral::default),
            domain,
            history,
            remainder,
            calls,
            redo,
        })
    }

    /// More leeway than this would change nothing.
    pub(crate) fn most_leeway(&self) -> Leeway {
        self.ways.most_leeway(&self.history, &self.remainder)
    }

    pub(crate) fn in_hand(&self) -> Option<Blueprint> {
        self.remainder.blueprint()
    }

    /// Whether the solution gives up steps that counted before this repair.
    pub(crate) fn gives_up(&self) -> bool {
        self.attempts.all().any(|attempt| attempt.gives_up)
    }

    /// The half-done tasks that take a better alternative than they had, each with that alternative.
    pub(crate) fn improvements(&self) -> impl Iterator<Item = (OpenId, u32)> {
        let switches = self.attempts.all().filter_map(|attempt| attempt.switch);
        switches.filter(|switch| switch.is_voluntary).map(|switch| (switch.task, switch.alternative))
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

    /// Goes on with a task in the way of that number, unless that is sure to fail.
    fn try_way(
        &mut self,
        solution: &mut Solution<'d>,
        node: NodeId,
        id: OpenId,
        number: usize,
    ) -> Result<bool> {
        let task = &self.remainder.tasks[id];
        let Some((way, leeway, switch)) = self.ways.way(id, task, number) else { return Ok(false) };
        if let Some(switch) = switch
            && !self.ways.is_promising(solution, &self.history, task, (way, switch))?
        {
            return Ok(false);
        }
        self.take(solution, (node, id), (way, leeway, switch), number as u32).map(|()| true)
    }

    fn take(
        &mut self,
        solution: &mut Solution<'d>,
        (node, id): (NodeId, OpenId),
        (way, leeway, switch): (Way, Leeway, Option<Switch>),
        number: u32,
    ) -> Result<()> {
        let (task, entry) = (&self.remainder.tasks[id], solution.log.next_id());
        let steps = if way == Way::Keep { task.abandoned.clone() } else { self.remainder.steps_of(id) };
        solution.world.state.spend(16 * steps.len() + 4 * task.parts.len())?;
        let crediting = match (way, leeway) {
            (Way::Retry, Leeway::Retry) if !task.may_keep => Crediting::Loose,
            (Way::Leave, _) => Crediting::Prefix,
            _ => Crediting::All,
        };
        let counts = |step: &PastId| {
            (way == Way::Change || crediting != Crediting::All)
                && !self.history.steps[*step].is_abandoned
                && self.calls[*step].is_some()
        };
        let (credits, abandoned): (Vec<_>, Vec<_>) = steps.iter().partition(|step| counts(step));
        steps.iter().for_each(|step| self.locks.release(entry, *step));
        let (first, parent) = (solution.tasks.nodes.next_id(), Some(node));
        // A runner forgets the steps that no task counts.
        for step in abandoned.iter().filter(|_| !self.history.is_live) {
            solution.tasks.push(Work::Past(*step), [], parent);
        }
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
        if !steps.is_empty() || switch.is_some() {
            // The transposition table must tell one switch from another.
            solution.tasks.push(Work::Close(id, leeway), switch.map(|_| i64::from(number).into()), parent);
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
                gives_up: way == Way::Retry && crediting == Crediting::All,
                crediting,
                switch,
                credits: credits.iter().filter_map(|step| Some((identity(step)?, *step))).collect(),
            };
            self.attempts.begin(solution, &self.history, attempt)?;
        }

        solution.descend(node, (0, number), first);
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
        let terms = (!terms.is_empty()).then(|| terms.clone());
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
            solution.world.record_reason(Place::NOWHERE, |_, _| "this call failed before".to_owned());
        } else if !self.attempts.around(solution, node).any(is_barred)
            && !self.redo.as_ref().is_some_and(|redo| redo.is_needless(solution, node, action))
        {
            return Ok(Verdict::Proceed);
        }
        Ok(Verdict::Reject(Dependency::Situation))
    }

    /// Puts finished work before a task that needs it again.
    fn review_guards(&mut self, solution: &mut Solution<'d>, head: NodeId) -> Result<Verdict> {
        let (attempts, calls, banned) = (&self.attempts, &self.calls, &self.known.banned);
        let may_lack = |redo: &&mut Redo| {
            (redo.is_alert() || attempts.all().next().is_some()) && attempts.next_credit().is_none()
        };
        let Some(redo) = self.redo.as_mut().filter(may_lack) else { return Ok(Verdict::Proceed) };
        let is_allowed = |step: PastId, state: &State| {
            !attempts.has_left(step)
                && calls[step].as_ref().is_some_and(|call| !banned.contains(call.action, &call.args, state))
        };
        let has_moved = redo.review(solution, head, &Candidates { calls, is_allowed: &is_allowed })?;
        Ok(if has_moved { Verdict::Moved } else { Verdict::Proceed })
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
        if let Some(deferral) = &mut self.deferral
            && deferral.review(solution, head, self.attempts.may_count(solution, head))
        {
            return Ok(Verdict::Moved);
        }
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
            Work::Action(action) => {
                return match self.review_call(solution, head, action)? {
                    Verdict::Proceed => self.review_guards(solution, head),
                    verdict => Ok(verdict),
                };
            }
            // A task that is tried in one alternative must not be helped in another.
            Work::Method(_) if self.redo.is_some() && self.attempts.switch_at(solution, head).is_none() => {
                return self.review_guards(solution, head);
            }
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
        let Work::Reopened(id, leeway) = solution.tasks.nodes[node].work else {
            return Ok(self.redo.as_ref().map(|redo| redo.refine(solution, node, cursor, &self.calls)));
        };
        if self.is_replaying {
            let number = if cursor.next == AS_IT_STANDS {
                Ways::as_it_stands(&self.remainder.tasks[id])
            } else {
                cursor.next as usize
            };
            return self.try_way(solution, node, id, number).map(|is_taken| Some(is_taken.into()));
        }
        let numbers = self.ways.of(
            id,
            &self.remainder,
            if self.history.is_live { self.leeway } else { leeway },
            self.domain,
        );
        for (at, number) in numbers.iter().enumerate().skip(cursor.next as usize) {
            if self.try_way(solution, node, id, *number)? {
                return Ok(Some(if at + 1 < numbers.len() {
                    cursor.then(at as u32 + 1)
                } else {
                    Refined::Done
                }));
            }
        }
        Ok(Some(Refined::Failed))
    }

    fn prefer(&mut self, solution: &Solution<'d>, first: NodeId) -> Preference {
        let last = solution
            .log
            .last()
            .filter(|last| matches!(solution.tasks.nodes[last.node].work, Work::Method(_)));
        let Some((last, switch)) =
            last.and_then(|last| Some((last, self.attempts.switch_at(solution, last.node)?)))
        else {
            return Preference::Take;
        };
        let (Work::Method(method), live) =
            (solution.tasks.nodes[last.node].work, self.remainder.tasks[switch.task].live.as_deref())
        else {
            return Preference::Take;
        };
        let is_fixed = !self.domain.methods[method].alternatives[last.alternative as usize].is_variable();
        let makes = |calls: &[Value]| {
            is_fixed || solution.tasks.args_of_parts(last.node, first).eq(calls.iter().copied())
        };
        let mut failed = live
            .iter()
            .flat_map(|live| &live.failed)
            .filter(|_| !switch.is_voluntary)
            .filter_map(|way| way.split_first());
        let is_same = (switch.must_differ && makes(live.map_or(&[], |live| &live.calls)))
            || failed.any(|(alternative, calls)| {
                alternative.int() == Some(last.alternative.into()) && makes(calls)
            });
        if last.alternative != switch.alternative || is_same { Preference::Refuse } else { Preference::Take }
    }

    fn set_replaying(&mut self, is_replaying: bool) {
        self.is_replaying = is_replaying;
    }

    fn rewound(&mut self, solution: &mut Solution<'d>) {
        self.attempts.rewind(solution);
        self.locks.rewind(solution.log.next_id());
        self.redo.iter_mut().for_each(|redo| redo.rewind(solution));
        self.deferral.iter_mut().for_each(|deferral| deferral.rewind(solution.log.next_id()));
    }

    fn fingerprint(&self, solution: &Solution<'d>) -> Fingerprint {
        self.deferral.iter().fold(self.attempts.fingerprint(), |fingerprint, deferral| {
            fingerprint.join(deferral.fingerprint(solution))
        })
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
        let may_leave = Ways::may_leave(&self.ways.of(id, &self.remainder, leeway, self.domain));
        let task = open.task.as_ref().filter(|_| may_leave).map(|task| (task.work, &task.args[..]));
        Some(Outline { left: open.may_keep.then(|| left.collect()), task })
    }

    fn past_call(&self, past: PastId) -> Option<Call> {
        self.calls.get(past)?.clone()
    }
}
