//! A disjunctive graph: the order of the activities on each machine, with the longest paths that follow from it.
//!
//! A *machine* is a resource that serves one activity at a time. The graph stays in topological order, so a move works
//! out again only the paths that it can have changed.

use super::model::{Schedule, Score};
use crate::schedule::{NEVER, Project, Variant, topological_order};

#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub(super) duration: i64,
    release: i64,
    /// The longest paths to its end and from its start, both with itself.
    pub(super) end: i64,
    pub(super) rest: i64,
    /// Those to its start and from its end that do not pass through its neighbours on the machine.
    pub(super) own_head: i64,
    pub(super) own_tail: i64,
    /// On its machine.
    pub(super) before: usize,
    pub(super) after: usize,
}

impl Node {
    #[inline]
    pub(super) fn head(&self) -> i64 {
        self.end - self.duration
    }

    #[inline]
    pub(super) fn tail(&self) -> i64 {
        self.rest - self.duration
    }
}

#[derive(Default)]
pub(super) struct Machines {
    /// One for each activity, and then one that stands for none.
    pub(super) nodes: Vec<Node>,
    pub(super) none: usize,
    pub(super) variants: Vec<usize>,
    pub(super) machines: Vec<Option<usize>>,
    /// The first activity on each machine.
    pub(super) firsts: Vec<usize>,
    pub(super) makespan: i64,
    order: Vec<usize>,
    places: Vec<usize>,
    /// The places between which the paths are out of date.
    stale: (usize, usize),
    is_marked: Vec<bool>,
    marked: Vec<usize>,
}

pub(super) fn machine_of(variant: &Variant) -> Option<usize> {
    variant.demands.first().map(|demand| demand.0)
}

impl Machines {
    /// Whether each activity needs at most one machine, and nothing bounds it from above.
    pub(super) fn suit(project: &Project) -> bool {
        let mut variants = project.activities.iter().flat_map(|activity| &activity.variants);
        project.ties.is_empty()
            && variants.all(|variant| {
                variant.times.deadline == NEVER
                    && variant.demands.len() <= 1
                    && variant
                        .demands
                        .iter()
                        .all(|(resource, amount)| 2 * amount > project.capacities[*resource])
            })
    }

    /// Orders each machine by the starts of a schedule. False if no times can keep that order.
    pub(super) fn load(&mut self, project: &Project, schedule: &Schedule) -> bool {
        let none = project.activities.len();
        let blank = Node { before: none, after: none, ..Node::default() };
        *self = Self {
            nodes: vec![blank; none + 1],
            none,
            variants: vec![0; none],
            machines: vec![None; none + 1],
            firsts: vec![none; project.capacities.len()],
            places: vec![0; none + 1],
            stale: (0, none),
            is_marked: vec![false; none + 1],
            ..Self::default()
        };
        let (mut starts, mut keys) = (Vec::<i64>::new(), Vec::<(i64, usize, usize)>::new());
        for (number, activity) in project.activities.iter().enumerate() {
            self.set_variant(project, number, schedule.variants[number]);
            let own = if activity.is_past { activity.start - NEVER } else { schedule.starts[number] };
            starts.push(project.predecessors.of(number).fold(own, |start, before| start.max(starts[before])));
            // A step that keeps a machine comes straight after the one that it keeps it from.
            let leader = activity.previous.filter(|previous| {
                self.machines[number].is_some() && self.machines[*previous] == self.machines[number]
            });
            keys.push(
                leader.map_or((starts[number], number, number), |leader| {
                    (keys[leader].0, keys[leader].1, number)
                }),
            );
        }
        keys.sort_unstable();
        for (.., number) in keys.into_iter().rev() {
            self.link(number, none);
        }
        let count = |number: usize| {
            project.predecessors.of(number).len() + usize::from(self.nodes[number].before != none)
        };
        // The node that stands for none must never have its turn.
        self.order = topological_order((0..none).map(count).chain([usize::MAX]).collect(), |number| {
            project.successors.of(number).chain([self.nodes[number].after])
        });
        if self.order.len() < none {
            return false;
        }
        self.order.iter().enumerate().for_each(|(place, number)| self.places[*number] = place);
        self.update(project);
        true
    }

