//! Turns the steps of a search into a temporal network: what each one waits for, and what bounds it.

use hashbrown::HashMap;

use super::network::{self, Conflict, NONE, Network};
use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::eval::{Access, Measured};
use crate::state::{Cell, Fingerprint, State, Value};
use crate::time::{Clock, Millis, Span};

/// A constraint that a step breaks.
#[derive(Clone)]
pub(crate) struct Violation {
    pub(crate) step: u32,
    pub(crate) text: String,
    pub(crate) place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shared {
    Cell(Cell),
    Resource(Value),
}

/// The points after which each kind of access to a thing has ended, indexed by `Access`.
type Uses = [u32; 3];

#[derive(Clone, Copy)]
struct Fork {
    start: u32,
    ends: u32,
    outer: u32,
    /// The scope that it is in, and the number of forks up to and with it.
    scope: u32,
    depth: u32,
}

/// An alternative that is still being carried out, with a `max_span` or with reads that guard its steps.
#[derive(Clone, Copy)]
struct Scope {
    /// The agenda's node that comes after it.
    until: u32,
    outer: u32,
    reads: (u32, u32),
    /// The innermost span at or outside this scope.
    span: u32,
}

#[derive(Clone, Copy)]
struct OpenSpan {
    /// No step of the span starts before this point, or ends more than `limit` after it.
    point: u32,
    limit: i64,
    place: Place,
    until: u32,
    outer: u32,
    print: Fingerprint,
}

/// Where the next step goes. Forks and scopes are stacks that share their tails, so a copy of this undoes them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    after: u32,
    fork: u32,
    scope: u32,
    now: i64,
}

/// How far one branch has come.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Bookmark {
    after: u32,
    scope: u32,
}

impl Position {
    pub(crate) fn bookmark(self) -> Bookmark {
        Bookmark { after: self.after, scope: self.scope }
    }
}

struct Checkpoint {
    entry: u32,
    network: network::Mark,
    position: Position,
    lengths: [u32; 7],
}

#[derive(Default)]
pub(crate) struct Timeline {
    clock: Clock,
    pub(super) network: Network,
    position: Position,
    forks: Vec<Fork>,
    scopes: Vec<Scope>,
    spans: Vec<OpenSpan>,
    reads: Vec<Cell>,
    uses: HashMap<Shared, Uses>,
    old_uses: Vec<(Shared, Uses)>,
    pub(super) resources: Vec<(u32, Value)>,
    pub(crate) violations: Vec<Violation>,
    checkpoints: Vec<Checkpoint>,
}

impl Timeline {
    pub(crate) fn new(clock: Clock) -> Self {
        let mut network = Network::default();
        let position = Position { after: network.add_point(0), fork: NONE, scope: NONE, now: 0 };
        Self { clock, network, position, ..Self::default() }
    }

    /// Comes before the changes that belong to the search's log entry `entry`.
    pub(crate) fn checkpoint(&mut self, entry: u32) {
        let lengths = [
            self.forks.len(),
            self.scopes.len(),
            self.spans.len(),
            self.reads.len(),
            self.old_uses.len(),
            self.resources.len(),
            self.violations.len(),
        ];
        let (network, lengths) = (self.network.mark(), lengths.map(|length| length as u32));
        self.checkpoints.push(Checkpoint { entry, network, position: self.position, lengths });
    }

    /// Undoes all that belongs to `entry` and to later entries.
    pub(crate) fn rewind(&mut self, entry: u32) {
        let mut earliest = None;
        while let Some(checkpoint) = self.checkpoints.pop_if(|last| last.entry >= entry) {
            earliest = Some(checkpoint);
        }
        let Some(Checkpoint { network, position, lengths, .. }) = earliest else { return };
        let [forks, scopes, spans, reads, old_uses, resources, violations] =
            lengths.map(|length| length as usize);
        self.network.undo(network);
        self.position = position;
        self.forks.truncate(forks);
        self.scopes.truncate(scopes);
        self.spans.truncate(spans);
        self.reads.truncate(reads);
        self.uses.extend(self.old_uses.drain(old_uses..).rev());
        self.resources.truncate(resources);
        self.violations.truncate(violations);
    }

    pub(crate) fn in_parallel(&self) -> bool {
        self.position.fork != NONE
    }

    /// No later step starts before this.
    pub(crate) fn time(&self) -> i64 {
        self.network.end(self.position.after).max(self.position.now)
    }

    /// The time, where that one number says all about what later steps may do.
    pub(crate) fn sole_time(&self) -> Option<i64> {
        (!self.in_parallel() && self.span() == NONE).then(|| self.time())
    }

