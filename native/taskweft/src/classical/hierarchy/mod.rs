//! A guided search for a hierarchy whose methods have no order of preference, as in HDDL.
//!
//! [`composition`] turns the ground hierarchy into a classical task, as Höller and others do, so that relaxed plans can
//! guide the [`progression`] through it. It looks only at totally ordered ways, and proves nothing.

mod composition;
mod progression;

pub(crate) use progression::{Decomposition, decompose};
