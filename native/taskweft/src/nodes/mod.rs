//! The nodes of expressions, as pure functions of values.

mod algebra;
mod catalogue;
mod colour;
mod spellings;

pub(crate) use algebra::{Numbers, Output, ROTATION_ORDERS};
pub(crate) use catalogue::{ITEM, NEAR, Reading, Rule, TOLERANCE, bits, find_node, int, letters};
pub use catalogue::{NODES, Node};

pub(crate) use spellings::meant_node;
