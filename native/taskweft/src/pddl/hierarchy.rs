//! What each task may change, and what it needs, however it is decomposed.
//! With these, a condition deep in the hierarchy can be tested where its variables are chosen.
//! That assumes that only the subtasks written before a task can run between that choice and the task. Where other
//! branches can too, it holds only for a condition that no action brings about.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::lifted::{Condition, Lifted, Literal, Recipe, Relation, Term, Terms};
use crate::error::Result;
use crate::ids::Id;
use crate::limits::Meter;
use crate::model::{Callee, callees_first};

/// How many subtasks ahead a condition is looked for.
const LOOKAHEAD: usize = 12;
/// Further conditions of a task are tested only when its turn comes.
const MOST_NEEDS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Arg {
    Parameter(u32),
    Object(u32),
    AnyOf(u32),
}

/// A literal that a task may make hold.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Outcome {
    holds: bool,
    args: SmallVec<Arg, 4>,
}

/// Everything is indexed by actions, then tasks.
pub(super) struct Hierarchy<'l> {
    lifted: &'l Lifted<'l>,
    outcomes: Vec<HashMap<Relation, Vec<Outcome>>>,
    /// Over the callee's parameters. None for a task that no decomposition ends.
    needs: Vec<Option<Vec<Literal>>>,
    overlaps: Vec<bool>,
}

impl<'l> Hierarchy<'l> {
    pub(super) fn new(lifted: &'l Lifted, meter: &Meter) -> Result<Self> {
        let (count, types) = (lifted.operators.len() + lifted.tasks.len(), lifted.types.len() as u32);
        meter.afford((types as usize).pow(2))?;
        let overlap =
            |(a, b): (u32, u32)| lifted.members(a).iter().any(|object| lifted.has_member(b, *object));
        let mut overlaps = Vec::new();
        for a in 0..types {
            meter.spend(types as usize * lifted.members(a).len())?;
            overlaps.extend((0..types).map(|b| overlap((a, b))));
        }
        let mut hierarchy =
            Self { lifted, outcomes: vec![HashMap::new(); count], needs: vec![None; count], overlaps };
        for (index, operator) in lifted.operators.iter().enumerate() {
            let parameters: Terms = (0..operator.signature.types.len() as u32).map(Term::Variable).collect();
            for literal in operator.all_changes().flat_map(|change| &change.literals) {
                let args =
                    literal.args.iter().map(|term| outward(*term, &parameters, &operator.types)).collect();
                hierarchy.outcomes[index]
                    .entry(literal.relation)
                    .or_default()
                    .push(Outcome { holds: literal.holds, args });
            }
            hierarchy.needs[index] = Some(
                operator.conditions.iter().filter_map(Condition::literal).take(MOST_NEEDS).cloned().collect(),
            );
        }
        let recipes = hierarchy.recipes_from_below();
        while hierarchy.spread_outcomes(&recipes, meter)? {}
        while hierarchy.narrow_needs(&recipes, meter)? {}
        Ok(hierarchy)
    }

    /// Each method with its task, after the methods of its subtasks where that is possible.
    fn recipes_from_below(&self) -> Vec<(&'l Recipe<'l>, usize)> {
        let with_task = |recipe: &'l Recipe<'l>| Some((recipe, self.index(Callee::Method(recipe.task?))));
        let mut recipes = Vec::from_iter(self.lifted.recipes.iter().rev().filter_map(with_task));
        let calls = recipes.iter().flat_map(|(recipe, task)| {
            recipe.subtasks.iter().map(|(callee, _)| (*task, self.index(*callee)))
        });
        let mut ranks = vec![0; self.needs.len()];
        callees_first(ranks.len(), calls).into_iter().enumerate().for_each(|(rank, task)| ranks[task] = rank);
        recipes.sort_by_key(|(_, task)| ranks[*task]);
        recipes
    }

    fn index(&self, callee: Callee) -> usize {
        match callee {
            Callee::Action(action) => action.index(),
            Callee::Method(task) => self.lifted.operators.len() + task.index(),
        }
    }

