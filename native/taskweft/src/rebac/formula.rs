//! Expressions over relations.

use hashbrown::HashMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use smallvec::SmallVec;

use crate::state::{Fingerprint, State, Symbol};

/// Operands are the indices of earlier terms.
#[derive(Clone, Copy)]
pub(crate) enum Term {
    Relation(Symbol),
    Union(u32, u32),
    Intersection(u32, u32),
    Difference(u32, u32),
    /// Holds where an edge of the relation leads to someone for whom the term does.
    Via(Symbol, u32),
}

/// The last term is the whole.
#[derive(Clone)]
pub(crate) struct Formula {
    pub(super) terms: SmallVec<Term, 1>,
    pub(crate) fingerprint: Fingerprint,
}

impl Formula {
    pub(crate) fn new(terms: &[Term]) -> Self {
        let fingerprint = terms.iter().fold(Fingerprint::EMPTY, |fingerprint, term| {
            let (tag, a, b) = match *term {
                Term::Relation(relation) => (0, relation.0, 0),
                Term::Union(a, b) => (1, a, b),
                Term::Intersection(a, b) => (2, a, b),
                Term::Difference(a, b) => (3, a, b),
                Term::Via(relation, inner) => (4, relation.0, inner),
            };
            fingerprint.with(tag << 32 | u64::from(a), b.into())
        });
        Self { terms: terms.into(), fingerprint }
    }

    pub(crate) fn relation(relation: Symbol) -> Self {
        Self::new(&[Term::Relation(relation)])
    }

    pub(crate) fn render(&self, state: &State) -> String {
        let mut texts: Vec<String> = Vec::new();
        for term in &self.terms {
            let mut take = |at: u32| std::mem::take(&mut texts[at as usize]);
            let text = match *term {
                Term::Relation(relation) => state.text(relation).to_owned(),
                Term::Union(a, b) => format!("({} or {})", take(a), take(b)),
                Term::Intersection(a, b) => format!("({} and {})", take(a), take(b)),
                Term::Difference(a, b) => format!("({} but not {})", take(a), take(b)),
                Term::Via(relation, inner) => format!("({} through {})", take(inner), state.text(relation)),
            };
            texts.push(text);
        }
        texts.pop().unwrap_or_default()
    }
}

/// The stratum of each term: 0 unless it excludes someone, and always above that of what it excludes.
/// Fails with a relation whose definition excludes itself, which has no meaning.
pub(super) fn strata(terms: &[Term], definitions: &HashMap<Symbol, u32>) -> Result<Vec<u32>, Symbol> {
    let needs = |at: usize| -> [Option<(u32, u32)>; 2] {
        match terms[at] {
            Term::Relation(relation) => [definitions.get(&relation).map(|term| (*term, 0)), None],
            Term::Union(a, b) | Term::Intersection(a, b) => [Some((a, 0)), Some((b, 0))],
            Term::Difference(a, b) => [Some((a, 0)), Some((b, 1))],
            Term::Via(_, inner) => [Some((inner, 0)), None],
        }
    };
    let mut strata = vec![0; terms.len()];
    if !terms.iter().any(|term| matches!(term, Term::Difference(..))) {
        return Ok(strata);
    }
    let edges =
        (0..terms.len()).flat_map(|at| needs(at).into_iter().flatten().map(move |(to, _)| (at as u32, to)));
    // Components come after those that they need.
    for component in kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges)) {
        let needed = || component.iter().flat_map(|term| needs(term.index())).flatten();
        let stratum = needed().map(|(term, step)| strata[term as usize] + step).max().unwrap_or(0);
        component.iter().for_each(|term| strata[term.index()] = stratum);
        if needed().any(|(term, step)| strata[term as usize] + step > stratum) {
            let named = |term: &petgraph::graph::NodeIndex| match terms[term.index()] {
                Term::Relation(relation) => Some(relation),
                _ => None,
            };
            return Err(component.iter().find_map(named).unwrap_or(Symbol(0)));
        }
    }
    Ok(strata)
}
