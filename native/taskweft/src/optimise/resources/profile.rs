//! How much of each resource is free over time.
//!
//! Resources share their steps in fours, so that one pass, and one vector instruction for each step, tests them all.

use smallvec::SmallVec;

const LANES: usize = 4;

type Amounts = [i32; LANES];

/// What an activity needs of each four resources.
#[derive(Clone, Default)]
pub(super) struct Needs(SmallVec<(usize, Amounts), 1>);

impl Needs {
    /// Amounts are in the units of [`Profile::new`].
    pub(super) fn new(demands: impl Iterator<Item = (usize, i32)>) -> Self {
        let mut needs = Self::default();
        for (resource, amount) in demands.filter(|demand| demand.1 > 0) {
            let at = needs.0.iter().position(|need| need.0 == resource / LANES).unwrap_or(needs.0.len());
            needs.0.extend((at == needs.0.len()).then_some((resource / LANES, [0; LANES])));
            needs.0[at].1[resource % LANES] = amount;
        }
        needs
    }

    /// What both need.
    pub(super) fn common(&self, other: &Self) -> Self {
        let shared = self.0.iter().filter_map(|(group, own)| {
            let theirs = other.0.iter().find(|need| need.0 == *group)?.1;
            Some((*group, std::array::from_fn(|lane| own[lane].min(theirs[lane]))))
                .filter(|need| need.1 != [0; LANES])
        });
        Self(shared.collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// It lasts until the next one starts. The last lasts for ever.
#[derive(Clone, Copy)]
struct Segment {
    start: i64,
    free: Amounts,
}

#[derive(Clone, Default)]
pub(super) struct Profile {
    groups: Vec<Vec<Segment>>,
    /// The segments that it has looked at.
    pub(super) work: u64,
}

impl Profile {
    pub(super) fn new(capacities: &[i32]) -> Self {
        let whole = |group: &[i32]| {
            vec![Segment {
                start: i64::MIN,
                free: std::array::from_fn(|lane| group.get(lane).copied().unwrap_or(0)),
            }]
        };
        Self { groups: capacities.chunks(LANES).map(whole).collect(), work: 0 }
    }

    pub(super) fn reset_to(&mut self, other: &Self) {
        self.groups.clone_from(&other.groups);
    }

    /// The earliest start from `start` on at which the needs fit for `duration`. They must fit the capacities.
    #[inline]
    pub(super) fn fit(&mut self, needs: &Needs, mut start: i64, duration: i64) -> i64 {
        let mut agreed = 0;
        for (group, amounts) in needs.0.iter().cycle() {
            let (segments, before) = (&self.groups[*group], start);
            let first = segments.partition_point(|segment| segment.start <= start) - 1;
            let mut at = first;
            while let Some(next) = segments.get(at + 1) {
                let is_short =
                    (0..LANES).fold(0, |signs, lane| signs | (segments[at].free[lane] - amounts[lane])) < 0;
                start = if is_short { next.start } else { start };
                if !is_short && next.start >= start + duration {
                    break;
                }
                at += 1;
            }
            self.work += (at - first) as u64;
            agreed = if start == before { agreed + 1 } else { 1 };
            if agreed == needs.0.len() {
                break;
            }
        }
        start
    }

    /// Takes the needs from `start` to `end` or, with a `sign` of -1, gives them back.
    #[inline]
    pub(super) fn book(&mut self, needs: &Needs, start: i64, end: i64, sign: i32) {
        for (group, amounts) in needs.0.iter().filter(|_| start < end) {
            let segments = &mut self.groups[*group];
            let mut at = segments.partition_point(|segment| segment.start <= start) - 1;
            self.work += (segments.len() - at) as u64 / 8;
            if segments[at].start < start {
                at += 1;
                segments.insert(at, Segment { start, ..segments[at - 1] });
            }
            while segments[at].start < end {
                if segments.get(at + 1).is_none_or(|next| next.start > end) {
                    segments.insert(at + 1, Segment { start: end, ..segments[at] });
                }
                (0..LANES).for_each(|lane| {
                    segments[at].free[lane] =
                        segments[at].free[lane].wrapping_sub(sign * amounts[lane]).max(-1 << 30)
                });
                at += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn needs_fit_into_the_first_gap_that_is_long_enough_on_every_resource() {
        let (mut profile, needs) =
            (Profile::new(&[2, 0, 0, 0, 1]), |demands: &[_]| Needs::new(demands.iter().copied()));
        profile.book(&needs(&[(0, 2)]), 3, 6, 1);
        profile.book(&needs(&[(4, 1)]), 7, 9, 1);
        let both = needs(&[(0, 1), (4, 1)]);
        assert_eq!([3, 4].map(|duration| profile.fit(&both, 0, duration)), [0, 9]);
        profile.book(&needs(&[(0, 2)]), 3, 6, -1);
        assert_eq!(profile.fit(&both, 0, 4), 0);
    }
}
