//! A PDDL or HDDL problem with its names resolved, and nothing ground.

use smallvec::SmallVec;

use crate::diagnostics::Place;
use crate::ids::{Id, MethodId};
use crate::model::Callee;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Term {
    Variable(u32),
    Object(u32),
}

pub(super) type Terms = SmallVec<Term, 4>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Relation {
    Predicate(u32),
    Type(u32),
    Equal,
}

#[derive(Clone)]
pub(super) struct Literal {
    pub(super) relation: Relation,
    pub(super) args: Terms,
    pub(super) holds: bool,
    pub(super) place: Place,
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        (self.relation, &self.args, self.holds) == (other.relation, &other.args, other.holds)
    }
}

/// Negation stands only on literals and on quantifiers. A list of conditions is their conjunction.
#[derive(Clone, PartialEq)]
pub(super) enum Condition {
    Literal(Literal),
    Or(Vec<Vec<Condition>>, Place),
    /// Some values of the variables meet the conditions or, with `false`, none do.
    Exists(Vec<u32>, Vec<Condition>, bool, Place),
}

impl Condition {
    pub(super) fn literal(&self) -> Option<&Literal> {
        if let Condition::Literal(literal) = self { Some(literal) } else { None }
    }

    /// Adds the variables that it has and does not itself quantify.
    pub(super) fn add_variables(&self, found: &mut Vec<u32>) {
        match self {
            Condition::Literal(literal) => found.extend(variables(&literal.args)),
            Condition::Or(branches, _) => {
                branches.iter().flatten().for_each(|inner| inner.add_variables(found))
            }
            Condition::Exists(own, inner, ..) => {
                inner.iter().for_each(|inner| inner.add_variables(found));
                found.retain(|variable| !own.contains(variable));
            }
        }
    }
}

pub(super) fn variables(terms: &[Term]) -> impl Iterator<Item = u32> {
    terms.iter().filter_map(|term| if let Term::Variable(variable) = term { Some(*variable) } else { None })
}

/// For all values of `variables` that meet the conditions, each literal comes to hold.
#[derive(Clone, Default)]
pub(super) struct Change {
    pub(super) variables: Vec<u32>,
    pub(super) conditions: Vec<Condition>,
    pub(super) literals: Vec<Literal>,
}

pub(super) enum Amount {
    Number(f64),
    /// A function is kept as a predicate whose facts are numbers.
    Function(Literal),
}

/// A predicate or a task.
pub(super) struct Signature<'a> {
    pub(super) name: &'a str,
    pub(super) types: Vec<u32>,
    pub(super) place: Place,
}

pub(super) struct Operator<'a> {
    pub(super) signature: Signature<'a>,
    /// The type of each variable, the parameters first.
    pub(super) types: Vec<u32>,
    pub(super) conditions: Vec<Condition>,
    pub(super) changes: Vec<Change>,
    pub(super) costs: Vec<Amount>,
}

#[derive(Clone, Default)]
pub(super) struct Recipe<'a> {
    pub(super) name: &'a str,
    /// None for the initial network and the goal.
    pub(super) task: Option<MethodId>,
    pub(super) task_args: Terms,
    /// How many of its variables are parameters.
    pub(super) parameters: usize,
    pub(super) types: Vec<u32>,
    pub(super) conditions: Vec<Condition>,
    /// In an order that keeps all their constraints.
    pub(super) subtasks: Vec<(Callee, Terms)>,
    /// Unless that is the only such order: the pairs of subtasks of which the first comes before the second.
    pub(super) partial_order: Option<Vec<(usize, usize)>>,
    pub(super) place: Place,
}

#[derive(Default)]
pub(super) struct Lifted<'a> {
    pub(super) name: Option<&'a str>,
    pub(super) objects: Vec<&'a str>,
    /// Each type's name and its objects, sorted. The first is `object`.
    pub(super) types: Vec<(String, Vec<u32>)>,
    pub(super) predicates: Vec<Signature<'a>>,
    pub(super) operators: Vec<Operator<'a>>,
    pub(super) tasks: Vec<Signature<'a>>,
    pub(super) recipes: Vec<Recipe<'a>>,
    /// With a function's value, or none for a plain fact.
    pub(super) facts: Vec<(Literal, Option<f64>)>,
    pub(super) network: Option<Recipe<'a>>,
    /// Its `conditions` are the goal.
    pub(super) goal: Option<Recipe<'a>>,
    pub(super) minimizes_cost: bool,
}

impl Lifted<'_> {
    pub(super) fn members(&self, of_type: u32) -> &[u32] {
        &self.types[of_type as usize].1
    }

    pub(super) fn has_member(&self, of_type: u32, object: u32) -> bool {
        self.members(of_type).binary_search(&object).is_ok()
    }

    pub(super) fn is_within(&self, inner: u32, outer: u32) -> bool {
        let is_all = self.members(outer).len() == self.objects.len();
        inner == outer || is_all || self.members(inner).iter().all(|object| self.has_member(outer, *object))
    }

    pub(super) fn signature(&self, callee: Callee) -> &Signature<'_> {
        match callee {
            Callee::Action(action) => &self.operators[action.index()].signature,
            Callee::Method(task) => &self.tasks[task.index()],
        }
    }
}
