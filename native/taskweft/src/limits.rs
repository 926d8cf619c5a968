//! What one call may spend, and the meter that holds it to that.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::error::{Cause, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub time: Duration,
    /// Bytes of memory for loading, searching and answering.
    pub memory: usize,
    /// Bytes of input.
    pub input: usize,
    /// Levels of nesting.
    pub depth: usize,
}

impl Limits {
    pub const DEFAULT: Self =
        Self { time: Duration::from_secs(5), memory: 512 << 20, input: 64 << 20, depth: 128 };

    /// The most that can be allowed. Arenas are indexed by `u32`, and readers recurse over nested input,
    /// of which this much fits the stack of a dirty scheduler.
    pub(crate) const MOST: Self =
        Self { time: Duration::MAX, memory: u32::MAX as usize, input: i32::MAX as usize, depth: 256 };
}

/// Units of work between two looks at the clock. A unit is about ten nanoseconds.
const POLL_INTERVAL: isize = 2048;
/// Within a slice, a piece of work larger than this is not begun.
const LARGEST_PIECE_IN_SLICE: usize = 20_000;
/// The least time between two offers of the core to other threads.
const TURN: Duration = Duration::from_micros(100);

#[derive(Clone)]
pub struct Meter {
    limits: Limits,
    started: Instant,
    /// The time that the same search has had in earlier calls.
    earlier: Duration,
    slice: Option<Duration>,
    cancelled: Option<Arc<AtomicBool>>,
    credit: isize,
    reserved: f32,
    gives_way_at: Duration,
    /// Bytes in use that whoever polls cannot see.
    pub(crate) held: usize,
}

impl Meter {
    pub fn new(mut limits: Limits) -> Self {
        limits.memory = limits.memory.min(Limits::MOST.memory);
        limits.input = limits.input.min(Limits::MOST.input);
        limits.depth = limits.depth.min(Limits::MOST.depth);
        Self {
            limits,
            started: Instant::now(),
            earlier: Duration::ZERO,
            slice: None,
            cancelled: None,
            credit: POLL_INTERVAL,
            reserved: 0.0,
            gives_way_at: TURN,
            held: 0,
        }
    }

    /// Ends the call with [`Cause::SliceSpent`] once it has run for `slice`.
    pub fn sliced(self, slice: Duration) -> Self {
        Self { slice: Some(slice), ..self }
    }

    /// For a short piece of work that could not be begun again.
    pub fn unsliced(self) -> Self {
        Self { slice: None, ..self }
    }

    /// Ends the call with [`Cause::Cancelled`] once `flag` is set.
    pub fn cancelled_by(self, flag: Arc<AtomicBool>) -> Self {
        Self { cancelled: Some(flag), ..self }
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Becomes `next`, for a search that has had `earlier` of its time in earlier calls.
    pub fn continue_as(&mut self, next: Self, earlier: Duration) {
        *self = Self { held: self.held, credit: 0, earlier, ..next };
    }

    /// Ends what follows early enough to leave `share` of the time for the answer.
    pub(crate) fn reserve(&mut self, share: f32) {
        self.reserved = share;
    }

    /// Counts work that is about to be done, and says whether a poll is due.
    #[inline]
    pub(crate) fn due(&mut self, units: usize) -> bool {
        self.credit -= units as isize;
        self.credit < 0
    }

    /// Counts work that is about to be done while `bytes` are in use.
    #[inline]
    pub fn spend(&mut self, units: usize, bytes: usize) -> Result<()> {
        if self.due(units) { self.poll(bytes) } else { Ok(()) }
    }

    #[cold]
    pub(crate) fn poll(&mut self, bytes: usize) -> Result<()> {
        let piece = std::mem::replace(&mut self.credit, POLL_INTERVAL).min(0).unsigned_abs();
        let elapsed = self.elapsed();
        let cause = if bytes.saturating_add(self.held) > self.limits.memory {
            Cause::MemoryBudget
        } else if (self.earlier + elapsed).as_secs_f32()
            >= self.limits.time.as_secs_f32() * (1.0 - self.reserved)
        {
            Cause::TimeBudget
        } else if self.slice.is_some_and(|slice| elapsed > slice || piece > LARGEST_PIECE_IN_SLICE) {
            Cause::SliceSpent
        } else if self.cancelled.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            Cause::Cancelled
        } else {
            self.give_way(elapsed);
            return Ok(());
        };
        Err(cause.into())
    }

    /// An idle BEAM scheduler yields its core some thirty times before it looks at its timers. Beside a thread
    /// that never yields back, each costs it a whole turn of the kernel's. A busy neighbour is offered less.
    fn give_way(&mut self, now: Duration) {
        if self.cancelled.is_some() && now >= self.gives_way_at {
            std::thread::yield_now();
            let back = self.elapsed();
            self.gives_way_at = back + (8 * (back - now)).clamp(TURN, 200 * TURN);
        }
    }

    /// Comes before work whose length is not known, which a slice must not begin.
    pub fn leave_slice(&self) -> Result<()> {
        if self.slice.is_some() { Err(Cause::SliceSpent.into()) } else { Ok(()) }
    }

    pub fn check_size(&self, bytes: usize) -> Result<()> {
        let limit = self.limits.input;
        if bytes > limit {
            return Err(Error::argument(format!("the input is too large: over {limit} bytes (input_limit)")));
        }
        Ok(())
    }

    /// Refuses input past the size limit, and counts the work of scanning it.
    pub fn admit(&mut self, bytes: usize) -> Result<()> {
        self.check_size(bytes)?;
        self.spend(bytes / 4, 0)
    }

    pub fn too_deep(&self) -> String {
        format!("the input is nested more than {} deep (depth_limit)", self.limits.depth)
    }
}

/// The memory that a vector holds, or is about to.
#[inline]
pub(crate) fn bytes_of<T>(items: &Vec<T>) -> usize {
    items.capacity() * size_of::<T>() + growth_of(items)
}

/// As `bytes_of`, for a vector whose spare room is mostly never touched.
#[inline]
pub(crate) fn bytes_in<T>(items: &Vec<T>) -> usize {
    size_of_val(&items[..]) + growth_of(items)
}

/// What a large vector will take if it may double before the next poll, which is too late to refuse it.
#[inline]
fn growth_of<T>(items: &Vec<T>) -> usize {
    const NEAR: usize = 8 * POLL_INTERVAL as usize;
    let is_doubling = items.len() > 16 * NEAR && (1..NEAR).contains(&(items.capacity() - items.len()));
    if is_doubling { items.capacity() * size_of::<T>() } else { 0 }
}

/// Frees something large on another thread, or here if no thread can be had.
pub fn discard(large: impl Send + 'static) {
    let _ = std::thread::Builder::new().spawn(move || drop(large));
}
