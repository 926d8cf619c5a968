//! The calls that may ever run.
//!
//! A PDDL action's calls are those that join over the facts that can be reached if nothing is ever deleted. Those
//! facts are first added to the real state, in rounds, until none is new.

use crate::error::Result;
use crate::eval::World;
use crate::ids::{ActionId, Table};
use crate::limits::Meter;
use crate::model::{Action, Call, Calls, Domain, Guard, Pointer};
use crate::state::Value;

/// Is shown the work so far, now and then, and may stop it.
pub(crate) type Pace<'p> = &'p mut dyn FnMut(&Meter) -> Result<()>;

/// Adds all the facts that can be reached.
pub(super) fn saturate(
    domain: &Domain,
    actions: &Table<ActionId, Action>,
    world: &mut World,
    pace: Pace,
) -> Result<()> {
    // When each variable last gained a fact, and when each source was last joined, by the length of the trail.
    let mut sources =
        Vec::from_iter(actions.iter().flat_map(|action| &action.sources).map(|source| (source, None)));
    let (mut grown, mut start, mut cells) = (vec![0; domain.names.variables.len()], None, Vec::new());
    while start.replace(world.state.mark()) != start {
        for (source, joined) in &mut sources {
            let mut has_grown = joined.is_none();
            visit_pointers(&source.guards, &mut |pointer| {
                has_grown |= Some(grown[world.state.origin(pointer.start).variable as usize]) > *joined;
            });
            world.state.spend(2 * source.guards.len())?;
            let mut resume = false;
            while has_grown && world.matches(&source.guards, std::mem::replace(&mut resume, true))? {
                world.state.spend(8 * source.adds.len())?;
                source
                    .adds
                    .iter()
                    .try_for_each(|pointer| world.cell(pointer).map(|cell| cells.push(cell)))?;
                pace(&world.state.meter)?;
            }
            *joined = Some(world.state.mark());
            for cell in cells.drain(..) {
                if world.state.raw(cell).is_absent() {
                    world.state.write(cell, Value::TRUE)?;
                    grown[world.state.origin(cell).variable as usize] = world.state.mark();
                }
            }
            pace(&world.state.meter)?;
        }
    }
    Ok(())
}

/// In declared order. A call may come twice.
pub(super) fn list(
    domain: &Domain,
    actions: &Table<ActionId, Action>,
    barred: &Calls,
    world: &mut World,
) -> Result<Vec<Call>> {
    let mut calls = Vec::new();
    for (id, action) in actions.entries() {
        for guards in action.ranges.iter().flat_map(|ranges| &ranges.ever) {
            let mut resume = false;
            while world.matches(guards, std::mem::replace(&mut resume, true))? {
                world.state.spend(8)?;
                let args = &world.slots[..action.arity as usize];
                calls.extend(
                    (!barred.contains(id, args, &world.state))
                        .then(|| Call { action: id, args: args.into() }),
                );
            }
        }
    }
    // PDDL's objects are numbered as they are declared. A long plan is as hard to read in any order.
    if domain.traits.unranked && calls.len() < 20_000 {
        world.state.spend(16 * calls.len())?;
        calls.sort_unstable_by(|a, b| {
            a.action
                .cmp(&b.action)
                .then_with(|| a.args.iter().map(|arg| arg.bits).cmp(b.args.iter().map(|arg| arg.bits)))
        });
        calls.dedup_by(|a, b| (a.action, &a.args) == (b.action, &b.args));
    }
    Ok(calls)
}

fn visit_pointers(guards: &[Guard], visit: &mut impl FnMut(&Pointer)) {
    for guard in guards {
        match guard {
            Guard::Each(_, pointer) => visit(pointer),
            Guard::Bind(_, expr) | Guard::Check(expr, _) | Guard::Preview(expr, _) => {
                expr.visit_pointers(visit)
            }
        }
    }
}
