//! `achieve` as a task: a forward search gives its steps, one way for each state in which the goal holds.

use super::control::{Control, Dependency};
use super::goals::{origin_of, record_binding};
use super::refine::{Cursor, Refined};
use super::transpositions::Transpositions;
use crate::classical::{Aim, Effort, Forward, GoalQuery, applicable};
use crate::error::Result;
use crate::eval::World;
use crate::ids::{EntryId, NodeId};
use crate::model::{Achieve, Binding, Call, Calls, Form, Quality};
use crate::solution::{Phase, Solution, Work};
use crate::state::Value;

/// `Cursor::next` while the forward search lasts. From 1 on, single steps are tried.
const SEARCHING: u32 = 0;

/// The forward search of each `achieve` on the present path, which goes on when the machine backtracks to it.
#[derive(Default)]
pub(super) struct Forwards {
    searches: Vec<(EntryId, Forward)>,
    /// None where their work is not counted.
    pub(super) effort: Option<Effort>,
}

impl Forwards {
    pub(super) fn clear(&mut self) {
        self.searches.clear();
    }

    #[inline]
    pub(super) fn rewind(&mut self, entry: EntryId) {
        while self.searches.pop_if(|(own, _)| *own > entry).is_some() {}
    }

    /// What is proved of a lone top-level `achieve`. Beside other tasks, it reports only that some search has no proof.
    pub(super) fn quality(&self, solution: &Solution) -> Option<Quality> {
        let mut all = self.searches.iter().filter_map(|(_, forward)| forward.quality);
        let is_alone = || {
            !solution.is_repair()
                && solution.added.is_empty()
                && solution.problem.tasks(solution.domain).is_ok_and(|tasks| tasks.len() == 1)
        };
        match self.searches.len() {
            // The search over actions knows nothing of times, so a dearer plan that is less late may be better.
            1 if is_alone() => all.next().map(|quality| Quality {
                is_optimal: quality.is_optimal && solution.cost_so_far() == solution.cost_of_steps(),
                ..quality
            }),
            _ => all.any(|quality| !quality.is_optimal).then_some(Quality { is_optimal: false, bound: None }),
        }
    }

    pub(super) fn achieve<'d, C: Control<'d> + ?Sized>(
        &mut self,
        solution: &mut Solution<'d>,
        control: &mut C,
        node: NodeId,
        (form, achieve): (&'d Form, &'d Achieve),
        mut cursor: Cursor,
        table: &mut Transpositions,
    ) -> Result<Refined> {
        let (args, given) = (solution.tasks.args(node).to_vec(), control.next_calls(solution));
        solution.footprints.iter_mut().for_each(|footprints| footprints.entangle(&solution.tasks.frontier));
        let is_stepwise = matches!(solution.tasks.nodes[node].work, Work::Stepwise(_));
        // Where branches mix, another may help with the goal or undo it, between any two steps.
        let mixes = solution.tasks.frontier.focus.phase != Phase::Whole;
        if cursor.next == SEARCHING && given.is_none() && !is_stepwise {
            if let Some(path) = self.next_path(solution, control, (node, achieve), &args, table)? {
                put_steps(solution, node, &path, (mixes && !path.is_empty()).then_some(Work::Again(form)))?;
                return Ok(cursor.then(SEARCHING));
            }
            // Only the cheapest way to each state has been tried, and a dearer one may keep a time limit.
            if !mixes && (cursor.way == 0 || !table.time_has_mattered()) {
                return self.record_goal(solution, achieve, &args, cursor).map(|()| Refined::Failed);
            }
        }
        if cursor.next == SEARCHING {
            cursor.next = 1;
            if solution.world.has_achieved(achieve, &args)? {
                return put_steps(solution, node, &[], None).map(|()| Refined::More(cursor, 0));
            }
        }
        let is_usable = |call: &Call| solution.domain.actions[call.action].ranges.is_some();
        if given.as_ref().is_some_and(Vec::is_empty) && cursor.way == 0 {
            record_unmet(&mut solution.world, achieve, &args)?;
        }
        let (candidates, again) = match given {
            Some(calls) => (calls.into_iter().filter(is_usable).collect(), Work::Again(form)),
            None => (applicable(solution.domain, &mut solution.world)?, Work::Stepwise(form)),
        };
        let Some(call) = candidates.get(cursor.next as usize - 1) else { return Ok(Refined::Failed) };
        put_steps(solution, node, std::slice::from_ref(call), Some(again))?;
        Ok(cursor.then(cursor.next + 1))
    }

