//! Helmert and Domshlak's landmark cut: a lower bound on the cost to the goal.
//!
//! A cut is found from the goal's side alone, as Lauer and Fickert propose. An operator that must be repeated counts that
//! many times, as in the numeric landmark cut of Kuroiwa and others.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Graph, NONE, Outset};
use crate::classical::lists::Lists;
use crate::classical::task::Task;
use crate::error::Result;
use crate::limits::Meter;

pub(crate) struct LmCut {
    /// The achievers of each operator, which share its cost.
    achievers: Lists,
    /// What is left of each achiever's cost, and how many needs it lacks.
    costs: Vec<f64>,
    waiting: Vec<i32>,
    fresh: (Vec<f64>, Vec<i32>),
    /// The cost of each fact, where an achiever's is its own plus that of its dearest need.
    levels: Vec<f64>,
    /// Each achiever's dearest need, once it has them all.
    supporters: Vec<u32>,
    /// The facts whose levels have fallen: those at the present level, and the others.
    present: Vec<u32>,
    lowered: BinaryHeap<Reverse<(u64, u32)>>,
    zone: Vec<u32>,
    is_in_zone: Vec<bool>,
    /// Each operator in the cut, with the least number of its uses that will do.
    cut: Vec<(u32, f64)>,
    outset: Outset,
    has_whole_costs: bool,
    work: usize,
}

impl LmCut {
    pub(crate) fn new(graph: &Graph, task: &Task, meter: &Meter) -> Result<Self> {
        let mut operators = Lists::default();
        graph.achievers.iter().for_each(|achiever| {
            operators.push(Some(achiever.operator).filter(|own| *own != NONE).as_slice())
        });
        let costs = graph.achievers.iter().map(|achiever| {
            task.operators.get(achiever.operator as usize).map_or(0.0, |operator| operator.cost)
        });
        // One that wants only some of its needs is taken to want one.
        let wants = graph.achievers.iter().zip(0..).map(|(achiever, number)| {
            if achiever.wants as usize == graph.needs.of(number).len() { achiever.wants as i32 } else { 1 }
        });
        let (waiting, levels, supporters, present, lowered, zone, cut, outset) = Default::default();
        Ok(Self {
            achievers: operators.inverse(task.operators.len(), meter)?,
            fresh: (costs.collect(), wants.collect()),
            is_in_zone: vec![false; graph.fact_count()],
            has_whole_costs: task
                .operators
                .iter()
                .all(|operator| operator.cost.fract() == 0.0 && operator.surcharge.is_none()),
            costs: Vec::new(),
            waiting,
            levels,
            supporters,
            present,
            lowered,
            zone,
            cut,
            outset,
            work: 0,
        })
    }

    /// Infinite if the goal is out of reach.
    pub(crate) fn estimate(
        &mut self,
        graph: &Graph,
        task: &Task,
        state: &[u64],
        meter: &Meter,
    ) -> Result<f64> {
        graph.look(task, state, &mut self.outset);
        self.costs.clone_from(&self.fresh.0);
        self.waiting.clone_from(&self.fresh.1);
        self.levels.clear();
        self.levels.resize(graph.fact_count(), f64::INFINITY);
        self.supporters.clear();
        self.supporters.resize(graph.achievers.len(), NONE);
        self.outset.facts.iter().for_each(|fact| self.levels[*fact as usize] = 0.0);
        self.present.clone_from(&self.outset.facts);
        self.work = graph.achievers.len() / 2;
        self.spread(graph, true);
        let (mut total, mut paid) = (0.0, 0);
        while self.levels[graph.done as usize] > 0.0 {
            meter.spend((self.work - std::mem::replace(&mut paid, self.work)) / 2)?;
            if self.levels[graph.done as usize].is_infinite() {
                total = f64::INFINITY;
                break;
            }
            self.find_cut(graph);
            let cost = |operator: u32| self.costs[self.achievers.of(operator)[0] as usize];
            let Some(least) = self.cut.iter().map(|(operator, uses)| cost(*operator) * uses).reduce(f64::min)
            else {
                break;
            };
            total += least;
            self.pay(graph, least);
        }
        task.logic.work.update(|work| work + self.work / 2);
        // Sums of fractions may be rounded up.
        let total = total - total.min(1e9) * 1e-9;
        Ok(if self.has_whole_costs { total.ceil() } else { total })
    }

