//! The control that makes the machine follow a blueprint.
//!
//! Other ways are only put off, so where the advice does not fit, the search finds what does. It gives up after so many
//! failures.

use super::blueprint::{Advice, Contexts, Reader, task_of, way_of};
use crate::error::Result;
use crate::ids::{BranchId, EntryId, ForkId, Id, NodeId};
use crate::search::{self, Control, Preference, Verdict};
use crate::solution::{Order, Rank, Solution, Work};

pub(super) struct Guide {
    pub(super) reader: Reader,
    /// A task whose advised way is open takes no other, and the branches keep their order.
    is_strict: bool,
    /// The failures that it will still put up with.
    patience: u64,
    /// The failure that comes next is a way that it has turned down.
    has_declined: bool,
    contexts: Contexts,
    /// For each entry of the log: the move that it follows, and whether the advised way has been taken.
    followed: Vec<Option<usize>>,
    has_obeyed: Vec<bool>,
    /// The move for each node at which a branch waits, and the moves for the branches of the fork that is being opened.
    waiting: Vec<Option<usize>>,
    opening: Vec<usize>,
}

impl Guide {
    pub(super) fn new(reader: Reader, is_strict: bool, patience: u64) -> Self {
        let (contexts, followed, has_obeyed, waiting, opening) = Default::default();
        Self {
            reader,
            is_strict,
            patience,
            has_declined: false,
            contexts,
            followed,
            has_obeyed,
            waiting,
            opening,
        }
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.patience == 0
    }

    fn catch_up(&mut self, solution: &Solution) {
        for id in (self.followed.len()..solution.log.len()).map(EntryId::new) {
            let task = self.contexts.follow(solution, id);
            self.followed.push(task.and_then(|(task, context)| self.reader.take(task, context)));
        }
    }

    /// The rank of the next move of a branch that waits for its turn.
    fn rank_at(&mut self, solution: &Solution, head: NodeId) -> Option<Rank> {
        self.waiting.resize(solution.tasks.nodes.len(), None);
        let known = &mut self.waiting[head.index()];
        if known.is_none_or(|number| self.reader.is_used(number)) {
            let task = solution.tasks.list(Some(head)).find_map(|node| task_of(solution, node))?;
            *known = self.reader.find(task, self.contexts.of(head));
        }
        known.map(|number| self.reader.blueprint.moves[number].rank)
    }

    /// Puts the steps in the order of their advised starts on every resource. False if that changes or fits nothing.
    fn hand_over(&self, solution: &mut Solution, head: NodeId) -> Result<bool> {
        let (Some(timeline), moves) = (&solution.timeline, &self.reader.blueprint.moves) else {
            return Ok(false);
        };
        solution.world.state.meter.spend(32 * solution.steps.len())?;
        let start = |step| moves[self.followed[solution.entry_of(solution.steps[step].node)?.index()]?].start;
        let (mut pairs, mark) = (timeline.schedule().handovers_for(start), solution.mark());
        // Only those that delay a step are kept, so that the plan orders no more than it must.
        let fits = search::order_all(solution, head, &pairs)?;
        pairs.retain(|(before, after)| {
            fits && solution
                .timeline
                .as_ref()
                .is_some_and(|timeline| timeline.schedule().is_tight(*before, *after))
        });
        solution.rewind(mark);
        let is_made = !pairs.is_empty() && search::order_all(solution, head, &pairs)?;
        if !is_made {
            solution.rewind(mark);
        }
        Ok(is_made)
    }
}

impl<'d> Control<'d> for Guide {
    fn review(&mut self, solution: &mut Solution<'d>) -> Result<Verdict> {
        // A recursion that has lost its advice could go on for ever.
        if self.followed.len() > 1024 + 64 * self.reader.blueprint.moves.len() {
            self.patience = 0;
        }
        self.catch_up(solution);
        Ok(match solution.head {
            _ if self.has_given_up() => Verdict::Accept,
            Some(head) if matches!(solution.tasks.nodes[head].work, Work::Conflict) => {
                if !solution.has_ordered_claims() && self.hand_over(solution, head)? {
                    return Ok(Verdict::Moved);
                }
                // Whatever conflicts are left, the machine looks for each in the whole plan.
                self.patience -= 1;
                Verdict::Proceed
            }
            _ => Verdict::Proceed,
        })
    }

    fn prefer(&mut self, solution: &Solution<'d>, _: NodeId) -> Preference {
        self.catch_up(solution);
        let Some((id, entry)) = solution.log.entries().next_back() else { return Preference::Take };
        let Some(number) = self.followed[id.index()] else { return Preference::Take };
        self.has_obeyed.resize(solution.log.len(), false);
        let preference = match (self.reader.blueprint.moves[number].advice, way_of(solution, id)) {
            (Advice::Take(advised), Some(way)) if way == advised => {
                self.has_obeyed[id.index()] = true;
                Preference::Take
            }
            (Advice::Take(_), Some(_)) if self.is_strict && self.has_obeyed[id.index()] => Preference::Refuse,
            (Advice::Take(_), Some(_)) => Preference::PutOff,
            (Advice::Avoid(old, skipped), Some(way)) if way == old || entry.way < skipped => {
                Preference::PutOff
            }
            _ => Preference::Take,
        };
        self.has_declined = preference != Preference::Take;
        preference
    }

    fn rank(&mut self, solution: &mut Solution<'d>, branch: BranchId) -> Result<Option<Rank>> {
        // A trace in written order holds no turns.
        if solution.mode.order == Order::Written {
            return Ok(None);
        }
        self.catch_up(solution);
        let frontier = &solution.tasks.frontier;
        let first = frontier.branches[branch].first;
        let task = solution.tasks.list(Some(first)).find_map(|node| task_of(solution, node));
        // Equal branches each get a move of their own.
        let number = task.and_then(|task| self.reader.take(task, self.contexts.of(first)));
        self.opening.extend(number);
        if frontier.fork_of(branch).branches().next_back() == Some(branch) {
            self.opening.drain(..).for_each(|number| self.reader.put_back(number));
        }
        Ok(Some(number.map_or(-1, |number| self.reader.blueprint.moves[number].rank)))
    }

    fn next_branch(&mut self, solution: &Solution<'d>, fork: ForkId) -> Option<BranchId> {
        let frontier = &solution.tasks.frontier;
        let first = frontier.first_leaf(fork)?;
        if frontier.forks[fork].state.mixing.is_none() {
            return self.is_strict.then_some(first);
        }
        self.catch_up(solution);
        let others = std::iter::successors(Some(first), |leaf| {
            frontier.next_leaf(*leaf, fork).filter(|next| *next != first)
        });
        others.min_by_key(|leaf| {
            solution.world.state.meter.charge(4);
            let rank = frontier.branches[*leaf].state.head.and_then(|head| self.rank_at(solution, head));
            (rank, frontier.focus.last != Some(*leaf))
        })
    }

    fn rewound(&mut self, solution: &mut Solution<'d>) {
        let entries = solution.log.len().min(self.followed.len());
        self.followed.drain(entries..).flatten().for_each(|number| self.reader.put_back(number));
        self.has_obeyed.truncate(solution.log.len() + 1);
        self.waiting.truncate(solution.tasks.nodes.len());
        self.contexts.rewound(solution);
    }

    fn failed(&mut self, _: &mut Solution<'d>, alternative: Option<u32>) -> Result<()> {
        if alternative.is_none() && !std::mem::take(&mut self.has_declined) {
            self.patience = self.patience.saturating_sub(1);
        }
        Ok(())
    }
}
