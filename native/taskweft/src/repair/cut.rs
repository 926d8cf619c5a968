//! Cuts a solution at the present: what has happened goes to the history, and the rest is the remainder.
//!
//! A task is *begun* if one of its steps is, if a later one in its list is, or if a step that has begun had to wait
//! for its guards. Any other is planned afresh.

use hashbrown::HashSet;

use super::history::{Effects, History, Named, PastStep};
use super::remainder::{Open, Part, Remainder, Task};
use crate::error::{Error, Result};
use crate::ids::{BranchId, EntryId, ForkId, Id, NodeId, PastId, StepId, Table};
use crate::model::{ForEach, Form, Guard, Observation, Pointer};

use crate::solution::{Order, Rank, SETTLED, Solution, Work};
use crate::state::Patch;
use crate::time::Millis;

/// How far a plan has come. Steps are given by their places in it.
#[derive(Default)]
pub struct Progress {
    /// Each with the time at which it ended, if that is known.
    pub finished: Vec<(usize, Option<Millis>)>,
    pub running: Vec<usize>,
    /// The steps whose calls must not come again.
    pub banned: Vec<usize>,
    pub banned_calls: Vec<Named>,
    pub seen: Observation,
}

/// The tree of a solution, flattened so that its depth costs no stack.
#[derive(Clone, Copy)]
enum Token {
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

/// `added` is a list of new tasks, which come after all others.
pub(super) fn cut<'d>(
    solution: &Solution<'d>,
    added: Option<NodeId>,
    history: &mut History,

    progress: &Progress,
) -> Result<Remainder<'d>> {
    solution.world.state.meter.spend(32 * solution.tasks.nodes.len())?;
    let begun = extend(history, solution, progress)?;
    let guards = causes(solution, history, &begun)?;
    let tokens =
        flatten(solution, [solution.log.first().map(|entry| entry.node).or(solution.head), added], &begun);
    Ok(Builder::new(solution, history, Some(&progress.seen.patch))
        .build(&tokens, &are_begun(solution, &tokens, &guards)))
}

/// The remainder of a solution whose steps are the history, with every task left just as far as it has come.
pub(super) fn verbatim<'d>(
    solution: &Solution<'d>,
    first: Option<NodeId>,
    history: &mut History,
) -> Remainder<'d> {
    let tokens = flatten(solution, [first, None], &history.steps.ids().map(Some).collect());
    Builder::new(solution, history, None).build(&tokens, &vec![true; tokens.len()])
}

/// Adds the steps that have begun to the history, and gives the past step that each has become.
fn extend(
    history: &mut History,
    solution: &Solution,
    progress: &Progress,
) -> Result<Table<StepId, Option<PastId>>> {
    let (slots, mut begun): (_, Table<StepId, _>) =
        (solution.schedule()?, vec![None; solution.steps.len()].into());
    let named = |place: usize| {
        (place < slots.len()).then(|| Named::of(&solution.call(solution.step_at(place)), solution.domain))
    };
    let (earlier, mut finished, mut running) =
        (history.finished, progress.finished.clone(), progress.running.clone());
    // The order on the state is the order of planning.
    finished.sort_unstable_by_key(|(place, _)| solution.step_at(*place));
    running.sort_unstable_by_key(|place| solution.step_at(*place));
    history.now = finished
        .iter()
        .filter_map(|(_, end)| *end)
        .chain([progress.seen.elapsed])
        .fold(history.now, |now, time| now.max(time.0));
    let was_running = history.steps.items_mut().split_off(earlier);
    for (place, end) in finished
        .iter()
        .map(|(place, end)| (*place, Some(*end)))
        .chain(running.iter().map(|place| (*place, None)))
    {
        let (call, slot, step) =
            (named(place).ok_or_else(crate::replay::foreign)?, &slots[place], solution.step_at(place));
        let start = match (was_running.get(step.index()), end) {
            (Some(running), _) => running.times.0,
            (None, Some(Some(end))) => (end.0 - slot.duration.0).max(0),
            (None, None) if progress.seen.elapsed.0 > 0 => slot.start.0.min(history.now),
            (None, _) => slot.start.0,
        };
        let end = match end {
            Some(end) => end.map_or(slot.end().0, |end| end.0.max(start)),
            None => (start + slot.duration.0).max(history.now),
        };
        let is_abandoned = was_running.get(step.index()).is_some_and(|running| running.is_abandoned);
        let number = Some((earlier + step.index()) as u32);
        begun[step] = Some(history.steps.push(PastStep {
            call,
            times: (start, end),
            is_abandoned,
            number,
            effects: Effects::default(),
        }));
    }
    history.finished += finished.len();
    history.news.push((history.finished, progress.seen.patch.clone()));
    history.banned.extend(
        progress.banned.iter().filter_map(|place| named(*place)).chain(progress.banned_calls.iter().cloned()),
    );
    Ok(begun)
}

