//! Which methods can loop, so that the search watches for loops only there.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::{Method, Names};
use crate::state::{Cell, State};

impl Method {
    /// Whether it is named after a variable or a relation, with or without the prefix of an import.
    pub(crate) fn serves_goal(&self, state: &State, names: &Names) -> bool {
        let name = state.text(self.name);
        let unprefixed = name
            .bytes()
            .enumerate()
            .filter(|(_, byte)| *byte == b'.')
            .filter_map(|(at, _)| state.find(&name[at + 1..]));
        unprefixed
            .chain([self.name])
            .any(|name| state.child(Cell::ROOT, name).is_some() || names.relations.contains(&name))
    }
}

pub(super) fn mark(methods: &mut [Method], state: &State, names: &Names) {
    let mut calls = Vec::new();
    for (method, caller) in methods.iter().zip(0..) {
        let subtasks = method.alternatives.iter().flat_map(|alternative| &alternative.subtasks);
        subtasks.for_each(|task| task.visit_methods(&mut |callee| calls.push((caller, callee))));
    }
    // Calls that all lead one way through the document form no cycle.
    if calls.iter().any(|call| call.0 <= call.1) && calls.iter().any(|call| call.0 >= call.1) {
        let graph = DiGraph::<(), ()>::from_edges(&calls);
        for cycle in kosaraju_scc(&graph) {
            let is_cycle = cycle.len() > 1 || graph.contains_edge(cycle[0], cycle[0]);
            cycle.iter().for_each(|method| methods[method.index()].recursive = is_cycle);
        }
    }
    // A goal is tested again after its method, so whatever serves a goal is in a loop too.
    let loops = |at: &u32| methods[*at as usize].recursive || methods[*at as usize].serves_goal(state, names);
    let mut looping: Vec<u32> = (0..methods.len() as u32).filter(loops).collect();
    while let Some(caller) = looping.pop() {
        if !std::mem::replace(&mut methods[caller as usize].in_loop, true) {
            looping.extend(callees(&calls, caller));
        }
    }
}

/// `calls` must be sorted by caller.
fn callees(calls: &[(u32, u32)], caller: u32) -> impl Iterator<Item = u32> {
    let start = calls.partition_point(|call| call.0 < caller);
    calls[start..].iter().take_while(move |call| call.0 == caller).map(|call| call.1)
}