    pub(super) fn save(&self, schedule: &mut Schedule) {
        schedule.starts.clear();
        schedule.starts.extend(self.nodes[..self.none].iter().map(Node::head));
        schedule.variants.clone_from(&self.variants);
        schedule.score = Score { excess: 0, value: self.makespan as f64 };
    }

    fn set_variant(&mut self, project: &Project, number: usize, variant: usize) {
        let chosen = &project.activities[number].variants[variant];
        (self.variants[number], self.machines[number]) = (variant, machine_of(chosen));
        (self.nodes[number].duration, self.nodes[number].release) =
            (chosen.times.duration, chosen.times.earliest);
    }

    /// Puts an activity on its machine, after `before`.
    fn link(&mut self, number: usize, before: usize) {
        let Some(machine) = self.machines[number] else { return };
        let slot =
            if before == self.none { &mut self.firsts[machine] } else { &mut self.nodes[before].after };
        let after = std::mem::replace(slot, number);
        (self.nodes[number].before, self.nodes[number].after) = (before, after);
        self.nodes[after].before = number;
    }

    /// Moves an activity to just after `before`, in the given variant. That must close no cycle.
    pub(super) fn relocate(&mut self, project: &Project, number: usize, variant: usize, before: usize) {
        let Node { before: left, after: right, .. } = self.nodes[number];
        if let Some(machine) = self.machines[number] {
            *if left == self.none { &mut self.firsts[machine] } else { &mut self.nodes[left].after } = right;
            self.nodes[right].before = left;
        }
        (self.nodes[number].before, self.nodes[number].after) = (self.none, self.none);
        self.set_variant(project, number, variant);
        self.link(number, before);
        let (place, after) = (self.places[number], self.nodes[number].after);
        let window = match (before, after) {
            _ if before != self.none && self.places[before] > place => (place, self.places[before]),
            _ if after != self.none && self.places[after] < place => (self.places[after], place),
            _ => (place, place),
        };
        self.reorder(project, window);
        self.stale = (self.stale.0.min(window.0), self.stale.1.max(window.1 + 1));
    }

    /// Moves the activity at the first place, and all that must follow it, behind the others up to the last place.
    fn reorder(&mut self, project: &Project, (first, last): (usize, usize)) {
        let mut next = first;
        for place in first..=last {
            let number = self.order[place];
            let mut earlier = project.predecessors.of(number).chain([self.nodes[number].before]);
            if place == first || earlier.any(|before| self.is_marked[before]) {
                self.is_marked[number] = true;
                self.marked.push(number);
            } else {
                (self.order[next], self.places[number]) = (number, next);
                next += 1;
            }
        }
        for (number, place) in self.marked.drain(..).zip(next..) {
            (self.order[place], self.places[number], self.is_marked[number]) = (number, place, false);
        }
    }

    /// Works the paths out again.
    pub(super) fn update(&mut self, project: &Project) {
        let (nodes, (first, last)) =
            (&mut self.nodes[..], std::mem::replace(&mut self.stale, (self.none, 0)));
        for &number in &self.order[first..] {
            let Node { before, mut release, duration, .. } = nodes[number];
            for other in project.predecessors.of(number) {
                release = release.max(if other == before { 0 } else { nodes[other].end });
            }
            (nodes[number].own_head, nodes[number].end) =
                (release, release.max(nodes[before].end) + duration);
        }
        for &number in self.order[..last].iter().rev() {
            let (Node { after, duration, .. }, mut tail) = (nodes[number], 0);
            for other in project.successors.of(number) {
                tail = tail.max(if other == after { 0 } else { nodes[other].rest });
            }
            (nodes[number].own_tail, nodes[number].rest) = (tail, tail.max(nodes[after].rest) + duration);
        }
        self.makespan = nodes.iter().map(|node| node.end).max().unwrap_or(0);
    }
}
