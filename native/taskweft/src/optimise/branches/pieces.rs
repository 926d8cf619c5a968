//! The pieces of work that have been met, and running one in the state that it would find.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::chains::{Chain, Chains, Key, Total};
use crate::error::{Result, unless_faulty};
use crate::optimise::probe::{Agenda, Ending, Pins, Probe, Role, Script, Shared};
use crate::schedule::{Due, NEVER};
use crate::solution::Solution;
use crate::state::{Cell, Fingerprint, Kind, Value};

/// One way to do a piece, or the first part of it.
#[derive(Clone, Default)]
pub(super) struct Way {
    pub(super) pins: Pins,
    pub(super) length: Option<u16>,
    /// The chains that it touched when it was found, and how many of those its first step did.
    pub(super) chains: SmallVec<u32, 4>,
    pub(super) leading: usize,
    /// The chain in which its place matters most: that of its setting, or else of its first resource. It has that
    /// until the end of the step `through`.
    pub(super) lane: Option<usize>,
    pub(super) through: u16,
    /// Only if it reads nothing but its lane and tallies. Ways that act alike on their lanes, as equal vans do, have
    /// the same.
    pub(super) row: Option<u32>,
    /// The totals that it adds to, and how much.
    pub(super) totals: SmallVec<(u32, f32), 1>,
    /// The piece that it leaves for later.
    pub(super) rest: Option<usize>,
    pub(super) cost: f64,
    pub(super) due: Due,
}

impl Way {
    pub(super) fn script(&self) -> Script<'_> {
        Script { pins: &self.pins, length: self.length, ..Script::default() }
    }
}

/// A run that was made to list ways, with what it read. While those cells hold the same, it would end the same.
#[derive(Default)]
pub(super) struct Listed {
    pub(super) pins: Pins,
    pub(super) chains: SmallVec<u32, 6>,
    pub(super) inputs: SmallVec<Value, 6>,
    pub(super) way: Option<Way>,
    /// The least that it has been seen to cost, if it has no lane.
    pub(super) cost: Option<f64>,
}

pub(super) struct Piece<'d> {
    pub(super) agenda: Agenda<'d>,
    pub(super) may_cut: bool,
    pub(super) ways: Vec<Way>,
    /// Unless it is stable: each run of the last listing.
    pub(super) listed: Vec<Listed>,
    /// None until its ways have been listed; false if they must be listed again wherever it goes.
    pub(super) is_stable: Option<bool>,
    /// What it leaves for later depends on its way.
    pub(super) is_tied: bool,
    /// The earliest deadline or due time of any step.
    pub(super) urgency: i64,
}

/// The state in which to run.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Initial,
    /// The initial state, with one cell changed.
    With(Cell, Value),
    At(Key),
}

pub(super) struct Pieces<'d> {
    pub(super) all: Vec<Piece<'d>>,
    numbers: HashMap<Fingerprint, usize>,
    pub(super) rows: HashMap<Fingerprint, u32>,
    pub(super) probe: Probe<'d>,
    /// The chain of each touch of the last run.
    pub(super) touched: Vec<usize>,
    loaded: Vec<usize>,
    /// Some piece has more ways than can be listed, or all together more than fit the memory.
    pub(super) is_overgrown: bool,
}

impl<'d> Pieces<'d> {
    pub(super) fn new(probe: Probe<'d>) -> Self {
        let (all, numbers, rows, touched, loaded, is_overgrown) = Default::default();
        Self { all, numbers, rows, probe, touched, loaded, is_overgrown }
    }

    pub(super) fn number(&mut self, agenda: &Agenda<'d>, may_cut: bool) -> usize {
        let fingerprint =
            agenda.fingerprints().fold(Fingerprint::EMPTY.with(may_cut.into(), 0), Fingerprint::join);
        *self.numbers.entry(fingerprint).or_insert_with(|| {
            self.all.push(Piece {
                agenda: agenda.clone(),
                may_cut,
                ways: Vec::new(),
                listed: Vec::new(),
                is_stable: None,
                is_tied: false,
                urgency: NEVER,
            });
            self.all.len() - 1
        })
    }

