//! Leaves a deferred task unplanned until a runner reaches it, and with it all that must follow it.
//!
//! The search jumps to the end of the task's branch, so that other branches are still planned. Those that come `after`
//! it are passed over in the same way, and so is what follows their fork.

use hashbrown::HashSet;

use crate::ids::{BranchId, EntryId, NodeId, PointId};
use crate::model::Form;
use crate::solution::{Solution, Work};
use crate::state::Fingerprint;

#[derive(Default)]
pub(super) struct Deferral {
    trail: Vec<Stop>,
    stopped: HashSet<Option<BranchId>>,
    joins: HashSet<NodeId>,
    fingerprint: Fingerprint,
}

struct Stop {
    entry: EntryId,
    branch: Option<BranchId>,
    /// The join of the branch's fork, unless an earlier stop has that.
    join: Option<NodeId>,
    fingerprint: Fingerprint,
    /// For a deferred task in a timeline: the point at which it is reached.
    pause: Option<PointId>,
}

impl Deferral {
    pub(super) fn fingerprint(&self, solution: &Solution) -> Fingerprint {
        self.fingerprint.with(solution.steps.is_empty().into(), 0)
    }

    pub(super) fn has_stopped(&self) -> bool {
        !self.trail.is_empty()
    }

    pub(super) fn pauses(&self) -> Vec<PointId> {
        self.trail.iter().filter_map(|stop| stop.pause).collect()
    }

    /// Passes over the rest of the head's branch if that must wait, and says so. A task that `has_begun` is reached.
    pub(super) fn review(&mut self, solution: &mut Solution, head: NodeId, has_begun: bool) -> bool {
        let (frontier, entry) = (&solution.tasks.frontier, solution.log.next_id());
        let branch = frontier.focus.branch;
        let is_deferred = matches!(solution.tasks.nodes[head].work, Work::Form(Form::ForEach(for_each)) if for_each.is_deferred)
            && !has_begun;
        let pause =
            solution.timeline.as_ref().filter(|_| is_deferred).map(|timeline| timeline.awaited_point());
        let is_ahead = is_deferred && pause.map_or(!solution.steps.is_empty(), |point| point.is_some());
        let follows_stop = self.has_stopped()
            && (self.joins.contains(&head)
                || branch.is_some_and(|branch| {
                    frontier.predecessors(branch).any(|earlier| self.stopped.contains(&Some(earlier)))
                }));
        if !(is_ahead || follows_stop) || !self.stopped.insert(branch) {
            return false;
        }
        let join = branch.map(|branch| frontier.fork_of(branch).join).filter(|join| self.joins.insert(*join));
        let fingerprint =
            branch.map_or(Fingerprint::EMPTY, |branch| frontier.branches[branch].state.identity).with(0, 0);
        self.fingerprint.toggle(fingerprint);
        self.trail.push(Stop {
            entry,
            branch,
            join,
            fingerprint,
            pause: pause.flatten().filter(|_| !follows_stop),
        });
        skip_branch(solution, head);
        true
    }

    pub(super) fn rewind(&mut self, entry: EntryId) {
        while let Some(stop) = self.trail.pop_if(|last| last.entry >= entry) {
            self.stopped.remove(&stop.branch);
            stop.join.inspect(|join| _ = self.joins.remove(join));
            self.fingerprint.toggle(stop.fingerprint);
        }
    }
}

fn skip_branch(solution: &mut Solution, head: NodeId) {
    let mut next = Some(head);
    while let Some(node) =
        next.filter(|node| !matches!(solution.tasks.nodes[*node].work, Work::EndBranch | Work::Conflict))
    {
        next = solution.tasks.nodes[node].next;
        solution.world.state.meter.charge(1);
        solution.timeline_mut().into_iter().for_each(|timeline| timeline.reach(next));
    }
    let pause = solution.tasks.push_alone(Work::Pause, head);
    solution.advance(pause, (0, 0), next);
}
