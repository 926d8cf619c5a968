//! The joins by which an action's calls are found: in the present state, and among all the facts that can be reached.

use super::joins::Frame;
use super::lifted::{Condition, Literal, Operator, Term, variables};
use super::lower::Lowering;
use crate::error::Result;
use crate::model::{Guard, Ranges};

/// Guards that bind the variables of some facts, wherever an action might add those if nothing were ever deleted.
pub(super) struct Source<'t> {
    pub(super) guards: Vec<Guard>,
    pub(super) adds: Vec<&'t Literal>,
    pub(super) frame: Frame<'t>,
}

/// An action's conditions that can be joined on.
pub(super) struct Conditions {
    now: Vec<Condition>,
    /// Those that stay true once they are. One disjunction is taken branch by branch, since each may bind the
    /// parameters in a way of its own.
    relaxed: Vec<Vec<Condition>>,
}

fn stays_true(lowering: &Lowering, condition: &Condition) -> bool {
    lowering.lifted.is_static(condition) || condition.literal().is_some_and(|literal| literal.holds)
}

impl Conditions {
    pub(super) fn of(operator: &Operator, lowering: &Lowering) -> Self {
        const MOST_BRANCHES: usize = 16;
        let later =
            operator.ending.iter().flat_map(|ending| ending.invariants.iter().chain(&ending.conditions));
        let lasting =
            later.filter(|condition| condition.literal().is_some() && lowering.lifted.is_static(condition));
        let now = Vec::from_iter(operator.conditions.iter().chain(lasting).cloned());
        let is_kept = |condition: &&Condition| stays_true(lowering, condition);
        let branches = now.iter().find_map(|condition| match condition {
            Condition::Or(branches, _) if branches.len() <= MOST_BRANCHES => {
                branches.iter().all(|branch| branch.iter().any(|own| is_kept(&own))).then_some(&branches[..])
            }
            _ => None,
        });
        let with =
            |branch: &Vec<Condition>| Vec::from_iter(now.iter().chain(branch).filter(is_kept).cloned());
        Self { relaxed: branches.unwrap_or(&[Vec::new()]).iter().map(with).collect(), now }
    }

    pub(super) fn ranges(
        &self,
        parameters: &[u32],
        frame: &Frame,
        lowering: &mut Lowering,
    ) -> Result<Box<Ranges>> {
        let mut bind = |conditions: &Vec<Condition>, mut frame: Frame| {
            let mut guards = lowering.join(conditions, parameters, &mut frame)?;
            guards.extend(
                parameters.iter().map(|at| Guard::Bind(*at, lowering.term(Term::Variable(*at), &frame))),
            );
            Ok(guards)
        };
        let now = bind(&self.now, frame.clone())?;
        let ever =
            self.relaxed.iter().map(|conditions| bind(conditions, frame.relaxed())).collect::<Result<_>>()?;
        Ok(Box::new(Ranges { now, ever }))
    }

    /// Facts with different variables are joined apart, so that their values are not multiplied.
    pub(super) fn sources<'t>(
        &self,
        operator: &'t Operator,
        frame: &Frame<'t>,
        lowering: &mut Lowering,
    ) -> Result<Vec<Source<'t>>> {
        let mut sources = Vec::new();
        for change in operator.all_changes() {
            let own = |literal: &Literal| {
                let mut own = Vec::from_iter(variables(&literal.args));
                own.sort_unstable();
                own.dedup();
                own
            };
            let mut added = Vec::from_iter(
                change.literals.iter().filter(|literal| literal.holds).map(|literal| (own(literal), literal)),
            );
            added.sort_by(|a, b| a.0.cmp(&b.0));
            for (group, branch) in added
                .chunk_by(|a, b| a.0 == b.0)
                .flat_map(|group| self.relaxed.iter().map(move |branch| (group, branch)))
            {
                let more = change.conditions.iter().filter(|condition| stays_true(lowering, condition));
                let mut conditions = Vec::from_iter(branch.iter().chain(more).cloned());
                // Bindings whose fact is already reachable are skipped.
                if let [(_, only)] = group {
                    conditions
                        .insert(0, Condition::Literal(Literal { holds: false, ..Literal::clone(only) }));
                }
                let mut frame = frame.relaxed();
                let guards = lowering.join(&conditions, &group[0].0, &mut frame)?;
                sources.push(Source {
                    guards,
                    adds: group.iter().map(|(_, literal)| *literal).collect(),
                    frame,
                });
            }
        }
        Ok(sources)
    }
}
