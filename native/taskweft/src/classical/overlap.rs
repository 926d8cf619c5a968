//! Tells a durative problem that has no plan from one whose actions must overlap.
//!
//! The search takes each durative action whole. Where that finds nothing, the goal is sought again with each start and
//! each end as a step of its own (a *snap action*), whatever their times. Only if that fails too is there no plan.

use super::portfolio::{Aim, Portfolio};
use super::query::GoalQuery;
use super::space::Model;
use crate::error::{Error, Result};

const MUST_OVERLAP: &str = "no plan takes each durative action whole. If this goal can be reached at all, actions must \
                            overlap, with one starting or ending while another runs";

/// Fails unless it is sure that overlapping actions could not reach the goal either.
pub(super) fn rule_out(query: &mut GoalQuery) -> Result<()> {
    let mut longer = ", or must take longer than their least duration";
    if let Some(snap_actions) = &query.domain.snap_actions {
        let mut model = Model::new(snap_actions, query)?;
        let mut portfolio = Portfolio::new(Aim::Any, false, &model, query);
        portfolio.stop_after(20_000_000);
        if model.task.is_exact {
            portfolio.run(&mut model, query)?;
        }
        if portfolio.best.is_none() && portfolio.is_proved && !model.has_overflowed.get() {
            return Ok(());
        }
        longer = "";
    }
    Err(Error::at(query.goal.place, format!("{MUST_OVERLAP}{longer}; such plans are not supported")))
}
