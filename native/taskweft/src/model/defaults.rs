//! Pointers that lead into the list which an unset key reads as.

use super::{Key, Names, Pointer};
use crate::diagnostics::Place;
use crate::state::{Cell, Kind, State, Value};

impl Names {
    /// For a pointer that ends in a written-out `-`, or in an index of its variable's default: the pointer to
    /// the list, and what the item reads as while that is unset.
    pub(crate) fn list_of(&self, pointer: &Pointer, state: &State) -> Option<(Pointer, Value)> {
        let last = state.origin(pointer.start);
        let key = match pointer.keys.last() {
            Some(Key::Name(key)) => *key,
            None if last.depth > 1 => last.key,
            _ => return None,
        };
        let variable = self.variable_of(pointer.start, state);
        let item = match variable.default.kind {
            Kind::Null if variable.declared_type.is_some() => return None,
            Kind::List | Kind::Null if state.text(key) == "-" => variable.default,
            Kind::List => state.items(variable.default)[state.position(variable.default, key)?],
            _ => return None,
        };
        // As deep as the variable has objects, a number is a key like any other.
        let firsts = std::iter::successors(Some(variable.cell), |cell| state.first_child(*cell));
        let objects = firsts.take_while(|cell| state.raw(*cell).is_branch()).count();
        let mut list = Pointer { default: variable.default, ..pointer.clone() };
        if list.keys.pop().is_none() {
            list.start = last.parent;
        }
        (last.depth as usize + pointer.keys.len() > 1 + objects).then_some((list, item))
    }

    #[inline]
    pub(crate) fn default_at(&self, pointer: &Pointer, state: &State) -> Value {
        let list = (pointer.default.kind == Kind::List).then(|| self.list_of(pointer, state));
        list.flatten().map_or(pointer.default, |(_, item)| item)
    }

    /// As `list_of`, for a cell that a caller names.
    pub(crate) fn list_above(&self, cell: Cell, state: &State) -> Option<(Pointer, Value)> {
        let pointer =
            Pointer { start: cell, keys: Default::default(), default: Value::NULL, place: Place::NOWHERE };
        self.list_of(&pointer, state)
    }
}
