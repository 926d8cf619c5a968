//! Holds the search to steps that are given, so that it finds how they come from the tasks.

use hashbrown::HashMap;

use super::serial;
use crate::diagnostics::Place;
use crate::error::Result;
use crate::ids::{Id, NodeId};
use crate::model::{Call, Calls};
use crate::search::{Control, Dependency, Preference, Verdict};
use crate::solution::{Order, Phase, Solution, Work, labels};
use crate::state::Fingerprint;

/// Why a call fails that is not the given step.
pub(super) const CALLED_FOR: &str = "the tasks call for this";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    /// The steps carry out the tasks.
    Exact,
    /// This many of them are taken, and tasks may be left.
    After(usize),
    /// As `After`, and the tasks then call for the next step, which need not be able to run.
    Before(usize),
}

pub(crate) struct Given<'s> {
    steps: &'s [Call],
    ending: Ending,
    /// Where each call comes last among the steps.
    last_places: HashMap<Fingerprint, usize>,
    /// Calls that the tasks may make though they are not among the steps.
    pub(crate) finished: Calls,
    /// The steps are known to be wrong, and the search is to get as far through them as it can.
    pub(crate) diagnoses: bool,
    /// The most steps that have been taken, and the most at a join whose branches could have run whole.
    pub(crate) furthest: usize,
    furthest_join: usize,
    /// The last step at which branches were found to affect each other both ways.
    mixed_at: Option<usize>,
}

impl<'s> Given<'s> {
    pub(crate) fn new(solution: &Solution, steps: &'s [Call], ending: Ending) -> Self {
        let identity = |call: &Call| Call::identity(call.action, &call.args, &solution.world.state);
        let last_places = steps.iter().map(identity).zip(0..).collect();
        Self {
            steps,
            ending,
            last_places,
            finished: Calls::default(),
            diagnoses: false,
            furthest: 0,
            furthest_join: 0,
            mixed_at: None,
        }
    }

    /// How many steps must be taken.
    pub(crate) fn count(&self) -> usize {
        if let Ending::After(count) | Ending::Before(count) = self.ending { count } else { self.steps.len() }
    }

    /// The step at which branches mix that may not, unless some derivation has got past it.
    pub(crate) fn wrongly_mixed(&self) -> Option<usize> {
        self.mixed_at.filter(|step| *step >= self.furthest_join)
    }

    fn is_serial(&mut self, solution: &Solution, since: Option<NodeId>) -> Result<bool> {
        let cycle =
            if solution.mode.order == Order::Mixed { serial::first_cycle(solution, since)? } else { None };
        self.mixed_at = self.mixed_at.max(cycle);
        self.furthest_join = self.furthest_join.max(if cycle.is_none() { solution.steps.len() } else { 0 });
        Ok(cycle.is_none())
    }

    fn conclude(&mut self, solution: &Solution) -> Result<Verdict> {
        let is_wanted = solution.head.is_none() || self.is_serial(solution, None)?;
        Ok(if is_wanted { Verdict::Accept } else { Verdict::Reject(Dependency::Time) })
    }
}

impl<'d> Control<'d> for Given<'_> {
    fn review(&mut self, solution: &mut Solution<'d>) -> Result<Verdict> {
        let (taken, frontier) = (solution.steps.len(), &solution.tasks.frontier);
        let (next, work) =
            (self.steps.get(taken), solution.head.map(|head| (head, solution.tasks.nodes[head].work)));
        self.furthest = self.furthest.max(taken);
        let (text, action) = match (work, next) {
            _ if self.ending == Ending::After(taken) => return self.conclude(solution),
            (None, None) if self.ending == Ending::Exact => return self.conclude(solution),
            (None, _) => ("the tasks are all done", next.map(|next| next.action)),
            (Some((head, Work::Join)), _) if frontier.focus.branch.is_none() => {
                return Ok(if self.is_serial(solution, Some(head))? {
                    Verdict::Proceed
                } else {
                    Verdict::Reject(Dependency::Time)
                });
            }
            (Some((head, Work::Action(action))), _) if frontier.focus.phase != Phase::Due => match next {
                Some(next)
                    if next.action == action
                        && solution.world.state.all_equal(solution.tasks.args(head), &next.args)? =>
                {
                    return if self.ending == Ending::Before(taken) {
                        self.conclude(solution)
                    } else {
                        Ok(Verdict::Proceed)
                    };
                }
                Some(_) => (CALLED_FOR, Some(action)),
                None => ("this is still to do", Some(action)),
            },
            _ => return Ok(Verdict::Proceed),
        };
        let place = action.map_or(Place::NOWHERE, |action| solution.domain.actions[action].place);
        solution.world.record_reason(place, |_, _| text.to_owned());
        Ok(Verdict::Reject(Dependency::Situation))
    }

    /// Where branches mix, a wrong way would show only after the choices of many others. So a way with a call that is
    /// not among the steps to come is refused at once, or put off if the steps may stop short.
    fn prefer(&mut self, solution: &Solution<'d>, first: NodeId) -> Preference {
        let (tasks, state) = (&solution.tasks, &solution.world.state);
        let is_absent = |node: NodeId| {
            let Work::Action(action) = tasks.nodes[node].work else { return false };
            let last = self.last_places.get(&Call::identity(action, tasks.args(node), state));
            last.is_none_or(|last| *last < solution.steps.len())
                && !self.finished.contains(action, tasks.args(node), state)
        };
        match tasks.frontier.focus.branch.is_some()
            && (first.index()..tasks.nodes.len()).map(NodeId::new).any(is_absent)
        {
            false => Preference::Take,
            true if self.ending == Ending::Exact && !self.diagnoses => Preference::Refuse,
            true => Preference::PutOff,
        }
    }

    fn fingerprint(&self, solution: &Solution<'d>) -> Fingerprint {
        Fingerprint::EMPTY.with(solution.steps.len() as u64, 0)
    }

    fn next_calls(&mut self, solution: &Solution<'d>) -> Option<Vec<Call>> {
        Some(self.steps.get(solution.steps.len()).cloned().into_iter().collect())
    }

    /// A useful recursive call consumes at least one of the given steps, so their number bounds the depth of recursion.
    fn may_nest(&self, depth: u32) -> bool {
        depth as usize <= self.count() + 1
    }
}

/// Takes steps one after another, outside any task.
pub(crate) struct Listed<'s>(pub(crate) &'s [Call]);

impl<'d> Control<'d> for Listed<'_> {
    fn push_start(&mut self, solution: &mut Solution<'d>) -> bool {
        self.0.iter().for_each(|call| {
            _ = solution.tasks.push(Work::Action(call.action), call.args.iter().copied(), None)
        });
        true
    }
}

pub(crate) fn label(solution: &Solution, call: &Call) -> String {
    labels::call(&solution.world.state, solution.domain.action_name(call), &call.args)
}
