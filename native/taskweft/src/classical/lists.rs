//! Keeps many short lists of numbers in two arrays (compressed sparse rows).

use crate::error::Result;
use crate::limits::Meter;

pub(super) struct Lists {
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Default for Lists {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }
}

impl Lists {
    pub(super) fn push(&mut self, list: &[u32]) {
        self.items.extend(list);
        self.starts.push(self.items.len() as u32);
    }

    #[inline]
    pub(super) fn of(&self, index: u32) -> &[u32] {
        &self.items[self.starts[index as usize] as usize..self.starts[index as usize + 1] as usize]
    }

    /// The number of items in all lists.
    pub(super) fn size(&self) -> usize {
        self.items.len()
    }

    /// For each of `count` items, the lists that hold it.
    pub(super) fn inverse(&self, count: usize, meter: &Meter) -> Result<Self> {
        meter.afford(16 * (count + self.items.len()))?;
        let (mut starts, mut items) = (vec![0; count + 1], vec![0; self.items.len()]);
        self.items.iter().for_each(|item| starts[*item as usize] += 1);
        (1..=count).for_each(|item| starts[item] += starts[item - 1]);
        for list in (0..self.starts.len() as u32 - 1).rev() {
            for item in self.of(list) {
                starts[*item as usize] -= 1;
                items[starts[*item as usize] as usize] = list;
            }
        }
        Ok(Self { starts, items })
    }
}
