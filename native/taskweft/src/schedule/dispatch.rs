//! Turns a finished network into the graph by which a runner starts steps, however long each really takes.
//!
//! A *node* is passed once enough of those before it are. A step must also take its resources, and then run. The plan
//! fixes an order on each resource, which is safe but leaves one idle while a slow step has its turn. So a claim may go
//! out of turn where that cannot deadlock: if it lasts one step, or if its steps wait for nothing else any more.

use hashbrown::{HashMap, HashSet};

use super::network::{Link, Network};
use super::resources::{Kind, Pool, Resources};
use crate::ids::{ClaimId, Id, PointId, StepId, Table};

/// The first nodes are the steps, at their places in the plan.
#[derive(Default)]
pub struct Dispatch {
    pub nodes: Vec<Node>,
    /// Of each pool, less what has been taken in the past.
    pub free: Vec<i64>,
}

#[derive(Clone, Default)]
pub struct Node {
    /// How many of the nodes that lead to it must be passed.
    pub needs: u32,
    pub next: Vec<u32>,
    /// A claim, its pool and its amount. The steps of a hold share one claim, which the first of them takes.
    pub takes: Vec<(u32, u32, i64)>,
    pub frees: Vec<(u32, i64)>,
    /// It is not passed before this time.
    pub not_before: Option<i64>,
    /// A deferred task is to be planned here.
    pub is_pause: bool,
}

/// The node of each point.
pub(super) fn numbers(network: &Network, places: &Table<StepId, usize>) -> Table<PointId, u32> {
    let mut others = places.len()..;
    let number =
        |step: Option<StepId>| step.map(|step| places[step]).or_else(|| others.next()).unwrap_or(0) as u32;
    network.points.iter().map(|point| point.step()).map(number).collect()
}

pub(super) fn awaited(network: &Network, point: PointId, link: Link) -> impl Iterator<Item = PointId> {
    network.edges_to(point).filter(move |edge| edge.link == link).map(|edge| edge.from)
}

/// A claim, with those that keep its resource for the following steps.
struct Chain {
    pool: Pool,
    first: PointId,
    last: PointId,
    has_begun: bool,
    /// A later step needs more than the first took.
    grows: bool,
}

impl Chain {
    fn is_long(&self) -> bool {
        self.first != self.last || self.has_begun
    }
}

struct Builder<'a> {
    network: &'a Network,
    numbers: Table<PointId, u32>,
    dispatch: Dispatch,
    chains: Vec<Chain>,
    /// The points of the holds that have begun. Their steps wait for those that are running.
    resumed: Vec<PointId>,
}

pub(super) fn dispatch(
    (network, resources): (&Network, &Resources),
    places: &Table<StepId, usize>,
    now: i64,
    pauses: &[PointId],
    keeps_turns: bool,
) -> Dispatch {
    let dispatch = Dispatch { nodes: vec![Node::default(); network.points.len()], free: Vec::new() };
    let mut builder = Builder {
        network,
        numbers: numbers(network, places),
        dispatch,
        chains: Vec::new(),
        resumed: Vec::new(),
    };
    for (id, point) in network.points.entries().filter(|(_, point)| !point.is_past()) {
        awaited(network, id, Link::Order)
            .for_each(|earlier| builder.link(builder.numbers[earlier], builder.numbers[id]));
        if point.release > now {
            let timer = builder.add(Node { not_before: Some(point.release), ..Node::default() });
            builder.link(timer, builder.numbers[id]);
        }
    }
    for point in pauses {
        let pause = builder.add(Node { is_pause: true, ..Node::default() });
        builder.link(builder.numbers[*point], pause);
    }
    builder.count(resources);
    builder.take_turns(keeps_turns);
    builder.dispatch
}

