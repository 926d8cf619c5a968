//! The ways in which a repair may go on with a half-done task, in the order in which it tries them.
//!
//! A repair on paper keeps the task's way, takes another that begins with the same calls, or gives its steps up. A
//! runner first tries the alternatives that are written before its own, and never begins the same way again.

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::history::History;
use super::remainder::{Open, Part, Remainder};
use crate::error::{Result, unless_faulty};
use crate::ids::{OpenId, PastId, Table};
use crate::model::{Alternative, Binding, Domain, Expr, Form, Task};
use crate::solution::{Leeway, Solution, Work};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Keep,
    /// Another way that makes all the same calls first.
    Change,
    Retry,
    /// Another way, in which the same calls count as far as they go.
    Leave,
}

/// Each with the leeway that it needs. Traces store their numbers. A runner's further ways are numbered after these.
const WAYS: [(Way, Leeway); 7] = [
    (Way::Keep, Leeway::Continue),
    (Way::Change, Leeway::Continue),
    (Way::Keep, Leeway::Retry),
    (Way::Retry, Leeway::Retry),
    (Way::Keep, Leeway::Repeat),
    (Way::Change, Leeway::Repeat),
    (Way::Retry, Leeway::Repeat),
];

/// What a runner allows a repair to do.
#[derive(Clone, Default)]
pub(crate) struct Policy {
    /// Better alternatives are tried before the present ones, other than those that are `excluded`.
    pub(crate) reconsiders: bool,
    pub(crate) excluded: Vec<(OpenId, u32)>,
    /// No task leaves its way.
    pub(crate) keeps_ways: bool,
    /// The tasks whose `while` has failed.
    pub(crate) halted: HashSet<OpenId>,

    /// The tasks with a step that cannot run. Until that has failed, the other tasks in branches keep their ways, or one
    /// might be given up only because the branches were tried in the wrong order.
    pub(crate) blamed: Option<HashSet<OpenId>>,
    pub(crate) may_redo_tasks: bool,
}

/// A runner's move to one alternative of a half-done task. A goal's first alternative is that it already holds.
#[derive(Clone, Copy)]
pub(super) struct Switch {
    pub(super) task: OpenId,
    pub(super) alternative: u32,
    /// It is tried before the task's present way.
    pub(super) is_voluntary: bool,
    /// It is the present alternative, and so must make other calls than it did.
    pub(super) must_differ: bool,
    pub(super) had_fork: bool,
}

/// What is in or under a half-done task.
#[derive(Clone, Default)]
struct Contents {
    first_counted: Option<PastId>,
    running: SmallVec<PastId, 2>,
    abandoned_steps: bool,
    /// A half-done task or an abandoned step, on which more leeway could be spent.
    inner_choices: bool,
    fork: bool,
}

pub(super) type Numbers = SmallVec<usize, 8>;

pub(super) struct Ways {
    contents: Table<OpenId, Contents>,
    policy: Option<Policy>,
    /// The tasks that keep their ways at first.
    spared: HashSet<OpenId>,
}

fn number_of(way: Way, leeway: Leeway) -> usize {
    WAYS.iter().position(|known| *known == (way, leeway)).unwrap_or(0)
}

fn switch_number(alternative: u32, is_voluntary: bool, way: Way) -> usize {
    WAYS.len() + 4 * alternative as usize + 2 * usize::from(is_voluntary) + usize::from(way == Way::Leave)
}

/// The tasks in branches that could keep their ways, as far as their own steps and those around them go.
fn spared(remainder: &Remainder, policy: &Policy) -> HashSet<OpenId> {
    let (mut in_branches, mut troubled) = (HashSet::new(), HashSet::new());
    let Some(blamed) = policy.blamed.as_ref().filter(|_| !policy.keeps_ways) else { return in_branches };
    for (id, task) in remainder.tasks.entries().rev() {
        let mut forks = usize::from(in_branches.contains(&id));
        for part in &task.parts {
            match part {
                Part::Fork { .. } => forks += 1,
                Part::Join => forks -= 1,
                Part::Open(inner) if forks > 0 => _ = in_branches.insert(*inner),
                _ => {}
            }
        }
    }
    for (id, task) in remainder.tasks.entries().take_while(|_| !in_branches.is_empty()) {
        let has_trouble =
            task.parts.iter().any(|part| matches!(part, Part::Open(inner) if troubled.contains(inner)));
        troubled.extend(
            (has_trouble || !task.may_keep || blamed.contains(&id) || policy.halted.contains(&id))
                .then_some(id),
        );
    }
    &in_branches - &troubled
}

