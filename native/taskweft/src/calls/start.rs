//! The state in which a call on a domain starts.

use std::sync::Arc;

use crate::document::Request;
use crate::error::Result;
use crate::json::Tape;
use crate::limits::Meter;
use crate::model::Domain;
use crate::state::{Layer, State};

/// A domain, with its initial state or with an agent's writes settled into a copy of that.
#[derive(Clone)]
pub struct Start {
    pub domain: Arc<Domain>,
    settled: Option<Arc<Layer>>,
    settled_bytes: usize,
}

impl From<Arc<Domain>> for Start {
    fn from(domain: Arc<Domain>) -> Self {
        Self { domain, settled: None, settled_bytes: 0 }
    }
}

impl Start {
    #[inline]
    pub fn request<'j>(&self, meter: Meter) -> Request<'j, '_> {
        Request::over(self.settled.as_deref().unwrap_or(&self.domain.initial), &self.domain.names, meter)
    }

    /// True once making an agent's writes again at each call costs more than copying the initial state would.
    pub(super) fn should_settle(&self, writes: usize) -> bool {
        writes > 48 && (self.settled.is_some() || 16 * writes > self.domain.initial.cell_count())
    }

    /// Settles more writes, in place if nothing else shares those so far. Gives the fewest writes that do the same.
    pub fn settle(self, writes: &[&[u8]], meter: Meter) -> Result<(Self, Vec<u8>)> {
        meter.afford(if self.settled.is_none() { self.domain.bytes() } else { 0 })?;
        let layer = self.settled.map_or_else(|| self.domain.initial.clone(), Arc::unwrap_or_clone);
        let mut state = State::owning(layer, meter);
        for writes in writes {
            let patch =
                Tape::parse_own(writes, &state.meter).and_then(|tape| state.import_patch(tape.root()))?;
            state.patch(&patch)?;
        }
        let (fewest, settled_bytes) = (state.difference()?, self.settled_bytes + state.meter.in_use());
        let fewest = state.export_patch(&fewest)?;
        Ok((Self { domain: self.domain, settled: Some(Arc::new(state.freeze())), settled_bytes }, fewest))
    }

    pub fn bytes(&self) -> usize {
        self.domain.bytes() + self.settled_bytes
    }
}
