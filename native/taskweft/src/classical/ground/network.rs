//! Grounds a totally ordered hierarchy from its tasks downwards.

use indexmap::IndexSet;
use smallvec::SmallVec;

use super::body::{Body, Ranges};
use super::calls::{self, Pace};
use super::draft::{Draft, Subject};
use super::fluents::Fluents;
use super::symbolic::{Evaluator, Outcome, Stop};
use super::{pack, prune};
use crate::classical::logic::Formula;

use crate::classical::task::Task;
use crate::error::Result;
use crate::eval::World;
use crate::model::{self, Callee, Domain, Expr};
use crate::state::Value;

/// An action or a method, with its arguments.
pub(crate) type Job = (Callee, SmallVec<Value, 3>);

/// One way to do a job. An action has one, with no parts.
pub(crate) struct Way {
    pub(crate) job: u32,
    pub(crate) alternative: u32,
    pub(crate) parts: SmallVec<u32, 4>,
}

pub(crate) struct Network {
    /// Its `goal` holds the condition of each way, and an operator's `call` is a way.
    pub(crate) task: Task,
    pub(crate) jobs: IndexSet<Job, foldhash::fast::RandomState>,
    /// In the order of their jobs.
    pub(crate) ways: Vec<Way>,
    pub(crate) roots: SmallVec<u32, 4>,
}

/// None if it uses more than facts. The world is left with all the facts that can be reached.
pub(crate) fn ground_network<'d>(
    domain: &'d Domain,
    roots: &[model::Task],
    world: &mut World<'d>,
    pace: Pace,
) -> Result<Option<Network>> {
    let mark = world.state.mark();
    calls::saturate(domain, &domain.actions, world, pace)?;
    let fluents = Fluents::new(domain, &world.state, mark, Default::default());
    let (mut evaluator, mut drafts) = (Evaluator::new(domain, world, fluents), Vec::new());
    let (task, mut jobs, ways) = Default::default();
    let Some(roots) = number(roots, &evaluator, &mut jobs) else { return Ok(None) };
    let (mut network, mut next) = (Network { task, jobs, ways, roots }, 0);
    while next < network.jobs.len() {
        match add_ways(next as u32, &mut evaluator, &mut network, &mut drafts, pace) {
            Ok(true) | Err(Stop::Impossible) => next += 1,
            Ok(false) | Err(Stop::Undecided(_)) => return Ok(None),
            Err(Stop::Error(error)) => return Err(error),
        }
    }
    let Evaluator { world, logic, fluents, rules, .. } = evaluator;
    let kept = prune::prune(&mut drafts, &fluents, &logic, &world.state.meter)?;
    let task = pack::pack(drafts, network.ways.len(), (&fluents, &kept), &logic, domain, &world.state)?;
    let is_plain = task.is_exact && rules.is_empty() && task.initial.len() == task.bit_words;
    Ok(is_plain.then_some(Network { task, ..network }))
}

/// None unless the tasks are all calls whose arguments are in the frame.
fn number(
    tasks: &[model::Task],
    evaluator: &Evaluator,
    jobs: &mut IndexSet<Job, foldhash::fast::RandomState>,
) -> Option<SmallVec<u32, 4>> {
    let value = |arg: &Expr| match *arg {
        Expr::Literal(value) => Some(value),
        Expr::Slot(slot) => Some(evaluator.world.slots[slot as usize]),
        _ => None,
    };
    let number = |task: &model::Task| {
        let (callee, args) = match task {
            model::Task::Action(action, args) => (Callee::Action(*action), args),
            model::Task::Method(method, args) => (Callee::Method(*method), args),
            model::Task::Form(_) | model::Task::Parallel(_) => return None,
        };
        Some(jobs.insert_full((callee, args.iter().map(value).collect::<Option<_>>()?)).0 as u32)
    };
    tasks.iter().map(number).collect()
}

/// False if some could not be listed.
fn add_ways(
    job: u32,
    evaluator: &mut Evaluator,
    network: &mut Network,
    drafts: &mut Vec<Draft>,
    pace: Pace,
) -> Outcome<bool> {
    let ((callee, args), domain) = (network.jobs[job as usize].clone(), evaluator.domain);
    evaluator.begin(Subject::Call(network.ways.len() as u32), &[]);
    evaluator.world.load(&args);
    let mut add = |way: Way, needs, ways: &mut Vec<Way>, evaluator: &mut Evaluator| {
        evaluator.world.state.spend(32 + 8 * way.parts.len())?;
        drafts.push(Draft { needs, ..Draft::new(Subject::Goal(ways.len() as u32)) });
        ways.push(way);
        pace(&evaluator.world.state.meter)
    };
    let method = match callee {
        Callee::Method(method) => &domain.methods[method],
        Callee::Action(action) => {
            Body { evaluator, ranges: &mut Ranges::default() }.run(&domain.actions[action].body)?;
            let draft = std::mem::replace(&mut evaluator.draft, Draft::new(Subject::Goal(0)));
            draft.effects.iter().for_each(|(_, atom)| _ = evaluator.fluents.give(*atom));
            add(
                Way { job, alternative: 0, parts: SmallVec::new() },
                draft.needs.clone(),
                &mut network.ways,
                evaluator,
            )?;
            drafts.push(draft);
            return Ok(true);
        }
    };
    let count = if method.linearised > 0 { method.linearised } else { method.alternatives.len() };
    let mut is_whole = true;
    for (own, alternative) in method.alternatives[..count].iter().zip(0..) {
        let is_listed =
            evaluator.each_match(&own.guards, &mut Vec::new(), &mut |evaluator, condition: Formula| {
                let parts = number(&own.subtasks, evaluator, &mut network.jobs);
                is_whole &= parts.is_some();
                let mut needs = SmallVec::new();
                evaluator.logic.conjuncts(condition, &mut needs);
                Ok(add(
                    Way { job, alternative, parts: parts.unwrap_or_default() },
                    needs,
                    &mut network.ways,
                    evaluator,
                )?)
            })?;
        is_whole &= is_listed;
    }
    Ok(is_whole)
}
