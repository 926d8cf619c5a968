use std::collections::BTreeSet;

use serde_json::{Value, json};
use taskweft::calls::relations::{check, expand};

use crate::plain::list;
use crate::{Dice, holds, meter};

const PEOPLE: [&str; 5] = ["p", "q", "r", "s", "t"];
const STORED: [&str; 5] = ["IS_MEMBER_OF", "IS_MEMBER_OF", "OWNS", "DELEGATED_TO", "LOW"];

/// `excluded` are the relations that may stand on the right of a difference; with none, there is no difference.
fn expression(dice: &mut Dice, relations: &[&str], excluded: &[&str], depth: usize) -> Value {
    let inner = |dice: &mut Dice| expression(dice, relations, excluded, depth - 1);
    match dice.below(if depth == 0 { 1 } else { 6 }) {
        2 | 3 => json!({ "type": dice.pick(&["union", "intersection"]), "a": inner(dice), "b": inner(dice) }),
        4 if !excluded.is_empty() => {
            json!({ "type": "difference", "a": inner(dice), "b": expression(dice, excluded, excluded, depth - 1) })
        }
        5 => json!({ "type": "tuple_to_userset", "pivot_rel": dice.pick(&STORED), "inner": inner(dice) }),
        _ => json!({ "type": "base", "rel": dice.pick(relations) }),
    }
}

/// Who holds each relation to one object.
type Holders = BTreeSet<(String, String)>;

fn edges<'g>(graph: &'g Value, subject: &'g str, relation: &'g Value) -> impl Iterator<Item = &'g str> {
    list(&graph["edges"])
        .iter()
        .filter(move |edge| edge["subject"] == subject && edge["rel"] == *relation)
        .map(|edge| edge["object"].as_str().unwrap())
}

fn meets(graph: &Value, holders: &Holders, subject: &str, expr: &Value) -> bool {
    let side = |name: &str| meets(graph, holders, subject, &expr[name]);
    match expr["type"].as_str().unwrap() {
        "base" => holders.contains(&(subject.to_owned(), expr["rel"].as_str().unwrap().to_owned())),
        "union" => side("a") || side("b"),
        "intersection" => side("a") && side("b"),
        "difference" => side("a") && !side("b"),
        _ => {
            edges(graph, subject, &expr["pivot_rel"]).any(|next| meets(graph, holders, next, &expr["inner"]))
        }
    }
}

/// Adds to the holders until nothing changes: first of the relations that exclude nobody, then of the one that may.
fn fixed_point(graph: &Value, object: &str) -> Holders {
    let mut holders = Holders::new();
    for relations in [&["IS_MEMBER_OF", "OWNS", "DELEGATED_TO", "CONTROLS", "LOW"][..], &["HIGH"]] {
        for (subject, relation) in (0..30)
            .flat_map(|_| PEOPLE)
            .flat_map(|subject| relations.iter().map(move |relation| (subject, *relation)))
        {
            let is_inherited = relation != "HIGH"
                && edges(graph, subject, &json!("IS_MEMBER_OF"))
                    .any(|group| holders.contains(&(group.to_owned(), relation.to_owned())));
            let is_delegate = relation == "CONTROLS"
                && edges(graph, object, &json!("DELEGATED_TO")).any(|delegate| delegate == subject);
            let is_defined = graph["definitions"]
                .get(relation)
                .is_some_and(|definition| meets(graph, &holders, subject, definition));
            if is_inherited
                || is_delegate
                || is_defined
                || edges(graph, subject, &json!(relation)).any(|held| held == object)
            {
                holders.insert((subject.to_owned(), relation.to_owned()));
            }
        }
    }
    holders
}

#[test]
fn checks_agree_with_a_fixed_point_and_spent_fuel_never_grants() {
    holds(400, &["granted", "refused"], |dice| {
        let (low, all) = (["OWNS", "CONTROLS", "LOW"], ["OWNS", "CONTROLS", "LOW", "HIGH"]);
        let edges = dice.some(4..=16, |dice| json!({ "subject": dice.pick(&PEOPLE), "rel": dice.pick(&STORED), "object": dice.pick(&PEOPLE) }));
        let high = json!({ "type": "difference", "a": expression(dice, &all, &low, 2), "b": expression(dice, &low, &[], 1) });
        let graph =
            json!({ "edges": edges, "definitions": { "LOW": expression(dice, &low, &[], 2), "HIGH": high } });
        let (text, asked, subject, object) =
            (graph.to_string(), expression(dice, &all, &all, 2), dice.pick(&PEOPLE), dice.pick(&PEOPLE));
        let holders = fixed_point(&graph, object);
        let granted = |fuel| {
            check(text.as_bytes(), subject, asked.to_string().as_bytes(), object, fuel, meter()).unwrap()
        };
        assert_eq!(
            granted(1000),
            meets(&graph, &holders, subject, &asked),
            "{graph} {subject} {asked} {object}"
        );
        assert!(
            !granted(0)
                && (0..6).all(|fuel| granted(fuel) <= granted(fuel + 1) && granted(fuel) <= granted(1000)),
            "{graph}"
        );
        for relation in all {
            let expected: Vec<_> = holders
                .iter()
                .filter(|(_, held)| held == relation)
                .map(|(holder, _)| holder.clone())
                .collect();
            assert_eq!(
                expand(text.as_bytes(), relation, object, 1000, meter()).unwrap(),
                expected,
                "{graph} {relation} {object}"
            );
        }
        if granted(1000) { "granted" } else { "refused" }
    });
}
