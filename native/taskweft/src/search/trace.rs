//! The choices that made a plan. Replaying them rebuilds its tree, schedule and state without searching,
//! so a plan can be plain data and those cost nothing until they are asked for.

use super::course::Ending;
use super::{END, History, Search, Work};
use crate::document::Call;
use crate::error::{Error, Result};
use crate::model::Form;
use crate::state::FingerprintMap;

#[derive(Clone, Default)]
pub struct Trace {
    /// At which length of the log a repair abandoned the task of which entry; `END` stands for all tasks.
    pub(super) abandoned: Vec<(u32, u32)>,
    /// When each finished step started, where there is a temporal network.
    pub(super) starts: Vec<i64>,
    /// For each method, goal and `achieve`, which of its ways was taken.
    choices: Vec<u32>,
}

/// Stored plans carry this, so that a later release can tell how to read them.
const VERSION: u32 = 1;

impl Trace {
    /// Words of 32 bits: the version, the two counts, two words for each abandoning and each start, then the choices.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(12 + 4 * self.choices.len());
        let mut put = |word: u32| bytes.extend_from_slice(&word.to_le_bytes());
        [VERSION, self.abandoned.len() as u32, self.starts.len() as u32].into_iter().for_each(&mut put);
        self.abandoned.iter().flat_map(|&(length, entry)| [length, entry]).for_each(&mut put);
        self.starts.iter().flat_map(|start| [*start as u32, (start >> 32) as u32]).for_each(&mut put);
        self.choices.iter().copied().for_each(put);
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let words: Vec<_> = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
        let [VERSION, abandoned, starts, rest @ ..] = &words[..] else { return Err(foreign()) };
        let mut rest = rest;
        let mut pairs = |count: &u32| {
            rest.split_off(..2 * *count as usize).map(|words| words.as_chunks().0.iter()).ok_or_else(foreign)
        };
        let abandoned = pairs(abandoned)?.map(|&[length, entry]| (length, entry)).collect();
        let starts =
            pairs(starts)?.map(|&[low, high]| i64::from(high & 0xf_ffff) << 32 | i64::from(low)).collect();
        Ok(Self { abandoned, starts, choices: rest.to_vec() })
    }
}

fn foreign() -> Error {
    Error::argument("the plan does not follow from its domain; was it changed after it was made?")
}

fn is_choice(work: Work) -> bool {
    matches!(
        work,
        Work::Method(_) | Work::Again(_) | Work::Stepwise(_) | Work::Form(Form::Goal(_) | Form::Achieve(_))
    )
}

impl Search<'_> {
    pub fn trace(&self) -> Trace {
        let mut choices = Vec::with_capacity(self.log.len() - self.steps.len());
        choices.extend(
            self.log
                .iter()
                .filter(|entry| is_choice(self.agenda.node(entry.node).work))
                .map(|entry| entry.nth),
        );
        Trace {
            abandoned: self.abandoned.clone(),
            starts: self.course.as_ref().map_or_else(Vec::new, |course| course.starts.clone()),
            choices,
        }
    }

    /// The method traversal record: the alternative taken at each method, in order. Lower is preferred.
    pub fn traversal_record(&self) -> impl Iterator<Item = u32> {
        let methods = self.log.iter().filter(|entry| matches!(self.agenda.node(entry.node).work, work @ Work::Method(_) if work.is_shown(self.domain)));
        methods.map(|entry| entry.alternative)
    }

    /// Rebuilds a plan that an earlier search found. `steps` begin with those that were finished before any repair.
    pub fn recall(&mut self, trace: &Trace, steps: Vec<Call>, history: History) -> Result<()> {
        self.course().history = history;
        self.replay(trace, steps)
    }

    pub(super) fn replay(&mut self, trace: &Trace, steps: Vec<Call>) -> Result<()> {
        let count = steps.len();
        self.replay_until(trace, steps, usize::MAX)?;
        if self.head == END && self.steps.len() == count { Ok(()) } else { Err(foreign()) }
    }

    /// Follows the trace until the log is `length` long, with every abandoning up to there.
    pub(super) fn replay_until(&mut self, trace: &Trace, steps: Vec<Call>, length: usize) -> Result<()> {
        let course = self.course();
        (course.forced, course.ending, course.overlooks_time) = (steps, Ending::Open, true);
        (course.starts, course.redone, course.avoids_repeats) = (trace.starts.clone(), Vec::new(), false);
        self.restart()?;
        let (mut choices, mut abandoned) = (trace.choices.iter(), trace.abandoned.iter().peekable());
        loop {
            while let Some((_, entry)) = abandoned.next_if(|(at, _)| *at as usize == self.log.len()) {
                self.abandon(*entry)?;
            }
            let Some(node) = self.agenda.nodes.get(self.head as usize).filter(|_| self.log.len() < length)
            else {
                return Ok(());
            };
            self.memory.is_off = true;
            let followed = match node.work {
                work if is_choice(work) => self.follow(work, *choices.next().ok_or_else(foreign)?)?,
                _ => self.start()?,
            };
            if !followed {
                return Err(foreign());
            }
        }
    }

    fn follow(&mut self, work: Work, nth: u32) -> Result<bool> {
        if let Work::Form(Form::Achieve(_)) | Work::Again(Form::Achieve(_)) | Work::Stepwise(_) = work {
            return self.follow_achieve(nth);
        }
        self.choices.clear();
        self.frames.clear();
        let mut followed = self.decide(self.first_choice())?;
        for _ in 0..nth {
            let Some(choice) = self.choices.pop() else { return Ok(false) };
            self.rewind(choice.mark);
            followed = self.decide(choice)?;
        }
        Ok(followed)
    }

    /// The first step of a task, counting the attempts at it that earlier repairs gave up.
    fn first_attempt(&self, entry: u32) -> usize {
        let earlier = self
            .abandoned
            .iter()
            .rev()
            .fold(entry, |entry, (length, before)| if *length == entry { *before } else { entry });
        self.log.get(earlier as usize).map_or(0, |entry| entry.first_step as usize)
    }

    /// Gives up what is left of a task, and puts the task back to be planned from the present state.
    pub(super) fn abandon(&mut self, entry: u32) -> Result<()> {
        let mut finished = FingerprintMap::default();
        self.calls(self.first_attempt(entry)).iter().for_each(|call| _ = finished.insert(call.print(), ()));
        let mut redone = std::mem::take(&mut self.course().redone);
        redone.retain(|(task, _)| self.entry_of(*task).is_some_and(|began| began < entry));
        self.abandoned.push((self.log.len() as u32, entry));
        self.timeline.iter_mut().for_each(|timeline| timeline.abandon(if entry == END { 0 } else { entry }));
        self.head = if entry == END {
            self.push_top_level()?
        } else {
            let (task, first) = (self.log.get(entry as usize).ok_or_else(foreign)?.node, self.agenda.len());
            let (node, after) = (self.agenda.node(task), self.agenda.after(task));
            let work = if let Work::Round(for_each, _) = node.work {
                Work::Round(for_each, None)
            } else {
                node.work
            };
            self.agenda.push_copy(work, task, node.parent);
            self.agenda.chain(first, after)
        };
        redone.push((if entry == END { END } else { self.head }, finished));
        self.course().redone = redone;
        self.commit();
        Ok(())
    }
}
