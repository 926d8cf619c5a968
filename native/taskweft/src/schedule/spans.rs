//! `max_span` as edges of the network: each step keeps the start of its span no further before its own end than the limit.

use super::network::{Link, Network, Role};
use crate::ids::{PointId, ScopeId};

/// The steps so far of a `max_span`, while they are one after another. Each may delay all those before it, but not itself.
/// So they are moved only once, when the run ends.
#[derive(Clone, Copy)]
struct Run {
    start: PointId,
    /// The sum of their durations, and the latest start that their deadlines allow.
    length: i64,
    latest: i64,
}

#[derive(Default)]
pub(super) struct Spans {
    run: Option<Run>,
    /// For each span that has a past step, a point that is no later than that step. The scope's own point will not do,
    /// since the start of a hold may wait for that very step.
    anchors: Vec<(ScopeId, PointId)>,
}

#[derive(Clone, Copy)]
pub(super) struct Mark {
    run: Option<Run>,
    anchors: u32,
}

impl Spans {
    pub(super) fn mark(&self) -> Mark {
        Mark { run: self.run, anchors: self.anchors.len() as u32 }
    }

    pub(super) fn undo(&mut self, mark: Mark) {
        self.run = mark.run;
        self.anchors.truncate(mark.anchors as usize);
    }

    /// For a span that is in no other, and holds nothing.
    pub(super) fn begin_run(&mut self, start: PointId) {
        self.run = Some(Run { start, length: 0, latest: i64::MAX });
    }

    /// Comes before anything but a further step of the run reads or changes its times.
    pub(super) fn end_run(&mut self, network: &mut Network) {
        self.run.take().inspect(|run| network.catch_up_from(run.start));
    }

    /// Adds the last step to the run, if there is one and it is sure that no constraint breaks. If not, the run ends.
    pub(super) fn extend_run(&mut self, network: &mut Network, point: PointId, limit: i64) -> bool {
        let step = network.points[point];
        let longer = self.run.map(|run| {
            let length = run.length + step.duration;
            Run {
                length,
                latest: step.deadline.map_or(run.latest, |(deadline, _)| run.latest.min(deadline - length)),
                ..run
            }
        });
        match longer.filter(|run| {
            run.length <= limit && step.end() - limit <= run.latest && step.due.time().is_none()
        }) {
            Some(run) => {
                (self.run, _) = (Some(run), network.link(point, run.start, Link::Gap(step.duration - limit)))
            }
            None => self.end_run(network),
        }
        self.run.is_some()
    }

    /// `opened` is the mark at which the scope began.
    pub(super) fn anchor(&self, scope: ScopeId, opened: Mark) -> Option<PointId> {
        self.anchors[opened.anchors as usize..].iter().find(|anchor| anchor.0 == scope).map(|anchor| anchor.1)
    }

    /// Copies the `max_span` edges that new steps in other branches have already added to the scope's start.
    pub(super) fn add_anchor(&mut self, network: &mut Network, scope: ScopeId, start: PointId) -> PointId {
        let gaps = Vec::from_iter(network.edges_to(start).filter(|edge| !edge.is_wait()).copied());
        let anchor = network.add_point(Role::Joint, 0);
        gaps.iter().for_each(|edge| network.extend(edge.from, anchor, edge.link));
        self.anchors.push((scope, anchor));
        anchor
    }
}
