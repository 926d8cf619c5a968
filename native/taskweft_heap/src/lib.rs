//! Counts the bytes that each thread has allocated and not freed.
//!
//! A call runs on one thread at a time, so the change in that count is the memory that the call holds.
//! No data structure has to report its own size, and none can be left out.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

use mimalloc::MiMalloc;

thread_local! {
    // With a constant start and no destructor, using this never allocates.
    static IN_USE: Cell<isize> = const { Cell::new(0) };
}

/// Only the difference between two readings on one thread has a meaning.
#[inline]
pub fn in_use() -> isize {
    IN_USE.get()
}

/// Counts memory that this thread takes from another allocator, such as the VM's.
#[inline]
pub fn count(bytes: isize) {
    IN_USE.with(|in_use| in_use.set(in_use.get().wrapping_add(bytes)));
}

/// The C library's allocator gives its pages back after each mid-sized call, which doubles that call's time.
struct Counted(MiMalloc);

#[global_allocator]
static ALLOCATOR: Counted = Counted(MiMalloc);

// SAFETY: each method hands its arguments unchanged to mimalloc, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for Counted {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller keeps the contract of `alloc`.
        unsafe { self.0.alloc(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller keeps the contract of `dealloc`.
        unsafe { self.0.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: the caller keeps the contract of `realloc`.
        unsafe { self.0.realloc(block, layout, size) }
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    #[test]
    fn follows_a_vector_as_it_is_made_grown_and_freed() {
        let before = super::in_use();
        let mut bytes = black_box(vec![0u8; 1000]);
        assert_eq!(super::in_use() - before, 1000);
        bytes.reserve_exact(4000);
        assert_eq!(super::in_use() - before, 5000);
        drop(black_box(bytes));
        assert_eq!(super::in_use(), before);
    }
}
