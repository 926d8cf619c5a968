//! The reader's tables of names, and the lists that declare them.

use hashbrown::HashMap;

use super::durative::Moment;
use super::lifted::{Amount, Lifted, Role, Signature, Term, Terms};
use super::syntax::{Items, Sexp};
use crate::diagnostics::{Finding, MOST_FINDINGS, Place, did_you_mean};
use crate::error::{Cause, Error, Result};
use crate::limits::Meter;
use crate::model::Callee;

/// Joins are planned over all the variables of a definition, in time that grows faster than they do.
const MOST_VARIABLES: usize = 1024;

/// A name matches as it is spelt, or else in any letter case.
pub(super) struct Table<'a, T> {
    spelt: HashMap<&'a str, T>,
    folded: HashMap<String, T>,
}

impl<T> Default for Table<'_, T> {
    fn default() -> Self {
        Self { spelt: HashMap::new(), folded: HashMap::new() }
    }
}

impl<'a, T: Copy> Table<'a, T> {
    pub(super) fn get(&self, name: &str) -> Option<T> {
        self.spelt.get(name).or_else(|| self.folded.get(&name.to_lowercase())).copied()
    }

    /// False if a name is spelt just so already.
    pub(super) fn add(&mut self, name: &'a str, value: T) -> bool {
        self.folded.entry(name.to_lowercase()).or_insert(value);
        self.spelt.try_insert(name, value).is_ok()
    }

    pub(super) fn find(&self, what: &str, word: Sexp) -> Result<T> {
        let name = word_of(word, what)?;
        self.get(name).ok_or_else(|| {
            let mut known: Vec<_> = self.spelt.keys().copied().take(10_000).collect();
            known.sort_unstable();
            Finding::error(word.place(), format!("unknown {what} `{name}`"))
                .help(did_you_mean(name, known))
                .into()
        })
    }
}

pub(super) fn word_of<'a>(sexp: Sexp<'a>, what: &str) -> Result<&'a str> {
    sexp.word().ok_or_else(|| Error::at(sexp.place(), format!("expected a name for the {what}, got a list")))
}

pub(super) fn unsupported(feature: &str, place: Place) -> Error {
    Error::at(place, format!("{feature} not supported"))
}

pub(super) struct Parser<'a> {
    pub(super) lifted: Lifted<'a>,
    pub(super) types: Table<'a, u32>,
    pub(super) objects: Table<'a, u32>,
    pub(super) predicates: Table<'a, u32>,
    pub(super) functions: Table<'a, u32>,
    pub(super) callees: Table<'a, Callee>,
    /// For each type, those that its objects belong to as well.
    pub(super) supertypes: Vec<Vec<u32>>,
    /// The variables in scope, and the type of each that the definition at hand has had.
    pub(super) scope: Vec<(&'a str, u32)>,
    pub(super) variable_types: Vec<u32>,
    /// In a durative action: the moment whose formulas are being read, and what `?duration` stands for there.
    pub(super) moment: Option<Moment>,
    pub(super) duration: Option<Amount>,
    /// The formula at hand describes an exception to a `forall`, of which there must be none.
    pub(super) seeks_exception: bool,
    /// The type of each `either`, by its parts.
    unions: HashMap<Vec<u32>, u32>,
    pub(super) findings: Vec<Finding>,
    pub(super) meter: Meter,
}

impl<'a> Parser<'a> {
    pub(super) fn new(meter: Meter) -> Self {
        let mut parser = Self {
            lifted: Lifted::default(),
            types: Table::default(),
            objects: Table::default(),
            predicates: Table::default(),
            functions: Table::default(),
            moment: None,
            duration: None,
            callees: Table::default(),
            supertypes: Vec::new(),
            scope: Vec::new(),
            variable_types: Vec::new(),
            seeks_exception: false,
            unions: HashMap::new(),
            findings: Vec::new(),
            meter,
        };
        parser.declare_type("object");
        parser
    }

    /// Notes a fault and lets the reading go on, so that one reading finds a fault in each definition.
    pub(super) fn recover(&mut self, read: Result<()>) -> Result<()> {
        match read.map_err(Error::into_cause) {
            Err(Cause::Evaluation(finding)) if self.findings.len() < MOST_FINDINGS => {
                self.findings.push(finding);
                self.meter.leave_slice()
            }
            read => read.map_err(Error::from),
        }
    }

    pub(super) fn declare(&mut self, signature: Signature<'a>, role: Role) -> u32 {
        let table = if role == Role::Function { &mut self.functions } else { &mut self.predicates };
        table.add(signature.name, self.lifted.predicates.len() as u32);
        self.lifted.declare(signature, role)
    }

    /// Declares a name that is used with no declaration.
    pub(super) fn assume(&mut self, signature: Signature<'a>, role: Role) -> u32 {
        let Signature { name, place, .. } = signature;
        if self.findings.len() < MOST_FINDINGS / 2 {
            let help = did_you_mean(name, self.lifted.predicates.iter().take(1000).map(|known| known.name));
            let what = if role == Role::Function { "function" } else { "predicate" };
            self.findings.push(
                Finding::warning(place, format!("{what} `{name}` is used but never declared")).help(help),
            );
        }
        self.declare(signature, role)
    }

    pub(super) fn warn_of_duplicate(&mut self, what: &str, word: Sexp) {
        let name = word.word().filter(|_| self.findings.len() < MOST_FINDINGS / 4);
        self.findings.extend(
            name.map(|name| Finding::warning(word.place(), format!("the {what} `{name}` is declared twice"))),
        );
    }

