//! Serial schedule generation: takes the activities by priority, and starts each as early as those before it allow.
//!
//! Activities that a hold, a `max_span` or a kept resource ties together are one *block*, and are placed together. Where
//! a later one cannot keep the tie, the first starts later and the block is placed again.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::model::{Model, Schedule, Score};
use super::profile::{Needs, Profile};
use crate::error::Result;
use crate::limits::Meter;
use crate::model::Objective;
use crate::schedule::{Bond, Lists, Project, Tie};

/// As a variant: whichever is best when its turn comes.
pub(super) const GREEDY: usize = usize::MAX;

/// A tie around more steps than this makes no block, or their order could not change. Only its span is checked.
const LARGEST_TIE: usize = 24;

pub(super) struct Serial {
    /// For each variant of each activity, and for each tie.
    needs: Vec<Vec<Needs>>,
    held: Vec<Needs>,
    /// In an order that keeps every wait.
    blocks: Lists,
    block_of: Vec<usize>,
    ties: Lists,
    loose_ties: Vec<Tie>,
    empty: Profile,
    /// With what past steps take.
    present: Profile,
    profile: Profile,
    list: Vec<(i64, usize)>,
    floors: Vec<i64>,
    ends: Vec<i64>,
    booked: Vec<(Needs, i64, i64)>,
    work: u64,
}

impl Serial {
    pub(super) fn new(project: &Project) -> Self {
        let count = project.activities.len();
        // A capacity must fit 30 bits, and a demand that is rounded up must fit the capacity.
        let mut units = project.capacities.clone();
        let demands = project
            .activities
            .iter()
            .flat_map(|activity| &activity.variants)
            .flat_map(|variant| &variant.demands);
        let holds = |tie: &Tie| {
            if let Bond::Holds { resource, amount } = tie.bond { Some((resource, amount)) } else { None }
        };
        for (resource, amount) in demands.copied().chain(project.ties.iter().filter_map(holds)) {
            units[resource] =
                num_integer::gcd(units[resource], amount).max(1 + (project.capacities[resource] >> 29));
        }
        let scaled = |(resource, amount): (usize, i64)| {
            (resource, num_integer::div_ceil(amount, units[resource].max(1)) as i32)
        };
        let needs: Vec<Vec<_>> = project
            .activities
            .iter()
            .map(|activity| {
                activity
                    .variants
                    .iter()
                    .map(|variant| Needs::new(variant.demands.iter().copied().map(scaled)))
                    .collect()
            })
            .collect();
        let empty = Profile::new(&Vec::from_iter(
            project.capacities.iter().copied().enumerate().map(|whole| scaled(whole).1),
        ));
        let mut present = empty.clone();
        for (activity, needs) in
            project.activities.iter().zip(&needs).filter(|(activity, _)| activity.is_past)
        {
            present.book(&needs[0], activity.start, activity.start + activity.variants[0].times.duration, 1);
        }
        let is_tight = |tie: &Tie| project.successors.of(tie.first).len() <= LARGEST_TIE;
        let (blocks, block_of) = blocks(project, &needs, project.ties.iter().copied().filter(is_tight));
        let tight = project.ties.iter().enumerate().filter(|(_, tie)| is_tight(tie));
        Self {
            held: project.ties.iter().map(|tie| Needs::new(holds(tie).into_iter().map(scaled))).collect(),
            ties: Lists::new(count, tight.map(|(number, tie)| (block_of[tie.first], number))),
            loose_ties: project.ties.iter().copied().filter(|tie| !is_tight(tie)).collect(),
            profile: empty.clone(),
            list: Vec::new(),
            floors: vec![0; count],
            ends: vec![0; count],
            booked: Vec::new(),
            work: 0,
            needs,
            blocks,
            block_of,
            empty,
            present,
        }
    }

    /// In units of the meter, since it was last asked.
    pub(super) fn take_work(&mut self) -> u64 {
        std::mem::take(&mut self.work)
    }

    /// Pays for placing one activity.
    #[inline]
    fn pay(&mut self, meter: &Meter) -> Result<()> {
        let work = 8 + std::mem::take(&mut self.profile.work) / 4;
        self.work += work;
        meter.spend(work as usize)
    }

