//! Local search over the order of the steps on their resources, with the order on the state fixed.
//!
//! It is a memetic algorithm. Schedules are bred from a population, and each child is improved: by tabu search where
//! the resources are machines, and else by justifying it to the right and to the left.

mod breeding;
mod machines;
mod model;
mod population;
mod profile;
mod serial;
mod tabu;

use breeding::Breeder;
use machines::Machines;
use model::{Model, Schedule};
use population::Population;
use serial::{GREEDY, Serial};
use tabu::Tabu;

use super::blueprint::Blueprint;
use super::probe::Probe;
use crate::error::Result;
use crate::eval::Random;
use crate::limits::Meter;
use crate::model::Objective;

use crate::schedule::bounds::Paths;
use crate::solution::Solution;

/// Tabu search leaves a child after this many moves for each activity with no gain.
const PATIENCE: u64 = 20;

pub(super) struct Resources {
    model: Model,
    serial: Serial,
    /// Only for machines, and whether it is improving a child.
    tabu: Option<(Box<Tabu>, bool)>,
    population: Population,
    breeder: Breeder,
    children: u64,
    child: Schedule,
    best: Schedule,
    /// What every plan of the problem takes at least, if the project stands for them all.
    pub(super) bound: Option<f64>,
}

impl Resources {
    /// None if the order on the resources makes no difference to this plan.
    pub(super) fn of<'d>(
        solution: &mut Solution<'d>,
        objective: Objective,
        probe: &mut Probe<'d>,
    ) -> Result<Option<Self>> {
        let Some(model) = Model::of(solution, objective, probe)? else { return Ok(None) };
        let (project, paths) = (&model.project, Paths::of(&model.project));
        solution.world.state.spend(64 * project.activities.len())?;
        let on_machines = objective == Objective::Makespan && Machines::suit(project);
        let best = Schedule {
            starts: project.activities.iter().map(|activity| activity.start).collect(),
            variants: vec![0; project.activities.len()],
            score: model::Score { excess: 0, value: solution.measure(objective) },
        };
        let work = paths.durations.iter().fold(0_i64, |sum, duration| sum.saturating_add(*duration));
        Ok(Some(Self {
            serial: Serial::new(project),
            tabu: on_machines.then(Default::default),
            population: match on_machines {
                true => Population::new(2, (work as f64 * 0.2) as i64),
                false => Population::new(32, (work as f64 * 0.6) as i64),
            },
            breeder: Breeder::new(&model, &paths),
            bound: model.is_complete.then(|| model.bound(solution)).transpose()?,
            children: 0,
            child: best.clone(),
            best,
            model,
        }))
    }

    pub(super) fn value(&self) -> f64 {
        self.best.score.value
    }

    pub(super) fn blueprint(&self) -> Blueprint {
        self.model.blueprint(&self.best)
    }

    /// Does a little, and gives the work that it took in units of the meter.
    pub(super) fn step(&mut self, meter: &Meter, random: &mut Random) -> Result<u64> {
        let (project, count) = (&self.model.project, self.best.starts.len() as u64);
        let Some((tabu, is_improving @ true)) = &mut self.tabu else { return self.breed(meter, random) };

        *is_improving = tabu.step(project, random) && tabu.idle < PATIENCE * count;
        if tabu.best.score < self.best.score {
            self.best.clone_from(&tabu.best);
        }
        if !*is_improving {
            self.population.admit(&tabu.best);
            // A large problem has time for few children, so the population starts small.
            if self.children > 3 * self.population.size() as u64 {
                self.population.grow_to((self.population.size() + 1).min(30));
            }
        }
        let work = std::mem::take(&mut tabu.work);
        meter.spend(work as usize).map(|()| work)
    }

    fn breed(&mut self, meter: &Meter, random: &mut Random) -> Result<u64> {
        self.children += 1;
        if self.population.renew(30) && self.tabu.is_none() {
            self.population.grow_to((2 * self.population.size()).min(512));
        }
        match self.population.parents(random) {
            Some(parents) if self.tabu.is_some() => breeding::blend(&mut self.child, parents, random),
            Some(parents) => {
                breeding::cross(&mut self.child, parents, random);
                self.breeder.mutate(&mut self.child, &self.model.project, random);
            }
            // The plan itself is the second, since it may be very poor or very good.
            None if self.children == 2 => self.child.clone_from(&self.best),
            None => {
                let noise = if self.children == 1 { 0.0 } else { 1.5 * random.fraction() };
                self.breeder.invent(&mut self.child, &self.model, noise, random);
            }
        }
        let (model, child) = (&self.model, &mut self.child);
        if child.variants.contains(&GREEDY) || self.tabu.is_none() {
            let may_justify = model.objective == Objective::Makespan && self.serial.has_no_blocks();
            // Justifying takes priorities too, so most children are spared their first schedule.
            if !may_justify || child.variants.contains(&GREEDY) || random.chance(0.2) {
                self.serial.generate(model, child, meter)?;
            }
            if may_justify {
                self.serial.justify(model, child, meter)?;
                self.serial.generate(model, child, meter)?;
            }
            if child.score < self.best.score {
                self.best.clone_from(child);
            }
        }
        match &mut self.tabu {
            Some((tabu, is_improving)) => *is_improving = tabu.start(&model.project, child),
            None => self.population.admit(child),
        }
        Ok(self.serial.take_work() + 2 * child.starts.len() as u64)
    }
}
