//! Which methods can loop, so that the search watches for loops only there.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::{Form, Method, Names};
use crate::ids::{Id, MethodId, Table};
use crate::state::{Cell, State};

impl Method {
    /// Whether a goal in a call's own tasks could lead to it.
    pub(crate) fn is_named_after_state(&self, state: &State, names: &Names) -> bool {
        state.child(Cell::ROOT, self.name).is_some() || names.relations.contains(&self.name)
    }
}

/// The numbers below `count`, each after those that it calls, except where they call each other.
/// In that order, what holds of a task because of its subtasks is settled in a few passes.
pub(crate) fn callees_first(count: usize, calls: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    let graph = DiGraph::<(), (), usize>::from_edges(calls.chain((0..count).map(|own| (own, own))));
    kosaraju_scc(&graph).into_iter().flatten().map(|node| node.index()).collect()
}

pub(super) fn mark(methods: &mut Table<MethodId, Method>, state: &State, names: &Names) {
    let (mut calls, mut serving_goals) =
        (Vec::new(), Vec::from_iter(names.goal_methods.values().map(|(method, _)| *method)));
    for (caller, method) in methods.entries() {
        let subtasks = method.alternatives.iter().flat_map(|alternative| &alternative.subtasks);
        for task in subtasks {
            task.visit_methods(&mut |callee| calls.push((caller, callee)));
            task.visit(&mut |inner| {
                serving_goals.extend(
                    inner.form().into_iter().flat_map(Form::bindings).filter_map(|binding| binding.method),
                )
            });
        }
    }
    // Calls that all lead one way through the document form no cycle.
    if calls.iter().any(|call| call.0 <= call.1) && calls.iter().any(|call| call.0 >= call.1) {
        let graph =
            DiGraph::<(), (), usize>::from_edges(calls.iter().map(|call| (call.0.index(), call.1.index())));
        for cycle in kosaraju_scc(&graph) {
            let is_cycle = cycle.len() > 1 || graph.contains_edge(cycle[0], cycle[0]);
            cycle.iter().for_each(|method| methods[MethodId::new(method.index())].recursive = is_cycle);
        }
    }
    // A goal is tested again after its method, so whatever serves a goal is in a loop too.
    let loops = |at: &MethodId| methods[*at].recursive || methods[*at].is_named_after_state(state, names);
    let mut looping: Vec<_> = methods.ids().filter(loops).chain(serving_goals).collect();
    while let Some(caller) = looping.pop() {
        if !std::mem::replace(&mut methods[caller].in_loop, true) {
            looping.extend(callees(&calls, caller));
        }
    }
}

/// `calls` must be sorted by caller.
fn callees(calls: &[(MethodId, MethodId)], caller: MethodId) -> impl Iterator<Item = MethodId> {
    let start = calls.partition_point(|call| call.0 < caller);
    calls[start..].iter().take_while(move |call| call.0 == caller).map(|call| call.1)
}
