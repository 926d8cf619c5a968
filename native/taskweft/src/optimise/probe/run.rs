//! What a probe has noted of one run.

use smallvec::SmallVec;

use super::agenda::Agenda;
use super::nature::{Nature, Role};
use crate::eval::{Access, World};
use crate::optimise::blueprint::Move;
use crate::schedule::Times;
use crate::state::{Cell, Symbol, Value};

/// A run with more touches than this is no piece for local search.
pub(super) const MOST_TOUCHES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Shared {
    Cell(Cell),
    Resource(Symbol),
}

/// The use of a cell or a resource, from one step of a run to another.
#[derive(Clone, Copy)]
pub(crate) struct Touch {
    pub(crate) shared: Shared,
    pub(crate) reads: bool,
    pub(crate) writes: bool,
    pub(crate) first: u16,
    pub(crate) last: u16,
    /// What the cell holds afterwards, or the amount of the resource.
    pub(crate) value: Value,
}

#[derive(Default)]
pub(crate) struct Run<'d> {
    pub(crate) cost: f64,
    pub(crate) steps: Vec<Times>,
    pub(crate) touches: Vec<Touch>,
    /// The first and the last step under each `max_span`, and its limit.
    pub(crate) spans: Vec<(u16, u16, i64)>,
    pub(crate) has_terms: bool,
    /// The first setting that it both reads and changes.
    pub(crate) setting: Option<Cell>,
    /// The tasks that it has left.
    pub(crate) agenda: Agenda<'d>,
    /// What the next pin could be.
    pub(crate) open: Vec<Value>,
    /// What the checks that have failed read, unless that was a tally, and a total that one of them found too large.
    pub(crate) doubted: Vec<Cell>,
    pub(crate) exceeded: Option<Cell>,
    pub(crate) is_excused: bool,
    /// Only where they are asked for.
    pub(crate) moves: Option<Vec<Move>>,
}

impl Run<'_> {
    /// Whether a check that has failed might pass in another state. Its own reads are those from `first` on.
    pub(super) fn excuse(&mut self, world: &World, nature: &Nature, first: usize) -> bool {
        let accesses = world.accesses.as_deref().unwrap_or_default();
        let role = |cell: &Cell| nature.role(*cell, &world.state);
        let changing = |from: usize| {
            accesses[from..].iter().map(|access| access.0).filter(|cell| role(cell) != Role::Fixed)
        };
        let mut cells: SmallVec<Cell, 4> = changing(first).collect();
        if !cells.is_empty() && cells.iter().all(|cell| role(cell) == Role::Flag) {
            return false;
        } else if cells.is_empty() {
            // The state may have come into it through a name.
            let earlier = self.touches.iter().filter(|touch| touch.reads);
            cells.extend(
                earlier.filter_map(
                    |touch| if let Shared::Cell(cell) = touch.shared { Some(cell) } else { None },
                ),
            );
            cells.extend(changing(0));
        } else if cells.iter().all(|cell| *cell == cells[0] && role(cell) == Role::Total) {
            self.exceeded = Some(cells[0]);
        }
        self.is_excused = true;
        if cells.iter().all(|cell| !matches!(role(cell), Role::Tally | Role::Total)) {
            self.doubted.extend_from_slice(&cells);
        }
        !cells.is_empty()
    }

    #[inline]
    fn touch(&mut self, shared: Shared, step: u16) -> &mut Touch {
        let touches = &mut self.touches;
        let at = touches.iter().position(|touch| touch.shared == shared).unwrap_or_else(|| {
            touches.push(Touch {
                shared,
                reads: false,
                writes: false,
                first: step,
                last: step,
                value: Value::from(0),
            });
            touches.len() - 1
        });
        touches[at].last = touches[at].last.max(step);
        &mut touches[at]
    }

    #[inline]
    pub(super) fn claim(&mut self, resource: Symbol, amount: i64, step: u16) {
        let touch = self.touch(Shared::Resource(resource), step);
        (touch.writes, touch.value) = (true, amount.max(touch.value.bits as i64).into());
    }

    /// Takes in what the present task has read and written. Gives a setting that it has changed, and whether it has
    /// used the setting of the run.
    #[inline]
    pub(super) fn absorb(&mut self, world: &mut World, nature: &Nature) -> (Option<Cell>, bool) {
        let (step, mut changed, mut has_used_setting) = (self.steps.len() as u16, None, false);
        for (cell, access) in world.accesses.iter_mut().flat_map(|accesses| accesses.drain(..)) {
            let role = nature.role(cell, &world.state);
            if role == Role::Fixed || access == Access::Rekey || self.touches.len() > MOST_TOUCHES {
                continue;
            }
            has_used_setting |= self.setting == Some(cell);
            let touch = self.touch(Shared::Cell(cell), step);
            touch.reads |= access == Access::Read && !touch.writes;
            touch.writes |= access == Access::Write;
            if access == Access::Write && touch.reads && role == Role::Setting {
                changed = changed.or(Some(cell));
            }
        }
        (changed, has_used_setting)
    }

    /// All the steps that follow count as reading the guards.
    #[inline]
    pub(super) fn absorb_guards(&mut self, world: &mut World, nature: &Nature) {
        let known = self.touches.len();
        self.absorb(world, nature);
        self.touches[known..].iter_mut().for_each(|touch| touch.last = u16::MAX);
    }
}
