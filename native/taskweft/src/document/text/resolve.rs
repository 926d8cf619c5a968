//! A syntax tree to the model: names become slots or pointers, and functions become nodes.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::syntax::{Assignment, Syntax, Term};
use crate::diagnostics::{Finding, Place, Token, did_you_mean};
use crate::document::reader::{Mode, Reader};
use crate::document::templates::Use;
use crate::model::{Expr, Fold, Guard, Key, Operation, Pointer, Reduction};
use crate::nodes::{ITEM, Node, ROTATION_ORDERS, Reading, Rule, find_node, meant_node};
use crate::rebac::Formula;
use crate::state::Kind;

const REDUCTIONS: [(&str, Reduction); 6] = [
    ("all", Reduction::All),
    ("any", Reduction::Any),
    ("count", Reduction::Count),
    ("sum", Reduction::Sum),
    ("min", Reduction::Min),
    ("max", Reduction::Max),
];

/// The first use of a name that is not declared. An action further on may yet write it.
pub(crate) struct Mention<'j> {
    pub(crate) variable: usize,
    name: &'j str,
    scope: Vec<&'j str>,
    place: Place,
    token: Token,
}

impl Mention<'_> {
    pub(crate) fn unknown<'v>(&'v self, variables: impl Iterator<Item = &'v str>) -> Finding {
        let (name, known) = (self.name, self.scope.iter().copied().chain(variables));
        let help = match name.to_lowercase().as_str() {
            "nil" | "none" | "null" => "write `null`".to_owned(),
            lower @ ("true" | "false") => format!("write `{lower}`"),
            _ => did_you_mean(name, known).unwrap_or_else(|| {
                format!("declare it as a variable or a parameter; for text, write '{name}'")
            }),
        };
        Finding::error(self.place, format!("unknown name `{name}`")).help(help).within(self.token.clone())
    }
}

/// A fold's element and its filter. With no element, each key or item stands for itself.
type FoldParts<'t, 'j> = (Option<&'t Term<'j>>, Option<&'t Term<'j>>);

pub(super) struct Resolver<'r, 'j, 'd> {
    reader: &'r mut Reader<'j, 'd>,
    place: Place,
}

impl<'r, 'j, 'd> Resolver<'r, 'j, 'd> {
    pub(super) fn new(reader: &'r mut Reader<'j, 'd>, place: Place) -> Self {
        Self { reader, place }
    }

    #[cold]
    fn fault(&mut self, term: &Term, message: impl Into<String>, help: Option<String>) -> Expr {
        self.reader.report(Finding::error(self.place, message).help(help).within(term.token.clone()));
        Expr::FAULTY
    }

    pub(super) fn conjuncts(&mut self, term: &Term<'j>, conjuncts: &mut SmallVec<(Expr, Place), 1>) {
        match &term.form {
            Syntax::Call(name, parts) if name == "math/and" && parts.len() == 2 => {
                parts.iter().for_each(|part| self.conjuncts(part, conjuncts))
            }
            _ => {
                let expr = self.expr(term);
                if !expr.may_be_boolean() {
                    self.fault(term, "a condition must give true or false", None);
                }
                conjuncts.push((expr, self.place));
            }
        }
    }

    pub(super) fn effect(&mut self, assignment: &Assignment<'j>) -> Option<(Pointer, Operation)> {
        let Some(pointer) = self.pointer(&assignment.target, Use::Write) else {
            let help = "a parameter or a bound name cannot be set, and it hides a variable of the same name";
            self.fault(
                &assignment.target,
                "only a variable or one of its keys can be set",
                Some(help.to_owned()),
            );
            return None;
        };
        let value = assignment.value.as_ref().map(|value| self.expr(value));
        self.reader.state.keep_integer_keys();
        let first = self.reader.state.raw(pointer.start);
        let first = if pointer.keys.is_empty() { first.or(pointer.default) } else { pointer.default };
        if assignment.node.is_some() && first.kind == Kind::List && self.reader.state.items(first).is_empty()
        {
            let help = "to append to a list, write list['-'] = item";
            self.fault(
                &assignment.target,
                "`+=` and `-=` are for numbers and vectors",
                Some(help.to_owned()),
            );
        }
        let operation = Operation::of(&pointer, assignment.node.and_then(find_node), value, self.place);
        Some((pointer, operation))
    }