    pub(crate) fn makespan(&self) -> i64 {
        self.network.makespan
    }

    /// Tells apart positions that are inside different spans.
    pub(crate) fn print(&self) -> Fingerprint {
        self.spans.get(self.span() as usize).map_or(Fingerprint::EMPTY, |span| span.print)
    }

    fn span(&self) -> u32 {
        self.scopes.get(self.position.scope as usize).map_or(NONE, |scope| scope.span)
    }

    pub(crate) fn pass_time_to(&mut self, now: i64) {
        self.position.now = self.position.now.max(now);
    }

    pub(crate) fn fork(&mut self) {
        let Position { after: start, fork: outer, scope, .. } = self.position;
        self.push_fork(Fork { start, ends: NONE, outer, scope, depth: self.depth(outer) + 1 });
    }

    pub(crate) fn end_branch(&mut self) {
        let fork = self.forks[self.position.fork as usize];
        let ends = self.network.join(fork.ends, self.position.after);
        self.push_fork(Fork { ends, ..fork });
        (self.position.after, self.position.scope) = (fork.start, fork.scope);
    }

    /// Ends the innermost `parallel`, with whatever its present branch has done.
    pub(crate) fn join(&mut self) {
        let fork = self.forks[self.position.fork as usize];
        let is_idle = self.position.after == fork.start && fork.ends != NONE;
        self.position.after =
            if is_idle { fork.ends } else { self.network.join(fork.ends, self.position.after) };
        self.position.fork = fork.outer;
    }

    /// Leaves every `parallel` and every alternative that was entered at the log's `entry` or later.
    pub(crate) fn abandon(&mut self, entry: u32) {
        let Some(before) =
            self.checkpoints.iter().find(|point| point.entry >= entry).map(|point| point.position)
        else {
            return;
        };
        while self.depth(self.position.fork) > self.depth(before.fork) {
            self.join();
        }
        self.position.scope = before.scope;
    }

    fn depth(&self, fork: u32) -> u32 {
        self.forks.get(fork as usize).map_or(0, |fork| fork.depth)
    }

    pub(crate) fn position(&self) -> Position {
        self.position
    }

    /// Goes back to an earlier position, with the time that has passed since.
    pub(crate) fn return_to(&mut self, position: Position) {
        self.position = Position { now: self.position.now, ..position };
    }

    /// Goes on with a branch that was left at `bookmark`.
    pub(crate) fn resume(&mut self, Bookmark { after, scope }: Bookmark) {
        (self.position.after, self.position.scope) = (self.network.join(self.position.after, after), scope);
    }

    /// Makes what comes next wait for these steps, which are sorted.
    pub(crate) fn wait_for_steps(&mut self, steps: &[usize]) {
        for point in (0..self.network.points.len()).take_while(|_| !steps.is_empty()) {
            if steps.binary_search(&(self.network.points[point].step as usize)).is_ok() {
                self.position.after = self.network.join(self.position.after, point as u32);
            }
        }
    }

    fn push_fork(&mut self, fork: Fork) {
        self.position.fork = self.forks.len() as u32;
        self.forks.push(fork);
    }

    /// Opens an alternative whose steps all count as reading `reads`, and lie within `max_span`.
    pub(crate) fn open(
        &mut self,
        until: u32,
        reads: &[(Cell, Access)],
        max_span: Option<(Span, Place)>,
    ) -> Result<()> {
        let first_read = self.reads.len() as u32;
        if !reads.is_empty() {
            let point = self.network.add_point(0);
            self.network.wait_for(std::mem::replace(&mut self.position.after, point));
            reads.iter().for_each(|(cell, _)| self.wait_to_use(Shared::Cell(*cell), Access::Read));
            self.reads.extend(reads.iter().map(|(cell, _)| *cell));
        }
        let mut span = self.span();
        if let Some((limit, place)) = max_span {
            let (limit, outer) = (self.clock.length(limit, self.time())?, self.spans.get(span as usize));
            // A span that ends with the one around it, and is no tighter, adds nothing.
            if !outer.is_some_and(|outer| outer.until == until && outer.limit <= limit) {
                let print = self.print().with(limit as u64, until.into());
                let point = self.network.add_point(0);
                self.spans.push(OpenSpan { point, limit, place, until, outer: span, print });
                span = self.spans.len() as u32 - 1;
            }
        }
        if !reads.is_empty() || span != self.span() {
            self.scopes.push(Scope {
                until,
                outer: self.position.scope,
                reads: (first_read, self.reads.len() as u32),
                span,
            });
            self.position.scope = self.scopes.len() as u32 - 1;
        }
        Ok(())
    }

