//! The tree of a plan as a flat list of tokens, so that its depth costs no stack.
//!
//! Tokens come from a solution, or from a runner's stored tree. So one cut serves both.

use hashbrown::HashMap;

use super::remainder::{Live, Open, Part, Remainder, Task};
use super::ways::Ways;
use crate::ids::{BranchId, Id, NodeId, OpenId, PastId, StepId};
use crate::solution::{Order, Rank, Solution, Work};

pub(super) enum Token<'d> {
    /// A task that has been decomposed, without its parts. Tasks have a node only if they come from a solution.
    Begin(Box<Open<'d>>, Option<NodeId>),
    End,
    Todo(Task<'d>, Option<NodeId>),
    /// A runner's step that failed or was aborted. It is planned again, and the tasks before it count as begun.
    Stopped(Task<'d>),
    /// A step, or a part of a fork.
    Part(Part<'d>),
    /// A step of an earlier attempt at the task that begins next.
    Abandoned(PastId),
}

enum Item<'d> {
    List { from: Option<NodeId>, until: Option<NodeId> },
    Token(Token<'d>),
}

/// Reads the tree of a solution.
pub(super) struct Flattener<'a, 'd> {
    pub(super) solution: &'a Solution<'d>,
    /// What a live solution was planned from.
    pub(super) earlier: Option<&'a Remainder<'d>>,
    /// The past step that a step of the plan has become.
    pub(super) begun: &'a dyn Fn(StepId) -> Option<PastId>,
}

impl<'d> Flattener<'_, 'd> {
    pub(super) fn flatten(&self, [first, added]: [Option<NodeId>; 2]) -> Vec<Token<'d>> {
        let (solution, tasks) = (self.solution, &self.solution.tasks);
        let mut tokens = Vec::with_capacity(2 * solution.log.len());
        let past_of = |past: PastId| solution.running_step(past).map_or(Some(past), self.begun);
        let step_token = |step: StepId| {
            (self.begun)(step)
                .map_or_else(|| self.todo(solution.steps[step].node), |past| Token::Part(Part::Past(past)))
        };
        // Work that is done again is in no list. It stands before the task that needs it.
        let redone = solution
            .log
            .iter()
            .map(|entry| entry.node)
            .filter(|node| matches!(tasks.nodes[*node].work, Work::Redo));
        let mut redone: HashMap<_, _> = redone.map(|redo| (tasks.nodes[redo].next, redo)).collect();
        let mut stack = Vec::from([added, first].map(|from| Item::List { from, until: None }));
        while let Some(item) = stack.pop() {
            let (id, until) = match item {
                Item::List { from: Some(id), until } if Some(id) != until => {
                    (redone.remove(&Some(id)).unwrap_or(id), until)
                }
                Item::List { .. } => continue,
                Item::Token(token) => {
                    tokens.push(token);
                    continue;
                }
            };
            let (node, entry) = (tasks.nodes[id], solution.entry_of(id).map(|entry| solution.log[entry]));
            stack.push(Item::List { from: node.next, until });
            let parts = |from: Option<NodeId>| Item::List { from, until: node.next };
            match (node.work, entry) {
                (Work::Fork(fork), _) => {
                    let fork = &tasks.frontier.forks[fork];
                    let order = fork
                        .successors
                        .iter()
                        .map(|&(before, after)| (fork.number_of(before), fork.number_of(after)))
                        .collect();
                    tokens.push(Token::Part(Part::Fork { order, interleave: fork.interleave }));
                    stack.push(Item::Token(Token::Part(Part::Join)));
                    for branch in fork.branches().rev() {
                        stack.extend([
                            Item::List { from: Some(tasks.frontier.branches[branch].first), until: None },
                            Item::Token(Token::Part(Part::Branch(self.rank(branch)))),
                        ]);
                    }
                }
                (Work::BeginRound(_), _) => tokens.push(self.begin(id)),
                (Work::EndRound, _) => tokens.push(Token::End),
                (Work::Past(past), _) => {
                    tokens.push(solution.running_step(past).map_or(Token::Part(Part::Past(past)), step_token))
                }
                (Work::Kept(..) | Work::Close(..), Some(entry)) => stack.push(parts(entry.next)),
                (Work::Reopened(..), Some(entry)) => {
                    // The steps of earlier attempts come first. Under the root, steps that still count do too.
                    let mut from = entry.next;
                    while let Some((Work::Past(past), next)) =
                        from.map(|first| (tasks.nodes[first].work, tasks.nodes[first].next))
                        && !(Some(id) == first && solution.is_repair())
                    {
                        tokens.extend(past_of(past).map(Token::Abandoned));
                        from = next;
                    }
                    stack.push(parts(from));
                }
                // It comes after a deferred task, and so stays as it was.
                (Work::Reopened(open, _), None) => {
                    self.earlier
                        .inspect(|earlier| earlier.tokens(&[Part::Open(open)], |_| None, &mut tokens));
                }
                (Work::Action(_), Some(entry)) => match solution.step_of(id) {
                    Some(step) => tokens.push(step_token(step)),
                    None => stack.push(parts(entry.next)),
                },
                (work, _) if work.is_marker() || matches!(work, Work::Conflict) => {}
                (_, None) => tokens.push(self.todo(id)),
                (_, Some(entry)) => {
                    tokens.push(self.begin(id));
                    stack.extend([Item::Token(Token::End), parts(entry.next)]);
                }
            }
        }
        tokens
    }

    /// A repair tries the branches in the order that they had.
    fn rank(&self, branch: BranchId) -> Rank {
        let branch = &self.solution.tasks.frontier.branches[branch];
        match branch.state.entered.filter(|_| self.solution.mode.order == Order::Free) {
            Some(entry) => entry.index() as Rank,
            None => branch.written_rank.max(0),
        }
    }

    fn task(&self, node: NodeId) -> Task<'d> {
        let work = match self.solution.tasks.nodes[node].work {
            Work::BeginRound(for_each) => Work::Round(for_each),
            Work::Stepwise(form) => Work::Again(form),
            work => work,
        };
        Task { work, args: self.solution.tasks.args(node).into() }
    }

    fn todo(&self, node: NodeId) -> Token<'d> {
        Token::Todo(self.task(node), Some(node))
    }

    fn begin(&self, node: NodeId) -> Token<'d> {
        let (solution, entry) = (self.solution, self.solution.entry_of(node));
        let mut open = Open {
            task: Some(self.task(node)),
            alternative: entry.map_or(0, |entry| solution.log[entry].alternative),
            terms: solution
                .timeline
                .as_ref()
                .zip(entry)
                .map(|(timeline, entry)| timeline.terms_of(entry))
                .unwrap_or_default(),
            may_keep: true,
            entry,
            ..Open::default()
        };
        open.live = solution.is_live.then(|| self.live(node, &open)).flatten();
        Token::Begin(Box::new(open), Some(node))
    }

    fn live(&self, node: NodeId, open: &Open<'d>) -> Option<Box<Live>> {
        let tasks = &self.solution.tasks;
        let (parent, mut live) = (tasks.nodes[node].parent, Live::default());
        match parent.map(|parent| tasks.nodes[parent].work) {
            Some(Work::Kept(kept, _)) => {
                let live = self.earlier?.tasks[kept].live.as_deref().cloned().unwrap_or_default();
                return Some(Box::new(Live { guard: None, is_entered: true, ..live }));
            }
            Some(Work::Reopened(old, _)) if self.earlier?.tasks[old].way(self.solution.domain).is_some() => {
                let (old, number) = (
                    &self.earlier?.tasks[old],
                    self.solution.log[self.solution.entry_of(parent?)?].alternative,
                );
                let Live { calls, failed, .. } = old.live.as_deref().cloned().unwrap_or_default();
                live = Live { is_entered: true, failed, ..live };
                if self.solution.may_postpone() && !Ways::is_voluntary(number as usize) {
                    live.failed.push([i64::from(old.alternative).into()].into_iter().chain(calls).collect());
                }
            }
            _ => {}
        }
        let way = open.way(self.solution.domain)?;
        let (first, has_while, is_variable) = (
            self.solution.log[open.entry?].next.unwrap_or(node),
            !way.invariants.is_empty(),
            way.is_variable(),
        );
        let frame = if has_while { tasks.args(first).to_vec() } else { Vec::new() };
        let calls = if is_variable { tasks.args_of_parts(node, first).collect() } else { Vec::new() };
        (has_while || is_variable || live.is_entered).then(|| Box::new(Live { frame, calls, ..live }))
    }
}

