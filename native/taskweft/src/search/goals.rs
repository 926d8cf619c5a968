//! Goals and multigoals.

use smallvec::SmallVec;

use super::explain::blame_binding;
use super::{Choice, Search, Work};
use crate::error::Result;
use crate::model::{Binding, Form, Goal};
use crate::state::Value;

/// What a goal finds from some binding on.
#[derive(Default)]
struct Unmet {
    first: Option<u32>,
    /// The binding to work on, its method, and the method's arguments.
    chosen: Option<(u32, u32, SmallVec<[Value; 3]>)>,
    /// There is one that is not chosen.
    has_more: bool,
}

impl<'d> Search<'d> {
    /// Calls the method of an unmet binding, and puts the goal back after it.
    #[inline(never)]
    pub(super) fn pursue(&mut self, form: &'d Form, goal: &'d Goal, choice: &Choice) -> Result<bool> {
        self.tick(4)?;
        self.collect_accesses();
        let (node, first) = (choice.node, self.agenda.len());
        let Unmet { first: first_unmet, chosen, has_more } = self.find_unmet(goal, choice)?;
        let index = chosen.as_ref().map_or(0, |(index, ..)| *index);
        if let Some((_, method, args)) = chosen {
            let parent = self.origin_of(node);
            self.agenda.push(Work::Method(method), args, parent);
            self.agenda.push_copy(Work::Again(form), node, parent);
            self.note_headway(
                goal,
                node,
                first + 1,
                first_unmet.filter(|_| choice.alternative == 0).unwrap_or(0),
            );
        } else if has_more || choice.nth > 0 {
            self.testify(None)?;
            return Ok(false);
        }
        self.open_scope(None)?;
        if has_more {
            self.choices.push(Choice { nth: choice.nth + 1, alternative: index + 1, ..*choice });
        }
        self.descend(first, choice.nth, index);
        Ok(true)
    }

    fn find_unmet(&mut self, goal: &Goal, choice: &Choice) -> Result<Unmet> {
        let (from, args) = self.first_in_doubt(goal, choice.node, choice.alternative)?;
        let bindings =
            Binding::with_args(&goal.bindings[from as usize..], &self.agenda.args(choice.node)[args..]);
        let mut unmet = Unmet::default();
        for ((binding, keys, wanted), index) in bindings.zip(from..) {
            self.world.state.spend(2)?;
            let (found, false) = self.world.meets(binding, keys, wanted)? else { continue };
            (unmet.first, unmet.has_more) = (unmet.first.or(Some(index)), true);
            match binding.method {
                _ if unmet.chosen.is_some() => break,
                Some(method) => {
                    let mut args = SmallVec::from(keys);
                    args.extend(
                        (keys.is_empty() && self.domain.methods[method as usize].arity == 2)
                            .then_some(Value::NULL),
                    );
                    args.push(wanted);
                    (unmet.chosen, unmet.has_more) = (Some((index, method, args)), false);
                }
                None => blame_binding(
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
        Ok(unmet)
    }

    /// The node under which a goal's work is shown, however often the goal has been put back.
    pub(super) fn origin_of(&self, node: u32) -> u32 {
        let found = self.agenda.node(node);
        if matches!(found.work, Work::Form(_)) { node } else { found.parent }
    }
}
