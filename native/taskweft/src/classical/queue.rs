//! A priority queue for keys of which there are few.

use std::collections::{BTreeMap, VecDeque};

pub(super) struct Queue<K, T>(BTreeMap<K, VecDeque<T>>);

impl<K, T> Default for Queue<K, T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord + Copy, T: Copy> Queue<K, T> {
    /// The items with a key, first first.
    #[inline]
    pub(super) fn at(&mut self, key: K) -> &mut VecDeque<T> {
        self.0.entry(key).or_default()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.values().all(VecDeque::is_empty)
    }

    pub(super) fn least(&self) -> Option<K> {
        self.0.iter().find(|(_, items)| !items.is_empty()).map(|(key, _)| *key)
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<(K, T)> {
        loop {
            let mut first = self.0.first_entry()?;
            match first.get_mut().pop_front() {
                Some(item) => return Some((*first.key(), item)),
                None => _ = first.remove(),
            }
        }
    }
}
