//! Keeps what was compiled from texts that keep coming back. Answers are never kept.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use quick_cache::Weighter;

use crate::diagnostics::Source;
use crate::error::Result;
use crate::limits::Meter;

/// What a cache can hold.
pub(super) trait Compiled {
    fn is_from(&self, sources: &[Source]) -> bool;
    fn bytes(&self) -> usize;
}

/// The hash of the texts, and the limit on nesting under which they were read.
type Key = (u64, usize);

#[derive(Clone)]
struct ByBytes;

impl<T: Compiled> Weighter<Key, Arc<T>> for ByBytes {
    fn weight(&self, _: &Key, compiled: &Arc<T>) -> u64 {
        compiled.bytes() as u64
    }
}

pub(super) struct Cache<T> {
    kept: quick_cache::sync::Cache<Key, Arc<T>, ByBytes>,
    /// Most texts come once, and keeping those would only cost time. One is kept when it is seen again.
    seen: [AtomicU64; 256],
    /// The key of the last text of each length that was found. Comparing with that one is faster than hashing.
    latest: [AtomicU64; 64],
    hasher: foldhash::fast::RandomState,
}

const CAPACITY: u64 = 32 << 20;
const LARGEST_TEXT: usize = 1 << 20;

impl<T: Compiled> Cache<T> {
    pub(super) fn new() -> Self {
        // Few expected items mean few shards, and so room for a large one in each.
        let kept = quick_cache::sync::Cache::with_weighter(64, CAPACITY, ByBytes);
        Self {
            kept,
            seen: [const { AtomicU64::new(0) }; 256],
            latest: [const { AtomicU64::new(0) }; 64],
            hasher: Default::default(),
        }
    }

    pub(super) fn get(
        &self,
        sources: &[Source],
        meter: &Meter,
        compile: impl FnOnce(Meter) -> Result<T>,
    ) -> Result<Arc<T>> {
        let bytes: usize = sources.iter().map(|source| source.bytes.len()).sum();
        meter.check_size(bytes)?;
        if bytes > LARGEST_TEXT {
            return compile(meter.clone()).map(Arc::new);
        }
        meter.spend(bytes / 64)?;
        let depth = meter.limits().depth;
        let latest = &self.latest[bytes % self.latest.len()];
        let find = |key: u64| self.kept.get(&(key, depth)).filter(|kept| kept.is_from(sources));
        if let Some(kept) = find(latest.load(Relaxed)) {
            return Ok(kept);
        }
        let key = sources.iter().fold(0, |key: u64, source| self.hasher.hash_one((key, source.bytes)));
        if let Some(kept) = find(key) {
            latest.store(key, Relaxed);
            return Ok(kept);
        }
        let compiled = Arc::new(compile(meter.clone())?);
        if self.seen[key as usize % self.seen.len()].swap(key, Relaxed) == key {
            self.kept.insert((key, depth), compiled.clone());
        }
        Ok(compiled)
    }
}
