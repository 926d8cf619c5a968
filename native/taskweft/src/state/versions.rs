//! Long lists that differ in one item, kept as Baker's persistent arrays so that such a change takes constant time.
//!
//! One version of a list holds the items. Each other version is an edit away from a neighbour that is nearer to that
//! one. To work with a version, the items are first brought to it.

use std::sync::OnceLock;

use super::Value;

/// Sets the item at an index, which may be the one after the last. With no item, it removes the last.
#[derive(Clone, Copy)]
pub(super) struct Edit(pub(super) usize, pub(super) Option<Value>);

impl Edit {
    /// Gives the edit that undoes it.
    pub(super) fn apply(self, items: &mut Vec<Value>) -> Self {
        let Self(at, item) = self;
        let old = items.get(at).copied();
        match (item, items.get_mut(at)) {
            (Some(item), Some(slot)) => *slot = item,
            (Some(item), None) => items.push(item),
            (None, _) => items.truncate(at),
        }
        Self(at, old)
    }
}

#[derive(Clone, Default)]
struct Version {
    /// The neighbour, and the edit that makes this version from it.
    source: Option<(u32, Edit)>,
    /// Where there is a source, a copy that is made if the version is read without being brought forward.
    items: OnceLock<Vec<Value>>,
}

#[derive(Clone, Default)]
pub(super) struct Versions(Vec<Version>);

impl Versions {
    pub(super) fn add(&mut self, items: Vec<Value>) -> u32 {
        self.0.push(Version { source: None, items: items.into() });
        self.0.len() as u32 - 1
    }

    /// The versions from this one to the nearest that has items, which is left out.
    fn way_from(&self, version: u32) -> Vec<(u32, Edit)> {
        let source = |version: u32| {
            let version = &self.0[version as usize];
            version.source.filter(|_| version.items.get().is_none())
        };
        std::iter::successors(source(version), |(next, _)| source(*next)).collect()
    }

    #[inline(never)]
    pub(super) fn items(&self, version: u32) -> &[Value] {
        let own = &self.0[version as usize].items;
        own.get().unwrap_or_else(|| {
            let way = self.way_from(version);
            let mut items = way.last().map_or(Vec::new(), |(last, _)| self.items(*last).to_vec());
            way.iter().rev().for_each(|(_, edit)| _ = edit.apply(&mut items));
            own.get_or_init(|| items)
        })
    }

    /// Brings the items to a version, and says how many edits that took.
    pub(super) fn bring_forward(&mut self, version: u32) -> usize {
        let way = self.way_from(version);
        for (at, (source, edit)) in way.iter().enumerate().rev() {
            self.hand_over(*source, *edit, at.checked_sub(1).map_or(version, |nearer| way[nearer].0));
        }
        way.len()
    }

    /// Moves the items from a version that has them to the one that an edit makes of it.
    pub(super) fn hand_over(&mut self, from: u32, edit: Edit, to: u32) {
        let mut items = self.0[from as usize].items.take().unwrap_or_default();
        self.0[from as usize].source = Some((to, edit.apply(&mut items)));
        self.0[to as usize] = Version { source: None, items: items.into() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_keeps_its_items_wherever_they_are_brought() {
        let (mut versions, list) = (Versions::default(), |items: &[i64]| {
            Vec::from_iter(items.iter().map(|item| Value::from(*item)))
        });
        let [first, longer, changed, other] =
            [&[1][..], &[], &[], &[]].map(|items| versions.add(list(items)));
        versions.hand_over(first, Edit(1, Some(2.into())), longer);
        versions.hand_over(longer, Edit(0, Some(3.into())), changed);
        assert_eq!(versions.bring_forward(first), 2);
        versions.hand_over(first, Edit(0, Some(4.into())), other);
        let all = [changed, longer, first, other].map(|version| versions.items(version).to_vec());
        assert_eq!(all, [list(&[3, 2]), list(&[1, 2]), list(&[1]), list(&[4])]);
    }
}
