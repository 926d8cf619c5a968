//! What can be read off a timeline: the times of its steps, what they wait for, and their conflicts over resources.

use super::conflicts::{self, Outcome};
use super::dispatch::{self, Dispatch};
use super::network::Network;
use super::precedence::{self, Causes, Precedence};
use super::project::Project;
use super::resources::{Kind, Resources};
use super::slots::{self, Slot};
use crate::error::Result;
use crate::ids::{PointId, StepId, Table};
use crate::limits::Meter;
use crate::state::Symbol;

#[derive(Clone, Copy)]
pub(crate) struct Schedule<'t> {
    pub(super) network: &'t Network,
    pub(super) resources: &'t Resources,
    /// The resources that each step names.
    pub(super) named: &'t [(StepId, Symbol)],
    pub(super) now: i64,
}

impl Schedule<'_> {
    /// Looks for the first conflict among deferred claims.
    pub(crate) fn find_conflict(self, meter: &Meter) -> Result<Outcome> {
        conflicts::find_first(self.network, self.resources, meter)
    }

    /// Handovers that put deferred claims in the order of the given starts, earliest first.
    pub(crate) fn handovers_for(self, start: impl Fn(StepId) -> Option<i64>) -> Vec<(PointId, PointId)> {
        conflicts::in_order(self.network, self.resources, start)
    }

    /// Whether one point starts just as the other ends.
    pub(crate) fn is_tight(self, before: PointId, after: PointId) -> bool {
        self.network.points[before].end() == self.network.points[after].start
    }

    /// The steps and what they need. Without `handovers`, their order on the resources is left open.
    pub(crate) fn project(self, handovers: bool, meter: &Meter) -> Result<Project> {
        meter.spend(16 * self.network.points.len() + 2 * self.network.edges.len())?;
        Ok(Project::of(self.network, self.resources, handovers))
    }

    /// When each step starts.
    pub(crate) fn starts(self) -> Vec<i64> {
        self.network.points.iter().filter(|point| point.step().is_some()).map(|point| point.start).collect()
    }

    pub(crate) fn has_deadlines(self) -> bool {
        self.network.points.iter().any(|point| point.deadline.is_some())
    }

    /// Until when each step so far has how much of a resource.
    pub(crate) fn users_of(self, resource: Symbol) -> impl Iterator<Item = (i64, i64)> {
        let claims = self.resources.claims.iter();
        claims
            .filter(move |claim| claim.pool == (None, resource) && claim.kind != Kind::Stock)
            .map(move |claim| (self.network.points[claim.first].end(), claim.amount))
    }

    pub(crate) fn has_point(self, point: PointId) -> bool {
        self.network.points.get(point).is_some()
    }

    pub(crate) fn slots(self, places: &Table<StepId, usize>, meter: &Meter) -> Result<Vec<Slot>> {
        slots::slots(self.network, self.named, places, meter)
    }

    /// With `keeps_turns`, the steps take their resources in just the planned order.
    pub(crate) fn dispatch(
        self,
        places: &Table<StepId, usize>,
        pauses: &[PointId],
        keeps_turns: bool,
    ) -> Dispatch {
        dispatch::dispatch((self.network, self.resources), places, self.now, pauses, keeps_turns)
    }

    pub(crate) fn precedence(self, places: &Table<StepId, usize>) -> Precedence {
        Precedence::of(self.network, places)
    }

    pub(crate) fn causes(
        self,
        has_begun: impl Fn(StepId) -> bool,
        has_finished: impl Fn(StepId) -> bool,
    ) -> Causes {
        precedence::causes(self.network, has_begun, has_finished)
    }
}
