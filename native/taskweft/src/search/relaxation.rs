//! Finds a branch that fails whatever the others do, and the least that a task can take, by abstract interpretation.
//!
//! The branch is decomposed in a state that stands for every state that actions can lead to. There, a variable that
//! no action writes has its value; one that is only added to has at least its value; one that is only set to literals
//! has its value or one of those; and any other may hold anything. Whatever is unclear counts as possible.

use hashbrown::HashMap;

use super::bounds::{self, Ranges};
use super::control::{Control, Prospect, Prospects, Refuted};
use super::vague::{Trend, Vague, combine, trends};
use crate::diagnostics::Place;
use crate::error::{Result, unless_faulty};
use crate::eval::World;
use crate::ids::{ActionId, BranchId, ForkId, MethodId, NodeId};
use crate::model::{
    Action, Domain, Effect, Expr, ForEach, Form, Guard, Objective, Operation, Pointer, Slot, Step, Task,
    Timing,
};
use crate::solution::{Solution, TaskNetwork, Work};
use crate::state::{Symbol, Value};
use crate::time::{Clock, Span};

/// A branch is taken to be possible after this many tasks and guards, or at this depth.
const MOST_WORK: usize = 4000;
const DEEPEST: usize = 24;

struct Relaxation<'a, 'd, C: ?Sized> {
    domain: &'d Domain,
    world: &'a mut World<'d>,
    control: &'a C,
    /// What adds up from step to step. With none it is the time, which `earliest` and `deadline` bear on.
    measure: Option<Objective>,
    ranges: &'a mut Ranges,
    clock: Clock,
    trends: HashMap<u32, Trend>,
    /// What the present action has written, which it may read back.
    written: Vec<(&'d Pointer, Vague)>,
    /// Inside a half-done task, whose guards see its finished steps undone, written variables may hold anything.
    is_blind: bool,
    refuted: Vec<Refuted>,
    /// The method whose guards are being tested.
    method: Symbol,
    work: usize,
    depth: usize,
}

/// The least measure at which some tasks can end; none if they cannot.
type End = Result<Option<f64>>;

/// The least that a task can add to the objective, in any state that actions can lead to.
pub(crate) fn least<'d>(
    solution: &mut Solution<'d>,
    node: NodeId,
    objective: Objective,
    prospects: &Prospects,
    ranges: &mut Ranges,
) -> Result<f64> {
    const EFFORT: usize = 400;
    let (tasks, world) = (&solution.tasks, &mut solution.world);
    let (failed_guards, accesses) = (world.failed_guards.take(), world.accesses.take());
    let mut relaxation = Relaxation {
        measure: Some(objective),
        is_blind: true,
        work: MOST_WORK - EFFORT,
        ..Relaxation::new(solution.domain, world, prospects, ranges)
    };
    let least = relaxation.task(
        tasks.nodes[node].work,
        tasks.args(node).iter().copied().map(Vague::Is).collect(),
        0.0,
    );
    (world.failed_guards, world.accesses) = (failed_guards, accesses);
    least.map(|least| least.unwrap_or(f64::INFINITY))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hopeless {
    Branch(BranchId),
    /// What follows the fork.
    Sequel,
}

pub(super) fn hopeless_part<'d, C: Control<'d> + ?Sized>(
    solution: &mut Solution<'d>,
    control: &C,
    fork: ForkId,
) -> Result<Option<(Hopeless, Vec<Refuted>)>> {
    let (domain, tasks, world) = (solution.domain, &solution.tasks, &mut solution.world);
    let (start, failed_guards) =
        (solution.timeline.as_ref().map_or(0, |timeline| timeline.time()) as f64, world.failed_guards.take());
    let ranges = &mut Ranges::default();
    let trends = trends(domain, world, ranges)?;
    let mut relaxation = Relaxation { trends, ..Relaxation::new(domain, world, control, ranges) };
    let (frontier, fork) = (&tasks.frontier, &tasks.frontier.forks[fork]);
    let parts = fork.branches().map(|branch| (frontier.branches[branch].first, Hopeless::Branch(branch)));
    let mut ends = parts.chain([(fork.join, Hopeless::Sequel)]).map(|(first, part)| {
        relaxation.work = 0;
        relaxation.refuted.clear();
        let end = relaxation.list(tasks, first, start);
        end.map(|end| end.is_none().then(|| (part, std::mem::take(&mut relaxation.refuted))))
    });
    let hopeless = ends.find_map(Result::transpose).transpose();
    solution.world.failed_guards = failed_guards;
    hopeless
}

impl<'a, 'd, C: Control<'d> + ?Sized> Relaxation<'a, 'd, C> {
    fn new(domain: &'d Domain, world: &'a mut World<'d>, control: &'a C, ranges: &'a mut Ranges) -> Self {
        let (measure, trends, written, is_blind, refuted, work, depth) = Default::default();
        let (clock, method) = (world.clock, Symbol(0));
        Self {
            domain,
            world,
            control,
            measure,
            ranges,
            clock,
            trends,
            written,
            is_blind,
            refuted,
            method,
            work,
            depth,
        }
    }

    /// Gives the end of a task that cannot be done.
    fn refute(&mut self, place: Place, name: Symbol) -> Option<f64> {
        self.refuted.extend(self.measure.is_none().then_some((place, name)));
        None
    }

    fn list(&mut self, tasks: &TaskNetwork<'d>, first: NodeId, mut time: f64) -> End {
        for node in tasks.list(Some(first)).take(MOST_WORK) {
            let Some(end) = self.task(
                tasks.nodes[node].work,
                tasks.args(node).iter().copied().map(Vague::Is).collect(),
                time,
            )?
            else {
                return Ok(None);
            };
            time = end;
        }
        Ok(Some(time))
    }

    fn task(&mut self, work: Work<'d>, mut frame: Vec<Vague>, time: f64) -> End {
        self.world.state.spend(16)?;
        self.work += 1;
        if self.work > MOST_WORK || self.depth > DEEPEST {
            return Ok(Some(time));
        }
        frame.resize(frame.len().max(self.world.slots.len()), Vague::Any);
        self.depth += 1;
        let end = match work {
            Work::Action(action) => self.action(action, &mut frame, time),
            Work::Method(method) => self.method(method, &mut frame, time),
            Work::Reopened(open, _) => self.reopened(open, time),
            Work::Round(for_each) => self.round(for_each, &frame, time),
            Work::Form(Form::ForEach(for_each)) => {
                let mut own = vec![Vague::Any; frame.len()];
                for_each.captures.iter().zip(&frame).for_each(|(slot, arg)| own[*slot as usize] = *arg);
                self.rounds(for_each, &mut own, time)
            }
            _ => Ok(Some(time)),
        };
        self.depth -= 1;
        end
    }

    fn reopened(&mut self, open: crate::ids::OpenId, time: f64) -> End {
        let Some(outline) = self.control.outline(open) else { return Ok(Some(time)) };
        let frame = |args: &[Value]| args.iter().copied().map(Vague::Is).collect();
        let mut may_go_on = outline.left.is_some();
        for (work, args) in outline.left.into_iter().flatten() {
            may_go_on = may_go_on && self.task(work, frame(args), time)?.is_some();
        }
        if let Some((work, args)) = outline.task.filter(|_| !may_go_on) {
            let was_blind = std::mem::replace(&mut self.is_blind, true);
            may_go_on = self.task(work, frame(args), time)?.is_some();
            self.is_blind = was_blind;
        }
        Ok(may_go_on.then_some(time))
    }

    /// A round whose key may no longer pass can always be dropped.
    fn round(&mut self, for_each: &'d ForEach, args: &[Vague], time: f64) -> End {
        let (Some(range), Some(&[Vague::Is(key), Vague::Is(times)])) =
            (for_each.range(), args.get(for_each.captures.len()..for_each.captures.len() + 2))
        else {
            return Ok(Some(time));
        };
        let state = &self.world.state;
        let depth = |pointer: &Pointer| state.origin(pointer.start).depth as usize + pointer.keys.len();
        let may_remove = |effect: &Effect| {
            let is_inside = matches!(effect.operation, Operation::Set(_))
                && depth(&effect.pointer) > depth(range)
                && !state.has_lists();
            state.origin(effect.pointer.start).variable == state.origin(range.start).variable && !is_inside
        };
        let mut may_drop =
            self.domain.actions.iter().flat_map(Action::effects).any(may_remove) || !range.is_plain();
        let mut frame = vec![Vague::Is(Value::NULL); args.len()];
        for (slot, arg) in for_each.captures.iter().zip(args) {
            frame[*slot as usize] = *arg;
            if let Vague::Is(value) = arg {
                self.world.slots[*slot as usize] = *value;
            }
        }
        may_drop =
            may_drop || !for_each.guards.iter().filter_map(Guard::expr).all(|expr| self.load(expr, &frame));
        let times = || times.int().unwrap_or(1) as usize;
        if may_drop || unless_faulty(self.world.matches_key(&for_each.guards, key, times))? != Some(true) {
            return Ok(Some(time));
        }
        let frame: Vec<_> = self.world.slots.iter().copied().map(Vague::Is).collect();
        self.subtasks(&for_each.subtasks, &frame, time)
    }

    /// Only the rounds that the loop is sure to have count.
    fn rounds(&mut self, for_each: &'d ForEach, frame: &mut [Vague], time: f64) -> End {
        let (Some(Guard::Each(slot, range)), mut end) = (for_each.guards.first(), time) else {
            return Ok(Some(time));
        };
        let keys = self.keys(*slot, range, frame)?.unwrap_or_default();
        'keys: for key in keys.into_iter().take(MOST_WORK.saturating_sub(self.work)) {
            frame[*slot as usize] = Vague::Is(key);
            for guard in &for_each.guards[1..] {
                match guard {
                    Guard::Bind(slot, expr) => frame[*slot as usize] = self.value(expr, frame)?,
                    Guard::Check(expr, _) | Guard::Preview(expr, _)
                        if self.value(expr, frame)?.truth() == Some(true) => {}
                    _ => continue 'keys,
                }
            }
            let start = if for_each.parallel && self.measure != Some(Objective::Cost) { time } else { end };
            let Some(own) = self.subtasks(&for_each.subtasks, frame, start)? else { return Ok(None) };
            end = end.max(own);
        }
        Ok(Some(end))
    }

    fn method(&mut self, method: MethodId, frame: &mut [Vague], time: f64) -> End {
        let (mut earliest, outer) =
            (None, std::mem::replace(&mut self.method, self.domain.methods[method].name));
        for alternative in &self.domain.methods[method].alternatives {
            self.matches(&alternative.guards, &alternative.subtasks, frame, time, &mut earliest)?;
        }
        self.method = outer;
        Ok(earliest)
    }

    /// Lowers `earliest` to the end of the subtasks under each match of the guards.
    fn matches(
        &mut self,
        guards: &'d [Guard],
        subtasks: &'d [Task],
        frame: &mut [Vague],
        time: f64,
        earliest: &mut Option<f64>,
    ) -> Result<()> {
        for (at, guard) in guards.iter().enumerate().take_while(|_| *earliest != Some(time)) {
            self.work += 1;
            match guard {
                Guard::Check(expr, place) | Guard::Preview(expr, place)
                    if self.value(expr, frame)?.truth() == Some(false) =>
                {
                    self.refute(*place, self.method);
                    return Ok(());
                }
                Guard::Check(..) | Guard::Preview(..) => {}
                Guard::Bind(slot, expr) => frame[*slot as usize] = self.value(expr, frame)?,
                Guard::Each(slot, range) => match self.keys(*slot, range, frame)? {
                    Some(keys) if self.depth < DEEPEST => {
                        self.depth += 1;
                        for key in keys {
                            frame[*slot as usize] = Vague::Is(key);
                            self.world.state.spend(2)?;
                            self.matches(&guards[at + 1..], subtasks, frame, time, earliest)?;
                        }
                        self.depth -= 1;
                        return Ok(());
                    }
                    _ => frame[*slot as usize] = Vague::Any,
                },
            }
        }
        if *earliest != Some(time) {
            *earliest =
                earliest.iter().copied().chain(self.subtasks(subtasks, frame, time)?).reduce(f64::min);
        }
        Ok(())
    }

    fn subtasks(&mut self, tasks: &'d [Task], frame: &[Vague], mut time: f64) -> End {
        for task in tasks {
            let (work, args) = match task {
                Task::Action(action, args) => (Work::Action(*action), &args[..]),
                Task::Method(method, args) => (Work::Method(*method), &args[..]),
                Task::Form(form) => (Work::Form(form), &[][..]),
                Task::Parallel(_) => continue,
            };
            let mut args: Vec<_> = args.iter().map(|arg| self.value(arg, frame)).collect::<Result<_>>()?;
            if let Some(Form::ForEach(for_each)) = task.form() {
                args.extend(for_each.captures.iter().map(|slot| frame[*slot as usize]));
            }
            let Some(end) = self.task(work, args, time)? else { return Ok(None) };
            time = end;
        }
        Ok(Some(time))
    }

    fn action(&mut self, id: ActionId, frame: &mut [Vague], time: f64) -> End {
        let action = &self.domain.actions[id];
        let known = |arg: &Vague| if let Vague::Is(value) = arg { Some(*value) } else { None };
        let args: Option<Vec<_>> = frame[..action.arity as usize].iter().map(known).collect();
        match self.control.prospect(id, args.as_deref(), &self.world.state) {
            Prospect::Past => return Ok(Some(time)),
            Prospect::Banned => return Ok(self.refute(Place::NOWHERE, action.name)),
            Prospect::Open => {}
        }
        let is_cost = self.measure == Some(Objective::Cost);
        let mut end = Some(time + if is_cost { 1.0 } else { action.duration.shortest() as f64 });
        for step in &action.body {
            match step {
                Step::Check(expr, place) if self.value(expr, frame)?.truth() == Some(false) => {
                    end = self.refute(*place, action.name)
                }
                Step::Check(..) => {}
                Step::Bind(slot, expr) => frame[*slot as usize] = self.value(expr, frame)?,
                Step::Effect(effect) => {
                    let value = if let Operation::Set(expr) = &effect.operation {
                        self.value(expr, frame)?
                    } else {
                        Vague::Any
                    };
                    let state = &self.world.state;
                    self.written.retain(|(earlier, _)| {
                        state.origin(earlier.start).variable != state.origin(effect.pointer.start).variable
                    });
                    self.written.extend(value.range().map(|_| (&effect.pointer, value)));
                }
                Step::Measure(measures) if is_cost => {
                    if let Some((cost, _)) = &measures.cost {
                        let least = self.value(cost, frame)?.range().map_or(0.0, |range| range.0.max(0.0));
                        end = end.map(|_| time + least);
                    }
                }
                Step::Measure(measures) if self.measure.is_some() => {
                    let length = self.span(&measures.duration, frame)?.unwrap_or(action.duration).shortest();
                    end = end.map(|_| time + length as f64);
                }
                Step::Measure(measures) => {
                    let length = self.span(&measures.duration, frame)?.unwrap_or(action.duration).shortest();
                    let from_origin = |span: Option<Span>, clock: Clock| {
                        span.and_then(|span| Some(clock.length(span, 0).ok()? as f64))
                    };
                    let start = time
                        .max(from_origin(self.moment(&measures.earliest, frame)?, self.clock).unwrap_or(0.0));
                    let deadline = from_origin(self.moment(&measures.deadline, frame)?, self.clock);
                    end = match (deadline, &measures.deadline) {
                        (Some(deadline), Some(Timing::Fixed(_, place) | Timing::Computed(_, place)))
                            if start + length as f64 > deadline =>
                        {
                            self.refute(*place, action.name)
                        }
                        _ => end.map(|_| start + length as f64),
                    };
                }
                Step::Together(..) => {}
                Step::Flow(_) => self.written.clear(),
            }
        }
        self.written.clear();
        Ok(end)
    }

    fn span(&mut self, timing: &'d Option<Timing>, frame: &[Vague]) -> Result<Option<Span>> {
        match timing {
            Some(Timing::Computed(expr, _)) if !self.load(expr, frame) => Ok(None),
            Some(timing) => Ok(unless_faulty(self.world.span(timing))?.map(|(span, _)| span)),
            None => Ok(None),
        }
    }

    fn moment(&mut self, timing: &'d Option<Timing>, frame: &[Vague]) -> Result<Option<Span>> {
        match timing {
            Some(timing @ Timing::Computed(expr, _)) if self.load(expr, frame) => {
                Ok(unless_faulty(self.world.moment(timing))?.flatten().map(|(span, _)| span))
            }
            _ => self.span(timing, frame),
        }
    }

    fn is_written(&self, pointer: &Pointer) -> bool {
        self.domain.names.variable_of(pointer.start, &self.world.state).written
    }

    /// If the expression has one value in all states, puts what it needs into the world's frame.
    fn load(&mut self, expr: &Expr, frame: &[Vague]) -> bool {
        let mut is_fixed = true;
        expr.visit_pointers(&mut |pointer| is_fixed &= !self.is_written(pointer));
        expr.visit(&mut |inner| {
            is_fixed &= !matches!(inner, Expr::Random { .. } | Expr::Host { .. } | Expr::Any(..))
        });
        expr.visit_slots(&mut |slot| match frame[slot as usize] {
            Vague::Is(value) => self.world.slots[slot as usize] = value,
            _ => is_fixed = false,
        });
        is_fixed
    }

    fn value(&mut self, expr: &'d Expr, frame: &[Vague]) -> Result<Vague> {
        self.world.state.spend(4)?;
        Ok(match expr {
            Expr::Slot(slot) => frame[*slot as usize],
            Expr::Read(pointer) => self.read(pointer, frame)?,
            _ if self.load(expr, frame) => {
                unless_faulty(self.world.evaluate(expr))?.map_or(Vague::Any, Vague::Is)
            }
            Expr::Is(pair, wanted) => match self.value(&pair.1, frame)? {
                Vague::Is(value) if !self.may_hold(&pair.0, value, frame)? => Vague::of(Some(!wanted)),
                _ => Vague::Any,
            },
            Expr::Call { node, inputs, .. } if inputs.len() == 2 => {
                combine(node.name, self.value(&inputs[0], frame)?, self.value(&inputs[1], frame)?)
            }
            _ => Vague::Any,
        })
    }

    /// Puts the keys of a pointer into the world's frame, if they are known.
    fn locate(&mut self, pointer: &Pointer, frame: &[Vague]) -> bool {
        let mut is_known = pointer.is_plain();
        pointer.visit_slots(&mut |slot| match frame[slot as usize] {
            Vague::Is(value) => self.world.slots[slot as usize] = value,
            _ => is_known = false,
        });
        is_known
    }

    /// The value now, if the pointer's keys are known.
    fn present(&mut self, pointer: &Pointer, frame: &[Vague]) -> Result<Option<Value>> {
        if self.locate(pointer, frame) { unless_faulty(self.world.fetch(pointer)) } else { Ok(None) }
    }

    /// What an `each` goes over, if that is the same in every state.
    fn keys(&mut self, slot: Slot, range: &Pointer, frame: &[Vague]) -> Result<Option<Vec<Value>>> {
        if self.work >= MOST_WORK || self.is_written(range) || !self.locate(range, frame) {
            return Ok(None);
        }
        let mut keys = Vec::new();
        Ok(unless_faulty(self.world.range_of(slot, range, &mut keys))?.map(|()| keys))
    }

    fn trend(&self, pointer: &Pointer) -> Option<&Trend> {
        self.trends
            .get(&self.world.state.origin(pointer.start).variable)
            .filter(|trend| !trend.is_wild && !self.is_blind)
    }

    fn read(&mut self, pointer: &Pointer, frame: &[Vague]) -> Result<Vague> {
        if let Some((_, value)) = self.written.iter().find(|(written, _)| written.is_same(pointer)) {
            return Ok(*value);
        }
        let (rises, falls) = match self.trend(pointer) {
            Some(trend) if trend.literals.is_empty() => (trend.rises, trend.falls),
            _ if self.is_written(pointer) => return Ok(Vague::Any),
            _ => (false, false),
        };
        let range = match self.present(pointer, frame)? {
            Some(value) if !rises && !falls => return Ok(Vague::Is(value)),
            Some(value) => Vague::Is(value).range(),
            None => bounds::range(self.world, self.ranges, pointer)?
                .filter(|(least, greatest)| least.abs().max(greatest.abs()) < 1e15),
        };
        let widen = |(least, greatest)| {
            Vague::Between(
                if falls { f64::NEG_INFINITY } else { least },
                if rises { f64::INFINITY } else { greatest },
            )
        };
        Ok(range.map_or(Vague::Any, widen))
    }

    fn may_hold(&mut self, pointer: &Pointer, wanted: Value, frame: &[Vague]) -> Result<bool> {
        let trend = self.trend(pointer).filter(|trend| !trend.rises && !trend.falls && !wanted.is_compound());
        let Some(mut values) = trend.map(|trend| trend.literals.clone()) else { return Ok(true) };
        let Some(present) = self.present(pointer, frame)? else { return Ok(true) };
        values.extend([present, pointer.default]);
        Ok(values.iter().any(|value| value.simplified() == wanted.simplified()))
    }
}