    fn spread_outcomes(&mut self, recipes: &[(&Recipe, usize)], meter: &Meter) -> Result<bool> {
        let (mut has_grown, mut found) = (false, Vec::new());
        for &(recipe, task) in recipes {
            for (callee, args) in &recipe.subtasks {
                let arg = |arg: &Arg| {
                    if let Arg::Parameter(at) = arg {
                        outward(args[*at as usize], &recipe.task_args, &recipe.types)
                    } else {
                        *arg
                    }
                };
                for (relation, outcomes) in &self.outcomes[self.index(*callee)] {
                    let known = self.outcomes[task].get(relation).map_or(&[][..], |known| known);
                    meter.spend(outcomes.len() * (2 + known.len()))?;
                    let lifted = outcomes.iter().map(|outcome| Outcome {
                        holds: outcome.holds,
                        args: outcome.args.iter().map(arg).collect(),
                    });
                    found.extend(
                        lifted.filter(|outcome| !known.contains(outcome)).map(|outcome| (*relation, outcome)),
                    );
                }
                for (relation, outcome) in found.drain(..) {
                    let known = self.outcomes[task].entry(relation).or_default();
                    known.extend((!known.contains(&outcome)).then_some(outcome));
                    has_grown = true;
                }
            }
        }
        Ok(has_grown)
    }

    /// A task needs what all its methods need. Starting from "everything" lets that hold through recursion.
    fn narrow_needs(&mut self, recipes: &[(&Recipe, usize)], meter: &Meter) -> Result<bool> {
        let mut has_changed = false;
        for &(recipe, task) in recipes {
            meter.spend(32 * (recipe.conditions.len() + recipe.subtasks.len()))?;
            if !self.can_end(recipe) {
                continue;
            }
            let parameter = |term: &Term| match term {
                Term::Variable(_) => {
                    recipe.task_args.iter().position(|arg| arg == term).map(|at| Term::Variable(at as u32))
                }
                object => Some(*object),
            };
            let all = recipe
                .conditions
                .iter()
                .filter_map(Condition::literal)
                .cloned()
                .chain(self.hoisted(recipe, 0));
            let mut own: Vec<_> = all
                .filter_map(|literal| {
                    Some(Literal {
                        args: literal.args.iter().map(parameter).collect::<Option<_>>()?,
                        ..literal
                    })
                })
                .collect();
            own.truncate(MOST_NEEDS);
            let before = self.needs[task].as_ref().map(Vec::len);
            self.needs[task].get_or_insert_with(|| own.clone()).retain(|literal| own.contains(literal));
            has_changed |= before != self.needs[task].as_ref().map(Vec::len);
        }
        Ok(has_changed)
    }

    pub(super) fn can_end(&self, recipe: &Recipe) -> bool {
        recipe.subtasks.iter().all(|(callee, _)| self.needs[self.index(*callee)].is_some())
    }

    /// What must hold before subtask `from`: each need of it or of a later one that nothing between can bring about.
    pub(super) fn hoisted(&self, recipe: &Recipe, from: usize) -> Vec<Literal> {
        let (mut hoisted, ahead) = (Vec::new(), &recipe.subtasks[from..]);
        for (at, subtask) in ahead.iter().take(LOOKAHEAD).enumerate() {
            for literal in self.needs_of(subtask) {
                if !hoisted.contains(&literal)
                    && !ahead[..at]
                        .iter()
                        .any(|earlier| self.may_bring_about(earlier, &literal, &recipe.types))
                {
                    hoisted.push(literal);
                }
            }
        }
        hoisted
    }

    /// As `hoisted`, where the steps of other branches may come between any two subtasks. With `is_next`, none can
    /// come before subtask `from`.
    pub(super) fn hoisted_among_others(&self, recipe: &Recipe, from: usize, is_next: bool) -> Vec<Literal> {
        let is_brought_about = |literal: &Literal| {
            let mut outcomes = self.outcomes[..self.lifted.operators.len()]
                .iter()
                .filter_map(|outcomes| outcomes.get(&literal.relation));
            outcomes.any(|outcomes| outcomes.iter().any(|outcome| outcome.holds == literal.holds))
        };
        let mut hoisted = self.hoisted(recipe, from);
        hoisted.retain(|literal| !is_brought_about(literal));
        if let Some(next @ (Callee::Action(_), _)) = recipe.subtasks.get(from).filter(|_| is_next) {
            hoisted.extend(self.needs_of(next).filter(is_brought_about));
        }
        hoisted
    }

