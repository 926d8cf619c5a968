//! The state of the world, with an undo trail.
//!
//! A domain holds the initial state as a frozen [`Layer`]. Each call lays its own layer over that,
//! so starting one copies nothing large, and any number of calls share a domain without a lock.

mod access;
mod cells;
mod compounds;
mod contents;
mod equality;
mod exact;
mod fingerprint;
mod json;
mod keys;
mod overlay;
mod symbols;
mod trail;
mod value;
mod versions;
mod writes;

pub use access::Patch;
pub use compounds::View;
pub use contents::Content;
pub(crate) use exact::Exact;
pub(crate) use fingerprint::{Fingerprint, FingerprintMap};
pub(crate) use trail::Change;
pub(crate) use value::Kind;
pub use value::{Cell, Symbol, Value};

use std::sync::LazyLock;

use crate::error::Result;
use crate::limits::Meter;

#[derive(Clone, Default)]
pub struct Layer {
    symbols: symbols::Symbols,
    compounds: compounds::Compounds,
    cells: cells::Cells,
    integers: keys::IntegerKeys,
    trail: trail::Trail,
}

impl Layer {
    pub(crate) fn cell_count(&self) -> usize {
        self.cells.origins.len()
    }
}

pub struct State<'d> {
    base: &'d Layer,
    own: Layer,
    pub meter: Meter,
}

static NOTHING: LazyLock<Layer> = LazyLock::new(Layer::default);

impl<'d> State<'d> {
    #[inline]
    pub(crate) fn over(base: &'d Layer, meter: Meter) -> Self {
        Self { base, own: Layer::default(), meter }
    }

    /// A state with nothing under it that starts as `layer`, from which another such layer is made.
    pub(crate) fn owning(own: Layer, meter: Meter) -> Self {
        Self { base: &NOTHING, own, meter }
    }

    /// A state with nothing under it, from which a domain is made.
    pub(crate) fn blank(expected_keys: usize, meter: Meter) -> Self {
        let mut state = Self::over(&NOTHING, meter);
        state.own.symbols.reserve(expected_keys + expected_keys / 4);
        state.plant_root(expected_keys);
        state
    }

    pub(crate) fn copy(&self) -> Result<Self> {
        self.meter.afford(64 * (self.own.cell_count() + self.mark() as usize))?;
        Ok(Self { base: self.base, own: self.own.clone(), meter: self.meter.clone() })
    }

    pub(crate) fn take_layer(&mut self) -> Layer {
        std::mem::take(&mut self.own)
    }

    /// The layer of a state that will be the base of others.
    pub(crate) fn freeze(mut self) -> Layer {
        self.own.trail = trail::Trail::default();
        self.own
    }

    /// Counts work that is about to be done.
    #[inline]
    pub fn spend(&mut self, units: usize) -> Result<()> {
        if self.meter.charge(units) { self.poll() } else { Ok(()) }
    }

    #[cold]
    pub(crate) fn poll(&mut self) -> Result<()> {
        self.expect_many_lookups();
        self.meter.poll(0)
    }
}
