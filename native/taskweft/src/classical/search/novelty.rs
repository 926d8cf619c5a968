//! Lipovetzky and Geffner's novelty: whether a state is the first of its kind to have some atom, or some pair of atoms.

use hashbrown::HashMap;

use crate::classical::space::Model;
use crate::classical::task::bits;

/// Past this many words, it forgets all that it has seen.
const MOST_WORDS: usize = 12 << 20;

#[derive(Default)]
pub(super) struct Novelty {
    /// Where each row starts. A kind has one for its atoms, and one for what has been seen beside each atom.
    rows: HashMap<(u64, u32), usize>,
    words: Vec<u64>,
}

impl Novelty {
    /// Adds the state's atoms to a row, and says whether any is new there.
    #[inline]
    fn add(&mut self, row: (u64, u32), state: &[u64]) -> bool {
        let start = *self.rows.entry(row).or_insert(self.words.len());
        self.words.resize(self.words.len().max(start + state.len()), 0);
        let row = self.words[start..].iter_mut().zip(state);
        row.fold(0, |new, (seen, word)| new | (word & !std::mem::replace(seen, *seen | word))) != 0
    }

    /// 1 or 2 for the size of the smallest new set, and 3 if there is none. `parent` must be of the same kind.
    pub(super) fn measure(&mut self, kind: u64, state: &[u64], parent: Option<&[u64]>, model: &Model) -> u32 {
        if self.words.len() + 4 * self.rows.len() > MOST_WORDS {
            self.rows.clear();
            self.words.clear();
        }
        let (has_new_atom, mut has_new_pair) = (self.add((kind, u32::MAX), state), false);
        let old = parent.into_iter().flatten().copied().chain(std::iter::repeat(0));
        for atom in bits(state.iter().zip(old).map(|(word, old)| word & !old)) {
            model.charge(3 + state.len() / 8);
            has_new_pair |= self.add((kind, atom), state);
        }
        if has_new_atom { 1 } else { 3 - u32::from(has_new_pair) }
    }
}
