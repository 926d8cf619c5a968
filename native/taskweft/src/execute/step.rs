//! The conditions and effects of one step, in the real state.

use crate::error::Result;
use crate::eval::World;
use crate::model::{Action, Call, Phase, Step};
use crate::repair::Effects;
use crate::state::Value;
use crate::time::{Clock, Span};

/// Tests a step's conditions and, if they hold, applies its `on_start` effects. Gives what it has done, and how long it
/// should take. What it needs and touches is noted only where the plan `is_timed`.
pub(crate) fn begin(
    world: &mut World,
    action: &Action,
    call: &Call,
    is_timed: bool,
) -> Result<Option<(Effects, Span)>> {
    let mark = world.state.mark();
    world.state.spend(action.weight as usize)?;
    world.accesses = is_timed.then(Vec::new);
    // The plan has settled when the step may run, so any date will do for reading its timestamps.
    world.clock = Clock::at_unix_epoch();
    world.load(&call.args);
    if !world.apply(action)? {
        return Ok(None);
    }
    world.state.undo(mark);
    let binds = action.body.iter().filter(|step| matches!(step, Step::Bind(..))).count();
    let (bound, accesses) = (world.slots[call.args.len()..][..binds].to_vec(), world.take_accesses());
    world.apply_phases(action, &[Phase::OnStart])?;
    let ((writes, reversal), demands) = (world.state.writes_since(mark), world.measured.resources.clone());
    let effects = Effects { writes, reversal, bound, accesses, demands, ..Effects::default() };
    Ok(Some((effects, world.measured.duration.unwrap_or(action.duration))))
}

/// Applies a step's `on_success` effects. Gives those as they were planned, with the `plan_only` ones among them.
pub(crate) fn finish(world: &mut World, action: &Action, frame: &[Value]) -> Result<Effects> {
    let mark = world.state.mark();
    world.load(frame);
    world.apply_phases(action, Phase::AT_END)?;
    let (writes, reversal) = world.state.writes_since(mark);
    let mut hoped = Vec::new();
    if action.effects().any(|effect| effect.phase == Phase::PlanOnly) {
        hoped.extend(writes.iter().map(|(cell, _)| (*cell, world.state.raw(*cell))));
        world.state.undo(mark);
        world.apply_phases(action, &[Phase::OnSuccess])?;
        hoped.retain(|(cell, value)| world.state.raw(*cell) != *value);
    }
    Ok(Effects { writes, reversal, hoped, ..Effects::default() })
}

pub(crate) fn abort(world: &mut World, action: &Action, frame: &[Value]) -> Result<()> {
    world.load(frame);
    world.apply_phases(action, &[Phase::OnAbort])
}
