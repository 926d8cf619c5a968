//! The relaxed actions, and the length of a plan over them: an estimate that guides well.

use smallvec::SmallVec;

use crate::error::Result;
use crate::eval::World;
use crate::limits::Meter;
use crate::model::Call;
use crate::state::{Cell, Value};

/// That a cell holds a value.
#[derive(Clone, Copy)]
pub(super) struct Fact {
    pub(super) cell: Cell,
    pub(super) value: Value,
    pub(super) default: Value,
}

impl Fact {
    /// One form for all values that are equal; none for lists and objects.
    pub(super) fn canonical(value: Value) -> Option<Value> {
        (!value.is_compound()).then(|| value.simplified())
    }

    fn holds(&self, world: &mut World) -> Result<bool> {
        let found = world.state.read(self.cell)?.or(self.default);
        Ok(found == self.value || Self::canonical(found) == Some(self.value))
    }
}

#[derive(Default)]
pub(super) struct Operator {
    /// None for the operator that stands for the goal.
    pub(super) call: Option<Call>,
    pub(super) needs: SmallVec<u32, 4>,
    pub(super) gives: SmallVec<u32, 4>,
    pub(super) cost: f64,
}

/// Lists of numbers, end to end.
#[derive(Default)]
pub(super) struct Lists {
    starts: Vec<u32>,
    pub(super) items: Vec<u32>,
}

impl Lists {
    fn new<'l>(lists: impl Iterator<Item = &'l [u32]>, meter: &Meter) -> Result<Self> {
        let mut all = Self { starts: vec![0], items: Vec::new() };
        for list in lists {
            meter.spend(1 + list.len())?;
            all.items.extend(list);
            all.starts.push(all.items.len() as u32);
        }
        Ok(all)
    }

    #[inline]
    pub(super) fn of(&self, index: u32) -> &[u32] {
        &self.items[self.starts[index as usize] as usize..self.starts[index as usize + 1] as usize]
    }

    /// For each of `count` items, the lists that hold it.
    fn inverse(&self, count: usize, meter: &Meter) -> Result<Self> {
        let mut holders = vec![Vec::new(); count];
        for list in 0..self.starts.len() as u32 - 1 {
            meter.spend(1 + self.of(list).len())?;
            self.of(list).iter().for_each(|item| holders[*item as usize].push(list));
        }
        Self::new(holders.iter().map(Vec::as_slice), meter)
    }
}

pub(super) const FAR: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Estimator {
    /// Two more follow these: one that always holds, and one that the last operator gives for the goal.
    facts: Vec<Fact>,
    calls: Vec<Option<Call>>,
    pub(super) costs: Vec<f64>,
    pub(super) needs: Lists,
    pub(super) gives: Lists,
    pub(super) needed_by: Lists,
    pub(super) given_by: Lists,
    /// For each operator, how many facts it needs; and as it is explored, how many are left and their summed distance.
    wants: Vec<(u32, u32)>,
    waiting: Vec<(u32, u32)>,
    /// For each fact, its distance and the operator that gives it so.
    reached: Vec<(u32, u32)>,
    buckets: Vec<Vec<u32>>,
    /// The facts that hold in the state last estimated.
    pub(super) holding: Vec<u32>,
    /// Those that could be reached at the start.
    possible: Vec<bool>,
    /// No action takes a key out of a range, so a call that runs is allowed.
    pub(super) calls_stay_in_range: bool,
}

impl Estimator {
    /// The decomposition steps that one estimate counts as.
    pub(super) fn effort(&self) -> u64 {
        self.costs.len() as u64 / 8
    }

    pub(super) fn new(
        facts: Vec<Fact>,
        mut operators: Vec<Operator>,
        goal: &[u32],
        world: &mut World,
    ) -> Result<Self> {
        let (always, done) = (facts.len() as u32, facts.len() as u32 + 1);
        operators.push(Operator { needs: goal.into(), gives: [done][..].into(), ..Operator::default() });
        let mut is_needed = vec![false; facts.len() + 2];
        is_needed[done as usize] = true;
        for operator in &mut operators {
            world.state.spend(1 + operator.needs.len())?;
            operator.needs.sort_unstable();
            operator.needs.dedup();
            operator.needs.extend(operator.needs.is_empty().then_some(always));
            operator.needs.iter().for_each(|fact| is_needed[*fact as usize] = true);
        }
        for operator in &mut operators {
            world.state.spend(1 + operator.gives.len())?;
            operator.gives.retain(|fact| is_needed[*fact as usize] && !operator.needs.contains(fact));
        }
        operators.retain(|operator| !operator.gives.is_empty());

        let mut estimator = Self { facts, ..Self::default() };
        estimator.index(&operators, world)?;
        estimator.explore(world, false)?;
        estimator.possible = estimator.reached.iter().map(|(distance, _)| *distance != FAR).collect();
        operators.retain(|operator| {
            operator.gives[0] == done || operator.needs.iter().all(|fact| estimator.possible[*fact as usize])
        });
        estimator.index(&operators, world)?;
        Ok(estimator)
    }

