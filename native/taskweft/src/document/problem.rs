//! Reads what one call asks of a domain.

use super::Request;
use super::unset::unset_key;
use crate::diagnostics::Place;
use crate::error::{Cause, Result};
use crate::json::Json;
use crate::model::{
    Action, Binding, Domain, Form, Key, Objective, Observation, Problem, Target, Task, Traits,
};
use crate::state::{Cell, State, Value};
use crate::time::{Clock, Millis};

#[derive(Clone, Copy, Default)]
pub struct Ask<'j> {
    /// The document's own, if none.
    pub tasks: Option<Json<'j>>,
    /// Tasks to plan after those.
    pub added: Option<Json<'j>>,
    /// Laid over the initial state.
    pub state: Option<Json<'j>>,
    /// The writes that make an agent's blackboard.
    pub writes: Option<Json<'j>>,
    pub minimize: Option<Objective>,
    pub seed: u64,
    pub clock: Clock,
    /// Every `achieve` accepts any plan.
    pub fast: bool,
}

impl Problem {
    /// Reads what is asked, and gives the state in which it starts.
    pub fn read<'j, 'd>(
        domain: &'d Domain,
        ask: Ask<'j>,
        mut request: Request<'j, 'd>,
    ) -> Result<(Self, State<'d>)> {
        let tasks = ask.tasks.map(|json| request.tasks(json, "tasks")).transpose()?;
        let added = ask.added.map(|json| request.tasks(json, "add_tasks")).transpose()?.unwrap_or_default();
        let overlay = ask.state.map(|json| request.overlay("state", json)).transpose()?;
        let (mut state, own) = request.finish();
        state.patch(&overlay.unwrap_or_default())?;
        match ask.writes {
            Some(writes) => state.import_patch(writes).and_then(|patch| state.patch(&patch))?,
            // An agent's keys may be set at any time; those of any other call must be there by now.
            None => {
                let is_missing = |cell: &Cell| {
                    state
                        .lineage(*cell)
                        .all(|cell| state.raw(cell).is_absent() || state.raw(cell) == Value::BRANCH)
                        && state.raw(*cell).is_absent()
                };
                if let Some((_, finding)) = domain.awaited.iter().find(|(cell, _)| is_missing(cell)) {
                    return Err(Cause::Evaluation(finding.clone()).into());
                }
            }
        }
        if ask.writes.is_none() {
            tasks
                .iter()
                .flatten()
                .chain(&added)
                .filter_map(Task::form)
                .flat_map(Form::bindings)
                .try_for_each(|binding| check_key(domain, binding, &mut state))?;
        }
        let minimize = ask.minimize.or(domain.minimize);
        let traits = Traits {
            timed: domain.traits.timed || own.timed || minimize == Some(Objective::Makespan),
            costed: domain.traits.costed || minimize == Some(Objective::Cost),
            has_resources: domain.traits.has_resources,
            has_dues: domain.traits.has_dues,
            random: domain.traits.random || own.random,
            slots: domain.traits.slots.max(own.slots),
            ordered: own.ordered,
            read: own.read,
            defers: domain.traits.defers || own.defers,
            ..domain.traits
        };
        Ok((Self { tasks, added, traits, minimize, clock: ask.clock, fast: ask.fast, seed: ask.seed }, state))
    }
}

/// A goal on a key that nothing sets is a typo. In a call's own tasks, that shows only once its state is known.
fn check_key(domain: &Domain, binding: &Binding, state: &mut State) -> Result<()> {
    let Target::Variable { cell: variable, .. } = binding.target else { return Ok(()) };
    let cell = binding
        .keys
        .iter()
        .fold(variable, |cell, key| if let Key::Name(key) = key { state.cell(cell, *key) } else { cell });
    let known = domain.names.variable_of(variable, state);
    if cell == variable
        || known.has_default
        || !known.copies.is_empty()
        || !state.raw(cell).is_absent()
        || state.has_lists()
    {
        return Ok(());
    }
    state.spend(4 * domain.actions.len())?;
    let is_on_the_way = |above: Cell, below: Cell| state.lineage(below).any(|cell| cell == above);
    let mut written = domain.actions.iter().flat_map(Action::effects).map(|effect| effect.pointer.start);
    if written.any(|start| is_on_the_way(start, cell) || is_on_the_way(cell, start)) {
        return Ok(());
    }
    let siblings = state.children(state.origin(cell).parent).map(|sibling| state.origin(sibling).key);
    Err(Cause::Evaluation(unset_key(
        state,
        Place::NOWHERE,
        &state.pointer(cell),
        state.origin(cell).key,
        siblings,
    ))
    .into())
}

impl Observation {
    /// `state` is laid over the state, each pointer in `removed` is cleared, and no later step starts before `elapsed`.
    pub fn read<'j>(
        request: &mut Request<'j, '_>,

        state: Json<'j>,
        removed: Json<'j>,
        elapsed: Millis,
    ) -> Result<Self> {
        let mut patch = request.overlay("observed", state)?;
        for pointer in removed.items() {
            patch.extend(request.assignment(pointer, None)?);
        }
        Ok(Self { patch, elapsed })
    }
}
