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

impl Literal {
    pub(super) fn of_type(term: Term, of_type: u32, place: Place) -> Self {
        Self { relation: Relation::Type(of_type), args: [term][..].into(), holds: true, place }
    }

    /// Effects, facts and functions are known to be about predicates.
    pub(super) fn predicate(&self) -> usize {
        if let Relation::Predicate(predicate) = self.relation { predicate as usize } else { 0 }
    }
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
    Derived(Literal),
    /// Whether a function has a value.
    Defined(Literal),
    Compare(Box<Comparison>),
    Or(Vec<Vec<Condition>>, Place),
    /// Some values of the variables meet the conditions or, with `false`, none do.
    Exists(Vec<u32>, Vec<Condition>, bool, Place),
}

#[derive(Clone, PartialEq)]
pub(super) struct Comparison {
    pub(super) sign: &'static str,
    pub(super) sides: [Amount; 2],
    pub(super) holds: bool,
    pub(super) place: Place,
}

impl Condition {
    /// Shows `visit` each amount in it, and their parts.
    pub(super) fn visit_amounts(&self, visit: &mut impl FnMut(&Amount)) {
        match self {
            Condition::Compare(comparison) => comparison.sides.iter().for_each(|side| side.visit(visit)),
            Condition::Or(branches, _) => {
                branches.iter().flatten().for_each(|inner| inner.visit_amounts(visit))
            }
            Condition::Exists(_, inner, ..) => inner.iter().for_each(|inner| inner.visit_amounts(visit)),
            Condition::Literal(_) | Condition::Derived(_) | Condition::Defined(_) => {}
        }
    }

    pub(super) fn literal(&self) -> Option<&Literal> {
        if let Condition::Literal(literal) = self { Some(literal) } else { None }
    }

