//! The choices that made a plan, and their stored form.
//!
//! A trace is words of 32 bits, the first of which is the version of its format:
//!
//! | Version | Holds after that |
//! |---|---|
//! | 1 | counts of abandoned tasks and of starts, two words for each of those, and the choices |
//! | 2 | the same, with a third count and list: the detours of a repair out of order |
//! | 3 | the mode, counts of choices and of picks, those, and then a repair's record as JSON |
//!
//! A plan in written order that has not been repaired is version 1 with empty lists, and any other is version 3.

use crate::error::{Error, Result};
use crate::ids::{Id, NodeId, StepId, Table};
use crate::model::Form;
use crate::schedule::Sharing;
use crate::solution::{Mode, Order, Solution, Work};

const MODES: [(Order, Sharing); 6] = [
    (Order::Written, Sharing::FirstCome),
    (Order::Free, Sharing::FirstCome),
    (Order::Free, Sharing::Deferred),
    (Order::Mixed, Sharing::FirstCome),
    (Order::Mixed, Sharing::Deferred),
    (Order::Written, Sharing::Deferred),
];

#[derive(Clone, Default)]
pub struct Trace {
    pub(super) mode: Mode,
    /// The way that was taken at each task that has several.
    pub(crate) choices: Vec<u32>,
    /// For each call that an `achieve` made: twice its place in the plan, or twice its past step plus one.
    /// With none, the calls are the next steps of the plan.
    pub(super) picks: Vec<u32>,
    /// What had happened before the plan, if it is a repair.
    pub(crate) record: Vec<u8>,
    pub(crate) old: OldLists,
    /// It has no choices for half-done tasks, each of which goes on as it stands.
    pub(super) is_converted: bool,
}

/// The lists of a repaired plan in version 1 or 2.
#[derive(Clone, Default)]
pub(crate) struct OldLists {
    /// A length of the log, and the entry whose task was given up there.
    pub(crate) abandoned: Vec<[u32; 2]>,
    /// When each finished step started.
    pub(crate) starts: Vec<i64>,
    /// A length of the log, and whether a branch was skipped there.
    pub(crate) detours: Vec<[u32; 2]>,
}

impl Trace {
    pub(crate) fn of(solution: &Solution, record: Vec<u8>) -> Self {
        let mut trace = Self { mode: solution.mode, record, ..Self::default() };
        let (mut places, is_plain) = (None, trace.is_plain() && !solution.is_repair());
        trace.choices.reserve(solution.log.len().saturating_sub(solution.steps.len()));
        for entry in solution.log.iter() {
            match solution.tasks.nodes[entry.node].work {
                // A half-done task that keeps its way makes no choice.
                _ if entry.way == super::KEPT => {}
                Work::Method(_) => trace.choices.push(entry.way),
                Work::Turn(_) if trace.mode.order != Order::Written => {
                    trace.choices.push(2 * entry.alternative + entry.way)
                }
                Work::Conflict => trace.choices.extend([entry.way, entry.alternative]),
                Work::Reopened(..) | Work::Redo => trace.choices.push(entry.alternative),
                work => match work.form() {
                    Some(Form::Goal(_)) => trace.choices.push(entry.way),
                    Some(Form::Achieve(_)) => {
                        trace.choices.push(entry.way);
                        for call in solution.tasks.list(entry.next).take(if is_plain {
                            0
                        } else {
                            entry.way as usize / 2
                        }) {
                            trace.picks.push(pick(
                                solution,
                                call,
                                places.get_or_insert_with(|| solution.places()),
                            ));
                        }
                    }
                    _ => {}
                },
            }
        }
        trace
    }

    pub(crate) fn converted(choices: Vec<u32>) -> Self {
        Self { choices, is_converted: true, ..Self::default() }
    }

    fn is_plain(&self) -> bool {
        self.mode == Mode::default() && self.record.is_empty()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mode =
            MODES.iter().position(|mode| *mode == (self.mode.order, self.mode.sharing)).unwrap_or(0) as u32;
        let heading = [3, mode, self.choices.len() as u32, self.picks.len() as u32];
        let heading = if self.is_plain() { &[1, 0, 0][..] } else { &heading };
        let mut bytes = Vec::with_capacity(
            4 * (heading.len() + self.choices.len() + self.picks.len()) + self.record.len(),
        );
        [heading, &self.choices, &self.picks]
            .into_iter()
            .flatten()
            .for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()));
        bytes.extend_from_slice(&self.record);
        bytes
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Result<Self> {
        let mut words = |count: usize| {
            let taken = bytes.split_off(..4 * count).ok_or_else(foreign)?;
            Result::Ok(Vec::from_iter(taken.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word))))
        };
        let version = words(1)?[0] as usize;
        if version == 3 {
            let heading = words(3)?;
            let (order, sharing) = *MODES.get(heading[0] as usize).ok_or_else(foreign)?;
            let (choices, picks) = (words(heading[1] as usize)?, words(heading[2] as usize)?);
            return Ok(Self {
                mode: Mode { order, sharing },
                choices,
                picks,
                record: bytes.to_vec(),
                ..Self::default()
            });
        } else if !(1..=2).contains(&version) {
            return Err(Error::argument(format!(
                "the plan has trace version {version}, and this release reads versions 1 to 3"
            )));
        }
        let lists = words(1 + version)?
            .into_iter()
            .map(|pairs| words(2 * pairs as usize))
            .collect::<Result<Vec<_>>>()?;
        let pairs = |list: usize| lists.get(list).map_or(Vec::new(), |words| words.as_chunks().0.to_vec());
        let starts = pairs(1)
            .into_iter()
            .map(|[low, high]| i64::from(high & 0xf_ffff) << 32 | i64::from(low))
            .collect();
        let choices = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
        Ok(Self {
            choices,
            old: OldLists { abandoned: pairs(0), starts, detours: pairs(2) },
            ..Self::default()
        })
    }
}

fn pick(solution: &Solution, call: NodeId, places: &Table<StepId, usize>) -> u32 {
    let part = solution.entry_of(call).and_then(|entry| solution.log[entry].next);
    match (solution.step_of(call), part.map(|part| solution.tasks.nodes[part].work)) {
        (Some(step), _) => 2 * places[step] as u32,
        (None, Some(Work::Past(past))) => 2 * past.index() as u32 + 1,
        _ => u32::MAX,
    }
}

pub(crate) fn foreign() -> Error {
    Error::argument("the plan does not follow from its domain; was it changed after it was made?")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_comes_back_from_its_bytes_and_a_part_of_them_is_refused() {
        let mode = Mode { order: Order::Free, sharing: Sharing::Deferred };
        let bytes =
            Trace { mode, choices: vec![4, 0, 9], picks: vec![2], record: b"{}".into(), ..Trace::default() }
                .to_bytes();
        let trace = Trace::from_bytes(&bytes).unwrap();
        assert_eq!(
            (trace.mode, trace.choices, trace.picks, trace.record),
            (mode, vec![4, 0, 9], vec![2], b"{}".into())
        );
        assert!((0..bytes.len() - 2).all(|length| Trace::from_bytes(&bytes[..length]).is_err()));
    }
}
