//! The calls that can bear on a goal, found from the goal backwards before any is listed.
//!
//! It knows a cell only by its variable and its first key. A call bears on the goal if it may write such a cell that the
//! goal reads, or that another such call does. So a goal about one of many things takes no time for the others.

use hashbrown::{HashMap, HashSet};

use crate::classical::query::GoalQuery;
use crate::error::Result;
use crate::ids::{ActionId, Table};
use crate::model::{Action, Binding, Key, Pointer, Slot, Target};
use crate::state::{Cell, State, Symbol};

#[derive(Clone, Copy)]
enum FirstKey {
    Any,
    Name(Symbol),
    Parameter(Slot),
}

/// A variable, and its first key.
type Area = (u32, FirstKey);

/// All of an action's calls, or those in which a parameter spells a key.
pub(super) type Selection = Option<(Slot, Symbol)>;

fn area(start: Cell, next: FirstKey, state: &State) -> Area {
    let mut origins = state.lineage(start).map(|cell| state.origin(cell));
    (
        state.origin(start).variable,
        origins.find(|origin| origin.depth == 2).map_or(next, |origin| FirstKey::Name(origin.key)),
    )
}

fn area_of(pointer: &Pointer, arity: u32, state: &State) -> Area {
    let next = match pointer.keys.first() {
        Some(Key::Slot(slot)) if *slot < arity => FirstKey::Parameter(*slot),
        _ => FirstKey::Any,
    };
    area(pointer.start, next, state)
}

pub(super) fn selections(
    actions: &Table<ActionId, Action>,
    query: &mut GoalQuery,
) -> Result<Table<ActionId, HashSet<Selection>>> {
    let (state, mut pending, mut seen) = (&query.world.state, Vec::new(), HashSet::new());
    for (binding, keys, _) in Binding::with_args(&query.goal.bindings, query.args) {
        if let Target::Variable { cell, .. } = binding.target {
            pending.push(area(
                cell,
                keys.first().and_then(|key| key.symbol()).map_or(FirstKey::Any, FirstKey::Name),
                state,
            ));
        }
    }
    for (condition, _) in &query.goal.conditions {
        condition.visit_pointers(&mut |pointer| pending.push(area_of(pointer, 0, state)));
    }
    // A write to the key `-` is one to an item of another name.
    let may_append = state.find("-").is_some();
    let mut writers = HashMap::<u32, Vec<_>>::new();
    for (id, action) in actions.entries().filter(|(_, action)| action.ranges.is_some()) {
        state.meter.spend(action.weight as usize)?;
        let areas = action.effects().map(|effect| area_of(&effect.pointer, action.arity, state));
        areas.for_each(|(variable, key)| writers.entry(variable).or_default().push((id, key)));
    }
    let mut selections: Table<ActionId, HashSet<_>> = vec![HashSet::new(); actions.len()].into();
    while let Some((variable, key)) = pending.pop() {
        let key = if let (FirstKey::Name(name), false) = (key, may_append) { Some(name) } else { None };
        for &(id, written) in
            writers.get(&variable).filter(|_| seen.insert((variable, key))).into_iter().flatten()
        {
            state.meter.spend(actions[id].weight as usize)?;
            let selection = match (written, key) {
                (FirstKey::Name(name), Some(key)) if name != key => continue,
                (FirstKey::Parameter(slot), Some(key)) => Some((slot, key)),
                _ => None,
            };
            if !selections[id].contains(&None) && selections[id].insert(selection) {
                actions[id].visit_reads(&mut |pointer| {
                    pending.push(match (area_of(pointer, actions[id].arity, state), selection) {
                        ((variable, FirstKey::Parameter(slot)), Some((own, key))) if slot == own => {
                            (variable, FirstKey::Name(key))
                        }
                        (area, _) => area,
                    })
                });
            }
        }
    }
    Ok(selections)
}