impl<'d> Remainder<'d> {
    /// The tree that has all the tokens as they stand.
    pub(super) fn nest(tokens: Vec<Token<'d>>) -> Self {
        let (mut tree, mut outer) = (Self::default(), Vec::new());
        let mut open = Open { may_keep: true, ..Open::default() };
        for token in tokens {
            match token {
                Token::Begin(inner, _) => outer.push(std::mem::replace(&mut open, *inner)),
                Token::End => {
                    let inner = std::mem::replace(&mut open, outer.pop().unwrap_or_default());
                    open.parts.push(Part::Open(tree.tasks.push(inner)));
                }
                Token::Todo(task, _) => open.parts.push(Part::Todo(task)),
                Token::Part(part) => open.parts.push(part),
                Token::Abandoned(_) | Token::Stopped(_) => {}
            }
        }
        tree.tasks.push(open);
        tree
    }

    /// Adds the tokens of some parts and all that is in them. `step` gives the token of each step.
    pub(super) fn tokens(
        &self,
        parts: &[Part<'d>],
        step: impl Fn(PastId) -> Option<Token<'d>>,
        tokens: &mut Vec<Token<'d>>,
    ) {
        let mut lists = vec![parts.iter()];
        while let Some(list) = lists.last_mut() {
            match list.next() {
                Some(&Part::Open(inner)) => {
                    tokens.push(Token::Begin(Box::new(self.head_of(inner)), None));
                    lists.push(self.tasks[inner].parts.iter());
                }
                Some(Part::Todo(task)) => tokens.push(Token::Todo(task.clone(), None)),
                Some(Part::Past(past)) => tokens.extend(step(*past)),
                Some(part) => tokens.push(Token::Part(part.clone())),
                None => {
                    lists.pop();
                    tokens.extend(lists.last().map(|_| Token::End));
                }
            }
        }
    }

    fn head_of(&self, id: OpenId) -> Open<'d> {
        let Open { task, alternative, terms, may_keep, live, .. } = &self.tasks[id];
        Open {
            task: task.clone(),
            alternative: *alternative,
            terms: terms.clone(),
            may_keep: *may_keep,
            live: live.clone(),
            origin: Some(id),
            ..Open::default()
        }
    }
}

/// For each token, whether anything from there on in its list has begun. `is_read` says of a task whether a step that
/// has begun had to wait for its guards.
pub(super) fn are_begun(tokens: &[Token], is_read: impl Fn(&Open) -> bool) -> Vec<bool> {
    // For each fork around the token: whether anything after it has begun, and whether anything in it has.
    let (mut is_begun, mut forks) = (false, Vec::new());
    let mut look = |token: &Token| {
        match token {
            Token::Part(Part::Past(_)) | Token::Abandoned(_) | Token::Stopped(_) => is_begun = true,
            Token::Begin(open, _) => is_begun |= is_read(open),
            Token::Part(Part::Join) => forks.push((is_begun, is_begun)),
            Token::Part(Part::Branch(_)) => forks
                .last_mut()
                .into_iter()
                .for_each(|(after, inside)| (*inside, is_begun) = (*inside || is_begun, *after)),
            Token::Part(Part::Fork { .. }) => is_begun = forks.pop().is_some_and(|(_, inside)| inside),
            _ => {}
        }
        is_begun
    };
    let mut flags: Vec<_> = tokens.iter().rev().map(&mut look).collect();
    flags.reverse();
    flags
}
