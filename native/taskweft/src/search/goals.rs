//! Goals and multigoals: call the method of an unmet binding, and test the goal again after it.
//!
//! A large goal is not tested from its first binding after every step. That assumes that a binding which held still
//! holds unless its cell, or one inside it, has changed since.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::refine::{Cursor, Refined};
use crate::error::Result;
use crate::eval::World;
use crate::ids::{MethodId, NodeId};
use crate::model::{Binding, Form, Goal, Target};
use crate::solution::{Headway, Phase, Solution, Work};
use crate::state::{Cell, Fingerprint, Kind, Value};

/// A goal with no more bindings than this is tested whole.
const SMALL_GOAL: usize = 16;

/// What a goal finds from some binding on.
#[derive(Default)]
struct Unmet {
    first: Option<u32>,
    /// The binding to work on, its method, and the method's arguments.
    chosen: Option<(u32, MethodId, SmallVec<Value, 3>)>,
    /// There is one that is not chosen.
    has_more: bool,
}

#[derive(Default)]
struct Index {
    /// Where each binding's arguments start.
    args: Vec<u32>,
    /// The first binding that is about each cell.
    watchers: HashMap<Cell, u32>,
}

/// An index for each large goal, by its fingerprint.
#[derive(Default)]
pub(super) struct GoalIndices(Option<HashMap<Fingerprint, Index>>);

impl GoalIndices {
    pub(super) fn pursue<'d>(
        &mut self,
        solution: &mut Solution<'d>,
        node: NodeId,
        (form, goal): (&'d Form, &'d Goal),
        cursor: Cursor,
    ) -> Result<Refined> {
        solution.world.state.spend(4)?;
        solution.collect_accesses();
        let (first, from) =
            (solution.tasks.nodes.next_id(), self.first_in_doubt(solution, goal, node, cursor.next)?);
        let Unmet { first: first_unmet, chosen, has_more } = find_unmet(solution, goal, node, from)?;
        let index = chosen.as_ref().map_or(0, |(index, ..)| *index);
        if let Some((_, method, args)) = chosen {
            let parent = origin_of(solution, node);
            solution.tasks.push(Work::Method(method), args, parent);
            let again = solution.tasks.push_copy(Work::Again(form), node, parent);
            if goal.bindings.len() > SMALL_GOAL {
                let (fingerprint, met) = (
                    solution.tasks.call_fingerprint(node),
                    first_unmet.filter(|_| cursor.next == 0).unwrap_or(0),
                );
                solution.tasks.headways.push(Headway {
                    node: again,
                    fingerprint,
                    met,
                    mark: solution.world.state.mark(),
                });
            }
        } else if has_more || cursor.way > 0 {
            return Ok(Refined::Failed);
        }
        solution.open_scope(node, None);
        solution.descend(node, (cursor.way, index), first);
        Ok(if has_more { cursor.then(index + 1) } else { Refined::Done })
    }

    /// The first binding from `from` on that may be unmet, and where its arguments start.
    fn first_in_doubt(
        &mut self,
        solution: &mut Solution,
        goal: &Goal,
        node: NodeId,
        from: u32,
    ) -> Result<(u32, usize)> {
        // What an earlier test has read stays read until the goal ends, but where branches mix each turn counts apart.
        let headway =
            solution.tasks.headway(node).filter(|_| solution.tasks.frontier.focus.phase == Phase::Whole);
        let Some(Headway { fingerprint, mut met, mark, .. }) = headway else {
            return Ok((
                from,
                goal.bindings[..from as usize].iter().map(|binding| binding.keys.len() + 1).sum(),
            ));
        };
        let indices = self.0.get_or_insert_default();
        if !indices.contains_key(&fingerprint) {
            indices.insert(fingerprint, index(solution, goal, node)?);
        }
        let (index, state) = (&indices[&fingerprint], &solution.world.state);
        state.meter.spend(4 * (state.mark() - mark) as usize)?;
        for change in state.changes_since(mark) {
            let watchers = state.lineage(change.cell).filter_map(|cell| index.watchers.get(&cell).copied());
            // A binding may be about a part of a list, which has no changes of its own.
            met = if [change.old.kind, change.new.kind].contains(&Kind::List) {
                0
            } else {
                watchers.fold(met, u32::min)
            };
        }
        let first = met.max(from);
        Ok((first, index.args.get(first as usize).map_or(0, |start| *start as usize)))
    }
}

fn index(solution: &mut Solution, goal: &Goal, node: NodeId) -> Result<Index> {
    solution.world.state.spend(8 * goal.bindings.len())?;
    let (mut index, mut start) = (Index::default(), 0);
    for ((binding, keys, _), number) in Binding::with_args(&goal.bindings, solution.tasks.args(node)).zip(0..)
    {
        index.args.push(start);
        start += keys.len() as u32 + 1;
        if let Target::Variable { cell, .. } = binding.target {
            index.watchers.entry(solution.world.bound_cell(cell, keys)).or_insert(number);
        }
    }
    Ok(index)
}

fn find_unmet(
    solution: &mut Solution,
    goal: &Goal,
    node: NodeId,
    (from, args): (u32, usize),
) -> Result<Unmet> {
    let bindings = Binding::with_args(&goal.bindings[from as usize..], &solution.tasks.args(node)[args..]);
    let (world, mut unmet) = (&mut solution.world, Unmet::default());
    for ((binding, keys, wanted), index) in bindings.zip(from..) {
        world.state.spend(2)?;
        let (found, false) = world.meets(binding, keys, wanted)? else { continue };
        (unmet.first, unmet.has_more) = (unmet.first.or(Some(index)), true);
        match binding.method {
            _ if unmet.chosen.is_some() => break,
            Some(method) => {
                let mut args = SmallVec::from(keys);
                args.extend(
                    (keys.is_empty() && solution.domain.methods[method].arity == 2).then_some(Value::NULL),
                );
                args.push(wanted);
                (unmet.chosen, unmet.has_more) = (Some((index, method, args)), false);
            }
            None => record_binding(world, binding, keys, (found, wanted), "and no method is named after it"),
        }
        if !goal.any_order {
            break;
        }
    }
    Ok(unmet)
}

/// The node under which a goal's work is shown, however often the goal has been put back.
pub(super) fn origin_of(solution: &Solution, node: NodeId) -> Option<NodeId> {
    let found = &solution.tasks.nodes[node];
    if matches!(found.work, Work::Form(_)) { Some(node) } else { found.parent }
}

pub(super) fn record_binding(
    world: &mut World,
    binding: &Binding,
    keys: &[Value],
    (found, wanted): (Value, Value),
    why: &str,
) {
    world.record_reason(binding.place, |world, operands| {
        operands.extend([found, wanted]);
        let (state, path) = (&world.state, binding.path(keys, &world.state));
        match binding.target {
            Target::Variable { .. } => {
                format!("`{path}` is {}, needs {}, {why}", state.show(found), state.show(wanted))
            }
            Target::Relation(_) => format!("`{path}` does not hold for {}, {why}", state.show(wanted)),
        }
    });
}
