//! Most choices are followed by tests of facts about the chosen key, which most keys fail.
//! Those that are sure to fail are passed over here, without a frame or an expression.
//!
//! It assumes that a value which is `is_identified` equals only itself, and that the key names a cell directly
//! under the pointer's start. A key is kept wherever either is in doubt, and the guards then decide.

use super::World;
use crate::error::Result;
use crate::model::{Expr, Guard, Key, Slot};
use crate::state::{Cell, Value};

/// Under `parent`, a key must hold `value` or, if that is not `wanted`, anything else.
#[derive(Clone, Copy)]
struct Fact {
    parent: Cell,
    default: Value,
    value: Value,
    wanted: bool,
}

impl World<'_> {
    /// The first key from `next` on that may pass the guards which follow the choice of `slot`.
    #[inline(never)]
    pub(super) fn sift(
        &mut self,
        mut next: Option<Cell>,
        slot: Slot,
        guards: &[Guard],
    ) -> Result<Option<Cell>> {
        const BETWEEN_POLLS: usize = 1024;
        let mut facts = smallvec::SmallVec::<Fact, 4>::new();
        for guard in guards.iter().take(4) {
            match guard {
                Guard::Check(expr @ Expr::Is(pair, _), _)
                    if matches!(pair.1, Expr::Literal(_) | Expr::Slot(_)) =>
                {
                    facts.extend(self.fact_about(slot, expr))
                }
                Guard::Bind(_, Expr::Read(_)) => {}
                _ => break,
            }
        }
        let (state, facts, mut count) = (&mut self.state, &facts[..], 0);
        while let Some(cell) = next.filter(|_| count < BETWEEN_POLLS) {
            let key = state.origin(cell).key;
            let fails = |fact: &Fact| {
                let held = state.recent_child(fact.parent, key).map_or(Value::ABSENT, |cell| state.raw(cell));
                let held = held.or(fact.default);
                held.is_identified() && (held == fact.value) != fact.wanted
            };
            if !facts.iter().any(fails) {
                break;
            }
            (next, count) = (state.next_sibling(cell), count + 1);
        }
        state.spend(count).map(|()| next)
    }

    #[inline(always)]
    fn fact_about(&self, slot: Slot, test: &Expr) -> Option<Fact> {
        let Expr::Is(pair, wanted) = test else { return None };
        let (pointer, value) = match &**pair {
            (pointer, Expr::Literal(value)) => (pointer, *value),
            (pointer, Expr::Slot(earlier)) if *earlier < slot => (pointer, self.slots[*earlier as usize]),
            _ => return None,
        };
        let is_plain = matches!(pointer.keys[..], [Key::Slot(key)] if key == slot)
            && value.is_identified()
            && (!self.state.has_lists() || self.state.raw(pointer.start).is_branch());
        is_plain.then_some(Fact { parent: pointer.start, default: pointer.default, value, wanted: *wanted })
    }
}
