//! HDDL's tasks, methods and initial network.

use std::collections::BTreeSet;

use super::definitions::{items_of, keyed, name_of};
use super::formulas::check_arity;
use super::lifted::Recipe;
use super::names::{Parser, Table, unsupported, word_of};
use super::syntax::{Items, Sexp};
use crate::error::{Error, Result};
use crate::ids::{Id, MethodId};
use crate::model::{Callee, find_cycle};

const NETWORK_KEYS: [&str; 9] = [
    ":parameters",
    ":task",
    ":precondition",
    ":constraints",
    ":ordering",
    ":subtasks",
    ":tasks",
    ":ordered-subtasks",
    ":ordered-tasks",
];

impl<'a> Parser<'a> {
    pub(super) fn task(&mut self, section: Sexp<'a>, mut items: Items<'a>) -> Result<()> {
        let name = name_of(section, &mut items)?;
        let [parameters, precondition, effect] = keyed(items, [":parameters", ":precondition", ":effect"])?;
        let signature = self.signature(name, items_of(parameters))?;
        self.declare_callee(name, Callee::Method(MethodId::new(self.lifted.tasks.len())))?;
        self.lifted.tasks.push(signature);
        let stated =
            [precondition, effect].into_iter().flatten().find(|formula| formula.conjuncts().next().is_some());
        stated.map_or(Ok(()), |formula| {
            Err(unsupported("preconditions and effects of compound tasks are", formula.place()))
        })
    }

    pub(super) fn method(&mut self, section: Sexp<'a>, mut items: Items<'a>) -> Result<()> {
        let name = name_of(section, &mut items)?;
        let (recipe, task) = self.recipe(name, items)?;
        let task = task.ok_or_else(|| Error::at(name.place(), "a method needs a :task"))?;
        let (Callee::Method(index), task_args) = self.call(task)? else {
            return Err(Error::at(task.place(), "a method's :task cannot be an action"));
        };
        self.lifted.recipes.push(Recipe { task: Some(index), task_args, ..recipe });
        Ok(())
    }

    pub(super) fn network(&mut self, section: Sexp<'a>, items: Items<'a>) -> Result<()> {
        let (recipe, _) = self.recipe(name_of(section, &mut section.items())?, items)?;
        self.lifted
            .network
            .replace(recipe)
            .map_or(Ok(()), |_| Err(Error::at(section.place(), "duplicate `:htn`")))
    }

    fn call(&mut self, sexp: Sexp<'a>) -> Result<(Callee, super::lifted::Terms)> {
        let mut items = sexp.items();
        let (callee, args) = (self.callees.find("task", name_of(sexp, &mut items)?)?, self.terms(items)?);
        check_arity(self.lifted.signature(callee), args.len(), sexp).map(|()| (callee, args))
    }

    fn recipe(&mut self, name: Sexp<'a>, items: Items<'a>) -> Result<(Recipe<'a>, Option<Sexp<'a>>)> {
        let [parameters, task, precondition, constraints, ordering, lists @ ..] = keyed(items, NETWORK_KEYS)?;
        let (signature, mut conditions) = (self.signature(name, items_of(parameters))?, Vec::new());
        [precondition, constraints]
            .into_iter()
            .flatten()
            .try_for_each(|sexp| self.conditions(sexp, true, &mut conditions))?;
        if let Some(second) = lists.iter().flatten().nth(1) {
            return Err(Error::at(second.place(), "there can be only one list of subtasks"));
        }
        let (mut labels, mut subtasks) = (Table::default(), Vec::new());
        for subtask in lists.into_iter().flatten().flat_map(Sexp::conjuncts) {
            let labelled =
                subtask.items().next().zip(subtask.items().nth(1)).filter(|(_, call)| call.word().is_none());
            if let Some((label, _)) = labelled
                && !labels.add(word_of(label, "subtask")?, subtasks.len())
            {
                return Err(Error::at(label.place(), "two subtasks have this label"));
            }
            subtasks.push(Some(self.call(labelled.map_or(subtask, |(_, call)| call))?));
        }
        let mut before: Vec<_> = (1..subtasks.len())
            .map(|later| (later - 1, later))
            .filter(|_| lists[2].or(lists[3]).is_some())
            .collect();
        for pair in ordering.into_iter().flat_map(Sexp::conjuncts) {
            let ends: Vec<_> = pair.items().filter(|item| !item.is("<")).collect();
            let ([first, then], 4) = (&ends[..], pair.size()) else {
                return Err(Error::at(pair.place(), "expected (< first second)"));
            };
            before.push((labels.find("subtask", *first)?, labels.find("subtask", *then)?));
        }
        if let Some(cycle) = find_cycle(subtasks.len(), &before) {
            let place = ordering.map_or(name.place(), Sexp::place);
            return Err(Error::at(
                place,
                format!("the ordering has a cycle through {} subtask(s)", cycle.len()),
            ));
        }
        let (order, partial_order) = linearise(subtasks.len(), before);
        let subtasks = order.into_iter().filter_map(|at| subtasks[at].take()).collect();
        Ok((
            Recipe {
                name: signature.name,
                parameters: signature.types.len(),
                types: self.variable_types.clone(),
                conditions,
                subtasks,
                partial_order,
                place: name.place(),
                ..Recipe::default()
            },
            task,
        ))
    }
}

/// The order that keeps every pair and is nearest to the written one. If there are others, it comes with the pairs
/// as places in it.
fn linearise(count: usize, mut pairs: Vec<(usize, usize)>) -> (Vec<usize>, Option<Vec<(usize, usize)>>) {
    pairs.sort_unstable();
    pairs.dedup();
    let (mut waits, mut places) = (vec![0; count], vec![0; count]);
    pairs.iter().for_each(|(_, after)| waits[*after] += 1);
    let mut ready: BTreeSet<_> = (0..count).filter(|subtask| waits[*subtask] == 0).collect();
    let (mut order, mut is_total) = (Vec::new(), true);
    while let Some(next) = ready.pop_first() {
        (places[next], is_total) = (order.len(), is_total && ready.is_empty());
        order.push(next);
        for (_, after) in
            pairs[pairs.partition_point(|pair| pair.0 < next)..].iter().take_while(|pair| pair.0 == next)
        {
            waits[*after] -= 1;
            ready.extend((waits[*after] == 0).then_some(*after));
        }
    }
    (
        order,
        (!is_total).then(|| pairs.iter().map(|&(before, after)| (places[before], places[after])).collect()),
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn subtasks_keep_their_written_order_as_far_as_the_constraints_allow() {
        assert_eq!(super::linearise(3, vec![(2, 1), (1, 0)]), (vec![2, 1, 0], None));
        assert_eq!(super::linearise(3, vec![(2, 0)]), (vec![1, 2, 0], Some(vec![(1, 2)])));
    }
}