    fn index(&mut self, operators: &[Operator], world: &mut World) -> Result<()> {
        world.state.spend(8 * operators.len())?;
        self.calls = operators.iter().map(|operator| operator.call.clone()).collect();
        self.costs = operators.iter().map(|operator| operator.cost).collect();
        self.wants = operators.iter().map(|operator| (operator.needs.len() as u32, 1)).collect();
        let meter = &world.state.meter;
        self.needs = Lists::new(operators.iter().map(|operator| &operator.needs[..]), meter)?;
        self.gives = Lists::new(operators.iter().map(|operator| &operator.gives[..]), meter)?;
        self.needed_by = self.needs.inverse(self.fact_count(), meter)?;
        self.given_by = self.gives.inverse(self.fact_count(), meter)?;
        Ok(())
    }

    pub(super) fn fact_count(&self) -> usize {
        self.facts.len() + 2
    }

    pub(super) fn done(&self) -> u32 {
        self.facts.len() as u32 + 1
    }

    pub(super) fn rules_out(&self, cell: Cell, value: Value) -> bool {
        let is_it = |fact: &Fact| fact.cell == cell && Some(fact.value) == Fact::canonical(value);
        let goal = self.needs.of(self.calls.len() as u32 - 1);
        goal.iter()
            .any(|fact| self.facts.get(*fact as usize).is_some_and(is_it) && !self.possible[*fact as usize])
    }

    pub(super) fn look(&mut self, world: &mut World) -> Result<()> {
        world.state.spend(self.facts.len() / 2 + self.needs.items.len() / 2 + self.gives.items.len() / 4)?;
        self.holding.clear();
        self.holding.push(self.facts.len() as u32);
        for (fact, number) in self
            .facts
            .iter()
            .zip(0..)
            .filter(|(_, number)| self.possible.get(*number as usize) != Some(&false))
        {
            if fact.holds(world)? {
                self.holding.push(number);
            }
        }
        Ok(())
    }

    /// Finds each fact's distance, where an operator's is one more than the sum of its needs'.
    fn explore(&mut self, world: &mut World, stops_at_goal: bool) -> Result<()> {
        pub(super) const FARTHEST: u32 = 1 << 14;
        self.look(world)?;
        self.waiting.clone_from(&self.wants);
        self.reached.clear();
        self.reached.resize(self.facts.len() + 2, (FAR, FAR));
        self.buckets.iter_mut().for_each(Vec::clear);
        self.buckets.resize(self.buckets.len().max(1), Vec::new());
        self.holding.iter().for_each(|fact| self.reached[*fact as usize].0 = 0);
        self.buckets[0].clone_from(&self.holding);
        let (done, mut distance) = (self.done() as usize, 0);
        while (distance as usize) < self.buckets.len() && !(stops_at_goal && self.reached[done].0 != FAR) {
            let Some(fact) = self.buckets[distance as usize].pop() else {
                distance += 1;
                continue;
            };
            if self.reached[fact as usize].0 < distance {
                continue;
            }
            for &operator in self.needed_by.of(fact) {
                let (left, sum) = &mut self.waiting[operator as usize];
                (*left, *sum) = (*left - 1, (*sum + distance).min(FARTHEST));
                for &given in if *left == 0 { self.gives.of(operator) } else { &[] } {
                    if *sum < self.reached[given as usize].0 {
                        self.reached[given as usize] = (*sum, operator);
                        self.buckets.resize_with(self.buckets.len().max(*sum as usize + 1), Vec::new);
                        self.buckets[*sum as usize].push(given);
                    }
                }
            }
        }
        Ok(())
    }

    /// A relaxed plan's calls, nearest first, with their distances; those at 1 can come first.
    /// False proves the goal out of reach.
    pub(super) fn relaxed_plan(&mut self, world: &mut World, plan: &mut Vec<(u32, Call)>) -> Result<bool> {
        self.explore(world, true)?;
        plan.clear();
        let (distance, last) = self.reached[self.done() as usize];
        if distance == FAR {
            return Ok(false);
        }
        let mut pending = self.needs.of(last).to_vec();
        while let Some(fact) = pending.pop() {
            let operator = self.reached[fact as usize].1;
            if operator != FAR && std::mem::replace(&mut self.waiting[operator as usize].0, FAR) != FAR {
                pending.extend(self.needs.of(operator));
                plan.extend(
                    self.calls[operator as usize]
                        .clone()
                        .map(|call| (self.waiting[operator as usize].1, call)),
                );
            }
        }
        plan.sort_by_key(|(distance, _)| *distance);
        Ok(true)
    }
}
