//! 128-bit hashes that stand for states and task lists, keyed at random in each process.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::LazyLock;

use super::{Symbol, Value};

static KEYS: LazyLock<[[u64; 2]; 2]> = LazyLock::new(|| {
    let random = RandomState::new();
    std::array::from_fn(|lane| std::array::from_fn(|index| random.hash_one((lane, index)) | 1))
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fingerprint([u64; 2]);

impl Fingerprint {
    pub(crate) const EMPTY: Self = Self([0; 2]);

    #[inline(always)]
    fn round(self, a: u64, b: u64) -> Self {
        let keys = &*KEYS;
        Self([0, 1].map(|lane| fold(self.0[lane] ^ a ^ keys[lane][0], b ^ keys[lane][1])))
    }

    /// Two rounds, because one leaves the members of a set linear enough to cancel.
    #[inline(always)]
    pub(crate) fn with(self, a: u64, b: u64) -> Self {
        self.round(a, b).round(0, 1)
    }

    #[inline(always)]
    pub(crate) fn with_values(self, values: &[Value]) -> Self {
        values.iter().fold(self, |fingerprint, value| fingerprint.round(value.kind as u64, value.bits))
    }

    /// Stands for three symbols with no chance of a clash, at the cost of one multiplication.
    #[inline(always)]
    pub(crate) fn of_symbols(a: Symbol, b: Symbol, c: Symbol) -> Self {
        let pair = u64::from(a.0) << 32 | u64::from(b.0);
        Self([fold(pair ^ KEYS[0][0], KEYS[0][1]) ^ u64::from(c.0), pair])
    }

    #[inline(always)]
    pub(crate) fn join(self, other: Self) -> Self {
        self.round(other.0[0], other.0[1])
    }

    /// Adds a member to a set, or takes it out.
    #[inline(always)]
    pub(crate) fn toggle(&mut self, member: Self) {
        *self = Self([self.0[0] ^ member.0[0], self.0[1] ^ member.0[1]]);
    }
}

impl Hash for Fingerprint {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0[0]);
    }
}

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    (product >> 64) as u64 ^ product as u64
}

/// A map that spreads over many tables once it is large, so that no single growth outlasts a deadline.
#[derive(Clone)]
pub(crate) struct FingerprintMap<V> {
    first: Table<V>,
    shards: Vec<Table<V>>,
}

type Table<V> = hashbrown::HashTable<(Fingerprint, V)>;

impl<V> Default for FingerprintMap<V> {
    fn default() -> Self {
        Self { first: Table::new(), shards: Vec::new() }
    }
}

impl<V: Copy> FingerprintMap<V> {
    const SHARDS: usize = 64;
    const SPREAD_AT: usize = 100_000;

    #[inline(always)]
    pub(crate) fn get(&self, key: Fingerprint) -> Option<V> {
        let table = self.shards.get(key.0[1] as usize % Self::SHARDS).unwrap_or(&self.first);
        table.find(key.0[0], |entry| entry.0 == key).map(|entry| entry.1)
    }

    /// Gives the value that the key had.
    #[inline(always)]
    pub(crate) fn insert(&mut self, key: Fingerprint, value: V) -> Option<V> {
        if self.first.len() == self.first.capacity() && self.shards.is_empty() {
            self.grow();
        }
        let table = self.shards.get_mut(key.0[1] as usize % Self::SHARDS).unwrap_or(&mut self.first);
        match table.entry(key.0[0], |entry| entry.0 == key, |entry| entry.0.0[0]) {
            hashbrown::hash_table::Entry::Occupied(entry) => {
                Some(std::mem::replace(&mut entry.into_mut().1, value))
            }
            hashbrown::hash_table::Entry::Vacant(entry) => {
                entry.insert((key, value));
                None
            }
        }
    }

    #[cold]
    fn grow(&mut self) {
        if self.first.len() < Self::SPREAD_AT {
            return self.first.reserve((3 * self.first.len()).max(24), |entry| entry.0.0[0]);
        }
        self.shards = vec![Table::new(); Self::SHARDS];
        for (key, value) in std::mem::take(&mut self.first) {
            self.insert(key, value);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.first.clear();
        self.shards.clear();
    }
}
