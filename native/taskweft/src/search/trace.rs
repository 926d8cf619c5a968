//! The choices that made a plan. Replaying them rebuilds its tree, schedule and state without searching,
//! so a plan can be plain data and those cost nothing until they are asked for.

use super::course::Ending;
use super::work::Detour;
use super::{END, Search, Work};
use crate::error::{Error, Result};
use crate::model::{Call, Form, History};

#[derive(Clone, Default)]
pub struct Trace {
    /// At which length of the log a repair abandoned the task of which entry; `END` stands for all tasks.
    pub(super) abandoned: Vec<(u32, u32)>,
    /// When each finished step started, where there is a temporal network.
    pub(super) starts: Vec<i64>,
    /// Where in the log a branch was skipped (`true`), or a task given up by choice.
    pub(super) detours: Vec<(u32, bool)>,
    /// For each method, goal and `achieve`, which of its ways was taken.
    choices: Vec<u32>,
}

impl Trace {
    /// Words of 32 bits: the format's version, counts of pairs, the pairs, and then the choices.
    /// Version 1 has abandonings and starts. Version 2 adds detours, and is written only where there are any.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(12 + 4 * self.choices.len());
        let mut put = |word: u32| bytes.extend_from_slice(&word.to_le_bytes());
        let counts = [self.abandoned.len(), self.starts.len(), self.detours.len()];
        let version = if self.detours.is_empty() { 1 } else { 2 };
        put(version as u32);
        counts[..=version].iter().for_each(|count| put(*count as u32));
        self.abandoned.iter().flat_map(|&(length, entry)| [length, entry]).for_each(&mut put);
        self.starts.iter().flat_map(|start| [*start as u32, (start >> 32) as u32]).for_each(&mut put);
        self.detours.iter().flat_map(|&(at, is_skip)| [at, is_skip.into()]).for_each(&mut put);
        self.choices.iter().copied().for_each(put);
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let words: Vec<_> = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
        let (abandoned, starts, detours, mut rest) = match &words[..] {
            [1, abandoned, starts, rest @ ..] => (abandoned, starts, &0, rest),
            [2, abandoned, starts, detours, rest @ ..] => (abandoned, starts, detours, rest),
            _ => return Err(foreign()),
        };
        let mut pairs = |count: &u32| {
            rest.split_off(..2 * *count as usize).map(|words| words.as_chunks().0.iter()).ok_or_else(foreign)
        };
        let abandoned = pairs(abandoned)?.map(|&[length, entry]| (length, entry)).collect();
        let starts =
            pairs(starts)?.map(|&[low, high]| i64::from(high & 0xf_ffff) << 32 | i64::from(low)).collect();
        let detours = pairs(detours)?.map(|&[at, is_skip]| (at, is_skip != 0)).collect();
        Ok(Self { abandoned, starts, detours, choices: rest.to_vec() })
    }
}

pub(super) fn foreign() -> Error {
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
        let (mut choices, mut detours) = (Vec::with_capacity(self.log.len() - self.steps.len()), Vec::new());
        for (entry, at) in self.log.iter().zip(0..) {
            match self.agenda.node(entry.node).work {
                Work::Detour(Detour::Skip) => detours.push((at, true)),
                Work::Detour(Detour::GiveUp(_)) => detours.push((at, false)),
                work => choices.extend(is_choice(work).then_some(entry.nth)),
            }
        }
        Trace {
            abandoned: self.abandoned.clone(),
            starts: self.course.as_ref().map_or_else(Vec::new, |course| course.starts.clone()),
            detours,
            choices,
        }
    }

    /// The method traversal record: the alternative taken at each method, in order. Lower is preferred.
    pub fn traversal_record(&self) -> impl DoubleEndedIterator<Item = u32> {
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
        (course.detours.skips_before, course.detours.retries_before, course.detours.is_hasty) = (0, 0, false);
        self.restart()?;
        let mut detours = trace.detours.iter().peekable();
        let (mut choices, mut abandoned) = (trace.choices.iter(), trace.abandoned.iter().peekable());
        loop {
            while let Some((_, entry)) = abandoned.next_if(|(at, _)| *at as usize == self.log.len()) {
                self.abandon(*entry)?;
            }
            let head = self.agenda.nodes.get(self.head as usize).filter(|_| self.log.len() < length);
            let Some(work) = head.map(|node| node.work) else { return Ok(()) };
            self.memory.is_off = true;
            let followed = match detours.next_if(|(at, _)| *at as usize == self.log.len()) {
                Some((_, is_skip)) => self.replay_detour(*is_skip)?,
                None if self.follow_course()? => !self.retreating,
                None if is_choice(work) => self.follow(work, *choices.next().ok_or_else(foreign)?)?,
                None => self.start()?,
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
        let mut followed = self.decide(&self.first_choice())?;
        for _ in 0..nth {
            let Some(choice) = self.choices.pop() else { return Ok(false) };
            self.rewind(choice.mark);
            followed = self.decide(&choice)?;
        }
        Ok(followed)
    }
}