    /// The needs of a subtask, over its own arguments.
    fn needs_of<'s>(&'s self, (callee, args): &'s (Callee, Terms)) -> impl Iterator<Item = Literal> + 's {
        let term = |term: &Term| {
            if let Term::Variable(parameter) = term { args[*parameter as usize] } else { *term }
        };
        self.needs[self.index(*callee)]
            .iter()
            .flatten()
            .map(move |need| Literal { args: need.args.iter().map(term).collect(), ..*need })
    }

    /// For the tasks of a network, a way to find the last that may make a literal without variables hold.
    pub(super) fn last_to<'n>(
        &'n self,
        network: &'n Recipe,
        meter: &Meter,
    ) -> Result<impl Fn(&Literal) -> Option<usize> + 'n> {
        let (mut ground, mut open) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (at, (callee, args)) in network.subtasks.iter().enumerate() {
            for (relation, outcomes) in &self.outcomes[self.index(*callee)] {
                meter.spend(8 * outcomes.len())?;
                for Outcome { holds, args: pattern } in outcomes {
                    let object = |arg: &Arg| match *arg {
                        Arg::Parameter(at) => {
                            Some(args[at as usize]).filter(|term| matches!(term, Term::Object(_)))
                        }
                        Arg::Object(object) => Some(Term::Object(object)),
                        Arg::AnyOf(_) => None,
                    };
                    match pattern.iter().map(object).collect::<Option<Terms>>() {
                        Some(objects) => _ = ground.insert((*relation, *holds, objects), at),
                        None => open.entry((*relation, *holds)).or_default().push(at),
                    }
                }
            }
        }
        open.values_mut().for_each(Vec::dedup);
        Ok(move |literal: &Literal| {
            let exact = ground.get(&(literal.relation, literal.holds, literal.args.clone())).copied();
            let later = open.get(&(literal.relation, literal.holds)).into_iter().flatten().rev().copied();
            later
                .take_while(|at| Some(*at) > exact)
                .find(|at| self.may_bring_about(&network.subtasks[*at], literal, &network.types))
                .or(exact)
        })
    }

    /// `types` are those of the variables in the call and in the literal.
    fn may_bring_about(&self, (callee, args): &(Callee, Terms), literal: &Literal, types: &[u32]) -> bool {
        let may_match = |arg: &Arg, term: &Term| {
            let arg =
                if let Arg::Parameter(at) = arg { outward(args[*at as usize], &[], types) } else { *arg };
            match (arg, outward(*term, &[], types)) {
                (Arg::AnyOf(a), Arg::AnyOf(b)) => {
                    self.overlaps[a as usize * self.lifted.types.len() + b as usize]
                }
                (Arg::AnyOf(of_type), Arg::Object(object)) | (Arg::Object(object), Arg::AnyOf(of_type)) => {
                    self.lifted.has_member(of_type, object)
                }
                (a, b) => a == b,
            }
        };
        let mut outcomes = self.outcomes[self.index(*callee)].get(&literal.relation).into_iter().flatten();
        outcomes.any(|outcome| {
            outcome.holds == literal.holds
                && outcome.args.iter().zip(&literal.args).all(|(arg, term)| may_match(arg, term))
        })
    }
}

/// A term as it looks from outside its definition.
fn outward(term: Term, parameters: &[Term], types: &[u32]) -> Arg {
    match term {
        Term::Object(object) => Arg::Object(object),
        Term::Variable(variable) => parameters
            .iter()
            .position(|known| *known == term)
            .map_or(Arg::AnyOf(types[variable as usize]), |at| Arg::Parameter(at as u32)),
    }
}
