//! The calls that may ever run.
//!
//! A PDDL action's calls are those that join over the facts that can be reached if nothing is ever deleted. Those
//! facts are first added to the real state, in rounds, until none is new.

use hashbrown::HashSet;

use super::relevance::Selection;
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
            if has_grown {
                each_match(&source.guards, world, &mut |world| {
                    world.state.spend(8 * source.adds.len())?;
                    source.adds.iter().try_for_each(|fact| world.cell(fact).map(|cell| cells.push(cell)))?;
                    pace(&world.state.meter)
                })?;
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

/// In declared order. A call may come twice. With no selections, all are wanted.
pub(super) fn list(
    domain: &Domain,
    actions: &Table<ActionId, Action>,
    (selections, barred): (Option<&Table<ActionId, HashSet<Selection>>>, &Calls),
    world: &mut World,
) -> Result<Vec<Call>> {
    let mut calls = Vec::new();
    for (id, action) in actions.entries() {
        let wanted = selections.map(|selections| &selections[id]).filter(|wanted| !wanted.contains(&None));
        let mut add = |world: &mut World| {
            world.state.spend(8)?;
            let is_wanted = |wanted: &HashSet<Selection>| {
                let mut keys = (0..action.arity).map(|slot| (slot, world.slots[slot as usize].symbol()));
                keys.any(|(slot, key)| key.is_none_or(|key| wanted.contains(&Some((slot, key)))))
            };
            let args = &world.slots[..action.arity as usize];
            let is_listed = wanted.is_none_or(is_wanted) && !barred.contains(id, args, &world.state);
            calls.extend(is_listed.then(|| Call { action: id, args: args.into() }));
            Ok(())
        };
        let sole = wanted.filter(|wanted| wanted.len() == 1).and_then(|wanted| *wanted.iter().next()?);
        for guards in action
            .ranges
            .iter()
            .flat_map(|ranges| &ranges.ever)
            .filter(|_| wanted.is_none_or(|wanted| !wanted.is_empty()))
        {
            each_match_with(guards, sole, world, &mut add)?;
        }
    }
    // In declared order, plans read naturally. With very many calls, that is not worth the sorting.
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

type Visit<'v> = &'v mut dyn FnMut(&mut World) -> Result<()>;

fn each_match(guards: &[Guard], world: &mut World, visit: Visit) -> Result<()> {
    let mut resume = false;
    while world.matches(guards, std::mem::replace(&mut resume, true))? {
        visit(world)?;
    }
    Ok(())
}

/// Where the selected parameter ranges over the keys of an object, it passes over the other keys at once.
fn each_match_with(guards: &[Guard], selection: Selection, world: &mut World, visit: Visit) -> Result<()> {
    let choice = guards.array_windows().enumerate().find_map(|(at, pair)| match (pair, selection?) {
        ([Guard::Each(cursor, range), Guard::Bind(slot, _)], (own, key)) if *slot == own => {
            Some((at, *cursor, range, key))
        }
        _ => None,
    });
    let Some((at, cursor, range, key)) = choice else { return each_match(guards, world, visit) };
    each_match(&guards[..at], world, &mut |world| match world.existing_cell(range)? {
        Some(cell) if world.state.raw(cell).is_branch() => match world.choose(cursor, range, key.into())? {
            true => each_match(&guards[at + 1..], world, visit),
            false => Ok(()),
        },
        _ => each_match(&guards[at..], world, visit),
    })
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