    pub(super) fn expr(&mut self, term: &Term<'j>) -> Expr {
        if let Some(pointer) = self.pointer(term, Use::Read) {
            return Expr::Read(Box::new(pointer));
        }
        match &term.form {
            Syntax::Scalar(value) => Expr::Literal(*value),
            Syntax::Text(text) => Expr::Literal(self.reader.state.intern(text).into()),
            Syntax::Name(name) => self.reader.slot(name).map_or(Expr::FAULTY, Expr::Slot),
            Syntax::List(items) => {
                let items = self.exprs(items);
                self.reader.compound(Kind::List, items, self.place)
            }
            Syntax::Index(parts) => self.apply(&ITEM, &parts[..]),
            Syntax::Call(name, args) => self.call(term, name, args),
            Syntax::Comprehension { function, name, parts } => match reduction(function) {
                Some(reduction) => self.fold(reduction, &parts[1], name, (Some(&parts[0]), parts.get(2))),
                None => self.fault(term, "only all, any, count, sum, min and max take `for`", None),
            },
        }
    }

    pub(super) fn exprs(&mut self, terms: &[Term<'j>]) -> Vec<Expr> {
        terms.iter().map(|term| self.expr(term)).collect()
    }

    fn apply(&mut self, node: &'static Node, args: &[Term<'j>]) -> Expr {
        Expr::Call { node, inputs: self.exprs(args).into(), place: self.place }
    }

    /// None unless the term is a variable, with any keys after it.
    #[inline(never)]
    fn pointer(&mut self, term: &Term<'j>, usage: Use) -> Option<Pointer> {
        let (mut base, mut keys) = (term, SmallVec::<_, 4>::new());
        while let Syntax::Index(parts) = &base.form {
            keys.push(&parts[1]);
            base = &parts[0];
        }
        let name = match &base.form {
            Syntax::Name(name) if self.reader.scope.iter().all(|(known, _)| known != name) => name,
            Syntax::Call(function, args) if function == "variable/get" => plain_text(args.first()?)?,
            _ => return None,
        };
        let mut pointer = self.variable(name, base, usage);
        if keys.len() >= self.reader.state.meter.limits().depth {
            self.fault(base, "the keys are nested too deep", None);
        }
        for key in keys.into_iter().rev() {
            let key = self.key(key);
            pointer.push(key, &mut self.reader.state);
        }
        Some(self.reader.completed(pointer, usage))
    }

    #[inline(never)]
    fn variable(&mut self, name: &'j str, term: &Term, usage: Use) -> Pointer {
        let (reader, place) = (&mut *self.reader, self.place);
        let (variable, findings) = (reader.names.variables.len(), reader.findings.len());
        let pointer = reader.variable_pointer(name, place, usage);
        if reader.names.variables.len() > variable
            && reader.mode != Mode::Request
            && reader.pace(reader.scope.len())
        {
            let scope = reader.scope.iter().map(|(known, _)| *known).collect();
            reader.mentions.push(Mention { variable, name, scope, place, token: term.token.clone() });
        }
        reader.findings[findings..].iter_mut().for_each(|finding| finding.token = Some(term.token.clone()));
        pointer
    }

    fn key(&mut self, term: &Term<'j>) -> Key {
        match self.expr(term) {
            Expr::Slot(slot) => Key::Slot(slot),
            Expr::Literal(value) if let Some(name) = value.symbol() => Key::Name(name),
            Expr::Literal(value) if let Some(index @ ..0) = value.int() => {
                let help =
                    format!("write list[count(list) - {}] or, for a key, '{index}'", index.unsigned_abs());
                Key::Computed(Box::new(self.fault(term, "a list has no index below 0", Some(help))))
            }
            Expr::Literal(value) if let Some(index) = value.int() => {
                Key::Name(self.reader.state.intern(itoa::Buffer::new().format(index)))
            }
            expr => Key::Computed(Box::new(expr)),
        }
    }

    fn fold(
        &mut self,
        reduction: Reduction,
        source: &Term<'j>,
        name: &'j str,
        parts: FoldParts<'_, 'j>,
    ) -> Expr {
        let source = self.expr(source);
        self.fold_over(reduction, source, name, parts)
    }

