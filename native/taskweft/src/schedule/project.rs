//! A temporal network as a project: activities, what each waits for, and what each needs.
//!
//! Scheduling a project needs no evaluation of the domain. Activities are numbered so that each comes after those that
//! it waits for, handovers aside.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::network::{Due, Link, Network};
use super::resources::{Kind, Pool, Resources};
use crate::error::Result;
use crate::eval::Measured;
use crate::ids::{Id, StepId};
use crate::model::Action;
use crate::state::Symbol;
use crate::time::Clock;

/// Later than any time, with room to add to it.
pub(crate) const NEVER: i64 = i64::MAX / 4;

/// How long a step lasts, and when it may.
#[derive(Clone, Copy)]
pub(crate) struct Times {
    pub(crate) duration: i64,
    pub(crate) earliest: i64,
    pub(crate) deadline: i64,
    pub(crate) due: Due,
}

impl Times {
    /// Of the action that has just run. Months have their fixed length.
    #[inline]
    pub(crate) fn of(action: &Action, measured: &Measured, clock: Clock) -> Result<Self> {
        Ok(Self {
            duration: measured.duration.unwrap_or(action.duration).fixed(),
            earliest: measured.earliest.map_or(Ok(0), |earliest| clock.length(earliest, 0))?,
            deadline: measured.deadline.map_or(Ok(NEVER), |(deadline, _)| clock.length(deadline, 0))?,
            due: Due::of(measured, clock)?,
        })
    }
}

/// One way to do an activity, which the literature calls a mode.
#[derive(Clone)]
pub(crate) struct Variant {
    pub(crate) times: Times,
    /// What it costs more than the one that the plan has.
    pub(crate) cost: f64,
    /// Resources by their numbers, with amounts.
    pub(crate) demands: SmallVec<(usize, i64), 2>,
}

impl Variant {
    pub(crate) fn demand(&self, resource: usize) -> i64 {
        self.demands.iter().find(|demand| demand.0 == resource).map_or(0, |demand| demand.1)
    }
}

pub(crate) struct Activity {
    pub(crate) step: Option<StepId>,
    pub(crate) is_past: bool,
    /// When it starts in the plan, which has its first variant.
    pub(crate) start: i64,
    pub(crate) variants: SmallVec<Variant, 1>,
    /// The step just before it in its branch, from which it keeps what both need.
    pub(crate) previous: Option<usize>,
}

/// What holds from the start of one activity to the end of another. The first takes no time, and starts with the
/// first of those that wait for it.
#[derive(Clone, Copy)]
pub(crate) struct Tie {
    pub(crate) first: usize,
    pub(crate) last: usize,
    pub(crate) bond: Bond,
}

#[derive(Clone, Copy)]
pub(crate) enum Bond {
    Holds { resource: usize, amount: i64 },
    MaxSpan(i64),
}

/// A list of numbers for each number, in one allocation.
#[derive(Clone, Default)]
pub(crate) struct Lists {
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    /// Each pair is a list and an item of it.
    pub(crate) fn new(count: usize, pairs: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut pairs = Vec::from_iter(pairs.map(|(list, item)| (list as u32, item as u32)));
        pairs.sort_unstable();
        pairs.dedup();
        let mut starts = vec![0; count + 1];
        pairs.iter().for_each(|pair| starts[pair.0 as usize + 1] += 1);
        (0..count).for_each(|list| starts[list + 1] += starts[list]);
        Self { starts, items: pairs.iter().map(|pair| pair.1).collect() }
    }

    #[inline]
    pub(crate) fn get(&self, list: usize, at: usize) -> usize {
        self.items[self.starts[list] as usize + at] as usize
    }

    pub(crate) fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub(crate) fn of(
        &self,
        list: usize,
    ) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator + Clone {
        self.items[self.starts[list] as usize..self.starts[list + 1] as usize]
            .iter()
            .map(|item| *item as usize)
    }
}

