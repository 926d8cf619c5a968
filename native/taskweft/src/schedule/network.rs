//! A simple temporal network that grows a point at a time and can be undone.
//!
//! Each point holds its earliest time. Almost every edge leads to the newest point, so adding a step
//! costs only its own edges; the edges of `max_span` lead back, and those alone move older points.

use std::collections::VecDeque;

use crate::diagnostics::Place;

pub(super) const NONE: u32 = u32::MAX;
pub(super) const UNBOUNDED: i64 = i64::MAX / 2;

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) start: i64,
    /// Zero for a point that only joins others.
    pub(super) duration: i64,
    pub(super) deadline: i64,
    pub(super) deadline_place: Place,
    pub(super) step: u32,
    /// What has run cannot be delayed.
    pub(super) has_run: bool,
    /// Edges into the point that were added with it start here.
    pub(super) first_in: u32,
    last_out: u32,
}

/// `to` starts no earlier than `gap` after the start of `from`.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) from: u32,
    pub(super) to: u32,
    gap: i64,
    /// `to` waits for the end of `from`.
    pub(super) is_order: bool,
    previous_out: u32,
}

#[derive(Default)]
pub(super) struct Network {
    pub(super) points: Vec<Point>,
    pub(super) edges: Vec<Edge>,
    moves: Vec<(u32, i64)>,
    pub(super) makespan: i64,
}

#[derive(Clone, Copy)]
pub(super) struct Mark {
    points: u32,
    edges: u32,
    moves: u32,
    makespan: i64,
}

pub(super) enum Conflict {
    /// The point would end after its deadline.
    Late { point: u32, end: i64 },
    /// The new edge closes a cycle that no times can satisfy, or would move the past.
    Cycle,
}

impl Network {
    pub(super) fn add_point(&mut self, start: i64) -> u32 {
        let first_in = self.edges.len() as u32;
        let (deadline, deadline_place) = (UNBOUNDED, Place::NOWHERE);
        self.points.push(Point {
            start,
            duration: 0,
            deadline,
            deadline_place,
            step: NONE,
            has_run: false,
            first_in,
            last_out: NONE,
        });
        self.points.len() as u32 - 1
    }

    pub(super) fn end(&self, point: u32) -> i64 {
        self.points[point as usize].start + self.points[point as usize].duration
    }

    /// Makes the newest point wait for the end of `from`.
    pub(super) fn wait_for(&mut self, from: u32) {
        if from != NONE {
            self.bound_newest(from, self.points[from as usize].duration, true);
        }
    }

    pub(super) fn bound_newest(&mut self, from: u32, gap: i64, is_order: bool) {
        let to = self.points.len() - 1;
        self.points[to].start = self.points[to].start.max(self.points[from as usize].start + gap);
        self.link(from, to as u32, gap, is_order);
    }

    /// A point that follows both.
    pub(super) fn join(&mut self, a: u32, b: u32) -> u32 {
        if a == NONE || a == b {
            return b;
        }
        let joint = self.add_point(0);
        self.wait_for(a);
        self.wait_for(b);
        joint
    }

    fn link(&mut self, from: u32, to: u32, gap: i64, is_order: bool) {
        let previous_out =
            std::mem::replace(&mut self.points[from as usize].last_out, self.edges.len() as u32);
        self.edges.push(Edge { from, to, gap, is_order, previous_out });
    }

    fn edges_from(&self, point: u32) -> impl Iterator<Item = Edge> {
        let edge = |at: u32| self.edges.get(at as usize).copied();
        std::iter::successors(edge(self.points[point as usize].last_out), move |last| edge(last.previous_out))
    }

    /// Adds an edge to an older point, and delays whatever must follow. Gives the work done.
    /// Any new cycle passes through `from`, so a conflict shows as `from` having to move.
    pub(super) fn bound_older(&mut self, from: u32, to: u32, gap: i64) -> (usize, Option<Conflict>) {
        self.link(from, to, gap, false);
        let (mut work, mut delays) = (0, VecDeque::from([(to, self.points[from as usize].start + gap)]));
        while let Some((moved, start)) = delays.pop_front() {
            work += 1;
            let point = &mut self.points[moved as usize];
            if start <= point.start {
                continue;
            }
            let end = start + point.duration;
            if moved == from || point.has_run {
                return (work, Some(Conflict::Cycle));
            } else if end > point.deadline {
                return (work, Some(Conflict::Late { point: moved, end }));
            }
            self.moves.push((moved, std::mem::replace(&mut point.start, start)));
            self.makespan = self.makespan.max(end);
            delays.extend(self.edges_from(moved).map(|edge| (edge.to, start + edge.gap)));
        }
        (work, None)
    }

    /// The latest start of each point. Where no deadline bounds a point, the end of the plan does.
    pub(super) fn latest_starts(&self) -> Vec<i64> {
        let latest_within = |horizon: i64| {
            let mut latest: Vec<_> =
                self.points.iter().map(|point| point.deadline.min(horizon) - point.duration).collect();
            self.settle(self.edges.iter().rev(), |edge| {
                let bound = latest[edge.to as usize] - edge.gap;
                (bound < latest[edge.from as usize]).then(|| latest[edge.from as usize] = bound).is_some()
            });
            latest
        };
        let by_deadlines = latest_within(UNBOUNDED).into_iter().zip(latest_within(self.makespan));
        let mut latest: Vec<_> =
            by_deadlines.map(|(own, by_end)| if own < UNBOUNDED / 2 { own } else { by_end }).collect();
        // What follows a step that may start late may start late too.
        self.settle(self.edges.iter(), |edge| {
            let bound = latest[edge.from as usize] + edge.gap;
            (bound > latest[edge.to as usize]).then(|| latest[edge.to as usize] = bound).is_some()
        });
        latest
    }

    /// Edges are nearly in topological order, so one pass does all but the work of `max_span`.
    fn settle<'e>(
        &self,
        edges: impl Iterator<Item = &'e Edge> + Clone,
        mut relax: impl FnMut(&Edge) -> bool,
    ) {
        while edges.clone().filter(|edge| relax(edge)).count() > 0 {}
    }

    pub(super) fn mark(&self) -> Mark {
        let (points, edges, moves) =
            (self.points.len() as u32, self.edges.len() as u32, self.moves.len() as u32);
        Mark { points, edges, moves, makespan: self.makespan }
    }

    pub(super) fn undo(&mut self, mark: Mark) {
        for (point, start) in self.moves.drain(mark.moves as usize..).rev() {
            self.points[point as usize].start = start;
        }
        for edge in self.edges.drain(mark.edges as usize..).rev() {
            self.points[edge.from as usize].last_out = edge.previous_out;
        }
        self.points.truncate(mark.points as usize);
        self.makespan = mark.makespan;
    }
}
