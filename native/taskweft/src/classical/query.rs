//! What a search over actions is asked, and the calls that it has to choose from in the real state.

use crate::error::{Result, Suspension};
use crate::eval::World;
use crate::ids::ActionId;
use crate::model::{Achieve, Call, Calls, Domain};
use crate::state::Value;

/// What a search is lent each time that it runs.
pub(crate) struct GoalQuery<'a, 'd> {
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
    /// Counts units of the meter's work as decomposition steps.
    pub(super) fn add(&mut self, work: usize) {
        self.spent += work.div_ceil(16) as u64;
    }

    pub(crate) const UNLIMITED: Self = Self { spent: 0, allowed: u64::MAX };

    pub(super) fn check(&self) -> Result<()> {
        if self.spent < self.allowed { Ok(()) } else { Err(Suspension::StepsSpent.into()) }
    }
}

/// Shows `visit` each call that is in range now and passes its first checks, in declared order.
pub(super) fn candidates<'d>(
    domain: &'d Domain,
    world: &mut World<'d>,
    mut visit: impl FnMut(&World, ActionId, &[Value]),
) -> Result<()> {
    world.ask_ahead()?;
    for (id, action) in domain.actions.entries() {
        let (Some(ranges), mut resume) = (&action.ranges, false) else { continue };
        while world.matches_asking(&ranges.now, std::mem::replace(&mut resume, true), true)? {
            world.state.spend(4 + action.arity as usize)?;
            visit(world, id, &world.slots[..action.arity as usize]);
        }
    }
    Ok(())
}

pub(super) fn apply(domain: &Domain, world: &mut World, call: &Call) -> Result<bool> {
    let action = &domain.actions[call.action];
    world.state.spend(action.weight as usize)?;
    world.load(&call.args);
    world.apply(action)
}

/// The calls that can run now, of the actions whose parameters all have ranges.
pub(crate) fn applicable<'d>(domain: &'d Domain, world: &mut World<'d>) -> Result<Vec<Call>> {
    let (mut all, mut calls, mark) = (Vec::new(), Vec::new(), world.state.mark());
    candidates(domain, world, |_, action, args| all.push(Call { action, args: args.into() }))?;
    for call in all {
        if apply(domain, world, &call)? {
            world.state.undo(mark);
            calls.push(call);
        }
    }
    Ok(calls)
}
