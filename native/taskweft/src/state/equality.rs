//! Equality as documents mean it: numbers by value, and objects in any order of keys.

use super::{Fingerprint, Kind, State, Value, View};
use crate::error::Result;

impl State<'_> {
    #[inline(always)]
    pub(crate) fn equal(&mut self, a: Value, b: Value) -> Result<bool> {
        if a.is_identified() && b.is_identified() { Ok(a == b) } else { self.equal_by_content(a, b) }
    }

    #[inline(never)]
    fn equal_by_content(&mut self, a: Value, b: Value) -> Result<bool> {
        match (a.kind, b.kind) {
            (Kind::Float, _) | (_, Kind::Float) => Ok(a.order(b).is_some_and(|order| order.is_eq())),
            (Kind::List, Kind::List) | (Kind::Object, Kind::Object) => self.equal_compounds(a, b),
            _ => Ok(a == b),
        }
    }

    fn equal_compounds(&mut self, a: Value, b: Value) -> Result<bool> {
        if self.items(a).len() != self.items(b).len() {
            return Ok(false);
        }
        self.spend(2 * self.items(a).len())?;
        let sorted = |value: Value| {
            let mut items = smallvec::SmallVec::<Value, 4>::from(self.items(value));
            if value.kind == Kind::Object {
                items.as_chunks_mut::<2>().0.sort_unstable_by_key(|[key, _]| (key.kind as u64, key.bits));
            }
            items
        };
        let (a, b) = (sorted(a), sorted(b));
        self.all_equal(&a, &b)
    }

    pub(crate) fn all_equal(&mut self, a: &[Value], b: &[Value]) -> Result<bool> {
        for (a, b) in a.iter().zip(b) {
            if !self.equal(*a, *b)? {
                return Ok(false);
            }
        }
        Ok(a.len() == b.len())
    }
}

impl State<'_> {
    /// A fingerprint that is the same for equal values: `1` and `1.0`, or objects with their keys in any order.
    pub(crate) fn fingerprint_by_value(&self, values: &[Value]) -> Fingerprint {
        values.iter().fold(Fingerprint::EMPTY.with(0, values.len() as u64), |fingerprint, value| {
            match self.view(*value) {
                View::List(items) => fingerprint.join(self.fingerprint_by_value(items)),
                View::Object(items) => {
                    let mut entries = Fingerprint::EMPTY;
                    items
                        .chunks(2)
                        .for_each(|entry| entries.toggle(self.fingerprint_by_value(entry).with(0, 0)));
                    fingerprint.join(entries)
                }
                View::Float(float) if float.is_nan() => fingerprint.with(u64::MAX, 0),
                _ => fingerprint.with_values(&[value.simplified()]),
            }
        })
    }
}
