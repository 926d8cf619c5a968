//! What a deliberation tells the runner.

use crate::error::Result;
use crate::model::Call;
use crate::planner::{Search, recall};
use crate::repair::{self, Course, Standing};
use crate::replay::Trace;
use crate::schedule::Dispatch;
use crate::state::Fingerprint;

/// What can be told without a search.
pub enum Check {
    /// A `while` has failed over these of the running steps, which must be aborted first.
    Halts(Vec<usize>),
    /// The steps that are left can no longer run.
    Broken,
    Runs,
}

/// With `has_no_repair`, every plan needs one of the calls that have failed.
pub enum Outcome {
    /// The plan stays. The records are its own and that of the best other.
    Kept {
        old_record: Vec<u32>,
        record: Vec<u32>,
        has_no_repair: bool,
    },
    Planned(Box<NewPlan>),
}

#[derive(Default)]
pub struct NewPlan {
    /// Its course or, if it `is_sketch`, only the trace from which [`course_of`] makes that.
    pub course: Vec<u8>,
    pub is_sketch: bool,
    /// The running steps come first, in the order in which they were reported.
    pub steps: Vec<Call>,
    /// The places of the running steps that must be aborted.
    pub dropped: Vec<usize>,
    /// The calls that are made again, since what they brought about is lost.
    pub redone: Vec<Call>,
    /// The number that `math/random` knows the first step by.
    pub first_number: usize,
    pub dispatch: Option<Dispatch>,
    /// A deferred task is left to plan.
    pub is_partial: bool,
    /// Its goals must be tested at its end, since some effects are not sure to come about as planned.
    pub doubts_goals: bool,
    pub old_record: Vec<u32>,
    pub record: Vec<u32>,
    pub is_better: bool,
    pub has_no_repair: bool,
    /// Of what is minimised.
    pub(super) value: Option<f64>,
}

impl NewPlan {
    /// A short first plan whose steps are sure to go as planned for as long as nothing else is written. A runner takes
    /// those steps without asking, and most such plans end before their course is ever needed.
    pub(super) fn sketch(search: &Search) -> Result<Option<Self>> {
        const MOST_STEPS: usize = 32;
        let solution = search.found();
        if search.repairer().is_some()
            || solution.timeline.is_some()
            || solution.steps.len() > MOST_STEPS
            || !solution.steps.iter().all(|step| solution.domain.actions[step.action].goes_as_planned())
        {
            return Ok(None);
        }
        solution.admit_steps()?;
        let (course, steps, record) =
            (search.trace()?.to_bytes(), solution.calls(), solution.traversal_record().collect());
        Ok(Some(Self { course, is_sketch: true, steps, record, ..Self::default() }))
    }
}

/// The course of a sketch. The search must be new, and its state the one that the sketch was planned in.
pub fn course_of(search: &mut Search, trace: &[u8], steps: &[Call]) -> Result<Vec<u8>> {
    search.solution().is_live = true;
    recall(search, &Trace::from_bytes(trace)?, steps, &Default::default(), 0)?;
    Course::of(search.found(), None, &Standing::at_start())?.write(search.found())
}

/// The plan that a search holds, before it is known whether the runner wants it.
pub(super) struct Candidate<'d> {
    course: Course<'d>,
    steps: Vec<Call>,
    running: usize,
    dropped: Vec<usize>,
    pub(super) record: Vec<u32>,
}

impl<'d> Candidate<'d> {
    pub(super) fn of(search: &Search<'d>, standing: &Standing<'d>) -> Result<Self> {
        let solution = search.found();
        let (course, running) =
            (Course::of(solution, search.repairer(), standing)?, solution.past.running.len());
        Ok(Self {
            steps: solution.calls(),
            dropped: course.dropped(running),
            record: course.record(solution),
            running,
            course,
        })
    }

    /// Whether it makes the same choices and calls as the old plan. With `in_any_order`, only a goal could tell them apart.
    pub(super) fn is_like(&self, standing: &Standing, in_any_order: bool) -> bool {
        let in_any_order = in_any_order && !self.course.has_goals();
        let fingerprint = |calls: &mut dyn Iterator<Item = &Call>| {
            let mut fingerprints: Vec<_> = calls.map(Call::fingerprint).collect();
            if in_any_order {
                fingerprints.sort_unstable();
            }
            fingerprints.into_iter().fold(Fingerprint::EMPTY, Fingerprint::join)
        };
        self.dropped.is_empty()
            && self.record == standing.record
            && fingerprint(&mut self.steps[self.running..].iter())
                == fingerprint(&mut standing.left.iter().map(|step| &step.call))
    }

    pub(super) fn into_plan(
        self,
        search: &Search<'d>,
        standing: &Standing,
        has_no_repair: bool,
    ) -> Result<Box<NewPlan>> {
        let Self { mut course, steps, dropped, record, .. } = self;
        course.take_history(search.found(), standing);
        let (solution, repairer) = (search.found(), search.repairer());
        let (dispatch, is_partial) = repair::dispatch(solution, repairer);

        let is_switch = repairer.is_some_and(|repairer| repairer.improvements().next().is_some());
        Ok(Box::new(NewPlan {
            doubts_goals: course.has_goals()
                && !steps.iter().all(|call| solution.domain.actions[call.action].goes_as_planned()),
            course: course.write(solution)?,
            is_sketch: false,
            first_number: solution.past.finished,
            redone: course.redone().into_iter().filter_map(|place| steps.get(place).cloned()).collect(),
            is_better: solution.objective().is_none() && (is_switch || record < standing.record),
            old_record: standing.record.clone(),
            value: solution.value(),
            steps,
            dropped,
            dispatch,
            is_partial,
            record,
            has_no_repair,
        }))
    }
}
