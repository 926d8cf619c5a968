//! `for_each`. Its keys are settled when it comes up, unless a repair brings news of them.

use hashbrown::HashMap;

use crate::diagnostics::{Place, did_you_mean};
use crate::error::{Error, Result, unless_faulty};
use crate::eval::World;
use crate::ids::NodeId;
use crate::model::{Expr, ForEach, Key, Pointer, cycle_message, find_cycle};
use crate::solution::{Solution, Work};
use crate::state::{Kind, Value};

pub(super) fn unroll<'d>(solution: &mut Solution<'d>, node: NodeId, for_each: &'d ForEach) -> Result<()> {
    let (first, parent, mut resume) = (solution.tasks.nodes.next_id(), Some(node), false);
    solution.world.ask_ahead()?;
    enter(solution, node, for_each);
    solution.collect_accesses();
    let (tasks, world) = (&mut solution.tasks, &mut solution.world);

    let mut fork = for_each.parallel.then(|| tasks.begin_fork(parent));
    let (mut waits, mut rounds) = (Vec::new(), Vec::new());
    while world.matches_asking(&for_each.guards, std::mem::replace(&mut resume, true), true)? {
        world.state.spend(for_each.weight as usize)?;
        let key = world.slots[for_each.key as usize];
        if solution.marks_rounds {
            let captured = for_each.captures.iter().map(|slot| world.slots[*slot as usize]);
            rounds.push((
                tasks.push(Work::BeginRound(for_each), captured.chain([key, Value::NULL]), parent),
                key,
            ));
        }
        tasks.push_tasks(&for_each.subtasks, parent, world)?;
        if solution.marks_rounds {
            tasks.push(Work::EndRound, [], parent);
        }
        if let Some((after, _)) = &for_each.after {
            waits.push((key, world.evaluate(after)?));
        }
        fork.iter_mut().for_each(|fork| tasks.end_branch(fork, 0));
    }
    if let Some(fork) = fork {
        let order =
            for_each.after.as_ref().map(|(_, place)| order(world, for_each, &waits, *place)).transpose()?;
        tasks.end_fork(fork, &order.unwrap_or_default(), for_each.interleave);
    }
    let mut times = HashMap::new();
    for (round, key) in rounds.into_iter().rev() {
        tasks
            .set_last_arg(round, (*times.entry(key).and_modify(|times| *times += 1).or_insert(1_i64)).into());
    }
    solution.open_scope(node, None);
    solution.descend(node, (0, 0), first);
    Ok(())
}

/// Which rounds wait for which, given each one's key and its value of `after`.
fn order(
    world: &mut World,
    for_each: &ForEach,
    waits: &[(Value, Value)],
    place: Place,
) -> Result<Vec<(usize, usize)>> {
    check_spelling(world, for_each, waits, place)?;
    let mut rounds = HashMap::<_, Vec<usize>>::new();
    // A key that fails the loop's checks has no round, and there is no waiting for it.
    let range = for_each.range().map(|range| world.fetch(range)).transpose()?.unwrap_or(Value::NULL);
    for key in names_in(world, range).into_iter().filter(|key| !key.is_compound()) {
        rounds.insert(world.as_key(key, place)?, Vec::new());
    }
    for (round, (key, _)) in waits.iter().enumerate() {
        rounds.entry(world.as_key(*key, place)?).or_default().push(round);
    }
    let mut order = Vec::new();
    for (round, &(key, awaited)) in waits.iter().enumerate() {
        if !awaited.is_compound() && awaited != Value::NULL {
            let (key, awaited) = (world.state.show(key), world.state.show(awaited));
            return Err(Error::at(
                place,
                format!("`after` must give a list or an object; for `{key:#}` it gives {awaited}"),
            ));
        }
        for name in names_in(world, awaited) {
            let name = world.as_key(name, place)?;
            let Some(earlier) = rounds.get(&name) else {
                let (state, name) = (&world.state, world.state.text(name));
                let help = did_you_mean(name, rounds.keys().map(|known| state.text(*known)))
                    .map_or(String::new(), |help| format!("; {help}"));
                let (key, name) = (state.show(key), &name[..name.floor_char_boundary(200)]);
                return Err(Error::at(
                    place,
                    format!("`{key:#}` is to come after `{name}`, which the loop does not have{help}"),
                ));
            };
            world.state.spend(8 * (1 + earlier.len()))?;
            order.extend(earlier.iter().map(|earlier| (*earlier, round)));
        }
    }
    match find_cycle(waits.len(), &order) {
        Some(cycle) => Err(Error::at(
            place,
            cycle_message(&cycle, |round| format!("{:#}", world.state.show(waits[round].0))),
        )),
        None => Ok(order),
    }
}

/// A key that no round has, beside one that is nearly the same, is a typo. A call's own state shows it only now.
fn check_spelling(
    world: &mut World,
    for_each: &ForEach,
    waits: &[(Value, Value)],
    place: Place,
) -> Result<()> {
    let Some((Expr::Read(read), _)) = &for_each.after else { return Ok(()) };
    let mut owner = Pointer::clone(read);
    let Some(Key::Name(name)) = owner.keys.pop().filter(|_| waits.iter().all(|wait| wait.1 == Value::NULL))
    else {
        return Ok(());
    };
    for (key, _) in waits {
        world.slots[for_each.key as usize] = *key;
        let fields = unless_faulty(world.fetch(&owner))?.filter(|fields| fields.kind == Kind::Object);
        let (fields, state) = (names_in(world, fields.unwrap_or(Value::NULL)), &world.state);
        state.meter.spend(16 * fields.len())?;
        let known = fields.iter().filter_map(|field| field.symbol()).filter(|field| *field != name);
        if let Some(help) = did_you_mean(state.text(name), known.map(|field| state.text(field))) {
            let name = state.text(name);
            return Err(Error::at(place, format!("`after` reads `{name}`, which no round has; {help}")));
        }
    }
    Ok(())
}

/// The items of a list, or the keys of an object.
fn names_in(world: &World, value: Value) -> Vec<Value> {
    world.state.meter.charge(world.state.items(value).len());
    world.state.items(value).iter().copied().step_by(value.kind.stride()).collect()
}

/// Makes the subtasks for one key, or drops it if it no longer passes.
pub(super) fn retest<'d>(solution: &mut Solution<'d>, node: NodeId, for_each: &'d ForEach) -> Result<()> {
    let first = solution.tasks.nodes.next_id();
    enter(solution, node, for_each);
    solution.collect_accesses();
    if let [.., key, times] = *solution.tasks.args(node)
        && solution.world.matches_key(&for_each.guards, key, || times.int().unwrap_or(1) as usize)?
    {
        solution.tasks.push_tasks(&for_each.subtasks, Some(node), &mut solution.world)?;
    }
    solution.open_scope(node, None);
    solution.descend(node, (0, 0), first);
    Ok(())
}

fn enter(solution: &mut Solution, node: NodeId, for_each: &ForEach) {
    for (slot, value) in for_each.captures.iter().zip(solution.tasks.args(node)) {
        solution.world.slots[*slot as usize] = *value;
    }
    // A key that does not pass is no failure.
    solution.world.failed_guards = None;
}
