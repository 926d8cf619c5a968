//! Puts deferred claims in order, by precedence constraint posting.
//!
//! The plan is played through at its earliest times until some claims exceed a capacity. In any valid schedule, one of
//! those claims ends before another starts. The search tries each such pair, so it misses no schedule.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::network::{Link, Network, Role};
use super::resources::{Kind, Pool, Resources};
use crate::error::Result;
use crate::ids::{ClaimId, PointId, StepId, Table};
use crate::limits::Meter;

/// An amount that is in use from the start of one point to the end of another, with no break.
#[derive(Clone, Copy)]
struct Interval {
    pool: Pool,
    amount: i64,
    first: PointId,
    last: PointId,
    has_begun: bool,
}

pub(crate) enum Outcome {
    /// Each way to resolve the first conflict: a point, and one to wait for it. The least delay comes first.
    Conflict(Vec<(PointId, PointId)>),
    /// Every claim fits. These are the steps as they start, and the handovers that keep the claims apart.
    Fits(Vec<StepId>, Vec<(PointId, PointId)>),
}

/// What a branch keeps from one step to the next is one interval.
fn intervals(resources: &Resources) -> Vec<Interval> {
    let mut intervals = Vec::<Interval>::new();
    let mut layers = Table::<ClaimId, SmallVec<usize, 2>>::default();
    for claim in resources.claims.iter() {
        let (mut own, mut left) = (SmallVec::new(), if claim.kind == Kind::Stock { 0 } else { claim.amount });
        let last = claim.last.unwrap_or(claim.first);
        // A hold that has begun takes over from its last step, and does not extend it.
        let keeps = claim.keeps.filter(|_| claim.kind != Kind::Begun);
        for kept in keeps.map(|keeps| std::mem::take(&mut layers[keeps])).unwrap_or_default() {
            let (interval, amount) = (intervals[kept], intervals[kept].amount.min(left));
            if amount > 0 {
                intervals.extend(
                    (amount < interval.amount)
                        .then_some(Interval { amount: interval.amount - amount, ..interval }),
                );
                (intervals[kept], left) = (Interval { amount, last, ..interval }, left - amount);
                own.push(kept);
            }
        }
        if left > 0 {
            own.push(intervals.len());
            let has_begun = claim.kind != Kind::Future;
            intervals.push(Interval { pool: claim.pool, amount: left, first: claim.first, last, has_begun });
        }
        layers.push(own);
    }
    intervals
}

/// The state of one pool as the plan is played.
#[derive(Default)]
struct Load {
    active: Vec<usize>,
    used: i64,
    /// Amounts that have been let go and not taken again, each with the point at which that was.
    lots: Vec<(PointId, i64)>,
    /// What nobody has taken yet.
    stock: i64,
}

impl Load {
    /// Gives the points that the interval takes over from.
    fn take(&mut self, mut amount: i64) -> SmallVec<PointId, 2> {
        let (from_stock, mut awaited) = (self.stock.min(amount), SmallVec::new());
        (self.stock, amount) = (self.stock - from_stock, amount - from_stock);
        while amount > 0
            && let Some((point, lot)) = self.lots.pop()
        {
            self.lots.extend((lot > amount).then_some((point, lot - amount)));
            amount -= lot;
            awaited.push(point);
        }
        awaited
    }
}

pub(super) fn find_first(network: &Network, resources: &Resources, meter: &Meter) -> Result<Outcome> {
    meter.spend(8 * (network.points.len() + resources.claims.len()))?;
    let intervals = intervals(resources);
    let mut bounds: Table<PointId, SmallVec<usize, 2>> = vec![SmallVec::new(); network.points.len()].into();
    for (number, interval) in intervals.iter().enumerate() {
        bounds[interval.first].push(number);
        bounds[interval.last].extend((interval.last != interval.first).then_some(number));
    }
    let (mut loads, mut steps, mut handovers) = (HashMap::<Pool, Load>::new(), Vec::new(), Vec::new());
    let events = events(network);
    for &(point, is_start) in &events {
        steps.extend(network.points[point].step().filter(|_| is_start));
        for &number in &bounds[point] {
            let interval = intervals[number];
            let capacity = resources.capacity(interval.pool).unwrap_or(0);
            let load =
                loads.entry(interval.pool).or_insert_with(|| Load { stock: capacity, ..Load::default() });
            meter.spend(load.active.len() / 8)?;
            if is_start && interval.first == point {
                load.active.push(number);
                load.used += interval.amount;
                let critical =
                    (load.used > capacity).then(|| critical_set(network, &intervals, load, capacity));
                // What has happened cannot be mended, even if it broke a capacity.
                if let Some(critical) =
                    critical.filter(|set| !set.iter().all(|one| network.points[one.last].is_past()))
                {
                    meter.afford(critical.len().saturating_pow(2).saturating_mul(32))?;
                    return Ok(Outcome::Conflict(resolvers(network, &critical)));
                }
                let awaited =
                    load.take(interval.amount).into_iter().filter(|_| !network.points[point].is_past());
                handovers.extend(awaited.map(|from| (from, point)));
            } else if !is_start && interval.last == point {
                load.active.retain(|active| *active != number);
                load.used -= interval.amount;
                load.lots.push((point, interval.amount));
            }
        }
    }
    // Points that take no time can wait for each other in a circle, and then they never start.
    Ok(if events.len() < 2 * network.points.len() {
        Outcome::Conflict(Vec::new())
    } else {
        Outcome::Fits(steps, handovers)
    })
}