/// Whether a task has made some steps and then called itself with its own arguments, and no other alternative can begin
/// as it did. Whatever it could do in another way, that inner call can. To try each level would take quadratic time.
fn is_tail_recursive(task: &Open, domain: &Domain) -> bool {
    let (Some(Work::Method(id)), Some(way)) = (task.work(), task.way(domain)) else { return false };
    let ([steps @ .., Task::Method(callee, args)], [parts @ .., Part::Open(_)]) =
        (&way.subtasks[..], &task.parts[..])
    else {
        return false;
    };
    let Some(Task::Action(first, _)) = steps.first().filter(|_| *callee == id && steps.len() == parts.len())
    else {
        return false;
    };
    let may_begin_so = |other: &&Alternative| match other.subtasks.first() {
        Some(Task::Action(action, _)) => action == first,
        other => other.is_some(),
    };
    task.terms.is_empty()
        && task.abandoned.is_empty()
        && steps.iter().zip(parts).all(|pair| matches!(pair, (Task::Action(..), Part::Past(_))))
        && args.iter().zip(0..).all(|(arg, own)| matches!(arg, Expr::Slot(slot) if *slot == own))
        && domain.methods[id].alternatives.iter().filter(may_begin_so).count() == 1
}

impl Ways {
    pub(super) fn new(history: &History, remainder: &Remainder, policy: Option<Policy>) -> Self {
        let mut contents = Table::<OpenId, Contents>::with_capacity(remainder.tasks.len());
        for task in remainder.tasks.iter() {
            let has_attempts = !task.abandoned.is_empty();
            let mut own = Contents {
                abandoned_steps: has_attempts,
                inner_choices: has_attempts,
                ..Contents::default()
            };
            for part in &task.parts {
                match *part {
                    Part::Open(inner) => {
                        let inner = &contents[inner];
                        own.first_counted = own.first_counted.into_iter().chain(inner.first_counted).min();
                        own.running.extend(inner.running.iter().copied());
                        own.abandoned_steps |= inner.abandoned_steps;
                        (own.inner_choices, own.fork) = (true, own.fork | inner.fork);
                    }
                    Part::Past(step) if history.steps[step].is_abandoned => own.abandoned_steps = true,
                    Part::Past(step) => {
                        own.first_counted = own.first_counted.into_iter().chain([step]).min();
                        own.running.extend((history.is_live && history.is_running(step)).then_some(step));
                    }
                    _ => own.fork |= matches!(part, Part::Fork { .. }),
                }
            }
            contents.push(own);
        }
        let spared = policy.as_ref().map(|policy| spared(remainder, policy)).unwrap_or_default();
        Self { contents, policy, spared }
    }

    /// More leeway than this would change nothing.
    pub(super) fn most_leeway(&self, history: &History, remainder: &Remainder) -> Leeway {
        let is_free = |root: OpenId| {
            self.contents[root].inner_choices
                || self.contents[root].abandoned_steps
                || !remainder.tasks[root].may_keep
        };
        match self.policy {
            Some(_) if !self.spared.is_empty() => Leeway::Retry,
            None if remainder.root().is_some_and(is_free) && !history.steps.is_empty() => Leeway::Repeat,
            _ => Leeway::Continue,
        }
    }

    /// The number of the way in which a task goes on as it stands.
    pub(super) fn as_it_stands(task: &Open) -> usize {
        number_of(if task.may_keep { Way::Keep } else { Way::Change }, Leeway::Repeat)
    }

    pub(super) fn is_voluntary(number: usize) -> bool {
        number.checked_sub(WAYS.len()).is_some_and(|switch| switch & 2 != 0)
    }

    /// What a number stands for. A trace that has been changed by hand may hold one that stands for nothing.
    pub(super) fn way(
        &self,
        id: OpenId,
        task: &Open,
        number: usize,
    ) -> Option<(Way, Leeway, Option<Switch>)> {
        let is_voluntary = Self::is_voluntary(number);
        let Some(number) = number.checked_sub(WAYS.len()) else {
            return Some((WAYS[number].0, WAYS[number].1, None));
        };
        let (way, alternative) = (if number % 2 == 1 { Way::Leave } else { Way::Change }, number as u32 / 4);
        let is_same =
            matches!(task.work(), Some(Work::Method(_))) && task.may_keep && alternative == task.alternative;
        let must_differ = is_same && !self.policy.as_ref()?.halted.contains(&id);
        let switch =
            Switch { task: id, alternative, is_voluntary, must_differ, had_fork: self.contents[id].fork };
        self.policy.as_ref().map(|_| (way, Leeway::Continue, Some(switch)))
    }

    /// The numbers of the ways to try for a task.
    pub(super) fn of(&self, id: OpenId, remainder: &Remainder, leeway: Leeway, domain: &Domain) -> Numbers {
        match &self.policy {
            Some(policy) => self.of_runner(id, &remainder.tasks[id], policy, leeway, domain),
            None => self.on_paper(id, remainder, leeway, domain),
        }
    }

    /// Whether any of those ways leaves the one that the task has.
    pub(super) fn may_leave(numbers: &Numbers) -> bool {
        numbers.iter().any(|number| WAYS.get(*number).is_none_or(|(way, _)| *way != Way::Keep))
    }

