//! The least that the remaining tasks can add to the objective.
//!
//! Each action and method has a bound for all its calls, and each call may have a higher one. The bounds assume that
//! costs and durations are not negative, and that a variable which no action writes keeps its values. A call that a
//! repair may count as done adds nothing.

use crate::error::Result;
use crate::ids::{ActionId, Id, MethodId, NodeId, Table};
use crate::model::{Action, Form, Objective, Task, Timing, callees_first};
use crate::search::bounds::{Ranges, least};
use crate::search::{self, Prospect, Prospects};
use crate::solution::{Solution, Work};
use crate::state::{Fingerprint, FingerprintMap};

pub(super) struct LowerBounds {
    objective: Objective,
    actions: Table<ActionId, f64>,
    methods: Table<MethodId, f64>,
    calls: FingerprintMap<f64>,
    ranges: Ranges,
    prospects: Prospects,
    /// Of the list from each node on, worked out when first needed.
    lists: Vec<Option<f64>>,
    /// Of all but the present branch, with the fingerprint of those.
    others: (Fingerprint, f64),
    /// The branches that it has gone through for those.
    pub(super) work: u64,
}

impl LowerBounds {
    pub(super) fn new(solution: &mut Solution, objective: Objective, prospects: Prospects) -> Result<Self> {
        let (domain, mut ranges) = (solution.domain, Ranges::default());
        let actions = domain.actions.entries().map(|(id, action)| {
            let may_be_past = prospects.of(id, None, &solution.world.state) == Prospect::Past;
            if may_be_past { Ok(0.0) } else { of_action(solution, &mut ranges, action, objective) }
        });
        let (actions, methods) =
            (actions.collect::<Result<_>>()?, vec![f64::INFINITY; domain.methods.len()].into());
        let mut bounds = Self {
            objective,
            actions,
            methods,
            calls: FingerprintMap::default(),
            ranges,
            prospects,
            lists: Vec::new(),
            others: (Fingerprint::EMPTY, 0.0),
            work: 0,
        };
        let mut calls = Vec::new();
        for (id, method) in domain.methods.entries() {
            let subtasks = method.alternatives.iter().flat_map(|alternative| &alternative.subtasks);
            subtasks
                .for_each(|task| task.visit_methods(&mut |callee| calls.push((id.index(), callee.index()))));
        }
        let (order, mut has_changed) = (callees_first(domain.methods.len(), calls.into_iter()), true);
        while std::mem::take(&mut has_changed) {
            for id in order.iter().copied().map(MethodId::new) {
                for alternative in &domain.methods[id].alternatives {
                    solution.world.state.spend(alternative.weight as usize)?;
                    let bound: f64 = alternative.subtasks.iter().map(|task| bounds.of_task(task)).sum();
                    has_changed |= bound < bounds.methods[id];
                    bounds.methods[id] = bounds.methods[id].min(bound);
                }
            }
        }
        Ok(bounds)
    }

    fn of_task(&self, task: &Task) -> f64 {
        match task {
            Task::Action(action, _) => self.actions[*action],
            Task::Method(method, _) => self.methods[*method],
            Task::Form(_) => 0.0,
            Task::Parallel(parallel) => {
                parallel.branches.iter().fold(0.0, |bound, branch| self.beside(bound, self.of_task(branch)))
            }
        }
    }

    /// Of two things that run side by side.
    fn beside(&self, a: f64, b: f64) -> f64 {
        if self.objective == Objective::Cost { a + b } else { a.max(b) }
    }

    pub(super) fn rewound(&mut self, solution: &Solution) {
        self.lists.truncate(solution.tasks.nodes.len());
    }

    fn of_call(&mut self, solution: &mut Solution, node: NodeId) -> Result<f64> {
        let call = solution.tasks.call_fingerprint(node);
        if let Some(known) = self.calls.get(call) {
            return Ok(known);
        }
        let least = search::least(solution, node, self.objective, &self.prospects, &mut self.ranges)?;
        self.calls.insert(call, least);
        Ok(least)
    }

