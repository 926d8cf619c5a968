//! Derived predicates: their rules, and the order in which they are worked out.

use std::sync::Arc;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::definitions::name_of;
use super::formulas::{check_arity, operands};
use super::joins::{Frame, any_of};
use super::lifted::{Condition, Literal, Recipe, Role, Signature};
use super::lower::Lowering;
use super::names::Parser;
use super::syntax::{Items, Sexp};
use crate::error::{Error, Result};
use crate::model::Axiom;

/// Begins the definition of a rule, and gives its predicate and its body.
fn head<'a>(
    parser: &mut Parser<'a>,
    section: Sexp<'a>,
    items: Items<'a>,
) -> Result<(u32, Signature<'a>, Sexp<'a>)> {
    let [head, body] = operands(items, section)?;
    let mut items = head.items();
    let signature = parser.signature(name_of(head, &mut items)?, items)?;
    let predicate = parser
        .predicates
        .get(signature.name)
        .unwrap_or_else(|| parser.declare(signature.clone(), Role::Derived));
    check_arity(&parser.lifted.predicates[predicate as usize], signature.types.len(), head)?;
    Ok((predicate, signature, body))
}

/// Comes before any formula is read. A fault is left for `rule` to report.
pub(super) fn declare<'a>(parser: &mut Parser<'a>, section: Sexp<'a>, items: Items<'a>) -> Result<()> {
    if let Ok((predicate, ..)) = head(parser, section, items) {
        (parser.lifted.roles[predicate as usize], parser.lifted.is_written[predicate as usize]) =
            (Role::Derived, true);
    }
    Ok(())
}

pub(super) fn rule<'a>(parser: &mut Parser<'a>, section: Sexp<'a>, items: Items<'a>) -> Result<()> {
    let ((predicate, Signature { name, types, place }, body), mut conditions) =
        (head(parser, section, items)?, Vec::new());
    parser.conditions(body, true, &mut conditions)?;
    let rule = Recipe {
        name,
        parameters: types.len(),
        types: parser.variable_types.clone(),
        conditions,
        place,
        ..Recipe::default()
    };
    parser.lifted.rules.push((predicate, rule));
    Ok(())
}

/// Adds each derived literal, and whether it counts for the conditions or against them.
fn uses<'c>(conditions: &'c [Condition], is_positive: bool, all: &mut Vec<(&'c Literal, bool)>) {
    for condition in conditions {
        match condition {
            Condition::Derived(literal) => all.push((literal, literal.holds == is_positive)),
            Condition::Or(branches, _) => branches.iter().for_each(|branch| uses(branch, is_positive, all)),
            Condition::Exists(_, inner, holds, _) => uses(inner, *holds == is_positive, all),
            _ => {}
        }
    }
}

/// Gives each derived predicate its axiom. Those that depend on each other share a stratum.
pub(super) fn lower(lowering: &mut Lowering) -> Result<()> {
    let (lifted, mut graph) = (lowering.lifted, DiGraph::<(), Option<&Literal>>::new());
    let mut bodies = vec![Vec::new(); if lifted.rules.is_empty() { 0 } else { lifted.predicates.len() }];
    bodies.iter().for_each(|_| _ = graph.add_node(()));
    for (predicate, rule) in &lifted.rules {
        let (mut frame, mut used) = (Frame::new(&rule.types, rule.parameters), Vec::new());
        (0..rule.parameters as u32).for_each(|at| frame.bind(at, at));
        let typed = (0..rule.parameters as u32)
            .filter_map(|at| lowering.type_test(at, rule.types[at as usize], rule.place));
        let conditions = Vec::from_iter(typed.chain(rule.conditions.iter().cloned()));
        bodies[*predicate as usize].push(lowering.join(&conditions, &[], &mut frame)?);
        uses(&rule.conditions, true, &mut used);
        for (literal, is_positive) in used {
            graph.add_edge(
                (*predicate).into(),
                NodeIndex::new(literal.predicate()),
                (!is_positive).then_some(literal),
            );
        }
    }
    let mut strata = vec![0; bodies.len()];
    for (members, stratum) in kosaraju_scc(&graph).into_iter().zip(0..) {
        members.into_iter().for_each(|member| strata[member.index()] = stratum);
    }
    let mut is_recursive = vec![false; bodies.len()];
    for edge in
        graph.raw_edges().iter().filter(|edge| strata[edge.source().index()] == strata[edge.target().index()])
    {
        is_recursive[edge.source().index()] = true;
        if let Some(literal) = edge.weight {
            let name = lifted.predicates[literal.predicate()].name;
            return Err(Error::at(literal.place, format!("`{name}` is derived from its own negation")));
        }
    }
    for (predicate, rules) in bodies.into_iter().enumerate().filter(|(_, rules)| !rules.is_empty()) {
        let place = lifted.predicates[predicate].place;
        let axiom = Axiom {
            body: any_of(rules, place),
            stratum: strata[predicate],
            is_recursive: is_recursive[predicate],
            place,
        };
        lowering.names.variables[predicate].axiom = Some(Arc::new(axiom));
    }
    Ok(())
}
