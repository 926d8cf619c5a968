//! Comparisons of a typed variable with a literal that it can never hold, such as `"true"` for a `bool`.
//! Actions are not held to a type, so they are judged once it is known what the actions write.

use super::reader::{Mode, Reader};
use crate::diagnostics::{Finding, Place};
use crate::model::{EXACT_COSTS, Expr, Pointer, Type};
use crate::state::{Cell, Kind, Value};

pub(super) struct Comparison {
    /// A cell of the variable.
    cell: Cell,
    literal: Value,
    is_equality: bool,
    place: Place,
}

impl Reader<'_, '_> {
    /// Notes the two sides of an `eq`, a `neq` or an ordering.
    #[inline]
    pub(super) fn compare(&mut self, a: &Expr, b: &Expr, is_equality: bool, place: Place) {
        match (a, b) {
            (Expr::Literal(a), Expr::Literal(b)) => {
                [*a, *b].into_iter().for_each(|side| self.check_bare_pointer(side, place))
            }
            (Expr::Literal(literal), other) | (other, Expr::Literal(literal)) => {
                let cell = match other {
                    Expr::Read(pointer) => {
                        self.note_threshold(pointer, *literal);
                        Some(pointer.start)
                    }
                    Expr::Slot(slot) => {
                        self.typed_slots.iter().find(|(known, _)| known == slot).map(|(_, cell)| *cell)
                    }
                    _ => None,
                };
                cell.inspect(|cell| self.compare_cell(*cell, *literal, is_equality, place));
            }
            _ => {}
        }
    }

    /// A runner need not hear of a number that stays between the same thresholds.
    #[inline]
    fn note_threshold(&mut self, pointer: &Pointer, literal: Value) {
        let origin = self.state.origin(pointer.start);
        if let Some(number) = literal.number().filter(|number| number.abs() < EXACT_COSTS)
            && origin.depth == 1
            && pointer.keys.is_empty()
            && self.mode != Mode::Request
        {
            self.names.to_mut().variables[origin.variable as usize].thresholds.push(number);
        }
    }

    #[inline]
    pub(super) fn compare_cell(&mut self, cell: Cell, literal: Value, is_equality: bool, place: Place) {
        if self.is_typed(cell) {
            self.comparisons.push(Comparison { cell, literal, is_equality, place });
        }
    }

    #[inline]
    pub(super) fn is_typed(&self, cell: Cell) -> bool {
        cell != Cell::ROOT && self.names.variable_of(cell, &self.state).declared_type.is_some()
    }

    /// A comparison of two literals is constant. If one is a pointer to a variable, a read was meant.
    #[cold]
    fn check_bare_pointer(&mut self, side: Value, place: Place) {
        let Some(text) = side.symbol().map(|text| self.state.text(text)) else { return };
        let name = text.strip_prefix('/').and_then(|path| self.state.find(path.split('/').next()?));
        if name.is_some_and(|name| self.state.child(Cell::ROOT, name).is_some()) {
            let finding = Finding::error(place, format!("\"{text}\" is compared as text, and is not read"));
            let help = format!(r#"write {{"pointer/get": "{text}"}}"#);
            self.report(finding.help(help));
        }
    }

    pub(super) fn check_comparisons(&mut self) {
        for comparison in std::mem::take(&mut self.comparisons) {
            let variable = self.names.variable_of(comparison.cell, &self.state);
            let Some(wanted) =
                variable.declared_type.filter(|_| !self.may_hold(&comparison, comparison.literal))
            else {
                continue;
            };
            let (name, literal) = (self.state.text(variable.name), self.state.show(comparison.literal));
            self.error(
                comparison.place,
                format!("`{name}` holds {}, so it can never be compared with {literal}", wanted.in_words()),
            );
        }
    }

    fn may_hold(&self, comparison: &Comparison, literal: Value) -> bool {
        let variable = self.names.variable_of(comparison.cell, &self.state);
        let (items, writes) = (self.state.items(literal), variable.writes);
        self.state.meter.charge(items.len());
        writes.has_literal(literal.kind)
            || match (variable.declared_type, literal.kind) {
                (_, Kind::Object) => {
                    items.iter().skip(1).step_by(2).all(|item| self.may_hold(comparison, *item))
                }
                (_, Kind::Null) => variable.default == Value::NULL || writes.computes(),
                (Some(Type::Int), Kind::Float) => {
                    !comparison.is_equality || literal.simplified().kind == Kind::Int || writes.computes()
                }
                (Some(Type::Floats(count)), Kind::List) => {
                    (items.len() == count || variable.written)
                        && items.iter().all(|item| item.number().is_some())
                }
                (Some(Type::Int | Type::Float | Type::Floats(_)), Kind::Int | Kind::Float)
                | (Some(Type::Bool), Kind::Bool)
                | (Some(Type::Text), Kind::Text)
                | (None, _) => true,
                _ => false,
            }
    }
}
