//! The sections of a domain and of a problem.

use super::amounts::number;
use super::formulas::operands;
use super::lifted::{Amount, Operator, Recipe, Relation, Role, Term};
use super::names::{Parser, unsupported, word_of};
use super::syntax::{Items, Sexp};
use super::{axioms, metric, snap_actions};
use crate::diagnostics::{Finding, did_you_mean};
use crate::error::{Error, Result};
use crate::ids::{ActionId, Id};
use crate::model::Callee;

type Read<'a> = fn(&mut Parser<'a>, Sexp<'a>, Items<'a>) -> Result<()>;

/// Keywords of the languages and their dialects. These get no "did you mean", even where they are not supported.
const KEYWORDS: &str = ":action :axiom :condition :constants :constraints :derived :domain :duration :durative-action :effect :event :extends :functions :goal :htn :init :length :method :metric :objects :observe :ordering :parameters :precondition :predicates :process :requirements :safety :situation :task :timeless :types :vars";

const REFUSED: [(&str, &str); 3] = [
    (":process", "processes"),
    (":event", "events"),
    (":constraints", "trajectory constraints and preferences"),
];

fn meant_keyword<'k>(word: &str, known: impl IntoIterator<Item = &'k str>) -> Option<String> {
    let is_keyword = KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word));
    if is_keyword { None } else { did_you_mean(word, known) }
}

/// The values that follow each of `keys`.
pub(super) fn keyed<'a, const N: usize>(
    mut items: Items<'a>,
    keys: [&str; N],
) -> Result<[Option<Sexp<'a>>; N]> {
    let mut values = [None; N];
    while let Some(key) = items.next() {
        let word = key.word().unwrap_or("(");
        let Some(at) =
            keys.iter().position(|known| key.is(known) || (key.is(":order") && *known == ":ordering"))
        else {
            let finding = Finding::error(key.place(), format!("unknown or unsupported keyword `{word}`"));
            return Err(finding.help(meant_keyword(word, keys)).into());
        };
        let value = items
            .next()
            .filter(|value| value.word().is_none())
            .ok_or_else(|| Error::at(key.place(), format!("expected a list after `{word}`")))?;
        if values[at].replace(value).is_some() {
            return Err(Error::at(key.place(), format!("duplicate `{word}`")));
        }
    }
    Ok(values)
}

pub(super) fn items_of<'a>(list: Option<Sexp<'a>>) -> Items<'a> {
    list.map_or(Items::of(&[]), Sexp::items)
}

pub(super) fn name_of<'a>(section: Sexp<'a>, items: &mut Items<'a>) -> Result<Sexp<'a>> {
    items.next().ok_or_else(|| Error::at(section.place(), "expected a name"))
}

