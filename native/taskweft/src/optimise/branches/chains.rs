//! For each cell and each resource, the runs that use it, in their order on the state.
//!
//! So a run finds what it will read and whom it waits for, and a change finds the runs that it bears on.

use hashbrown::HashMap;

use crate::optimise::probe::Shared;
use crate::state::Value;

/// A run's place in the order. Its lowest bits are the number of its slot.
pub(super) type Key = u64;

/// No run waits for more of the earlier users of a resource than this.
const FURTHEST_BACK: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Use {
    pub(super) key: Key,
    pub(super) end: i64,
    /// What the cell holds afterwards, what a total gains, or the amount of the resource.
    pub(super) value: Value,
}

pub(super) struct Chain {
    pub(super) shared: Shared,
    /// What the cell holds at first, or the capacity of the resource.
    pub(super) initial: Value,
    /// The uses by past steps.
    past: Vec<Use>,
    pub(super) writers: Vec<Use>,
    readers: Vec<Use>,
    pub(super) total: Option<Total>,
    /// Rises with every change.
    pub(super) version: u64,
    /// The one lane with which it has been seen, if there is only one.
    pub(super) lane: Option<Option<usize>>,
}

/// For a cell that is a total: how much all runs add or take, and what checks have been seen to let pass and to refuse.
#[derive(Clone, Copy)]
pub(super) struct Total {
    pub(super) sum: f64,
    pub(super) passes: f64,
    pub(super) fails: f64,
}

/// What a change means to a later run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum News {
    Time,
    Value,
    /// That can only make one of its checks fail.
    Total,
}

fn add(a: Value, b: Value, sign: i64) -> Value {
    match (a.int(), b.int()) {
        (Some(a), Some(b)) => a.wrapping_add(b.wrapping_mul(sign)).into(),
        _ => Value::from(a.number().unwrap_or(0.0) + sign as f64 * b.number().unwrap_or(0.0)).simplified(),
    }
}

pub(super) fn magnitude(value: Value) -> f64 {
    value.number().map_or(0.0, f64::abs)
}

fn place(uses: &[Use], key: Key) -> usize {
    uses.partition_point(|other| other.key < key)
}

impl Chain {
    pub(super) fn new(shared: Shared, initial: Value, past: impl Iterator<Item = (i64, i64)>) -> Self {
        let past = past.map(|(end, amount)| Use { key: 0, end, value: amount.into() }).collect();
        Self {
            shared,
            initial,
            past,
            writers: Vec::new(),
            readers: Vec::new(),
            total: None,
            version: 0,
            lane: None,
        }
    }

    #[inline]
    pub(super) fn value_at(&self, key: Key) -> Value {
        let earlier = &self.writers[..place(&self.writers, key)];
        match self.total {
            Some(_) => earlier.iter().fold(self.initial, |sum, writer| add(sum, writer.value, 1)),
            None => earlier.last().map_or(self.initial, |writer| writer.value),
        }
    }

    /// What to keep of a run that has found `before` in the cell, and left `after`.
    #[inline]
    pub(super) fn to_keep(&self, before: impl FnOnce() -> Value, after: Value) -> Value {
        if self.total.is_some() { add(after, before(), -1) } else { after }
    }

    /// The runs after `key`.
    pub(super) fn users_after(&self, key: Key) -> impl Iterator<Item = Key> {
        [&self.writers, &self.readers]
            .into_iter()
            .flat_map(move |uses| &uses[place(uses, key + 1)..])
            .map(|later| later.key)
    }

    /// When a run at `key` may begin to read it, to write it, or to take `amount` of it.
    #[inline]
    pub(super) fn free_at(&self, key: Key, writes: bool, amount: Value) -> i64 {
        let earlier = &self.writers[..place(&self.writers, key)];
        let last = earlier.last().or(self.past.last());
        match (self.shared, earlier.last()) {
            (Shared::Resource(_), Some(last)) if last.value == self.initial => last.end,
            (Shared::Resource(_), _) => self.has_room_at(earlier, amount),
            _ if !writes || self.readers.is_empty() => last.map_or(0, |last| last.end),
            _ => {
                let readers = &self.readers
                    [place(&self.readers, last.map_or(0, |last| last.key))..place(&self.readers, key)];
                readers.iter().chain(last).map(|other| other.end).max().unwrap_or(0)
            }
        }
    }