/// The start and the end of each point, in an order that keeps every wait. At one time, ends come first.
fn events(network: &Network) -> Vec<(PointId, bool)> {
    let count = |point| network.edges_to(point).filter(|edge| edge.is_wait()).count();
    let mut waits: Table<PointId, usize> = network.points.ids().map(count).collect();
    let start = |point: PointId| {
        Reverse((
            network.points[point].start,
            true,
            matches!(network.points[point].role, Role::Step(_)),
            point,
        ))
    };
    let mut queue: BinaryHeap<_> =
        network.points.ids().filter(|point| waits[*point] == 0).map(start).collect();
    let mut events = Vec::with_capacity(2 * network.points.len());
    while let Some(Reverse((_, is_start, _, point))) = queue.pop() {
        events.push((point, is_start));
        if is_start {
            queue.push(Reverse((network.points[point].end(), false, false, point)));
        }
        for edge in network.edges_from(point).filter(|edge| !is_start && edge.is_wait()) {
            waits[edge.to] -= 1;
            queue.extend((waits[edge.to] == 0).then(|| start(edge.to)));
        }
    }
    events
}

/// Some of the active intervals that exceed the capacity, and would not without any one of them.
fn critical_set(network: &Network, intervals: &[Interval], load: &Load, capacity: i64) -> Vec<Interval> {
    let (mut set, mut used) =
        (Vec::from_iter(load.active.iter().map(|number| intervals[*number])), load.used);
    set.sort_by_key(|interval| (!network.points[interval.last].is_past(), interval.amount));
    set.retain(|interval| (used - interval.amount > capacity).then(|| used -= interval.amount).is_none());
    set
}

fn resolvers(network: &Network, set: &[Interval]) -> Vec<(PointId, PointId)> {
    let point = |id: PointId| &network.points[id];
    let mut pairs = Vec::new();
    for (a, before) in set.iter().enumerate() {
        let may_wait = |after: &Interval| {
            !after.has_begun || (point(before.last).is_past() && !point(after.first).is_past())
        };
        let others = set.iter().enumerate().filter(|(b, after)| a != *b && may_wait(after));
        pairs.extend(others.map(|(_, after)| (before.last, after.first)));
    }
    // Of two orders that delay alike, the one in which the steps were planned comes first.
    pairs.sort_by_key(|&(before, after)| {
        (point(before).end() - point(after).start, before > after, before, after)
    });
    pairs.dedup();
    pairs
}

/// Hands the resources over in the order in which the steps are wanted to start. A step with no such time, or with
/// one that is too early for what it waits for, starts as early as it can.
pub(super) fn in_order(
    network: &Network,
    resources: &Resources,
    wanted: impl Fn(StepId) -> Option<i64>,
) -> Vec<(PointId, PointId)> {
    let mut starts = Table::<PointId, i64>::default();
    for (id, point) in network.points.entries() {
        let own = point.step().filter(|_| !point.is_past()).and_then(&wanted).unwrap_or(0).max(point.start);
        let waits = network.edges_to(id).filter(|edge| edge.is_wait());
        let ends = waits.filter_map(|edge| Some(starts.get(edge.from)? + network.points[edge.from].duration));
        starts.push(ends.fold(own, i64::max));
    }
    let end = |point: PointId| starts[point] + network.points[point].duration;
    let start = |interval: &Interval| match network.points[interval.first].role {
        // A hold begins with the first of its steps.
        Role::Joint if !interval.has_begun => {
            network.edges_from(interval.first).map(|edge| starts[edge.to]).min().unwrap_or(0)
        }
        _ => starts[interval.first],
    };
    let mut intervals = intervals(resources);
    intervals.sort_by_cached_key(|interval| {
        (!interval.has_begun, start(interval), end(interval.last), interval.first)
    });
    let (mut pools, mut handovers) = (HashMap::new(), Vec::new());
    for (number, interval) in intervals.iter().enumerate() {
        let stock = || BTreeMap::from([((0, 0), (None, resources.capacity(interval.pool).unwrap_or(0)))]);
        let (lots, mut amount, start) =
            (pools.entry(interval.pool).or_insert_with(stock), interval.amount, start(interval));
        while amount > 0
            && let Some((&key, &(from, lot))) =
                lots.range(..=(start, usize::MAX)).next_back().or(lots.first_key_value())
        {
            if lot > amount {
                lots.insert(key, (from, lot - amount))
            } else {
                lots.remove(&key)
            };
            amount -= lot;
            handovers.extend(
                from.filter(|_| !network.points[interval.first].is_past()).map(|from| (from, interval.first)),
            );
        }
        lots.insert((end(interval.last), number + 1), (Some(interval.last), interval.amount));
    }
    handovers
}

/// Adds the handovers, all of which the present times keep.
pub(super) fn hand_over(network: &mut Network, handovers: &[(PointId, PointId)]) {
    handovers.iter().for_each(|&(from, to)| _ = network.link(from, to, Link::Handover));
}
