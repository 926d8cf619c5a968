//! What a search holds in memory, and giving it back.

use super::{Search, agenda};
use crate::error::Result;
use crate::limits::discard;

/// Giving hundreds of megabytes back takes longer than a search may overrun its limit, so another thread does it.
impl Drop for Search<'_> {
    fn drop(&mut self) {
        const LARGE: usize = 16 << 20;
        if self.world.state.meter.last_held() > LARGE {
            use std::mem::take;
            // Emptied nodes borrow nothing, and collecting them keeps their allocation.
            let nodes: Vec<agenda::Node<'static>> =
                take(&mut self.agenda.nodes).into_iter().map_while(|_| None).collect();
            let stacks = (
                nodes,
                take(&mut self.log),
                take(&mut self.steps),
                take(&mut self.choices),
                take(&mut self.forwards),
            );
            discard((
                stacks,
                self.agenda.take_values(),
                take(&mut self.memory),
                self.timeline.take(),
                self.world.state.take_layer(),
            ));
        }
    }
}

impl Search<'_> {
    /// Counts work that is about to be done.
    #[inline]
    pub(super) fn tick(&mut self, units: u32) -> Result<()> {
        self.world.state.spend(units as usize)
    }
}