    fn has_room_at(&self, earlier: &[Use], amount: Value) -> i64 {
        let users = earlier.iter().rev().take(FURTHEST_BACK).chain(&self.past);
        let mut users: smallvec::SmallVec<_, FURTHEST_BACK> =
            users.map(|user| (-user.end, user.value.bits as i64)).collect();
        users.sort_unstable();
        let mut spare = self.initial.bits as i64 - amount.bits as i64;
        let blocking = users.into_iter().find(|(_, taken)| {
            spare -= taken;
            spare < 0
        });
        blocking.map_or(0, |(end, _)| -end)
    }

    /// Calls `stir` with each run that a change at `key` bears on.
    #[inline]
    fn followers(&self, key: Key, writes: bool, mut stir: impl FnMut(Key)) {
        let later = &self.writers[place(&self.writers, key + 1)..];
        for writer in later.iter().take(FURTHEST_BACK) {
            stir(writer.key);
            if matches!(self.shared, Shared::Cell(_)) || writer.value == self.initial {
                break;
            }
        }
        let (until, readers) =
            (later.first().map_or(Key::MAX, |next| next.key), &self.readers[place(&self.readers, key + 1)..]);
        readers.iter().take_while(|reader| writes && reader.key < until).for_each(|reader| stir(reader.key));
    }

    #[inline]
    fn replace(&mut self, key: Key, writes: bool, new: Option<Use>) -> Option<Use> {
        let uses = if writes { &mut self.writers } else { &mut self.readers };
        let at = place(uses, key);
        let old = uses.get(at).copied().filter(|old| old.key == key);
        match (old, new) {
            (Some(_), Some(new)) => uses[at] = new,
            (Some(_), None) => _ = uses.remove(at),
            (None, new) => new.into_iter().for_each(|new| uses.insert(at, new)),
        }
        self.version += 1;
        if let Some(total) = self.total.as_mut().filter(|_| writes) {
            total.sum +=
                new.map_or(0.0, |new| magnitude(new.value)) - old.map_or(0.0, |old| magnitude(old.value));
        }
        old
    }
}

#[derive(Default)]
pub(super) struct Chains {
    pub(super) all: Vec<Chain>,
    pub(super) has_totals: bool,
    numbers: HashMap<Shared, usize>,
    journal: Vec<(usize, Key, bool, Option<Use>)>,
}

impl Chains {
    #[inline]
    pub(super) fn number(&mut self, shared: Shared, make: impl FnOnce() -> Chain) -> usize {
        *self.numbers.entry(shared).or_insert_with(|| {
            let chain = make();
            self.has_totals |= chain.total.is_some();
            self.all.push(chain);
            self.all.len() - 1
        })
    }

    /// Adds, changes or removes a use. `stir` hears of each run that this bears on, or of a total that has changed after this run.
    #[inline]
    pub(super) fn set(
        &mut self,
        number: usize,
        key: Key,
        writes: bool,
        new: Option<Use>,
        mut stir: impl FnMut(Key, News),
    ) {
        let chain = &mut self.all[number];
        let old = chain.replace(key, writes, new);
        if old != new {
            self.journal.push((number, key, writes, old));
            let value = |own: Option<Use>| {
                own.map(|own| own.value).or_else(|| chain.total.is_none().then(|| chain.value_at(key)))
            };
            let has_changed = writes && matches!(chain.shared, Shared::Cell(_)) && value(old) != value(new);
            let news = if has_changed && chain.total.is_none() { News::Value } else { News::Time };
            chain.followers(key, writes, |follower| stir(follower, news));
            if has_changed && chain.total.is_some() {
                stir(key, News::Total);
            }
        }
    }

    pub(super) fn mark(&self) -> usize {
        self.journal.len()
    }

    pub(super) fn undo(&mut self, mark: usize) {
        for (number, key, writes, old) in self.journal.drain(mark..).rev() {
            self.all[number].replace(key, writes, old);
        }
    }

    pub(super) fn commit(&mut self) {
        self.journal.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::Symbol;

    #[test]
    fn a_run_waits_until_enough_of_the_earlier_users_have_ended() {
        let (mut chains, crew) = (Chains::default(), Shared::Resource(Symbol(1)));
        let number = chains.number(crew, || Chain::new(crew, 3.into(), [(2, 1)].into_iter()));
        for (key, end) in [(10, 9), (20, 5)] {
            chains.set(number, key, true, Some(Use { key, end, value: 1.into() }), |_, _| {});
        }
        let free_at = |chains: &Chains| {
            [1, 2, 3].map(|amount: i64| chains.all[number].free_at(30, true, amount.into()))
        };
        assert_eq!(free_at(&chains), [2, 5, 9]);
        chains.undo(1);
        assert_eq!(free_at(&chains), [0, 2, 9]);
    }
}
