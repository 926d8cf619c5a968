//! A simple temporal network that grows a point at a time and can be undone.
//!
//! Each point holds its earliest time. Almost every edge leads to the newest point, so adding a step costs only its
//! own edges. An edge to an older point delays that point and all that must follow it.

use std::collections::VecDeque;

use super::topological_order;
use crate::diagnostics::Place;
use crate::error::Result;
use crate::eval::Measured;
use crate::ids::{EdgeId, EntryId, Id, PastId, PointId, StepId, Table};
use crate::limits::Meter;
use crate::time::{Clock, Span};

const UNBOUNDED: i64 = i64::MAX / 2;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Takes no time, and only joins other points.
    Joint,
    /// The moment at which the guards of a log entry are read.
    Guard(EntryId),
    Step(StepId),
    /// A step that has begun, and so cannot be delayed. While it runs it is a step of the plan too.
    Past(PastId, Option<StepId>),
}

/// A soft deadline.
#[derive(Clone, Copy, Default)]
pub(crate) struct Due {
    time: i64,
    /// The cost of each second past it; 0 where there is no such deadline.
    rate: f64,
}

impl Due {
    pub(crate) fn of(measured: &Measured, clock: Clock) -> Result<Self> {
        measured
            .due
            .map_or(Ok(Self::default()), |(span, rate)| Ok(Self { time: clock.length(span, 0)?, rate }))
    }

    /// In thousandths, so that sums are exact where rates are whole.
    #[inline]
    fn thousandths(self, end: i64) -> f64 {
        (self.rate * (end - self.time).max(0) as f64).min(1e300)
    }

    /// The cost of ending at `end`.
    #[inline]
    pub(crate) fn cost(self, end: i64) -> f64 {
        self.thousandths(end) / 1000.0
    }

    pub(crate) fn rate(self) -> f64 {
        self.rate
    }

    pub(crate) fn time(self) -> Option<i64> {
        (self.rate > 0.0).then_some(self.time)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) role: Role,
    pub(super) start: i64,
    pub(super) duration: i64,
    /// It starts no earlier, whatever it waits for.
    pub(super) release: i64,
    /// What `duration` is measured from again whenever the point moves.
    pub(super) span: Span,
    pub(super) deadline: Option<(i64, Place)>,
    pub(super) due: Due,
    last_in: Option<EdgeId>,
    last_out: Option<EdgeId>,
}

impl Point {
    pub(super) fn end(&self) -> i64 {
        self.start + self.duration
    }

    pub(super) fn step(&self) -> Option<StepId> {
        match self.role {
            Role::Step(step) | Role::Past(_, Some(step)) => Some(step),
            _ => None,
        }
    }

    pub(super) fn is_past(&self) -> bool {
        matches!(self.role, Role::Past(..))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Link {
    /// `to` waits for the end of `from`, because of the tasks or the state.
    Order,
    /// `to` waits for the end of `from`, to take a resource from it.
    Handover,
    /// `to` starts at least this long after the start of `from`.
    Gap(i64),
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) from: PointId,
    pub(super) to: PointId,
    pub(super) link: Link,
    previous_in: Option<EdgeId>,
    previous_out: Option<EdgeId>,
}

impl Edge {
    pub(super) fn is_wait(&self) -> bool {
        !matches!(self.link, Link::Gap(_))
    }
}

#[derive(Default)]
pub(super) struct Network {
    pub(super) clock: Clock,
    pub(super) points: Table<PointId, Point>,
    pub(super) edges: Table<EdgeId, Edge>,
    /// A point, with the start and the duration that it had before it moved.
    moves: Vec<(PointId, i64, i64)>,
    pub(super) makespan: i64,
    /// What late steps cost, in thousandths.
    lateness: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Mark {
    points: u32,
    edges: u32,
    moves: u32,
    makespan: i64,
    lateness: f64,
}

pub(super) enum Inconsistency {
    /// The point would end after its deadline.
    Late { point: PointId, end: i64 },
    /// The new edge closes a cycle that no times can satisfy, or would move the past.
    Cycle,
}

impl Network {
    pub(super) fn new(clock: Clock) -> Self {
        Self { clock, ..Self::default() }
    }

    pub(super) fn add_point(&mut self, role: Role, start: i64) -> PointId {
        let span = Span::default();
        self.points.push(Point {
            role,
            start,
            duration: 0,
            release: start,
            span,
            deadline: None,
            due: Due::default(),
            last_in: None,
            last_out: None,
        })
    }

    /// Adds an edge to a point that nothing follows yet, and whose duration is not measured yet.
    pub(super) fn extend(&mut self, from: PointId, to: PointId, link: Link) {
        let edge = self.link(from, to, link);
        self.points[to].start = self.points[to].start.max(self.points[from].start + self.gap(&edge));
    }

    /// Gives a soft deadline to a point whose duration has been measured.
    pub(super) fn set_due(&mut self, point: PointId, due: Due) {
        self.points[point].due = due;
        self.lateness += due.thousandths(self.points[point].end());
    }

