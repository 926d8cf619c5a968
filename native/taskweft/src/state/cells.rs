//! The state as a tree of cells. A cell keeps its number once made; whether it is set is its value.

use hashbrown::HashMap;

use super::overlay::Overlay;
use super::{Cell, Kind, State, Symbol, Value};

#[derive(Clone, Default)]
pub(super) struct Cells {
    table: HashMap<u64, Cell>,
    pub(super) origins: Vec<Origin>,
    values: Overlay<Value>,
    links: Overlay<Links>,
    /// The last lookup that fell on each place, with `ROOT` for no cell. Empty until a search proves long.
    recent: Vec<(u64, Cell)>,
    /// Only where a cell has held a list can a pointer lead into one.
    pub(super) has_lists: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) parent: Cell,
    pub(crate) key: Symbol,
    /// The index of the variable that the cell is under.
    pub(crate) variable: u32,
    pub(crate) depth: u32,
}

/// The keys that are set under a cell form a list, in the order in which they were first set.
#[derive(Clone, Copy)]
pub(super) struct Links {
    pub(super) previous: Cell,
    pub(super) next: Cell,
    first: Cell,
    pub(super) last: Cell,
}

const UNLINKED: Links = Links { previous: Cell::ROOT, next: Cell::ROOT, first: Cell::ROOT, last: Cell::ROOT };

#[inline]
fn pair(parent: Cell, key: Symbol) -> u64 {
    u64::from(parent.0) << 32 | u64::from(key.0)
}

const RECENT: usize = 2048;

/// The name of the branch that is no part of a state that is shown.
const HIDDEN: &str = "(type)";

/// The keys of one cell have neighbouring symbols, and so get neighbouring places.
#[inline]
fn recent_place(parent: Cell, key: Symbol) -> usize {
    (parent.0.wrapping_mul(0x9e37_79b9) >> 16).wrapping_add(key.0) as usize % RECENT
}