    /// Makes a schedule whose starts are only priorities into a real one.
    pub(super) fn generate(&mut self, model: &Model, schedule: &mut Schedule, meter: &Meter) -> Result<()> {
        let project = &model.project;
        self.list.clear();
        for block in 0..self.blocks.count() {
            let mut priority = self.blocks.of(block).next().map_or(0, |first| schedule.starts[first]);
            for member in self.blocks.of(block) {
                let earlier =
                    project.predecessors.of(member).filter_map(|before| self.list.get(self.block_of[before]));
                priority = earlier.fold(priority, |priority, earlier| priority.max(earlier.0));
            }
            self.list.push((priority, block));
        }
        self.list.sort_unstable();
        self.profile.reset_to(&self.present);

        let mut excess = 0;
        for at in 0..self.list.len() {
            excess += self.place_block(model, schedule, self.list[at].1, meter)?;
        }
        for tie in &self.loose_ties {
            if let Bond::MaxSpan(limit) = tie.bond {
                let start =
                    project.successors.of(tie.first).map(|step| schedule.starts[step]).min().unwrap_or(0);
                excess += (self.ends[tie.last] - start - limit).max(0);
            }
        }
        let mut cost = model.fixed_cost;
        for ((activity, variant), end) in project.activities.iter().zip(&schedule.variants).zip(&self.ends) {
            let variant = &activity.variants[*variant];
            excess = excess.saturating_add((end - variant.times.deadline).max(0));
            cost += variant.cost + variant.times.due.cost(*end);
        }
        let makespan = self.ends.iter().copied().max().unwrap_or(0);
        schedule.score =
            Score { excess, value: if model.objective == Objective::Cost { cost } else { makespan as f64 } };
        Ok(())
    }

    /// Gives by how much the ties are still broken.
    #[inline]
    fn place_block(
        &mut self,
        model: &Model,
        schedule: &mut Schedule,
        block: usize,
        meter: &Meter,
    ) -> Result<i64> {
        const MOST_TRIES: usize = 256;
        let project = &model.project;
        let size = self.blocks.of(block).len();
        self.blocks.of(block).for_each(|member| self.floors[member] = 0);
        for tries in 1.. {
            self.booked.clear();
            let mut delay = None;
            for at in 0..size {
                delay = self.place(model, schedule, self.blocks.get(block, at), size > 1).or(delay);
                self.pay(meter)?;
            }
            for number in self.ties.of(block) {
                let Tie { first, last, bond } = project.ties[number];
                let steps = project.successors.of(first).map(|step| schedule.starts[step]);
                let start = steps
                    .fold(project.activities[first].variants[0].times.deadline, i64::min)
                    .max(schedule.starts[first]);
                let (end, needs) = (self.ends[last].max(start), &self.held[number]);
                let fit = match bond {
                    Bond::MaxSpan(limit) => end - limit,
                    Bond::Holds { .. } => self.profile.fit(needs, start, end - start),
                };
                delay = delay.or((fit > start).then_some((first, fit, fit - start)));
                self.profile.book(needs, start, end, 1);
                self.booked.push((needs.clone(), start, end));
            }
            let Some((first, floor, excess)) = delay else { break };
            let may_wait = !project.activities[first].is_past
                && floor <= project.activities[first].variants[0].times.deadline;
            if self.block_of[first] != block || !may_wait || tries == MOST_TRIES {
                return Ok(excess);
            }
            self.floors[first] = floor;

            self.booked.iter().for_each(|(needs, start, end)| self.profile.book(needs, *start, *end, -1));
        }
        Ok(0)
    }

