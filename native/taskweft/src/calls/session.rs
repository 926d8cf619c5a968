//! A search that owns what it reads, so that it can be put down and taken up in a later call.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use super::Start;
use crate::document::{Ask, Request};
use crate::error::Result;
use crate::execute::{Check, Deliberation, Manner, Outcome, Situation};
use crate::limits::Meter;
use crate::model::{Call, Problem};
use crate::planner::Search;

self_cell::self_cell!(
    struct Owned {
        owner: (Start, OnceCell<Problem>),
        #[not_covariant]
        dependent: Searching,
    }
);

/// A runner's search has a deliberation, which steers it.
type Searching<'d> = (Search<'d>, Option<Box<Deliberation<'d>>>);

pub struct Session {
    search: Owned,
    /// The time that it has had in earlier calls.
    spent: Duration,
    asked_at: Option<Instant>,
}

impl Session {
    #[inline]
    pub fn open(start: Start, ask: Ask, meter: Meter) -> Result<Self> {
        Self::open_with(start, ask, meter, |_| Ok(()))
    }

    /// Has `read` read the call's other arguments, whose names the search must know too.
    #[inline]
    pub fn open_with<'j>(
        start: Start,
        ask: Ask<'j>,
        meter: Meter,
        read: impl FnOnce(&mut Request<'j, '_>) -> Result<()>,
    ) -> Result<Self> {
        let search = Owned::try_new((start, OnceCell::new()), |(start, slot)| {
            let (domain, mut request) = (&start.domain, start.request(meter.clone()));
            let opened = read(&mut request).and_then(|()| {
                let (problem, state) = Problem::read(domain, ask, request)?;
                Ok((Search::new(domain, slot.get_or_init(|| problem), state)?, None))
            });
            opened.map_err(|error| domain.locate(error, &meter))
        })?;
        Ok(Self { search, spent: Duration::ZERO, asked_at: None })
    }

    #[inline]
    pub fn with<T>(&mut self, run: impl FnOnce(&mut Search) -> T) -> T {
        self.search.with_dependent_mut(|_, (search, _)| run(search))
    }

    /// Makes it a runner's search.
    pub fn deliberate(&mut self, situation: &Situation, failed: Vec<Call>, manner: Manner) -> Result<Check> {
        self.search.with_dependent_mut(|_, (search, slot)| {
            let (deliberation, check) = Deliberation::new(search, situation, failed, manner)?;
            *slot = Some(Box::new(deliberation));
            Ok(check)
        })
    }

    /// Runs a runner's search until it has taken up `until` tasks in all. None if it has paused.
    pub fn decide(&mut self, until: u64) -> Result<Option<Outcome>> {
        self.search.with_dependent_mut(|_, (search, slot)| {
            slot.as_mut().map_or(Ok(None), |deliberation| deliberation.run(search, until))
        })
    }

    /// Keeps its clock running through the next pause, which is for a predicate.
    pub fn ask(&mut self) {
        self.asked_at = Some(Instant::now());
    }

    /// Stops its clock until `resume`.
    pub fn pause(&mut self) {
        let elapsed = self.with(|search| {
            search.solution().world.state.meter.pause();
            search.solution().world.state.meter.elapsed()
        });
        self.spent += elapsed;
    }

    /// Gives it the whole time limit again, for its next plan.
    pub fn renew(&mut self) {
        self.spent = Duration::ZERO;
    }

    pub fn resume(&mut self, meter: Meter) {
        self.spent += self.asked_at.take().map_or(Duration::ZERO, |at| at.elapsed());
        let spent = self.spent;
        self.with(|search| search.resume(meter, spent));
    }
}
