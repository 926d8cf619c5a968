//! What one call may spend, and the meter that holds it to that.
//!
//! Work is charged in units. Every few thousand units the meter *polls*: it reads the clock and the allocator's
//! count. So memory needs no bookkeeping, and a loop is within every limit as long as it calls `spend`.
//! Code that cannot fail, such as interning a string, calls `charge`, and the next `spend` settles the debt.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::diagnostics::{Diagnostic, Finding};
use crate::error::{Cause, Error, Result, Suspension};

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
const BYTES_PER_UNIT: usize = 16;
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
    credit: Cell<isize>,
    /// The units of work before the last poll, and how many there may be.
    settled: Cell<u64>,
    most_work: u64,
    reserved: f32,
    gives_way_at: Cell<Duration>,
    /// The allocator's count at which the call holds nothing.
    heap_base: isize,
    /// The bytes that the call held when it last polled or paused.
    held: Cell<usize>,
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
            credit: Cell::new(POLL_INTERVAL),
            settled: Cell::new(0),
            most_work: u64::MAX,
            reserved: 0.0,
            gives_way_at: Cell::new(TURN),
            heap_base: taskweft_heap::in_use(),
            held: Cell::new(0),
        }
    }

    /// Ends the call with [`Suspension::SliceSpent`] once it has run for `slice`.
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

    /// The time that the same search has had in all its calls.
    pub(crate) fn spent(&self) -> Duration {
        self.earlier + self.elapsed()
    }

    /// The time before the limit, less what is reserved for the answer.
    pub(crate) fn time_left(&self) -> f32 {
        self.limits.time.as_secs_f32() * (1.0 - self.reserved) - self.spent().as_secs_f32()
    }

    /// Notes what the call holds, before it leaves this thread.
    pub fn pause(&self) {
        self.held.set(self.in_use());
    }

    /// Becomes `next`, for a search that has had `earlier` of its time in earlier calls.
    pub fn continue_as(&mut self, next: Self, earlier: Duration) {
        let heap_base = next.heap_base.wrapping_sub_unsigned(self.held.get());
        *self = Self { heap_base, held: self.held.clone(), credit: Cell::new(0), earlier, ..next };
    }

    /// The bytes that the call holds now.
    pub(crate) fn in_use(&self) -> usize {
        taskweft_heap::in_use().wrapping_sub(self.heap_base).max(0) as usize
    }

    /// Whether the call held so much, at its last poll or pause, that freeing it takes a while.
    pub(crate) fn holds_much(&self) -> bool {
        self.held.get() > 16 << 20
    }

    /// Counts memory from nothing again, so that a search which has used it all can still give its answer.
    pub(crate) fn forgive_memory(&mut self) {
        self.heap_base = taskweft_heap::in_use();
    }

    /// Leaves some time, however much has passed, so that a search which has a plan can still give it.
    pub(crate) fn forgive_time(&mut self) {
        let grace = (self.limits.time / 2).max(Duration::from_millis(100));
        self.limits.time = self.limits.time.max(self.spent().saturating_add(grace));
    }

    /// Ends what follows early enough to leave `share` of the time for the answer.
    pub(crate) fn reserve(&mut self, share: f32) {
        self.reserved = share;
    }

    pub(crate) fn reserve_at_least(&mut self, share: f32) {
        self.reserved = self.reserved.max(share);
    }

    pub(crate) fn reserved(&self) -> f32 {
        self.reserved
    }

    /// The units of work so far. Only the difference between two readings has a meaning.
    pub(crate) fn work(&self) -> u64 {
        self.settled.get().wrapping_add_signed(POLL_INTERVAL.saturating_sub(self.credit.get()) as i64)
    }

    /// Ends what follows with [`Suspension::StepsSpent`] after about so many more units of work.
    pub(crate) fn allow(&mut self, units: u64) {
        self.most_work = self.work().saturating_add(units);
    }

    /// Counts work, and says whether a poll is due.
    #[inline]
    pub(crate) fn charge(&self, units: usize) -> bool {
        self.credit.set(self.credit.get().saturating_sub_unsigned(units));
        self.credit.get() < 0
    }

    /// Counts work that is about to be done.
    #[inline]
    pub fn spend(&self, units: usize) -> Result<()> {
        if self.charge(units) { self.poll(0) } else { Ok(()) }
    }

    /// Comes before work that fills `bytes` in one piece.
    #[inline]
    pub fn afford(&self, bytes: usize) -> Result<()> {
        if self.charge(bytes / BYTES_PER_UNIT) { self.poll(bytes) } else { Ok(()) }
    }

    /// Comes before making `bytes` of terms for the caller. They count twice, since the VM will copy them.
    #[inline]
    pub fn export(&self, bytes: usize) -> Result<()> {
        let bytes = bytes.saturating_mul(2);
        self.afford(bytes).map(|()| taskweft_heap::count(bytes as isize))
    }

    #[cold]
    pub(crate) fn poll(&self, bytes: usize) -> Result<()> {
        self.settled.set(self.work());
        let piece = self.credit.replace(POLL_INTERVAL).min(0).unsigned_abs();
        let elapsed = self.elapsed();
        self.pause();
        let cause = if bytes.saturating_add(self.held.get()) > self.limits.memory {
            Cause::MemoryBudget
        } else if (self.earlier + elapsed).as_secs_f32()
            >= self.limits.time.as_secs_f32() * (1.0 - self.reserved)
        {
            Cause::TimeBudget
        } else if self.slice.is_some_and(|slice| elapsed > slice || piece > LARGEST_PIECE_IN_SLICE) {
            Cause::Suspended(Suspension::SliceSpent)
        } else if self.settled.get() > self.most_work {
            Cause::Suspended(Suspension::StepsSpent)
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
    fn give_way(&self, now: Duration) {
        if self.cancelled.is_some() && now >= self.gives_way_at.get() {
            std::thread::yield_now();
            let back = self.elapsed();
            self.gives_way_at.set(back + (8 * (back - now)).clamp(TURN, 200 * TURN));
        }
    }

    /// Comes before work whose length is not known, which a slice must not begin.
    pub fn leave_slice(&self) -> Result<()> {
        if self.slice.is_some() { Err(Suspension::SliceSpent.into()) } else { Ok(()) }
    }

    pub fn check_size(&self, bytes: usize) -> Result<()> {
        let limit = self.limits.input;
        if bytes > limit {
            return Err(Error::argument(format!("the input is too large: over {limit} bytes (input_limit)")));
        }
        Ok(())
    }

    /// Refuses input past the size limit, and counts the work of scanning it.
    pub fn admit(&self, bytes: usize) -> Result<()> {
        self.check_size(bytes)?;
        self.spend(bytes / 4)
    }

    /// Finds the places of faults for as long as the budget lasts; the rest go without. The first is always
    /// placed, since that takes no longer than reading the text did.
    pub(crate) fn locate_all(
        &self,
        findings: Vec<Finding>,
        text_bytes: usize,
        locate: impl Fn(Finding) -> Diagnostic,
    ) -> Vec<Diagnostic> {
        let mut has_budget = true;
        let located = |finding| {
            let diagnostic = if has_budget { locate(finding) } else { Diagnostic::new(finding) };
            let pointer = diagnostic.pointer.as_ref().map_or(0, String::len);
            has_budget = has_budget && self.spend(text_bytes).and_then(|()| self.export(pointer)).is_ok();
            diagnostic
        };
        findings.into_iter().map(located).collect()
    }

    pub fn too_deep(&self) -> String {
        format!("the input is nested more than {} deep (depth_limit)", self.limits.depth)
    }
}

/// What `make` gives, and the bytes that it holds.
pub(crate) fn weighed<T>(make: impl FnOnce() -> Result<T>) -> Result<(T, usize)> {
    let before = taskweft_heap::in_use();
    make().map(|made| (made, taskweft_heap::in_use().wrapping_sub(before).max(0) as usize))
}

/// Frees something large on another thread, or here if no thread can be had.
pub fn discard(large: impl Send + 'static) {
    let _ = std::thread::Builder::new().spawn(move || drop(large));
}
