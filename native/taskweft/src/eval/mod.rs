//! Evaluates expressions, matches guards and runs actions against the state.

mod action;
mod algebra;
mod catalogue;
mod describe;
mod expr;
mod goals;
mod guards;
mod nodes;
mod pointer;
mod random;

pub(crate) use action::Measured;
pub(crate) use algebra::ROTATION_ORDERS;
pub use catalogue::{NODES, Node};
pub(crate) use catalogue::{Reading, Rule, find_node, letters};
pub(crate) use describe::Doubt;
pub(crate) use random::{Random, stable_hash};

use crate::error::Result;
use crate::json::Json;
use crate::limits::bytes_of;
use crate::model::{Cell, Domain, Symbol, Value};
use crate::rebac::Graph;
use crate::state::{Fingerprint, FingerprintMap, State, View};

/// How a step touches a cell, which decides the steps that it may run beside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// Adds or removes a key. Two steps may do that side by side.
    Rekey,
}

/// The state, with all else that an expression can see.
pub struct World<'d> {
    pub state: State<'d>,
    graph: &'d Graph,
    /// The frame of the action or method at hand.
    pub(crate) slots: Vec<Value>,
    /// The number of steps before the present one, and the seed: all that `math/random` may depend on.
    pub(crate) step: u32,
    pub(crate) seed: u64,
    /// The step counts at which the world was observed anew. After each, predicates are asked again.
    pub(crate) observed_at: Vec<u32>,
    pub(crate) measured: Measured,
    /// Collected only inside `parallel`.
    pub(crate) accesses: Option<Vec<(Cell, Access)>>,
    /// Collected only where a failure is being explained.
    pub(crate) doubts: Option<Vec<Doubt>>,
    texts: FingerprintMap<Symbol>,
    verdicts: FingerprintMap<bool>,
}

impl<'d> World<'d> {
    pub(crate) fn new(domain: &'d Domain, state: State<'d>, slots: u32, seed: u64) -> Self {
        Self {
            state,
            graph: &domain.graph,
            slots: vec![Value::NULL; slots as usize],
            step: 0,
            seed,
            observed_at: Vec::new(),
            measured: Measured::default(),
            accesses: None,
            doubts: None,
            texts: FingerprintMap::default(),
            verdicts: FingerprintMap::default(),
        }
    }

    #[inline]
    pub(crate) fn load(&mut self, args: &[Value]) {
        // Most frames are too short to be worth a call to `memcpy`.
        match (args, &mut self.slots[..]) {
            ([], _) => {}
            ([a], [x, ..]) => *x = *a,
            ([a, b], [x, y, ..]) => (*x, *y) = (*a, *b),
            (_, slots) => slots.iter_mut().zip(args).for_each(|(slot, arg)| *slot = *arg),
        }
    }

    /// Records what the host said of a predicate: `[name, args, epoch, holds]`.
    pub fn answer(&mut self, answer: Json) -> Result<()> {
        let parts = answer.items().map(|part| self.state.import(part)).collect::<Result<Vec<_>>>()?;
        if let [name, args, epoch, holds] = parts[..] {
            self.verdicts.insert(
                question(&self.state, name, self.state.items(args)).with(0, epoch.bits),
                holds == Value::TRUE,
            );
        }
        Ok(())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.texts.bytes() + self.verdicts.bytes() + self.accesses.as_ref().map_or(0, bytes_of)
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
