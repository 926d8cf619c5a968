//! Who has how much of each resource.
//!
//! A *pool* starts as a stock. Each claim takes its amount from the stock or from claims that have let go of theirs,
//! and waits for those. So the claims on a pool form chains, and no delay of any step can make them exceed the
//! capacity. A task that `holds` a resource claims it once, and has a private pool for its own steps.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::ids::{ClaimId, Id, PointId, ScopeId, Table};
use crate::state::Symbol;

/// How steps are put in order on their resources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// In the order in which they are planned.
    #[default]
    FirstCome,
    /// In any order: claims are only noted, and their conflicts are resolved once all steps are known.
    Deferred,
}

/// The task that holds the pool, if it is private, and the resource.
pub(super) type Pool = (Option<ScopeId>, Symbol);

#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub(super) pool: Pool,
    pub(super) amount: i64,
    /// It lasts from the start of `first` to the end of `last`, which a hold does not know until it ends.
    pub(super) first: PointId,
    pub(super) last: Option<PointId>,
    pub(super) kind: Kind,
    /// The claim of the step before in the same branch, which keeps the resource until this one.
    pub(super) keeps: Option<ClaimId>,
    /// When it lets go, and how much of its amount nobody has taken since.
    pub(super) free_at: i64,
    spare: i64,
    /// The first claim that took from it.
    taker: Option<ClaimId>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Stock,
    /// Of a step that has begun.
    Past,
    /// Of a hold that has begun.
    Begun,
    Future,
}

impl Claim {
    pub(super) fn new(pool: Pool, amount: i64, first: PointId, kind: Kind) -> Self {
        Self { pool, amount, first, last: None, kind, keeps: None, free_at: 0, spare: 0, taker: None }
    }

    pub(super) fn keeping(self, keeps: Option<ClaimId>) -> Self {
        Self { keeps, ..self }
    }
}

#[derive(Default)]
pub(super) struct Resources {
    pub(super) claims: Table<ClaimId, Claim>,
    stocks: HashMap<Pool, ClaimId>,
    /// The claims with something to spare.
    free: BTreeSet<(Pool, i64, ClaimId)>,
    /// Each claim as it was before a change.
    trail: Vec<(ClaimId, Claim)>,
}

pub(super) type Mark = (u32, u32);

impl Resources {
    pub(super) fn capacity(&self, pool: Pool) -> Option<i64> {
        self.stocks.get(&pool).map(|stock| self.claims[*stock].amount)
    }

    pub(super) fn open(&mut self, pool: Pool, capacity: i64, point: PointId) {
        let stock = self.claims.push(Claim::new(pool, capacity, point, Kind::Stock));
        self.stocks.insert(pool, stock);
        self.release(stock, point, 0);
    }

    /// The claims that were made just before a private pool was opened, which are those of its hold.
    pub(super) fn held_for(&self, pool: Pool) -> SmallVec<ClaimId, 2> {
        let Some(&stock) = self.stocks.get(&pool) else { return SmallVec::new() };
        let is_part = |id: &ClaimId| {
            self.claims[*id].first == self.claims[stock].first && self.claims[*id].kind != Kind::Stock
        };
        (0..stock.index()).rev().map(ClaimId::new).take_while(is_part).collect()
    }

    /// What a past step has really passed on to another is no longer its branch's to keep.
    pub(super) fn may_keep(&self, id: ClaimId, pool: Pool) -> bool {
        let claim = &self.claims[id];
        claim.pool == pool
            && claim.kind != Kind::Stock
            && claim.taker.is_none_or(|taker| self.claims[taker].kind != Kind::Past)
    }

    pub(super) fn release(&mut self, id: ClaimId, last: PointId, free_at: i64) {
        self.change(
            id,
            Claim { last: Some(last), free_at, spare: self.claims[id].amount, ..self.claims[id] },
        );
    }

