//! Goals and multigoals.

use super::{Choice, Search, Work};
use crate::error::Result;
use crate::model::{Binding, Form, Goal};
use crate::state::Value;

impl<'d> Search<'d> {
    /// Calls the method of an unmet binding, and puts the goal back after it.
    #[inline(never)]
    pub(super) fn pursue(&mut self, form: &'d Form, goal: &'d Goal, choice: Choice) -> Result<bool> {
        self.tick(2 * goal.bindings.len() as u32)?;
        self.collect_accesses();
        let (node, first) = (choice.node, self.agenda.len());
        let (mut chosen, mut has_more) = (None, false);
        let bindings = Binding::with_args(&goal.bindings, self.agenda.args(node)).zip(0..);
        for ((binding, keys, wanted), index) in bindings.skip(choice.alternative as usize) {
            let (found, is_met) = self.world.meets(binding, keys, wanted)?;
            if is_met {
                continue;
            }
            has_more = true;
            match binding.method {
                _ if chosen.is_some() => break,
                Some(method) => {
                    (chosen, has_more) =
                        (Some((index, method, smallvec::SmallVec::<[Value; 3]>::from(keys), wanted)), false)
                }
                None => super::explain::blame_binding(
                    &mut self.world,
                    binding,
                    keys,
                    (found, wanted),
                    "and no method is named after it",
                ),
            }
            if !goal.any_order {
                break;
            }
        }
        if let Some((_, method, mut args, wanted)) = chosen.clone() {
            args.extend(
                (args.is_empty() && self.domain.methods[method as usize].arity == 2).then_some(Value::NULL),
            );
            let parent = self.origin_of(node);
            self.agenda.push(Work::Method(method), args.into_iter().chain([wanted]), parent);
            self.agenda.push_copy(Work::Again(form), node, parent);
        } else if has_more || choice.nth > 0 {
            self.testify(None)?;
            return Ok(false);
        }
        self.open_scope(None)?;
        let index = chosen.map_or(0, |(index, ..)| index);
        if has_more {
            self.choices.push(Choice { nth: choice.nth + 1, alternative: index + 1, ..choice });
        }
        self.descend(first, choice.nth, index);
        Ok(true)
    }

    /// The node under which a goal's work is shown, however often the goal has been put back.
    pub(super) fn origin_of(&self, node: u32) -> u32 {
        let found = self.agenda.node(node);
        if matches!(found.work, Work::Form(_)) { node } else { found.parent }
    }
}
