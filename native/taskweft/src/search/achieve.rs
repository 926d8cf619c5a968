//! `achieve` as a task: a forward search gives its steps, one way for each state in which the goal holds.

use super::course::Ending;
use super::{Choice, Search, Work, explain};
use crate::error::Result;
use crate::forward::{Forward, Quest, applicable};
use crate::model::{Achieve, Binding, Call, Form};
use crate::state::{FingerprintMap, Value};

/// `Choice::alternative` while the forward search lasts. From 1 on, single steps are tried.
const SEARCHING: u32 = 0;

impl<'d> Search<'d> {
    #[inline(never)]
    pub(super) fn achieve(
        &mut self,
        form: &'d Form,
        achieve: &'d Achieve,
        mut choice: Choice,
    ) -> Result<bool> {
        let args = self.agenda.args(choice.node).to_vec();
        let course = self.course.as_deref();
        let given = course.and_then(|course| match &course.ending {
            _ if self.steps.len() < course.forced.len() => Some(course.forced.get(self.steps.len()).cloned()),
            Ending::Open => None,
            Ending::Exact => Some(None),
            Ending::Partial(next) => Some(next.clone()),
        });
        let is_stepwise = matches!(self.agenda.node(choice.node).work, Work::Stepwise(_));
        if choice.alternative == SEARCHING && given.is_none() && !is_stepwise {
            if let Some(path) = self.next_path(achieve, &args)? {
                self.put_steps(form, &path, None)?;
                self.choices.push(Choice { nth: choice.nth + 1, ..choice });
                return Ok(true);
            }
            // Only the cheapest way to each state has been tried, and a dearer one may keep a time limit.
            if choice.nth == 0 || !self.memory.time_has_mattered() {
                return self.blame_goal(achieve, &args, choice).map(|()| false);
            }
        }
        if choice.alternative == SEARCHING {
            choice.alternative = 1;
            if self.world.has_achieved(achieve, &args)? {
                self.put_steps(form, &[], None)?;
                self.choices.push(choice);
                return Ok(true);
            }
        }
        let (candidates, again) = match given {
            Some(call) => (
                Vec::from_iter(
                    call.filter(|call| self.domain.actions[call.action as usize].ranges.is_some()),
                ),
                Work::Again(form),
            ),
            None => (applicable(self.domain, &mut self.world)?, Work::Stepwise(form)),
        };
        let Some(call) = candidates.get(choice.alternative as usize - 1) else { return Ok(false) };
        self.put_steps(form, std::slice::from_ref(call), Some(again))?;
        self.choices.push(Choice { alternative: choice.alternative + 1, ..choice });
        Ok(true)
    }

    fn next_path(&mut self, achieve: &'d Achieve, args: &[Value]) -> Result<Option<Vec<Call>>> {
        let entry = self.log.len() as u32;
        let mut barred = FingerprintMap::default();
        let banned = self.course.iter().flat_map(|course| &course.history.banned).map(Call::print);
        banned
            .chain(self.avoided().flat_map(|calls| calls.keys()))
            .for_each(|call| _ = barred.insert(call, ()));
        let ceiling = self.cost_ceiling()?;
        let fast = (achieve.fast || self.problem.fast) && self.problem.minimize.is_none();
        // Where any plan will do, which one is found must not depend on where a slice ends.
        if fast || self.domain.traits.unranked {
            self.world.state.meter.leave_slice()?;
        }
        let doubts = self.world.doubts.take();
        let mut quest = Quest {
            domain: self.domain,
            world: &mut self.world,
            goal: achieve,
            args,
            barred: &barred,
            ceiling,
        };
        let found = (|| {
            if self.forwards.last().is_none_or(|(at, _)| *at != entry) {
                self.forwards.push((entry, Forward::new(&mut quest, fast, self.problem.traits.random)?));
            }
            self.forwards.last_mut().map_or(Ok(None), |(_, forward)| forward.next_path(&mut quest))
        })();
        self.world.doubts = doubts;
        found
    }

    /// In the log, the way is twice the number of steps, plus one if the goal is put back after them.
    fn put_steps(&mut self, form: &'d Form, steps: &[Call], again: Option<Work<'d>>) -> Result<()> {
        let (node, first) = (self.head, self.agenda.len());
        let parent = self.origin_of(node);
        if let (Form::Achieve(achieve), true) = (form, self.collect_accesses()) {
            for (binding, keys, wanted) in Binding::with_args(&achieve.bindings, self.agenda.args(node)) {
                self.world.meets(binding, keys, wanted)?;
            }
        }
        self.open_scope(None)?;
        steps
            .iter()
            .for_each(|call| self.agenda.push(Work::Action(call.action), call.args.iter().copied(), parent));
        again.inspect(|again| self.agenda.push_copy(*again, node, parent));
        self.descend(first, 2 * steps.len() as u32 + u32::from(again.is_some()), 0);
        Ok(())
    }

    pub(super) fn follow_achieve(&mut self, way: u32) -> Result<bool> {
        let (Work::Form(form) | Work::Again(form) | Work::Stepwise(form)) = self.agenda.node(self.head).work
        else {
            return Ok(false);
        };
        let (done, count) = (self.steps.len(), way as usize / 2);
        let known = &self.course().forced;
        let steps = known[done.min(known.len())..(done + count).min(known.len())].to_vec();
        self.put_steps(form, &steps, (way % 2 == 1).then_some(Work::Again(form))).map(|()| true)
    }

    fn blame_goal(&mut self, achieve: &Achieve, args: &[Value], choice: Choice) -> Result<()> {
        if self.world.doubts.is_none() || choice.nth > 0 {
            return Ok(());
        }
        let mut unmet = Vec::new();
        for (binding, keys, wanted) in Binding::with_args(&achieve.bindings, args) {
            let (found, is_met) = self.world.meets(binding, keys, wanted)?;
            let is_hopeless = self
                .forwards
                .last()
                .is_some_and(|(_, forward)| forward.rules_out(&mut self.world, binding, keys, wanted));
            unmet.extend((!is_met).then_some((binding, keys, (found, wanted), is_hopeless)));
        }
        let any_hopeless = unmet.iter().any(|(.., is_hopeless)| *is_hopeless);
        let why = if any_hopeless {
            "and no steps can bring that about"
        } else {
            "and no steps reach the whole goal"
        };
        for (binding, keys, values, _) in
            unmet.iter().filter(|(.., is_hopeless)| *is_hopeless == any_hopeless)
        {
            explain::blame_binding(&mut self.world, binding, keys, *values, why);
        }
        if unmet.is_empty() {
            self.world.raise_doubt(achieve.place, |_, _| "no steps reach the goal".to_owned());
        }
        self.testify(None)
    }
}
