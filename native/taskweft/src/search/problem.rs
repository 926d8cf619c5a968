//! What one call asks of a domain.

use crate::diagnostics::Place;
use crate::document::{Request, unset_key};
use crate::error::{Cause, Error, Result};
use crate::eval::World;
use crate::json::Json;
use crate::limits::Meter;
use crate::model::{Action, Binding, Cell, Domain, Form, Key, Objective, Target, Task, Traits, Value};
use crate::schedule::Clock;
use crate::state::{Layer, State};

#[derive(Clone, Copy, Default)]
pub struct Ask<'j> {
    /// The document's own, if none.
    pub tasks: Option<Json<'j>>,
    /// Laid over the initial state.
    pub state: Option<Json<'j>>,
    /// An agent's blackboard, as [`State::difference`] gave it: `[keys, value]` sets a key, and `[keys]` clears it.
    pub writes: Option<Json<'j>>,
    pub minimize: Option<Objective>,
    pub seed: u64,
    pub clock: Clock,
    /// Every `achieve` accepts any plan.
    pub fast: bool,
}

pub struct Problem {
    tasks: Option<Vec<Task>>,
    pub(crate) traits: Traits,
    pub(crate) minimize: Option<Objective>,
    pub(crate) clock: Clock,
    pub(crate) fast: bool,
    seed: u64,
}

impl Problem {
    /// Reads what is asked, and gives the state in which it starts.
    pub fn read<'j, 'd>(
        domain: &'d Domain,
        ask: Ask<'j>,
        mut request: Request<'j, 'd>,
    ) -> Result<(Self, State<'d>)> {
        let tasks = ask.tasks.map(|json| request.tasks(json)).transpose()?;
        let overlay = ask.state.map(|json| request.overlay("state", json)).transpose()?;
        let (mut state, own) = request.finish();
        state.patch(&overlay.unwrap_or_default())?;
        match ask.writes {
            Some(writes) => state.restore(writes)?,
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
                .filter_map(Task::form)
                .flat_map(Form::bindings)
                .try_for_each(|binding| check_key(domain, binding, &mut state))?;
        }
        let minimize = ask.minimize.or(domain.minimize);
        let traits = Traits {
            timed: domain.traits.timed || own.timed || minimize == Some(Objective::Makespan),
            costed: domain.traits.costed || minimize == Some(Objective::Cost),
            random: domain.traits.random || own.random,
            slots: domain.traits.slots.max(own.slots),
            ordered: own.ordered,
        };
        Ok((Self { tasks, traits, minimize, clock: ask.clock, fast: ask.fast, seed: ask.seed }, state))
    }

    pub(crate) fn tasks<'d>(&'d self, domain: &'d Domain) -> Result<&'d [Task]> {
        let nothing = || {
            Error::argument(
                "nothing to plan: the document has no \"tasks\", \"todo_list\" or \"goals\" array",
            )
        };
        self.tasks.as_deref().or(domain.tasks.as_deref()).ok_or_else(nothing)
    }

    pub(crate) fn world<'d>(&self, domain: &'d Domain, mut state: State<'d>) -> World<'d> {
        state.keep_order_of(&domain.traits.ordered);
        state.keep_order_of(&self.traits.ordered);
        World::new(domain, state, self.traits.slots, self.seed)
    }
}

/// A goal on a key that nothing sets is a typo. In a call's own tasks, that shows only once its state is known.
fn check_key(domain: &Domain, binding: &Binding, state: &mut State) -> Result<()> {
    let Target::Variable { cell: variable, .. } = binding.target else { return Ok(()) };
    let cell = binding
        .keys
        .iter()
        .fold(variable, |cell, key| if let Key::Name(key) = key { state.cell(cell, *key) } else { cell });
    let known = &domain.names.variables[state.origin(variable).variable as usize];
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

/// A state that is parted from its domain, so that both can be moved into one owner.
pub struct Parted(Layer, Meter);

impl Parted {
    pub fn new(mut state: State) -> Self {
        Self(state.take_layer(), state.meter)
    }

    /// `domain` must be the one that the state was made from.
    pub fn rejoin(self, domain: &Domain) -> State<'_> {
        State::over(&domain.initial, self.0, self.1)
    }
}
