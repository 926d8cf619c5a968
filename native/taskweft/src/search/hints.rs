//! Where in the old plan the finished steps lay, so that a repair credits each to its own branch.

use hashbrown::HashSet;

use super::work::Detour;
use super::{Search, Work};
use crate::error::Result;
use crate::state::{Fingerprint, FingerprintMap};

/// What a task held after so many finished steps.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hint {
    NextFinishedStep,
    UnfinishedSteps,
}

#[derive(Clone, Default)]
pub(super) struct Hints(FingerprintMap<Hint>);

impl Hints {
    /// For the plan that the search holds, of which the sorted steps `done` have finished.
    pub(super) fn new(search: &mut Search, done: &[usize]) -> Result<Self> {
        let (mut hints, mut seen) = (FingerprintMap::default(), HashSet::new());
        let node = |step: usize| search.steps[step].node;
        let mut marks = Vec::from_iter(
            done.iter().zip(0..).map(|(step, place)| (node(*step), place, Hint::NextFinishedStep)),
        );
        for step in 0..done.last().copied().unwrap_or(0) {
            marks.extend(
                done.binary_search(&step)
                    .err()
                    .map(|place| (node(step), place as u32, Hint::UnfinishedSteps)),
            );
        }
        // The steps of what an earlier repair skipped have lost their place in the order.
        for entry in &search.log {
            let skip = search.agenda.node(entry.node);
            if let Work::Detour(Detour::Skip) = skip.work {
                marks.push((skip.next, entry.first_step, Hint::UnfinishedSteps));
            }
        }
        for (node, place, hint) in marks {
            let known = seen.len();
            for task in search.agenda.lineage(node).take_while(|task| seen.insert((*task, place))) {
                let key = search.task_print(task).with(place.into(), 0);
                if hints.get(key).is_none() {
                    hints.insert(key, hint);
                }
            }
            search.world.state.spend(8 * (seen.len() - known))?;
        }
        Ok(Self(hints))
    }
}

impl Search<'_> {
    /// For the branch that the head is in.
    pub(super) fn hint(&self) -> Option<Hint> {
        let (_, end) = self.end_of_branch(self.head)?;
        let parent = |node: u32| self.agenda.node(node).parent;
        let branch = self.agenda.lineage(self.head).find(|task| parent(*task) == parent(end))?;
        let key = self.task_print(branch).with(self.steps.len() as u64, 0);
        self.course.as_ref()?.detours.hints.0.get(key)
    }

    /// Knows a task again in another search, by its call and its parent's.
    pub(super) fn task_print(&self, task: u32) -> Fingerprint {
        let print = |node: u32| match self.agenda.nodes.get(node as usize).map(|node| node.work) {
            None => Fingerprint::EMPTY,
            Some(Work::Round(..)) => Fingerprint::EMPTY.with_values(self.agenda.args(node)),
            Some(_) => self.agenda.call_print(node),
        };
        print(task).join(print(self.agenda.node(task).parent))
    }
}