    /// If the step before cannot keep a resource for this one: that step, a later start for it, and by how much.
    #[inline]
    fn place(
        &mut self,
        model: &Model,
        schedule: &mut Schedule,
        number: usize,
        may_undo: bool,
    ) -> Option<(usize, i64, i64)> {
        let activity = &model.project.activities[number];
        if activity.is_past {
            (schedule.starts[number], schedule.variants[number]) = (activity.start, 0);
            self.ends[number] = activity.start + activity.variants[0].times.duration;
            return None;
        }
        let ready = model
            .project
            .predecessors
            .of(number)
            .fold(self.floors[number], |ready, before| ready.max(self.ends[before]));
        if let ([only], None) = (&activity.variants[..], activity.previous) {
            let (needs, duration) = (&self.needs[number][0], only.times.duration);
            let start = self.profile.fit(needs, ready.max(only.times.earliest), duration);
            (schedule.variants[number], schedule.starts[number], self.ends[number]) =
                (0, start, start + duration);
            self.profile.book(needs, start, start + duration, 1);
            self.booked.extend(may_undo.then(|| (needs.clone(), start, start + duration)));
            return None;
        }
        let mut try_variant = |variant: usize| {
            let (times, needs) = (activity.variants[variant].times, &self.needs[number][variant]);
            let start = self.profile.fit(needs, ready.max(times.earliest), times.duration);
            let gap =
                activity.previous.filter(|previous| self.ends[*previous] < start).and_then(|previous| {
                    let (kept, from) = (
                        needs.common(&self.needs[previous][schedule.variants[previous]]),
                        self.ends[previous],
                    );
                    (!kept.is_empty())
                        .then(|| (self.profile.fit(&kept, from, start - from) - from, previous, kept))
                });
            (variant, start, start + times.duration, gap)
        };
        let mut chosen =
            try_variant(if schedule.variants[number] == GREEDY { 0 } else { schedule.variants[number] });
        if activity.variants.len() > 1
            && (schedule.variants[number] == GREEDY || chosen.3.as_ref().is_some_and(|gap| gap.0 > 0))
        {
            let merit = |(variant, _, end, gap): &(usize, i64, i64, Option<(i64, usize, Needs)>)| {
                let variant = &activity.variants[*variant];
                let cost = if model.objective == Objective::Cost {
                    variant.cost + variant.times.due.cost(*end)
                } else {
                    0.0
                };
                (
                    gap.as_ref().is_some_and(|gap| gap.0 > 0),
                    *end > variant.times.deadline,
                    cost,
                    end + variant.times.duration / 2,
                )
            };
            for other in (0..activity.variants.len()).map(&mut try_variant) {
                chosen = if merit(&other) < merit(&chosen) { other } else { chosen };
            }
        }
        let (variant, start, end, gap) = chosen;
        (schedule.variants[number], schedule.starts[number], self.ends[number]) = (variant, start, end);
        self.profile.book(&self.needs[number][variant], start, end, 1);
        self.booked.extend(may_undo.then(|| (self.needs[number][variant].clone(), start, end)));
        let (delay, previous, kept) = gap?;
        self.profile.book(&kept, self.ends[previous], start, 1);
        self.booked.push((kept, self.ends[previous], start));
        (delay > 0).then(|| {
            (previous, schedule.starts[previous] + 1.max(delay.min(start - self.ends[previous])), delay)
        })
    }

    /// Whether `justify` can be used.
    pub(super) fn has_no_blocks(&self) -> bool {
        self.blocks.count() == self.block_of.len()
    }

    /// Moves each activity as late as it can go, last first. The starts are then good priorities for `generate`.
    pub(super) fn justify(&mut self, model: &Model, schedule: &mut Schedule, meter: &Meter) -> Result<()> {
        let project = &model.project;
        let duration =
            |number: usize| project.activities[number].variants[schedule.variants[number]].times.duration;
        // Time runs backwards here.
        for number in (0..project.activities.len()).rev() {
            let later = project.successors.of(number).map(|after| self.floors[after]);
            self.floors[number] = later.fold(-schedule.starts[number] - duration(number), i64::max);
        }
        self.list.clear();
        self.list.extend(self.floors.iter().enumerate().map(|(number, priority)| (*priority, !number)));
        self.list.sort_unstable();
        self.profile.reset_to(&self.empty);

        for at in 0..self.list.len() {
            let number = !self.list[at].1;
            let (ready, needs) = (
                project.successors.of(number).fold(0, |ready, after| self.ends[after].max(ready)),
                &self.needs[number][schedule.variants[number]],
            );
            let start = self.profile.fit(needs, ready, duration(number));
            self.ends[number] = start + duration(number);
            self.profile.book(needs, start, self.ends[number], 1);
            schedule.starts[number] = -self.ends[number];
            self.pay(meter)?;
        }
        Ok(())
    }
}

/// The members of each block, and the block of each activity. A tie leads back from its end to its start, so the
/// blocks are the strongly connected parts.
fn blocks(project: &Project, needs: &[Vec<Needs>], ties: impl Iterator<Item = Tie>) -> (Lists, Vec<usize>) {
    let count = project.activities.len();
    let keeps = project.activities.iter().enumerate().filter_map(|(number, activity)| {
        match (&needs[number][..], &needs[activity.previous?][..]) {
            ([own], [before]) if !own.common(before).is_empty() => Some((number, activity.previous?)),
            _ => None,
        }
    });
    let back = Vec::from_iter(ties.map(|tie| (tie.last, tie.first)).chain(keeps));
    let mut block_of = Vec::from_iter(0..count);
    if !back.is_empty() {
        let waits =
            (0..count).flat_map(|number| project.successors.of(number).map(move |after| (number, after)));
        let graph = DiGraph::<(), (), usize>::from_edges(waits.chain(back).chain([(count - 1, count - 1)]));
        for (block, members) in kosaraju_scc(&graph).into_iter().rev().enumerate() {
            members.into_iter().for_each(|member| block_of[member.index()] = block);
        }
    }
    let blocks = block_of.iter().max().map_or(0, |last| last + 1);
    (Lists::new(blocks, block_of.iter().enumerate().map(|(member, block)| (*block, member))), block_of)
}