    pub(super) fn declare_type(&mut self, name: &'a str) -> u32 {
        self.types.get(name).unwrap_or_else(|| {
            self.types.add(name, self.lifted.types.len() as u32);
            self.new_type(name.to_owned())
        })
    }

    fn new_type(&mut self, name: String) -> u32 {
        self.lifted.types.push((name, Vec::new()));
        self.supertypes.push(vec![0]);
        self.lifted.types.len() as u32 - 1
    }

    fn type_of(&mut self, sexp: Sexp<'a>) -> Result<u32> {
        let Some(parts) = sexp.after("either") else { return self.types.find("type", sexp) };
        let mut parts = parts.map(|part| self.types.find("type", part)).collect::<Result<Vec<_>>>()?;
        parts.sort_unstable();
        if let Some(union) = self.unions.get(&parts) {
            return Ok(*union);
        }
        let names = Vec::from_iter(parts.iter().map(|part| &self.lifted.types[*part as usize].0[..]));
        let union = self.new_type(format!("either {}", names.join(" ")));
        parts.iter().for_each(|part| self.supertypes[*part as usize].push(union));
        self.unions.insert(parts, union);
        Ok(union)
    }

    /// `a b - type c`, where a name with no type is an `object`.
    pub(super) fn typed_list(
        &mut self,
        mut items: Items<'a>,
        declares_types: bool,
    ) -> Result<Vec<(Sexp<'a>, u32)>> {
        let (mut typed, mut untyped_from) = (Vec::new(), 0);
        while let Some(item) = items.next() {
            self.meter.spend(8)?;
            if !item.is("-") {
                typed.push((item, 0));
                continue;
            }
            let named = items.next().ok_or_else(|| Error::at(item.place(), "expected a type after `-`"))?;
            let of_type = match named.word().filter(|_| declares_types) {
                Some(name) => self.declare_type(name),
                None => self.type_of(named)?,
            };
            typed[untyped_from..].iter_mut().for_each(|(_, declared)| *declared = of_type);
            untyped_from = typed.len();
        }
        Ok(typed)
    }

    /// Gives each type the objects of its subtypes.
    pub(super) fn settle_types(&mut self) -> Result<()> {
        let own: Vec<_> = self.lifted.types.iter().map(|(_, members)| members.clone()).collect();
        for (of_type, members) in own.iter().enumerate().filter(|(_, members)| !members.is_empty()) {
            let (mut pending, mut seen) = (self.supertypes[of_type].clone(), hashbrown::HashSet::new());
            while let Some(above) = pending.pop() {
                self.meter.spend(4 + members.len())?;
                if seen.insert(above) {
                    self.lifted.types[above as usize].1.extend(members);
                    pending.extend(&self.supertypes[above as usize]);
                }
            }
        }
        for (_, members) in &mut self.lifted.types {
            members.sort_unstable();
            members.dedup();
        }
        Ok(())
    }

    /// Brings variables into scope, and gives their numbers.
    pub(super) fn variables(&mut self, items: Items<'a>) -> Result<Vec<u32>> {
        let declare = |(word, of_type): (Sexp<'a>, u32), parser: &mut Self| {
            let Some(name) = word.word().filter(|name| name.starts_with('?')) else {
                return Err(Error::at(word.place(), "expected a variable, such as ?x"));
            };
            if parser.variable_types.len() >= MOST_VARIABLES {
                return Err(Error::at(
                    word.place(),
                    format!("a definition has at most {MOST_VARIABLES} variables"),
                ));
            }
            parser.scope.push((name, parser.variable_types.len() as u32));
            parser.variable_types.push(of_type);
            Ok(parser.variable_types.len() as u32 - 1)
        };
        self.typed_list(items, false)?.into_iter().map(|typed| declare(typed, self)).collect()
    }

    /// Begins a definition with these parameters.
    pub(super) fn signature(&mut self, name: Sexp<'a>, parameters: Items<'a>) -> Result<Signature<'a>> {
        self.scope.clear();
        self.variable_types.clear();
        self.variables(parameters)?;
        Ok(Signature {
            name: word_of(name, "definition")?,
            types: self.variable_types.clone(),
            place: name.place(),
        })
    }

    /// Those of a predicate or a function, which become keys in the state.
    pub(super) fn arguments(&mut self, head: Sexp, items: Items<'a>) -> Result<Terms> {
        let args = self.terms(items)?;
        if args.len() >= self.meter.limits().depth.saturating_sub(2).min(64) {
            return Err(Error::at(
                head.place(),
                format!("`{}` has too many arguments", word_of(head, "predicate")?),
            ));
        }
        Ok(args)
    }

    pub(super) fn terms(&mut self, items: Items<'a>) -> Result<Terms> {
        let term = |item: Sexp| match item.word() {
            Some(name) if name.starts_with('?') => {
                let in_scope =
                    |is_it: &dyn Fn(&str) -> bool| self.scope.iter().rev().find(|(known, _)| is_it(known));
                let found = in_scope(&|known| known == name)
                    .or_else(|| in_scope(&|known| known.eq_ignore_ascii_case(name)));
                let unknown = || {
                    Finding::error(item.place(), format!("unknown variable `{name}`"))
                        .help(did_you_mean(name, self.scope.iter().map(|(known, _)| *known)))
                };
                found.map(|(_, variable)| Term::Variable(*variable)).ok_or_else(|| unknown().into())
            }
            Some(_) => self.objects.find("object", item).map(Term::Object),
            None => Err(unsupported("functions as arguments (object fluents) are", item.place())),
        };
        let terms: Terms = items.map(term).collect::<Result<_>>()?;
        self.meter.spend(4 + 2 * terms.len()).map(|()| terms)
    }
}
