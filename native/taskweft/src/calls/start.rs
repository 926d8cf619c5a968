//! The state in which a call on a domain starts.

use std::sync::Arc;

use crate::document::Request;
use crate::error::Result;
use crate::json::Json;
use crate::limits::Meter;
use crate::model::Domain;
use crate::state::{Cell, Layer, State, Value};

/// A domain, with its initial state or with an agent's writes settled into a copy of that.
#[derive(Clone)]
pub struct Start {
    pub domain: Arc<Domain>,
    settled: Option<Arc<Settled>>,
}

struct Settled {
    layer: Layer,
    writes: usize,
    bytes: usize,
}

impl From<Arc<Domain>> for Start {
    fn from(domain: Arc<Domain>) -> Self {
        Self { domain, settled: None }
    }
}

impl Start {
    fn layer(&self) -> &Layer {
        self.settled.as_ref().map_or(&self.domain.initial, |settled| &settled.layer)
    }

    #[inline]
    pub fn request<'j>(&self, meter: Meter) -> Request<'j, '_> {
        Request::over(self.layer(), &self.domain.names, meter)
    }

    /// Each call makes an agent's writes again, and settling makes all that it has ever kept and copies the
    /// initial state. This many writes are worth that.
    pub fn should_settle(&self, writes: usize) -> bool {
        let settled = self.settled.as_ref().map_or(0, |settled| settled.writes);
        writes > 64 && writes * writes > 2 * settled && 16 * writes > self.domain.initial.cell_count()
    }

    /// Settles writes into the domain's initial state, and shows `keep` the fewest that do the same.
    pub fn settle<T>(
        &self,
        writes: Json,
        meter: Meter,
        keep: impl FnOnce(&State, &[(Cell, Value)]) -> Result<T>,
    ) -> Result<(Self, T)> {
        meter.afford(self.domain.bytes())?;
        let mut state = State::copy_of(&self.domain.initial, meter);
        state.restore(writes)?;
        let fewest = state.difference()?;
        let (bytes, kept) = (state.meter.in_use(), keep(&state, &fewest)?);
        let settled = Some(Arc::new(Settled { layer: state.freeze(), writes: fewest.len(), bytes }));
        Ok((Self { domain: self.domain.clone(), settled }, kept))
    }

    pub fn bytes(&self) -> usize {
        self.domain.bytes() + self.settled.as_ref().map_or(0, |settled| settled.bytes)
    }
}