impl Builder<'_> {
    fn add(&mut self, node: Node) -> u32 {
        self.dispatch.nodes.push(node);
        self.dispatch.nodes.len() as u32 - 1
    }

    fn link(&mut self, from: u32, to: u32) {
        self.dispatch.nodes[from as usize].next.push(to);
        self.dispatch.nodes[to as usize].needs += 1;
    }

    fn node(&mut self, point: PointId) -> &mut Node {
        &mut self.dispatch.nodes[self.numbers[point] as usize]
    }

    /// Says what each node takes and frees. What a step keeps for the next is neither.
    fn count(&mut self, resources: &Resources) {
        let (network, claims, mut pools) = (self.network, &resources.claims, HashMap::new());
        let mut passed_on: Table<ClaimId, i64> = vec![0; claims.len()].into();
        let mut chain_of: HashMap<ClaimId, usize> = HashMap::new();
        for (id, claim) in claims.entries() {
            if claim.kind == Kind::Stock {
                pools.insert(claim.pool, self.dispatch.free.len());
                self.dispatch.free.push(claim.amount);
                continue;
            }
            let kept = claim.keeps.map_or(0, |kept| claim.amount.min(claims[kept].amount - passed_on[kept]));
            claim.keeps.inspect(|earlier| passed_on[*earlier] += kept);
            let (pool, amount, last) =
                (pools[&claim.pool], claim.amount - kept, claim.last.unwrap_or(claim.first));
            let has_begun = claim.kind != Kind::Future;
            self.resumed.extend((claim.kind == Kind::Begun).then_some(claim.first));
            match network.points[claim.first].step() {
                _ if has_begun || amount == 0 => self.dispatch.free[pool] -= amount,
                Some(_) => self.node(claim.first).takes.push((id.index() as u32, pool as u32, amount)),
                None => {
                    for step in network.edges_from(claim.first).filter(|edge| edge.link == Link::Order) {
                        self.node(step.to).takes.push((id.index() as u32, pool as u32, amount));
                    }
                }
            }
            let number =
                claim.keeps.and_then(|kept| chain_of.get(&kept).copied()).unwrap_or(self.chains.len());
            match self.chains.get_mut(number) {
                Some(chain) => (chain.last, chain.grows) = (last, chain.grows || amount > 0),
                None => self.chains.push(Chain {
                    pool: claim.pool,
                    first: claim.first,
                    last,
                    has_begun,
                    grows: false,
                }),
            }
            chain_of.insert(id, number);
        }
        for (id, claim) in
            claims.entries().filter(|(id, claim)| claim.kind != Kind::Stock && claim.amount > passed_on[*id])
        {
            let freed = (pools[&claim.pool] as u32, claim.amount - passed_on[id]);
            self.node(claim.last.unwrap_or(claim.first)).frees.push(freed);
        }
    }

    /// A point's turn has come once those that hand over to it have had their own, and have ended.
    fn take_turns(&mut self, keeps_turns: bool) {
        let network = self.network;
        let has_turn = |point: &PointId| {
            awaited(network, *point, Link::Handover).next().is_some() && !network.points[*point].is_past()
        };
        let turns: Table<PointId, _> =
            network.points.ids().map(|point| has_turn(&point).then(|| self.add(Node::default()))).collect();
        let mut firsts = HashMap::<_, Vec<_>>::new();
        self.chains.iter().for_each(|chain| firsts.entry(chain.last).or_default().push(chain.first));
        let mut leave: Table<PointId, _> = vec![Leave::Never; turns.len()].into();
        if !keeps_turns {
            self.give_leave(&mut leave);
        }
        for (point, turn) in turns.entries().filter_map(|(point, turn)| Some((point, (*turn)?))) {
            for giver in awaited(network, point, Link::Handover) {
                self.link(self.numbers[giver], turn);
                firsts
                    .get(&giver)
                    .into_iter()
                    .flatten()
                    .filter(|first| **first != point)
                    .filter_map(|first| turns[*first])
                    .for_each(|earlier| self.link(earlier, turn));
            }
            match leave[point] {
                Leave::Always => {}
                Leave::Never => self.link(turn, self.numbers[point]),
                Leave::After(clear) => {
                    let either = self.add(Node::default());
                    [(turn, either), (clear, either), (either, self.numbers[point])]
                        .into_iter()
                        .for_each(|(from, to)| self.link(from, to));
                    self.dispatch.nodes[either as usize].needs = 1;
                }
            }
        }
    }

    /// Long chains that overlap form a *stretch* of points. It may go out of turn if it takes all that it needs as it
    /// begins, other than resources which nobody keeps for longer than a step.
    fn give_leave(&mut self, leave: &mut Table<PointId, Leave>) {
        let (network, mut chains) = (self.network, std::mem::take(&mut self.chains));
        let kept: HashSet<Pool> = chains
            .iter()
            .filter(|chain| chain.is_long() && chain.pool.0.is_none())
            .map(|chain| chain.pool)
            .collect();
        leave.items_mut().fill(Leave::Always);
        // What has begun has had its turn, unless it will need more.
        let stays = chains
            .extract_if(.., |chain| chain.has_begun)
            .filter(|chain| chain.grows)
            .map(|chain| chain.last)
            .max();
        chains.sort_by_key(|chain| chain.first);
        let mut rest = &chains[..];
        while let [head, ..] = rest {
            let mut end = head.last;
            let count = rest
                .iter()
                .take_while(|chain| (chain.first <= end).then(|| end = end.max(chain.last)).is_some())
                .count();
            let stretch = rest.split_off(..count).unwrap_or_default();
            let points = || (head.first.index()..=end.index()).map(PointId::new);
            let first_step = points().find(|point| network.points[*point].step().is_some()).unwrap_or(end);
            let is_safe =
                |chain: &Chain| !chain.grows && (chain.first <= first_step || !kept.contains(&chain.pool));
            if stretch.iter().any(Chain::is_long) {
                let given = if stretch.iter().all(is_safe) {
                    Leave::After(self.clearance(head.first, stretch))
                } else {
                    Leave::Never
                };
                points().for_each(|point| leave[point] = given);
            }
        }
        self.resumed.iter().for_each(|hold| leave[*hold] = Leave::Never);
        stays.inspect(|last| leave.items_mut()[..=last.index()].fill(Leave::Never));
    }

    /// A node that is passed once the steps of a stretch wait for nothing outside it.
    fn clearance(&mut self, start: PointId, stretch: &[Chain]) -> u32 {
        let (clear, mut seen) = (self.add(Node::default()), HashSet::new());
        let mut pending: Vec<_> = stretch.iter().map(|chain| chain.last).collect();
        while let Some(point) = pending.pop() {
            match seen.insert(point) {
                true if point < start => self.link(self.numbers[point], clear),
                true => pending.extend(awaited(self.network, point, Link::Order)),
                false => {}
            }
        }
        clear
    }
}

/// When a point may take its resources out of turn.
#[derive(Clone, Copy)]
enum Leave {
    Always,
    After(u32),
    Never,
}
