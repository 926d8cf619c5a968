//! Estimates from the delete relaxation, in which whatever has held once goes on holding.

mod builder;
mod cuts;
mod graph;
mod landmarks;
mod linear;
mod plans;

pub(super) use builder::relax;
pub(super) use cuts::LmCut;
pub(super) use graph::Graph;
pub(super) use landmarks::Landmarks;
pub(super) use plans::{Planned, RelaxedPlans};
