//! Turns steps into a temporal network as they are planned: what each one waits for, and what bounds it.
//!
//! Two steps keep their order where one writes what the other reads or writes. The steps of an alternative all count
//! as reading its guards. So every order that the network allows can run, and leaves the same values.

use smallvec::SmallVec;

use super::conflicts;
use super::dependencies::Dependencies;
use super::network::{self, Due, Inconsistency, Link, Network, Role};
use super::precedence;
use super::resources::{self, Claim, Kind, Pool, Resources, Sharing};
use super::scopes::{Scope, Scopes, Terms};
use super::spans::{self, Spans};
use super::view::Schedule;
use super::violations::{Violation, missed, taken, too_long};
use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::eval::{Access, Amounts, Demand, Measured};
use crate::ids::{ClaimId, EntryId, Id, NodeId, PastId, PointId, ScopeId, StepId, Table};
use crate::limits::Meter;
use crate::state::{Cell, Fingerprint, State, Symbol};
use crate::time::{Clock, Span};

/// Where the next step of a branch goes.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    after: PointId,
    /// What a step that is free of those before it comes after.
    floor: PointId,
    scope: Option<ScopeId>,
    /// The claims of the last step, which the next may keep.
    in_hand: (ClaimId, ClaimId),
}

impl Position {
    fn emptied(self, after: PointId) -> Self {
        Self { after, floor: after, in_hand: (self.in_hand.0, self.in_hand.0), ..self }
    }
}

struct Checkpoint {
    entry: EntryId,
    network: network::Mark,
    resources: resources::Mark,
    position: Position,
    spans: spans::Mark,
    lengths: [u32; 4],
}

pub(crate) struct Timeline {
    network: Network,
    resources: Resources,
    pub(crate) capacities: Amounts,
    pub(crate) sharing: Sharing,
    /// No new step starts before this.
    pub(crate) now: i64,
    position: Position,
    spans: Spans,
    scopes: Scopes,
    dependencies: Dependencies,
    named: Vec<(StepId, Symbol)>,
    /// Where a branch stands just after each past step.
    past: Table<PastId, Position>,
    pub(crate) violations: Vec<Violation>,
    checkpoints: Vec<Checkpoint>,
}

impl Timeline {
    pub(crate) fn new(clock: Clock) -> Self {
        let (mut network, resources) = (Network::new(clock), Resources::default());
        let (origin, no_claim) = (network.add_point(Role::Joint, 0), resources.claims.next_id());
        Self {
            network,
            resources,
            capacities: Amounts::default(),
            sharing: Sharing::FirstCome,
            now: 0,
            position: Position { after: origin, floor: origin, scope: None, in_hand: (no_claim, no_claim) },
            spans: Spans::default(),
            scopes: Scopes::default(),
            dependencies: Dependencies::default(),
            named: Vec::new(),
            past: Table::default(),

            violations: Vec::new(),
            checkpoints: Vec::new(),
        }
    }

    /// Comes before the changes that belong to a log entry.
    pub(crate) fn checkpoint(&mut self, entry: EntryId) {
        if self.checkpoints.last().is_none_or(|last| last.entry != entry) {
            let lengths =
                [self.scopes.mark(), self.dependencies.mark(), self.named.len(), self.violations.len()];
            let (network, resources, position) = (self.network.mark(), self.resources.mark(), self.position);
            self.checkpoints.push(Checkpoint {
                entry,
                network,
                resources,
                position,
                spans: self.spans.mark(),
                lengths: lengths.map(|length| length as u32),
            });
        }
    }

    /// Undoes all that belongs to `entry` and to later entries.
    pub(crate) fn rewind(&mut self, entry: EntryId) {
        let Some(checkpoint) =
            std::iter::from_fn(|| self.checkpoints.pop_if(|last| last.entry >= entry)).last()
        else {
            return;
        };
        let [scopes, dependencies, named, violations] = checkpoint.lengths.map(|length| length as usize);
        self.network.undo(checkpoint.network);
        self.resources.undo(checkpoint.resources);
        self.position = checkpoint.position;
        self.spans.undo(checkpoint.spans);
        self.scopes.undo(scopes);
        self.dependencies.undo(dependencies);
        self.named.truncate(named);
        self.violations.truncate(violations);
    }

