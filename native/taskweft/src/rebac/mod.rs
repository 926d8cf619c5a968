//! The relationship graph: who holds which relation to what.

mod facts;
mod formula;
mod solve;

pub(crate) use facts::relations_in;
pub(crate) use formula::{Formula, Term};

use std::sync::OnceLock;

use hashbrown::{HashMap, HashSet};

use crate::error::Result;
use crate::limits::Meter;
use crate::state::Symbol;

pub(crate) const MEMBERSHIP: &str = "IS_MEMBER_OF";
pub(crate) const CAPABILITY: &str = "HAS_CAPABILITY";
pub(crate) const DELEGATION: &str = "DELEGATED_TO";
pub(crate) const CONTROL: &str = "CONTROLS";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Edge {
    pub(crate) subject: Symbol,
    pub(crate) relation: Symbol,
    pub(crate) object: Symbol,
}

#[derive(Default)]
pub(crate) struct Graph {
    /// Sorted, with `starts` giving where each subject's edges begin.
    edges: Vec<Edge>,
    starts: Vec<u32>,
    /// Objects and their subjects, sorted. Only `expand` goes backwards.
    reversed: OnceLock<Vec<(Symbol, Symbol)>>,
    membership: Option<Symbol>,
    /// The terms of all definitions, the stratum of each term, and each defined relation's term.
    terms: Vec<Term>,
    strata: Vec<u32>,
    definitions: HashMap<Symbol, u32>,
}

impl Graph {
    /// Fails with a relation that is defined in terms of its own absence.
    pub(crate) fn new(
        unsorted: &[Edge],
        membership: Option<Symbol>,
        terms: Vec<Term>,
        definitions: HashMap<Symbol, u32>,
    ) -> std::result::Result<Self, Symbol> {
        let subjects = unsorted.iter().map(|edge| edge.subject.0 as usize + 2).max().unwrap_or(0);
        let (mut starts, mut edges) = (vec![0u32; subjects], unsorted.to_vec());
        unsorted.iter().for_each(|edge| starts[edge.subject.0 as usize] += 1);
        (1..subjects).for_each(|subject| starts[subject] += starts[subject - 1]);
        for edge in unsorted {
            starts[edge.subject.0 as usize] -= 1;
            edges[starts[edge.subject.0 as usize] as usize] = *edge;
        }
        edges.chunk_by_mut(|a, b| a.subject == b.subject).for_each(<[_]>::sort_unstable);

        let strata = formula::strata(&terms, &definitions)?;
        Ok(Self { edges, starts, reversed: OnceLock::new(), membership, terms, strata, definitions })
    }

    pub(crate) fn edge_count(&self) -> usize {
        self.edges.len()
    }

    /// What the edges of a relation lead to; nothing if it has a definition, and so may hold without them.
    pub(crate) fn objects_of(&self, relation: Symbol) -> Vec<Symbol> {
        let edges = self
            .edges
            .iter()
            .filter(|edge| edge.relation == relation && !self.definitions.contains_key(&relation));
        edges.map(|edge| edge.object).collect()
    }

    #[inline]
    fn edges_from(&self, subject: Symbol, relation: Option<Symbol>) -> &[Edge] {
        let Some(&[start, end]) = self.starts.get(subject.0 as usize..).and_then(<[_]>::first_chunk) else {
            return &[];
        };
        let edges = &self.edges[start as usize..end as usize];
        let edges = &edges[edges.partition_point(|edge| Some(edge.relation) < relation)..];
        &edges[..edges.partition_point(|edge| Some(edge.relation) == relation)]
    }

    #[inline]
    fn has_edge(&self, subject: Symbol, relation: Symbol, object: Symbol) -> bool {
        self.edges_from(subject, Some(relation)).binary_search_by_key(&object, |edge| edge.object).is_ok()
    }

    /// As `depths`, for a plain relation, where a few steps through groups settle it.
    #[inline]
    pub(crate) fn nearby(&self, subject: Symbol, formula: &Formula, object: Symbol) -> Option<Option<u32>> {
        let [Term::Relation(relation)] = formula.terms[..] else { return None };
        let (mut pending, mut count, mut next) = ([(subject, 1); 16], 1, 0);
        while let Some(&(holder, depth)) =
            pending[..count].get(next).filter(|_| !self.definitions.contains_key(&relation))
        {
            if self.has_edge(holder, relation, object) {
                return Some(Some(depth));
            }
            for edge in self.edges_from(holder, self.membership) {
                *pending.get_mut(count)? = (edge.object, depth + 1);
                count += 1;
            }
            next += 1;
        }
        (next > 0).then_some(None)
    }

    /// Every subject from which some chain of edges leads to `object`: no other can hold a relation to it.
    pub(crate) fn upstream(&self, object: Symbol, meter: &Meter) -> Result<Vec<Symbol>> {
        if self.reversed.get().is_none() {
            meter.spend(4 * self.edges.len())?;
        }
        let reversed = self.reversed.get_or_init(|| {
            let mut reversed: Vec<_> = self.edges.iter().map(|edge| (edge.object, edge.subject)).collect();
            reversed.sort_unstable();
            reversed
        });
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![object], HashSet::new());
        while let Some(object) = pending.pop() {
            let start = reversed.partition_point(|pair| pair.0 < object);
            for &(_, subject) in reversed[start..].iter().take_while(|pair| pair.0 == object) {
                meter.spend(4)?;
                if seen.insert(subject) {
                    found.push(subject);
                    pending.push(subject);
                }
            }
        }
        Ok(found)
    }
}