    /// Adds the variables that it has and does not itself quantify.
    pub(super) fn add_variables(&self, found: &mut Vec<u32>) {
        match self {
            Condition::Literal(literal) | Condition::Derived(literal) | Condition::Defined(literal) => {
                found.extend(variables(&literal.args))
            }
            Condition::Compare(_) => self.visit_amounts(&mut |amount| {
                if let Amount::Function(function) = amount {
                    found.extend(variables(&function.args));
                }
            }),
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

/// For all values of `variables` that meet the conditions, each literal comes to hold and each update is made.
#[derive(Clone, Default)]
pub(super) struct Change {
    pub(super) variables: Vec<u32>,
    pub(super) conditions: Vec<Condition>,
    pub(super) literals: Vec<Literal>,
    pub(super) updates: Vec<Update>,
    pub(super) costs: Vec<Amount>,
}

impl Change {
    pub(super) fn under_same_conditions(&self) -> Self {
        Self { variables: self.variables.clone(), conditions: self.conditions.clone(), ..Self::default() }
    }
}

#[derive(Clone)]
pub(super) struct Update {
    pub(super) target: Literal,
    /// The node that joins the old value and the amount; none for an assignment.
    pub(super) node: Option<&'static str>,
    pub(super) amount: Amount,
}

#[derive(Clone, PartialEq)]
pub(super) enum Amount {
    Number(f64),
    /// A function is kept as a predicate whose facts are numbers.
    Function(Literal),
    /// That of the action, as it was at its start.
    Duration,
    TotalTime,
    Apply(&'static str, Box<[Amount; 2]>),
}

impl Amount {
    /// Joins any number of parts by a node, in a tree that stays shallow. With none, it is 0.
    pub(super) fn joined(node: &'static str, mut parts: Vec<Self>) -> Self {
        if parts.len() < 2 {
            return parts.pop().unwrap_or(Self::Number(0.0));
        }
        let half = parts.split_off(parts.len().div_ceil(2));
        Self::Apply(node, Box::new([Self::joined(node, parts), Self::joined(node, half)]))
    }

    pub(super) fn visit(&self, visit: &mut impl FnMut(&Amount)) {
        if let Self::Apply(_, parts) = self {
            parts.iter().for_each(|part| part.visit(visit));
        }
        visit(self);
    }

    pub(super) fn depth(&self) -> usize {
        if let Self::Apply(_, parts) = self { 1 + parts[0].depth().max(parts[1].depth()) } else { 0 }
    }

    pub(super) fn size(&self) -> usize {
        let mut size = 0;
        self.visit(&mut |_| size += 1);
        size
    }

    /// Adds the conditions under which it has a value, in the order in which they can be tested.
    pub(super) fn require_value(&self, place: Place, all: &mut Vec<Condition>) {
        self.visit(&mut |amount| match amount {
            Self::Function(function) => all.push(Condition::Defined(function.clone())),
            Self::Apply("math/div", parts) => {
                let sides = [parts[1].clone(), Self::Number(0.0)];
                all.push(Condition::Compare(Box::new(Comparison { sign: "=", sides, holds: false, place })));
            }
            _ => {}
        });
    }
}

/// A predicate, a function or a task.
#[derive(Clone)]
pub(super) struct Signature<'a> {
    pub(super) name: &'a str,
    pub(super) types: Vec<u32>,
    pub(super) place: Place,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Fact,
    Derived,
    Function,
    /// A function that starts at 0, and whose updates do not order the steps that make them.
    Tally,
}

#[derive(Clone)]
pub(super) struct Operator<'a> {
    pub(super) signature: Signature<'a>,
    /// The type of each variable, the parameters first.
    pub(super) types: Vec<u32>,
    /// Those of a durative action are for its start. The first change has no conditions.
    pub(super) conditions: Vec<Condition>,
    pub(super) changes: Vec<Change>,
    pub(super) duration: Option<Amount>,
    pub(super) ending: Option<Ending>,
}

/// What comes after the start of a durative action.
#[derive(Clone)]
pub(super) struct Ending {
    /// No other duration is allowed, or none would make a difference to the state.
    pub(super) is_fixed: bool,
    pub(super) invariants: Vec<Condition>,
    pub(super) conditions: Vec<Condition>,
    pub(super) changes: Vec<Change>,
}

impl<'a> Operator<'a> {
    pub(super) fn new(signature: Signature<'a>) -> Self {
        let (types, conditions, duration, ending) = Default::default();
        Self { signature, types, conditions, changes: vec![Change::default()], duration, ending }
    }

    pub(super) fn all_changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().chain(self.ending.iter().flat_map(|ending| &ending.changes))
    }

    /// Shows `visit` each amount that it reads.
    pub(super) fn visit_amounts(&self, visit: &mut impl FnMut(&Amount)) {
        let later = self.ending.iter().flat_map(|ending| ending.invariants.iter().chain(&ending.conditions));
        let conditions = self
            .conditions
            .iter()
            .chain(later)
            .chain(self.all_changes().flat_map(|change| &change.conditions));
        conditions.for_each(|condition| condition.visit_amounts(visit));
        self.all_changes().flat_map(|change| &change.updates).for_each(|update| update.amount.visit(visit));
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Metric {
    pub(super) has_costs: bool,
    pub(super) has_time: bool,
    /// There is one, and it cannot be minimised.
    pub(super) is_ignored: bool,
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
    /// For each of those, what it is and whether it can change.
    pub(super) roles: Vec<Role>,
    pub(super) is_written: Vec<bool>,
    /// The rules of derived predicates. The conditions of each are its body.
    pub(super) rules: Vec<(u32, Recipe<'a>)>,
    pub(super) operators: Vec<Operator<'a>>,
    pub(super) snap_actions: Option<Vec<Operator<'a>>>,
    pub(super) tasks: Vec<Signature<'a>>,
    pub(super) recipes: Vec<Recipe<'a>>,
    /// With a function's value, or none for a plain fact.
    pub(super) facts: Vec<(Literal, Option<f64>)>,
    pub(super) network: Option<Recipe<'a>>,
    /// Its `conditions` are the goal.
    pub(super) goal: Option<Recipe<'a>>,
    /// The amount to minimise, until it has been turned into costs.
    pub(super) measure: Option<(Amount, Place)>,
    pub(super) metric: Metric,
}

impl<'a> Lifted<'a> {
    pub(super) fn declare(&mut self, signature: Signature<'a>, role: Role) -> u32 {
        self.predicates.push(signature);
        self.roles.push(role);
        self.is_written.push(false);
        self.predicates.len() as u32 - 1
    }

    pub(super) fn is_durative(&self) -> bool {
        self.operators.iter().any(|operator| operator.ending.is_some())
    }

    pub(super) fn is_constant(&self, amount: &Amount) -> bool {
        match amount {
            Amount::Number(_) => true,
            Amount::Function(function) => !self.is_written[function.predicate()],
            Amount::Apply(_, parts) => parts.iter().all(|part| self.is_constant(part)),
            Amount::Duration | Amount::TotalTime => false,
        }
    }

    /// Whether it is a literal or a comparison that no action can change.
    pub(super) fn is_static(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Literal(literal) | Condition::Defined(literal) => {
                !matches!(literal.relation, Relation::Predicate(at) if self.is_written[at as usize])
            }
            Condition::Compare(comparison) => comparison.sides.iter().all(|side| self.is_constant(side)),
            _ => false,
        }
    }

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
