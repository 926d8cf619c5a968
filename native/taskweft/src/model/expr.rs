//! Expressions, with names resolved to slots and cells.

use smallvec::SmallVec;

use super::{Fold, Guard};
use crate::diagnostics::Place;
use crate::nodes::{Node, Rule};
use crate::rebac::Formula;
use crate::state::{Cell, State, Symbol, Value};

/// The position of a parameter or a bound name in the frame of an action or a method.
pub(crate) type Slot = u32;

#[derive(Clone)]
#[repr(u8)]
pub(crate) enum Expr {
    Literal(Value),
    Slot(Slot),
    Read(Box<Pointer>),
    /// Whether anything is stored at the pointer.
    Exists(Box<Pointer>),
    /// Whether a derived fact holds. The pointer names it, and nothing is stored there.
    Derived(Box<Pointer>),
    /// Whether the value at the pointer equals the expression (or, with `false`, differs): the commonest guard.
    Is(Box<(Pointer, Expr)>, bool),
    Equal(Box<[Expr; 2]>, bool),
    Text(Box<Template>),
    List(Box<[Expr]>),
    /// Keys and values in turn.
    Object(Box<[Expr]>),
    Call {
        node: &'static Node,
        inputs: Box<[Expr]>,
        place: Place,
    },
    Switch {
        inputs: Box<[Expr; 2]>,
        cases: Box<[(i64, Expr)]>,
        place: Place,
    },
    /// `site` is its action or method and its number there, which survive reformatting the document.
    Random {
        site: (Symbol, u64),
        slots: Slot,
    },
    Related {
        formula: Box<Formula>,
        ends: Box<[Expr; 2]>,
        place: Place,
    },
    Host {
        name: Symbol,
        args: Box<[Expr]>,
        place: Place,
    },
    /// Whether the guards have a match (or, with `false`, have none).
    Any(Box<[Guard]>, bool),
    Fold(Box<Fold>),
}

#[derive(Clone)]
pub(crate) struct Pointer {
    /// The cell of the variable and of the literal keys that follow it.
    pub(crate) start: Cell,
    pub(crate) keys: SmallVec<Key, 1>,
    pub(crate) default: Value,
    pub(crate) place: Place,
}

#[derive(Clone)]
#[repr(u8)]
pub(crate) enum Key {
    Name(Symbol),
    Slot(Slot),
    Text(Box<Template>),
    Computed(Box<Expr>),
}

#[derive(Clone)]
pub(crate) struct Template {
    pub(crate) pieces: Vec<Piece>,
    /// Equal for templates that give the same text from the same values.
    pub(crate) shape: Symbol,
    pub(crate) place: Place,
}

#[derive(Clone)]
pub(crate) enum Piece {
    Literal(Symbol),
    Slot(Slot),
    Variable(Pointer),
}

impl Pointer {
    /// Adds a key. Literal keys at the start are followed once, here.
    #[inline]
    pub(crate) fn push(&mut self, key: Key, state: &mut State) {
        match key {
            Key::Name(name) if self.keys.is_empty() => self.start = state.cell(self.start, name),
            key => self.keys.push(key),
        }
    }

    /// Whether two pointers in one frame are sure to name one cell.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let is_same_key = |keys: (&Key, &Key)| {
            matches!(keys, (Key::Slot(a), Key::Slot(b)) if a == b)
                || matches!(keys, (Key::Name(a), Key::Name(b)) if a == b)
        };
        self.start == other.start
            && self.keys.len() == other.keys.len()
            && self.keys.iter().zip(&other.keys).all(is_same_key)
    }

    /// Whether its keys are all names or slots.
    pub(crate) fn is_plain(&self) -> bool {
        self.keys.iter().all(|key| matches!(key, Key::Name(_) | Key::Slot(_)))
    }

    pub(crate) fn computed_keys(&self) -> impl Iterator<Item = &Expr> {
        self.keys.iter().filter_map(|key| if let Key::Computed(expr) = key { Some(&**expr) } else { None })
    }

    /// Calls `visit` on the pointers that its keys read.
    pub(crate) fn visit_inner(&self, visit: &mut impl FnMut(&Pointer)) {
        for key in &self.keys {
            match key {
                Key::Text(template) => template.visit_pointers(visit),
                Key::Computed(expr) => expr.visit_pointers(visit),
                Key::Name(_) | Key::Slot(_) => {}
            }
        }
    }

    /// It leaves out the computed keys, which are visited as expressions.
    pub(crate) fn visit_slots(&self, visit: &mut impl FnMut(Slot)) {
        self.keys.iter().for_each(|key| key.visit_slots(visit));
    }
}

impl Key {
    fn visit_slots(&self, visit: &mut impl FnMut(Slot)) {
        match self {
            Key::Name(_) | Key::Computed(_) => {}
            Key::Slot(slot) => visit(*slot),
            Key::Text(template) => template.visit_slots(visit),
        }
    }
}

