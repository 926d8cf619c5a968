//! Helmert and Domshlak's landmark cut: a lower bound on the cost to the goal.
//! It assumes that no relaxed operator costs more, or needs more, than the call that it stands for.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::estimate::{Estimator, FAR};
use crate::error::Result;
use crate::eval::World;

#[derive(Clone, Copy, PartialEq)]
enum Zone {
    Unseen,
    Start,
    Goal,
}

/// The cost of each fact, where an operator's is its own plus that of its dearest need.
struct Levels {
    level: Vec<f64>,
    /// Each operator's dearest need, once it has them all.
    deepest: Vec<u32>,
    lowered: BinaryHeap<Reverse<(u64, u32)>>,
}

impl Levels {
    fn new(estimator: &Estimator, costs: &[f64]) -> Self {
        let lowered = estimator.holding.iter().map(|fact| Reverse((0, *fact))).collect();
        let mut levels = Self {
            level: vec![f64::INFINITY; estimator.fact_count()],
            deepest: vec![FAR; costs.len()],
            lowered,
        };
        estimator.holding.iter().for_each(|fact| levels.level[*fact as usize] = 0.0);
        levels.spread(estimator, costs);
        levels
    }

    fn spread(&mut self, estimator: &Estimator, costs: &[f64]) {
        while let Some(Reverse((level, fact))) = self.lowered.pop() {
            if level == self.level[fact as usize].to_bits() {
                for &operator in estimator.needed_by.of(fact) {
                    if [fact, FAR].contains(&self.deepest[operator as usize]) {
                        self.offer(estimator, operator, costs);
                    }
                }
            }
        }
    }

    fn offer(&mut self, estimator: &Estimator, operator: u32, costs: &[f64]) {
        let level = |fact: &&u32| self.level[**fact as usize].to_bits();
        let Some(&deepest) = estimator
            .needs
            .of(operator)
            .iter()
            .max_by_key(level)
            .filter(|fact| self.level[**fact as usize].is_finite())
        else {
            return;
        };
        self.deepest[operator as usize] = deepest;
        let offered = self.level[deepest as usize] + costs[operator as usize];
        for &given in estimator.gives.of(operator) {
            if offered < self.level[given as usize] {
                self.level[given as usize] = offered;
                self.lowered.push(Reverse((offered.to_bits(), given)));
            }
        }
    }
}

impl Estimator {
    /// None if the goal is out of reach.
    pub(super) fn landmark_cut(&mut self, world: &mut World) -> Result<Option<f64>> {
        self.look(world)?;
        let (mut costs, mut total, done) = (self.costs.clone(), 0.0, self.done());
        let (mut zone, mut pending, mut cut) = (Vec::new(), Vec::new(), Vec::new());
        let mut levels = Levels::new(self, &costs);
        while levels.level[done as usize] > 0.0 {
            if levels.level[done as usize].is_infinite() {
                return Ok(None);
            }
            world.state.spend(8 + (self.needs.items.len() + self.gives.items.len()) / 4)?;
            // The facts from which the goal is free, then the operators that lead there from the state.
            zone.clear();
            zone.resize(self.fact_count(), Zone::Unseen);
            pending.push(done);
            while let Some(fact) = pending.pop() {
                if std::mem::replace(&mut zone[fact as usize], Zone::Goal) != Zone::Goal {
                    let free =
                        self.given_by.of(fact).iter().filter(|operator| costs[**operator as usize] <= 0.0);
                    pending.extend(
                        free.map(|operator| levels.deepest[*operator as usize]).filter(|fact| *fact != FAR),
                    );
                }
            }
            cut.clear();
            pending.clone_from(&self.holding);
            self.holding.iter().for_each(|fact| zone[*fact as usize] = Zone::Start);
            while let Some(fact) = pending.pop() {
                for &operator in self
                    .needed_by
                    .of(fact)
                    .iter()
                    .filter(|operator| levels.deepest[**operator as usize] == fact)
                {
                    let gives = self.gives.of(operator);
                    cut.extend(
                        gives.iter().any(|given| zone[*given as usize] == Zone::Goal).then_some(operator),
                    );
                    for &given in gives {
                        if zone[given as usize] == Zone::Unseen {
                            zone[given as usize] = Zone::Start;
                            pending.push(given);
                        }
                    }
                }
            }
            let Some(least) = cut
                .iter()
                .map(|operator| costs[*operator as usize])
                .min_by(f64::total_cmp)
                .filter(|least| *least > 0.0)
            else {
                break;
            };
            total += least;
            cut.iter().for_each(|operator| costs[*operator as usize] -= least);
            cut.iter().for_each(|operator| levels.offer(self, *operator, &costs));
            levels.spread(self, &costs);
        }
        Ok(Some(total))
    }
}
