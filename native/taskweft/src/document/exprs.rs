//! Expressions: literals, templates, and the nodes of the catalogue.

use smallvec::SmallVec;

use super::keys;
use super::reader::Reader;
use super::templates::Use;
use crate::diagnostics::{Finding, Place, did_you_mean};
use crate::json::{self, Json};
use crate::model::Expr;
use crate::nodes::{NODES, Node, ROTATION_ORDERS, Reading, Rule, find_node, letters};
use crate::rebac::Formula;
use crate::state::{Kind, Value};

const FAULTY: Expr = Expr::Literal(Value::NULL);

type Inputs<'j> = SmallVec<[(&'static str, Json<'j>); 3]>;

impl<'j> Reader<'j, '_> {
    pub(super) fn expr(&mut self, json: Json<'j>) -> Expr {
        match json.node() {
            json::Node::Text(text) => self.template(text, json.place),
            json::Node::List { .. } => self.collection(json),
            json::Node::Object { .. } => match json.get("type") {
                Some(name) => self.node(json, name),
                None => self.collection(json),
            },
            _ => Expr::Literal(self.import(json)),
        }
    }

    /// An expression that must give a boolean.
    pub(super) fn condition(&mut self, json: Json<'j>) -> Expr {
        let expr = self.expr(json);
        let is_boolean = match &expr {
            Expr::Literal(value) => value.truth().is_some(),
            other => !matches!(other, Expr::List(_) | Expr::Object(_) | Expr::Text(_)),
        };
        if !is_boolean {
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
        for (key, value) in json.entries() {
            items.extend([
                Expr::Literal(self.state.intern(key).into()),
                if self.pace(2) { self.expr(value) } else { FAULTY },
            ]);
        }
        let literal = |item: &Expr| if let Expr::Literal(value) = item { Some(*value) } else { None };
        match (items.iter().map(literal).collect::<Option<Vec<_>>>(), json.is_list()) {
            (Some(values), is_list) => {
                let value = self.state.compound(if is_list { Kind::List } else { Kind::Object }, &values);
                self.attempt(value, json.place).map_or(FAULTY, Expr::Literal)
            }
            (None, true) => Expr::List(items.into()),
            (None, false) => Expr::Object(items.into()),
        }
    }

    /// Nodes nest as deep as the input, so all that need not be on the stack meanwhile is in other functions.
    fn node(&mut self, json: Json<'j>, name: Json<'j>) -> Expr {
        let mut given = Inputs::new();
        let Some(node) = self.inputs(json, name, &mut given) else { return FAULTY };
        match node.rule {
            Rule::Constant(constant) => Expr::Literal(constant.into()),
            Rule::Read(Reading::Equal(wanted)) => {
                equality(self.expr(given[0].1), self.expr(given[1].1), wanted)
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
                inputs.extend(self.selector(node, json, &given));
                Expr::Call { node, inputs: inputs.into(), place: json.place }
            }
        }
    }

    /// Finds the node and its inputs, by their names or else by `a`, `b`, `c` in order.
    #[inline(never)]
    fn inputs(&mut self, json: Json<'j>, name: Json<'j>, given: &mut Inputs<'j>) -> Option<&'static Node> {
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
            let is_case = || matches!(node.rule, Rule::Read(Reading::Switch)) && key.parse::<i64>().is_ok();
            let is_input =
                given.iter().any(|(_, input)| input.place == value.place || value.holds(input.place));
            let is_option = node.options().contains(&key) && key != "t";
            if !(is_input || key == "type" || keys::is_note(key) || is_option || is_case()) {
                let known: Vec<_> = node.inputs.iter().chain(node.options()).copied().collect();
                self.unknown(value.key_place(), &format!("key of {}", node.name), key, known.iter().copied());
            }
        }
        Some(node)
    }

    #[cold]
    fn unknown_node(&mut self, name: &str, place: Place) {
        let (family, short) = name.split_once('/').unwrap_or(("", name));
        let is_flow = matches!(family, "flow" | "event" | "animation" | "debug")
            || matches!(short, "set" | "interpolate");
        let help = if is_flow {
            Some("flow, event and animation nodes have no value and are not supported; effects are steps of an action's body".to_owned())
        } else {
            let same_name = find_node(short).map(|node| format!("did you mean `{}`?", node.name));
            same_name.or_else(|| {
                did_you_mean(
                    name,
                    NODES.iter().map(|node| if family.is_empty() { node.short_name() } else { node.name }),
                )
            })
        };
        self.report(Finding::error(place, format!("unknown node `{name}`")).help(help));
    }

    /// The input that follows the named ones: an output, an index or an order of rotation.
    #[inline(never)]
    fn selector(&mut self, node: &Node, json: Json<'j>, given: &Inputs) -> Option<Expr> {
        let number = |at: Option<usize>| Expr::Literal((at.unwrap_or(0) as i64).into());
        if node.options().contains(&"order") {
            let order = self.option(json, "order");
            return Some(number(
                order.and_then(|order| self.choice(order, "order", &ROTATION_ORDERS.map(|(name, _)| name))),
            ));
        }
        if !node.options().contains(&"b") {
            return None;
        }
        let by_letter = json.get("b").filter(|_| given.iter().all(|(key, _)| *key != "b"));
        let Some(selector) = json.get("output").or(by_letter) else { return Some(number(None)) };
        Some(match selector.text().filter(|text| !node.outputs.is_empty() && !text.contains('{')) {
            Some(_) => number(self.choice(selector, "output", node.outputs)),
            None => self.expr(selector),
        })
    }

    /// A setting that may stand beside the inputs or, as in glTF, under `configuration`.
    fn option(&mut self, json: Json<'j>, key: &'static str) -> Option<Json<'j>> {
        let configured = json
            .get("configuration")
            .and_then(|configuration| self.fields(configuration, "configuration", [key])?[0]);
        json.get(key).or(configured)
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
            Reading::IsSet => {
                let pointer = self.pointer(given[0].1, Use::Probe);
                let default = Expr::Literal(pointer.default);
                Expr::Is(Box::new((pointer, default)), false)
            }
            Reading::Variable => match self.text(given[0].1, "variable") {
                Some(name) => Expr::Read(Box::new(self.variable_pointer(name, given[0].1.place, Use::Read))),
                None => FAULTY,
            },
            _ => {
                self.traits.random = true;
                self.owner.1 += 1;
                self.used_slots.extend(0..self.next_slot);
                Expr::Random { site: (self.state.intern(self.owner.0), self.owner.1), slots: self.next_slot }
            }
        }
    }

    #[inline(never)]
    fn switch(&mut self, json: Json<'j>, given: &Inputs<'j>) -> Expr {
        let mut cases = Vec::new();
        for (case, value) in json.entries().filter_map(|(key, value)| Some((key.parse::<i64>().ok()?, value)))
        {
            cases.push((case, self.expr(value)));
        }
        self.check_cases(json, &cases);
        let inputs = Box::new([self.expr(given[0].1), self.expr(given[1].1)]);
        Expr::Switch { inputs, cases: cases.into(), place: json.place }
    }

    #[inline(never)]
    fn check_cases(&mut self, json: Json<'j>, sockets: &[(i64, Expr)]) {
        let Some(listed) = self.option(json, "cases") else { return };
        let case = |case: Json| if let json::Node::Int(case) = case.node() { Some(*case) } else { None };
        let cases: std::collections::BTreeSet<_> = self.list(Some(listed), "cases").map(case).collect();
        if cases != sockets.iter().map(|(case, _)| Some(*case)).collect() {
            self.error(listed.place, "the cases of math/switch must be the integers for which it has inputs");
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

#[inline(never)]
fn equality(a: Expr, b: Expr, wanted: bool) -> Expr {
    match a {
        Expr::Read(pointer) => Expr::Is(Box::new((*pointer, b)), wanted),
        a => Expr::Equal(Box::new([a, b]), wanted),
    }
}