impl Template {
    fn visit_slots(&self, visit: &mut impl FnMut(Slot)) {
        for piece in &self.pieces {
            if let Piece::Slot(slot) = piece {
                visit(*slot);
            }
        }
    }

    fn visit_pointers(&self, visit: &mut impl FnMut(&Pointer)) {
        for piece in &self.pieces {
            if let Piece::Variable(pointer) = piece {
                visit(pointer);
            }
        }
    }
}

impl Expr {
    /// Stands in for what could not be read.
    pub(crate) const FAULTY: Self = Self::Literal(Value::NULL);

    #[inline(never)]
    pub(crate) fn equality(a: Self, b: Self, wanted: bool) -> Self {
        match a {
            Expr::Read(pointer) => Expr::Is(Box::new((*pointer, b)), wanted),
            a => Expr::Equal(Box::new([a, b]), wanted),
        }
    }

    pub(crate) fn is_set(pointer: Pointer) -> Self {
        let default = Expr::Literal(pointer.default);
        Expr::Is(Box::new((pointer, default)), false)
    }

    pub(crate) fn may_be_boolean(&self) -> bool {
        match self {
            Expr::Literal(value) => value.truth().is_some(),
            other => !matches!(other, Expr::List(_) | Expr::Object(_) | Expr::Text(_)),
        }
    }

    /// Calls `visit` on the expression and on each one inside it.
    pub(crate) fn visit<'e>(&'e self, visit: &mut impl FnMut(&'e Expr)) {
        visit(self);
        let mut all = |exprs: &'e [Expr]| exprs.iter().for_each(|expr| expr.visit(visit));
        match self {
            Expr::Read(pointer) | Expr::Exists(pointer) | Expr::Derived(pointer) => {
                pointer.computed_keys().map(std::slice::from_ref).for_each(all)
            }
            Expr::Is(pair, _) => {
                pair.0.computed_keys().chain([&pair.1]).map(std::slice::from_ref).for_each(all)
            }
            Expr::Fold(fold) => [&fold.source, &fold.element]
                .into_iter()
                .chain(&fold.filter)
                .map(std::slice::from_ref)
                .for_each(all),
            Expr::Equal(pair, _) | Expr::Related { ends: pair, .. } => all(&pair[..]),
            Expr::List(inputs)
            | Expr::Object(inputs)
            | Expr::Call { inputs, .. }
            | Expr::Host { args: inputs, .. } => {
                all(inputs);
            }
            Expr::Switch { inputs, cases, .. } => {
                all(&inputs[..]);
                cases.iter().for_each(|(_, case)| all(std::slice::from_ref(case)));
            }
            Expr::Any(guards, _) => {
                guards.iter().filter_map(Guard::expr).for_each(|expr| all(std::slice::from_ref(expr)))
            }
            Expr::Literal(_) | Expr::Slot(_) | Expr::Text(_) | Expr::Random { .. } => {}
        }
    }

    /// Calls `visit` on every pointer that the expression may read.
    pub(crate) fn visit_pointers(&self, visit: &mut impl FnMut(&Pointer)) {
        fn within(pointer: &Pointer, visit: &mut impl FnMut(&Pointer)) {
            visit(pointer);
            for key in &pointer.keys {
                if let Key::Text(template) = key {
                    template.visit_pointers(visit);
                }
            }
        }
        self.visit(&mut |expr| match expr {
            Expr::Read(pointer) | Expr::Exists(pointer) | Expr::Derived(pointer) => within(pointer, visit),
            Expr::Is(pair, _) => within(&pair.0, visit),
            Expr::Text(template) => template.visit_pointers(visit),
            Expr::Any(guards, _) => guards.iter().for_each(|guard| {
                if let Guard::Each(_, pointer) = guard {
                    within(pointer, visit);
                }
            }),
            _ => {}
        });
    }

    /// Whether its value may be, or hold, one that it has read. Arithmetic and tests make new ones.
    pub(crate) fn may_pass_on_values(&self) -> bool {
        match self {
            Expr::Slot(_) | Expr::Read(_) | Expr::List(_) | Expr::Object(_) | Expr::Switch { .. } => true,
            Expr::Call { node, .. } => matches!(node.rule, Rule::Select | Rule::Extract | Rule::Item),
            _ => false,
        }
    }

    /// Calls `visit` on every slot of its frame that the expression may read. A fold's own slots come after those.
    pub(crate) fn visit_slots(&self, visit: &mut impl FnMut(Slot)) {
        let mut end = Slot::MAX;
        self.visit(&mut |expr| {
            if let Expr::Fold(fold) = expr {
                end = end.min(fold.slot)
            }
        });
        let visit = &mut |slot| {
            if slot < end {
                visit(slot)
            }
        };
        self.visit_pointers(&mut |pointer| pointer.visit_slots(visit));
        self.visit(&mut |expr| match expr {
            Expr::Slot(slot) => visit(*slot),
            Expr::Text(template) => template.visit_slots(visit),
            Expr::Random { slots, .. } => (0..*slots).for_each(&mut *visit),
            _ => {}
        });
    }
}