    pub(super) fn late_cost(&self) -> f64 {
        self.lateness / 1000.0
    }

    /// A point that follows all of these.
    pub(super) fn join(&mut self, points: impl IntoIterator<Item = PointId>) -> PointId {
        let joint = self.add_point(Role::Joint, 0);
        points.into_iter().for_each(|point| self.extend(point, joint, Link::Order));
        joint
    }

    /// Adds an edge and moves nothing.
    pub(super) fn link(&mut self, from: PointId, to: PointId, link: Link) -> Edge {
        let id = self.edges.next_id();
        let (previous_in, previous_out) =
            (self.points[to].last_in.replace(id), self.points[from].last_out.replace(id));
        self.edges.push(Edge { from, to, link, previous_in, previous_out });
        self.edges[id]
    }

    fn gap(&self, edge: &Edge) -> i64 {
        if let Link::Gap(gap) = edge.link { gap } else { self.points[edge.from].duration }
    }

    pub(super) fn edges_from(&self, point: PointId) -> impl Iterator<Item = &Edge> {
        let edge = |id: Option<EdgeId>| id.map(|id| &self.edges[id]);
        std::iter::successors(edge(self.points[point].last_out), move |last| edge(last.previous_out))
    }

    pub(super) fn edges_to(&self, point: PointId) -> impl Iterator<Item = &Edge> {
        let edge = |id: Option<EdgeId>| id.map(|id| &self.edges[id]);
        std::iter::successors(edge(self.points[point].last_in), move |last| edge(last.previous_in))
    }

    /// Adds an edge between any two points, and delays whatever must follow. If that fails, nothing has changed.
    pub(super) fn constrain(
        &mut self,
        from: PointId,
        to: PointId,
        link: Link,
        meter: &Meter,
    ) -> Result<Option<Inconsistency>> {
        let (mark, edge) = (self.mark(), self.link(from, to, link));
        let outcome = self.propagate(&edge, meter);
        if !matches!(outcome, Ok(None)) {
            self.undo(mark);
        }
        outcome
    }

    /// Any new cycle passes through the new edge, so it shows as that edge's `from` having to move.
    fn propagate(&mut self, edge: &Edge, meter: &Meter) -> Result<Option<Inconsistency>> {
        let start = self.points[edge.from].start + self.gap(edge);
        if start <= self.points[edge.to].start {
            return Ok(None);
        }
        let mut delays = VecDeque::from([(edge.to, start)]);
        while let Some((moved, start)) = delays.pop_front() {
            meter.spend(1)?;
            if start <= self.points[moved].start {
                continue;
            } else if moved == edge.from {
                return Ok(Some(Inconsistency::Cycle));
            } else if let Some(fault) = self.delay(moved, start)? {
                return Ok(Some(fault));
            }
            delays.extend(self.edges_from(moved).map(|next| (next.to, start + self.gap(next))));
        }
        Ok(None)
    }

    #[inline]
    fn delay(&mut self, id: PointId, start: i64) -> Result<Option<Inconsistency>> {
        let point = &mut self.points[id];
        if point.is_past() {
            return Ok(Some(Inconsistency::Cycle));
        }
        self.moves.push((id, point.start, point.duration));
        let was_late = point.due.thousandths(point.end());
        (point.start, point.duration) = (start, self.clock.length(point.span, start)?);
        self.lateness += point.due.thousandths(point.end()) - was_late;
        self.makespan = self.makespan.max(point.end());
        let is_late = point.deadline.is_some_and(|(deadline, _)| point.end() > deadline);
        Ok(is_late.then_some(Inconsistency::Late { point: id, end: point.end() }))
    }

    /// Delays the points as the edges that have only been linked require. False if no times can keep them all.
    /// Adding the edges one by one would move the same points many times.
    pub(super) fn catch_up(&mut self, meter: &Meter) -> Result<bool> {
        let count = |point| self.edges_to(point).filter(|edge| edge.is_wait()).count();
        let order = topological_order(self.points.ids().map(count).collect(), |point| {
            self.edges_from(PointId::new(point)).filter(|edge| edge.is_wait()).map(|edge| edge.to.index())
        });
        // Only a gap leads against that order, and a longest path takes each at most once.
        for _ in 0..2 + self.edges.iter().filter(|edge| !edge.is_wait()).count() {
            meter.spend(2 * self.edges.len())?;
            let moves = self.moves.len();
            for point in order.iter().copied().map(PointId::new) {
                let start = self
                    .edges_to(point)
                    .map(|edge| self.points[edge.from].start + self.gap(edge))
                    .max()
                    .unwrap_or(0);
                if start > self.points[point].start && self.delay(point, start)?.is_some() {
                    return Ok(false);
                }
            }
            if self.moves.len() == moves {
                return Ok(order.len() == self.points.len());
            }
        }
        Ok(false)
    }

