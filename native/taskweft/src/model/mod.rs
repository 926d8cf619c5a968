//! The compiled domain. JSON-LD, PDDL and HDDL all become this, and the search knows nothing else.

mod analysis;
mod domain;
mod expr;
mod task;
mod value;

pub use domain::Domain;
pub use domain::Objective;
pub(crate) use domain::{Callee, Format, Names, Order, Traits, Type, Variable};
pub(crate) use expr::{Expr, Guard, Key, Piece, Pointer, Slot, Template};
pub use task::Phase;
pub(crate) use task::{
    Achieve, Action, Alternative, Binding, Clause, Effect, ForEach, Form, Goal, Measures, Method, Operation,
    Ranges, Step, Target, Task, Timing,
};
pub(crate) use value::Kind;
pub use value::{Cell, Symbol, Value};