pub(crate) struct Project {
    pub(crate) activities: Vec<Activity>,
    pub(crate) predecessors: Lists,
    pub(crate) successors: Lists,
    pub(crate) ties: Vec<Tie>,
    pub(crate) capacities: Vec<i64>,
    pools: HashMap<Pool, usize>,
    /// Some duration depends on when its step starts. Here it is as short as it can be.
    pub(crate) is_on_calendar: bool,
}

impl Project {
    pub(super) fn of(network: &Network, resources: &Resources, handovers: bool) -> Self {
        let (mut activities, mut ties, mut is_on_calendar) = (Vec::new(), Vec::new(), false);
        for point in network.points.iter() {
            let varies = network.clock.has_calendar() && point.span.needs_calendar();
            is_on_calendar |= varies;
            let times = Times {
                duration: if varies { point.span.shortest() } else { point.duration },
                earliest: if handovers { point.start } else { point.release },
                deadline: point.deadline.map_or(NEVER, |(deadline, _)| deadline),
                due: point.due,
            };
            let variants = SmallVec::from([Variant { times, cost: 0.0, demands: SmallVec::new() }]);
            activities.push(Activity {
                step: point.step(),
                is_past: point.is_past(),
                start: point.start,
                variants,
                previous: None,
            });
        }
        for edge in network.edges.iter() {
            let (Link::Gap(gap), from, to) = (edge.link, edge.from.index(), edge.to.index()) else {
                continue;
            };
            if activities[to].is_past {
                // A span that has begun cannot begin later.
                let times = &mut activities[from].variants[0].times;
                times.deadline = times.deadline.min(network.points[edge.to].start - gap);
            } else {
                ties.push(Tie {
                    first: to,
                    last: from,
                    bond: Bond::MaxSpan(network.points[edge.from].duration - gap),
                });
            }
        }
        let waits =
            network.edges.iter().filter(|edge| edge.link == Link::Order || (handovers && edge.is_wait()));
        let waits = waits.map(|edge| (edge.from.index(), edge.to.index()));
        let mut project = Self {
            predecessors: Lists::new(activities.len(), waits.clone().map(|(from, to)| (to, from))),
            successors: Lists::new(activities.len(), waits),
            activities,
            ties,
            capacities: Vec::new(),
            pools: HashMap::new(),
            is_on_calendar,
        };
        project.add_claims(resources);
        project
    }

    fn add_claims(&mut self, resources: &Resources) {
        for claim in resources.claims.iter().filter(|claim| claim.kind != Kind::Stock) {
            let resource = self.pool(claim.pool, resources.capacity(claim.pool).unwrap_or(0));
            let (first, last) = (claim.first.index(), claim.last.unwrap_or(claim.first).index());
            let activity = &mut self.activities[first];
            if activity.step.is_some() || activity.is_past {
                activity.variants[0].demands.push((resource, claim.amount));
                activity.previous =
                    activity.previous.or(claim.keeps.map(|kept| resources.claims[kept].first.index()));
                continue;
            }
            if claim.kind == Kind::Begun {
                let times = &mut activity.variants[0].times;
                times.earliest = claim
                    .keeps
                    .map_or(activity.start, |kept| activity.start.max(resources.claims[kept].free_at));
                times.deadline = times.deadline.min(times.earliest.max(activity.start));
            }
            self.ties.push(Tie { first, last, bond: Bond::Holds { resource, amount: claim.amount } });
        }
    }

    fn pool(&mut self, pool: Pool, capacity: i64) -> usize {
        let resource = *self.pools.entry(pool).or_insert(self.capacities.len());
        self.capacities.extend((resource == self.capacities.len()).then_some(capacity));
        resource
    }

    /// The number of a resource that all may take.
    pub(crate) fn resource(&mut self, name: Symbol, capacity: i64) -> usize {
        self.pool((None, name), capacity)
    }
}
