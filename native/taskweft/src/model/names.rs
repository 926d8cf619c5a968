//! What the names in a domain stand for.

use hashbrown::HashMap;

use super::Expr;
use crate::diagnostics::Place;
use crate::ids::{ActionId, MethodId};
use crate::state::{Cell, Kind, State, Symbol, Value};

#[derive(Clone, Default)]
pub(crate) struct Names {
    pub(crate) callees: HashMap<Symbol, (Callee, u32)>,
    /// The entries of the `goals` object, with their numbers of parameters.
    pub(crate) goal_methods: HashMap<Symbol, (MethodId, u32)>,
    pub(crate) variables: Vec<Variable>,
    /// Those of a PDDL problem, which are all the keys and arguments that there can be.
    pub(crate) objects: Vec<Symbol>,
    pub(crate) relations: hashbrown::HashSet<Symbol>,
}

impl Names {
    /// The variable that a cell is under.
    #[inline]
    pub(crate) fn variable_of(&self, cell: Cell, state: &State) -> &Variable {
        &self.variables[state.origin(cell).variable as usize]
    }

    /// The variables whose order of keys can decide a plan, given those that loops go through.
    /// If an object may be copied into one of those, it may have come from any variable.
    pub(crate) fn ordered_variables(&self, looped: impl Iterator<Item = u32> + Clone) -> Vec<u32> {
        let is_copy = |variable: u32| {
            self.variables.get(variable as usize).is_some_and(|variable| variable.writes.may_copy_objects)
        };
        if looped.clone().any(is_copy) {
            (0..self.variables.len() as u32).collect()
        } else {
            looped.collect()
        }
    }

    pub(crate) fn actions(&self) -> Vec<Symbol> {
        self.callees
            .iter()
            .filter(|(_, (callee, _))| matches!(callee, Callee::Action(_)))
            .map(|(name, _)| *name)
            .collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Callee {
    Action(ActionId),
    Method(MethodId),
}

impl Callee {
    pub(crate) fn action(self) -> Option<ActionId> {
        if let Callee::Action(action) = self { Some(action) } else { None }
    }

    pub(crate) fn method(self) -> Option<MethodId> {
        if let Callee::Method(method) = self { Some(method) } else { None }
    }
}

#[derive(Clone)]
pub(crate) struct Variable {
    pub(crate) name: Symbol,
    pub(crate) cell: Cell,
    pub(crate) declared_type: Option<Type>,
    pub(crate) default: Value,
    pub(crate) declared: bool,
    pub(crate) has_default: bool,
    /// Some action may change it.
    pub(crate) written: bool,
    pub(crate) writes: Writes,
    /// How many times the document reads it; and for each read that only compares it with a number, that number.
    pub(crate) reads: u32,
    pub(crate) thresholds: smallvec::SmallVec<f64, 2>,
    /// Where it is declared, or else first named.
    pub(crate) place: Place,
    /// For a PDDL predicate: each cell under which its facts are kept, and the order of their arguments there.
    pub(crate) copies: Vec<(Cell, Order)>,
    pub(crate) axiom: Option<std::sync::Arc<Axiom>>,
    /// Actions only add to it and nothing reads it, so it orders no steps.
    pub(crate) is_tally: bool,
}

/// When the facts of a derived predicate hold.
pub(crate) struct Axiom {
    /// Its arguments are the first slots.
    pub(crate) body: Expr,
    /// It reads no predicate of a higher stratum, and negates only those of lower ones.
    pub(crate) stratum: u32,
    pub(crate) is_recursive: bool,
    pub(crate) place: Place,
}

pub(crate) type Order = smallvec::SmallVec<u8, 8>;

impl Variable {
    pub(crate) fn undeclared(name: Symbol, cell: Cell, place: Place) -> Self {
        let default = Value::NULL;
        Self {
            name,
            cell,
            declared_type: None,
            default,
            declared: false,
            has_default: false,
            written: false,
            writes: Writes::default(),
            reads: 0,
            thresholds: Default::default(),
            place,
            copies: Vec::new(),
            axiom: None,
            is_tally: false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Bool,
    Int,
    Float,
    /// A vector or a matrix of this many numbers.
    Floats(usize),
    Text,
}

impl Type {
    /// `ref` takes anything, like a variable with no type.
    pub(crate) const ALL: [(&str, Option<Type>); 11] = [
        ("bool", Some(Type::Bool)),
        ("int", Some(Type::Int)),
        ("float", Some(Type::Float)),
        ("float2", Some(Type::Floats(2))),
        ("float3", Some(Type::Floats(3))),
        ("float4", Some(Type::Floats(4))),
        ("float2x2", Some(Type::Floats(4))),
        ("float3x3", Some(Type::Floats(9))),
        ("float4x4", Some(Type::Floats(16))),
        ("string", Some(Type::Text)),
        ("ref", None),
    ];

    pub(crate) fn in_words(self) -> String {
        match self {
            Type::Bool => "a bool".to_owned(),
            Type::Int => "an int".to_owned(),
            Type::Float => "a float".to_owned(),
            Type::Floats(count) => format!("a list of {count} numbers"),
            Type::Text => "a string".to_owned(),
        }
    }
}

/// What actions put into a variable.
#[derive(Clone, Copy, Default)]
pub(crate) struct Writes {
    /// A bit for each kind of literal.
    literals: u16,
    computes: bool,
    /// A value may be an object from elsewhere in the state, which brings the order of its keys along.
    pub(crate) may_copy_objects: bool,
}

impl Writes {
    pub(crate) fn add(&mut self, value: &Expr) {
        match value {
            Expr::Literal(literal) => self.literals |= 1 << literal.kind as u16,
            Expr::Text(_) => self.literals |= 1 << Kind::Text as u16,
            _ => {
                self.computes = true;
                self.may_copy_objects |= value.may_pass_on_values();
            }
        }
    }

    pub(crate) fn has_literal(self, kind: Kind) -> bool {
        self.literals & 1 << kind as u16 != 0
    }

    pub(crate) fn computes(self) -> bool {
        self.computes
    }
}