    /// As `catch_up`, where only gaps that lead to `first` have been linked, and nothing can be late or move the last point.
    pub(super) fn catch_up_from(&mut self, first: PointId) {
        for point in (first.index()..self.points.len()).map(PointId::new) {
            let Point { start, duration, .. } = self.points[point];
            let wanted = self
                .edges_to(point)
                .map(|edge| self.points[edge.from].start + self.gap(edge))
                .fold(start, i64::max);
            if wanted > start {
                self.moves.push((point, start, duration));
                self.points[point].start = wanted;
            } else if point == first {
                return;
            }
        }
    }

    /// The latest start of each point. Where no deadline bounds a point, the end of the plan does.
    pub(super) fn latest_starts(&self, meter: &Meter) -> Result<Table<PointId, i64>> {
        let latest_within = |horizon: i64| {
            let own = |point: &Point| match point.deadline {
                _ if point.is_past() => point.start,
                Some((deadline, _)) => deadline.min(horizon) - point.duration,
                None => horizon - point.duration,
            };
            let mut latest: Table<PointId, _> = self.points.iter().map(own).collect();
            settle(self.edges.iter().rev(), meter, |edge| {
                let bound = latest[edge.to] - self.gap(edge);
                (bound < latest[edge.from]).then(|| latest[edge.from] = bound).is_some()
            })?;
            Result::Ok(latest)
        };
        let (by_deadlines, by_end) = (latest_within(UNBOUNDED)?, latest_within(self.makespan)?);
        let either = |(own, by_end): (&i64, &i64)| if *own < UNBOUNDED / 2 { *own } else { *by_end };
        let mut latest: Table<PointId, _> = by_deadlines.iter().zip(by_end.iter()).map(either).collect();
        // What follows a step that may start late may start late too.
        settle(self.edges.iter(), meter, |edge| {
            let bound = latest[edge.from] + self.gap(edge);
            (bound > latest[edge.to]).then(|| latest[edge.to] = bound).is_some()
        })?;
        Ok(latest)
    }

    pub(super) fn mark(&self) -> Mark {
        let (points, edges, moves) =
            (self.points.len() as u32, self.edges.len() as u32, self.moves.len() as u32);
        Mark { points, edges, moves, makespan: self.makespan, lateness: self.lateness }
    }

    pub(super) fn undo(&mut self, mark: Mark) {
        for (point, start, duration) in self.moves.drain(mark.moves as usize..).rev() {
            (self.points[point].start, self.points[point].duration) = (start, duration);
        }
        for edge in self.edges.items_mut().drain(mark.edges as usize..).rev() {
            self.points[edge.from].last_out = edge.previous_out;
            self.points[edge.to].last_in = edge.previous_in;
        }
        self.points.truncate(mark.points as usize);
        (self.makespan, self.lateness) = (mark.makespan, mark.lateness);
    }
}

/// Bellman and Ford's relaxation. Edges are nearly in topological order, so few passes are needed.
fn settle<'e>(
    edges: impl ExactSizeIterator<Item = &'e Edge> + Clone,
    meter: &Meter,
    mut relax: impl FnMut(&Edge) -> bool,
) -> Result<()> {
    while edges.clone().filter(|edge| relax(edge)).count() > 0 {
        meter.spend(edges.len())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Limits;

    fn step(network: &mut Network, seconds: f64) -> PointId {
        let point = network.add_point(Role::Joint, 0);
        network.points[point].span = Span::from_seconds(seconds).unwrap();
        network.points[point].duration = network.points[point].span.fixed();
        point
    }

    #[test]
    fn an_edge_to_an_older_point_delays_what_follows_it_until_it_is_undone() {
        let (mut network, meter) = (Network::default(), Meter::new(Limits::DEFAULT));
        let [a, b, c] = [2.0, 3.0, 5.0].map(|seconds| step(&mut network, seconds));
        network.extend(a, b, Link::Order);
        let mark = network.mark();
        assert!(network.constrain(c, a, Link::Handover, &meter).unwrap().is_none());
        assert_eq!((network.points[b].start, network.makespan), (7000, 10_000));
        assert!(matches!(network.constrain(b, c, Link::Order, &meter), Ok(Some(Inconsistency::Cycle))));
        assert_eq!(network.points[c].start, 0);
        network.undo(mark);
        assert_eq!((network.points[b].start, network.edges_to(a).count()), (2000, 0));
    }

    #[test]
    fn a_month_is_measured_again_where_it_moves_to() {
        let mut network = Network::new(Clock::new("PT0S", "2027-01-01").unwrap());
        let (wait, month) = (step(&mut network, 31.0 * 86_400.0), network.add_point(Role::Joint, 0));
        network.points[month].span = Span::parse("P1M").unwrap();
        network.constrain(wait, month, Link::Order, &Meter::new(Limits::DEFAULT)).unwrap();
        assert_eq!(network.points[month].duration, 28 * 86_400_000);
    }
}
