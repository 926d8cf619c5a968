//! What one call asks of a domain.

use crate::document::Request;
use crate::error::{Cause, Error, Result};
use crate::eval::World;
use crate::json::Json;
use crate::limits::Meter;
use crate::model::{Cell, Domain, Objective, Task, Traits, Value};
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
