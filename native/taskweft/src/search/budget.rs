//! What a search holds in memory, and giving it back.

use super::{Search, agenda};
use crate::error::Result;
use crate::limits::{bytes_of, discard};

/// Giving hundreds of megabytes back takes longer than a search may overrun its limit, so another thread does it.
impl Drop for Search<'_> {
    fn drop(&mut self) {
        const LARGE: usize = 16 << 20;
        if self.world.state.meter.held > LARGE || self.world.state.bytes() > LARGE {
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
    /// Counts work that is about to be done, and now and then adds up the memory in use.
    #[inline]
    pub(super) fn tick(&mut self, units: u32) -> Result<()> {
        const AUDIT_INTERVAL: u32 = 2048;
        self.unaudited += units;
        if self.unaudited > AUDIT_INTERVAL { self.audit(units) } else { Ok(()) }
    }

    #[cold]
    fn audit(&mut self, units: u32) -> Result<()> {
        self.unaudited = 0;
        self.world.state.meter.held = self.bytes();
        self.world.state.meter.due(units as usize);
        self.world.state.poll(0)
    }

    /// The memory in use, the state aside.
    pub fn bytes(&self) -> usize {
        let stacks =
            bytes_of(&self.log) + bytes_of(&self.steps) + bytes_of(&self.choices) + bytes_of(&self.frames);
        let forwards: usize = self.forwards.iter().map(|(_, forward)| forward.bytes()).sum();
        let timeline = self.timeline.as_ref().map_or(0, |timeline| timeline.bytes());
        stacks
            + self.indices.bytes
            + forwards
            + timeline
            + self.agenda.bytes()
            + self.memory.bytes()
            + self.world.bytes()
    }
}