    #[inline(never)]
    fn fold_over(
        &mut self,
        reduction: Reduction,
        source: Expr,
        name: &'j str,
        (element, filter): FoldParts<'_, 'j>,
    ) -> Expr {
        let place = self.place;
        let fold = self.reader.scoped(|reader| {
            let slot = reader.declare(name, Guard::EACH_SLOTS, place);
            let mut inner = Resolver { reader, place };
            let element = element.map_or(Expr::Slot(slot), |element| inner.expr(element));
            Fold::new(reduction, source, slot, element, filter.map(|filter| inner.expr(filter)), place)
        });
        Expr::Fold(Box::new(fold))
    }

    #[inline(never)]
    fn call(&mut self, term: &Term<'j>, name: &str, args: &[Term<'j>]) -> Expr {
        match (name, args) {
            ("in", [item, source]) => {
                // The item is worked out before the fold has begun, so it must not see the fold's slots.
                let (item, source, place) = (self.expr(item), self.expr(source), self.place);
                let slot = self.reader.scoped(|reader| reader.declare("", Guard::EACH_SLOTS, place));
                Expr::Fold(Box::new(Fold::new(Reduction::Contains, source, slot, item, None, place)))
            }
            ("not in", _) => {
                let within = self.call(term, "in", args);
                self.negation(within)
            }
            ("math/not", [inner]) => {
                let inner = self.expr(inner);
                self.negation(inner)
            }
            ("math/neg", [Term { form: Syntax::Scalar(value), .. }]) if let Some(number) = value.number() => {
                Expr::Literal(value.int().map_or((-number).into(), |int| (-int).into()))
            }
            ("count", [source]) => self.fold(Reduction::Size, source, "", (None, None)),
            (_, [source]) if let Some(reduction) = reduction(name) => {
                self.fold(reduction, source, "", (None, None))
            }
            ("min" | "max", [_, _, _, ..]) if let Some(reduction) = reduction(name) => {
                let items = Expr::List(self.exprs(args).into());
                self.fold_over(reduction, items, "", (None, None))
            }
            _ => match find_node(name) {
                Some(node) => self.node(term, node, args).unwrap_or_else(|| self.misused(term, node)),
                None => self.unknown_function(term, name),
            },
        }
    }

    fn negation(&mut self, expr: Expr) -> Expr {
        match (expr, find_node("math/not")) {
            (Expr::Is(pair, wanted), _) => Expr::Is(pair, !wanted),
            (Expr::Equal(pair, wanted), _) => Expr::Equal(pair, !wanted),
            (expr, not) => {
                not.map_or(Expr::FAULTY, |node| Expr::Call { node, inputs: [expr].into(), place: self.place })
            }
        }
    }

    /// None if the node does not take these arguments.
    #[inline(never)]
    fn node(&mut self, term: &Term, node: &'static Node, args: &[Term<'j>]) -> Option<Expr> {
        let place = self.place;
        Some(match (&node.rule, args) {
            (Rule::Constant(constant), []) => Expr::Literal((*constant).into()),
            (Rule::Read(Reading::Equal(wanted)), [a, b]) => {
                let (a, b) = (self.expr(a), self.expr(b));
                self.reader.compare(&a, &b, true, place);
                Expr::equality(a, b, *wanted)
            }
            (Rule::Read(reading), _) => return self.reading(*reading, args),
            _ => {
                let (given, rest) = args.split_at_checked(node.inputs.len())?;
                let mut inputs = self.exprs(given);
                if let (Rule::Order(..), [a, b]) = (&node.rule, &inputs[..]) {
                    self.reader.compare(a, b, false, place);
                }
                match rest {
                    [] if node.has_selector() => inputs.push(Expr::Literal(0.into())),
                    [selector] if node.has_selector() => inputs.push(self.selector(term, node, selector)),
                    [] => {}
                    _ => return None,
                }
                Expr::Call { node, inputs: inputs.into(), place }
            }
        })
    }

    /// An output, an index or an order of rotation.
    #[inline(never)]
    fn selector(&mut self, term: &Term, node: &Node, selector: &Term<'j>) -> Expr {
        let orders = ROTATION_ORDERS.map(|(name, _)| name);
        let names = if node.options().contains(&"order") { &orders[..] } else { node.outputs };
        let position = plain_text(selector).map(|text| names.iter().position(|name| *name == text));
        match position {
            Some(Some(at)) => Expr::Literal((at as i64).into()),
            None if !node.options().contains(&"order") => self.expr(selector),
            _ => self.fault(term, format!("the last argument must be one of '{}'", names.join("', '")), None),
        }
    }

    /// The nodes that are more than a function of their inputs.
    #[inline(never)]
    fn reading(&mut self, reading: Reading, args: &[Term<'j>]) -> Option<Expr> {
        let place = self.place;
        Some(match (reading, args) {
            (Reading::Random, []) => self.reader.random(),
            (Reading::Pointer, [path]) => Expr::Read(Box::new(self.path(path, Use::Read)?)),
            (Reading::Pointer, [path, output]) if plain_text(output) == Some("isValid") => {
                Expr::Exists(Box::new(self.path(path, Use::Probe)?))
            }
            (Reading::IsSet, [path]) => Expr::is_set(self.path(path, Use::Probe)?),
            (Reading::Host, [name, args @ ..]) => Expr::Host {
                name: self.reader.state.intern(plain_text(name)?),
                args: self.exprs(args).into(),
                place,
            },
            (Reading::Related, [relation, subject, object]) => {
                let relation = self.reader.state.intern(plain_text(relation)?);
                self.reader.relation_uses.push((relation, false, place));
                let ends = Box::new([self.expr(subject), self.expr(object)]);
                Expr::Related { formula: Box::new(Formula::relation(relation)), ends, place }
            }
            (Reading::Switch, [selection, default, cases @ ..]) if cases.len() % 2 == 0 => {
                let inputs = Box::new([self.expr(selection), self.expr(default)]);
                let case = |[case, value]: &[Term<'j>; 2]| match self.expr(case) {
                    Expr::Literal(case) => Some((case.int()?, self.expr(value))),
                    _ => None,
                };
                Expr::Switch {
                    inputs,
                    cases: cases.as_chunks().0.iter().map(case).collect::<Option<_>>()?,
                    place,
                }
            }
            _ => return None,
        })
    }

    /// `stock[item]`, or `'/stock/{item}'`.
    fn path(&mut self, term: &Term<'j>, usage: Use) -> Option<Pointer> {
        match plain_text(term) {
            Some(text) => Some(self.reader.pointer_at(text, self.place, usage)),
            None => self.pointer(term, usage),
        }
    }

    #[cold]
    fn misused(&mut self, term: &Term, node: &Node) -> Expr {
        let usage = match node.rule {
            Rule::Read(Reading::Pointer | Reading::IsSet) => "variable[key]".to_owned(),
            Rule::Read(Reading::Variable) => "'name'".to_owned(),
            Rule::Read(Reading::Host) => "'name', arguments…".to_owned(),
            Rule::Read(Reading::Related) => "'RELATION', subject, object".to_owned(),
            Rule::Read(Reading::Switch) => "selection, default, 1, a, 2, b, …".to_owned(),
            _ => node.inputs.join(", "),
        };
        let name = node.name.trim_start_matches("math/").replace('/', ".");
        self.fault(term, format!("wrong arguments for `{name}`"), Some(format!("write {name}({usage})")))
    }

    #[cold]
    fn unknown_function(&mut self, term: &Term, name: &str) -> Expr {
        let reductions = REDUCTIONS.map(|(name, _)| name);
        let (message, help) = match name {
            _ if reductions.contains(&name) => ("wrong arguments for", Some(format!("write {name}(items)"))),
            "len" | "size" => ("unknown function", Some("did you mean `count`?".to_owned())),
            _ => {
                let node = meant_node(name).map(|node| format!("did you mean `{}`?", node.short_name()));
                ("unknown function", did_you_mean(name, reductions).or(node))
            }
        };
        self.fault(term, format!("{message} `{}`", name.replace('/', ".")), help)
    }
}

fn reduction(name: &str) -> Option<Reduction> {
    REDUCTIONS.iter().find(|(known, _)| *known == name).map(|(_, reduction)| *reduction)
}

/// A string with no escapes in it.
fn plain_text<'j>(term: &Term<'j>) -> Option<&'j str> {
    if let Syntax::Text(Cow::Borrowed(text)) = term.form { Some(text) } else { None }
}
