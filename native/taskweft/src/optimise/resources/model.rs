//! The project of a plan, with the other ways of each task that comes to one step and touches no changing state.

use std::ops::Range;

use hashbrown::HashSet;

use crate::error::Result;
use crate::ids::{EntryId, Id, NodeId, StepId};
use crate::model::Objective;
use crate::optimise::blueprint::{Blueprint, Move};
use crate::optimise::probe::{Agenda, Ending, Probe, Script, Shared, each_way};
use crate::schedule::{Bond, Project, Sharing, Variant, bounds};
use crate::solution::{Solution, Work};

/// When each activity starts, and in which variant.
#[derive(Clone, Default)]
pub(super) struct Schedule {
    pub(super) starts: Vec<i64>,
    pub(super) variants: Vec<usize>,
    pub(super) score: Score,
}

/// Lower is better, field by field.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) struct Score {
    /// By how much it breaks constraints.
    pub(super) excess: i64,
    pub(super) value: f64,
}

type Way = (Variant, Vec<Move>);

/// The moves of the blueprint that make one step, and those of each of its variants.
struct Choice {
    activity: usize,
    replaced: Range<usize>,
    variants: Vec<Vec<Move>>,
}

pub(super) struct Model {
    pub(super) project: Project,
    pub(super) objective: Objective,
    /// What the plan costs, lateness aside.
    pub(super) fixed_cost: f64,
    /// Every plan of the problem is a schedule of this project.
    pub(super) is_complete: bool,
    blueprint: Blueprint,
    choices: Vec<Choice>,
    /// The move that makes each step.
    moves: Vec<Option<usize>>,
}

