//! The arguments with which `achieve` may call an action.

use super::keys;
use super::reader::Reader;
use super::templates::Use;
use crate::json::Json;
use crate::model::{Action, Expr, Guard, Ranges, Step};

impl<'j> Reader<'j, '_> {
    /// A range may use the parameters before its own. The guards that open the body narrow the choice early.
    pub(super) fn ranges(
        &mut self,
        json: Option<Json<'j>>,
        arity: u32,
        body: &[Step],
    ) -> Option<Box<Ranges>> {
        if json.is_none() && arity > 0 {
            return None;
        }
        let (json, scope) = (self.object(json, "ranges"), std::mem::take(&mut self.scope));
        let params = &scope[..scope.len().min(arity as usize)];
        for (key, value) in json
            .entries()
            .filter(|(key, _)| !keys::is_note(key) && params.iter().all(|(param, _)| param != key))
        {
            self.unknown(value.key_place(), "parameter", key, params.iter().map(|(param, _)| *param));
        }
        let (frame, mut binds) = (self.next_slot, Vec::new());
        for &(name, slot) in params {
            if let Some(range) = json.get(name) {
                let (pointer, cursor) =
                    (self.pointer(range, Use::Read), self.declare("", Guard::EACH_SLOTS, range.place));
                binds.extend([Guard::Each(cursor, pointer), Guard::Bind(slot, Expr::Slot(cursor))]);
            }
            if json.get(name).is_none() {
                self.warn(
                    json.place,
                    format!("parameter `{name}` has no range, so `achieve` cannot use this action"),
                    None,
                );
            }
            self.scope.push((name, slot));
        }
        let opening = body.iter().take_while(|step| matches!(step, Step::Check(..) | Step::Bind(..)));
        let checks = opening.filter_map(|step| {
            let Step::Check(expr, place) = step else { return None };
            let mut needs_more = false;
            expr.visit_slots(&mut |slot| needs_more |= (arity..frame).contains(&slot));
            expr.visit(&mut |inner| needs_more |= matches!(inner, Expr::Random { .. }));
            (!needs_more).then(|| (expr.clone(), *place))
        });
        let is_whole = binds.len() == 2 * arity as usize;
        let now = if arity == 0 { Vec::new() } else { Guard::with_checks(binds, checks) };
        // The body judges them again, in their written order.
        let lenient =
            |guard| if let Guard::Check(expr, place) = guard { Guard::Preview(expr, place) } else { guard };
        is_whole.then(|| Box::new(Ranges { now: now.into_iter().map(lenient).collect(), ever: Vec::new() }))
    }

    /// Once it is known which variables change: keeps of each action's ranges what holds in every state.
    pub(super) fn settle_ranges(&self, actions: &mut [Action]) {
        let is_constant = |guard: &&Guard| {
            let mut is_constant = true;
            guard.expr().inspect(|expr| {
                expr.visit_pointers(&mut |pointer| {
                    is_constant &= !self.names.variable_of(pointer.start, &self.state).written
                });
            });
            is_constant
        };
        for ranges in actions.iter_mut().filter_map(|action| action.ranges.as_mut()) {
            ranges.ever = vec![ranges.now.iter().filter(is_constant).cloned().collect()];
        }
    }
}