    fn next_path<'d, C: Control<'d> + ?Sized>(
        &mut self,
        solution: &mut Solution<'d>,
        control: &mut C,
        (node, achieve): (NodeId, &'d Achieve),
        args: &[Value],
        table: &mut Transpositions,
    ) -> Result<Option<Vec<Call>>> {
        let (entry, mut barred, ceiling) =
            (solution.log.next_id(), Calls::default(), control.ceiling(solution)?);
        control.bar(solution, &mut barred);
        if ceiling < f64::INFINITY {
            table.depend_on(Dependency::Cost);
        }
        let (domain, problem, world) = (solution.domain, solution.problem, &mut solution.world);
        let fast = (achieve.fast || problem.fast) && problem.minimize.is_none();
        let (task, meter) = (&solution.tasks.nodes[node], &world.state.meter);
        let aim = match task.next {
            _ if fast => Aim::Any,
            _ if task.parent.is_some() || ceiling < f64::INFINITY => Aim::Cheapest,
            None => Aim::Good(Aim::FOR_STEPS),
            // The tasks after it get half of the time that is left.
            Some(_) => {
                Aim::Good((meter.time_left() / meter.limits().time.as_secs_f32() / 2.0).max(Aim::FOR_STEPS))
            }
        };
        // Where any plan will do, which one is found must not depend on where a slice ends.
        if fast || domain.traits.unranked {
            world.state.meter.leave_slice()?;
        }
        let failed_guards = world.failed_guards.take();
        let mut unlimited = Effort::UNLIMITED;
        let effort = self.effort.as_mut().unwrap_or(&mut unlimited);
        let mut query = GoalQuery { domain, world, goal: achieve, args, barred: &barred, ceiling, effort };
        let found = (|| {
            if self.searches.last().is_none_or(|(at, _)| *at != entry) {
                self.searches.push((entry, Forward::new(&mut query, aim, problem.traits.random)?));
            }
            self.searches.last_mut().map_or(Ok(None), |(_, forward)| forward.next_path(&mut query))
        })();
        solution.world.failed_guards = failed_guards;
        found
    }

    fn record_goal(
        &self,
        solution: &mut Solution,
        achieve: &Achieve,
        args: &[Value],
        cursor: Cursor,
    ) -> Result<()> {
        let (world, mut unmet) = (&mut solution.world, Vec::new());
        if world.failed_guards.is_none() || cursor.way > 0 {
            return Ok(());
        }
        let hopeless = self.searches.last().map_or(Vec::new(), |(_, forward)| forward.hopeless_parts());
        for (part, (binding, keys, wanted)) in Binding::with_args(&achieve.bindings, args).enumerate() {
            let ((found, is_met), is_hopeless) =
                (world.meets(binding, keys, wanted)?, hopeless.get(part) == Some(&true));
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
            record_binding(world, binding, keys, *values, why);
        }
        world.load_captures(achieve, args);
        let conditions = achieve.conditions.iter().zip(hopeless.iter().skip(achieve.bindings.len()));
        for ((condition, place), _) in conditions.filter(|(_, is_hopeless)| **is_hopeless) {
            world.record_failure_with(condition, *place, ", and no steps can bring that about");
        }
        if world.failed_guards.as_ref().is_some_and(Vec::is_empty) {
            world.record_reason(achieve.place, |_, _| "no steps reach the goal".to_owned());
        }
        Ok(())
    }
}

/// Says which parts of a goal do not hold when the given steps have run out.
fn record_unmet(world: &mut World, achieve: &Achieve, args: &[Value]) -> Result<()> {
    const WHY: &str = "so the goal is not reached";
    if world.failed_guards.is_none() {
        return Ok(());
    }
    for (binding, keys, wanted) in Binding::with_args(&achieve.bindings, args) {
        if let (found, false) = world.meets(binding, keys, wanted)? {
            record_binding(world, binding, keys, (found, wanted), WHY);
        }
    }
    world.load_captures(achieve, args);
    for (condition, place) in &achieve.conditions {
        if !world.holds(condition, *place)? {
            world.record_failure_with(condition, *place, &format!(", {WHY}"));
        }
    }
    Ok(())
}

/// Replaces an `achieve` by steps. In the log, the way is twice their number, plus one if the goal is put back.
pub(crate) fn put_steps<'d>(
    solution: &mut Solution<'d>,
    node: NodeId,
    steps: &[Call],
    again: Option<Work<'d>>,
) -> Result<()> {
    let (first, parent) = (solution.tasks.nodes.next_id(), origin_of(solution, node));
    if let Some(Form::Achieve(achieve)) = solution.tasks.nodes[node].work.form()
        && solution.collect_accesses()
    {
        for (binding, keys, wanted) in Binding::with_args(&achieve.bindings, solution.tasks.args(node)) {
            solution.world.meets(binding, keys, wanted)?;
        }
        solution.world.meets_conditions(achieve, solution.tasks.args(node))?;
    }
    solution.open_scope(node, None);
    for call in steps {
        solution.tasks.push(Work::Action(call.action), call.args.iter().copied(), parent);
    }
    again.inspect(|again| _ = solution.tasks.push_copy(*again, node, parent));
    solution.descend(node, (2 * steps.len() as u32 + u32::from(again.is_some()), 0), first);
    Ok(())
}