impl<'a> Parser<'a> {
    /// Reads each kind of section in turn, so that files and sections may come in any order.
    pub(super) fn read(&mut self, definitions: Items<'a>) -> Result<()> {
        let readers: [(&str, Read<'a>); 18] = [
            (":length", |_, _, _| Ok(())),
            (":requirements", |_, _, _| Ok(())),
            (":domain", |_, _, _| Ok(())),
            (":types", Self::types),
            (":constants", Self::objects),
            (":objects", Self::objects),
            (":predicates", Self::predicates),
            (":functions", Self::functions),
            (":derived", axioms::declare),
            (":derived", axioms::rule),
            (":action", Self::action),
            (":durative-action", Self::durative_action),
            (":task", Self::task),
            (":method", Self::method),
            (":htn", Self::network),
            (":init", Self::facts),
            (":goal", Self::goal),
            (":metric", Self::metric),
        ];
        let sections = self.sections(definitions)?;
        self.meter.spend(32 * sections.len())?;
        for section in sections
            .iter()
            .filter(|section| readers.iter().all(|(keyword, _)| section.after(keyword).is_none()))
        {
            let keyword = section.items().next().and_then(Sexp::word).or(section.word()).unwrap_or("()");
            let feature = REFUSED.iter().find(|(known, _)| known.eq_ignore_ascii_case(keyword));
            let message =
                feature.map_or(String::new(), |(_, feature)| format!(": {feature} cannot be planned"));
            let finding = Finding::error(section.place(), format!("`{keyword}` is not supported{message}"));
            self.recover(Err(finding.help(meant_keyword(keyword, readers.map(|(known, _)| known))).into()))?;
        }
        for (keyword, read) in readers {
            for (section, items) in
                sections.iter().filter_map(|section| Some((*section, section.after(keyword)?)))
            {
                let read = read(self, section, items);
                self.recover(read)?;
            }
        }
        self.settle_types()?;
        self.warn_of_mistyped();
        self.findings.extend(metric::settle(&mut self.lifted, &self.meter)?);
        if self.lifted.is_durative() && self.lifted.network.is_none() {
            self.lifted.snap_actions = snap_actions::of(&mut self.lifted);
        }
        Ok(())
    }

    /// Benchmarks in use have such facts, so they are no error; but they are a likely cause of `no_plan`.
    fn warn_of_mistyped(&mut self) {
        let lifted = &self.lifted;
        let goals =
            lifted.goal.iter().flat_map(|goal| &goal.conditions).filter_map(|condition| condition.literal());
        let literals = lifted.facts.iter().map(|(fact, _)| fact).chain(goals).filter_map(|literal| {
            match literal.relation {
                Relation::Predicate(predicate) => {
                    Some((&lifted.predicates[predicate as usize], &literal.args, literal.place))
                }
                _ => None,
            }
        });
        let calls = lifted.network.iter().flat_map(|network| {
            network.subtasks.iter().map(|(callee, args)| (lifted.signature(*callee), args, network.place))
        });
        let mistyped = literals.chain(calls).filter_map(|(signature, args, place)| {
            args.iter().zip(&signature.types).find_map(|(term, &wanted)| match *term {
                Term::Object(object) if !lifted.has_member(wanted, object) => {
                    let (object, wanted) =
                        (lifted.objects[object as usize], &lifted.types[wanted as usize].0);
                    Some(Finding::warning(
                        place,
                        format!("{} takes a {wanted} where it is given `{object}`", signature.name),
                    ))
                }
                _ => None,
            })
        });
        self.findings.extend(mistyped.take(20));
    }

    fn sections(&mut self, definitions: Items<'a>) -> Result<Vec<Sexp<'a>>> {
        let (mut sections, mut seen) = (Vec::new(), [None; 2]);
        for definition in definitions {
            let malformed = || {
                Error::at(
                    definition.place(),
                    "expected (define (domain NAME) …) or (define (problem NAME) …)",
                )
            };
            let mut items = definition.after("define").ok_or_else(malformed)?;
            let heading = items.next().ok_or_else(malformed)?;
            let kind = ["domain", "problem"]
                .iter()
                .position(|kind| heading.after(kind).is_some())
                .ok_or_else(malformed)?;
            if seen[kind].replace(heading).is_some() {
                return Err(Error::at(heading.place(), "give one domain, and at most one problem"));
            }
            sections.extend(items);
        }
        let domain = seen[0].and_then(|heading| heading.items().nth(1)?.word()).unwrap_or_default();
        for named in sections
            .iter()
            .filter_map(|section| section.after(":domain")?.next())
            .filter(|named| !named.is(domain))
            .take(1)
        {
            self.findings.push(Finding::warning(
                named.place(),
                format!("the problem names another domain than `{domain}`"),
            ));
        }
        self.lifted.name = seen[1].or(seen[0]).and_then(|heading| heading.items().nth(1)?.word());
        match seen {
            [None, problem] => Err(Error::at(
                problem.map_or(Default::default(), Sexp::place),
                "there is no (define (domain …) …); give the domain's file too",
            )),
            _ => Ok(sections),
        }
    }

    fn types(&mut self, _: Sexp<'a>, items: Items<'a>) -> Result<()> {
        for (name, above) in self.typed_list(items, true)? {
            let declared = self.declare_type(word_of(name, "type")?);
            if self.supertypes[declared as usize].len() > 1 {
                self.warn_of_duplicate("type", name);
            }
            self.supertypes[declared as usize].push(above);
        }
        Ok(())
    }

    fn objects(&mut self, _: Sexp<'a>, items: Items<'a>) -> Result<()> {
        for (word, of_type) in self.typed_list(items, false)? {
            let name = word_of(word, "object")?;
            if self.objects.add(name, self.lifted.objects.len() as u32) {
                self.lifted.objects.push(name);
            } else {
                self.warn_of_duplicate("object", word);
            }
            self.lifted.types[of_type as usize].1.extend(self.objects.get(name));
        }
        Ok(())
    }

    fn predicates(&mut self, _: Sexp<'a>, items: Items<'a>) -> Result<()> {
        items
            .filter(|item| !item.is("-") && !item.is("number"))
            .try_for_each(|item| self.declaration(item, Role::Fact))
    }

    fn functions(&mut self, _: Sexp<'a>, mut items: Items<'a>) -> Result<()> {
        while let Some(item) = items.next() {
            match item.is("-").then(|| items.next().unwrap_or(item)) {
                Some(of_type)
                    if ["number", "int", "integer", "float", "real"].iter().any(|word| of_type.is(word)) => {}
                Some(of_type) => return Err(unsupported("object fluents are", of_type.place())),
                None => self.declaration(item, Role::Function)?,
            }
        }
        Ok(())
    }

    fn declaration(&mut self, declaration: Sexp<'a>, role: Role) -> Result<()> {
        let mut items = declaration.items();
        let name = if role == Role::Function && declaration.word().is_some() {
            declaration
        } else {
            name_of(declaration, &mut items)?
        };
        self.signature(name, items).map(|signature| _ = self.declare(signature, role))
    }

    pub(super) fn declare_callee(&mut self, name: Sexp<'a>, callee: Callee) -> Result<()> {
        let word = word_of(name, "definition")?;
        if self.callees.add(word, callee) {
            Ok(())
        } else {
            Err(Error::at(name.place(), format!("`{word}` is defined twice")))
        }
    }

    fn action(&mut self, section: Sexp<'a>, mut items: Items<'a>) -> Result<()> {
        let name = name_of(section, &mut items)?;
        let [parameters, precondition, effect] = keyed(items, [":parameters", ":precondition", ":effect"])?;
        let signature = self.signature(name, items_of(parameters))?;
        self.declare_callee(name, Callee::Action(ActionId::new(self.lifted.operators.len())))?;
        let mut operator = Operator::new(signature);
        let precondition =
            precondition.map_or(Ok(()), |sexp| self.conditions(sexp, true, &mut operator.conditions));
        let effect = effect.map_or(Ok(()), |sexp| self.effect(sexp, 0, &mut operator.changes));
        self.lifted.operators.push(Operator { types: self.variable_types.clone(), ..operator });
        self.recover(precondition).and(effect)
    }

    fn facts(&mut self, _: Sexp<'a>, items: Items<'a>) -> Result<()> {
        self.scope.clear();
        for fact in items.flat_map(Sexp::conjuncts).filter(|fact| fact.after("not").is_none()) {
            let read = self.fact(fact);
            self.recover(read)?;
        }
        Ok(())
    }

    fn fact(&mut self, fact: Sexp<'a>) -> Result<()> {
        let read = match fact.after("=") {
            Some(items) => {
                let [function, value] = operands(items, fact)?;
                let is_object = value.word().is_some_and(|word| self.objects.get(word).is_some());
                let wrong = || {
                    if is_object {
                        unsupported("object fluents are", value.place())
                    } else {
                        Error::at(value.place(), "expected a number")
                    }
                };
                let value = number(value).ok_or_else(wrong)?;
                (self.function(function)?, Some(value))
            }
            None if fact
                .after("at")
                .is_some_and(|mut items| items.nth(1).is_some_and(|inner| inner.word().is_none())) =>
            {
                return Err(unsupported("timed initial literals are", fact.place()));
            }
            None if ["oneof", "unknown", "probabilistic"]
                .iter()
                .any(|word| fact.after(word).is_some() && self.predicates.get(word).is_none()) =>
            {
                return Err(unsupported("uncertain initial states are", fact.place()));
            }
            None => (self.basic_literal(fact, true, "a fact")?, None),
        };
        self.lifted.facts.push(read);
        Ok(())
    }

    fn goal(&mut self, section: Sexp<'a>, mut items: Items<'a>) -> Result<()> {
        let (signature, mut conditions) =
            (self.signature(name_of(section, &mut section.items())?, Items::of(&[]))?, Vec::new());
        items.try_for_each(|sexp| self.conditions(sexp, true, &mut conditions))?;
        let goal = Recipe {
            name: signature.name,
            types: self.variable_types.clone(),
            conditions,
            place: section.place(),
            ..Recipe::default()
        };
        self.lifted
            .goal
            .replace(goal)
            .map_or(Ok(()), |_| Err(Error::at(section.place(), "duplicate `:goal`")))
    }

    fn metric(&mut self, section: Sexp<'a>, items: Items<'a>) -> Result<()> {
        let [direction, measure] = operands(items, section)?;
        self.scope.clear();
        let measure = match self.amount(measure)? {
            measure if direction.is("minimize") => measure,
            measure if direction.is("maximize") => {
                Amount::joined("math/sub", vec![Amount::Number(0.0), measure])
            }
            _ => return Err(Error::at(direction.place(), "expected `minimize` or `maximize`")),
        };
        let earlier = self.lifted.measure.replace((measure, section.place()));
        earlier.map_or(Ok(()), |_| Err(Error::at(section.place(), "duplicate `:metric`")))
    }
}
