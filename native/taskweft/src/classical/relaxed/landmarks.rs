//! Landmarks: facts that every plan must pass through. How many are left is a second estimate, as in LAMA.
//!
//! They are found as Zhu and Givan do: a fact's landmarks are itself and those that all its achievers share.

use std::collections::VecDeque;

use super::graph::{Graph, NONE, Outset};
use super::plans::RelaxedPlans;
use crate::classical::logic::Formula;
use crate::classical::task::{Task, bits, has, set};
use crate::error::Result;
use crate::limits::Meter;

struct Landmark {
    formula: Formula,
    is_goal: bool,
    /// Those that need it just before they first hold.
    followers: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct Landmarks(Vec<Landmark>);

/// For each fact that is reached, a set of candidates.
struct Labels {
    words: usize,
    sets: Vec<u64>,
    is_reached: Vec<bool>,
}

impl Labels {
    fn of(&self, fact: u32) -> &[u64] {
        &self.sets[fact as usize * self.words..][..self.words]
    }

    /// What an achiever needs, however it is reached.
    fn before(&self, graph: &Graph, achiever: u32, label: &mut [u64]) {
        let needs = graph.needs.of(achiever);
        let wants_all = graph.achievers[achiever as usize].wants as usize == needs.len();
        label.fill(if wants_all { 0 } else { u64::MAX });
        for need in needs.iter().filter(|need| self.is_reached[**need as usize]) {
            label
                .iter_mut()
                .zip(self.of(*need))
                .for_each(|(own, more)| *own = if wants_all { *own | more } else { *own & more });
        }
    }
}

impl Landmarks {
    /// `plans` has just estimated the initial state. Each landmark is in its plan, so only those facts are candidates.
    pub(crate) fn find(graph: &Graph, task: &Task, plans: &RelaxedPlans, meter: &Meter) -> Result<Self> {
        const MOST_BYTES: usize = 32 << 20;
        let mut candidates = plans.facts_used().to_vec();
        candidates.sort_unstable();
        candidates.dedup();
        candidates
            .retain(|fact| ![Formula::UNKNOWN, Formula::TRUE].contains(&graph.formulas[*fact as usize]));
        candidates.sort_by_cached_key(|fact| {
            !graph.needed_by.of(*fact).iter().any(|achiever| graph.gives.of(*achiever) == [graph.done])
        });
        candidates.truncate((8 * MOST_BYTES / graph.fact_count()).min(4096));
        let mut numbers = vec![NONE; graph.fact_count()];
        candidates.iter().zip(0..).for_each(|(fact, number)| numbers[*fact as usize] = number);
        let (labels, waiting) = label(graph, task, &numbers, candidates.len(), meter)?;

        let facts = Vec::from_iter(
            bits(labels.of(graph.done).iter().copied()).map(|number| candidates[number as usize]),
        );
        let mut places = vec![NONE; graph.fact_count()];
        facts.iter().zip(0..).for_each(|(fact, place)| places[*fact as usize] = place);
        let landmark = |fact: &u32| Landmark {
            formula: graph.formulas[*fact as usize],
            is_goal: false,
            followers: Vec::new(),
        };
        let (mut all, mut label) = (Vec::from_iter(facts.iter().map(landmark)), vec![0; labels.words]);
        for part in &graph.goal {
            all.get_mut(places[*part as usize] as usize)
                .into_iter()
                .for_each(|landmark| landmark.is_goal = true);
        }
        for (&fact, place) in facts.iter().zip(0..) {
            let mut shared: Option<Vec<u32>> = None;
            for &achiever in
                graph.given_by.of(fact).iter().filter(|achiever| waiting[**achiever as usize] <= 0)
            {
                let needs = graph.needs.of(achiever);
                meter.spend(needs.len() * (1 + labels.words / 4))?;
                labels.before(graph, achiever, &mut label);
                if !has(&label, numbers[fact as usize]) {
                    let wants_all = graph.achievers[achiever as usize].wants as usize == needs.len();
                    shared
                        .get_or_insert_with(|| needs.to_vec())
                        .retain(|need| wants_all && needs.contains(need));
                }
            }
            for need in shared.into_iter().flatten() {
                all.get_mut(places[need as usize] as usize)
                    .into_iter()
                    .for_each(|landmark| landmark.followers.push(place));
            }
        }
        Ok(Self(all))
    }

    /// The length of a set of landmarks.
    pub(crate) fn words(&self) -> usize {
        self.0.len().div_ceil(64)
    }

    /// Adds those that hold in a state to those that have held on the way to it. Counts those that have not held yet, or
    /// must hold again.
    pub(crate) fn advance(&self, task: &Task, state: &[u64], passed: &mut [u64]) -> u32 {
        let mut left = 0;
        for (landmark, number) in self.0.iter().zip(0..) {
            if task.logic.holds(landmark.formula, state) {
                set(passed, number);
            } else {
                let is_awaited = |follower: &u32| {
                    !has(passed, *follower) && !task.logic.holds(self.0[*follower as usize].formula, state)
                };
                left += u32::from(
                    landmark.is_goal || !has(passed, number) || landmark.followers.iter().any(is_awaited),
                );
            }
        }
        task.logic.work.update(|work| work + self.0.len() / 3);
        left
    }
}

/// Gives the labels, and how many needs each achiever still lacks.
fn label(
    graph: &Graph,
    task: &Task,
    numbers: &[u32],
    count: usize,
    meter: &Meter,
) -> Result<(Labels, Vec<i32>)> {
    let (words, mut outset) = (count.div_ceil(64), Outset::default());
    meter.afford(8 * words * graph.fact_count())?;
    graph.look(task, &task.initial, &mut outset);
    let mut labels = Labels {
        words,
        sets: vec![0; words * graph.fact_count()],
        is_reached: vec![false; graph.fact_count()],
    };
    let mut waiting = Vec::from_iter(graph.achievers.iter().map(|achiever| achiever.wants as i32));
    let (mut pending, mut is_pending) = (VecDeque::new(), vec![false; graph.achievers.len()]);
    let (mut label, mut given) = (vec![0; words], outset.facts);
    loop {
        for fact in given.drain(..) {
            let (is_new, number) =
                (!std::mem::replace(&mut labels.is_reached[fact as usize], true), numbers[fact as usize]);
            let (own, mut has_changed) = (&mut labels.sets[fact as usize * words..][..words], is_new);
            for (word, (own, offered)) in own.iter_mut().zip(&label).enumerate() {
                let itself = if number as usize / 64 == word { 1 << (number % 64) } else { 0 };
                let new = if is_new { *offered } else { *own & offered } | itself;
                has_changed |= std::mem::replace(own, new) != new;
            }
            for &achiever in graph.needed_by.of(fact).iter().take_while(|_| has_changed) {
                waiting[achiever as usize] -= i32::from(is_new);
                if waiting[achiever as usize] <= 0
                    && !std::mem::replace(&mut is_pending[achiever as usize], true)
                {
                    pending.push_back(achiever);
                }
            }
        }
        let Some(achiever) = pending.pop_front() else { return Ok((labels, waiting)) };
        meter
            .spend(4 + (graph.needs.of(achiever).len() + graph.gives.of(achiever).len()) * (1 + words / 4))?;
        is_pending[achiever as usize] = false;
        labels.before(graph, achiever, &mut label);
        given.extend(graph.gives.of(achiever));
    }
}
