//! Makes the priorities and variants of a new schedule: from nothing, or from two parents.

use super::model::{Model, Schedule};
use super::serial::GREEDY;
use crate::eval::Random;
use crate::model::Objective;
use crate::schedule::bounds::Paths;
use crate::schedule::{NEVER, Project};

pub(super) struct Breeder {
    durations: Vec<i64>,
    horizon: i64,
    /// The least cost of a second of lateness.
    least_rate: f64,
    flexible: Vec<usize>,
}

impl Breeder {
    pub(super) fn new(model: &Model, paths: &Paths) -> Self {
        let activities = &model.project.activities;
        let ends =
            activities.iter().zip(&paths.durations).map(|(activity, duration)| activity.start + duration);
        let rates = activities
            .iter()
            .map(|activity| activity.variants[0].times.due.rate())
            .filter(|rate| *rate > 0.0);
        Self {
            horizon: ends.max().unwrap_or(0),
            least_rate: rates.fold(f64::INFINITY, f64::min),
            durations: paths.durations.clone(),
            flexible: model.flexible().collect(),
        }
    }

    /// The latest start that keeps each deadline, as far as precedence goes. Where many will be late, short and dear
    /// work should go first, so a due time counts as later by `patience` times the duration over the rate.
    fn urgencies(&self, model: &Model, patience: f64) -> Vec<i64> {
        let (project, mut latest) = (&model.project, vec![0; self.durations.len()]);
        for (number, activity) in project.activities.iter().enumerate().rev() {
            let (times, duration) = (activity.variants[0].times, self.durations[number]);
            let grace = (patience * duration as f64 * self.least_rate / times.due.rate())
                .min(NEVER as f64 / 4.0) as i64;
            let due = times
                .due
                .time()
                .filter(|_| model.objective == Objective::Cost)
                .map(|due| due + duration + grace);
            let own = due.unwrap_or(self.horizon).min(times.deadline);
            latest[number] =
                project.successors.of(number).fold(own, |end, after| end.min(latest[after])) - duration;
        }
        latest
    }

    /// Priorities by urgency, with `noise` as a share of their range.
    pub(super) fn invent(&self, child: &mut Schedule, model: &Model, noise: f64, random: &mut Random) {
        let urgencies = self.urgencies(model, libm::pow(100.0, random.fraction()) / 2.0);
        let (least, most) =
            urgencies.iter().fold((NEVER, 0), |(least, most), own| (least.min(*own), most.max(*own)));
        for (start, urgency) in child.starts.iter_mut().zip(&urgencies) {
            *start = urgency + (noise * (most - least).max(1) as f64 * random.fraction()) as i64;
        }
        child.variants.fill(GREEDY);
    }

    pub(super) fn mutate(&self, child: &mut Schedule, project: &Project, random: &mut Random) {
        if random.chance(0.5) {
            shuffle_stretch(&mut child.starts, random);
        }
        while random.chance(0.5) {
            match random.pick(&self.flexible).filter(|_| random.chance(0.5)) {
                Some(&one) if random.chance(0.5) => child.variants[one] = GREEDY,
                Some(&one) => child.variants[one] = random.below(project.activities[one].variants.len()),
                None => shift(&mut child.starts, project, random),
            }
        }
    }
}

/// Gives a few activities that follow each other a random order.
fn shuffle_stretch(starts: &mut [i64], random: &mut Random) {
    let mut order = Vec::from_iter(0..starts.len());
    order.sort_unstable_by_key(|one| (starts[*one], *one));
    let width = (3 + random.below(20)).min(order.len());
    let stretch = &order[random.below(order.len() - width + 1)..][..width];
    let mut own = Vec::from_iter(stretch.iter().map(|one| starts[*one]));
    random.shuffle(&mut own);
    stretch.iter().zip(own).for_each(|(one, start)| starts[*one] = start);
}

/// Moves one activity, mostly not far. What it waits for comes along; what waits for it follows anyway.
fn shift(starts: &mut [i64], project: &Project, random: &mut Random) {
    let [one, other] = [(); 2].map(|()| random.below(starts.len()));
    let start =
        starts[one] + ((starts[other] - starts[one]) as f64 * random.fraction() * random.fraction()) as i64;
    let mut pending = vec![one];
    starts[one] = start;
    while let Some(one) = pending.pop() {
        for before in project.predecessors.of(one) {
            if starts[before] > start {
                starts[before] = start;
                pending.push(before);
            }
        }
    }
}

/// Two-point crossover: the father's schedule is cut into three times, and one or two of them take the mother's order.
pub(super) fn cross(child: &mut Schedule, [father, mother]: [&Schedule; 2], random: &mut Random) {
    let mut cuts = [(); 2].map(|()| random.pick(&father.starts).copied().unwrap_or(0));
    cuts.sort_unstable();
    let (is_inside, horizon) =
        (random.chance(0.5), father.starts.iter().chain(&mother.starts).max().map_or(0, |last| last + 1));
    for (number, &start) in father.starts.iter().enumerate() {
        let third = i64::from(start >= cuts[0]) + i64::from(start > cuts[1]);
        let parent = if (third == 1) == is_inside { mother } else { father };
        (child.starts[number], child.variants[number]) =
            (parent.starts[number] + third * horizon, parent.variants[number]);
    }
}

/// A schedule on the way from one parent to the other, as in path relinking.
pub(super) fn blend(child: &mut Schedule, [father, mother]: [&Schedule; 2], random: &mut Random) {
    let share = 0.3 + 0.4 * random.fraction();
    for (number, &start) in father.starts.iter().enumerate() {
        child.starts[number] = start + ((mother.starts[number] - start) as f64 * share) as i64;
        child.variants[number] = if random.chance(share) { mother } else { father }.variants[number];
    }
}
