//! The state of the world, with an undo trail.
//!
//! A domain holds the initial state as a frozen [`Layer`]. Each call lays its own layer over that,
//! so starting one copies nothing large, and any number of calls share a domain without a lock.

mod cells;
mod contents;
mod fingerprint;
mod overlay;
mod trail;
mod values;

pub use contents::Content;
pub(crate) use fingerprint::{Fingerprint, FingerprintMap};
pub use values::View;

use crate::error::Result;
use crate::limits::Meter;

#[derive(Clone, Default)]
pub struct Layer {
    symbols: values::Symbols,
    compounds: values::Compounds,
    cells: cells::Cells,
    trail: trail::Trail,
}

impl Layer {
    pub(crate) fn bytes(&self) -> usize {
        self.symbols.bytes() + self.compounds.bytes() + self.cells.bytes() + self.trail.bytes()
    }
}

pub struct State<'d> {
    base: &'d Layer,
    own: Layer,
    pub meter: Meter,
}

impl<'d> State<'d> {
    pub(crate) fn over(base: &'d Layer, own: Layer, meter: Meter) -> Self {
        Self { base, own, meter }
    }

    /// A state with nothing under it, from which a domain is made.
    pub(crate) fn blank(expected_keys: usize, meter: Meter) -> Self {
        static NOTHING: std::sync::LazyLock<Layer> = std::sync::LazyLock::new(Layer::default);
        let mut state = Self::over(&NOTHING, Layer::default(), meter);
        state.own.symbols.reserve(expected_keys);
        state.plant_root(expected_keys);
        state
    }

    pub(crate) fn take_layer(&mut self) -> Layer {
        std::mem::take(&mut self.own)
    }

    /// The layer of a state that will be the base of others.
    pub(crate) fn freeze(mut self) -> Layer {
        self.own.trail = trail::Trail::default();
        self.own
    }

    pub(crate) fn bytes(&self) -> usize {
        self.own.bytes()
    }

    /// Counts work that is about to be done.
    #[inline]
    pub fn spend(&mut self, units: usize) -> Result<()> {
        self.afford(units, 0)
    }

    /// Counts work that is about to fill `bytes` more memory.
    #[inline]
    pub fn afford(&mut self, units: usize, bytes: usize) -> Result<()> {
        if self.meter.due(units) { self.poll(bytes) } else { Ok(()) }
    }

    #[cold]
    pub(crate) fn poll(&mut self, bytes: usize) -> Result<()> {
        self.expect_many_lookups();
        self.meter.poll(self.bytes().saturating_add(bytes))
    }
}
