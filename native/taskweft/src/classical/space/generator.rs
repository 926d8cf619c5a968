//! Finds the operators that apply in a packed state, through a trie of the atoms that they need.

use std::cmp::Reverse;
use std::ops::Range;

use crate::classical::lists::Lists;
use crate::classical::task::{Task, bits, has, set};
use crate::error::Result;
use crate::limits::Meter;

pub(crate) struct Generator {
    /// The trie in depth-first order. It starts with the operators that need no atom.
    entries: Vec<Entry>,
    /// The atoms at its top, as a set, and the entry of each.
    tops: Vec<u64>,
    places: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Entry {
    /// An atom or, in a leaf, an operator.
    subject: u32,
    /// The place after all that is under it; 0 in a leaf.
    end: u32,
}

impl Generator {
    pub(super) fn new(task: &Task, meter: &Meter) -> Result<Self> {
        let operators = if task.is_exact { &task.operators[..] } else { &[] };
        let atoms = |operator: usize| {
            operators[operator]
                .needs
                .iter()
                .filter(|need| !need.is_negated())
                .filter_map(|need| need.as_atom())
        };
        let (mut uses, mut paths, mut path) =
            (vec![0_u32; 64 * task.bit_words], Lists::default(), Vec::new());
        (0..operators.len()).flat_map(atoms).for_each(|atom| uses[atom as usize] += 1);
        for operator in 0..operators.len() {
            meter.spend(64)?;
            path.clear();
            path.extend(atoms(operator));
            path.sort_unstable_by_key(|atom| (Reverse(uses[*atom as usize]), *atom));
            paths.push(&path);
        }
        let mut order = Vec::from_iter(0..operators.len() as u32);
        order.sort_by_key(|operator| paths.of(*operator));
        let (mut entries, mut open) = (Vec::<Entry>::new(), Vec::<usize>::new());
        for operator in order.into_iter().map(Some).chain([None]) {
            meter.spend(8)?;
            let path = operator.map_or(&[][..], |operator| paths.of(operator));
            let shared =
                open.iter().zip(path).take_while(|(at, atom)| entries[**at].subject == **atom).count();
            let end = entries.len() as u32;
            open.drain(shared..).for_each(|at| entries[at].end = end);
            open.extend(entries.len()..entries.len() + path.len() - shared);
            entries.extend(
                path[shared..].iter().copied().chain(operator).map(|subject| Entry { subject, end: 0 }),
            );
        }
        let (mut tops, mut places, mut at) = (vec![0; task.bit_words], uses, 0);
        while let Some(&Entry { subject, end }) = entries.get(at) {
            if end > 0 {
                set(&mut tops, subject);
                places[subject as usize] = at as u32;
            }
            at = (at + 1).max(end as usize);
        }
        Ok(Self { entries, tops, places })
    }

    /// In the order of the operators.
    pub(crate) fn applicable(&self, task: &Task, state: &[u64], operators: &mut Vec<u32>) {
        let mut work = self.tops.len();
        operators.clear();
        let free = 0..self.entries.iter().take_while(|entry| entry.end == 0).count();
        let tops = bits(self.tops.iter().zip(state).map(|(tops, word)| tops & word));
        let branches = tops
            .map(|atom| self.places[atom as usize] as usize)
            .map(|at| at + 1..self.entries[at].end as usize);
        for Range { start: mut at, end: last } in branches.chain([free]) {
            while at < last {
                let Entry { subject, end } = self.entries[at];
                operators.extend((end == 0 && task.can_apply(subject, state)).then_some(subject));
                (at, work) = (if end == 0 || has(state, subject) { at + 1 } else { end as usize }, work + 1);
            }
        }
        operators.sort_unstable();
        task.logic.work.update(|so_far| so_far + work / 3 + 2 * operators.len());
    }
}
