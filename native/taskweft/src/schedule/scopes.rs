//! The alternatives that steps are part of, where those have terms or have read the state. They form a tree, and each
//! branch stands in one of them.

use std::ops::Index;

use smallvec::SmallVec;

use super::spans;
use crate::diagnostics::Place;
use crate::eval::Demand;
use crate::ids::{EntryId, Id, NodeId, PointId, ScopeId, Table};
use crate::state::{Cell, Fingerprint};

/// What an alternative asks of all its steps together.
#[derive(Clone, Default)]
pub(crate) struct Terms {
    pub(crate) max_span: Option<(i64, Place)>,
    pub(crate) holds: Vec<Demand>,
}

impl Terms {
    pub(crate) fn is_empty(&self) -> bool {
        self.max_span.is_none() && self.holds.is_empty()
    }

    fn limit(&self) -> i64 {
        self.max_span.map_or(i64::MAX, |(limit, _)| limit)
    }
}

pub(super) struct Scope {
    pub(super) entry: EntryId,
    /// The task that comes after it.
    pub(super) until: Option<NodeId>,
    pub(super) outer: Option<ScopeId>,
    pub(super) reads: SmallVec<Cell, 4>,
    pub(super) terms: Option<Box<Terms>>,
    /// None of its steps starts before this point. There is one only if its terms bind.
    pub(super) point: Option<PointId>,
    pub(super) opened: spans::Mark,
}

/// Each scope, with the innermost one at or outside it whose terms bind, and the fingerprint of all such.
#[derive(Default)]
pub(super) struct Scopes(Table<ScopeId, (Scope, Option<ScopeId>, Fingerprint)>);

impl Index<ScopeId> for Scopes {
    type Output = Scope;

    fn index(&self, scope: ScopeId) -> &Scope {
        &self.0[scope].0
    }
}

impl Scopes {
    pub(super) fn mark(&self) -> usize {
        self.0.len()
    }

    pub(super) fn undo(&mut self, mark: usize) {
        self.0.truncate(mark);
    }

    pub(super) fn push(&mut self, scope: Scope) -> ScopeId {
        let (mut binding, mut fingerprint) = (self.binding(scope.outer), self.fingerprint(scope.outer));
        if let Some(terms) = scope.terms.as_ref().filter(|_| scope.point.is_some()) {
            let own = fingerprint
                .with(terms.limit() as u64, scope.until.map_or(u64::MAX, |until| until.index() as u64));
            fingerprint = terms
                .holds
                .iter()
                .fold(own, |so_far, held| so_far.with(held.name.0.into(), held.amount as u64));
            binding = Some(self.0.next_id());
        }
        self.0.push((scope, binding, fingerprint))
    }

    pub(super) fn fingerprint(&self, at: Option<ScopeId>) -> Fingerprint {
        at.map_or(Fingerprint::EMPTY, |scope| self.0[scope].2)
    }

    pub(super) fn binding(&self, at: Option<ScopeId>) -> Option<ScopeId> {
        at.and_then(|scope| self.0[scope].1)
    }

    /// The scopes whose terms bind a step, innermost first, each with its point.
    pub(super) fn bindings(&self, at: Option<ScopeId>) -> SmallVec<(ScopeId, PointId), 2> {
        std::iter::successors(self.binding(at), |scope| self.binding(self[*scope].outer))
            .filter_map(|scope| Some((scope, self[scope].point?)))
            .collect()
    }

    pub(super) fn terms_of(&self, entry: EntryId) -> Terms {
        let found = self.0.binary_search_by_key(&entry, |(scope, ..)| scope.entry).ok();
        found.and_then(|at| self[ScopeId::new(at)].terms.as_deref().cloned()).unwrap_or_default()
    }

    /// Terms that end with those around them and are no tighter add nothing. That keeps a recursion linear.
    pub(super) fn imply(&self, at: Option<ScopeId>, terms: &Terms, until: Option<NodeId>) -> bool {
        let outer = self.binding(at).map(|scope| &self[scope]).filter(|outer| outer.until == until);
        outer.and_then(|outer| outer.terms.as_ref()).is_some_and(|outer| {
            let is_held = |held: &Demand| {
                outer.holds.iter().any(|own| own.name == held.name && own.amount >= held.amount)
            };
            outer.limit() <= terms.limit() && terms.holds.iter().all(is_held)
        })
    }
}
