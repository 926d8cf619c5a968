//! Decides a formula exactly, in time linear in the part of the graph that it reaches.
//!
//! The first pass finds every claim ("this subject meets this term") that the answer could rest on.
//! The second proves claims from the edges up, shallowest first and stratum by stratum, so cycles
//! prove nothing and an exclusion is judged only once it is settled.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashMap;

use super::{Formula, Graph, Term};
use crate::error::Result;
use crate::limits::Meter;
use crate::state::Symbol;

const NONE: u32 = u32::MAX;
/// Marks a claim to a relation by edges alone, leaving its definition out.
const BY_EDGES: u32 = 1 << 31;

struct Claim {
    subject: Symbol,
    term: u32,
    /// The depth of its shallowest proof.
    depth: u32,
    /// How many more supports it needs, and the deepest of those that it has.
    wanted: u8,
    deepest: u32,
    excluded_by: u32,
    first_use: u32,
}

struct Use {
    claim: u32,
    depth: u32,
    next: u32,
}

/// What has been decided before of a subject and a term.
type Known<'k> = &'k dyn Fn(Symbol, u32) -> Option<bool>;

struct Solver<'g> {
    graph: &'g Graph,
    formula: &'g Formula,
    known: Known<'g>,
    claims: Vec<Claim>,
    uses: Vec<Use>,
    index: HashMap<(Symbol, u32), u32>,
    ready: BinaryHeap<Reverse<(u32, u32, u32)>>,
}

impl Graph {
    /// For each subject, the depth of the shallowest proof that it meets the formula for `object`.
    /// An edge counts one, and so does each operator and each step through a group.
    pub(crate) fn depths(
        &self,
        subjects: &[Symbol],
        formula: &Formula,
        object: Symbol,
        meter: &Meter,
    ) -> Result<Vec<Option<u32>>> {
        let (claims, asked) = self.solve(subjects, formula, object, &|_, _| None, meter)?;
        Ok(asked
            .into_iter()
            .map(|claim| Some(claims[claim as usize].depth).filter(|depth| *depth != NONE))
            .collect())
    }

    /// Whether a subject meets the formula, and then each other subject and term that it had to decide for that.
    pub(crate) fn verdicts(
        &self,
        subject: Symbol,
        formula: &Formula,
        object: Symbol,
        known: Known,
        meter: &Meter,
    ) -> Result<Vec<(Symbol, u32, bool)>> {
        let (claims, _) = self.solve(&[subject], formula, object, known, meter)?;
        Ok(claims.iter().map(|claim| (claim.subject, claim.term, claim.depth != NONE)).collect())
    }

    /// All the claims, and those of the subjects.
    fn solve(
        &self,
        subjects: &[Symbol],
        formula: &Formula,
        object: Symbol,
        known: Known,
        meter: &Meter,
    ) -> Result<(Vec<Claim>, Vec<u32>)> {
        let mut solver = Solver {
            graph: self,
            formula,
            known,
            claims: Vec::new(),
            uses: Vec::new(),
            index: HashMap::new(),
            ready: BinaryHeap::new(),
        };
        let whole = (self.terms.len() + formula.terms.len() - 1) as u32;
        meter.spend(subjects.len())?;
        let asked: Vec<_> = subjects.iter().map(|subject| solver.claim(*subject, whole)).collect();
        let mut next = 0;
        while next < solver.claims.len() {
            solver.find_supports(next as u32, object, meter)?;
            next += 1;
        }
        solver.prove(meter)?;
        Ok((solver.claims, asked))
    }
}

impl Solver<'_> {
    fn claim(&mut self, subject: Symbol, term: u32) -> u32 {
        *self.index.entry((subject, term)).or_insert_with(|| {
            self.claims.push(Claim {
                subject,
                term,
                depth: NONE,
                wanted: 1,
                deepest: 0,
                excluded_by: NONE,
                first_use: NONE,
            });
            self.claims.len() as u32 - 1
        })
    }

    fn support(&mut self, claim: u32, subject: Symbol, term: u32, depth: u32) {
        let support = self.claim(subject, term) as usize;
        let next = std::mem::replace(&mut self.claims[support].first_use, self.uses.len() as u32);
        self.uses.push(Use { claim, depth, next });
    }

    /// The formula's terms are numbered after the definitions', each in a stratum above all before it.
    fn stratum(&self, term: u32) -> u32 {
        self.graph.strata.get(term as usize).copied().unwrap_or(term + 1)
    }

    fn find_supports(&mut self, claim: u32, object: Symbol, meter: &Meter) -> Result<()> {
        let (graph, Claim { subject, term: tagged, .. }) = (self.graph, &self.claims[claim as usize]);
        let (subject, tagged, number) = (*subject, *tagged, *tagged & !BY_EDGES);
        if let Some(holds) = (self.known)(subject, tagged) {
            self.ready.extend(holds.then_some(Reverse((self.stratum(number), 1, claim))));
            return meter.spend(6);
        }
        let own = number.checked_sub(graph.terms.len() as u32);
        let (term, base) = match own {
            Some(own) => (self.formula.terms[own as usize], graph.terms.len() as u32),
            None => (graph.terms[number as usize], 0),
        };
        let (followed, inner) = match term {
            Term::Relation(relation) => {
                let definition = graph.definitions.get(&relation).filter(|_| tagged == number);
                if graph.has_edge(subject, relation, object) {
                    self.ready.push(Reverse((self.stratum(number), 1, claim)));
                    return Ok(());
                }
                definition.inspect(|term| self.support(claim, subject, **term, 0));
                // A definition that excludes someone is judged for the subject alone, or a group would lift a ban.
                let excludes = definition.is_some_and(|term| self.stratum(*term) > 0);
                (
                    graph.edges_from(subject, graph.membership),
                    if excludes { number | BY_EDGES } else { tagged },
                )
            }
            Term::Via(relation, inner) => (graph.edges_from(subject, Some(relation)), base + inner),
            Term::Union(a, b) | Term::Intersection(a, b) | Term::Difference(a, b) => {
                self.support(claim, subject, base + a, 1);
                match term {
                    Term::Difference(..) => {
                        self.claims[claim as usize].excluded_by = self.claim(subject, base + b)
                    }
                    _ => self.support(claim, subject, base + b, 1),
                }
                self.claims[claim as usize].wanted += u8::from(matches!(term, Term::Intersection(..)));
                (&[][..], 0)
            }
        };
        meter.spend(6 + 3 * followed.len())?;
        followed.iter().for_each(|edge| self.support(claim, edge.object, inner, 1));
        Ok(())
    }

    fn prove(&mut self, meter: &Meter) -> Result<()> {
        while let Some(Reverse((_, depth, proven))) = self.ready.pop() {
            let Claim { depth: known, excluded_by, mut first_use, .. } = self.claims[proven as usize];
            if known != NONE || self.claims.get(excluded_by as usize).is_some_and(|ban| ban.depth != NONE) {
                continue;
            }
            self.claims[proven as usize].depth = depth;
            while let Some(&Use { claim, depth: step, next }) = self.uses.get(first_use as usize) {
                meter.spend(4)?;
                let user = &mut self.claims[claim as usize];
                let offered = user.deepest.max(depth + step);
                if user.wanted > 1 {
                    (user.wanted, user.deepest) = (1, offered);
                } else {
                    let term = user.term & !BY_EDGES;
                    self.ready.push(Reverse((self.stratum(term), offered, claim)));
                }
                first_use = next;
            }
        }
        Ok(())
    }
}
