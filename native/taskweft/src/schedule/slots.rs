//! The times of the steps, and what each waits for, read off a finished network.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::dispatch::{awaited, numbers};
use super::network::{Link, Network, Role};
use crate::error::Result;
use crate::ids::{EntryId, Id, PointId, StepId, Table};
use crate::limits::Meter;
use crate::state::Symbol;
use crate::time::Millis;

/// The times of one step, counted from the origin.
#[derive(Clone, Default)]
pub struct Slot {
    pub start: Millis,
    pub duration: Millis,
    /// Only where a document has a temporal network.
    pub slack: Option<Box<Slack>>,
}

#[derive(Clone, Default)]
pub struct Slack {
    pub latest_start: Millis,
    /// The steps that it waits for. Where many wait for the same many, they share one list.
    pub after: Arc<[usize]>,
    pub resources: Vec<Symbol>,
}

impl Slot {
    pub fn end(&self) -> Millis {
        Millis(self.start.0 + self.duration.0)
    }
}

/// The slots of the steps, at the places in the plan that `places` gives them.
pub(super) fn slots(
    network: &Network,
    uses: &[(StepId, Symbol)],
    places: &Table<StepId, usize>,
    meter: &Meter,
) -> Result<Vec<Slot>> {
    meter.spend(4 * network.edges.len())?;
    let (latest, mut slots) = (network.latest_starts(meter)?, vec![Slot::default(); places.len()]);
    let mut waits = Waits {
        network,
        places,
        meter,
        seen_by: vec![None; network.points.len()].into(),
        shared: HashMap::new(),
    };
    for (id, point) in network.points.entries() {
        let Some(step) = point.step() else { continue };
        let slack = Slack { latest_start: Millis(latest[id]), after: waits.of(id)?, resources: Vec::new() };
        slots[places[step]] = Slot {
            start: Millis(point.start),
            duration: Millis(point.duration),
            slack: Some(Box::new(slack)),
        };
    }
    for (step, resource) in uses {
        slots[places[*step]].slack.iter_mut().for_each(|slack| slack.resources.push(*resource));
    }
    Ok(slots)
}

struct Waits<'w> {
    network: &'w Network,
    places: &'w Table<StepId, usize>,
    meter: &'w Meter,
    seen_by: Table<PointId, Option<PointId>>,
    /// For each joint of many points, the steps behind it.
    shared: HashMap<PointId, Arc<[usize]>>,
}

impl Waits<'_> {
    const MANY: usize = 16;

    fn of(&mut self, point: PointId) -> Result<Arc<[usize]>> {
        let mut joints = Vec::new();
        let mut steps = self.behind(point, Some(&mut joints))?;
        for joint in &joints {
            if !self.shared.contains_key(joint) {
                let behind = self.behind(*joint, None)?;
                self.shared.insert(*joint, behind.into());
            }
        }
        if let [only] = joints[..]
            && steps.iter().all(|step| self.shared[&only].binary_search(step).is_ok())
        {
            return Ok(self.shared[&only].clone());
        }
        for joint in &joints {
            self.meter.spend(self.shared[joint].len())?;
            steps.extend_from_slice(&self.shared[joint]);
        }
        steps.sort();
        steps.dedup();
        Ok(steps.into())
    }

    /// The places of the nearest steps before a point, in order. Joints of many points go into `joints`, if it is given.
    fn behind(&mut self, point: PointId, mut joints: Option<&mut Vec<PointId>>) -> Result<Vec<usize>> {
        let (network, mut steps, mut pending) =
            (self.network, Vec::new(), smallvec::SmallVec::<_, 8>::from([point]));
        while let Some(waiting) = pending.pop() {
            for edge in network.edges_to(waiting).filter(|edge| edge.is_wait()) {
                self.meter.spend(1)?;
                match (network.points[edge.from].step(), &mut joints) {
                    _ if self.seen_by[edge.from].replace(point) == Some(point) => {}
                    (Some(step), _) => steps.push(self.places[step]),
                    (None, Some(joints)) if network.edges_to(edge.from).nth(Self::MANY).is_some() => {
                        joints.push(edge.from)
                    }
                    (None, _) => pending.push(edge.from),
                }
            }
        }
        steps.sort_unstable();
        Ok(steps)
    }
}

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