    /// No later step of this branch starts before this.
    pub(crate) fn time(&self) -> i64 {
        self.time_at(self.position)
    }

    pub(crate) fn time_at(&self, position: Position) -> i64 {
        self.network.points[position.after].end().max(self.now)
    }

    /// Whether, outside `parallel`, the time says all about what later steps may do.
    pub(crate) fn is_plain(&self) -> bool {
        self.scopes.binding(self.position.scope).is_none()
            && (self.sharing == Sharing::FirstCome || self.resources.claims.is_empty())
    }

    pub(crate) fn makespan(&self) -> i64 {
        self.network.makespan
    }

    /// What the steps cost by being late. Like the makespan, it can only grow.
    pub(crate) fn late_cost(&self) -> f64 {
        self.network.late_cost()
    }

    /// Tells apart positions that are under different terms.
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        self.scopes.fingerprint(self.position.scope)
    }

    pub(crate) fn terms_of(&self, entry: EntryId) -> Terms {
        self.scopes.terms_of(entry)
    }

    pub(crate) fn schedule(&self) -> Schedule<'_> {
        Schedule { network: &self.network, resources: &self.resources, named: &self.named, now: self.now }
    }

    /// Leaves a branch, perhaps half done. Its steps so far protect the guards that it is under, out to `outside`.
    pub(crate) fn leave(&mut self, outside: Position) -> Position {
        self.spans.end_run(&mut self.network);
        let mut scope = self.position.scope;
        while let Some(open) = scope.filter(|_| scope != outside.scope) {
            self.protect_guards(open);
            scope = self.scopes[open].outer;
        }
        self.position
    }

    pub(crate) fn position(&self) -> Position {
        self.position
    }

    pub(crate) fn return_to(&mut self, position: Position) {
        self.spans.end_run(&mut self.network);
        self.position = position;
    }

    /// Goes to where a `parallel` began, but after the ends of some of its branches.
    pub(crate) fn follow(&mut self, fork: Position, ends: impl Iterator<Item = Position>) {
        self.spans.end_run(&mut self.network);
        let ends: SmallVec<PointId, 4> = ends.map(|end| end.after).filter(|end| *end != fork.after).collect();
        self.position = fork.emptied(match ends[..] {
            [] => fork.after,
            [end] => end,
            _ => self.network.join(ends),
        });
    }

    /// Opens an alternative that has read `reads`, and whose steps come before the task `until`.
    pub(crate) fn open(
        &mut self,
        entry: EntryId,
        until: Option<NodeId>,
        reads: &[(Cell, Access)],
        terms: Option<Terms>,
    ) {
        if !reads.is_empty() {
            let point = self.network.add_point(Role::Guard(entry), 0);
            self.network.extend(std::mem::replace(&mut self.position.after, point), point, Link::Order);
            reads
                .iter()
                .for_each(|(cell, _)| self.dependencies.wait(&mut self.network, point, *cell, Access::Read));
        }
        self.reopen(entry, until, reads, terms);
    }

    /// As `open`, for an alternative whose guards were read in the past.
    pub(crate) fn reopen(
        &mut self,
        entry: EntryId,
        until: Option<NodeId>,
        reads: &[(Cell, Access)],
        terms: Option<Terms>,
    ) {
        if reads.is_empty() && terms.is_none() {
            return;
        }
        let (outer, mut point) = (self.position.scope, None);
        if let Some(terms) = terms.as_ref().filter(|terms| !self.scopes.imply(outer, terms, until)) {
            self.spans.end_run(&mut self.network);
            let start = *point.insert(self.network.add_point(Role::Joint, 0));
            if self.scopes.binding(outer).is_none() && terms.holds.is_empty() {
                self.spans.begin_run(start);
            }
        }
        let (reads, terms) = (reads.iter().map(|(cell, _)| *cell).collect(), terms.map(Box::new));
        let scope = Scope { entry, until, outer, reads, terms, point, opened: self.spans.mark() };
        self.position.scope = Some(self.scopes.push(scope));
    }

    /// Closes the alternatives that end where the task `next` begins.
    pub(crate) fn reach(&mut self, next: Option<NodeId>) {
        while let Some(scope) = self.position.scope.filter(|scope| self.scopes[*scope].until == next) {
            if self.scopes[scope].point.is_some() {
                self.spans.end_run(&mut self.network);
            }
            self.protect_guards(scope);
            for held in self.scopes[scope].terms.iter().flat_map(|terms| &terms.holds) {
                for claim in self.resources.held_for((Some(scope), held.name)) {
                    self.resources.release(
                        claim,
                        self.position.after,
                        self.network.points[self.position.after].end(),
                    );
                }
            }
            self.position.scope = self.scopes[scope].outer;
        }
    }

    fn protect_guards(&mut self, scope: ScopeId) {
        for read in 0..self.scopes[scope].reads.len() {
            self.dependencies.record(
                &mut self.network,
                self.position.after,
                self.scopes[scope].reads[read],
                Access::Read,
            );
        }
    }

    /// Adds a step as early as it can be. What it breaks goes into `violations`.
    pub(crate) fn add_step(
        &mut self,
        step: StepId,
        span: Span,
        measured: &Measured,
        accesses: &[(Cell, Access)],
        state: &State,
    ) -> Result<()> {
        let (clock, bindings) = (self.network.clock, self.scopes.bindings(self.position.scope));
        let spans: SmallVec<_, 2> = bindings
            .iter()
            .filter_map(|&(scope, point)| {
                Some((
                    self.spans.anchor(scope, self.scopes[scope].opened).unwrap_or(point),
                    self.scopes[scope].terms.as_ref()?.max_span?,
                ))
            })
            .collect();
        if span.needs_calendar() && clock.has_calendar() && !spans.is_empty() {
            return Err(Error::argument(
                "with a reference date, a step inside max_span cannot last months or years; use days",
            ));
        }
        let earliest = measured.earliest.map_or(Ok(0), |earliest| clock.length(earliest, 0))?;
        let point = self.network.add_point(Role::Step(step), earliest.max(self.now));
        self.network.extend(self.position.after, point, Link::Order);
        accesses
            .iter()
            .for_each(|(cell, access)| self.dependencies.wait(&mut self.network, point, *cell, *access));
        self.acquire_holds(&bindings, Kind::Future, self.network.points[point].start, state)?;
        bindings.iter().for_each(|(_, start)| self.network.extend(*start, point, Link::Order));
        let first_claim = self.resources.claims.next_id();
        for demand in &measured.resources {
            for awaited in
                self.claim(demand, (point, Kind::Future), self.network.points[point].start, &bindings, state)?
            {
                self.network.extend(awaited, point, Link::Handover);
            }
            self.named.push((step, demand.name));
        }
        let added = &mut self.network.points[point];
        (added.span, added.duration) = (span, clock.length(span, added.start)?);
        let (duration, end) = (added.duration, added.end());
        if let Some((deadline, place)) = measured.deadline {
            match clock.length(deadline, 0)? {
                deadline if end > deadline => self.violations.push(missed(Some(step), end, deadline, place)),
                deadline => added.deadline = Some((deadline, place)),
            }
        }
        self.network.set_due(point, Due::of(measured, clock)?);
        self.network.makespan = self.network.makespan.max(end);
        for (start, (limit, place)) in spans {
            if self.spans.extend_run(&mut self.network, point, limit) {
                continue;
            }
            self.constrain(
                point,
                start,
                Link::Gap(duration - limit),
                || too_long(Some(step), limit, place),
                &state.meter,
            )?;
        }
        self.position = self.finish(point, first_claim, accesses);
        Ok(())
    }

    /// Has `add` add a step that waits for the free steps before it only as the state demands.
    pub(crate) fn add_freely(&mut self, add: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let Position { after, floor, .. } = self.position;
        self.position.after = floor;
        add(self)?;
        (self.position.after, self.position.floor) = (self.network.join([after, self.position.after]), floor);
        Ok(())
    }

    /// Lets go of what a step has used, and gives the position after it.
    fn finish(&mut self, point: PointId, first_claim: ClaimId, accesses: &[(Cell, Access)]) -> Position {
        accesses
            .iter()
            .for_each(|(cell, access)| self.dependencies.record(&mut self.network, point, *cell, *access));
        let in_hand = (first_claim, self.resources.claims.next_id());
        for claim in (in_hand.0.index()..in_hand.1.index()).map(ClaimId::new) {
            if self.resources.claims[claim].kind != Kind::Stock {
                self.resources.release(claim, point, self.network.points[point].end());
            }
        }
        Position { after: point, floor: point, in_hand, ..self.position }
    }

    /// Adds a step that has begun, at the times that it had. It comes before any task.
    pub(crate) fn add_past(
        &mut self,
        step: Option<StepId>,
        (start, end): (i64, i64),
        demands: &[Demand],
        accesses: &[(Cell, Access)],
        state: &State,
    ) -> Result<()> {
        let (point, first_claim) = (
            self.network.add_point(Role::Past(self.past.next_id(), step), start),
            self.resources.claims.next_id(),
        );
        self.network.points[point].duration = end - start;
        self.network.makespan = self.network.makespan.max(end);
        for demand in demands {
            let amount = demand.amount.min(self.capacities.of(demand.name));
            self.claim(&Demand { amount, ..*demand }, (point, Kind::Past), start, &[], state)?;
            self.named.extend(step.map(|step| (step, demand.name)));
        }
        let position = self.finish(point, first_claim, accesses);
        self.past.push(position);
        Ok(())
    }

    /// Counts a past step as the next of this branch, and of the alternatives that it is in.
    pub(crate) fn revisit(&mut self, past: PastId, state: &State) -> Result<()> {
        self.spans.end_run(&mut self.network);
        let (Position { after: point, in_hand, .. }, bindings) =
            (self.past[past], self.scopes.bindings(self.position.scope));
        self.position =
            Position { after: self.network.join([self.position.after, point]), in_hand, ..self.position };
        self.acquire_holds(&bindings, Kind::Begun, 0, state)?;
        for (scope, start) in bindings {
            let Some((limit, place)) = self.scopes[scope].terms.as_ref().and_then(|terms| terms.max_span)
            else {
                continue;
            };
            let anchor = self
                .spans
                .anchor(scope, self.scopes[scope].opened)
                .unwrap_or_else(|| self.spans.add_anchor(&mut self.network, scope, start));
            self.constrain(anchor, point, Link::Gap(0), || too_long(None, limit, place), &state.meter)?;
        }
        Ok(())
    }

    /// A hold begins with the first of its steps, so one with no steps takes nothing.
    fn acquire_holds(
        &mut self,
        bindings: &[(ScopeId, PointId)],
        kind: Kind,
        start: i64,
        state: &State,
    ) -> Result<()> {
        for (depth, &(scope, point)) in bindings.iter().enumerate().rev() {
            let is_new = |held: &&Demand| self.resources.capacity((Some(scope), held.name)).is_none();
            let holds: SmallVec<Demand, 2> = self.scopes[scope]
                .terms
                .iter()
                .flat_map(|terms| &terms.holds)
                .filter(is_new)
                .copied()
                .collect();
            for held in holds {
                for awaited in self.claim(&held, (point, kind), start, &bindings[depth + 1..], state)? {
                    self.constrain(
                        awaited,
                        point,
                        Link::Handover,
                        || taken(None, &held, state),
                        &state.meter,
                    )?;
                }
                self.resources.open((Some(scope), held.name), held.amount, point);
            }
        }
        Ok(())
    }

    /// Takes a demand from the private pools around it, innermost first, and the rest from the common one.
    /// Gives the points to wait for.
    fn claim(
        &mut self,
        demand: &Demand,
        (point, kind): (PointId, Kind),
        start: i64,
        around: &[(ScopeId, PointId)],
        state: &State,
    ) -> Result<SmallVec<PointId, 2>> {
        state.meter.spend(8)?;
        let common = (None, demand.name);
        if self.resources.capacity(common).is_none() {
            self.resources.open(common, self.capacities.of(demand.name), PointId::new(0));
        }
        self.capacities.admit(demand, state)?;
        let (mut awaited, mut covered) = (SmallVec::new(), 0);
        for pool in around.iter().map(|(scope, _)| (Some(*scope), demand.name)).chain([common]) {
            let amount = self.resources.capacity(pool).unwrap_or(0).min(demand.amount) - covered;
            if amount > 0 {
                covered += amount;
                let keeps = self
                    .in_hand(pool)
                    .filter(|_| kind == Kind::Begun || self.network.points[point].step().is_some());
                let claim = self.resources.claims.push(Claim::new(pool, amount, point, kind).keeping(keeps));
                if self.sharing == Sharing::FirstCome {
                    match self.resources.take(claim, start, |point| self.network.points[point].start) {
                        Some(points) => awaited.extend(points),
                        None if kind == Kind::Past => {}
                        None => self.violations.push(taken(self.network.points[point].step(), demand, state)),
                    }
                }
            }
        }
        Ok(awaited)
    }

    fn in_hand(&self, pool: Pool) -> Option<ClaimId> {
        let mut claims = (self.position.in_hand.0.index()..self.position.in_hand.1.index()).map(ClaimId::new);
        claims.find(|claim| self.resources.may_keep(*claim, pool))
    }

    fn constrain(
        &mut self,
        from: PointId,
        to: PointId,
        link: Link,
        on_cycle: impl FnOnce() -> Violation,
        meter: &Meter,
    ) -> Result<()> {
        let violation = self.network.constrain(from, to, link, meter)?.map(|fault| match fault {
            Inconsistency::Cycle => on_cycle(),
            Inconsistency::Late { point, end } => {
                let late = &self.network.points[point];
                let (deadline, place) = late.deadline.unwrap_or((0, Place::NOWHERE));
                missed(late.step(), end, deadline, place)
            }
        });
        self.violations.extend(violation);
        Ok(())
    }

    /// Resolves a conflict by making `after` wait for `before`.
    pub(crate) fn order(&mut self, before: PointId, after: PointId, meter: &Meter) -> Result<()> {
        let step = self.network.points[after].step();
        let on_cycle =
            || Violation { step, text: "cannot wait for its resources".to_owned(), place: Place::NOWHERE };
        self.constrain(before, after, Link::Handover, on_cycle, meter)
    }

    /// As `order` for each pair. False if that breaks a constraint.
    pub(crate) fn order_all(&mut self, pairs: &[(PointId, PointId)], meter: &Meter) -> Result<bool> {
        if !self.network.clock.has_calendar() {
            self.hand_over(pairs);
            return self.network.catch_up(meter);
        }
        // A month that starts later may end earlier, so there the times depend on the order of the delays.
        let known = self.violations.len();
        pairs.iter().try_for_each(|(before, after)| self.order(*before, *after, meter))?;
        Ok(self.violations.len() == known)
    }

    pub(crate) fn end_of(&self, past: PastId) -> i64 {
        self.time_at(self.past[past])
    }

    /// When the steps so far let a further one write a cell.
    pub(crate) fn cell_free_at(&self, cell: Cell) -> i64 {
        self.dependencies
            .awaited(cell, Access::Write)
            .map(|point| self.network.points[point].end())
            .max()
            .unwrap_or(0)
    }

    pub(crate) fn hand_over(&mut self, handovers: &[(PointId, PointId)]) {
        conflicts::hand_over(&mut self.network, handovers);
    }

    /// The point that the next step of this branch comes after, unless all steps before that have finished.
    pub(crate) fn awaited_point(&self) -> Option<PointId> {
        precedence::follows_step(&self.network, self.position.after).then_some(self.position.after)
    }
}
