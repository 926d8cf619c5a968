//! Lower bounds for a project: its critical path, and Jackson's preemptive schedule of the work on each resource.
//!
//! That schedule pools the whole capacity and may interrupt any activity, so no real one ends sooner.

use std::collections::BinaryHeap;

use super::project::{Bond, NEVER, Project, Tie, Variant};
use super::topological_order;
use crate::error::Result;
use crate::limits::Meter;

/// Work that cannot start before `head`, and after whose end `tail` must pass.
#[derive(Clone, Copy)]
struct Job {
    head: i64,
    length: f64,
    tail: i64,
}

/// The longest paths to the start of each activity and from its end, with each in its shortest variant.
pub(crate) struct Paths {
    pub(crate) heads: Vec<i64>,
    pub(crate) durations: Vec<i64>,
    pub(crate) tails: Vec<i64>,
}

impl Paths {
    pub(crate) fn of(project: &Project) -> Self {
        Self::with_tails(project, vec![0; project.activities.len()])
    }

    fn with_tails(project: &Project, mut tails: Vec<i64>) -> Self {
        let least = |of: fn(&Variant) -> i64| {
            Vec::from_iter(
                project.activities.iter().map(|activity| activity.variants.iter().map(of).min().unwrap_or(0)),
            )
        };
        let (mut heads, durations) =
            (least(|variant| variant.times.earliest), least(|variant| variant.times.duration));
        let waits = (0..heads.len()).map(|activity| project.predecessors.of(activity).len());
        let order = topological_order(waits.collect(), |activity| project.successors.of(activity));
        for &activity in &order {
            for successor in project.successors.of(activity) {
                heads[successor] = heads[successor].max(heads[activity] + durations[activity]);
            }
        }
        for activity in order.into_iter().rev() {
            let rests =
                project.successors.of(activity).map(|successor| durations[successor] + tails[successor]);
            tails[activity] = rests.fold(tails[activity], i64::max);
        }
        Self { heads, durations, tails }
    }

    fn job(&self, activity: usize, length: f64) -> Job {
        Job { head: self.heads[activity], length, tail: self.tails[activity] }
    }

    /// A hold lasts at least as long as the longest chain of its steps.
    fn hold(&self, project: &Project, tie: &Tie) -> Job {
        let (mut chains, mut head) = (Vec::<(usize, i64)>::new(), i64::MAX);
        for step in project.successors.of(tie.first) {
            let earlier = project
                .predecessors
                .of(step)
                .filter_map(|before| chains.binary_search_by_key(&before, |chain| chain.0).ok());
            chains.push((step, self.durations[step] + earlier.map(|at| chains[at].1).max().unwrap_or(0)));
            head = head.min(self.heads[step]);
        }
        let length = chains.iter().map(|chain| chain.1).max().unwrap_or(0) as f64;
        Job { head: if chains.is_empty() { 0 } else { head }, length, tail: self.tails[tie.last] }
    }
}

pub(crate) fn least_makespan(project: &Project, meter: &Meter) -> Result<i64> {
    let (paths, grain) = (Paths::of(project), grain(project));
    let (bound, ends) = (
        last_end(project, &paths, meter)?,
        paths.heads.iter().zip(&paths.durations).map(|(head, duration)| head + duration),
    );
    Ok(ends.fold((bound * (1.0 - 1e-9) / grain as f64).ceil() as i64 * grain, i64::max))
}

/// Whether some resource has more work than it can do by the deadlines.
pub(crate) fn is_overloaded(project: &Project, meter: &Meter) -> Result<bool> {
    let grain = grain(project);
    let deadlines =
        project.activities.iter().map(|activity| activity.variants[0].times.deadline / grain * grain);
    let horizon = deadlines.clone().filter(|deadline| *deadline < NEVER / 2).max().unwrap_or(0);
    // A tail that reaches from its deadline to the horizon keeps an activity from ending later.
    let paths = Paths::with_tails(project, deadlines.map(|deadline| horizon - deadline).collect());
    Ok(last_end(project, &paths, meter)? * (1.0 - 1e-9) > horizon as f64)
}

