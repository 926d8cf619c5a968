//! Evaluates expressions, matches guards and runs actions against the state.

mod action;
mod call;
mod demands;
mod derived;
mod describe;
mod expr;
mod flow;
mod fold;
mod goals;
mod guards;
mod host;
mod measures;
mod pointer;
mod random;
mod scans;
mod sieve;

pub(crate) use demands::{Amounts, Demand};
pub(crate) use describe::FailedGuard;
pub use host::Question;
pub(crate) use measures::Measured;
pub(crate) use random::{Random, stable_hash};

use crate::model::{Domain, Problem, Variable};
use crate::rebac::Graph;
use crate::state::{Cell, Fingerprint, FingerprintMap, State, Symbol, Value};
use crate::time::Clock;

/// How a step touches a cell, which decides the steps that it may run beside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// Adds or removes a key. Two steps may do that side by side.
    Rekey,
}

impl Access {
    pub(crate) const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Rekey];

    /// Whether the order of two accesses to one cell matters.
    pub(crate) fn conflicts_with(self, other: Self) -> bool {
        self != other || self == Self::Write
    }
}

/// The state, with all else that an expression can see.
pub struct World<'d> {
    pub state: State<'d>,
    graph: &'d Graph,
    variables: &'d [Variable],
    /// The frame of the action or method at hand.
    pub(crate) slots: Vec<Value>,
    /// The number of steps before the present one, and the seed. `math/random` depends on these, its site and the frame.
    pub(crate) step: u32,
    pub(crate) seed: u64,
    pub(crate) has_drawn: bool,
    pub(crate) clock: Clock,
    /// The step counts at which the world was observed anew. After each, predicates are asked again.
    pub(crate) observed_at: Vec<u32>,
    pub(crate) measured: Measured,
    /// Collected only for `parallel`, for scans, and for a runner's timed steps.
    pub(crate) accesses: Option<Vec<(Cell, Access)>>,
    /// Collected only where a failure is being explained.
    pub(crate) failed_guards: Option<Vec<FailedGuard>>,
    texts: FingerprintMap<Symbol>,
    verdicts: FingerprintMap<bool>,
    asked: Option<Box<Question>>,
    asked_later: Vec<Question>,
    derivations: Option<Box<derived::Derivations>>,
    scans: Option<hashbrown::HashMap<Fingerprint, scans::Scan>>,
    /// The guard that was being tested when a match last ended early.
    cut_at: usize,
    interrupted: Option<Box<host::Interrupted<'d>>>,
}

impl<'d> World<'d> {
    pub fn new(domain: &'d Domain, problem: &Problem, mut state: State<'d>) -> Self {
        state.keep_order_of(
            domain
                .names
                .ordered_variables(domain.traits.ordered.iter().chain(&problem.traits.ordered).copied()),
        );
        Self {
            state,
            graph: &domain.graph,
            variables: &domain.names.variables,
            slots: vec![Value::NULL; problem.traits.slots as usize],
            step: 0,
            seed: problem.seed,
            has_drawn: false,
            clock: problem.clock,
            observed_at: Vec::new(),
            measured: Measured::default(),
            accesses: None,
            failed_guards: None,
            texts: FingerprintMap::default(),
            verdicts: FingerprintMap::default(),
            asked: None,
            asked_later: Vec::new(),
            derivations: None,
            scans: None,
            cut_at: 0,
            interrupted: None,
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
}
