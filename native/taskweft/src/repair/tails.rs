//! Keeps the tree of a runner small while a deferred task calls itself for ever.
//!
//! This is tail-call elimination. A task is *spent* if all that it has left is its last part. In a long chain of those,
//! one that has taken the same way as a task above it adds nothing: the outer one is reconsidered first, and its `while`
//! is the same. So it is cut out with its finished steps. The innermost tasks stay, since a failure falls back on them.

use hashbrown::HashSet;

use super::remainder::{Open, Part, Remainder};
use super::tokens::Token;
use crate::ids::{Id, OpenId};
use crate::solution::Work;

const INNERMOST: usize = 4;

/// The first `finished` steps have finished.
pub(super) fn shorten(tree: &mut Remainder, finished: usize) {
    let is_over = |part: &Part| matches!(part, Part::Past(step) if step.index() < finished);
    let mut is_seen = vec![false; tree.tasks.len()];
    for head in tree.tasks.ids().rev() {
        let tail = |task: &OpenId| match (tree.tasks[*task].parts.split_last(), &tree.tasks[*task].terms) {
            (Some((Part::Open(last), rest)), terms) if rest.iter().all(is_over) && terms.is_empty() => {
                Some(*last)
            }
            _ => None,
        };
        let chain = std::iter::successors(Some(head), tail);
        let chain: Vec<_> =
            chain.take_while(|task| !std::mem::replace(&mut is_seen[task.index()], true)).collect();
        // A loop or a `defer` is known by its place in its method, and so goes or stays with that.
        let levels: Vec<_> =
            chain.chunk_by(|_, inner| !matches!(tree.tasks[*inner].work(), Some(Work::Method(_)))).collect();
        let (mut ways, mut above) = (HashSet::new(), None);
        for (at, level) in levels.iter().enumerate().take_while(|_| levels.len() > 2 * INNERMOST) {
            let task = &tree.tasks[level[0]];
            let frame = task.live.as_ref().map_or(&[][..], |live| &live.frame);
            let way = task
                .work()
                .map(|work| work.fingerprint().with(task.alternative.into(), 0).with_values(frame));
            if ways.insert(way) || at + INNERMOST >= levels.len() {
                if let Some(last) = above.and_then(|above| tree.tasks[above].parts.last_mut()) {
                    *last = Part::Open(level[0]);
                }
                above = level.last().copied();
            } else {
                level.iter().for_each(|task| tree.tasks[*task] = Open::default());
            }
        }
    }
    // Nesting its tokens anew leaves out what has been cut.
    let mut tokens = Vec::new();
    tree.root().inspect(|root| {
        tree.tokens(&tree.tasks[*root].parts, |step| Some(Token::Part(Part::Past(step))), &mut tokens)
    });
    *tree = Remainder::nest(tokens);
}