/// The least time by which the work on every resource, and its tails, can be over.
fn last_end(project: &Project, paths: &Paths, meter: &Meter) -> Result<f64> {
    // For each resource, the least that each activity takes of it. What has happened may have broken a capacity.
    let mut uses = vec![Vec::new(); project.capacities.len()];
    for (number, activity) in project.activities.iter().enumerate().filter(|(_, activity)| !activity.is_past)
    {
        for &(resource, _) in &activity.variants[0].demands {
            let amount = activity.variants.iter().map(|variant| variant.demand(resource)).min().unwrap_or(0);
            uses[resource].push((paths.job(number, paths.durations[number] as f64), amount));
        }
    }
    for tie in
        project.ties.iter().filter(|tie| project.activities[tie.first].variants[0].times.deadline == NEVER)
    {
        if let Bond::Holds { resource, amount } = tie.bond {
            meter.spend(project.successors.of(tie.first).len())?;
            uses[resource].push((paths.hold(project, tie), amount));
        }
    }
    let mut bound = 0.0;
    for (uses, &capacity) in uses.iter().zip(&project.capacities) {
        meter.spend(8 * uses.len())?;
        let pooled = uses
            .iter()
            .map(|(job, amount)| Job { length: job.length * *amount as f64 / capacity as f64, ..*job });
        bound = jackson(pooled.collect()).max(bound);
        if uses.iter().any(|(_, amount)| *amount < capacity) {
            let exclusive = uses.iter().filter(|(_, amount)| 2 * amount > capacity);
            bound = jackson(exclusive.map(|(job, _)| *job).collect()).max(bound);
        }
    }
    for group in groups(project) {
        meter.spend(project.activities.len() * group.len())?;
        let capacity: f64 = group.iter().map(|resource| project.capacities[*resource] as f64).sum();
        let energy = |variant: &Variant| {
            group.iter().map(|resource| variant.demand(*resource) as f64).sum::<f64>()
                * variant.times.duration as f64
        };
        let future = project.activities.iter().enumerate().filter(|(_, activity)| !activity.is_past);
        let jobs = future.map(|(number, activity)| {
            paths.job(number, activity.variants.iter().map(energy).fold(f64::INFINITY, f64::min) / capacity)
        });
        bound = jackson(jobs.collect()).max(bound);
    }
    Ok(bound)
}

/// The least that the variants and lateness can add to the cost of the plan, without its own lateness.
pub(crate) fn least_cost(project: &Project) -> f64 {
    let paths = Paths::of(project);
    let costs = project.activities.iter().zip(paths.heads).map(|(activity, head)| {
        let cost = |variant: &Variant| variant.cost + variant.times.due.cost(head + variant.times.duration);
        activity.variants.iter().map(cost).fold(f64::INFINITY, f64::min)
    });
    costs.sum()
}

/// The sets of resources among which activities choose, and all of those together.
fn groups(project: &Project) -> Vec<Vec<usize>> {
    const MOST: usize = 64;
    let set = |resources: &mut dyn Iterator<Item = usize>| {
        Vec::from_iter(std::collections::BTreeSet::from_iter(resources))
    };
    let mut groups = Vec::new();
    for activity in project.activities.iter().filter(|activity| activity.variants.len() > 1) {
        groups.push(set(&mut activity
            .variants
            .iter()
            .flat_map(|variant| &variant.demands)
            .map(|demand| demand.0)));
    }
    let all = set(&mut groups.iter().flatten().copied());
    groups.sort();
    groups.dedup();
    groups.into_iter().take(MOST).chain([all]).filter(|group| !group.is_empty()).collect()
}

/// In a schedule that starts everything as early as it can, each time is a multiple of this.
fn grain(project: &Project) -> i64 {
    let variants = project.activities.iter().flat_map(|activity| &activity.variants);
    let spans = project
        .ties
        .iter()
        .filter_map(|tie| if let Bond::MaxSpan(limit) = tie.bond { Some(limit) } else { None });
    let times = variants.flat_map(|variant| [variant.times.duration, variant.times.earliest]).chain(spans);
    if project.is_on_calendar { 1 } else { times.fold(0, num_integer::gcd).max(1) }
}

/// Always works on the job with the longest tail, and gives the end of the last tail.
fn jackson(mut jobs: Vec<Job>) -> f64 {
    jobs.retain(|job| job.length > 0.0);
    jobs.sort_unstable_by_key(|job| job.head);
    let (mut ready, mut time, mut bound) = (BinaryHeap::new(), 0.0, 0.0);
    for next in 0..=jobs.len() {
        let arrival = jobs.get(next).map_or(f64::INFINITY, |job| job.head as f64);
        while let Some(&(tail, job)) = ready.peek().filter(|_| time < arrival) {
            let job: &mut Job = &mut jobs[job];
            if time + job.length > arrival {
                job.length -= arrival - time;
                break;
            }
            time += job.length;
            bound = f64::max(bound, time + tail as f64);
            ready.pop();
        }
        time = arrival;
        ready.extend(jobs.get(next).map(|job| (job.tail, next)));
    }
    bound
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_with_a_longer_tail_interrupts_the_one_in_hand() {
        let job = |head, length, tail| Job { head, length, tail };
        assert_eq!(jackson(vec![job(0, 10.0, 1), job(2, 3.0, 20)]), 25.0);
        assert_eq!(jackson(vec![job(0, 10.0, 1), job(2, 3.0, 2)]), 14.0);
        assert_eq!(jackson(vec![job(0, 1.0, 0), job(7, 2.0, 0)]), 9.0);
    }
}