    /// The piece that the last run has left.
    pub(super) fn rest(&mut self) -> Option<usize> {
        (!self.probe.run.agenda.is_empty()).then(|| self.number(&self.probe.run.agenda.clone(), true))
    }

    /// Runs a piece, and leaves the state as it was. Which cells it will read is not known beforehand, so it starts with
    /// those of the `likely` chains, and runs again if it has read another that has changed.
    pub(super) fn run(
        &mut self,
        solution: &mut Solution<'d>,
        chains: &mut Chains,
        (piece, script): (usize, Script),
        source: Source,
        likely: &[u32],
    ) -> Result<Ending> {
        self.loaded.clear();
        self.loaded.extend(likely.iter().map(|chain| *chain as usize));
        loop {
            let mark = solution.world.state.mark();
            let ending = self
                .load(solution, chains, source)
                .and_then(|()| self.probe.run(&mut solution.world, &self.all[piece].agenda, script));
            solution.world.state.undo(mark);
            let (ending, mut is_misled) = (unless_faulty(ending)?.unwrap_or(Ending::Failed), false);
            self.touched.clear();
            for touch in &self.probe.run.touches {
                let known =
                    self.loaded.iter().copied().find(|chain| chains.all[*chain].shared == touch.shared);
                let number = known.unwrap_or_else(|| {
                    chains.number(touch.shared, || chain_of(solution, &self.probe, touch.shared))
                });
                self.touched.push(number);
                if let (None, Source::At(key), Shared::Cell(_)) = (known, source, touch.shared) {
                    let chain = &chains.all[number];
                    self.loaded.push(number);
                    is_misled |=
                        (touch.reads || touch.value.is_compound()) && chain.value_at(key) != chain.initial;
                }
            }
            if !is_misled {
                for (touch, chain) in
                    self.probe.run.touches.iter_mut().zip(&self.touched).filter(|(touch, _)| touch.writes)
                {
                    let chain = &chains.all[*chain];
                    let before =
                        || if let Source::At(key) = source { chain.value_at(key) } else { chain.initial };
                    touch.value = chain.to_keep(before, touch.value);
                }
                return Ok(ending);
            }
        }
    }

    #[inline]
    fn load(&self, solution: &mut Solution, chains: &Chains, source: Source) -> Result<()> {
        let mut put = |cell, value: Value| match value.kind {
            Kind::Absent | Kind::Branch => solution.world.state.patch(&[(cell, value)]),
            _ => solution.world.state.write(cell, value),
        };
        match source {
            Source::Initial => Ok(()),
            Source::With(cell, value) => put(cell, value),
            Source::At(key) => {
                self.loaded.iter().map(|chain| &chains.all[*chain]).try_for_each(|chain| match chain.shared {
                    Shared::Cell(cell) => put(cell, chain.value_at(key)),
                    Shared::Resource(_) => Ok(()),
                })
            }
        }
    }
}

/// The solution must stand before its first task.
fn chain_of(solution: &Solution, probe: &Probe, shared: Shared) -> Chain {
    let timeline = solution.timeline.iter().filter(|_| probe.is_timed);
    match shared {
        Shared::Cell(cell) => {
            let (state, past) =
                (&solution.world.state, timeline.map(|timeline| (timeline.cell_free_at(cell), 0)));
            let mut chain = Chain::new(shared, state.raw(cell), past);
            chain.total = (probe.nature.role(cell, state) == Role::Total).then_some(Total {
                sum: 0.0,
                passes: -1.0,
                fails: f64::INFINITY,
            });
            chain
        }
        Shared::Resource(name) => {
            let running = timeline
                .flat_map(|timeline| timeline.schedule().users_of(name))
                .filter(|(end, _)| *end > solution.past.now);
            Chain::new(shared, probe.capacities.of(name).into(), running)
        }
    }
}
