//! The three local searches, each made when its turn first comes and kept in step with the best plan.

use super::blueprint::{Blueprint, Reader};
use super::branches::{Branches, Skeleton};
use super::guide::Guide;
use super::incumbent::Incumbent;
use super::neighbours::Neighbours;
use super::pacing::Searcher;
use super::probe::Probe;
use super::pruning::Ceiling;
use super::resources::Resources;
use crate::error::Result;
use crate::eval::Random;
use crate::model::Objective;
use crate::search::{Control, Machine, Prospects, Rounds, Status};
use crate::solution::Mode;

/// The meter's units in one decomposition step.
const UNITS: u64 = 24;

pub(super) struct Local<'d> {
    objective: Objective,
    prospects: Prospects,
    pub(super) random: Random,
    resources: Option<Box<Resources>>,
    branches: Option<Box<Branches<'d>>>,
    neighbours: Option<Box<Neighbours>>,
    /// For each: whether another has found a better plan since it was told of one, and the last value that it offered.
    is_behind: [bool; 3],
    offered: [f64; 3],
    /// What a repair leaves of the old plan.
    pub(super) in_hand: Option<Blueprint>,
    /// Work that is less than a decomposition step.
    change: u64,
}

impl<'d> Local<'d> {
    pub(super) fn new(
        objective: Objective,
        prospects: Prospects,
        seed: u64,
        in_hand: Option<Blueprint>,
    ) -> Self {
        let (resources, branches, neighbours, change) = Default::default();
        Self {
            objective,
            prospects,
            random: Random(seed),
            resources,
            branches,
            neighbours,
            is_behind: [true; 3],
            offered: [f64::INFINITY; 3],
            in_hand,
            change,
        }
    }

    pub(super) fn note_better_plan(&mut self, finder: Searcher) {
        self.is_behind = [0, 1, 2].map(|searcher| searcher != finder as usize);
    }

    /// What every plan takes at least, if the search over resources can reach them all.
    pub(super) fn bound(&self) -> Option<f64> {
        self.resources.as_ref()?.bound
    }

    pub(super) fn has_given_up(&self, searcher: Searcher) -> bool {
        searcher == Searcher::Branches
            && self.branches.as_ref().is_none_or(|branches| branches.is_overgrown())
    }

    pub(super) fn is_hurried(&self) -> bool {
        self.branches.as_ref().is_some_and(|branches| branches.is_hurried())
    }

    /// Whether the search over branches has yet to try each of them once.
    pub(super) fn is_building(&self) -> bool {
        self.branches.as_ref().is_some_and(|branches| branches.is_building())
    }

    /// Readies a searcher for its turn, and takes the machine back to before its first task. False if it has nothing to do.
    pub(super) fn prepare(
        &mut self,
        searcher: Searcher,
        machine: &mut Machine<'d>,
        base: &mut dyn Control<'d>,
        best: Option<&Incumbent>,
    ) -> Result<bool> {
        let is_new = searcher == Searcher::Branches && self.branches.is_none();
        let is_behind = self.is_behind[searcher as usize] && best.is_some();
        if is_new || is_behind {
            match best {
                Some(best) => best.rebuild(machine, base)?,
                None => machine.begin(base, Mode::default())?,
            }
            machine.decompositions += 2 * machine.solution.log.len() as u64;
            self.catch_up(searcher, machine, base, best)?;
            self.is_behind[searcher as usize] = false;
        }
        machine.rewind(base, machine.origin);
        Ok(match searcher {
            Searcher::Resources => self.resources.is_some(),
            Searcher::Branches => !self.has_given_up(searcher),
            _ => self.neighbours.as_ref().is_some_and(|neighbours| !neighbours.is_empty()),
        })
    }

    fn catch_up(
        &mut self,
        searcher: Searcher,
        machine: &mut Machine<'d>,
        base: &mut dyn Control<'d>,
        best: Option<&Incumbent>,
    ) -> Result<()> {
        let (solution, value) = (&mut machine.solution, best.map_or(f64::INFINITY, |best| best.value));
        let probe = |solution: &mut _| Probe::new(solution, self.prospects.clone());
        match (searcher, &mut self.branches) {
            (Searcher::Resources, _) => {
                let mut probe = probe(solution)?;
                self.resources = Resources::of(solution, self.objective, &mut probe)?.map(Box::new);
                (machine.decompositions, self.offered[searcher as usize]) =
                    (machine.decompositions + probe.work / UNITS, value);
            }
            (Searcher::Branches, Some(branches)) => branches.suggest(value, Blueprint::of(solution)),
            (Searcher::Branches, None) => {
                const PATIENCE: u64 = 1 << 20;
                solution.world.state.expect_long_search();
                let probe = probe(solution)?;
                if best.is_none() {
                    machine.reset_to(Rounds::guided(Mode::default()));
                    let mut skeleton = Skeleton(&probe.nature);
                    if machine.run(
                        &mut vec![base as &mut dyn Control, &mut skeleton],
                        machine.decompositions + PATIENCE,
                    )? != Status::Found
                    {
                        return Ok(());
                    }
                }
                self.branches = Branches::of(&machine.solution, self.objective, probe)?.map(Box::new);
                if let Some((branches, blueprint)) = self.branches.as_mut().zip(self.in_hand.take()) {
                    branches.suggest(0.0, blueprint);
                }
            }
            _ => self.neighbours = Some(Box::new(Neighbours::of(solution, value))),
        }
        Ok(())
    }

    /// Lets one of the two searches on a model do a little, and says what its best is worth.
    pub(super) fn step(&mut self, searcher: Searcher, machine: &mut Machine<'d>) -> Result<f64> {
        let solution = &mut machine.solution;
        solution.world.state.spend(1)?;
        let (work, value) = match (searcher, &mut self.resources, &mut self.branches) {
            (Searcher::Resources, Some(resources), _) => {
                (resources.step(&solution.world.state.meter, &mut self.random)?, resources.value())
            }
            (_, _, Some(branches)) => (branches.step(solution, &mut self.random)?, branches.value()),
            _ => (UNITS, f64::INFINITY),
        };
        machine.decompositions += (self.change + work) / UNITS;
        self.change = (self.change + work) % UNITS;
        Ok(value)
    }

    /// A guide to the best that such a search has found, if that is new and good enough.
    pub(super) fn offer(
        &mut self,
        searcher: Searcher,
        machine: &mut Machine<'d>,
        ceiling: Ceiling,
    ) -> Result<Option<Guide>> {
        let is_new = |value: f64| value < self.offered[searcher as usize] && ceiling.admits(value);
        let (value, blueprint) = match (searcher, &mut self.resources, &mut self.branches) {
            (Searcher::Resources, Some(resources), _) if is_new(resources.value()) => {
                (resources.value(), Some(resources.blueprint()))
            }
            (Searcher::Branches, _, Some(branches)) if is_new(branches.value()) => {
                (branches.value(), branches.blueprint(&mut machine.solution)?)
            }
            _ => return Ok(None),
        };
        self.offered[searcher as usize] = value;
        Ok(blueprint.map(|blueprint| Guide::new(Reader::new(blueprint), false, 64)))
    }

    pub(super) fn next_neighbour(&mut self) -> Option<(Guide, Ceiling)> {
        Some(self.neighbours.as_ref()?.next(&mut self.random))
    }

    /// The machine has found a neighbour that is good enough to go on from.
    pub(super) fn accept_neighbour(&mut self, machine: &mut Machine, value: f64) {
        machine.decompositions += machine.solution.log.len() as u64;
        self.neighbours = Some(Box::new(Neighbours::of(&machine.solution, value)));
    }
}