impl Model {
    /// None if no schedule could be better than another.
    pub(super) fn of<'d>(
        solution: &mut Solution<'d>,
        objective: Objective,
        probe: &mut Probe<'d>,
    ) -> Result<Option<Self>> {
        let Some(timeline) = &solution.timeline else { return Ok(None) };
        let (project, blueprint) =
            (timeline.schedule().project(false, &solution.world.state.meter)?, Blueprint::of(solution));
        let move_of = |step: StepId| blueprint.move_for(solution.entry_of(solution.steps[step].node)?);
        let mut model = Self {
            moves: project.activities.iter().map(|activity| move_of(activity.step?)).collect(),
            fixed_cost: solution.cost_of_steps(),
            is_complete: false,
            choices: Vec::new(),
            project,
            objective,
            blueprint,
        };
        model.blueprint.mode.sharing = Sharing::Deferred;
        let understood = model.find_variants(solution, probe)?;
        model.is_complete = is_rigid(solution, &understood) && !model.project.is_on_calendar;
        model.drop_idle_resources();
        let time_matters = objective == Objective::Makespan || solution.problem.traits.has_dues;
        let is_shared =
            model.project.activities.iter().any(|activity| !activity.variants[0].demands.is_empty());
        Ok((!model.choices.is_empty() || (time_matters && (is_shared || !model.project.ties.is_empty())))
            .then_some(model))
    }

    /// Gives the tasks all of whose ways have become variants.
    fn find_variants<'d>(
        &mut self,
        solution: &mut Solution<'d>,
        probe: &mut Probe<'d>,
    ) -> Result<HashSet<NodeId>> {
        let (previous, mut understood) = (previous_steps(solution), HashSet::new());
        let numbers = Vec::from_iter(
            (0..self.moves.len()).filter(|number| self.project.activities[*number].step.is_some()),
        );
        let held = HashSet::<usize>::from_iter(self.project.ties.iter().filter_map(|tie| match tie.bond {
            Bond::Holds { resource, .. } => Some(resource),
            Bond::MaxSpan(_) => None,
        }));
        for (step, &activity) in
            solution.steps.ids().zip(&numbers).filter(|_| !solution.problem.traits.random)
        {
            let tasks = only_child_of(solution, solution.steps[step].node);
            let (Some(&top), Some(last)) = (tasks.last(), self.moves[activity]) else { continue };
            let work = solution.tasks.nodes[top].work;
            if !probe.nature.is_piece(work, true) {
                continue;
            }
            let (agenda, replaced) =
                (Agenda::of([(work, solution.tasks.args(top))].into_iter()), last - tasks.len()..last + 1);
            let (mut ways, mut is_whole) = self.ways(solution, probe, &agenda, replaced.start)?;
            let is_own = |moves: &[Move]| {
                moves
                    .iter()
                    .map(|step| (step.task, step.advice))
                    .eq(self.blueprint.moves[replaced.clone()].iter().map(|step| (step.task, step.advice)))
            };
            let is_held = ways.iter().flat_map(|way| &way.0.demands).any(|demand| held.contains(&demand.0));
            let Some(own) = ways.iter().position(|way| is_own(&way.1)).filter(|_| !is_held) else { continue };
            ways.swap(0, own);
            let cost = ways[0].0.cost;
            let (variants, moves): (smallvec::SmallVec<_, 1>, Vec<_>) = ways
                .into_iter()
                .map(|(variant, moves)| (Variant { cost: variant.cost - cost, ..variant }, moves))
                .unzip();
            is_whole &= !solution.problem.clock.has_calendar() || moves.len() == 1;
            understood.extend(tasks.into_iter().filter(|_| is_whole));
            if moves.len() > 1 {
                self.project.activities[activity].variants = variants;
                self.choices.push(Choice { activity, replaced, variants: moves });
            }
        }
        for (step, &activity) in numbers.iter().enumerate() {
            let own = &mut self.project.activities[activity].previous;
            *own = own.or(previous[step].map(|step| numbers[step.index()]));
        }
        Ok(understood)
    }

    /// The ways that are variants, and whether there are no others.
    fn ways<'d>(
        &mut self,
        solution: &mut Solution<'d>,
        probe: &mut Probe<'d>,
        agenda: &Agenda<'d>,
        first: usize,
    ) -> Result<(Vec<Way>, bool)> {
        let (world, mut ways, mut is_whole) = (&mut solution.world, Vec::new(), true);
        let (now, Move { context, rank, .. }) = (solution.past.now, self.blueprint.moves[first]);
        let is_listed = each_way(|pins, open| {
            let (mark, script) = (world.state.mark(), Script { pins, ..Script::default() });
            let ran = probe.moves(world, agenda, script, context);
            world.state.undo(mark);
            let ((ending, mut moves), run) = (ran?, &mut probe.run);
            open.append(&mut run.open);
            let demands = run.touches.iter().map(|touch| match touch.shared {
                Shared::Resource(name) if touch.value.bits as i64 <= probe.capacities.of(name) => {
                    Some((self.project.resource(name, probe.capacities.of(name)), touch.value.bits as i64))
                }
                _ => None,
            });
            match (ending, demands.collect(), &run.steps[..]) {
                (Ending::Done, Some(demands), &[mut times]) if !run.has_terms => {
                    times.earliest = times.earliest.max(now);
                    moves.iter_mut().for_each(|step| step.rank = rank);
                    ways.push((Variant { times, cost: run.cost, demands }, moves));
                }
                (Ending::Failed | Ending::Open, Some(_), _) => {}
                _ => is_whole = false,
            }
            Ok(ending)
        })?;
        Ok((ways, is_whole && is_listed))
    }

    /// A resource that is enough for all who could want it at once orders nothing.
    fn drop_idle_resources(&mut self) {
        let project = &mut self.project;
        let mut spare = project.capacities.clone();
        for activity in &project.activities {
            let kept = activity.previous.map(|previous| &project.activities[previous].variants[..]);
            for &(resource, amount) in activity.variants.iter().flat_map(|variant| &variant.demands) {
                let kept = if let Some([only]) = kept { only.demand(resource) } else { 0 };
                spare[resource] = spare[resource].saturating_sub((amount - kept).max(0));
            }
        }
        for tie in &project.ties {
            if let Bond::Holds { resource, amount } = tie.bond {
                spare[resource] = spare[resource].saturating_sub(amount);
            }
        }
        let variants = project.activities.iter_mut().flat_map(|activity| &mut activity.variants);
        variants.for_each(|variant| variant.demands.retain(|demand| spare[demand.0] < 0));
        project.ties.retain(|tie| !matches!(tie.bond, Bond::Holds { resource, .. } if spare[resource] >= 0));
    }

    /// The activities that have several variants.
    pub(super) fn flexible(&self) -> impl Iterator<Item = usize> {
        self.choices.iter().map(|choice| choice.activity)
    }

    /// No schedule of the project is better.
    pub(super) fn bound(&self, solution: &Solution) -> Result<f64> {
        Ok(match self.objective {
            Objective::Makespan => bounds::least_makespan(&self.project, &solution.world.state.meter)? as f64,
            Objective::Cost => {
                // Variants are priced against the plan's own, so a far dearer plan would leave mostly rounding.
                let bound = self.fixed_cost + bounds::least_cost(&self.project);
                if self.fixed_cost <= 1024.0 * bound { bound } else { 0.0 }
            }
        })
    }

    pub(super) fn blueprint(&self, schedule: &Schedule) -> Blueprint {
        let mut timed = self.blueprint.moves.clone();
        for (number, start) in self.moves.iter().zip(&schedule.starts) {
            number.inspect(|number| timed[*number].start = Some(*start));
        }
        let (mut moves, mut next) = (Vec::with_capacity(timed.len()), 0);
        for Choice { activity, replaced, variants } in &self.choices {
            moves.extend_from_slice(&timed[next..replaced.start]);
            let start = Some(schedule.starts[*activity]);
            moves.extend(variants[schedule.variants[*activity]].iter().map(|step| Move { start, ..*step }));
            next = replaced.end;
        }
        moves.extend_from_slice(&timed[next..]);
        Blueprint { mode: self.blueprint.mode, moves }
    }
}