impl State<'_> {
    pub(super) fn plant_root(&mut self, expected: usize) {
        let (key, cells) = (self.intern(""), &mut self.own.cells);
        cells.table.reserve(expected);
        cells.origins.reserve(expected);
        cells.values.dense.reserve(expected);
        cells.links.dense.reserve(expected);
        cells.origins.push(Origin { parent: Cell::ROOT, key, variable: 0, depth: 0 });
        cells.values.dense.push(Value::BRANCH);
        cells.links.dense.push(UNLINKED);
    }

    #[inline]
    pub(crate) fn child(&self, parent: Cell, key: Symbol) -> Option<Cell> {
        let pair = pair(parent, key);
        self.base.cells.table.get(&pair).or_else(|| self.own.cells.table.get(&pair)).copied()
    }

    /// As `child`, in a third of the time for a key that was looked up lately.
    #[inline(always)]
    pub(crate) fn recent_child(&mut self, parent: Cell, key: Symbol) -> Option<Cell> {
        match self.own.cells.recent.get(recent_place(parent, key)) {
            Some(&(known, cell)) if known == pair(parent, key) => {
                Some(cell).filter(|cell| *cell != Cell::ROOT)
            }
            _ => self.look_up(parent, key),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, parent: Cell, key: Symbol) -> Option<Cell> {
        let child = self.child(parent, key);
        self.note_lookup(parent, key, child.unwrap_or(Cell::ROOT));
        child
    }

    #[inline]
    fn note_lookup(&mut self, parent: Cell, key: Symbol, cell: Cell) {
        if let Some(recent) = self.own.cells.recent.get_mut(recent_place(parent, key)) {
            *recent = (pair(parent, key), cell);
        }
    }

    pub(super) fn expect_many_lookups(&mut self) {
        // A domain that is being read looks most keys up once.
        if !self.base.cells.origins.is_empty() {
            self.own.cells.recent.resize(RECENT, (u64::MAX, Cell::ROOT));
        }
    }

    /// Copies the values of the layer below if there is memory to spare, since reads are then faster.
    pub(crate) fn expect_long_search(&mut self) {
        if self.cell_count() * size_of::<Value>() < self.meter.limits().memory / 8 {
            self.own.cells.values.copy(&self.base.cells.values, Value::ABSENT);
        }
    }

    /// The cell of a key, made unset if it is new.
    #[inline]
    pub(crate) fn cell(&mut self, parent: Cell, key: Symbol) -> Cell {
        self.child(parent, key).unwrap_or_else(|| self.new_cell(parent, key, self.origin(parent).variable))
    }

    pub(crate) fn new_cell(&mut self, parent: Cell, key: Symbol, variable: u32) -> Cell {
        self.meter.charge(2);
        let cell = Cell(self.cell_count() as u32);
        self.own.cells.origins.push(Origin { parent, key, variable, depth: self.origin(parent).depth + 1 });
        self.own.cells.table.insert(pair(parent, key), cell);
        self.note_lookup(parent, key, cell);
        cell
    }

    pub(crate) fn cell_count(&self) -> usize {
        self.base.cell_count() + self.own.cell_count()
    }

    #[inline]
    pub(crate) fn origin(&self, Cell(index): Cell) -> Origin {
        let base = &self.base.cells.origins;
        *base.get(index as usize).unwrap_or_else(|| &self.own.cells.origins[index as usize - base.len()])
    }

    /// The cell and those above it, up to its variable.
    pub(crate) fn lineage(&self, cell: Cell) -> impl Iterator<Item = Cell> {
        std::iter::successors(Some(cell), |cell| Some(self.origin(*cell).parent))
            .take_while(|cell| *cell != Cell::ROOT)
    }

    /// The variable's name and the keys that lead to the cell.
    pub fn path(&self, cell: Cell) -> Vec<Symbol> {
        let mut path: Vec<_> = self.lineage(cell).map(|cell| self.origin(cell).key).collect();
        path.reverse();
        path
    }

    pub(crate) fn pointer(&self, cell: Cell) -> String {
        crate::json::pointer(
            self.path(cell).into_iter().map(|key| self.text(key)).skip_while(|key| *key == HIDDEN),
        )
    }

    /// What the cell itself holds, which may be `ABSENT` or `BRANCH`.
    #[inline(always)]
    pub(crate) fn raw(&self, cell: Cell) -> Value {
        self.own.cells.values.get(&self.base.cells.values, cell.0, Value::ABSENT)
    }

    #[inline]
    pub(super) fn set_raw(&mut self, cell: Cell, value: Value) {
        self.own.cells.values.set(&self.base.cells.values, cell.0, value, Value::ABSENT);
    }

    #[inline]
    pub(crate) fn has_lists(&self) -> bool {
        self.base.cells.has_lists | self.own.cells.has_lists
    }

    #[inline]
    pub(super) fn links(&self, cell: Cell) -> Links {
        self.own.cells.links.get(&self.base.cells.links, cell.0, UNLINKED)
    }

    #[inline(always)]
    fn relink(&mut self, cell: Cell, change: impl FnOnce(&mut Links)) {
        let mut links = self.links(cell);
        change(&mut links);
        self.own.cells.links.set(&self.base.cells.links, cell.0, links, UNLINKED);
    }

    /// Makes `after` follow `before` among the keys of `parent`; `ROOT` stands for an end of the list.
    #[inline(always)]
    pub(super) fn join(&mut self, parent: Cell, before: Cell, after: Cell) {
        match before {
            Cell::ROOT => self.relink(parent, |links| links.first = after),
            _ => self.relink(before, |links| links.next = after),
        }
        match after {
            Cell::ROOT => self.relink(parent, |links| links.last = before),
            _ => self.relink(after, |links| links.previous = before),
        }
    }

    #[inline]
    pub(crate) fn first_child(&self, cell: Cell) -> Option<Cell> {
        Some(self.links(cell).first).filter(|cell| *cell != Cell::ROOT)
    }

    #[inline]
    pub(crate) fn next_sibling(&self, cell: Cell) -> Option<Cell> {
        Some(self.links(cell).next).filter(|cell| *cell != Cell::ROOT)
    }

    pub(crate) fn children(&self, cell: Cell) -> impl Iterator<Item = Cell> {
        std::iter::successors(self.first_child(cell), |cell| self.next_sibling(*cell))
    }

    /// A branch that is among no cell's keys, so that nothing under it is shown.
    pub(crate) fn hidden_branch(&mut self, variable: u32) -> Cell {
        let name = self.intern(HIDDEN);
        let branch = self.new_cell(Cell::ROOT, name, variable);
        self.set_raw(branch, Value::BRANCH);
        // A key that stays keeps the branch from being retracted.
        self.plant_chain(branch, [name], Value::NULL);
        branch
    }

    /// Sets a cell of the initial state and the way to it, unless it is set.
    pub(crate) fn plant_chain(
        &mut self,
        mut cell: Cell,
        keys: impl IntoIterator<Item = Symbol>,
        value: Value,
    ) {
        for key in keys {
            if self.raw(cell).is_absent() {
                self.plant(cell, Value::BRANCH);
            }
            cell = self.cell(cell, key);
        }
        if self.raw(cell).is_absent() {
            self.plant(cell, value);
        }
    }

    /// Sets a new cell of the initial state, which is never undone.
    #[inline]
    pub(crate) fn plant(&mut self, cell: Cell, value: Value) {
        let parent = self.origin(cell).parent;
        self.own.cells.has_lists |= value.kind == Kind::List;
        self.set_raw(cell, value);
        self.join(parent, self.links(parent).last, cell);
        self.relink(parent, |links| links.last = cell);
    }

    /// As `plant`, for a key that has no cell yet.
    #[inline]
    pub(crate) fn plant_key(&mut self, parent: Cell, key: Symbol, value: Value) -> Cell {
        let (cell, cells) = (self.new_cell(parent, key, self.origin(parent).variable), &mut self.own.cells);
        cells.has_lists |= value.kind == Kind::List;
        cells.values.dense.resize(cell.0 as usize, Value::ABSENT);
        cells.values.dense.push(value);
        cells.links.dense.resize(cell.0 as usize, UNLINKED);
        let links = &mut cells.links.dense;
        let previous = std::mem::replace(&mut links[parent.0 as usize].last, cell);
        match previous {
            Cell::ROOT => links[parent.0 as usize].first = cell,
            _ => links[previous.0 as usize].next = cell,
        }
        links.push(Links { previous, ..UNLINKED });
        cell
    }
}
