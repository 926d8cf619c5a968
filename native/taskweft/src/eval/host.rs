//! Predicates that only the host can judge. The search stops to ask, and goes on once it has the answer.
//!
//! The move that was cut short is made again from its start. So that a loop does not start again for each key, the
//! questions of its further keys are first asked from where it stopped.

use super::World;
use super::flow::Checks;
use crate::diagnostics::Place;
use crate::error::{Error, Result, Suspension, unless_faulty};
use crate::json::Json;
use crate::model::{Action, Expr, Guard};
use crate::state::{Fingerprint, State, Symbol, Value, View};

pub struct Question {
    pub name: Symbol,
    pub args: Vec<Value>,
    /// How many observations came before it.
    pub epoch: usize,
}

/// A match that a question has cut short.
pub(super) struct Interrupted<'d> {
    guards: &'d [Guard],
    at: usize,
    frame: Vec<Value>,
    /// The state and the step in which it was, and whether it goes on past its first match.
    situation: (Fingerprint, u32),
    wants_all: bool,
}

impl<'d> World<'d> {
    /// As `matches`, for a move that begins with `ask_ahead`.
    #[inline(always)]
    pub(crate) fn matches_asking(
        &mut self,
        guards: &'d [Guard],
        resume: bool,
        wants_all: bool,
    ) -> Result<bool> {
        self.matches(guards, resume).inspect_err(|error| self.interrupt(error, guards, wants_all))
    }

    #[cold]
    fn interrupt(&mut self, error: &Error, guards: &'d [Guard], wants_all: bool) {
        if let Some(Suspension::Question { .. }) = error.suspension() {
            let (at, frame, situation) =
                (self.cut_at, self.slots.clone(), (self.state.fingerprint(), self.step));
            self.interrupted = Some(Box::new(Interrupted { guards, at, frame, situation, wants_all }));
        }
    }

    /// Asks what a match that was cut short is still to ask. It has no other effect.
    #[inline(always)]
    pub(crate) fn ask_ahead(&mut self) -> Result<()> {
        if self.interrupted.is_some() { self.ask_further() } else { Ok(()) }
    }

    #[cold]
    fn ask_further(&mut self) -> Result<()> {
        let present = (self.state.fingerprint(), self.step);
        let Some(cut) = self.interrupted.take().filter(|cut| cut.situation == present) else { return Ok(()) };
        let own =
            (std::mem::replace(&mut self.slots, cut.frame), self.accesses.take(), self.failed_guards.take());
        let mut found = self.find_match(cut.guards, cut.at, true);
        while cut.wants_all && matches!(found, Ok(true)) {
            found = self.matches(cut.guards, true);
        }
        let found = found.inspect_err(|error| self.interrupt(error, cut.guards, cut.wants_all));
        (self.slots, self.accesses, self.failed_guards) = own;
        unless_faulty(found).map(drop)
    }

    #[inline(never)]
    pub(super) fn ask(&mut self, name: Symbol, args: &[Expr], place: Place) -> Result<Value> {
        let args = self.evaluate_all(args)?;
        self.state.spend(args.iter().map(|arg| self.state.weight(*arg) / 4).sum())?;
        let epoch = self.observed_at.iter().filter(|step| **step <= self.step).count();
        if let Some(holds) =
            self.verdicts.get(question(&self.state, name.into(), &args).with(0, epoch as u64))
        {
            return Ok(holds.into());
        }
        // The answer may be slow to come, so none is asked for once the time is up.
        self.state.poll()?;
        self.asked = Some(Box::new(Question { name, args: args.into_vec(), epoch }));
        Err(Suspension::Question { name: self.state.text(name).to_owned(), place }.into())
    }

    /// The last question that has stopped a call.
    pub fn asked(&self) -> Option<&Question> {
        self.asked.as_deref()
    }

    /// Those of later steps, which a call that must start again for each answer had better hear at once.
    pub fn asked_later(&self) -> &[Question] {
        &self.asked_later
    }

    /// Keeps the question at which an action has stopped, and goes on as if the action's checks held.
    pub(crate) fn pass_over(&mut self, action: &Action) -> Result<bool> {
        self.asked_later.extend(self.asked.take().map(|question| *question));
        self.block(&action.body, Checks::Skipped)
    }

    /// Records what the host said of a predicate: `[name, args, epoch, holds]`.
    pub fn answer(&mut self, answer: Json) -> Result<()> {
        let parts = answer.items().map(|part| self.state.import(part)).collect::<Result<Vec<_>>>()?;
        if let [name, args, epoch, holds] = parts[..] {
            let fingerprint = question(&self.state, name, self.state.items(args)).with(0, epoch.bits);
            self.verdicts.insert(fingerprint, holds == Value::TRUE);
        }
        Ok(())
    }
}

/// The host sees objects as maps, so the order of their keys is left out.
fn question(state: &State, name: Value, args: &[Value]) -> Fingerprint {
    args.iter().fold(Fingerprint::EMPTY.with(u64::MAX, name.bits), |fingerprint, arg| {
        match state.view(*arg) {
            View::List(items) => fingerprint.join(question(state, Value::NULL, items)),
            View::Object(items) => {
                let mut entries = Fingerprint::EMPTY;
                items
                    .chunks(2)
                    .for_each(|entry| entries.toggle(question(state, entry[0], &entry[1..]).with(0, 0)));
                fingerprint.join(entries)
            }
            View::Float(float) if float.is_nan() => fingerprint.with(u64::MAX, 0),
            _ => fingerprint.with_values(&[*arg]),
        }
    })
}
