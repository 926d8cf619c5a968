//! Builds a remainder from the tokens of a solution. A task that is over leaves only its steps.

use super::history::History;
use super::remainder::{Open, Part, Remainder, Task};
use super::tokens::Token;
use crate::ids::{BranchId, Id, NodeId, PastId};
use crate::model::{ForEach, Form, Guard, Pointer};
use crate::optimise::Blueprint;
use crate::solution::{Order, Rank, SETTLED, Solution, Work};
use crate::state::Patch;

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

pub(super) struct Builder<'a, 'd> {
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
    /// The tasks that are to be planned afresh.
    fresh: Vec<NodeId>,
}

impl<'a, 'd> Builder<'a, 'd> {
    pub(super) fn new(solution: &'a Solution<'d>, history: &'a mut History, news: Option<&'a Patch>) -> Self {
        let (remainder, parts, frames, abandoned, counts) = Default::default();
        Self {
            solution,
            history,
            news,
            remainder,
            parts,
            frames,
            open_forks: 0,
            abandoned,
            counts,
            fresh: Vec::new(),
        }
    }

    pub(super) fn build(mut self, tokens: &[Token], are_begun: &[bool]) -> Remainder<'d> {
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
        self.remainder.in_hand =
            self.solution.problem.minimize.map(|_| Blueprint::of_tasks(self.solution, &self.fresh));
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
        self.fresh.push(node);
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
