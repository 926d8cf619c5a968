//! Builds a remainder from the tokens of a plan. A task that is over leaves only its steps.

use super::history::History;
use super::remainder::{Open, Part, Remainder, Task};
use super::tokens::Token;
use crate::ids::{NodeId, PastId};
use crate::model::{ForEach, Form, Guard, Pointer};
use crate::solution::{SETTLED, Solution, Work};
use crate::state::Patch;

/// How many parts have been made that are still to plan, and that are running.
#[derive(Clone, Copy, Default, PartialEq)]
struct Counts {
    to_plan: usize,
    running: usize,
}

/// A task, a fork or a branch whose parts are those from `start` on.
struct Frame<'d> {
    start: usize,
    counts: Counts,
    /// With the length of the record before it.
    task: Option<(Box<Open<'d>>, usize)>,
}

#[derive(Default)]
pub(super) struct Built<'d> {
    pub(super) remainder: Remainder<'d>,
    /// The tasks that are to be planned afresh.
    pub(super) fresh: Vec<NodeId>,
    /// The calls of methods that are over.
    pub(super) finished: Vec<Task<'d>>,
    /// The traversal record of the tasks that are not over.
    pub(super) record: Vec<u32>,
}

pub(super) struct Builder<'a, 'd> {
    solution: &'a Solution<'d>,
    history: &'a mut History,
    /// The variables that were observed to change. None converts an old plan, and plans nothing again.
    news: Option<Vec<u32>>,
    built: Built<'d>,
    parts: Vec<Part<'d>>,
    frames: Vec<Frame<'d>>,
    open_forks: usize,
    abandoned: Vec<PastId>,
    counts: Counts,
}

impl<'a, 'd> Builder<'a, 'd> {
    pub(super) fn new(solution: &'a Solution<'d>, history: &'a mut History, news: Option<&'a Patch>) -> Self {
        let (built, parts, frames, abandoned, counts) = Default::default();
        let news = news.map(|news| variables_in(solution, news));
        Self { solution, history, news, built, parts, frames, open_forks: 0, abandoned, counts }
    }

    pub(super) fn build(mut self, tokens: Vec<Token<'d>>, are_begun: &[bool]) -> Built<'d> {
        let mut skipped = 0;
        for (token, &is_begun) in tokens.into_iter().zip(are_begun) {
            let recorded = self.built.record.len();
            if let Token::Begin(open, _) = &token {
                self.built.record.extend(open.choice(self.solution.domain));
            }
            match token {
                Token::Begin(..) if skipped > 0 => skipped += 1,
                Token::End if skipped > 0 => skipped -= 1,
                _ if skipped > 0 => {}
                Token::Begin(mut open, _) if is_begun || self.keeps_round(&open) => {
                    open.abandoned = std::mem::take(&mut self.abandoned);
                    self.frames.push(Frame {
                        start: self.parts.len(),
                        counts: self.counts,
                        task: Some((open, recorded)),
                    });
                }
                Token::Begin(open, node) => {
                    skipped = 1;
                    self.put_back(open.task, node);
                }
                Token::Todo(task, node) => self.put_back(Some(task), node),
                Token::Stopped(task) => self.put_back(Some(task), None),
                Token::End => self.end_task(is_begun),
                Token::Abandoned(step) => {
                    self.history.steps[step].is_abandoned = true;
                    self.abandoned.push(step);
                }
                Token::Part(part) => self.take(part),
            }
        }
        self.built.remainder.tasks.push(Open { parts: self.parts, may_keep: true, ..Open::default() });
        self.built
    }

    fn take(&mut self, part: Part<'d>) {
        let follows_fork = matches!(self.parts.last(), Some(Part::Fork { .. }));
        if matches!(part, Part::Branch(_) | Part::Join) && !follows_fork {
            self.end_branch();
        }
        match part {
            Part::Join => self.end_fork(),
            Part::Fork { .. } | Part::Branch(_) => {
                self.open_forks += usize::from(matches!(part, Part::Fork { .. }));
                self.frames.push(Frame { start: self.parts.len(), counts: self.counts, task: None });
                self.parts.push(part);
            }
            _ => self.push(part),
        }
    }

    fn push(&mut self, part: Part<'d>) {
        match part {
            Part::Past(step) => self.counts.running += usize::from(self.history.is_running(step)),
            _ => self.counts.to_plan += 1,
        }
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

    /// The `achieve` that the innermost task is.
    fn achieving(&self) -> Option<&'d Form> {
        let (open, _) = self.frames.last()?.task.as_ref()?;
        open.work()?.form().filter(|form| matches!(form, Form::Achieve(_)) && self.news.is_some())
    }

    /// There is no task where an edit of the domain has taken it away.
    fn put_back(&mut self, task: Option<Task<'d>>, node: Option<NodeId>) {
        self.built.fresh.extend(node);
        // The steps that an `achieve` has left may no longer reach its goal, so it looks for new ones. And work that
        // was to be done again may no longer be needed.
        if self.achieving().is_some() || task.as_ref().is_some_and(|task| matches!(task.work, Work::Redo)) {
            return;
        }
        let part = match (task, std::mem::take(&mut self.abandoned)) {
            (Some(task), abandoned) if abandoned.is_empty() => Part::Todo(task),
            (task, abandoned) => {
                Part::Open(self.built.remainder.tasks.push(Open { task, abandoned, ..Open::default() }))
            }
        };
        self.push(part);
    }

    fn end_task(&mut self, is_followed: bool) {
        let achieve = self.achieving().filter(|_| !is_followed);
        let Some(Frame { start, counts, task: Some((mut open, recorded)) }) = self.frames.pop() else {
            return;
        };
        // A goal that was put back is part of the goal that it came from.
        if matches!(open.work(), Some(Work::Again(_) | Work::Redo)) {
            return;
        }
        if let Some((form, task)) = achieve.zip(open.task.as_ref()) {
            self.push(Part::Todo(Task { work: Work::Again(form), args: task.args.clone() }));
        }
        if counts == self.counts && (open.may_keep || is_followed) {
            self.built.record.truncate(recorded);
            self.built.finished.extend(open.task.filter(|task| matches!(task.work, Work::Method(_))));
            return open.abandoned.into_iter().for_each(|step| self.push(Part::Past(step)));
        }
        open.parts = self.parts.split_off(start);
        let open = self.built.remainder.tasks.push(*open);
        self.push(Part::Open(open));
    }

    /// A round that has not begun keeps its subtasks, unless there is news of what its loop chooses keys by.
    fn keeps_round(&self, open: &Open) -> bool {
        matches!(open.work(), Some(Work::Round(for_each)) if !self.news.as_ref().is_some_and(|news| has_news_of(self.solution, for_each, news)))
    }
}

pub(super) fn variables_in(solution: &Solution, news: &Patch) -> Vec<u32> {
    let mut variables =
        Vec::from_iter(news.iter().map(|(cell, _)| solution.world.state.origin(*cell).variable));
    variables.sort_unstable();
    variables.dedup();
    variables
}

/// Whether a loop chooses its keys by one of these variables, which are sorted.
pub(super) fn has_news_of(solution: &Solution, for_each: &ForEach, news: &[u32]) -> bool {
    let (state, mut has_news) = (&solution.world.state, false);
    let mut look =
        |pointer: &Pointer| has_news |= news.binary_search(&state.origin(pointer.start).variable).is_ok();
    for guard in &for_each.guards {
        match guard {
            Guard::Each(_, range) => look(range),
            guard => guard.expr().into_iter().for_each(|expr| expr.visit_pointers(&mut look)),
        }
    }
    has_news
}
