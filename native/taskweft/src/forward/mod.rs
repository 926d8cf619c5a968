//! Search over actions alone, with no methods.
//!
//! States are not stored. A node is its parent and a call, and the search moves the one state between
//! nodes by undoing and redoing steps. Only the estimates work on a simplified, ground copy of the actions.

mod dead_ends;
mod estimate;
mod frontier;
mod landmarks;
mod relax;
mod space;

pub use dead_ends::DeadEnds;
pub(crate) use dead_ends::dead_ends;
pub(crate) use frontier::Forward;

use crate::error::{Result, Suspension};
use crate::eval::World;
use crate::ids::ActionId;
use crate::model::{Achieve, Call, Calls, Domain};
use crate::state::Value;

/// What a forward search is lent each time that it runs.
pub(crate) struct Quest<'a, 'd> {
    pub(crate) domain: &'d Domain,
    pub(crate) world: &'a mut World<'d>,
    pub(crate) goal: &'a Achieve,
    pub(crate) args: &'a [Value],
    pub(crate) barred: &'a Calls,

    /// Steps that cost this much or more are of no use.
    pub(crate) ceiling: f64,
    pub(crate) effort: &'a mut Effort,
}

/// Work in decomposition steps, each of which is about that of making one successor.
pub(crate) struct Effort {
    pub(crate) spent: u64,
    pub(crate) allowed: u64,
}

impl Effort {
    pub(crate) const UNLIMITED: Self = Self { spent: 0, allowed: u64::MAX };

    fn check(&self) -> Result<()> {
        if self.spent < self.allowed { Ok(()) } else { Err(Suspension::StepsSpent.into()) }
    }
}

impl Quest<'_, '_> {
    fn is_reached(&mut self) -> Result<bool> {
        self.world.has_achieved(self.goal, self.args)
    }
}

/// Runs each call that can run now, in declared order, and shows `visit` the state after it.
fn successors(
    domain: &Domain,
    world: &mut World,
    mut visit: impl FnMut(&mut World, ActionId, &[Value]) -> Result<()>,
) -> Result<()> {
    let mut args = Vec::new();
    for (index, action) in domain.actions.entries() {
        let Some(ranges) = &action.ranges else { continue };
        let (arity, mut count) = (action.arity as usize, 0);
        args.clear();
        while world.matches(&ranges.now, count > 0)? {
            args.extend_from_slice(&world.slots[..arity]);
            count += 1;
            world.state.spend(2 + arity)?;
        }
        for args in (0..count).map(|call| &args[call * arity..][..arity]) {
            let mark = world.state.mark();
            world.state.spend(action.weight as usize)?;
            world.load(args);
            if world.apply(action)? {
                let visited = visit(world, index, args);
                world.state.undo(mark);
                visited?;
            }
        }
    }
    Ok(())
}

/// The calls that can run now, of the actions whose parameters all have ranges.
pub fn applicable(domain: &Domain, world: &mut World) -> Result<Vec<Call>> {
    let mut calls = Vec::new();
    successors(domain, world, |world, action, args| {
        calls.push(Call { action, args: args.into() });
        world.state.spend(2 + args.len())
    })?;
    Ok(calls)
}