    /// Closes the alternatives that end where the agenda's node `next` begins.
    pub(crate) fn reach(&mut self, next: u32) {
        while let Some(&scope) =
            self.scopes.get(self.position.scope as usize).filter(|scope| scope.until == next)
        {
            for read in scope.reads.0..scope.reads.1 {
                self.record_use(Shared::Cell(self.reads[read as usize]), Access::Read, self.position.after);
            }
            self.position.scope = scope.outer;
        }
    }

    fn wait_to_use(&mut self, shared: Shared, access: Access) {
        for (other, point) in self.uses.get(&shared).into_iter().flatten().enumerate() {
            if other != access as usize || access == Access::Write {
                self.network.wait_for(*point);
            }
        }
    }

    fn record_use(&mut self, shared: Shared, access: Access, point: u32) {
        let uses = self.uses.entry(shared).or_insert([NONE; 3]);
        self.old_uses.push((shared, *uses));
        if access == Access::Write {
            *uses = [NONE; 3];
        }
        uses[access as usize] = self.network.join(uses[access as usize], point);
    }

    /// Adds a step as early as it can be or, if it has run, for good at the time when it `began`. What it breaks goes into `violations`.
    pub(crate) fn add_step(
        &mut self,
        (step, began): (u32, Option<i64>),
        duration: Span,
        measured: &Measured,
        accesses: &[(Cell, Access)],
        state: &mut State,
    ) -> Result<()> {
        if duration.needs_calendar() && self.clock.has_calendar() && self.span() != NONE {
            return Err(Error::argument(
                "with a reference date, a step inside max_span cannot last months or years; use days",
            ));
        }
        let earliest = measured.earliest.map_or(Ok(0), |earliest| self.clock.length(earliest, 0))?;
        let point = self.network.add_point(earliest.max(self.position.now).max(began.unwrap_or(0)));
        self.network.wait_for(self.position.after);
        let resources =
            measured.resources.iter().map(|resource| (Shared::Resource(*resource), Access::Write));
        let shared = accesses.iter().map(|(cell, access)| (Shared::Cell(*cell), *access)).chain(resources);
        shared.clone().for_each(|(shared, access)| self.wait_to_use(shared, access));
        let open_spans: smallvec::SmallVec<[OpenSpan; 2]> = {
            let span = |at: u32| self.spans.get(at as usize).copied();
            std::iter::successors(span(self.span()), |inner| span(inner.outer)).collect()
        };
        open_spans.iter().for_each(|span| self.network.bound_newest(span.point, 0, false));

        let added = &mut self.network.points[point as usize];
        (added.step, added.duration) = (step, self.clock.length(duration, added.start)?);
        added.has_run = began.is_some();
        let (duration, end) = (added.duration, added.start + added.duration);
        if let Some((deadline, place)) = measured.deadline {
            let deadline = self.clock.length(deadline, 0)?;
            if end > deadline {
                self.violations.push(missed(step, end, deadline, place));
            } else {
                (added.deadline, added.deadline_place) = (deadline, place);
            }
        }
        self.network.makespan = self.network.makespan.max(end);
        for span in open_spans {
            state.spend(self.keep_within(span, point, duration))?;
        }
        shared.for_each(|(shared, access)| self.record_use(shared, access, point));
        self.resources.extend(measured.resources.iter().map(|resource| (step, *resource)));
        self.position.after = point;
        Ok(())
    }

    fn keep_within(&mut self, span: OpenSpan, point: u32, duration: i64) -> usize {
        let mark = self.network.mark();
        let (work, conflict) = self.network.bound_older(point, span.point, duration - span.limit);
        if let Some(conflict) = conflict {
            self.network.undo(mark);
            self.violations.push(match conflict {
                Conflict::Late { point, end } => {
                    let late = self.network.points[point as usize];
                    missed(late.step, end, late.deadline, late.deadline_place)
                }
                Conflict::Cycle => {
                    let text = format!("cannot end within the max_span of {}", Millis(span.limit));
                    Violation { step: self.network.points[point as usize].step, text, place: span.place }
                }
            });
        }
        work
    }
}

fn missed(step: u32, end: i64, deadline: i64, place: Place) -> Violation {
    Violation {
        step,
        text: format!("would end at {}, after its deadline of {}", Millis(end), Millis(deadline)),
        place,
    }
}