    /// Takes a claim's amount from the lots that suit a start at `start`, and gives the points to wait for.
    /// None if other branches have the resource.
    pub(super) fn take(
        &mut self,
        id: ClaimId,
        mut start: i64,
        start_of: impl Fn(PointId) -> i64,
    ) -> Option<SmallVec<PointId, 2>> {
        let Claim { pool, amount, kind, keeps, .. } = self.claims[id];
        let (mut awaited, mut left) = (SmallVec::new(), amount);
        let kept = keeps.map_or(0, |keeps| self.claims[keeps].amount.min(amount));
        while left > 0 {
            let lot = match keeps.filter(|_| amount - left < kept) {
                Some(keeps) if self.claims[keeps].spare > 0 => Some(keeps),
                _ if kind == Kind::Begun => self
                    .lots(pool, ..=i64::MAX)
                    .find(|lot| matches!(self.claims[*lot].kind, Kind::Stock | Kind::Past)),
                Some(keeps) => self.stand_in(keeps, &start_of),
                // The best fit leaves the earlier lots to others.
                None => self.lots(pool, ..=start).next_back().or_else(|| self.lots(pool, ..=i64::MAX).next()),
            }?;
            let claim = self.claims[lot];
            let taken = claim.spare.min(left);
            self.change(lot, Claim { spare: claim.spare - taken, taker: claim.taker.or(Some(id)), ..claim });
            (left, start) = (left - taken, start.max(claim.free_at));
            awaited.extend(claim.last);
        }
        Some(awaited)
    }

    /// Another branch took a lot that was to be kept. A lot that it could have taken instead does as well.
    fn stand_in(&self, kept: ClaimId, start_of: impl Fn(PointId) -> i64) -> Option<ClaimId> {
        let taker = self.claims[kept].taker?;
        self.lots(self.claims[kept].pool, ..=start_of(self.claims[taker].first)).rfind(|lot| *lot < taker)
    }

    fn lots(
        &self,
        pool: Pool,
        free: std::ops::RangeToInclusive<i64>,
    ) -> impl DoubleEndedIterator<Item = ClaimId> {
        self.free
            .range((pool, 0, ClaimId::new(0))..=(pool, free.end, self.claims.next_id()))
            .map(|(.., id)| *id)
    }

    fn change(&mut self, id: ClaimId, claim: Claim) {
        let old = self.replace(id, claim);
        self.trail.push((id, old));
    }

    fn replace(&mut self, id: ClaimId, new: Claim) -> Claim {
        let old = std::mem::replace(&mut self.claims[id], new);
        if old.spare > 0 {
            self.free.remove(&(old.pool, old.free_at, id));
        }
        if new.spare > 0 {
            self.free.insert((new.pool, new.free_at, id));
        }
        old
    }

    pub(super) fn mark(&self) -> Mark {
        (self.claims.len() as u32, self.trail.len() as u32)
    }

    pub(super) fn undo(&mut self, (claims, trail): Mark) {
        while self.trail.len() > trail as usize
            && let Some((id, old)) = self.trail.pop()
        {
            self.replace(id, old);
        }
        for stock in
            self.claims.items_mut().drain(claims as usize..).filter(|claim| claim.kind == Kind::Stock)
        {
            self.stocks.remove(&stock.pool);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLOT: Pool = (None, Symbol(1));

    /// Makes a claim at point `at`, and gives the points that it waits for.
    fn claim(
        resources: &mut Resources,
        at: usize,
        amount: i64,
        (start, end): (i64, i64),
    ) -> Option<Vec<usize>> {
        let id = resources.claims.push(Claim::new(SLOT, amount, PointId::new(at), Kind::Future));
        let awaited = resources.take(id, start, |_| 0)?;
        resources.release(id, PointId::new(at), end);
        Some(awaited.iter().map(|point| point.index()).collect())
    }

    #[test]
    fn a_claim_takes_the_last_lots_that_are_free_in_time_and_then_the_first_to_come() {
        let mut resources = Resources::default();
        resources.open(SLOT, 3, PointId::new(0));
        assert_eq!(claim(&mut resources, 1, 1, (0, 10)), Some(vec![0]));
        assert_eq!(claim(&mut resources, 2, 1, (0, 30)), Some(vec![0]));
        let mark = resources.mark();
        assert_eq!(claim(&mut resources, 3, 1, (15, 20)), Some(vec![1]));
        resources.undo(mark);
        assert_eq!(claim(&mut resources, 3, 3, (0, 40)), Some(vec![0, 1, 2]));
    }
}
