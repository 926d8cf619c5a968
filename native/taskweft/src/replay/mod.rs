//! Rebuilds a solution from the choices that made it, with no search.
//!
//! So a plan can be plain data, and its tree, schedule and state cost nothing until they are asked for.

mod trace;

pub use trace::Trace;
pub(crate) use trace::foreign;

use crate::error::Result;
use crate::ids::{BranchId, Id, NodeId, PastId, PointId};
use crate::model::{Call, Form};
use crate::search::{self, Control, Cursor, Machine, Options, Refined, Verdict};
use crate::solution::{Order, Work};

/// In the log, the way of a half-done task that goes on as it was.
pub(crate) const KEPT: u32 = u32::MAX;

/// As a cursor for a half-done task: it keeps its way if it can, and else takes another.
pub(crate) const AS_IT_STANDS: u32 = u32::MAX;

struct Replay<'a, 'd> {
    is_converted: bool,
    machine: &'a mut Machine<'d>,
    control: &'a mut dyn Control<'d>,
    choices: std::slice::Iter<'a, u32>,
    picks: std::slice::Iter<'a, u32>,
    steps: &'a [Call],
}

/// `steps` are those that the plan must turn out to have.
pub(crate) fn replay<'d>(
    machine: &mut Machine<'d>,
    control: &mut dyn Control<'d>,
    trace: &Trace,
    steps: &[Call],
) -> Result<()> {
    control.set_replaying(true);
    let replayed = rebuild(machine, control, trace, steps);
    control.set_replaying(false);
    replayed
}

fn rebuild<'d>(
    machine: &mut Machine<'d>,
    control: &mut dyn Control<'d>,
    trace: &Trace,
    steps: &[Call],
) -> Result<()> {
    machine.reset(Options { overlooks_time: true, ..Options::default() });
    machine.begin(control, trace.mode)?;
    machine.solution.footprints = None;
    let mut replay = Replay {
        is_converted: trace.is_converted,
        machine,
        control,
        choices: trace.choices.iter(),
        picks: trace.picks.iter(),
        steps,
    };
    while let Some(head) = replay.machine.solution.head {
        if !replay.follow(head)? || replay.machine.solution.steps.len() > steps.len() {
            return Err(foreign());
        }
    }
    let solution = &mut machine.solution;
    let mut is_same = solution.steps.len() == steps.len();
    for (place, call) in steps.iter().enumerate().take(solution.steps.len()) {
        let step = solution.steps[solution.step_at(place)];
        is_same = is_same
            && step.action == call.action
            && solution.world.state.all_equal(solution.tasks.args(step.node), &call.args)?;
    }
    if is_same { Ok(()) } else { Err(foreign()) }
}

/// Does a task in the way that comes after `skipped` others.
pub(crate) fn take_way<'d>(
    machine: &mut Machine<'d>,
    control: &mut dyn Control<'d>,
    head: NodeId,
    mut cursor: Cursor,
    skipped: u32,
) -> Result<bool> {
    let mark = machine.solution.mark();
    for _ in 0..skipped {
        let Refined::More(next, _) = machine.refine(control, head, cursor)? else { return Ok(false) };
        machine.rewind(control, mark);
        cursor = next;
    }
    Ok(!matches!(machine.refine(control, head, cursor)?, Refined::Failed))
}

impl<'d> Replay<'_, 'd> {
    fn choice(&mut self) -> Result<u32> {
        self.choices.next().copied().ok_or_else(foreign)
    }

    fn follow(&mut self, head: NodeId) -> Result<bool> {
        match self.machine.review(self.control)? {
            Verdict::Proceed => {}
            verdict => return Ok(matches!(verdict, Verdict::Moved)),
        }
        if let Some(advanced) = self.machine.move_on(self.control, head)? {
            return Ok(advanced);
        }
        let work = self.machine.solution.tasks.nodes[head].work;
        match (work, work.form()) {
            (Work::Turn(_), _) if self.machine.solution.mode.order != Order::Written => {
                let turn = self.choice()?;
                Ok(search::enter_branch(
                    &mut self.machine.solution,
                    head,
                    BranchId::new(turn as usize / 2),
                    turn % 2 == 1,
                ))
            }
            (Work::Conflict, _) => {
                let (mut pairs, point) =
                    (Vec::new(), |word: u32| word.checked_sub(1).map(|point| PointId::new(point as usize)));
                while let Some(pair) = point(self.choice()?).zip(point(self.choice()?)) {
                    pairs.push(pair);
                }
                let solution = &mut self.machine.solution;
                let last = (pairs.is_empty() || search::order_all(solution, head, &pairs)?)
                    .then_some(solution.head)
                    .flatten();
                last.map_or(Ok(false), |last| search::order_claims(solution, last, None))
            }
            (Work::Reopened(..) | Work::Redo, _) => {
                let next = if self.is_converted { AS_IT_STANDS } else { self.choice()? };
                take_way(self.machine, self.control, head, Cursor { next, ..Cursor::default() }, 0)
            }
            (_, Some(form @ Form::Achieve(_))) => self.achieve(head, form),
            (Work::Method(_), _) | (_, Some(Form::Goal(_))) => self
                .choice()
                .and_then(|way| take_way(self.machine, self.control, head, Cursor::default(), way)),
            _ => take_way(self.machine, self.control, head, Cursor::default(), 0),
        }
    }

    fn achieve(&mut self, head: NodeId, form: &'d Form) -> Result<bool> {
        let (way, done) = (self.choice()?, self.machine.solution.steps.len());
        let call = |next: usize| match self.picks.next().map(|pick| *pick as usize) {
            Some(pick) if pick % 2 == 1 => self.control.past_call(PastId::new(pick / 2)),
            pick => self.steps.get(pick.map_or(done + next, |pick| pick / 2)).cloned(),
        };
        let calls = (0..way as usize / 2).map(call).collect::<Option<Vec<_>>>().ok_or_else(foreign)?;
        search::put_steps(
            &mut self.machine.solution,
            head,
            &calls,
            (way % 2 == 1).then_some(Work::Again(form)),
        )?;
        search::pause_if_stepless(&mut self.machine.solution, head);
        Ok(true)
    }
}
