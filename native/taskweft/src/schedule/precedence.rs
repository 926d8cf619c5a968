//! What must come before what because of the tasks and the state alone. A repair needs that to cut a plan at the present.

use hashbrown::{HashMap, HashSet};

use super::dispatch::{awaited, numbers};
use super::network::{Link, Network, Role};
use crate::ids::{EntryId, Id, PointId, StepId, Table};

/// What must have happened before some steps could begin, resources aside.
pub(crate) struct Causes {
    /// The log entries whose guards must have been read.
    pub(crate) guards: Vec<EntryId>,
    /// One of the steps, and a step that it waits for which has not finished.
    pub(crate) missing: Option<(StepId, StepId)>,
}

pub(super) fn causes(
    network: &Network,
    has_begun: impl Fn(StepId) -> bool,
    has_finished: impl Fn(StepId) -> bool,
) -> Causes {
    let (mut causes, mut is_seen) =
        (Causes { guards: Vec::new(), missing: None }, vec![false; network.points.len()]);
    for (id, point) in network.points.entries() {
        let Some(step) = point.step().filter(|step| has_begun(*step)) else { continue };
        let mut pending = vec![id];
        while let Some(waiting) = pending.pop() {
            for edge in network.edges_to(waiting).filter(|edge| edge.link == Link::Order) {
                let awaited = &network.points[edge.from];
                match awaited.step() {
                    Some(awaited) if !has_finished(awaited) => {
                        causes.missing = causes.missing.or(Some((step, awaited)))
                    }
                    None if !std::mem::replace(&mut is_seen[edge.from.index()], true) => {
                        causes.guards.extend(if let Role::Guard(entry) = awaited.role {
                            Some(entry)
                        } else {
                            None
                        });
                        pending.push(edge.from);
                    }
                    _ => {}
                }
            }
        }
    }
    causes
}

/// Whether a point is, or waits for, a step that has not finished.
pub(super) fn follows_step(network: &Network, point: PointId) -> bool {
    let (mut pending, mut seen) = (vec![point], HashSet::new());
    while let Some(point) = pending.pop() {
        if network.points[point].step().is_some() {
            return true;
        }
        pending.extend(awaited(network, point, Link::Order).filter(|earlier| seen.insert(*earlier)));
    }
    false
}

/// What waits for what, resources aside, kept apart from its network. Nodes are numbered as in a dispatch.
#[derive(Default)]
pub(crate) struct Precedence {
    pub(crate) waits: Vec<Vec<u32>>,
    /// The node at which the guards of a log entry are read.
    pub(crate) guards: HashMap<EntryId, u32>,
}

impl Precedence {
    /// It is empty if it has no guards.
    pub(super) fn of(network: &Network, places: &Table<StepId, usize>) -> Self {
        let numbers = numbers(network, places);
        let guard = |point: PointId| {
            if let Role::Guard(entry) = network.points[point].role {
                Some((entry, numbers[point]))
            } else {
                None
            }
        };
        let guards: HashMap<_, _> = network.points.ids().filter_map(guard).collect();
        let mut waits = vec![Vec::new(); if guards.is_empty() { 0 } else { numbers.len() }];
        for point in network.points.ids().take(waits.len()) {
            waits[numbers[point] as usize]
                .extend(awaited(network, point, Link::Order).map(|earlier| numbers[earlier]));
        }
        Self { waits, guards }
    }
}
