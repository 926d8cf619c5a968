//! HDDL's tasks, methods and initial network.

use petgraph::graph::DiGraph;

use super::definitions::{items_of, keyed, name_of};
use super::formulas::check_arity;
use super::lifted::Recipe;
use super::names::{Parser, Table, unsupported, word_of};
use super::syntax::{Items, Sexp};
use crate::error::{Error, Result};
use crate::model::Callee;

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
        self.declare_callee(name, Callee::Method(self.lifted.tasks.len() as u32))?;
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
        self.lifted.recipes.push(Recipe { task: index, task_args, ..recipe });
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
        let order = total_order(subtasks.len(), before).ok_or_else(|| {
            unsupported("these subtasks have no one total order, and a partial order is", name.place())
        })?;
        let subtasks = order.into_iter().filter_map(|at| subtasks[at].take()).collect();
        Ok((
            Recipe {
                name: signature.name,
                parameters: signature.types.len(),
                types: self.variable_types.clone(),
                conditions,
                subtasks,
                place: name.place(),
                ..Recipe::default()
            },
            task,
        ))
    }
}

/// The one order that keeps every pair; none if there are several, or a cycle.
fn total_order(count: usize, before: Vec<(usize, usize)>) -> Option<Vec<usize>> {
    let mut graph = DiGraph::<(), (), usize>::default();
    (0..count).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(before);
    let order = petgraph::algo::toposort(&graph, None).ok()?;
    let is_total = order.windows(2).all(|pair| graph.contains_edge(pair[0], pair[1]));
    is_total.then(|| order.iter().map(|subtask| subtask.index()).collect())
}
