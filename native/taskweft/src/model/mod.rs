//! The compiled domain. JSON-LD, PDDL and HDDL all become this, and the search knows nothing else.
//! The enums that it matches on most have `repr(u8)`, since a tag that is hidden in a field takes longer to read.

mod action;
mod defaults;
mod domain;
mod expr;
mod flow;
mod fold;
mod guard;
mod loops;
mod names;
mod problem;
mod task;

pub(crate) use action::{
    Action, Clause, Conduct, Effect, Measures, Operation, Phase, Ranges, Step, Timing, Update,
};
pub(crate) use domain::Traits;
pub use domain::{Domain, Objective};
pub(crate) use expr::{Expr, Key, Piece, Pointer, Slot, Template};
pub(crate) use flow::{Flow, FlowKind};
pub(crate) use fold::{Fold, Reduction};
pub(crate) use guard::Guard;
pub(crate) use loops::callees_first;
pub(crate) use names::{Axiom, Callee, Names, Order, Type, Variable};
pub use problem::{Call, Observation, Problem, Quality, cost_value};
pub(crate) use problem::{Calls, EXACT_COSTS, rounding};
pub(crate) use task::{
    Achieve, Alternative, Binding, ForEach, Form, Goal, Method, Parallel, Target, Task, cycle_message,
    find_cycle,
};