    /// The zone is the facts from which the goal is free, and the cut is the operators that lead into it.
    fn find_cut(&mut self, graph: &Graph) {
        self.zone.push(graph.done);
        self.is_in_zone[graph.done as usize] = true;
        let mut next = 0;
        while let Some(&fact) = self.zone.get(next) {
            next += 1;
            for &achiever in graph.given_by.of(fact) {
                let is_any = self.fresh.1[achiever as usize] == 1;
                let supporter = [self.supporters[achiever as usize]];
                let needs = if is_any { graph.needs.of(achiever) } else { &supporter };
                for &need in
                    needs.iter().filter(|_| supporter[0] != NONE && self.costs[achiever as usize] <= 0.0)
                {
                    self.zone.extend(
                        (!std::mem::replace(&mut self.is_in_zone[need as usize], true)).then_some(need),
                    );
                }
            }
        }
        self.cut.clear();
        for &achiever in self.zone.iter().flat_map(|fact| graph.given_by.of(*fact)) {
            let supporter = self.supporters[achiever as usize];
            if supporter != NONE
                && self.costs[achiever as usize] > 0.0
                && !self.is_in_zone[supporter as usize]
            {
                self.cut.push((
                    graph.achievers[achiever as usize].operator,
                    graph.least_uses(achiever, &self.outset),
                ));
            }
            self.work += 2;
        }
        self.zone.drain(..).for_each(|fact| self.is_in_zone[fact as usize] = false);
        self.cut.sort_unstable_by_key(|(operator, uses)| (*operator, uses.to_bits()));
        self.cut.dedup_by_key(|(operator, _)| *operator);
    }

    fn pay(&mut self, graph: &Graph, amount: f64) {
        for at in 0..self.cut.len() {
            let (operator, uses) = self.cut[at];
            for own in 0..self.achievers.of(operator).len() {
                let achiever = self.achievers.of(operator)[own];
                let cost = &mut self.costs[achiever as usize];
                *cost = if *cost * uses <= amount { 0.0 } else { *cost - amount / uses };
                if self.supporters[achiever as usize] != NONE {
                    self.support(graph, achiever);
                    self.offer(graph, achiever, -1.0);
                }
            }
        }
        self.spread(graph, false);
    }

    /// Passes fallen levels on, lowest first.
    fn spread(&mut self, graph: &Graph, is_first: bool) {
        let mut level = 0.0;
        loop {
            let fact = match self.present.pop() {
                Some(fact) => fact,
                None => match self.lowered.pop() {
                    Some(Reverse((bits, fact))) if self.levels[fact as usize].to_bits() != bits => continue,
                    Some(Reverse((bits, fact))) => (level = f64::from_bits(bits), fact).1,
                    None => return,
                },
            };
            self.work += 8 + graph.needed_by.of(fact).len();
            for &achiever in graph.needed_by.of(fact) {
                let at = achiever as usize;
                if is_first {
                    self.waiting[at] -= 1;
                    if self.waiting[at] != 0 {
                        continue;
                    }
                    self.supporters[at] = fact;
                } else if self.supporters[at] == fact
                    || (self.fresh.1[at] == 1 && self.supporters[at] != NONE)
                {
                    self.support(graph, achiever);
                } else {
                    continue;
                }
                self.offer(graph, achiever, level);
            }
        }
    }

    #[inline]
    fn support(&mut self, graph: &Graph, achiever: u32) {
        let (needs, level) =
            (graph.needs.of(achiever).iter(), |need: &&u32| self.levels[**need as usize].to_bits());
        self.work += needs.len();
        let need = if self.fresh.1[achiever as usize] == 1 {
            needs.min_by_key(level)
        } else {
            needs.max_by_key(level)
        };
        self.supporters[achiever as usize] = need.copied().unwrap_or(NONE);
    }

    #[inline]
    fn offer(&mut self, graph: &Graph, achiever: u32, present: f64) {
        let uses = if graph.rates.is_empty() { 1.0 } else { graph.least_uses(achiever, &self.outset) };
        let offered =
            self.levels[self.supporters[achiever as usize] as usize] + uses * self.costs[achiever as usize];
        self.work += 2 + graph.gives.of(achiever).len();
        for &given in graph.gives.of(achiever) {
            if offered < self.levels[given as usize] {
                self.levels[given as usize] = offered;
                if offered == present {
                    self.present.push(given)
                } else {
                    self.lowered.push(Reverse((offered.to_bits(), given)))
                }
            }
        }
    }
}
