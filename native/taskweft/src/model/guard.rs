//! Guards, and the order in which they are tested.

use super::{Expr, Pointer, Slot};
use crate::diagnostics::Place;

/// One step in matching an alternative.
#[derive(Clone)]
#[repr(u8)]
pub(crate) enum Guard {
    Bind(Slot, Expr),
    /// Binds each key or item in turn. The two slots after `Slot` hold its position.
    Each(Slot, Pointer),
    Check(Expr, Place),
    /// An early look at a later check, which passes if the check cannot be judged yet.
    Preview(Expr, Place),
}

impl Guard {
    /// The slots that an `Each` takes.
    pub(crate) const EACH_SLOTS: Slot = 3;

    /// The slots to keep for the next match of the guards: the whole frame, unless there can be only one.
    pub(crate) fn resumable_slots(guards: &[Guard], frame: Slot) -> Slot {
        if guards.iter().any(|guard| matches!(guard, Guard::Each(..))) { frame } else { 0 }
    }

    pub(crate) fn expr(&self) -> Option<&Expr> {
        match self {
            Guard::Bind(_, expr) | Guard::Check(expr, _) | Guard::Preview(expr, _) => Some(expr),
            Guard::Each(..) => None,
        }
    }

    /// Puts each check as early among the binds as the names that it needs allow, wherever that spares an `Each`.
    pub(crate) fn with_checks(
        mut binds: Vec<Guard>,
        checks: impl Iterator<Item = (Expr, Place)>,
    ) -> Vec<Guard> {
        let Some(last_each) = binds.iter().rposition(|bind| matches!(bind, Guard::Each(..))) else {
            binds.extend(checks.map(|(expr, place)| Guard::Check(expr, place)));
            return binds;
        };
        let bound = |bind: &Guard| {
            if let Guard::Bind(slot, _) | Guard::Each(slot, _) = bind { Some(*slot) } else { None }
        };
        let mut placed = Vec::new();
        for (expr, place) in checks {
            let mut ready = 0;
            expr.visit_slots(&mut |slot| {
                ready =
                    ready.max(binds.iter().position(|bind| bound(bind) == Some(slot)).map_or(0, |at| at + 1))
            });
            // A check that can raise an error keeps its place too, since an earlier one may be there to prevent that.
            if ready <= last_each && expr.may_fail() {
                placed.push((ready, Guard::Preview(expr.clone(), place)));
            }
            placed.push((
                if ready > last_each || expr.may_fail() { binds.len() } else { ready },
                Guard::Check(expr, place),
            ));
        }
        placed.extend(binds.into_iter().enumerate());
        placed.sort_by_key(|(position, _)| *position);
        placed.into_iter().map(|(_, guard)| guard).collect()
    }
}

impl Expr {
    fn may_fail(&self) -> bool {
        let mut may_fail =
            !matches!(self, Expr::Is(..) | Expr::Equal(..) | Expr::Exists(_) | Expr::Related { .. });
        self.visit(&mut |inner| {
            may_fail |= matches!(inner, Expr::Call { .. } | Expr::Switch { .. } | Expr::Fold(_))
        });
        may_fail
    }
}