/// The methods that have led straight to a step and to nothing else, innermost first.
fn only_child_of(solution: &Solution, step: NodeId) -> Vec<NodeId> {
    let (nodes, entry) = (&solution.tasks.nodes, |node| solution.entry_of(node).map(EntryId::index));
    let parent = |child: &NodeId| {
        nodes[*child].parent.filter(|parent| {
            matches!(nodes[*parent].work, Work::Method(_))
                && nodes[*parent].next == nodes[*child].next
                && entry(*parent).map(|entry| entry + 1) == entry(*child)
        })
    };
    std::iter::successors(parent(&step), parent).take(16).collect()
}

/// For each step, the one just before it in its branch.
fn previous_steps(solution: &Solution) -> Vec<Option<StepId>> {
    let (mut before, mut previous) =
        (vec![None; solution.tasks.nodes.len()], vec![None; solution.steps.len()]);
    for entry in solution.log.iter() {
        let (step, last) = (solution.step_of(entry.node), before[entry.node.index()]);
        step.inspect(|step| previous[step.index()] = last);
        match (solution.tasks.nodes[entry.node].work, entry.next) {
            (Work::Fork(_) | Work::EndBranch | Work::Turn(_) | Work::Past(_), _) | (_, None) => {}
            (_, Some(next)) => before[next.index()] = step.or(last),
        }
    }
    previous
}

/// Whether the tasks could have led to no other steps than these and their variants.
fn is_rigid(solution: &Solution, understood: &HashSet<NodeId>) -> bool {
    let has_one_way = |node: NodeId| match solution.tasks.nodes[node].work {
        Work::Method(method) => !solution.domain.methods[method].has_choice() || understood.contains(&node),
        Work::Reopened(..) => false,
        work => work.form().is_none_or(|form| matches!(form, crate::model::Form::ForEach(_))),
    };
    !solution.problem.traits.random
        && !solution.domain.names.variables.iter().any(|variable| variable.written)
        && solution.log.iter().all(|entry| has_one_way(entry.node))
}
