//! The slots that a change bears on, to be brought up to date in their order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::chains::{Key, News};
use super::keys::slot_of;

#[derive(Default)]
pub(super) struct Pending {
    keys: BinaryHeap<Reverse<Key>>,
    /// For each slot that is among them: whether it must run again, or only be timed again.
    must_run: Vec<Option<bool>>,
    /// How many must run again.
    pub(super) reruns: usize,
    /// The totals that have changed, each with the key after which it has.
    pub(super) totals: Vec<(usize, Key)>,
}

impl Pending {
    #[inline]
    pub(super) fn push(&mut self, key: Key, must_run: bool) {
        if self.must_run.len() <= slot_of(key) {
            self.must_run.resize(slot_of(key) + 1, None);
        }
        let known = &mut self.must_run[slot_of(key)];
        if known.is_none() {
            self.keys.push(Reverse(key));
        }
        self.reruns += usize::from(must_run && *known != Some(true));
        *known = Some(must_run || *known == Some(true));
    }

    #[inline]
    pub(super) fn hear(&mut self, chain: usize, key: Key, news: News) {
        match news {
            News::Total => self.totals.push((chain, key)),
            _ => self.push(key, news == News::Value),
        }
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<(Key, bool)> {
        let next =
            self.keys.pop().map(|Reverse(key)| (key, self.must_run[slot_of(key)].take() == Some(true)));
        next.inspect(|(_, must_run)| self.reruns -= usize::from(*must_run))
    }

    pub(super) fn clear(&mut self) {
        self.reruns = 0;
        self.keys.drain().for_each(|Reverse(key)| self.must_run[slot_of(key)] = None);
    }
}
