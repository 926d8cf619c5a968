//! Which methods can loop, so that the search watches for loops only there.

use super::{Cell, Domain, Method, Names};
use crate::limits::Meter;
use crate::state::State;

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

impl Domain {
    pub(crate) fn mark_loops(&mut self, meter: Meter) {
        let mut calls = Vec::new();
        for (caller, method) in self.methods.iter().enumerate() {
            let subtasks = method.alternatives.iter().flat_map(|alternative| &alternative.subtasks);
            subtasks.for_each(|task| task.visit_methods(&mut |callee| calls.push((caller as u32, callee))));
        }
        let count = self.methods.len();
        let below_cycle = after_cycle(count, &calls);

        // A goal is tested again after its method, so whatever serves a goal is in a loop too.
        let state = self.state(meter);
        let mut looping: Vec<u32> = (0..count as u32)
            .filter(|&at| self.methods[at as usize].serves_goal(&state, &self.names))
            .collect();
        while let Some(caller) = looping.pop() {
            if !std::mem::replace(&mut self.methods[caller as usize].in_loop, true) {
                looping.extend(callees(&calls, caller));
            }
        }

        if below_cycle.contains(&true) {
            calls.iter_mut().for_each(|call| *call = (call.1, call.0));
            calls.sort_unstable();
            let above_cycle = after_cycle(count, &calls);
            for (method, (below, above)) in
                self.methods.iter_mut().zip(below_cycle.into_iter().zip(above_cycle))
            {
                method.in_loop |= below;
                method.recursive = below && above;
            }
        }
    }
}

/// `calls` must be sorted by caller.
fn callees(calls: &[(u32, u32)], caller: u32) -> impl Iterator<Item = u32> {
    let start = calls.partition_point(|call| call.0 < caller);
    calls[start..].iter().take_while(move |call| call.0 == caller).map(|call| call.1)
}

/// The nodes that a cycle leads to: those left after removing, again and again, each that nothing calls.
fn after_cycle(count: usize, calls: &[(u32, u32)]) -> Vec<bool> {
    let mut callers = vec![0u32; count];
    calls.iter().for_each(|call| callers[call.1 as usize] += 1);
    let mut free: Vec<u32> = (0..count as u32).filter(|node| callers[*node as usize] == 0).collect();
    while let Some(caller) = free.pop() {
        for callee in callees(calls, caller) {
            callers[callee as usize] -= 1;
            if callers[callee as usize] == 0 {
                free.push(callee);
            }
        }
    }
    callers.into_iter().map(|left| left > 0).collect()
}
