//! Expressions: literals, templates, and the nodes of the catalogue.

use std::collections::BTreeSet;

use super::inputs::{Inputs, case_of, option};
use super::lookalikes::{looks_like_node, short_read};
use super::reader::Reader;
use super::templates::Use;
use super::text;
use crate::diagnostics::{Finding, Place};
use crate::json::{self, Json};
use crate::model::Expr;
use crate::nodes::{Node, Reading, Rule};
use crate::rebac::Formula;
use crate::state::Kind;

const FAULTY: Expr = Expr::FAULTY;

impl<'j> Reader<'j, '_> {
    pub(super) fn expr(&mut self, json: Json<'j>) -> Expr {
        match json.node() {
            json::Node::Text(text) => self.template(text, json.place),
            json::Node::List { .. } => self.collection(json),
            json::Node::Object { .. } => match json.get("type") {
                Some(name) => self.node(json, name),
                None => self.untyped(json),
            },
            _ => Expr::Literal(self.import(json)),
        }
    }

    #[inline(never)]
    fn untyped(&mut self, json: Json<'j>) -> Expr {
        if let Some(pointer) = short_read(json) {
            return Expr::Read(Box::new(self.pointer(pointer, Use::Read)));
        } else if let Some(written) = text::in_expr(json) {
            return text::expression(self, written);
        } else if looks_like_node(json) {
            let help = r#"a node has a "type", as in {"type": "math/add", "a": …, "b": …}, and a read is {"pointer/get": "/x"}; data of this shape goes in a variable's "init""#;
            self.report(
                Finding::error(json.place, "this object looks like a node, but is not one")
                    .help(help.to_owned()),
            );
            return FAULTY;
        }
        self.collection(json)
    }

    /// An expression that must give a boolean.
    pub(super) fn condition(&mut self, json: Json<'j>) -> Expr {
        let expr = match text::in_condition(json) {
            Some(written) => text::expression(self, written),
            None => self.expr(json),
        };
        if !expr.may_be_boolean() {
            let finding = Finding::error(
                json.place,
                format!("a guard must be a node or a boolean, got {}", json.kind()),
            );
            self.report(
                finding.help(r#"a node has a "type": {"type": "math/eq", "a": …, "b": …}"#.to_owned()),
            );
        }
        expr
    }

    #[inline(never)]
    fn collection(&mut self, json: Json<'j>) -> Expr {
        let mut items = Vec::new();
        for item in json.items() {
            items.push(if self.pace(1) { self.expr(item) } else { FAULTY });
        }
        for (key, value) in json.pairs() {
            items.extend([
                Expr::Literal(self.import(key)),
                if self.pace(2) { self.expr(value) } else { FAULTY },
            ]);
        }
        self.compound(if json.is_list() { Kind::List } else { Kind::Object }, items, json.place)
    }

    /// A list or an object, which is made at once if its parts are all literals.
    pub(super) fn compound(&mut self, kind: Kind, items: Vec<Expr>, place: Place) -> Expr {
        let literal = |item: &Expr| if let Expr::Literal(value) = item { Some(*value) } else { None };
        match items.iter().map(literal).collect::<Option<Vec<_>>>() {
            Some(values) => {
                let value = self.state.compound(kind, &values);
                self.attempt(value, place).map_or(FAULTY, Expr::Literal)
            }
            None if kind == Kind::List => Expr::List(items.into()),
            None => Expr::Object(items.into()),
        }
    }

    /// Nodes nest as deep as the input, so all that need not be on the stack meanwhile is in other functions.
    fn node(&mut self, json: Json<'j>, name: Json<'j>) -> Expr {
        let mut given = Inputs::new();
        let Some(node) = self.inputs(json, name, &mut given) else { return FAULTY };
        match node.rule {
            Rule::Constant(constant) => Expr::Literal(constant.into()),
            Rule::Read(Reading::Equal(wanted)) => {
                let (a, b) = (self.expr(given[0].1), self.expr(given[1].1));
                self.compare(&a, &b, true, json.place);
                Expr::equality(a, b, wanted)
            }
            Rule::Read(Reading::Switch) => self.switch(json, &given),
            Rule::Read(Reading::Host) => self.host(json, given[0].1),
            Rule::Read(Reading::Related) => self.related(json, &given),
            Rule::Read(reading) => self.leaf(node, reading, json, &given),
            _ => {
                let mut inputs = Vec::with_capacity(given.len());
                for (_, input) in &given {
                    inputs.push(self.expr(*input));
                }
                if let (Rule::Order(..), [a, b]) = (&node.rule, &inputs[..]) {
                    self.compare(a, b, false, json.place);
                }
                inputs.extend(self.selector(node, json, &given));
                Expr::Call { node, inputs: inputs.into(), place: json.place }
            }
        }
    }

    #[inline(never)]
    fn leaf(&mut self, node: &Node, reading: Reading, json: Json<'j>, given: &Inputs<'j>) -> Expr {
        match reading {
            Reading::Pointer if json.entries().len() == 2 => {
                Expr::Read(Box::new(self.pointer(given[0].1, Use::Read)))
            }
            Reading::Pointer => match self.selector(node, json, given) {
                Some(Expr::Literal(output)) if output == 0.into() => {
                    Expr::Read(Box::new(self.pointer(given[0].1, Use::Read)))
                }
                Some(Expr::Literal(output)) if output == 1.into() => {
                    Expr::Exists(Box::new(self.pointer(given[0].1, Use::Probe)))
                }
                _ => {
                    self.error(json.place, "the outputs of pointer/get are 0 (value) and 1 (isValid)");
                    FAULTY
                }
            },
            Reading::IsSet => Expr::is_set(self.pointer(given[0].1, Use::Probe)),
            Reading::Variable => match self.text(given[0].1, "variable") {
                Some(name) => Expr::Read(Box::new(self.variable_pointer(name, given[0].1.place, Use::Read))),
                None => FAULTY,
            },
            _ => self.random(),
        }
    }

    pub(super) fn random(&mut self) -> Expr {
        self.traits.random = true;
        self.owner.1 += 1;
        self.used_slots.extend(0..self.next_slot);
        Expr::Random { site: (self.state.intern(self.owner.0), self.owner.1), slots: self.next_slot }
    }

    #[inline(never)]
    fn switch(&mut self, json: Json<'j>, given: &Inputs<'j>) -> Expr {
        let mut cases = Vec::new();
        for (case, value) in json.entries().filter_map(|(key, value)| Some((case_of(key)?, value))) {
            cases.push((case, self.expr(value)));
        }
        self.check_cases(json, cases.iter().map(|(case, _)| *case));
        let inputs = Box::new([self.expr(given[0].1), self.expr(given[1].1)]);
        Expr::Switch { inputs, cases: cases.into(), place: json.place }
    }

    #[inline(never)]
    pub(super) fn check_cases(&mut self, json: Json<'j>, sockets: impl Iterator<Item = i64>) {
        let Some(listed) = option(json, "cases") else { return };
        let cases: BTreeSet<_> =
            self.list(Some(listed), "cases").map(|case| self.import(case).simplified().int()).collect();
        if cases != sockets.map(Some).collect() {
            self.error(listed.place, "the cases of a switch must be the integers that it has as keys");
        }
    }

    #[inline(never)]
    fn host(&mut self, json: Json<'j>, name: Json<'j>) -> Expr {
        let args = self.list(json.get("args"), "args").map(|arg| self.expr(arg)).collect();
        self.symbol(name, "name").map_or(FAULTY, |name| Expr::Host { name, args, place: json.place })
    }

    #[inline(never)]
    fn related(&mut self, json: Json<'j>, given: &Inputs<'j>) -> Expr {
        let mut terms = Vec::new();
        if given[0].1.text().is_some_and(|relation| relation.contains('{')) {
            self.error(given[0].1.place, "a relation cannot be a template");
        }
        self.term(given[0].1, false, &mut terms);
        let ends = Box::new([self.expr(given[1].1), self.expr(given[2].1)]);
        Expr::Related { formula: Box::new(Formula::new(&terms)), ends, place: json.place }
    }
}
