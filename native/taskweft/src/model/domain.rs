//! A domain: immutable once read, and shared by any number of searches.

use hashbrown::HashMap;

use super::{Action, Cell, Method, Symbol, Task, Value};
use crate::diagnostics::{Finding, Place, Source};
use crate::limits::Meter;
use crate::rebac::Graph;
use crate::state::{Layer, State};

pub struct Domain {
    pub(crate) initial: Layer,
    pub(crate) names: Names,
    pub(crate) actions: Vec<Action>,
    pub(crate) methods: Vec<Method>,
    pub(crate) graph: Graph,
    pub(crate) tasks: Option<Vec<Task>>,
    pub(crate) traits: Traits,
    pub(crate) minimize: Option<Objective>,
    /// Literal keys that are read but not set, which a call's own state must supply.
    pub(crate) awaited: Vec<(Cell, Finding)>,
    pub(crate) name: Option<String>,
    /// What the reader had to assume.
    pub warnings: Vec<crate::Diagnostic>,
    pub(crate) format: Format,
    /// The texts, kept to say where a fault is.
    pub(crate) sources: Vec<(Option<String>, Box<[u8]>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    JsonLd,
    Pddl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objective {
    Cost,
    Makespan,
}

/// What the names in a domain stand for.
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

/// The forms that a document uses. The search pays only for those.
#[derive(Clone, Default)]
pub(crate) struct Traits {
    /// Steps are kept in a temporal network.
    pub(crate) timed: bool,
    pub(crate) costed: bool,
    pub(crate) random: bool,
    /// The size of the largest frame.
    pub(crate) slots: u32,
    /// Variables whose order of keys can decide a plan.
    pub(crate) ordered: Vec<u32>,
}

impl Domain {
    /// The initial state, to be changed by one call.
    pub fn state(&self, meter: Meter) -> State<'_> {
        State::over(&self.initial, Layer::default(), meter)
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The numbers of actions, methods and variables.
    pub fn counts(&self) -> (usize, usize, usize) {
        let methods = self.methods.iter().filter(|method| !method.hidden).count();
        (
            self.actions.len(),
            methods,
            self.names.variables.iter().filter(|variable| variable.declared).count(),
        )
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = Source<'_>> {
        self.sources.iter().map(|(file, bytes)| Source { file: file.as_deref(), bytes })
    }

    /// About the memory that the domain holds. The model takes a few times the text that it was read from.
    pub fn bytes(&self) -> usize {
        const MODEL_PER_BYTE: usize = 8;
        let text: usize = self.sources().map(|source| source.bytes.len()).sum();
        self.initial.bytes() + self.graph.bytes() + MODEL_PER_BYTE * text
    }
}
