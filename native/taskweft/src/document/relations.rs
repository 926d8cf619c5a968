//! Capabilities, relationship graphs and expressions over relations.

use hashbrown::HashMap;

use super::keys;
use super::reader::{Mode, Reader};
use crate::diagnostics::{Finding, Place, nearest};
use crate::ids::Id;
use crate::json::Json;
use crate::model::{Action, Callee, Expr, Step};
use crate::rebac::{CAPABILITY, CONTROL, DELEGATION, Edge, Formula, Graph, MEMBERSHIP, Term};
use crate::state::Symbol;

/// A graph as it is gathered from one or more documents.
#[derive(Default)]
pub(super) struct Gathered {
    edges: Vec<Edge>,
    terms: Vec<Term>,
    definitions: HashMap<Symbol, u32>,
    places: HashMap<Symbol, Place>,
}

impl<'j> Reader<'j, '_> {
    /// Gathers the edges, and gives the capabilities that actions need.
    pub(super) fn capabilities(&mut self, json: Json<'j>, gathered: &mut Gathered) -> Option<Json<'j>> {
        let [entities, graph, actions] = self.fields(json, "capabilities", keys::CAPABILITIES)?;
        let relation = self.state.intern(CAPABILITY);
        for (entity, held) in self.object(entities, "capabilities.entities").entries() {
            let subject = self.state.intern(entity);
            for capability in self.list(Some(held), "an entity's capabilities") {
                let object = self.symbol(capability, "a capability").filter(|_| self.pace(2));
                gathered.edges.extend(object.map(|object| Edge { subject, relation, object }));
            }
        }
        graph.inspect(|graph| self.gather(*graph, gathered));
        actions
    }

    pub(super) fn gather(&mut self, json: Json<'j>, gathered: &mut Gathered) {
        let [edges, definitions] = self.fields(json, "the graph", keys::GRAPH).unwrap_or_default();
        let edges = self.list(edges, "edges");
        gathered.edges.reserve(edges.len());
        for edge in edges {
            if !self.pace(3) {
                return;
            }
            let Some(fields) = self.fields(edge, "an edge", keys::EDGE) else { continue };
            let part = |at: usize| {
                self.required(fields[at], edge, "an edge", keys::EDGE[at])
                    .and_then(|part| self.symbol(part, keys::EDGE[at]))
            };
            if let [Some(subject), Some(relation), Some(object)] = [0, 1, 2].map(part) {
                gathered.edges.push(Edge { subject, relation, object });
            }
        }
        for (name, definition) in self.object(definitions, "definitions").entries() {
            let name = self.state.intern(name);
            gathered.definitions.insert(name, self.term(definition, true, &mut gathered.terms));
            gathered.places.insert(name, definition.place);
        }
    }

    pub(super) fn graph(&mut self, Gathered { mut edges, terms, definitions, places }: Gathered) -> Graph {
        if (edges.is_empty() && terms.is_empty()) || !self.pace(edges.len() / 2 + 4 * terms.len()) {
            return Graph::default();
        }
        if let Some(delegation) = self.state.find(DELEGATION) {
            let relation = self.state.intern(CONTROL);
            let delegations = edges.iter().filter(|edge| edge.relation == delegation);
            let control: Vec<_> = delegations
                .map(|edge| Edge { subject: edge.object, relation, object: edge.subject })
                .collect();
            edges.extend(control);
        }
        let runs = edges.chunk_by(|a, b| a.relation == b.relation).map(|run| run[0].relation);
        self.names.to_mut().relations = runs.chain(definitions.keys().copied()).collect();
        Graph::new(&edges, self.state.find(MEMBERSHIP), terms, definitions).unwrap_or_else(|relation| {
            let message = format!(
                "the definition of `{}` excludes itself, so it has no meaning",
                self.state.text(relation)
            );
            self.error(places.get(&relation).copied().unwrap_or(Place::NOWHERE), message);
            Graph::default()
        })
    }

    /// Adds the terms of an expression, and gives the index of the last. A string is a relation by itself.
    /// `may_exclude` says that the term may stand where its absence grants.
    pub(super) fn term(&mut self, json: Json<'j>, may_exclude: bool, terms: &mut Vec<Term>) -> u32 {
        let term = self.compound_term(json, may_exclude, terms).unwrap_or(Term::Relation(Symbol(0)));
        if let Term::Relation(relation) | Term::Via(relation, _) = term {
            self.relation_uses.push((relation, may_exclude, json.place));
        }
        terms.push(term);
        terms.len() as u32 - 1
    }

    /// A relation may well have no edges. But one that all but spells another is a typo, and in a ban it would grant.
    pub(super) fn check_relations(&mut self) {
        for (relation, may_exclude, place) in std::mem::take(&mut self.relation_uses) {
            if self.names.relations.contains(&relation)
                || !(may_exclude || self.mode == Mode::Lint)
                || !self.pace(self.names.relations.len().min(1000))
            {
                continue;
            }
            let (name, known) =
                (self.state.text(relation), self.names.relations.iter().map(|known| self.state.text(*known)));
            let meant = nearest(name, known.take(1000), usize::from(name.len() >= 4))
                .filter(|meant| !meant.ends_with(|last: char| last.is_ascii_digit()));
            let (message, help) = (
                format!("the graph has no relation `{name}`"),
                meant.map(|meant| format!("did you mean `{meant}`?")),
            );
            if may_exclude && help.is_some() {
                self.report(Finding::error(place, message).help(help));
            } else {
                self.warn(place, message, help);
            }
        }
    }

    fn compound_term(&mut self, json: Json<'j>, may_exclude: bool, terms: &mut Vec<Term>) -> Option<Term> {
        const WHAT: &str = "a relation expression";
        if let Some(relation) = json.text() {
            return Some(Term::Relation(self.state.intern(relation)));
        }
        let kind = self.required(json.get("type"), json, WHAT, "type").filter(|_| self.pace(4))?;
        let kind = self.choice(kind, "relation type", &keys::RELATION_TYPES)?;
        if kind == 0 {
            let [_, relation] = self.fields(json, WHAT, keys::BASE)?;
            return self
                .required(relation, json, WHAT, "rel")
                .and_then(|name| self.symbol(name, "rel"))
                .map(Term::Relation);
        }
        let names = if kind == 4 { keys::PIVOT } else { keys::PAIR };
        let [_, a, b] = self.fields(json, WHAT, names)?;
        let (a, b) = (self.required(a, json, WHAT, names[1])?, self.required(b, json, WHAT, names[2])?);
        Some(match [Term::Union, Term::Intersection, Term::Difference].get(kind - 1) {
            Some(pair) => {
                pair(self.term(a, may_exclude, terms), self.term(b, may_exclude || kind == 3, terms))
            }
            None => Term::Via(self.symbol(a, names[1])?, self.term(b, may_exclude, terms)),
        })
    }

    /// Opens each listed action with a guard for each capability that its first argument needs.
    pub(super) fn require_capabilities(
        &mut self,
        json: Option<Json<'j>>,
        actions: &mut [Action],
        graph: &Graph,
    ) {
        for (name, needed) in self.object(json, "capabilities.actions").entries() {
            let symbol = self.qualified(name);
            let Some(&(Callee::Action(action), arity)) = self.names.callees.get(&symbol) else {
                self.unknown_symbol(needed.key_place(), "action in capabilities", name, |names| {
                    names.actions()
                });
                continue;
            };
            let mut guards = Vec::new();
            for capability in self.list(Some(needed), "an action's capabilities") {
                if arity == 0 {
                    self.error(
                        capability.place,
                        format!("capabilities: {name} has no first parameter to hold a capability"),
                    );
                }
                let Some(object) = self.symbol(capability, "a capability").filter(|_| self.pace(8)) else {
                    continue;
                };
                let relation = self.state.intern(CAPABILITY);
                if self.mode == Mode::Lint {
                    self.warn_of_unheld(graph, relation, object, capability.place);
                }
                let formula = Box::new(Formula::relation(relation));
                let (ends, place) =
                    (Box::new([Expr::Slot(0), Expr::Literal(object.into())]), capability.place);
                guards.push(Step::Check(Expr::Related { formula, ends, place }, place));
            }
            actions[action.index()].weight += 4 * guards.len() as u32;
            actions[action.index()].body.splice(..0, guards);
        }
    }
}
