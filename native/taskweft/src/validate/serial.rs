//! Whether branches whose steps are mixed act on the state as if they had run whole, one after another.
//!
//! This is conflict serialisability. One branch must come before another if it is first to touch something that they
//! conflict on, or if `after` says so. The branches could have run whole exactly if those needs form no cycle.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::error::Result;
use crate::eval::Access;
use crate::ids::{BranchId, Id, NodeId};
use crate::model::find_cycle;
use crate::solution::{Frontier, Solution};

/// The step that closes the first cycle, among the touches since the fork that ends at `join`, or among all.
pub(super) fn first_cycle(solution: &Solution, join: Option<NodeId>) -> Result<Option<usize>> {
    let (frontier, meter) = (&solution.tasks.frontier, &solution.world.state.meter);
    let fork = join.and_then(|join| frontier.forks.binary_search_by_key(&join, |fork| fork.join).ok());
    let since = fork.and_then(|fork| solution.entry_of(frontier.forks[crate::ids::ForkId::new(fork)].node));
    let touches = &frontier.touches[frontier.touches.partition_point(|touch| Some(touch.entry) < since)..];
    let (mut users, mut needs, mut steps) =
        (HashMap::<_, [SmallVec<BranchId, 1>; 3]>::new(), Vec::new(), Vec::new());
    for touch in touches {
        let users = users.entry(touch.cell).or_default();
        for other in Access::ALL.into_iter().filter(|other| other.conflicts_with(touch.access)) {
            meter.spend(4 + 8 * users[other as usize].len())?;
            needs.extend(
                users[other as usize].iter().filter_map(|earlier| siblings(frontier, *earlier, touch.branch)),
            );
        }
        steps.resize(needs.len(), solution.log[touch.entry].steps_before as usize);
        if touch.access == Access::Write {
            *users = Default::default();
        }
        let own = &mut users[touch.access as usize];
        own.extend((own.last() != Some(&touch.branch)).then_some(touch.branch));
    }
    if needs.is_empty() {
        return Ok(None);
    }
    let is_inside = |fork: &&crate::solution::Fork| solution.entry_of(fork.node) >= since;
    let mut all: Vec<_> =
        frontier.forks.iter().filter(is_inside).flat_map(|fork| fork.successors.clone()).collect();
    let written = all.len();
    all.extend(needs);
    let lowest = all.iter().map(|(before, after)| before.min(after).index()).min().unwrap_or(0);
    let all: Vec<_> =
        all.into_iter().map(|(before, after)| (before.index() - lowest, after.index() - lowest)).collect();
    meter.spend(32 * all.len())?;
    let has_cycle = |count: usize| find_cycle(0, &all[..written + count]).is_some();
    if !has_cycle(steps.len()) {
        return Ok(None);
    }
    let closing = Vec::from_iter(0..steps.len()).partition_point(|last| !has_cycle(last + 1));
    Ok(steps.get(closing).copied())
}

/// The branches of one fork that two branches are in, if those must run whole.
fn siblings(frontier: &Frontier, a: BranchId, b: BranchId) -> Option<(BranchId, BranchId)> {
    let fork = |branch: BranchId| frontier.branches[branch].fork;
    let mut pairs = frontier.lineage(Some(a)).flat_map(|a| frontier.lineage(Some(b)).map(move |b| (a, b)));
    pairs.find(|(a, b)| fork(*a) == fork(*b)).filter(|(a, b)| a != b && !frontier.fork_of(*a).interleave)
}
