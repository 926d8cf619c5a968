//! What the names in a domain stand for.

use hashbrown::HashMap;

use crate::diagnostics::Place;
use crate::state::{Cell, State, Symbol, Value};

#[derive(Clone, Default)]
pub(crate) struct Names {
    pub(crate) callees: HashMap<Symbol, (Callee, u32)>,
    /// The entries of the `goals` object, with their numbers of parameters.
    pub(crate) goal_methods: HashMap<Symbol, (u32, u32)>,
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

    pub(crate) fn actions(&self) -> Vec<Symbol> {
        self.callees
            .iter()
            .filter(|(_, (callee, _))| matches!(callee, Callee::Action(_)))
            .map(|(name, _)| *name)
            .collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Callee {
    Action(u32),
    Method(u32),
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
    pub(crate) read: bool,
    /// Where it is declared, or else first named.
    pub(crate) place: Place,
    /// For a PDDL predicate: each cell under which its facts are kept, and the order of their arguments there.
    pub(crate) copies: Vec<(Cell, Order)>,
}

pub(crate) type Order = smallvec::SmallVec<[u8; 8]>;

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
            read: false,
            place,
            copies: Vec::new(),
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
    Ref,
}

impl Type {
    pub(crate) const ALL: [(&str, Type); 10] = [
        ("bool", Type::Bool),
        ("int", Type::Int),
        ("float", Type::Float),
        ("float2", Type::Floats(2)),
        ("float3", Type::Floats(3)),
        ("float4", Type::Floats(4)),
        ("float2x2", Type::Floats(4)),
        ("float3x3", Type::Floats(9)),
        ("float4x4", Type::Floats(16)),
        ("ref", Type::Ref),
    ];
}
