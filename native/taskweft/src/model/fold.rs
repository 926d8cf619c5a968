//! Expressions over the keys of an object or the items of a list.

use super::{Expr, Slot};
use crate::diagnostics::Place;
use crate::nodes::{Node, find_node};

/// `reduction(element for slot in source if filter)`
#[derive(Clone)]
pub(crate) struct Fold {
    pub(crate) reduction: Reduction,
    pub(crate) source: Expr,
    /// As for `Guard::Each`. These slots are the fold's own, and it leaves them as it found them.
    pub(crate) slot: Slot,
    pub(crate) element: Expr,
    pub(crate) filter: Option<Expr>,
    /// The node that joins two elements of a sum, a minimum or a maximum.
    pub(crate) joiner: Option<&'static Node>,
    /// Units of work for one key.
    pub(crate) weight: usize,
    pub(crate) place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reduction {
    All,
    Any,
    /// The elements that are neither false nor null.
    Count,
    /// The number of keys or items.
    Size,
    Sum,
    Min,
    Max,
    /// Whether the element, which is worked out once, is among the keys or items.
    Contains,
}

impl Fold {
    pub(crate) fn new(
        reduction: Reduction,
        source: Expr,
        slot: Slot,
        element: Expr,
        filter: Option<Expr>,
        place: Place,
    ) -> Self {
        let mut parts = 0;
        filter.iter().chain([&element]).for_each(|expr| expr.visit(&mut |_| parts += 1));
        let joiner = match reduction {
            Reduction::Sum => find_node("add"),
            Reduction::Min | Reduction::Max => find_node(reduction.name()),
            _ => None,
        };
        Self { reduction, source, slot, element, filter, joiner, weight: 1 + parts / 2, place }
    }
}

impl Reduction {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Any => "any",
            Self::Count | Self::Size => "count",
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Contains => "in",
        }
    }
}
