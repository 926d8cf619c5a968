//! A writable view of a shared array, which copies the array only once that costs less than not to.

use hashbrown::HashMap;

#[derive(Clone)]
pub(super) struct Overlay<T> {
    /// Empty, or the whole array.
    pub(super) dense: Vec<T>,
    sparse: HashMap<u32, T>,
}

impl<T> Default for Overlay<T> {
    fn default() -> Self {
        Self { dense: Vec::new(), sparse: HashMap::new() }
    }
}

impl<T: Copy> Overlay<T> {
    /// Items that nobody has written are `blank`.
    #[inline(always)]
    pub(super) fn get(&self, base: &Self, index: u32, blank: T) -> T {
        match self.dense.get(index as usize) {
            Some(item) => *item,
            None if self.sparse.is_empty() => *base.dense.get(index as usize).unwrap_or(&blank),
            None => self.get_sparse(base, index, blank),
        }
    }

    #[inline(never)]
    fn get_sparse(&self, base: &Self, index: u32, blank: T) -> T {
        *self.sparse.get(&index).or(base.dense.get(index as usize)).unwrap_or(&blank)
    }

    #[inline(always)]
    pub(super) fn set(&mut self, base: &Self, index: u32, item: T, blank: T) {
        match self.dense.get_mut(index as usize) {
            Some(slot) => *slot = item,
            None => self.extend(base, index, item, blank),
        }
    }

    pub(super) fn copy(&mut self, base: &Self, blank: T) {
        if self.dense.is_empty() {
            self.dense.reserve(base.dense.len() + 16);
            self.dense.extend_from_slice(&base.dense);
            for (index, item) in std::mem::take(&mut self.sparse) {
                self.set(base, index, item, blank);
            }
        }
    }

    #[inline(never)]
    fn extend(&mut self, base: &Self, index: u32, item: T, blank: T) {
        const CHEAP_TO_COPY: usize = 256;
        if self.dense.is_empty() {
            if base.dense.len() > CHEAP_TO_COPY + 32 * self.sparse.len() {
                self.sparse.insert(index, item);
                return;
            }
            self.copy(base, blank);
        }
        if self.dense.len() <= index as usize {
            self.dense.resize(index as usize + 1, blank);
        }
        self.dense[index as usize] = item;
    }
}
