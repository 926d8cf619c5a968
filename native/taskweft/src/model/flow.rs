//! Steps that branch or loop, after the flow nodes of KHR_interactivity.

use super::{Expr, Phase, Slot, Step};
use crate::diagnostics::Place;

pub(crate) struct Flow {
    pub(crate) kind: FlowKind,
    pub(crate) inputs: Vec<Expr>,
    pub(crate) blocks: Vec<Vec<Step>>,
    /// That of all its effects, so that a runner decides only once which way it goes.
    pub(crate) phase: Phase,
    /// Units of work in one round.
    pub(crate) weight: u32,
    pub(crate) place: Place,
}

/// Each says what its inputs and its blocks are.
pub(crate) enum FlowKind {
    /// No input; the blocks in order.
    Sequence,
    /// A condition; the blocks for true and for false.
    Branch,
    /// A selection; a block for each of these cases, and then the default.
    Switch(Vec<i64>),
    /// The first index and the end; the body, and what follows it. It leaves the index's slot as it found it.
    For(Slot),
    /// A condition; the body, and what follows it.
    While,
}