    fn on_paper(&self, id: OpenId, remainder: &Remainder, leeway: Leeway, domain: &Domain) -> Numbers {
        let (task, contents, is_root) =
            (&remainder.tasks[id], &self.contents[id], Some(id) == remainder.root());
        let has_steps = contents.first_counted.is_some();
        let may_leave = match task.work() {
            // A loop is redone a key at a time, and an `achieve` looks for new steps anyway.
            Some(Work::Form(Form::ForEach(_) | Form::Achieve(_))) => !task.may_keep,
            Some(Work::Round(_)) => has_steps || !task.may_keep,
            Some(_) => !is_tail_recursive(task, domain),
            None => is_root && (!task.may_keep || (has_steps && !contents.fork)),
        };
        // To rule out each lesser leeway for all branches together could take for ever, so they get the most at once.
        let first_keep = if contents.fork { leeway } else { Leeway::Continue };
        let is_allowed = move |number: &usize| match WAYS[*number] {
            (_, needed) if needed > leeway => false,
            (Way::Keep, given) => {
                task.may_keep && (given == first_keep || (given > first_keep && contents.inner_choices))
            }
            (Way::Change, given) => may_leave && (given == Leeway::Continue || contents.abandoned_steps),
            _ => may_leave && has_steps && !(is_root && task.may_keep),
        };
        let first = number_of(Way::Keep, first_keep);
        [first]
            .into_iter()
            .chain((0..WAYS.len()).filter(|number| *number != first))
            .filter(is_allowed)
            .collect()
    }

    fn of_runner(
        &self,
        id: OpenId,
        task: &Open,
        policy: &Policy,
        leeway: Leeway,
        domain: &Domain,
    ) -> Numbers {
        let (is_halted, mut numbers) = (policy.halted.contains(&id), Numbers::new());
        let keep = (task.may_keep && !is_halted).then(|| number_of(Way::Keep, Leeway::Continue));
        let (count, present) = match task.work() {
            _ if policy.keeps_ways => return keep.into_iter().collect(),
            Some(Work::Method(method)) => {
                (domain.methods[method].alternatives.len() as u32, task.alternative)
            }
            Some(Work::Form(Form::Goal(_))) => (1, 1),
            _ => (0, 0),
        };
        let is_better = |alternative: &u32| {
            policy.reconsiders
                && task.may_keep
                && *alternative < present
                && !policy.excluded.contains(&(id, *alternative))
        };
        let both = |alternative: u32, is_voluntary: bool| {
            [Way::Change, Way::Leave].map(|way| switch_number(alternative, is_voluntary, way))
        };
        numbers.extend((0..count).filter(is_better).flat_map(|alternative| both(alternative, true)));
        numbers.extend(keep);
        if leeway == Leeway::Continue && self.spared.contains(&id) {
            return numbers;
        }
        // After an edit of the domain, the finished steps count wherever they can.
        if !task.may_keep || matches!(task.work(), Some(Work::Form(Form::Goal(_)))) {
            numbers.push(number_of(Way::Change, Leeway::Continue));
        }
        if !task.may_keep && self.contents[id].first_counted.is_some() {
            numbers.push(number_of(Way::Retry, Leeway::Retry));
        }
        for alternative in (0..count).filter(|alternative| !is_better(alternative)) {
            match task.way(domain).filter(|_| alternative == present) {
                Some(way) => numbers.extend(
                    both(alternative, false).into_iter().skip(is_halted.into()).filter(|_| way.is_variable()),
                ),
                None => numbers.extend(both(alternative, false)),
            }
        }
        numbers
    }

    /// Whether a switch could work. To begin one takes time for each step of the task, and most fail at once.
    pub(super) fn is_promising(
        &self,
        solution: &mut Solution,
        history: &History,
        task: &Open,
        (way, switch): (Way, Switch),
    ) -> Result<bool> {
        let (contents, domain, world) = (&self.contents[switch.task], solution.domain, &mut solution.world);
        let args = task.task.as_ref().map_or(&[][..], |task| &task.args);
        let alternative = match task.work() {
            Some(Work::Method(method)) => {
                domain.methods[method].alternatives.get(switch.alternative as usize)
            }
            _ => None,
        };
        if way == Way::Change {
            let first = contents.first_counted.map(|step| history.steps[step].call.action(domain));
            return Ok(match alternative.and_then(|alternative| alternative.subtasks.first()) {
                Some(Task::Action(action, _)) => first == Some(Some(*action)),
                other => other.is_some() && first.is_some(),
            });
        }
        let (mark, failed_guards) = (world.state.mark(), world.failed_guards.take());
        let holds =
            history.unexpect(contents.running.iter().copied(), &mut world.state).and_then(|()| {
                match (alternative, task.work().and_then(Work::form)) {
                    (Some(alternative), _) => {
                        world.load(args);
                        world
                            .state
                            .spend(alternative.weight as usize)
                            .and_then(|()| world.matches(&alternative.guards, false))
                    }
                    (_, Some(Form::Achieve(achieve))) => world.has_achieved(achieve, args),
                    (_, form) => Binding::with_args(form.map_or(&[], Form::bindings), args)
                        .try_fold(true, |all, (binding, keys, wanted)| {
                            Ok(all && world.meets(binding, keys, wanted)?.1)
                        }),
                }
            });
        world.state.undo(mark);
        world.failed_guards = failed_guards;
        Ok(unless_faulty(holds)? != Some(false))
    }
}