/// The entries whose guards are in the past. A step cannot have begun before one that it waits for has finished.
fn causes(
    solution: &Solution,
    history: &History,
    begun: &Table<StepId, Option<PastId>>,
) -> Result<HashSet<EntryId>> {
    let has_finished = |step: StepId| begun[step].is_some_and(|past| !history.is_running(past));
    let (guards, missing) = match &solution.timeline {
        Some(timeline) => {
            let causes = timeline.causes(|step| begun[step].is_some(), has_finished);
            (causes.guards, causes.missing)
        }
        None => {
            let awaited = begun.ids().find(|step| !has_finished(*step));
            (
                Vec::new(),
                begun.ids().find(|step| Some(*step) > awaited && begun[*step].is_some()).zip(awaited),
            )
        }
    };
    let Some((step, awaited)) = missing else { return Ok(guards.into_iter().collect()) };
    let (state, places) = (if has_finished(step) { "finished" } else { "running" }, solution.places());
    Err(Error::argument(format!(
        "step {} is given as {state}, but it waits for step {}, which has not finished",
        places[step], places[awaited]
    )))
}

fn flatten(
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
            (Work::Kept(..), Some(entry)) => stack.push(parts(entry.next)),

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
fn are_begun(solution: &Solution, tokens: &[Token], guards: &HashSet<EntryId>) -> Vec<bool> {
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

/// How many parts have been made that are still to plan, and that are running.
#[derive(Clone, Copy, Default, PartialEq)]
struct Counts {
    to_plan: usize,
    running: usize,
}

/// A task, a fork or a branch whose parts are those from `start` on.
struct Frame {
    start: usize,
    counts: Counts,
    task: Option<(NodeId, Vec<PastId>)>,
}

struct Builder<'a, 'd> {
    solution: &'a Solution<'d>,
    history: &'a mut History,
    /// None leaves everything as it stands.
    news: Option<&'a Patch>,
    remainder: Remainder<'d>,
    parts: Vec<Part<'d>>,
    frames: Vec<Frame>,
    open_forks: usize,
    abandoned: Vec<PastId>,
    counts: Counts,
}

impl<'a, 'd> Builder<'a, 'd> {
    fn new(solution: &'a Solution<'d>, history: &'a mut History, news: Option<&'a Patch>) -> Self {
        let (remainder, parts, frames, abandoned, counts) = Default::default();
        Self { solution, history, news, remainder, parts, frames, open_forks: 0, abandoned, counts }
    }

    fn build(mut self, tokens: &[Token], are_begun: &[bool]) -> Remainder<'d> {
        let (frontier, mut skipped) = (&self.solution.tasks.frontier, 0);
        for (at, (&token, &is_begun)) in tokens.iter().zip(are_begun).enumerate() {
            match token {
                Token::Begin(_) if skipped > 0 => skipped += 1,
                Token::End if skipped > 0 => skipped -= 1,
                _ if skipped > 0 => {}
                Token::Begin(node) if is_begun || self.keeps_round(node) => {
                    let task = Some((node, std::mem::take(&mut self.abandoned)));
                    self.frames.push(Frame { start: self.parts.len(), counts: self.counts, task });
                }
                Token::Begin(node) | Token::Todo(node) => {
                    skipped = usize::from(matches!(token, Token::Begin(_)));
                    self.put_back(node);
                }
                Token::End => self.end_task(is_begun),
                Token::Past(step) => self.push(Part::Past(step)),

                Token::Abandoned(step) => {
                    self.history.steps[step].is_abandoned = true;
                    self.abandoned.push(step);
                }
                Token::Fork(fork) => {
                    let fork = &frontier.forks[fork];
                    let order = fork
                        .successors
                        .iter()
                        .map(|&(before, after)| (fork.number_of(before), fork.number_of(after)))
                        .collect();
                    self.open_forks += 1;
                    self.open(Part::Fork { order, interleave: fork.interleave });
                }
                Token::Branch(_) | Token::Join => {
                    if !matches!(tokens[at - 1], Token::Fork(_)) {
                        self.end_branch();
                    }
                    if let Token::Branch(branch) = token {
                        self.open(Part::Branch(self.rank(branch)))
                    } else {
                        self.end_fork()
                    }
                }
            }
        }
        self.remainder.tasks.push(Open { parts: self.parts, may_keep: true, ..Open::default() });
        self.remainder
    }

    /// A repair tries the branches in the order that they had.
    fn rank(&self, branch: BranchId) -> Rank {
        let branch = &self.solution.tasks.frontier.branches[branch];
        match branch.state.entered.filter(|_| self.solution.mode.order == Order::Free) {
            Some(entry) => entry.index() as Rank,
            None => branch.written_rank.max(0),
        }
    }

    fn push(&mut self, part: Part<'d>) {
        match part {
            Part::Past(step) => self.counts.running += usize::from(self.history.is_running(step)),
            _ => self.counts.to_plan += 1,
        }
        self.parts.push(part);
    }

    fn open(&mut self, part: Part<'d>) {
        self.frames.push(Frame { start: self.parts.len(), counts: self.counts, task: None });
        self.parts.push(part);
    }

    fn end_branch(&mut self) {
        if let Some(frame) = self.frames.pop().filter(|frame| frame.counts.to_plan == self.counts.to_plan) {
            self.parts[frame.start] = Part::Branch(SETTLED);
        }
    }

    /// A fork that is over leaves only its steps. Beside other branches it stays, since no resource is kept across it.
    fn end_fork(&mut self) {
        self.open_forks -= 1;
        match self.frames.pop().filter(|frame| frame.counts == self.counts && self.open_forks == 0) {
            Some(done) => {
                self.parts.extract_if(done.start.., |part| !matches!(part, Part::Past(_))).for_each(drop)
            }
            None => self.parts.push(Part::Join),
        }
    }

    fn task(&self, node: NodeId) -> Task<'d> {
        let work = match self.solution.tasks.nodes[node].work {
            Work::BeginRound(for_each) => Work::Round(for_each),
            Work::Stepwise(form) => Work::Again(form),
            work => work,
        };
        Task { work, args: self.solution.tasks.args(node).to_vec() }
    }

    /// The `achieve` that the innermost task is.
    fn achieving(&self) -> Option<&'d Form> {
        let (node, _) = self.frames.last()?.task.as_ref()?;
        self.solution.tasks.nodes[*node]
            .work
            .form()
            .filter(|form| matches!(form, Form::Achieve(_)) && self.news.is_some())
    }

    fn put_back(&mut self, node: NodeId) {
        // The steps that an `achieve` has left may no longer reach its goal, so it looks for new ones.
        if self.achieving().is_some() {
            return;
        }
        let (task, abandoned) = (self.task(node), std::mem::take(&mut self.abandoned));
        let part = match abandoned.is_empty() {
            true => Part::Todo(task),
            false => {
                Part::Open(self.remainder.tasks.push(Open { task: Some(task), abandoned, ..Open::default() }))
            }
        };
        self.push(part);
    }

    fn end_task(&mut self, is_followed: bool) {
        let achieve = self.achieving().filter(|_| !is_followed);
        let Some(Frame { start, counts, task: Some((node, abandoned)) }) = self.frames.pop() else { return };
        let task = self.task(node);
        // A goal that was put back is part of the goal that it came from.
        if matches!(task.work, Work::Again(_)) {
            return;
        }
        achieve
            .inspect(|form| self.push(Part::Todo(Task { work: Work::Again(form), args: task.args.clone() })));
        if counts == self.counts {
            return abandoned.into_iter().for_each(|step| self.push(Part::Past(step)));
        }
        let (solution, entry) = (self.solution, self.solution.entry_of(node));
        let alternative = entry.map_or(0, |entry| solution.log[entry].alternative);
        let terms = solution
            .timeline
            .as_ref()
            .zip(entry)
            .map(|(timeline, entry)| timeline.terms_of(entry))
            .unwrap_or_default();
        let open = Open {
            task: Some(task),
            alternative,
            terms,
            parts: self.parts.split_off(start),
            may_keep: true,
            abandoned,
            entry,
            reads: Vec::new(),
        };
        let open = self.remainder.tasks.push(open);
        self.push(Part::Open(open));
    }

    /// A round that has not begun keeps its subtasks, unless there is news of what its loop chooses keys by.
    fn keeps_round(&self, node: NodeId) -> bool {
        matches!(self.solution.tasks.nodes[node].work, Work::BeginRound(for_each) if !self.news.is_some_and(|news| has_news_of(self.solution, for_each, news)))
    }
}

/// Whether the news is of a variable that a loop chooses its keys by.
pub(super) fn has_news_of(solution: &Solution, for_each: &ForEach, news: &Patch) -> bool {
    let (state, mut has_news) = (&solution.world.state, false);
    let variable = |cell| state.origin(cell).variable;
    let mut look = |pointer: &Pointer| {
        state.meter.charge(news.len() / 4);
        has_news = has_news || news.iter().any(|(cell, _)| variable(*cell) == variable(pointer.start));
    };
    for guard in &for_each.guards {
        match guard {
            Guard::Each(_, range) => look(range),
            guard => guard.expr().into_iter().for_each(|expr| expr.visit_pointers(&mut look)),
        }
    }
    has_news
}
