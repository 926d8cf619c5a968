//! The cells that actions may change, each with the values that it may take.
//!
//! A fluent stands for its cell only as long as writes keep the state's shape. A variable that gains keys which a loop
//! meets, or gets objects, lists or values that cannot be foreseen, is *untracked*: nothing is known of what it holds.

use hashbrown::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use smallvec::SmallVec;

use crate::model::{Domain, Expr, Operation, Type};
use crate::state::{Cell, Kind, State, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Range {
    /// It takes values that can be listed, and each has an atom.
    Finite,
    /// With the value that it has while it is not set.
    Numeric(f64),
    /// It has one atom, which its axiom gives.
    Derived,
}

pub(super) struct Fluent {
    pub(super) range: Range,
    pub(super) initial: Value,
    /// The atoms of the values that it starts with or is given.
    pub(super) values: SmallVec<u32, 2>,
    /// It is used as a boolean, so any other value is a fault for the real search to meet.
    pub(super) is_tested: bool,
}

type Hasher = foldhash::fast::RandomState;

#[derive(Default)]
pub(super) struct Fluents {
    pub(super) all: IndexMap<Cell, Fluent, Hasher>,
    /// Each atom's fluent and value.
    pub(super) atoms: IndexSet<(u32, Value), Hasher>,
    is_given: Vec<bool>,
    written: HashSet<Cell>,
    /// Cells whose keys are gone through.
    pub(super) looped: HashSet<Cell>,
    pub(super) untracked: HashSet<u32>,
    /// The variables that some action calculates.
    calculated: HashSet<u32>,
    /// The facts that are not set at the start, and have been added to the state as ones that can be reached.
    added: HashSet<Cell>,
    /// For a fact in a further copy of its predicate, the fact itself.
    originals: HashMap<Cell, Cell>,
}

impl Fluents {
    /// What has been written since `mark` is not yet so.
    pub(super) fn new(domain: &Domain, state: &State, mark: u32, untracked: HashSet<u32>) -> Self {
        let mut calculated = HashSet::new();
        for (action, effect) in
            domain.actions.iter().flat_map(|action| action.effects().map(move |effect| (action, effect)))
        {
            let Operation::Set(value) = &effect.operation else { continue };
            let is_calculated = matches!(value, Expr::Call { .. } | Expr::Fold(_))
                || matches!(value, Expr::Slot(slot) if *slot >= action.arity);
            calculated.extend(is_calculated.then(|| state.origin(effect.pointer.start).variable));
        }
        let added = state.changes_since(mark).iter().map(|change| change.cell).collect();
        Self { untracked, calculated, added, ..Self::default() }
    }

    pub(super) fn cell(&self, fluent: u32) -> Cell {
        self.all.get_index(fluent as usize).map_or(Cell::ROOT, |(cell, _)| *cell)
    }

    pub(super) fn of_atom(&self, atom: u32) -> u32 {
        self.atoms[atom as usize].0
    }

    /// None if the cell holds an object or a list, is inside a list, or is untracked.
    pub(super) fn at(&mut self, cell: Cell, default: Value, domain: &Domain, state: &State) -> Option<u32> {
        if let Some(known) = self.all.get_index_of(&cell) {
            return Some(known as u32);
        }
        let (index, variable) = (state.origin(cell).variable, domain.names.variable_of(cell, state));
        let initial = if self.added.contains(&cell) { Value::ABSENT } else { state.raw(cell) };
        let is_holder = |above: Cell| matches!(state.raw(above).kind, Kind::Branch | Kind::Absent);
        if self.untracked.contains(&index) || !state.lineage(cell).skip(1).all(is_holder) {
            return None;
        }
        let range = match initial.or(default).kind {
            _ if variable.axiom.is_some() => Range::Derived,
            _ if variable.declared_type == Some(Type::Float) && !variable.copies.is_empty() => {
                Range::Numeric(default.number().unwrap_or(f64::NAN))
            }
            Kind::Float => Range::Numeric(default.number().unwrap_or(f64::NAN)),
            Kind::Int if self.calculated.contains(&index) => {
                Range::Numeric(default.number().unwrap_or(f64::NAN))
            }
            Kind::Null | Kind::Bool | Kind::Int | Kind::Text => Range::Finite,
            _ => return None,
        };
        let is_exact =
            |value: Value| value.number().is_none_or(|number| number.abs() < crate::model::EXACT_COSTS);
        if range != Range::Finite && !is_exact(initial) {
            return None;
        }
        let fluent = self.all.len() as u32;
        self.all.insert(cell, Fluent { range, initial, values: SmallVec::new(), is_tested: false });
        if range == Range::Finite {
            let atom = self.atom(fluent, initial);
            self.give(atom);
        }
        Some(fluent)
    }

    pub(super) fn atom(&mut self, fluent: u32, value: Value) -> u32 {
        let first = self.all[fluent as usize].values.iter().take(2);
        let known = first.copied().find(|atom| self.atoms[*atom as usize].1 == value);
        known.unwrap_or_else(|| self.atoms.insert_full((fluent, value)).0 as u32)
    }

    /// Notes that the atom's fluent may take its value, and says whether that is new.
    pub(super) fn give(&mut self, atom: u32) -> bool {
        self.is_given.resize(self.atoms.len(), false);
        let is_new = !std::mem::replace(&mut self.is_given[atom as usize], true);
        let fluent = self.of_atom(atom);
        self.all[fluent as usize].values.extend(is_new.then_some(atom));
        is_new
    }

    pub(super) fn note_write(&mut self, cell: Cell) {
        self.written.insert(cell);
    }

    /// The cell of a whole fact under its predicate's own cell; none for a part of one.
    pub(super) fn original(&mut self, cell: Cell, domain: &Domain, state: &mut State) -> Option<Cell> {
        if state.raw(cell).is_branch() {
            return None;
        }
        Some(*self.originals.entry(cell).or_insert_with(|| {
            let (variable, path) = (domain.names.variable_of(cell, state), state.path(cell));
            let is_above = |(start, _): &&(Cell, _)| state.lineage(cell).any(|above| above == *start);
            let Some((_, order)) = variable.copies.iter().find(is_above) else { return cell };
            let mut args = Vec::from_iter(order.iter().zip(&path[path.len() - order.len()..]));
            args.sort_unstable();
            args.into_iter().fold(variable.cell, |cell, (_, key)| state.cell(cell, *key))
        }))
    }

    /// Whether something has been taken for granted of a variable that is now untracked.
    pub(super) fn is_stale(&self, state: &State) -> bool {
        let mut cells = self.all.keys().chain(&self.looped);
        !self.untracked.is_empty() && cells.any(|cell| self.untracked.contains(&state.origin(*cell).variable))
    }

    /// The cells that have turned out not to keep their shape, or their type.
    pub(super) fn misfits(&self, state: &State) -> Vec<Cell> {
        let is_untrue = |atom: &u32| self.atoms[*atom as usize].1.or(Value::NULL).truth().is_none();
        let is_misfit = |(cell, fluent): &(&Cell, &Fluent)| {
            let is_written = self.written.contains(*cell);
            let clashes =
                |above: Cell| self.written.contains(&above) || (is_written && self.all.contains_key(&above));
            let is_new_key =
                |key: Cell| state.raw(key).is_absent() && self.looped.contains(&state.origin(key).parent);
            (fluent.is_tested && fluent.values.iter().any(is_untrue))
                || state.lineage(**cell).skip(1).any(clashes)
                || (is_written && state.lineage(**cell).any(is_new_key))
        };
        let is_overwritten = |cell: &&Cell| state.lineage(**cell).any(|above| self.written.contains(&above));
        self.all
            .iter()
            .filter(is_misfit)
            .map(|(cell, _)| cell)
            .chain(self.looped.iter().filter(is_overwritten))
            .copied()
            .collect()
    }
}
