//! Finds a node in the catalogue, and its inputs among an object's keys.

use smallvec::SmallVec;

use super::keys;
use super::reader::Reader;
use crate::diagnostics::{Finding, Place};
use crate::json::Json;
use crate::model::Expr;
use crate::nodes::{Node, ROTATION_ORDERS, Reading, Rule, find_node, letters, meant_node};

pub(super) type Inputs<'j> = SmallVec<(&'static str, Json<'j>), 3>;

/// The key of a case is an integer in its one spelling.
pub(super) fn case_of(key: &str) -> Option<i64> {
    key.parse().ok().filter(|case: &i64| case.to_string() == key)
}

/// A setting that may stand beside the inputs or, as in glTF, under `configuration`.
pub(super) fn option<'j>(node: Json<'j>, key: &str) -> Option<Json<'j>> {
    node.get(key).or_else(|| node.get("configuration")?.get(key))
}

impl<'j> Reader<'j, '_> {
    /// Finds the node and its inputs, by their names or else by `a`, `b`, `c` in order.
    #[inline(never)]
    pub(super) fn inputs(
        &mut self,
        json: Json<'j>,
        name: Json<'j>,
        given: &mut Inputs<'j>,
    ) -> Option<&'static Node> {
        let text = self.text(name, "a node's type").filter(|_| self.pace(3))?;
        let Some(node) = find_node(text) else {
            self.unknown_node(text, name.place);
            return None;
        };
        let find = |key: &'static str| json.get(key).map(|input| (key, input));
        given.extend(node.inputs.iter().map_while(|key| find(key)));
        if given.len() == node.inputs.len() && json.entries().len() == given.len() + 1 {
            return Some(node);
        }
        if given.len() < node.inputs.len() {
            let positions = letters(node.inputs.len());
            let configured =
                |key: &'static str| json.get("configuration")?.get(key).map(|input| (key, input));
            let by_name = node.inputs.iter().zip(positions).map_while(|(key, letter)| {
                let by_letter = || find(letter).filter(|_| !node.inputs.contains(letter));
                let by_alias = || find("t").filter(|_| *key == "c" && node.options().contains(&"t"));
                find(key).or_else(by_letter).or_else(by_alias).or_else(|| configured(key))
            });
            *given = positions
                .iter()
                .map(|letter| find(letter))
                .collect::<Option<_>>()
                .unwrap_or_else(|| by_name.collect());
        }
        if let Some(missing) = node.inputs.get(given.len()) {
            let message = format!("{} is missing its input \"{missing}\"", node.name);
            self.report(
                Finding::error(json.place, message).help(format!("it takes: {}", node.inputs.join(", "))),
            );
            return None;
        }
        for (key, value) in json.entries() {
            let is_case = || matches!(node.rule, Rule::Read(Reading::Switch)) && case_of(key).is_some();
            let is_input =
                given.iter().any(|(_, input)| input.place == value.place || value.holds(input.place));
            let is_option = node.options().contains(&key) && key != "t";
            if !(is_input || key == "type" || keys::is_note(key) || is_option || is_case()) {
                let known: Vec<_> = node.inputs.iter().chain(node.options()).copied().collect();
                self.unknown(value.key_place(), &format!("key of {}", node.name), key, known.iter().copied());
            }
        }
        self.check_configuration(node, json, given);
        Some(node)
    }

    /// glTF names a pointer's `type` there, which documents have no use for.
    fn check_configuration(&mut self, node: &Node, json: Json<'j>, given: &Inputs<'j>) {
        let settings = || node.options().iter().copied().filter(|key| matches!(*key, "cases" | "order"));
        for (key, value) in self.object(json.get("configuration"), "configuration").entries() {
            let is_input = given.iter().any(|(_, input)| input.place == value.place);
            if !(is_input || key == "type" || keys::is_note(key) || settings().any(|setting| setting == key))
            {
                self.unknown(value.key_place(), "key of configuration", key, settings());
            }
        }
    }

    #[cold]
    fn unknown_node(&mut self, name: &str, place: Place) {
        let (family, short) = name.split_once('/').unwrap_or(("", name));
        let is_flow = matches!(family, "flow" | "event" | "animation" | "debug")
            || matches!(short, "set" | "interpolate");
        let help = if is_flow {
            Some("flow, event and animation nodes have no value and are not supported; effects are steps of an action's body".to_owned())
        } else {
            meant_node(name).map(|node| format!("did you mean `{}`?", node.name))
        };
        self.report(Finding::error(place, format!("unknown node `{name}`")).help(help));
    }

    /// The input that follows the named ones: an output, an index or an order of rotation.
    #[inline(never)]
    pub(super) fn selector(&mut self, node: &Node, json: Json<'j>, given: &Inputs) -> Option<Expr> {
        let number = |at: Option<usize>| Expr::Literal((at.unwrap_or(0) as i64).into());
        if node.options().contains(&"order") {
            let order = option(json, "order");
            return Some(number(
                order.and_then(|order| self.choice(order, "order", &ROTATION_ORDERS.map(|(name, _)| name))),
            ));
        }
        if !node.has_selector() {
            return None;
        }
        let by_letter = json.get("b").filter(|_| given.iter().all(|(key, _)| *key != "b"));
        let Some(selector) = json.get("output").or(by_letter) else { return Some(number(None)) };
        Some(match selector.text().filter(|text| !node.outputs.is_empty() && !text.contains('{')) {
            Some(_) => number(self.choice(selector, "output", node.outputs)),
            None => self.expr(selector),
        })
    }
}