    /// Of the list from a node to the end of its branch.
    pub(super) fn of_list(&mut self, solution: &mut Solution, head: Option<NodeId>) -> Result<f64> {
        if let Some(Some(known)) = head.and_then(|head| self.lists.get(head.index())) {
            return Ok(*known);
        }
        let tasks = &solution.tasks;
        self.lists.resize(tasks.nodes.len(), None);
        let unknown: smallvec::SmallVec<_, 8> =
            tasks.list(head).take_while(|node| self.lists[node.index()].is_none()).collect();
        solution.world.state.meter.spend(unknown.len())?;
        let rest = unknown.last().map_or(head, |last| tasks.nodes[*last].next);
        let mut bound = rest.and_then(|rest| self.lists[rest.index()]).unwrap_or(0.0);
        for node in unknown.into_iter().rev() {
            bound += match solution.tasks.nodes[node].work {
                Work::Action(action) => self.of_call(solution, node)?.max(self.actions[action]),
                Work::Method(method) if solution.domain.methods[method].recursive => self.methods[method],
                Work::Method(method) => self.of_call(solution, node)?.max(self.methods[method]),
                Work::Form(Form::ForEach(_)) | Work::Round(_) => self.of_call(solution, node)?,
                Work::Fork(fork) => {
                    solution.tasks.frontier.forks[fork].branches().try_fold(0.0, |bound, branch| {
                        self.of_list(solution, Some(solution.tasks.frontier.branches[branch].first))
                            .map(|own| self.beside(bound, own))
                    })?
                }
                _ => 0.0,
            };
            self.lists[node.index()] = Some(bound);
        }
        Ok(bound)
    }

    /// What comes after the list that the head is in: the rest of each open fork and, for a cost, the other branches.
    pub(super) fn of_others(&mut self, solution: &mut Solution) -> Result<f64> {
        let frontier = &solution.tasks.frontier;
        let own = frontier
            .focus
            .branch
            .map_or(Fingerprint::EMPTY, |branch| frontier.branches[branch].state.identity);
        let key =
            if own == Fingerprint::EMPTY { frontier.fingerprint } else { frontier.fingerprint.join(own) };
        if self.others.0 != key {
            let mut heads = smallvec::SmallVec::<_, 16>::new();
            if self.objective == Objective::Makespan {
                heads.extend(
                    frontier.lineage(frontier.focus.branch).map(|branch| Some(frontier.fork_of(branch).join)),
                );
            } else {
                solution.world.state.meter.spend(frontier.branches.len() / 2)?;
                for fork in frontier.forks.iter().filter(|fork| fork.state.left > 0) {
                    let waiting = fork
                        .branches()
                        .map(|branch| frontier.branches[branch].state)
                        .filter(|state| state.fingerprint != Fingerprint::EMPTY);
                    heads.extend(waiting.map(|state| state.head).chain([Some(fork.join)]));
                }
            }
            let count = heads.len() as u64;
            self.others =
                (key, heads.into_iter().map(|head| self.of_list(solution, head)).sum::<Result<_>>()?);
            self.work += count;
        }
        Ok(self.others.1)
    }
}

fn of_action(
    solution: &mut Solution,
    ranges: &mut Ranges,
    action: &Action,
    objective: Objective,
) -> Result<f64> {
    let (measures, domain) = (action.measures(), solution.domain);
    let mut least = |expr| least(domain, &mut solution.world, ranges, &action.body, expr);
    Ok(
        match (
            objective,
            measures.and_then(|all| all.cost.as_ref()),
            measures.and_then(|all| all.duration.as_ref()),
        ) {
            (Objective::Cost, Some((cost, _)), _) => least(cost)?.max(0.0),
            (Objective::Cost, None, _) => 1.0,
            (Objective::Makespan, _, Some(Timing::Computed(seconds, _))) => {
                (1000.0 * least(seconds)?).floor().max(0.0)
            }
            (Objective::Makespan, ..) => action.duration.shortest() as f64,
        },
    )
}
