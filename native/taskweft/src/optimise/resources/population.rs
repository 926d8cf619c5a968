//! A few good schedules that differ from each other, from which new ones are bred.

use super::model::Schedule;
use crate::eval::Random;

pub(super) struct Population {
    members: Vec<Schedule>,
    size: usize,
    /// Two schedules whose starts differ by less than this, in sum, count as one.
    nearness: i64,
    /// The children since one was better than the member that it replaced.
    idle: usize,
}

impl Population {
    pub(super) fn new(size: usize, nearness: i64) -> Self {
        Self { members: Vec::new(), size, nearness, idle: 0 }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn grow_to(&mut self, size: usize) {
        self.size = size;
    }

    /// Two members, each the better of two. None until there are enough.
    pub(super) fn parents(&self, random: &mut Random) -> Option<[&Schedule; 2]> {
        let count = self.members.len();
        let mut pick = |other: usize| {
            let [a, b] = [(); 2].map(|()| (other + 1 + random.below(count - 1)) % count);
            if self.members[a].score <= self.members[b].score { a } else { b }
        };
        (count >= self.size).then(|| {
            let first = pick(self.idle % count);
            [first, pick(first)].map(|member| &self.members[member])
        })
    }

    /// A child takes the place of a member that is near it, or else of the worst, unless that is better.
    pub(super) fn admit(&mut self, child: &Schedule) {
        self.idle += 1;
        let worst = (0..self.members.len())
            .reduce(|a, b| if self.members[a].score < self.members[b].score { b } else { a });
        let worst = worst.filter(|_| self.members.len() >= self.size);
        if worst.is_some_and(|worst| self.members[worst].score < child.score) {
            return;
        }
        let is_near = |member: &Schedule| {
            let mut distances = member.starts.iter().zip(&child.starts).scan(0_i64, |sum, (a, b)| {
                *sum = sum.saturating_add((a - b).abs());
                Some(*sum)
            });
            distances.all(|distance| distance <= self.nearness)
                && (self.nearness > 0 || member.variants == child.variants)
        };
        let near = worst.and_then(|_| self.members.iter().position(is_near));
        match near.or(worst).map(|rival| &mut self.members[rival]) {
            Some(rival) if rival.score < child.score => {}
            Some(rival) => {
                self.idle = if child.score < rival.score { 0 } else { self.idle };
                rival.clone_from(child);
            }
            None => {
                self.idle = 0;
                self.members.push(child.clone());
            }
        }
    }

    /// If it has had no better child for `patience` times its size, it starts afresh, and says so.
    pub(super) fn renew(&mut self, patience: usize) -> bool {
        let is_spent = self.idle > patience * self.size;
        self.members.retain(|_| !is_spent);
        is_spent
    }
}
