//! The tree of a solution as a flat list of tokens, so that its depth costs no stack.

use crate::ids::{BranchId, EntryId, ForkId, NodeId, PastId, StepId, Table};
use crate::solution::{Solution, Work};
use hashbrown::HashSet;

#[derive(Clone, Copy)]
pub(super) enum Token {
    Begin(NodeId),
    End,
    Todo(NodeId),
    Past(PastId),
    /// A step of an earlier attempt at the task that begins next.
    Abandoned(PastId),

    Fork(ForkId),
    Branch(BranchId),
    Join,
}

pub(super) fn flatten(
    solution: &Solution,
    [first, added]: [Option<NodeId>; 2],
    begun: &Table<StepId, Option<PastId>>,
) -> Vec<Token> {
    enum Item {
        List { from: Option<NodeId>, until: Option<NodeId> },
        Token(Token),
    }
    let (tasks, mut tokens) = (&solution.tasks, Vec::new());
    let past_of = |past: PastId| solution.running_step(past).map_or(Some(past), |step| begun[step]);
    let step_token = |step: StepId| begun[step].map_or(Token::Todo(solution.steps[step].node), Token::Past);
    let mut stack = Vec::from([added, first].map(|from| Item::List { from, until: None }));
    while let Some(item) = stack.pop() {
        let (id, until) = match item {
            Item::List { from: Some(id), until } if Some(id) != until => (id, until),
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
                tokens.push(Token::Fork(fork));
                stack.push(Item::Token(Token::Join));
                for branch in tasks.frontier.forks[fork].branches().rev() {
                    stack.extend([
                        Item::List { from: Some(tasks.frontier.branches[branch].first), until: None },
                        Item::Token(Token::Branch(branch)),
                    ]);
                }
            }
            (Work::BeginRound(_), _) => tokens.push(Token::Begin(id)),
            (Work::EndRound, _) => tokens.push(Token::End),
            (Work::Past(past), _) => {
                tokens.push(solution.running_step(past).map_or(Token::Past(past), step_token))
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
            (Work::Action(_), Some(entry)) => match solution.step_of(id) {
                Some(step) => tokens.push(step_token(step)),
                None => stack.push(parts(entry.next)),
            },
            (work, _) if work.is_marker() || matches!(work, Work::Conflict) => {}
            (_, None) => tokens.push(Token::Todo(id)),
            (_, Some(entry)) => {
                tokens.push(Token::Begin(id));
                stack.extend([Item::Token(Token::End), parts(entry.next)]);
            }
        }
    }
    tokens
}

/// For each token, whether anything from there on in its list has begun.
pub(super) fn are_begun(solution: &Solution, tokens: &[Token], guards: &HashSet<EntryId>) -> Vec<bool> {
    // For each fork around the token: whether anything after it has begun, and whether anything in it has.
    let (mut is_begun, mut forks) = (false, Vec::new());
    let mut look = |token: &Token| {
        match *token {
            Token::Past(_) | Token::Abandoned(_) => is_begun = true,
            Token::Begin(node) => {
                is_begun |= solution.entry_of(node).is_some_and(|entry| guards.contains(&entry))
            }
            Token::Join => forks.push((is_begun, is_begun)),
            Token::Branch(_) => forks
                .last_mut()
                .into_iter()
                .for_each(|(after, inside)| (*inside, is_begun) = (*inside || is_begun, *after)),
            Token::Fork(_) => is_begun = forks.pop().is_some_and(|(_, inside)| inside),
            Token::End | Token::Todo(_) => {}
        }
        is_begun
    };
    let mut flags: Vec<_> = tokens.iter().rev().map(&mut look).collect();
    flags.reverse();
    flags
}
