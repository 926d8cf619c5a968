//! Predicates that only the host can judge. The search stops to ask, and goes on once it has the answer.

use super::World;
use crate::diagnostics::Place;
use crate::error::{Result, Suspension};
use crate::json::Json;
use crate::model::Expr;
use crate::state::{Fingerprint, State, Symbol, Value, View};

impl World<'_> {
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
        self.asked = (args.into_vec(), epoch);
        Err(Suspension::Question { name: self.state.text(name).to_owned(), place }.into())
    }

    /// The arguments of the last question, and how many observations came before it.
    pub fn asked(&self) -> (&[Value], usize) {
        (&self.asked.0, self.asked.1)
    }

    /// Records what the host said of a predicate: `[name, args, epoch, holds]`.
    pub fn answer(&mut self, answer: Json) -> Result<()> {
        let parts = answer.items().map(|part| self.state.import(part)).collect::<Result<Vec<_>>>()?;
        if let [name, args, epoch, holds] = parts[..] {
            let print = question(&self.state, name, self.state.items(args)).with(0, epoch.bits);
            self.verdicts.insert(print, holds == Value::TRUE);
        }
        Ok(())
    }
}

/// The host sees objects as maps, so the order of their keys is left out.
fn question(state: &State, name: Value, args: &[Value]) -> Fingerprint {
    args.iter().fold(Fingerprint::EMPTY.with(u64::MAX, name.bits), |print, arg| match state.view(*arg) {
        View::List(items) => print.join(question(state, Value::NULL, items)),
        View::Object(items) => {
            let mut entries = Fingerprint::EMPTY;
            items
                .chunks(2)
                .for_each(|entry| entries.toggle(question(state, entry[0], &entry[1..]).with(0, 0)));
            print.join(entries)
        }
        View::Float(float) if float.is_nan() => print.with(u64::MAX, 0),
        _ => print.with_values(&[*arg]),
    })
}
