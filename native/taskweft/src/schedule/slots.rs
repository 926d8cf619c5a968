//! The times of the steps, and what each waits for, read off a finished network.

use std::sync::Arc;

use hashbrown::HashMap;

use super::network::Network;
use crate::error::Result;
use crate::ids::{PointId, StepId, Table};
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
