//! Ground formulas and arithmetic. Each is stored once, and is simplified as it is made.

use std::cell::Cell;
use std::hash::Hash;
use std::ops::Not;

use indexmap::IndexSet;

/// An atom or a [`Test`], perhaps negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Formula(u32);

impl Formula {
    pub(super) const TRUE: Self = Self(2);
    pub(super) const FALSE: Self = Self(3);
    /// Stands for what cannot be ground. A relaxation takes both it and its negation to hold.
    pub(super) const UNKNOWN: Self = Self(6);

    #[inline]
    pub(super) fn atom(atom: u32) -> Self {
        Self(atom << 2)
    }

    pub(super) fn of(holds: bool) -> Self {
        if holds { Self::TRUE } else { Self::FALSE }
    }

    #[inline]
    pub(super) fn as_atom(self) -> Option<u32> {
        (self.0 & 2 == 0).then_some(self.0 >> 2)
    }

    #[inline]
    pub(super) fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    #[inline]
    pub(super) fn negated_if(self, negates: bool) -> Self {
        if negates { !self } else { self }
    }
}

impl Not for Formula {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        if self == Self::UNKNOWN { self } else { Self(self.0 ^ 1) }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Test {
    True,
    Unknown,
    /// Whether a number is above zero. Every comparison is made of this.
    Positive(Number),
    /// Whether a numeric variable has a value.
    Defined(u32),
    /// Whether so many of the parts hold: `and` with all of them, and `or` with one.
    AtLeast(u32, Box<[Formula]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Number(u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    Product,
    Quotient,
    Min,
    Max,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Term {
    /// The bits of a float.
    Constant(u64),
    Variable(u32),
    Sum(Box<[Number]>),
    Apply(Operation, Number, Number),
    If(Formula, Number, Number),
}

/// How deep an expression is, and how large with its shared parts counted each time.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    depth: u32,
    pub(super) size: u32,
    pub(super) is_inexact: bool,
}

impl Extent {
    fn around(parts: impl Iterator<Item = Self>) -> Self {
        parts.fold(Self { size: 1, ..Self::default() }, |whole, part| Self {
            depth: whole.depth.max(part.depth + 1),
            size: whole.size.saturating_add(part.size),
            is_inexact: whole.is_inexact | part.is_inexact,
        })
    }

    /// Evaluation recurses, and does not look at the clock.
    pub(super) fn is_too_large(self) -> bool {
        self.depth > 64 || self.size > 1 << 20
    }
}

#[derive(Clone)]
struct Arena<T> {
    items: IndexSet<T, foldhash::fast::RandomState>,
    extents: Vec<Extent>,
}

impl<T: Hash + Eq> Arena<T> {
    fn new() -> Self {
        Self { items: IndexSet::default(), extents: Vec::new() }
    }

    fn add(&mut self, item: T, extent: Extent) -> u32 {
        let (index, is_new) = self.items.insert_full(item);
        self.extents.extend(is_new.then_some(extent));
        index as u32
    }
}

#[derive(Clone)]
pub(super) struct Logic {
    tests: Arena<Test>,
    terms: Arena<Term>,
    /// The parts that have been evaluated since this was last taken.
    pub(super) work: Cell<usize>,
}

impl Default for Logic {
    fn default() -> Self {
        let mut tests = Arena::new();
        tests.add(Test::True, Extent::default());
        tests.add(Test::Unknown, Extent { is_inexact: true, ..Extent::default() });
        Self { tests, terms: Arena::new(), work: Cell::new(0) }
    }
}

impl Logic {
    /// What a formula that is no atom tests, its sign aside.
    #[inline]
    pub(super) fn test(&self, formula: Formula) -> &Test {
        &self.tests.items[formula.0 as usize >> 2]
    }

    #[inline]
    pub(super) fn term(&self, number: Number) -> &Term {
        &self.terms.items[number.0 as usize]
    }

    pub(super) fn extent(&self, formula: Formula) -> Extent {
        match formula.as_atom() {
            Some(_) => Extent { size: 1, ..Extent::default() },
            None => self.tests.extents[formula.0 as usize >> 2],
        }
    }

    pub(super) fn extent_of(&self, number: Number) -> Extent {
        self.terms.extents[number.0 as usize]
    }

    fn add_test(&mut self, test: Test, extent: Extent) -> Formula {
        if extent.is_too_large() { Formula::UNKNOWN } else { Formula(self.tests.add(test, extent) << 2 | 2) }
    }

    pub(super) fn at_least(&mut self, count: i64, mut parts: Vec<Formula>) -> Formula {
        let count = count - parts.iter().filter(|part| **part == Formula::TRUE).count() as i64;
        parts.retain(|part| ![Formula::TRUE, Formula::FALSE].contains(part));
        match parts[..] {
            _ if count <= 0 => Formula::TRUE,
            _ if count > parts.len() as i64 => Formula::FALSE,
            [only] => only,
            _ => {
                let extent = Extent::around(parts.iter().map(|part| self.extent(*part)));
                self.add_test(Test::AtLeast(count as u32, parts.into()), extent)
            }
        }
    }

    pub(super) fn all(&mut self, parts: Vec<Formula>) -> Formula {
        self.at_least(parts.len() as i64, parts)
    }

    pub(super) fn any(&mut self, parts: Vec<Formula>) -> Formula {
        self.at_least(1, parts)
    }

    /// With its negation moved inwards: how many of which parts must hold. None for a formula with no parts.
    pub(super) fn parts(&self, formula: Formula) -> Option<(usize, impl ExactSizeIterator<Item = Formula>)> {
        let Test::AtLeast(count, parts) = formula.as_atom().is_none().then(|| self.test(formula))? else {
            return None;
        };
        let count = if formula.is_negated() { parts.len() + 1 - *count as usize } else { *count as usize };
        Some((count, parts.iter().map(move |part| part.negated_if(formula.is_negated()))))
    }

    /// Adds the formulas that must all hold for this one to.
    pub(super) fn conjuncts(&self, formula: Formula, all: &mut impl Extend<Formula>) {
        match self.parts(formula) {
            Some((count, parts)) if count == parts.len() => parts.for_each(|part| self.conjuncts(part, all)),
            _ => all.extend((formula != Formula::TRUE).then_some(formula)),
        }
    }

    pub(super) fn positive(&mut self, number: Number) -> Formula {
        match self.as_constant(number) {
            Some(value) => Formula::of(value > 0.0),
            None => {
                self.add_test(Test::Positive(number), Extent::around([self.extent_of(number)].into_iter()))
            }
        }
    }

    pub(super) fn defined(&mut self, variable: u32) -> Formula {
        self.add_test(Test::Defined(variable), Extent::default())
    }

    pub(super) fn as_constant(&self, number: Number) -> Option<f64> {
        if let Term::Constant(bits) = self.term(number) { Some(f64::from_bits(*bits)) } else { None }
    }

    pub(super) fn constant(&mut self, value: f64) -> Number {
        self.number(Term::Constant(value.to_bits()))
    }

    pub(super) fn number(&mut self, term: Term) -> Number {
        let (parts, test) = match term {
            Term::If(Formula::TRUE, only, _) | Term::If(Formula::FALSE, _, only) => return only,
            Term::If(test, yes, no) => (&[yes, no][..], Some(self.extent(test))),
            Term::Apply(_, a, b) => (&[a, b][..], None),
            Term::Sum(ref parts) => (&parts[..], None),
            Term::Constant(_) | Term::Variable(_) => {
                return Number(self.terms.add(term, Extent { size: 1, ..Extent::default() }));
            }
        };
        if test.is_none() && parts.iter().all(|part| self.as_constant(*part).is_some()) {
            return self.constant(self.value_of(&term, &[]));
        }
        let extent = Extent::around(parts.iter().map(|part| self.extent_of(*part)).chain(test));
        Number(self.terms.add(term, extent))
    }

    /// A long sum stays flat.
    pub(super) fn plus(&mut self, a: Number, b: Number) -> Number {
        let parts = if let Term::Sum(parts) = self.term(a) { &parts[..] } else { &[a] };
        self.work.update(|work| work + parts.len());
        self.number(Term::Sum(parts.iter().copied().chain([b]).collect()))
    }

    pub(super) fn negation(&mut self, number: Number) -> Number {
        let factor = self.constant(-1.0);
        self.number(Term::Apply(Operation::Product, factor, number))
    }

    /// In a packed state, an atom is a bit and a numeric variable is a word.
    #[inline]
    pub(super) fn holds(&self, formula: Formula, state: &[u64]) -> bool {
        formula.is_negated()
            != match formula.as_atom() {
                Some(bit) => state[bit as usize / 64] >> (bit % 64) & 1 == 1,
                None => self.passes(self.test(formula), state),
            }
    }

    fn passes(&self, test: &Test, state: &[u64]) -> bool {
        match test {
            Test::True | Test::Unknown => true,
            Test::Positive(number) => self.value(*number, state) > 0.0,
            Test::Defined(word) => !f64::from_bits(state[*word as usize]).is_nan(),
            Test::AtLeast(count, parts) => {
                let (mut wanted, mut spare) = (*count as usize, parts.len() + 1 - *count as usize);
                let decisive = parts.iter().position(|part| {
                    *if self.holds(*part, state) { &mut wanted } else { &mut spare } -= 1;
                    wanted == 0 || spare == 0
                });
                self.work.update(|work| work + 2 + decisive.unwrap_or(0));
                wanted == 0
            }
        }
    }

    #[inline]
    pub(super) fn value(&self, number: Number, state: &[u64]) -> f64 {
        self.value_of(self.term(number), state)
    }

    fn value_of(&self, term: &Term, state: &[u64]) -> f64 {
        self.work.update(|work| work + 1);
        match *term {
            Term::Constant(bits) => f64::from_bits(bits),
            Term::Variable(word) => f64::from_bits(state[word as usize]),
            Term::Sum(ref parts) => parts.iter().fold(0.0, |sum, part| sum + self.value(*part, state)),
            Term::If(test, yes, no) => self.value(if self.holds(test, state) { yes } else { no }, state),
            Term::Apply(operation, a, b) => {
                let (a, b) = (self.value(a, state), self.value(b, state));
                match operation {
                    Operation::Product => a * b,
                    Operation::Quotient => a / b,
                    Operation::Min => a.min(b),
                    Operation::Max => a.max(b),
                }
            }
        }
    }

    /// Shows `visit` each atom and each numeric variable in a formula.
    pub(super) fn visit(&self, formula: Formula, visit: &mut impl FnMut(Leaf)) {
        self.work.update(|work| work + 1);
        match formula.as_atom().ok_or_else(|| self.test(formula)) {
            Ok(atom) => visit(Leaf::Atom(atom)),
            Err(Test::Positive(number)) => self.visit_number(*number, visit),
            Err(Test::Defined(variable)) => visit(Leaf::Variable(*variable)),
            Err(Test::AtLeast(_, parts)) => parts.iter().for_each(|part| self.visit(*part, visit)),
            Err(Test::True | Test::Unknown) => {}
        }
    }

    pub(super) fn visit_number(&self, number: Number, visit: &mut impl FnMut(Leaf)) {
        self.work.update(|work| work + 1);
        match *self.term(number) {
            Term::Constant(_) => {}
            Term::Variable(variable) => visit(Leaf::Variable(variable)),
            Term::Sum(ref parts) => parts.iter().for_each(|part| self.visit_number(*part, visit)),
            Term::Apply(_, a, b) => [a, b].into_iter().for_each(|part| self.visit_number(part, visit)),
            Term::If(test, yes, no) => {
                self.visit(test, visit);
                [yes, no].into_iter().for_each(|part| self.visit_number(part, visit));
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Leaf {
    Atom(u32),
    Variable(u32),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negated_count_holds_where_enough_of_the_negated_parts_do() {
        let mut logic = Logic::default();
        let two = logic.at_least(2, (0..4).map(Formula::atom).collect());
        let (count, parts) =
            logic.parts(!two).map(|(count, parts)| (count, Vec::from_iter(parts))).unwrap_or_default();
        let inward = logic.at_least(count as i64, parts);
        for state in 0..16_u64 {
            assert_eq!(logic.holds(inward, &[state]), state.count_ones() < 2);
        }
    }
}
