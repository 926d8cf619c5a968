//! The goal of an HDDL problem, as hidden methods that test each part of it as early as it is settled.

use super::hierarchy::Hierarchy;
use super::joins::Frame;
use super::lifted::{Literal, Recipe};
use super::lower::Lowering;
use crate::error::Result;
use crate::ids::MethodId;
use crate::model::{Alternative, Guard, Task};

impl Lowering<'_> {
    /// For each point between the network's tasks, a method that tests the goals which no later task can bring about.
    pub(super) fn goal_checks(
        &mut self,
        network: &Recipe,
        hierarchy: &Hierarchy,
    ) -> Result<Vec<Option<MethodId>>> {
        let Some(goal) = &self.lifted.goal else { return Ok(Vec::new()) };
        let (count, frame) = (network.subtasks.len(), Frame::new(&goal.types, 0));
        let mut settled: Vec<(Vec<Guard>, bool)> = vec![Default::default(); count + 1];
        let last = hierarchy.last_to(network, &self.state.meter)?;
        let last_to = |literal: &Literal| last(literal).map_or(0, |last| last + 1);
        for condition in &goal.conditions {
            self.state.spend(count)?;
            let at = condition.literal().map_or(count, last_to);
            let (expr, place) = self.test(condition, &frame)?;
            // What a repair observes can undo any goal, so all are tested at the end too.
            settled[count].0.extend((at < count).then(|| Guard::Check(expr.clone(), place)));
            settled[at].0.push(Guard::Check(expr, place));
            settled[at].1 |= condition
                .literal()
                .is_some_and(|literal| last_to(&Literal { holds: !literal.holds, ..literal.clone() }) > at);
        }
        // A goal that a later task may undo is tested again after each.
        let (mut checkpoints, mut fragile) = (Vec::new(), None);
        for (guards, is_fragile) in settled {
            let method = (!guards.is_empty()).then(|| self.hidden_method(0, goal));
            if let Some(method) = method {
                let (weight, subtasks) = (
                    2 + guards.len() as u32,
                    fragile.map(|earlier| Task::Method(earlier, Vec::new())).into_iter().collect(),
                );
                self.methods[method].alternatives.push(Alternative {
                    guards,
                    subtasks,
                    weight,
                    ..Alternative::default()
                });
            }
            checkpoints.push(method.or(fragile));
            fragile = method.filter(|_| is_fragile).or(fragile);
        }
        Ok(checkpoints)
    }
}
