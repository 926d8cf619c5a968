//! Values as the search sees them: two words, with strings, lists and objects held by number.

use std::cmp::Ordering;

/// An interned string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(pub(crate) u32);

/// A location in the state: a variable, or a key under another cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cell(pub(crate) u32);

impl Cell {
    /// The variables are its keys. It is no cell's child or sibling, so it also ends lists of cells.
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u64)]
pub(crate) enum Kind {
    Null,
    Bool,
    Int,
    Text,
    Float,
    List,
    Object,
    /// Held only by a cell that has keys under it.
    Branch,
    /// Held only by a cell that is not set.
    Absent,
}

impl Kind {
    /// How far apart a list's items are, or an object's keys, which alternate with their values.
    #[inline]
    pub(crate) fn stride(self) -> usize {
        if self == Kind::Object { 2 } else { 1 }
    }
}

/// `==` is identity. Documents compare with `State::equal`, under which `1` and `1.0` are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub(crate) kind: Kind,
    pub(crate) bits: u64,
}

impl Value {
    pub(crate) const NULL: Self = Self { kind: Kind::Null, bits: 0 };
    pub(crate) const TRUE: Self = Self { kind: Kind::Bool, bits: 1 };
    pub(crate) const FALSE: Self = Self { kind: Kind::Bool, bits: 0 };
    pub(crate) const BRANCH: Self = Self { kind: Kind::Branch, bits: 0 };
    pub(crate) const ABSENT: Self = Self { kind: Kind::Absent, bits: 0 };

    #[inline]
    pub(crate) fn int(self) -> Option<i64> {
        (self.kind == Kind::Int).then_some(self.bits as i64)
    }

    #[inline]
    pub(crate) fn number(self) -> Option<f64> {
        match self.kind {
            Kind::Int => Some(self.bits as i64 as f64),
            Kind::Float => Some(f64::from_bits(self.bits)),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn symbol(self) -> Option<Symbol> {
        (self.kind == Kind::Text).then_some(Symbol(self.bits as u32))
    }

    /// The value where a boolean is wanted: null counts as false.
    #[inline]
    pub(crate) fn truth(self) -> Option<bool> {
        matches!(self.kind, Kind::Bool | Kind::Null).then_some(self.bits != 0)
    }

    #[inline]
    pub fn is_absent(self) -> bool {
        self.kind == Kind::Absent
    }

    /// The value, or `default` for a cell that is not set.
    #[inline(always)]
    pub(crate) fn or(self, default: Self) -> Self {
        if self.is_absent() { default } else { self }
    }

    /// An integer in place of a float that equals one.
    pub fn simplified(self) -> Self {
        let whole = self.number().map(|number| Self::from(number as i64));
        whole.filter(|whole| whole.order(self).is_some_and(Ordering::is_eq)).unwrap_or(self)
    }

    /// Whether it is equal only to what is identical.
    #[inline]
    pub(crate) fn is_identified(self) -> bool {
        matches!(self.kind, Kind::Null | Kind::Bool | Kind::Int | Kind::Text)
    }

    pub fn is_branch(self) -> bool {
        self.kind == Kind::Branch
    }

    #[inline]
    pub(crate) fn is_compound(self) -> bool {
        matches!(self.kind, Kind::List | Kind::Object)
    }

    /// The exact order of two numbers; none with NaN or with anything else.
    #[inline]
    pub(crate) fn order(self, other: Self) -> Option<Ordering> {
        let rounded = || self.number()?.partial_cmp(&other.number()?);
        match (self.int(), other.int()) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            // A large integer may only round to the float that it seems to equal.
            (Some(a), None) => Some(rounded()?.then(i128::from(a).cmp(&(other.number()? as i128)))),
            (None, Some(b)) => Some(rounded()?.then((self.number()? as i128).cmp(&i128::from(b)))),
            (None, None) => rounded(),
        }
    }
}

impl From<bool> for Value {
    #[inline]
    fn from(bool: bool) -> Self {
        Self { kind: Kind::Bool, bits: bool.into() }
    }
}

impl From<i64> for Value {
    #[inline]
    fn from(int: i64) -> Self {
        Self { kind: Kind::Int, bits: int as u64 }
    }
}

impl From<f64> for Value {
    #[inline]
    fn from(float: f64) -> Self {
        Self { kind: Kind::Float, bits: float.to_bits() }
    }
}

impl From<Symbol> for Value {
    #[inline]
    fn from(symbol: Symbol) -> Self {
        Self { kind: Kind::Text, bits: symbol.0.into() }
    }
}
